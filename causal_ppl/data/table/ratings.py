"""Whether a table's whole numbers behave as ratings do, or as codes for categories.

Pearson's chi-squared of two columns is n r^2, which their order accounts for, and a remainder.
"""

import numpy as np

from causal_ppl.data.table.observations import BINARY, ORDINAL, Observations

_MOST_COLUMNS = 200  # An even sample of this many is enough to tell.
_BEYOND_CHANCE = 4  # standard deviations of the remainder


def look_like_codes(table: Observations) -> bool:
    """Whether the order accounts for little of the dependence between pairs of columns.

    Among codes of L levels it accounts for 1 / (L - 1)^2 by chance, and among ratings for most. The line is drawn at
    the cube root of the chance share: 0.63 for three levels, 0.4 for five and 0.3 for seven.
    """
    nodes = [table.names.index(name) for name in table.varying(BINARY, ORDINAL)]
    nodes = nodes[:: 1 + len(nodes) // _MOST_COLUMNS]
    levels = np.array([len(table.columns[node].labels) for node in nodes])
    freedom = np.outer(levels - 1, levels - 1)
    pairs = np.triu(freedom > 1, 1)
    if not pairs.any():
        return False
    whole, ordered = (squares[pairs].sum() for squares in _chi_squared(table, nodes, levels))
    count = pairs.sum()
    degrees = freedom[pairs].sum()
    if whole - ordered - (degrees - count) < _BEYOND_CHANCE * np.sqrt(2 * (degrees - count)):
        return False
    return bool(ordered - count < (whole - degrees) * np.cbrt(count / degrees))


def _chi_squared(table: Observations, nodes: list[int], levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[node, node] the whole statistic and its ordered part, over the rows that have both."""
    owner = np.repeat(np.eye(len(nodes)), levels, axis=0)  # [level, node]
    marks = [table.cells[:, [node]] == np.arange(count) for node, count in zip(nodes, levels, strict=True)]
    indicators = np.hstack(marks, dtype=float)
    counts = indicators.T @ indicators
    margins = counts @ owner @ owner.T
    rows = np.maximum(owner.T @ counts @ owner, 1)
    expected = margins * margins.T / (owner @ rows @ owner.T)
    # One row in a cell that expects hardly any would otherwise outweigh all the others.
    whole = owner.T @ ((counts - expected) ** 2 / np.maximum(expected, 1)) @ owner

    numbers = table.numbers()[:, nodes]
    positions = np.concatenate([table.columns[node].positions for node in nodes])
    scores = owner * (positions[:, None] - np.nanmean(numbers, axis=0)) / np.nanstd(numbers, axis=0)
    return whole, (scores.T @ (counts - expected) @ scores) ** 2 / rows
