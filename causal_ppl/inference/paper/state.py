"""The pair (graph, classes) that Q1 and Q2 walk over, and the one edit that keeps its prior score up to date.

Every edge runs from an earlier class to a later one, so the graph is kept as its skeleton: a class move then
redirects edges by itself. A class lives in a slot, which stays put when other classes appear or vanish. There are as
many slots as nodes, and loops run over the occupied ones only.
"""

from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.scipy.special import gammaln

from causal_ppl.inference.paper import bitsets
from causal_ppl.jit.xla import Index, get, loop, put, sealed, when

NEW = -1  # In place of a slot: a class of the node's own.


class SearchSpace(NamedTuple):
    """The prior and what the evidence and the knowledge allow. Sets of nodes are rows of `bitsets`."""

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


class SearchState(NamedTuple):
    """A graph and its classes, with the counts that their prior depends on."""

    log_prior: Array  # log P(G, z)
    classes: Array  # K
    slot: Array  # [node]
    order: Array  # [rank] -> slot; the free slots follow the K occupied ones
    rank: Array  # [slot] -> rank
    size: Array  # [slot]
    members: Array  # [slot, word]
    links: Array  # [lower slot, higher slot]: edges between two classes
    skeleton: Array  # [node, word]


class Move(NamedTuple):
    """A node's next class and neighbours."""

    node: Array
    slot: Array
    rank: Array  # of the new class, when `slot` is NEW
    row: Array
    changes: Array  # False for a move that leaves the state as it is


def _after(index: Array, score: Array) -> Array:
    """`index`, made to depend on `score`: a write there waits for the reads behind the score, and needs no copy."""
    return index + jnp.isnan(score)


def _block_score(target: SearchSpace, a: Array, b: Array, edges: Array, pairs: Array) -> Array:
    """log B(b1 + present, b2 + absent) - log B(b1, b2)."""
    if len(target.shapes) == 1:
        return get(target.rising, 0, edges) + get(target.rising, 1, pairs - edges) - get(target.rising, 2, pairs)
    b1, b2 = get(target.shapes, a, b)
    shape = jnp.stack([b1, b2, b1 + b2])
    seen = jnp.stack([edges, pairs - edges, pairs])
    return ((gammaln(shape + seen) - gammaln(shape)) * jnp.array([1, 1, -1])).sum()


