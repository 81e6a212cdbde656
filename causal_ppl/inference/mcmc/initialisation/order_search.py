"""Iterated local search over orders of a table's nodes, to find a chain a good place to start.

With many rows, leaving a wrong order means refitting several families at once, which no reversible move does
often. This search refits them greedily. Its reinsertion step is the one of BOSS and FLOP. It draws no samples.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from causal_ppl.inference.mcmc.kernel.graph import copy_family, differ, rescore
from causal_ppl.inference.mcmc.kernel.random_draws import below
from causal_ppl.inference.mcmc.kernel.replicas import Replicas, graph_at
from causal_ppl.inference.mcmc.kernel.state import FREE, REQUIRED, Graph, ScoredTable
from causal_ppl.jit.kernels import Kernel, compiled
from causal_ppl.jit.references import by_reference

_NOISE = 1e-6  # Breaks ties between equivalent orders at random; a real improvement is larger.
_FIRST_TEMPERATURE, _COOLING_SHARE = 4.0, 0.8  # in units of the log score; of the rounds


class Ordered(NamedTuple):
    position: np.ndarray  # [node]
    order: np.ndarray  # [position] node
    graph: Graph


@compiled
def _copy(source: Ordered, target: Ordered) -> None:
    for node in range(len(source.order)):
        target.position[node], target.order[node] = source.position[node], source.order[node]
        if differ(source.graph.parents[node], target.graph.parents[node]):
            copy_family(source.graph, target.graph, node)


@compiled
def _refit(table: ScoredTable, penalty: float, found: Ordered, node: int) -> float:
    """Drop a parent that comes too late, then flip the best edge into `node` while one helps. Returns the gain."""
    parents, gains, total = found.graph.parents[node], found.graph.gains[node], -found.graph.scores[node]
    # The bound ends a cycle of flips that rounding alone sustains, as between duplicated columns.
    for _ in range(4 * len(parents)):
        best, most = -1, _NOISE
        for other in range(len(parents)):
            if found.position[other] < found.position[node]:
                worth = penalty - gains[other] if parents[other] else gains[other] - penalty
                if worth > most and table.status[node, other] == FREE:
                    best, most = other, worth
            elif parents[other]:
                best = other
                most = math.inf
        if best < 0:
            break
        total += penalty if parents[best] else -penalty
        parents[best] = not parents[best]
        rescore(table, found.graph, node)
    return total + found.graph.scores[node]


@compiled
def _walk(
    rng: Generator, table: ScoredTable, penalty: float, found: Ordered, node: int, goal: int
) -> tuple[float, float, int]:
    """Swap `node` with its neighbour until it reaches `goal` or a required edge.

    Returns the gain at the end, and the best gain on the way with its position.
    """
    position, order, graph = found.position, found.order, found.graph
    total = 0.0
    best = -math.inf
    best_position = goal
    while position[node] != goal:
        at = position[node] - (goal < position[node])
        first = order[at]
        second = order[at + 1]
        if table.status[second, first] == REQUIRED:
            break
        order[at] = second
        order[at + 1] = first
        position[second] = at
        position[first] = at + 1
        if graph.parents[second, first]:
            total += _refit(table, penalty, found, second)
        if graph.gains[first, second] > penalty:
            total += _refit(table, penalty, found, first)
        jittered = total + _NOISE * rng.random()
        if jittered > best:
            best = jittered
            best_position = position[node]
    return total, best, best_position


@compiled
def _best_position(
    rng: Generator, table: ScoredTable, penalty: float, found: Ordered, trial: Ordered, node: int
) -> int:
    """`trial` is a copy of `found`, before and after."""
    best = _NOISE / 2
    best_position = found.position[node]
    for end in (0, len(found.order) - 1):
        _, gain, position = _walk(rng, table, penalty, trial, node, end)
        if gain > best:
            best, best_position = gain, position
        _copy(found, trial)
    return best_position


@compiled
def _descend(
    rng: Generator,
    table: ScoredTable,
    penalty: float,
    found: Ordered,
    trial: Ordered,
    waiting: np.ndarray,
    first: int,
    kick: bool,
) -> float:
    """Move `first` to its best position, or as a kick anywhere; then likewise the nodes whose edges have changed."""
    size = len(waiting)
    total = 0.0
    node = first
    for other in range(size):
        waiting[other] = False
    for _ in range(2 * size):
        goal = below(rng, size) if kick else _best_position(rng, table, penalty, found, trial, node)
        gain = _walk(rng, table, penalty, found, node, goal)[0]
        total += gain
        for child in range(size if kick or gain > 10 * _NOISE else 0):
            if differ(found.graph.parents[child], trial.graph.parents[child]):
                waiting[child] = True
                for other in range(size):
                    waiting[other] |= found.graph.parents[child, other] != trial.graph.parents[child, other]
        _copy(found, trial)
        waiting[node] = kick
        kick = False

        # The kicked node goes last, or it would only be put straight back.
        node, count = first, 0
        for other in range(size):
            if waiting[other] and other != first:
                count += 1
                if below(rng, count) == 0:
                    node = other
        if not waiting[node]:
            break
    return total


def _search_orders(rng: Generator, given: ScoredTable, replicas: Replicas, done: int, end: int, rounds: int) -> None:
    """Rounds `done` to `end` of `rounds`, on one replica whose classes are single nodes.

    The first rounds each start from one node, and later ones from a kick. A round is undone if it did harm, except
    that early ones may do a little: a reversed part of the graph is righted only by way of worse orders.
    """
    kept = by_reference(Ordered(replicas.blocks.classes[0], replicas.nodes[0], graph_at(replicas.graph, 0)))
    found = by_reference(Ordered(replicas.blocks.classes[1], replicas.nodes[1], graph_at(replicas.graph, 1)))
    trial = by_reference(Ordered(replicas.blocks.classes[2], replicas.nodes[2], graph_at(replicas.graph, 2)))
    table = by_reference(given)
    size = len(kept.order)
    for copy in (kept, found, trial):
        for node in range(size):
            copy.order[copy.position[node]] = node
            rescore(table, copy.graph, node)
    for number in range(done, end):
        first = number if number < size else below(rng, size)
        gain = _descend(rng, table, math.log(size / 2), found, trial, replicas.masks[0], first, number >= size)
        temperature = _FIRST_TEMPERATURE * max(1 - number / (_COOLING_SHARE * rounds), 0.0)
        if gain > temperature * math.log(1 - rng.random()) - _NOISE:
            _copy(found, kept)
        else:
            _copy(kept, found)
            _copy(kept, trial)


search_orders = Kernel(_search_orders, "the sampler's warm-up")
