"""What is known of a relation's nodes, set against the classes that were found without it."""

from typing import NamedTuple

import pandas as pd

from causal_ppl.data.table.columns import MOST_CODES
from causal_ppl.results.result import Result

MOST_VALUES = 6  # that are named for one class


class Trait(NamedTuple):
    name: str
    known: int  # nodes
    by_class: dict[int, str]  # empty if no two nodes have the same value, as with a label
    in_class: float | None = None  # of categories: how often two nodes of one class share theirs,
    overall: float | None = None  # and how often any two nodes of one side do


def against_classes(result: Result) -> list[Trait]:
    relation = result.relation
    if relation is None or not hasattr(result, "classes"):
        return []
    nodes = pd.DataFrame({"class": result.classes.to_numpy(), "side": relation.side})
    return [_trait(name, nodes.assign(value=values)) for name, values in relation.traits.items()]


def _trait(name: str, nodes: pd.DataFrame) -> Trait:
    nodes = nodes[nodes["value"] != ""]
    numbers = pd.to_numeric(nodes["value"], errors="coerce")
    if numbers.notna().all() and (numbers.nunique() > MOST_CODES or (numbers % 1 != 0).any()):
        return Trait(name, len(nodes), {label: _spread(own) for label, own in numbers.groupby(nodes["class"])})
    if nodes["value"].is_unique:
        return Trait(name, len(nodes), {})
    by_class = {label: _tally(own) for label, own in nodes.groupby("class")["value"]}
    return Trait(name, len(nodes), by_class, _sharing(nodes, "class"), _sharing(nodes, "side"))


def _spread(numbers: pd.Series) -> str:
    low, middle, high = (f"{number:,.4g}" for number in (numbers.min(), numbers.median(), numbers.max()))
    return middle if low == high else f"{middle} ({low} to {high})"


def _tally(values: pd.Series) -> str:
    counts = values.value_counts()
    rest = [f"others ({counts.iloc[MOST_VALUES:].sum():,})"] * (len(counts) > MOST_VALUES)
    return "; ".join([f"{value} ({count:,})" for value, count in counts.head(MOST_VALUES).items()] + rest)


def _sharing(nodes: pd.DataFrame, group: str) -> float | None:
    """Of the pairs of nodes within a group, the share that have the same value."""
    alike, every = (
        (sizes * (sizes - 1)).sum() for sizes in (nodes.value_counts([group, "value"]), nodes.value_counts(group))
    )
    return float(alike / every) if every else None
