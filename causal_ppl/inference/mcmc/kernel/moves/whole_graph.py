"""Propose a small table's whole graph and classes afresh. This reaches every mode, however far apart they lie.

Without classes, an order and a graph can be drawn exactly from their posterior by sums over subsets (Koivisto and
Sood 2004). Cutting the order gives classes, and a Metropolis-Hastings test makes up for the prior (Eaton and Murphy
2007). For that test the present state has an order too, drawn uniformly within each class.
"""

import math

import numpy as np
from numpy.random import Generator

from causal_ppl.inference.mcmc.kernel.blocks import copy_blocks
from causal_ppl.inference.mcmc.kernel.density import log_density
from causal_ppl.inference.mcmc.kernel.graph import copy_family
from causal_ppl.inference.mcmc.kernel.random_draws import below, choose, normalise, tally, threshold
from causal_ppl.inference.mcmc.kernel.replicas import recount
from causal_ppl.inference.mcmc.kernel.state import CLASSES, EDGES, WHOLE_GRAPH, Blocks, Graph, State, SubsetSums, Target
from causal_ppl.jit.kernels import compiled
from causal_ppl.model.problem import Problem
from causal_ppl.model.scores import enumeration

MOST_COLUMNS = 8  # With more, the sums take long and few proposals suit the classes.
NO_SUMS = SubsetSums(np.zeros((0, 0, 0)), np.zeros((0, 0, 0)), np.zeros((0, 0)))
_EDGE_ODDS = 0.5
_CUT_CHANCE = 0.3  # between two nodes that could share a class


def applies(problem: Problem) -> bool:
    return problem.score is not None and len(problem.start) <= MOST_COLUMNS and not problem.knowledge.labels


def subset_sums(problem: Problem) -> SubsetSums:
    """One set of sums for each of the score's typical unknowns; none where the move does not apply."""
    if not applies(problem):
        return NO_SUMS
    assert problem.score is not None
    size = len(problem.start)
    members = enumeration.subsets(size)
    subsets = np.arange(len(members))
    allowed = members <= problem.knowledge.allowed().T[:, None]
    complete = members >= problem.knowledge.needed().T[:, None]
    possible = (allowed & complete).all(axis=2)
    typical = problem.score.typical_unknowns()
    families = np.stack([enumeration.family_scores(problem.bound_score.at(case), size, possible) for case in typical])
    families += members.sum(axis=1) * np.log(_EDGE_ODDS)
    if problem.edge_weights is not None:
        families += (members @ problem.edge_weights).T

    within = families.copy()
    orders = np.zeros((len(typical), 2**size))
    for node in range(size):
        holding = subsets[members[:, node]]
        within[..., holding] = np.logaddexp(within[..., holding], within[..., holding - 2**node])
    for subset in subsets[1:]:
        last = np.flatnonzero(members[subset])
        orders[:, subset] = np.logaddexp.reduce(orders[:, subset - 2**last] + within[:, last, subset - 2**last], axis=1)
    return SubsetSums(families, within, orders)


@compiled
def _draw_graph(
    rng: Generator, sums: SubsetSums, table: int, order: np.ndarray, parents: np.ndarray, weights: np.ndarray
) -> None:
    """From the last node of the order to the first, each with its parents among those that are left."""
    size = len(order)
    left = 2**size - 1
    for position in range(size - 1, -1, -1):
        for node in range(size):
            rest = left & ~(1 << node)
            weights[node] = sums.orders[table, rest] + sums.within[table, node, rest] if rest != left else -math.inf
        normalise(weights)
        node = order[position] = choose(rng, weights)
        left -= 1 << node
        chosen = 0
        remaining = rng.random()
        for subset in range(left + 1):
            if subset & ~left == 0 and remaining >= 0 and sums.families[table, node, subset] > -math.inf:
                chosen = subset
                remaining -= math.exp(sums.families[table, node, subset] - sums.within[table, node, left])
        for other in range(size):
            parents[node, other] = chosen >> other & 1


@compiled
def _draw_order(rng: Generator, blocks: Blocks, order: np.ndarray) -> None:
    """The nodes class by class, shuffled within each."""
    count = 0
    for own in range(blocks.totals[CLASSES]):
        first = count
        for node, c in enumerate(blocks.classes):
            if c == own:
                spot = first + below(rng, count - first + 1)
                order[count] = order[spot]
                order[spot] = node
                count += 1


@compiled
def _cut(
    rng: Generator, sparse: bool, order: np.ndarray, parents: np.ndarray, classes: np.ndarray, replay: bool
) -> float:
    """Cut an order into `classes`, or with `replay` take them as cut. Returns the log probability of those cuts."""
    classes[order[0]] = 0
    log_chance = 0.0
    for position in range(1, len(order)):
        node = order[position]
        own = classes[order[position - 1]]
        forced = sparse
        for earlier in order[:position]:
            forced |= parents[node, earlier] and classes[earlier] == own
        if not replay:
            classes[node] = own + (forced or rng.random() < _CUT_CHANCE)
        if not forced:
            log_chance += math.log(_CUT_CHANCE if classes[node] > own else 1 - _CUT_CHANCE)
    return log_chance


@compiled
def _log_importance(target: Target, table: int, blocks: Blocks, graph: Graph) -> float:
    """The log target of a state with one of its orders, less the log weight that the proposal gives its graph."""
    temperature = target.temperature
    total = log_density(target.prior, temperature, blocks) - temperature.edge_penalty * blocks.totals[EDGES]
    for members in blocks.sizes[: blocks.totals[CLASSES]]:
        total -= math.lgamma(members + 1.0)
    for node, score in enumerate(graph.scores):
        subset = 0
        for other, present in enumerate(graph.parents[node]):
            subset += present << other
        total += temperature.table * score - target.evidence.sums.families[table, node, subset]
    return total


@compiled
def redraw_graph(rng: Generator, target: Target, state: State) -> None:
    prior = target.prior
    sums = target.evidence.sums
    scratch = state.scratch
    graph = state.graph
    table = below(rng, len(sums.orders))
    size = len(graph.scores)
    order = scratch.nodes[1]
    _draw_order(rng, state.blocks, order)
    log_ratio = _cut(rng, prior.sparse, order, graph.parents, state.blocks.classes, True)
    log_ratio -= _log_importance(target, table, state.blocks, graph)

    copy_blocks(prior, state.blocks, scratch.blocks)
    for i, unknown in enumerate(graph.unknowns):
        scratch.graph.unknowns[i] = unknown
    _draw_graph(rng, sums, table, order, scratch.graph.parents, scratch.numbers[0, :size])
    log_ratio -= _cut(rng, prior.sparse, order, scratch.graph.parents, scratch.blocks.classes, False)
    recount(prior, target.evidence, scratch.blocks, scratch.graph, scratch)
    accepted = threshold(rng) < log_ratio + _log_importance(target, table, scratch.blocks, scratch.graph)
    if accepted:
        copy_blocks(prior, scratch.blocks, state.blocks)
        for node in range(size):
            copy_family(scratch.graph, graph, node)
    tally(state.acceptance, WHOLE_GRAPH, accepted)
