"""Keeping the classes and their block counts up to date.

A place is where a node can go: place 2c + 1 is class c, and place 2c is a new class just before it.
"""

from typing import Any

import numpy as np

from causal_ppl.data.relation.pair_codes import ABSENT, PRESENT
from causal_ppl.inference.mcmc.kernel.block_likelihood import has_counts, layer_count, statistic_count
from causal_ppl.inference.mcmc.kernel.state import (
    CLASSES,
    EDGES,
    IN,
    NO_CLASS,
    OUT,
    STATISTICS,
    Blocks,
    ClassPrior,
    ListedPairs,
    ScoredTable,
)
from causal_ppl.jit.kernels import by_type, compiled, inlined


class OutOfRoom(Exception):
    """The block counts have no room for one more class. The caller repeats the work with more."""


@inlined
def _as_unlisted(links: np.ndarray, c: int, layer: int, unlisted: int, outward: int, inward: int) -> None:
    for value in range(STATISTICS * layer, STATISTICS * (layer + 1)):
        links[c, OUT, value] = outward * (value == unlisted)
        links[c, IN, value] = inward * (value == unlisted)


@compiled
def count_edges(blocks: Blocks, parents: np.ndarray, children: np.ndarray, links: np.ndarray) -> None:
    """Fill in `links` for a node that is in no class, from the masks of its edges."""
    for c in range(blocks.totals[CLASSES]):
        _as_unlisted(links, c, 0, ABSENT, blocks.sizes[c], blocks.sizes[c])
    for other, c in enumerate(blocks.classes):
        if (parents[other] | children[other]) and c != NO_CLASS:
            way = IN if parents[other] else OUT
            links[c, way, PRESENT] += 1
            links[c, way, ABSENT] -= 1


@by_type
def count_links(evidence: Any, parents: np.ndarray, blocks: Blocks, node: int, links: np.ndarray) -> None:
    """Fill in `links` with the pairs between a node that is in no class and the nodes that are."""
    raise NotImplementedError


