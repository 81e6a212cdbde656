"""The move that takes a node out of a table's graph and puts it back elsewhere, with new edges.

Option 2i + 1 is class i, and option 2i a new class before it; a node's `level` is the option of its class. Given
the rates, the edges to a node's children are independent, so they can be summed out of the choice of an option and
drawn afterwards. The proposal does that with each block's mean rate, and a Metropolis-Hastings test corrects it.

The move comes in two forms. One keeps the node's parents. The other, a jump, prefers options just beyond one of
its neighbours and redraws its parents too, by one Gibbs scan: this is what reverses an edge.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from causal_ppl.inference import blocks as bl
from causal_ppl.inference import class_moves
from causal_ppl.inference.class_moves import accepted, choose, pick
from causal_ppl.inference.compiled import below, fold, get, loop, put, sealed, uniform
from causal_ppl.inference.edge_moves import (
    FORBIDDEN,
    FREE,
    REQUIRED,
    Graph,
    Model,
    State,
    column,
    edge_logit,
    links_of,
    one_block,
    prior_odds,
    with_parents,
)
from causal_ppl.inference.families import listed
from causal_ppl.inference.special import log


class Placement(NamedTuple):
    option: Array
    parents: Array
    children: Array
    score: Array
    gains: Array


class Scene(NamedTuple):
    """The model without the node, which both directions of the move see alike."""

    model: Model
    state: State
    node: Array
    level: Array  # [node]
    pull: Array  # [node] what each other node's score gains by being the node's child
    as_child: Array  # [node] the status of those edges


def _slot(scene: Scene, option: Array) -> Array:
    blocks = scene.state.blocks
    return get(blocks.order, jnp.where(option & 1, option >> 1, blocks.count))


def _odds(scene: Scene, a: Array, b: Array) -> Array:
    return prior_odds(scene.model, scene.state, a, b, 0, -(scene.model.rules.size - 1) * scene.model.target.sparse)


def _odds_by_node(scene: Scene, option: Array) -> Array:
    """[node] the mean odds of the edge between each node and the one placed at `option`."""
    own, blocks = _slot(scene, option), scene.state.blocks

    def fill(i: Array, odds: Array) -> Array:
        other, later = get(blocks.order, i), 2 * i + 1 > option
        return put(odds, other, _odds(scene, jnp.where(later, own, other), jnp.where(later, other, own)))

    start = jnp.full(len(blocks.order), _odds(scene, own, own))
    return loop(blocks.count * ~scene.model.target.sparse, fill, start)[blocks.z]


def _joining(scene: Scene, option: Array) -> Array:
    blocks = scene.state.blocks
    gain = bl.joining(scene.model.rules, scene.state.weights, get(blocks.sizes, _slot(scene, option)), blocks.count)
    return jnp.where(scene.model.target.sparse, jnp.where(option & 1, -jnp.inf, 0), gain)


def _informed(scene: Scene, parents: Array) -> Array:
    """[option] log weights with the parents kept and the children summed out."""
    model, blocks, level = scene.model, scene.state.blocks, scene.level
    size, options = model.rules.size, 2 * blocks.count + 1
    # With r the rate and w = exp(pull), a later node weighs 1 - r + r w. Here that is divided by 1 + w.
    logit = jnp.where(scene.as_child == FREE, model.target.heat * scene.pull - model.target.toll, 0)
    logit = jnp.clip(logit + 300.0 * (scene.as_child - FREE), -300, 300)
    off, on = sealed(lambda logit: (1 / (1 + jnp.exp(logit)), 1 / (1 + jnp.exp(-logit))), logit)
    least = jnp.max(jnp.where(parents, level, -1)) + 1

    def weigh(i: Array, scores: Array) -> Array:
        option = 2 * i + 1
        odds = _odds_by_node(scene, option)
        factor = jnp.where(level > option, off + odds * on, off * jnp.where(parents, odds, 1))
        factor = jnp.where(level == option, off, factor / (1 + odds))
        return put(scores, option, jnp.sum(jnp.where(present, log(factor), 0)))

    present = (jnp.arange(len(level)) < size) & (jnp.arange(len(level)) != scene.node)
    # A new class has the same rate with every class, so each gap differs from the last by one class's nodes.
    odds = _odds(scene, _slot(scene, jnp.int32(0)), _slot(scene, jnp.int32(0)))
    later = jnp.where(present, log((off + odds * on) / (1 + odds)), 0)
    passed = jnp.where(present, log(off * jnp.where(parents, odds, 1) / (1 + odds)), 0) - later
    steps = _by_level(scene, passed)
    scores = _running(steps, options, later.sum())
    scores = loop(blocks.count * ~model.target.sparse, weigh, scores, least >> 1)
    return loop(options, lambda s, w: put(w, s, jnp.where(s < least, -jnp.inf, get(w, s) + _joining(scene, s))), scores)


def _by_level(scene: Scene, values: Array) -> Array:
    def add(other: Array, sums: Array) -> Array:
        return put(sums, get(scene.level, other), get(sums, get(scene.level, other)) + get(values, other))

    return loop(scene.model.rules.size, add, jnp.zeros(2 * len(scene.state.blocks.order) + 1))


def _running(steps: Array, count: Array, start: Array) -> Array:
    def add(s: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        total = carry[1] + get(steps, s)
        return put(carry[0], s, total), total

    return loop(count, add, (jnp.zeros_like(steps), start))[0]


def _jumping(scene: Scene, place: Placement) -> Array:
    """[option] log weights that favour contradicting exactly one of the node's edges."""
    options = 2 * scene.state.blocks.count + 1
    parents, children = (_by_level(scene, mask.astype(float)) for mask in (place.parents, place.children))
    crossed = _running(children - parents, options, place.parents.sum().astype(float)) + parents
    closeness = jnp.where(crossed == 0, -2.0, -0.7 * (crossed - 1))
    odd = (jnp.arange(len(crossed)) & 1) == 1
    # New classes are seldom accepted unless there are many classes already.
    share = jnp.where(odd, 0, log((scene.state.blocks.count + 1.0) / scene.model.rules.size.astype(float)) - 0.7)
    return closeness + jnp.where(scene.model.target.sparse, jnp.where(odd, -jnp.inf, 0), share)


