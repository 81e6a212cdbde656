"""From a table's cells as they were recorded to those that are modelled: logs, wild cells and piles."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from causal_ppl.data.names import Name
from causal_ppl.data.screening import wild_cells
from causal_ppl.data.table.censoring import ABOVE, BELOW
from causal_ppl.data.table.observations import Observations

# What a pile's cells stand for: values BELOW or ABOVE all others, or these unknown ones. Only FILLED lies among others.
EXTRA, FILLED = "extra", "filled"
_MOST_DROPPED = 0.05  # of the rows


class Pile(NamedTuple):
    """Many cells of a continuous column that hold one value in place of their own."""

    column: Name
    value: float
    kind: str

    def cells(self, table: Observations) -> np.ndarray:
        """[row] bool. A cell that was set holds what it was set to."""
        return np.isclose(table.own(table.names.index(self.column)), self.value, rtol=1e-12, atol=0)


def log_shift(values: np.ndarray) -> float:
    """What is added before a log is taken: nothing, or where there are zeros, one of the smaller other values."""
    if not (values == 0).any():
        return 0.0
    return float(np.quantile(values[values > 0], 0.1, method="lower"))


class Reading(NamedTuple):
    table: Observations  # as modelled, with a blank for each cell that is wild or in a pile
    wild: np.ndarray  # [row, node] bool
    sides: np.ndarray  # [row, node] -1 where the cell lies below all the known ones of its column, 1 above, or 0
    shifts: dict[int, float]  # of each logged node

    @classmethod
    def of(
        cls,
        table: Observations,
        logs: Sequence[Name],
        wild: Sequence[Name],
        piles: Sequence[Pile],
        *,
        tails: bool = True,
    ) -> "Reading":
        """`wild` names the columns whose codes and outlying cells are unknown."""
        read = table.observations().with_cells(table.cells.copy())
        cells = read.cells
        marked = np.zeros(cells.shape, bool)
        sides = np.zeros(cells.shape, np.int8)
        screened = [table.names.index(name) for name in wild]
        for node in screened:
            marked[:, node] = wild_cells.codes(table, node)
        for pile in piles:
            node = table.names.index(pile.column)
            cells[pile.cells(table), node] = np.nan
            sides[pile.cells(table), node] = {BELOW: -1, ABOVE: 1}.get(pile.kind, 0)
        cells[marked] = np.nan
        shifts = {}
        for node in map(table.names.index, logs):
            marked[:, node] |= cells[:, node] < 0
            cells[marked[:, node], node] = np.nan
            shifts[node] = log_shift(cells[:, node])
            cells[:, node] = np.log(cells[:, node] + shifts[node])
        for node in screened:
            marked[:, node] |= wild_cells.outlying(read, node, tails=tails)
        return cls(read.blanked(marked), marked, sides, shifts)

    def kept_rows(self) -> np.ndarray:
        """[row] bool. A few rows with a wild cell are left out whole, since their other cells may be wild too."""
        tame = self.wild.sum(axis=1) == 0
        return tame | ((~tame).sum() > max(_MOST_DROPPED * len(tame), 1))
