"""Files to evidence and to background knowledge."""

import inspect
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from causal_ppl.data import beliefs, knowledge_weights
from causal_ppl.data.frames import as_frame
from causal_ppl.data.io import cells, layouts, matrices, value_labels
from causal_ppl.data.io.sheets import Sheet, read_sheet
from causal_ppl.data.io.text import ENCODING
from causal_ppl.data.names import alike, as_names, listing, refuse_mapping
from causal_ppl.data.relation import triples
from causal_ppl.data.relation.node_lists import NodeList, traits_in
from causal_ppl.data.relation.pairs import EdgeList, direction_notice, edge_list, end_names, refuse_weights
from causal_ppl.data.relation.relation import Relation, check_kind, from_edge_list
from causal_ppl.data.table import column_types, missing_codes
from causal_ppl.data.table.column_types import Stated
from causal_ppl.data.table.columns import SPREADSHEET_ERROR
from causal_ppl.data.table.observations import CONTINUOUS, NOMINAL
from causal_ppl.data.table.table import TABLE_OPTIONS, Table, check_width
from causal_ppl.errors import InputError, one_of

_NODE_HEADERS = ("node", "nodes", "name", "names", "id", "label", "variable", "vertex", "species", "gene")
_NO_NODES = ("targets", "batch", "time", "unit", "weights")  # the options that name such a column of a table


def read_table(
    path: str | Path, *, encoding: str = ENCODING, sheet: str | None = None, decimal: str | None = None, **options: Any
) -> Table:
    """A table from separated text, a workbook, or a Stata, SPSS or Parquet file. Other options are those of `Table`.

    sheet: which of a workbook's sheets to read, where it has several.
    decimal: "." or ",", for a file whose numbers could be read either way.
    """
    if decimal is not None:
        one_of("decimal", decimal, (".", ","))
    found = read_sheet(path, "the table", encoding=encoding, sheet=sheet)
    if decimal is not None and found.typed:
        raise InputError(f"decimal (--decimal) is for numbers written as text, and {found.origin} stores their type.")
    layouts.check_separated(found)
    check_width(len(found.header) - found.labels)
    layouts.refuse_matrix(found)
    if all(options.get(name) is None for name in ("kind", "types", "targets")):
        layouts.refuse_edges(found)
    layouts.check_table_header(found)
    names = as_names((name or f"Unnamed: {at}" for at, name in enumerate(found.header)), "column")
    exclude = options.pop("exclude", ())
    notices = list(found.notices)
    if not isinstance(exclude, Iterable):
        raise InputError(f"exclude must be a list of node names, not {exclude!r}.")
    refuse_mapping(exclude, "exclude", "node names")
    exclude = [exclude] if isinstance(exclude, str) else list(exclude)
    named = {key: name for key in _NO_NODES if isinstance(name := options.get(key), str) and name in names}
    labels = list(named.values())
    if index := [name for name in names[: found.labels] if name not in exclude + labels]:
        notices.append(f"{listing(index)} is stored in {found.name} as the index of its rows, and is not modelled.")
        exclude += index
    modelled = {at: name for at, name in enumerate(names) if name not in exclude + labels}
    if options.get("missing", "keep") == "keep":
        layouts.refuse_footnote(found, list(modelled))
    if (na_values := options.pop("na_values", None)) is not None:
        blank, said = missing_codes.marked(names, modelled.values(), na_values, found.cells, found.coded().cells)
        found = found.without(blank)
        notices += said
    types = column_types.checked(names, options.get("types"))
    rest = {"continuous": CONTINUOUS, "categorical": NOMINAL}.get(str(options.get("kind")))
    stated = {at: types.get(name, rest) for at, name in modelled.items()}
    if "weights" in named:
        stated[names.index(named["weights"])] = CONTINUOUS
    if found.typed:
        frame, scales, said = value_labels.columns(found, names, stated)
        options["types"] = dict.fromkeys(scales, CONTINUOUS) | types
    else:
        frame, said = _parsed(found, names, stated, decimal)
        for name in set(labels) - {named.get("targets"), named.get("weights")}:
            frame[name] = frame[name].mask(frame[name].map(cells.is_gap))
    notices += said
    if as_frame(options.get("targets")) is None:  # A frame of targets is matched to the rows by their index.
        frame.index = found.cells.index.rename("row" if found.typed else "line")
    table = Table(frame, exclude=exclude, **options)
    table.reading["na_values"] = na_values
    return table.noting(notices)


def _parsed(
    found: Sheet, names: tuple, stated: dict[int, Stated | None], decimal: str | None
) -> tuple[pd.DataFrame, list[str]]:
    if unnamed := [names[at] for at in stated if not found.header[at]]:
        raise InputError(
            f"{found.origin} has a column with no name on line {found.header_line}. Name it, or if it numbers the rows,"
            f" leave it out with exclude={unnamed!r} (--exclude {unnamed[0]!r})."
        )
    parsed, notices = cells.measurements(found, stated, decimal)
    columns = {name: parsed[at] if at in parsed else found.column(at) for at, name in enumerate(names)}
    return pd.DataFrame(columns), notices


