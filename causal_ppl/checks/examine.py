"""Every check, on one table and the graph that was found for it.

The order matters. Each check sets aside what it has explained, so that one cause gives one finding.
"""

import numpy as np

from causal_ppl.checks import curves, drift, missing_codes, outliers, piles, repeats, size, skew, sums
from causal_ppl.checks.finding import Finding
from causal_ppl.checks.sample import Sample
from causal_ppl.data.table.table import Table


def examine(table: Table, graph: np.ndarray, score: str, method: str) -> tuple[Finding, ...]:
    """`graph` is a summary DAG as [cause, effect]. `score` and `method` name what found it."""
    found, sample = repeats.check(Sample.of(table, graph, score, method))
    too_few = size.for_columns(sample)
    found += too_few or size.for_levels(sample)
    of_numbers = score != "BDeu"
    for check in (missing_codes.check, *([piles.check, outliers.check] if of_numbers else []), drift.check):
        more, sample = check(sample)
        found += more
    if of_numbers and not too_few:
        lowest = np.fmin.reduce(sample.values, axis=0)  # A transform takes every row, and not only those looked at.
        more, sample = sums.check(sample.thinned())
        found += more + _shapes(sample, lowest)
    return tuple(found)


def _shapes(sample: Sample, lowest: np.ndarray) -> list[Finding]:
    """Skew and curves. Either makes the other, so logs are tried first, and what they leave is reported."""
    curved = curves.find(sample)
    skewed = skew.find(sample, curved)
    found, labels = [], {}
    if logs := skew.logs(sample, skewed, lowest):
        logged = sample.changed(logs)
        still_curved = curves.find(logged)
        fanning = any(skew.fans_out(sample, node) for node in logs)
        # Logs would bend the straight lines out of a skewed cause. Flexible needs them only for a growing spread.
        if fanning or (sample.score != "Flexible" and len(still_curved) <= len(curved)):
            found.append(skew.of_columns(sample, list(logs), lowest))
            labels = {node: f"log {sample.label(node)}" for node in logs}
            sample, curved = logged, still_curved
            skewed = skew.find(sample.without(list(logs)), curved)
    if sample.score == "Flexible":
        return found
    if curved:
        found.append(curves.finding(sample, curved, labels))
    bent = {node for curve in curved for node in (curve.node, curve.other)}
    if skewed := {node: fit for node, fit in skewed.items() if node not in bent}:
        found.append(skew.of_noise(sample, skewed))
    return found
