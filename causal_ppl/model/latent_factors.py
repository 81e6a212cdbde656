"""A Bayesian latent-factor model of a relation, in which no two nodes need be alike.

Node i has `rank` hidden numbers z_i ~ Normal(0, 1). With f_i = (1, z_i), the log odds of an edge, or the log of the
mean count, are

    theta_ij = f_i' W f_j

so W's corner sets the density, its first column and row how much a node sends and receives, and the rest which nodes
suit each other (Hoff 2008). Several relations share z, and each has its own W. In a single directed one, the log odds
rise by the reciprocity rho where the reverse pair has an edge (Holland and Leinhardt 1981).

A *position* is z, W and the likelihood's own number, such as rho, as one vector.
"""

import math

import numpy as np

from causal_ppl.data.relation.pair_codes import ABSENT
from causal_ppl.data.relation.relation import Relation
from causal_ppl.model.pair_likelihoods import Counts, Links

RANK = 16
DENSITY_SD, OWN_SD = 5.0, 3.0
# W's entries for sending, receiving and suiting each have a variance, which is InverseGamma(1, these scales).
VARIANCE_SCALES = np.array([0.1, 0.1, 0.01])
_MOST_THETA = np.float32(30)  # Beyond this, a product of odds would overflow float32.


class LatentFactors:
    """It holds scratch space, so each chain has its own."""

    def __init__(self, relation: Relation, rank: int) -> None:
        self.relation, self.rank = relation, rank
        rows = len(relation.sides.rows) if relation.sides else None
        self._sources = slice(rows)
        self._targets = slice(rows, None)
        self._counted = relation.counted()[self._sources, self._targets].astype(np.float32)
        seen = np.where(self._counted, relation.cube()[:, self._sources, self._targets], ABSENT)
        reciprocal = relation.kind == "directed" and len(seen) == 1
        self._likelihood = Counts(seen) if relation.has_counts else Links(seen, reciprocal=reciprocal)
        self._odds = np.zeros(seen.shape, np.float32)
        group = np.full((rank + 1, rank + 1), 2)
        group[:, 0] = 0
        group[0, :] = 1
        groups = group + len(VARIANCE_SCALES) * np.arange(len(seen))[:, None, None]
        groups[:, 0, 0] = -1
        self._groups = groups.ravel()  # of W's entries, as in each layer's VARIANCE_SCALES

    def parts(self, position: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Views of z, of W as [layer, ...], and of the likelihood's own number."""
        split = len(self.relation.names) * self.rank
        w = position[split:-1].reshape(-1, self.rank + 1, self.rank + 1)
        return position[:split].reshape(-1, self.rank), w, position[-1:]

    def prior_variances(self, variances: np.ndarray) -> np.ndarray:
        """Of each number of a position, all of which are normal about 0."""
        of_w = np.append(variances, DENSITY_SD**2)[self._groups]
        return np.concatenate([np.ones(len(self.relation.names) * self.rank), of_w, [OWN_SD**2]])

    def drawn_variances(self, rng: np.random.Generator, position: np.ndarray) -> np.ndarray:
        """A draw from their conditional."""
        entries = self.parts(position)[1].ravel()[self._groups >= 0]
        groups = self._groups[self._groups >= 0]
        scales = np.tile(VARIANCE_SCALES, len(self._odds))
        return (scales + np.bincount(groups, entries**2) / 2) / rng.gamma(1 + np.bincount(groups) / 2)

    def _symmetric(self, matrices: np.ndarray) -> np.ndarray:
        return matrices if self.relation.directed else (matrices + matrices.mT) / math.sqrt(2)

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
        np.exp(odds.clip(-_MOST_THETA, _MOST_THETA, out=odds), out=odds)
        odds *= self._counted
        gradient = np.zeros(len(position))
        of_hidden, of_w, of_own = self.parts(gradient)
        slopes, of_own[:] = self._likelihood.weigh(odds, position[-1])
        towards_targets = slopes @ targets
        of_hidden[self._sources] += (towards_targets @ w[:, 1:].mT).sum(axis=0)
        of_hidden[self._targets] += (slopes.mT @ sources @ w[:, :, 1:]).sum(axis=0)
        of_w[:] = self._symmetric(sources.T @ towards_targets)
        return gradient

    def log_likelihood(self) -> float:
        return self._likelihood.log_likelihood()

    def means(self) -> np.ndarray:
        """[quantity, layer, d, d] each pair's probability of an edge, and with counts its expected count."""
        found = self._likelihood.means()
        means = np.zeros((len(found), len(self._odds), *[len(self.relation.names)] * 2), np.float32)
        means[..., self._sources, self._targets] = found
        return means if self.relation.directed else means + means.mT

    def curvature(self, position: np.ndarray) -> np.ndarray:
        """Roughly the log likelihood's, in each number. A node's numbers share one, since they can rotate."""
        sources, w, targets = self._factors(position)
        curvature = np.zeros(len(position))
        of_hidden, of_w, of_own = self.parts(curvature)
        information, of_own[:] = self._likelihood.information()
        as_source = information @ ((targets @ w[:, 1:].mT) ** 2).mean(axis=2, keepdims=True)
        as_target = information.mT @ ((sources @ w[:, :, 1:]) ** 2).mean(axis=2, keepdims=True)
        of_hidden[self._sources] += as_source.sum(axis=0)
        of_hidden[self._targets] += as_target.sum(axis=0)
        of_w[:] = (sources**2).T @ information @ targets**2
        return curvature
