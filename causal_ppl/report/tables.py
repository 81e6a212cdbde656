"""A result's pairs as the files, the plots and the page need them, never as a d x d matrix for a large relation."""

import networkx as nx
import numpy as np
import pandas as pd

from causal_ppl.causal.directions import PRIOR
from causal_ppl.data.once import once
from causal_ppl.data.relation.pair_codes import UNKNOWN
from causal_ppl.results.relations import layers
from causal_ppl.results.result import Result

ALL_PAIRS_UP_TO = 1000  # nodes


def is_large(result: Result) -> bool:
    """Whether there are too many pairs, over all its relations, to list them."""
    return max(len(result.layers), 1) * len(result.names) ** 2 > ALL_PAIRS_UP_TO**2


@once
def edge_table(result: Result) -> pd.DataFrame:
    """The rows of edges.csv: every possible pair once, or of a large result the listed ones."""
    large = is_large(result)
    if result.layers:
        return layers.listed({name: _of_relation(result.layer(name), large) for name in result.layers})
    return _of_table(result, large) if result.relation is None else _of_relation(result, large)


def _ends(result: Result, pairs: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"source": result.labels[pairs[:, 0]], "target": result.labels[pairs[:, 1]]})


def _of_table(result: Result, large: bool) -> pd.DataFrame:
    size = len(result.names)
    pairs = np.argwhere(result.edge_matrix if large else ~np.eye(size, dtype=bool))
    table = _ends(result, pairs).assign(probability=result.probabilities(pairs), **result.associations(pairs))
    if "sign" in table:
        table["sign"] = table["sign"].astype("Int8").mask(table["strength"].isna())
    reasons = np.full((size, size), None)
    summary = result.summary_pairs(0.5)
    reasons[tuple(summary.T)] = result.rests_on(summary)
    if result.marks is not None:
        table["mark"] = result.marks[tuple(pairs.T)]
    table = table.assign(rests_on=reasons[tuple(pairs.T)], linked=result.linked(pairs))
    if result.settings.get("hidden") and result.confounded_matrix is not None:
        table["confounded"] = result.confounded_matrix[tuple(pairs.T)]
    return table


def _of_relation(result: Result, large: bool) -> pd.DataFrame:
    relation = result.one_relation()
    pairs = relation.pairs if large else np.argwhere(relation.counted())
    seen = relation.lookup(pairs)
    expected = result.rates(pairs)
    unknown = seen == UNKNOWN
    probability = seen.astype(float)
    if unknown.any():  # A search fills each unknown pair with 0 or 1, not with its rate.
        probability[unknown] = result.probabilities(pairs[unknown]) if result.kind == "search" else expected[unknown]
    observed = pd.Series(seen, dtype="Int8").mask(unknown)
    table = _ends(result, pairs).assign(probability=probability, observed=observed, expected=expected)
    if relation.has_counts:
        times = relation.numbers if large else relation.dense(counts=True)[tuple(pairs.T)]
        table["observed_count"] = pd.Series(times, dtype="Int64").mask(unknown)
        table["expected_count"] = result.mean_counts(pairs)
    return table


@once
def summary_graph(result: Result) -> nx.DiGraph:
    """`result.graph()`; for a large relation, its part among the listed pairs."""
    relation = result.relation
    if result.layers:
        return layers.multigraph({name: summary_graph(result.layer(name)) for name in result.layers})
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
    result.refuse_layers()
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
