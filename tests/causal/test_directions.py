"""What each direction of a summary graph rests on. The form of the model is in test_flexible.py."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sampler_cases import block, random_table

import causal_ppl as cp
from causal_ppl import cli

MODEL = {"prior": block(), "score": cp.BGe(scale=0.5), "draws": 5}
A, B, C, D = np.random.default_rng(0).normal(size=(4, 1000))
CHAIN = pd.DataFrame({"a": A, "b": A + B, "c": A + B + C})
COLLIDER = pd.DataFrame({"a": A, "b": B, "c": A + B + C, "d": A + B + C + D})


def reasons(result):
    return {"".join(edge): reason for *edge, reason in result.graph().edges(data="rests_on")}


def test_a_chain_rests_on_the_prior_alone():
    assert list(reasons(cp.fit(CHAIN, "exact", **MODEL)).values()) == ["prior", "prior"]


@pytest.mark.parametrize("method, options", [("exact", MODEL), ("fges", {}), ("pc", {})])
def test_a_collider_and_what_follows_from_it_rest_on_independence(method, options):
    assert reasons(cp.fit(COLLIDER, method, **options)) == dict.fromkeys(("ac", "bc", "cd"), "independence")


def test_knowledge_settles_an_edge_and_those_that_follow_from_it():
    assert reasons(cp.fit(CHAIN, "exact", forbidden=[("b", "a")], **MODEL)) == {"ab": "knowledge", "bc": "knowledge"}


def test_an_intervention_settles_an_edge_and_those_that_follow_from_it(tmp_path):
    was_set = np.arange(1000) < 500
    a = np.where(was_set, 3 * A, A)
    table = cp.Table(pd.DataFrame({"a": a, "b": a + B, "c": a + B + C}), targets=pd.DataFrame({"a": was_set}))
    cp.fit(table, "exact", **MODEL).save(tmp_path / "result.nc")
    assert reasons(cp.load(tmp_path / "result.nc")) == {"ab": "intervention", "bc": "intervention"}


@pytest.mark.parametrize("score", [cp.BGe(scale=0.5), cp.Flexible(scale=0.5)])
def test_an_intervention_on_a_few_rows_does_not_vouch_for_what_the_prior_chose(score, tmp_path):
    was_set = np.arange(1000) < 2
    b = 0.5 * A * ~was_set + B
    table = cp.Table(pd.DataFrame({"a": A, "b": b, "c": 0.5 * b + C}), targets=pd.DataFrame({"b": was_set}))
    cp.fit(table, "exact", **MODEL | {"score": score}).save(tmp_path / "result.nc")
    assert reasons(cp.load(tmp_path / "result.nc")) == {"ba": "prior", "bc": "prior"}


def test_an_edge_of_even_odds_is_not_identified_though_the_summary_makes_it_a_collider():
    chances = pd.DataFrame(0.0, list("abc"), list("abc"))
    chances.loc["a", "c"], chances.loc["c", "a"], chances.loc["b", "c"] = 0.29, 0.25, 0.9
    result = cp.Result.from_graph(chances, kind="probabilities")
    assert reasons(result)["ac"] == "prior" and not result.graph().edges["a", "c"]["identified"]


@settings(max_examples=15)
@given(st.integers(0, 999), st.sampled_from([12, 30]), st.booleans())
def test_an_identified_direction_is_at_least_three_times_as_likely_as_the_other(seed, rows, intervene):
    result = cp.fit(random_table(seed, 4, "continuous", intervene, rows), "exact", **MODEL)
    for source, target, marks in result.graph().edges(data=True):
        assert marks["identified"] == (marks["rests_on"] != "prior")
        assert not marks["identified"] or marks["probability"] >= 3 * result.edges.loc[target, source]


def test_the_command_says_so_in_every_output(tmp_path, capsys):
    COLLIDER.to_csv(tmp_path / "data.csv", index=False)
    assert cli.main(["fit", str(tmp_path / "data.csv"), "--out", str(tmp_path / "out"), "--iterations", "200"]) == 0
    edges = pd.read_csv(tmp_path / "out" / "edges.csv").dropna(subset="rests_on")
    assert list(edges["source"] + edges["target"] + edges["rests_on"]) == [
        f"{e}independence" for e in ("ac", "bc", "cd")
    ]
    for text in (capsys.readouterr().out, (tmp_path / "out" / "report.html").read_text("utf-8")):
        assert text.count("from the pattern of independence") == 3
