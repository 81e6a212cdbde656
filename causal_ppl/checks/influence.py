"""Links that rest on a row or two, as where two columns that are mostly zero have their rare values together."""

import numpy as np
from scipy.stats import median_abs_deviation

from causal_ppl.checks.reporting import panels
from causal_ppl.checks.reporting.finding import Finding, few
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
        parents = [parent for parent in sample.parents(node) if parent in numbers]
        for parent, share in zip(parents, _shares(sample, node, parents), strict=True):
            if lopsided[parent] and share > _LEAST_SHARE:
                shares[parent, node] = min(share, 1)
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


def _shares(sample: Sample, node: int, parents: list[int]) -> np.ndarray:
    """For each parent, how much of its partial covariance with the node comes from the rows where both lie far out."""
    values = sample.standardised[~np.isnan(sample.own(node))][:, [*parents, node]]
    if not parents or len(values) < _LEAST_ROWS:
        return np.zeros(len(parents))
    inverse = np.linalg.pinv(values[:, :-1].T @ values[:, :-1], hermitian=True)
    weights = inverse @ values[:, :-1].T @ values[:, -1]
    causes = values[:, :-1] @ inverse / np.maximum(inverse.diagonal(), 1e-300)  # each given the other parents
    effects = (values[:, -1] - values[:, :-1] @ weights)[:, None] + causes * weights
    products = causes * effects * np.sign(weights)
    largest = np.partition(products, -_ROWS, axis=0)[-_ROWS:].sum(axis=0)
    return largest / np.maximum(products.sum(axis=0), 1e-300)
