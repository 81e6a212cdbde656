"""Evidence with a prior and knowledge, small enough to enumerate, for the tests of the tuned sampler."""

import itertools

import numpy as np
import pandas as pd

import causal_ppl as cp
from causal_ppl.model.scores.adapted.score import Adapted


def random_relation(seed, size, cyclic=False, hidden=0.5):
    rng = np.random.default_rng(seed)
    level = rng.integers(3, size=size)
    matrix = (rng.random((size, size)) < np.where(level[:, None] < level, 0.7, 0.15 * cyclic)).astype(float)
    matrix[rng.random((size, size)) < hidden] = np.nan
    np.fill_diagonal(matrix, 0)
    return cp.Relation.from_matrix(matrix)


def planted(seed, rates, sizes, columns=None, hidden=0.0):
    """A matrix with NaN where hidden, and its nodes' classes: bipartite if the `columns` have sizes, else symmetric."""
    rng = np.random.default_rng(seed)
    down, along = (rng.permutation(np.repeat(np.arange(len(own)), own)) for own in (sizes, columns or sizes))
    along = along if columns else down
    matrix = (rng.random((len(down), len(along))) < np.array(rates)[np.ix_(down, along)]).astype(float)
    matrix[rng.random(matrix.shape) < hidden] = np.nan
    if columns:
        return matrix, np.concatenate([down, len(sizes) + along])
    return np.triu(matrix, 1) + np.triu(matrix, 1).T, down


