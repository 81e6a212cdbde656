"""What a check saw, as small plots in plain JSON values. They hold counts and means of bins, and never a row."""

import math
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np

Panel = dict[str, Any]
MOST_PANELS = 3
_BINS, _LEAST_IN_BIN = 20, 4


def seen(panels: Iterable[Panel], **more: Any) -> dict[str, Any]:
    return {"panels": list(islice(panels, MOST_PANELS)), **more}


def _short(values: Iterable[float]) -> list[float]:
    return [float(f"{value:.6g}") for value in values]


def histogram(label: str, values: np.ndarray, marked: np.ndarray | None = None, note: str = "") -> Panel:
    """Counts in bins of a round width, so that no edge gives a cell away. The `marked` cells are counted apart."""
    marked = np.zeros(len(values), bool) if marked is None else marked
    present = ~np.isnan(values)
    low, high = float(values[present].min()), float(values[present].max())
    rough = max(high / 30 - low / 30, 1e-5 * max(abs(low), abs(high)), 1e-300)
    power = 10.0 ** math.floor(math.log10(rough))
    width = next(step * power for step in (1, 2, 5, 10) if step * power >= rough or step == 10)
    bins = np.round(values[present] / width).astype(int)
    counts = [np.bincount(bins - bins.min(), chosen[present]).astype(int).tolist() for chosen in (~marked, marked)]
    edges = _short((np.arange(bins.min(), bins.max() + 2) - 0.5) * width)
    return {
        "kind": "histogram",
        "x": label,
        "y": "rows",
        "edges": edges,
        "counts": counts[0],
        "marked": counts[1],
        "note": note,
    }


def means(x_label: str, y_label: str, x: np.ndarray, y: np.ndarray) -> Panel:
    """The mean of `y` in bins of `x` with equal counts, and its standard error. `y` is in standard deviations."""
    y = (y - y.mean()) / (y.std() or 1)
    bins = np.array_split(np.argsort(x, kind="stable"), int(np.clip(len(x) // (2 * _LEAST_IN_BIN), 2, _BINS)))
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
