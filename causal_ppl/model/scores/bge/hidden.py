"""BGe with hidden causes, compiled: their values given the equations, and the equations given their values.

Only sums of products matter, so a table is replaced by a few rows that have the same ones. The hidden causes are drawn
in those rows, and the scorer is then given their products as if they were further columns.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.linalg.lapack import dpstrf

from causal_ppl.jit.kernels import compiled, inlined
from causal_ppl.model.hidden_causes import HiddenPrior
from causal_ppl.model.scores.bge.kernel import BGeScorer, count_causes, factorise
from causal_ppl.model.scores.bge.moments import Stratum

NO_NODE = -1


class HiddenCauses(NamedTuple):
    """A column here is one of the statistics', or after those a hidden cause. Those that are present come first."""

    prior: HiddenPrior
    # The chain's state. Only the equations of nodes with a hidden cause count; the others are integrated out.
    equations: np.ndarray  # [a node's own column, column + 1] its weights, and then its noise's variance
    rows: np.ndarray  # [row, column] The last rows of a stratum are 0 in the table's columns, and stand for many.
    start: np.ndarray  # [stratum + 1] its first row
    counts: np.ndarray  # [stratum] the rows that it stands for
    acts: np.ndarray  # [stratum, node] bool: whether the node follows its equation there, not having been set
    present: np.ndarray  # [1] how many hidden causes there are
    log_ratio: np.ndarray  # [1] of their values' prior density to the density from which they were drawn
    factors: np.ndarray  # scratch: [stratum, cause, cause] the Cholesky factor of their precision in a row
    errors: np.ndarray  # scratch: [row]
    numbers: np.ndarray  # scratch: [column]
    saved: np.ndarray  # scratch: [2, column + 1] equations that a rejected move restores

    @classmethod
    def of(cls, prior: HiddenPrior, strata: Sequence[Stratum], own: int) -> "HiddenCauses":
        """With none present. `own` is the number of the nodes' own columns."""
        most = prior.most
        parts = [np.pad(_with_same_products(one.scatter), (0, most)) for one in strata]
        rows = np.vstack(parts) if parts else np.zeros((0, 0))
        ranks = np.array([len(part) - most for part in parts])
        empty = np.maximum([one.rows for one in strata] - ranks, 0)
        return cls(
            prior,
            np.zeros((own, rows.shape[1] + 1)),
            np.ascontiguousarray(rows),
            np.cumsum([0, *map(len, parts)]),
            (ranks + np.where(empty < most, empty.round(), empty)).astype(float),
            np.array([~one.was_set for one in strata], bool).reshape(len(strata), len(prior.eligible)),
            np.zeros(1, np.int64),
            np.zeros(1),
            np.zeros((len(strata), most, most)),
            np.zeros(len(rows)),
            np.zeros(rows.shape[1]),
            np.zeros((2, rows.shape[1] + 1)),
        )

    def at(self, equations: np.ndarray) -> "HiddenCauses":
        """For a call of the kernel, from a chain's equations. They are empty while it has no hidden cause."""
        start = equations.copy() if equations.size else np.zeros_like(self.equations)
        return self._replace(equations=start, present=np.zeros_like(self.present))


def loadings_of(equations: np.ndarray, most: int) -> np.ndarray:
    """[column, hidden cause] a view of the hidden causes' weights."""
    return equations[:, -1 - most : -1]


def _with_same_products(scatter: np.ndarray) -> np.ndarray:
    factor, order, rank, _ = dpstrf(scatter)
    return np.triu(factor)[:rank, np.argsort(order)]


@inlined
def first_cause(hidden: HiddenCauses) -> int:
    """Its column."""
    return hidden.rows.shape[1] - hidden.factors.shape[1]


@inlined
def is_confounded(scorer: BGeScorer, node: int) -> bool:
    return count_causes(scorer, node) > 0


@compiled
def _fill_errors(hidden: HiddenCauses, column: int, inputs: int, first: int, errors: np.ndarray) -> None:
    """What the first `inputs` columns of its equation leave of a column, in the rows from `first` on."""
    for row in range(len(errors)):
        errors[row] = hidden.rows[first + row, column]
    for other in range(inputs):
        weight = hidden.equations[column, other]
        for row in range(len(errors) if weight else 0):
            errors[row] -= weight * hidden.rows[first + row, other]


