"""Hidden causes as a user meets them: found by default, and allowed for in all that follows."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pygraphviz
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import causal_ppl as cp
from causal_ppl.graphs import dags
from causal_ppl.inference.mcmc.run import checkpoint, sweeper
from causal_ppl.results import diagnostics

pytestmark = pytest.mark.filterwarnings("ignore::causal_ppl.ConvergenceWarning")
CHILDREN = ("a", "b", "c", "d", "e", "f")
SHORT = {"iterations": 300, "chains": 2}


def study(rows=600, seed=2, targets=False):
    """One hidden cause of six columns. The true edges are arm -> a, lot -> a, and a -> b with the weight 0.6."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 6)) + rng.normal(size=(rows, 1)), columns=CHILDREN)
    frame[["arm", "lot"]] = rng.normal(size=(rows, 2))
    frame["a"] += 0.8 * (frame["arm"] - frame["lot"])
    if targets:
        frame["set"] = np.where(np.arange(rows) % 4, "", "a")
        frame["a"] = frame["a"].where(frame["set"] == "", rng.normal(2, 1, rows))
    return frame.assign(b=frame["b"] + 0.6 * frame["a"])


def links(result):
    return {frozenset(edge) for edge in result.graph().edges}


@pytest.fixture(scope="module")
def found():
    return cp.fit(study())


def test_the_default_finds_a_hidden_cause_in_place_of_false_links(found):
    assert found.converged
    assert found.hidden["children"].tolist() == [CHILDREN]
    assert set(found.graph().edges) == {("arm", "a"), ("lot", "a"), ("a", "b")}
    assert found.confounded.loc["c", "f"] == found.confounded.loc["f", "c"] > 0.95
    assert found.confounded["arm"].max() < 0.2
    assert found.graph().edges["a", "b"]["strength"] == pytest.approx(0.67, abs=0.07)  # Given only a, it is 0.79.

    without = cp.fit(study(), hidden=0, **SHORT)
    assert len(links(without)) > 8
    assert not without.confounded.any(axis=None)
    assert without.hidden.empty
    new = study(2000, seed=1)
    assert found.log_predictive(new) > without.log_predictive(new) - 0.02


def awkward(case):
    frame = study(1000, targets=case == "interventions")
    if case == "interventions":
        return frame, {"targets": "set"}
    if case == "blanks and batches":
        blanked = frame.mask(np.random.default_rng(1).random(frame.shape) < 0.1)
        return blanked.add(frame.index % 3, axis=0).assign(site=frame.index % 3), {"batch": "site"}
    if case == "mixed":
        return frame.assign(c=frame["c"] > 0, d=pd.qcut(frame["d"], 3, labels=["x", "y", "z"]).astype(str)), {
            "tiers": [["a"], ["b"]]
        }
    return frame, {"classes": {"arm": 0, "a": 1, "b": 2}, "required": [("a", "b")]}


@pytest.mark.parametrize("case", ["interventions", "blanks and batches", "mixed", "knowledge"])
def test_it_is_found_in_awkward_tables_and_taken_out_of_an_effect(case):
    frame, options = awkward(case)
    result = cp.fit(frame, **options, **SHORT)
    assert result.hidden["children"].tolist() == [CHILDREN]
    assert links(result) == {frozenset(("a", other)) for other in ("arm", "lot", "b")}
    assert np.median(result.effect("a", "b")) == pytest.approx(0.6, abs=0.07)


def test_an_effect_allows_for_it_and_the_advice_says_so(found, tmp_path):
    low, high = np.quantile(found.effect("c", "d"), [0.025, 0.975])
    assert low <= 0 <= high < 0.2  # A regression gives 0.5.
    best = found.adjustment("a", "b").iloc[0]
    assert best["probability"] < 0.05
    assert best["confounded"] > 0.9
    assert found.adjustment("arm", "b").iloc[0]["probability"] > 0.8
    with pytest.raises(cp.UnavailableError, match="found a hidden cause"):
        found.sensitivity("a", "b")
    found.report(tmp_path / "report.html", effects=[("a", "b")])
    page = (tmp_path / "report.html").read_text()
    assert "a hidden common cause biases such a regression" in page
    assert "Hidden 1 acts on" in page


def test_a_root_has_no_hidden_cause_and_the_most_is_kept_to():
    result = cp.fit(study(), roots=["c"], hidden=1, **SHORT)
    assert not result.confounded["c"].any()
    assert result.draws.scalars["n_hidden"].max() == 1
    assert any("all that were allowed" in notice for notice in result.notices)


def test_a_named_score_has_none_unless_asked():
    assert "hidden" not in cp.fit(study(), score=cp.BGe(), iterations=20).settings
    assert len(cp.fit(study(), score=cp.BGe(), hidden=2, **SHORT).hidden) == 1


def test_what_can_have_none_says_so():
    labels = study().map(lambda cell: "yes" if cell > 0 else "no")
    assert any("No hidden causes were looked for" in notice for notice in cp.fit(labels, iterations=20).notices)
    sited = study().assign(site=[f"site {row % 25}" for row in range(600)])
    assert any("over 20 levels" in notice for notice in cp.fit(sited, iterations=20, chains=1).notices)
    with pytest.raises(cp.InputError, match="need the score BGe"):
        cp.fit(labels, hidden=2)
    with pytest.raises(cp.InputError, match="of a table's columns"):
        cp.fit(cp.simulate("layered", nodes=6, data="relation")[0], hidden=2)
    with pytest.raises(cp.UnavailableError, match="hidden causes"):
        _ = cp.fit(study(), "boss").confounded


