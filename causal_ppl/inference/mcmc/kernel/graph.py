"""Keeping a table's graph and its scores up to date."""

import math

import numpy as np

from causal_ppl.inference.mcmc.kernel.state import Graph, ScoredTable, Temperature
from causal_ppl.jit.kernels import compiled, inlined
from causal_ppl.model.scores.interface import toggles

_MOST_LOG_ODDS = 100.0  # Odds this long are certainty in float64, and a few of them can still be multiplied.


@inlined
def family(table: ScoredTable, unknowns: np.ndarray, node: int, parents: np.ndarray, gains: np.ndarray) -> float:
    """`toggles` with the weights of believed edges, which the moves so take for a part of the likelihood."""
    score = toggles(table.scorer, unknowns, node, parents, gains)
    for other in range(len(table.edge_weights)):
        gains[other] += table.edge_weights[node, other]
        score += parents[other] * table.edge_weights[node, other]
    return score


@compiled
def rescore(table: ScoredTable, graph: Graph, node: int) -> None:
    graph.scores[node] = family(table, graph.unknowns, node, graph.parents[node], graph.gains[node])


@compiled
def total_score(graph: Graph) -> float:
    total = 0.0
    for score in graph.scores:
        total += score
    return total


@compiled
def copy_family(source: Graph, target: Graph, node: int) -> None:
    target.scores[node] = source.scores[node]
    for other in range(len(source.scores)):
        target.parents[node, other], target.gains[node, other] = source.parents[node, other], source.gains[node, other]


@inlined
def differ(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two masks differ anywhere."""
    found = False
    for i in range(len(first)):
        found |= first[i] != second[i]
    return found


@inlined
def bayes_factor(temperature: Temperature, gain: float) -> float:
    """What the table and the edge penalty multiply an edge's prior odds by, before `powered`."""
    return math.exp(min((temperature.table * gain - temperature.edge_penalty) / temperature.edges, _MOST_LOG_ODDS))


@inlined
def powered(temperature: Temperature, odds: float) -> float:
    """An edge's odds under a search, which raises the whole density to a power."""
    return odds if temperature.edges == 1 else min(odds**temperature.edges, math.exp(_MOST_LOG_ODDS))
