"""Columns that drift down the rows, or whose cells follow the cell before.

A table that is sorted by its own columns is sound: given those columns, its rows are still independent.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.polynomial.legendre import legvander
from scipy.special import fdtrc, ndtr

from causal_ppl.evidence.names import listing
from causal_ppl.evidence.observations import CONTINUOUS, NOMINAL
from causal_ppl.results.checks import panels, remedies
from causal_ppl.results.checks.finding import Finding
from causal_ppl.results.checks.regression import centred, curve_terms, in_company, unit
from causal_ppl.results.checks.sample import LEVEL, Sample

_LEAST_LAG, _LEAST_TREND = 0.3, 0.05  # a correlation with the row before, and a share of the variance
_ALONE = 0.5  # It takes two such columns to make a false edge, so one alone must show this much of either.
_BLOCK, _MOST_KEYS, _LEAST_ROWS, _DEGREE = 10, 4, 15, 3


class Series(NamedTuple):
    """A column in the order of the rows, group by group, less what the sorting explains."""

    rows: np.ndarray
    values: np.ndarray
    groups: np.ndarray

    def lag(self) -> float:
        together = self.groups[1:] == self.groups[:-1]
        return float((self.values[1:] * self.values[:-1])[together].mean() / (np.mean(self.values**2) or 1))


def check(sample: Sample) -> tuple[list[Finding], Sample]:
    """Also the sample without those columns, whose shapes are now those of their paths."""
    groups, key = _sorting(sample)
    order, nodes = np.argsort(groups, kind="stable"), sample.nodes()
    terms = None if key is None else _key_terms(sample.values[:, key], groups)
    position = legvander(np.linspace(-1, 1, len(groups)), _DEGREE)[:, 1:]
    found: dict[int, tuple[float, Series]] = {}
    for node in nodes:
        series = None if node == key else _series(sample, node, order, groups, terms)
        if series and (size := _size(series, position, LEVEL / 2 / len(nodes))):
            found[node] = size, series
    if len(found) < 2 and (key is not None or all(size < _ALONE for size, _ in found.values())):
        return [], sample
    worst = sorted(found, key=lambda node: -found[node][0])
    finding = (
        f"The rows are not independent: in {listing(sample.names(list(found)))}, rows that are near each other are alike"
        f" (neighbours correlate at up to {max(series.lag() for _, series in found.values()):.2f}). Unrelated columns"
        " then look linked."
    )
    drawn = (
        panels.means("row", sample.label(node), sample.rows[found[node][1].rows] + 1.0, found[node][1].values)
        for node in worst
    )
    remedy = _remedy(sample, [series for _, series in found.values()])
    return [Finding("dependent rows", sample.names(list(found)), finding, remedy, panels.seen(drawn))], sample.without(
        worst
    )


def _sorting(sample: Sample) -> tuple[np.ndarray, int | None]:
    """The groups, split by each coarse column that arranges the rows; and a fine column that sorts them, if any."""
    groups, nodes = sample.groups, sample.nodes()
    for _ in range(_MOST_KEYS):
        order = np.argsort(groups, kind="stable")
        keys = [
            node for node in nodes if _arranges(sample.values[order, node], groups[order], sample.table.levels[node])
        ]
        if not keys:
            break
        key = min(keys, key=lambda node: sample.table.levels[node])
        if sample.table.levels[key] > len(groups) / 4:
            return groups, key
        levels = pd.factorize(sample.values[:, key], use_na_sentinel=False)[0]
        groups = pd.factorize(groups * (levels.max() + 1) + levels)[0]
        nodes.remove(key)
    return groups, None


def _arranges(values: np.ndarray, groups: np.ndarray, levels: int) -> bool:
    """Whether within groups the column only rises, or only falls, or keeps each level together, or cycles."""
    present = ~np.isnan(values)
    values, groups = values[present], groups[present]
    together, rises, falls = groups[1:] == groups[:-1], values[1:] > values[:-1], values[1:] < values[:-1]
    if not ((rises & together).any() and (falls & together).any()):
        return bool(((rises | falls) & together).any())
    if levels > len(values) / 4:
        return False
    starts = np.flatnonzero(np.r_[True, rises | falls | ~together])
    if (
        len(starts) <= levels * (groups.max() + 1)
        and not pd.DataFrame({0: groups[starts], 1: values[starts]}).duplicated().any()
    ):
        return True
    period = levels * starts[1]
    return bool(2 * period <= len(values) and (values[period:] == values[:-period]).all())


def _key_terms(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    present, values = ~np.isnan(values), unit(values)
    terms = np.column_stack([values[present], curve_terms(centred(values[present], groups[present]))])
    filled = np.full((len(values), terms.shape[1]), np.nan)
    filled[present] = terms
    return filled


def _series(
    sample: Sample, node: int, order: np.ndarray, groups: np.ndarray, terms: np.ndarray | None
) -> Series | None:
    values = unit(sample.own(node))
    usable = ~np.isnan(values) if terms is None else ~np.isnan(values + terms[:, 0])
    rows = order[in_company(usable[order], groups[order])]
    values, groups = values[rows], groups[rows]
    if len(rows) - np.count_nonzero(np.bincount(groups)) < _LEAST_ROWS:
        return None
    if sample.table.columns[node].type == NOMINAL:
        values = 1.0 * (values == pd.Series(values).mode().iloc[0])
    residuals = within = centred(values, groups)
    if terms is not None:
        design = centred(terms[rows], groups)
        residuals = within - design @ np.linalg.lstsq(design, within, rcond=1e-9)[0]
    # Two extreme cells that happen to be neighbours would otherwise pass for dependence.
    clipped = centred(np.clip(residuals, *np.quantile(residuals, [0.05, 0.95])), groups)
    return Series(rows, clipped, groups) if clipped.std() > 1e-6 * within.std() + 1e-12 else None


def _size(series: Series, position: np.ndarray, level: float) -> float:
    """The larger of the lag and the trend's share of the variance, of those that are both large and significant."""
    pairs, lag = np.count_nonzero(series.groups[1:] == series.groups[:-1]), series.lag()
    design = centred(position[series.rows], series.groups)
    products = design.T @ series.values
    share = min(products @ np.linalg.pinv(design.T @ design) @ products / (series.values @ series.values), 1 - 1e-9)
    chance = fdtrc(_DEGREE, pairs - _DEGREE, max(share, 0) / _DEGREE / (1 - share) * (pairs - _DEGREE))
    lagged = lag >= _LEAST_LAG and ndtr(-lag * np.sqrt(pairs)) < level
    return max(lag * lagged, share * (share >= _LEAST_TREND and chance < level))


