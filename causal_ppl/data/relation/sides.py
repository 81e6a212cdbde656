"""The two sides of a bipartite relation, such as plants and their pollinators."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from causal_ppl.data.names import Name, as_name, as_names, listing
from causal_ppl.errors import InputError

TITLES = ("row", "column")


@dataclass(frozen=True)
class Sides:
    """Every edge runs from a row node to a column node. Among a relation's nodes, the rows come first."""

    rows: tuple[Name, ...]  # as they were recorded
    columns: tuple[Name, ...]
    titles: tuple[str, str] = TITLES  # what a node of each side is

    @classmethod
    def of(cls, rows: Any, columns: Any, titles: Sequence[Any] = TITLES) -> "Sides":
        first, second = ("" if title is None else str(title) for title in titles)
        titled = (first, second) if first and second and first != second else TITLES
        sides = cls(as_names(rows, titled[0]), as_names(columns, titled[1]), titled)
        if not (sides.rows and sides.columns):
            raise InputError("A bipartite relation needs a node on each side.")
        return sides

    @cached_property
    def shared(self) -> list[Name]:
        """The labels that stand for one node on each side."""
        columns = set(map(str, self.columns))
        return [label for label in self.rows if str(label) in columns]

    @cached_property
    def names(self) -> tuple[Name, ...]:
        """A name for every node: its label, followed by its side's title if the other side has that label too."""
        shared = set(map(str, self.shared))
        return as_names(
            f"{label} ({title})" if str(label) in shared else label
            for title, labels in zip(self.titles, (self.rows, self.columns), strict=True)
            for label in labels
        )

    @property
    def notices(self) -> tuple[str, ...]:
        if not self.shared:
            return ()
        one, other = (f"{self.shared[0]} ({title})" for title in self.titles)
        return (
            f"Both sides have the label {listing(self.shared, 4)}. These are separate nodes, and wherever nodes are"
            f" listed together they have names such as {one!r} and {other!r}.",
        )

    def oriented(self, ends: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
        """[edges, 2] labels, with those that can only be a column and then a row turned round, and a notice."""
        rows, columns = set(self.rows) - set(self.columns), set(self.columns) - set(self.rows)
        back = np.array([source in columns and target in rows for source, target in ends], bool)
        said = f"Edges that were listed against the nodes' sides were turned round (such rows: {back.sum():,})."
        return np.where(back[:, None], ends[:, ::-1], ends), (said,) * bool(back.any())

    def locate(self, side: int, wanted: Sequence[Any] | np.ndarray, where: str) -> np.ndarray:
        """The positions among all nodes of these labels or names, on side 0 (the rows) or side 1."""
        labels, first = (self.columns, len(self.rows)) if side else (self.rows, 0)
        position = {name: first + at for at, name in enumerate(self.names[first : first + len(labels)])}
        position |= {label: first + at for at, label in enumerate(labels)}
        if unknown := [name for name in dict.fromkeys(map(as_name, wanted)) if name not in position]:
            raise InputError(
                f"{where} has {listing(unknown)} as a {('source', 'target')[side]}, and in this bipartite relation"
                f" those are {listing(labels)}."
            )
        return np.array([position[name] for name in wanted], np.int64)
