"""Every check, on one table and the graph that was found for it.

The order matters. Each check sets aside what it has explained, so that one cause gives one finding.
"""

import numpy as np

from causal_ppl.checks import (
    autocorrelation,
    collinearity,
    duplicates,
    missing_codes,
    nonlinearity,
    outliers,
    point_masses,
    sample_size,
    skewness,
)
from causal_ppl.checks.reporting.finding import Finding
from causal_ppl.checks.sample import Sample
from causal_ppl.data.table.table import Table
from causal_ppl.model.scores.interface import Score


def run_checks(table: Table, graph: np.ndarray, score: Score, method: str) -> tuple[Finding, ...]:
    """`graph` is a summary DAG as [cause, effect], which `method` found with `score`."""
    found, sample = duplicates.check(Sample.of(table, graph, score, method))
    too_few = sample_size.for_columns(sample)
    found += too_few or sample_size.for_levels(sample)
    of_numbers = [point_masses.check, outliers.check] if score.numeric else []
    for check in (missing_codes.check, *of_numbers, autocorrelation.check):
        more, sample = check(sample)
        found += more
    if score.numeric and not too_few:
        lowest = np.fmin.reduce(sample.values, axis=0)  # A transform takes every row, and not only those looked at.
        more, sample = collinearity.check(sample.thinned())
        found += more + _shapes(sample, lowest)
    return tuple(found)


def _shapes(sample: Sample, lowest: np.ndarray) -> list[Finding]:
    """Skew and curves. Either makes the other, so logs are tried first, and what they leave is reported."""
    curved = nonlinearity.find(sample)
    skewed = skewness.find(sample, curved)
    found = []
    labels = {}
    if logs := skewness.logs(sample, skewed, lowest):
        logged = sample.changed(logs)
        still_curved = nonlinearity.find(logged)
        fanning = any(skewness.fans_out(sample, node) for node in logs)
        # Logs bend the straight lines out of a skewed cause. Beside curves, only a growing spread needs them.
        if fanning or (not sample.score.flexible and len(still_curved) <= len(curved)):
            found.append(skewness.of_columns(sample, list(logs), lowest))
            labels = {node: f"log {sample.label(node)}" for node in logs}
            sample, curved = logged, still_curved
            skewed = skewness.find(sample.without(list(logs)), curved)
    if sample.score.flexible:
        return found
    if curved:
        found.append(nonlinearity.finding(sample, curved, labels))
    bent = {node for curve in curved for node in (curve.node, curve.other)}
    if skewed := {node: fit for node, fit in skewed.items() if node not in bent}:
        found.append(skewness.of_noise(sample, skewed))
    return found
