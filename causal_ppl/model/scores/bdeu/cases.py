"""A table as BDeu sees it: the level of every cell, and how often each row occurs."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from causal_ppl.data.names import Name
from causal_ppl.data.table.batches import patterns
from causal_ppl.errors import InputError
from causal_ppl.model.scores.interface import Parents

MOST_CELLS = 2**26  # distinct rows times the levels of all columns


class DistinctRows(NamedTuple):
    """A table's distinct rows."""

    values: np.ndarray  # [column, row]
    repeats: np.ndarray  # [node, row] how often the row occurs without the node being set
    indicators: np.ndarray  # [row, level] which level of each column the row has
    levels: np.ndarray  # [column]


@dataclass(frozen=True, eq=False)
class CodedTable:
    """All that BDeu needs of a table."""

    names: tuple[Name, ...]
    values: np.ndarray  # [row, column] levels from 0
    intervened: np.ndarray
    levels: np.ndarray  # [column]

    @cached_property
    def rows(self) -> DistinctRows:
        size = len(self.names)
        width = int(self.levels.sum())
        marked = np.hstack([self.values, self.intervened])
        _, firsts, times = np.unique(patterns(marked), return_index=True, return_counts=True)
        distinct = marked[firsts]
        if len(distinct) * width > MOST_CELLS:
            raise InputError(
                f"{len(distinct):,} distinct rows of {width:,} levels in all are more than BDeu can count (their"
                f" product is limited to {MOST_CELLS:,}). Merge rare levels; {self.names[self.levels.argmax()]!r}"
                " has the most."
            )
        indicators = np.zeros((len(distinct), -(-width // 32) * 32), np.uint8)  # Whole vector registers.
        np.put_along_axis(indicators, distinct[:, :size] + self.levels.cumsum() - self.levels, 1, axis=1)
        values, repeats = (
            np.ascontiguousarray(part.T, np.int32)
            for part in (distinct[:, :size], times[:, None] * (distinct[:, size:] == 0))
        )
        return DistinctRows(values, repeats, indicators, self.levels.astype(np.int64))


def settings_of(values: np.ndarray, levels: np.ndarray, columns: Parents) -> tuple[np.ndarray, int]:
    """A code for each row's levels in these columns, and a bound on the codes that is at most the number of rows."""
    setting = np.zeros(len(values), np.int64)
    count = 1
    for column in columns:
        setting = setting * levels[column] + values[:, column]
        count = count * int(levels[column])
        if count > len(values):
            distinct, setting = np.unique(setting, return_inverse=True)
            count = len(distinct)
    return setting, count
