"""Marginal likelihoods of a table's column given its parents: BGe and BDeu."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from causal_ppl.errors import InputError, positive
from causal_ppl.evidence.columns import standardised
from causal_ppl.evidence.table import Table

# With alpha_mu = 1 and alpha_w = d + 2, the prior expects a column's variance to be twice the scale, and it is 1.
USUAL_SCALE = 0.5
# An inferred scale is log-uniform between these. A duplicated column would drive it to zero. A larger one narrows the
# weights' prior until weak edges cost nothing, and with few rows the graph then fills up with them.
SCALE_BOUNDS = (1e-3, USUAL_SCALE)


@dataclass(frozen=True, kw_only=True)
class BGe:
    """The score of continuous columns under a linear Gaussian model (Kuipers, Moffa and Heckerman 2014).

    Columns are standardised; the prior has mean 0, alpha_mu = 1, alpha_w = d + 2 and T = `scale` * I.
    A sampler infers a scale that is left out, between 0.001 and 0.5, and a search takes 0.5.
    """

    scale: float | None = None

    def __post_init__(self) -> None:
        if self.scale is not None:
            object.__setattr__(self, "scale", positive("scale", self.scale))


@dataclass(frozen=True, kw_only=True)
class BDeu:
    """The score of categorical columns. `sample_size` is the Dirichlet prior's equivalent sample size."""

    sample_size: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "sample_size", positive("sample_size", self.sample_size))


Score = BGe | BDeu


def score_for(table: Table, score: Score | None) -> Score:
    """The given score, checked against the table's kind, or that kind's default."""
    fitting = BGe if table.kind == "continuous" else BDeu
    if score is not None and not isinstance(score, fitting):
        raise InputError(
            f"This table is {table.kind}, so its score is {fitting.__name__}, not {score!r}."
            " To read its columns the other way, set kind (--kind)."
        )
    return fitting() if score is None else score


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
        scatter = []
        for node in np.unique(group, return_index=True)[1]:
            kept = values[~table.intervened[:, node]]
            total = kept.sum(axis=0)
            scatter.append(kept.T @ kept - np.outer(total, total) / (len(kept) + 1))
        return cls(np.stack(scatter), group, np.where(table.constant, 0, (~table.intervened).sum(axis=0)), spread)

    def family(self, node: int, parents: Sequence[int] | np.ndarray, scale: float) -> np.ndarray:
        """R over the parents followed by the node."""
        members = [*parents, node]
        return self.scatter[self.group[node]][np.ix_(members, members)] + scale * np.eye(len(members))


def bge(moments: Moments, node: int, parents: Sequence[int] | np.ndarray, scale: float) -> float:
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


def bdeu(table: Table, node: int, parents: Sequence[int] | np.ndarray, sample_size: float) -> float:
    """log p(column | its parents' columns). Only the parents' configurations that occur contribute."""
    values = table.values[~table.intervened[:, node]]
    setting, settings = np.zeros(len(values), np.int64), 1
    for parent in parents:
        setting, settings = setting * table.levels[parent] + values[:, parent], settings * int(table.levels[parent])
        if settings > len(values):
            setting, settings = np.unique(setting, return_inverse=True)[1], len(values)
    per_setting = sample_size / np.prod(table.levels[list(parents)], dtype=float)
    per_cell = per_setting / table.levels[node]

    def rising(start: float, labels: np.ndarray) -> float:
        counts = np.bincount(labels)
        return (gammaln(start + counts[counts > 0]) - gammaln(start)).sum()

    return float(rising(per_cell, setting * table.levels[node] + values[:, node]) - rising(per_setting, setting))
