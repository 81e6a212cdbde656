"""Moves on a table's graph, with the edge rates integrated out.

Under `SparsePrior` every node is a class of its own, and all forward pairs make up one block.
"""

from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from causal_ppl.inference import blocks as bl
from causal_ppl.inference.blocks import IN, OUT, Blocks, Rules, Seen, Weights
from causal_ppl.inference.class_moves import accepted, choose, keeps_given_order, proposed_order
from causal_ppl.inference.compiled import Index, below, bump, each, fold, get, loop, pick, put, sealed, uniform
from causal_ppl.inference.families import Families, listed
from causal_ppl.inference.special import log, log_gamma
from causal_ppl.model.scores import SCALE_BOUNDS

FORBIDDEN, FREE, REQUIRED = 0, 1, 2
SWAP_SHARE = 0.5  # of the visits to a node


class Target(NamedTuple):
    """The density (prior * likelihood ^ heat) ^ power * exp(-toll * edges). The posterior has 1, 1 and 0."""

    heat: Array
    power: Array
    toll: Array
    sparse: Array  # The classes are single nodes, and all forward pairs make up one block.


class Model(NamedTuple):
    rules: Rules
    families: Families
    status: Array  # [child, parent] FORBIDDEN, FREE or REQUIRED
    scale_inferred: Array
    target: Target


class Graph(NamedTuple):
    parents: Array  # [child, parent] bool
    scores: Array  # [child]
    gains: Array  # [child, parent] see `families`
    work: Any


class State(NamedTuple):
    blocks: Blocks
    weights: Weights
    graph: Graph
    edges: Array
    scale: Array


def column(matrix: Array, node: Array) -> Array:
    return sealed(lambda matrix, node: lax.dynamic_index_in_dim(matrix, node, 1, keepdims=False), matrix, node)


def links_of(blocks: Blocks, z: Array, children: Array, parents: Array) -> Array:
    links = jnp.zeros((len(blocks.order), 2, 2), jnp.int32)
    links = each(children, lambda other, links: bump(links, (get(z, other), OUT, 0), 1), links)
    return each(parents, lambda other, links: bump(links, (get(z, other), IN, 0), 1), links)


def with_parents(model: Model, graph: Graph, scale: Array, node: Array, parents: Array) -> Graph:
    work, score, gains = model.families.toggles(graph.work, node, parents, scale)
    return Graph(put(graph.parents, node, parents), put(graph.scores, node, score), put(graph.gains, node, gains), work)


def all_pairs(model: Model) -> Array:
    return model.rules.size.astype(jnp.int64) * (model.rules.size - 1) // 2


def one_block(model: Model, weights: Weights, edges: Array) -> Array:
    """log P(G | order) under `SparsePrior`."""
    counts = Seen(edges.astype(jnp.int64), all_pairs(model) - edges, all_pairs(model))
    return bl.block_change(model.rules, weights._replace(tabled=jnp.int32(0)), 0, 0, Seen.none(), counts)


def log_prior(model: Model, weights: Weights, blocks: Blocks, edges: Array) -> Array:
    def sparse() -> Array:
        return one_block(model, weights, edges) - log_gamma(model.rules.size.astype(float) + 1)

    return lax.cond(model.target.sparse, sparse, lambda: bl.log_prior(model.rules, weights, blocks))


def prior_odds(model: Model, state: State, a: Array, b: Array, present: Index, pairs: Index) -> Array:
    """The odds of an edge from slot a to slot b, once the block has `present` more edges and `pairs` more pairs."""
    block, sparse = bl.observed(model.rules, state.blocks, a, b), model.target.sparse
    b1, b2 = bl.shape(model.rules, state.weights, a, b)
    present = jnp.where(sparse, state.edges, block.present) + present
    return (b1 + present) / (b2 + jnp.where(sparse, all_pairs(model), block.pairs) + pairs - present)


def edge_logit(target: Target, odds: Array, gain: Array | float) -> Array:
    return target.power * (log(odds) + target.heat * gain) - target.toll


def _counted(state: State, a: Array, b: Array, change: Array) -> State:
    counts = bump(state.blocks.counts, (a, b, 0), change)
    return state._replace(blocks=state.blocks._replace(counts=counts), edges=state.edges + change)


def _set_edge(model: Model, state: State, parent: Array, node: Array, present: Array) -> State:
    mask = sealed(lambda parents: put(get(parents, node), parent, present), state.graph.parents)
    state = _counted(state, get(state.blocks.z, parent), get(state.blocks.z, node), 2 * present.astype(jnp.int32) - 1)
    return state._replace(graph=with_parents(model, state.graph, state.scale, node, mask))


