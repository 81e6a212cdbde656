"""BOSS, LiNGAM, FCI, the bootstrap, and knowledge in the searches."""

import random
from itertools import permutations, product
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from causallearn.search.ConstraintBased.PC import pc as their_pc
from causallearn.search.PermutationBased.BOSS import boss as their_boss
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import causal_ppl as cp
from causal_ppl.graphs import dags
from causal_ppl.model.scores.registry import score_for
from causal_ppl.report import tables


def best_score(table, cost):
    """Over every order, and every set of earlier parents."""
    score, nodes = score_for(table, None).for_search(), range(len(table.names))
    statistics, best = score.bind(table).statistics, {}
    for node, bits in product(nodes, product((False, True), repeat=len(nodes))):
        if not bits[node]:
            parents = np.flatnonzero(bits)
            best[node, frozenset(parents.tolist())] = score.family_score(statistics, node, parents) - cost * sum(bits)
    return max(
        sum(
            max(value for (own, parents), value in best.items() if own == node and parents <= set(order[:at]))
            for at, node in enumerate(order)
        )
        for order in permutations(nodes)
    )


@pytest.mark.parametrize(("seed", "data"), [(0, "linear"), (1, "linear"), (2, "mixed"), (3, "categorical")])
def test_boss_reaches_the_best_score_of_all_graphs(seed, data):
    table, _ = cp.simulate("erdos_renyi", seed=seed, nodes=5, rows=300, data=data, interventions=seed % 2)
    result = cp.fit(table, "boss", restarts=3)
    assert result.details["log_score"] == pytest.approx(best_score(table, np.log(300) / 2))


@pytest.mark.parametrize("seed", range(3))
def test_boss_agrees_with_causal_learn_s(seed):
    """It has one start, so it gets as many calls as ours has starts, and the sparsest answer counts."""
    table, _ = cp.simulate("erdos_renyi", seed=seed, nodes=10, rows=3000, scale="internal")
    random.seed(0)
    answers = (their_boss(table.values, "local_score_BIC_from_cov", verbose=False).graph == -1 for _ in range(11))
    theirs = min(answers, key=lambda found: (found | found.T).sum())
    np.testing.assert_array_equal(cp.fit(table, "boss").cpdag(), theirs)


def test_boss_directs_a_curve_under_flexible():
    cause, noise = np.random.default_rng(0).normal(size=(2, 400))
    result = cp.fit(pd.DataFrame({"y": cause**2 + noise / 2, "x": cause}), "boss", score=cp.Flexible())
    assert result.kind == "dag" and list(result.graph().edges) == [("x", "y")]


@pytest.mark.parametrize("seed", range(4))
def test_pc_without_knowledge_is_causal_learn_s(seed):
    table, _ = cp.simulate("erdos_renyi", seed=seed, nodes=8, rows=200, scale="standardised")
    theirs = their_pc(table.values, show_progress=False).G.graph == -1
    np.testing.assert_array_equal(cp.fit(table, "pc").cpdag(), theirs)


@pytest.mark.parametrize("method", ["pc", "fges", "boss"])
def test_knowledge_directs_a_chain_and_invents_no_collider(method):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(900, 4)).cumsum(axis=1), columns=list("abcd"))
    chain = {("a", "b"), ("b", "c"), ("c", "d")}
    for known in ({"tiers": [["a"], ["b"]]}, {"required": [("a", "b")]}, {"forbidden": [("b", "a")]}):
        assert set(cp.fit(frame, method, **known).graph().edges(data="rests_on")) == {(*e, "knowledge") for e in chain}
    apart = cp.fit(frame, method, forbidden=[("a", "c"), ("c", "a")])
    assert set(apart.graph().edges) == chain | {edge[::-1] for edge in chain}


