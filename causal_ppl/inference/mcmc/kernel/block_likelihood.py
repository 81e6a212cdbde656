"""A block's sufficient statistics, and their Beta-Bernoulli likelihood.

A block is all the pairs from one class to another. The moves on classes only add and subtract its statistics, so
another kind of evidence needs other functions here, and another `state.STATISTICS`.
"""

import math

import numpy as np

from causal_ppl.data.relation.pair_codes import ABSENT, PRESENT, UNKNOWN
from causal_ppl.jit.kernels import inlined, log_gamma

Pairs = tuple[int, int, int]  # how many are ABSENT, PRESENT and UNKNOWN, indexed by those codes
NO_PAIRS = (0, 0, 0)


@inlined
def pairs_at(counts: np.ndarray, i: int, j: int) -> Pairs:
    cell = counts[np.uintp(i), np.uintp(j)]  # Unsigned, so that Numba does not test for an index from the end.
    return cell[0], cell[1], cell[2]


@inlined
def plus(first: Pairs, second: Pairs) -> Pairs:
    return first[0] + second[0], first[1] + second[1], first[2] + second[2]


@inlined
def undirected_pairs(counts: np.ndarray, a: int, b: int) -> Pairs:
    """Inside a class, the two directions of a pair fall in the same block."""
    pairs = pairs_at(counts, a, b)
    shift = int(a == b)
    return pairs[0] >> shift, pairs[1] >> shift, pairs[2] >> shift


@inlined
def log_marginal(memo: np.ndarray, b1: float, b2: float, pairs: Pairs, maximise: bool) -> float:
    """log B(b1 + present, b2 + absent): the rate is integrated out, up to the Beta prior's own constant.

    It is convex in the number of edges, so a search does best by giving all unknown entries the commoner value.
    """
    absent, present, unknown = pairs
    if maximise:
        if b1 + present > b2 + absent:
            present += unknown
        else:
            absent += unknown
    together = log_gamma(memo, 2, b1 + b2, present + absent)
    return log_gamma(memo, 0, b1, present) + log_gamma(memo, 1, b2, absent) - together


@inlined
def logs_at_rate(rate: float, maximise: bool) -> tuple[float, float, float]:
    """The log probability of one pair of each kind, for `log_likelihood`."""
    present = math.log(rate) if rate > 0 else -math.inf
    absent = math.log1p(-rate)
    return absent, present, max(present, absent) if maximise else 0.0


@inlined
def log_likelihood(logs: tuple[float, float, float], pairs: Pairs) -> float:
    """At a given rate, which may be 0."""
    of_present = pairs[PRESENT] * logs[PRESENT] if pairs[PRESENT] else 0.0
    return of_present + pairs[ABSENT] * logs[ABSENT] + pairs[UNKNOWN] * logs[UNKNOWN]
