"""A table's cells once they are read: what the scores model, and what a result keeps for its effects."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from causal_ppl.data.names import Name

CONTINUOUS, BINARY, ORDINAL, NOMINAL = TYPES = ("continuous", "binary", "ordinal", "nominal")
Label = str | int | float | bool
RARE = 5  # rows, below which a level could point to a person
_TELL_NOTHING = {*map(str, range(11)), "false", "true", "no", "yes"}


def may_be_named(label: object, rows: int) -> bool:
    """Whether what is passed on may name a level that so many rows have."""
    return rows >= RARE or str(label).strip().casefold() in _TELL_NOTHING


class Withheld(str):
    """What stands for a rare level's label."""

    def __repr__(self) -> str:
        return str(self)


class WithheldNumber(Withheld):
    """The same in a column that is `numeric`."""


class Column(NamedTuple):
    type: str
    labels: tuple[Label, ...] = ()  # of the levels that occur, in their order; a continuous column has none
    transform: str | None = None
    ranks: tuple[int, ...] = ()  # of those levels on a stated scale, some of whose levels may not occur
    unseen: bool = False  # whether it counts as constant only because blanks or batches hide how it varies

    @property
    def discrete(self) -> bool:
        return self.type != CONTINUOUS

    @property
    def numeric(self) -> bool:
        """Whether differences between its values mean something. False and True count as 0 and 1."""
        if any(isinstance(label, WithheldNumber) for label in self.labels):
            return True
        if self.type == NOMINAL or any(isinstance(label, str) for label in self.labels):
            return False
        return list(self.labels) == sorted(self.labels)

    @property
    def positions(self) -> np.ndarray:
        """Where each level lies on the column's scale: at its number, or else at its rank."""
        return np.array(self.labels if self.numeric else self.ranks or range(len(self.labels)), float)


@dataclass(eq=False, repr=False)
class Observations:
    names: tuple[Name, ...]
    columns: tuple[Column, ...]
    cells: np.ndarray  # [rows, d] a measurement after its transform, or the index of a level; NaN where blank
    intervened: np.ndarray  # [rows, d] bool
    constant: np.ndarray  # [d] bool; such a node stays isolated
    batches: np.ndarray | None = None  # [rows] codes from 0, where there are several batches

    @property
    def blank(self) -> np.ndarray:
        return np.isnan(self.cells)

    def only(self, nodes: list[int]) -> "Observations":
        names, columns = tuple(self.names[node] for node in nodes), tuple(self.columns[node] for node in nodes)
        cells, intervened = self.cells[:, nodes], self.intervened[:, nodes]
        return Observations(names, columns, cells, intervened, self.constant[nodes], self.batches)

    def varying(self, *types: str) -> list[Name]:
        """The columns of these types that are not constant."""
        columns = zip(self.names, self.columns, self.constant, strict=True)
        return [name for name, column, flat in columns if column.type in types and not flat]

    def numbers(self) -> np.ndarray:
        """The cells, with each level at its position."""
        if not any(column.labels for column in self.columns):
            return self.cells
        numbers = self.cells.copy()
        for values, column in zip(numbers.T, self.columns, strict=True):
            if column.labels:
                seen = ~np.isnan(values)
                values[seen] = column.positions[values[seen].astype(int)]
        return numbers
