"""Rows that are no cases: totals, subtotals, means and the like, known by their labels or by their arithmetic."""

import re
from collections.abc import Callable, Collection, Iterator
from functools import partial

import numpy as np
import pandas as pd

from causal_ppl.data.names import Name
from causal_ppl.data.table.columns import is_measured, is_numeric
from causal_ppl.errors import InputError

Statistic = Callable[[pd.DataFrame], pd.Series]

# Such a label on the last row is enough. Any other also has to agree with the numbers: SD may be South Dakota.
SUMMARY = re.compile(
    r"((grand |sub-?)?totals?|sum|mean|average|median|m(in|ax)imum|variance|(std|standard)\.? ?dev\w*\.?):?", re.I
)
_STATISTICS: dict[str, Statistic] = {
    r"\b(sub-?)?totals?\b|\bsum\b|^(all|overall)$": pd.DataFrame.sum,
    r"\b(means?|averages?|avg)\b|^(all|overall)$": pd.DataFrame.mean,
    r"\b(s\.?d|std|st\.? ?dev|standard deviation)\b": pd.DataFrame.std,
    r"\b(sem?|standard error)\b": pd.DataFrame.sem,
    r"\bvar(iance)?\b": pd.DataFrame.var,
    r"\bcount\b|^n$": pd.DataFrame.count,
}
# A case often ties with these, unless the column is a measurement.
_ORDER_STATISTICS: dict[str, Statistic] = {
    r"\bmedian\b": pd.DataFrame.median,
    r"\bmin(imum)?\b": pd.DataFrame.min,
    r"\bmax(imum)?\b": pd.DataFrame.max,
}
_CLOSE = 0.05  # of the cases' standard deviation, which allows for rounding
_SAMPLE = 12  # rows of one label whose numbers are compared
_MOST_COLUMNS = 50  # So many are enough to tell a summary without a label.
_FOOT = 8  # last rows, among which a mean is looked for
_LEAST_CASES = 3  # under one summary without a label
_BY_CHANCE = 1e-7  # Only numbers that agree less probably than this make a summary without a label.


def refuse(frame: pd.DataFrame, modelled: pd.DataFrame, listed: Collection[Name]) -> None:
    """`frame` has every column and the rows' own index. The levels of the `listed` columns are the user's word."""
    numbers = modelled.loc[:, [is_numeric(column) for _, column in modelled.items()]].astype(float)
    numbers = numbers.where(np.isfinite(numbers))
    labels = _labels(frame, listed)
    found = _last_row(labels, numbers)
    for column in labels:
        found = found | _by_label(column, numbers)
    found = found or dict.fromkeys(_by_arithmetic(numbers.to_numpy()), "")
    if not found:
        return
    where = frame.index.name if frame.index.name in ("line", "row") else "index"
    places = [f"{found[row]!r} on " * bool(found[row]) + f"{where} {frame.index[row]}" for row in sorted(found)]
    raise InputError(
        f"These rows look like totals or other summaries of the rest, and not like cases: {', '.join(places[:_SAMPLE])}"
        f"{' and more' * (len(places) > _SAMPLE)}. Delete every such row."
    )


def _labels(frame: pd.DataFrame, listed: Collection[Name]) -> list[pd.Series]:
    """The index and the columns of text, with "" for a cell of any other type."""
    index = [frame.index.get_level_values(level).to_series() for level in range(frame.index.nlevels)]
    columns = [*index, *(column for name, column in frame.items() if name not in listed)]
    texts = [column for column in columns if column.dtype == object or pd.api.types.is_string_dtype(column.dtype)]
    return [
        pd.Series([cell.strip() if isinstance(cell, str) else "" for cell in column], dtype=object) for column in texts
    ]


def _last_row(labels: list[pd.Series], numbers: pd.DataFrame) -> dict[int, str]:
    last = len(numbers) - 1
    column = next((column for column in labels if last > 1 and column[last]), None)
    if column is None or not SUMMARY.fullmatch(column[last]) or (column == column[last]).sum() > 1:
        return {}
    return {last: column[last]}


