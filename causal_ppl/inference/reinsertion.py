"""The move that takes a node out of a table's graph and puts it back elsewhere, with new edges.

Option 2i + 1 is class i, and option 2i a new class before it; a node's `level` is the option of its class. Given
the rates, the edges to a node's children are independent, so they can be summed out of the choice of an option and
drawn afterwards. The proposal does that with each block's mean rate, and a Metropolis-Hastings test corrects it.

The move comes in two forms. One keeps the node's parents. The other, a jump, prefers options just beyond one of
its neighbours and redraws its parents too, by one Gibbs scan: this is what reverses an edge.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from causal_ppl.inference import blocks as bl
from causal_ppl.inference import class_moves
from causal_ppl.inference.class_moves import choose
from causal_ppl.inference.compiled import below, bump, each, fold, get, loop, pick, put, sealed, uniform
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
from causal_ppl.inference.special import exp, log

# A scan that changes more edges than this is all but sure to be rejected, so it is given up. The rule holds in
# both directions, which keeps the move reversible, and it limits one proposal, not a node's parents.
MOST_FLIPS = 6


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


class _Scan(NamedTuple):
    work: Any
    place: Placement
    chance: Array  # log probability of the decisions so far
    done: Array  # candidates decided
    stale: Array  # The parents have changed since they were scored.
    flips: Array


class _Attempt(NamedTuple):
    stage: Array
    work: Any
    place: Placement
    weights: Array  # [option]
    ceiling: Array  # what the old placement is worth before the way back is priced
    ratio: Array


STAY, FORTH, BACK = 0, 1, 2


def _slot(scene: Scene, option: Array) -> Array:
    blocks = scene.state.blocks
    return get(blocks.order, jnp.where(option & 1, option >> 1, blocks.used))


def _odds(scene: Scene, a: Array, b: Array) -> Array:
    return prior_odds(scene.model, scene.state, a, b, 0, -(scene.model.rules.size - 1) * scene.model.target.sparse)


def _odds_by_node(scene: Scene, option: Array) -> Array:
    """[node] the mean odds of the edge between each node and the one placed at `option`."""
    own, blocks = _slot(scene, option), scene.state.blocks

    def fill(i: Array, odds: Array) -> Array:
        other, later = get(blocks.order, i), 2 * i + 1 > option
        return put(odds, other, _odds(scene, jnp.where(later, own, other), jnp.where(later, other, own)))

    start = jnp.full(len(blocks.order), _odds(scene, own, own))
    return loop(blocks.used * ~scene.model.target.sparse, fill, start)[blocks.z]


def _joining(scene: Scene, option: Array) -> Array:
    blocks = scene.state.blocks
    gain = bl.joining(scene.model.rules, scene.state.weights, get(blocks.sizes, _slot(scene, option)), blocks.used)
    return jnp.where(scene.model.target.sparse, jnp.where(option & 1, -jnp.inf, 0), gain)


def _informed(scene: Scene, parents: Array) -> Array:
    """[option] log weights with the parents kept and the children summed out."""
    model, blocks, level = scene.model, scene.state.blocks, scene.level
    size, options = model.rules.size, 2 * blocks.used + 1
    # With r the rate and w = exp(pull), a later node weighs 1 - r + r w. Here that is divided by 1 + w.
    logit = jnp.where(scene.as_child == FREE, model.target.heat * scene.pull - model.target.toll, 0)
    logit = jnp.clip(logit + 300.0 * (scene.as_child - FREE), -300, 300)
    off, on = sealed(lambda logit: (1 / (1 + exp(logit)), 1 / (1 + exp(-logit))), logit)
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
    steps = _by_level(scene, present, log(off * jnp.where(parents, odds, 1) / (1 + odds)) - later)
    scores = _running(steps, options, later.sum())
    scores = loop(blocks.used * ~model.target.sparse, weigh, scores, least >> 1)
    return loop(options, lambda s, w: put(w, s, jnp.where(s < least, -jnp.inf, get(w, s) + _joining(scene, s))), scores)


def _by_level(scene: Scene, mask: Array, values: Array) -> Array:
    sums = jnp.zeros(2 * len(scene.state.blocks.order) + 1)
    return each(mask, lambda other, sums: bump(sums, get(scene.level, other), get(values, other)), sums)


def _running(steps: Array, count: Array, start: Array) -> Array:
    def add(s: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        total = carry[1] + get(steps, s)
        return put(carry[0], s, total), total

    return loop(count, add, (jnp.zeros_like(steps), start))[0]


def _jumping(scene: Scene, place: Placement) -> Array:
    """[option] log weights that favour contradicting exactly one of the node's edges."""
    options = 2 * scene.state.blocks.used + 1
    parents, children = (_by_level(scene, mask, jnp.ones(1)) for mask in (place.parents, place.children))
    crossed = _running(children - parents, options, place.parents.sum().astype(float)) + parents
    closeness = jnp.where(crossed == 0, -2.0, 1 - crossed)
    odd = (jnp.arange(len(crossed)) & 1) == 1
    # New classes are seldom accepted unless there are many classes already.
    share = jnp.where(odd, 0, log((scene.state.blocks.used + 1.0) / scene.model.rules.size.astype(float)) - 0.7)
    return closeness + jnp.where(scene.model.target.sparse, jnp.where(odd, -jnp.inf, 0), share)


