"""Plots over all pairs of nodes, ordered by class."""

from dataclasses import replace
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.axes import Axes

from causal_ppl.errors import InputError
from causal_ppl.evidence.names import locate
from causal_ppl.evidence.pairs import locate_pairs
from causal_ppl.evidence.relation import PRESENT, UNKNOWN, Relation
from causal_ppl.report import canvas, findings
from causal_ppl.results import summaries
from causal_ppl.results.result import Result
from causal_ppl.results.view import view

MOST_NAMES = 100
_BINS, _SAMPLE = 100, 300


def matrix(result: Result, *, ax: Axes | None = None) -> Axes:
    """Each edge's probability, with causes in rows. Past 1,000 nodes a relation is shown in bins of nodes."""
    ax, (order, classes), relation = canvas.axes(ax, canvas.SQUARE), findings.by_class(result), view(result).relation
    if relation is not None and len(order) > findings.ALL_PAIRS_UP_TO:
        if classes is not None:  # Within a class, the order in which a file first names its nodes would draw streaks.
            order = np.lexsort((np.random.default_rng(0).random(len(order)), classes))
        _shade(ax, _binned(relation, order), len(order), "share of known pairs that have an edge", None)
        title = f"Observed edges, in bins of about {len(order) / _BINS:,.0f} nodes"
    else:
        _shade(ax, view(result).edges[np.ix_(order, order)], len(order), "probability", 1)
        title = "Edge probabilities"
        if relation is not None:
            title += "; an observed pair is 0 or 1" if relation.count(UNKNOWN) else ": every pair was observed"
    return _framed(ax, result, order, classes, title, ("source", "target"))


def _binned(relation: Relation, order: np.ndarray) -> np.ndarray:
    present, absent = relation.block_counts(np.argsort(order) * _BINS // len(order))
    return np.divide(present, present + absent, out=np.full(present.shape, np.nan), where=present + absent > 0)


def same_class(result: Result, *, ax: Axes | None = None) -> Axes:
    """The probability that two nodes share a class. Past 1,000 nodes, 300 evenly spaced ones are shown."""
    draws, (order, classes) = view(result).classed, findings.by_class(result)
    title = "The chance that two nodes share a class"
    if len(order) > findings.ALL_PAIRS_UP_TO:
        assert draws.classes is not None
        title += f", for {_SAMPLE} of the {len(order):,} nodes"
        order = order[np.linspace(0, len(order) - 1, _SAMPLE).astype(int)]
        together = summaries.same_class(replace(draws, classes=draws.classes[..., order]))
    else:
        together = view(result).same_class[np.ix_(order, order)]
    ax = canvas.axes(ax, canvas.SQUARE)
    _shade(ax, together, len(order), "probability", 1)
    return _framed(ax, result, order, classes, title, ("node", "node"))


def comparison(result: Result, truth: nx.DiGraph | Relation, *, ax: Axes | None = None) -> Axes:
    """The summary graph against a true one, given as a networkx graph or as a fully observed relation."""
    marks = _marks(result, _true_pairs(result, truth))
    ax, (order, classes) = canvas.axes(ax, canvas.SQUARE), findings.by_class(result)
    rank, width = np.argsort(order), float(np.clip(45 * min(canvas.inches(ax)) / len(order), 1.5, 16))
    for (name, pairs), marker, colour in zip(marks.items(), "sD<Xo", (0, 5, 4, 1, 6), strict=True):
        rows, columns = rank[np.array(sorted(pairs), int).reshape(-1, 2).T]
        style: dict[str, Any] = {
            "markersize": width,
            "markeredgewidth": 0,
            "color": canvas.colour(colour),
            "rasterized": len(rows) > 2000,
        }
        ax.plot(columns, rows, marker, label=f"{name} ({len(pairs):,})", **style)
    ax.legend(loc="upper left", bbox_to_anchor=(1.04, 1), frameon=False, fontsize=8, markerscale=7 / width)
    ax.set(xlim=(-0.5, len(order) - 0.5), ylim=(len(order) - 0.5, -0.5), aspect="equal")
    listed = view(result).relation is not None and len(order) > findings.ALL_PAIRS_UP_TO
    title = f"The summary graph{' among the listed pairs' * listed} against the truth"
    return _framed(ax, result, order, classes, title, ("source", "target"))


def _true_pairs(result: Result, truth: nx.DiGraph | Relation) -> np.ndarray:
    if isinstance(truth, nx.DiGraph):
        return locate_pairs(result.names, truth.edges(), "The truth")
    if not isinstance(truth, Relation) or truth.count(UNKNOWN):
        raise InputError(f"The truth is a networkx.DiGraph or a Relation with no unknown pair, not {truth!r}.")
    return locate(result.names, truth.names, "The truth")[truth.pairs[truth.values == PRESENT]]


def _marks(result: Result, truth: np.ndarray) -> dict[str, set[tuple[int, int]]]:
    edges, true = findings.summary_edges(result), {(i, j) for i, j in truth.tolist()}
    said, open_ = (
        set(zip(part["source"], part["target"], strict=True))
        for part in (edges[edges["identified"]], edges[~edges["identified"]])
    )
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


def _shade(ax: Axes, values: np.ndarray, size: int, meaning: str, top: float | None) -> None:
    extent = (-0.5, size - 0.5, size - 0.5, -0.5)
    # Nearest-neighbour drawing would lose lone edges once a cell is smaller than a pixel.
    smooth = "nearest" if len(values) <= 400 else "hanning"
    image = ax.imshow(values, cmap=canvas.SHADES, vmin=0, vmax=top, extent=extent, interpolation=smooth)
    ax.figure.colorbar(image, ax=ax, shrink=0.5, pad=0.02, label=meaning)


def _framed(
    ax: Axes, result: Result, order: np.ndarray, classes: np.ndarray | None, title: str, sides: tuple[str, str]
) -> Axes:
    """Label the rows and columns, and rule off the classes."""
    named = len(order) <= MOST_NAMES
    labels = list(canvas.labels([result.names[at] for at in order]).values()) if named else []
    points = float(np.clip(54 * min(canvas.inches(ax)) / len(order), 3, 10))
    upright = sum(map(len, labels)) < 50
    ax.set_xticks(range(len(labels)), labels, fontsize=points, rotation=0 if upright else 90, **canvas.PLAIN)
    ax.set_yticks(range(len(labels)), labels, fontsize=points, **canvas.PLAIN)
    ax.tick_params(length=0)
    ax.set(ylabel=sides[0], xlabel=sides[1])
    if classes is not None:
        shown, starts, sizes = np.unique(classes[order], return_index=True, return_counts=True)
        for start in starts[1:]:
            ax.axhline(start - 0.5, color=canvas.FAINT, lw=0.6)
            ax.axvline(start - 0.5, color=canvas.FAINT, lw=0.6)
        roomy = sizes >= len(order) / 40
        for side in (ax.secondary_xaxis("top"), ax.secondary_yaxis("right")):
            side.set_ticks((starts + sizes / 2 - 0.5)[roomy], shown[roomy].astype(str), fontsize=8)
            side.tick_params(length=0)
    notes = ["Classes are numbered along the top."] * (classes is not None)
    return canvas.titled(ax, title, " ".join(notes + [f"Names are left out above {MOST_NAMES} nodes."] * (not named)))
