"""The predictors of a regression: columns as straight lines, their bends, and products of two."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space

from causal_ppl.data.table.batches import centred, free_rows
from causal_ppl.data.table.columns import standardised
from causal_ppl.data.table.observations import NOMINAL, Column
from causal_ppl.regression.splines import Curve

Columns = Mapping[int, np.ndarray]  # each node's cells, as [case] or [draw, case]


def by_level(column: Column) -> bool:
    """Whether a regression gives each level but the first a coefficient of its own."""
    return column.type == NOMINAL or len(column.labels) == 2


def width(column: Column) -> int:
    return len(column.labels) - 1 if by_level(column) else 1


def centre_and_spread(values: np.ndarray, batches: np.ndarray | None) -> tuple[float, float]:
    """The spread is that within batches."""
    if batches is None:
        return values.mean(), standardised(values[:, None])[1].item()
    within = standardised(centred(values[:, None], batches))[1].item()
    return values.mean(), within * np.sqrt(len(values) / free_rows(batches))


@dataclass(frozen=True, eq=False)
class Basis:
    """From a column's cells [...] to predictors [..., predictor] whose spread is about 1."""

    column: Column
    recorded: np.ndarray  # its cells in the table
    centre: float
    spread: float

    def line(self, cells: np.ndarray) -> np.ndarray:
        if by_level(self.column):
            return self._indicators[cells.astype(int)]
        return ((self.column.numbers(cells) - self.centre) / self.spread)[..., None]

    def bends(self, cells: np.ndarray) -> np.ndarray:
        """What a line leaves out. There are none for a column that is taken `by_level`."""
        return self._steps[cells.astype(int)] if self.column.discrete else self._curve(self.line(cells))

    @cached_property
    def _indicators(self) -> np.ndarray:
        indicators = 2 * np.eye(len(self.column.labels))[:, 1:]
        return indicators - indicators[self.recorded.astype(int)].mean(axis=0)

    @cached_property
    def _steps(self) -> np.ndarray:
        levels = np.arange(len(self.column.labels))
        return null_space(np.column_stack([np.ones(len(levels)), self.line(levels)]).T) * np.sqrt(len(levels))

    @cached_property
    def _curve(self) -> Curve:
        return Curve.of(self.line(self.recorded)[:, 0])


class Term(NamedTuple):
    nodes: tuple[int, ...]  # one, or the two of a product
    bent: bool = False

    def at(self, bases: Mapping[int, Basis], columns: Columns) -> np.ndarray:
        """[..., case, predictor]"""
        if self.bent:
            return bases[self.nodes[0]].bends(columns[self.nodes[0]])
        lines = [bases[node].line(columns[node]) for node in self.nodes]
        if len(lines) == 1:
            return lines[0]
        product = lines[0][..., :, None] * lines[1][..., None, :]
        return product.reshape(*product.shape[:-2], -1)