@pytest.mark.parametrize("method", ["pc", "fges", "boss"])
@settings(max_examples=25)
@given(st.integers(0, 10_000))
def test_any_knowledge_is_kept_in_every_member_of_the_class(method, seed):
    """Most of it is wrong, so the data pull against it."""
    table, rng = cp.simulate("erdos_renyi", seed=seed, nodes=6, rows=200)[0], np.random.default_rng(seed)
    order = rng.permutation(table.names).tolist()
    required = [(order[i], order[j]) for i, j in np.argwhere(np.triu(rng.random((6, 6)) < 0.15, 1))]
    forbidden = [pair for pair in permutations(order, 2) if rng.random() < 0.15 and pair not in required]
    result = cp.fit(table, method, required=required, forbidden=forbidden, tiers=[order[:2], order[4:]])
    assert all(result.edges.loc[pair] == 1 for pair in required)
    assert not result.predict([*forbidden, *product(order[4:], order[:2])]).any()
    assert method == "pc" or dags.member(result.edge_matrix) is not None


@pytest.mark.parametrize("method", ["fges", "boss"])
def test_true_tiers_leave_fewer_errors(method):
    errors = np.zeros(2)
    for seed in range(4):
        table, truth = cp.simulate("layered", seed=seed, nodes=12, rate=0.6, rows=60, scale="standardised")
        tiers = [[node for node, own in truth.nodes(data="class") if own == layer] for layer in range(3)]
        true = nx.to_numpy_array(truth, table.names, weight=None)
        fits = cp.fit(table, method), cp.fit(table, method, tiers=tiers)
        errors += [np.abs(fit.edges.to_numpy() - true).sum() for fit in fits]
    assert errors[1] < 0.7 * errors[0]


def test_lingam_finds_the_directions_and_weights_of_a_chain_in_its_units():
    a, b, c = np.random.default_rng(0).uniform(-1, 1, (3, 3000))
    result = cp.fit(pd.DataFrame({"c": 100 * (c - a - b), "a": a, "b": 5 * (a + b)}), "lingam")
    assert set(result.graph().edges(data="rests_on")) == {("a", "b", "form"), ("b", "c", "form")}
    assert [result.weights.loc["a", "b"], result.weights.loc["b", "c"]] == pytest.approx([5, -20], rel=0.05)


@pytest.fixture(scope="module")
def confounded():
    """a -> b <- hidden -> c <- d, and c -> e."""
    a, b, c, d, e, hidden = np.random.default_rng(0).normal(size=(6, 3000))
    c += d + hidden
    return pd.DataFrame({"e": e + c, "b": a + b + hidden, "still": 1.0, "c": c, "a": a, "d": d})


def test_fci_says_what_a_tail_without_an_arrowhead_means(tmp_path):
    """No DAG has the independences of a ring of four."""
    ring = nx.to_numpy_array(nx.Graph(["ab", "bc", "cd", "da", "ae"]))
    values = np.random.default_rng(0).multivariate_normal(np.zeros(5), np.linalg.inv(np.eye(5) + 0.38 * ring), 3000)
    result = cp.fit(pd.DataFrame(values, columns=list("abcde")), "fci", alpha=0.01)
    assert sorted(mark for _, mark, _ in result.details["marks"]) == ["---"] * 4 + ["--o"]
    [notice] = [text for text in result.notices if "selection bias" in text]
    assert "'a' and 'b'" in notice and "'a' and 'e'" in notice
    assert np.array_equal(result.edges, ring / 2)
    result.export(tmp_path / "graph.dagitty")
    assert {'  "a" -- "b"', '  "a" --@ "e"'} < set((tmp_path / "graph.dagitty").read_text().splitlines())


@pytest.mark.parametrize("method, step", [("pc", "utils.PCUtils.Meek.meek"), ("ges", "search.ScoreBased.GES.ges")])
def test_an_edge_with_two_arrowheads_stays_a_link(method, step, monkeypatch):
    graph = SimpleNamespace(graph=np.array([[0, 1], [1, 0]]))
    answer = SimpleNamespace(G=graph) if method == "pc" else {"G": graph}
    monkeypatch.setattr(f"causallearn.{step}", lambda *args, **options: answer)
    a, b = np.random.default_rng(0).normal(size=(2, 50))
    result = cp.fit(pd.DataFrame({"still": 1.0, "a": a, "b": a + b}), method)
    assert result.edges.loc["a", "b"] == result.edges.loc["b", "a"] == 0.5
    assert "left undirected: 'a' and 'b'" in " ".join(result.notices)