def _option_weights(scene: Scene, place: Placement, jump: Array) -> Array:
    return lax.cond(jump, lambda: _jumping(scene, place), lambda: _informed(scene, place.parents))


def _scanned(
    key: Array, scene: Scene, work: Any, source: Placement, goal: Placement, forced: Array
) -> tuple[Any, Placement, Array]:
    """Redraw the parents for `goal.option`, starting from those of `source`; and the log probability of the outcome.

    Candidates that the source could not have come first, so that a reversed edge is in place before the rest react
    to it. With `forced`, the outcome is `goal.parents`. A scan that is given up has the probability NaN.
    """
    model, level, node = scene.model, scene.level, scene.node
    size, odds = len(level), _odds_by_node(scene, goal.option)
    legal = (level < goal.option) & (get(model.status, node) == FREE)
    turn = (jnp.arange(size, dtype=jnp.int32) + below(key, 0, size)) % size
    queue, count = listed(
        jnp.concatenate([(legal & (level >= source.option))[turn], (legal & (level < source.option))[turn]])
    )
    base = edge_logit(model.target, odds, 0.0)

    def stretch(scan: _Scan) -> _Scan:
        """Bring the score up to date, then go on until an edge changes."""
        place = scan.place
        work, score, gains = loop(
            scan.stale,
            lambda _, found: model.families.toggles(found[0], node, place.parents, scene.state.scale),
            (scan.work, place.score, place.gains),
        )
        weights = sealed(lambda: exp(base + model.target.power * model.target.heat * gains))

        def decide(step: tuple[Array, Array, Array, Array]) -> tuple[Array, Array, Array, Array]:
            i, chance = step[:2]
            other = get(turn, get(queue, i) % size)
            weight = get(weights, other)
            drawn = jnp.where(forced, get(goal.parents, other), uniform(key, i + 1) * (1 + weight) < weight)
            return (
                i + 1,
                chance * (jnp.where(drawn, weight, 1) / (1 + weight)),
                other,
                drawn != get(place.parents, other),
            )

        first = (scan.done, jnp.ones(()), jnp.int32(0), jnp.bool(False))
        done, factor, other, stale = lax.while_loop(lambda step: (step[0] < count) & ~step[3], decide, first)
        place = place._replace(parents=place.parents ^ (stale & (jnp.arange(size) == other)), score=score, gains=gains)
        return _Scan(work, place, scan.chance + jnp.log(factor), done, stale, scan.flips + stale)

    kept = source.parents & (level < goal.option)
    place = goal._replace(parents=kept, score=source.score, gains=source.gains)
    first = _Scan(work, place, jnp.zeros(()), jnp.int32(0), (kept != source.parents).any(), jnp.int32(0))
    scan = lax.while_loop(lambda scan: ((scan.done < count) | scan.stale) & (scan.flips <= MOST_FLIPS), stretch, first)
    return scan.work, scan.place, jnp.where(scan.flips <= MOST_FLIPS, scan.chance, jnp.nan)


def _child_logits(scene: Scene, option: Array) -> Array:
    logits = edge_logit(scene.model.target, _odds_by_node(scene, option), scene.pull)
    logits = jnp.where(scene.as_child == REQUIRED, jnp.inf, logits)
    return jnp.where((scene.level > option) & (scene.as_child != FORBIDDEN), logits, -jnp.inf)


def _worth(scene: Scene, place: Placement, logits: Array) -> Array:
    """The log target of a placement, up to a constant, less the log probability of proposing its children."""
    model, state, target = scene.model, scene.state, scene.model.target
    degree = place.parents.sum(dtype=jnp.int32) + place.children.sum(dtype=jnp.int32)

    def blockwise() -> Array:
        links = links_of(state.blocks, state.blocks.z, place.children, place.parents)
        context = class_moves.Context(model.rules, state.weights, target.power, lambda z, node: links)
        return class_moves.meetings(context, state.blocks, links, place.option)

    prior = lax.cond(target.sparse, lambda: one_block(model, state.weights, state.edges + degree), blockwise)
    prior += jnp.where(get(model.rules.known, scene.node) < 0, _joining(scene, place.option), 0)
    data = place.score + jnp.sum(jnp.where(place.children, scene.pull, 0))
    against = jnp.where(place.children, -logits, logits)
    surprise = jnp.sum(jnp.maximum(against, 0) + log(1 + exp(-jnp.abs(against))))
    lacking = ((scene.as_child == REQUIRED) & ~place.children) | (
        (get(model.status, scene.node) == REQUIRED) & ~place.parents
    )
    return jnp.where(
        lacking.any(), -jnp.inf, target.power * (prior + target.heat * data) - target.toll * degree + surprise
    )


