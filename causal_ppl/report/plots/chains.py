"""Plots of draws: traces, the chains' agreement, and an effect's posterior."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from causal_ppl.data.names import Name
from causal_ppl.errors import UnavailableError, one_of
from causal_ppl.report.plots import canvas
from causal_ppl.results import diagnostics
from causal_ppl.results.result import Result

_MOST_POINTS = 200_000
_MARKERS = "os^Dv<>"


def trace(result: Result, quantity: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Each chain's path: a search's score, or a sampler's log joint or another row of `diagnostics`."""
    if result.kind == "search":
        paths = {"log_score": result.trace}
        step = "recorded step"
    else:
        paths = result.need(result.posterior, "chains to trace").scalars
        step = "kept draw"
    usual = next((name for name in ("log_joint", "log_score") if name in paths), next(iter(paths)))
    quantity = one_of("quantity", usual if quantity is None else quantity, paths)
    ax = canvas.axes(ax, canvas.WIDE)
    values = paths[quantity]
    stride = max(1, -(-values.size // _MOST_POINTS))
    few = len(values) <= len(canvas.COLOURS)
    steps = np.arange(0, values.shape[1], stride)
    part = "resample" if result.resampled else "chain"
    for chain, path in enumerate(values):
        style: dict[str, Any] = {"color": canvas.colour(chain * few), "alpha": 0.7 if few else 0.2, "rasterized": True}
        ax.plot(steps, path[steps], "o" if len(steps) == 1 else "-", lw=0.7, label=f"{part} {chain}", **style)
    if few:
        for line in ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8).get_lines():
            line.set(linewidth=2, alpha=1)
    ax.set(xlabel=step, ylabel=quantity.replace("_", " "))
    ax.spines[["top", "right"]].set_visible(False)
    return canvas.titled(ax, f"Each {part}'s path", f"One step in {stride} is drawn." if stride > 1 else "")


def agreement(result: Result, *, ax: Axes | None = None) -> Axes:
    """How far each chain's edge probabilities lie from their mean. A lone chain's halves are compared."""
    result.need(result.diagnosis, "chains to compare, since it is not a sampler")
    draws = result.need(result.posterior, "posterior draws")
    result.need(draws if np.prod(draws.shape) > 1 else None, "two draws to compare")
    ax = canvas.axes(ax, canvas.WIDE)
    found = diagnostics.chain_edges(draws, result.relation)
    whole = "resample" if result.resampled else "chain"
    mean = found.mean(axis=0)
    part = whole if draws.shape[0] > 1 else "half"
    for chain, own in enumerate(found):
        # Most pairs land on the same spot, which needs drawing only once.
        spots = np.unique(np.round((mean + 1j * (own - mean)) / max(mean.max(), 1e-12), 3)) * max(mean.max(), 1e-12)
        style: dict[str, Any] = {"color": canvas.colour(chain), "ms": 3, "mew": 0, "alpha": 0.7, "rasterized": True}
        ax.plot(spots.real, spots.imag, _MARKERS[chain % len(_MARKERS)], label=f"{part} {chain}", **style)
    if len(found) <= len(canvas.COLOURS):
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8, markerscale=2)
    reach = 1.1 * max(np.abs(found - mean).max(), diagnostics.MOST_EDGE_GAP / 2 * mean.max(), 1e-6)
    what = "edge probability" if result.relation is None else "expected rate"
    ax.axhline(0, color=canvas.FAINT, lw=0.6)
    ax.set(xlabel=f"a pair's {what}, over all {whole}s", ylabel=f"one {part} minus the mean", ylim=(-reach, reach))
    ax.spines[["top", "right"]].set_visible(False)
    sample = diagnostics.compared_pairs(result.relation)
    note = "" if sample is None else f"On a sample of {len(sample):,} pairs."
    note = f"Of the block model alone. {note}".strip() if result.stacked else note
    return canvas.titled(ax, f"Agreement between {whole}s: the largest gap is {np.ptp(found, axis=0).max():.2g}", note)


def effect(
    result: Result,
    cause: Name,
    outcome: Name,
    *,
    change: Any = None,
    level: Any = None,
    where: str | None = None,
    through: Name | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The posterior of `result.effect`. Draws in which the order of the columns rules it out stand as a spike at 0."""
    draws = result.effect(cause, outcome, change=change, level=level, where=where, through=through)
    if np.isnan(draws).any():
        raise UnavailableError(
            f"The data say nothing on this effect, since {cause!r} or {outcome!r} is not seen to vary."
        )
    ax = canvas.axes(ax, canvas.WIDE)
    some = draws[draws != 0]
    none = float(np.mean(draws == 0))
    if len(some):
        low, high = np.quantile(some, [0.025, 0.975])
        text = f"{1 - none:.1%} of draws, and 95% of these" if none else "95% of draws"
        text += f" from {low:.3g} to {high:.3g}"
        # Bins that reach back to a tall spike keep the two parts' heights comparable.
        bins = np.histogram_bin_edges(draws if none > 0.1 else some, 60).tolist()
        ax.hist(some, bins, weights=np.full(len(some), 1 / len(draws)), color=canvas.colour(0), label=text)
    if none:
        text = f"ruled out by the order: {none:.1%} of draws"
        ax.plot([0, 0], [0, none], "o-", markevery=[1], color=canvas.colour(1), label=text)
    first, second = (canvas.labels(result.names)[name] for name in (cause, outcome))
    measure = second if level is None else f"the chance that {second} is {level}"
    action = "is raised by 1" if change is None else f"goes from {change[0]} to {change[1]}"
    action += f", where {where}" * (where is not None)
    ax.set_xlabel(textwrap.fill(f"change in {measure} when {first} {action}", 100), **canvas.PLAIN)
    ax.set(ylabel="share of draws", ylim=(0, 1.25 * ax.get_ylim()[1]))
    ax.legend(loc="upper right", frameon=False, fontsize=8)
    ax.spines[["top", "right"]].set_visible(False)
    if through is not None:
        return canvas.titled(ax, f"The effect of {first} on {second} through {canvas.labels(result.names)[through]}")
    return canvas.titled(ax, f"The total effect of {first} on {second}")
