"""BGe, the score of continuous columns."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import gammaln

from causal_ppl.errors import positive
from causal_ppl.evidence import batches
from causal_ppl.evidence.columns import standardised
from causal_ppl.evidence.table import Table
from causal_ppl.model.compiled import compiled
from causal_ppl.model.scores.interface import Parents, Score, toggles, update_unknowns

# With alpha_mu = 1 and alpha_w = d + 2, the prior expects a column's variance to be twice the scale, and it is 1.
USUAL_SCALE = 0.5
# An inferred scale is log-uniform between these. A duplicated column would drive it to zero. A larger one narrows the
# weights' prior until weak edges cost nothing, and with few rows the graph then fills up with them.
SCALE_BOUNDS = (1e-3, USUAL_SCALE)
_SCALE_STEPS = 3


@dataclass(frozen=True, eq=False)
class Moments:
    """All that BGe needs of a table. Nodes that keep the same rows share a group."""

    scatter: np.ndarray  # [groups, d, d] S + N / (N + 1) x x' of the standardised rows; R is this plus T
    group: np.ndarray  # [d]
    rows: np.ndarray  # [d] N, the rows in which the node was not set; 0 for a constant column, which has no term
    spread: np.ndarray  # [d] standard deviations, to return to the data's units

    @classmethod
    def of(cls, table: Table) -> "Moments":
        values, spread = standardised(table.values)
        patterns: dict[bytes, int] = {}
        group = np.array([patterns.setdefault(column.tobytes(), len(patterns)) for column in table.intervened.T])
        if table.batches is not None:  # The variance within batches has the free rows as its divisor.
            share = np.sqrt(batches.free_rows(table.batches) / len(values))
            values, spread = values * share, spread / share
        firsts = np.unique(group, return_index=True)[1]
        scatter, rows = zip(*(_scatter(table, values, ~table.intervened[:, node]) for node in firsts), strict=True)
        return cls(np.stack(scatter), group, np.where(table.constant, 0, np.array(rows)[group]), spread)

    def family(self, node: int, parents: Parents, scale: float) -> np.ndarray:
        """R over the parents followed by the node."""
        members = [*parents, node]
        return self.scatter[self.group[node]][np.ix_(members, members)] + scale * np.eye(len(members))


def _scatter(table: Table, values: np.ndarray, kept: np.ndarray) -> tuple[np.ndarray, int]:
    """The scatter of the kept rows, and their N. Contrasts within batches count as a centred table of one more row."""
    values = values[kept]
    if table.batches is None or not kept.any():
        total = values.sum(axis=0)
        return values.T @ values - np.outer(total, total) / (len(values) + 1), len(values)
    scatter, contrasts = batches.scatter(values, table.batches[kept], table.intervened[kept])
    return scatter, contrasts + 1 if contrasts else 0


def bge(moments: Moments, node: int, parents: Parents, scale: float) -> float:
    """log p(column | its parents' columns)."""
    rows, count = moments.rows[node], len(parents)
    if rows == 0:
        return 0.0
    log_pivots = 2 * np.log(np.linalg.cholesky(moments.family(node, parents, scale)).diagonal())
    return float(
        gammaln((rows + count + 3) / 2)
        - gammaln((count + 3) / 2)
        - (rows * np.log(np.pi) + np.log(rows + 1)) / 2
        + (count + 1.5) * np.log(scale)
        - (rows + count + 3) / 2 * log_pivots[-1]
        - log_pivots[:-1].sum() / 2
    )


class BGeScorer(NamedTuple):
    scatter: np.ndarray  # as in Moments
    group: np.ndarray
    rows: np.ndarray
    constants: np.ndarray  # [node, parents] the terms that depend only on the numbers of rows and parents
    infers_scale: bool
    members: np.ndarray  # scratch: the parents, then the node
    factor: np.ndarray  # scratch: L, the Cholesky factor of R over the members
    solved: np.ndarray  # scratch: [parent, column] L^-1 R
    vectors: np.ndarray  # scratch: [3, column]


@dataclass(frozen=True, kw_only=True)
class BGe(Score):
    """The score of continuous columns under a linear Gaussian model (Kuipers, Moffa and Heckerman 2014).

    Columns are standardised; the prior has mean 0, alpha_mu = 1, alpha_w = d + 2 and T = `scale` * I.
    A sampler infers a scale that is left out, between 0.001 and 0.5, and a search takes 0.5.
    """

    scale: float | None = None

    def __post_init__(self) -> None:
        if self.scale is not None:
            object.__setattr__(self, "scale", positive("scale", self.scale))

    def statistics(self, table: Table) -> Moments:
        return Moments.of(table)

    def family_score(self, statistics: Moments, node: int, parents: Parents) -> float:
        assert self.scale is not None
        return bge(statistics, node, parents, self.scale)

    def scorer(self, statistics: Moments) -> BGeScorer:
        size, rows = len(statistics.rows), statistics.rows.astype(float)
        count = np.arange(size + 1)
        constants = gammaln((rows[:, None] + count + 3) / 2) - gammaln((count + 3) / 2)
        constants -= ((rows * np.log(np.pi) + np.log(rows + 1)) / 2)[:, None]
        scratch = np.zeros(size, np.int64), np.zeros((size, size)), np.zeros((size, size)), np.zeros((3, size))
        scatter, group = np.ascontiguousarray(statistics.scatter), statistics.group.astype(np.int64)
        return BGeScorer(scatter, group, rows, constants, self.scale is None, *scratch)

    def toggles_seconds(self, statistics: Moments) -> float:
        return 2e-7 + 2.5e-8 * len(statistics.rows)

    @property
    def hyperparameters(self) -> dict[str, float | None]:
        return {"scale": self.scale}

    def typical_unknowns(self) -> np.ndarray:
        return np.array([[self.scale]] if self.scale else [[USUAL_SCALE], [0.05], [0.002]])

    def log_prior(self, unknowns: np.ndarray) -> np.ndarray:
        return -np.log(unknowns[..., 0] * np.log(SCALE_BOUNDS[1] / SCALE_BOUNDS[0])) * (self.scale is None)

    def for_search(self) -> Self:
        return replace(self, scale=self.scale or USUAL_SCALE)


@compiled
def _factorise(scorer: BGeScorer, scale: float, node: int, parents: np.ndarray) -> tuple[int, float]:
    """Fill in `members` and `factor`. Returns the number of parents and the family's score."""
    scatter, members, factor = scorer.scatter[scorer.group[node]], scorer.members, scorer.factor
    count = 0
    for other in range(len(parents)):
        members[count] = other
        count += parents[other]
    members[count] = node
    score = scorer.constants[node, count] + (count + 1.5) * math.log(scale)
    for i in range(count + 1):
        pivot = scatter[members[i], members[i]] + scale
        for j in range(i):
            entry = scatter[members[i], members[j]]
            for k in range(j):
                entry -= factor[i, k] * factor[j, k]
            factor[i, j] = entry / factor[j, j]
            pivot -= factor[i, j] ** 2
        pivot = max(pivot, scale)  # Rounding aside, no residual falls below the scale.
        factor[i, i] = math.sqrt(pivot)
        score -= (1.0 if i < count else scorer.rows[node] + count + 3) / 2 * math.log(pivot)
    return count, score


@toggles.register
def _toggles(scorer: BGeScorer, unknowns: np.ndarray, node: int, parents: np.ndarray, gains: np.ndarray) -> float:
    size, scale = len(parents), unknowns[0]
    if scorer.rows[node] == 0:
        for other in range(size):
            gains[other] = 0
        return 0.0
    count, score = _factorise(scorer, scale, node, parents)
    scatter, members, factor, solved = scorer.scatter[scorer.group[node]], scorer.members, scorer.factor, scorer.solved
    residual, power = factor[count, count] ** 2, (scorer.rows[node] + count + 3) / 2

    # Adding a column: take the parents out of its variance, and out of its covariance with the node.
    variance, covariance = scorer.vectors[0], scorer.vectors[1]
    for other in range(size):
        variance[other], covariance[other] = scatter[other, other] + scale, scatter[node, other]
    for i in range(count):
        row, source = solved[i], scatter[members[i]]
        for other in range(size):
            row[other] = source[other]
        for j in range(i):
            weight, earlier = factor[i, j], solved[j]
            for other in range(size):
                row[other] -= weight * earlier[other]
        inverse, weight = 1 / factor[i, i], factor[count, i]
        for other in range(size):
            row[other] *= inverse
            variance[other] -= row[other] ** 2
            covariance[other] -= weight * row[other]
    for other in range(size):
        spread = max(variance[other], scale)
        left = max(residual - covariance[other] ** 2 / spread, scale)
        variance[other], covariance[other] = spread * left, left / residual
    step = scorer.constants[node, count + 1] - scorer.constants[node, count] + math.log(scale)
    for other in range(size):
        gains[other] = step - math.log(variance[other]) / 2 - power * math.log(covariance[other])

    # Dropping a parent: its column of L^-1 gives its regression weight, and its diagonal entry in R^-1.
    column = scorer.vectors[2]
    for dropped in range(count):
        weight, precision = 0.0, 0.0
        for i in range(dropped, count):
            entry = 1.0 if i == dropped else 0.0
            for j in range(dropped, i):
                entry -= factor[i, j] * column[j]
            column[i] = entry / factor[i, i]
            weight += column[i] * factor[count, i]
            precision += column[i] ** 2
        step = scorer.constants[node, count] - scorer.constants[node, count - 1]
        growth = math.log(1 + weight**2 / precision / residual)
        gains[members[dropped]] = step + math.log(scale**2 * precision / residual) / 2 + (power - 0.5) * growth
    gains[node] = 0
    return score


@compiled
def _graph_score(scorer: BGeScorer, scale: float, parents: np.ndarray) -> tuple[int, float]:
    edges, total = 0, 0.0
    for node in range(len(parents)):
        if scorer.rows[node] > 0:
            count, score = _factorise(scorer, scale, node, parents[node])
            edges, total = edges + count, total + score
    return edges, total


@update_unknowns.register
def _update_scale(
    scorer: BGeScorer, rng: np.random.Generator, unknowns: np.ndarray, parents: np.ndarray, heat: float
) -> tuple[int, int]:
    """A random walk in depth = sqrt(log(upper bound / scale)), whose prior density is proportional to the depth.

    Its posterior deviation is of the order of 1 / sqrt(edges + 1.5 nodes), at the bound and away from it alike.
    """
    if not scorer.infers_scale:
        return 0, 0
    edges, score = _graph_score(scorer, unknowns[0], parents)
    reach, taken = 1.8 / math.sqrt(1 + heat * (edges + 1.5 * len(parents))), 0
    for _ in range(_SCALE_STEPS):
        depth = math.sqrt(math.log(SCALE_BOUNDS[1] / unknowns[0]))
        new_depth = abs(depth + reach * (2 * rng.random() - 1))
        scale = SCALE_BOUNDS[1] * math.exp(-(new_depth**2))
        if scale > SCALE_BOUNDS[0]:
            new_score = _graph_score(scorer, scale, parents)[1]
            if math.log(rng.random() * depth / new_depth) < heat * (new_score - score):
                unknowns[0], score, taken = scale, new_score, taken + 1
    return _SCALE_STEPS, taken
