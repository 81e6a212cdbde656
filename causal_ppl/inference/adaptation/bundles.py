"""Columns that are one thing: a category spread over columns of 0 and 1, or a pile and the column that flags it."""

from itertools import product
from os.path import commonprefix
from typing import NamedTuple

import numpy as np

from causal_ppl.checks import point_masses
from causal_ppl.checks.sample import Sample
from causal_ppl.data.knowledge import Knowledge
from causal_ppl.data.table.observations import BINARY, CONTINUOUS, NOMINAL, Column
from causal_ppl.data.table.table import Table
from causal_ppl.model.scores.bge.moments import MOST_LEVELS

_LEAST_OVERLAP = 10  # rows in which chance would have put two of a category's columns at 1
_BLURRED = 0.02
_LEAST_PREFIX = 3  # characters


class Bundle(NamedTuple):
    members: list[int]  # The first stands for them all.
    pile: float | None = None  # the value of the first that the second flags


def find(sample: Sample, knowledge: Knowledge) -> list[Bundle]:
    table = sample.table
    flags = [node for node in sample.nodes(BINARY) if table.columns[node].labels == (0, 1)]
    found = _flagged_piles(sample, sample.nodes(BINARY))
    taken = {node for bundle in found for node in bundle.members}
    found += _categories(table, [node for node in flags if node not in taken])
    return [bundle for bundle in found if _are_alike(table, knowledge, bundle.members)]


def _flagged_piles(sample: Sample, flags: list[int]) -> list[Bundle]:
    """Such as a time that ends with the follow-up, and whether the event came first. Rounding may blur a few rows."""
    found = []
    for node in sample.nodes(CONTINUOUS) if flags else ():
        own = sample.values[:, node]
        ends = [value for value in point_masses.spikes(sample, node) if value in (np.nanmin(own), np.nanmax(own))]
        for value, flag in product(ends, flags):
            piled = own == value
            differing = min((piled != (sample.table.cells[:, flag] == level)).sum() for level in (0, 1))
            if differing <= _BLURRED * min(piled.sum(), (~piled).sum()):
                found.append(Bundle([node, flag], value))
                flags = [other for other in flags if other != flag]
                break
    return found


def _categories(table: Table, flags: list[int]) -> list[Bundle]:
    """Two columns that exclude each other may be a cause and its effect, so two need a common name as well."""
    ones = (table.cells[:, flags] == 1).astype(np.float32)
    exclusive = ones.T @ ones == 0
    counts = ones.sum(axis=0)
    left = np.argsort(-counts, kind="stable").tolist()
    found = []
    while left:
        group = [left.pop(0)]
        for other in (other for other in left if exclusive[group, other].all()):
            surprising = counts[group].sum() * counts[other] / len(ones) >= _LEAST_OVERLAP / 2
            if surprising or _are_named_alike(table, [flags[at] for at in (*group, other)]):
                group.append(other)
        members = sorted(flags[at] for at in group)
        overlap = (counts[group].sum() ** 2 - (counts[group] ** 2).sum()) / 2 / len(ones)
        plainly_one = len(group) > 2 or _are_named_alike(table, members) or counts[group].sum() == len(ones)
        if overlap >= _LEAST_OVERLAP and plainly_one and len(group) < MOST_LEVELS:
            found.append(Bundle(members))
            left = [other for other in left if other not in group]
    return found


def _are_named_alike(table: Table, nodes: list[int]) -> bool:
    return len(commonprefix([str(table.names[node]) for node in nodes])) >= _LEAST_PREFIX


def _are_alike(table: Table, knowledge: Knowledge, members: list[int]) -> bool:
    """Whether the user has said nothing of one member that does not hold for the others."""
    allowed = knowledge.allowed()
    others = np.setdiff1d(np.arange(len(allowed)), members)
    same = all((own[members][:, others] == own[members[0], others]).all() for own in (allowed, allowed.T))
    named = knowledge.needed() if knowledge.beliefs is None else knowledge.needed() | ~np.isnan(knowledge.beliefs)
    apart = named[members].any() or named[:, members].any() or (knowledge.known[members] >= 0).any()
    return same and not apart and not table.intervened[:, members].any()


def joined(table: Table, bundles: list[Bundle]) -> Table:
    """With each bundle in its first column, and its other columns constant."""
    if not bundles:
        return table
    cells = table.cells.copy()
    columns = list(table.columns)
    constant = table.constant.copy()
    levels = table.levels.copy()
    for (first, *others), pile in bundles:
        if pile is None:
            own = cells[:, [first, *others]]
            codes = np.where((own == 1).any(axis=1), (own == 1).argmax(axis=1), own.sum(axis=1) - 1)
            seen = ~np.isnan(codes)
            cells[:, first] = np.nan
            distinct, cells[seen, first] = np.unique(codes[seen], return_inverse=True)
            columns[first] = Column(NOMINAL if len(distinct) > 2 else BINARY, tuple(map(str, distinct)))
            levels[first] = len(distinct)
        cells[:, others] = 0
        constant[others] = True
    table = table.with_cells(cells, columns)
    table.constant, table.levels = constant, levels
    return table
