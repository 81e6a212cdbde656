"""Rows measured in batches, such as plates or sites. Every column has a level of its own in each batch."""

import numpy as np
import pandas as pd
from scipy.linalg import pinvh

from causal_ppl.errors import InputError
from causal_ppl.evidence.names import Name, alike, listing

_ROUNDING = 1e-12  # Differences below this share of a column's largest value are the arithmetic's, not the data's.


def target_sets(intervened: np.ndarray) -> np.ndarray:
    """A code for each row's set of targets."""
    return pd.Series([row.tobytes() for row in intervened], dtype=object).factorize()[0]


def _cells(batches: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """A code for each row's cell: the rows that share its batch and its targets."""
    return batches * (sets.max() + 1) + sets


def numbered(name: Name, labels: pd.Series, intervened: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Each row's batch as a code from 0, and notices."""
    batches, distinct = pd.factorize(labels)
    if len(distinct) == 1:
        return batches, [f"The batch column {name!r} has one value, so all rows share a level."]
    sizes = np.unique(_cells(batches, target_sets(intervened)), return_counts=True)[1]
    shared = "batch" if len(sizes) == len(distinct) else "batch and targets"
    if sizes.max() == 1:
        raise InputError(
            f"Under batch={name!r}, no two of these {len(labels):,} rows have the same {shared}, which leaves none"
            " to compare. Use wider batches, or leave the column out with exclude (--exclude)."
        )
    notices = [
        f"Every column has its own level in each batch of {name!r}. Edges and effects rest on the differences within"
        " a batch, and on none between batches."
    ]
    if alone := int((sizes == 1).sum()):
        notices.append(
            f"Rows that share their {shared} with no other add little or nothing: {alone:,} of {len(labels):,}."
        )
    if close := alike(distinct):
        notices.append(f"In {name!r}, {listing(close)} differ only in case, spacing or form, and are separate batches.")
    return batches, notices


def free_rows(batches: np.ndarray) -> int:
    """The rows of a single batch that would tell as much. Each further batch spends one on its level."""
    return len(batches) - len(np.unique(batches)) + 1


def centred(values: np.ndarray, batches: np.ndarray) -> np.ndarray:
    """The values less their batch's mean. A column that is constant within every batch is exactly 0."""
    within = values - pd.DataFrame(values).groupby(batches).transform("mean").to_numpy()
    return within * (np.abs(within).max(axis=0) > _ROUNDING * np.abs(values).max(axis=0))


def scatter(values: np.ndarray, batches: np.ndarray, intervened: np.ndarray) -> tuple[np.ndarray, int]:
    """The cross-products of the contrasts that are compared, and their number.

    These are the contrasts within cells, and those between sets of targets, pooled over the batches. Were each batch
    to give its own contrast between sets, an intervened node would lack one that its neighbours have. Over many small
    batches that adds up to sure evidence for an edge out of the node, whichever way the edge runs.
    """
    sets = target_sets(intervened)
    cells = _cells(batches, sets)
    within = centred(values, cells)
    # Least squares on indicators of the sets, once the batches' means are taken out of both sides.
    counts = pd.crosstab(batches, sets).to_numpy(float)
    gram = np.diag(counts.sum(axis=0)) - counts.T @ (counts / counts.sum(axis=1, keepdims=True))
    inverse, rank = pinvh(gram, atol=1e-8, rtol=0, return_rank=True)
    totals = pd.DataFrame(centred(values, batches)).groupby(sets).sum().to_numpy()
    return within.T @ within + totals.T @ inverse @ totals, len(values) - len(np.unique(cells)) + rank


def as_one_batch(values: np.ndarray, batches: np.ndarray) -> np.ndarray:
    """`free_rows` rows of mean 0 whose cross-products are those within the batches.

    A Householder reflection turns a batch of n centred rows into n - 1 independent contrasts. The reverse of that
    reflection turns the contrasts of all the batches into one centred batch.
    """
    within = centred(values, batches)
    members = (within[rows] for rows in pd.Series(batches).groupby(batches).indices.values() if len(rows) > 1)
    contrasts = np.concatenate([rows[:-1] + rows[-1] / (np.sqrt(len(rows)) - 1) for rows in members])
    total, root = contrasts.sum(axis=0), np.sqrt(len(contrasts) + 1)
    return np.vstack([contrasts - total / (root * (root - 1)), total / root])
