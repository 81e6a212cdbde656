"""What a check saw, as small plots in plain JSON values. They hold counts and means of bins of several rows."""

import math
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np

from causal_ppl.data.table.observations import RARE

Panel = dict[str, Any]
MOST_PANELS = 3
_BINS = 20
_ROWS_FOR_A_MEAN = 8


def seen(panels: Iterable[Panel | None]) -> dict[str, Any]:
    return {"panels": list(islice(filter(None, panels), MOST_PANELS))}


def _short(values: Iterable[float]) -> list[float]:
    return [float(f"{value:.6g}") for value in values]


def histogram(label: str, values: np.ndarray, marked: np.ndarray | None = None, note: str = "") -> Panel | None:
    """Counts in bins with round edges, each empty or of at least RARE rows. None if that leaves one bin.

    The `marked` cells are counted apart, where enough of them share a value.
    """
    marked = np.zeros(len(values), bool) if marked is None else marked
    series = [_trimmed(values[~marked & ~np.isnan(values)]), _shared(values[marked])]
    if not len(drawn := np.concatenate(series)):
        return None
    width = _round_width(drawn.min(), drawn.max())
    edges = (np.arange(round(drawn.min() / width), round(drawn.max() / width) + 2) - 0.5) * width
    counts = np.array([np.histogram(np.clip(own, edges[0], edges[-1]), edges)[0] for own in series])
    edges, counts = _merged(edges, counts)
    if len(edges) < 3:
        return None
    left_out = np.count_nonzero(~np.isnan(values)) - len(drawn)
    return {
        "kind": "histogram",
        "x": label,
        "y": f"rows per {np.diff(edges).min():.3g}",
        "edges": _short(edges),
        "counts": counts[0].tolist(),
        "marked": counts[1].tolist(),
        "note": note,
        "caption": f"Outermost or rare cells not drawn: {left_out:,}" if left_out else "",
    }


def _trimmed(values: np.ndarray) -> np.ndarray:
    """Less the few outermost values, so that no edge says where they lie."""
    if len(values) < 3 * RARE:
        return _shared(values)
    ordered = np.sort(values)
    return values[(ordered[RARE - 1] <= values) & (values <= ordered[-RARE])]


def _shared(values: np.ndarray) -> np.ndarray:
    distinct, counts = np.unique(values, return_counts=True)
    return values[np.isin(values, distinct[counts >= RARE])]


def _round_width(low: float, high: float) -> float:
    rough = max(high / 30 - low / 30, 1e-4 * max(abs(low), abs(high)), 1e-300)
    power = 10.0 ** math.floor(math.log10(rough))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= rough or step == 10)


def _merged(edges: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`counts` is [series, bin]. From the outside in, each bin of too few rows joins the next toward the mode."""
    while len(small := np.flatnonzero(((counts > 0) & (counts < RARE)).any(axis=0))):
        mode = counts[0].argmax()
        dropped = small[0] + 1 if small[0] < mode else max(small[-1], 1)
        edges = np.delete(edges, dropped)
        counts = np.add.reduceat(counts, np.delete(np.arange(counts.shape[1]), dropped), axis=1)
    return edges, counts


def means(x_label: str, y_label: str, x: np.ndarray, y: np.ndarray) -> Panel:
    """The mean of `y` in bins of `x` with equal counts, and its standard error. `y` is in standard deviations."""
    y = (y - y.mean()) / (y.std() or 1)
    bins = np.array_split(np.argsort(x, kind="stable"), int(np.clip(len(x) // _ROWS_FOR_A_MEAN, 1, _BINS)))
    return {
        "kind": "means",
        "x": x_label,
        "y": y_label,
        "at": _short((x[rows] / len(rows)).sum() for rows in bins),
        "means": _short(y[rows].mean() for rows in bins),
        "errors": _short(y[rows].std() / np.sqrt(len(rows)) for rows in bins),
    }


def bars(x_label: str, y_label: str, names: Sequence[str], heights: Iterable[float]) -> Panel:
    return {"kind": "bars", "x": x_label, "y": y_label, "names": list(names), "heights": _short(heights)}


def tally(x_label: str, y_label: str, counts: np.ndarray) -> Panel:
    """How often each count from 1 occurs."""
    heights = np.bincount(np.minimum(counts, 12))[1:]
    return bars(
        x_label, y_label, ["12+" if count == 12 else str(count) for count in range(1, len(heights) + 1)], heights
    )
