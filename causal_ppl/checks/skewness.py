"""Noise with one long tail, and whether logs would mend it."""

import numpy as np
from scipy.stats import rankdata

from causal_ppl.checks.nonlinearity import CurvedPair
from causal_ppl.checks.reporting import panels, remedies
from causal_ppl.checks.reporting.finding import Finding
from causal_ppl.checks.residuals import RowFit, centred, regress, unit
from causal_ppl.checks.sample import Sample
from causal_ppl.data.names import listing
from causal_ppl.data.table.observations import CONTINUOUS

CHECK = "skew"
_LEAST_SKEWNESS, _LEAST_LEAN, _LEAST_FANNING = 1.5, 0.2, 0.3


def _lean(values: np.ndarray) -> float:
    """Skewness by quantiles, from -1 to 1. Among n normal values its standard error is 1 / sqrt(n)."""
    low, middle, high = np.quantile(values, [0.05, 0.5, 0.95])
    return float((high + low - 2 * middle) / (high - low)) if high > low else 0.0


def _skewness(values: np.ndarray) -> float:
    values = unit(values - values.mean())
    return float(np.mean(values**2 * values) / (np.mean(values**2) ** 1.5 or 1))


def _is_strong(values: np.ndarray) -> bool:
    """By moments, which the score feels, and by quantiles, which a few cells cannot move."""
    skewness = _skewness(values)
    least_lean = _LEAST_LEAN + 3 / np.sqrt(len(values))
    return abs(skewness) > _LEAST_SKEWNESS and np.sign(skewness) * _lean(values) > least_lean


def find(sample: Sample, curves: list[CurvedPair]) -> dict[int, RowFit]:
    """The nodes whose skew is their own, and does not come from a cause, a category or a curve."""
    curved = {curve.node: [curve.other] for curve in curves}
    found = {}
    for node in sample.nodes(CONTINUOUS):
        categories = [child for child in sample.children(node) if sample.table.columns[child].discrete]
        linear = list(dict.fromkeys([*sample.parents(node), *categories, *curved.get(node, [])]))
        fit = regress(sample, node, linear, curved.get(node, [])) if sample.table.levels[node] > 2 else None
        if fit and fit.residuals.std() > 1e-9 * fit.outcome.std() and _is_strong(fit.residuals):
            found[node] = fit
    return found


def logs(sample: Sample, skewed: dict[int, RowFit], lowest: np.ndarray) -> dict[int, np.ndarray]:
    """The logs of the columns that they straighten, if any of those is `skewed`. Related columns need them alike."""
    logged = {}
    for node in sample.nodes(CONTINUOUS) if skewed else ():
        values = sample.values[:, node]
        rows = ~np.isnan(sample.own(node))
        if sample.table.columns[node].transform or not rows.any() or lowest[node] < 0:
            continue
        column = np.log(values) if lowest[node] > 0 else np.log1p(values)
        before, after = (centred(unit(each[rows]), sample.groups[rows]) for each in (values, column))
        leans = _lean(before) > max(0.1, 2 / np.sqrt(rows.sum())) and _skewness(before) > 0.5
        if leans and abs(_skewness(after)) < _skewness(before) / 2 and not _is_strong(after):
            logged[node] = column
    return logged if logged.keys() & skewed.keys() else {}


def fans_out(sample: Sample, node: int) -> bool:
    """Whether the node's spread grows with its mean."""
    fit = regress(sample, node, causes := sample.parents(node))
    if fit is None or not causes or np.ptp(fitted := fit.outcome - fit.residuals) == 0:
        return False
    steps = np.abs(np.diff(fit.outcome[np.argsort(fitted)]))  # Unlike residuals, these hold little of any curve.
    ranks, places = (rankdata(each) - (len(steps) + 1) / 2 for each in (steps, np.arange(len(steps))))
    return bool(ranks @ places / (places @ places) > max(_LEAST_FANNING, 4 / np.sqrt(len(steps))))


def of_columns(sample: Sample, nodes: list[int], lowest: np.ndarray) -> Finding:
    """On the columns that need logs."""
    skewness = {node: _skewness(unit(own[~np.isnan(own)])) for node in nodes for own in [sample.own(node)]}
    text = (
        f"There is a long upper tail in {listing(sample.names(nodes))} (skewness up to {max(skewness.values()):.1f})."
        " The largest values decide the edges there, and can make false ones look sure."
    )
    positive, zeros = ([node for node in nodes if (lowest[node] > 0) == wanted] for wanted in (True, False))
    sentence = "Model their logs:"
    edits = []
    if zeros:
        sentence = "Model their logs. In a column with zeros, write log(1 + x) for each x:"
        data = remedies.columns(sample.names(zeros))
        edits = ["import numpy as np", f"{data} = np.log1p({data})"]
    remedy = remedies.remedy(sentence, edits, [remedies.transform(sample, positive)] if positive else [])
    drawn = (
        panels.histogram(sample.label(node), sample.own(node)) for node in sorted(nodes, key=lambda n: -skewness[n])
    )
    return Finding(CHECK, sample.names(nodes), text, remedy, panels.seen(drawn))


def of_noise(sample: Sample, fits: dict[int, RowFit]) -> Finding:
    """On the columns that logs would not mend."""
    skewness = {node: abs(_skewness(fit.residuals)) for node, fit in fits.items()}
    text = (
        f"The noise in {listing(sample.names(list(fits)))} has one long tail (skewness up to"
        f" {max(skewness.values()):.1f}), and the model takes it for Gaussian."
    )
    remedy = remedies.flexible(sample, "takes noise of any shape")
    drawn = (
        panels.histogram(
            f"residual of {sample.label(node)}, in standard deviations", fit.residuals / fit.residuals.std()
        )
        for node, fit in sorted(fits.items(), key=lambda item: -skewness[item[0]])
    )
    return Finding(CHECK, sample.names(list(fits)), text, remedy, panels.seen(drawn))
