"""Beliefs: prior probabilities for some of a table's edges."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from causal_ppl.data.frames import as_frame
from causal_ppl.data.io.sheets import Sheet
from causal_ppl.data.names import Name, listing, locate
from causal_ppl.data.relation import pairs
from causal_ppl.errors import InputError

Belief = tuple[Any, Any, Any]  # source, target, probability
_ROUNDING = 0.011  # by which two probabilities that are written with two digits may add up to more than 1
_FORMS = 'beliefs gives edges their probabilities, as in {("a", "b"): 0.8}'


def probability_column(sheet: Sheet) -> int:
    folded = [name.lower() for name in sheet.header]
    if folded.count("probability") != 1 or len(folded) < 3 or folded.index("probability") in pairs.ends(sheet):
        raise InputError(
            f"{sheet.origin} needs the columns source, target and probability, and has {listing(sheet.header)}."
        )
    return folded.index("probability")


def listed(beliefs: Any) -> list[Belief]:
    """From a mapping or a Series by (source, target), from such rows with a probability, or from a result's `edges`."""
    if (frame := as_frame(beliefs)) is not None:
        if (frame.index.name, frame.columns.name) == ("source", "target"):
            return listed(frame.stack().dropna())
        sheet = Sheet.of(frame, "beliefs")
        columns = probability_column(sheet), *pairs.ends(sheet)
        return [
            (source, target, chance) for chance, source, target in sheet.cells.iloc[:, list(columns)].to_numpy(object)
        ]
    if isinstance(beliefs, pd.Series):
        return _from_items(zip(pairs.ends_first(beliefs.index), beliefs, strict=True))
    if isinstance(beliefs, Mapping):
        return _from_items(beliefs.items())
    if isinstance(beliefs, str) or not isinstance(beliefs, Iterable):
        raise InputError(f"{_FORMS}, and is not {beliefs!r}.")
    rows = pairs.ends_first(beliefs)
    for row in rows:
        if not isinstance(row, tuple | list | np.ndarray) or len(row) != 3:
            raise InputError(f"{_FORMS}, or as rows of source, target and probability. It holds {row!r}.")
    return [(source, target, chance) for source, target, chance in rows]


def _from_items(items: Iterable[tuple[Any, Any]]) -> list[Belief]:
    rows = []
    for pair, chance in items:
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise InputError(f"{_FORMS}, and {pair!r} is not a (source, target) pair.")
        rows.append((pair[0], pair[1], chance))
    return rows


def matrix(names: tuple[Name, ...], beliefs: Any) -> np.ndarray:
    """[d, d] the probabilities, and NaN where none is given."""
    rows = listed(beliefs)
    ends = locate(names, [name for row in rows for name in row[:2]], "beliefs").reshape(-1, 2)
    chances = np.full((len(names),) * 2, np.nan)
    for (i, j), (source, target, chance) in zip(ends, rows, strict=True):
        edge = f"{source!r} -> {target!r}"
        if not isinstance(chance, Real) or not 0 <= float(chance) <= 1:
            raise InputError(f"The belief in {edge} is {chance!r}, and must be a probability from 0 to 1.")
        if not np.isnan(chances[i, j]) and chances[i, j] != chance:
            raise InputError(f"beliefs gives {edge} both {chances[i, j]:g} and {float(chance):g}. Keep one.")
        chances[i, j] = float(chance)
        if i != j and chances[i, j] + chances[j, i] > 1 + _ROUNDING:
            raise InputError(
                f"The beliefs in {edge} and in its reverse add up to {chances[i, j] + chances[j, i]:g}. A graph has at"
                " most one of the two, so they can add up to 1 at most."
            )
    return chances
