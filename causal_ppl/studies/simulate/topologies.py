"""Random DAGs. Each function returns the adjacency matrix, and the nodes' classes where the model has any."""

from collections.abc import Sequence

import networkx as nx
import numpy as np

from causal_ppl.errors import InputError, positive, whole
from causal_ppl.model.priors import BlockPrior

Drawn = tuple[np.ndarray, np.ndarray | None]
_MOST_NODES = 10_000


def probability(name: str, value: object) -> float:
    if (number := positive(name, value, zero=True)) > 1:
        raise InputError(f"{name} is a probability of at most 1, not {value!r}.")
    return number


def _size(nodes: object) -> int:
    if (count := whole("nodes", nodes, 2)) > _MOST_NODES:
        raise InputError(f"A simulation draws every pair, so it takes at most {_MOST_NODES:,} nodes, not {count:,}.")
    return count


def erdos_renyi(rng: np.random.Generator, *, nodes: int = 20, edges_per_node: float | None = None) -> Drawn:
    """Forward pairs alike, with `edges_per_node` * `nodes` edges expected: 2 a node, or half the pairs at most."""
    most = (_size(nodes) - 1) / 2
    wanted = min(2, most / 2) if edges_per_node is None else positive("edges_per_node", edges_per_node, zero=True)
    if wanted > most:
        raise InputError(f"A DAG on {nodes} nodes has at most {most:g} edges a node, and edges_per_node is {wanted:g}.")
    return np.triu(rng.random((nodes, nodes)) < wanted / most, 1), None


def scale_free(rng: np.random.Generator, *, nodes: int = 20, edges_per_node: int = 2) -> Drawn:
    """Preferential attachment. Each new node is a cause of `edges_per_node` older ones, so the hubs are effects."""
    if whole("edges_per_node", edges_per_node) >= _size(nodes):
        raise InputError(f"edges_per_node must be below nodes, which is {nodes}, and it is {edges_per_node}.")
    grown = nx.barabasi_albert_graph(nodes, edges_per_node, seed=rng)
    return np.triu(nx.to_numpy_array(grown, nodelist=range(nodes)[::-1], dtype=bool)), None


def layered(
    rng: np.random.Generator, *, nodes: int = 30, layers: int | Sequence[float] = 3, rate: float = 0.35
) -> Drawn:
    """Edges at `rate` from each layer to the next. `layers` is their number, or their relative sizes."""
    shares = layers if isinstance(layers, list | tuple) else [1] * whole("layers", layers)
    ends = np.cumsum([0] + [positive("A layer's size", share) for share in shares])
    sizes = np.diff((ends * _size(nodes) / (ends[-1] or 1)).round()).astype(int)
    if not len(sizes) or not sizes.all():
        raise InputError(f"With nodes={nodes} and layers={layers!r}, some layer has no node. Use fewer layers.")
    classes = np.repeat(np.arange(len(sizes)), sizes)
    return (classes[:, None] + 1 == classes) & (rng.random((nodes, nodes)) < probability("rate", rate)), classes


def block_prior(
    rng: np.random.Generator, *, nodes: int = 20, alpha: float = 1.0, beta: tuple[float, float] = (1.0, 1.0)
) -> Drawn:
    """A draw from the strict block prior: a Chinese restaurant process, a uniform order, and Beta rates."""
    shape = BlockPrior(alpha=positive("alpha", alpha), beta=beta).beta
    if not isinstance(shape, tuple):
        raise InputError(f"beta must be a pair of positive numbers such as (1, 1), not {beta!r}.")
    tables = np.arange(_size(nodes))
    for node in range(1, nodes):
        if rng.random() < node / (node + alpha):
            tables[node] = tables[rng.integers(node)]
    labels, tables = np.unique(tables, return_inverse=True)
    classes = np.sort(rng.permutation(len(labels))[tables])
    rates = np.triu(rng.beta(*shape, size=(len(labels),) * 2), 1)
    return rng.random((nodes, nodes)) < rates[np.ix_(classes, classes)], classes


def setting(
    rng: np.random.Generator, graph: np.ndarray, *, confounders: int = 0, children: int = 2, interventions: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """The graph with hidden nodes in front, each a cause of so many `children`; and the nodes to set."""
    size = len(graph)
    hidden = whole("confounders", confounders, 0)
    if whole("interventions", interventions, 0) > size:
        raise InputError(f"interventions counts the nodes that are set, at most {size}, and is not {interventions}.")
    if whole("children", children, 2) > size and hidden:
        raise InputError(f"children counts the columns of each confounder, at most {size}, and is not {children}.")
    whole_graph = np.pad(graph, (hidden, 0))
    for cause in range(hidden):
        whole_graph[cause, hidden + rng.choice(size, children, replace=False)] = True
    return whole_graph, hidden + rng.choice(size, interventions, replace=False)
