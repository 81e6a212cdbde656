"""Plots over all pairs of nodes, ordered by class."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from matplotlib.axes import Axes

from causal_ppl.data.names import locate
from causal_ppl.data.relation import alignment
from causal_ppl.data.relation.pair_codes import PRESENT, UNKNOWN
from causal_ppl.data.relation.pairs import locate_pairs
from causal_ppl.data.relation.relation import Relation
from causal_ppl.errors import InputError
from causal_ppl.report import tables
from causal_ppl.report.plots import canvas
from causal_ppl.results import summaries
from causal_ppl.results.result import Result

MOST_NAMES = 100
_BINS = 100
_SAMPLE = 300
_MARKERS = {
    "found": ("s", 0),
    "found, direction open": ("D", 5),
    "found reversed": ("<", 4),
    "extra": ("X", 1),
    "missed": ("o", 6),
}


class _Frame(NamedTuple):
    """The nodes down the side of a plot and along its foot, and what each of the two is called."""

    rows: np.ndarray
    columns: np.ndarray
    titles: tuple[str, str]

    @classmethod
    def of(cls, result: Result, order: np.ndarray) -> "_Frame":
        """For the possible edges."""
        if sides := result.sides:
            return cls(order[order < len(sides.rows)], order[order >= len(sides.rows)], sides.titles)
        return cls(order, order, ("node", "node") if result.undirected else ("source", "target"))

    @property
    def aspect(self) -> float:
        """A cell's height over its width. Cells are square, unless the plot would then be a sliver."""
        shape = len(self.rows) / len(self.columns)
        return float(np.clip(shape, 0.5, 2)) / shape


def matrix(result: Result, *, ax: Axes | None = None) -> Axes:
    """Each edge's probability, with causes in rows. Past 1,000 nodes a relation is shown in bins of nodes."""
    ax = canvas.axes(ax, canvas.SQUARE)
    order, classes = tables.by_class(result)
    relation = result.relation
    if relation is not None and len(order) > tables.ALL_PAIRS_UP_TO:
        if classes is not None:  # Within a class, the order in which a file first names its nodes would draw streaks.
            order = np.lexsort((np.random.default_rng(0).random(len(order)), classes))
        frame = _Frame.of(result, order)
        _shade(ax, _binned(relation, frame), frame, "share of known pairs that have an edge", None)
        title = f"Observed edges, in bins of about {max(len(frame.rows), len(frame.columns)) / _BINS:,.0f} nodes"
    else:
        frame = _Frame.of(result, order)
        _shade(ax, result.edge_matrix[np.ix_(frame.rows, frame.columns)], frame, "probability", 1)
        title = "Edge probabilities"
        if relation is not None:
            title += "; an observed pair is 0 or 1" if relation.count(UNKNOWN) else ": every pair was observed"
    return _framed(ax, result, frame, classes, title)


def _binned(relation: Relation, frame: _Frame) -> np.ndarray:
    bins = np.zeros(len(relation.names), int)
    counts = [min(_BINS, len(nodes)) for nodes in (frame.rows, frame.columns)]
    first = counts[0] if relation.sides else 0  # of the columns' bins
    bins[frame.rows] = np.arange(len(frame.rows)) * counts[0] // len(frame.rows)
    bins[frame.columns] = first + np.arange(len(frame.columns)) * counts[1] // len(frame.columns)
    present, absent = (own[: counts[0], first:] for own in relation.block_counts(bins))
    return np.divide(present, present + absent, out=np.full(present.shape, np.nan), where=present + absent > 0)


def same_class(result: Result, *, ax: Axes | None = None) -> Axes:
    """The probability that two nodes share a class. Past 1,000 nodes, 300 evenly spaced ones are shown."""
    draws = result.classed_draws
    order, classes = tables.by_class(result)
    title = "The chance that two nodes share a class"
    if len(order) > tables.ALL_PAIRS_UP_TO:
        assert draws.classes is not None
        title += f", for {_SAMPLE} of the {len(order):,} nodes"
        order = order[np.linspace(0, len(order) - 1, _SAMPLE).astype(int)]
        together = summaries.same_class(replace(draws, classes=draws.classes[..., order]))
    else:
        together = result.same_class_matrix[np.ix_(order, order)]
    ax = canvas.axes(ax, canvas.SQUARE)
    frame = _Frame(order, order, ("node", "node"))
    _shade(ax, together, frame, "probability", 1)
    return _framed(ax, result, frame, classes, title)


