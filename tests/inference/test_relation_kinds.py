"""Bipartite and undirected relations under every method. `test_mcmc.py` holds the sampler against `exact`."""

import itertools
import math

import jax
import networkx as nx
import numpy as np
import numpyro
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sampler_cases import RELATIONS, bipartite, block, planted, undirected
from scipy.special import beta
from sklearn.metrics import adjusted_rand_score, average_precision_score

import causal_ppl as cp

pytestmark = pytest.mark.filterwarnings("ignore::causal_ppl.errors.ConvergenceWarning")
ALPHA, B1, B2 = 1.5, 0.6, 1.3  # as `block` has them
KINDS = {"bipartite": bipartite(0, 4, 5), "undirected": undirected(0, 8)}
QUICK = {"robust": {"chains": 2, "iterations": 10}, "numpyro": {"chains": 1, "draws": 50}, "mcmc": {"iterations": 50}}


def seatings(size):
    """Every partition with its probability, as the restaurant fills."""
    found = [((), 1.0)]
    for seated in range(size):
        found = [
            ((*z, table), chance * (z.count(table) or ALPHA) / (seated + ALPHA))
            for z, chance in found
            for table in range(len(set(z)) + 1)
        ]
    return found


def by_hand(matrix, two_sides):
    """The evidence and each pair's rate, with none of the library's code."""
    rows, columns = matrix.shape
    pairs = list(
        itertools.product(range(rows), range(columns)) if two_sides else itertools.combinations(range(rows), 2)
    )
    states = (
        itertools.product(seatings(rows), seatings(columns)) if two_sides else ((z, (z[0], 1)) for z in seatings(rows))
    )
    total, rates = 0, np.zeros(matrix.shape)
    for (down, first), (along, second) in states:
        blocks = {}
        for i, j in pairs:
            blocks.setdefault((down[i], along[j]) if two_sides else frozenset((down[i], along[j])), []).append((i, j))
        counts = [[sum(matrix[pair] == value for pair in own) for value in (1, 0)] for own in blocks.values()]
        weight = first * second * math.prod(beta(B1 + yes, B2 + no) / beta(B1, B2) for yes, no in counts)
        total += weight
        for own, (yes, no) in zip(blocks.values(), counts, strict=True):
            rates[tuple(zip(*own, strict=True))] += weight * (B1 + yes) / (B1 + B2 + yes + no)
    return total, (rates if two_sides else rates + rates.T) / total


@pytest.mark.parametrize("columns", [[2, 2], None], ids=["bipartite", "undirected"])
def test_exact_and_the_default_run_match_a_sum_by_hand(columns):
    matrix = planted(3, [[0.9, 0.1], [0.1, 0.7]], [1, 2] if columns else [3, 3], columns, hidden=0.3)[0]
    relation = cp.Relation.from_matrix(matrix, bipartite=bool(columns), directed=False)
    evidence, rates = by_hand(matrix, bool(columns))
    exact, expected = cp.fit(relation, "exact", prior=block()), np.where(np.isnan(matrix), rates, matrix)
    assert exact.details["log_evidence"] == pytest.approx(math.log(evidence))
    np.testing.assert_allclose(exact.edges, expected, atol=1e-9)
    sampled = cp.fit(relation, prior=block())
    np.testing.assert_allclose(sampled.edges, expected, atol=0.02)
    np.testing.assert_allclose(sampled.same_class, exact.same_class, atol=0.03)  # 4 errors of 4,000 draws


@pytest.mark.slow
@pytest.mark.parametrize("case", ["undirected", "bipartite", "bipartite, mostly unknown"])
def test_the_numpyro_sampler_matches_enumeration(case):
    """From 4,000 effective draws or more, a probability has a standard error of at most 0.008."""
    relation, options = RELATIONS[case]
    exact = cp.fit(relation, "exact", **options)
    found = cp.fit(relation, "numpyro", chains=2, draws=6000, iterations=18_000, **options)
    np.testing.assert_allclose(found.edges, exact.edges, atol=0.02)
    np.testing.assert_allclose(found.same_class, exact.same_class, atol=0.02)
    means = [result.draws.scalars["log_joint"].mean() for result in (found, exact)]
    assert means[0] == pytest.approx(means[1], abs=0.15)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_both_samplers_infer_the_same_hyperparameters(kind):
    ours, reference = cp.fit(KINDS[kind]), cp.fit(KINDS[kind], "numpyro", chains=2, draws=4000)
    for name in ("alpha", "b1", "b2", "n_classes"):
        first, second = (np.log(result.draws.scalars[name]) for result in (ours, reference))
        error = first.std() * np.hypot(*(result.diagnostics.ess[name] ** -0.5 for result in (ours, reference)))
        assert first.mean() == pytest.approx(second.mean(), abs=4.5 * error)


