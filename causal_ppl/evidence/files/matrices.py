"""A sheet as a square of 1, 0 and unknown, aligned by whatever labels it has."""

from dataclasses import replace

import numpy as np
import pandas as pd

from causal_ppl.errors import InputError
from causal_ppl.evidence.files import cells, layouts
from causal_ppl.evidence.files.sheets import Sheet
from causal_ppl.evidence.names import listing


def square(sheet: Sheet) -> tuple[pd.DataFrame, list[str]]:
    """The values under the nodes' names, and notices on how the labels were read."""
    layouts.check_separated(sheet)
    header, (rows, columns) = sheet.header, sheet.cells.shape
    labels_at = _label_column(sheet)
    if labels_at is None:
        layouts.refuse_edges(sheet)
    if sheet.short:
        raise InputError(f"Line {sheet.short[0]} of {sheet.origin} has fewer cells than the header. Fill in the row.")
    layouts.refuse_correlations(sheet)
    if labels_at is not None:
        return _labelled(sheet, labels_at)
    if columns == rows + 1 and not sheet.typed and _all_answers(header):
        first = pd.DataFrame([header], [sheet.header_line], dtype=object)
        sheet, names = replace(sheet, cells=pd.concat([first, sheet.cells])), [str(at) for at in range(columns)]
        notice = f"{sheet.name} has no labels, so its nodes were numbered from 0."
    elif columns == rows + 1:
        return _labelled(sheet, columns - 1 if _all_answers(sheet.column(0)) and not header[-1] else 0)
    elif columns == rows and all(header) and _all_answers(sheet.column(0)):
        names, notice = header, f"The rows of {sheet.name} have no labels, and were taken in the order of its columns."
    else:
        raise InputError(
            f"A matrix is square, and {sheet.origin} has {rows:,} rows under {columns:,} columns, labels included."
            f" If it lists edges, give it with --edges (read_edges). {layouts.AS_TABLE}"
        )
    return pd.DataFrame(cells.answers(sheet, range(columns)), names, names), [notice]


def _all_answers(texts: list[str] | np.ndarray) -> bool:
    return all(cells.answer(text) is not None for text in texts)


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


def _labelled(sheet: Sheet, labels_at: int) -> tuple[pd.DataFrame, list[str]]:
    sources, notices = cells.names(sheet, labels_at).tolist(), []
    others = [at for at in range(len(sheet.header)) if at != labels_at]
    targets, spelled = [sheet.header[at] for at in others], {source.casefold(): source for source in sources}
    if len(targets) > len(sources):
        spare = [target for target in targets if target.casefold() not in spelled] or targets
        raise InputError(
            f"A matrix is square, and {sheet.origin} has no row for the column {listing(spare)}. Delete a column of"
            " remarks or totals, and add the row of a node."
        )
    if recased := [target for target in targets if target not in sources and target.casefold() in spelled]:
        notices.append(f"In {sheet.name}, the columns {listing(recased)} were matched to rows in another letter case.")
        targets = [spelled[target.casefold()] if target in recased else target for target in targets]
    return pd.DataFrame(cells.answers(sheet, others), sources, targets), notices
