"""A partly observed directed relation, stored by its listed pairs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from causal_ppl.errors import InputError, one_of
from causal_ppl.evidence.files.cells import names as checked_names
from causal_ppl.evidence.files.sheets import Sheet
from causal_ppl.evidence.frames import as_frame, unmasked
from causal_ppl.evidence.names import Name, as_names, listing, locate
from causal_ppl.evidence.pairs import edge_columns, ends_first

PRESENT, ABSENT, UNKNOWN = 1, 0, -1
Place = Callable[[int], str]  # names a listed row in a message


@dataclass(frozen=True, eq=False, repr=False)
class Relation:
    """Which ordered pairs of nodes are known to have an edge, known not to, or not yet observed.

    Build one with `from_matrix`, `from_edges` or `from_networkx`.
    """

    names: tuple[Name, ...]
    pairs: np.ndarray  # [listed, 2] positions, sorted, without repeats or self-loops
    values: np.ndarray  # [listed] PRESENT, ABSENT or UNKNOWN
    unlisted: str  # what every other pair is: "absent" or "unknown"
    notices: tuple[str, ...] = ()

    @classmethod
    def from_matrix(cls, matrix: Any) -> "Relation":
        """From a square array or DataFrame of 1, 0 and NaN or masked (unknown), with causes in rows."""
        names, cells = square(matrix)
        values = _coded(cells.ravel()).reshape(cells.shape)
        mostly_unknown = (values == UNKNOWN).sum() > (values == ABSENT).sum()
        listed = values != (UNKNOWN if mostly_unknown else ABSENT)
        np.fill_diagonal(listed, values.diagonal() == PRESENT)
        return assemble(names, np.argwhere(listed), values[listed], "unknown" if mostly_unknown else "absent")

    @classmethod
    def from_edges(cls, edges: Any, *, nodes: Iterable[Any] | None = None, unlisted: str | None = None) -> "Relation":
        """From (source, target) or (source, target, value) rows, or a DataFrame, which is read as a file is.

        A value is 1, 0, or None for unknown. Unless `unlisted` says otherwise, other pairs are "absent" when
        there are no values and "unknown" when there are. `nodes` lists every node, isolated ones included.
        """
        frame = as_frame(edges)
        if frame is None or list(frame.columns) in ([0, 1], [0, 1, 2]):
            rows = _rows(edges if frame is None else frame.to_numpy(object))
            return from_listing(rows, nodes, unlisted, lambda row: f"row {row}")
        source, target, values, notices = edge_columns(sheet := Sheet.of(frame, "edges"))
        rows = frame.iloc[:, [source, target]].set_axis(["source", "target"], axis=1)
        rows = rows if values is None else rows.assign(value=values)
        relation = from_listing(rows, nodes, unlisted, lambda row: f"row {frame.index[row]}")
        for end in (source, target):
            checked_names(sheet, end)
        return replace(relation, notices=(*notices, *relation.notices))

    @classmethod
    def from_networkx(cls, graph: nx.Graph, *, unlisted: str = "absent") -> "Relation":
        """From a graph's edges. An undirected edge counts in both directions; attributes are not read."""
        if not isinstance(graph, nx.Graph):
            raise InputError(f"Expected a networkx graph, not a {type(graph).__name__}.")
        return cls.from_edges(graph.to_directed(as_view=True).edges(), nodes=graph.nodes, unlisted=unlisted)

    def __repr__(self) -> str:
        present, absent, unknown = (self.count(value) for value in (PRESENT, ABSENT, UNKNOWN))
        return f"Relation({len(self.names):,} nodes: {present:,} present, {absent:,} absent, {unknown:,} unknown)"

    @property
    def default(self) -> int:
        """The value of an unlisted pair."""
        return ABSENT if self.unlisted == "absent" else UNKNOWN

    @property
    def present(self) -> np.ndarray:
        """[edges, 2] positions of the observed edges."""
        return self.pairs[self.values == PRESENT]

    def count(self, value: int) -> int:
        size = len(self.names)
        return int((self.values == value).sum()) + (size * (size - 1) - len(self.values)) * (value == self.default)

    def dense(self) -> np.ndarray:
        """[d, d] int8 of PRESENT, ABSENT and UNKNOWN, with an absent diagonal."""
        matrix = np.full((len(self.names),) * 2, self.default, np.int8)
        matrix[tuple(self.pairs.T)] = self.values
        np.fill_diagonal(matrix, ABSENT)
        return matrix

    def lookup(self, pairs: np.ndarray) -> np.ndarray:
        """The value of each pair of positions."""
        weights = np.array([len(self.names), 1], np.int64)
        listed, wanted = np.append(self.pairs @ weights, np.iinfo(np.int64).max), pairs @ weights
        at = np.searchsorted(listed, wanted)
        values = np.where(listed[at] == wanted, np.append(self.values, 0)[at], self.default)
        return np.where(pairs[:, 0] == pairs[:, 1], ABSENT, values)

    def block_counts(self, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[..., K, K] numbers of present pairs and of absent pairs between classes, for `classes` of [..., d]."""
        count = int(classes.max()) + 1
        flat, shape = classes.reshape(-1, classes.shape[-1]), (*classes.shape[:-1], count, count)
        own = flat + count * np.arange(len(flat))[:, None]  # No two partitions share a row of the tallies.
        sizes = np.bincount(own.ravel(), minlength=len(flat) * count).reshape(*shape[:-1], 1)
        cell = (own.take(self.pairs[:, 0], axis=1) * count + flat.take(self.pairs[:, 1], axis=1)) * 3 + self.values + 1
        tallies = np.bincount(cell.ravel(), minlength=3 * len(flat) * count**2).reshape(*shape, 3)
        unknown, absent, present = np.moveaxis(tallies, -1, 0)
        if self.unlisted == "absent":
            absent = sizes * (sizes.mT - np.eye(count, dtype=int)) - present - unknown
        return present, absent


def square(matrix: Any) -> tuple[tuple[Name, ...], np.ndarray]:
    """The names and cells of a square array, or of a DataFrame with its columns aligned to its rows."""
    if not isinstance(matrix, pd.DataFrame) and (frame := as_frame(matrix)) is not None:
        unlabelled = frame.index.identical(pd.RangeIndex(frame.shape[1]))  # as polars' rows are
        matrix = frame.set_axis(frame.columns) if unlabelled else frame
    if isinstance(matrix, pd.DataFrame):
        names, columns = as_names(matrix.index, "row"), as_names(matrix.columns, "column")
        if odd := sorted(set(names) ^ set(columns), key=str):
            raise InputError(f"A matrix needs the same labels on rows and columns; {listing(odd)} are on one only.")
        return names, matrix.to_numpy()[:, locate(columns, names, "The matrix")]
    try:
        cells = matrix.toarray() if hasattr(matrix, "toarray") else unmasked(matrix)
    except ValueError as error:
        raise InputError("A matrix must be square, and this one's rows differ in length.") from error
    if cells.ndim != 2 or cells.shape[0] != cells.shape[1]:
        raise InputError(f"A matrix must be square, and this one has the shape {cells.shape}.")
    return tuple(range(len(cells))), cells


def _rows(edges: Any) -> pd.DataFrame:
    if isinstance(edges, nx.reportviews.OutMultiEdgeView):
        edges = edges()  # Otherwise each edge comes with its key, which would pass for a value.
    elif isinstance(edges, dict) and any(isinstance(value, int | float) and value == 0 for value in edges.values()):
        raise InputError(
            "Every key of a dict counts as an edge, and one has the value 0. List (source, target, value)."
        )
    elif isinstance(edges, np.ndarray) and not edges.dtype.names:
        edges = unmasked(edges).tolist()
    rows = list(ends_first(edges)) if isinstance(edges, Iterable) else [edges]
    widths = {len(row) if isinstance(row, tuple | list | np.ndarray) else 0 for row in rows} or {2}
    if widths not in ({2}, {3}):
        raise InputError("Edges must all be (source, target) or all be (source, target, value).")
    return pd.DataFrame(list(map(tuple, rows)), columns=["source", "target", "value"][: widths.pop()], dtype=object)


def _coded(cells: np.ndarray) -> np.ndarray:
    if cells.dtype == object and (nested := [cell for cell in cells if not pd.api.types.is_scalar(cell)]):
        raise InputError(
            f"A relation's values are 1, 0, or blank for unknown, and this holds {nested[0]!r}. For the edges of a"
            " networkx graph, use Relation.from_networkx."
        )
    known = ~pd.isna(cells)
    seen = cells[known]
    if (odd := (seen != 0) & (seen != 1)).any():
        raise InputError(
            f"A relation's values are 1, 0, or blank for unknown, and this holds {listing(set(seen[odd].tolist()), 4)}."
            " If they are counts or weights, decide which of them are edges and write those as 1."
        )
    values = np.full(len(cells), UNKNOWN, np.int8)
    values[known] = seen == 1
    return values


def from_listing(frame: pd.DataFrame, nodes: Any, unlisted: str | None, place: Place) -> Relation:
    """A relation from the columns source, target and perhaps value."""
    ends = frame[["source", "target"]].to_numpy(object)
    if (blank := pd.isna(ends).any(axis=1)).any():
        raise InputError(f"The edge at {place(blank.argmax())} lacks its source or its target.")
    try:
        codes, linked = pd.factorize(ends.ravel())
    except TypeError as error:
        raise InputError(f"A node's name must be text or a whole number, and these have an {error}.") from error
    if nodes is not None and not isinstance(nodes, Iterable):
        raise InputError(f"nodes must be a list of node names, not {nodes!r}.")
    names = as_names(linked if nodes is None else nodes)
    if strangers := np.flatnonzero(~pd.Index(linked, dtype=object).isin(names)).tolist():
        raise InputError(
            f"The edges have the unknown node {listing(linked[strangers])}, first at"
            f" {place((codes == strangers[0]).argmax() // 2)}. Add it to the nodes, which are {listing(names)}."
        )
    pairs = locate(names, linked, "The list of edges")[codes].reshape(-1, 2)
    values = _coded(frame["value"].to_numpy()) if "value" in frame else np.ones(len(frame), np.int8)
    if unlisted is None:
        unlisted = "unknown" if "value" in frame else "absent"
    relation = assemble(names, pairs, values, one_of("unlisted", unlisted, ("absent", "unknown")), place)
    return replace(relation, notices=(f"Unlisted pairs were taken as {unlisted}.", *relation.notices))


def assemble(
    names: tuple[Name, ...], pairs: np.ndarray, values: np.ndarray, unlisted: str, place: Place | None = None
) -> Relation:
    """Sort the pairs, drop self-loops and merge repeats, with a notice for each."""
    if len(names) < 2:
        raise InputError(f"A relation needs at least two nodes, and this has {len(names)}.")
    order = np.lexsort((-values, pairs[:, 1], pairs[:, 0]))
    pairs, values = pairs[order], values[order]
    repeat = np.zeros(len(pairs), bool)
    repeat[1:] = (pairs[1:] == pairs[:-1]).all(axis=1)
    if (clash := repeat & (values == ABSENT) & (np.roll(values, 1) == PRESENT)).any():
        at = clash.argmax()
        where = f" at {place(order[at - 1])} and {place(order[at])}" if place else ""
        source, target = (names[i] for i in pairs[at])
        raise InputError(f"The edge {source!r} -> {target!r} is listed as both 1 and 0{where}. Keep one of them.")
    loop = pairs[:, 0] == pairs[:, 1]
    notices = []
    if looped := [names[i] for i in pairs[loop & ~repeat & (values == PRESENT), 0]]:
        notices.append(f"Self-loops are not modelled; dropped {len(looped):,}, at {listing(looped, 5)}.")
    if merged := int((repeat & ~loop).sum()):
        notices.append(f"Pairs listed more than once were merged (repeated rows: {merged:,}).")
    keep = ~loop & ~repeat
    return Relation(names, pairs[keep].astype(np.int32), values[keep].astype(np.int8), unlisted, tuple(notices))
