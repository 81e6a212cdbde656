"""A matrix of counts or weights, and the numbers in it that are no counts of a pair."""

import numpy as np
import pandas as pd

from causal_ppl.data.relation.adjacency import Grid
from causal_ppl.data.relation.numbers import are_counts
from causal_ppl.data.screening.non_measurements import ID_NAME
from causal_ppl.data.screening.summary_rows import SUMMARY
from causal_ppl.errors import InputError

_NEVER_TIED = 10  # rows; so many counts of one node would hold a tie
_LEAST_SUMS = 4  # Fewer can add up by chance.


def _numbers(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cells as numbers, and those that are neither 0 nor 1. There are none of those if a cell is no number."""
    try:
        numbers = pd.to_numeric(cells.ravel()).reshape(cells.shape)
    except (TypeError, ValueError):
        return cells, np.zeros(0)
    weights = numbers[~pd.isna(numbers) & (numbers != 0) & (numbers != 1)]
    return numbers, weights if weights.dtype.kind in "iuf" else np.zeros(0)


def holds_counts(cells: np.ndarray) -> bool:
    weights = _numbers(cells)[1]
    return len(weights) > 0 and bool(are_counts(weights).all())


def presences(cells: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """Counts or weights as 1 and 0, with a notice. Any other cells are left as they are."""
    numbers, weights = _numbers(cells)
    if not len(weights):
        return cells, ()
    if len(odd := weights[(weights < 0) | np.isinf(weights)]):
        raise InputError(
            f"A matrix holds 1 and 0, or counts, and this holds {odd[0]:g}. Write 1 for an edge of either"
            " sign, and leave an unknown pair blank."
        )
    return np.sign(numbers), (
        "The matrix holds counts or weights. They were not modelled: every cell above 0 counts as one edge.",
    )


def refuse_margins(grid: Grid) -> None:
    """A row or a column of totals, or a first column of labels."""
    numbers, weights = _numbers(grid.cells)
    if not len(weights):
        return
    rows, columns = grid.labels
    _refuse_totals("column", columns, numbers)
    _refuse_totals("row", rows, numbers.T)
    if grid.sides and list(map(str, rows)) == list(map(str, range(len(numbers)))):
        _refuse_labels(str(columns[0]), numbers)


def are_labels(name: str, numbers: np.ndarray) -> bool:
    """Whether a column's numbers plainly name the rows."""
    if len(np.unique(numbers)) < len(numbers) or (numbers % 1 != 0).any():
        return False
    return bool(ID_NAME.fullmatch(name) or len(numbers) >= _NEVER_TIED or (np.diff(numbers) == 1).all())


def _refuse_totals(what: str, labels: tuple, numbers: np.ndarray) -> None:
    filled = np.nan_to_num(numbers)
    for label, own in zip(labels, np.isclose(2 * filled.T, filled.sum(axis=1)).all(axis=1), strict=True):
        telling = len(labels) > 2 and (filled.any(axis=1).sum() >= _LEAST_SUMS or label == "All")  # as pandas has it
        if SUMMARY.fullmatch(str(label)) or (own and telling):
            raise InputError(f"The {what} {label!r} of the matrix looks like a summary of the others. Delete it.")


def _refuse_labels(first: str, numbers: np.ndarray) -> None:
    """Where the rows have no labels, the first columns may hold them."""
    rows, columns = numbers.shape
    if rows > 2 and are_labels(first, numbers[:, 0]) and numbers[:, 0].max() > 1:
        raise InputError(
            f"The matrix's first column, {first!r}, looks like the labels of its rows. Make it the index (set_index)."
            " If it holds counts, give the rows names."
        )
    if rows > 3 >= columns > 1 and (numbers[:, :2] % 1 == 0).all() and (numbers[:, :2].max(axis=0) > 1).all():
        raise InputError(
            "The matrix looks like a list of edges between numbered nodes. Give it with --edges (from_edges). If it"
            " holds counts, give the rows names."
        )
