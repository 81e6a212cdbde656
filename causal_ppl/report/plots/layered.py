"""The summary graph in layers, from causes to effects."""

import textwrap
import unicodedata
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import FancyBboxPatch, Patch, Polygon

from causal_ppl.causal.effects.estimand import ends
from causal_ppl.data.names import Name
from causal_ppl.data.once import once
from causal_ppl.errors import InputError
from causal_ppl.graphs import dags
from causal_ppl.report import effects, tables
from causal_ppl.report.plots import canvas, dot_layout
from causal_ppl.results.result import Result

USUAL_NODES, USUAL_EDGES = 40, 150  # up to which a table is drawn this way unasked
MOST_EDGES = 600  # The layout of more can take minutes.
_POINTS, _MARGIN = 9.5, 8  # of a name, and around the drawing
_SIGNS = {
    1: ("+", canvas.COLOURS[0], "+ positive"),
    -1: ("−", canvas.COLOURS[1], "− negative"),
    0: ("", "#555555", "no sign"),
}
_FILLS = {"cause": "#9FDCC7", "outcome": "#F7D488", "adjust for": "#DDDDDD"}
_HIDDEN = "hidden cause"
_HALO = "#FBEFB8"
_FADED_EDGE, _FADED_NODE = "#DCDCDC", "#A0A0A0"


def suits(result: Result) -> bool:
    is_table = result.relation is None and result.unrolled is None
    return is_table and len(result.names) <= USUAL_NODES and len(tables.summary_edges(result)) <= USUAL_EDGES


class Drawing(NamedTuple):
    texts: list[str]
    boxes: np.ndarray
    edges: pd.DataFrame  # as in `tables.summary_edges`, always with a sign
    layout: dot_layout.DotLayout  # with the hidden causes, and their edges, after the others


@once
def _drawing(result: Result) -> Drawing:
    edges = tables.summary_edges(result)
    if max(len(edges), len(result.names)) > MOST_EDGES:
        raise InputError(f'A layered drawing takes at most {MOST_EDGES} nodes and as many edges. Use layout="ring".')
    texts = [
        textwrap.fill(label, 24, break_on_hyphens=False) or label for label in canvas.labels(result.names, 70).values()
    ]
    texts += result.hidden_names
    lines = [text.split("\n") for text in texts]
    boxes = np.array([(max(map(_width, own)) + 1.3, 1.2 * len(own) + 0.9) for own in lines]) * _POINTS
    arrows = edges["identified"].to_numpy() & (not result.undirected)
    of_hidden = np.argwhere(result.hidden_summary.children) + (len(result.names), 0)
    pairs = np.vstack([edges[["source", "target"]].to_numpy(), of_hidden])
    layout = dot_layout.arranged(boxes, pairs, np.append(arrows, np.ones(len(of_hidden), bool)))
    return Drawing(texts, boxes, edges if "sign" in edges else edges.assign(sign=0), layout)


def _width(line: str) -> float:
    """In ems, and generous: on a page, the browser chooses the font."""
    wide = [letter in "MWmw@%" or unicodedata.east_asian_width(letter) in "WF" for letter in line]
    return sum(1.0 if own else 0.72 if letter.isupper() else 0.58 for letter, own in zip(line, wide, strict=True))


def size(result: Result) -> tuple[float, float]:
    """Of a figure that holds the drawing and its legend, with names at full size unless it is over 12 inches."""
    natural = (_drawing(result).layout.size + 2 * _MARGIN) / 72
    width, height = natural * min(1, 12 / natural.max())
    return max(width + 0.1, 5.8), height + 0.95


def draw(ax: Axes, result: Result, effect: tuple[Name, Name] | None) -> None:
    texts, boxes, edges, layout = _drawing(result)
    roles, carrying, shown = _picked_out(result, edges, effect)
    edges = edges.assign(shown=shown[edges["source"]] & shown[edges["target"]])
    if effect is not None:  # How the adjusted columns are linked among themselves does not bear on it.
        adjusted = [node for node, role in roles.items() if role == "adjust for"]
        edges["shown"] &= ~(edges["source"].isin(adjusted) & edges["target"].isin(adjusted))
    numbered = ((edges["linked"] < 0.995) & edges["shown"]).to_numpy() & (result.kind in ("posterior", "probabilities"))
    width, height = layout.size
    ax.set(xlim=(-_MARGIN, width + _MARGIN), ylim=(-_MARGIN, height + _MARGIN))
    ax.set_axis_off()
    _legend(
        ax, edges[edges["shown"]], roles, bool(carrying.any()), bool(numbered.any()), hidden=bool(result.hidden_names)
    )
    ax.figure.figure.draw_without_rendering()
    scale = min(72 * np.array(canvas.inches(ax)) / (layout.size + 2 * _MARGIN))  # Only now has the axes its size.
    ax.set_aspect("equal")

    for edge, curve, tip, carries in zip(edges.itertuples(), layout.curves, layout.tips, carrying, strict=False):
        ink, depth = (_SIGNS[edge.sign][1], 2) if edge.shown else (_FADED_EDGE, 0.5)
        weight = scale * (0.3 + 1.1 * edge.linked**2)
        if carries:
            ax.plot(*curve.T, color=_HALO, lw=7 * scale, zorder=1, solid_capstyle="round")
        ax.plot(*curve.T, color=ink, lw=weight, ls="-" if edge.identified else (0, (3.5, 2)), zorder=depth)
        if tip is not None:
            _arrowhead(ax, curve[-1], tip, ink, depth)
    children = np.nonzero(result.hidden_summary.children)[1]
    for child, curve, tip in zip(children, layout.curves[len(edges) :], layout.tips[len(edges) :], strict=True):
        ink, depth = (canvas.HIDDEN, 1.5) if shown[child] else (_FADED_EDGE, 0.5)
        ax.plot(*curve.T, color=ink, lw=0.9 * scale, ls=":", zorder=depth)
        _arrowhead(ax, curve[-1], tip, ink, depth)
    _label_edges(ax, edges, layout, numbered, scale)
    for node, (text, box, centre) in enumerate(zip(texts, boxes, layout.centres, strict=True)):
        if node >= len(shown):
            _box(ax, text, box, centre, _HIDDEN, canvas.HIDDEN, scale)
        else:
            _box(ax, text, box, centre, roles.get(node, ""), canvas.INK if shown[node] else _FADED_NODE, scale)