def test_a_stored_result_keeps_them(found, tmp_path):
    found.save(tmp_path / "result.nc")
    loaded = cp.load(tmp_path / "result.nc")
    pd.testing.assert_frame_equal(loaded.confounded, found.confounded)
    pd.testing.assert_frame_equal(loaded.hidden, found.hidden)
    with pytest.raises(cp.UnavailableError, match="allows for a hidden cause needs the table's rows"):
        loaded.effect("e", "f")
    assert np.allclose(cp.load(tmp_path / "result.nc", data=study()).effect("e", "f"), found.effect("e", "f"))


def test_neither_slices_nor_a_checkpoint_change_the_draws(tmp_path, monkeypatch):
    frame = awkward("blanks and batches")[0].drop(columns="site")[::3]
    options = {"iterations": 100, "chains": 1}
    whole = cp.fit(frame, **options)
    monkeypatch.setattr(sweeper, "SLICE_SECONDS", 0)
    for _ in range(100):
        if (resumed := cp.fit(frame, checkpoint=tmp_path / "run.nc", max_seconds=0.5, **options)).complete:
            break
    assert whole.draws.children.any()
    assert np.array_equal(resumed.draws.covariances, whole.draws.covariances)


def test_a_run_from_before_hidden_causes_goes_on_without_them_however_often(tmp_path, monkeypatch):
    options = {"checkpoint": tmp_path / "run.nc", "iterations": 20, "chains": 1}
    with monkeypatch.context() as patched:
        patched.setattr(checkpoint, "FORMAT_VERSION", 1)
        first = cp.fit(study(), hidden=0, **options)
    for _ in range(2):
        assert cp.fit(study(), **options).edges.equals(first.edges)


def test_chains_that_differ_on_them_have_not_converged(found):
    children = found.draws.children.copy()
    children[0, :, :, 2] = False
    problems = diagnostics.diagnose(replace(found.draws, children=children), None).problems
    assert problems == ["the probability of sharing a hidden cause differs by 1.00 between chains"]


def test_exports_and_plots_show_them(found, tmp_path):
    for ending in ("dot", "graphml", "dagitty"):
        found.export(tmp_path / f"graph.{ending}")
    drawing = pygraphviz.AGraph(str(tmp_path / "graph.dot"))
    assert drawing.get_node("hidden 1").attr["style"] == "dashed"
    assert set(nx.read_graphml(tmp_path / "graph.graphml")["hidden 1"]) == set(CHILDREN)
    assert '"hidden 1" [latent]\n  "hidden 1" -> "a"' in (tmp_path / "graph.dagitty").read_text()
    for layout in ("layered", "ring"):
        ax = cp.plot.graph(found, layout=layout, ax=Figure().add_subplot())
        assert "hidden 1" in [text.get_text() for text in ax.texts]

    of_a_pair = replace(found, draws=replace(found.draws, children=found.draws.children & np.isin(range(8), (2, 3))))
    of_a_pair.export(tmp_path / "pair.dagitty")
    assert '"c" <-> "d"' in (tmp_path / "pair.dagitty").read_text()


def test_the_metrics_score_them(found):
    truth = nx.DiGraph([("arm", "a"), ("lot", "a"), ("a", "b")], confounded=[CHILDREN])
    metrics = cp.evaluate(found, truth)
    assert (metrics["shd_cpdag"], metrics["confounded_precision"]) == (0, 1)
    assert metrics["confounded_brier"] < 0.01
    simulated = cp.simulate("erdos_renyi", nodes=8, confounders=2, children=5)[1]
    assert list(map(len, simulated.graph["confounded"])) == [5, 5]


def test_a_hidden_parent_makes_a_collider():
    edge = np.array([[0, 1, 0], [0, 0, 0], [0, 0, 0]], bool)
    assert dags.to_cpdag(edge)[1, 0]
    assert not dags.to_cpdag(edge, hidden=np.array([[False, True, True]]))[1, 0]


def test_many_weak_confounders_are_not_taken_for_one_hidden_cause():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1000, 5)), columns=list("abcde"))
    frame["t"] = rng.normal(frame @ [0.3, 0.2, 0.15, 0.1, 0.1])
    frame["y"] = rng.normal(frame @ [0.2, 0.2, 0.5, 0.15, 0.6, 0.5])
    assert cp.fit(frame, tiers=[list("abcde"), ["t"], ["y"]], iterations=2000).confounded.max(axis=None) < 0.25


@given(st.integers(0, 10_000))
def test_a_covering_graph_states_only_independences_that_hold(seed):
    rng = np.random.default_rng(seed)
    order = rng.permutation(6)
    dag = np.triu(rng.random((6, 6)) < 0.3, 1)[np.ix_(order, order)]
    children = rng.random((2, 6)) < 0.35
    covering = dags.covering(dag, children.T @ children)
    whole = nx.DiGraph(dags.with_roots(dag, children))
    ranks = dags.topological_ranks(covering, np.zeros(6))
    assert dags.is_acyclic(covering)
    for node in range(6):
        parents, others = (set(np.flatnonzero(own)) for own in (covering[:, node], ranks < ranks[node]))
        assert nx.is_d_separator(whole, {node}, others - parents, parents)
