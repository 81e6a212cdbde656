"""Numbers such as 999 or -9 that stand for a missing value."""

import re

import numpy as np

from causal_ppl.checks.reporting import cells
from causal_ppl.checks.reporting.finding import Finding
from causal_ppl.checks.sample import Sample

# Surveys count down from a run of nines, as in 97, 98 and 99, or repeat a digit, as in 77 and 888.
_CODE = re.compile(r"-?(9+[5-8]|9+|9{2,}\.9+|7+|8+)|-1")
_MOST_CODES = 4  # at one end of a column
_WORDING = cells.Wording(
    "missing-value codes",
    "Some cells look like codes for a missing value: {}. Taken as data, a few such cells can hide true edges and make"
    " false ones.",
    "If they are, make them blank",
    "likely codes",
)


def check(sample: Sample) -> tuple[list[Finding], Sample]:
    """Also the sample with those cells blank."""
    marked = {}
    for node in sample.nodes():
        if any(isinstance(label, str | bool) for label in sample.table.columns[node].labels):
            continue
        own = sample.own(node)
        distinct, counts = np.unique(own[~np.isnan(own)], return_counts=True)
        ends = np.r_[: min(12, len(distinct)), max(12, len(distinct) - 12) : len(distinct)]
        ends = ends[np.argsort(sample.recorded(node, distinct[ends]))]
        recorded = sample.recorded(node, distinct[ends])
        counts = counts[ends]
        low = _at_end(recorded, counts)
        high = _at_end(recorded[::-1], counts[::-1])
        if chosen := [*range(low), *range(len(ends) - high, len(ends))]:
            marked[node] = np.isin(own, distinct[ends[chosen]])
    if not marked:
        return [], sample
    return [cells.finding(sample, marked, _WORDING)], sample.blanked(marked)


def _at_end(values: np.ndarray, counts: np.ndarray) -> int:
    """How many of the distinct values, from the outermost, are codes that stand apart from the rest."""
    run = 0
    while run < min(_MOST_CODES, len(values) - 2) and _CODE.fullmatch(f"{values[run]:.12g}"):
        run += 1
    return next((size for size in range(run, 0, -1) if _stand_apart(values, counts, size)), 0)


def _stand_apart(values: np.ndarray, counts: np.ndarray, size: int) -> bool:
    code = values[size - 1]
    rest = values[size:]
    if (code > 0) != (code > rest[0]):  # 99 is no code at the low end of a column, nor -9 at the high end.
        return False
    gap = abs(code - rest[0])
    steps = np.abs(np.diff(rest[:6]))
    if 0 < code < 10 and not (np.abs(np.diff(rest)) == 1).all():  # Doses of 1, 3 and 9 are no scale with a code.
        return False
    far = gap > (2 if abs(code) < 10 else 1) * abs(rest[-1] - rest[0])
    heaped = counts[:size].sum() >= 3 and gap >= 3 * steps.max() and (abs(code) != 1 or rest[0] >= 0)
    return bool(far or heaped)
