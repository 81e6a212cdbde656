"""Moves on the parents of a table's nodes. The classes stay as they are."""

import math

from numpy.random import Generator

from causal_ppl.data.relation.pair_codes import ABSENT, PRESENT
from causal_ppl.inference.mcmc.kernel.density import edge_odds
from causal_ppl.inference.mcmc.kernel.graph import bayes_factor, powered, rescore
from causal_ppl.inference.mcmc.kernel.random_draws import below, choose, normalise, tally
from causal_ppl.inference.mcmc.kernel.state import EDGES, FREE, PARENT_SWAP, PARENTS, State, Target
from causal_ppl.jit.kernels import compiled, inlined


@inlined
def is_open(target: Target, state: State, parent: int, node: int) -> bool:
    return state.blocks.classes[parent] < state.blocks.classes[node] and target.evidence.status[node, parent] == FREE


@inlined
def prior_odds(target: Target, state: State, parent: int, node: int) -> float:
    """Of this edge, given all others."""
    classes = state.blocks.classes
    held = 1 if state.graph.parents[node, parent] else 0
    return edge_odds(target.prior, state.blocks, classes[parent], classes[node], held, 1 - held)


@compiled
def count_flip(target: Target, state: State, parent: int, node: int) -> None:
    """Add an edge or remove it, and leave the node to be scored again."""
    blocks = state.blocks
    change = -1 if state.graph.parents[node, parent] else 1
    state.graph.parents[node, parent] = change > 0
    blocks.totals[EDGES] += change
    if not target.prior.sparse:
        blocks.counts[blocks.classes[parent], blocks.classes[node], PRESENT] += change
        blocks.counts[blocks.classes[parent], blocks.classes[node], ABSENT] -= change


@compiled
def flip(target: Target, state: State, parent: int, node: int) -> None:
    count_flip(target, state, parent, node)
    rescore(target.evidence, state.graph, node)


@compiled
def redraw_parents(rng: Generator, target: Target, state: State) -> None:
    """A Gibbs step on every edge that the order allows."""
    graph, temperature = state.graph, target.temperature
    for node in range(len(graph.scores)):
        for parent in range(len(graph.scores)):
            if is_open(target, state, parent, node):
                factor = bayes_factor(temperature, graph.gains[node, parent])
                odds = powered(temperature, prior_odds(target, state, parent, node) * factor)
                changes = (rng.random() * (1 + odds) < odds) != graph.parents[node, parent]
                if changes:
                    flip(target, state, parent, node)
                tally(state.acceptance, PARENTS, changes)


@compiled
def swap_parents(rng: Generator, target: Target, state: State) -> None:
    """For each node, one of its parents gives way to a candidate drawn from the conditional, perhaps itself."""
    graph = state.graph
    temperature = target.temperature
    size = len(state.graph.scores)
    held = state.scratch.nodes[0]
    weights = state.scratch.numbers[0, :size]
    for node in range(size):
        count = 0
        for parent in range(size):
            if graph.parents[node, parent] and is_open(target, state, parent, node):
                held[count] = parent
                count += 1
        if count == 0 or rng.random() < 0.5:
            continue
        old = held[below(rng, count)]
        flip(target, state, old, node)
        for parent in range(size):
            weights[parent] = -math.inf
            if is_open(target, state, parent, node) and not graph.parents[node, parent]:
                log_odds = math.log(prior_odds(target, state, parent, node))
                weights[parent] = temperature.edges * log_odds + temperature.table * graph.gains[node, parent]
        normalise(weights)
        new = choose(rng, weights)
        flip(target, state, new, node)
        tally(state.acceptance, PARENT_SWAP, new != old)
