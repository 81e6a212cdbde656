"""Where a layered drawing puts its boxes and curves, in points. Graphviz's dot finds them (Gansner et al. 1993)."""

import math
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import pygraphviz

_STEPS = 24  # along each piece of a curve
_PAGE = 72 * np.array([7.0, 7.5])
_EFFORT = 10_000  # tries, times the square of the edges


class DotLayout(NamedTuple):
    size: np.ndarray  # width and height
    centres: np.ndarray  # [node, 2]
    curves: list[np.ndarray]  # [edge][point, 2] from the source's border to the target's, or to its arrowhead
    tips: list[np.ndarray | None]  # [edge] of the arrowhead, if it has one


def arranged(boxes: np.ndarray, edges: np.ndarray, arrows: np.ndarray) -> DotLayout:
    """For [node, 2] widths and heights, [edge, 2] positions, and whether each edge has an arrowhead."""
    rng = np.random.default_rng(0)
    tries = int(np.clip(_EFFORT // max(len(edges), 1) ** 2, 1, 12))
    orders = [rng.permutation(len(edges)) for _ in range(tries)]  # dot's search starts from the order that it is given.
    lay_out = partial(_by_dot, boxes, edges, arrows)
    order, way = min(product(orders, ("TB", "LR")), key=lambda choice: _fault(lay_out(*choice)))
    found = lay_out(order, way)
    if (found.size <= _PAGE).all():
        return found
    return lay_out(order, way, ratio=np.clip(found.size[1] / found.size[0], 0.6, 1.3))  # A strip gets room across.


def _fault(layout: DotLayout) -> float:
    """Crossings, weighed against how far the drawing has to shrink for a page."""
    return (crossings(layout.curves) + len(layout.curves) / 4 + 1) * max(1, *(layout.size / _PAGE)) ** 2


def crossings(curves: list[np.ndarray]) -> int:
    pieces = [_at(curve, np.linspace(0, 1, 9)) @ (1, 1j) for curve in curves]
    start, end = (np.array([piece[part] for piece in pieces]).ravel() for part in (slice(-1), slice(1, None)))
    # Two pieces cross if each has the other's ends on its two sides.
    left = [((ends - start[:, None]) * (end - start).conj()[:, None]).imag for ends in (start, end)]
    straddles = left[0] * left[1] < -1e-6
    return int((straddles & straddles.T).sum()) // 2


def _by_dot(
    boxes: np.ndarray, edges: np.ndarray, arrows: np.ndarray, order: np.ndarray, way: str, **style: float
) -> DotLayout:
    """Graphviz sees numbers and empty boxes, so it never reads a name as markup or looks for a font."""
    graph = pygraphviz.AGraph(
        directed=True, rankdir=way, nodesep=0.3, ranksep=0.65 if way == "TB" else 0.8, mclimit=4, **style
    )
    for (source, target), arrow in zip(edges[order].tolist(), arrows[order], strict=True):
        graph.add_edge(source, target, arrowsize=0.75, dir="forward" if arrow else "none")
    for node, (width, height) in enumerate(boxes / 72):
        graph.add_node(node, shape="box", fixedsize="true", label="", width=width, height=height)
    alone = np.setdiff1d(np.arange(len(boxes)), edges).tolist()  # These form a block, and not one long row.
    for source, target in zip(alone, alone[math.ceil(math.sqrt(len(alone) / 2)) :], strict=False):
        graph.add_edge(source, target, style="invis")
    graph.layout("dot")

    curves, tips = [], []
    for source, target in edges.tolist():
        words = graph.get_edge(source, target).attr["pos"].split()
        tips.append(_numbers(words.pop(0)[2:]) if words[0].startswith("e,") else None)
        curves.append(_along(np.array([_numbers(word) for word in words])))
    centres = np.array([_numbers(graph.get_node(node).attr["pos"]) for node in range(len(boxes))])
    extent = np.vstack([centres - boxes / 2, centres + boxes / 2, *curves])
    corner = extent.min(axis=0)
    tips = [None if tip is None else tip - corner for tip in tips]
    return DotLayout(np.ptp(extent, axis=0), centres - corner, [curve - corner for curve in curves], tips)


def _numbers(text: str) -> np.ndarray:
    return np.array(text.split(","), float)


def _along(controls: np.ndarray) -> np.ndarray:
    """Points on a chain of cubic Bézier curves."""
    t = np.linspace(0, 1, _STEPS)[:, None]
    basis = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    return np.vstack([basis @ controls[start : start + 4] for start in range(0, len(controls) - 1, 3)])


def label_places(curves: list[np.ndarray], wanted: list[int]) -> list[np.ndarray]:
    """For each wanted curve, a point near its middle that is clear of the other curves and of the labels before it."""
    shares = np.linspace(0.2, 0.8, 25)
    places: list[np.ndarray] = []
    dense = [_at(curve, np.linspace(0, 1, 80)) for curve in curves]
    for edge in wanted:
        spots = _at(curves[edge], shares)
        room = np.minimum(_room(spots, dense[:edge] + dense[edge + 1 :]), _room(spots, places) / 2)
        places.append(spots[np.argmax(np.minimum(room, 8) - abs(shares - 0.5))])
    return places


def _at(curve: np.ndarray, shares: np.ndarray) -> np.ndarray:
    walked = np.concatenate([[0], np.linalg.norm(np.diff(curve, axis=0), axis=1).cumsum()])
    return np.column_stack([np.interp(shares * walked[-1], walked, axis) for axis in curve.T])


def _room(spots: np.ndarray, others: list[np.ndarray]) -> np.ndarray:
    """A label is about twice as wide as it is high."""
    gaps = (spots[:, None] - np.vstack([np.empty((0, 2)), *others])) / (2, 1)
    return np.linalg.norm(gaps, axis=-1).min(axis=1, initial=np.inf)
