"""The block model of counts.

Node i sends with the activity s_i and receives with t_i. The count of a pair in a block with the rate p is negative
binomial, of size r s_i t_j and with the mean r s_i t_j p / (1 - p). The lower the dispersion r, the more it varies.

With p ~ Beta(b1, b2 + 2), p integrates out as it does for 0s and 1s: the sum of the counts stands for the present
pairs, and the sum of their sizes for the absent ones.
"""

import numpy as np
from scipy.special import gammaln

from causal_ppl.data.relation.pair_codes import PRESENT, UNKNOWN
from causal_ppl.data.relation.relation import Relation

EXTRA_SHAPE = 2  # It keeps the mean and the variance of a count finite.
ACTIVITY_STEPS = 64  # An activity is a whole number of these parts, so that the sampler's sums never drift.


def activity(relation: Relation) -> np.ndarray:
    """[node, 2] s and t: a node's mean count, outward and inward, over that of all pairs.

    They are taken from the data, as in the degree-corrected block model (Karrer and Newman 2011), and are drawn towards
    1 by as much as one typical edge.
    """
    size = len(relation.names)
    sent, known = np.zeros((2, 2, size))
    for part in relation.parts:
        for way, nodes in enumerate(part.pairs.T):
            sent[way] += np.bincount(nodes, part.numbers.clip(0), size)
            listed = part.values != UNKNOWN if part.unlisted == "unknown" else -1.0 * (part.values == UNKNOWN)
            known[way] += np.bincount(nodes, listed, size)
    if relation.kind != "directed":
        sent[:], known[:] = sent.sum(axis=0), known.sum(axis=0)
    partners = np.bincount(relation.side)[1 - relation.side] if relation.sides else size - 1
    known += partners * sum(part.unlisted == "absent" for part in relation.parts)
    total = sum(part.numbers.clip(0).sum() for part in relation.parts)
    typical = (total + 1) / (relation.total(PRESENT) + 1)
    found = (sent + typical) / (known * sent.sum() / max(known.sum(), 1) + typical)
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
