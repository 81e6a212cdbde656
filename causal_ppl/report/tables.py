"""A result's pairs as the files, the plots and the page need them, never as a d x d matrix for a large relation."""

import platform
from collections.abc import Callable
from functools import wraps
from importlib.metadata import version
from typing import TypeVar
from weakref import WeakKeyDictionary

import networkx as nx
import numpy as np
import pandas as pd

from causal_ppl import __version__
from causal_ppl.causal.directions import PRIOR
from causal_ppl.data.relation.observed import UNKNOWN
from causal_ppl.results.result import Result

ALL_PAIRS_UP_TO = 1000  # nodes
Found = TypeVar("Found")


def once(function: Callable[[Result], Found]) -> Callable[[Result], Found]:
    """Keep the answer while the result lives: on a large relation it takes seconds. Callers must not change it."""
    kept: WeakKeyDictionary[Result, Found] = WeakKeyDictionary()

    @wraps(function)
    def recall(result: Result) -> Found:
        if result not in kept:
            kept[result] = function(result)
        return kept[result]

    return recall


@once
def edge_table(result: Result) -> pd.DataFrame:
    """The rows of edges.csv: every possible pair once, or past ALL_PAIRS_UP_TO nodes the listed ones."""
    relation = result.relation
    names = result.labels
    if len(names) <= ALL_PAIRS_UP_TO:
        pairs = np.argwhere(~np.eye(len(names), dtype=bool) if relation is None else relation.counted())
    else:
        pairs = np.argwhere(result.edge_matrix) if relation is None else relation.pairs
    table = pd.DataFrame({"source": names[pairs[:, 0]], "target": names[pairs[:, 1]]})
    if relation is None:
        table = table.assign(probability=result.probabilities(pairs), **result.associations(pairs))
        if "sign" in table:
            table["sign"] = table["sign"].astype("Int8").mask(table["strength"].isna())
        reasons = np.full((len(names),) * 2, None)
        summary = result.summary_pairs(0.5)
        reasons[tuple(summary.T)] = result.rests_on(summary)
        if result.marks is not None:
            table["mark"] = result.marks[tuple(pairs.T)]
        table = table.assign(rests_on=reasons[tuple(pairs.T)], linked=result.linked(pairs))
        if result.settings.get("hidden") and result.confounded_matrix is not None:
            table["confounded"] = result.confounded_matrix[tuple(pairs.T)]
        return table
    seen = relation.lookup(pairs)
    expected = result.rates(pairs)
    unknown = seen == UNKNOWN
    probability = seen.astype(float)
    if unknown.any():  # A search fills each unknown pair with 0 or 1, not with its rate.
        probability[unknown] = result.probabilities(pairs[unknown]) if result.kind == "search" else expected[unknown]
    return table.assign(
        probability=probability, observed=pd.Series(seen, dtype="Int8").mask(unknown), expected=expected
    )


@once
def summary_graph(result: Result) -> nx.DiGraph:
    """`result.graph()`; for a large relation, its part among the listed pairs."""
    relation = result.relation
    if relation is None or len(result.names) <= ALL_PAIRS_UP_TO or result.details.get("acyclic"):
        return result.graph()
    probability = edge_table(result)["probability"].to_numpy()
    return result.digraph(relation.pairs[probability > 0.5], {"probability": probability[probability > 0.5]})


@once
def summary_edges(result: Result) -> pd.DataFrame:
    """The summary graph's edges by node position. For a table each linked pair comes once.

    `linked` adds both directions' probabilities for a table; `identified` is whether the direction is settled, and
    `rests_on` by what. `sign` and `strength` are there where the method has them.
    """
    position = {name: at for at, name in enumerate(result.names)}
    rows = [
        (position[source], position[target], marks["probability"], marks.get("rests_on", ""))
        for source, target, marks in summary_graph(result).edges(data=True)
        if marks.get("directed", True) or position[source] < position[target]
    ]
    types = {"source": int, "target": int, "probability": float, "rests_on": object}
    edges = pd.DataFrame(rows, columns=list(types)).astype(types)
    pairs = edges[["source", "target"]].to_numpy()
    linked = result.linked(pairs) if result.relation is None else edges["probability"]
    return edges.assign(identified=edges["rests_on"] != PRIOR, linked=linked, **result.associations(pairs))


def by_class(result: Result) -> tuple[np.ndarray, np.ndarray | None]:
    """The nodes' positions ordered by class, and each node's class where the method has any."""
    if not hasattr(result, "classes"):
        return np.arange(len(result.names)), None
    classes = result.classes.to_numpy()
    return np.argsort(classes, kind="stable"), classes


def class_sides(result: Result) -> dict[int, str]:
    """The title of each class's side, in a bipartite relation."""
    if (relation := result.relation) is None or relation.sides is None:
        return {}
    return {label: relation.sides.titles[side] for label, side in zip(result.classes, relation.side, strict=True)}


def versions() -> dict[str, str]:
    used = {name: version(name) for name in ("numba", "jax", "numpyro", "numpy", "scipy", "pandas", "arviz")}
    return {"causal-ppl": __version__, "python": platform.python_version()} | used
