"""Algorithms 1 to 4 of Krajewska (2021): one class move, two edge proposals and one search loop."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from causal_ppl.inference import bitsets
from causal_ppl.inference.compiled import below, fold, get, kernel, loop, put, sealed, uniform
from causal_ppl.inference.families import Families
from causal_ppl.inference.paper_state import NEW, Pair, Place, World, build, earlier, move, place_of, ranks, when

CHUNK = 2048  # The most steps in one call.
TIE = 1e-9  # Scores this close differ by rounding alone.

Proposal = Callable[[World, Pair, Array], tuple[Array, Array]]
"""Picks a node and the set of nodes that it is to be linked to."""


def reassign(world: World, pair: Pair, key: Array) -> tuple[Place, Array, Array]:
    """Algorithm 1: reseat one node by the CRP. Also says if that is a change, and if the evidence allows it."""
    node = get(world.movable, below(key, 0, world.movable_count))
    own = get(pair.slot, node)
    alone = get(pair.size, own) == 1
    # Joining the class of a uniformly drawn other node picks a class in proportion to its size.
    seat = (uniform(key, 1) * (world.nodes - 1 + world.alpha)).astype(jnp.int32)
    new = seat >= world.nodes - 1
    slot = jnp.where(new, NEW, get(pair.slot, seat + (seat >= node)))
    rank = below(key, 2, pair.classes + 1 - alone)
    moves = (world.movable_count > 0) & (slot != own)
    row = jnp.where(new, get(pair.skeleton, node), get(pair.skeleton, node) & ~get(pair.members, slot))

    boundary = jnp.where(new, rank + (alone & (rank > get(pair.rank, own))), get(pair.rank, slot))
    before = earlier(pair, boundary)
    edges = jnp.stack([row & before, row & ~before])
    agrees = (edges & ~get(world.unknown, node) == get(world.present, node)).all()
    return Place(node, slot, rank, row), moves, agrees | ~moves


def q1_edges(world: World, pair: Pair, key: Array) -> tuple[Array, Array]:
    """Algorithm 2: pick two classes and a node of each, and toss a coin for their edge if it is unknown."""
    first = below(key, 0, pair.classes)
    second = (first + 1 + below(key, 1, pair.classes - 1)) % pair.classes

    def member(rank: Array, counter: int) -> Array:
        slot = get(pair.order, rank)
        return bitsets.nth(get(pair.members, slot), below(key, counter, get(pair.size, slot)))

    source, target = member(jnp.minimum(first, second), 2), member(jnp.maximum(first, second), 3)
    edge = bitsets.only(target, pair.skeleton.shape[1]) & get(world.unknown, source, 1)
    row = get(pair.skeleton, source) & ~edge
    return source, jnp.where((uniform(key, 4) < 0.5) & (first != second), row | edge, row)


def q2_edges(world: World, pair: Pair, key: Array) -> tuple[Array, Array]:
    """Algorithm 3: pick a node, and redraw its unknown edges to each other class at a rate drawn from the Beta."""
    node = below(key, 0, world.nodes)
    own = get(pair.slot, node)

    def redraw(rank: Array, row: Array) -> Array:
        later = rank >= get(pair.rank, own)
        other = get(pair.order, rank + later)
        b1, b2 = get(world.shapes, jnp.minimum(own, other), jnp.maximum(own, other))
        unknown = get(pair.members, other) & get(world.unknown, node, later)

        # Pólya's urn has the same law as a Beta rate followed by independent edges, and needs no Gamma draws.
        def draw(neighbour: Array, urn: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            row, hits, total = urn
            hit = uniform(key, 1 + neighbour) * total < hits
            return jnp.where(hit, row | bitsets.only(neighbour, len(row)), row), hits + hit, total + 1

        return bitsets.for_each(unknown, draw, (row & ~unknown, b1, b1 + b2))[0]

    return node, loop(pair.classes - 1, redraw, get(pair.skeleton, node))


class Snapshot(NamedTuple):
    """A pair without its counts: what passes between calls."""

    score: Any
    classes: Any
    skeleton: Any


class Data(NamedTuple):
    """A table's score."""

    families: Families
    scale: Any


class Fit(NamedTuple):
    """A table's log likelihood node by node, with the parents that each term was computed for."""

    parents: Array  # [node, word]
    scores: Array  # [node]
    work: Any


class Chain(NamedTuple):
    pair: Pair
    fit: Fit | None  # None for a relation
    best: Snapshot


def _score(pair: Pair, fit: Fit | None) -> Array:
    return pair.score if fit is None else pair.score + fit.scores.sum()


