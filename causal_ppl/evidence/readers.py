"""Files to evidence and to background knowledge."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from causal_ppl.errors import InputError, one_of
from causal_ppl.evidence import cells, layouts
from causal_ppl.evidence.names import alike, as_names, listing
from causal_ppl.evidence.relation import Relation, from_listing
from causal_ppl.evidence.sheets import ENCODING, Sheet, read_sheet
from causal_ppl.evidence.table import Table

_NODE_HEADERS = ("node", "nodes", "name", "names", "id", "label", "variable", "vertex", "species", "gene")


def read_table(
    path: str | Path, *, encoding: str = ENCODING, sheet: str | None = None, decimal: str | None = None, **options: Any
) -> Table:
    """A table from a CSV, TSV or xlsx file with a header. The other options are those of `Table`.

    sheet: which of a workbook's sheets to read, where it has several.
    decimal: "." or ",", for a file whose numbers could be read either way.
    """
    if decimal is not None:
        one_of("decimal", decimal, (".", ","))
    found = read_sheet(path, encoding=encoding, sheet=sheet)
    layouts.refuse_matrix(found)
    if options.get("kind") is None and options.get("targets") is None:
        layouts.refuse_edges(found)
    layouts.check_table_header(found)
    layouts.refuse_summary_row(found)
    exclude = options.pop("exclude", ())
    exclude = [exclude] if isinstance(exclude, str) else list(exclude)
    as_text = [*exclude, options["targets"]] if isinstance(options.get("targets"), str) else exclude
    table = Table(_frame(found, as_text, decimal, options.get("kind") == "categorical"), exclude=exclude, **options)
    table.notices = found.notices + table.notices
    return table


def _frame(found: Sheet, as_text: list[str], decimal: str | None, categorical: bool) -> pd.DataFrame:
    names = as_names((name or f"Unnamed: {at}" for at, name in enumerate(found.header)), "column")
    measured = [at for at, name in enumerate(names) if name not in as_text]
    if unnamed := [names[at] for at in measured if not found.header[at]]:
        raise InputError(
            f"{found.path} has a column with no name on line {found.header_line}. Name it, or if it numbers the rows,"
            f" leave it out with exclude={unnamed!r} (--exclude {unnamed[0]!r})."
        )
    parsed = cells.measurements(found, measured, decimal, categorical=categorical)
    return pd.DataFrame({name: parsed[at] if at in parsed else found.column(at) for at, name in enumerate(names)})


def read_edges(
    path: str | Path,
    *,
    nodes: str | Path | None = None,
    unlisted: str | None = None,
    encoding: str = ENCODING,
    sheet: str | None = None,
) -> Relation:
    """A relation from a file with the columns source, target and perhaps value (1, 0, or blank for unknown).

    nodes: a file that lists every node, isolated ones included.
    unlisted: "absent" or "unknown". By default other pairs are unknown if there is a value column.
    """
    found, edges, notices = _edges(path, encoding, sheet)
    names = None
    if nodes is not None:
        names, said = _nodes(nodes, encoding, {*edges["source"].tolist(), *edges["target"].tolist()})
        notices += said
    elif edges.empty:
        raise InputError(f"{found.path} has a header and no edges.")
    relation = from_listing(edges, names, unlisted, found.place)
    if close := alike(relation.names):
        notices.append(f"The names {listing(close)} differ only in case, spacing or form, and are separate nodes.")
    return replace(relation, notices=(*notices, *relation.notices))


def _edges(path: str | Path, encoding: str, sheet: str | None) -> tuple[Sheet, pd.DataFrame, list[str]]:
    found = read_sheet(path, encoding=encoding, sheet=sheet, is_header=layouts.named_ends)
    header, notices, folded = found.header, list(found.notices), [name.lower() for name in found.header]
    source, target = layouts.pair_columns(found)
    as_names((name for name in folded if name), "column")
    edges = pd.DataFrame({"source": _names(found, source), "target": _names(found, target)}, dtype=object)
    if (folded[source], folded[target]) != ("source", "target"):
        notices.append(f"In {found.path.name}, edges were taken to run from {header[source]!r} to {header[target]!r}.")
    others = [at for at in range(len(header)) if at not in (source, target)]
    if value := [at for at in others if folded[at] == "value"]:
        edges["value"] = cells.answers(found, found.cells[:, value])[:, 0]
    if unread := [at for at in others if at not in value]:
        for at in () if value else unread:
            layouts.check_unread(found, at)
        tail = "" if value else "; every row counts as one edge, whatever its weight or sign"
        notices.append(f"Not read from {found.path.name}: the column {listing(header[at] for at in unread)}{tail}.")
    return found, edges, notices


def _names(found: Sheet, at: int) -> np.ndarray:
    names = found.column(at)
    if (blank := names == "").any():
        raise InputError(f"There is no name under {found.header[at]!r} on {found.place(blank.argmax())}.")
    if broken := [name for name in pd.unique(names) if "\n" in name and (found.separator or "\0") in name]:
        where = found.place((names == broken[0]).argmax())
        raise InputError(f"A name on {where} runs over several rows. Is a quotation mark out of place?")
    return names


def _node_sheet(path: str | Path, encoding: str) -> tuple[Sheet, int]:
    found = read_sheet(path, encoding=encoding, is_header=lambda header: "node" in map(str.lower, header))
    folded = [name.lower() for name in found.header]
    return found, folded.index("node") if "node" in folded else 0


def _nodes(path: str | Path, encoding: str, linked: Collection[str]) -> tuple[list[str], list[str]]:
    found, at = _node_sheet(path, encoding)
    first, names, notices = found.header[at], _names(found, at).tolist(), list(found.notices)
    if first in linked and first not in names:
        names.insert(0, first)
    elif first.lower() not in _NODE_HEADERS:
        raise InputError(
            f"{first!r} on line {found.header_line} of {found.path} could be a header or a node without edges."
            " Head the column of names with the word node."
        )
    if unread := found.header[:at] + found.header[at + 1 :]:
        notices.append(f"Only the names were read from {found.path.name}, and not the column {listing(unread)}.")
    return names, notices


def read_matrix(path: str | Path, *, encoding: str = ENCODING, sheet: str | None = None) -> Relation:
    """A relation from a square of 1, 0 and blanks (unknown) with causes in rows. Rows are aligned by their labels."""
    found = read_sheet(path, encoding=encoding, sheet=sheet, corner=True)
    header, (rows, columns), notices = found.header, found.cells.shape, list(found.notices)
    labelled = columns == rows + 1 and set(found.column(0)) == set(header[1:])
    if not labelled:
        layouts.refuse_edges(found)
    if found.short:
        raise InputError(f"Line {found.short[0]} of {found.path} has fewer cells than the header. Fill in the row.")
    if not labelled and columns == rows + 1 and all(cells.answer(cell) is not None for cell in header):
        found = replace(found, cells=np.vstack([header, found.cells]), lines=np.append(found.header_line, found.lines))
        labels = sources = [str(at) for at in range(columns)]
        notices.append(f"{found.path.name} has no labels, so its nodes were numbered from 0.")
    elif columns == rows + 1:
        labels, sources = header[1:], _names(found, 0).tolist()
    elif columns == rows and all(header) and all(cells.answer(cell) is not None for cell in found.column(0)):
        labels = sources = header
        notices.append(f"The rows of {found.path.name} have no labels, and were taken in the order of its columns.")
    else:
        raise InputError(
            f"A matrix is square, and {found.path} has {rows:,} rows under {columns:,} columns, labels included."
            f" If it lists edges, give it with --edges (read_edges). {layouts.AS_TABLE}"
        )
    values = cells.answers(found, found.cells[:, columns - len(labels) :])
    relation = Relation.from_matrix(pd.DataFrame(values, sources, labels))
    return replace(relation, notices=(*notices, *relation.notices))


def read_pairs(path: str | Path, *, encoding: str = ENCODING) -> tuple[list[tuple[str, str]], list[str]]:
    """Forbidden or required edges, and notices on how the file was read."""
    found, edges, notices = _edges(path, encoding, None)
    if "value" in edges and (other := edges["value"].to_numpy() != 1).any():
        raise InputError(f"The value on {found.place(other.argmax())} is not 1. List only the pairs that you mean.")
    return list(zip(edges["source"], edges["target"], strict=True)), notices


def read_labels(path: str | Path, what: str, *, encoding: str = ENCODING) -> tuple[dict[str, str], list[str]]:
    """Each node's label from the column `what`, or from the only other column, and notices. A blank is no label."""
    found, at = _node_sheet(path, encoding)
    folded = [name.lower() for name in found.header]
    if folded[at] not in _NODE_HEADERS or (what not in folded and len(folded) != 2):
        raise InputError(f"{found.path} needs the columns node and {what}, and has {listing(found.header)}.")
    names, labels = _names(found, at), found.column(folded.index(what) if what in folded else 1 - at)
    as_names(names)
    return {name: label for name, label in zip(names, labels, strict=True) if label}, list(found.notices)
