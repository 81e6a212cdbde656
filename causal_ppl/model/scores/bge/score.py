"""BGe, the score of continuous columns, and of tables of mixed types once `moments` has made numbers of them."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import gammaln

from causal_ppl.data.table.observations import BINARY, CONTINUOUS, NOMINAL, ORDINAL, Observations
from causal_ppl.data.table.table import Table
from causal_ppl.errors import positive
from causal_ppl.jit.kernels import compiled
from causal_ppl.model.scores.bge.moments import Moments
from causal_ppl.model.scores.bge.rows import GaussianRows
from causal_ppl.model.scores.interface import Parents, Score, toggles, update_unknowns

# With alpha_mu = 1 and alpha_w = d + 2, the prior expects a column's variance to be twice the scale, and it is 1.
USUAL_SCALE = 0.5
# An inferred scale is log-uniform between these. A duplicated column would drive it to zero. A larger one narrows the
# weights' prior until weak edges cost nothing, and with few rows the graph then fills up with them.
SCALE_BOUNDS = (1e-3, USUAL_SCALE)
_SCALE_STEPS = (1.0, 1.0, 1.0, 0.03)  # reaches; the last is for a scale that copied columns press against its bound
_QUADRATURE_POINTS = 48


def _constant(rows: np.ndarray, count: np.ndarray) -> np.ndarray:
    """The terms of one column's score that depend only on the numbers of rows and of the columns that it is given."""
    return gammaln((rows + count + 3) / 2) - gammaln((count + 3) / 2) - (rows * np.log(np.pi) + np.log(rows + 1)) / 2


def bge(moments: Moments, node: int, parents: Parents, scale: float) -> float:
    """log p(a node's columns | its parents' columns): each in turn, given the parents' and its own earlier ones."""
    rows = moments.rows[node]
    if rows == 0:
        return 0.0
    log_pivots = 2 * np.log(np.linalg.cholesky(moments.family(node, parents, scale)).diagonal())
    count = np.arange(len(log_pivots) - (moments.start[node + 1] - moments.start[node]), len(log_pivots))
    given = log_pivots.cumsum()[count] - log_pivots[count]
    fit = (count + 1.5) * np.log(scale) - (rows + count + 3) / 2 * log_pivots[count] - given / 2
    return float((_constant(rows, count) + fit).sum())


class BGeScorer(NamedTuple):
    scatter: np.ndarray  # this and the next three as in Moments
    group: np.ndarray
    rows: np.ndarray
    start: np.ndarray
    owner: np.ndarray  # [column] its node
    constants: np.ndarray  # [node, parents' columns] the terms that depend only on the numbers of rows and columns
    infers_scale: bool
    members: np.ndarray  # scratch: the parents' columns, then the node's
    factor: np.ndarray  # scratch: L, the Cholesky factor of R over the members
    solved: np.ndarray  # scratch: [member, column] L^-1 R, but L^-1 itself in the parents' columns
    squares: np.ndarray  # scratch: [2, column] sums of its squares over the parents' rows, and over the node's
    block: np.ndarray  # scratch: a matrix over one node's columns


@dataclass(frozen=True, kw_only=True)
class ScaledScore(Score):
    """A score that is built on BGe, and has its scale as the one unknown."""

    scale: float | None = None

    def __post_init__(self) -> None:
        if self.scale is not None:
            object.__setattr__(self, "scale", positive("scale", self.scale))

    def _nominal_objection(self, table: Table) -> str | None:
        if table.varying(NOMINAL) and not table.varying(CONTINUOUS, ORDINAL, BINARY) and table.batches is None:
            return (
                f"This table's columns are all nominal, so its score is BDeu, not {type(self).__name__}. To read them"
                " the other way, set kind (--kind) or types (--types)."
            )
        return None

    @property
    def hyperparameters(self) -> dict[str, float | None]:
        return {"scale": self.scale}

    def typical_unknowns(self) -> np.ndarray:
        return np.array([[self.scale]] if self.scale else [[USUAL_SCALE], [0.05], [0.002]])

    def quadrature(self) -> tuple[np.ndarray, np.ndarray]:
        """Gauss-Legendre in the depth of `_update_scale`, where the posterior is about as wide everywhere."""
        if self.scale is not None:
            return np.array([[self.scale]]), np.ones(1)
        points, weights = np.polynomial.legendre.leggauss(_QUADRATURE_POINTS)
        share = (points + 1) / 2  # of the greatest depth
        return SCALE_BOUNDS[1] * (SCALE_BOUNDS[0] / SCALE_BOUNDS[1]) ** share[:, None] ** 2, weights * share

    def log_prior(self, unknowns: np.ndarray) -> np.ndarray:
        return -np.log(unknowns[..., 0] * np.log(SCALE_BOUNDS[1] / SCALE_BOUNDS[0])) * (self.scale is None)

    def for_search(self) -> Self:
        return replace(self, scale=self.scale or USUAL_SCALE)


