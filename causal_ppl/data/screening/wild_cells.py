"""Cells that are no measurements: codes such as 999 or -9, and values far from the rest of their column."""

import re

import numpy as np
import pandas as pd

from causal_ppl.data.table.observations import BINARY, Observations

# Surveys count down from a run of nines, as in 97, 98 and 99, or repeat a digit, as in 77 and 888.
_CODE = re.compile(r"-?(9+[5-8]|9+|9{2,}\.9+|7+|8+)|-1")
_MOST_CODES = 4  # at one end of a column
_FAR = 5  # standard deviations
_GAP = 2  # times as far out as the cell before
_DECILE = 1.2816  # of a standard normal
_LEAST_CELLS = 8  # beyond one for each stratum
_LEAST_SHARE = 0.03  # of a column's sum of squares


def codes(table: Observations, node: int) -> np.ndarray:
    """[row] whether the cell looks like a code for a missing value. A cell that was set never does."""
    column = table.columns[node]
    if any(isinstance(label, str | bool) for label in column.labels):
        return np.zeros(len(table.cells), bool)
    own = table.own(node)
    distinct, counts = np.unique(own[~np.isnan(own)], return_counts=True)
    ends = np.r_[: min(12, len(distinct)), max(12, len(distinct) - 12) : len(distinct)]
    ends = ends[np.argsort(column.recorded(distinct[ends]))]
    recorded = column.recorded(distinct[ends])
    low = _at_end(recorded, counts[ends])
    high = _at_end(recorded[::-1], counts[ends][::-1])
    return np.isin(own, distinct[ends[[*range(low), *range(len(ends) - high, len(ends))]]])


def _at_end(values: np.ndarray, counts: np.ndarray) -> int:
    """How many of the distinct values, from the outermost, are codes that stand apart from the rest."""
    run = 0
    while run < min(_MOST_CODES, len(values) - 2) and _CODE.fullmatch(f"{values[run]:.12g}"):
        run += 1
    return next((size for size in range(run, 0, -1) if _stand_apart(values, counts, size)), 0)


def _stand_apart(values: np.ndarray, counts: np.ndarray, size: int) -> bool:
    code = values[size - 1]
    rest = values[size:]
    if (code > 0) != (code > rest[0]):  # 99 is no code at the low end of a column, nor -9 at the high end.
        return False
    gap = abs(code - rest[0])
    steps = np.abs(np.diff(rest[:6]))
    if 0 < code < 10 and not (np.abs(np.diff(rest)) == 1).all():  # Doses of 1, 3 and 9 are no scale with a code.
        return False
    far = gap > (2 if abs(code) < 10 else 1) * abs(rest[-1] - rest[0])
    heaped = counts[:size].sum() >= 3 and gap >= 3 * steps.max() and (abs(code) != 1 or rest[0] >= 0)
    return bool(far or heaped)


def outlying(table: Observations, node: int, *, tails: bool = True) -> np.ndarray:
    """[row] whether the cell lies far out in its stratum. Together, such cells have to weigh enough to make an edge.

    Without `tails`, only those count that lie beyond a gap.
    """
    column = table.columns[node]
    marked = np.zeros(len(table.cells), bool)
    if not column.numeric or column.type == BINARY:
        return marked
    values = table.own(node)
    values = values / (np.fmax.reduce(np.abs(values), initial=0) or 1)
    strata = table.strata
    moved = table.intervened.any(axis=1)
    # A cause that was set far out takes its effects with it, so such rows are compared only with their like.
    for part in (~moved & ~np.isnan(values), moved & ~np.isnan(values)):
        rows = np.flatnonzero(part & (np.bincount(strata, part)[strata] > 1))
        groups = strata[rows]
        own = values[rows]
        if len(rows) - np.count_nonzero(np.bincount(groups)) < _LEAST_CELLS:
            continue
        overall = own - np.median(own)
        within = overall if np.ptp(groups) == 0 else own - pd.Series(own).groupby(groups).transform("median").to_numpy()
        # The deciles of levels can coincide, so the usual distance between levels is their least spread.
        step = np.median(np.abs(within[within != 0])) if column.discrete and within.any() else 0
        far = (within > _fence(within, step)) | (-within > _fence(-within, step))
        # Rows that hold this share of two columns give them as much correlation, which is two standard errors.
        if (within[far] ** 2).sum() > max(2 / np.sqrt(len(rows)), _LEAST_SHARE) * (within @ within):
            far &= tails or _beyond_gap(within, far)
            # Both rows of a pair are as far from its median.
            marked[rows] = far & ((np.bincount(groups)[groups] > 2) | (within * overall > 0))
    return marked & (not _one_level(table, node, marked))


def _fence(deviations: np.ndarray, step: float) -> float:
    """In the upper tail of the shifted log-normal that has the same median and outer deciles, or of a normal."""
    tenth = max(1, len(deviations) // 10)
    low, high = np.partition(deviations, [tenth, -1 - tenth])[[tenth, -1 - tenth]]
    if (reach := max(high, (high - low) / 2, step)) <= 1e-12:
        return np.inf
    growth = np.clip(reach / max(-low, step, 1e-12), 1.001, 1000)
    roughness = 1 + 8 / len(deviations) + (8 / len(deviations)) ** 2  # of the deciles of few rows
    return reach * (growth ** (_FAR / _DECILE) - 1) / (growth - 1) * roughness


def _beyond_gap(deviations: np.ndarray, far: np.ndarray) -> np.ndarray:
    sizes = np.abs(deviations)
    steps = np.append(sizes[~far].max(), np.sort(sizes[far]))
    return sizes >= steps[1:][steps[1:] > _GAP * steps[:-1]].min(initial=np.inf)


def _one_level(table: Observations, node: int, marked: np.ndarray) -> bool:
    """Whether the cells are just the rows of a rare category, which the model can account for."""
    if marked.sum() < 2:
        return False
    others = [other for other, column in enumerate(table.columns) if column.discrete and other != node]
    levels = table.cells[:, others] == table.cells[marked.argmax(), others]
    return bool((levels[marked].all(axis=0) & (levels.sum(axis=0) <= 2 * marked.sum())).any())
