"""A result's summaries, and the graph algorithms behind them."""

import itertools
import weakref
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import causal_ppl as cp
from causal_ppl.graphs import dags
from causal_ppl.results import summaries
from causal_ppl.results.draws import Draws
from causal_ppl.studies import activators

seeds = st.integers(0, 2**32 - 1)
GIVEN = {"prior": cp.BlockPrior(alpha=1, beta=(1, 1)), "score": cp.BGe(scale=0.5)}


def colliders(dag):
    apart = ~(dag | dag.T)
    return {
        (a, b, c) for a, b, c in itertools.permutations(range(len(dag)), 3) if dag[a, b] and dag[c, b] and apart[a, c]
    }


@given(seeds)
def test_a_cpdag_is_the_union_of_the_equivalent_dags_that_keep_the_settled_edges(seed):
    rng = np.random.default_rng(seed)
    dag = np.triu(rng.random((5, 5)) < 0.6, 1)
    settled = dag & (rng.random((5, 5)) < rng.choice([0, 0.25]))
    union = np.zeros_like(dag)
    for order in map(np.array, itertools.permutations(range(5))):
        other = (dag | dag.T) & (order[:, None] < order)
        if other[settled].all() and colliders(other) == colliders(dag):
            union |= other
    assert (dags.to_cpdag(dag, settled) == union).all()


@given(seeds, st.floats(0, 0.9))
def test_the_summary_graph_of_any_probabilities_is_acyclic_and_keeps_every_likely_pair(seed, threshold):
    probabilities = np.random.default_rng(seed).random((7, 7)) * (1 - np.eye(7)) / 2
    summary = cp.Result.from_graph(probabilities, kind="probabilities").graph(threshold)
    assert nx.is_directed_acyclic_graph(summary)
    assert summary.number_of_edges() == np.triu(probabilities + probabilities.T > threshold).sum()


@given(seeds)
def test_closure_matches_networkx(seed):
    graph = np.random.default_rng(seed).random((8, 8)) < 0.15
    assert (dags.closure(graph) == nx.to_numpy_array(nx.transitive_closure(nx.DiGraph(graph)))).all()


def chain_rows(rows=400):
    rng = np.random.default_rng(0)
    dose = rng.normal(size=rows)
    level = 2 * dose + rng.normal(size=rows)
    return pd.DataFrame({"dose": dose, "level": level, "outcome": 1000 * (-1.5 * level + rng.normal(size=rows))})


def test_directions_that_only_the_prior_chose_are_marked():
    assert not any(dict(nx.get_edge_attributes(cp.fit(chain_rows(), "exact", **GIVEN).graph(), "identified")).values())
    known = cp.fit(chain_rows(), "exact", tiers=[["dose"], ["level", "outcome"]], **GIVEN).graph()
    assert nx.get_edge_attributes(known, "identified") == {("dose", "level"): True, ("level", "outcome"): True}


def test_an_intervention_settles_a_direction():
    rows = chain_rows()[["dose", "level"]].assign(target=[""] * 200 + ["level"] * 200)
    rows.loc[200:, "level"] = np.random.default_rng(1).normal(0, 2, 200)
    assert cp.fit(rows, "exact", targets="target", **GIVEN).cpdag().to_numpy().tolist() == [[0, 1], [0, 0]]


def test_an_effect_follows_paths_in_the_data_s_units():
    result = cp.fit(chain_rows(), "exact", tiers=[["dose"], ["level"], ["outcome"]], draws=500, **GIVEN)
    effect = result.effect("dose", "outcome")
    assert abs(effect.mean() + 3000) < 3 * effect.std() < 400
    assert not result.effect("outcome", "dose").any()