def _in_blocks(series: Series) -> Series:
    blocks = pd.factorize(series.groups * (series.rows.max() + 1) + series.rows // _BLOCK)[0]
    return Series(series.rows, centred(series.values, blocks), blocks)


def _remedy(sample: Sample, found: list[Series]) -> str:
    table, grouped = sample.table, "If the rows come in groups, such as subjects or plates, name that column as batch."
    grouped = "" if table.batch is not None else f"{grouped} "
    if np.mean([_in_blocks(series).lag() for series in found]) < 0.1:  # The level moves slowly.
        name = "block" if table.batch is None else "position"
        while name in (*table.names, *table.excluded, table.batch):
            name += "_"
        if table.batch is not None:
            line = f"data[{name!r}] = [row / len(data) for row in range(len(data))]"
            return remedies.remedy("Let the drift be a cause, by giving it a column:", line)
        line = f"data[{name!r}] = [row // {_BLOCK} for row in range(len(data))]"
        sentence = f"{grouped}Otherwise compare each row only with those near it:"
        return remedies.remedy(sentence, line, f"batch={name!r}", *remedies.flag("batch", [name]))
    measured = [name for name, column in zip(table.names, table.columns, strict=True) if column.type == CONTINUOUS]
    if len(measured) == len(table.names) and not (sample.groups.any() or table.transforms):
        data = remedies.columns(measured)
        sentence = f"{grouped}For a time series, model the changes from row to row:"
        return remedies.remedy(sentence, f"{data} = {data}.diff()", "data = data.iloc[1:]")
    lag = np.clip(max(series.lag() for series in found), _LEAST_LAG, 0.999)
    stride = max(2, min(int(np.ceil(np.log(0.2) / np.log(lag))), len(sample.rows) // 20))
    sentence = f"{grouped}For a time series, keep only rows that lie far apart:"
    return remedies.remedy(sentence, f"data = data.iloc[::{stride}]")