def _tallied(model: Model, state: State, node: Array, slot: Array, place: Placement, sign: int) -> State:
    links = links_of(state.blocks, state.blocks.z, place.children, place.parents)
    degree = place.parents.sum(dtype=jnp.int32) + place.children.sum(dtype=jnp.int32)
    return state._replace(blocks=bl.tally(state.blocks, node, slot, links, sign), edges=state.edges + sign * degree)


def _decided(key: Array, scene: Scene, old: Placement, jump: Array) -> tuple[Any, Placement]:
    """One Metropolis-Hastings step from `old`. Its three stages share one loop, so that they are compiled once."""
    free, options = get(scene.model.rules.known, scene.node) < 0, 2 * scene.state.blocks.used + 1
    threshold = log(uniform(key, 3))

    def stage(attempt: _Attempt) -> _Attempt:
        source, forth, moves = attempt.place, attempt.stage == FORTH, attempt.stage != STAY
        weigh = free & (forth | (moves & jump))
        weights = lax.cond(weigh, lambda: _option_weights(scene, source, jump), lambda: attempt.weights)
        option, total = choose(fold(key, 0), weights, options * moves)
        goal = old._replace(option=jnp.where(forth & free, option, old.option))
        work, goal, chance = loop(
            jump & moves,
            lambda _, found: _scanned(fold(key, 1), scene, found[0], source, goal, ~forth),
            (attempt.work, goal, jnp.zeros(())),
        )
        logits = _child_logits(scene, goal.option)
        drawn = uniform(fold(key, 2), jnp.arange(len(logits))) * (1 + exp(-logits)) < 1
        goal = goal._replace(children=jnp.where(forth, drawn & (logits > -jnp.inf), old.children))
        worth = _worth(scene, goal, logits) - chance - jnp.where(free & moves, get(weights, goal.option) - total, 0)
        ceiling, ratio = jnp.where(moves, attempt.ceiling, worth), jnp.where(forth, worth, attempt.ratio - worth)
        return _Attempt(attempt.stage + 1, work, pick(forth, goal, source), weights, ceiling, ratio)

    def unfinished(attempt: _Attempt) -> Array:
        """The way back has a probability of at most 1, so it is skipped when even that would not be enough."""
        new = attempt.place
        same = (new.option == old.option) & jnp.all((new.parents == old.parents) & (new.children == old.children))
        return (attempt.stage < BACK) | (
            (attempt.stage == BACK) & ~same & (threshold < attempt.ratio - attempt.ceiling)
        )

    blank = jnp.zeros(2 * len(scene.state.blocks.order) + 1)
    first = jnp.where(jump, jnp.int32(STAY), FORTH)
    last = lax.while_loop(
        unfinished, stage, _Attempt(first, scene.state.graph.work, old, blank, jnp.array(-jnp.inf), jnp.array(0.0))
    )
    return last.work, sealed(pick, (last.stage > BACK) & (threshold < last.ratio), last.place, old)


def reinsert(key: Array, model: Model, state: State, node: Array, jump: Array) -> State:
    graph, slot = state.graph, sealed(get, state.blocks.z, node)
    free, at = get(model.rules.known, node) < 0, bl.position(state.blocks, slot)
    alone = free & (sealed(get, state.blocks.sizes, slot) == 1)
    parents, score, gains = sealed(lambda: [get(array, node) for array in graph[:3]])
    old = Placement(2 * at + 1 - alone, parents, column(graph.parents, node), score, gains)
    state = _tallied(model, state, node, slot, old, -1)
    state = state._replace(blocks=bl.closed(state.blocks, at, alone))
    level = 2 * bl.ranks(state.blocks)[state.blocks.z] + 1
    scene = Scene(model, state, node, level, column(graph.gains, node), column(model.status, node))
    work, new = _decided(key, scene, old, jump & free)

    state = state._replace(blocks=bl.opened(state.blocks, new.option >> 1, (new.option & 1) == 0))
    state = _tallied(model, state, node, get(state.blocks.order, new.option >> 1), new, 1)
    graph = Graph(
        put(graph.parents, node, new.parents),
        put(graph.scores, node, new.score),
        put(graph.gains, node, new.gains),
        work,
    )

    def rescore(child: Array, graph: Graph) -> Graph:
        parents = sealed(lambda: put(get(graph.parents, child), node, get(new.children, child)))
        return with_parents(model, graph, state.scale, child, parents)

    return state._replace(graph=each(new.children != old.children, rescore, graph))
