"""A Bayesian latent-factor model of a relation, in which no two nodes need be alike.

Node i has `rank` hidden numbers z_i ~ Normal(0, 1). With f_i = (1, z_i), the log odds of an edge are

    theta_ij = f_i' W f_j

so W's corner sets the density, its first column and row how much a node sends and receives, and the rest which nodes
suit each other (Hoff 2008). Where the reverse of a directed pair has an edge, its log odds rise by the reciprocity rho
(Holland and Leinhardt 1981). A *position* is z, W and rho as one vector.
"""

import math
from typing import NamedTuple

import numpy as np

from causal_ppl.data.relation.pair_codes import ABSENT, PRESENT
from causal_ppl.data.relation.relation import Relation
from causal_ppl.jit.kernels import Kernel

RANK = 16
DENSITY_SD, RECIPROCITY_SD = 5.0, 3.0
# W's entries for sending, receiving and suiting each have a variance, which is InverseGamma(1, these scales).
VARIANCE_SCALES = np.array([0.1, 0.1, 0.01])
_MOST_LOG_ODDS, _MOST_RECIPROCITY = 30.0, 15.0  # Beyond these, a product of odds would overflow float32.


class Dyads(NamedTuple):
    """[source, target] for each pair together with its reverse."""

    chances: np.ndarray  # the probability of what is seen of the two
    slopes: np.ndarray  # of its log, in theta_ij
    rates: np.ndarray  # the probability of an edge, given what is seen of the reverse
    mutual: np.ndarray  # [target] the slopes in rho, summed over the sources


def _weigh_dyads(
    odds: np.ndarray, back_odds: np.ndarray, seen: np.ndarray, back_seen: np.ndarray, boost: np.float32, found: Dyads
) -> None:
    """The four states of a pair and its reverse have the weights 1, odds, back and odds * back * boost."""
    one, zero = np.float32(1), np.float32(0)
    found.mutual[:] = zero
    for i in range(odds.shape[0]):
        for j in range(odds.shape[1]):
            own, back = odds[i, j], back_odds[i, j]
            both = own * back * boost
            share = one / (one + own + back + both)
            # The same sums, over only the states that agree with what is seen.
            back_no, back_yes = zero if back_seen[i, j] == PRESENT else one, zero if back_seen[i, j] == ABSENT else back
            without = back_no + back_yes
            with_edge = own * (back_no + back_yes * boost)
            no, yes = zero if seen[i, j] == PRESENT else one, zero if seen[i, j] == ABSENT else one
            agreeing = no * without + yes * with_edge
            found.chances[i, j] = agreeing * share
            found.slopes[i, j] = yes * with_edge / agreeing - (own + both) * share
            found.rates[i, j] = with_edge / (without + with_edge)
            found.mutual[j] += yes * own * back_yes * boost / agreeing - both * share


weigh_dyads = Kernel(_weigh_dyads, "its latent-factor model")