@compiled
def _gather(scorer: BGeScorer, hidden: HiddenCauses, stratum: int, without: int) -> None:
    """What the equations say of the hidden causes: their precision's factor, and in `rows` that times their mean."""
    count, at = hidden.present[0], first_cause(hidden)
    first = hidden.start[stratum]
    errors = hidden.errors[first : hidden.start[stratum + 1]]
    factor = hidden.factors[stratum]
    for i in range(count):
        for j in range(i + 1):
            factor[i, j] = i == j
        for row in range(first, hidden.start[stratum + 1]):
            hidden.rows[row, at + i] = 0
    for node in range(len(scorer.hidden)):
        if node != without and hidden.acts[stratum, node] and is_confounded(scorer, node):
            for column in range(scorer.start[node], scorer.start[node + 1]):
                _fill_errors(hidden, column, at, first, errors)
                for i in range(count):
                    pull = hidden.equations[column, at + i] / hidden.equations[column, -1]
                    for j in range(i + 1):
                        factor[i, j] += pull * hidden.equations[column, at + j]
                    for row in range(len(errors) if pull else 0):
                        hidden.rows[first + row, at + i] += pull * errors[row]
    for i in range(count):
        for j in range(i + 1):
            entry = factor[i, j]
            for k in range(j):
                entry -= factor[i, k] * factor[j, k]
            factor[i, j] = entry / factor[j, j] if j < i else math.sqrt(max(entry, 1.0))


@inlined
def _forward(factor: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(values)):
        for j in range(i):
            values[i] -= factor[i, j] * values[j]
        values[i] /= factor[i, i]


@inlined
def _backward(factor: np.ndarray, values: np.ndarray) -> None:
    for i in range(len(values) - 1, -1, -1):
        for j in range(i + 1, len(values)):
            values[i] -= factor[j, i] * values[j]
        values[i] /= factor[i, i]


@compiled
def _share_products(scorer: BGeScorer, hidden: HiddenCauses, node: int) -> None:
    """Put the hidden causes' sums of products into the scatter of the node's group."""
    scatter = scorer.scatter[scorer.group[node]]
    columns = scorer.columns[scorer.design[node]]
    products = hidden.numbers
    for cause in range(hidden.present[0]):
        for column in range(len(products)):
            products[column] = 0
        for stratum in range(len(hidden.counts)):
            for row in range(hidden.start[stratum], hidden.start[stratum + 1] * hidden.acts[stratum, node]):
                cells = hidden.rows[row]
                value = cells[first_cause(hidden) + cause]
                for column in range(len(products)):
                    products[column] += value * cells[column]
        at = len(columns) - scorer.hidden.shape[1] + cause
        for position, column in enumerate(columns):
            scatter[at, position] = scatter[position, at] = products[column]


@compiled
def expect_causes(scorer: BGeScorer, hidden: HiddenCauses, node: int) -> None:
    """Let the node be regressed on the hidden causes' means given all the equations but its own."""
    at = first_cause(hidden)
    for stratum in range(len(hidden.counts)):
        _gather(scorer, hidden, stratum, node)
        for row in range(hidden.start[stratum], hidden.start[stratum + 1]):
            values = hidden.rows[row, at : at + hidden.present[0]]
            _forward(hidden.factors[stratum], values)
            _backward(hidden.factors[stratum], values)
    _share_products(scorer, hidden, node)


@compiled
def draw_causes(rng: Generator, scorer: BGeScorer, hidden: HiddenCauses) -> None:
    """Let every node be regressed on a draw of the hidden causes. In the empty rows it is Bartlett's decomposition."""
    count, at = hidden.present[0], first_cause(hidden)
    log_ratio = 0.0
    for stratum in range(len(hidden.counts)):
        _gather(scorer, hidden, stratum, NO_NODE)
        factor = hidden.factors[stratum]
        first_empty = hidden.start[stratum + 1] - len(factor)
        for row in range(hidden.start[stratum], first_empty + count):
            values = hidden.rows[row, at : at + count]
            freedom = hidden.counts[stratum] - (row - hidden.start[stratum])
            _forward(factor, values)
            for i in range(max(row - first_empty, 0), count if freedom > 0 else 0):
                noise = math.sqrt(rng.chisquare(freedom)) if i == row - first_empty else rng.standard_normal()
                values[i] += noise
                log_ratio += noise**2 / 2
            _backward(factor, values)
            for value in values:
                log_ratio -= value**2 / 2
        for i in range(count):
            log_ratio -= hidden.counts[stratum] * math.log(factor[i, i])
    hidden.log_ratio[0] = log_ratio
    _share_with_all(scorer, hidden)


