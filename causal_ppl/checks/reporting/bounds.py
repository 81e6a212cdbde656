"""Round bounds that set some values apart from the rest, and say next to nothing of any one value."""

import math

import numpy as np


def separating(values: np.ndarray, marked: np.ndarray) -> tuple[str, ...]:
    """pandas' tests for the marked values, or none unless all of those lie beyond the rest."""
    if marked.all():
        return ()
    low = values[~marked].min()
    high = values[~marked].max()
    below = values[values < low]
    above = values[values > high]
    if len(below) + len(above) < marked.sum():
        return ()
    tests = [f"lt({plain_number(-_roundest(-low, -below.max()))})"] if len(below) else []
    tests += [f"gt({plain_number(_roundest(high, above.min()))})"] if len(above) else []
    return tuple(tests)


def plain_number(value: float) -> float:
    """As it is best written in code."""
    return int(value) if value.is_integer() and abs(value) < 1e15 else float(value)


def _roundest(low: float, high: float) -> float:
    """The first multiple of the largest power of ten that has one between the two, and not close to either."""
    margin = high / 100 - low / 100
    power = math.ceil(math.log10(max(abs(low), abs(high))))
    while True:
        multiple = math.ceil((low + margin) / 10.0**power)
        if (bound := float(f"{multiple}e{power}")) <= high - margin:
            return bound
        power -= 1
