"""Metrics by hand, by their definitions, and against gadjid."""

from itertools import combinations
from types import SimpleNamespace

import gadjid
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as reference

import causal_ppl as cp
from causal_ppl.studies.metrics import _of_classes, sortabilities

SEEDS = st.integers(0, 999)


def graph(text):
    made = nx.DiGraph()
    made.add_nodes_from("abcd")
    made.add_edges_from(text.split())
    return made


def scores(found, true, kind="dag"):
    return cp.evaluate(cp.Result.from_graph(graph(found), kind=kind), graph(true))


def test_a_dag_by_hand():
    found = scores("ac cb ad", "ac bc cd")
    expected = {"shd": 3, "fdr": 2 / 3, "tpr": 1 / 3, "shd_cpdag": 4, "fdr_cpdag": 1, "tpr_cpdag": 0}
    expected |= {"f1_skeleton": 2 / 3, "f1_direction": 0, "brier": 4 / 12, "found_edges": 3, "true_edges": 3}
    assert found[list(expected)].to_dict() == pytest.approx(expected)


def test_a_cpdag_is_not_scored_as_a_dag():
    found = scores("ab ba bc cb", "ab bc", "cpdag")
    assert found[["shd", "fdr", "tpr"]].isna().all()
    assert found[["shd_cpdag", "fdr_cpdag", "parent_aid", "tpr_cpdag", "found_edges"]].tolist() == [0, 0, 0, 1, 2]
    assert scores("cb ba", "ab bc")[["shd", "shd_cpdag"]].tolist() == [2, 0]


def test_conflicting_orientations_have_no_adjustment_distance():
    found = scores("ab bc ca", "ab bc", "cpdag")
    assert found["shd_cpdag"] == 3 and np.isnan(found["oset_aid"])


def test_directions_settled_by_knowledge_count_on_both_sides():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(900, 4)).cumsum(axis=1), columns=list("abcd"))
    result = cp.fit(frame, "dagma", tiers=[["a"], ["b", "c", "d"]])
    assert result.cpdag().to_numpy().sum() == 3 and cp.evaluate(result, graph("ab bc cd"))["shd_cpdag"] == 0


@settings(max_examples=30)
@given(SEEDS, SEEDS)
def test_distances_match_gadjid_whatever_form_the_truth_takes(first, second):
    found, true = (cp.simulate("erdos_renyi", seed=seed, nodes=7, rows=2)[1] for seed in (first, second))
    result, matrix = cp.Result.from_graph(found), nx.to_pandas_adjacency(true, weight=None)
    ours = cp.evaluate(result, true)
    for other in (matrix.iloc[::-1], matrix.to_numpy(), nx.to_pandas_edgelist(true)[["source", "target"]]):
        pd.testing.assert_series_equal(cp.evaluate(result, other), ours)
    assert ours["shd"] == gadjid.shd(matrix.to_numpy(np.int8).copy(), result.edges.to_numpy(np.int8).copy())[1]


def test_adjustment_distances_have_the_truth_first_and_causes_in_rows():
    true, found = "ac bc cd", "ac bc"  # Each is alone in its class.
    coded = [nx.to_numpy_array(graph(text), dtype=np.int8) for text in (true, found)]
    for name in ("parent_aid", "ancestor_aid", "oset_aid"):
        assert scores(found, true)[name] == getattr(gadjid, name)(*coded, edge_direction="from row to column")[0] > 0


@settings(max_examples=30)
@given(SEEDS)
def test_a_relation_is_scored_on_its_hidden_pairs_by_the_definitions(seed):
    relation, truth = cp.simulate("layered", seed=seed, nodes=15, rate=0.8, data="relation", hidden=0.5)
    said = np.random.default_rng(seed).integers(0, 6, (15, 15)) / 5 * (1 - np.eye(15))
    ours = cp.evaluate(cp.fit(relation, lambda _, seed: cp.Result.from_graph(said, kind="probabilities")), truth)
    hidden = relation.dense() == -1
    true, said = nx.to_numpy_array(truth)[hidden], said[hidden]
    edges, others = said[true == 1], said[true == 0]
    assert ours["auroc"] == pytest.approx(np.mean((edges[:, None] > others) + (edges[:, None] == others) / 2))
    assert ours["average_precision"] == pytest.approx(np.mean([true[said >= edge].mean() for edge in edges]))
    assert ours["brier"] == pytest.approx(reference.brier_score_loss(true, said))
    assert ours["f1_direction"] == pytest.approx(reference.f1_score(true, said > 0.5))
    assert np.isnan(ours["shd_cpdag"])


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from("xyz")), min_size=2, max_size=12))
def test_adjusted_rand_counts_the_pairs_on_which_the_classes_agree(labels):
    found, true = zip(*labels, strict=True)
    nodes = range(len(labels))
    truth = nx.DiGraph()
    truth.add_nodes_from((node, {"class": true[node]}) for node in reversed(nodes))
    first, second = (np.array([own[i] == own[j] for i, j in combinations(nodes, 2)]) for own in (found, true))
    expected, most = first.sum() * second.mean(), (first.sum() + second.sum()) / 2
    index = ((first & second).sum() - expected) / (most - expected) if most > expected else 1
    assert _of_classes(SimpleNamespace(classes=pd.Series(found)), truth) == {"adjusted_rand": pytest.approx(index)}


def test_classes_are_matched_by_name():
    relation, truth = cp.simulate("layered", nodes=4, layers=2, rate=1, data="relation", hidden=0)
    prior = cp.BlockPrior(alpha=1, beta=(1, 1), leak=0)
    result = cp.fit(relation, "exact", prior=prior, classes=nx.get_node_attributes(truth, "class"))
    turned = nx.DiGraph()
    turned.add_nodes_from(sorted(truth.nodes(data=True), key=lambda node: node[1]["class"]))
    assert cp.evaluate(result, turned)["adjusted_rand"] == 1


def test_sortability_counts_a_pair_once_for_each_length_of_path():
    unit = np.random.default_rng(0).normal(size=(50, 4))
    table = cp.Table(pd.DataFrame(unit / unit.std(axis=0) * [2, 1, 3, 3], columns=list("abcd")))
    # a-b falls; b-c, and a-c at two lengths, rise; c-d ties; b-d, and a-d at two lengths, rise.
    assert sortabilities(table, graph("ab bc ac cd"))["variance_sortability"] == pytest.approx(6.5 / 8)


def test_a_collider_is_r2_sortable():
    values = np.random.default_rng(0).normal(size=(2000, 4))
    values[:, 2] = (values[:, :3].sum(axis=1)) / 100
    found = sortabilities(cp.Table(pd.DataFrame(values, columns=list("abcd"))), graph("ac bc"))
    assert found == {"variance_sortability": 0, "r2_sortability": 1}


@pytest.mark.parametrize(
    ("truth", "said"),
    [(graph("ab ba"), "acyclic"), (graph("az"), "'z'"), (np.zeros((3, 3)), "3 nodes"), (nx.path_graph(4), "directed")],
)
def test_a_truth_that_does_not_fit_is_refused(truth, said):
    with pytest.raises(cp.InputError, match=said):
        cp.evaluate(cp.Result.from_graph(graph("ab")), truth)
