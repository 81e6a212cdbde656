"""The marks of a partial ancestral graph, which allows for hidden common causes.

A result keeps them in its details as [one end, mark, the other end]. An arrowhead says that its end is no cause of the
other, a tail that it is one, and a circle that the data leave this open.
"""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

KEY = "marks"
HIDDEN = "<->"
_TURNED = str.maketrans("<>", "><")


def turned(mark: str) -> str:
    return mark[::-1].translate(_TURNED)


def matrix(names: Sequence[Hashable], listed: list[Any]) -> np.ndarray:
    """[d, d] each pair's mark as read from the row to the column, or None."""
    found = np.full((len(names),) * 2, None)
    position = {name: at for at, name in enumerate(names)}
    for first, mark, second in listed:
        found[position[first], position[second]] = mark
        found[position[second], position[first]] = turned(mark)
    return found
