"""log P(z) and log P(G | z), with every edge rate integrated out; and how they change when a node takes a place."""

import math
from typing import Any

import numpy as np

from causal_ppl.data.relation.pair_codes import ABSENT, PRESENT
from causal_ppl.inference.mcmc.kernel.block_likelihood import (
    NO_PAIRS,
    Pairs,
    absence,
    has_counts,
    layer_count,
    leak_logs,
    log_likelihood,
    log_marginal,
    pairs_at,
    plus,
    undirected_pairs,
)
from causal_ppl.inference.mcmc.kernel.state import (
    ALPHA,
    B1,
    B2,
    CLASSES,
    EDGES,
    IN,
    OUT,
    Blocks,
    ClassPrior,
    ListedPairs,
    ScoredTable,
    Temperature,
)
from causal_ppl.jit.kernels import by_type, compiled, inlined, log_gamma


@inlined
def shape(prior: ClassPrior, blocks: Blocks, a: int, b: int) -> tuple[float, float]:
    """Of the Beta prior on the rate from class a to class b."""
    if len(prior.shapes):
        first, second = blocks.labels[a], blocks.labels[b]
        return prior.shapes[first, second, 0], prior.shapes[first, second, 1]
    return blocks.hyper[B1], blocks.hyper[B2]


@inlined
def block_change(prior: ClassPrior, blocks: Blocks, a: int, b: int, before: Pairs, extra: Pairs) -> float:
    """The log probability of `extra` pairs from class a to class b, given the pairs `before`."""
    b1, b2 = shape(prior, blocks, a, b)
    after = log_marginal(blocks, b1, b2, plus(before, extra), prior.maximise)
    return after - log_marginal(blocks, b1, b2, before, prior.maximise)


@compiled
def block_score(prior: ClassPrior, blocks: Blocks, a: int, b: int, pairs: Pairs) -> float:
    return block_change(prior, blocks, a, b, NO_PAIRS, pairs)


@compiled
def leaked_pairs(prior: ClassPrior, blocks: Blocks, layer: int) -> Pairs:
    """Those that lie inside a class or against the order."""
    total = NO_PAIRS
    for a in range(blocks.totals[CLASSES] if prior.ordered and not prior.sparse else 0):
        for b in range(a + 1):
            total = plus(total, pairs_at(blocks.counts, a, b, layer))
    return total


@inlined
def sparse_pairs(blocks: Blocks, edges: int) -> Pairs:
    """The one block of a sparse prior."""
    size = len(blocks.classes)
    return size * (size - 1) // 2 - edges, edges, 0


@inlined
def _block_pairs(prior: ClassPrior, blocks: Blocks, a: int, b: int, layer: int) -> Pairs:
    return undirected_pairs(blocks.counts, a, b, layer) if prior.undirected else pairs_at(blocks.counts, a, b, layer)


@compiled
def log_edges(prior: ClassPrior, blocks: Blocks) -> float:
    """log P(G | z), for the entries that are observed or drawn, without `log_coefficients`."""
    if prior.sparse:
        return block_score(prior, blocks, 0, 0, sparse_pairs(blocks, blocks.totals[EDGES]))
    total = 0.0
    for layer in range(layer_count(blocks)):
        total += log_likelihood(leak_logs(blocks, layer, prior.maximise), leaked_pairs(prior, blocks, layer))
    for a in range(blocks.totals[CLASSES]):
        for b in range(a + 1 if prior.ordered else a if prior.undirected else 0, blocks.totals[CLASSES]):
            for layer in range(layer_count(blocks)):
                total += block_change(prior, blocks, a, b, NO_PAIRS, _block_pairs(prior, blocks, a, b, layer))
    return total


@by_type
def log_coefficients(evidence: Any, prior: ClassPrior, blocks: Blocks) -> float:
    """The factor of the counts' likelihood that depends on the dispersion, and not on the classes."""
    raise NotImplementedError


@log_coefficients.register
def _of_relation(evidence: ListedPairs, prior: ClassPrior, blocks: Blocks) -> float:
    total = 0.0
    for node in range(len(blocks.classes) * has_counts(blocks)):
        for entry in range(evidence.start[node], evidence.start[node + 1]):
            other = evidence.other[entry]
            times = evidence.times[entry]
            if times and evidence.way[entry] == OUT and (node < other or not prior.undirected):
                size = absence(blocks) * blocks.activity[node, OUT] * blocks.activity[other, IN]
                total += math.lgamma(size + times) - math.lgamma(size) - math.lgamma(1.0 + times)
    return total


@log_coefficients.register
def _of_table(evidence: ScoredTable, prior: ClassPrior, blocks: Blocks) -> float:
    return 0.0


