"""Options in which a list is an axis, as all the settings that they stand for."""

import inspect
from collections.abc import Callable, Mapping
from itertools import product
from typing import Any

from causal_ppl.errors import InputError

# How deep these options' own lists go. Only a list of such values is an axis.
OF_GENERATORS = dict.fromkeys(("layers", "weights", "beta", "exclude"), 1)
OF_METHODS = {"exclude": 1, "roots": 1, "tiers": 2, "forbidden": 2, "required": 2, "beliefs": 2}
_OF_PRIORS = {"beta": 1}
_SINGLE = (inspect.Parameter.empty, int, float, str, bool, "int", "float", "str", "bool")  # annotations


def nested(entry: dict[str, Any], key: str) -> dict[str, Any]:
    """Take a table of further options out of an entry."""
    table = entry.pop(key, {})
    if not isinstance(table, Mapping) or set(table) & set(entry):
        raise InputError(f"{key} must be a table that repeats no other key, not {table!r}.")
    return dict(table)


def of_user(function: Callable[..., Any], entry: dict[str, Any], usual: Mapping[str, int]) -> list[dict[str, Any]]:
    """A list is an axis under `grid`, and one value under `options`. Anywhere else the parameter's default decides."""
    axes = nested(entry, "grid")
    if not all(isinstance(axis, list | range) for axis in axes.values()):
        raise InputError(f"Each axis in grid must be a list, unlike those of {axes!r}.")
    entry |= axes
    fixed = nested(entry, "options")
    depths = dict(usual) | dict.fromkeys(axes, 0)
    for name, parameter in inspect.signature(function).parameters.items():
        if name not in axes and isinstance(entry.get(name), list | range):
            depths[name] = _depth_of_one_value(parameter, entry[name], usual)
    return [point | fixed for point in points(entry, depths)]


def _depth_of_one_value(parameter: inspect.Parameter, given: Any, usual: Mapping[str, int]) -> int:
    name, default = parameter.name, parameter.default
    single = parameter.annotation in _SINGLE
    if single and isinstance(default, str | int | float):
        return 0
    if name in usual:
        return usual[name]
    if _depth(default) and (default or _depth(given) == 1):  # An empty default does not show how deep it may go.
        return _depth(default)
    if single and default is parameter.empty:
        return 0
    raise InputError(
        f"The list {name} could be one value or an axis of the grid. Write options = {{{name} = [...]}} to pass it"
        f" whole, or grid = {{{name} = [...]}} to run each of its values."
    )


def points(options: Mapping[str, Any], depths: Mapping[str, int]) -> list[dict[str, Any]]:
    axes = [_axis(key, value, depths) for key, value in options.items()]
    return [dict(zip(options, values, strict=True)) for values in product(*axes)]


def _axis(key: str, value: Any, depths: Mapping[str, int]) -> list[Any]:
    if key in ("prior", "score") and isinstance(value, Mapping) and "type" in value:
        return points(value, _OF_PRIORS)
    if not isinstance(value, list | range) or _depth(value) <= depths.get(key, 0):
        return [value]
    if not value:
        raise InputError(f"{key} is an empty list, which leaves nothing to run.")
    return list(value)


def _depth(value: Any) -> int:
    return 1 + max(map(_depth, value), default=0) if isinstance(value, list | tuple | range | set) else 0


def varying(grid: list[dict[str, Any]]) -> list[str]:
    return [key for key in grid[0] if len({repr(point[key]) for point in grid}) > 1]
