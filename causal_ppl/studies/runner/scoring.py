"""A run's metrics: the built-in ones, which its record keeps, and the user's own, from its stored answer."""

import math
from numbers import Real

import networkx as nx
import numpy as np

from causal_ppl.data.knowledge import Evidence
from causal_ppl.errors import UnavailableError
from causal_ppl.results.result import Result
from causal_ppl.studies import metrics
from causal_ppl.studies.runner import fingerprints
from causal_ppl.studies.runner.plan import Metric
from causal_ppl.studies.runner.store import Record


def scores(result: Result, evidence: Evidence, truth: nx.DiGraph) -> Record:
    return {
        "metrics": dict(metrics.evaluate(result, truth, evidence=evidence).items()),
        "calibration": metrics.calibration_bins(result, truth, evidence),
        "scored_by": fingerprints.OF_METRICS,
    }


def is_outdated(record: Record) -> bool:
    return record.get("scored_by") != fingerprints.OF_METRICS


def own_score(metric: Metric, result: Result, truth: nx.DiGraph) -> tuple[float, str | None]:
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
