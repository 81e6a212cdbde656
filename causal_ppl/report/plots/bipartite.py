"""A bipartite relation's edges, drawn between a column of nodes for each side."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array

from causal_ppl.report.plots import canvas
from causal_ppl.results.result import Result

MOST_NAMES = 110  # of one side
_REACH = 0.55  # of the names and the classes' brackets, beyond the nodes at 0 and 1


def draw(ax: Axes, result: Result, edges: pd.DataFrame, order: np.ndarray, classes: np.ndarray | None) -> list[str]:
    """Returns notes for the title."""
    relation = result.relation
    assert relation is not None and relation.sides is not None
    groups = np.zeros(len(order), int) if classes is None else classes
    colours = to_rgba_array(canvas.COLOURS)[groups % len(canvas.COLOURS)]
    places = np.zeros((len(order), 2))
    for side, title in enumerate(relation.sides.titles):
        nodes = order[relation.side[order] == side]
        outward = 2 * side - 1
        slots = np.arange(len(nodes)) + max(len(nodes) / 60, 0.5) * (groups[nodes] - groups[nodes].min())
        heights = 1 - (slots + 0.5) / (slots[-1] + 1)
        places[nodes] = np.column_stack([np.full(len(nodes), side), heights])
        ax.scatter(
            places[nodes, 0], heights, s=np.clip(900 / len(nodes), 3, 70), c=colours[nodes], linewidths=0, zorder=3
        )
        ax.text(side, 1.02, canvas.labels([title])[title], ha="center", fontsize=10, weight="bold", **canvas.PLAIN)
        if len(nodes) <= MOST_NAMES:
            points = float(np.clip(58 * canvas.inches(ax)[1] / (slots[-1] + 1), 3.5, 9))
            for text, y in zip(canvas.labels(result.labels[nodes].tolist()).values(), heights, strict=True):
                align = "left" if side else "right"
                ax.text(side + 0.025 * outward, y, text, ha=align, va="center", fontsize=points, **canvas.PLAIN)
        for group in np.unique(groups[nodes]) if classes is not None else ():
            own = heights[groups[nodes] == group]
            x = side + _REACH * outward
            margin = 0.3 / (slots[-1] + 1)
            ax.plot([x, x], [own.min() - margin, own.max() + margin], color=canvas.colour(group), lw=2)
            ax.text(x + 0.05 * outward, own.mean(), str(group), ha="center", va="center", fontsize=9, weight="bold")
    weight = np.clip(12 / np.sqrt(max(len(edges), 1)), 0.3, 2)
    inks = colours[edges["source"]] * [1, 1, 1, np.clip(weight, 0.4, 0.7)]
    lines = places[edges[["source", "target"]].to_numpy()]
    ax.add_collection(LineCollection(list(lines), colors=inks, linewidths=weight * edges["linked"] ** 2))
    ax.set(xlim=(-_REACH - 0.1, 1.1 + _REACH), ylim=(-0.01, 1.06))
    crowded = np.bincount(relation.side).max() > MOST_NAMES
    return [f"A side's names are left out above {MOST_NAMES} nodes."] * int(crowded)
