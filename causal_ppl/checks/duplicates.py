"""Rows that occur more often than chance allows.

Coarse columns repeat rows by chance. But chance makes more rows that differ in just one cell than it makes twins,
however the columns depend on each other, whereas copying makes none.
"""

import numpy as np
import pandas as pd

from causal_ppl.checks.reporting import panels, remedies
from causal_ppl.checks.reporting.finding import Finding
from causal_ppl.checks.residuals import unproven
from causal_ppl.checks.sample import Sample

_LEAST_SHARE = 0.05
_LEAST_COPIES = 3
_MANY = 12  # distinct rows


def check(sample: Sample) -> tuple[list[Finding], Sample]:
    """Also the sample without its copies."""
    nodes = sample.nodes()
    filled = np.flatnonzero(~np.isnan(sample.values[:, sample.nodes()]).all(axis=1))
    keys = sum((_hashed(sample, node, filled) for node in nodes), pd.util.hash_array(sample.groups[filled]))
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    if len(nodes) < 2 or len(filled) - len(first) < max(_LEAST_COPIES, _LEAST_SHARE * len(filled)):
        return [], sample
    table = sample.table
    repeated = int((counts > 1).sum())
    compared = [*table.names, *([] if table.batch is None else [table.batch])]
    telling = repeated >= _MANY or table.levels.max() > max(len(filled) / 2, _MANY)
    if telling and not _near_twins(sample, filled[first], keys[first], enough=repeated / 3):
        kept = np.sort(filled[first])
        line = f"data = data.drop_duplicates({compared!r})" if table.excluded else "data = data.drop_duplicates()"
    elif len(counts) >= _MANY and (times := int(np.gcd.reduce(counts))) > 1:
        kept = filled[pd.Series(keys).groupby(keys).cumcount().to_numpy() % times == 0]
        line = f"data = data[data.groupby({compared!r}, dropna=False, observed=True).cumcount() % {times} == 0]"
    else:
        return [], sample
    finding = (
        f"{len(filled) - len(kept):,} of the {len(sample.rows):,} rows repeat an earlier row, more than chance"
        " explains. Each counts as new evidence, which makes chance patterns look sure."
    )
    remedy = remedies.remedy("Unless they are separate cases, drop the copies:", [line])
    seen = panels.seen([panels.tally("times that a row occurs", "distinct rows", counts)])
    return [
        Finding(
            "repeated rows",
            sample.names(nodes),
            finding,
            remedy,
            seen,
            doubted=unproven(sample, nodes, lambda *_: len(kept)),
        )
    ], sample.take(kept)


def _hashed(sample: Sample, node: int, rows: np.ndarray) -> np.ndarray:
    """A row's key is the sum of these, so that taking one away gives the key of its other cells."""
    cells = np.nan_to_num(sample.values[rows, node] + 0.0, nan=np.inf)
    return pd.util.hash_array(pd.util.hash_array(cells) + np.uint64(node + 1))


def _near_twins(sample: Sample, rows: np.ndarray, keys: np.ndarray, enough: float) -> bool:
    """Whether `enough` of these distinct rows differ from another in one cell alone."""
    count = 0
    for node in sample.nodes():
        count += len(rows) - len(pd.unique(keys - _hashed(sample, node, rows)))
        if count >= enough:
            return True
    return False
