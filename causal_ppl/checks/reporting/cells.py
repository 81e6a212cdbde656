"""Findings on single cells. What is stored has their columns and counts; only the terminal says which they are."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from causal_ppl.checks.reporting import bounds, panels, remedies
from causal_ppl.checks.reporting.finding import Finding, few
from causal_ppl.checks.sample import Sample
from causal_ppl.data.names import listing
from causal_ppl.data.table.observations import RARE

Cells = dict[int, np.ndarray]  # for each node, marks on the sample's rows
_MOST_LISTED = 20


class Wording(NamedTuple):
    check: str
    finding: str  # with {} for the counts of cells
    remedy: str  # a sentence without its stop
    legend: str


class Rule(NamedTuple):
    """Tests that pick out a column's marked cells and no others, and give no single cell away."""

    tests: tuple[str, ...]  # calls of pandas' methods
    of: Callable[[Sample, str], str]  # the expression to test, given that of the columns


def finding(sample: Sample, cells: Cells, wording: Wording) -> Finding:
    sharing: dict[Rule, list[int]] = defaultdict(list)
    unruled = []
    for node, marked in cells.items():
        if rule := _rule(sample, node, marked):
            sharing[rule].append(node)
        else:
            unruled.append(node)
    edits = [_blanking(sample, nodes, rule) for rule, nodes in sharing.items()]
    by_position = [_blanking_by_position(sample, node, cells[node]) for node in unruled]
    sentence = f"{wording.remedy}:"
    if unruled:
        sentence = (
            f"{wording.remedy}. The lines for {listing(sample.names(unruled))} name single rows, so they are shown only"
            " when the table is fitted."
        )
    drawn = (panels.histogram(sample.label(node), sample.own(node), cells[node], wording.legend) for node in cells)
    return Finding(
        wording.check,
        sample.names(list(cells)),
        wording.finding.format(few([_counted(sample, node, marked) for node, marked in cells.items()])),
        remedies.blanking(sample, sentence, edits),
        panels.seen(drawn),
        where=remedies.remedy(f"The cells: {_listed(sample, cells)}.", by_position),
        doubted=(tuple(cells),),
    )


def _shared_values(sample: Sample, node: int, marked: np.ndarray) -> list[float]:
    """The marked cells' values as the user gave them, or none if any is rare."""
    values, counts = np.unique(sample.values[marked, node], return_counts=True)
    if counts.min() < RARE:
        return []
    return [bounds.plain_number(value) for value in sample.recorded(node, values)]


def _counted(sample: Sample, node: int, marked: np.ndarray) -> str:
    shared = " or ".join(f"{value:g}" for value in _shared_values(sample, node, marked))
    count = "1 cell" if marked.sum() == 1 else f"{marked.sum():,} cells"
    return f"{count}{f' of {shared}' if shared else ''} in {sample.table.names[node]!r}"


def _listed(sample: Sample, cells: Cells) -> str:
    """The first cell of each column, then the second of each, and so on."""
    rows = {node: np.flatnonzero(marked) for node, marked in cells.items()}
    spots = sorted((turn, node, row) for node in cells for turn, row in enumerate(rows[node][:_MOST_LISTED]))
    said = []
    for _, node, row in spots[:_MOST_LISTED]:
        [value] = sample.recorded(node, sample.values[[row], node])
        [label] = sample.table.rows[sample.rows[[row]]].tolist()
        said.append(f"{value:g} in {sample.table.names[node]!r} at {sample.table.rows.name or 'index'} {label}")
    return few(said, sum(map(len, rows.values())), _MOST_LISTED)


def _as_given(sample: Sample, data: str) -> str:
    return data


def _as_numbers(sample: Sample, data: str) -> str:
    return f"{data}.astype(float)"  # pandas does not compare a category with a number.


def _from_batch_median(sample: Sample, data: str) -> str:
    numbers = _as_numbers(sample, data)
    return f"({numbers} - {numbers}.groupby(data[{sample.table.batch!r}], observed=True).transform('median'))"


def _rule(sample: Sample, node: int, marked: np.ndarray) -> Rule | None:
    """By value, since that holds after rows are dropped or sorted."""
    present = ~np.isnan(sample.values[:, node])
    values = sample.recorded(node, sample.values[present, node])
    chosen = marked[present]
    discrete = sample.table.columns[node].discrete
    shared = _shared_values(sample, node, marked)
    # The last digits of a long decimal depend on what read the file.
    if shared and all(value == round(value, 6) for value in shared) and not np.isin(values[~chosen], shared).any():
        return Rule((f"isin({shared})",), _as_given)
    if tests := bounds.separating(values, chosen):
        return Rule(tests, _as_numbers if discrete else _as_given)
    if sample.table.batches is not None:
        medians = pd.Series(values).groupby(sample.table.batches[sample.rows[present]]).transform("median")
        if tests := bounds.separating(values - medians.to_numpy(), chosen):
            return Rule(tests, _from_batch_median)
    return None


def _blanking(sample: Sample, nodes: list[int], rule: Rule) -> str:
    data = remedies.columns(sample.names(nodes))
    tests = " | ".join(f"{rule.of(sample, data)}.{test}" for test in rule.tests)
    return f"{data} = {data}.mask({tests})"


def _blanking_by_position(sample: Sample, node: int, marked: np.ndarray) -> str:
    positions = sample.table.positions[sample.rows[marked]].tolist()
    return f"data.iloc[{positions}, list(data).index({sample.table.names[node]!r})] = None"
