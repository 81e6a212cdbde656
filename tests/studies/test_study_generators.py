"""Simulated data against the formulas that they should follow."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.stats import chi2_contingency

import causal_ppl as cp
from causal_ppl.studies.simulate import topologies
from causal_ppl.studies.simulate.bif import read_bif

GRAPHS = ("erdos_renyi", "scale_free", "layered", "block_prior")
BIF = """
network lawn { property "made up for a test"; }
variable rain { type discrete [ 2 ] { yes, no }; }
variable tap { type discrete [ 3 ] { off, low, high }; property position = (1, 2); }
variable wet { type discrete [ 2 ] { NA, dry }; }  // a comment
probability ( wet | rain, tap ) { (no, off) 0.1, 0.9; default 0.8, 0.2; (yes, high) 1, 0; }
probability ( rain ) { table 0.3, 0.7; }
probability ( tap | rain ) { table 0.7 0.2  0.2 0.3  0.1 0.5; }
"""


@settings(max_examples=30)
@given(st.sampled_from(GRAPHS), st.sampled_from(["linear", "categorical", "relation"]), st.integers(0, 99))
def test_a_seed_fixes_the_data_and_its_graph_is_the_same_for_all_data(generator, data, seed):
    (evidence, truth), (again, _) = (cp.simulate(generator, seed=seed, nodes=9, data=data) for _ in range(2))
    np.testing.assert_array_equal(evidence.values, again.values)
    assert tuple(truth) == evidence.names and nx.is_directed_acyclic_graph(truth)
    assert set(truth.edges) == set(cp.simulate(generator, seed=seed, nodes=9, rows=5, noise="gumbel")[1].edges)
    if classes := nx.get_node_attributes(truth, "class"):
        assert all(classes[source] < classes[target] for source, target in truth.edges)


@pytest.mark.parametrize("generator", GRAPHS)
def test_the_order_of_the_columns_gives_nothing_away(generator):
    matrices = [nx.to_numpy_array(cp.simulate(generator, seed=s, rows=2)[1], weight=None) for s in range(40)]
    assert np.triu(sum(matrices)).sum() / np.sum(matrices) == pytest.approx(0.5, abs=0.06)


def test_graphs_have_the_stated_edges():
    rng = np.random.default_rng(0)
    counts = [topologies.erdos_renyi(rng, nodes=10, edges_per_node=3)[0].sum() for _ in range(1000)]
    assert np.mean(counts) == pytest.approx(30, abs=0.4)
    graph = topologies.scale_free(rng, nodes=200, edges_per_node=4)[0]
    assert graph.sum() == 4 * 196 and graph.sum(axis=1).max() == 4 and graph.sum(axis=0).max() > 30
    graph, classes = topologies.layered(rng, nodes=30, layers=[8, 10, 12], rate=1)
    assert np.bincount(classes).tolist() == [8, 10, 12] and graph.sum() == 80 + 120


def test_the_block_prior_has_its_enumerated_probabilities():
    rng = np.random.default_rng(0)
    drawn = np.array([topologies.block_prior(rng, nodes=3)[0] for _ in range(12_000)])
    edges, fork = drawn.sum(axis=(1, 2)), drawn.sum(axis=2).max(axis=1) == 2
    assert (edges == 0).mean() == pytest.approx(25 / 48, abs=0.015)
    assert ((edges == 2) & fork).mean() == pytest.approx(3 * 5 / 144, abs=0.01)


@pytest.mark.parametrize(
    ("noise", "law"),
    [("gaussian", stats.norm()), ("exponential", stats.expon(-1)), ("gumbel", stats.gumbel_r(-np.euler_gamma))],
)
def test_the_true_weights_leave_the_stated_noise(noise, law):
    table, truth = cp.simulate("erdos_renyi", nodes=8, rows=2000, noise=noise, weights=(0.7, 1.1))
    w = nx.to_numpy_array(truth)
    assert stats.kstest((table.values - table.values @ w).ravel(), law.cdf).pvalue > 0.01
    assert w.min() < 0 < w.max() and 0.7 <= abs(w[w != 0]).min() < abs(w).max() <= 1.1


@pytest.mark.parametrize("scale", ["standardised", "internal"])
def test_scaled_columns_have_unit_variance_and_weights_in_their_units(scale):
    table, truth = cp.simulate("erdos_renyi", nodes=8, rows=40_000, scale=scale, noise="gumbel")
    np.testing.assert_allclose(table.values.var(axis=0), 1, atol=0.05)
    for column, weights in zip(table.values.T, nx.to_numpy_array(truth).T, strict=True):
        fitted = np.linalg.lstsq(table.values[:, weights != 0], column)[0]
        np.testing.assert_allclose(fitted, weights[weights != 0], atol=0.03)


def test_categorical_columns_depend_along_edges_and_not_between_causes():
    table, truth = cp.simulate("layered", nodes=3, layers=[2, 1], rate=1, data="categorical", rows=5000, seed=1)
    frame, (a, b, c) = pd.DataFrame(table.values, columns=table.names), nx.topological_sort(truth)
    assert stats.chi2_contingency(pd.crosstab(frame[a], frame[b])).pvalue > 0.01
    assert stats.chi2_contingency(pd.crosstab([frame[a], frame[b]], frame[c])).pvalue < 1e-9


def test_a_relation_hides_the_stated_share_and_tells_no_lie():
    relation, truth = cp.simulate("layered", nodes=20, data="relation", hidden=0.25)
    seen = relation.dense()
    assert (seen == -1).sum() == 95
    np.testing.assert_array_equal(seen[seen >= 0], nx.to_numpy_array(truth, relation.names)[seen >= 0])


def test_a_bif_network_is_sampled_by_its_tables(tmp_path):
    (path := tmp_path / "lawn.bif").write_text(BIF)
    rows = read_bif(path).sample(np.random.default_rng(0), 60_000)
    taps = pd.crosstab(rows["rain"], rows["tap"], normalize="index")
    np.testing.assert_allclose(taps, [[0.7, 0.2, 0.1], [0.2, 0.3, 0.5]], atol=0.01)
    np.testing.assert_allclose(rows.groupby(["rain", "tap"])["wet"].mean(), [0.2, 0.2, 0, 0.9, 0.2, 0.2], atol=0.02)
    table, truth = cp.simulate("bif", path=path, rows=50)
    assert table.kind == "categorical" and set(truth.edges) == {("rain", "tap"), ("rain", "wet"), ("tap", "wet")}


@pytest.mark.parametrize(
    ("good", "bad", "said"),
    [
        ("0.3, 0.7", "0.3, 0.3", "sum to 1"),
        ("default 0.8, 0.2;", "", "sum to 1"),
        ("(no, off)", "(no, shut)", "shut"),
        ("tap | rain", "tap | snow", "snow"),
        ("( rain ) { table 0.3, 0.7;", "( rain | wet ) { default 0.3, 0.7;", "cycle"),
        ("probability ( rain )", "", "one probability block"),
    ],
)
def test_a_faulty_bif_file_is_refused(tmp_path, good, bad, said):
    (path := tmp_path / "lawn.bif").write_text(BIF.replace(good, bad))
    with pytest.raises(cp.InputError, match=said):
        cp.simulate("bif", path=path)


def test_a_users_files_are_shuffled_under_their_names(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).random((30, 5)) + np.arange(5), columns=list("abcde"))
    files = {name: tmp_path / f"{name}.csv" for name in ("table", "truth", "classes")}
    frame.assign(set=["c", ""] * 15).to_csv(files["table"], index=False)
    files["truth"].write_text("source,target\nd,a\nb,a\nb,c\n")
    files["classes"].write_text("node,group\na,NA\nb,x\n")
    table, truth = cp.simulate("files", **files, targets="set", rows=12)
    assert table.names != tuple("abcde") and len(table.values) == 12
    assert table.values[0].astype(int).tolist() == ["abcde".index(name) for name in table.names]
    assert table.intervened.any(axis=0).tolist() == [name == "c" for name in table.names]
    assert set(truth.edges) == {("d", "a"), ("b", "a"), ("b", "c")} and truth.nodes["a"]["class"] == "NA"
    for seed in range(4):
        relation, same = cp.simulate("files", edges=files["truth"], hidden=0, seed=seed)
        assert {(relation.names[i], relation.names[j]) for i, j in relation.present} == set(same.edges)
        assert set(same.edges) == set(truth.edges)


@pytest.mark.parametrize(
    ("generator", "options", "said"),
    [
        ("erdos", {}, "erdos_renyi"),
        ("erdos_renyi", {"node": 5}, "no option 'node'"),
        ("erdos_renyi", {"data": "relation", "rows": 5}, "no option 'rows'"),
        ("erdos_renyi", {"nodes": 5, "edges_per_node": 3}, "at most 2"),
        ("erdos_renyi", {"nodes": 150, "edges_per_node": 70}, "internal"),
        ("layered", {"nodes": 2}, "no node"),
        ("layered", {"noise": "cauchy"}, "gumbel"),
        ("files", {"table": "a.csv"}, "truth"),
        ("files", {"table": "a.csv", "truth": "b.csv", "hidden": 0.1}, "no option 'hidden'"),
    ],
)
def test_bad_options_are_refused(generator, options, said):
    with pytest.raises(cp.InputError, match=said):
        cp.simulate(generator, **options)


def test_a_mixed_table_has_every_type_and_blanks_that_depend_on_a_whole_column():
    table, truth = cp.simulate("erdos_renyi", nodes=12, rows=2000, data="mixed", blanks=0.2, batches=4)
    assert table.types.value_counts().to_dict() == {"continuous": 6, "binary": 2, "ordinal": 2, "nominal": 2}
    assert set(truth.edges) == set(cp.simulate("erdos_renyi", nodes=12)[1].edges) and table.batches.max() == 3
    assert not table.blank[:, 0].any() and table.blank[:, 1:].mean() == pytest.approx(0.2, abs=0.015)
    assert np.corrcoef(table.cells[:, 0], table.blank.sum(axis=1))[0, 1] > 0.3


@pytest.mark.parametrize("data", ["linear", "mixed"])
def test_batches_shift_the_columns(data):
    table = cp.simulate("erdos_renyi", nodes=6, edges_per_node=0, rows=3000, data=data, batches=10)[0]
    means = pd.DataFrame(table.cells).groupby(table.batches).mean()
    assert (means.std() > 0.15 * table.cells.std(axis=0)).all()  # Chance alone gives 0.06.


def as_frame(table):
    return pd.DataFrame(table.numbers(), columns=table.names)


def test_curved_effects_follow_the_true_edges_and_are_not_straight():
    table, truth = cp.simulate("erdos_renyi", nodes=12, edges_per_node=1, rows=20_000, data="curved")
    frame, bends = as_frame(table), []
    for node in (node for node in truth if truth.in_degree(node) == 1):
        cause, effect = frame[next(iter(truth.pred[node]))], frame[node]
        around_curve = (effect - effect.groupby(pd.qcut(cause, 100), observed=True).transform("mean")).var()
        assert around_curve == pytest.approx(1, abs=0.08)
        bends.append(effect.var() * (1 - cause.corr(effect) ** 2) / around_curve)
    assert len(bends) >= 3 and min(bends) > 1.02 and max(bends) > 1.3


def test_skewed_columns_are_the_exponentials_of_the_plain_ones_and_lose_their_weights():
    plain, (table, truth) = (cp.simulate("erdos_renyi", nodes=8, skewed=share) for share in (0, 0.25))
    plain, frame = as_frame(plain[0]), as_frame(table)
    skewed = frame.columns[(frame != plain).any()]
    assert len(skewed) == 2 and np.log(frame[skewed]).corrwith(plain[skewed]).tolist() == pytest.approx([1, 1])
    assert all(("weight" in edge) == {a, b}.isdisjoint(skewed) for a, b, edge in truth.edges(data=True))


def test_confounders_link_just_the_pairs_that_the_truth_names():
    table, truth = cp.simulate("erdos_renyi", nodes=10, edges_per_node=0, rows=5000, confounders=3)
    linked = np.argwhere(np.triu(as_frame(table).corr().abs() > 0.07, 1))
    assert len(truth) == 10 and not truth.edges and len(truth.graph["confounded"]) == 3
    assert {tuple(table.names[at] for at in pair) for pair in linked} == set(truth.graph["confounded"])


@pytest.mark.parametrize("data", ["linear", "curved", "mixed", "categorical"])
def test_a_node_that_is_set_no_longer_follows_its_causes(data):
    table, truth = cp.simulate("erdos_renyi", nodes=4, edges_per_node=1.5, rows=10_000, interventions=4, data=data)
    assert table.intervened.sum(axis=0).tolist() == [2000] * 4 and table.intervened.sum(axis=1).max() == 1
    coarse = as_frame(table).rank(pct=True).mul(4).round()
    for cause, effect in truth.edges:
        was_set = table.intervened[:, table.names.index(effect)]
        assert chi2_contingency(pd.crosstab(coarse[cause][was_set], coarse[effect][was_set])).pvalue > 1e-3
    assert min(chi2_contingency(pd.crosstab(coarse[a], coarse[b])).pvalue for a, b in truth.edges) < 1e-9


@pytest.mark.parametrize(
    "options, message",
    [
        ({"interventions": 7}, "at most 6"),
        ({"interventions": 6, "rows": 10}, "at least 14 rows"),
        ({"skewed": 0.5, "data": "categorical"}, "has none"),
        ({"confounders": 1, "data": "relation"}, "confounders"),
    ],
)
def test_a_setting_that_cannot_be_drawn_is_refused(options, message):
    with pytest.raises(cp.InputError, match=message):
        cp.simulate("erdos_renyi", nodes=6, **options)
