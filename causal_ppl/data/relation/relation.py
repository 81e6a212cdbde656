"""`Relation`, and how one is built from a matrix, a list of edges or a graph."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from causal_ppl.data.frames import as_frame, unmasked
from causal_ppl.data.io.sheets import Sheet
from causal_ppl.data.names import Name, as_name, as_names, listing, locate
from causal_ppl.data.relation import adjacency, networks, numbers, triples
from causal_ppl.data.relation.counts import holds_counts, presences, refuse_margins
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

    It may hold several relations over the same nodes, as `layers`. Its own pairs then say where any of those holds.
    """

    layers: "dict[Name, Relation]" = field(default_factory=dict)

    @classmethod
    def from_matrix(
        cls,
        matrix: Any,
        *,
        bipartite: bool = False,
        directed: bool = True,
        unlisted: str = "unknown",
        counts: bool | None = None,
    ) -> "Relation":
        """From an array or DataFrame of 1, 0 and NaN or masked, with causes in rows. It is square unless bipartite.

        A dict of such matrices gives several relations over the same nodes.

        unlisted: what a NaN or masked cell is, "unknown" or "absent".
        counts: whether the cells say how often. By default whole numbers in a bipartite matrix do.
        """
        check_kind(bipartite, directed, counts)
        one_of("unlisted", unlisted, ("absent", "unknown"))
        directed = directed is None or directed
        if isinstance(matrix, Mapping):
            grids = adjacency.aligned(matrix, bipartite=bipartite)
        else:
            grids = {"": adjacency.grid(matrix, bipartite=bipartite)}
        if counts is None and bipartite:
            counts = any(holds_counts(grid.cells) for grid in grids.values())
        parts = {}
        for name, grid in grids.items():
            with adjacency.within(name):
                parts[name] = _of_grid(grid, directed, unlisted, counts)
        relation = joined(parts) if isinstance(matrix, Mapping) else parts[""]
        return relation.noting(relation.sides.notices if relation.sides else (), _symmetry_notice(relation))

    @classmethod
    def from_edges(
        cls,
        edges: Any,
        *,
        nodes: Iterable[Any] | None = None,
        unlisted: str | None = None,
        bipartite: bool = False,
        directed: bool | None = None,
        counts: bool | None = None,
    ) -> "Relation":
        """From (source, target) or (source, target, value) rows, or a DataFrame, which is read as a file is.

        A value is 1, 0, or None for unknown. Unless `unlisted` says otherwise, other pairs are "absent" when
        there are no values and "unknown" when there are. `nodes` lists every node, isolated ones included; as a
        DataFrame it has the column node, and may have traits. Edges are directed unless a column Type says otherwise.

        counts: whether the values say how often. By default those of a column named count do.
        """
        check_kind(bipartite, directed, counts)
        frame = as_frame(edges)
        if frame is None or list(frame.columns) in ([0, 1], [0, 1, 2]):
            rows = _rows(edges if frame is None else frame.to_numpy(object))._replace(are_counts=bool(counts))
            undirected = networks.view_notice(edges) if directed is None and not bipartite else []
            rows = rows.noting(*undirected, *networks.attributes_notice(edges))
            return from_edge_list(rows, nodes, unlisted, bipartite, directed)
        sheet = triples.arranged(Sheet.of(frame, "edges"))
        rows = edge_list(sheet, bipartite=bipartite, counts=counts)._replace(
            place=lambda row: f"row {frame.index[row]}"
        )
        relation = from_edge_list(rows, nodes, unlisted, bipartite, directed)
        end_names(sheet)
        return relation

    @classmethod
    def from_networkx(
        cls,
        graph: nx.Graph,
        *,
        unlisted: str = "absent",
        bipartite: bool = False,
        directed: bool | None = None,
        counts: bool = False,
    ) -> "Relation":
        """From a graph, directed if it is. Its nodes' attributes become traits.

        bipartite: take the rows and the columns from the nodes' attribute "bipartite", which is 0 or 1.
        counts: take how often from the edges' attribute "count", or else "weight". An edge without one counts once.
        """
        check_kind(bipartite, directed, counts)
        edges, nodes, notices = networks.listed(graph, bipartite=bipartite, directed=directed, counts=counts)
        directed = graph.is_directed() if directed is None else directed
        kind: dict[str, Any] = {"bipartite": bipartite, "directed": directed, "counts": counts}
        relation = cls.from_edges(edges, nodes=nodes, unlisted=unlisted, **kind)
        marked = set(relation.traits.get("bipartite", ())) == {"0", "1"}
        return relation.noting(
            notices, ["The nodes are marked as two sides. To use that, pass bipartite=True."] * marked
        )

    def __repr__(self) -> str:
        present, absent, unknown = (self.total(value) for value in (PRESENT, ABSENT, UNKNOWN))
        nodes = f"{len(self.names):,} nodes{'' if self.kind == 'directed' else ', ' + self.kind}"
        nodes += f", {len(self.layers):,} relations" * bool(self.layers) + ", counts" * self.has_counts
        return f"Relation({nodes}: {present:,} present, {absent:,} absent, {unknown:,} unknown)"

    @property
    def parts(self) -> "tuple[Relation, ...]":
        """Its layers, or without any itself."""
        return tuple(self.named_parts.values())

    @property
    def named_parts(self) -> "dict[Name, Relation]":
        """A single relation's name is empty."""
        return self.layers or {"": self}

    @property
    def has_counts(self) -> bool:
        return self.parts[0].counts is not None

    @property
    def is_plain(self) -> bool:
        """Whether it is one relation of 0s and 1s."""
        return not (self.layers or self.has_counts)

    @property
    def cells(self) -> int:
        """The size of `cube`."""
        return len(self.parts) * len(self.names) ** 2

    def total(self, value: int) -> int:
        """`count`, summed over the parts."""
        return sum(part.count(value) for part in self.parts)

    def content(self) -> tuple[Any, ...]:
        return *super().content(), *(item for name, part in self.layers.items() for item in (name, *part.content()))

    def cube(self) -> np.ndarray:
        """[part, d, d] as `dense`, with any counts."""
        return np.stack([part.dense(counts=True) for part in self.parts])

    def by_layer(self, array: np.ndarray) -> np.ndarray:
        """An array over the parts, without that first axis unless there are layers."""
        return array if self.layers else array[0]

    def layer(self, name: Name) -> "Relation":
        if not self.layers:
            raise InputError("This is a single relation, so it has no layers.")
        if not isinstance(name, Hashable) or name not in self.layers:
            raise InputError(f"There is no relation {name!r}. The relations are {listing(self.layers)}.")
        return replace(self.layers[name], traits=self.traits)

    def refuse_layers(self, who: str) -> None:
        if self.layers:
            raise InputError(f"{who} takes one relation, not {listing(self.layers, 3)}. Pick one with layer(name).")

    def each(self, change: "Callable[[Relation], Relation]") -> "Relation":
        """With the change made to every part."""
        if not self.layers:
            return change(self)
        found = joined({name: change(part) for name, part in self.layers.items()})
        return replace(found, notices=self.notices, traits=self.traits)

    def presence(self) -> "Relation":
        """With 1 for any count above 0."""
        return self.each(lambda part: replace(part, counts=None))

    def noting(self, before: Sequence[str], after: Sequence[str] = ()) -> "Relation":
        return replace(self, notices=(*before, *self.notices, *after))

    def with_pairs(self, pairs: np.ndarray, values: np.ndarray, unlisted: str) -> "Relation":
        """Other observations of the same nodes, as one relation. If this has counts, so do they."""
        kind: dict[str, Any] = {"directed": self.directed, "sides": self.sides, "counts": self.has_counts}
        found = assemble(self.names, pairs, values, unlisted, **kind)
        return replace(found, notices=self.notices, traits=self.traits)

    def hiding(self, pairs: np.ndarray) -> "Relation":
        """With these pairs of positions made unknown in every layer. If undirected, each has the lower first."""
        if self.layers:
            return self.each(lambda part: part.hiding(pairs))
        seen = self.dense(counts=True)
        seen[tuple(pairs.T)] = UNKNOWN
        listed, rest = numbers.rarer(seen)
        listed &= self.counted()
        return self.with_pairs(np.argwhere(listed), seen[listed], rest)


