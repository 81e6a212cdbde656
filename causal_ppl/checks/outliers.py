"""Cells so far from the rest of their column that they decide its covariances."""

import numpy as np
import pandas as pd

from causal_ppl.checks.reporting import cells
from causal_ppl.checks.reporting.finding import Finding
from causal_ppl.checks.residuals import LEAST_FREEDOM, in_company, unit
from causal_ppl.checks.sample import Sample
from causal_ppl.data.table.observations import BINARY, CONTINUOUS, NOMINAL, ORDINAL

_FAR, _FAR_IN_LOGS = 8, 5  # standard deviations
_LEAST_SHARE = 0.25  # of the column's sum of squares
_DECILE = 1.2816  # of a standard normal
_WORDING = cells.Wording(
    "outliers",
    "Some cells lie far from the rest of their column: {}. A few such cells can hide true edges and make false ones.",
    "Correct them, or make them blank",
    "outliers",
)


def check(sample: Sample) -> tuple[list[Finding], Sample]:
    """Also the sample with those cells blank."""
    nodes = [node for node in sample.nodes(CONTINUOUS, ORDINAL) if sample.table.columns[node].numeric]
    marks = {node: marked for node in nodes if (marked := _outlying(sample, node)).any()}
    if not (marks := {node: marked for node, marked in marks.items() if not _one_level(sample, node, marked)}):
        return [], sample
    return [cells.finding(sample, marks, _WORDING)], sample.blanked(marks)


def _outlying(sample: Sample, node: int) -> np.ndarray:
    values = unit(sample.own(node))
    marked = np.zeros(len(sample.rows), bool)
    # A cause that was set far out takes its effects with it, so such rows are compared only with their like.
    for part in (~sample.moved, sample.moved):
        rows = in_company(part & ~np.isnan(values), sample.groups)
        groups = sample.groups[rows]
        own = values[rows]
        if len(rows) - len(np.unique(groups)) < LEAST_FREEDOM:
            continue
        overall = own - np.median(own)
        within = overall if np.ptp(groups) == 0 else own - pd.Series(own).groupby(groups).transform("median").to_numpy()
        # The deciles of levels can coincide, so the usual distance between levels is their least spread.
        step = np.median(np.abs(within[within != 0])) if sample.table.columns[node].discrete and within.any() else 0
        far = (within > _fence(within, step)) | (-within > _fence(-within, step))
        if (within[far] ** 2).sum() > _LEAST_SHARE * (within @ within):
            # Both rows of a pair are as far from its median.
            marked[rows] = far & ((np.bincount(groups)[groups] > 2) | (within * overall > 0))
    return marked


def _fence(deviations: np.ndarray, step: float) -> float:
    """Beyond the upper tail of a normal, and of the shifted log-normal that has the same median and outer deciles."""
    tenth = max(1, len(deviations) // 10)
    low, high = np.partition(deviations, [tenth, -1 - tenth])[[tenth, -1 - tenth]]
    if (reach := max(high, (high - low) / 2, step)) <= 1e-12:
        return np.inf
    growth = np.clip(reach / max(-low, step, 1e-12), 1.001, 1000)
    skewed = (growth ** (_FAR_IN_LOGS / _DECILE) - 1) / (growth - 1)
    return reach * max(_FAR / _DECILE, skewed) * (1 + (8 / len(deviations)) ** 2)  # Deciles of few rows are rough.


def _one_level(sample: Sample, node: int, marked: np.ndarray) -> bool:
    """Whether the cells are just the rows of a rare category, which the model can account for."""
    for other in sample.nodes(BINARY, ORDINAL, NOMINAL) if marked.sum() > 1 else ():
        level = sample.values[:, other] == sample.values[marked.argmax(), other]
        if other != node and level[marked].all() and level.sum() <= 2 * marked.sum():
            return True
    return False
