"""Cells such as <0.5, ND or >89, which say only that a measurement lies beyond a limit."""

import re
from collections.abc import Iterable
from decimal import ROUND_FLOOR, Context
from typing import NamedTuple

import pandas as pd

from causal_ppl.data.names import Name, listing
from causal_ppl.data.table.columns import gaps, is_measured, is_numeric

BELOW, ABOVE = "below", "above"
NOT_DETECTED = re.compile(r"n[./]?d\.?|not? detect\w*|undetect\w*|b?l?lo[dq]|blq|bql|bdl|trace|below .*|<\D.*", re.I)
SIGNED = re.compile(r"(<=?|≤|>=?|≥) ?(.+)")  # a sign, and what may be a number


class Limit(NamedTuple):
    column: Name
    value: float
    side: str  # BELOW or ABOVE


def at_limits(frame: pd.DataFrame, names: Iterable[Name]) -> tuple[pd.DataFrame, tuple[Limit, ...], list[str]]:
    """The frame with such cells of these columns at their limit, the limits, and notices."""
    limits = []
    notices = []
    for name in names:
        column = frame[name]
        if is_numeric(column) or isinstance(column.dtype, pd.CategoricalDtype) or (blank := gaps(column)).all():
            continue
        texts = column.map(str).str.strip().mask(blank)
        numbers = pd.to_numeric(texts, errors="coerce").astype(float)
        parts = texts.str.extract(f"^{SIGNED.pattern}$")
        stated = pd.to_numeric(parts[1], errors="coerce")
        above = stated.notna() & parts[0].isin([">", ">=", "≥"])
        below = (stated.notna() & ~above) | texts.str.fullmatch(NOT_DETECTED, na=False)
        is_read = numbers.notna() | below | above | blank
        if not (below | above).any() or not is_read.all() or not is_measured(numbers.dropna()):
            continue
        for side, marked, sign in ((BELOW, below, 1), (ABOVE, above, -1)):
            if marked.any():
                is_stated = stated[marked].notna().any()
                limit = sign * (sign * stated[marked]).max() if is_stated else _rounded_down(numbers.min())
                further = sign * numbers < sign * limit
                numbers = numbers.mask(marked | further, limit)
                limits.append(Limit(name, float(limit), side))
                notices.append(_notice(limits[-1], texts[marked], further.sum(), is_stated=is_stated))
        frame = frame.copy()
        frame[name] = numbers
    return frame, tuple(limits), notices


def _rounded_down(least: float) -> float:
    """A result stores the limit, which must not be one row's cell."""
    return float(Context(prec=2, rounding=ROUND_FLOOR).create_decimal(str(least)))


def _notice(limit: Limit, cells: pd.Series, further: int, *, is_stated: bool) -> str:
    return (
        f"In {limit.column!r}, {len(cells):,} cells such as {listing(cells.unique(), 2)} were read as {limit.side}"
        f" {f'{limit.value:g}' if is_stated else 'the least recorded value'}"
        f"{f', as were {further:,} numbers beyond that limit' if further else ''}. The default imputes them for its"
        " graph. Effects, and any other score or method, take them at the limit."
        + " If such a word means that nothing was measured, list it in na_values (--na-values)."
        * (not is_stated)
    )