def _option_weights(scene: Scene, place: Placement, jump: Array) -> Array:
    return lax.cond(jump, lambda: _jumping(scene, place), lambda: _informed(scene, place.parents))


def _scanned(
    key: Array, scene: Scene, work: Array, source: Placement, goal: Placement, forced: Array
) -> tuple[Array, Placement, Array]:
    """Redraw the parents for `goal.option`, starting from those of `source`; and the log probability of the outcome.

    Candidates that the source could not have come first, so that a reversed edge is in place before the rest react
    to it. With `forced`, the outcome is `goal.parents`.
    """
    model, level, node = scene.model, scene.level, scene.node
    size, odds = len(level), _odds_by_node(scene, goal.option)
    legal = (level < goal.option) & (get(model.status, node) == FREE)
    turn = (jnp.arange(size, dtype=jnp.int32) + below(key, 0, size)) % size
    queue, count = listed(
        jnp.concatenate([(legal & (level >= source.option))[turn], (legal & (level < source.option))[turn]])
    )
    base = edge_logit(model.target, odds, 0.0)

    def stretch(carry: tuple[Array, Placement, Array, Array, Array]) -> tuple[Array, Placement, Array, Array, Array]:
        """Bring the score up to date, then go on until an edge changes."""
        work, place, chance, start, stale = carry
        work, score, gains = loop(
            stale,
            lambda _, found: model.families.toggles(found[0], node, place.parents, scene.state.scale),
            (work, place.score, place.gains),
        )

        def decide(step: tuple[Array, Array, Array, Array]) -> tuple[Array, Array, Array, Array]:
            i, chance = step[:2]
            other = get(turn, get(queue, i) % size)
            weight = jnp.exp(
                jnp.minimum(get(base, other) + model.target.power * model.target.heat * get(gains, other), 300)
            )
            drawn = jnp.where(forced, get(goal.parents, other), uniform(key, i + 1) * (1 + weight) < weight)
            return i + 1, chance * jnp.where(drawn, weight, 1) / (1 + weight), other, drawn != get(place.parents, other)

        first = (start, jnp.ones(()), jnp.int32(0), jnp.bool(False))
        start, factor, other, stale = lax.while_loop(lambda step: (step[0] < count) & ~step[3], decide, first)
        parents = place.parents ^ (stale & (jnp.arange(size) == other))
        return work, place._replace(parents=parents, score=score, gains=gains), chance + jnp.log(factor), start, stale

    kept = source.parents & (level < goal.option)
    place = goal._replace(parents=kept, score=source.score, gains=source.gains)
    first = (work, place, jnp.zeros(()), jnp.int32(0), (kept != source.parents).any())
    return lax.while_loop(lambda carry: (carry[3] < count) | carry[4], stretch, first)[:3]


def _child_logits(scene: Scene, option: Array) -> Array:
    logits = edge_logit(scene.model.target, _odds_by_node(scene, option), scene.pull)
    logits = jnp.where(scene.as_child == REQUIRED, jnp.inf, logits)
    return jnp.where((scene.level > option) & (scene.as_child != FORBIDDEN), logits, -jnp.inf)


