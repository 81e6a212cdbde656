"""A study's methods, each with one setting of its options."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from causal_ppl import methods
from causal_ppl.errors import InputError, blamed, one_of, positive, whole
from causal_ppl.model.priors import BlockPrior, SparsePrior
from causal_ppl.model.scores import BDeu, BGe, Flexible
from causal_ppl.results.storage.paths import FileNumbers
from causal_ppl.studies.runner import grids

_TYPES: dict[str, tuple[Any, ...]] = {"prior": (BlockPrior, SparsePrior), "score": (BGe, BDeu, Flexible)}
# What an option must be for any of our methods. A method that asks more of it refuses its runs.
_NUMBERS: dict[str, Callable[[str, Any], object]] = {
    **dict.fromkeys(("chains", "draws", "iterations", "temperatures", "resamples", "rows", "rank"), whole),
    "bootstrap": partial(whole, least=2),
    **dict.fromkeys(("restarts", "edges"), partial(whole, least=0)),
    **dict.fromkeys(("penalty", "alpha", "max_seconds"), positive),
    **dict.fromkeys(("l1", "threshold", "ridge"), partial(positive, zero=True)),
}


@dataclass(frozen=True)
class Entrant:
    label: str
    method: str | methods.Method
    options: dict[str, Any]


def title(name: str, options: Mapping[str, Any]) -> str:
    return " ".join(
        [name, *(f"{key}={name_of(value) if callable(value) else value}" for key, value in options.items())]
    )


def name_of(function: Any) -> str:
    return function if isinstance(function, str) else getattr(function, "__name__", type(function).__name__)


def read(listed: list[Any]) -> list[Entrant]:
    entries = [dict(entry) if isinstance(entry, Mapping) else {"name": entry} for entry in listed]
    for method in (entry.get("name") for entry in entries):
        if not (isinstance(method, str) or callable(method)):
            raise InputError(f'Each method is a name, a function, or a table such as {{name = "pc"}}, not {method!r}.')
    names = [name_of(entry["name"]) for entry in entries]
    files = FileNumbers()
    return [entrant for entry in entries for entrant in _grid(entry, names, files)]


def _grid(entry: dict[str, Any], names: list[str], files: FileNumbers) -> Iterator[Entrant]:
    method, label, nested = entry.pop("name"), entry.pop("label", None), entry.pop("options", {})
    name = name_of(method)
    with blamed(f"the method {label or name!r}"):
        if not isinstance(nested, Mapping) or set(nested) & set(entry):
            raise InputError(f"options must be a table that repeats no other key, not {nested!r}.")
        if methods.is_ours(method):
            grid = grids.points(entry | dict(nested), grids.OF_METHODS)
        else:
            grid = [point | dict(nested) for point in grids.of_user(methods.find(method), entry, grids.OF_METHODS)]
        grid = [_checked(method, point) for point in grid]
    axes = grids.varying(grid)
    for options in grid:
        shown = options if label is None and names.count(name) > 1 else {key: options[key] for key in axes}
        yield Entrant(title(name if label is None else str(label), files.shown(shown)), method, options)


def _checked(method: str | methods.Method, given: dict[str, Any]) -> dict[str, Any]:
    options = {key: _built(key, value) for key, value in given.items()}
    if "seed" in options:
        raise InputError("A run's seed comes from the study's seeds, so a method takes none.")
    methods.check_options(name_of(method), methods.find(method), options)
    for key, value in options.items() if methods.is_ours(method) else ():
        if key in _NUMBERS and value is not None:
            _NUMBERS[key](key, value)
        if key in _TYPES and not isinstance(value, (*_TYPES[key], type(None))):
            raise InputError(f'{key} is a table such as {{type = "{_TYPES[key][0].__name__}"}}, not {value!r}.')
    return options


def _built(option: str, value: Any) -> Any:
    """A prior or a score, from a table such as {type = "SparsePrior"}."""
    if option not in _TYPES or not isinstance(value, Mapping):
        return value
    types, fields = {kind.__name__: kind for kind in _TYPES[option]}, dict(value)
    kind = types[one_of(f"The {option}'s type", fields.pop("type", None), types)]
    for field in fields:
        one_of(f"A key of {kind.__name__}", field, kind.__dataclass_fields__)
    return kind(**fields)
