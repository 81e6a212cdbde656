"""What `reinsertion` and `jump` share: taking a node out of a table's graph, and putting it back with new edges.

Given the rates, the edges to a node's children are independent. So they are proposed one by one, at each block's
mean rate, and a Metropolis-Hastings test makes up for the rates being unknown.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from causal_ppl.inference.mcmc.kernel.blocks import count_edges, join, leave, lift
from causal_ppl.inference.mcmc.kernel.density import block_gain, block_score, edge_odds, seating_gain, sparse_pairs
from causal_ppl.inference.mcmc.kernel.graph import bayes_factor, powered, rescore
from causal_ppl.inference.mcmc.kernel.state import (
    CLASSES,
    EDGES,
    FORBIDDEN,
    FREE,
    REQUIRED,
    Blocks,
    ClassPrior,
    State,
    Target,
)
from causal_ppl.jit.kernels import compiled, inlined


class Placement(NamedTuple):
    """Where a node stands, with its edges and its family's score."""

    place: int
    parents: np.ndarray
    children: np.ndarray
    score: float
    gains: np.ndarray


@compiled
def take_out(target: Target, state: State, node: int, factors: np.ndarray) -> Placement:
    """Sets `factors` to each other node's Bayes factor as a child. The graph keeps the node's edges meanwhile."""
    graph = state.graph
    children = state.scratch.masks[0]
    links = state.scratch.links
    for other in range(len(children)):
        children[other], status = graph.parents[other, node], target.evidence.status[other, node]
        gain = graph.gains[other, node] if status == FREE else math.inf
        factors[other] = 0.0 if status == FORBIDDEN else bayes_factor(target.temperature, gain)
    own = lift(state.blocks, node)
    count_edges(state.blocks, graph.parents[node], children, links)
    place = leave(target.prior, state.blocks, own, links)
    return Placement(place, graph.parents[node], children, graph.scores[node], graph.gains[node])


@compiled
def put_back(target: Target, state: State, node: int, chosen: Placement) -> None:
    graph = state.graph
    count_edges(state.blocks, chosen.parents, chosen.children, state.scratch.links)
    join(target.prior, state.blocks, node, chosen.place, state.scratch.links)
    graph.scores[node] = chosen.score
    for other in range(len(graph.scores)):
        graph.parents[node, other], graph.gains[node, other] = chosen.parents[other], chosen.gains[other]
        if graph.parents[other, node] != chosen.children[other]:
            graph.parents[other, node] = chosen.children[other]
            rescore(target.evidence, graph, other)


@compiled
def mean_odds(prior: ClassPrior, blocks: Blocks, place: int, odds: np.ndarray) -> None:
    """For each class, the prior odds of an edge between one of its nodes and the node at this place."""
    count = blocks.totals[CLASSES]
    own = place // 2 if place % 2 else count
    pending = len(blocks.classes) - 1 if prior.sparse else 0
    for c in range(count):
        a, b = (own, c) if 2 * c + 1 > place else (c, own)
        odds[c] = edge_odds(prior, blocks, a, b, 0, pending)


@inlined
def scaled(log_part: float, product: float) -> tuple[float, float]:
    """A long product is held as exp(log_part) * product, with a logarithm taken only before it would overflow."""
    return (log_part, product) if 1e-150 < product < 1e150 else (log_part + math.log(product), 1.0)


@compiled
def propose_children(
    rng: Generator, target: Target, state: State, factors: np.ndarray, place: int, children: np.ndarray, replay: bool
) -> float:
    """Draw `children` for a place, or with `replay` take them as drawn. Returns the log probability of that draw."""
    odds = state.scratch.numbers[0]
    log_chance = 0.0
    chance = 1.0
    mean_odds(target.prior, state.blocks, place, odds)
    for other, c in enumerate(state.blocks.classes):
        if 2 * c + 1 > place:
            weight = powered(target.temperature, odds[c] * factors[other])
            if not replay:
                children[other] = rng.random() * (1 + weight) < weight
            log_chance, chance = scaled(log_chance, chance * (weight if children[other] else 1.0) / (1 + weight))
        elif not replay:
            children[other] = False
    return log_chance + math.log(chance)


@compiled
def log_target(target: Target, state: State, node: int, placement: Placement) -> float:
    """Up to a term that is the same for all of the node's placements."""
    prior = target.prior
    temperature = target.temperature
    status = target.evidence.status
    blocks = state.blocks
    fit = placement.score
    edges = 0
    for other in range(len(blocks.classes)):
        if placement.children[other]:
            fit += state.graph.gains[other, node]
        elif status[other, node] == REQUIRED:
            return -math.inf
        if status[node, other] == REQUIRED and not placement.parents[other]:
            return -math.inf
        edges += placement.parents[other] | placement.children[other]
    if prior.sparse:
        links = block_score(prior, blocks, 0, 0, sparse_pairs(blocks, blocks.totals[EDGES] + edges))
    else:
        count_edges(blocks, placement.parents, placement.children, state.scratch.links)
        links = block_gain(prior, blocks, state.scratch.links, placement.place, -math.inf)
    seating = seating_gain(prior, blocks, placement.place)
    return (
        temperature.classes * seating
        + temperature.edges * links
        + temperature.table * fit
        - temperature.edge_penalty * edges
    )