def _refit(data: Data | None, pair: Pair, fit: Fit | None) -> Fit | None:
    """Score again the nodes whose parents have changed."""
    if data is None or fit is None:
        return None

    def one_class(rank: Array, carry: tuple[Array, Fit]) -> tuple[Array, Fit]:
        before, members = carry[0], get(pair.members, get(pair.order, rank))

        def one_node(node: Array, fit: Fit) -> Fit:
            parents = get(pair.skeleton, node) & before

            def rescore(fit: Fit) -> Fit:
                mask = bitsets.as_mask(parents, len(fit.scores))
                work, score, _ = data.families.toggles(fit.work, node, mask, data.scale)
                return Fit(put(fit.parents, node, parents), put(fit.scores, node, score), work)

            return when((parents != get(fit.parents, node)).any(), rescore, fit)

        return before | members, bitsets.for_each(members, one_node, carry[1])

    return loop(pair.classes, one_class, (jnp.zeros_like(pair.members[0]), fit))[1]


def _kept(accept: Array, proposed: Fit | None, old: Fit | None) -> Fit | None:
    if proposed is None or old is None:
        return None
    parents, scores = (jnp.where(accept, *versions) for versions in zip(proposed[:2], old[:2], strict=True))
    return Fit(parents, scores, proposed.work)


def _step(world: World, data: Data | None, chain: Chain, key: Array, propose: Proposal) -> Chain:
    """One turn of Algorithm 4. The proposal is made in place, and taken back if it is rejected."""

    def look_at_classes(pair: Pair) -> tuple[Any, ...]:
        reseated, moves, allowed = reassign(world, pair, fold(key, 0))
        return reseated, moves, allowed, place_of(pair, reseated.node), pair.score

    def look_at_edges(pair: Pair) -> tuple[Array, Place]:
        node, row = propose(world, pair, fold(key, 1))
        return row, place_of(pair, node)

    reseated, moves, allowed, old_seat, old_prior = sealed(look_at_classes, chain.pair)
    old_score = sealed(_score, chain.pair, chain.fit)

    def attempt(chain: Chain) -> Chain:
        pair = when(moves, lambda p: move(world, p, reseated), chain.pair)
        row, old_wiring = sealed(look_at_edges, pair)
        rewires = (row != old_wiring.row).any()

        def judge(chain: Chain) -> Chain:
            pair = when(rewires, lambda p: move(world, p, old_wiring._replace(row=row)), chain.pair)
            fit = _refit(data, pair, chain.fit)
            score = sealed(_score, pair, fit)
            accept = jnp.log(uniform(key, 2)) < score - old_score
            pair = when(~accept & rewires, lambda p: move(world, p, old_wiring), pair)
            pair = when(~accept & moves, lambda p: move(world, p, old_seat), pair)
            pair = pair._replace(score=jnp.where(accept, pair.score, old_prior))
            record = accept & (score >= chain.best.score - TIE)
            best = when(record, lambda _: Snapshot(score, ranks(pair), pair.skeleton), chain.best)
            return Chain(pair, _kept(accept, fit, chain.fit), best)

        return when(moves | rewires, judge, chain._replace(pair=pair))

    return when(allowed, attempt, chain)


class Batch(NamedTuple):
    """Several chains, since a call costs as much as a thousand steps. Every array starts with the axis [chain]."""

    keys: Any
    now: Snapshot
    best: Snapshot


@kernel
def advance(
    world: World, data: Data | None, batch: Batch, chains: Array, done: Array, steps: Array, *, propose: Proposal
) -> tuple[Array, Batch]:
    """Take `steps` more steps in each of the first `chains` chains, which have taken `done`, and trace the scores."""

    def one_chain(index: Array, carry: tuple[Array, Batch, Any]) -> tuple[Array, Batch, Any]:
        trace, batch, work = carry
        key, now, best = sealed(lambda batch: jax.tree.map(lambda array: get(array, index), batch), batch)
        pair = build(world, now.classes, now.skeleton)
        # No node is its own parent, so none keeps these stand-ins.
        fit = _refit(data, pair, Fit(~jnp.zeros_like(now.skeleton), jnp.zeros(len(now.classes)), work))
        best = best._replace(score=jnp.where(done == 0, _score(pair, fit), best.score))

        def turn(step: Array, carry: tuple[Chain, Array]) -> tuple[Chain, Array]:
            chain = _step(world, data, carry[0], fold(key, done + step), propose)
            return chain, put(carry[1], (index, step), _score(chain.pair, chain.fit))

        (pair, fit, best), trace = loop(steps, turn, (Chain(pair, fit, best), trace))
        reached = Batch(key, Snapshot(_score(pair, fit), ranks(pair), pair.skeleton), best)
        return trace, jax.tree.map(lambda array, row: put(array, index, row), batch, reached), fit and fit.work

    work = None if data is None else data.families.workspace()
    return loop(chains, one_chain, (jnp.zeros((len(batch.keys), CHUNK)), batch, work))[:2]