def _worth(scene: Scene, place: Placement, logits: Array) -> Array:
    """The log target of a placement, up to a constant, less the log probability of proposing its children."""
    model, state, target = scene.model, scene.state, scene.model.target
    degree = place.parents.sum(dtype=jnp.int32) + place.children.sum(dtype=jnp.int32)

    def blockwise() -> Array:
        links = links_of(state.blocks, state.blocks.z, model.rules.size, place.children, place.parents)
        context = class_moves.Context(model.rules, state.weights, target.power, lambda z, node: links)
        return class_moves.meetings(context, state.blocks, links, place.option)

    prior = lax.cond(target.sparse, lambda: one_block(model, state.weights, state.edges + degree), blockwise)
    prior += jnp.where(get(model.rules.known, scene.node) < 0, _joining(scene, place.option), 0)
    data = place.score + jnp.sum(jnp.where(place.children, scene.pull, 0))
    against = jnp.where(place.children, -logits, logits)
    surprise = jnp.sum(jnp.maximum(against, 0) + log(1 + jnp.exp(-jnp.abs(against))))
    lacking = ((scene.as_child == REQUIRED) & ~place.children) | (
        (get(model.status, scene.node) == REQUIRED) & ~place.parents
    )
    return jnp.where(
        lacking.any(), -jnp.inf, target.power * (prior + target.heat * data) - target.toll * degree + surprise
    )


def _tallied(model: Model, state: State, node: Array, slot: Array, place: Placement, sign: int) -> State:
    links = links_of(state.blocks, state.blocks.z, model.rules.size, place.children, place.parents)
    degree = place.parents.sum(dtype=jnp.int32) + place.children.sum(dtype=jnp.int32)
    return state._replace(blocks=bl.tally(state.blocks, node, slot, links, sign), edges=state.edges + sign * degree)


def reinsert(key: Array, model: Model, state: State, node: Array, jump: Array) -> State:
    graph, slot = state.graph, sealed(get, state.blocks.z, node)
    free, at = get(model.rules.known, node) < 0, bl.position(state.blocks, slot)
    alone = sealed(get, state.blocks.sizes, slot) == 1
    row = sealed(lambda *arrays: [get(array, node) for array in arrays], graph.parents, graph.scores, graph.gains)
    old = Placement(2 * at + 1 - (alone & free), row[0], column(graph.parents, node), row[1], row[2])
    state = _tallied(model, state, node, slot, old, -1)
    state = state._replace(blocks=bl.closed(state.blocks, at, alone & free))
    level = 2 * bl.ranks(state.blocks)[state.blocks.z] + 1
    scene = Scene(model, state, node, level, column(graph.gains, node), column(model.status, node))
    options, jump = 2 * state.blocks.count + 1, jump & free

    def leg(back: Array, carry: tuple[Array, Placement, Array, Array]) -> tuple[Array, Placement, Array, Array]:
        """First propose a placement from the old one; then find how likely the way back is."""
        work, source, weights, ratio = carry
        back, moving = back == 1, free & (jump | (back == 0))
        weights = lax.cond(moving, lambda: _option_weights(scene, source, jump), lambda: weights)
        option, total = choose(fold(key, 0), weights, options)
        goal = old._replace(option=jnp.where(back | ~free, old.option, option))
        work, goal, chance = loop(
            jump,
            lambda _, found: _scanned(fold(key, 1), scene, found[0], source, goal, back),
            (work, goal, jnp.zeros(())),
        )
        logits = _child_logits(scene, goal.option)
        drawn = uniform(fold(key, 2), jnp.arange(len(level))) * (1 + jnp.exp(-logits)) < 1
        goal = goal._replace(children=jnp.where(back, old.children, drawn))
        worth = _worth(scene, goal, logits) - chance - jnp.where(free, get(weights, goal.option) - total, 0)
        return work, pick(back, source, goal), weights, ratio + jnp.where(back, -worth, worth)

    blank = jnp.zeros(2 * len(state.blocks.order) + 1)
    work, new, _, ratio = loop(2, leg, (graph.work, old, blank, jnp.zeros(())))
    place = sealed(pick, accepted(fold(key, 3), ratio), new, old)

    state = state._replace(blocks=bl.opened(state.blocks, place.option >> 1, (place.option & 1) == 0))
    state = _tallied(model, state, node, get(state.blocks.order, place.option >> 1), place, 1)
    graph = Graph(
        put(graph.parents, node, place.parents),
        put(graph.scores, node, place.score),
        put(graph.gains, node, place.gains),
        work,
    )
    changed, count = listed(place.children != old.children)

    def rescore(i: Array, graph: Graph) -> Graph:
        child = get(changed, i)
        parents = sealed(lambda parents: put(get(parents, child), node, get(place.children, child)), graph.parents)
        return with_parents(model, graph, state.scale, child, parents)

    return state._replace(graph=loop(count, rescore, graph))
