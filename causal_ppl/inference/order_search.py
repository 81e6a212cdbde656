"""Iterated local search over orders of a table's nodes, to find a chain a good place to start.

With many rows, leaving a wrong order means refitting several families at once, which no reversible move does
often. This search refits them greedily. Its reinsertion step is the one of BOSS and FLOP. It draws no samples.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from causal_ppl.inference.compiled import below, fold, get, kernel, loop, pick, put, sealed, uniform
from causal_ppl.inference.edge_moves import FREE, REQUIRED, Graph, Model, with_parents

_NOISE = 1e-6  # Breaks ties between equivalent orders at random; a real improvement is larger.
_FIRST_TEMPERATURE, _COOLING_SHARE = 4.0, 0.8  # in units of the log score; of the rounds


class Ordered(NamedTuple):
    order: Array  # [position] node
    place: Array  # [node] position
    graph: Graph
    total: Array  # the change in penalised score since the call began


class Setting(NamedTuple):
    model: Model
    scale: Array
    penalty: Array  # for each edge


def _refitted(setting: Setting, found: Ordered, node: Array) -> Ordered:
    """Drop the parents that come too late, then flip the best edge into `node` for as long as one helps."""
    earlier = found.place < get(found.place, node)
    free = earlier & (get(setting.model.status, node) == FREE)

    def best_flip(graph: Graph) -> tuple[Array, Array]:
        parents = get(graph.parents, node)
        worth = jnp.where(parents, -1, 1) * (get(graph.gains, node) - setting.penalty)
        worth = jnp.where(parents & ~earlier, jnp.inf, jnp.where(free, worth, 0))
        return jnp.argmax(worth).astype(jnp.int32), worth.max() > _NOISE

    def flip(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        graph, total, flips, other, _ = carry
        had, before = sealed(lambda: (get(graph.parents, node, other), get(graph.scores, node)))
        parents = sealed(lambda: put(get(graph.parents, node), other, ~had))
        graph = with_parents(setting.model, graph, setting.scale, node, parents)
        total += get(graph.scores, node) - before + jnp.where(had, setting.penalty, -setting.penalty)
        return graph, total, flips + 1, *sealed(lambda: best_flip(graph))

    # The bound ends a cycle of flips that rounding alone sustains, as between duplicated columns.
    first: tuple[Any, ...] = (found.graph, found.total, 0, *sealed(lambda: best_flip(found.graph)))
    graph, total, *_ = lax.while_loop(lambda carry: carry[4] & (carry[2] < 4 * len(free)), flip, first)
    return found._replace(graph=graph, total=total)


def _walked(
    key: Array, setting: Setting, found: Ordered, node: Array, goal: Array, best: tuple[Array, Array]
) -> tuple[Ordered, tuple[Array, Array]]:
    """Swap `node` with its neighbour until it reaches `goal` or a required edge. `best` is a (score, position)."""

    def pair(found: Ordered) -> tuple[Array, Array, Array]:
        at = get(found.place, node) - (goal < get(found.place, node))
        return at, get(found.order, at), get(found.order, at + 1)

    def going(carry: tuple[Ordered, tuple[Array, Array]]) -> Array:
        _, first, second = pair(carry[0])
        return (get(carry[0].place, node) != goal) & (get(setting.model.status, second, first) != REQUIRED)

    def swap(carry: tuple[Ordered, tuple[Array, Array]]) -> tuple[Ordered, tuple[Array, Array]]:
        found, best = carry
        at, first, second = sealed(lambda: pair(found))
        found = found._replace(
            order=put(put(found.order, at, second), at + 1, first),
            place=put(put(found.place, second, at), first, at + 1),
        )
        graph = found.graph
        loses, gains = sealed(
            lambda: (get(graph.parents, second, first), get(graph.gains, first, second) > setting.penalty)
        )
        found = loop(1 + gains, lambda i, found: _refitted(setting, found, jnp.where(i, first, second)), found, ~loses)
        score = found.total + _NOISE * uniform(key, at)
        return found, pick(score > best[0], (score, get(found.place, node)), best)

    return lax.while_loop(going, swap, (found, best))


def _kept(wanted: Array, new: Ordered, old: Ordered) -> Ordered:
    """One of the two, with the scratch space of `new`."""
    bare = pick(wanted, *(found._replace(graph=found.graph._replace(work=None)) for found in (new, old)))
    return bare._replace(graph=bare.graph._replace(work=new.graph.work))


def _reinserted(key: Array, setting: Setting, found: Ordered, node: Array, kick: Array) -> Ordered:
    """Try `node` at every position and leave it at the best; or, as a kick, leave it anywhere."""
    size = setting.model.rules.size

    def leg(i: Array, carry: tuple[Ordered, tuple[Array, Array]]) -> tuple[Ordered, tuple[Array, Array]]:
        start = found._replace(graph=found.graph._replace(work=carry[0].graph.work))
        return _walked(fold(key, i), setting, start, node, jnp.where(i == 2, carry[1][1], i * (size - 1)), carry[1])

    stay = (found.total + _NOISE / 2, jnp.where(kick, below(key, 3, size), get(found.place, node)))
    return loop(3, leg, (found, stay), 2 * kick)[0]


@kernel
def improve(found: Ordered, setting: Setting, plan: Array, key: Array) -> Ordered:
    """Rounds `plan[0]` to `plan[1]` of `plan[2]`. The first d each reinsert a node; later ones start by kicking one.

    A round then reinserts the nodes whose edges have changed until none improves. It is undone if it did harm,
    except that early rounds may do a little: a reversed part of the graph is righted only by way of worse orders.
    """
    size = setting.model.rules.size

    def one_round(number: Array, kept: Ordered) -> Ordered:
        round_key = fold(key, number)
        first = jnp.where(number < size, number, below(round_key, 0, size))

        def visit(carry: tuple[Ordered, Array, Array]) -> tuple[Ordered, Array, Array]:
            found, waiting, step = carry
            step_key, nodes = fold(round_key, step + 1), jnp.arange(len(waiting))
            # The kicked node goes last, or it would only be put straight back.
            node = jnp.argmax(waiting * (1 + (nodes != first) + uniform(step_key, nodes + 4))).astype(jnp.int32)
            kick = (step == 0) & (number >= size)
            moved = _reinserted(step_key, setting, found, node, kick)
            changed = moved.graph.parents != found.graph.parents
            touched = (changed.any(0) | changed.any(1)) & (kick | (moved.total > found.total + 10 * _NOISE))
            return moved, put(waiting | touched, node, kick), step + 1

        start = (kept, jnp.arange(len(kept.order)) == first, jnp.int32(0))
        found = lax.while_loop(lambda carry: carry[1].any() & (carry[2] < 2 * size), visit, start)[0]
        temperature = _FIRST_TEMPERATURE * jnp.maximum(1 - number / (_COOLING_SHARE * plan[2]), 0)
        harm = _NOISE - temperature * jnp.log(uniform(fold(round_key, 0), 0))
        return _kept(found.total > kept.total - harm, found, kept)

    return loop(plan[1], one_round, found, plan[0])