def comparison(result: Result, truth: nx.DiGraph | Relation, *, ax: Axes | None = None) -> Axes:
    """The summary graph against a true one, given as a networkx graph or as a fully observed relation."""
    marks = _marks(result, _true_pairs(result, truth))
    ax = canvas.axes(ax, canvas.SQUARE)
    order, classes = tables.by_class(result)
    frame = _Frame.of(result, order)
    rank = np.zeros(len(order), int)
    rank[frame.rows], rank[frame.columns] = np.arange(len(frame.rows)), np.arange(len(frame.columns))
    width = float(np.clip(45 * min(canvas.inches(ax)) / max(len(frame.rows), len(frame.columns)), 1.5, 16))
    for name, pairs in marks.items():
        marker, colour = _MARKERS[name]
        rows, columns = rank[np.array(sorted(pairs), int).reshape(-1, 2).T]
        style: dict[str, Any] = {
            "markersize": width,
            "markeredgewidth": 0,
            "color": canvas.colour(colour),
            "rasterized": len(rows) > 2000,
        }
        ax.plot(columns, rows, marker, label=f"{name} ({len(pairs):,})", **style)
    ax.legend(loc="upper left", bbox_to_anchor=(1.04, 1), frameon=False, fontsize=8, markerscale=7 / width)
    ax.set(xlim=(-0.5, len(frame.columns) - 0.5), ylim=(len(frame.rows) - 0.5, -0.5), aspect=frame.aspect)
    listed = result.relation is not None and len(order) > tables.ALL_PAIRS_UP_TO
    title = f"The summary graph{' among the listed pairs' * listed} against the truth"
    return _framed(ax, result, frame, classes, title)


def _true_pairs(result: Result, truth: nx.DiGraph | Relation) -> np.ndarray:
    if (relation := result.relation) is not None and relation.kind != "directed":
        return alignment.whole(relation, truth, "The truth").present
    if isinstance(truth, nx.DiGraph):
        return locate_pairs(result.names, truth.edges(), "The truth")
    if not isinstance(truth, Relation) or truth.count(UNKNOWN):
        raise InputError(f"The truth is a networkx.DiGraph or a Relation with no unknown pair, not {truth!r}.")
    return locate(result.names, truth.names, "The truth")[truth.pairs[truth.values == PRESENT]]


def _marks(result: Result, truth: np.ndarray) -> dict[str, set[tuple[int, int]]]:
    edges = tables.summary_edges(result)
    true = {(i, j) for i, j in truth.tolist()}
    said, open_ = (
        set(zip(part["source"], part["target"], strict=True))
        for part in (edges[edges["identified"]], edges[~edges["identified"]])
    )
    if result.undirected or result.sides:
        return {"found": said & true, "extra": said - true, "missed": true - said}
    undirected = {(i, j) for i, j in true if (i, j) in open_ or (j, i) in open_}
    reversed_ = {(i, j) for i, j in true - said if (j, i) in said and (j, i) not in true}
    explained = true | {(j, i) for i, j in undirected | reversed_}
    return {
        "found": said & true,
        "found, direction open": undirected,
        "found reversed": reversed_,
        "extra": (said | open_) - explained,
        "missed": true - said - undirected - reversed_,
    }


def _shade(ax: Axes, values: np.ndarray, frame: _Frame, meaning: str, top: float | None) -> None:
    extent = (-0.5, len(frame.columns) - 0.5, len(frame.rows) - 0.5, -0.5)
    # Nearest-neighbour drawing would lose lone edges once a cell is smaller than a pixel.
    smooth = "nearest" if max(values.shape) <= 400 else "hanning"
    image = ax.imshow(values, canvas.SHADES, vmin=0, vmax=top, extent=extent, interpolation=smooth, aspect=frame.aspect)
    ax.figure.colorbar(image, ax=ax, shrink=0.5, pad=0.02, label=meaning)


def _framed(ax: Axes, result: Result, frame: _Frame, classes: np.ndarray | None, title: str) -> Axes:
    """Label the rows and columns, and rule off the classes."""
    most = max(len(frame.rows), len(frame.columns))
    # Rows and columns that are the same nodes need the names that tell a bipartite relation's sides apart.
    names = np.array(result.names, object) if frame.rows is frame.columns else result.labels
    down, along = (
        list(canvas.labels(names[nodes].tolist()).values()) if len(nodes) <= MOST_NAMES else []
        for nodes in (frame.rows, frame.columns)
    )
    points = float(np.clip(54 * min(canvas.inches(ax)) / max(len(down), len(along), 1), 3, 10))
    upright = sum(map(len, along)) < 50
    ax.set_xticks(range(len(along)), along, fontsize=points, rotation=0 if upright else 90, **canvas.PLAIN)
    ax.set_yticks(range(len(down)), down, fontsize=points, **canvas.PLAIN)
    ax.tick_params(length=0)
    ax.set_ylabel(frame.titles[0], **canvas.PLAIN)
    ax.set_xlabel(frame.titles[1], **canvas.PLAIN)
    if classes is not None:
        _rule_off(classes[frame.columns], ax.axvline, ax.secondary_xaxis("top"))
        _rule_off(classes[frame.rows], ax.axhline, ax.secondary_yaxis("right"))
    notes = ["Classes are numbered along the top and on the right."] * (classes is not None)
    notes += [f"Names are left out above {MOST_NAMES} nodes."] * (most > MOST_NAMES)
    return canvas.titled(ax, title, " ".join(notes))


def _rule_off(classes: np.ndarray, line: Callable[..., Any], side: Any) -> None:
    shown, starts, sizes = np.unique(classes, return_index=True, return_counts=True)
    for start in starts[1:]:
        line(start - 0.5, color=canvas.FAINT, lw=0.6)
    roomy = sizes >= len(classes) / 40
    side.set_ticks((starts + sizes / 2 - 0.5)[roomy], shown[roomy].astype(str), fontsize=8)
    side.tick_params(length=0)
