"""Node names: text or whole numbers, kept exactly as given."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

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


def refuse_mapping(given: Any, where: str, what: str) -> None:
    """A mapping would pass for a list of its keys, and a Series of numbers for a list of numbered nodes."""
    if isinstance(given, pd.Series):
        keyed = pd.api.types.is_numeric_dtype(given) and not isinstance(given.index, pd.RangeIndex)
    else:
        keyed = isinstance(given, Mapping) and not isinstance(given, Set)  # networkx's views are both.
    for key, value in given.items() if keyed else ():
        if value is not None:
            raise InputError(
                f"{where} must be a list of {what}, and this gives {key!r} the value {value}, which would be lost."
                " There are no weights or probabilities here: list only those that you mean."
            )


def locate(names: Sequence[Name], wanted: Iterable[Any], where: str) -> np.ndarray:
    """The position of each wanted name."""
    if isinstance(wanted, str) or not isinstance(wanted, Iterable):
        raise InputError(f"{where} must be a list of node names, not {wanted!r}.")
    refuse_mapping(wanted, where, "node names")
    position = {name: i for i, name in enumerate(names)}
    wanted = [as_name(name) for name in wanted]
    if unknown := [name for name in dict.fromkeys(wanted) if name not in position]:
        raise InputError(f"{where} names the unknown node {listing(unknown)}. The nodes are {listing(names)}.")
    return np.array([position[name] for name in wanted], dtype=np.int64)
