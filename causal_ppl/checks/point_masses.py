"""Piles: many cells of a measurement at one value, which stands in for theirs.

A pile may also be what it seems, as when many people smoke no cigarette. The other columns tell which it is: in the
rows of a true pile they are as that one value predicts, and otherwise as a whole range of values does.
"""

import numpy as np
from scipy.stats import norm

from causal_ppl.checks.reporting import panels, remedies
from causal_ppl.checks.reporting.finding import Finding
from causal_ppl.checks.sample import Sample
from causal_ppl.data.names import listing
from causal_ppl.data.table.censoring import ABOVE, BELOW
from causal_ppl.data.table.columns import MOST_CODES
from causal_ppl.data.table.observations import CONTINUOUS
from causal_ppl.model.scores.adapted.readings import EXTRA, FILLED, Pile

_LEAST_CELLS, _LEAST_SHARE = 8, 0.03
_SPIKE = 2.5  # times the count of any value near it, which rounding alone does not give
_NEAR = 3  # distinct values on each side
_MOST_PILES = 2  # of one column
_LEAST_OTHERS = 20  # cells outside the piles
_CLOSE = 0.25  # the precision of a column that correlates with the node at 0.45
_LOG_ODDS = 4  # that a pile is what it seems, before the other columns are seen


def spikes(sample: Sample, node: int) -> list[float]:
    """The values of a continuous column that are far commoner than those beside them."""
    own = sample.own(node)
    values, counts = np.unique(own[~np.isnan(own)], return_counts=True)
    found = []
    for at in np.argsort(-counts, kind="stable")[:_MOST_PILES] if len(values) > MOST_CODES else ():
        beside = max(counts[max(at - _NEAR, 0) : at].max(initial=0), counts[at + 1 : at + 1 + _NEAR].max(initial=0))
        if counts[at] >= max(_LEAST_CELLS, _LEAST_SHARE * counts.sum(), _SPIKE * beside + 3 * np.sqrt(beside)):
            found.append(float(values[at]))
    return found


def in_spikes(sample: Sample) -> dict[int, np.ndarray]:
    """Marks on the rows, for each column that has a spike."""
    found = {node: spikes(sample, node) for node in sample.nodes(CONTINUOUS)}
    return {node: np.isin(sample.own(node), values) for node, values in found.items() if values}


def find(sample: Sample, modelled: Sample) -> list[Pile]:
    """`modelled` has the same rows, on the scales on which the columns are to be modelled."""
    found = []
    for node, spiked in in_spikes(sample).items():
        own = sample.own(node)
        rest = ~np.isnan(own) & ~spiked
        # The level of a group whose cells are all unknown could drift without end.
        if rest.sum() < _LEAST_OTHERS or not np.bincount(sample.groups, rest)[sample.groups[spiked]].all():
            continue
        for value in spikes(sample, node):
            side = BELOW if value < own[rest].min() else ABOVE if value > own[rest].max() else FILLED
            if kind := _kind(modelled, node, own == value, rest, side, is_mean=_is_mean(value, own[rest])):
                found.append(Pile(sample.table.names[node], value, kind))
    return found


def _is_mean(value: float, others: np.ndarray) -> bool:
    return bool(abs(value - others.mean()) < 0.005 * others.std())


