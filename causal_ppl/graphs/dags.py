"""Algorithms on adjacency matrices, where graph[i, j] means i -> j and an undirected edge has both entries."""

import numpy as np
from scipy.sparse import csgraph, csr_array


def is_acyclic(graph: np.ndarray) -> bool:
    strong = csgraph.connected_components(csr_array(graph != 0), connection="strong")[0]
    return strong == len(graph) and not graph.diagonal().any()


def closure(graphs: np.ndarray) -> np.ndarray:
    """[..., d, d] bool: whether a directed path leads from i to j."""
    reach = graphs != 0
    while True:
        steps = reach.astype(np.float32)
        wider = reach | (steps @ steps > 0)
        if (wider == reach).all():
            return reach
        reach = wider


def descendants(dag: np.ndarray, node: int) -> np.ndarray:
    """[d] bool, with the node itself."""
    reached = np.arange(len(dag)) == node
    while (new := dag[reached].any(axis=0) & ~reached).any():
        reached |= new
    return reached


def between(reach: np.ndarray, cause: int, outcome: int) -> list[int]:
    """From a DAG's closure, the nodes after `cause` on its paths to `outcome`, in causal order."""
    on_path = reach[cause] & (reach[:, outcome] | (np.arange(len(reach)) == outcome))
    # A node has more ancestors than any of its ancestors.
    return sorted(np.flatnonzero(on_path).tolist(), key=lambda node: reach[:, node].sum())


