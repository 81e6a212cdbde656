"""The block model of counts.

Node i sends with the activity s_i and receives with t_i. The count of a pair in a block with the rate p is negative
binomial, of size r s_i t_j and with the mean r s_i t_j p / (1 - p). The lower the dispersion r, the more it varies.

With p ~ Beta(b1, b2 + 2), p integrates out as it does for 0s and 1s: the sum of the counts stands for the present
pairs, and the sum of their sizes for the absent ones.
"""

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from causal_ppl.data.once import once
from causal_ppl.data.relation.pair_codes import ABSENT, PRESENT, UNKNOWN
from causal_ppl.data.relation.relation import Relation

EXTRA_SHAPE = 2  # It keeps the mean and the variance of a count finite.
ACTIVITY_STEPS = 64  # An activity is a whole number of these parts, so that the sampler's sums never drift.
_FACTORS, _SHAPE, _STEPS = 8, 0.2, 60  # of the factorisation: its rank, its Gamma prior's shape, and rounds of EM


def _completed_totals(part: Relation) -> np.ndarray:
    """[2, node] its counts outward and inward, with the unknown ones filled in by a Poisson matrix factorisation.

    A node's mean over its known pairs would depend on which classes those happen to lie in.
    """
    size = len(part.names)

    def matrix(weights: np.ndarray) -> sparse.csr_array:
        once = sparse.csr_array((weights[weights > 0].astype(float), tuple(part.pairs[weights > 0].T)), (size, size))
        return once if part.directed else once + once.T

    times = matrix(part.numbers)
    listed = matrix(
        (part.values == UNKNOWN) != (part.unlisted == "unknown")
    )  # known among unknown pairs, or the reverse
    totals = np.array([times.sum(axis=1), times.sum(axis=0)])
    if not part.count(UNKNOWN) or not times.nnz:
        return totals
    ends = [1 - part.side, part.side] if part.sides else np.ones((2, size))

    def summed(way: int) -> tuple[np.ndarray, np.ndarray]:
        """[node, factor] the other ends' factors, over its known pairs and over its unknown ones."""
        others = factors[1 - way] * ends[1 - way][:, None]
        of_listed = (listed.T if way else listed) @ others
        rest = (ends[way][:, None] * (others.sum(axis=0) - others) - of_listed).clip(0)
        return (of_listed, rest) if part.unlisted == "unknown" else (rest, of_listed)

    typical = np.sqrt(times.sum() / (part.count(PRESENT) + part.count(ABSENT)) / _FACTORS)
    factors = typical * np.random.default_rng(0).uniform(0.5, 1.5, (2, size, _FACTORS))
    edges = times.tocoo()
    for way in (0, 1) * _STEPS:
        means = np.einsum("ek,ek->e", factors[0, edges.row], factors[1, edges.col])
        ratios = sparse.coo_array((edges.data / means, (edges.row, edges.col)), (size, size))
        explained = factors[way] * ((ratios.T if way else ratios) @ factors[1 - way])
        factors[way] = (_SHAPE + explained) / (_SHAPE / typical + summed(way)[0])
    return totals + [(factors[way] * summed(way)[1]).sum(axis=1) for way in (0, 1)]


@once
def activity(relation: Relation) -> np.ndarray:
    """[node, 2] s and t: a node's total count, outward and inward, over the mean of those.

    They are taken from the data, as in the degree-corrected block model (Karrer and Newman 2011), and are drawn towards
    1 by as much as one typical edge.
    """
    totals = np.sum([_completed_totals(part) for part in relation.parts], axis=0)
    if relation.kind != "directed":
        totals[:] = totals.mean(axis=0) * (2 if relation.sides else 1)
    means = np.array([np.bincount(relation.side, own) / np.bincount(relation.side) for own in totals])
    typical = (sum(part.numbers.clip(0).sum() for part in relation.parts) + 1) / (relation.total(PRESENT) + 1)
    found = (totals + typical) / (means[:, relation.side] + typical)
    return np.ascontiguousarray(np.maximum(np.rint(ACTIVITY_STEPS * found.T), 1) / ACTIVITY_STEPS)


def pair_activity(activities: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    return activities[pairs[:, 0], 0] * activities[pairs[:, 1], 1]


def block_sums(relation: Relation, activities: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[K, K] each block's sum of counts, and its sum of s t over the known pairs; symmetric if undirected."""
    count = int(classes.max()) + 1
    block = classes[relation.pairs].astype(int) @ [count, 1]

    def summed(weights: np.ndarray) -> np.ndarray:
        sums = np.bincount(block, weights, count**2).reshape(count, count)
        return sums if relation.directed else sums + sums.T - np.diag(sums.diagonal())

    listed = pair_activity(activities, relation.pairs)
    if relation.unlisted == "unknown":
        return summed(relation.numbers.clip(0)), summed(listed * (relation.values != UNKNOWN))
    sending, receiving = activities.T
    if relation.sides:
        sending, receiving = sending * (1 - relation.side), receiving * relation.side
    members = np.eye(count)[classes]
    every = np.outer(sending @ members, receiving @ members) - np.diag(sending * receiving @ members)
    every /= 1 + np.eye(count) * (not relation.directed)
    return summed(relation.numbers.clip(0)), every - summed(listed * (relation.values == UNKNOWN))


def log_coefficients(times: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The factor of a count's probability that does not depend on the rate."""
    return gammaln(times + sizes) - gammaln(sizes) - gammaln(times + 1)


def chance_of_any(first: np.ndarray, second: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The probability that a count is not 0, where its rate is Beta(first, second)."""
    whole = first + second
    return -np.expm1((gammaln(second + sizes) - gammaln(whole + sizes)) + (gammaln(whole) - gammaln(second)))
