"""A run's metrics, and the stored runs as a table with a row for each."""

import math
import warnings
from collections.abc import Iterable, Mapping
from numbers import Real
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

from causal_ppl.data.knowledge import Evidence
from causal_ppl.errors import InputError, UnavailableError
from causal_ppl.results.result import Result
from causal_ppl.results.storage.paths import without_paths
from causal_ppl.results.storage.reader import load
from causal_ppl.studies.metrics import METRICS, calibration_bins, evaluate
from causal_ppl.studies.runner import fingerprints
from causal_ppl.studies.runner.runs import TIMES, StudyRun, with_data
from causal_ppl.studies.runner.store import RunRecord, Store
from causal_ppl.studies.runner.study import Metric, Study, name_of


def scores(result: Result, evidence: Evidence, truth: nx.DiGraph) -> RunRecord:
    """The built-in metrics, which a run's record keeps."""
    return {
        "metrics": dict(evaluate(result, truth, evidence=evidence).items()),
        "calibration": calibration_bins(result, truth, evidence),
        "scored_by": fingerprints.OF_METRICS,
    }


def _own_score(metric: Metric, result: Result, truth: nx.DiGraph) -> tuple[float, str | None]:
    """Its value, or NaN and what went wrong. Asking a result for what it cannot know is no fault."""
    try:
        value = metric(result, truth.copy())
    except UnavailableError:
        return math.nan, None
    except Exception as error:  # One slip must not cost a study that keeps nothing on disk.
        return math.nan, f"{type(error).__name__}: {error}"
    if np.ndim(value) or not isinstance(number := np.asarray(value).item(), Real):
        return math.nan, f"it returned a {type(value).__name__}, and not a number"
    return float(number), None


def records(study: Study, keys: Mapping[StudyRun, str], store: Store) -> list[RunRecord]:
    """Read from the store alone, so that a resumed study and an unbroken one cannot differ.

    The user's metrics are worked out every time, so an edited one is never stale.
    """
    found = {run: store.get(key) or {} for run, key in keys.items()}
    answers = {run: path for run, key in keys.items() if "metrics" in found[run] and (path := store.answer(key))}
    outdated = [run for run in answers if found[run].get("scored_by") != fingerprints.OF_METRICS]
    faults: dict[str, str] = {}
    for run, (evidence, truth) in with_data(answers if study.own_metrics else outdated):
        record = found[run]
        result = _answer(answers[run], evidence)
        if record.get("scored_by") != fingerprints.OF_METRICS:
            record |= scores(result, evidence, truth)
            store.put(keys[run], record)
        for name, metric in study.own_metrics.items():
            record["metrics"][name], fault = _own_score(metric, result, truth)
            if fault:
                faults.setdefault(name, f"The metric {name!r} failed on a run of {run.configuration.label!r}: {fault}.")
                record["message"] = f"The metric {name!r} failed: {without_paths(fault)}. {record['message']}".strip()
    for fault in faults.values():
        warnings.warn(f"{fault} It is NaN wherever it failed, and the column message says why.", stacklevel=3)
    return [found[run] | {"answer": f"runs/{answers[run].name}" if run in answers else None} for run in keys]


def _answer(path: Path, evidence: Evidence) -> Result:
    """With the table's rows, which the store lacks and a metric may need."""
    try:
        return load(path, data=evidence)
    except InputError:  # It is of a relation, or of a table that the method made for itself.
        return load(path)


def table(study: Study, runs: Iterable[StudyRun], found: list[RunRecord]) -> pd.DataFrame:
    heads = [{"dataset": run.dataset.title(), "seed": run.seed, "method": run.configuration.label} for run in runs]
    settings = pd.DataFrame([{"generator": name_of(run.dataset.generator)} | run.dataset.options for run in runs])
    settings = settings.map(lambda value: str(value) if isinstance(value, list | tuple) else value)
    texts = pd.DataFrame(found).reindex(columns=["message", "answer"])
    return pd.concat([pd.DataFrame(heads), _outcomes(found, [*METRICS, *study.own_metrics]), settings, texts], axis=1)


def unused(store: Store, keys: Iterable[str]) -> pd.DataFrame:
    """The stored runs that the study no longer asks for, such as those of another version of a method."""
    others = sorted(set(store.keys()) - set(keys))
    found = [store.get(key) or {} for key in others]
    heads = pd.DataFrame(found).reindex(columns=["dataset", "seed", "method", "version", "options"])
    files = pd.Series([f"runs/{key}.json" for key in others], name="record")
    return pd.concat([heads, _outcomes(found, METRICS), files], axis=1).sort_values(["dataset", "method", "seed"])


def _outcomes(found: list[RunRecord], metrics: Iterable[str]) -> pd.DataFrame:
    outcomes = pd.DataFrame(found).reindex(columns=["status", *TIMES, "converged"])
    parts = (
        outcomes[["status", *TIMES]].astype(dict.fromkeys(TIMES, float)),
        pd.DataFrame([record.get("metrics", {}) for record in found], columns=list(metrics), dtype=float),
        outcomes["converged"].astype("boolean"),
    )
    return pd.concat(parts, axis=1)