@compiled
def rotate_values(scorer: BGeScorer, hidden: HiddenCauses, one: int, other: int, angle: float) -> None:
    """Of two causes that have been drawn. Their prior is the same at any angle."""
    first, second = first_cause(hidden) + one, first_cause(hidden) + other
    cos, sin = math.cos(angle), math.sin(angle)
    for cells in hidden.rows:
        cells[first], cells[second] = cos * cells[first] - sin * cells[second], sin * cells[first] + cos * cells[second]
    _share_with_all(scorer, hidden)


@compiled
def _share_with_all(scorer: BGeScorer, hidden: HiddenCauses) -> None:
    for node, group in enumerate(scorer.group):
        is_first = True
        for earlier in scorer.group[:node]:
            is_first &= earlier != group
        if is_first:
            _share_products(scorer, hidden, node)


@compiled
def draw_equation(
    rng: Generator, scorer: BGeScorer, hidden: HiddenCauses, scale: float, node: int, parents: np.ndarray
) -> None:
    """From its normal-inverse-gamma posterior. A node's later columns are regressed on its earlier ones too."""
    count, own, _, _ = factorise(scorer, scale, node, parents)
    columns = scorer.columns[scorer.design[node]]
    for i in range(scorer.start[node + 1] - scorer.start[node]):
        equation = hidden.equations[scorer.start[node] + i]
        weights = hidden.numbers[: count + i]
        deviation = scorer.factor[count + i, count + i] / math.sqrt(rng.chisquare(scorer.rows[node] + own + i + 3))
        for j in range(len(weights)):
            weights[j] = scorer.factor[count + i, j] + deviation * rng.standard_normal()
        _backward(scorer.factor, weights)
        for column in range(len(equation)):
            equation[column] = 0
        for j, weight in enumerate(weights):
            equation[columns[scorer.members[j]]] = weight
        equation[-1] = deviation**2


@compiled
def _unexplained(hidden: HiddenCauses, column: int, stratum: int) -> float:
    """The variance that a column gets from the hidden causes beside their means. After `expect_causes`."""
    loadings = hidden.numbers[: hidden.present[0]]
    for i in range(len(loadings)):
        loadings[i] = hidden.equations[column, first_cause(hidden) + i]
    _forward(hidden.factors[stratum], loadings)
    total = 0.0
    for loading in loadings:
        total += loading**2
    return total


@compiled
def mean_unexplained(scorer: BGeScorer, hidden: HiddenCauses, node: int) -> float:
    total = 0.0
    for stratum, count in enumerate(hidden.counts):
        total += hidden.acts[stratum, node] * count * _unexplained(hidden, scorer.start[node], stratum)
    return total / scorer.rows[node]


@compiled
def log_densities(
    scorer: BGeScorer, hidden: HiddenCauses, scale: float, node: int, parents: np.ndarray
) -> tuple[float, float]:
    """Of the equation of a node of one column, after `expect_causes`.

    The first, added to the node's score, is its log prior and likelihood with the hidden causes integrated out. The
    second is the log density with which `draw_equation`, less `mean_unexplained` of its variance, would propose it.
    """
    count, own, of_node, _ = factorise(scorer, scale, node, parents)
    column = scorer.start[node]
    equation = hidden.equations[column]
    columns = scorer.columns[scorer.design[node]]
    factor = scorer.factor
    shape = (scorer.rows[node] + own + 3) / 2
    constant = shape * (of_node - math.log(2)) - math.lgamma(shape) - count * math.log(2 * math.pi) / 2
    squares = factor[count, count] ** 2
    for i in range(count):
        constant += math.log(factor[i, i])
        distance = -factor[count, i]
        for j in range(i, count):
            distance += factor[j, i] * equation[columns[scorer.members[j]]]
        squares += distance**2

    noise = equation[-1]
    exact = constant - (shape + 1 + count / 2) * math.log(noise) - squares / noise / 2
    for stratum, rows in enumerate(hidden.counts):
        if hidden.acts[stratum, node]:
            whole = noise + _unexplained(hidden, column, stratum)
            exact -= rows * math.log(whole / noise) / 2
            errors = hidden.errors[hidden.start[stratum] : hidden.start[stratum + 1]]
            _fill_errors(hidden, column, first_cause(hidden) + hidden.present[0], hidden.start[stratum], errors)
            for error in errors:
                exact += error**2 * (1 / noise - 1 / whole) / 2
    whole = noise + mean_unexplained(scorer, hidden, node)
    return exact, constant - (shape + 1 + count / 2) * math.log(whole) - squares / whole / 2
