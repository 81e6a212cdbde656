"""A column that is a sum or a product of its neighbours in the graph, but for rounding."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from causal_ppl.checks.reporting import panels, remedies
from causal_ppl.checks.reporting.finding import Finding, few
from causal_ppl.checks.residuals import regress
from causal_ppl.checks.sample import Sample
from causal_ppl.data.names import listing
from causal_ppl.data.table.observations import BINARY, CONTINUOUS, ORDINAL

CHECK = "near-exact sums"
# Shares of the column's variance that are left. A strong ordinary link can leave less than either of the last two,
# so they also ask for residuals within the rounding, or for the weights of a plain sum or mean.
_EXACT, _ROUNDED, _PLAIN = 1e-22, 2e-3, 1e-4


class Formula(NamedTuple):
    members: list[int]  # the one that was likeliest worked out from the others is last
    are_shares: bool  # whether they add up to a constant
    is_settled: bool  # whether rounding or signs single out the last. A sum of two may as well be a difference.


def find(sample: Sample) -> list[Formula]:
    """Sums and differences; then products and ratios, which are sums of logs."""
    found: list[Formula] = []
    for scaled in (sample, _in_logs(sample)):
        numbers = set(scaled.nodes(CONTINUOUS, ORDINAL, BINARY))
        formulas = [one for node in scaled.nodes(CONTINUOUS, ORDINAL) if (one := _as_sum(scaled, node, numbers))]
        for one in sorted(formulas, key=lambda one: (len(one.members), -one.members[-1])):
            if not any(earlier.members[-1] in one.members for earlier in found):
                found.append(one)
    return found


def _in_logs(sample: Sample) -> Sample:
    columns = list(sample.table.columns)
    nodes = [node for node in sample.nodes(CONTINUOUS) if not columns[node].transform]
    nodes = [node for node in nodes if np.fmin.reduce(sample.values[:, node]) > 0]
    for node in nodes:
        columns[node] = columns[node]._replace(transform="log")
    logged = sample.changed({node: np.log(sample.values[:, node]) for node in nodes})
    logged = replace(logged, table=sample.table.with_cells(sample.table.cells, columns))
    return logged.without([node for node in sample.nodes() if not columns[node].transform])


def check(sample: Sample) -> tuple[list[Finding], Sample]:
    """Also the sample without one column of each formula."""
    formulas = find(sample)
    found = [_of_shares(sample, one.members) for one in formulas if one.are_shares]
    if worked_out := [one.members for one in formulas if not one.are_shares]:
        found.append(_of_formulas(sample, worked_out))
    return found, sample.without([one.members[-1] for one in formulas])


def _of_formulas(sample: Sample, formulas: list[list[int]]) -> Finding:
    said = [f"{sample.table.names[last]!r} from {listing(sample.names(others))}" for *others, last in formulas]
    text = (
        f"A column can be worked out almost exactly from others: {few(said)}. That is arithmetic, so the data cannot"
        " tell which of them comes first."
    )
    left_out = remedies.exclude(sample, [members[-1] for members in formulas])
    remedy = remedies.remedy("Leave out what was worked out:", options=[left_out])
    names = sample.names(sorted({node for members in formulas for node in members}))
    return Finding(CHECK, names, text, remedy, panels.seen([]), doubted=tuple(map(tuple, formulas)))


def _of_shares(sample: Sample, members: list[int]) -> Finding:
    names = sample.names(sorted(members))
    text = (
        f"The columns {listing(names)} are shares of one total. If one rises the others fall, which is arithmetic and"
        " not cause."
    )
    remedy = "Give the amounts in place of their shares, if you have them. Leaving one share out does not help."
    return Finding(CHECK, names, text, remedy, panels.seen([]), doubted=(tuple(members),), kept=0)


def _as_sum(sample: Sample, node: int, numbers: set[int]) -> Formula | None:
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
    weights = np.append(-1, fit.weights[needed])  # of a sum that is constant
    rounding = (weights * steps) ** 2 / 12
    sizes = np.abs(weights[1:]) * reach[0] / reach[1:]
    plain = len(parts) > 1 and any(np.allclose(sizes, size, rtol=0.005, atol=0) for size in (1, 1 / len(parts)))
    if not (left < _EXACT or noise < 2 * rounding.sum() or (plain and left < _PLAIN)):
        return None
    members = np.array([node, *parts])
    in_logs = bool(sample.table.columns[node].transform)
    # What was worked out from recorded values holds no rounding but its own. A total is alone in its sign.
    rounded_alone = (np.abs(noise - rounding) < 0.25 * rounding + _EXACT) & (noise < 0.6 * rounding.sum())
    rounded_alone &= [not sample.table.columns[member].discrete for member in members]
    signed_alone = ((weights[:, None] * weights > 0).sum(axis=1) == 1) & (not in_logs)
    order = np.lexsort((members, signed_alone, rounded_alone))
    return Formula(
        members[order].tolist(),
        len(parts) > 1 and not in_logs and np.allclose(sizes, 1, rtol=0.02) and bool((weights < 0).all()),
        bool(rounded_alone.sum() == 1 or (signed_alone.any() and len(parts) > 2)),
    )


def _step(sample: Sample, node: int) -> float:
    """The last decimal place that the column uses, on the scale on which it is modelled. A level is exact."""
    column = sample.table.columns[node]
    values = sample.values[:, node]
    values = sample.recorded(node, values[~np.isnan(values)][:200]) if not column.discrete else np.array([])
    if len(np.unique(values)) < 10 or np.abs(values).max() > 1e12:
        return 0.0
    places = next((places for places in range(13) if (np.round(values, places) == values).all()), np.inf)
    return 10.0**-places * (np.sqrt(np.mean(1 / np.maximum(values, 1e-12) ** 2)) if column.transform else 1)
