"""A tree over a relation's classes, and its relations grouped by likeness. Both read the observed pairs."""

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from causal_ppl.data.relation.relation import Relation
from causal_ppl.model.counts import block_sums

_MOST_COARSE = 8  # classes in the cut that is chosen for the user
_LEAST_COMPARED = 4  # coarse classes over which relations are compared
_LEAST_LIKENESS = 0.6  # the mean correlation between two groups of relations that are joined


def _rates(relation: Relation, classes: np.ndarray) -> np.ndarray:
    """[layer, K, K] each block's share of edges, or the root of its mean count. One more pair has the layer's own."""
    alike = np.ones((len(classes), 2))
    present, known = np.stack([block_sums(part, alike, classes) for part in relation.parts], axis=1)
    overall = present.sum(axis=(1, 2), keepdims=True) / np.maximum(known.sum(axis=(1, 2), keepdims=True), 1)
    return ((present + overall) / (known + 1)) ** (0.5 if relation.has_counts else 1)


def linkage(relation: Relation, classes: np.ndarray) -> np.ndarray:
    """[K - 1, 4] as SciPy has it: Ward's tree, by the classes' rates to and from every node.

    SciPy's own cannot weigh a class by its nodes, nor keep a bipartite relation's sides apart until the end.
    """
    sizes = np.bincount(classes).astype(float)
    rates = _rates(relation, classes)
    profiles = np.hstack([own * np.sqrt(sizes) for own in (*rates, *rates.mT)])
    sides = np.bincount(classes, relation.side) > 0
    squares = squareform(pdist(profiles, "sqeuclidean")) * np.outer(sizes, sizes) / np.add.outer(sizes, sizes)
    np.fill_diagonal(squares, np.inf)
    labels, leaves = np.arange(len(sizes)), np.ones(len(sizes))
    merges: list[tuple[float, ...]] = []
    while len(merges) < len(sizes) - 1:
        is_last = len(merges) == len(sizes) - 2
        allowed = np.where((sides[:, None] == sides) | is_last, squares, np.inf)
        kept, dropped = np.unravel_index(allowed.argmin(), allowed.shape)
        least = squares[kept, dropped]
        leaves[kept] += leaves[dropped]
        height = max([np.sqrt(2 * least), *(merge[2] for merge in merges[-1:])])
        merges.append((labels[kept], labels[dropped], height, leaves[kept]))
        # Lance and Williams' update
        summed = (sizes + sizes[kept]) * squares[kept] + (sizes + sizes[dropped]) * squares[dropped] - sizes * least
        squares[kept] = squares[:, kept] = summed / (sizes + sizes[kept] + sizes[dropped])
        squares[dropped] = squares[:, dropped] = np.inf
        sizes[kept] += sizes[dropped]
        labels[kept] = len(sizes) + len(merges) - 1
    return np.array(merges, float).reshape(-1, 4)


def usual_cut(tree: np.ndarray) -> int:
    """How many coarse classes there are below the widest gap between two merges."""
    heights = tree[::-1, 2][:_MOST_COARSE]
    return 2 + int((heights[:-1] - heights[1:]).argmax()) if len(tree) > 2 else len(tree) + 1


def cut(tree: np.ndarray, count: int) -> np.ndarray:
    """[K] each class's coarse class. They are numbered in the order of their first classes."""
    top = np.arange(len(tree) + 1)
    for number, merged in enumerate(tree[: len(top) - count, :2]):
        top[np.isin(top, merged)] = len(top) + number
    _, first, labels = np.unique(top, return_index=True, return_inverse=True)
    return first.argsort().argsort()[labels]


def relation_groups(relation: Relation, classes: np.ndarray, tree: np.ndarray) -> np.ndarray:
    """[layer] groups, the largest first, by the correlation of the relations' rates between coarse classes."""
    if len(relation.parts) == 1:
        return np.zeros(1, int)
    coarse = cut(tree, min(max(usual_cut(tree), _LEAST_COMPARED), len(tree) + 1))[classes]
    pairs = relation.block_sizes(coarse).ravel()
    rates = _rates(relation, coarse).reshape(len(relation.parts), -1)
    deviations = (rates - np.average(rates, axis=1, weights=pairs, keepdims=True)) * np.sqrt(pairs)
    deviations /= np.linalg.norm(deviations, axis=1, keepdims=True) + 1e-9  # One that never varies is like no other.
    distances = squareform((1 - deviations @ deviations.T).clip(0), checks=False)
    groups = hierarchy.fcluster(hierarchy.average(distances), 1 - _LEAST_LIKENESS, "distance") - 1
    return np.argsort(-np.bincount(groups), kind="stable").argsort()[groups]
