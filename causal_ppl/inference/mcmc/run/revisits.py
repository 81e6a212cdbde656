"""Which nodes of a wide table get more turns in a sweep. That is settled between rounds, so each round is exact."""

from collections.abc import Sequence

import numpy as np

from causal_ppl.results import summaries
from causal_ppl.results.draws import Draws

_STRETCHES = 3  # of each chain


def revisits(draws: Draws, before: Sequence[int]) -> list[int]:
    """A fifth as many turns as there are nodes, for those whose edges differ most between stretches of the chains.

    Only the worst edge counts in a verdict, so turns go by the square of that variance. They also go by a node's turns
    `before`, without which it would have been higher.
    """
    chains, length = draws.shape
    stretch = max(length // _STRETCHES, 1)
    frequencies = [
        summaries.edge_frequencies(draws.select(slice(chain, chain + 1), slice(end - stretch, end)))
        for chain in range(chains)
        for end in range(length, stretch - 1, -stretch)
    ]
    variances = np.var(frequencies, axis=0)
    size = len(variances)
    turns = 1 + np.bincount(np.array(before, int), minlength=size)
    needs = np.maximum(variances, variances.T).max(axis=0) ** 2 * turns
    if not needs.any():
        return []
    count = size // 5
    nodes = np.searchsorted(needs.cumsum(), (np.arange(count) + 0.5) / count * needs.sum())
    # Each node's turns are spread over the sweep, since its neighbours have to make way in between.
    earlier = np.arange(count) - np.searchsorted(nodes, nodes)
    return nodes[np.argsort((earlier + 0.5) / np.bincount(nodes)[nodes], kind="stable")].tolist()
