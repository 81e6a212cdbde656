"""Values of the hidden causes in a table's rows, for a regression that is to allow for them."""

import numpy as np

from causal_ppl.data.table.batches import centred

# Of a column's having a hidden cause, from which effects allow for it. Below that it is mostly the prior's.
LEAST_CHANCE = 0.25


def drawn(rng: np.random.Generator, values: np.ndarray, batch: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """[row, cause] given the score's standardised columns, and one draw's [cause, column] covariances with them."""
    values = centred(values, batch)
    covariances = covariances[covariances.any(axis=1)].astype(float)
    weights = np.linalg.lstsq(values.T @ values / len(values), covariances.T)[0]
    variances, axes = np.linalg.eigh(np.eye(len(covariances)) - covariances @ weights)
    noise = rng.standard_normal((len(values), len(covariances))) * np.sqrt(np.maximum(variances, 1 / len(values)))
    return values @ weights + noise @ axes.T


def removed(rng: np.random.Generator, values: np.ndarray, batch: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """The values less what such a draw of the hidden causes explains of them."""
    hidden = drawn(rng, values, batch, covariances)
    return values - hidden @ np.linalg.lstsq(hidden, centred(values, batch))[0]
