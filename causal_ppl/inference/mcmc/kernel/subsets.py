"""Scoring a node with every subset of its candidates as parents."""

import numpy as np

from causal_ppl.inference.mcmc.kernel.graph import family
from causal_ppl.inference.mcmc.kernel.state import ScoredTable
from causal_ppl.jit.kernels import Kernel
from causal_ppl.jit.references import by_reference

_NEIGHBOURS = 3  # With none or all of three candidates, the gains give the other six subsets of them.


def _score_subsets(
    given: ScoredTable,
    unknowns: np.ndarray,
    node: int,
    candidates: np.ndarray,
    parents: np.ndarray,
    gains: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Fill in `scores` [subset]. `parents` holds those that the node always has, and `gains` is scratch space."""
    table = by_reference(given)
    low = min(_NEIGHBOURS, len(candidates))
    every = (1 << low) - 1
    for subset in range(len(scores)):
        if subset & every in (0, every):
            for bit, other in enumerate(candidates):
                parents[other] = subset >> bit & 1
            scores[subset] = family(table, unknowns, node, parents, gains)
            for bit in range(low):
                scores[subset ^ 1 << bit] = scores[subset] + (1 - 2 * (subset & 1)) * gains[candidates[bit]]


score_subsets = Kernel(_score_subsets, "the sampler's proposals")
