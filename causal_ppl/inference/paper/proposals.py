"""Algorithms 1 to 3 of Krajewska (2021): the class move that Q1 and Q2 share, and the edge move of each."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from causal_ppl.inference.paper import bitsets
from causal_ppl.inference.paper.state import NEW, Move, SearchSpace, SearchState, earlier, rewiring
from causal_ppl.jit.xla import below, get, loop, uniform

Proposal = Callable[[SearchSpace, SearchState, Array], Move]


def reassign(target: SearchSpace, state: SearchState, key: Array) -> tuple[Move, Array]:
    """Algorithm 1: reseat one node by the CRP. Also says whether the evidence allows it."""
    node = get(target.movable, below(key, 0, target.movable_count))
    own = get(state.slot, node)
    alone = get(state.size, own) == 1
    # Joining the class of a uniformly drawn other node picks a class in proportion to its size.
    seat = (uniform(key, 1) * (target.nodes - 1 + target.alpha)).astype(jnp.int32)
    new = seat >= target.nodes - 1
    slot = jnp.where(new, NEW, get(state.slot, seat + (seat >= node)))
    rank = below(key, 2, state.classes + 1 - alone)
    moves = (target.movable_count > 0) & (slot != own)
    row = jnp.where(new, get(state.skeleton, node), get(state.skeleton, node) & ~get(state.members, slot))

    boundary = jnp.where(new, rank + (alone & (rank > get(state.rank, own))), get(state.rank, slot))
    before = earlier(state, boundary)
    edges = jnp.stack([row & before, row & ~before])
    agrees = (edges & ~get(target.unknown, node) == get(target.present, node)).all()
    return Move(node, slot, rank, row, moves), agrees | ~moves


def q1_edges(target: SearchSpace, state: SearchState, key: Array) -> Move:
    """Algorithm 2: pick two classes and a node of each, and toss a coin for their edge if it is unknown."""
    first = below(key, 0, state.classes)
    second = (first + 1 + below(key, 1, state.classes - 1)) % state.classes

    def member(rank: Array, counter: int) -> Array:
        slot = get(state.order, rank)
        return bitsets.nth(get(state.members, slot), below(key, counter, get(state.size, slot)))

    cause, effect = member(jnp.minimum(first, second), 2), member(jnp.maximum(first, second), 3)
    edge = bitsets.only(effect, state.skeleton.shape[1]) & get(target.unknown, cause, 1)
    row = get(state.skeleton, cause) & ~edge
    return rewiring(state, cause, jnp.where((uniform(key, 4) < 0.5) & (first != second), row | edge, row))


def q2_edges(target: SearchSpace, state: SearchState, key: Array) -> Move:
    """Algorithm 3: pick a node, and redraw its unknown edges to each other class at a rate drawn from the Beta."""
    node = below(key, 0, target.nodes)
    own = get(state.slot, node)

    def redraw(rank: Array, row: Array) -> Array:
        later = rank >= get(state.rank, own)
        other = get(state.order, rank + later)
        b1, b2 = get(target.shapes, jnp.minimum(own, other), jnp.maximum(own, other))
        unknown = get(state.members, other) & get(target.unknown, node, later)

        # Pólya's urn has the same law as a Beta rate followed by independent edges, and needs no Gamma draws.
        def draw(neighbour: Array, urn: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            row, hits, total = urn
            hit = uniform(key, 1 + neighbour) * total < hits
            return jnp.where(hit, row | bitsets.only(neighbour, len(row)), row), hits + hit, total + 1

        return bitsets.for_each(unknown, draw, (row & ~unknown, b1, b1 + b2))[0]

    return rewiring(state, node, loop(state.classes - 1, redraw, get(state.skeleton, node)))
