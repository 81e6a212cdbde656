"""Residuals that follow a curve in another column, whether or not an edge joins the two."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import breadth_first_order
from scipy.stats import rankdata

from causal_ppl.checks.reporting import panels, remedies
from causal_ppl.checks.reporting.finding import Finding, few
from causal_ppl.checks.residuals import DEGREE, RowFit, centred, curve_terms, gain, regress, unit
from causal_ppl.checks.sample import LEVEL, Sample
from causal_ppl.data.table.observations import BINARY, CONTINUOUS, ORDINAL

_LEAST_SHARE = 0.08  # of the residual variance
_LEAST_SUPPORT = 8  # rows
_TURN_BINS = 5
_LEAST_TURN = 0.4  # standard deviations
_CANDIDATES = 2  # curves tested for a node
_CHUNK = 250  # nodes screened at once


class CurvedPair(NamedTuple):
    node: int
    other: int
    share: float
    straight: RowFit  # of the node on its parents and the other


def find(sample: Sample) -> list[CurvedPair]:
    """Each node's clearest curve, if it has one, the largest first."""
    nodes = sample.nodes(CONTINUOUS, ORDINAL, BINARY)
    others = [node for node in sample.nodes(CONTINUOUS, ORDINAL) if sample.table.levels[node] > 2]
    if not others:
        return []
    bends = np.hstack([_bends(sample, other) for other in others])
    level = LEVEL / len(nodes) / len(others)
    found = []
    for start in range(0, len(nodes), _CHUNK):
        chunk = nodes[start : start + _CHUNK]
        # One product screens all the pairs, and only the likeliest get a regression of their own.
        products = np.array([_residuals(sample, node) for node in chunk]) @ bends
        for node, shares in zip(chunk, (products.reshape(len(chunk), -1, DEGREE) ** 2).sum(axis=2), strict=True):
            least = max(_LEAST_SHARE / 4, -np.log(level) / 2 / len(sample.rows))
            likeliest = [others[at] for at in np.argsort(-shares)[: _CANDIDATES + 1] if shares[at] > least]
            tested = [curve for other in likeliest if other != node and (curve := _test(sample, node, other, level))]
            found += sorted(tested, key=lambda curve: -curve.share)[:1]
    return sorted(found, key=lambda curve: -curve.share)


def _bends(sample: Sample, node: int) -> np.ndarray:
    """[row, DEGREE] orthonormal curves in the node, which hold nothing of a straight line."""
    bends = np.zeros((len(sample.rows), DEGREE))
    rows = np.flatnonzero(~np.isnan(sample.values[:, node]))
    if len(rows) > DEGREE + 1:
        groups = sample.groups[rows]
        line = centred(unit(sample.values[rows, node]), groups)
        basis, triangle = np.linalg.qr(np.column_stack([line, centred(curve_terms(line), groups)]))
        bends[rows] = (basis * (np.abs(triangle.diagonal()) > 1e-8))[:, 1:]
    return bends


def _residuals(sample: Sample, node: int) -> np.ndarray:
    residuals = np.zeros(len(sample.rows))
    if fit := regress(sample, node, sample.parents(node)):
        residuals[fit.rows] = fit.residuals / (np.linalg.norm(fit.residuals) or 1)
    return residuals


def _test(sample: Sample, node: int, other: int, level: float) -> CurvedPair | None:
    linear = list(dict.fromkeys([*sample.parents(node), other]))
    straight = regress(sample, node, linear)
    curved = regress(sample, node, linear, [other])
    share, chance = gain(straight, curved)
    if straight is None or curved is None or share < _LEAST_SHARE or chance > level:
        return None
    # The F test trusts Gaussian noise, and would take a few rare values that meet in one row for a curve.
    support = straight.residuals * (straight.residuals - curved.residuals)
    if support.sum() ** 2 < _LEAST_SUPPORT * (support @ support):
        return None
    # In a sound table, levels follow their causes along an S, and so does a cause that is regressed on its effect
    # unless both are Gaussian. There, only a curve that turns back counts.
    descendants = breadth_first_order(sample.graph, node, return_predecessors=False)
    may_bend = sample.table.columns[node].discrete or other in descendants
    if may_bend and not _turns_back(sample, straight, other):
        return None
    return CurvedPair(node, other, share, straight)


def _turns_back(sample: Sample, fit: RowFit, other: int) -> bool:
    """Whether the outcome's mean both rises and falls along the other node, each by a margin."""
    along = centred(unit(sample.values[fit.rows, other]), sample.groups[fit.rows])
    bins = (_TURN_BINS * (rankdata(along) - 0.5) / len(along)).astype(int)
    sizes = np.bincount(bins)
    means = np.bincount(bins, fit.outcome / fit.outcome.std())[sizes > 0] / sizes[sizes > 0]
    sizes = sizes[sizes > 0]
    changes = np.triu(means - means[:, None])  # [from bin, to bin]
    margins = np.maximum(_LEAST_TURN, 3 * np.sqrt(1 / sizes + 1 / sizes[:, None]))
    return bool((changes > margins).any() and (-changes > margins).any())


def finding(sample: Sample, curves: list[CurvedPair], labels: dict[int, str]) -> Finding:
    """`labels` names the nodes whose values are no longer the table's."""
    names = sample.table.names
    pairs = list({frozenset(curve[:2]): curve for curve in reversed(curves)}.values())
    pairs.sort(key=lambda curve: -curve.share)
    said = [f"{names[curve.node]!r} on {names[curve.other]!r} ({curve.share:.0%})" for curve in pairs]
    text = (
        f"{'Even in logs, some' if labels else 'Some'} columns depend on another along a curve, which explains this"
        f" much of what straight lines leave: {few(said)}. The model can miss such an edge, and link its ends to other"
        " columns instead."
    )
    drawn = (
        panels.means(
            labels.get(curve.other, sample.label(curve.other)),
            f"residual of {labels.get(curve.node, sample.label(curve.node))}",
            sample.values[curve.straight.rows, curve.other],
            curve.straight.residuals,
        )
        for curve in pairs
    )
    remedy = remedies.flexible(sample, "has curves")
    nodes = sorted({node for curve in curves for node in (curve.node, curve.other)})
    return Finding("curved dependence", sample.names(nodes), text, remedy, panels.seen(drawn))
