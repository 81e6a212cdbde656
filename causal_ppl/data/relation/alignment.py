"""Other observations of a relation's nodes, such as held-out pairs or a truth, by that relation's positions."""

from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import replace
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from causal_ppl.data.frames import as_frame
from causal_ppl.data.names import listing, locate
from causal_ppl.data.relation.pair_codes import PRESENT, UNKNOWN
from causal_ppl.data.relation.relation import Relation
from causal_ppl.data.relation.triples import relation_column
from causal_ppl.errors import InputError

_HELD_OUT = "The held-out relation"


def read_like(relation: Relation, given: Any, where: str) -> Relation:
    """A Relation, a networkx graph, a matrix or a list of edges, as a relation of this one's kind.

    An array of this one's shape is read by position.
    """
    kind: dict[str, Any] = {"bipartite": relation.sides is not None, "directed": relation.directed}
    kind |= {"counts": True} if relation.has_counts else {}
    sources, targets = (relation.sides.rows, relation.sides.columns) if relation.sides else (relation.names,) * 2
    if isinstance(given, Relation):
        if given.kind != relation.kind:
            raise InputError(f"{where} is {given.kind}, and the fitted relation is {relation.kind}. Read both alike.")
        return given
    if isinstance(given, nx.Graph):
        return _of_graph(relation, given, where) if relation.sides else Relation.from_networkx(given, **kind)
    frame = as_frame(given)
    shape = (len(sources), len(targets))
    if frame is None or list(frame.columns) in ([0, 1], [0, 1, 2]):
        if not _is_matrix(given, shape, where):
            return _of_edges(given, kind)
        if frame is None:
            return replace(Relation.from_matrix(given, **kind), names=relation.names, sides=relation.sides)
    if set(frame.columns) <= set(targets) and set(frame.index) <= set(sources):
        return Relation.from_matrix(frame, **kind)
    return _of_edges(given, kind)


def _of_edges(given: Any, kind: dict[str, Any]) -> Relation:
    """Rows with counts, like those with values, say nothing of other pairs."""
    if "counts" not in kind:
        return Relation.from_edges(given, **kind)
    if (frame := as_frame(given)) is None:
        given = list(given) if isinstance(given, Iterator) else given
        has_values = isinstance(given, Iterable) and any(isinstance(row, Sized) and len(row) > 2 for row in given)
    else:
        has_values = frame.shape[1] > 2 + (relation_column(list(map(str, frame.columns))) is not None)
    return Relation.from_edges(given, unlisted="unknown" if has_values else "absent", **kind)


def _is_matrix(given: Any, shape: tuple[int, int], where: str) -> bool:
    """Whether cells without labels are a matrix of this shape, and not rows of (source, target, value)."""
    found: tuple[int, ...] = getattr(given, "shape", ())
    if isinstance(given, list) and given and all(isinstance(row, list) and len(row) > 3 for row in given):
        found = len(given), len(given[0])
    if len(found) != 2 or (found[1] <= 3 and found != shape):
        return False
    if found != shape:
        raise InputError(f"{where} has the shape {found}, and the fitted relation has {shape}.")
    if found[1] > 3 or hasattr(given, "toarray"):
        return True
    cells = pd.DataFrame(given)
    if not (cells.isin([0, 1]) | cells.isna()).all(axis=None):
        raise InputError(f"{where} could be a matrix or rows of edges. Wrap it in Relation.from_matrix or from_edges.")
    return True


def _of_graph(relation: Relation, graph: nx.Graph, where: str) -> Relation:
    """A graph over a bipartite relation's names, whose edges may run either way."""
    pairs = np.sort(locate(relation.names, [end for edge in graph.edges() for end in edge], where).reshape(-1, 2))
    if not (possible := relation.possible(*pairs.T)).all():
        first, second = (relation.names[at] for at in pairs[possible.argmin()])
        raise InputError(f"{where} links {first!r} and {second!r}, which are on one side of a bipartite relation.")
    return relation.with_pairs(pairs, np.full(len(pairs), PRESENT), "absent")


def positions(relation: Relation, other: Relation, where: str) -> np.ndarray:
    """Where each node of another relation of its kind is in this one."""
    if relation.sides is None or other.sides is None:
        return locate(relation.names, other.names, where)
    labels = other.sides.rows, other.sides.columns
    return np.concatenate([relation.sides.locate(side, labels[side], where) for side in (0, 1)])


def whole(relation: Relation, given: Any, where: str) -> Relation:
    """A graph that settles every pair, over this relation's nodes. A node that it does not mention has no edges."""
    other = read_like(relation.presence(), given, where)
    other.refuse_layers(where)
    if other.count(UNKNOWN):
        raise InputError(f"{where} must settle every pair, and this one leaves some unknown.")
    edges = positions(relation, other, where)[other.present]
    return relation.with_pairs(edges, np.full(len(edges), PRESENT), "absent")


def held_out_cells(fitted: Relation, given: Any) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each part, the pairs that `given` knows and the fitted relation did not, with their values.

    Of several relations, `given` may be a mapping from some of their names.
    """
    if not (fitted.layers and isinstance(given, Mapping)):
        new = read_like(fitted, given, _HELD_OUT)
        if not fitted.layers:
            new.refuse_layers("A prediction of one relation")
        elif not new.layers:
            raise InputError(f"{_HELD_OUT} does not say which of {listing(fitted.layers)} it is. Give a dict by name.")
        given = new.named_parts
    parts = fitted.named_parts
    if strangers := [name for name in given if name not in parts]:
        raise InputError(f"The fit has no relation {listing(strangers)}. Its relations are {listing(parts)}.")
    nothing = np.zeros((0, 2), int), np.zeros(0, int)
    found = [_held_out(part, given[name]) if name in given else nothing for name, part in parts.items()]
    if not any(len(pairs) for pairs, _ in found):
        raise InputError("No pair is held out: each one that is given was known to the fit. Leave some unknown there.")
    return found


def _held_out(fitted: Relation, given: Any) -> tuple[np.ndarray, np.ndarray]:
    new = read_like(fitted, given, _HELD_OUT)
    at = positions(fitted, new, _HELD_OUT)
    inverse = np.full(len(fitted.names), -1)
    inverse[at] = np.arange(len(at))

    # Pairs that neither relation lists matter only if they are unknown in the fit and absent afterwards.
    listed = fitted.having(UNKNOWN) if new.unlisted == "absent" else np.zeros((0, 2), int)
    pairs = np.concatenate([fitted.pairs, at[new.pairs], listed])
    pairs = np.unique(pairs if fitted.directed else np.sort(pairs, axis=1), axis=0)
    pairs = pairs[(inverse[pairs] >= 0).all(axis=1)]
    before = fitted.lookup(pairs)
    now = new.lookup(inverse[pairs])
    if (clash := (before != UNKNOWN) & (now != UNKNOWN) & (before != now)).any():
        source, target = (fitted.names[i] for i in pairs[clash.argmax()])
        raise InputError(
            f"The pair {source!r}, {target!r} was fitted as {before[clash][0]}, and is {now[clash][0]} among the"
            " held-out pairs. Leave held-out pairs unknown in the fit, and list each with its value, 1 or 0."
        )
    held_out = (before == UNKNOWN) & (now != UNKNOWN)
    return pairs[held_out], now[held_out]