def test_the_activator_theory_is_read_back():
    task = activators.task(4)
    result = cp.fit(task.relation, "mcmc")
    assert result.converged
    assert result.classes.iloc[:13].tolist() == task.classes[:13].tolist()
    assert result.confidence.iloc[:12].min() > 0.9 > result.confidence.iloc[-1]
    law = result.laws.set_index(["source_class", "target_class"]).loc[0, 1]
    assert 0.6 < law["lower"] < law["rate"] < law["upper"] <= 1

    pairs = [(a, b) for a in task.names[-4:] for b in task.names[:5]]
    assert result.predict(pairs).tolist() == pytest.approx([result.edges.loc[pair] for pair in pairs])
    drawn = np.mean([nx.to_numpy_array(graph, task.names) for graph in result.graphs(2000)], axis=0)
    np.testing.assert_allclose(drawn, result.edges, atol=4.5 * 0.5 / np.sqrt(2000))
    assert (drawn == task.graph)[~np.isnan(task.seen)].all()
    np.testing.assert_allclose(np.mean([result.chain(i).edges for i in range(4)], axis=0), result.edges)


@pytest.mark.parametrize("question", ["classes", "same_class", "laws", "weights", "log_score", "trace", "diagnostics"])
def test_what_a_method_cannot_know_is_an_error(question):
    with pytest.raises(cp.UnavailableError, match="'fges' has no"):
        getattr(cp.fit(chain_rows(), "fges"), question)


def test_what_is_worked_out_lasts_as_long_as_its_result_and_is_not_passed_to_a_changed_one():
    result = cp.Result.from_graph(np.eye(3, k=1))
    kept = weakref.ref(result.dag_posterior(""))
    assert result.dag_posterior("") is kept()
    assert list(replace(result, names=("a", "b", "c")).graph().edges) == [("a", "b"), ("b", "c")]
    assert replace(result).dag_posterior("") is not kept()
    del result
    assert kept() is None


def test_an_outside_graph_is_laid_over_the_evidence_s_nodes():
    result = cp.fit(chain_rows(), lambda evidence, *, seed: cp.Result.from_graph(nx.DiGraph([("outcome", "dose")])))
    assert result.names == ("dose", "level", "outcome")
    assert list(result.graph().edges) == [("outcome", "dose")]
    with pytest.raises(cp.InputError, match="0 -> 1 -> 0"):
        cp.Result.from_graph(1 - np.eye(2))


@given(seeds, st.booleans(), st.sampled_from(["absent", "unknown"]))
@settings(max_examples=25)
def test_rates_over_stretches_are_the_mean_of_each_draws_own(seed, ordered, unlisted):
    rng, size = np.random.default_rng(seed), 6
    pairs = [
        (a, b, rng.choice([0, 1, None])) for a in range(size) for b in range(size) if a != b and rng.random() < 0.6
    ]
    relation = cp.Relation.from_edges([*pairs, (size, 0, 1)], nodes=range(size + 1), unlisted=unlisted)
    labels = [np.unique(rng.integers(1 + i % 5, size=size + 1), return_inverse=True)[1] for i in range(14)]
    classes, shapes = np.reshape(labels, (2, 7, -1)).astype(np.int8), rng.exponential(size=(2, 2, 7))
    draws = Draws({"b1": shapes[0], "b2": shapes[1]}, classes, ordered=ordered)
    rates = np.mean([draws.rates(spot, relation)[np.ix_(classes[spot], classes[spot])] for spot in draws.spots()], 0)
    np.fill_diagonal(rates, 0)
    together, asked = (classes[..., None] == classes[..., None, :]).mean((0, 1)), rng.integers(size, size=(9, 2))
    np.testing.assert_allclose(summaries.expected_rates(draws, relation), rates)
    np.testing.assert_allclose(summaries.expected_rates(draws, relation, asked), rates[tuple(asked.T)])
    np.testing.assert_allclose(summaries.same_class(draws), together)
    np.testing.assert_allclose(summaries.same_class(draws, asked), together[tuple(asked.T)])


@pytest.mark.parametrize(
    "other, confidence",
    [
        ([0, 0, 1, 2, 2], [1, 1, 0.75, 1, 1]),
        ([0, 0, 0, 1, 2], [1, 1, 1, 0.875, 0.875]),
        ([0, 0, 0, 0, 0], [1, 1, 1, 0.75, 0.75]),
    ],
    ids=["split", "even split", "merged"],
)
def test_a_draw_that_splits_or_merges_classes_lowers_confidence(other, confidence):
    usual = [0, 0, 0, 1, 1]
    draws = Draws({"log_joint": np.zeros((1, 4))}, np.array([[usual, usual, usual, other]]))
    assert [found.tolist() for found in summaries.partition(draws)] == [usual, confidence]
