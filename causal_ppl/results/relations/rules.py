"""The strongest regularities of a relation's observed pairs, in words."""

import math
from collections.abc import Iterator
from itertools import chain, product, zip_longest
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from causal_ppl.data.names import Name, listing
from causal_ppl.data.relation.pair_codes import ABSENT, PRESENT, UNKNOWN
from causal_ppl.data.relation.relation import Relation
from causal_ppl.graphs.dags import flow_order

_LEAST_FORWARD = 0.9  # of the edges between classes, in a hierarchy
_LEAST_STRENGTH = 3.0
_MOST_IN_ORDER = 12  # classes; of more, a hierarchy is sought among the coarse ones


class Rule(NamedTuple):
    strength: float  # the log likelihood that it gains, less the log of how many such rules were tried
    about: frozenset[Name]  # Of the rules of one kind about the same relations, only the strongest is told.
    text: str


def _gain(hits: np.ndarray, cases: np.ndarray, usual: float) -> np.ndarray:
    """0 where the hits are rarer than is `usual`."""
    share = hits / np.maximum(cases, 1)
    usual = min(max(usual, 1e-12), 1 - 1e-12)
    return cases * (rel_entr(share, usual) + rel_entr(1 - share, 1 - usual)) * (share > usual)


def _density(part: Relation) -> float:
    return part.count(PRESENT) / max(part.count(PRESENT) + part.count(ABSENT), 1)


def _percent(share: float) -> str:
    return f"{100 * share:.2g}%" if share < 0.01 else f"{math.floor(100 * share + 0.5 * (share < 0.99))}%"


def _figures(hits: int, cases: int, part: Relation) -> str:
    return f"{hits:,} of {cases:,} known pairs ({_percent(hits / cases)}), against {_percent(_density(part))} of all"


def _called(name: Name) -> str:
    return "The relation" if name == "" else repr(name)


def _between_classes(name: Name, part: Relation, classes: np.ndarray, noun: str) -> Iterator[Rule]:
    present, absent = (own if part.directed else np.triu(own) for own in part.block_counts(classes))
    strengths = _gain(present, present + absent, _density(part)) - math.log(present.size)
    for a, b in np.argwhere(strengths > _LEAST_STRENGTH).tolist():
        ends = f"from {noun} {a} to {noun} {b}" if part.directed else f"between {noun} {a} and {noun} {b}"
        figures = _figures(present[a, b], present[a, b] + absent[a, b], part)
        text = f"{_called(name)} holds {f'within {noun} {a}' if a == b else ends} in {figures}."
        yield Rule(strengths[a, b], frozenset([name or text]), text)


def _between_relations(parts: dict[Name, Relation]) -> Iterator[Rule]:
    for (first, one), (second, other), is_reverse in product(parts.items(), parts.items(), (False, True)):
        if (one.kind != "directed") if is_reverse else (first == second):
            continue
        seen = other.lookup(one.present[:, ::-1] if is_reverse else one.present)
        hits, cases = (seen == PRESENT).sum(), (seen != UNKNOWN).sum()
        if (strength := _gain(hits, cases, _density(other)) - math.log(2 * len(parts) ** 2)) > _LEAST_STRENGTH:
            then = "it" if first == second else repr(second)
            how = "holds the other way" if is_reverse else "holds too"
            where = "the relation" if first == "" else repr(first)
            text = f"Where {where} holds, {then} {how} in {_figures(hits, cases, other)}."
            yield Rule(float(strength), frozenset([first, second]), text)


def _hierarchies(name: Name, part: Relation, classes: np.ndarray, noun: str) -> Iterator[Rule]:
    present = part.block_counts(classes)[0]
    order = flow_order(present)
    along = present[np.ix_(order, order)]
    forward, across = np.triu(along, 1).sum(), present.sum() - present.trace()
    strength = _gain(forward, across, 0.5) - math.lgamma(len(order) + 1)
    is_hierarchy = forward >= _LEAST_FORWARD * across and 2 * across > present.sum()
    if part.kind == "directed" and is_hierarchy and strength > _LEAST_STRENGTH:
        text = (
            f"{_called(name)} is a hierarchy: {forward:,} of its {across:,} edges between {noun}es run down the order"
            f" {listing(order, _MOST_IN_ORDER)}."
        )
        yield Rule(float(strength), frozenset([name]), text)


def strongest(relation: Relation, classes: np.ndarray, coarse: np.ndarray, count: int) -> list[str]:
    """The kinds of rule take turns. `classes` and `coarse` are each node's."""
    parts = relation.named_parts
    levels = {"class": classes} | ({"coarse class": coarse} if coarse.max() < classes.max() else {})
    between = list(_between_relations(parts))
    ordered = (classes, "class") if classes.max() < _MOST_IN_ORDER else (coarse, "coarse class")
    kinds = [
        [rule for noun, own in levels.items() for item in parts.items() for rule in _between_classes(*item, own, noun)],
        [rule for rule in between if len(rule.about) > 1],
        [rule for item in parts.items() for rule in _hierarchies(*item, *ordered)],
        [rule for rule in between if len(rule.about) == 1],
    ]
    ranked = []
    for rules in kinds:
        best: dict[frozenset[Name], str] = {}
        for rule in sorted(rules, key=lambda rule: -rule.strength):
            best.setdefault(rule.about, rule.text)
        ranked.append(best.values())
    return list(filter(None, chain.from_iterable(zip_longest(*ranked))))[:count]
