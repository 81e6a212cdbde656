"""A study as its file describes it: methods, data sets and seeds, with every key checked."""

import inspect
import tomllib
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import networkx as nx

from causal_ppl.data.names import listing
from causal_ppl.errors import InputError, blamed, one_of, positive, whole
from causal_ppl.results.result import Result
from causal_ppl.results.storage.paths import FileNumbers
from causal_ppl.studies.metrics import METRICS, OF_METHOD
from causal_ppl.studies.runner import entrants, grids
from causal_ppl.studies.runner.entrants import Entrant, name_of, title
from causal_ppl.studies.simulate.generators import GENERATORS, Generator, Simulated, simulate

Metric = Callable[[Result, nx.DiGraph], float]
REPORTABLE = (*OF_METHOD, "seconds")
_PATHS = ("path", "table", "edges", "matrix", "truth", "classes", "nodes")
_COLUMNS = (
    *("dataset", "seed", "method", "status", "seconds", "compile_seconds", "import_seconds", *METRICS),
    *("converged", "generator", "message", "answer"),
)


@dataclass(frozen=True, eq=False)
class Dataset:
    """One point of a grid."""

    name: str
    generator: str | Generator
    arguments: dict[str, Any]  # of the generator
    options: dict[str, Any]  # the same as they are shown, with a number for each file
    seeds: tuple[int, ...]

    @property
    def generator_name(self) -> str:
        return name_of(self.generator)

    def title(self, without: str | None = None) -> str:
        return title(self.name, {key: value for key, value in self.options.items() if key != without})

    def draw(self, seed: int) -> Simulated:
        with blamed(f"the data set {self.title()!r}"):
            return simulate(self.generator, seed=seed, **self.arguments)


@dataclass(frozen=True)
class Study:
    entrants: list[Entrant]
    datasets: list[Dataset]
    timeout: float | None
    metrics: list[str] | None  # None leaves the choice to the report
    own_metrics: dict[str, Metric]
    reference: str  # the label from which paired differences are taken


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
    methods = entrants.read(_list(spec, "methods"))
    files = FileNumbers()
    seeds = _seeds(spec.get("seeds", 10))
    datasets = [dataset for entry in _list(spec, "datasets") for dataset in _grid(entry, seeds, folder, files)]
    labels = [entrant.label for entrant in methods]
    _distinct(labels, "methods", "Give each a label of its own. A list among the options is a grid axis.")
    _distinct([dataset.title() for dataset in datasets], "data sets", "Remove the repeat, or give each a name.")
    metrics = _list(spec, "metrics") if "metrics" in spec else []
    names = [name_of(metric) if callable(metric) else one_of("A metric", metric, REPORTABLE) for metric in metrics]
    own = [metric for metric in metrics if callable(metric)]
    _check_own_metrics(own, {key for dataset in datasets for key in dataset.options})
    return Study(
        methods,
        datasets,
        None if spec.get("timeout") is None else positive("timeout", spec["timeout"]),
        names or None,
        {name_of(metric): metric for metric in own},
        one_of("reference", spec.get("reference", labels[0]), labels),
    )


def _check_own_metrics(metrics: list[Metric], options: set[str]) -> None:
    _distinct([name_of(metric) for metric in metrics], "metrics", "Give each function a __name__ of its own.")
    for metric in metrics:
        if not (name := name_of(metric)).isidentifier() or name in (*_COLUMNS, *options, "runs", "calibration"):
            raise InputError(
                f"A metric's name is its column in runs.csv, and {name!r} is taken or cannot be one. Define the"
                " function with def, under another name."
            )
        try:
            inspect.signature(metric).bind("result", "truth")
        except TypeError as error:
            raise InputError(f"A metric is called as f(result, truth), and {name!r} cannot be: {error}.") from error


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


def _grid(entry: Any, seeds: tuple[int, ...], folder: Path, files: FileNumbers) -> Iterator[Dataset]:
    if not isinstance(entry, Mapping):
        raise InputError(f'Each data set is a table such as {{generator = "erdos_renyi"}}, not {entry!r}.')
    options = dict(entry)
    if not callable(generator := options.pop("generator", None)):
        one_of("A data set's generator", generator, GENERATORS)
    name, seeds = str(options.pop("name", name_of(generator))), _seeds(options.pop("seeds", seeds))
    if "seed" in options:
        raise InputError("A data set takes seeds, a count or a list, and no single seed.")
    if taken := [key for key in options if key in _COLUMNS]:
        raise InputError(
            f"A data set's options are columns of runs.csv, which has {listing(taken)} already. Rename it."
        )
    with blamed(f"the data set {name!r}"):
        grid = (
            grids.of_user(generator, options, {}) if callable(generator) else grids.points(options, grids.OF_GENERATORS)
        )
    for point in grid:
        arguments = point | _located(point, folder) if generator in ("bif", "files") else point
        yield Dataset(name, generator, arguments, files.shown(arguments), seeds)


def _located(options: dict[str, Any], folder: Path) -> dict[str, Path]:
    return {key: folder / value for key, value in options.items() if key in _PATHS and isinstance(value, str | Path)}
