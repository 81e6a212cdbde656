"""What a check reports."""

from typing import Any, NamedTuple

from causal_ppl.evidence.names import Name


class Finding(NamedTuple):
    check: str
    columns: tuple[Name, ...]
    finding: str
    remedy: str
    seen: dict[str, Any]  # what the report plots, as plain JSON values