def _by_label(labels: pd.Series, numbers: pd.DataFrame) -> dict[int, str]:
    """Rows whose label names a statistic that most of them hold."""
    statistics = _STATISTICS | _ORDER_STATISTICS
    marks = list(filter(re.compile("|".join(statistics), re.I).search, labels.unique()))
    if not marks:
        return {}
    marked = labels.isin(marks).to_numpy()
    cases = numbers[~marked]
    measured = [name for name, column in cases.items() if is_measured(column)]
    found: dict[int, str] = {}
    for words, statistic in statistics.items():
        rows = np.flatnonzero(labels.isin(filter(partial(re.search, words, flags=re.I), marks)))
        compared = numbers[measured] if words in _ORDER_STATISTICS else numbers
        agreeing = [_holds(statistic, compared, marked, row) for row in rows[:_SAMPLE]]
        if 2 * sum(agreeing) > len(agreeing):
            found |= labels[rows].to_dict()
    return found


def _holds(statistic: Statistic, numbers: pd.DataFrame, marked: np.ndarray, row: int) -> bool:
    """Whether most of a row's cells are that statistic of all the cases, or of those just above it or below."""
    cases = numbers[~marked]
    block = marked.cumsum()[~marked]  # Cases with no marked row between them share a number.
    above = cases.index < row
    tolerance = _CLOSE * cases.std()
    for group in (cases, cases[np.isin(block, block[above][-1:])], cases[np.isin(block, block[~above][:1])]):
        telling = (group.nunique() > 1) & numbers.iloc[row].notna()
        agrees = (numbers.iloc[row] - statistic(group)).abs() <= tolerance
        if 2 * (agrees & telling).sum() > telling.sum():
            return True
    return False


def _by_arithmetic(numbers: np.ndarray) -> list[int]:
    """Sums and means whose label is blank, or in another language."""
    last = len(numbers) - 1
    headings = [last - row for row in _sums(numbers[::-1])]
    return [*_sums(numbers), *headings, *_means(numbers)]


def _sums(numbers: np.ndarray) -> Iterator[int]:
    """The first few rows that add up those since the previous one."""
    start = 0
    for _ in range(_SAMPLE + 1):
        rest = np.nan_to_num(numbers[start:, :_MOST_COLUMNS])
        totals = rest.cumsum(axis=0) - rest
        near = ((np.abs(rest - totals) < 0.01 * np.abs(rest)).sum(axis=1) > (rest != 0).sum(axis=1) / 2).nonzero()[0]
        exact = (at for at in near[:_SAMPLE] if _is_no_accident(rest[at], totals[at], np.abs(totals[at]), rest[:at]))
        if (at := next(exact, None)) is None:
            return
        yield start + int(at)
        start += int(at) + 1


def _means(numbers: np.ndarray) -> Iterator[int]:
    for row in range(max(len(numbers) - _FOOT, _LEAST_CASES), len(numbers)):
        cases = pd.DataFrame(numbers[:row, :_MOST_COLUMNS])
        if _is_no_accident(
            numbers[row, :_MOST_COLUMNS], cases.mean().to_numpy(), cases.std().to_numpy(), cases.to_numpy()
        ):
            yield row


def _is_no_accident(cells: np.ndarray, expected: np.ndarray, spread: np.ndarray, cases: np.ndarray) -> bool:
    """Whether most cells are as expected to their last digit, and have too many digits for that to be chance."""
    telling = np.isfinite(cells) & (spread > 0) & ~np.isclose(cases, cells, rtol=1e-9, atol=0).any(axis=0)
    step = np.array([_last_digit(cell) for cell in cells[telling]])
    agrees = np.abs(cells - expected)[telling] <= 0.51 * step
    if len(cases) < _LEAST_CASES or agrees.sum() < 2 or 2 * agrees.sum() <= len(agrees):
        return False
    return bool(np.minimum(step / spread[telling], 1)[agrees].prod() < _BY_CHANCE)


def _last_digit(number: float) -> float:
    """Such as 0.01 for 3.14. Digits past the ninth may be the arithmetic's own."""
    decimals = np.format_float_positional(number, precision=9, fractional=False).partition(".")[2].rstrip("0")
    return 10.0 ** -len(decimals)
