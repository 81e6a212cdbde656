"""The priors and `log_score` against values worked out by enumeration."""

import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_cases import EIGHT_ROWS

import causal_ppl as cp
from causal_ppl.inference.reference.exact import partitions
from causal_ppl.model import joint

CRP = cp.BlockPrior(alpha=1, beta=(1, 1), leak=0)


def unobserved(nodes):
    return cp.Relation.from_matrix(np.full((nodes, nodes), np.nan))


def matrix(nodes, edges):
    return np.array([[(i, j) in edges for j in range(nodes)] for i in range(nodes)])


def all_graphs(nodes):
    for bits in itertools.product((0, 1), repeat=nodes * (nodes - 1)):
        graph = np.zeros((nodes, nodes))
        graph[~np.eye(nodes, dtype=bool)] = bits
        yield graph


def sizes_of(classes):
    return (classes[..., None] == np.arange(classes.shape[-1])).sum(-2)


@pytest.mark.parametrize(
    ("nodes", "count", "unordered"), [(2, 3, 2), (3, 13, 5), (4, 75, 15), (5, 541, 52), (6, 4683, 203)]
)
def test_partitions_are_all_listed_once(nodes, count, unordered):
    assert len(partitions(nodes)) == len(np.unique(partitions(nodes), axis=0)) == count
    assert len(partitions(nodes, ordered=False)) == unordered


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(2, 6), st.floats(0.01, 50), st.booleans())
def test_crp_form_is_a_distribution(nodes, alpha, ordered):
    sizes = sizes_of(partitions(nodes, ordered=ordered))
    assert np.exp(joint.log_classes(sizes, cp.BlockPrior(alpha=alpha, ordered=ordered))).sum() == pytest.approx(1)


@pytest.mark.parametrize(("nodes", "total"), [(3, 1.8333), (4, 1.9583)])
def test_paper_form_is_not(nodes, total):
    scores = joint.log_classes(sizes_of(partitions(nodes)), cp.BlockPrior(alpha=1, form="paper"))
    assert np.exp(scores).sum() == pytest.approx(total, abs=5e-5)


@pytest.mark.parametrize(
    ("edges", "probability"),
    [([], 25 / 48), ([(0, 1), (1, 2)], 1 / 288), ([(0, 1), (0, 2)], 5 / 144), ([(0, 2), (1, 2)], 5 / 144)],
)
def test_prior_of_three_node_graphs(edges, probability):
    scores = [cp.log_score(unobserved(3), matrix(3, edges), classes, prior=CRP) for classes in partitions(3)]
    assert np.exp(scores).sum() == pytest.approx(probability)


@pytest.mark.parametrize(
    ("half", "paper", "crp"), [(3, 2.500e-4, 2.778e-4), (9, 5.159e-12, 1.548e-9), (12, 9.431e-16, 8.855e-12)]
)
def test_complete_bipartite_graph(half, paper, crp):
    classes = np.repeat([0, 1], half)
    pair = unobserved(2 * half), classes[:, None] < classes, classes
    assert np.exp(cp.log_score(*pair)) == pytest.approx(paper, rel=4e-4, abs=0)
    assert np.exp(cp.log_score(*pair, prior=CRP)) == pytest.approx(crp, rel=4e-4, abs=0)


@pytest.mark.parametrize(
    "prior", [cp.BlockPrior(alpha=2, beta=(0.5, 3), leak=0.1), cp.BlockPrior(alpha=0.4, beta=(2, 1), ordered=False)]
)
def test_leak_and_unordered_priors_sum_to_one(prior):
    relation, classes = unobserved(3), partitions(3, ordered=prior.ordered)
    scores = [cp.log_score(relation, graph, z, prior=prior) for graph in all_graphs(3) for z in classes]
    assert np.exp(scores).sum() == pytest.approx(1)


def test_sparse_prior_sums_to_one_over_graphs_and_their_orders():
    dags = [nx.DiGraph(graph) for graph in all_graphs(3) if nx.is_directed_acyclic_graph(nx.DiGraph(graph))]
    prior = cp.SparsePrior(beta=(0.7, 2))
    orders = [len(list(nx.all_topological_sorts(dag))) for dag in dags]
    assert np.exp([joint.log_sparse(len(dag.edges), 3, prior) for dag in dags]) @ orders == pytest.approx(1)


def test_each_pair_of_classes_can_have_its_own_shape():
    beta = {(1, 5): (3, 1), (1, 7): (1, 4), (5, 7): (2, 3)}
    score = cp.log_score(unobserved(3), matrix(3, [(2, 0), (0, 1)]), [5, 7, 1], prior=cp.BlockPrior(beta=beta))
    assert np.exp(score) == pytest.approx(1 / 36 * 3 / 4 * 4 / 5 * 2 / 5)


def test_a_tables_score_adds_its_marginal_likelihood():
    complete, classes = np.triu(np.ones((4, 4)), 1), [0, 1, 2, 3]
    assert cp.log_score(EIGHT_ROWS, complete, classes) - cp.log_score(
        unobserved(4), complete, classes
    ) == pytest.approx(-40.222054, abs=1e-6)
    assert cp.log_score(EIGHT_ROWS, complete, prior=cp.SparsePrior()) == pytest.approx(-40.222054 - np.log(7 * 24))
    assert cp.log_score(EIGHT_ROWS, nx.cycle_graph(3, nx.DiGraph), prior=cp.SparsePrior()) == -np.inf


def test_graphs_and_classes_are_read_by_name():
    relation = cp.Relation.from_edges([("b", "a", 1), ("c", "a", 0)], nodes=["a", "b", "c"])
    by_position = cp.log_score(relation, matrix(3, [(1, 0), (1, 2)]), [1, 0, 1])
    graph = nx.DiGraph([("b", "c"), ("b", "a")])
    assert np.isfinite(by_position)
    assert cp.log_score(relation, graph, {"c": 9, "b": 2, "a": 9}) == by_position
    assert cp.log_score(relation, nx.to_pandas_adjacency(graph), pd.Series({"b": 0, "a": 1, "c": 1})) == by_position


@pytest.mark.parametrize(
    ("edges", "classes"), [([], [0, 1, 1]), ([(0, 1), (0, 2)], [0, 1, 1]), ([(0, 1)], [1, 0, 0]), ([(0, 1)], [0, 0, 1])]
)
def test_what_is_ruled_out_scores_minus_infinity(edges, classes):
    relation = cp.Relation.from_edges([(0, 1, 1), (0, 2, 0)])
    assert cp.log_score(relation, matrix(3, edges), classes) == -np.inf


@pytest.mark.parametrize(
    ("graph", "classes", "message"),
    [
        (np.zeros((3, 3)), {0: 0, 1: 1}, "every node's class"),
        (np.zeros((3, 3)), ["a", "b", "b"], "integers"),
        (np.zeros((3, 3)), [0, 1], "2 classes for 3 nodes"),
        (np.zeros((2, 2)), [0, 1, 1], "has 2 nodes"),
        (np.eye(3), [0, 1, 1], "self-loop"),
        (np.full((3, 3), np.nan), [0, 1, 1], "unknown entry"),
    ],
)
def test_bad_pairs_are_refused(graph, classes, message):
    with pytest.raises(cp.InputError, match=message):
        cp.log_score(unobserved(3), graph, classes)