def redraw_parents(key: Array, model: Model, state: State, node: Array, rank: Array) -> State:
    """Gibbs steps on each possible edge into `node`; then one parent gives way to any candidate, itself included."""
    z = state.blocks.z
    candidates, count = listed((rank[z] < get(rank, get(z, node))) & (get(model.status, node) == FREE))

    def logit(state: State, parent: Array) -> Array:
        had = get(state.graph.parents, node, parent).astype(jnp.int32)
        odds = prior_odds(model, state, get(z, parent), get(z, node), -had, -1)
        return edge_logit(model.target, odds, get(state.graph.gains, node, parent))

    def gibbs(state: State, start: Array) -> tuple[Array, Array]:
        """The first candidate from `start` on whose Gibbs step changes its edge."""

        def unchanged(i: Array) -> Array:
            parent = get(candidates, i)
            drawn = uniform(key, i) * (1 + jnp.exp(-logit(state, parent))) < 1
            return (i < count) & (drawn == get(state.graph.parents, node, parent))

        stop = lax.while_loop(unchanged, lambda i: i + 1, start)
        return stop, stop < count

    def remove(state: State, _: Array) -> tuple[Array, Array]:
        held, number = listed(get(state.graph.parents, node)[candidates] & (jnp.arange(len(z)) < count))
        return get(held, below(key, len(z), number)), (number > 0) & (uniform(key, len(z) + 1) < SWAP_SHARE)

    def replace(state: State, _: Array) -> tuple[Array, Array]:
        def weigh(i: Array, scores: Array) -> Array:
            parent = get(candidates, i)
            return put(scores, i, jnp.where(get(state.graph.parents, node, parent), -jnp.inf, logit(state, parent)))

        return choose(fold(key, len(z) + 2), loop(count, weigh, jnp.zeros(len(z))), count)[0], jnp.bool(True)

    # One loop serves the three stages, so that the score is compiled once. Each turn flips at most one edge.
    def turn(carry: tuple[State, Array, Array]) -> tuple[State, Array, Array]:
        state, stage, start = carry
        at, flip = lax.switch(stage, [partial(find, state) for find in (gibbs, remove, replace)], start)
        parent = get(candidates, at)
        present = ~sealed(get, state.graph.parents, node, parent)
        state = loop(flip, lambda _, state: _set_edge(model, state, parent, node, present), state)
        return state, stage + jnp.where(stage == 0, ~flip, 2 - flip).astype(jnp.int32), at + 1

    return lax.while_loop(lambda carry: carry[1] < 3, turn, (state, jnp.int32(0), jnp.int32(0)))[0]


def _proposed_scale(key: Array, model: Model, state: State) -> tuple[Array, Array]:
    """A new BGe scale, and the log Jacobian of a random walk in sqrt(log(upper bound / scale)).

    That has a posterior deviation of the order of 1 / sqrt(edges + 1.5 nodes), at the bound and away from it alike.
    """
    depth = jnp.sqrt(jnp.abs(jnp.log(SCALE_BOUNDS[1] / state.scale)))
    stride = (2 * uniform(key, 4) - 1) * 1.8 / jnp.sqrt(state.edges + 1.5 * model.rules.size.astype(float))
    return SCALE_BOUNDS[1] * jnp.exp(-((depth + stride) ** 2)), jnp.log(jnp.abs(1 + stride / depth))


def redraw_globally(key: Array, model: Model, state: State, rescale: Array) -> State:
    """Propose a new BGe scale; or move one class in the order, reversing the edges that it then contradicts."""
    blocks, graph, target = state.blocks, state.graph, model.target
    order = proposed_order(key, blocks)
    mirrored = uniform(key, 3) < 0.1
    slots = jnp.arange(len(order), dtype=jnp.int32)
    order = jnp.where(mirrored, blocks.order[jnp.where(slots < blocks.used, blocks.used - 1 - slots, slots)], order)
    order = jnp.where(rescale, blocks.order, order)
    rank = bl.ranks(blocks._replace(order=order))
    parents = (graph.parents | graph.parents.T) & (rank[blocks.z] < rank[blocks.z][:, None])
    counts = (blocks.counts + blocks.counts.transpose(1, 0, 2)) * (rank[:, None] < rank)[..., None]
    moved = blocks._replace(order=order, counts=counts)
    scale, jacobian = pick(rescale, _proposed_scale(key, model, state), (state.scale, 0.0))
    allowed = keeps_given_order(model.rules, order, blocks.used)
    allowed &= jnp.all(jnp.where(parents, model.status != FORBIDDEN, model.status != REQUIRED))
    allowed &= ~rescale | (scale > SCALE_BOUNDS[0])
    changed, count = listed(
        (jnp.arange(len(parents)) < model.rules.size) & (rescale | (parents != graph.parents).any(1))
    )

    def rescore(i: Array, graph: Graph) -> Graph:
        return with_parents(model, graph, scale, get(changed, i), get(parents, get(changed, i)))

    new = loop(count * allowed, rescore, graph)
    priors = loop(2, lambda i, total: log_prior(model, state.weights, pick(i, moved, blocks), state.edges) - total, 0.0)
    gain = target.power * (priors + target.heat * (new.scores - graph.scores).sum())
    take = allowed & accepted(fold(key, 5), gain + jacobian)
    graph = pick(take, new._replace(work=None), graph._replace(work=None))._replace(work=new.work)
    return state._replace(blocks=pick(take, moved, blocks), graph=graph, scale=jnp.where(take, scale, state.scale))