def _arrowhead(ax: Axes, base: np.ndarray, tip: Any, ink: str, depth: float) -> None:
    side = 0.36 * (tip - base)[::-1] * (1, -1)
    ax.add_patch(Polygon([tip, base + side, base - side], color=ink, lw=0, zorder=depth))


def _box(ax: Axes, text: str, box: np.ndarray, centre: np.ndarray, role: str, ink: str, scale: float) -> None:
    x, y = centre
    width, height = box
    weight = scale * (1.6 if role in ("cause", "outcome") else 0.8)
    style: dict[str, Any] = {"fc": _FILLS.get(role, "white"), "ec": ink, "lw": weight, "zorder": 3}
    style["ls"] = "--" if role == _HIDDEN else "-"
    ax.add_patch(FancyBboxPatch((x - width / 2, y - height / 2), width, height, "round,pad=0,rounding_size=4", **style))
    ax.text(x, y, text, color=ink, ha="center", va="center", fontsize=_POINTS * scale, zorder=4, **canvas.PLAIN)


def _picked_out(
    result: Result, edges: pd.DataFrame, effect: tuple[Name, Name] | None
) -> tuple[dict[int, str], np.ndarray, np.ndarray]:
    """Some nodes' parts in an effect, whether each edge is on a path that carries it, and the nodes that matter."""
    if effect is None:
        return {}, np.zeros(len(edges), bool), np.ones(len(result.names), bool)
    cause, outcome = ends(result.names, *effect)
    roles = {cause: "cause", outcome: "outcome"}
    if result.relation is None and result.kind in ("posterior", "search", "dag"):
        best = effects.advised(result.adjustment(*effect)) or ()
        roles |= {node: "adjust for" for node, name in enumerate(result.names) if name in best}
    summary = dags.from_pairs(len(result.names), edges[["source", "target"]].to_numpy())
    on_paths = [cause, *dags.between(dags.closure(summary), cause, outcome)]
    carrying = (edges["source"].isin(on_paths) & edges["target"].isin(on_paths)).to_numpy()
    return roles, carrying, np.isin(np.arange(len(result.names)), [*roles, *on_paths])


def _label_edges(
    ax: Axes, edges: pd.DataFrame, layout: dot_layout.DotLayout, numbered: np.ndarray, scale: float
) -> None:
    texts = [
        " ".join(filter(None, [_SIGNS[edge.sign][0], f"({edge.linked:.2f})" * int(number)]))
        for edge, number in zip(edges.itertuples(), numbered, strict=True)
    ]
    wanted = sorted((at for at in np.flatnonzero(edges["shown"]).tolist() if texts[at]), key=lambda at: -len(texts[at]))
    for at, (x, y) in zip(wanted, dot_layout.label_places(layout.curves, wanted), strict=True):
        ink = _SIGNS[edges["sign"].iloc[at]][1]
        box = {"boxstyle": "round,pad=0.12,rounding_size=0.55", "fc": "white", "ec": ink, "lw": 0.5 * scale}
        ax.text(x, y, texts[at], color=ink, fontsize=7 * scale, ha="center", va="center", bbox=box, zorder=2.5)


def _legend(
    ax: Axes, edges: pd.DataFrame, roles: dict[int, str], carried: bool, numbered: bool, *, hidden: bool
) -> None:
    signs = [sign for sign in _SIGNS if (edges["sign"] == sign).any() and edges["sign"].any()]
    keys: list[Artist] = [Line2D([], [], color=_SIGNS[sign][1], label=_SIGNS[sign][2]) for sign in signs]
    if not edges["identified"].all():
        keys.append(Line2D([], [], color=canvas.INK, ls="--", label="direction not identified"))
    if carried:
        keys.append(Line2D([], [], color=_HALO, lw=6, label="carries the effect"))
    keys += [Patch(fc=_FILLS[role], ec=canvas.INK, lw=0.6, label=role) for role in dict.fromkeys(roles.values())]
    if hidden:
        keys.append(Patch(fc="white", ec=canvas.HIDDEN, ls="--", lw=0.8, label=_HIDDEN))
    if keys or numbered:
        title = "In brackets: the probability that a pair is linked, where it is below 1.00" if numbered else None
        style: dict[str, Any] = {"frameon": False, "fontsize": 8, "title_fontsize": 8, "borderaxespad": 0}
        ax.legend(handles=keys, title=title, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, **style)