@count_links.register
def _in_relation(evidence: ListedPairs, parents: np.ndarray, blocks: Blocks, node: int, links: np.ndarray) -> None:
    for c in range(blocks.totals[CLASSES]):
        outward = inward = blocks.sizes[c]
        if has_counts(blocks):
            outward = blocks.activity[node, OUT] * blocks.class_activity[IN, c]
            inward = blocks.activity[node, IN] * blocks.class_activity[OUT, c]
        if evidence.rows < len(blocks.classes) and blocks.sides[c] == (node >= evidence.rows):
            outward = inward = 0
        for layer in range(layer_count(blocks)):
            _as_unlisted(links, c, layer, evidence.unlisted[layer], outward, inward)
    unlisted = evidence.unlisted[0]
    for entry in range(evidence.start[node], evidence.start[node + 1]):
        other = evidence.other[entry]
        c = blocks.classes[other]
        if c == NO_CLASS:
            continue
        way = evidence.way[entry]
        value = evidence.value[entry]
        weight = 1
        if layer_count(blocks) > 1:
            unlisted = evidence.unlisted[value // STATISTICS]
        if has_counts(blocks):
            weight = blocks.activity[node, way] * blocks.activity[other, 1 - way]
            links[c, way, value // STATISTICS * STATISTICS + PRESENT] += evidence.times[entry]
        links[c, way, value] += weight
        links[c, way, unlisted] -= weight


@count_links.register
def _in_table(evidence: ScoredTable, parents: np.ndarray, blocks: Blocks, node: int, links: np.ndarray) -> None:
    count_edges(blocks, parents[node], parents[:, node], links)


@compiled
def add_links(prior: ClassPrior, blocks: Blocks, own: int, links: np.ndarray, sign: int) -> None:
    """Count a node's links into the blocks of class `own`, or with the sign -1 out of them."""
    counts = blocks.counts
    edges = 0
    for c in range(blocks.totals[CLASSES]):
        edges += links[c, OUT, PRESENT] + links[c, IN, PRESENT]
        if not prior.sparse:
            for value in range(statistic_count(blocks)):
                counts[own, c, value] += sign * links[c, OUT, value]
                counts[c, own, value] += sign * links[c, IN, value]
    blocks.totals[EDGES] += sign * edges


@inlined
def _rotate(values: np.ndarray, source: int, target: int, step: int) -> None:
    """Move one entry, and shift those in between that lie a multiple of `step` away."""
    moved = values[source]
    for i in range(source, target, step):
        values[np.uintp(i)] = values[np.uintp(i + step)]
    values[target] = moved


@compiled
def move_class(prior: ClassPrior, blocks: Blocks, source: int, target: int) -> None:
    """Give a class another position in the order."""
    if source == target:
        return
    classes = blocks.classes
    count = blocks.totals[CLASSES]
    step = 1 if target > source else -1
    low, high = min(source, target), max(source, target)
    for node in range(len(classes)):
        c = classes[node]
        classes[node] = target if c == source else c - step * ((low <= c) & (c <= high))
    _rotate(blocks.sizes, source, target, step)
    _rotate(blocks.labels, source, target, step)
    _rotate(blocks.sides, source, target, step)
    for way in range(2 * has_counts(blocks)):
        _rotate(blocks.class_activity[way], source, target, step)
    if not prior.sparse:
        width = statistic_count(blocks)
        rows = blocks.counts.reshape(len(blocks.counts), width * len(blocks.counts))
        for a in range(count):
            for value in range(width):
                _rotate(rows[a], width * source + value, width * target + value, width * step)
        for a in range(source, target, step):
            this = rows[a]
            following = rows[a + step]
            for i in range(width * count):
                this[i], following[i] = following[i], this[i]


@inlined
def check_room(prior: ClassPrior, blocks: Blocks) -> None:
    """The counts need one empty class beyond the last, which stands for any new one."""
    if blocks.totals[CLASSES] >= len(blocks.counts) and not prior.sparse:
        raise OutOfRoom


@compiled
def open_class(prior: ClassPrior, blocks: Blocks, position: int) -> None:
    blocks.totals[CLASSES] += 1
    check_room(prior, blocks)
    move_class(prior, blocks, blocks.totals[CLASSES] - 1, position)


@compiled
def close_class(prior: ClassPrior, blocks: Blocks, position: int) -> None:
    """Remove a class that is empty."""
    move_class(prior, blocks, position, blocks.totals[CLASSES] - 1)
    blocks.totals[CLASSES] -= 1


@inlined
def seat(blocks: Blocks, node: int, own: int, sign: int) -> None:
    """Count a node into a class, or with the sign -1 out of it."""
    blocks.classes[node] = own if sign > 0 else NO_CLASS
    blocks.sizes[own] += sign
    for way in range(2 * has_counts(blocks)):
        blocks.class_activity[way, own] += sign * blocks.activity[node, way]


@inlined
def lift(blocks: Blocks, node: int) -> int:
    """Take a node out of its class, which is returned. Its links are still counted there."""
    own = blocks.classes[node]
    seat(blocks, node, own, -1)
    return own


@compiled
def leave(prior: ClassPrior, blocks: Blocks, own: int, links: np.ndarray) -> int:
    """Finish taking a lifted node out, closing its class if it was alone there. Returns the place that it had."""
    add_links(prior, blocks, own, links, -1)
    if blocks.sizes[own] > 0 or blocks.labels[own] != NO_CLASS:
        return 2 * own + 1
    close_class(prior, blocks, own)
    for c in range(own, blocks.totals[CLASSES]):
        for value in range(statistic_count(blocks)):
            links[c, OUT, value], links[c, IN, value] = links[c + 1, OUT, value], links[c + 1, IN, value]
    return 2 * own


@compiled
def join(prior: ClassPrior, blocks: Blocks, node: int, place: int, links: np.ndarray) -> None:
    """Put a node that is in no class at a place."""
    own = place // 2
    if place % 2 == 0:
        for c in range(blocks.totals[CLASSES], own, -1):
            for value in range(statistic_count(blocks)):
                links[c, OUT, value], links[c, IN, value] = links[c - 1, OUT, value], links[c - 1, IN, value]
        for value in range(statistic_count(blocks)):
            links[own, OUT, value] = links[own, IN, value] = 0
        open_class(prior, blocks, own)
    add_links(prior, blocks, own, links, 1)
    seat(blocks, node, own, 1)
    blocks.sides[own] = node >= prior.rows


@compiled
def copy_blocks(prior: ClassPrior, source: Blocks, target: Blocks) -> None:
    count = max(source.totals[CLASSES], target.totals[CLASSES])
    target.totals[CLASSES], target.totals[EDGES] = source.totals[CLASSES], source.totals[EDGES]
    for node in range(len(source.classes)):
        target.classes[node] = source.classes[node]
    for i in range(len(source.hyper)):
        target.hyper[i] = source.hyper[i]
    for a in range(count):
        target.sizes[a], target.labels[a], target.sides[a] = source.sizes[a], source.labels[a], source.sides[a]
        for way in range(2 * has_counts(source)):
            target.class_activity[way, a] = source.class_activity[way, a]
        for b in range(0 if prior.sparse else count):
            for value in range(statistic_count(source)):
                target.counts[a, b, value] = source.counts[a, b, value]
