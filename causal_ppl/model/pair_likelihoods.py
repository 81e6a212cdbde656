"""How the latent-factor model observes its pairs: as links or as counts. Matrices are [layer, source, target].

Each likelihood has one number of its own. It holds scratch space, and answers for the last `weigh`.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, gammaln

from causal_ppl.data.relation.pair_codes import ABSENT, PRESENT, UNKNOWN
from causal_ppl.jit.kernels import Kernel

_MOST_OWN = 15.0  # Beyond this, a product of odds would overflow float32.


class Dyads(NamedTuple):
    """For each pair together with its reverse."""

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


def _bounded_exp(own: float) -> np.float32:
    return np.float32(math.exp(max(-_MOST_OWN, min(own, _MOST_OWN))))


class Links:
    """theta is the log odds of an edge. If it is `reciprocal`, they rise by rho where the reverse pair has one."""

    def __init__(self, seen: np.ndarray, *, reciprocal: bool) -> None:
        self._seen, self._reciprocal = seen.astype(np.int8), reciprocal
        self._back_seen = np.ascontiguousarray(self._seen.mT) if reciprocal else np.zeros_like(self._seen)
        self._back_odds, self._chances, self._slopes, self._rates = np.zeros((4, *seen.shape), np.float32)
        self._mutual = np.zeros(seen.shape[-1], np.float32)

    def weigh(self, odds: np.ndarray, rho: float) -> tuple[np.ndarray, float]:
        """The log likelihood's slopes in theta and in the number of its own, at exp(theta)."""
        if self._reciprocal:
            self._back_odds[:] = odds.mT
        matrices = odds, self._back_odds, self._seen, self._back_seen, self._chances, self._slopes, self._rates
        *given, chances, slopes, rates = (matrix.reshape(-1, matrix.shape[-1]) for matrix in matrices)
        weigh_dyads(*given, _bounded_exp(rho), Dyads(chances, slopes, rates, self._mutual))
        return self._slopes, self._mutual.sum() / 2

    def log_likelihood(self) -> float:
        return float(np.log(self._chances).sum(dtype=float)) / (2 if self._reciprocal else 1)

    def means(self) -> list[np.ndarray]:
        """The probability of an edge."""
        return [self._rates]

    def information(self) -> tuple[np.ndarray, float]:
        """Roughly the curvature that goes with each of the slopes."""
        mutual = ((self._seen == PRESENT) & (self._back_seen == PRESENT)).sum()
        return self._rates * (1 - self._rates) * (self._seen >= ABSENT), 1 + mutual / 2


class Counts:
    """theta is the log mean of a negative binomial, and its own number the log of the size. Methods as in `Links`."""

    def __init__(self, seen: np.ndarray) -> None:
        self._known = (seen != UNKNOWN).astype(np.float32)
        self._times = seen.clip(0).astype(np.float32)
        self._positive = np.nonzero(seen > 0)
        self._distinct, self._repeats = np.unique(seen[self._positive], return_counts=True)

    def weigh(self, means: np.ndarray, log_size: float) -> tuple[np.ndarray, float]:
        size = self._size = _bounded_exp(log_size)
        self._means = means
        self._log_zero = -size * np.log1p(means / size)
        slopes = self._known * (self._times - means) * (size / (size + means))
        rising = self._repeats @ (digamma(self._distinct + float(size)) - digamma(float(size)))
        return slopes, size * rising + (self._known * self._log_zero - slopes).sum(dtype=float)

    def log_likelihood(self) -> float:
        size = float(self._size)
        rising = self._repeats @ (gammaln(self._distinct + size) - gammaln(size))
        positive = self._times[self._positive] @ np.log1p(size / self._means[self._positive].astype(float))
        return float(rising - positive + (self._known * self._log_zero).sum(dtype=float))

    def means(self) -> list[np.ndarray]:
        """The probability of an edge, and the expected count."""
        return [-np.expm1(self._log_zero), self._means]

    def information(self) -> tuple[np.ndarray, float]:
        return self._known * self._means * (self._size / (self._size + self._means)), 1 + self._repeats.sum() / 2
