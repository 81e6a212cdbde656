"""What the plots share: colours, new axes, and names as plain text."""

from typing import Any

from matplotlib.axes import Axes

# Okabe and Ito's colours, which colour-blind readers can tell apart. No plot relies on colour alone.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
SHADES, INK, FAINT = "Blues", "#333333", "#999999"
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
SQUARE, WIDE = (9.0, 8.5), (9.0, 4.0)


def axes(ax: Axes | None, size: tuple[float, float]) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # Only here, so that a notebook shows the figure and a report needs no display.

    return pyplot.subplots(figsize=size, layout="constrained")[1]


def inches(ax: Axes) -> tuple[float, float]:
    box = ax.get_window_extent()
    return box.width / ax.figure.dpi, box.height / ax.figure.dpi


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def label(name: object, most: int = 24) -> str:
    """A name on one line, with its middle cut out if it is long: names often differ only at the end."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    return text if len(text) <= most else f"{text[: most - 7]}…{text[-6:]}"


def titled(ax: Axes, title: str, note: str = "") -> Axes:
    ax.set_title(f"{title}\n{note}" if note else title, loc="left", fontsize=10, **PLAIN)
    return ax