@dataclass(frozen=True, kw_only=True)
class BGe(ScaledScore):
    """The score of a linear Gaussian model (Kuipers, Moffa and Heckerman 2014).

    A binary or ordinal column enters as its levels' numbers, and a nominal one as indicators of its levels.
    Columns are standardised; the prior has mean 0, alpha_mu = 1, alpha_w = d + 2 and T = `scale` * I.
    A sampler infers a scale that is left out, between 0.001 and 0.5, and a search takes 0.5.
    """

    def objection(self, table: Table) -> str | None:
        return self._nominal_objection(table)

    def row_model(self, table: Observations) -> GaussianRows:
        return GaussianRows(table)

    def family_score(self, statistics: Moments, node: int, parents: Parents) -> float:
        assert self.scale is not None
        return bge(statistics, node, parents, self.scale)

    def scorer(self, statistics: Moments) -> BGeScorer:
        rows = statistics.rows.astype(float)
        widths = np.diff(statistics.start)
        size = statistics.start[-1]
        count = np.arange(size + widths.max() + 1)
        constants = np.zeros((len(rows), size + widths.max() + 1))
        for own in range(widths.max()):
            constants[widths > own] += _constant(rows[widths > own, None], count + own)
        return BGeScorer(
            np.ascontiguousarray(statistics.scatter),
            statistics.group.astype(np.int64),
            rows,
            statistics.start.astype(np.int64),
            np.repeat(np.arange(len(rows)), widths),
            constants,
            self.scale is None,
            np.zeros(size + 1, np.int64),
            np.zeros((size, size)),
            np.zeros((size, size)),
            np.zeros((2, size)),
            np.zeros((widths.max(),) * 2),
        )

    def toggles_seconds(self, statistics: Moments) -> float:
        widths = np.diff(statistics.start)
        return 2e-7 + 2.5e-8 * widths.sum() * widths.mean() + 1e-9 * ((widths - 1) ** 3).sum()


@compiled
def _factorise(scorer: BGeScorer, scale: float, node: int, parents: np.ndarray) -> tuple[int, float, float]:
    """Fill in `members` and `factor`.

    Returns the number of the parents' columns, the log determinant of the node's residuals, and the family's score.
    """
    scatter = scorer.scatter[scorer.group[node]]
    members = scorer.members
    factor = scorer.factor
    count = 0
    width = scorer.start[node + 1] - scorer.start[node]
    for column, other in enumerate(scorer.owner):
        members[count] = column
        count += parents[other]
    for own in range(width):
        members[count + own] = scorer.start[node] + own
    of_parents, of_node = 0.0, 0.0
    for i in range(count + width):
        pivot = scatter[members[i], members[i]] + scale
        for j in range(i):
            entry = scatter[members[i], members[j]]
            for k in range(j):
                entry -= factor[i, k] * factor[j, k]
            factor[i, j] = entry / factor[j, j]
            pivot -= factor[i, j] ** 2
        pivot = max(pivot, scale)  # Rounding aside, no residual falls below the scale.
        factor[i, i] = math.sqrt(pivot)
        if i < count:
            of_parents += math.log(pivot)
        else:
            of_node += math.log(pivot)
    score = scorer.constants[node, count] + width * (count + width / 2 + 1) * math.log(scale)
    return count, of_node, score - ((scorer.rows[node] + count + width + 2) * of_node + width * of_parents) / 2


@compiled
def _solve(scorer: BGeScorer, node: int, count: int, width: int) -> None:
    """Fill in `solved` and `squares`, by forward substitution in all the columns at once."""
    scatter = scorer.scatter[scorer.group[node]]
    members = scorer.members
    factor = scorer.factor
    solved = scorer.solved
    size = len(scorer.owner)
    of_parents = scorer.squares[0]
    of_node = scorer.squares[1]
    for column in range(size):
        of_parents[column] = of_node[column] = 0
    for i in range(count + width):
        row = solved[i]
        source = scatter[members[i]]
        squares = of_parents if i < count else of_node
        for column in range(size):
            row[column] = source[column]
        for j in range(count):
            row[members[j]] = i == j
        for j in range(i):
            weight = factor[i, j]
            earlier = solved[j]
            for column in range(size):
                row[column] -= weight * earlier[column]
        inverse = 1 / factor[i, i]
        for column in range(size):
            row[column] *= inverse
            squares[column] += row[column] ** 2


