"""A column that is a linear function of its neighbours in the graph, but for rounding."""

from typing import NamedTuple

import numpy as np

from causal_ppl.checks.reporting import panels, remedies
from causal_ppl.checks.reporting.finding import Finding, few
from causal_ppl.checks.residuals import regress
from causal_ppl.checks.sample import Sample
from causal_ppl.data.names import listing
from causal_ppl.data.table.observations import BINARY, CONTINUOUS, ORDINAL

# Shares of the column's variance that are left. A strong ordinary link can leave less than either of the last two,
# so they also ask for residuals within the rounding, or for the weights of a plain sum or mean.
_EXACT, _ROUNDED, _PLAIN = 1e-22, 2e-3, 1e-4


class Sum(NamedTuple):
    total: int
    parts: list[int]
    adds: bool  # whether every weight is positive


def check(sample: Sample) -> tuple[list[Finding], Sample]:
    """Also the sample without the totals."""
    numbers = set(sample.nodes(CONTINUOUS, ORDINAL, BINARY))
    found = [one for node in sample.nodes(CONTINUOUS, ORDINAL) if (one := _as_sum(sample, node, numbers))]
    sums: list[Sum] = []
    # Each part is also a function of the total, so the plainest reading of a relation goes first.
    for one in sorted(found, key=lambda one: (not one.adds, -one.total)):
        if not any(earlier.total in one.parts for earlier in sums):
            sums.append(one)
    if not sums:
        return [], sample
    said = [f"{sample.table.names[one.total]!r} from {listing(sample.names(one.parts))}" for one in sums]
    finding = (
        f"A column can be worked out almost exactly from others: {few(said)}. That is arithmetic and not cause, and"
        " it distorts the edges around them."
    )
    totals = [one.total for one in sums]
    remedy = remedies.remedy("Leave out what was worked out:", options=[remedies.exclude(sample, totals)])
    drawn = (
        panels.histogram(
            f"{sample.label(one.total)} less the sum, in standard deviations", fit.residuals / fit.outcome.std()
        )
        for one in sums
        if (fit := regress(sample, one.total, one.parts))
    )
    names = sample.names(sorted({node for one in sums for node in (one.total, *one.parts)}))
    return [Finding("near-exact sums", names, finding, remedy, panels.seen(drawn))], sample.without(totals)


def _as_sum(sample: Sample, node: int, numbers: set[int]) -> Sum | None:
    others = [other for other in sorted(sample.parents(node) + sample.children(node)) if other in numbers]
    fit = regress(sample, node, others) if others else None
    if fit is None or (noise := fit.residuals @ fit.residuals / fit.freedom) > _ROUNDED * fit.outcome.var():
        return None
    left = noise / fit.outcome.var()
    needed = fit.weights**2 * fit.design.var(axis=0) > max(4 * noise, _EXACT * fit.outcome.var())
    if not (parts := np.array(others)[needed].tolist()):
        return None
    reach = np.fmax.reduce(np.abs([sample.own(node), *sample.values[:, parts].T]), axis=1)
    steps = np.array([_step(sample, each) for each in (node, *parts)]) / reach
    rounding = (steps[0] ** 2 + ((fit.weights[needed] * steps[1:]) ** 2).sum()) / 12
    sizes = np.abs(fit.weights[needed]) * reach[0] / reach[1:]
    plain = len(parts) > 1 and any(np.allclose(sizes, size, rtol=0.005, atol=0) for size in (1, 1 / len(parts)))
    if left < _EXACT or noise < 2 * rounding or (plain and left < _PLAIN):
        return Sum(node, parts, bool((fit.weights[needed] > 0).all()))
    return None


def _step(sample: Sample, node: int) -> float:
    """The last decimal place that the column uses, on the scale on which it is modelled. A level is exact."""
    column = sample.table.columns[node]
    values = sample.values[:, node]
    values = sample.recorded(node, values[~np.isnan(values)][:200]) if not column.discrete else np.array([])
    if len(np.unique(values)) < 10 or np.abs(values).max() > 1e12:
        return 0.0
    places = next((places for places in range(13) if (np.round(values, places) == values).all()), np.inf)
    return 10.0**-places * (np.sqrt(np.mean(1 / np.maximum(values, 1e-12) ** 2)) if column.transform else 1)