def _kind(sample: Sample, node: int, piled: np.ndarray, rest: np.ndarray, side: str, *, is_mean: bool) -> str | None:
    """The kind of pile under which the closest columns are likeliest in its rows. None is the pile as recorded.

    Their regression on the node holds however its cells were picked. It gives each row an estimate of the node's
    value, and the kinds differ in the mean and the variance that they expect of those.
    """
    own = sample.own(node)
    groups = sample.groups
    sizes = np.maximum(np.bincount(groups, rest), 1)

    def centred(values: np.ndarray) -> np.ndarray:
        return values - (np.bincount(groups, np.where(rest, values, 0)) / sizes)[groups]

    values = centred(own / np.nanmax(np.abs(own)))
    values /= values[rest].std() or 1
    closest = sample.blanked({node: ~rest}).closest(node)[: rest.sum() // 10]
    others = np.array([centred(sample.standardised[:, other]) for other in closest]).reshape(-1, len(own)).T
    unknown = FILLED if side == FILLED else EXTRA
    expected = {None: (values[piled].mean(), 0.0), unknown: (0.0, 1.0)}
    if side != FILLED:
        mean, variance = _beyond_limit(piled.sum() / (piled | rest).sum())
        expected[side] = (-mean if side == BELOW else mean, variance)

    def log_likelihoods(estimates: np.ndarray, precision: float) -> dict[str | None, float]:
        return {
            kind: float(norm.logpdf(estimates, mean, np.sqrt(variance + 1 / precision)).sum())
            for kind, (mean, variance) in expected.items()
        }

    # The node's causes always see the values behind a limit. One effect that sees the pile itself settles it.
    for other in others.T if side != FILLED else ():
        estimates, precision = _estimates(values, other[:, None], piled, rest)
        if (
            precision > _CLOSE
            and abs(estimates.mean() - expected[None][0]) < abs(expected[side][0] - expected[None][0]) / 3
        ):
            alone = log_likelihoods(estimates, precision)
            if alone[None] > max(alone[side], alone[unknown]) + _LOG_ODDS:
                return None
    estimates, precision = _estimates(values, others, piled, rest)
    if precision < 3 * (len(closest) + 3) / rest.sum():  # They say nothing of the node.
        return unknown if is_mean else None
    log_odds = log_likelihoods(estimates, precision)
    log_odds[None] += -_LOG_ODDS if is_mean else _LOG_ODDS
    return max(log_odds, key=log_odds.__getitem__)


def _estimates(values: np.ndarray, others: np.ndarray, piled: np.ndarray, rest: np.ndarray) -> tuple[np.ndarray, float]:
    """Of the standardised values in the pile's rows, by inverse regression; and their precision."""
    slopes = values[rest] @ others[rest] / rest.sum()
    residuals = others[rest] - np.outer(values[rest], slopes)
    weights = np.linalg.solve(residuals.T @ residuals / rest.sum() + 1e-6 * np.eye(len(slopes)), slopes)
    precision = max(float(weights @ slopes), 1e-12)
    return others[piled] @ weights / precision, precision


def _beyond_limit(share: float) -> tuple[float, float]:
    """The mean and the variance of this upper share of a normal, where the rest has mean 0 and variance 1."""
    limit = norm.isf(share)
    above, below = norm.pdf(limit) / share, norm.pdf(limit) / (1 - share)
    variance_below = 1 - below * (below + limit)
    return (above + below) / np.sqrt(variance_below), (1 - above * (above - limit)) / variance_below


def check(sample: Sample) -> tuple[list[Finding], Sample]:
    """Also the sample without those columns."""
    piles = {sample.table.names.index(pile.column): pile for pile in find(sample, sample)}
    if not piles:
        return [], sample
    marks = {node: sample.own(node) == pile.value for node, pile in piles.items()}
    most = max(marks, key=lambda node: marks[node].mean())
    [value] = sample.recorded(most, np.array([piles[most].value]))
    names = sample.names(list(piles))
    text = (
        f"Many cells of {listing(names)} hold one value that is not their own, such as a detection limit ({value:g}"
        f" fills {marks[most].mean():.0%} of {sample.table.names[most]!r}). Such a column's causes look linked to its"
        " effects."
    )
    drawn = (panels.histogram(sample.label(node), sample.own(node), marks[node], "the one value") for node in piles)
    around = tuple((*sample.parents(node), *sample.children(node)) for node in piles)
    remedy = remedies.default("imputes the values behind such a pile")
    return [Finding("piles of ties", names, text, remedy, panels.seen(drawn), doubted=around)], sample.without([*piles])
