"""Keeping a summary graph from stating a collider, a -> c <- b with a and b unlinked, that the draws do not have.

Where the draws are of several shapes, each edge's likelier direction can come from another of them.
"""

import numpy as np

from causal_ppl.causal.directions import LEAST_ODDS
from causal_ppl.graphs import dags
from causal_ppl.results.draws import Draws

_RARE = 0.05


def turned(draws: Draws, edges: np.ndarray) -> np.ndarray:
    """[d, d] bool: the edges with an open direction that the summary should reverse."""
    graphs = draws.graphs
    assert graphs is not None
    dag = dags.summary_dag(edges, 0.5)
    apart = ~(dag | dag.T | np.eye(len(dag), dtype=bool))

    def drawn(source: int, target: int) -> np.ndarray:
        return (graphs[..., source, target // 8] >> target % 8) % 2 > 0

    def share(a: int, b: int, child: int) -> float:
        """Of the draws that link both to the child, those in which it is their collider."""
        linked = (drawn(a, child) | drawn(child, a)) & (drawn(b, child) | drawn(child, b))
        return float((drawn(a, child) & drawn(b, child) & ~drawn(a, b) & ~drawn(b, a)).sum() / max(linked.sum(), 1))

    def shares(source: int, target: int) -> np.ndarray:
        """Of the colliders that this edge would be part of."""
        others = np.flatnonzero(dag[:, target] & apart[source]).tolist()
        return np.array([share(source, other, target) for other in others])

    found = np.zeros_like(dag)
    is_open = dag & (edges < LEAST_ODDS * edges.T)
    for source, target in np.argwhere(is_open)[np.argsort(edges[is_open], kind="stable")].tolist():
        stated = shares(source, target)
        if (stated < _RARE).any() and (shares(target, source) - 0.5).sum() > (stated - 0.5).sum():
            rival = dag.copy()
            rival[source, target], rival[target, source] = False, True
            if dags.is_acyclic(rival):
                dag, found[source, target] = rival, True
    return found
