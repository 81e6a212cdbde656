"""A sheet as a matrix of 1, 0 and unknown, under whatever labels it has."""

from dataclasses import replace

import numpy as np
import pandas as pd

from causal_ppl.data.io import cells, layouts
from causal_ppl.data.io.sheets import Sheet
from causal_ppl.data.names import listing
from causal_ppl.data.relation import counts
from causal_ppl.data.relation.adjacency import AS_BIPARTITE
from causal_ppl.errors import InputError


def square(sheet: Sheet, *, weights: bool) -> tuple[pd.DataFrame, list[str]]:
    """The values under the nodes' names, and notices on how the labels were read. `weights` are any numbers."""
    layouts.check_separated(sheet)
    header = sheet.header
    rows, columns = sheet.cells.shape
    labels_at = _label_column(sheet)
    if labels_at is None:
        layouts.refuse_edges(sheet)
    _check_cells(sheet)
    if labels_at is not None:
        return _labelled(sheet, labels_at, weights)
    if columns == rows + 1 and not sheet.typed and _all_cells(header, weights):
        sheet = sheet.without_header()
        names = _numbers(columns)
        notice = f"{sheet.name} has no labels, so its nodes were numbered from 0."
    elif columns == rows + 1:
        return _labelled(sheet, columns - 1 if _all_answers(sheet.column(0)) and not header[-1] else 0, weights)
    elif columns == rows and all(header) and _all_cells(sheet.column(0), weights):
        names = header
        notice = f"The rows of {sheet.name} have no labels, and were taken in the order of its columns."
    else:
        raise InputError(
            f"A matrix is square, and {sheet.origin} has {rows:,} rows under {columns:,} columns, labels included."
            f" {AS_BIPARTITE} If it lists edges, give it with --edges (read_edges). {layouts.AS_TABLE}"
        )
    return pd.DataFrame(cells.answers(sheet, range(columns), weights=weights), names, names), [notice]


def rectangle(sheet: Sheet) -> tuple[pd.DataFrame, list[str]]:
    """The same for a bipartite relation, whose rows and columns have labels of their own."""
    layouts.check_separated(sheet)
    if layouts.named_ends(sheet.header) is not None:
        layouts.refuse_edges(sheet)
    _check_cells(sheet)
    layouts.refuse_summary_row(sheet)
    sheet, notices = _column_labels(sheet)
    labels_at, said = _row_labels(sheet)
    others = [at for at in range(len(sheet.header)) if at != labels_at]
    columns = [sheet.header[at] for at in others] if any(sheet.header) else _numbers(len(others))
    if "" in columns:
        raise InputError(f"Column {others[columns.index('')] + 1} of {sheet.origin} has no label. Give it one.")
    rows = _numbers(len(sheet.cells)) if labels_at is None else cells.names(sheet, labels_at)
    return pd.DataFrame(cells.answers(sheet, others, weights=True), rows, columns), notices + said


def _column_labels(sheet: Sheet) -> tuple[Sheet, list[str]]:
    """A rectangle's first row may be cells, which leaves its header blank. There is a notice if it is of numbers."""
    corner, *rest = sheet.header
    if sheet.typed or any(map(_is_word, rest)):
        return sheet, []
    top = rest if _is_word(corner) or not corner else sheet.header
    if len(set(top)) < len(top) or (corner and _all_answers(top)):
        notice = f"The columns of {sheet.name} have no labels, and were numbered from 0."
        return replace(sheet.without_header(), header=[""] * len(sheet.header)), [notice]
    if top is not rest and not layouts.are_rising(top):
        raise InputError(
            f"Line {sheet.header_line} of {sheet.origin} ({listing(top, 4)}) could be labels or counts. Give the rows"
            " and the columns names."
        )
    return sheet, [f"The first row of {sheet.name} was taken as the labels of its columns."]


def _row_labels(sheet: Sheet) -> tuple[int | None, list[str]]:
    """A rectangle's first column, or its last if that is of words, with a notice if it could have held counts."""
    corner = sheet.header[0]
    first = sheet.column(0)
    last = len(sheet.header) - 1
    if sheet.labels:
        return 0, []
    for at in (0, last):
        if any(map(_is_word, sheet.column(at))):
            return at, []
    distinct = len(set(first)) == len(first) and not _all_answers(first)
    if not any(sheet.header) or (corner and not distinct):
        return None, [f"The rows of {sheet.name} have no labels, and were numbered from 0."]
    if corner and not counts.are_labels(corner, cells.answers(sheet, [0], weights=True)[:, 0]):
        raise InputError(
            f"The column {corner!r} of {sheet.origin} could be labels or counts. If it labels the rows, clear its"
            " header. Otherwise put a column of names before it."
        )
    return 0, [f"The first column of {sheet.name} was taken as the labels of its rows."]


def _is_word(text: str) -> bool:
    return cells.answer(text) is None and not cells.is_number(text)


def _check_cells(sheet: Sheet) -> None:
    if sheet.short:
        raise InputError(f"Line {sheet.short[0]} of {sheet.origin} has fewer cells than the header. Fill in the row.")
    layouts.refuse_correlations(sheet)


def _numbers(count: int) -> list[str]:
    return [str(at) for at in range(count)]


def _all_answers(texts: list[str] | np.ndarray) -> bool:
    return all(cells.answer(text) is not None for text in texts)


def _all_cells(texts: list[str] | np.ndarray, weights: bool) -> bool:
    return not any(map(_is_word, texts)) if weights else _all_answers(texts)


def _label_column(sheet: Sheet) -> int | None:
    """The column at or next to either edge whose cells each name another column, whatever their letter case."""
    rows, columns = sheet.cells.shape
    if layouts.is_labelled_square(sheet):
        return 0
    folded = [name.casefold() for name in sheet.header]
    for at in (0, columns - 1, 1, columns - 2):
        labels = {label.casefold() for label in sheet.column(at)}
        if len(labels) == rows and labels <= {*folded[:at], *folded[at + 1 :]} and not _all_answers(list(labels)):
            return at
    return None


def _labelled(sheet: Sheet, labels_at: int, weights: bool) -> tuple[pd.DataFrame, list[str]]:
    sources = cells.names(sheet, labels_at).tolist()
    notices = []
    others = [at for at in range(len(sheet.header)) if at != labels_at]
    targets = [sheet.header[at] for at in others]
    spelled = {source.casefold(): source for source in sources}
    if len(targets) > len(sources):
        spare = [target for target in targets if target.casefold() not in spelled] or targets
        raise InputError(
            f"A matrix is square, and {sheet.origin} has no row for the column {listing(spare)}. Delete a column of"
            f" remarks or totals, and add the row of a node. {AS_BIPARTITE}"
        )
    if recased := [target for target in targets if target not in sources and target.casefold() in spelled]:
        notices.append(f"In {sheet.name}, the columns {listing(recased)} were matched to rows in another letter case.")
        targets = [spelled[target.casefold()] if target in recased else target for target in targets]
    return pd.DataFrame(cells.answers(sheet, others, weights=weights), sources, targets), notices
