"""`Relation`, and how one is built from a matrix, a list of edges or a graph."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from causal_ppl.data.frames import as_frame, unmasked
from causal_ppl.data.io.sheets import Sheet
from causal_ppl.data.names import Name, as_names, listing, locate
from causal_ppl.data.relation import adjacency, counts, networks
from causal_ppl.data.relation.node_lists import NodeList
from causal_ppl.data.relation.observed import Observed
from causal_ppl.data.relation.pair_codes import ABSENT, PRESENT, UNKNOWN
from causal_ppl.data.relation.pairs import EdgeList, edge_list, end_names, ends_first, numbering_notice
from causal_ppl.data.relation.sides import Sides
from causal_ppl.errors import InputError, one_of

Place = Callable[[int], str]  # names a listed row in a message
_LEAST_PATTERN = 10  # edges; fewer can look undirected or bipartite by chance


@dataclass(frozen=True, eq=False, repr=False)
class Relation(Observed):
    """Which pairs of nodes are known to have an edge, known not to, or not yet observed.

    Build one with `from_matrix`, `from_edges` or `from_networkx`. With `directed=False` a pair has no direction, and
    counts once. With `bipartite=True` the sources and the targets are two kinds of thing, and no other pair exists.
    """

    @classmethod
    def from_matrix(
        cls, matrix: Any, *, bipartite: bool = False, directed: bool = True, unlisted: str = "unknown"
    ) -> "Relation":
        """From an array or DataFrame of 1, 0 and NaN or masked, with causes in rows. It is square unless bipartite.

        A bipartite matrix may hold counts, and any above 0 is an edge.

        unlisted: what a NaN or masked cell is, "unknown" or "absent".
        """
        check_kind(bipartite, directed)
        directed = directed is None or directed
        if bipartite:
            sides, cells = adjacency.rectangle(matrix)
            cells, notices = counts.presences(sides, cells)
            names = sides.names
            notices += sides.notices
        else:
            names, cells = adjacency.square(matrix, adjacency.AS_BIPARTITE)
            sides = None
            notices = ()
        values = _coded(cells.ravel()).reshape(cells.shape)
        if not (directed or bipartite):
            values, notices = _mirrored(values, names)
        if one_of("unlisted", unlisted, ("absent", "unknown")) == "absent":
            values[values == UNKNOWN] = ABSENT
        listed, rest = _rarer(values)
        if sides is None:
            np.fill_diagonal(listed, values.diagonal() == PRESENT)
            listed = listed if directed else np.triu(listed)
        pairs = np.argwhere(listed) + (0, len(names) - cells.shape[1])
        relation = assemble(names, pairs, values[listed], rest, directed=bool(directed or bipartite), sides=sides)
        return relation.noting(notices, _symmetry_notice(relation))

    @classmethod
    def from_edges(
        cls,
        edges: Any,
        *,
        nodes: Iterable[Any] | None = None,
        unlisted: str | None = None,
        bipartite: bool = False,
        directed: bool | None = None,
    ) -> "Relation":
        """From (source, target) or (source, target, value) rows, or a DataFrame, which is read as a file is.

        A value is 1, 0, or None for unknown. Unless `unlisted` says otherwise, other pairs are "absent" when
        there are no values and "unknown" when there are. `nodes` lists every node, isolated ones included; as a
        DataFrame it has the column node, and may have traits. Edges are directed unless a column Type says otherwise.
        """
        check_kind(bipartite, directed)
        frame = as_frame(edges)
        if frame is None or list(frame.columns) in ([0, 1], [0, 1, 2]):
            rows = _rows(edges if frame is None else frame.to_numpy(object))
            undirected = networks.view_notice(edges) if directed is None and not bipartite else []
            rows = rows.noting(*undirected, *networks.attributes_notice(edges))
            return from_edge_list(rows, nodes, unlisted, bipartite, directed)
        sheet = Sheet.of(frame, "edges")
        rows = edge_list(sheet, bipartite=bipartite)._replace(place=lambda row: f"row {frame.index[row]}")
        relation = from_edge_list(rows, nodes, unlisted, bipartite, directed)
        end_names(sheet)
        return relation

    @classmethod
    def from_networkx(
        cls, graph: nx.Graph, *, unlisted: str = "absent", bipartite: bool = False, directed: bool | None = None
    ) -> "Relation":
        """From a graph, directed if it is. Its nodes' attributes become traits, and its edges' are not read.

        bipartite: take the rows and the columns from the nodes' attribute "bipartite", which is 0 or 1.
        """
        check_kind(bipartite, directed)
        edges, nodes, notices = networks.listed(graph, bipartite=bipartite, directed=directed)
        directed = graph.is_directed() if directed is None else directed
        relation = cls.from_edges(edges, nodes=nodes, unlisted=unlisted, bipartite=bipartite, directed=directed)
        marked = set(relation.traits.get("bipartite", ())) == {"0", "1"}
        return relation.noting(
            notices, ["The nodes are marked as two sides. To use that, pass bipartite=True."] * marked
        )

    def __repr__(self) -> str:
        present, absent, unknown = (self.count(value) for value in (PRESENT, ABSENT, UNKNOWN))
        nodes = f"{len(self.names):,} nodes{'' if self.kind == 'directed' else ', ' + self.kind}"
        return f"Relation({nodes}: {present:,} present, {absent:,} absent, {unknown:,} unknown)"

    def noting(self, before: Sequence[str], after: Sequence[str] = ()) -> "Relation":
        return replace(self, notices=(*before, *self.notices, *after))

    def with_pairs(self, pairs: np.ndarray, values: np.ndarray, unlisted: str) -> "Relation":
        """Other observations of the same nodes."""
        found = assemble(self.names, pairs, values, unlisted, directed=self.directed, sides=self.sides)
        return replace(found, notices=self.notices, traits=self.traits)

    def hiding(self, pairs: np.ndarray) -> "Relation":
        """With these pairs of positions made unknown. If undirected, each has the lower first."""
        seen = self.dense()
        seen[tuple(pairs.T)] = UNKNOWN
        listed, rest = _rarer(seen)
        listed &= self.counted()
        return self.with_pairs(np.argwhere(listed), seen[listed], rest)


def check_kind(bipartite: Any, directed: Any) -> None:
    for name, value in (("bipartite", bipartite), ("directed", True if directed is None else directed)):
        if not isinstance(value, bool | np.bool_):
            raise InputError(f"{name} must be True or False, not {value!r}.")


def _rarer(values: np.ndarray) -> tuple[np.ndarray, str]:
    """The cells to list, and what all the others are: unknown or absent, whichever leaves the shorter list."""
    if (values == UNKNOWN).sum() > (values == ABSENT).sum():
        return values != UNKNOWN, "unknown"
    return values != ABSENT, "absent"


def _mirrored(values: np.ndarray, names: tuple[Name, ...]) -> tuple[np.ndarray, tuple[str, ...]]:
    """An undirected matrix may give a pair in both of its cells, or leave one triangle blank or at 0."""
    above = ~np.tri(len(values), dtype=bool)
    for filled, word in ((values, "upper"), (values.T, "lower")):
        if (filled[above] == PRESENT).any() and (filled.T[above] == ABSENT).all():
            notice = f"Only the {word} triangle was read, since the other is all 0."
            return np.where(above.T, filled.T, filled), (notice,)
    if len(clashes := np.argwhere((values == PRESENT) & (values.T == ABSENT))):
        source, target = (names[i] for i in clashes[0])
        raise InputError(
            f"An undirected matrix is symmetric, and this has 1 from {source!r} to {target!r} but 0 the other way"
            f" (such pairs: {len(clashes):,}). Correct them, or read it as directed."
        )
    return np.maximum(values, values.T), ()


def _symmetry_notice(relation: Relation) -> list[str]:
    if relation.kind != "directed" or len(relation.present) < _LEAST_PATTERN:
        return []
    if (relation.lookup(relation.present[:, ::-1]) != PRESENT).any():
        return []
    return [
        "Every edge has its reverse. If the relation has no directions, each pair now counts twice: say so with"
        " directed=False (--undirected)."
    ]


def _sides_notice(relation: Relation) -> list[str]:
    if relation.sides or len(relation.present) < _LEAST_PATTERN or len(np.intersect1d(*relation.pairs.T)):
        return []
    return [
        "No node is both a source and a target. If those are two kinds of thing, pairs that cannot exist now count"
        " too: say so with bipartite=True (--bipartite)."
    ]


def _rows(edges: Any) -> EdgeList:
    if isinstance(edges, nx.reportviews.OutMultiEdgeView):
        edges = edges()  # Otherwise each edge comes with its key, which would pass for a value.
    elif isinstance(edges, dict) and any(isinstance(value, Real) and value != 1 for value in edges.values()):
        raise InputError(
            "Every key of a dict counts as an edge, and one has a value other than 1. List (source, target, value)."
        )
    elif isinstance(edges, np.ndarray) and not edges.dtype.names:
        edges = unmasked(edges).tolist()
    rows = list(ends_first(edges)) if isinstance(edges, Iterable) else [edges]
    widths = {len(row) if isinstance(row, tuple | list | np.ndarray) else 0 for row in rows} or {2}
    if widths not in ({2}, {3}):
        raise InputError("Edges must all be (source, target) or all be (source, target, value).")
    cells = pd.DataFrame(list(map(tuple, rows)), columns=range(max(widths)), dtype=object).to_numpy()
    return EdgeList(cells[:, :2], cells[:, 2] if widths == {3} else None, lambda row: f"row {row}")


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


def from_edge_list(
    edges: EdgeList, nodes: Any, unlisted: str | None, bipartite: bool, directed: bool | None
) -> Relation:
    edges, directed = edges.as_marked(False if bipartite else directed)
    ends = edges.ends
    if (blank := pd.isna(ends).any(axis=1)).any():
        raise InputError(f"The edge at {edges.place(blank.argmax())} lacks its source or its target.")
    linked = _distinct(ends.ravel())
    listed = None if nodes is None else NodeList.of(nodes)
    sides = None
    if bipartite:
        found = _distinct(ends[:, 0]), _distinct(ends[:, 1]), edges.titles
        sides, traits = listed.by_side(*found) if listed else (Sides.of(*found), {})
        ends, turned = sides.oriented(ends)
        pairs = np.column_stack([sides.locate(side, ends[:, side], "The list of edges") for side in (0, 1)])
        names = sides.names
    else:
        names, traits = (as_names(linked), {}) if listed is None else (as_names(listed.labels), listed.traits)
        pairs = _positions(names, ends, edges.place)
    values = np.ones(len(ends), np.int8) if edges.values is None else _coded(edges.values)
    if unlisted is None:
        unlisted = "absent" if edges.values is None else "unknown"
    one_of("unlisted", unlisted, ("absent", "unknown"))
    relation = assemble(names, pairs, values, unlisted, edges.place, directed=bool(directed or bipartite), sides=sides)
    unused = [f"The fit does not use the nodes' traits ({listing(traits)}). The report shows them against the classes."]
    notices = [*edges.notices, f"Unlisted pairs were taken as {unlisted}."]
    hints = unused * bool(traits) + _symmetry_notice(relation) + _sides_notice(relation) * directed
    if sides is None:
        hints += numbering_notice(names, pairs, edges.titles)
    else:
        notices += [*sides.notices, *turned]
    return replace(relation.noting(notices, hints), traits=traits)


def _distinct(labels: np.ndarray) -> Any:
    try:
        return pd.unique(labels)
    except TypeError as error:
        raise InputError(f"A node's name must be text or a whole number, and these have an {error}.") from error


def _positions(names: tuple[Name, ...], ends: np.ndarray, place: Place) -> np.ndarray:
    codes, linked = pd.factorize(ends.ravel())
    if strangers := np.flatnonzero(~pd.Index(linked, dtype=object).isin(names)).tolist():
        raise InputError(
            f"The edges have the unknown node {listing(linked[strangers])}, first at"
            f" {place((codes == strangers[0]).argmax() // 2)}. Add it to the nodes, which are {listing(names)}."
        )
    return locate(names, linked, "The list of edges")[codes].reshape(-1, 2)


def assemble(
    names: tuple[Name, ...],
    pairs: np.ndarray,
    values: np.ndarray,
    unlisted: str,
    place: Place | None = None,
    *,
    directed: bool = True,
    sides: Sides | None = None,
) -> Relation:
    """Sort the pairs, drop self-loops and merge repeats, with a notice for each."""
    if len(names) < 2:
        raise InputError(f"A relation needs at least two nodes, and this has {len(names)}.")
    pairs = pairs if directed else np.sort(pairs, axis=1)
    order = np.lexsort((-values, pairs[:, 1], pairs[:, 0]))
    pairs, values = pairs[order], values[order]
    repeat = np.zeros(len(pairs), bool)
    repeat[1:] = (pairs[1:] == pairs[:-1]).all(axis=1)
    if (clash := repeat & (values == ABSENT) & (np.roll(values, 1) == PRESENT)).any():
        at = clash.argmax()
        where = f" at {place(order[at - 1])} and {place(order[at])}" if place else ""
        source, target = (names[i] for i in pairs[at])
        edge = f"{source!r} {'->' if directed else '--'} {target!r}"
        raise InputError(f"The edge {edge} is listed as both 1 and 0{where}. Keep one of them.")
    loop = pairs[:, 0] == pairs[:, 1]
    notices = []
    if looped := [names[i] for i in pairs[loop & ~repeat & (values == PRESENT), 0]]:
        notices.append(f"Self-loops are not modelled; dropped {len(looped):,}, at {listing(looped, 5)}.")
    if merged := int((repeat & ~loop).sum()):
        notices.append(f"Pairs listed more than once were merged (repeated rows: {merged:,}).")
    keep = ~loop & ~repeat
    pairs, values = pairs[keep].astype(np.int32), values[keep].astype(np.int8)
    return Relation(names, pairs, values, unlisted, tuple(notices), directed, sides)
