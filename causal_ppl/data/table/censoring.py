"""Cells such as <0.5 or ND, which say only that a measurement lies below a limit."""

import re
from collections.abc import Iterable

import pandas as pd

from causal_ppl.data.names import Name, listing
from causal_ppl.data.table.columns import gaps, is_measured, is_numeric

NOT_DETECTED = re.compile(r"n[./]?d\.?|not? detect\w*|undetect\w*|b?l?lo[dq]|blq|bql|bdl|trace|below .*|<\D.*", re.I)
_BELOW = r"^(?:<=?|≤) ?(\d*\.?\d+(?:[eE][-+]?\d+)?)$"


def at_limits(
    frame: pd.DataFrame, names: Iterable[Name]
) -> tuple[pd.DataFrame, tuple[tuple[Name, float], ...], list[str]]:
    """The frame with such cells of these columns at their limit; each column that has one, with it; and notices."""
    limits = []
    notices = []
    for name in names:
        column = frame[name]
        if is_numeric(column) or isinstance(column.dtype, pd.CategoricalDtype):
            continue
        texts = column[~gaps(column)].map(str).str.strip() if not gaps(column).all() else pd.Series([], dtype=str)
        stated = texts.str.extract(_BELOW)[0].astype(float)
        below = stated.notna() | texts.str.fullmatch(NOT_DETECTED)
        numbers = pd.to_numeric(texts[~below], errors="coerce")
        if not below.any() or numbers.isna().any() or not is_measured(numbers):
            continue
        limit = stated.max() if stated.notna().any() else numbers.min()
        frame = frame.copy()
        frame[name] = numbers.reindex(texts.index).fillna(limit).clip(lower=limit).astype(float)
        limits.append((name, float(limit)))
        lower = int((numbers < limit).sum())
        notices.append(
            f"In {name!r}, {below.sum():,} cells such as {listing(texts[below].unique(), 2)} were read as below"
            f" {f'{limit:g}' if stated.notna().any() else 'the least recorded value'}"
            f"{f', as were {lower:,} numbers under that highest limit' if lower else ''}. The default imputes them for"
            " its graph. Effects, and any other score or method, take them at the limit."
        )
    return frame, tuple(limits), notices
