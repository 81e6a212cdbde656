"""A list of a relation's nodes, with what else is recorded of each."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from causal_ppl.data.frames import as_frame
from causal_ppl.data.io import cells
from causal_ppl.data.io.sheets import Sheet
from causal_ppl.data.names import Name, as_name, listing, refuse_mapping
from causal_ppl.data.relation.sides import TITLES, Sides
from causal_ppl.errors import InputError

Traits = dict[str, tuple[str, ...]]  # each trait's value at every node, as text; "" where it is not known


class NodeList(NamedTuple):
    labels: tuple[Name, ...]
    traits: Traits

    @classmethod
    def of(cls, nodes: Any) -> "NodeList":
        """From names, or from a DataFrame with the column `node`, whose other columns are traits."""
        if isinstance(nodes, NodeList):
            return nodes
        if (frame := as_frame(nodes)) is None:
            if not isinstance(nodes, Iterable):
                raise InputError(f"nodes must be a list of node names, not {nodes!r}.")
            refuse_mapping(nodes, "nodes", "node names")
            return cls(tuple(map(as_name, nodes)), {})
        sheet = Sheet.of(frame, "nodes")
        if "node" not in (folded := [name.lower() for name in sheet.header]):
            raise InputError(f"A DataFrame of nodes needs a column named node, and this has {listing(sheet.header)}.")
        return cls(tuple(map(as_name, frame.iloc[:, folded.index("node")])), traits_in(sheet, folded.index("node")))

    def by_side(self, sources: Sequence[Any], targets: Sequence[Any], titles: Sequence[str]) -> tuple[Sides, Traits]:
        """The nodes of a bipartite relation whose edges have these ends, and the traits in the nodes' new order."""
        stated = next((name for name in self.traits if name.lower() == "side"), None)
        if stated is None:
            side = _as_linked(self.labels, set(sources), set(targets))
        else:
            side = _as_stated(self.traits[stated], titles)
        rows, columns = ([at for at, own in enumerate(side) if own == wanted] for wanted in (0, 1))
        traits = {name: tuple(values[at] for at in rows + columns) for name, values in self.traits.items()}
        traits.pop(stated or "", None)
        return Sides.of([self.labels[at] for at in rows], [self.labels[at] for at in columns], titles), traits


def traits_in(sheet: Sheet, names_at: int) -> Traits:
    """A repeated header gets its column's number. The row numbers that pandas and R write are no trait."""
    traits: Traits = {}
    for at, header in enumerate(sheet.header):
        values = tuple("" if cells.is_gap(text) else text for text in sheet.column(at))
        numbering = any(values == tuple(map(str, range(first, first + len(values)))) for first in (0, 1))
        if at != names_at and (header or not numbering):
            traits[header if header and header not in traits else f"{header} (column {at + 1})".strip()] = values
    return traits


def _as_linked(labels: Sequence[Name], sources: set[Any], targets: set[Any]) -> list[int]:
    if unclear := [label for label in dict.fromkeys(labels) if (label in sources) == (label in targets)]:
        raise InputError(
            f"The edges do not show which side {listing(unclear)} is on. Give the list of nodes a column named side,"
            " with source or target for each node."
        )
    return [int(label in targets) for label in labels]


def _as_stated(stated: Sequence[str], titles: Sequence[str]) -> list[int]:
    words = {word.lower(): side for pair in (("source", "target"), TITLES, titles) for side, word in enumerate(pair)}
    if odd := [text for text in pd.unique(pd.Series(stated)) if text.lower() not in words]:
        raise InputError(
            f"In a list of nodes the column side holds {titles[0]!r} or {titles[1]!r}, and this one has {listing(odd)}."
        )
    return [words[text.lower()] for text in stated]
