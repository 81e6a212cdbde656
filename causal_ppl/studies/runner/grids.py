"""Options in which a list is an axis, as all the settings that they stand for."""

import inspect
import re
from collections.abc import Callable, Mapping
from itertools import product
from typing import Any

from causal_ppl.errors import InputError

# How deep these options' own lists go. Only a list of such values is an axis.
OF_GENERATORS = dict.fromkeys(("layers", "weights", "beta", "exclude"), 1)
OF_METHODS = {"beta": 1, "exclude": 1, "tiers": 2, "forbidden": 2, "required": 2}
_SEQUENCE = re.compile(r"\b(list|tuple|Sequence|Iterable|Collection|ndarray)\b", re.IGNORECASE)


def taking_lists(function: Callable[..., Any]) -> dict[str, int]:
    """Those of a user's options whose default or annotation says that they take a list."""
    found = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if depth := max(_depth(parameter.default), len(_SEQUENCE.findall(str(parameter.annotation))[:1])):
            found[name] = depth
    return found


def points(options: Mapping[str, Any], depths: Mapping[str, int]) -> list[dict[str, Any]]:
    axes = [_axis(key, value, depths) for key, value in options.items()]
    return [dict(zip(options, values, strict=True)) for values in product(*axes)]


def _axis(key: str, value: Any, depths: Mapping[str, int]) -> list[Any]:
    if key in ("prior", "score") and isinstance(value, Mapping) and "type" in value:
        return points(value, depths)
    if not isinstance(value, list | range) or _depth(value) <= depths.get(key, 0):
        return [value]
    if not value:
        raise InputError(f"{key} is an empty list, which leaves nothing to run.")
    return list(value)


def _depth(value: Any) -> int:
    return 1 + max(map(_depth, value), default=0) if isinstance(value, list | tuple | range | set) else 0


def varying(grid: list[dict[str, Any]]) -> list[str]:
    return [key for key in grid[0] if len(grid) > 1 and len({repr(point[key]) for point in grid}) > 1]