def check_kind(bipartite: Any, directed: Any, counts: Any) -> None:
    for name, value in (("bipartite", bipartite), ("directed", directed), ("counts", counts)):
        if not isinstance(value, bool | np.bool_) and (value is not None or name == "bipartite"):
            raise InputError(f"{name} must be True or False, not {value!r}.")


def _of_grid(grid: adjacency.Grid, directed: bool, unlisted: str, counts: bool | None) -> Relation:
    names, sides, cells = grid
    notices: tuple[str, ...] = ()
    if counts is not None and not counts:
        cells, notices = presences(cells)
    values = numbers.coded(cells.ravel(), counts=bool(counts)).reshape(cells.shape)
    refuse_margins(grid)
    if not (sides or directed):
        values, said = numbers.mirrored(values, names)
        notices += said
    if unlisted == "absent":
        values[values == UNKNOWN] = ABSENT
    listed, rest = numbers.rarer(values)
    if sides is None:
        np.fill_diagonal(listed, values.diagonal() >= PRESENT)
        listed = listed if directed else np.triu(listed)
    pairs = np.argwhere(listed) + (0, len(names) - cells.shape[1])
    kind: dict[str, Any] = {"directed": bool(directed or sides), "sides": sides, "counts": bool(counts)}
    return assemble(names, pairs, values[listed], rest, **kind).noting(notices)


