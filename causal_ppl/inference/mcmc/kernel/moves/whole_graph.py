"""Swap a table's classes for the coldest of `partitions`, with a whole new graph.

The graph is drawn as the surrogate has it, and a Metropolis-Hastings test makes up for all that the surrogate leaves
out (after Eaton and Murphy 2007).
"""

import math

import numpy as np
from numpy.random import Generator

from causal_ppl.inference.mcmc.kernel.blocks import copy_blocks
from causal_ppl.inference.mcmc.kernel.density import log_density
from causal_ppl.inference.mcmc.kernel.graph import bayes_factor, copy_family, differ, rescore, total_score
from causal_ppl.inference.mcmc.kernel.moves.partitions import Partitions, earlier_subset, log_partition, swap_classes
from causal_ppl.inference.mcmc.kernel.moves.placement import scaled
from causal_ppl.inference.mcmc.kernel.random_draws import NEGLIGIBLE, tally, threshold
from causal_ppl.inference.mcmc.kernel.replicas import recount
from causal_ppl.inference.mcmc.kernel.state import (
    EDGES,
    FREE,
    PARTITIONS,
    REQUIRED,
    WHOLE_GRAPH,
    Blocks,
    Graph,
    State,
    Surrogate,
    Target,
)
from causal_ppl.jit.kernels import compiled


@compiled
def _draw_subset(rng: Generator, surrogate: Surrogate, node: int, earlier: int) -> int:
    """Of the `earlier` candidates, as the node's parents."""
    total = surrogate.within[node, earlier]
    left = rng.random()
    subset = 0
    while subset != earlier:
        log_chance = surrogate.families[node, subset] - total
        left -= math.exp(log_chance) if log_chance > -NEGLIGIBLE else 0.0
        if left < 0:
            break
        subset = (subset - earlier) & earlier  # the next of its subsets
    return subset


@compiled
def _draw_family(rng: Generator, target: Target, state: State, classes: np.ndarray, node: int, replay: bool) -> float:
    """Into the scratch graph, or with `replay` the state's own: candidates by the surrogate, and others by their gains.

    Returns the log probability of that, times the surrogate's sum over the node's families.
    """
    table = target.evidence
    surrogate = table.surrogate
    graph, new = state.graph, state.scratch.graph
    parents = new.parents[node]
    subset = 0 if replay else _draw_subset(rng, surrogate, node, earlier_subset(surrogate, classes, node))
    for other, bit in enumerate(surrogate.bits[node]):
        subset |= bit * (replay & graph.parents[node, other])
        parents[other] = (subset & bit != 0) | (table.status[node, other] == REQUIRED)
    if differ(parents, graph.parents[node]):
        rescore(table, new, node)
    else:
        copy_family(graph, new, node)

    log_chance, chance, added = surrogate.families[node, subset], 1.0, False
    for other, bit in enumerate(surrogate.bits[node]):
        if classes[other] < classes[node] and not bit and table.status[node, other] == FREE:
            weight = surrogate.odds * bayes_factor(target.temperature, new.gains[node, other])
            parents[other] = graph.parents[node, other] if replay else rng.random() * (1 + weight) < weight
            log_chance, chance = scaled(log_chance, chance * (weight if parents[other] else 1.0) / (1 + weight))
            added |= parents[other]
    if added and not replay:
        rescore(table, new, node)
    return log_chance + math.log(chance)


@compiled
def _log_importance(target: Target, blocks: Blocks, graph: Graph, sizes: np.ndarray) -> float:
    """A state's log target, less the surrogate's terms for its classes."""
    seating, unlinked = log_partition(target.evidence.surrogate, blocks.classes, sizes)
    temperature = target.temperature
    total = log_density(target.prior, temperature, blocks) - temperature.edge_penalty * blocks.totals[EDGES]
    return total + temperature.table * total_score(graph) - seating - unlinked


@compiled
def redraw_graph(rng: Generator, target: Target, state: State, partitions: Partitions) -> None:
    prior = target.prior
    scratch = state.scratch
    graph = state.graph
    offered = partitions.classes[0]
    for i, unknown in enumerate(graph.unknowns):
        scratch.graph.unknowns[i] = unknown
    log_ratio = -_log_importance(target, state.blocks, graph, scratch.nodes[1])
    for node in range(len(offered)):
        log_ratio += _draw_family(rng, target, state, state.blocks.classes, node, True)

    copy_blocks(prior, state.blocks, scratch.blocks)
    for node, own in enumerate(offered):
        scratch.blocks.classes[node] = own
        log_ratio -= _draw_family(rng, target, state, offered, node, False)
    recount(prior, target.evidence, scratch.blocks, scratch.graph, scratch)
    accepted = threshold(rng) < log_ratio + _log_importance(target, scratch.blocks, scratch.graph, scratch.nodes[1])
    tally(state.acceptance, WHOLE_GRAPH, accepted)
    tally(state.acceptance, PARTITIONS, accepted and partitions.is_fresh[0])
    if accepted:
        swap_classes(offered, state.blocks.classes)
        partitions.is_fresh[0] = False
        copy_blocks(prior, scratch.blocks, state.blocks)
        for node in range(len(offered)):
            copy_family(scratch.graph, graph, node)
