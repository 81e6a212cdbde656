"""A study's figures: one metric against the grid's first numeric axis, with a panel for each other setting."""

import math
import textwrap
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from causal_ppl.report.canvas import COLOURS, PaperFigure
from causal_ppl.studies.runner.plan import Dataset, Study
from causal_ppl.studies.summary import estimates

_MARKERS = "os^DvP*X"
_APART = 0.012  # The share of the axis between two methods, so that no interval hides another.
_NOTE = (
    "Mean over seeds, with its 95% interval where there are at least three. Hollow: a run failed or did not converge."
)


def _axis(datasets: list[Dataset]) -> str | None:
    """The first option that is a number in every data set and takes several values."""
    for key in datasets[0].options:
        values = [dataset.options.get(key) for dataset in datasets]
        if all(isinstance(value, Real) for value in values) and len(set(values)) > 1:
            return key
    return None


def figure(study: Study, runs: pd.DataFrame, metric: str) -> Figure:
    axis = _axis(study.datasets)
    panels: dict[str, list[Dataset]] = {}
    for dataset in study.datasets:
        panels.setdefault(dataset.title(without=axis), []).append(dataset)
    found = estimates.means(runs, metric)
    sound = runs["status"].eq("ok") & runs["converged"].fillna(True).astype(bool)
    found["whole"] = sound.groupby([runs["dataset"], runs["method"]]).all()
    columns = min(len(panels), 3 if len(panels) != 4 else 2)
    rows = math.ceil(len(panels) / columns)
    drawn = PaperFigure(figsize=(max(3.5 * columns, 6.5), 2.7 * rows + 1.2), layout="constrained")
    labels = [entrant.label for entrant in study.entrants]
    for at, (title, datasets) in enumerate(panels.items(), 1):
        axes = drawn.add_subplot(rows, columns, at)
        handles = _panel(axes, found, datasets, labels, axis)
        axes.set_title(textwrap.fill(title, 36 if columns > 1 else 80), fontsize=9, parse_math=False)
        axes.set_ylabel(metric if (at - 1) % columns == 0 else "")
        _scale(axes, found.loc[[dataset.title() for dataset in datasets]], metric)
    legend = drawn.legend(handles, ["" for _ in labels], loc="outside upper center", ncols=4, frameon=False)
    # Set afterwards, because a legend skips a label that starts with an underscore.
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False)
    drawn.supxlabel(_NOTE, fontsize=8)
    return drawn


def _panel(axes: Axes, found: pd.DataFrame, datasets: list[Dataset], labels: list[str], axis: str | None) -> list:
    datasets = sorted(datasets, key=lambda dataset: dataset.options[axis]) if axis else datasets
    places = np.array([dataset.options[axis] if axis else 0 for dataset in datasets], float)
    logarithmic = places.min() > 0 and places.max() >= 8 * places.min()
    axes.set_xscale("log" if logarithmic else "linear")
    handles = []
    for at, label in enumerate(labels):
        own = found.loc[[(dataset.title(), label) for dataset in datasets]]
        shift = _APART * (at - (len(labels) - 1) / 2)
        x = places * (places.max() / places.min()) ** shift if logarithmic else places + shift * (np.ptp(places) or 1)
        mean, doubtful, colour = own["mean"].to_numpy(), ~own["whole"].to_numpy(), COLOURS[at % len(COLOURS)]
        style: dict[str, Any] = {"color": colour, "marker": _MARKERS[at % len(_MARKERS)], "markersize": 5}
        handles += axes.plot(x, mean, **style)
        axes.plot(x[doubtful], mean[doubtful], linestyle="", markerfacecolor="white", zorder=3, **style)
        # Two seeds give an interval of 12.7 standard errors, which would flatten the rest of the panel.
        axes.errorbar(x, mean, own["margin"].where(own["count"] > 2), fmt="none", color=colour, elinewidth=1)
    axes.set_xticks(places if axis else [], [f"{place:g}" for place in places] if axis else [])
    axes.set_xticks([], minor=True)
    if axis is None:
        axes.set_xlim(-_APART * len(labels) / 2, _APART * len(labels) / 2)
    axes.set_xlabel(axis or "")
    axes.spines[["top", "right"]].set_visible(False)
    return handles


def _scale(axes: Axes, found: pd.DataFrame, metric: str) -> None:
    """An interval is not drawn past the values that the metric can take."""
    if metric == "seconds" and (found["mean"] > 0).any():
        axes.set_yscale("log")
        axes.set_ylim(found["mean"].min() / 2, found["mean"].max() * 2)
    elif metric != "adjusted_rand":
        top = axes.get_ylim()[1]
        top = top if metric.startswith("shd") or metric == "found_edges" else min(top, 1.03)
        axes.set_ylim(-0.03 * top, top)