def _tally(target: SearchSpace, state: SearchState, node: Array, row: Array, slot: Array, sign: int) -> SearchState:
    """Count `node` and its edges to `row` into (+1) or out of (-1) the class in `slot`."""
    size = sealed(get, state.size, slot)

    def block(rank: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        score, links = carry
        other = get(state.order, rank + (rank >= get(state.rank, slot)))
        cell = jnp.minimum(slot, other), jnp.maximum(slot, other)
        before = sealed(get, links, *cell)
        width = get(state.size, other)
        after = before + sign * bitsets.count(row & get(state.members, other))
        score += _block_score(target, *cell, after, (size + sign) * width)
        return score - _block_score(target, *cell, before, size * width), put(links, cell, after)

    score = state.log_prior + get(target.size_score, size + sign) - get(target.size_score, size)
    score, links = loop(state.classes - 1, block, (score, state.links))
    slot = _after(slot, score)
    members = put(state.members, slot, sealed(get, state.members, slot) ^ bitsets.only(node, state.members.shape[1]))
    return state._replace(log_prior=score, links=links, members=members, size=put(state.size, slot, size + sign))


def _reorder(target: SearchSpace, state: SearchState, old: Array, new: Array, classes: Array) -> SearchState:
    """Carry the slot at rank `old` to rank `new`, and set the number of classes."""
    direction = jnp.sign(new - old)

    def swap(turn: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        order, rank = carry
        here = old + turn * direction
        there = old + (turn + 1) * direction
        a, b = sealed(lambda order: (get(order, here), get(order, there)), order)
        return put(put(order, here, b), there, a), put(put(rank, b, here), a, there)

    order, rank = loop(jnp.abs(new - old), swap, (state.order, state.rank))
    score = state.log_prior + get(target.count_score, classes) - get(target.count_score, state.classes)
    return state._replace(log_prior=score, classes=classes, order=order, rank=rank)


def _relocate(target: SearchSpace, state: SearchState, move: Move) -> SearchState:
    """Take a node out of its class, give it new neighbours, and put it in a class. The cost is O(K + edges changed)."""
    slot, row = sealed(lambda slots, rows: (get(slots, move.node), get(rows, move.node)), state.slot, state.skeleton)
    state = _tally(target, state, move.node, row, slot, -1)
    emptied, rank = sealed(lambda size, rank: (get(size, slot) == 0, get(rank, slot)), state.size, state.rank)
    state = when(emptied, lambda s: _reorder(target, s, rank, s.classes - 1, s.classes - 1), state)
    state = when(move.slot == NEW, lambda s: _reorder(target, s, s.classes, move.rank, s.classes + 1), state)
    node = _after(move.node, state.log_prior)
    slot = jnp.where(move.slot == NEW, get(state.order, move.rank), move.slot)

    def flip(other: Array, skeleton: Array) -> Array:
        return put(skeleton, other, sealed(get, skeleton, other) ^ bitsets.only(node, len(row)))

    skeleton = put(bitsets.for_each(row ^ move.row, flip, state.skeleton), node, move.row)
    state = state._replace(slot=put(state.slot, node, slot), skeleton=skeleton)
    return _tally(target, state, node, move.row, slot, +1)


def rewiring(state: SearchState, node: Array, row: Array) -> Move:
    """The move that links `node` to `row` and leaves it in its class."""
    slot = get(state.slot, node)
    alone = get(state.size, slot) == 1
    return Move(node, jnp.where(alone, NEW, slot), get(state.rank, slot), row, (row != get(state.skeleton, node)).any())


def _inverse(state: SearchState, move: Move) -> Move:
    return rewiring(state, move.node, get(state.skeleton, move.node))._replace(changes=move.changes)


def make(target: SearchSpace, state: SearchState, move: Move) -> tuple[SearchState, Move]:
    """The state after `move`, written in place, and the move that leads back."""
    undo = sealed(_inverse, state, move)
    # Branching on `undo` makes the writes wait for its reads. Otherwise XLA copies the whole state.
    return when(undo.changes, lambda state: _relocate(target, state, move), state), undo


def take_back(target: SearchSpace, state: SearchState, *undos: Move) -> SearchState:
    for undo in undos:
        state = when(undo.changes, partial(_relocate, target, move=undo), state)
    return state


def earlier(state: SearchState, rank: Index) -> Array:
    """The nodes in classes before `rank`."""
    nobody = jnp.zeros_like(state.members[0])
    return loop(rank, lambda r, nodes: nodes | get(state.members, get(state.order, r)), nobody)


def ranks(state: SearchState) -> Array:
    """Each node's class, 0 the earliest. The entries of the padding mean nothing."""
    return state.rank[state.slot]


def build(target: SearchSpace, classes: Array, skeleton: Array) -> SearchState:
    """The pair with these classes (0 to K - 1) and this skeleton, scored from nothing."""
    room = len(classes)
    slots = jnp.arange(room, dtype=jnp.int32)
    # The padding after the last node is in no class, so its entries must not count towards K.
    count = jnp.where(slots < target.nodes, classes, 0).max() + 1
    links = jnp.zeros((room, room), jnp.int32)
    score = get(target.count_score, count)
    sizes, members = jnp.zeros_like(slots), jnp.zeros_like(skeleton)

    def add(node: Array, state: SearchState) -> SearchState:
        return _tally(target, state, node, get(skeleton, node), get(classes, node), +1)

    return loop(target.nodes, add, SearchState(score, count, classes, slots, slots, sizes, members, links, skeleton))
