"""Evidence small enough to enumerate, shared by the tests of the reference methods."""

import numpy as np
import pandas as pd

import causal_ppl as cp

EIGHT_ROWS = pd.DataFrame(
    [
        (1, 2.1, 2.9, 0.3),
        (2, 3.9, 6.2, -1.1),
        (3, 6.3, 8.8, 0.9),
        (4, 7.7, 12.4, 0.2),
        (5, 10.4, 14.6, -0.7),
        (6, 11.6, 18.5, 1.4),
        (2.5, 4.4, 6.1, 0.8),
        (4.5, 9.9, 15.2, -0.4),
    ]
)


def random_relation(nodes, seed, *, acyclic=True):
    """About half the entries are unknown."""
    rng = np.random.default_rng(seed)
    classes = rng.integers(3, size=nodes)
    graph = rng.random((nodes, nodes)) < np.where(classes[:, None] < classes, 0.7, 0 if acyclic else 0.2)
    return cp.Relation.from_matrix(np.where(rng.random((nodes, nodes)) < 0.5, graph, np.nan))


def random_table(columns, seed, kind, *, rows=30, interventions=False):
    """Each column leans on the one before it. Under `interventions`, a third of the rows set column 1."""
    rng = np.random.default_rng(seed)
    values, was_set = rng.normal(size=(rows, columns)), (np.arange(rows) < rows // 3) & interventions
    for column in range(1, columns):
        values[:, column] += np.where(was_set & (column == 1), 0, 0.9 * values[:, column - 1])
    values = values if kind == "continuous" else np.digitize(values, [-0.6, 0.6])
    return cp.Table(values, targets=pd.DataFrame({1: was_set}), kind=kind)
