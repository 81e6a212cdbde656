"""The plots of what a model check saw. `checks.reporting.panels` describes them."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from causal_ppl.checks.reporting.panels import Panel
from causal_ppl.report.plots import canvas


def size(panels: Sequence[Panel]) -> tuple[float, float]:
    return max(4.5, 3.0 * len(panels)), 2.4


def draw(panels: Sequence[Panel], figure: Figure) -> None:
    for ax, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        _DRAWERS[panel["kind"]](ax, panel)
        ax.set_xlabel(_label(panel["x"], 40), fontsize=9, **canvas.PLAIN)
        ax.set_ylabel(_label(panel["y"], 28), fontsize=9, **canvas.PLAIN)
        ax.tick_params(labelsize=8)
        ax.spines[["top", "right"]].set_visible(False)


def _label(text: str, width: int) -> str:
    return textwrap.fill(canvas.labels([text], 2 * width)[text], width)


def _histogram(ax: Axes, panel: Panel) -> None:
    """Counts are on a log scale, so that a few cells can be seen beside thousands. A wider bin's are spread out."""
    edges = np.array(panel["edges"])
    widths = np.diff(edges)
    counts, marked = np.array([panel["counts"], panel["marked"]]) * (widths.min() / widths)
    ax.bar(edges[:-1], counts, widths, align="edge", color=canvas.colour(0))
    if marked.any():
        style: dict[str, Any] = {"color": canvas.colour(1), "hatch": "///", "edgecolor": "white", "linewidth": 0}
        ax.bar(edges[:-1], marked, widths, counts, align="edge", label=panel["note"], **style)
        ax.legend(frameon=False, fontsize=8, loc="best", borderpad=0)
    heights = counts + marked
    ax.set(yscale="log", ylim=(min(1, heights[heights > 0].min()) / 2, None))
    ax.set_title(panel.get("caption", ""), fontsize=8, loc="left")
    ax.yaxis.set_major_formatter("{x:,.9g}")
    ax.tick_params(which="minor", left=False, labelleft=False)
    ax.locator_params("x", nbins=5)


def _means(ax: Axes, panel: Panel) -> None:
    ax.axhline(0, color=canvas.FAINT, lw=0.6)
    ax.errorbar(
        panel["at"], panel["means"], 2 * np.array(panel["errors"]), fmt="o-", ms=3, lw=1, color=canvas.colour(0)
    )
    ax.locator_params("x", nbins=5)


def _bars(ax: Axes, panel: Panel) -> None:
    ax.bar(panel["names"], panel["heights"], color=canvas.colour(0))


_DRAWERS = {"histogram": _histogram, "means": _means, "bars": _bars}
