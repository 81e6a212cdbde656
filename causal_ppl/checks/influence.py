"""Links that rest on a row or two, as where two columns that are mostly zero have their rare values together."""

import numpy as np
from scipy.stats import median_abs_deviation

from causal_ppl.checks.reporting import panels
from causal_ppl.checks.reporting.finding import Finding, few
from causal_ppl.checks.residuals import partial_pairs
from causal_ppl.checks.sample import Sample
from causal_ppl.data.table.observations import NOMINAL

_ROWS = 3
_LEAST_SHARE = 0.85  # of the covariance
_LEAST_ROWS = 20
_LOPSIDED = 0.25  # standard deviations that hold half of the cells. A normal needs 0.67.
_KEPT = 0.25


def check(sample: Sample) -> tuple[list[Finding], Sample]:
    if len(sample.rows) < _LEAST_ROWS:
        return [], sample
    shares = {}
    numbers = [node for node in sample.nodes() if sample.table.columns[node].type != NOMINAL]
    lopsided = median_abs_deviation(sample.standardised) < _LOPSIDED
    for node in (node for node in numbers if lopsided[node]):
        for parent, cause, effect in partial_pairs(sample, node):
            products = np.sort(cause * effect * np.sign(cause @ effect))
            covariance = max(products.sum(), np.abs(products).sum() / 4)  # That of a curve or a product is near 0.
            if parent in numbers and lopsided[parent] and products[-_ROWS:].sum() > _LEAST_SHARE * covariance:
                shares[parent, node] = min(products[-_ROWS:].sum() / covariance, 1)
    if not shares:
        return [], sample
    pairs = ["{!r} with {!r}".format(*sample.names(list(pair))) for pair in shares]
    text = f"Some links rest on rare values that meet in {_ROWS} rows or fewer, which may be chance: {few(pairs)}."
    panel = panels.bars("link", "share of its covariance", pairs[:8], np.round(list(shares.values())[:8], 1))
    names = sample.names(sorted({node for pair in shares for node in pair}))
    remedy = "Collect more rows with such values."
    return [
        Finding("rare values", names, text, remedy, panels.seen([panel]), doubted=tuple(shares), kept=_KEPT)
    ], sample
