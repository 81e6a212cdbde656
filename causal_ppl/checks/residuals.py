"""A node's regression on others within groups of rows, which the checks of residuals share."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.special import fdtrc
from scipy.stats import rankdata

from causal_ppl.checks.sample import Sample
from causal_ppl.data.table.observations import NOMINAL
from causal_ppl.regression.least_squares import LeastSquares, unexplained

DEGREE = 4  # of a curve, as a polynomial in ranks
LEAST_FREEDOM = 8  # Fewer residuals than this show no pattern.
_SURE = 4  # standard errors
_MOST_LEVELS = 30  # of a nominal predictor; the rarer ones are pooled


class RowFit(NamedTuple):
    rows: np.ndarray  # of the sample: those that were complete
    outcome: np.ndarray  # centred within groups, as the design is
    design: np.ndarray
    weights: np.ndarray
    residuals: np.ndarray
    freedom: int


def centred(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Rows without blanks, less the mean of their group."""
    if values.ndim == 2:
        return np.array([centred(column, groups) for column in values.T]).reshape(values.shape[::-1]).T
    return values - (np.bincount(groups, values) / np.maximum(np.bincount(groups), 1))[groups]


def in_company(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Those of the marked rows that share their group with another."""
    return np.flatnonzero(rows & (np.bincount(groups, rows)[groups] > 1))


def unit(values: np.ndarray) -> np.ndarray:
    """Scaled into [-1, 1], so that squares of very large or small units stay in the range of a float."""
    return values / (np.fmax.reduce(np.abs(values), initial=0) or 1)


def curve_terms(values: np.ndarray) -> np.ndarray:
    """Legendre polynomials of the ranks. They are bounded, so no single row can make a curve."""
    return legvander((2 * rankdata(values) - 1) / len(values) - 1, DEGREE)[:, 1:]


def regress(sample: Sample, node: int, linear: Sequence[int], further: Sequence[np.ndarray] = ()) -> RowFit | None:
    """A node's own cells on other nodes, each as its `unit`, and on `further` predictors over the sample's rows.

    None where too few rows are left over, or the node does not vary within groups.
    """
    outcome = unit(sample.own(node))
    complete = ~np.isnan(outcome) & ~np.isnan(sample.values[:, list(linear)]).any(axis=1)
    if not len(rows := in_company(complete, sample.groups)):
        return None
    groups = sample.groups[rows]
    terms = [linear_terms(sample, other, rows) for other in linear]
    terms += [columns[rows] for columns in further]
    within = centred(outcome[rows], groups)
    free_rows = len(rows) - np.count_nonzero(np.bincount(groups))
    if free_rows < LEAST_FREEDOM or np.abs(within).max() <= 1e-12 * np.abs(outcome[rows]).max():
        return None
    design = centred(np.column_stack([np.empty((len(rows), 0)), *terms]), groups)
    lengths = np.maximum(np.linalg.norm(design, axis=0), 1e-9)
    fit = LeastSquares.of_rows(design / lengths, within)
    if (freedom := int(free_rows - fit.rank)) < LEAST_FREEDOM:
        return None
    weights = fit.weights / lengths
    return RowFit(rows, within, design, weights, within - design @ weights, freedom)


def linear_terms(sample: Sample, node: int, rows: np.ndarray) -> np.ndarray:
    if sample.table.columns[node].type != NOMINAL:
        return unit(sample.values[:, node])[rows]
    levels, counts = np.unique(sample.values[rows, node], return_counts=True)
    return 1.0 * (sample.values[rows, node, None] == levels[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]])


def partial_pairs(sample: Sample, node: int) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each parent, with its cells and the node's, both less what the other parents explain. Blanks are at the mean."""
    parents = sample.parents(node)
    values = sample.standardised[:, [*parents, node]][~np.isnan(sample.own(node))]
    for at, parent in enumerate(parents):
        cause, effect = unexplained(np.delete(values, [at, -1], axis=1), values[:, [at, -1]]).T
        yield parent, cause, effect


def unproven(sample: Sample, nodes: Sequence[int], rows: Callable[[int, int], float]) -> tuple[tuple[int, int], ...]:
    """The edges among these nodes that could be chance, if each pair's cells count as only so many `rows`."""
    return tuple(
        (parent, node)
        for node in nodes
        for parent, cause, effect in partial_pairs(sample, node)
        if parent in nodes
        and (cause @ effect) ** 2 * rows(parent, node) <= _SURE**2 * (cause @ cause) * (effect @ effect)
    )


def gain(smaller: RowFit | None, larger: RowFit | None) -> tuple[float, float]:
    """The share of one fit's residual variance that a larger one explains beyond chance, and the F test's p."""
    if smaller is None or larger is None or larger.freedom >= smaller.freedom:
        return 0.0, 1.0
    before, after = smaller.residuals @ smaller.residuals, larger.residuals @ larger.residuals
    if before <= 1e-12 * (smaller.outcome @ smaller.outcome):
        return 0.0, 1.0
    added = smaller.freedom - larger.freedom
    variance = max(after, 1e-12 * before) / larger.freedom
    chance = fdtrc(added, larger.freedom, max(before - after, 0) / added / variance)
    return float(1 - variance / (before / smaller.freedom)), float(chance)