def read_edges(
    path: str | Path,
    *,
    nodes: str | Path | None = None,
    unlisted: str | None = None,
    bipartite: bool = False,
    directed: bool | None = None,
    counts: bool | None = None,
    encoding: str = ENCODING,
    sheet: str | None = None,
) -> Relation:
    """A relation from a file with the columns source, target and perhaps value (1, 0, or blank for unknown).

    A column named count says how often, and one named relation gives several relations, as does a file of triples.

    nodes: a file that lists every node, isolated ones included. Its other columns are traits.
    unlisted: "absent" or "unknown". By default other pairs are unknown if there is a value column.
    bipartite: the sources and the targets are two kinds of thing.
    directed: by default True, unless a column Type says that every edge is Undirected.
    counts: True also reads a value or any weight as how often, or counts the rows. False reads no counts.
    """
    check_kind(bipartite, directed, counts)
    found, edges = _edges(path, "the list of edges", encoding, sheet, bipartite, counts)
    listed, notices = (None, []) if nodes is None else _nodes(nodes, encoding, set(edges.ends.ravel().tolist()))
    if nodes is None and not len(edges.ends):
        raise InputError(f"{found.origin} has a header and no edges.")
    relation = from_edge_list(edges.noting(*notices), listed, unlisted, bipartite, directed)
    close = alike(relation.names) + alike(relation.layers)
    said = f"The names {listing(close)} differ only in case, spacing or form, and were kept apart."
    return relation.noting([said] if close else [])


def _edges(
    path: str | Path, name: str, encoding: str, sheet: str | None, bipartite: bool, counts: bool | None
) -> tuple[Sheet, EdgeList]:
    found = read_sheet(path, name, encoding=encoding, sheet=sheet, is_header=layouts.named_ends)
    if 0 < found.labels <= len(found.header) - 2 and layouts.named_ends(found.header) is None:
        said = (f"The index stored in {found.name} was not read.",)  # Nor is a DataFrame's.
        found = replace(Sheet.of(found.cells.iloc[:, found.labels :], found.origin), notices=said, name=name)
    found = triples.arranged(found)
    return found, edge_list(found, bipartite=bipartite, counts=counts)._replace(ends=end_names(found))


def _node_sheet(path: str | Path, name: str, encoding: str) -> tuple[Sheet, int]:
    found = read_sheet(path, name, encoding=encoding, is_header=lambda header: "node" in map(str.lower, header))
    folded = [title.lower() for title in found.header]
    return found, folded.index("node") if "node" in folded else 0


def _nodes(path: str | Path, encoding: str, linked: Collection[str]) -> tuple[NodeList, list[str]]:
    found, at = _node_sheet(path, "the list of nodes", encoding)
    first = found.header[at]
    names = tuple(cells.names(found, at))
    notices = list(found.notices)
    if first in linked and first not in names:
        if len(found.header) > 1:
            notices.append(f"Only the names were read from {found.name}, since its other columns have no header.")
        return NodeList((first, *names), {}), notices
    if first.lower() not in _NODE_HEADERS:
        raise InputError(
            f"{first!r} at the top of {found.origin} could be a header or a node without edges."
            " Head the column of names with the word node."
        )
    return NodeList(names, traits_in(found, at)), notices


def read_matrix(
    path: str | Path,
    *,
    bipartite: bool = False,
    directed: bool = True,
    unlisted: str = "unknown",
    counts: bool | None = None,
    encoding: str = ENCODING,
    sheet: str | None = None,
) -> Relation:
    """A relation from a matrix of 1, 0 and blanks, with causes in rows. A square's rows are aligned by their labels.

    bipartite: the rows and the columns are two kinds of thing.
    unlisted: what a blank cell is, "unknown" or "absent".
    counts: whether the cells say how often. By default whole numbers in a bipartite matrix do.
    """
    found = read_sheet(path, "the matrix", encoding=encoding, sheet=sheet, corner=True)
    values, notices = matrices.rectangle(found) if bipartite else matrices.square(found, weights=counts is not None)
    relation = Relation.from_matrix(values, bipartite=bipartite, directed=directed, unlisted=unlisted, counts=counts)
    return relation.noting([*found.notices, *notices])


READERS: dict[str, Callable[..., Relation | Table]] = {"table": read_table, "edges": read_edges, "matrix": read_matrix}


def options_of(source: str) -> list[str]:
    """The options of one of the READERS."""
    return [*inspect.getfullargspec(READERS[source]).kwonlyargs, *(TABLE_OPTIONS if source == "table" else ())]