@pytest.mark.parametrize("columns", [[2, 1], None], ids=["bipartite", "undirected"])
def test_the_numpyro_model_simulates_its_own_prior(columns):
    shape = (2, 3) if columns else (4, 4)
    blank = cp.Relation.from_matrix(np.full(shape, np.nan), bipartite=bool(columns), directed=False)
    drawn = numpyro.infer.Predictive(cp.numpyro_model(blank, prior=block()), num_samples=4000)(jax.random.key(0))
    graphs, z = np.asarray(drawn["G"]), np.asarray(drawn["z"])
    np.testing.assert_allclose(graphs.mean(axis=0), blank.counted() * B1 / (B1 + B2), atol=4.5 * 0.0075)
    assert not graphs[:, ~blank.counted()].any()
    together = cp.fit(blank, "exact", prior=block()).same_class
    np.testing.assert_allclose((z[:, :, None] == z[:, None]).mean(axis=0), together, atol=4.5 * 0.008)
    assert columns or np.array_equal(drawn["rates"], drawn["rates"].mT)


@pytest.mark.parametrize("relation", [bipartite(0, 2, 3), undirected(4, 4)], ids=["bipartite", "undirected"])
def test_map_finds_the_best_graph_and_classes(relation):
    unknown, size = relation.having(-1), len(relation.names)
    partitions = [z for z, _ in seatings(size) if len(set(zip(z, relation.side, strict=True))) == len(set(z))]
    scores = []
    for chosen in itertools.product((False, True), repeat=len(unknown)):
        edges = np.concatenate([relation.present, unknown[list(chosen)]])
        graph = relation.with_pairs(edges, np.ones(len(edges), int), "absent")
        scores += [cp.log_score(relation, graph, z) for z in partitions]
    found = cp.fit(relation, "map")
    assert len(unknown) and found.log_score == pytest.approx(max(scores))
    assert cp.log_score(relation, found.graph(), found.classes) == pytest.approx(max(scores))
    assert cp.log_score(relation, found.edges, found.classes) == pytest.approx(max(scores))


@pytest.mark.parametrize("method", ["mcmc", "map", "robust"])
@pytest.mark.parametrize("columns", [[25, 15], None], ids=["bipartite", "undirected"])
def test_planted_classes_are_recovered(method, columns):
    rates = (
        [[0.8, 0.05], [0.05, 0.7], [0.7, 0.7]] if columns else [[0.7, 0.05, 0.05], [0.05, 0.05, 0.7], [0.05, 0.7, 0.1]]
    )
    matrix, classes = planted(0, rates, [15, 20, 12], columns, hidden=0.1)
    relation = cp.Relation.from_matrix(matrix, bipartite=bool(columns), directed=False)
    result = cp.fit(relation, method, **({"chains": 2, "iterations": 60} if method == "robust" else {}))
    # No class mixes planted ones. In so small a relation the posterior may split one along a chance pattern.
    true = dict(zip(result.classes, classes, strict=True))
    assert (result.classes.map(true) == classes).all() and adjusted_rand_score(classes, result.classes) > 0.85
    assert result.laws["pairs"].sum() == relation.counted().sum()
    for law in result.laws.itertuples():
        rate = rates[true[law.source_class]][true[law.target_class] - 3 * bool(columns)]
        assert law.rate == pytest.approx(rate, abs=4.5 * math.sqrt(rate * (1 - rate) / (0.9 * law.pairs)))
        assert law.lower < law.rate < law.upper


@pytest.mark.slow
@pytest.mark.parametrize("columns", [[500, 400, 300], None], ids=["bipartite", "undirected"])
def test_planted_classes_of_a_large_sparse_relation_are_recovered(columns):
    matrix, classes = planted(1, 0.002 + 0.04 * np.eye(3), [400, 500, 300], columns)
    result = cp.fit(cp.Relation.from_matrix(matrix, bipartite=bool(columns), directed=False), "mcmc", iterations=100)
    assert adjusted_rand_score(classes, result.classes) > 0.97


@pytest.mark.parametrize("method", ["mcmc", "map", "exact", "robust", "degree", "low_rank", "empty", "random"])
@pytest.mark.parametrize("kind", KINDS)
def test_answers_have_the_relations_own_shape(method, kind):
    relation = KINDS[kind]
    result = cp.fit(relation, method, **QUICK.get(method, {"prior": block()} if method == "exact" else {}))
    edges, graph, links = result.edges, result.graph(0.1), result.missing_links(100)
    assert len(links) == relation.count(-1) and links["probability"].is_monotonic_decreasing
    np.testing.assert_allclose(result.expected(links[["source", "target"]]), links["probability"])
    if kind == "undirected":
        np.testing.assert_allclose(edges, edges.T, atol=1e-12)
        assert (links["source"] < links["target"]).all()
        assert set(graph.edges) == set(graph.reverse().edges) and not any(d for *_, d in graph.edges(data="directed"))
    else:
        assert edges.shape == (4, 5) and not result.edge_matrix[~relation.counted()].any()
        assert all(source.endswith("(row)") and target not in relation.names[:4] for source, target in graph.edges)
        with pytest.raises(cp.InputError, match="has 4 as a source"):
            result.predict([(4, 0)])
    assert graph.number_of_edges() == (edges > 0.1).sum(axis=None)
    if result.kind == "posterior":
        assert result.errors.shape == edges.shape
        for drawn in result.graphs(20):
            matrix = nx.to_numpy_array(drawn, relation.names, bool)
            assert not matrix[relation.dense() == 0].any() and (kind == "bipartite" or (matrix == matrix.T).all())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "method, options, message",
    [
        *((method, {}, "this relation is") for method in ("q1", "q2", "notears")),
        ("fges", {}, "is for tables"),
        ("mcmc", {"prior": cp.BlockPrior(leak=0.1)}, "have no order"),
        ("map", {"prior": cp.BlockPrior(form="paper")}, "have no order"),
        ("mcmc", {"tiers": [[4]]}, "Tiers order"),
    ],
)
def test_what_needs_an_order_is_refused(kind, method, options, message):
    with pytest.raises(cp.InputError, match=message):
        cp.fit(KINDS[kind], method, **options)