def test_fci_s_marks_reach_the_stored_result_the_graph_and_the_files(confounded, tmp_path, capsys):
    cp.fit(confounded, "fci", alpha=0.01).save(tmp_path / "result.nc")
    result, arrows = cp.load(tmp_path / "result.nc"), {("a", "b", "o->"), ("d", "c", "o->"), ("c", "e", "-->")}
    assert {(a, b, mark) for a, mark, b in result.details["marks"]} == arrows | {("b", "c", "<->")}
    assert set(result.graph().edges(data="mark")) == arrows and "'b' and 'c'" in " ".join(result.notices)
    assert tables.edge_table(result).set_index(["source", "target"])["mark"]["b", "a"] == "<-o"
    result.export(tmp_path / "graph.dagitty")
    lines = (tmp_path / "graph.dagitty").read_text().splitlines()
    assert lines[0] == "pag {" and {'  "b" <-> "c"', '  "b" <-@ "a"', '  "e" <- "c"'} < set(lines)
    assert not capsys.readouterr().out
    shares = cp.fit(confounded, "fci", alpha=0.001, bootstrap=5).details["mark_shares"]
    assert ["b", "<->", "c", 1.0] in shares


def test_a_bootstrap_s_shares_are_those_of_resampled_rows():
    """The method finds its edge where the first row was drawn, which has the chance 1 - (1 - 1 / rows) ** rows."""
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 2)), columns=["a", "b"])

    def mine(evidence, *, seed, row):
        assert len(evidence.values) == 20
        return cp.Result.from_graph(np.eye(2, k=1) * (frame["a"][row] in evidence.values[:, 0]))

    result = cp.fit(frame, mine, row=0, bootstrap=1000)
    assert result.kind == "probabilities" and result.settings["bootstrap"] == 1000 and result.edges.loc["b", "a"] == 0
    assert stats.binomtest(round(1000 * result.edges.loc["a", "b"]), 1000, 1 - 0.95**20).pvalue > 1e-3


@pytest.mark.parametrize("method", ["pc", "fges", "boss", "notears", "lingam"])
def test_a_bootstrap_goes_around_any_baseline_and_repeats(method, confounded, tmp_path):
    known = {} if method == "lingam" else {"tiers": [["c"], ["e"]]}
    result, again = (cp.fit(confounded[:300], method, bootstrap=3, **known) for _ in range(2))
    result.save(tmp_path / "result.nc")
    assert cp.load(tmp_path / "result.nc").edges.equals(again.edges)
    assert result.edges.loc["c", "e"] + result.edges.loc["e", "c"] * (method == "lingam") == 1


def test_a_bootstrap_is_refused_where_it_means_nothing_or_the_method_has_its_own(confounded):
    for evidence, method, count in [
        (confounded, "mcmc", 5),
        (confounded, "pc", 1),
        (cp.Relation.from_edges([(0, 1)]), "degree", 5),
    ]:
        with pytest.raises(cp.InputError, match="bootstrap"):
            cp.fit(evidence, method, bootstrap=count)
    with pytest.raises(cp.InputError, match="needs another name"):
        cp.fit(confounded, lambda _, seed, bootstrap: None, bootstrap=5)


def test_a_bootstrap_of_classes_invents_no_collider(tmp_path):
    a, c, b = np.random.default_rng(0).normal(size=(3, 2000))
    result = cp.fit(pd.DataFrame({"a": a + b, "c": c + b, "b": b}), "fges", penalty=4, bootstrap=10)
    found = cp.evaluate(result, nx.DiGraph(["ba", "bc"]))
    assert found["shd_cpdag"] == found["parent_aid"] == 0 and np.isnan(found["shd"])
    assert len(tables.summary_edges(result)) == 2 and "10 resamples" in result._repr_html_()


def test_pc_follows_knowledge_by_all_of_meek_s_rules():
    a, d, c, b = np.random.default_rng(0).normal(size=(4, 5000))
    frame = pd.DataFrame({"a": a, "d": (d := d + a), "c": (c := c + d / 2 + a), "b": b + c / 2 + a})
    assert cp.fit(frame, "pc", alpha=0.001, required=[("d", "c")]).edges.loc["a", "b"] == 1