def read_pairs(
    path: str | Path, what: str = "listed", *, encoding: str = ENCODING
) -> tuple[list[tuple[str, str]], list[str]]:
    """Forbidden or required edges, and notices on how the file was read."""
    found, edges = _edges(path, f"the {what} pairs", encoding, sheet=None, bipartite=False, counts=False)
    if not len(edges.ends):
        raise InputError(f"{found.origin} has a header and no pairs. List them, or leave the file out.")
    if edges.undirected is not None and edges.undirected.any():
        where = found.place(int(edges.undirected.argmax()))
        raise InputError(f"The edge on {where} is marked Undirected. List each direction that you mean instead.")
    if edges.layers is not None:
        raise InputError(f"{found.origin} names relations, and its pairs would count in all. Delete that column.")
    if edges.values is not None and (other := edges.values != 1).any():
        raise InputError(f"The value on {found.place(other.argmax())} is not 1. List only the pairs that you mean.")
    refuse_weights(found)
    return [(source, target) for source, target in edges.ends], list(edges.notices)


def read_beliefs(path: str | Path, *, encoding: str = ENCODING) -> tuple[list[beliefs.Belief], list[str]]:
    """Edges with their probabilities, and notices on how the file was read."""
    found = read_sheet(path, "the beliefs", encoding=encoding, is_header=layouts.named_ends)
    at = beliefs.probability_column(found)
    if found.cells.empty:
        raise InputError(f"{found.origin} has a header and no edges. List them, or leave the file out.")
    numbers, notices = cells.measurements(found, {at: CONTINUOUS}, None)
    chances = numbers[at]
    if (unread := ~chances.between(0, 1)).any():
        row = int(unread.argmax())
        raise InputError(f"The probability on {found.place(row)} is {found.column(at)[row]!r}. Write one from 0 to 1.")
    rows = [
        (source, target, chance) for (source, target), chance in zip(end_names(found), chances.tolist(), strict=True)
    ]
    return rows, [*found.notices, *direction_notice(found), *notices]


def read_labels(path: str | Path, what: str, *, encoding: str = ENCODING) -> tuple[dict[str, str], list[str]]:
    """Each node's label from the column `what`, or from the only other column, and notices. A blank is no label."""
    found, at = _node_sheet(path, f"the {what} file", encoding)
    folded = [name.lower() for name in found.header]
    if folded[at] not in _NODE_HEADERS or (what not in folded and len(folded) != 2):
        raise InputError(f"{found.origin} needs the columns node and {what}, and has {listing(found.header)}.")
    names = cells.names(found, at)
    column = folded.index(what) if what in folded else 1 - at
    notices = [*found.notices]
    notices += _other_columns(found, what, at, column)
    if "side" in folded:  # as in a bipartite relation's classes.csv
        twice = pd.Series(names).duplicated(keep=False).to_numpy()
        names[twice] += " (" + found.column(folded.index("side"))[twice] + ")"
    as_names(names)
    if what == "tier":
        found = found.coded()
    elif column in found.codes:
        notices.append(f"Each {what} in {found.name} was read by its value label, which leaves their order open.")
    labels = {name: label for name, label in zip(names, found.column(column), strict=True) if label}
    doubtful = [name for name, label in labels.items() if cells.is_gap(label)]
    numbered = {cells.is_number(label) for label in labels.values() if not cells.is_gap(label)} == {True}
    if missing := [name for name in doubtful if numbered or SPREADSHEET_ERROR.fullmatch(labels[name])]:
        notices.append(f"In {found.name}, the {what} of {listing(missing)} is marked as missing, and was left open.")
    if len(missing) == len(labels):
        raise InputError(f"{found.origin} has a header, and gives no node a {what}. Fill it in, or leave the file out.")
    if kept := dict.fromkeys(labels[name] for name in doubtful if name not in missing):
        notices.append(f"In {found.name}, {listing(kept)} was read as a {what}. Leave an unknown {what} blank.")
    return {name: label for name, label in labels.items() if name not in missing}, notices


def _other_columns(found: Sheet, what: str, names_at: int, labels_at: int) -> list[str]:
    """Notices on what else a file of labels holds. A probability is refused, except as our classes.csv has it."""
    if knowledge_weights.speaks_of_belief(found.header[labels_at]):
        raise InputError(f"{found.origin} needs the columns node and {what}, and has {listing(found.header)}.")
    unread = [at for at, name in enumerate(found.header) if at not in (names_at, labels_at) and name.lower() != "side"]
    doubts = [at for at in unread if (what, found.header[at].lower()) != ("class", "confidence")]
    knowledge_weights.refuse_in_columns(found, [at for at in doubts if knowledge_weights.is_probability(found, at)])
    said = (
        f"Each {what} was taken as certain, whatever it has in the column {listing(found.header[at] for at in unread)}."
    )
    return [said] if unread else []