def test_knowledge_follows_the_kind():
    blank = np.full((3, 3), np.nan)
    known = {"prior": block(), "required": [(2, 0)], "forbidden": [(1, 2)]}
    edges = cp.fit(cp.Relation.from_matrix(blank, directed=False), "exact", **known).edges
    assert (edges.loc[0, 2], edges.loc[2, 1]) == (1, 0)
    two_sides = cp.Relation.from_matrix(blank, bipartite=True)
    edges = cp.fit(two_sides, "exact", **known).edges
    assert (edges.loc[2, 0], edges.loc[1, 2]) == (1, 0) and 0 < edges.loc[0, 2] < 1
    with pytest.raises(cp.InputError, match="is also forbidden"):
        cp.fit(cp.Relation.from_matrix(blank, directed=False), required=[(2, 0)], forbidden=[(0, 2)])
    with pytest.raises(cp.InputError, match="on both sides"):
        cp.fit(two_sides, classes={"0 (row)": "a", "0 (column)": "a"})


def test_degree_counts_only_possible_pairs():
    relation = cp.Relation.from_matrix([[1, 1, None], [0, 1, 0]], bipartite=True)
    rate = (3 + 1) / (5 + 2)
    expected = 1 - math.exp(-(2 + rate) / 3 * (0 + rate) / 2 / rate)
    assert cp.fit(relation, "degree").edges.loc[0, 2] == pytest.approx(expected)


def test_low_rank_on_two_sides_equals_a_square_with_the_other_pairs_unknown():
    relation = bipartite(0, 8, 12)
    padded = cp.Relation.from_matrix(np.where(relation.counted() & (relation.dense() >= 0), relation.dense(), np.nan))
    np.testing.assert_allclose(cp.fit(relation, "low_rank").edges, cp.fit(padded, "low_rank").edges.iloc[:8, 8:])


@pytest.mark.parametrize("options", [{"bipartite": True}, {"directed": False}])
def test_a_study_hides_and_scores_each_pair_once(options, tmp_path):
    pairs = pd.DataFrame(np.argwhere(planted(0, [[0.7, 0.1], [0.1, 0.7]], [8, 8])[0]), columns=["source", "target"])
    pairs.to_csv(tmp_path / "edges.csv", index=False)
    relation, truth = cp.simulate("files", edges=tmp_path / "edges.csv", hidden=0.25, **options)
    hidden, result = relation.having(-1), cp.fit(relation, "degree")
    assert len(hidden) == (64 if "bipartite" in options else 30)
    ends = result.labels[hidden]
    true = [(int(source), int(target)) in set(pairs.itertuples(index=False)) for source, target in ends]
    metrics = cp.evaluate(result, truth)
    assert metrics["true_edges"] == sum(true)
    assert metrics["average_precision"] == pytest.approx(average_precision_score(true, result.predict(ends)))


@settings(max_examples=60)
@given(st.integers(0, 1000), st.integers(2, 9), st.sampled_from([0, 0.3, 0.9]), st.booleans())
def test_counts_agree_with_the_dense_matrix(seed, size, hidden, two_sides):
    relation = bipartite(seed, size, 1 + seed % 5, hidden) if two_sides else undirected(seed, size, hidden)
    seen, counted = relation.dense(), relation.counted()
    classes = np.random.default_rng(seed).integers(3, size=(2, len(seen)))
    members = np.eye(classes.max() + 1, dtype=int)[classes]
    for value, found in zip((1, 0), relation.block_counts(classes), strict=True):
        plain = members.mT @ ((seen == value) & counted) @ members
        np.testing.assert_array_equal(
            found, plain if two_sides else np.triu(plain + plain.mT, 1) + np.tril(plain + np.triu(plain, 1).mT)
        )
    for value in (1, 0, -1):
        assert relation.count(value) == (seen[counted] == value).sum() == len(relation.having(value))
    np.testing.assert_array_equal(relation.lookup(np.argwhere(np.ones(seen.shape))), seen.ravel())
