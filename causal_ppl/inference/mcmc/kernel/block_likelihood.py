"""A block's sufficient statistics, and their likelihood with the block's rate integrated out.

A block is all the pairs from one class to another in one layer, which is one of the relations that share the classes.
The moves on classes only add and subtract its statistics. For 0s and 1s those are numbers of pairs. For counts (see
`model.counts`), PRESENT is their sum, and ABSENT sums the known pairs' products of activities.
"""

import math

import numpy as np

from causal_ppl.data.relation.pair_codes import ABSENT, PRESENT, UNKNOWN
from causal_ppl.inference.mcmc.kernel.state import DISPERSION, LEAK, STATISTICS, Blocks
from causal_ppl.jit.kernels import inlined, log_gamma
from causal_ppl.model.counts import ACTIVITY_STEPS, EXTRA_SHAPE

Pairs = tuple[int, int, int]  # the statistics, indexed by ABSENT, PRESENT and UNKNOWN
NO_PAIRS = (0, 0, 0)


@inlined
def _or(value: int | None, default: int) -> int:
    """Numba leaves out the branch on an argument that is None, so the default is then a constant."""
    if value is None:
        return default
    return value


@inlined
def layer_count(blocks: Blocks) -> int:
    return _or(blocks.layers, 1)


@inlined
def statistic_count(blocks: Blocks) -> int:
    return STATISTICS * layer_count(blocks)


@inlined
def has_counts(blocks: Blocks) -> bool:
    return _or(blocks.layers, 0) > 0 and len(blocks.activity) > 0


@inlined
def absence(blocks: Blocks) -> float:
    """What one unit of the statistic ABSENT adds to a Beta's second shape."""
    return blocks.hyper[DISPERSION] / ACTIVITY_STEPS**2 if has_counts(blocks) else 1.0


@inlined
def pairs_at(counts: np.ndarray, i: int, j: int, layer: int) -> Pairs:
    cell = counts[np.uintp(i), np.uintp(j)]  # Unsigned, so that Numba does not test for an index from the end.
    first = STATISTICS * layer
    return cell[np.uintp(first)], cell[np.uintp(first + 1)], cell[np.uintp(first + 2)]


@inlined
def plus(first: Pairs, second: Pairs) -> Pairs:
    return first[0] + second[0], first[1] + second[1], first[2] + second[2]


@inlined
def undirected_pairs(counts: np.ndarray, a: int, b: int, layer: int) -> Pairs:
    """Inside a class, the two directions of a pair fall in the same block."""
    pairs = pairs_at(counts, a, b, layer)
    shift = int(a == b)
    return pairs[0] >> shift, pairs[1] >> shift, pairs[2] >> shift


@inlined
def log_marginal(blocks: Blocks, b1: float, b2: float, pairs: Pairs, maximise: bool) -> float:
    """log B(b1 + present, b2 + absent): the rate is integrated out, up to the Beta prior's own constant.

    It is convex in the number of edges, so a search does best by giving all unknown entries the commoner value.
    """
    absent, present, unknown = pairs
    memo = blocks.memo
    if has_counts(blocks):
        second = b2 + EXTRA_SHAPE + absence(blocks) * absent
        return log_gamma(memo, 0, b1, present) + math.lgamma(second) - math.lgamma(b1 + present + second)
    if maximise:
        if b1 + present > b2 + absent:
            present += unknown
        else:
            absent += unknown
    together = log_gamma(memo, 2, b1 + b2, present + absent)
    return log_gamma(memo, 0, b1, present) + log_gamma(memo, 1, b2, absent) - together


@inlined
def leak_logs(blocks: Blocks, layer: int, maximise: bool) -> tuple[float, float, float]:
    """The log probability of a unit of each statistic inside a class or against the order, for `log_likelihood`."""
    rate = blocks.hyper[LEAK + layer]
    present = math.log(rate) if rate > 0 else -math.inf
    absent = absence(blocks) * math.log1p(-rate)
    return absent, present, max(present, absent) if maximise else 0.0


@inlined
def log_likelihood(logs: tuple[float, float, float], pairs: Pairs) -> float:
    """At a given rate, which may be 0."""
    of_present = pairs[PRESENT] * logs[PRESENT] if pairs[PRESENT] else 0.0
    return of_present + pairs[ABSENT] * logs[ABSENT] + pairs[UNKNOWN] * logs[UNKNOWN]
