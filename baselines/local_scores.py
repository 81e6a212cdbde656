"""Cached scores of a column given a set of parents, for the greedy searches.

`score(node, parents)` is a number. `gains(node, parents)` is [d], the change in it from each further parent, in which
the entries for the family's own members mean nothing.
"""

from functools import cache

import numpy as np
from scipy.linalg import solve_triangular

from causal_ppl.data.table.columns import standardised
from causal_ppl.data.table.table import Table
from causal_ppl.errors import positive
from causal_ppl.model.scores.interface import BoundScore

PENALTY = 2.0
# Added to the correlations' diagonal, so that an exact fit has a finite score.
_JITTER = 1e-12

ParentSet = frozenset[int]


class GaussianBIC:
    """-n/2 log(residual variance) - penalty/2 log(n) for each parent, on the standardised columns."""

    def __init__(self, table: Table, penalty: float) -> None:
        values = standardised(table.values)[0]
        self.rows = len(values)
        self.cost = positive("penalty", penalty) * np.log(self.rows) / 2
        self.correlation = values.T @ values / self.rows + _JITTER * np.eye(len(table.names))
        self.score, self.gains = cache(self._score), cache(self._gains)

    def _root(self, members: list[int]) -> np.ndarray:
        return np.linalg.cholesky(self.correlation[np.ix_(members, members)])

    def _score(self, node: int, parents: ParentSet) -> float:
        unexplained = float(self._root([*parents, node])[-1, -1] ** 2)  # the share of the node's variance
        return -self.rows / 2 * np.log(unexplained) - self.cost * len(parents)

    def _gains(self, node: int, parents: ParentSet) -> np.ndarray:
        """A further parent multiplies the residual variance by 1 - r^2, with r its partial correlation."""
        members = list(parents)
        explained = solve_triangular(self._root(members), self.correlation[members], lower=True, check_finite=False)
        variance = np.maximum(self.correlation.diagonal() - (explained**2).sum(axis=0), _JITTER)
        covariance = self.correlation[node] - explained[:, node] @ explained
        left = np.maximum(variance[node] - covariance**2 / variance, _JITTER)
        return self.rows / 2 * np.log(variance[node] / left) - self.cost


class MarginalLikelihoods:
    def __init__(self, score: BoundScore, nodes: int) -> None:
        self.nodes = range(nodes)
        self.score = cache(lambda node, parents: score.family_score(node, sorted(parents)))

    def gains(self, node: int, parents: ParentSet) -> np.ndarray:
        wider = [self.score(node, (parents | {other}) - {node}) for other in self.nodes]
        return np.array(wider) - self.score(node, parents)


LocalScore = GaussianBIC | MarginalLikelihoods
