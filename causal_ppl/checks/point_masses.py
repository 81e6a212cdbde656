"""Columns in which most cells hold one value. The other rows then decide every covariance."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy.stats import hypergeom

from causal_ppl.checks.reporting import panels, remedies
from causal_ppl.checks.reporting.finding import Finding, few
from causal_ppl.checks.sample import Sample
from causal_ppl.data.names import listing
from causal_ppl.data.table.observations import BINARY, CONTINUOUS, ORDINAL

_LEAST_CELLS = 10
_LEAST_SHARE = 0.5
_SPIKE = 4  # times the next commonest value, which rounding alone does not give
_LOPSIDED = 0.8  # a point mass's share
_SURE = 3  # a correlation, in standard errors


class PointMass(NamedTuple):
    value: float
    share: float
    spike: bool


def check(sample: Sample) -> tuple[list[Finding], Sample]:
    """Point masses in measurements, and links between rare levels. Also the sample without those measurements."""
    masses = {node: mass for node in sample.nodes(CONTINUOUS, ORDINAL, BINARY) if (mass := _point_mass(sample, node))}
    measured = [node for node in sample.nodes(CONTINUOUS) if sample.table.levels[node] > 2]
    spikes = {node: masses[node] for node in measured if node in masses and masses[node].spike}
    found = [_of_spikes(sample, spikes)] if spikes else []
    lopsided = {node: mass for node, mass in masses.items() if mass.share >= _LOPSIDED and node not in spikes}
    if not sample.score.flexible and (links := _chance_links(sample, lopsided)):
        found.append(_of_links(sample, links))
    return found, sample.without(list(spikes))


def _point_mass(sample: Sample, node: int) -> PointMass | None:
    own = sample.own(node)
    values, counts = np.unique(own[~np.isnan(own)], return_counts=True)
    if len(values) < 2 or counts.max() < max(_LEAST_CELLS, _LEAST_SHARE * counts.sum()):
        return None
    return PointMass(values[counts.argmax()], counts.max() / counts.sum(), counts.max() >= _SPIKE * np.sort(counts)[-2])


def _chance_links(sample: Sample, masses: dict[int, PointMass]) -> dict[tuple[int, int], int]:
    """The edges that a Gaussian model is sure of and Fisher's exact test is not, with the rare rows that they share."""
    nodes = list(masses)
    links = {}
    for pair in np.array(nodes, int)[np.argwhere(sample.graph[np.ix_(nodes, nodes)])].tolist():
        values = sample.values[:, pair]
        rare = values[~np.isnan(values).any(axis=1)] != [masses[node].value for node in pair]
        rows = len(rare)
        counts = rare.sum(axis=0)
        shared = int(rare.all(axis=1).sum())
        if not shared or counts.max() == rows:
            continue
        sure = np.corrcoef(rare.T)[0, 1] * math.sqrt(rows) > _SURE
        if sure and hypergeom.sf(shared - 1, rows, *counts) > 0.05 / math.comb(len(nodes), 2) and counts.min() < 10:
            links[pair[0], pair[1]] = shared
    return links


def _of_spikes(sample: Sample, masses: dict[int, PointMass]) -> Finding:
    names = sample.names(list(masses))
    nodes_at = defaultdict(list)
    recorded = {node: float(sample.recorded(node, np.array([mass.value]))[0]) for node, mass in masses.items()}
    most = max(masses, key=lambda node: masses[node].share)
    text = (
        f"Most cells of {listing(names)} hold one value ({recorded[most]:g} fills {masses[most].share:.0%} of"
        f" {sample.table.names[most]!r}). The other rows decide the edges there, and can make false ones look sure."
    )
    for node, value in recorded.items():
        nodes_at[value].append(node)
    chosen = {value: remedies.columns(sample.names(nodes)) for value, nodes in nodes_at.items()}
    edits = [f"{data} = {data}.ne({value!r}).astype(float).where({data}.notna())" for value, data in chosen.items()]
    remedy = remedies.remedy("Write 0 for that value and 1 for any other:", edits)
    drawn = (
        panels.histogram(sample.label(node), sample.own(node), sample.own(node) == mass.value, "the one value")
        for node, mass in masses.items()
    )
    return Finding("piles of ties", names, text, remedy, panels.seen(drawn))


def _of_links(sample: Sample, links: dict[tuple[int, int], int]) -> Finding:
    pairs = ["{!r} with {!r}".format(*sample.names(list(pair))) for pair in links]
    text = (
        f"Some links rest on rare values that meet in so few rows (at most {max(links.values())}) that it may be"
        f" chance: {few(pairs)}. The model takes them for surer than they are."
    )
    remedy = remedies.flexible(sample, "has logistic regressions")
    panel = panels.bars("link", "rows where both are rare", pairs[:8], list(links.values())[:8])
    nodes = sorted({node for pair in links for node in pair})
    return Finding("rare values", sample.names(nodes), text, remedy, panels.seen([panel]))
