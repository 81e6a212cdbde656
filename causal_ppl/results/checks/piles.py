"""Columns in which most cells hold one value. The few other rows then decide every covariance."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from causal_ppl.evidence.names import listing
from causal_ppl.evidence.observations import BINARY, CONTINUOUS, ORDINAL
from causal_ppl.results.checks import panels, remedies
from causal_ppl.results.checks.finding import Finding
from causal_ppl.results.checks.sample import Sample

_LEAST_SHARE, _SPIKE = 0.5, 4  # A spike is this many times the next commonest value, which rounding alone is not.
_THIN_SHARE, _FEW = 0.85, 10


class Pile(NamedTuple):
    value: float
    share: float
    thin: bool  # whether hardly any rows hold another value
    spike: bool  # whether it is a heap in a measurement


def check(sample: Sample) -> tuple[list[Finding], Sample]:
    """Also the sample without those columns."""
    piles = {node: pile for node in sample.nodes(CONTINUOUS, ORDINAL, BINARY) if (pile := _pile(sample, node))}
    thin = [node for node, pile in piles.items() if pile.thin]
    thin = thin if len(thin) > 1 else []  # It takes two such columns to share their few rows by chance.
    if not (nodes := [node for node, pile in piles.items() if pile.spike or node in thin]):
        return [], sample
    names, most = sample.names(nodes), max(nodes, key=lambda node: piles[node].share)
    finding = (
        f"Most cells of {listing(names)} hold one value ({piles[most].share:.0%} of {sample.table.names[most]!r}). The"
        " few other rows decide the edges there, and can make false ones look sure."
    )
    drawn = (
        panels.histogram(sample.label(node), sample.own(node), sample.own(node) == piles[node].value, "the one value")
        for node in nodes
    )
    remedy = _remedy(sample, {node: piles[node] for node in nodes}, thin)
    return [Finding("piles of ties", names, finding, remedy, panels.seen(drawn))], sample.without(nodes)


def _pile(sample: Sample, node: int) -> Pile | None:
    own = sample.own(node)
    values, counts = np.unique(own[~np.isnan(own)], return_counts=True)
    if len(values) < 2 or counts.max() < _FEW:
        return None
    share, measured = counts.max() / counts.sum(), not sample.table.columns[node].discrete and len(values) > 2
    spike = measured and share >= _LEAST_SHARE and counts.max() >= _SPIKE * np.sort(counts)[-2]
    return Pile(values[counts.argmax()], share, share >= _THIN_SHARE and counts.sum() - counts.max() < _FEW, spike)


def _remedy(sample: Sample, piles: dict[int, Pile], thin: list[int]) -> str:
    table = sample.table
    countable = table.batches is None and not table.transforms and set(sample.nodes(CONTINUOUS)) <= set(piles)
    dropped, sharing = [] if countable else thin, defaultdict(list)
    for node, pile in piles.items():
        if node not in dropped and table.columns[node].numeric and table.columns[node].type != BINARY:
            sharing[float(sample.recorded(node, np.array([pile.value]))[0])].append(node)
    chosen = {value: remedies.columns(sample.names(nodes)) for value, nodes in sharing.items()}
    lines = [f"{data} = {data}.ne({value!r}).astype(float).where({data}.notna())" for value, data in chosen.items()]
    steps = ["record only whether a cell holds another value"] * bool(lines)
    if countable:
        steps.append("score the table as categories")
        lines += ["score=cp.BDeu()", "--score bdeu"]
    if dropped:
        steps.append(f"leave out the columns that differ in under {_FEW} rows")
        lines += remedies.exclude(sample, dropped)
    sentence = ", and ".join(steps)
    return remedies.remedy(f"{sentence[0].upper()}{sentence[1:]}:", *lines)
