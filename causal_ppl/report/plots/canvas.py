"""What the plots share: colours, new axes, and names as plain text."""

import os
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from causal_ppl.data.names import Name

# Okabe and Ito's colours, which colour-blind readers can tell apart. No plot relies on colour alone.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
SHADES = "Blues"
HIDDEN = "#7B5EA7"  # for a hidden cause
INK = "#333333"
FAINT = "#999999"
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
SQUARE, WIDE = (9.0, 8.5), (9.0, 4.0)


class PaperFigure(Figure):
    """Its PDF and PostScript files embed TrueType fonts. Matplotlib's default is Type 3, which journals refuse."""

    def savefig(self, fname: Any, **options: Any) -> None:
        deferred = isinstance(fname, PdfPages)  # It writes its fonts later, under the user's own setting.
        with rc_context({} if deferred else {"pdf.fonttype": 42, "ps.fonttype": 42}):
            super().savefig(fname, **options)


def axes(ax: Axes | None, size: tuple[float, float]) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # Only here, so that a notebook shows the figure and a report needs no display.

    return pyplot.subplots(figsize=size, layout="constrained", FigureClass=PaperFigure)[1]


def inches(ax: Axes) -> tuple[float, float]:
    box = ax.get_window_extent()
    return box.width / ax.figure.dpi, box.height / ax.figure.dpi


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def labels(names: Sequence[Name], most: int = 24) -> dict[Name, str]:
    """Each name on one line. A long one is cut in the middle, or around the place that tells it from the others."""
    texts = {name: "".join(letter if letter.isprintable() else " " for letter in str(name)) for name in names}
    short = {name: text if len(text) <= most else f"{text[: most - 7]}…{text[-6:]}" for name, text in texts.items()}
    for group in _clashes(short):
        differs = len(os.path.commonprefix([texts[name] for name in group]))
        short |= {name: _around(texts[name], differs, most) for name in group}
    for group in _clashes(short):
        short |= {name: f"{short[name]} [{number}]" for number, name in enumerate(group, 1)}
    return short


def _clashes(labels: dict[Name, str]) -> list[list[Name]]:
    sharing = defaultdict(list)
    for name, label in labels.items():
        sharing[label].append(name)
    return [group for group in sharing.values() if len(group) > 1]


def _around(text: str, at: int, most: int) -> str:
    if len(text) <= most:
        return text
    head = most // 3
    start = max(most // 3, at - most // 6)
    stop = start + most - head - 2
    return text[:head] + "…" * (start > head) + text[start:stop] + "…" * (stop < len(text))


def titled(ax: Axes, title: str, note: str = "") -> Axes:
    ax.set_title(f"{title}\n{note}" if note else title, loc="left", fontsize=10, **PLAIN)
    return ax
