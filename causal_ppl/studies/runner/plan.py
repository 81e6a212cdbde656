"""A study as its file describes it: methods, data sets and seeds, with every key checked."""

import tomllib
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from causal_ppl import methods
from causal_ppl.errors import InputError, one_of, positive, whole
from causal_ppl.evidence.names import listing
from causal_ppl.model.priors import BlockPrior, SparsePrior
from causal_ppl.model.scores import BDeu, BGe, Flexible
from causal_ppl.studies.metrics import OF_METHOD
from causal_ppl.studies.simulate.generators import GENERATORS, Simulated, simulate

REPORTABLE = (*OF_METHOD, "seconds")
_TYPES: dict[str, tuple[Any, ...]] = {"prior": (BlockPrior, SparsePrior), "score": (BGe, BDeu, Flexible)}
_PATHS = ("path", "table", "edges", "matrix", "truth", "classes", "nodes")
_LISTS = ("layers", "weights", "beta", "exclude")  # Their values are lists, so only a list of lists is an axis.


@dataclass(frozen=True)
class Entrant:
    label: str
    method: str | methods.Method
    options: dict[str, Any]


@dataclass(frozen=True)
class Dataset:
    """One point of a grid."""

    name: str
    generator: str
    options: dict[str, Any]
    seeds: tuple[int, ...]
    folder: Path  # where its files' names start from

    def title(self, without: str | None = None) -> str:
        return _title(self.name, {key: value for key, value in self.options.items() if key != without})

    def draw(self, seed: int) -> Simulated:
        paths = {
            key: self.folder / value
            for key, value in self.options.items()
            if key in _PATHS and isinstance(value, str | Path) and self.generator in ("bif", "files")
        }
        with blamed(f"the data set {self.title()!r}"):
            return simulate(self.generator, seed=seed, **(self.options | paths))


@dataclass(frozen=True)
class Study:
    entrants: list[Entrant]
    datasets: list[Dataset]
    timeout: float | None
    metrics: list[str] | None  # None leaves the choice to the report
    reference: str  # the label from which paired differences are taken


@contextmanager
def blamed(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"In {place}: {error}") from error


def read_study(study: str | Path | Mapping[str, Any]) -> Study:
    """From a TOML file, or from a dict with the same keys. Files are named from the study file's folder."""
    if isinstance(study, Mapping):
        return _study(study, Path.cwd())
    if not isinstance(study, str | Path):
        raise InputError(f"A study is the path of a TOML file or a dict, not a {type(study).__name__}.")
    try:
        spec = tomllib.loads(Path(study).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the study file {str(study)!r}: {error}") from error
    return _study(spec, Path(study).resolve().parent)


def _study(spec: Mapping[str, Any], folder: Path) -> Study:
    for key in spec:
        one_of("A study's key", key, ("methods", "datasets", "seeds", "timeout", "metrics", "reference"))
    entries = [entry if isinstance(entry, Mapping) else {"name": entry} for entry in _list(spec, "methods")]
    names = [_name(entry.get("name")) for entry in entries]
    entrants = [_entrant(dict(entry), names) for entry in entries]
    seeds = _seeds(spec.get("seeds", 10))
    datasets = [dataset for entry in _list(spec, "datasets") for dataset in _grid(entry, seeds, folder)]
    labels = [entrant.label for entrant in entrants]
    _distinct(labels, "methods", "Give each a label of its own.")
    _distinct([dataset.title() for dataset in datasets], "data sets", "Remove the repeat, or give each a name.")
    return Study(
        entrants,
        datasets,
        None if spec.get("timeout") is None else positive("timeout", spec["timeout"]),
        [one_of("A metric", name, REPORTABLE) for name in _list(spec, "metrics")] if "metrics" in spec else None,
        one_of("reference", spec.get("reference", labels[0]), labels),
    )


def _list(spec: Mapping[str, Any], key: str) -> list[Any]:
    if not isinstance(value := spec.get(key), list | tuple) or not value:
        hint = " In a study file, start each with [[datasets]]." if key == "datasets" else ""
        raise InputError(f"A study's {key} must be a list with at least one entry, not {value!r}.{hint}")
    return list(value)


def _distinct(values: Collection[Any], what: str, remedy: str) -> None:
    if repeated := [value for value, count in Counter(values).items() if count > 1]:
        raise InputError(f"The study's {what} hold {listing(repeated)} more than once. {remedy}")


def _seeds(seeds: Any) -> tuple[int, ...]:
    if not isinstance(seeds, list | tuple | range) or not seeds:
        return tuple(range(whole("seeds", seeds)))
    found = tuple(whole("A seed", seed, 0) for seed in seeds)
    _distinct(found, "seeds", "Remove the repeat.")
    return found


def _title(name: str, options: Mapping[str, Any]) -> str:
    return " ".join([name, *(f"{key}={value}" for key, value in options.items())])


def _name(method: Any) -> str:
    if not (isinstance(method, str) or callable(method)):
        raise InputError(f'Each method is a name, a function, or a table such as {{name = "pc"}}, not {method!r}.')
    return method if isinstance(method, str) else getattr(method, "__name__", type(method).__name__)


def _entrant(entry: dict[str, Any], names: list[str]) -> Entrant:
    method, label, nested = entry.pop("name"), entry.pop("label", None), entry.pop("options", {})
    name, function = _name(method), methods.find(method)
    with blamed(f"the method {label or name!r}"):
        if not isinstance(nested, Mapping) or set(nested) & set(entry):
            raise InputError(f"options must be a table that repeats no other key, not {nested!r}.")
        options = {key: _built(key, value) for key, value in (entry | dict(nested)).items()}
        if "seed" in options:
            raise InputError("A run's seed comes from the study's seeds, so a method takes none.")
        methods.check_options(name, function, options)
    if label is None:
        label = name if names.count(name) == 1 else _title(name, options)
    return Entrant(str(label), method, options)


def _built(option: str, value: Any) -> Any:
    """A prior or a score, from a table such as {type = "SparsePrior"}."""
    if option not in _TYPES or not isinstance(value, Mapping):
        return value
    types, fields = {kind.__name__: kind for kind in _TYPES[option]}, dict(value)
    kind = types[one_of(f"The {option}'s type", fields.pop("type", None), types)]
    for field in fields:
        one_of(f"A key of {kind.__name__}", field, kind.__dataclass_fields__)
    return kind(**fields)


def _grid(entry: Any, seeds: tuple[int, ...], folder: Path) -> Iterator[Dataset]:
    if not isinstance(entry, Mapping):
        raise InputError(f'Each data set is a table such as {{generator = "erdos_renyi"}}, not {entry!r}.')
    options = dict(entry)
    generator = one_of("A data set's generator", options.pop("generator", None), GENERATORS)
    name, seeds = str(options.pop("name", generator)), _seeds(options.pop("seeds", seeds))
    if "seed" in options:
        raise InputError("A data set takes seeds, a count or a list, and no single seed.")
    for values in product(*(_axis(key, value) for key, value in options.items())):
        yield Dataset(name, generator, dict(zip(options, values, strict=True)), seeds, folder)


def _axis(key: str, value: Any) -> list[Any]:
    if not isinstance(value, list | range) or (key in _LISTS and not any(isinstance(v, list | tuple) for v in value)):
        return [value]
    if not value:
        raise InputError(f"A data set's {key} is an empty list, which leaves nothing to run.")
    return list(value)
