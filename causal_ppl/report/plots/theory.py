"""The theory: classes, and the laws between them."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from causal_ppl.report import words
from causal_ppl.report.plots import canvas, relations
from causal_ppl.results.result import Result

MOST_BOXES = 6
_MOST_MEMBERS, _MOST_NUMBERED = 6, 20


def size(result: Result) -> tuple[float, float]:
    if result.layers:
        return relations.panels_size(result)
    return (9.0, 4.6) if result.classes.nunique() <= MOST_BOXES else (9.0, 7.0)


def theory(result: Result, *, ax: Axes | None = None) -> Axes:
    """Classes as boxes and laws as arrows; with more than six classes, or two sides, a grid of the laws' rates.

    Several relations have a grid each.
    """
    if result.layers:
        return relations.panels(result, canvas.axes(ax, size(result)))
    draw = _diagram if result.classes.nunique() <= MOST_BOXES and not result.sides else _grid
    return draw(result, canvas.axes(ax, size(result)))


def _diagram(result: Result, ax: Axes) -> Axes:
    members = result.classes.groupby(result.classes).groups
    laws = words.strong_laws(result)
    letters = int(np.clip(canvas.inches(ax)[0] / len(members) * 13, 10, 30))
    labels = canvas.labels(result.names, letters)
    for at, names in members.items():
        shown = [labels[name] for name in names[:_MOST_MEMBERS]]
        shown += [f"and {len(names) - len(shown):,} more"] if len(names) > len(shown) else []
        ax.add_patch(Rectangle((at - 0.43, -1), 0.86, 1, facecolor="#F4F6F8", edgecolor=canvas.colour(at), lw=2))
        ax.text(at, -0.06, f"Class {at} ({len(names):,})", ha="center", va="top", fontsize=9, weight="bold")
        ax.text(at, -0.22, "\n".join(shown), ha="center", va="top", fontsize=8, **canvas.PLAIN)
    heights = [_arrow(ax, law, laws["rate"].max(), head=not result.undirected) for law in laws.itertuples()]
    ax.set(xlim=(-0.5, len(members) - 0.5), ylim=(min([-1, *heights]) - 0.15, max([0.4, *heights]) + 0.15))
    ax.set_axis_off()
    left_out = len(result.laws) - len(laws)
    notes = ["A dotted law is very uncertain."] * bool(laws["vague"].any())
    notes += [f"Not drawn: {words.counted(left_out, 'weak law')}."] * bool(left_out)
    note = " ".join(notes)
    return canvas.titled(ax, f"Classes, and the {words.rate_name(result)} {_between(result, 'one')}", note)


def _arrow(ax: Axes, law: Any, strongest: float, *, head: bool) -> float:
    """Draw a law above the boxes if it runs forward and below them if not, and return how far it reaches."""
    source = law.source_class
    rate = law.rate
    span = law.target_class - law.source_class
    base, side = (0, 1) if span > 0 else (-1, -1)
    # Longer arcs leave nearer the middle of a box, so that those from one class never cross.
    inset = np.sign(span) * (0.38 - 0.065 * abs(span)) if span else -0.08
    turn = np.linspace(0, np.pi, 61)
    x = source + inset + (span - 2 * inset) * (1 - np.cos(turn)) / 2
    y = base + side * (0.08 + (0.14 + 0.2 * abs(span)) * np.sin(turn))
    width = 0.8 + 3 * rate / strongest
    colour = canvas.colour(source)
    x, y = (x, y) if head else (np.append(x, x[-1]), np.append(y, base))
    ax.plot([x[0], *x], [base, *y], color=colour, lw=width, ls=":" if law.vague else "-", solid_capstyle="butt")
    if head:
        ax.plot(x[-1], base + side * 0.055, "v" if side > 0 else "^", color=colour, markersize=6 + width)
    box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": "none"}
    ax.text(x[30], y[30], words.number(rate), ha="center", va="center", fontsize=9, bbox=box)
    return y[30]


def _between(result: Result, one: str) -> str:
    if result.undirected:
        return f"between a node of {one} and a node of another"
    return f"from a node of {one} to a node of another"


def _grid(result: Result, ax: Axes) -> Axes:
    members = result.classes.groupby(result.classes).groups
    laws = result.laws
    sides = result.sides
    rates = np.full((len(members),) * 2, np.nan)
    top = laws["rate"].max()
    rates[laws["source_class"], laws["target_class"]] = laws["rate"]
    rates = np.fmax(rates, rates.T) if result.undirected else rates
    first = int(laws["target_class"].min()) if sides else 0  # of the classes along the foot
    rates = rates[: first or None, first:]
    label = "mean count" if words.has_counts(result) else "edge rate"
    ax.figure.colorbar(ax.imshow(rates, cmap=canvas.SHADES, vmin=0, vmax=top), ax=ax, shrink=0.6, label=label)

    labels = canvas.labels(result.names)
    named = [f"{labels[own[0]]}{f' +{len(own) - 1:,}' * (len(own) > 1)}:  {at}" for at, own in members.items()]
    down, along = (range(0, count, -(-count // 40)) for count in rates.shape)
    ax.set_yticks(down, [named[at] for at in down], fontsize=8, **canvas.PLAIN)
    if sides:
        ax.set_xticks(along, [named[first + at] for at in along], fontsize=8, rotation=90, **canvas.PLAIN)
        titles = [f"{canvas.labels([title])[title]} class" for title in sides.titles]
    else:
        ax.set_xticks(along, map(str, along), fontsize=8)
        titles = ["class", "class"] if result.undirected else ["from class", "to class"]
    ax.set_ylabel(f"{titles[0]} (one member, and how many more)", **canvas.PLAIN)
    ax.set_xlabel(titles[1], **canvas.PLAIN)
    for law in words.strong_laws(result).itertuples() if max(rates.shape) <= _MOST_NUMBERED else ():
        text = words.number(law.rate).removeprefix("0")
        ink = "white" if law.rate > 0.55 * top else canvas.INK
        ax.text(law.target_class - first, law.source_class, text, ha="center", va="center", fontsize=7, color=ink)
    return canvas.titled(ax, f"The {words.rate_name(result)} {_between(result, 'one class')}")
