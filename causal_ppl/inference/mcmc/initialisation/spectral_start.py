"""A quick guess at a relation's classes, for a chain to start from.

From random classes, a sweep over a large sparse relation settles on small classes that memorise their edges. So its
start is spectral clusters, refined by mean-field steps and merged pair by pair, at the best score on the way down.
The chain is free to open more classes than this begins with.
"""

import numpy as np
from scipy import sparse
from scipy.cluster.vq import vq
from scipy.special import betaln, gammaln, softmax

from causal_ppl.data.relation.pair_codes import PRESENT
from causal_ppl.data.relation.relation import Relation
from causal_ppl.graphs.dags import flow_order

_DIMENSIONS, _CLUSTERS, _STEPS = 10, 24, 3
_MOST_FINE = 60


def _k_means(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Labels without gaps. SciPy's own warns of an empty cluster, and a thread cannot safely silence a warning."""
    for _ in range(10):
        labels = np.unique(vq(points, centres)[0], return_inverse=True)[1]
        centres = np.array([points[labels == own].mean(axis=0) for own in range(labels.max() + 1)])
    return labels


def _spread_centres(rng: np.random.Generator, points: np.ndarray, most: int) -> np.ndarray:
    """As k-means++ chooses them. There are fewer if the points run out."""
    centres: list[np.ndarray] = []
    distances = np.full(len(points), 1e30)
    while len(centres) < most and distances.any():
        centres.append(points[rng.choice(len(points), p=distances / distances.sum())])
        distances = np.minimum(distances, ((points - centres[-1]) ** 2).sum(axis=1))
    return np.array(centres)


def _matrix(relation: Relation, chosen: np.ndarray) -> sparse.csr_array:
    """With a 1 at the chosen ones of the listed pairs."""
    shape = (len(relation.names),) * 2
    once = sparse.csr_array((np.ones(chosen.sum(), np.float32), tuple(relation.pairs[chosen].T)), shape)
    return once if relation.directed else once + once.T


class SpectralStart:
    def __init__(self, relation: Relation) -> None:
        self._relation = relation
        self._present = _matrix(relation, relation.values == PRESENT)
        is_listed = (relation.values != PRESENT) | (relation.unlisted == "unknown")
        self._listed = _matrix(relation, is_listed & (relation.values != relation.default))
        self._share = 1 if relation.directed else 0.5  # An undirected pair is met in both directions.
        # Edge rates are taken as Beta(1, b2), with the mean of the whole relation.
        self._b2 = (relation.count(0) + 1) / (relation.count(PRESENT) + 1)

    def classes(self, rng: np.random.Generator) -> np.ndarray:
        """[d] classes, numbered so that few edges run backward."""
        points = self._embedding(rng)
        labels = _k_means(points, points[rng.choice(len(points), _CLUSTERS, replace=False)])
        best = (-np.inf, labels)
        while True:
            labels = self._refined(labels)
            sizes = np.bincount(labels)
            present, absent = self._counts(labels)
            best = max(best, (self._score(sizes, present, absent), labels), key=lambda found: found[0])
            if len(sizes) == 1:
                return self._ordered(best[1])
            pairs = [(a, b) for b in range(len(sizes)) for a in range(b)]
            keep, drop = max(pairs, key=lambda pair: self._merged_score(sizes, present, absent, *pair))
            labels = np.where(labels == drop, keep, labels)

    def fine_classes(self, rng: np.random.Generator) -> np.ndarray:
        """More classes than the relation is likely to have: clusters of the nodes with much the same neighbours.

        A short chain merges classes far sooner than it finds small ones, such as a hub and the nodes that it serves.
        """
        edges = [_matrix(part, part.values == PRESENT) for part in self._relation.parts]
        neighbours = sparse.hstack([*edges, *(own.T for own in edges)], format="csr", dtype=float)
        size = neighbours.shape[0]
        count = min(round(2 * (size * min(len(edges), 4)) ** 0.5), size, _MOST_FINE)
        basis = rng.normal(size=(size, count))
        for _ in range(8):
            basis = np.linalg.qr(neighbours @ (neighbours.T @ basis))[0]
        points = basis * np.linalg.norm(neighbours.T @ basis, axis=0)
        return self._ordered(_k_means(points, _spread_centres(rng, points, count)))

    def _counts(self, labels: np.ndarray) -> np.ndarray:
        """Present and absent pairs between classes, in both directions even inside an undirected class."""
        counts = np.array(self._relation.block_counts(labels))
        return counts if self._relation.directed else counts * (1 + np.eye(counts.shape[-1], dtype=int))

    def _embedding(self, rng: np.random.Generator) -> np.ndarray:
        """Leading singular vectors of the degree-regularised adjacency matrix, by subspace iteration."""
        matrix = self._present
        mean = self._present.mean(axis=1).sum() + 1e-3
        left, right = (sparse.diags_array((matrix.sum(axis=axis) + mean) ** -0.5) for axis in (1, 0))
        matrix = left @ matrix @ right
        basis = rng.normal(size=(matrix.shape[0], _DIMENSIONS))
        for _ in range(8):
            basis = np.linalg.qr(matrix.T @ (matrix @ (matrix.T @ (matrix @ basis))))[0]
        points = np.hstack([matrix @ basis, matrix.T @ (matrix @ basis)])
        return points / (np.linalg.norm(points, axis=1, keepdims=True) + 1e-12)

    def _refined(self, labels: np.ndarray) -> np.ndarray:
        labels = np.unique(labels, return_inverse=True)[1]
        member = np.eye(labels.max() + 1, dtype=np.float32)[labels]
        relation = self._relation
        for _ in range(_STEPS):
            edges = self._present @ member, self._present.T @ member
            seen = [self._listed @ member, self._listed.T @ member]
            if relation.unlisted == "absent":
                seen = [others - unknown for others, unknown in zip(self._partners(member), seen, strict=True)]
            rates = (1 + (member.T @ edges[0]).astype(float)) / (1 + self._b2 + member.T @ seen[0])
            rates = np.minimum(rates, 1 - 1e-6)
            odds = np.float32(np.log(rates / (1 - rates)))
            none = np.float32(np.log1p(-rates))
            logits = (edges[0] @ odds.T + edges[1] @ odds + seen[0] @ none.T + seen[1] @ none) * self._share
            member = softmax(logits + np.log(member.sum(axis=0) + 1), axis=1)
        return np.unique(member.argmax(axis=1), return_inverse=True)[1]

    def _partners(self, member: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[node, class] how many possible targets each node has there, and how many possible sources."""
        if self._relation.sides is None:
            return (member.sum(axis=0) - member,) * 2
        is_column = self._relation.side.astype(np.float32)
        return np.outer(1 - is_column, is_column @ member), np.outer(is_column, (1 - is_column) @ member)

    def _score(self, sizes: np.ndarray, present: np.ndarray, absent: np.ndarray) -> float:
        return gammaln(sizes).sum() + self._share * (betaln(1 + present, self._b2 + absent) - betaln(1, self._b2)).sum()

    def _merged_score(self, sizes: np.ndarray, present: np.ndarray, absent: np.ndarray, keep: int, drop: int) -> float:
        pour = np.eye(len(sizes))
        pour[keep, drop] = 1
        pour = np.delete(pour, drop, axis=0)
        return self._score(pour @ sizes, pour @ present @ pour.T, pour @ absent @ pour.T)

    def _ordered(self, labels: np.ndarray) -> np.ndarray:
        return np.argsort(flow_order(self._relation.block_counts(labels)[0]))[labels]
