"""The Monte Carlo standard error of a mean over draws."""

from collections.abc import Callable

import numpy as np

from causal_ppl.results.draws import Draws

BATCHES = 8  # of each chain


def standard_errors(draws: Draws, mean: Callable[[Draws], np.ndarray]) -> np.ndarray:
    """The larger of two estimates: from the spread of long batches' means, and from that of whole chains' means.

    Batches give the steadier one, but understate the error where a chain keeps to one mode for longer than a batch.
    NaN from a single draw.
    """
    chains, length = draws.shape
    count = min(BATCHES * (1 if chains > 1 else 2), length)
    ends, centre = np.arange(count + 1) * length // count, mean(draws)
    if chains * count == 1:
        return np.full(centre.shape, np.nan)
    among_batches, among_chains = np.zeros_like(centre), np.zeros_like(centre)
    for chain in range(chains):
        offset = np.zeros_like(centre)
        for start, end in zip(ends[:-1], ends[1:], strict=True):
            deviation, share = (
                mean(draws.select(slice(chain, chain + 1), slice(start, end))) - centre,
                (end - start) / length,
            )
            among_batches += share * deviation**2
            offset += share * deviation
        among_chains += offset**2
    return np.sqrt(np.maximum(among_batches / (chains * count - 1), among_chains / max(chains - 1, 1)) / chains)
