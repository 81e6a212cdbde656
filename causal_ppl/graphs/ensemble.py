"""Ancestors, paths and d-separation in many DAGs at once, which stand side by side in one sparse graph."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csc_array

from causal_ppl.graphs import dags


@dataclass(frozen=True)
class DagEnsemble:
    """Sets of nodes are [graph, d] bool, a set in each graph."""

    size: int  # d
    weights: np.ndarray  # [graph]
    arcs: np.ndarray  # [arc, 3] graph, source and target
    drawn: np.ndarray  # [draw] its graph

    @classmethod
    def of(cls, size: int, distinct: Iterable[np.ndarray], drawn: np.ndarray) -> "DagEnsemble":
        """From the distinct DAGs, and which of them each draw has."""
        arcs = [np.argwhere(dag) for dag in distinct]
        owners = np.repeat(np.arange(len(arcs)), list(map(len, arcs)))
        return cls(size, np.bincount(drawn) / len(drawn), np.column_stack([owners, np.concatenate(arcs)]), drawn)

    def graph(self, index: int) -> np.ndarray:
        """[d, d] bool"""
        return dags.from_pairs(self.size, self.arcs[self.arcs[:, 0] == index, 1:])

    @cached_property
    def _matrix(self) -> csc_array:
        ends = self.arcs[:, :1] * self.size + self.arcs[:, 1:]
        side = len(self.weights) * self.size
        return csc_array((np.ones(len(ends), bool), tuple(ends.T)), shape=(side, side))

    def parents_of(self, index: int, node: int) -> tuple[int, ...]:
        start, stop = self._matrix.indptr[index * self.size + node :][:2]
        return tuple((self._matrix.indices[start:stop] % self.size).tolist())

    def everywhere(self, nodes: int | tuple[int, ...]) -> np.ndarray:
        return np.tile(np.isin(np.arange(self.size), nodes), (len(self.weights), 1))

    def parents(self, nodes: np.ndarray) -> np.ndarray:
        return (self._matrix @ nodes.ravel()).reshape(nodes.shape)

    def children(self, nodes: np.ndarray) -> np.ndarray:
        return (self._matrix.T @ nodes.ravel()).reshape(nodes.shape)

    def ancestors(self, nodes: np.ndarray) -> np.ndarray:
        """With the nodes themselves, as in `descendants`."""
        while (new := self.parents(nodes) & ~nodes).any():
            nodes = nodes | new
        return nodes

    def descendants(self, nodes: np.ndarray) -> np.ndarray:
        while (new := self.children(nodes) & ~nodes).any():
            nodes = nodes | new
        return nodes

    def nearest_ancestors(self, nodes: np.ndarray, among: np.ndarray, avoided: int) -> tuple[np.ndarray, np.ndarray]:
        """The first of `among` on each path back that keeps off the `avoided` node, and the nodes up to there."""
        passable = ~among & ~self.everywhere(avoided)
        while (new := self.parents(nodes) & passable & ~nodes).any():
            nodes = nodes | new
        return self.parents(nodes) & among, nodes

    def without(self, source: int, targets: np.ndarray) -> "DagEnsemble":
        """Without the arcs from one node into a set."""
        cut = (self.arcs[:, 1] == source) & targets[self.arcs[:, 0], self.arcs[:, 2]]
        return replace(self, arcs=self.arcs[~cut])

    def reversed(self, arcs: np.ndarray) -> "DagEnsemble":
        """With the arcs of this [arc] mask reversed."""
        return replace(self, arcs=np.where(arcs[:, None], self.arcs[:, [0, 2, 1]], self.arcs))

    def mixed(self, other: "DagEnsemble", taken: np.ndarray) -> "DagEnsemble":
        """With the other's graph in the draws of this [draw] mask."""
        count = len(self.weights)
        drawn = np.where(taken, other.drawn + count, self.drawn)
        weights = np.bincount(drawn, minlength=count + len(other.weights)) / len(drawn)
        return DagEnsemble(self.size, weights, np.vstack([self.arcs, other.arcs + np.array([count, 0, 0])]), drawn)

    def d_separated(self, first: int, second: int, given: np.ndarray) -> np.ndarray:
        """[graph] whether `given` cuts the two apart in the moral graph of the ancestors of all three."""
        reached = self.everywhere(first)
        ancestral = self.ancestors(reached | given | self.everywhere(second))
        while True:
            families = (reached | self.children(reached)) & ancestral
            if not (new := (families | self.parents(families)) & ~given & ~reached).any():
                return ~reached[:, second]
            reached = reached | new

    def likeliest_paths(self, cause: int, outcome: int, count: int, least: float) -> list[tuple[list[int], float]]:
        """Directed paths, with probabilities above `least`. None is likelier than its start, which is tried first."""
        leads_on = self.ancestors(self.everywhere(outcome))
        graph, source, target = self.arcs[leads_on[self.arcs[:, 0], self.arcs[:, 2]]].T
        found: list[tuple[list[int], float]] = []
        # Among equally likely starts the longest goes first, or a sure and dense graph would have them all listed.
        queue = [(-1.0, 0, False, [cause], np.arange(len(self.weights)))]
        while queue and len(found) < count:
            chance, _, _, path, holders = heapq.heappop(queue)
            if path[-1] == outcome:
                found.append((path, -chance))
                continue
            onward = (source == path[-1]) & np.isin(graph, holders)
            for node in np.unique(target[onward]).tolist():
                own = graph[onward & (target == node)]
                if (weight := float(self.weights[own].sum())) > least:
                    heapq.heappush(queue, (-weight, -len(path), node != outcome, [*path, node], own))
        return found
