"""Lists of pairs: the one rule, for files and DataFrames, on which column is the source and which the target."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from causal_ppl.data import knowledge_weights
from causal_ppl.data.frames import as_frame
from causal_ppl.data.io import cells, layouts
from causal_ppl.data.io.sheets import Sheet
from causal_ppl.data.names import Name, as_names, listing, locate, refuse_mapping
from causal_ppl.data.relation import triples
from causal_ppl.data.relation.numbers import are_counts
from causal_ppl.data.relation.sides import Sides
from causal_ppl.data.screening.non_measurements import ID_NAME
from causal_ppl.errors import InputError

_SOURCE_WORDS = {source for source, _ in layouts.ENDS}
_TARGET_WORDS = {target for _, target in layouts.ENDS} | {"dest", "destination"}


class EdgeList(NamedTuple):
    """The rows of a file, a DataFrame or a list, before their names are resolved."""

    ends: np.ndarray  # [rows, 2] the labels of the source and the target
    values: np.ndarray | None  # [rows] 1, 0 and blanks from a column named value, or counts
    place: Callable[[int], str]  # names a row in a message
    titles: tuple[str, str] = ("source", "target")  # as the user has them
    undirected: np.ndarray | None = None  # [rows] bool, where a column Type says so, as Gephi's does
    notices: tuple[str, ...] = ()
    layers: np.ndarray | None = None  # [rows] each one's relation, where a column names several
    are_counts: bool = False
    unlisted: str | None = None  # where the columns settle it

    def noting(self, *notices: str) -> "EdgeList":
        return self._replace(notices=(*self.notices, *notices))

    def as_marked(self, directed: bool | None) -> tuple["EdgeList", bool]:
        """The rows to read and whether they are directed, by what the user said and else by their own marks."""
        if self.undirected is None or directed is False or not self.undirected.any():
            return self, directed is not False
        if directed is None and self.undirected.all():
            return self.noting("Every edge is marked Undirected, so each pair counts once."), False
        turned = np.flatnonzero(self.undirected)
        origin = np.concatenate([np.arange(len(self.ends)), turned])
        both_ways = self._replace(
            ends=np.concatenate([self.ends, self.ends[turned, ::-1]]),
            values=None if self.values is None else self.values[origin],
            layers=None if self.layers is None else self.layers[origin],
            place=lambda row: self.place(origin[row]),
        )
        said = "Each edge that is marked Undirected was counted twice, once in each direction"
        return both_ways.noting(f"{said} (such rows: {len(turned):,})."), True


def _direction(name: str) -> int:
    """1 if a column's name, such as from_id or SourceGene, speaks of a source, -1 if of a target, and else 0."""
    words = {word.lower().removesuffix("s") for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
    return bool(words & _SOURCE_WORDS) - bool(words & _TARGET_WORDS)


def ends(sheet: Sheet) -> tuple[int, int]:
    """The positions of the source and the target: as their names tell, or else the first two in order."""
    if (named := layouts.named_ends(sheet.header)) is not None:
        return named
    layouts.check_separated(sheet)
    first, second = map(_direction, sheet.header[:2])
    if (first, second) == (-1, 1):
        return 1, 0
    if first < second:
        raise InputError(
            f"The names {listing(sheet.header[:2])} in {sheet.origin} leave it unclear which way an edge runs. Name"
            " the columns source and target."
        )
    return 0, 1


def direction_notice(sheet: Sheet) -> list[str]:
    source, target = (sheet.header[at] for at in ends(sheet))
    if (source.lower(), target.lower()) == ("source", "target"):
        return []
    return [f"In {sheet.name}, edges were taken to run from {source!r} to {target!r}."]


def numbering_notice(names: Sequence[Name], pairs: np.ndarray, titles: tuple[str, str]) -> list[str]:
    """For sources and targets that may be two kinds of thing, each numbered on its own."""
    sources, targets = (set(end) for end in pairs.T.tolist())
    if not sources & targets or not all(str(name).isdecimal() for name in names):
        return []
    first, second = (re.sub(r"[\W\d_]+|(?<=[\W_])[a-z]$", "", title.lower()) for title in titles)
    two_kinds = first != second and min(len(first), len(second)) > 1 and not any(map(_direction, titles))
    fewer, more = sorted(max(int(names[node]) for node in end) for end in (sources, targets))
    lopsided = 3 * fewer <= 2 * more and (pairs[:, 0] == pairs[:, 1]).any()
    said = (
        f"The same number under {titles[0]!r} and under {titles[1]!r} was taken as one node. If those are two kinds of"
        " thing, each numbered on its own, say so with bipartite=True (--bipartite)."
    )
    return [said] if two_kinds or lopsided else []


def knowledge_notices(sheet: Sheet) -> list[str]:
    """How a DataFrame of forbidden or required pairs was read."""
    read = ends(sheet)
    unread = [name for at, name in enumerate(sheet.header) if at not in read]
    said = f"Every row of {sheet.name} counts, whatever it has in the column {listing(unread)}."
    return direction_notice(sheet) + [said] * bool(unread)


def edge_list(sheet: Sheet, *, bipartite: bool = False, counts: bool | None = None) -> EdgeList:
    """By what each column is. The ends are as the cells hold them."""
    named = triples.relation_column(sheet.header) if len(sheet.header) > 2 else None
    if layouts.named_ends(sheet.header) is None and named is None:
        layouts.check_first_two_are_pairs(sheet, bipartite=bipartite)
    source, target = ends(sheet)
    notices = [*sheet.notices, *direction_notice(sheet)]
    folded = [name.lower() for name in sheet.header]
    as_names(filter(None, folded), "column")
    others = [at for at in range(len(folded)) if at not in (source, target, named)]
    value = [at for at in others if folded[at] == "value"]
    times = _count_column(sheet, others, counts)
    if times is not None:
        value = [times]
        meaning = "whether there is an edge: any above 0 is one" if counts is False else "how often each edge occurs"
        notices.append(f"The column {sheet.header[times]!r} of {sheet.name} was read as {meaning}.")
    marks = [at for at in others if folded[at] == "type" and _says_directions(sheet, at)]
    if unread := [at for at in others if at not in value + marks]:
        for at in () if value else unread:
            _check_unread(sheet, at)
            if at in sheet.codes:
                _check_unread(sheet.coded(), at)
        tail = "" if value else "; every row counts as one edge, whatever its weight or sign"
        notices.append(f"Not read from {sheet.name}: the column {listing(sheet.header[at] for at in unread)}{tail}.")
    undirected = np.array([text.lower() == "undirected" for text in sheet.column(marks[0])], bool) if marks else None
    labels = sheet.cells.iloc[:, [source, target]].to_numpy(object)
    values = cells.answers(sheet, value, weights=times is not None)[:, 0] if value else None
    if counts is False and times is not None and values is not None:
        values = np.sign(values)
    layers = None if named is None else _layers(sheet, named)
    titles = sheet.header[source], sheet.header[target]
    has_counts = times is not None if counts is None else bool(counts)
    rest = "absent" if times is not None else None
    return EdgeList(labels, values, sheet.place, titles, undirected, (*notices,), layers, has_counts, rest)


def _layers(sheet: Sheet, at: int) -> np.ndarray | None:
    """None if every row is of one relation."""
    column = sheet.cells.iloc[:, at]
    names = cells.names(sheet, at)
    names = column.to_numpy(object) if pd.api.types.is_integer_dtype(column) else names
    return names if len(pd.unique(names)) > 1 else None


def _count_column(sheet: Sheet, others: list[int], counts: bool | None) -> int | None:
    """Unless the user says, that is one named count, or a weight that is plainly a count, in a list without values."""
    titled = {sheet.header[at].lower(): at for at in others}
    if counts:
        at = next((titled[name] for name in ("count", "weight", "value") if name in titled), None)
        if at is None and others:
            raise InputError(f"It is unclear which column of {sheet.origin} has the counts. Name it count.")
        return at
    if "value" in titled:
        return None
    if counts is False or "count" in titled or "weight" not in titled:
        return titled.get("count")
    weights = pd.to_numeric(pd.unique(sheet.column(titled["weight"])), errors="coerce")
    return titled["weight"] if len(weights) and are_counts(weights - 1).all() and weights.max() > 1 else None


def end_names(sheet: Sheet) -> np.ndarray:
    """[rows, 2] the ends as text, each checked to be a name."""
    return np.column_stack([cells.names(sheet, at) for at in ends(sheet)])


def _says_directions(sheet: Sheet, at: int) -> bool:
    words = [text.lower() for text in sheet.column(at)]
    odd = [row for row, word in enumerate(words) if word not in ("directed", "undirected", "")]
    if odd and "undirected" in words:
        raise InputError(
            f"The column {sheet.header[at]!r} says Undirected for some edges, and {sheet.column(at)[odd[0]]!r} on"
            f" {sheet.place(odd[0])}. Write Directed or Undirected for each."
        )
    return not odd


def _check_unread(sheet: Sheet, at: int) -> None:
    """Every row of a list without values is an edge, unless another column may be saying otherwise."""
    codes, distinct = pd.factorize(sheet.column(at))
    denials = [i for i, text in enumerate(distinct) if cells.answer(text) == 0]
    if denials and not ID_NAME.fullmatch(sheet.header[at]):
        where = sheet.place((codes == denials[0]).argmax())
        raise InputError(
            f"The column {sheet.header[at]!r} holds {distinct[denials[0]]!r} on {where},"
            " so it is unclear whether every row is an edge. Write 1 and 0 in a column named value, or counts in one"
            " named count, or delete it."
        )


def in_order(sheet: Sheet) -> list[tuple[Any, Any]]:
    """A DataFrame's rows as (source, target), with their names as they are."""
    if sheet.cells.empty:
        return []
    sheet = triples.arranged(sheet)
    is_named = layouts.named_ends(sheet.header) is not None or triples.relation_column(sheet.header) is not None
    if len(sheet.header) > 2 and not is_named:
        layouts.check_first_two_are_pairs(sheet)
    return list(sheet.cells.iloc[:, list(ends(sheet))].itertuples(index=False, name=None))


def ends_first(rows: Any) -> Any:
    """Rows whose fields have names, as named tuples, records and a MultiIndex do, with the source and target first."""
    if isinstance(rows, np.ndarray) and rows.dtype.names:
        fields = rows.dtype.names
        rows = rows.tolist()
    elif isinstance(rows, pd.MultiIndex):
        fields = rows.names
    elif isinstance(rows, Iterable) and not isinstance(rows, np.ndarray):
        rows = list(rows)
        fields = getattr(rows[0], "_fields", ()) if rows else ()
    else:
        return rows
    if (named := layouts.named_ends(list(map(str, fields)))) is None:
        return rows
    order = [*named, *(at for at in range(len(fields)) if at not in named)]
    return [tuple(row[at] for at in order) for row in rows]


def locate_pairs(names: Sequence[Name], pairs: Any, where: str, sides: Sides | None = None) -> np.ndarray:
    """The positions of (source, target) pairs, given as a list or as a DataFrame's columns."""
    if (frame := as_frame(pairs)) is not None:
        pairs = in_order(Sheet.of(frame, where))
    if not isinstance(pairs, Iterable):
        raise InputError(f"{where} must be a list of (source, target) pairs, not {pairs!r}.")
    refuse_mapping(pairs, where, "(source, target) pairs")
    flat: list[Any] = []
    for pair in ends_first(pairs):
        if not isinstance(pair, tuple | list | np.ndarray) or len(pair) != 2:
            raise InputError(f"{where} must be a list of (source, target) pairs, and holds {pair!r}.")
        flat.extend(pair)
    if sides is not None:
        return np.column_stack([sides.locate(side, flat[side::2], where) for side in (0, 1)])
    return locate(names, flat, where).reshape(-1, 2)


def refuse_weights(sheet: Sheet) -> None:
    """Of "required" or "forbidden" pairs, every row counts in full."""
    knowledge_weights.refuse_in_columns(sheet, [at for at in range(len(sheet.header)) if at not in ends(sheet)])


def locate_certain(names: Sequence[Name], pairs: Any, where: str, sides: Sides | None = None) -> np.ndarray:
    """`locate_pairs` for "required" or "forbidden" pairs."""
    if (frame := as_frame(pairs)) is not None and frame.shape[1] > 2:
        refuse_weights(Sheet.of(frame, where))
    knowledge_weights.refuse_on_edges(pairs, where)
    return locate_pairs(names, pairs, where, sides)
