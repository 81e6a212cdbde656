"""What a check reports."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from causal_ppl.evidence.names import Name


class Finding(NamedTuple):
    check: str
    columns: tuple[Name, ...]
    finding: str
    remedy: str
    seen: dict[str, Any]  # what the report plots, as plain JSON values


def few(phrases: Sequence[str], count: int | None = None) -> str:
    """The first phrases, and how many more there are of `count`, which by default is all of them."""
    more = (count or len(phrases)) - len(phrases[:4])
    return "; ".join(phrases[:4]) + (f"; and {more:,} more" if more else "")