def undirected(seed, size, hidden=0.3):
    matrix = planted(seed, [[0.9, 0.15], [0.15, 0.6]], [size // 2, size - size // 2], hidden=hidden)[0]
    return cp.Relation.from_matrix(matrix, directed=False)


def bipartite(seed, rows, columns, hidden=0.3):
    sizes = ([count // 2, count - count // 2] for count in (rows, columns))
    return cp.Relation.from_matrix(planted(seed, [[0.9, 0.1], [0.2, 0.7]], *sizes, hidden)[0], bipartite=True)


def layered(seed, shape, layers=1, counts=False, **kind):
    """Several relations, or counts, or both. Their unlisted pairs are absent in the first and unknown in the others."""
    rng = np.random.default_rng(seed)
    means = rng.gamma(0.6, 3 if counts else 1.2, (layers, 2, 2))[:, np.arange(shape[0]) % 2][
        ..., np.arange(shape[1]) % 2
    ]
    cube = rng.poisson(means * rng.gamma(2, 0.5, means.shape)).clip(max=np.inf if counts else 1).astype(float)
    cube[rng.random(cube.shape) < np.where(np.arange(layers), 0.6, 0.15)[:, None, None]] = np.nan
    if kind.get("directed") is False:
        cube = np.triu(cube, 1) + np.triu(cube, 1).mT
    return cp.Relation.from_matrix(
        dict(zip("abcd", cube, strict=False)) if layers > 1 else cube[0], counts=counts, **kind
    )


def random_table(seed, size, kind, intervene=False, rows=25):
    rng = np.random.default_rng(seed)
    targets = (rng.random((rows, size)) < 0.25) & (np.arange(size) % 2 == 1) & intervene
    values = rng.normal(size=(rows, size))
    for node in range(1, size):
        weights = rng.choice([0, 0.7, -1.2], node)
        values[:, node] += ~targets[:, node] * (values[:, :node] @ weights)
    if kind == "categorical":
        values = np.minimum(np.digitize(values, [0, 1.2]), 1 + np.arange(size) % 2)
    return cp.Table(values, targets=pd.DataFrame(targets), kind="categorical" if kind == "categorical" else None)


def mixed_frame(seed, size=5, rows=60):
    """Nominal, continuous, binary, ordinal and nominal columns, cut from linked normals."""
    a, b, c, d, e = random_table(seed, 5, "continuous", rows=rows).values.T
    columns = {
        0: np.array(list("wxyz"))[np.digitize(a, [-0.7, 0, 0.7])],
        1: b,
        2: c > 0,
        3: np.digitize(d, [-1, 0, 1]),
        4: np.array(list("rpq"))[np.digitize(e, [-0.5, 0.5])],
    }
    return pd.DataFrame(columns).iloc[:, :size]


def curved_frame(seed, rows):
    """A U-shaped effect, a straight one with skewed noise, and two discrete columns that depend on those."""
    rng = np.random.default_rng(seed)
    a = rng.normal(size=rows)
    b = 0.6 * a**2 + rng.normal(size=rows)
    c = 0.4 * b + rng.exponential(size=rows)
    kind = np.array(list("qpr"))[np.digitize(c + rng.logistic(size=rows), [0.5, 2])]
    return pd.DataFrame({0: a, 1: b, 2: c, 3: np.abs(a) + rng.logistic(0, 0.4, rows) > 0.8, 4: kind})


def block(**changes):
    return cp.BlockPrior(**{"alpha": 1.5, "beta": (0.6, 1.3), "leak": 0} | changes)


PER_PAIR = {pair: (0.3 + i, 4 - 0.6 * i) for i, pair in enumerate(itertools.permutations("abc", 2))}
RELATIONS = {
    "strict": (random_relation(0, 6), {"prior": block()}),
    "mostly seen": (random_relation(1, 6, hidden=0.15), {"prior": block(alpha=0.4)}),
    "two nodes": (random_relation(2, 2, hidden=1), {"prior": block()}),
    "leak": (random_relation(3, 6, cyclic=True), {"prior": block(leak=0.07)}),
    "paper": (random_relation(4, 5), {"prior": block(form="paper", alpha=4)}),
    "unordered": (random_relation(5, 6, cyclic=True, hidden=0.3), {"prior": block(ordered=False)}),
    "integer classes": (random_relation(6, 6, True), {"prior": block(leak=0.1), "classes": {0: 5, 3: 2, 4: 2}}),
    "text classes": (random_relation(7, 6, True), {"prior": block(leak=0.1), "classes": {0: "x", 1: "y", 5: "z"}}),
    "per-pair beta": (
        random_relation(8, 5, True),
        {"prior": block(leak=0.2, beta=PER_PAIR), "classes": dict(enumerate("abcab"))},
    ),
    "knowledge": (
        random_relation(9, 5, hidden=1),
        {"prior": block(), "required": [(0, 1)], "forbidden": [(0, 2)], "tiers": [[3], [2, 4]]},
    ),
    "undirected": (undirected(0, 7), {"prior": block()}),
    "undirected, mostly unknown": (undirected(1, 6, 0.7), {"prior": block(), "classes": {0: 1, 1: 0, 2: 1}}),
    "bipartite": (bipartite(0, 3, 5), {"prior": block()}),
    "bipartite, mostly unknown": (bipartite(1, 5, 2, 0.7), {"prior": block(), "classes": {3: "a", 4: "b"}}),
    "one row": (bipartite(2, 1, 5), {"prior": block()}),
}
GENERAL = {
    "layers": (layered(0, (5, 5), 3), {"prior": block(leak=0.2)}),
    "unordered layers": (layered(1, (6, 6), 2), {"prior": block(ordered=False), "classes": {0: "x", 1: "y"}}),
    "counts": (layered(2, (5, 5), counts=True), {"prior": block(leak=0.4)}),
    "unordered counts": (layered(3, (5, 5), 2, True), {"prior": block(ordered=False)}),
    "undirected counts": (layered(4, (6, 6), 2, True, directed=False), {"prior": block()}),
    "bipartite counts": (layered(5, (3, 4), counts=True, bipartite=True), {"prior": block()}),
}
KNOWLEDGE = {"required": [(2, 0)], "forbidden": [(0, 1)], "tiers": [[3], [1]]}
BGE = {"score": cp.BGe(scale=0.5)}
TABLES = {
    "continuous": (random_table(0, 5, "continuous"), {"prior": block(), **BGE}),
    "many rows": (random_table(1, 5, "continuous", rows=400), {"prior": block(), **BGE}),
    "interventions": (random_table(2, 4, "continuous", True), {"prior": block(form="paper"), **BGE}),
    "knowledge": (random_table(3, 5, "continuous", rows=12), {"prior": block(), **BGE, **KNOWLEDGE}),
    "sparse": (random_table(4, 5, "continuous"), {"prior": cp.SparsePrior(beta=(1, 2)), **BGE}),
    "sparse knowledge": (random_table(5, 4, "categorical", True), {"prior": cp.SparsePrior(beta=(1, 1)), **KNOWLEDGE}),
    "integer classes": (random_table(6, 5, "continuous"), {"prior": block(), **BGE, "classes": {3: 0, 1: 1}}),
    "text classes": (random_table(7, 4, "continuous"), {"prior": block(), **BGE, "classes": {0: "a", 1: "b", 2: "c"}}),
    "per-pair beta": (
        random_table(8, 4, "continuous"),
        {"prior": block(beta=PER_PAIR), **BGE, "classes": dict(enumerate("abca"))},
    ),
    "categorical": (random_table(9, 5, "categorical", rows=60), {"prior": block()}),
    "categorical interventions": (random_table(10, 4, "categorical", True), {"prior": block(), **KNOWLEDGE}),
    "mixed": (cp.Table(mixed_frame(11)), {"prior": block(), **BGE}),
    "mixed, all else": (
        cp.Table(
            mixed_frame(12, 4).assign(plate=np.arange(60) % 3),
            targets=pd.DataFrame({0: np.arange(60) < 15}),
            batch="plate",
        ),
        {"prior": block(), "forbidden": [(0, 1)], "tiers": [[3], [1]]},
    ),
    "flexible": (cp.Table(curved_frame(0, 60)), {"prior": block(), "score": cp.Flexible(scale=0.5)}),
    "flexible, all else": (
        cp.Table(
            curved_frame(1, 60).iloc[:, :4].assign(plate=np.arange(60) % 2),
            targets=pd.DataFrame({1: np.arange(60) < 15}),
            batch="plate",
        ),
        {"prior": block(), "score": cp.Flexible(), "forbidden": [(2, 0)]},
    ),
    "adapted": (
        cp.Table(curved_frame(2, 60)),
        {"prior": block(), "score": Adapted(terms=((1, 0), (3, 0), (2, 0, 1), (2, 4)))},
    ),
    "adapted, all else": (
        cp.Table(
            np.exp(curved_frame(3, 90).iloc[:, :3]).assign(d=np.arange(90) % 2, plate=np.arange(90) % 3),
            targets=pd.DataFrame({1: np.arange(90) < 15}),
            batch="plate",
        ),
        {"prior": block(), "score": Adapted(logs=(0, 1, 2), terms=((1, 0), (2, 1, "d")), rows=50)},
    ),
    "adapted by default": (cp.Table(curved_frame(4, 150)), {"prior": block()}),
}


def parity_table(rows, free=1):
    """Three columns of which each is the XOR of the other two, and some free ones.

    Any of the three can be the effect, and no pair alone shows a link, so the three modes lie far apart.
    """
    bits = np.random.default_rng(0).integers(2, size=(rows, 2 + free))
    return cp.Table(np.column_stack([bits[:, 0] ^ bits[:, 1], bits]))