class LatentFactors:
    """The model of one relation. It holds scratch space, so each chain has its own."""

    def __init__(self, relation: Relation, rank: int) -> None:
        self.relation, self.rank = relation, rank
        rows = len(relation.sides.rows) if relation.sides else None
        self._sources = slice(rows)
        self._targets = slice(rows, None)
        self._cells = self._sources, self._targets
        self._counted = relation.counted()[self._cells].astype(np.float32)
        self._seen = np.where(self._counted, relation.dense()[self._cells], ABSENT).astype(np.int8)
        self._has_reverse = relation.kind == "directed"
        self._back_seen = np.ascontiguousarray(self._seen.T) if self._has_reverse else np.zeros_like(self._seen)
        self._odds, self._back_odds, *matrices = np.zeros((5, *self._seen.shape), np.float32)
        self._dyads = Dyads(*matrices, mutual=np.zeros(self._seen.shape[1], np.float32))  # type: ignore[misc]
        group = np.full((rank + 1, rank + 1), 2)
        group[:, 0] = 0
        group[0, :] = 1
        group[0, 0] = -1
        self._groups = group.ravel()  # of W's entries, as in VARIANCE_SCALES

    def parts(self, position: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Views of z, W and rho."""
        split = len(self.relation.names) * self.rank
        return position[:split].reshape(-1, self.rank), position[split:-1].reshape(self.rank + 1, -1), position[-1:]

    def prior_variances(self, variances: np.ndarray) -> np.ndarray:
        """Of each number of a position, all of which are normal about 0."""
        of_w = np.append(variances, DENSITY_SD**2)[self._groups]
        return np.concatenate([np.ones(len(self.relation.names) * self.rank), of_w, [RECIPROCITY_SD**2]])

    def drawn_variances(self, rng: np.random.Generator, position: np.ndarray) -> np.ndarray:
        """A draw from their conditional."""
        entries = self.parts(position)[1].ravel()[1:]
        groups = self._groups[1:]
        return (VARIANCE_SCALES + np.bincount(groups, entries**2) / 2) / rng.gamma(1 + np.bincount(groups) / 2)

    def _symmetric(self, matrix: np.ndarray) -> np.ndarray:
        return matrix if self.relation.directed else (matrix + matrix.T) / math.sqrt(2)

    def _factors(self, position: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """f of the sources, W, and f of the targets."""
        hidden, w, _ = self.parts(position.astype(np.float32))
        f = np.concatenate([np.ones((len(hidden), 1), np.float32), hidden], axis=1)
        return f[self._sources], self._symmetric(w), f[self._targets]

    def move_to(self, position: np.ndarray) -> np.ndarray:
        """Returns the log likelihood's gradient there. The methods below then answer for that position."""
        sources, w, targets = self._factors(position)
        odds = self._odds
        np.matmul(sources @ w, targets.T, out=odds)
        np.exp(odds.clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS, out=odds), out=odds)
        odds *= self._counted
        if self._has_reverse:
            self._back_odds[:] = odds.T
        boost = np.float32(math.exp(max(-_MOST_RECIPROCITY, min(position[-1], _MOST_RECIPROCITY))))
        weigh_dyads(odds, self._back_odds, self._seen, self._back_seen, boost, self._dyads)

        gradient = np.zeros(len(position))
        slopes = self._dyads.slopes
        of_hidden, of_w, of_rho = self.parts(gradient)
        towards_targets = slopes @ targets
        of_hidden[self._sources] += towards_targets @ w[1:].T
        of_hidden[self._targets] += slopes.T @ sources @ w[:, 1:]
        of_w[:], of_rho[:] = self._symmetric(sources.T @ towards_targets), self._dyads.mutual.sum() / 2
        return gradient

    def log_likelihood(self) -> float:
        return float(np.log(self._dyads.chances).sum(dtype=float)) / (2 if self._has_reverse else 1)

    def rates(self) -> np.ndarray:
        """[d, d] each pair's probability of an edge, given what is seen of its reverse."""
        rates = np.zeros((len(self.relation.names),) * 2, np.float32)
        rates[self._cells] = self._dyads.rates
        return rates if self.relation.directed else rates + rates.T

    def curvature(self, position: np.ndarray) -> np.ndarray:
        """Roughly the log likelihood's, in each number. A node's numbers share one, since they can rotate."""
        sources, w, targets = self._factors(position)
        rates = self._dyads.rates
        information = rates * (1 - rates) * (self._seen >= ABSENT)
        curvature = np.zeros(len(position))
        of_hidden, of_w, of_rho = self.parts(curvature)
        of_hidden[self._sources] += information @ ((targets @ w[1:].T) ** 2).mean(axis=1, keepdims=True)
        of_hidden[self._targets] += information.T @ ((sources @ w[:, 1:]) ** 2).mean(axis=1, keepdims=True)
        of_w[:] = (sources**2).T @ information @ targets**2
        of_rho[:] = 1 + ((self._seen == PRESENT) & (self._back_seen == PRESENT)).sum() / 2
        return curvature
