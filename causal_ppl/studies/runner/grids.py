"""Options in which a list is an axis, as all the settings that they stand for."""

import inspect
import re
import warnings
from collections.abc import Callable, Mapping
from itertools import accumulate, product
from typing import Any

from causal_ppl.errors import InputError

# How deep these options' own lists go. Only a list of such values is an axis.
OF_GENERATORS = dict.fromkeys(("layers", "weights", "beta", "exclude"), 1)
OF_METHODS = {"beta": 1, "exclude": 1, "roots": 1, "tiers": 2, "forbidden": 2, "required": 2}
_SEQUENCE = re.compile(r"\b(list|tuple|Sequence|Iterable|Collection|ndarray)\b", re.IGNORECASE)


def of_user(function: Callable[..., Any], options: Mapping[str, Any], usual: Mapping[str, int]) -> list[dict[str, Any]]:
    """A user's function says which options take lists by their defaults and annotations."""
    depths = dict(usual) | {name: 1 for name, value in options.items() if isinstance(value, list) and not value}
    for name, parameter in inspect.signature(function).parameters.items():
        annotation, default = str(parameter.annotation), parameter.default
        nesting = max(accumulate((sign == "[") - (sign == "]") for sign in annotation), default=0)
        if depth := max(_depth(default), max(nesting, 1) * bool(_SEQUENCE.search(annotation))):
            depths[name] = depth
        elif isinstance(default, str | int | float):
            depths[name] = 0
        elif (
            default is None
            and parameter.annotation is parameter.empty
            and name not in depths
            and isinstance(options.get(name), list)
        ):
            warnings.warn(
                f"Each value in the list {name} is run on its own. Annotate that parameter to end this warning: as a"
                " list if the list is one value, and otherwise as what it holds.",
                stacklevel=2,
            )
    return points(options, depths)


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
    return [key for key in grid[0] if len({repr(point[key]) for point in grid}) > 1]
