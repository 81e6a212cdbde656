"""What is recorded of each pair as a number: 1 or a count, 0, or UNKNOWN."""

import numpy as np
import pandas as pd

from causal_ppl.data.names import Name, listing
from causal_ppl.data.relation.pair_codes import ABSENT, PRESENT, UNKNOWN
from causal_ppl.errors import InputError

MOST_COUNT = 10**9
AS_COUNTS = "If they are counts, pass counts=True (--counts). If they are weights, write 1 for those that are edges."


def are_counts(numbers: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return (numbers >= 0) & (numbers <= MOST_COUNT) & (numbers % 1 == 0)


def coded(cells: np.ndarray, *, counts: bool = False) -> np.ndarray:
    if cells.dtype == object and (nested := [cell for cell in cells if not pd.api.types.is_scalar(cell)]):
        raise InputError(
            f"A relation's values are 1, 0, or blank for unknown, and this holds {nested[0]!r}. For the edges of a"
            " networkx graph, use Relation.from_networkx."
        )
    known = ~pd.isna(cells)
    seen = cells[known]
    numbers = np.full(len(cells), UNKNOWN, np.int64 if counts else np.int8)
    if counts:
        times = np.asarray(pd.to_numeric(seen, errors="coerce"), float)
        if (odd := ~are_counts(times)).any():
            raise InputError(
                f"A count is a whole number from 0 to {MOST_COUNT:,}, or blank for unknown, and this holds"
                f" {listing(dict.fromkeys(seen[odd].tolist()), 4)}. Correct that, or pass counts=False (--no-counts)."
            )
        numbers[known] = times
        return numbers
    if (odd := (seen != 0) & (seen != 1)).any():
        found = dict.fromkeys(seen[odd].tolist())
        as_layers = "If they name relations, give a DataFrame with the columns source, target and relation."
        remedy = as_layers if all(isinstance(cell, str) for cell in found) else AS_COUNTS
        raise InputError(
            f"A relation's values are 1, 0, or blank for unknown, and this holds {listing(found, 4)}. {remedy}"
        )
    numbers[known] = seen == 1
    return numbers


def rarer(numbers: np.ndarray) -> tuple[np.ndarray, str]:
    """The cells to list, and what all the others are: unknown or absent, whichever leaves the shorter list."""
    if (numbers == UNKNOWN).sum() > (numbers == ABSENT).sum():
        return numbers != UNKNOWN, "unknown"
    return numbers != ABSENT, "absent"


def mirrored(numbers: np.ndarray, names: tuple[Name, ...]) -> tuple[np.ndarray, tuple[str, ...]]:
    """An undirected matrix may give a pair in both of its cells, or leave one triangle blank or at 0."""
    above = ~np.tri(len(numbers), dtype=bool)
    for filled, word in ((numbers, "upper"), (numbers.T, "lower")):
        if (filled[above] >= PRESENT).any() and (filled.T[above] == ABSENT).all():
            notice = f"Only the {word} triangle was read, since the other is all 0."
            return np.where(above.T, filled.T, filled), (notice,)
    if len(clashes := np.argwhere((numbers > numbers.T) & (numbers.T != UNKNOWN))):
        source, target = clashes[0]
        raise InputError(
            f"An undirected matrix is symmetric, and this has {numbers[source, target]} from {names[source]!r} to"
            f" {names[target]!r} but {numbers[target, source]} the other way (such pairs: {len(clashes):,}). Correct"
            " them, or read it as directed."
        )
    return np.maximum(numbers, numbers.T), ()


def is_listed_both_ways(pairs: np.ndarray, numbers: np.ndarray) -> bool:
    """Whether each row has a twin with the same number and its ends the other way round."""
    source, target = pairs.T
    if source.sum() != target.sum():  # which spares a large relation the sorting
        return False
    forth, back = np.lexsort((numbers, target, source)), np.lexsort((numbers, source, target))
    return np.array_equal(pairs[forth], pairs[back, ::-1]) and np.array_equal(numbers[forth], numbers[back])
