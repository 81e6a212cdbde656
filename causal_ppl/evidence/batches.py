"""Rows measured in batches, such as plates or sites. Every column has a level of its own in each batch."""

import numpy as np
import pandas as pd

from causal_ppl.errors import InputError
from causal_ppl.evidence.names import Name, alike, listing


def numbered(name: Name, labels: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's batch as a code from 0, and notices."""
    batches, distinct = pd.factorize(labels)
    if len(distinct) == len(labels):
        raise InputError(
            f"Every row has its own value in the batch column {name!r}, which leaves no rows to compare. A batch is a"
            " group of rows, such as a plate or a site."
        )
    if len(distinct) == 1:
        return batches, [f"The batch column {name!r} has one value, so all rows share a level."]
    notices = [
        f"Every column has its own level in each of the {len(distinct):,} batches of {name!r}. Edges and effects rest"
        " on the differences within a batch, and on none between batches."
    ]
    if alone := int((np.bincount(batches) == 1).sum()):
        notices.append(f"Rows that are alone in their batch, and so add nothing: {alone:,} of {len(labels):,}.")
    if close := alike(distinct):
        notices.append(f"In {name!r}, {listing(close)} differ only in case, spacing or form, and are separate batches.")
    return batches, notices


def free_rows(batches: np.ndarray) -> int:
    """The rows of a single batch that would tell as much. Each further batch spends one on its level."""
    return len(batches) - len(np.unique(batches)) + 1


def centred(values: np.ndarray, batches: np.ndarray) -> np.ndarray:
    """The values less their batch's mean. A column that is constant within a batch is exactly 0 there."""
    offsets = values - pd.DataFrame(values).groupby(batches).transform("first").to_numpy()
    return offsets - pd.DataFrame(offsets).groupby(batches).transform("mean").to_numpy()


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
