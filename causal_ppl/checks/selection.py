"""Rows that are missing for what they held. Two causes of being kept then look linked."""

import numpy as np

from causal_ppl.checks.reporting import panels
from causal_ppl.checks.reporting.finding import Finding, few
from causal_ppl.checks.sample import Sample
from causal_ppl.data.names import listing
from causal_ppl.data.table import batches
from causal_ppl.data.table.columns import standardised
from causal_ppl.data.table.observations import CONTINUOUS

_LEAST_ROWS = 150
_LEAST_VALUES = 30

_ANGLES = np.radians([quarter + angle for quarter in range(0, 360, 90) for angle in np.arange(15, 76, 1.5)])
_EDGE_SHARE = 0.1  # of the rows
_SHARP = 0.3  # standard deviations that hold those rows. A normal's tail needs about 1.5.
_ABRUPT = 0.4  # of that width, which holds the first fifth of them. The tail of a tight cluster needs over half.
_LEAST_LEAN = 0.25  # the correlation of each column with the distance from the cut-off
_LEAST_LENGTH = 0.8  # the spread of those rows along the cut-off, against that of all rows


def check_dropped(sample: Sample) -> tuple[list[Finding], Sample]:
    """On rows that were dropped for their blanks."""
    gaps = {name: gap for name, gap in sample.table.dropped_apart.items() if name in sample.table.names}
    if not gaps:
        return [], sample
    names = tuple(sorted(gaps, key=lambda name: -gaps[name]))
    text = (
        f"The rows that were dropped for their blanks differ from the others in {listing(names)}, by up to"
        f" {gaps[names[0]]:.1f} standard deviations. Causes of such a column can look linked in the rows that remain."
    )
    remedy = 'Leave missing="drop" (--missing drop) out, so that method mcmc imputes the blanks.'
    panel = panels.bars("", "standard deviations", [str(name) for name in names[:8]], [gaps[one] for one in names[:8]])
    nodes = {sample.table.names.index(name) for name in names}
    doubted = (tuple(nodes.union(*map(sample.parents, nodes))),)
    return [Finding("dropped rows", names, text, remedy, panels.seen([panel]), doubted=doubted)], sample


def check_cut_off(sample: Sample) -> tuple[list[Finding], Sample]:
    """On linked columns whose weighted sum stops short at a sharp edge."""
    fine = [node for node in sample.nodes(CONTINUOUS) if sample.table.levels[node] >= _LEAST_VALUES]
    links = np.array(fine, int)[np.argwhere(sample.graph[np.ix_(fine, fine)])].reshape(-1, 2)
    within = sample.values - batches.means(sample.values, sample.groups)
    distances = {}
    for first, second in links.tolist():
        pair = within[:, [first, second]]
        if (distance := _from_cut_off(pair[~np.isnan(pair).any(axis=1)])) is not None:
            distances[first, second] = distance
    if not distances:
        return [], sample
    pairs = ["{!r} and {!r}".format(*sample.names(list(pair))) for pair in distances]
    text = (
        f"No row lies beyond a sharp cut-off in a weighted sum of {few(pairs)}. If rows were selected by it, that alone"
        " links the two."
    )
    remedy = "Add the rows that were left out, if there are any."
    drawn = (
        panels.histogram(f"distance from the cut-off in {pair}", distance)
        for pair, distance in zip(pairs, distances.values(), strict=True)
    )
    names = sample.names(sorted({node for pair in distances for node in pair}))
    return [Finding("selected rows", names, text, remedy, panels.seen(drawn), doubted=tuple(distances))], sample


def _from_cut_off(pair: np.ndarray) -> np.ndarray | None:
    """[row] in standard deviations, if there is such a line.

    Noise with a bound also makes a sharp edge, but then the distance from it is independent of the cause.
    """
    if len(pair) < _LEAST_ROWS or not np.ptp(pair, axis=0).all():
        return None
    pair = standardised(pair)[0][:: 1 + len(pair) // 1500]
    sums = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]) @ pair.T
    sums = (sums - sums.min(axis=1, keepdims=True)) / np.maximum(sums.std(axis=1, keepdims=True), 1e-12)
    count = round(_EDGE_SHARE * len(pair))
    widths = np.partition(sums, count, axis=1)[:, count]
    angle, distance = _ANGLES[widths.argmin()], sums[widths.argmin()]
    is_abrupt = np.partition(distance, count // 5)[count // 5] < _ABRUPT * widths.min()
    if widths.min() > _SHARP or not is_abrupt:
        return None
    leans = pair.T @ distance / len(pair) * np.sign([np.cos(angle), np.sin(angle)])
    along = pair @ [-np.sin(angle), np.cos(angle)]
    is_long = along[distance <= widths.min()].std() > _LEAST_LENGTH * along.std()
    return distance if is_long and leans.min() > _LEAST_LEAN else None
