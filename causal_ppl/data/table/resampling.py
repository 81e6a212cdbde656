"""Tables drawn with replacement from a table's rows."""

import copy

import numpy as np

from causal_ppl.data.table import batches
from causal_ppl.data.table.table import Table

_FEWEST_TOGETHER = 4  # rows of one stratum; a row alone in its batch tells nothing


def drawn_rows(rng: np.random.Generator, table: Table, count: int) -> np.ndarray:
    """About `count` rows. Each stratum, the rows with one batch and the same targets, keeps its share on average.

    A stratum whose share is only a row or two comes with a few rows, or not at all.
    """
    batch = np.zeros(len(table.cells), int) if table.batches is None else table.batches
    strata = batches.patterns(np.column_stack([batch, batches.patterns(table.intervened)]))
    sizes = np.bincount(strata)
    due = sizes * count / len(strata)
    unit = np.where(due < _FEWEST_TOGETHER, np.minimum(sizes, _FEWEST_TOGETHER), 1)
    # One offset rounds them all, so that the total stays near `count`.
    order, units = rng.permutation(len(sizes)), np.zeros(len(sizes), int)
    units[order] = np.diff(np.floor(rng.random() + (due / unit)[order].cumsum()), prepend=0)
    stratum = np.repeat(np.arange(len(sizes)), units * unit)
    return np.argsort(strata, kind="stable")[(sizes.cumsum() - sizes)[stratum] + rng.integers(sizes[stratum])]


def resampled(rng: np.random.Generator, table: Table, count: int, *, copies: bool = True) -> Table:
    """With the same types and levels. A column that does not vary in it counts as constant.

    Without `copies`, a row that was drawn several times comes once.
    """
    rows, drawn = drawn_rows(rng, table, count), copy.copy(table)
    rows = rows if copies else np.unique(rows)
    vars(drawn).pop("values", None)  # Worked out from the old rows, if it was ever asked for.
    drawn.cells, drawn.intervened = table.cells[rows], table.intervened[rows]
    batch = (
        np.zeros(len(rows), int) if table.batches is None else np.unique(table.batches[rows], return_inverse=True)[1]
    )
    drawn.batches = batch if batch.any() else None
    drawn.constant = ~(np.abs(drawn.cells - batches.means(drawn.cells, batch)) > 0).any(axis=0)
    drawn.cells[:, drawn.constant] = 0
    return drawn
