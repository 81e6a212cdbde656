"""The pair (graph, classes) that Q1 and Q2 walk over, and the one edit that keeps its prior score up to date.

Every edge runs from an earlier class to a later one, so the graph is kept as its skeleton: a class move then
redirects edges by itself. A class lives in a slot, which stays put when other classes appear or vanish. There are as
many slots as nodes, and loops run over the occupied ones only.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import gammaln

from causal_ppl.inference import bitsets
from causal_ppl.inference.compiled import Index, get, loop, put, sealed

NEW = -1  # In place of a slot: a class of the node's own.


class World(NamedTuple):
    """What stays fixed during a search. Sets of nodes are rows of `bitsets`."""

    nodes: Any
    movable: Any  # [room]: the nodes whose class is not given come first
    movable_count: Any
    unknown: Any  # [node, 2, word]: the others from which (0) and to which (1) an edge is open
    present: Any  # [node, 2, word]: the same for edges that are observed or required
    alpha: Any
    shapes: Any  # [1, 1, 2], or [slot, slot, 2] when each pair of classes has its own Beta shape
    rising: Any  # [3, n]: log Gamma(b + n) - log Gamma(b) for b = b1, b2 and b1 + b2 of a shared shape
    size_score: Any  # [m]: a class of m nodes adds this to log P(z)
    count_score: Any  # [K]: the rest of log P(z)


class Pair(NamedTuple):
    score: Array  # log P(G, z)
    classes: Array  # K
    slot: Array  # [node]
    order: Array  # [rank] -> slot; the free slots follow the K occupied ones
    rank: Array  # [slot] -> rank
    size: Array  # [slot]
    members: Array  # [slot, word]
    links: Array  # [lower slot, higher slot]: edges between two classes
    skeleton: Array  # [node, word]


class Place(NamedTuple):
    """Where a node stands and whom it is linked to. `rank` matters only when `slot` is NEW."""

    node: Array
    slot: Array
    rank: Array
    row: Array


def when(condition: Array, change: Callable[[Any], Any], carry: Any) -> Any:
    """`change(carry) if condition else carry`. A loop of at most one turn works in place, where `lax.cond` copies."""
    return lax.while_loop(lambda c: c[0], lambda c: (jnp.bool_(False), change(c[1])), (condition, carry))[1]


def _after(index: Array, score: Array) -> Array:
    """`index`, made to depend on `score`: a write there waits for the reads behind the score, and needs no copy."""
    return index + jnp.isnan(score)


def _block_score(world: World, a: Array, b: Array, edges: Array, pairs: Array) -> Array:
    """log B(b1 + present, b2 + absent) - log B(b1, b2)."""
    if len(world.shapes) == 1:
        return get(world.rising, 0, edges) + get(world.rising, 1, pairs - edges) - get(world.rising, 2, pairs)
    b1, b2 = get(world.shapes, a, b)
    shape, seen = jnp.stack([b1, b2, b1 + b2]), jnp.stack([edges, pairs - edges, pairs])
    return ((gammaln(shape + seen) - gammaln(shape)) * jnp.array([1, 1, -1])).sum()


def _tally(world: World, pair: Pair, node: Array, row: Array, slot: Array, sign: int) -> Pair:
    """Count `node` and its edges to `row` into (+1) or out of (-1) the class in `slot`."""
    size = sealed(get, pair.size, slot)

    def block(rank: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        score, links = carry
        other = get(pair.order, rank + (rank >= get(pair.rank, slot)))
        cell = jnp.minimum(slot, other), jnp.maximum(slot, other)
        before, width = sealed(get, links, *cell), get(pair.size, other)
        after = before + sign * bitsets.count(row & get(pair.members, other))
        score += _block_score(world, *cell, after, (size + sign) * width)
        return score - _block_score(world, *cell, before, size * width), put(links, cell, after)

    score = pair.score + get(world.size_score, size + sign) - get(world.size_score, size)
    score, links = loop(pair.classes - 1, block, (score, pair.links))
    slot = _after(slot, score)
    members = put(pair.members, slot, sealed(get, pair.members, slot) ^ bitsets.only(node, pair.members.shape[1]))
    return pair._replace(score=score, links=links, members=members, size=put(pair.size, slot, size + sign))


def _reorder(world: World, pair: Pair, source: Array, target: Array, classes: Array) -> Pair:
    """Carry the slot at rank `source` to rank `target`, and set the number of classes."""
    direction = jnp.sign(target - source)

    def swap(turn: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        order, rank = carry
        here, there = source + turn * direction, source + (turn + 1) * direction
        a, b = sealed(lambda order: (get(order, here), get(order, there)), order)
        return put(put(order, here, b), there, a), put(put(rank, b, here), a, there)

    order, rank = loop(jnp.abs(target - source), swap, (pair.order, pair.rank))
    score = pair.score + get(world.count_score, classes) - get(world.count_score, pair.classes)
    return pair._replace(score=score, classes=classes, order=order, rank=rank)


def place_of(pair: Pair, node: Array) -> Place:
    """Where `node` is now. Moving it there later undoes what was done to it in between."""
    slot = get(pair.slot, node)
    alone = get(pair.size, slot) == 1
    return Place(node, jnp.where(alone, NEW, slot), get(pair.rank, slot), get(pair.skeleton, node))


def move(world: World, pair: Pair, place: Place) -> Pair:
    """Take a node out of its class, give it new neighbours, and put it in a class. The cost is O(K + edges changed)."""
    slot, row = sealed(lambda slots, rows: (get(slots, place.node), get(rows, place.node)), pair.slot, pair.skeleton)
    pair = _tally(world, pair, place.node, row, slot, -1)
    emptied, rank = sealed(lambda size, rank: (get(size, slot) == 0, get(rank, slot)), pair.size, pair.rank)
    pair = when(emptied, lambda p: _reorder(world, p, rank, p.classes - 1, p.classes - 1), pair)
    pair = when(place.slot == NEW, lambda p: _reorder(world, p, p.classes, place.rank, p.classes + 1), pair)
    node, slot = _after(place.node, pair.score), jnp.where(place.slot == NEW, get(pair.order, place.rank), place.slot)

    def flip(other: Array, skeleton: Array) -> Array:
        return put(skeleton, other, sealed(get, skeleton, other) ^ bitsets.only(node, len(row)))

    skeleton = put(bitsets.for_each(row ^ place.row, flip, pair.skeleton), node, place.row)
    return _tally(world, pair._replace(slot=put(pair.slot, node, slot), skeleton=skeleton), node, place.row, slot, +1)


def earlier(pair: Pair, rank: Index) -> Array:
    """The nodes in classes before `rank`."""
    nobody = jnp.zeros_like(pair.members[0])
    return loop(rank, lambda r, nodes: nodes | get(pair.members, get(pair.order, r)), nobody)


def ranks(pair: Pair) -> Array:
    """Each node's class, 0 the earliest."""
    return pair.rank[pair.slot]


def build(world: World, classes: Array, skeleton: Array) -> Pair:
    """The pair with these classes (0 to K - 1) and this skeleton, scored from nothing."""
    room = len(classes)
    slots = jnp.arange(room, dtype=jnp.int32)
    # The padding after the last node is in no class, so its entries must not count towards K.
    count = jnp.where(slots < world.nodes, classes, 0).max() + 1
    links = jnp.zeros((room, room), jnp.int32)
    score = get(world.count_score, count)
    empty = Pair(score, count, classes, slots, slots, jnp.zeros_like(slots), jnp.zeros_like(skeleton), links, skeleton)
    return loop(
        world.nodes, lambda node, pair: _tally(world, pair, node, get(skeleton, node), get(classes, node), +1), empty
    )
