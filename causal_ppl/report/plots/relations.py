"""The tree over a relation's classes, and the rates of several relations side by side."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from scipy.cluster import hierarchy

from causal_ppl.report import words
from causal_ppl.report.plots import canvas
from causal_ppl.results.result import Result

_MOST_ACROSS = 7
_GAP, _TITLE = 0.12, 0.2  # beside and above a panel, which is 1 wide


def _leaves(result: Result) -> np.ndarray:
    """The classes in their own order if they have one, and otherwise in the tree's."""
    if result.classed_draws.ordered or not len(result.tree):
        return np.arange(len(result.tree) + 1)
    return hierarchy.leaves_list(result.tree)


def _coarse_of(result: Result, count: int | None = None) -> np.ndarray:
    return result.coarse_classes(count).groupby(result.classes).first().to_numpy()


def tree_size(result: Result) -> tuple[float, float]:
    return 9.0, 1.6 + 0.16 * min(len(result.tree), 100)


def tree(result: Result, count: int | None = None, *, ax: Axes | None = None) -> Axes:
    """The classes, joined by the likeness of their edges. Colours show the cut into `count` coarse classes."""
    merges = result.tree
    coarse = _coarse_of(result, count).tolist()
    ax = canvas.axes(ax, tree_size(result))
    leaves = hierarchy.leaves_list(merges).tolist() if len(merges) else [0]
    ends = [(0.0, float(leaves.index(own))) for own in range(len(leaves))]
    for first, second, height, _ in merges.tolist():
        (left, top), (right, bottom) = ends[int(first)], ends[int(second)]
        coarse.append(coarse[int(first)] if coarse[int(first)] == coarse[int(second)] else -1)
        colour = canvas.FAINT if coarse[-1] < 0 else canvas.colour(coarse[-1])
        ax.plot([left, height, height, right], [top, top, bottom, bottom], color=colour, lw=1.3)
        ends.append((height, (top + bottom) / 2))
    members = result.classes.groupby(result.classes).groups
    labels = canvas.labels(result.names)
    named = [
        f"{labels[members[at][0]]}{f' +{len(members[at]) - 1:,}' * (len(members[at]) > 1)}:  {at}" for at in leaves
    ]
    ax.set_yticks(range(len(leaves)), named, fontsize=8, **canvas.PLAIN)
    for label in set(coarse[: len(leaves)]):
        rows = [row for row, at in enumerate(leaves) if coarse[at] == label]
        ax.axhspan(rows[0] - 0.45, rows[-1] + 0.45, color=canvas.colour(label), alpha=0.08, lw=0)
        ax.text(
            1.01,
            (rows[0] + rows[-1]) / 2,
            f"coarse class {label}",
            va="center",
            fontsize=8,
            transform=ax.get_yaxis_transform(),
        )
    ax.set(ylim=(len(leaves) - 0.5, -0.5), xticks=[], xlabel="how unlike their edges are")
    ax.set_xlim(left=0)
    ax.spines[["top", "right", "bottom"]].set_visible(False)
    return canvas.titled(ax, "A tree over the classes", "Each has one member, how many more, and its number.")


def _across(result: Result) -> int:
    return min(math.ceil(len(result.layers) ** 0.5 * 1.2), len(result.layers), _MOST_ACROSS)


def panels_size(result: Result) -> tuple[float, float]:
    across = _across(result)
    side = min(8.2 / across, 3.5)
    return 9.0, 0.9 + side * (1 + _TITLE) / (1 + _GAP) * math.ceil(len(result.layers) / across)


def panels(result: Result, ax: Axes) -> Axes:
    """A grid of the laws' rates for each relation. Those of one group follow one another."""
    laws, groups = result.laws, result.relation_groups.sort_values(kind="stable")
    leaves = _leaves(result)
    rows, columns = (
        leaves[np.isin(leaves, laws[end])] if result.sides else leaves for end in ("source_class", "target_class")
    )
    coarse = _coarse_of(result)
    across = _across(result)
    labels = canvas.labels(result.layers, 130 // across - 2)
    are_counts = words.has_counts(result)
    for number, (name, group) in enumerate(zip(groups.index, groups, strict=True)):
        own = laws[laws["relation"] == name]
        rates = np.full((len(leaves),) * 2, np.nan)
        rates[own["source_class"], own["target_class"]] = own["rate"]
        rates = np.fmax(rates, rates.T) if result.undirected else rates
        left, top = number % across * (1 + _GAP), number // across * (1 + _TITLE)
        most = laws["rate"].max() if are_counts else 1
        extent = left, left + 1, top + 1, top
        image = ax.imshow(rates[np.ix_(rows, columns)], cmap=canvas.SHADES, vmin=0, vmax=most, extent=extent)
        ax.add_patch(Rectangle((left, top), 1, 1, fill=False, edgecolor=canvas.colour(group), lw=1.2, clip_on=False))
        ax.text(left, top - 0.03, f"{group}: {labels[name]}", fontsize=7.5, **canvas.PLAIN)
        if not result.classed_draws.ordered:
            down, along = ((np.flatnonzero(np.diff(coarse[ends])) + 1) / len(ends) for ends in (rows, columns))
            ax.hlines(top + down, left, left + 1, color=canvas.FAINT, lw=0.4)
            ax.vlines(left + along, top, top + 1, color=canvas.FAINT, lw=0.4)
    ax.set(xlim=(0, across * (1 + _GAP) - _GAP), ylim=(top + 1, -_TITLE))
    ax.set_axis_off()
    ax.figure.colorbar(image, ax=ax, shrink=0.4, label="mean count" if are_counts else "edge rate")
    order = "in their order" if result.classed_draws.ordered else "as in the tree, with lines between the coarse ones"
    note = f"Sources run down and targets across, {order}."
    return canvas.titled(ax, "Each relation's rates between the classes, after the number of its group", note)