def greedy_dag(strength: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The wanted edges, added from the strongest down, without any that would close a cycle."""
    dag = np.zeros(wanted.shape, bool)
    reach = np.eye(len(wanted), dtype=bool)
    edges = np.argwhere(wanted)
    for i, j in edges[np.argsort(-strength[wanted], kind="stable")]:
        if not reach[j, i]:
            dag[i, j] = True
            reach[reach[:, i]] |= reach[j]
    return dag


def topological_ranks(dag: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """[d] with each node after its parents. Of those that could come next, the one with the lowest key does."""
    waiting = dag.sum(axis=0)
    ranks = np.empty(len(dag), int)
    for rank in range(len(dag)):
        node = np.where(waiting == 0, keys, np.inf).argmin()
        ranks[node] = rank
        waiting -= dag[node]
        waiting[node] = -1
    return ranks


def summary_dag(probabilities: np.ndarray, threshold: float) -> np.ndarray:
    """Pairs whose two directions together pass the threshold, each in the likelier direction that adds no cycle."""
    pairs = probabilities + probabilities.T > threshold
    return greedy_dag(probabilities, pairs & (probabilities > 0))


def meek(pdag: np.ndarray) -> np.ndarray:
    """Direct every undirected edge that Meek's four rules (1995) force."""
    pdag = pdag.astype(bool)
    apart = ~(pdag | pdag.T | np.eye(len(pdag), dtype=bool))
    changed = True
    while changed:
        changed = False
        for a, b in np.argwhere(pdag & pdag.T):
            if pdag[a, b] and pdag[b, a] and _forced(pdag, apart, a, b):
                pdag[b, a] = False
                changed = True
    return pdag


def _forced(pdag: np.ndarray, apart: np.ndarray, a: int, b: int) -> bool:
    into_a = pdag[:, a] & ~pdag[a]
    out_of_a = pdag[a] & ~pdag[:, a]
    beside_a = pdag[a] & pdag[:, a]
    into_b = pdag[:, b] & ~pdag[b]
    if (into_a & apart[b]).any() or (out_of_a & into_b).any():
        return True
    middle = beside_a & into_b
    far = beside_a & apart[b]
    last = into_b & ~apart[a]
    return bool(apart[np.ix_(middle, middle)].any() or (pdag[np.ix_(far, last)] & ~pdag[np.ix_(last, far)].T).any())


def to_cpdag(dag: np.ndarray, settled: np.ndarray | None = None, hidden: np.ndarray | None = None) -> np.ndarray:
    """The DAG's equivalence class. An edge marked in `settled` keeps its direction, with all that follows from it.

    A partly directed graph stands for the DAGs that extend it without a new collider. `hidden` has the children of
    further roots, as [root, d], which make colliders too.
    """
    if hidden is not None and len(hidden):
        given = with_roots(np.zeros(dag.shape, bool) if settled is None else settled, hidden)
        return to_cpdag(with_roots(dag, hidden), given)[: len(dag), : len(dag)]
    dag = dag != 0
    apart = ~(dag | dag.T | np.eye(len(dag), dtype=bool))
    # i -> j, and j has a parent not adjacent to i
    fixed = apart.astype(np.float32) @ (dag & ~dag.T).astype(np.float32) > 0
    if settled is not None:
        fixed |= settled
    return meek(dag | (dag & ~fixed).T)


def member(pdag: np.ndarray) -> np.ndarray | None:
    """A DAG that directs the undirected edges without a new collider, if there is one (Dor and Tarsi 1992)."""
    left = pdag != 0
    dag = np.zeros(pdag.shape, bool)
    nodes = list(range(len(pdag)))

    def can_be_last(node: int) -> bool:
        into = left[:, node]
        out = left[node]
        if (out & ~into).any():
            return False
        linked = left[np.ix_(out, into)] | left[np.ix_(into, out)].T
        return bool((linked.sum(axis=1) == into.sum() - 1).all())

    while nodes:
        if (last := next(filter(can_be_last, nodes), None)) is None:
            return None
        nodes.remove(last)
        dag[:, last] = left[:, last]
        left[last] = left[:, last] = False
    return dag


def member_reversing(dag: np.ndarray, cpdag: np.ndarray, source: int, target: int) -> np.ndarray:
    """A member of the class with that edge reversed, and each other edge as in `dag` for as long as it is open."""
    pdag = cpdag.copy()
    pdag[source, target] = False
    pdag = meek(pdag)
    while len(still_open := np.argwhere(dag & pdag & pdag.T)):
        pdag[still_open[0, 1], still_open[0, 0]] = False
        pdag = meek(pdag)
    return pdag


def moral(dag: np.ndarray) -> np.ndarray:
    """The skeleton, with a link between any two parents of a node. A parent is also linked to itself."""
    return dag | dag.T | (dag.astype(np.float32) @ dag.T > 0)


def with_roots(dag: np.ndarray, children: np.ndarray) -> np.ndarray:
    """With a further node for each row of [root, d]."""
    return np.pad(np.vstack([dag, children]), [(0, 0), (0, len(children))])


def covering(dag: np.ndarray, confounded: np.ndarray) -> np.ndarray:
    """A DAG that states no independence which this one would lose if the `confounded` pairs had hidden causes.

    Each node also gets the earlier ones that a path of such pairs joins to it, and their parents (Tian and Pearl 2002).
    """
    if not confounded.any():
        return dag
    covered = dag.copy()
    ranks = topological_ranks(dag, dag.sum(axis=0) + len(dag) * confounded.any(axis=0))
    for node in np.flatnonzero(confounded.any(axis=0)).tolist():
        so_far = ranks <= ranks[node]
        district = descendants(confounded & so_far, node)
        covered[:, node] = district | dag[:, district].any(axis=1)
        covered[node, node] = False
    return covered


def from_pairs(size: int, pairs: np.ndarray) -> np.ndarray:
    """[d, d] bool, from [edge, 2] sources and targets."""
    graph = np.zeros((size, size), bool)
    graph[tuple(pairs.T)] = True
    return graph


def flow_order(edges: np.ndarray) -> list[int]:
    """For a matrix of numbers of edges: next comes the node that receives least, for what it sends, among the rest."""
    edges = edges - np.diag(edges.diagonal())
    rest = list(range(len(edges)))
    order = []
    while rest:
        among = edges[np.ix_(rest, rest)]
        order.append(rest.pop(int(((among.sum(axis=0) + 1) / (among.sum(axis=1) + 1)).argmin())))
    return order
