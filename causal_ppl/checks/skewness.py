"""Positive columns that are better modelled as their logs."""

import numpy as np

from causal_ppl.checks.reporting import panels, remedies
from causal_ppl.checks.reporting.finding import Finding
from causal_ppl.checks.residuals import LEAST_FREEDOM, centred, in_company, unit
from causal_ppl.checks.sample import Sample
from causal_ppl.data.names import listing
from causal_ppl.data.table.columns import MOST_CODES
from causal_ppl.data.table.observations import CONTINUOUS
from causal_ppl.model.scores.adapted.readings import log_shift
from causal_ppl.regression.least_squares import unexplained

_LEAST_GAIN, _LEAST_GAIN_A_ROW = 4, 0.02  # in log likelihood
_REPORTED_SKEWNESS = 1.5


def find(sample: Sample) -> dict[int, np.ndarray]:
    """The logs of the columns that they make likelier, alone and given their closest columns (Box and Cox 1964)."""
    logs = {}
    for node in sample.nodes(CONTINUOUS):
        values = sample.values[:, node]
        if sample.table.columns[node].transform or sample.table.levels[node] <= MOST_CODES:
            continue
        if np.fmin.reduce(values) >= 0 and _skewness(sample.own(node)) > 0:
            logs[node] = np.log(values + log_shift(values))
    logs = {node: column for node, column in logs.items() if _is_likelier(sample, node, column, [])}
    # Related columns need logs alike, so each is judged beside the logs of the others.
    while logs:
        logged = sample.changed(logs)
        kept = [node for node in logs if _is_likelier(logged, node, logs[node], logged.closest(node))]
        if len(kept) == len(logs):
            break
        logs = {node: logs[node] for node in kept}
    return logs


def _is_likelier(sample: Sample, node: int, logs: np.ndarray, given: list[int]) -> bool:
    """Whether the logs make the column likelier than it is as recorded. Other columns' blanks are at their means."""
    rows = in_company(~np.isnan(sample.own(node)), sample.groups)
    groups = sample.groups[rows]
    if (freedom := len(rows) - len(np.unique(groups)) - len(given)) < LEAST_FREEDOM:
        return False
    relative = logs[rows] - logs[rows].mean()  # The Jacobian is 1 at a geometric mean of 1.
    scales = centred(np.column_stack([np.exp(relative), relative]), groups)
    recorded, logged = (unexplained(centred(sample.standardised[:, given][rows], groups), scales) ** 2).sum(axis=0)
    return bool(recorded > logged * np.exp(2 * max(_LEAST_GAIN / freedom, _LEAST_GAIN_A_ROW)))


def _skewness(values: np.ndarray) -> float:
    values = unit(values[~np.isnan(values)])
    values = values - values.sum() / max(len(values), 1)
    return float((values**3).sum() * np.sqrt(len(values)) / ((values @ values) ** 1.5 or 1))


def check(sample: Sample) -> tuple[list[Finding], Sample]:
    """Also the sample with those logs."""
    logs = find(sample)
    skewness = {node: _skewness(sample.own(node)) for node in logs}
    if max(skewness.values(), default=0) < _REPORTED_SKEWNESS:
        return [], sample
    names = sample.names(list(logs))
    text = (
        f"There is a long upper tail in {listing(names)} (skewness up to {max(skewness.values()):.1f}). The largest"
        " values decide the edges there, and can make false ones look sure."
    )
    sentence = "Model their logs:"
    edits = []
    if zeros := [node for node in logs if np.nanmin(sample.table.cells[:, node]) <= 0]:
        sentence = "Model their logs. In a column with zeros, write log(1 + x) for each x:"
        data = remedies.columns(sample.names(zeros))
        edits = ["import numpy as np", f"{data} = np.log1p({data})"]
    positive = [node for node in logs if node not in zeros]
    remedy = remedies.remedy(sentence, edits, [remedies.transform(sample, positive)] if positive else [])
    drawn = (
        panels.histogram(sample.label(node), sample.own(node)) for node in sorted(logs, key=lambda n: -skewness[n])
    )
    return [Finding("skew", names, text, remedy, panels.seen(drawn), doubted=(tuple(logs),))], sample.changed(logs)
