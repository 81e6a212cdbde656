"""Tempered chains over a table's classes alone, under the surrogate: partition MCMC (Kuipers and Moffa 2017).

With the graphs summed out, a step costs a few look-ups, and heat adds no stray edges. So these chains cross between
orders that the sampler's own moves cannot, and `whole_graph` brings what they find to it.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from causal_ppl.inference.mcmc.kernel.random_draws import choose, normalise, threshold
from causal_ppl.inference.mcmc.kernel.state import REQUIRED, Scratch, Surrogate, Target
from causal_ppl.jit.kernels import compiled, inlined


class Partitions(NamedTuple):
    """Rung 0 is at the surrogate's own density, and each later one is hotter."""

    classes: np.ndarray  # [rung, node]
    is_fresh: np.ndarray  # [rung] bool: it has been on the last rung since the sampler last held it
    powers: np.ndarray  # [rung] of the likelihood


@compiled
def earlier_subset(surrogate: Surrogate, classes: np.ndarray, node: int) -> int:
    """Of a node's candidates, those in earlier classes."""
    subset = 0
    for bit, other in enumerate(surrogate.candidates[node]):
        subset |= (classes[other] < classes[node]) << bit
    return subset


@compiled
def _count_members(classes: np.ndarray, sizes: np.ndarray) -> int:
    """Returns the number of classes."""
    count = 0
    for c in range(len(sizes)):
        sizes[c] = 0
    for c in classes:
        sizes[c] += 1
        count = max(count, c + 1)
    return count


@compiled
def log_partition(surrogate: Surrogate, classes: np.ndarray, sizes: np.ndarray) -> tuple[float, float]:
    """Up to constants, the surrogate's log P(z), and the log probability that no pair has an edge."""
    count = _count_members(classes, sizes)
    seating = count * math.log(surrogate.alpha) - math.lgamma(count + 1.0)
    inside = 0
    for members in sizes[:count]:
        seating += math.lgamma(1.0 * members) if members > 2 else 0.0
        inside += members * (members - 1) // 2
    return seating, inside * math.log1p(surrogate.odds)


@inlined
def _renumber(classes: np.ndarray, first: int, step: int) -> None:
    for node in range(len(classes)):
        classes[node] += step * (classes[node] >= first)


@compiled
def _redraw_place(rng: Generator, target: Target, classes: np.ndarray, node: int, power: float, work: Scratch) -> None:
    """A Gibbs step. Each node's `earlier_subset` is kept in the scratch space."""
    surrogate, status = target.evidence.surrogate, target.evidence.status
    subsets, sizes, offered = work.nodes[0], work.nodes[1], work.nodes[2]
    as_children = work.numbers[0]  # [class] what its nodes gain by coming after this one
    for c in range(len(classes)):
        sizes[c] = offered[c] = as_children[c] = 0
    own = classes[node]
    shares = False
    for other, c in enumerate(classes):
        shares |= (c == own) & (other != node)
    _renumber(classes, own + 1, shares - 1)

    count, first, last = 0, 0, 2 * len(classes)
    for other, c in enumerate(classes):
        if other == node:
            continue
        count = max(count, c + 1)
        sizes[c] += 1
        offered[c] |= surrogate.bits[node, other]
        bit = surrogate.bits[other, node]
        subsets[other] &= ~bit
        if bit:
            as_children[c] += surrogate.within[other, subsets[other] | bit] - surrogate.within[other, subsets[other]]
        if status[node, other] == REQUIRED:
            first = max(first, 2 * c + 2)
        if status[other, node] == REQUIRED:
            last = min(last, 2 * c)

    weights = work.weights[0, : 2 * count + 1]
    opening = math.log(surrogate.alpha / (count + 1))
    unpaired = math.log1p(surrogate.odds)  # A classmate is a pair that cannot have an edge.
    subset, lost = 0, 0.0
    for c in range(count + 1):
        fit = surrogate.within[node, subset]
        weights[2 * c] = opening + power * (fit - lost)
        if c < count:
            lost += as_children[c]
            joining = math.log(sizes[c]) if sizes[c] > 1 else 0.0
            weights[2 * c + 1] = joining + power * (fit - lost + sizes[c] * unpaired)
            subset |= offered[c]
    for place in range(len(weights)):
        if place < first or place > last or (target.prior.sparse and place % 2):
            weights[place] = -math.inf
    normalise(weights)
    place = choose(rng, weights)

    _renumber(classes, place // 2, 1 - place % 2)
    classes[node] = place // 2
    for other, c in enumerate(classes):
        subsets[other] |= surrogate.bits[other, node] * (c > classes[node])
    subsets[node] = earlier_subset(surrogate, classes, node)


@compiled
def swap_classes(one: np.ndarray, other: np.ndarray) -> None:
    for node in range(len(one)):
        one[node], other[node] = other[node], one[node]


@compiled
def sweep_partitions(rng: Generator, target: Target, partitions: Partitions, work: Scratch, turn: int) -> None:
    """Every node on every rung, and then swaps between the even or the odd pairs of rungs, as the `turn` is."""
    surrogate = target.evidence.surrogate
    powers, is_fresh = partitions.powers, partitions.is_fresh
    subsets = work.nodes[0]
    colder_fit = 0.0
    is_fresh[-1] = True
    for rung, classes in enumerate(partitions.classes):
        for node in range(len(classes)):
            subsets[node] = earlier_subset(surrogate, classes, node)
        for node in range(len(classes)):
            _redraw_place(rng, target, classes, node, powers[rung], work)
        fit = log_partition(surrogate, classes, work.nodes[1])[1]
        for node in range(len(classes)):
            fit += surrogate.within[node, subsets[node]]
        if rung and rung % 2 == turn % 2 and threshold(rng) < (powers[rung - 1] - powers[rung]) * (fit - colder_fit):
            swap_classes(classes, partitions.classes[rung - 1])
            is_fresh[rung], is_fresh[rung - 1] = is_fresh[rung - 1], is_fresh[rung]
        colder_fit = fit
