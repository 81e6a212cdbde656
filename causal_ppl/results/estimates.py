"""A point estimate as a matrix of edges, and the checks on one that comes from outside."""

from typing import Any

import networkx as nx
import numpy as np

from causal_ppl.data.names import Name, as_names
from causal_ppl.data.relation.adjacency import square
from causal_ppl.data.relation.relation import Relation
from causal_ppl.errors import InputError, one_of
from causal_ppl.graphs import dags

_ESTIMATES = ("dag", "cpdag", "probabilities")


def as_edges(matrix: np.ndarray, kind: str) -> np.ndarray:
    """A copy in floats, in which a CPDAG's undirected edge is 0.5 each way."""
    matrix = np.array(matrix, float)
    if one_of("kind", kind, _ESTIMATES) == "cpdag":
        return np.where(matrix.T > 0, matrix / 2, matrix)
    return matrix


def from_outside(graph: Any, kind: str) -> tuple[tuple[Name, ...], np.ndarray]:
    """The names and edges of a networkx graph, DataFrame or array."""
    one_of("kind", kind, _ESTIMATES)
    if isinstance(graph, nx.Graph):
        weight = "probability" if kind == "probabilities" else None
        names = as_names(graph.nodes)
        cells = nx.to_numpy_array(graph, weight=weight, multigraph_weight=max)
    else:
        names, cells = square(graph, "For a bipartite relation too, give a square over all its nodes.")
    try:
        matrix = cells.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"A graph's matrix must hold numbers: {error}.") from error
    if kind == "probabilities" and not ((matrix >= 0) & (matrix <= 1)).all():
        raise InputError("Edge probabilities must lie between 0 and 1.")
    if kind != "probabilities" and not np.isin(matrix, (0, 1)).all():
        raise InputError(f"A {kind} is a matrix of 0 and 1. For a matrix of weights, pass `weights != 0`.")
    if matrix.diagonal().any():
        raise InputError(f"The graph has a self-loop at {names[matrix.diagonal().argmax()]!r}.")
    if kind == "dag" and not dags.is_acyclic(matrix):
        cycle = [names[i] for i, _ in nx.find_cycle(nx.DiGraph(matrix))]
        path = " -> ".join(map(repr, cycle + cycle[:1]))
        raise InputError(f'A "dag" has no cycle, and this has {path}. For undirected edges pass kind="cpdag".')
    return names, as_edges(matrix, kind)


def without_directions(matrix: np.ndarray, kind: str, relation: Relation) -> np.ndarray:
    """An outside method's edges for an undirected or a bipartite relation, whichever way round it gave them."""
    counted = relation.counted()
    if kind != "probabilities":
        matrix = (matrix + matrix.T > 0).astype(float)
    elif not matrix[counted].any():
        matrix = matrix.T
    elif not relation.directed and matrix.T[counted].any() and not np.allclose(matrix, matrix.T, atol=1e-6):
        raise InputError(
            "The relation is undirected, and the method gave a pair two probabilities. Return a symmetric matrix."
        )
    matrix = matrix * counted
    return matrix if relation.directed else matrix + matrix.T
