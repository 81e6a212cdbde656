"""The tuned sampler and the search built on it, against enumeration.

With 4 x 4,000 draws that are nearly independent, a probability's Monte Carlo error is at most 0.004, so the
tolerance is five standard errors.
"""

import itertools

import numpy as np
import pandas as pd
import pytest

import causal_ppl as cp
from causal_ppl.inference.sampler import chain
from causal_ppl.model import joint

TOLERANCE = 0.02
LONG = {"draws": 4000, "iterations": 12_000}


def random_relation(seed, size, cyclic=False, hidden=0.5):
    rng = np.random.default_rng(seed)
    level = rng.integers(3, size=size)
    matrix = (rng.random((size, size)) < np.where(level[:, None] < level, 0.7, 0.15 * cyclic)).astype(float)
    matrix[rng.random((size, size)) < hidden] = np.nan
    np.fill_diagonal(matrix, 0)
    return cp.Relation.from_matrix(matrix)


def random_table(seed, size, kind, intervene=False, rows=25):
    rng = np.random.default_rng(seed)
    targets = (rng.random((rows, size)) < 0.25) & (np.arange(size) % 2 == 1) & intervene
    values = rng.normal(size=(rows, size))
    for node in range(1, size):
        weights = rng.choice([0, 0.7, -1.2], node)
        values[:, node] += ~targets[:, node] * (values[:, :node] @ weights)
    if kind == "categorical":
        values = np.minimum(np.digitize(values, [0, 1.2]), 1 + np.arange(size) % 2)
    return cp.Table(values, targets=pd.DataFrame(targets))


def assert_close(evidence, **options):
    exact, found = cp.fit(evidence, "exact", draws=10, **options), cp.fit(evidence, **LONG, **options)
    assert found.converged
    np.testing.assert_allclose(found.edges, exact.edges, atol=TOLERANCE)
    if not isinstance(options["prior"], cp.SparsePrior):
        np.testing.assert_allclose(found.same_class, exact.same_class, atol=TOLERANCE)
    if isinstance(evidence, cp.Table):
        np.testing.assert_allclose(found.ancestors, exact.ancestors, atol=TOLERANCE)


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
}


@pytest.mark.parametrize("case", RELATIONS)
def test_a_relation_matches_enumeration(case):
    assert_close(RELATIONS[case][0], **RELATIONS[case][1])


@pytest.mark.parametrize("case", TABLES)
def test_a_table_matches_enumeration(case, monkeypatch):
    if case == "many rows":  # Its edges turn over about ten times more slowly.
        monkeypatch.setitem(LONG, "iterations", 100_000)
    assert_close(TABLES[case][0], **TABLES[case][1])


def test_splits_and_merges_alone_match_enumeration(monkeypatch):
    """The sweep over nodes mixes so well on six nodes that it would hide a wrong split ratio."""
    monkeypatch.setattr(relation_chain.class_moves, "sweep_nodes", lambda key, context, blocks: blocks)
    monkeypatch.setattr(relation_chain, "_sweeps", relation_chain.kernel(relation_chain._sweeps.__wrapped__))
    monkeypatch.setitem(LONG, "iterations", 40_000)
    for case in ("strict", "leak", "unordered", "text classes"):
        assert_close(RELATIONS[case][0], **RELATIONS[case][1])


def ordered_partitions(size):
    labels = np.array(list(itertools.product(range(size), repeat=size)))
    return [z for z in labels if len(set(z)) == z.max() + 1]


@pytest.mark.parametrize(
    "seed, prior",
    list(
        enumerate([None, None, block(), block(leak=0.05), block(leak=0.6), block(ordered=False), block(beta=(3, 0.2))])
    ),
)
def test_map_finds_the_best_of_every_graph_and_partition(seed, prior):
    relation = random_relation(seed, 4, cyclic=seed in (3, 4, 5), hidden=0.3)
    seen = relation.dense()
    unknown = np.argwhere(seen < 0)
    best = -np.inf
    for values in itertools.product((0, 1), repeat=len(unknown)):
        seen[tuple(unknown.T)] = values
        best = max(best, *(cp.log_score(relation, seen, z, prior=prior) for z in ordered_partitions(4)))
    found = cp.fit(relation, "map", prior=prior)
    assert found.log_score == pytest.approx(best)
    assert cp.log_score(relation, found.graph(), found.classes, prior=prior) == pytest.approx(best)


@pytest.mark.parametrize("size, seed, leak", [(5, 10, 0), (5, 11, 0.1), (6, 12, 0), (6, 13, 0), (6, 14, 0.1)])
def test_map_finds_the_best_pair_of_up_to_six_nodes(size, seed, leak):
    relation, prior = random_relation(seed, size, cyclic=leak > 0, hidden=0.2), block(leak=leak)
    seen, classes = relation.dense(), np.array(ordered_partitions(size))
    members = np.eye(size)[classes]
    unknown, best = tuple(np.nonzero(seen < 0)), -np.inf
    for values in itertools.product((0, 1), repeat=len(unknown[0])):
        seen[unknown] = values
        counts = (members.mT @ marked @ members for marked in (seen, 1 - seen - np.eye(size)))
        scores = joint.log_classes(members.sum(1), prior) + joint.log_blocks(*counts, np.array(prior.beta), prior)
        best = max(best, scores.max())
    assert cp.fit(relation, "map", prior=prior).log_score == pytest.approx(best)


@pytest.mark.parametrize("case", ["continuous", "knowledge", "sparse", "text classes", "categorical interventions"])
def test_map_on_a_table_beats_every_exact_draw(case):
    table, options = TABLES[case]
    found, draws = cp.fit(table, "map", **options), cp.fit(table, "exact", **options)._draws
    scoring = {key: options[key] for key in ("prior", "score") if key in options}
    classes = None if case == "sparse" else found.classes
    assert found.log_score == pytest.approx(cp.log_score(table, found.graph(), classes, **scoring))
    assert found.log_score >= draws.scalars["log_joint"].max() - 1e-6


def test_classes_outgrow_their_room():
    """A transitive tournament in the strict model needs a class for each node; the prior adds more to the rest."""
    matrix = np.full((80, 80), np.nan)
    matrix[:58, :58] = np.triu(np.ones((58, 58)), 1)
    with pytest.warns(cp.ConvergenceWarning):
        result = cp.fit(cp.Relation.from_matrix(matrix), prior=block(alpha=1e4), chains=1, iterations=20)
    assert result.to_arviz().posterior["n_classes"].min() > relation_chain.FIRST_ROOM
    assert list(result.classes[:58]) == sorted(set(result.classes[:58]))


def test_a_node_may_have_every_other_as_a_parent():
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(500, 7))
    table = cp.Table(np.column_stack([causes, causes.sum(axis=1) + rng.normal(size=500)]))
    assert cp.fit(table).graph().in_degree(7) == 7