def _symmetry_notice(relation: Relation) -> list[str]:
    if relation.kind != "directed" or len(relation.present) < _LEAST_PATTERN:
        return []
    for part in relation.parts:
        is_present = part.values == PRESENT
        if not numbers.is_listed_both_ways(part.pairs[is_present], part.numbers[is_present]):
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
    values = numbers.coded(np.ones(len(ends)) if edges.values is None else edges.values, counts=edges.are_counts)
    codes, labels = pd.factorize(np.zeros(len(ends)) if edges.layers is None else edges.layers)
    is_read = np.ones(len(ends), bool)
    may_be_doubled = edges.are_counts and edges.values is not None and not (directed or bipartite)
    if may_be_doubled and numbers.is_listed_both_ways(pairs, values * len(labels) + codes):
        is_read = pairs[:, 0] <= pairs[:, 1]
        edges = edges.noting("Every pair is listed both ways with the same count, which was taken once.")
    if (unlisted := edges.unlisted if unlisted is None else unlisted) is None:
        lists_only_unknowns = (values == UNKNOWN).any() and not (values == ABSENT).any()
        unlisted = "absent" if edges.values is None or edges.are_counts or lists_only_unknowns else "unknown"
    rest = one_of("unlisted", unlisted, ("absent", "unknown"))
    kind: dict[str, Any] = {"directed": bool(directed or bipartite), "sides": sides, "counts": edges.are_counts}

    def of_rows(rows: np.ndarray) -> Relation:
        return assemble(names, pairs[rows], values[rows], rest, lambda at: edges.place(rows[at]), **kind)

    if edges.layers is None:
        relation = of_rows(np.flatnonzero(is_read))
    else:
        relation = joined(
            {as_name(label): of_rows(np.flatnonzero(is_read & (codes == at))) for at, label in enumerate(labels)}
        )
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
    counts: bool = False,
) -> Relation:
    """Sort the pairs, drop self-loops and merge repeats, with a notice for each. The values may be `counts`."""
    if len(names) < 2:
        raise InputError(f"A relation needs at least two nodes, and this has {len(names)}.")
    pairs = pairs if directed else np.sort(pairs, axis=1)
    order = np.lexsort((-values, pairs[:, 1], pairs[:, 0]))
    pairs, values = pairs[order], values[order]
    repeat = np.zeros(len(pairs), bool)
    repeat[1:] = (pairs[1:] == pairs[:-1]).all(axis=1)
    is_summed = counts and (values[repeat] > 0).any()
    if is_summed:
        values[~repeat] += np.bincount(np.cumsum(~repeat) - 1, values.clip(0) * repeat).astype(int)
    if not counts and (clash := repeat & (values == ABSENT) & (np.roll(values, 1) == PRESENT)).any():
        at = clash.argmax()
        where = f" at {place(order[at - 1])} and {place(order[at])}" if place else ""
        source, target = (names[i] for i in pairs[at])
        edge = f"{source!r} {'->' if directed else '--'} {target!r}"
        raise InputError(f"The edge {edge} is listed as both 1 and 0{where}. Keep one of them.")
    loop = pairs[:, 0] == pairs[:, 1]
    notices = []
    if looped := [names[i] for i in pairs[loop & ~repeat & (values >= PRESENT), 0]]:
        notices.append(f"Self-loops are not modelled; dropped {len(looped):,}, at {listing(looped, 5)}.")
    if merged := int((repeat & ~loop).sum()):
        how = "had their counts added up" if is_summed else "were merged"
        notices.append(f"Pairs listed more than once {how} (repeated rows: {merged:,}).")
    keep = ~loop & ~repeat
    times = values[keep].astype(np.int64) if counts else None
    pairs, values = pairs[keep].astype(np.int32), np.sign(values[keep]).astype(np.int8)
    return Relation(names, pairs, values, unlisted, tuple(notices), directed, sides, counts=times)


def joined(layers: dict[Name, Relation]) -> Relation:
    """Several relations over the same nodes as one, which takes over their notices."""
    parts = list(layers.values())
    pairs = np.unique(np.concatenate([part.pairs for part in parts]), axis=0)
    is_present, is_unknown = np.zeros((2, len(pairs)), bool)
    for seen in (part.lookup(pairs) for part in parts):
        is_present |= seen == PRESENT
        is_unknown |= seen == UNKNOWN
    values = np.select([is_present, is_unknown], [PRESENT, UNKNOWN], ABSENT).astype(np.int8)
    unlisted = "unknown" if any(part.unlisted == "unknown" for part in parts) else "absent"
    about = defaultdict(list)
    for name, part in layers.items():
        for notice in part.notices:
            about[notice].append(name)
    notices = tuple(f"In {listing(names, 4)}: {notice}" for notice, names in about.items())
    layers = {name: replace(part, notices=()) for name, part in layers.items()}
    return replace(parts[0], pairs=pairs, values=values, unlisted=unlisted, notices=notices, counts=None, layers=layers)