@compiled
def _log_residual(scorer: BGeScorer, scale: float, node: int, other: int, given: int, is_parent: bool) -> float:
    """The log determinant of what is left of another node's columns, given the first members but for itself.

    For a member, that matrix is the inverse of its block of R^-1.
    """
    scatter = scorer.scatter[scorer.group[node]]
    solved = scorer.solved
    block = scorer.block
    first = scorer.start[other]
    total = 0.0
    for i in range(scorer.start[other + 1] - first):
        for j in range(i + 1):
            entry = 0.0
            for member in range(given):
                entry += solved[member, first + i] * solved[member, first + j]
            if not is_parent:
                entry = scatter[first + i, first + j] + scale * (i == j) - entry
            for k in range(j):
                entry -= block[i, k] * block[j, k]
            block[i, j] = entry / block[j, j] if j < i else math.sqrt(entry if is_parent else max(entry, scale))
        total += 2 * math.log(block[i, i])
    return -total if is_parent else total


@toggles.register
def _toggles(scorer: BGeScorer, unknowns: np.ndarray, node: int, parents: np.ndarray, gains: np.ndarray) -> float:
    scale = unknowns[0]
    start = scorer.start
    constants = scorer.constants[node]
    if scorer.rows[node] == 0:
        for other in range(len(parents)):
            gains[other] = 0
        return 0.0
    scatter = scorer.scatter[scorer.group[node]]
    width = start[node + 1] - start[node]
    log_scale = math.log(scale)
    count, of_node, score = _factorise(scorer, scale, node, parents)
    _solve(scorer, node, count, width)
    for other, is_parent in enumerate(parents):
        # `alone` is the log residual of the other node given the parents, and `change` what the node adds to that.
        # By symmetry, it is also what the other node adds to the node's.
        column = start[other]
        added = start[other + 1] - start[other]
        if added > 1:
            alone = _log_residual(scorer, scale, node, other, count, is_parent)
            change = _log_residual(scorer, scale, node, other, count + width, is_parent) - alone
        elif is_parent:
            alone = -math.log(scorer.squares[0, column])
            change = -math.log(1 + scorer.squares[1, column] / scorer.squares[0, column])
        else:
            left = max(scatter[column, column] + scale - scorer.squares[0, column], scale)
            alone = math.log(left)
            change = math.log(max(left - scorer.squares[1, column], scale) / left)
        fewer, without = (count - added, of_node - change) if is_parent else (count, of_node)
        fit = (scorer.rows[node] + fewer + added + width + 2) * change + added * without + width * alone
        gains[other] = constants[fewer + added] - constants[fewer] + width * added * log_scale - fit / 2
    gains[node] = 0
    return score


@compiled
def _graph_score(scorer: BGeScorer, scale: float, parents: np.ndarray) -> tuple[int, float]:
    """The number of regression weights, and the score."""
    weights, total = 0, 0.0
    for node in range(len(parents)):
        if scorer.rows[node] > 0:
            count, _, score = _factorise(scorer, scale, node, parents[node])
            weights = weights + count * (scorer.start[node + 1] - scorer.start[node])
            total = total + score
    return weights, total


@update_unknowns.register
def _update_scale(
    scorer: BGeScorer, rng: np.random.Generator, unknowns: np.ndarray, parents: np.ndarray, inverse_temperature: float
) -> tuple[int, int]:
    """A random walk in depth = sqrt(log(upper bound / scale)), whose prior density is proportional to the depth.

    Its posterior deviation is of the order of 1 / sqrt(weights + 1.5 columns), at the bound and away from it alike.
    """
    if not scorer.infers_scale:
        return 0, 0
    weights, score = _graph_score(scorer, unknowns[0], parents)
    reach = 1.8 / math.sqrt(1 + inverse_temperature * (weights + 1.5 * len(scorer.owner)))
    taken = 0
    for step in _SCALE_STEPS:
        depth = math.sqrt(math.log(SCALE_BOUNDS[1] / unknowns[0]))
        new_depth = abs(depth + step * reach * (2 * rng.random() - 1))
        scale = SCALE_BOUNDS[1] * math.exp(-(new_depth**2))
        if scale > SCALE_BOUNDS[0]:
            new_score = _graph_score(scorer, scale, parents)[1]
            needed = rng.random() * depth / new_depth  # 0 at the upper bound, where a chain starts
            if needed == 0 or math.log(needed) < inverse_temperature * (new_score - score):
                unknowns[0] = scale
                score = new_score
                taken = taken + 1
    return len(_SCALE_STEPS), taken