@compiled
def log_classes(prior: ClassPrior, blocks: Blocks) -> float:
    """log P(z). Unordered classes carry an arbitrary order here, which is why they too are divided by K!."""
    size = len(blocks.classes)
    count = blocks.totals[CLASSES]
    alpha = blocks.hyper[ALPHA]
    if prior.sparse:
        return -math.lgamma(size + 1.0)
    total = count * math.log(alpha) + math.lgamma(alpha) - math.lgamma(alpha + prior.rows)
    if prior.rows < size:  # Each side has a restaurant of its own.
        total += math.lgamma(alpha) - math.lgamma(alpha + (size - prior.rows))
    for members in blocks.sizes[:count]:
        total += (1 + prior.paper) * log_gamma(blocks.memo, 3, 1.0 * prior.paper, members)
    return total - math.lgamma(1.0 + (size if prior.paper else count))


@compiled
def log_density(prior: ClassPrior, temperature: Temperature, blocks: Blocks) -> float:
    """The part of the target that changes with the classes while the edges stay."""
    return temperature.classes * log_classes(prior, blocks) + temperature.edges * log_edges(prior, blocks)


@inlined
def seating_gain(prior: ClassPrior, blocks: Blocks, place: int) -> float:
    """How log P(z) changes when a node takes a place, up to a term that is the same for all places."""
    if prior.sparse:
        return -math.inf if place % 2 else 0.0
    if place % 2 == 0:
        return math.log(blocks.hyper[ALPHA] / (1 if prior.paper else blocks.totals[CLASSES] + 1))
    others = max(blocks.sizes[place // 2], 1)  # A given class is empty while its only node is lifted.
    return 2 * math.log(others + 1) if prior.paper else math.log(others)


@inlined
def _class_gain(prior: ClassPrior, blocks: Blocks, links: np.ndarray, own: int, c: int, way: int, turn: int) -> float:
    """The log probability of a node's links with class c, one way, if it joins class `own`.

    Of several layers, turn 0 takes those in which it has an edge there, and turn 1 the others.
    """
    a, b = (own, c) if way == OUT else (c, own)
    total = 0.0
    for layer in range(layer_count(blocks)):
        extra = pairs_at(links, c, way, layer)
        if layer_count(blocks) > 1 and (extra[PRESENT] == 0) != turn:
            continue
        before = _block_pairs(prior, blocks, a, b, layer)
        if way == OUT and c == own and not prior.undirected:  # The outward pairs come on top of the inward ones.
            before = plus(before, pairs_at(links, c, IN, layer))
        total += block_change(prior, blocks, a, b, before, extra)
    return total


@compiled
def block_gain(prior: ClassPrior, blocks: Blocks, links: np.ndarray, place: int, floor: float) -> float:
    """The log probability of a node's links at a place, without those that leak; or some number below `floor`.

    Each block adds a log probability, so the sum only falls and can be given up early. Edges make it fall fastest.
    """
    count = blocks.totals[CLASSES]
    total = 0.0
    own = place // 2 if place % 2 else count
    for turn in range(min(layer_count(blocks), 2)):
        for c in range(0 if prior.undirected else place // 2 if prior.ordered else count):
            total += _class_gain(prior, blocks, links, own, c, IN, turn)
            if total < floor:
                return total
        for c in range((place + 1) // 2 if prior.ordered else 0, count):
            total += _class_gain(prior, blocks, links, own, c, OUT, turn)
            if total < floor:
                return total
    return total


@compiled
def leak_gain(prior: ClassPrior, blocks: Blocks, links: np.ndarray, place: int) -> float:
    """The log probability of a node's links that, at this place, lie inside its class or run against the order."""
    total = 0.0
    for layer in range(layer_count(blocks) * prior.ordered):
        leaked = NO_PAIRS
        for c in range(blocks.totals[CLASSES]):
            if 2 * c + 1 <= place:
                leaked = plus(leaked, pairs_at(links, c, OUT, layer))
            if 2 * c + 1 >= place:
                leaked = plus(leaked, pairs_at(links, c, IN, layer))
        total += log_likelihood(leak_logs(blocks, layer, prior.maximise), leaked)
    return total


@inlined
def edge_odds(prior: ClassPrior, blocks: Blocks, a: int, b: int, present: int, absent: int) -> float:
    """The odds of one more edge from class a to class b, once these numbers of its pairs are left out."""
    b1, b2 = shape(prior, blocks, a, b)
    pairs = sparse_pairs(blocks, blocks.totals[EDGES]) if prior.sparse else pairs_at(blocks.counts, a, b, 0)
    return (b1 + (pairs[PRESENT] - present)) / (b2 + (pairs[ABSENT] - absent))
