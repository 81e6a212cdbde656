"""Node names: text or whole numbers, kept exactly as given."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from causal_ppl.errors import InputError

Name = str | int


def listing(items: Iterable[Any], most: int = 8) -> str:
    """The first few items, quoted, for a message."""
    items = list(items)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(repr, items[:most])) + more


def alike(names: Iterable[Any]) -> list[Any]:
    """Those of the distinct names that may be two spellings of one, side by side."""
    spellings: dict[str, list[Any]] = {}
    for name in names:
        key = " ".join(unicodedata.normalize("NFKC", str(name)).casefold().rstrip(".").split())
        spellings.setdefault(key, []).append(name)
    return [name for group in spellings.values() if len(group) > 1 for name in group]


def as_name(value: Any) -> Name:
    if isinstance(value, str):
        return str(value)
    if isinstance(value, Integral) and not isinstance(value, bool):
        return int(value)
    raise InputError(f"A node's name must be text or a whole number, not {value!r}. Convert the names with str.")


def as_names(values: Iterable[Any], what: str = "node") -> tuple[Name, ...]:
    """The values as names, which must differ even when written as text."""
    names = tuple(map(as_name, values))
    if repeated := [name for name, count in Counter(map(str, names)).items() if count > 1]:
        raise InputError(f"Duplicate {what} names: {listing(repeated)}. Give each {what} a name of its own.")
    return names


def locate(names: Sequence[Name], wanted: Iterable[Any], where: str) -> np.ndarray:
    """The position of each wanted name."""
    if isinstance(wanted, str) or not isinstance(wanted, Iterable):
        raise InputError(f"{where} must be a list of node names, not {wanted!r}.")
    position = {name: i for i, name in enumerate(names)}
    wanted = [as_name(name) for name in wanted]
    if unknown := [name for name in dict.fromkeys(wanted) if name not in position]:
        raise InputError(f"{where} names the unknown node {listing(unknown)}. The nodes are {listing(names)}.")
    return np.array([position[name] for name in wanted], dtype=np.int64)
