"""Enumeration against known values, and against a sum of `log_score` over every pair."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax
from small_cases import EIGHT_ROWS

import causal_ppl as cp
from causal_ppl.inference.reference.exact import partitions
from causal_ppl.model import joint
from causal_ppl.studies import activators

CRP = cp.BlockPrior(alpha=1, beta=(1, 1), leak=0)
PHASE_ONE = activators.task(1)


def completions(seen):
    unknown = np.isnan(seen) & ~np.eye(len(seen), dtype=bool)
    for bits in itertools.product((0, 1), repeat=unknown.sum()):
        graph = np.nan_to_num(seen)
        graph[unknown] = bits
        yield graph


def assert_sums_every_pair(result, evidence, pairs, **model):
    scores = [cp.log_score(evidence, graph, classes, **model) for graph, classes in pairs]
    weights = softmax(scores)
    assert result.details["log_evidence"] == pytest.approx(logsumexp(scores))
    np.testing.assert_allclose(result.edges, np.tensordot(weights, [graph for graph, _ in pairs], 1), atol=1e-9)
    np.testing.assert_allclose(
        result.same_class, np.tensordot(weights, [z[:, None] == z for _, z in pairs], 1), atol=1e-9
    )


def test_first_phase_of_the_experiment():
    result = cp.fit(PHASE_ONE.relation, "exact", prior=CRP)
    edges = result.edges.to_numpy()
    np.testing.assert_allclose(edges[[0, 2, 3, 0], [3, 3, 2, 4]], [0.7042, 0.0722, 0.0982, 0.3659], atol=5e-5)
    assert result.same_class.iloc[2, 3] == pytest.approx(0.6692, abs=5e-5)
    assert (edges[1, 3], edges[3, 1]) == (1, 0)
    assert result.expected([("A1", "R2")]).item() == edges[0, 3]
    assert result.converged is None


@pytest.mark.parametrize(("form", "best"), [("paper", -7.613325), ("crp", -7.677864)])
def test_best_pair_of_the_first_phase(form, best):
    """A block's score is convex in its edges, so the best completion sets all of its unknown entries or none."""
    prior = cp.BlockPrior(alpha=1, beta=(1, 1), leak=0, form=form)
    members = np.eye(6)[partitions(6)]
    seen = np.where(np.eye(6), -1, PHASE_ONE.seen)
    present, absent, unknown = (members.mT @ marked @ members for marked in (seen == 1, seen == 0, np.isnan(seen)))
    filled = np.triu(unknown * (present > absent), 1)
    blocks = joint.log_blocks(present + filled, absent + unknown - filled, np.ones(2), prior)
    assert (blocks + joint.log_classes(members.sum(1), prior)).max() == pytest.approx(best, abs=1e-6)


def test_four_continuous_columns():
    edges = cp.fit(EIGHT_ROWS, "exact", prior=CRP, score=cp.BGe(scale=0.5)).edges.to_numpy()
    np.testing.assert_allclose(edges[[0, 1, 3, 0], [1, 0, 0, 3]], [0.3791, 0.4167, 0.1270, 0.0641], atol=5e-5)


@settings(derandomize=True, max_examples=10, deadline=None)
@given(
    st.lists(st.sampled_from([0, 1, np.nan]), min_size=6, max_size=6),
    st.sampled_from([{"leak": 0.2}, {"leak": 0.01, "form": "paper"}, {"ordered": False}]),
)
def test_summing_out_unknown_entries_equals_listing_them(entries, options):
    seen = np.zeros((3, 3))
    seen[~np.eye(3, dtype=bool)] = entries
    relation, prior = cp.Relation.from_matrix(seen), cp.BlockPrior(alpha=1.7, beta=(0.6, 2), **options)
    pairs = list(itertools.product(completions(seen), partitions(3, ordered=prior.ordered)))
    assert_sums_every_pair(cp.fit(relation, "exact", prior=prior), relation, pairs, prior=prior)


@pytest.mark.parametrize("kind", ["continuous", "categorical"])
def test_knowledge_conditions_a_tables_joint(kind):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(3, size=(12, 3)).cumsum(axis=1))
    table = cp.Table(frame, targets=pd.DataFrame({1: np.arange(12) < 4}), kind=kind)
    model = {
        "prior": cp.BlockPrior(alpha=2, beta=(2, 3)),
        "score": cp.BGe(scale=1) if kind == "continuous" else cp.BDeu(),
    }
    result = cp.fit(table, "exact", required=[(0, 1)], forbidden=[(2, 1)], classes={0: "p", 2: "q"}, **model)
    seen = np.array([[0, 1, np.nan], [np.nan, 0, np.nan], [np.nan, 0, 0]])
    pairs = [(graph, z) for graph in completions(seen) for z in partitions(3) if z[0] != z[2]]
    assert_sums_every_pair(result, table, pairs, **model)
    assert (result.edges.loc[0, 1], result.edges.loc[2, 1]) == (1, 0)
    assert result.ancestors.loc[0, 2] > result.edges.loc[0, 2]


def test_text_labels_leave_the_order_open_and_integers_fix_it():
    relation = cp.Relation.from_matrix(np.full((2, 2), np.nan))
    shapes = cp.BlockPrior(alpha=1, leak=0, beta={("p", "q"): (3, 1), ("q", "p"): (1, 4)})
    text = cp.fit(relation, "exact", prior=shapes, classes={0: "q", 1: "p"})
    np.testing.assert_allclose(text.edges, [[0, 1 / 10], [3 / 8, 0]])
    np.testing.assert_allclose(cp.fit(relation, "exact", prior=CRP, classes={0: 5, 1: 2}).edges, [[0, 0], [0.5, 0]])


def test_sparse_prior_weights_a_dag_by_its_orders():
    model = {"prior": cp.SparsePrior(beta=(1, 2)), "score": cp.BGe(scale=0.5)}
    table = cp.Table(EIGHT_ROWS.iloc[:, 1:])
    graphs = [
        graph
        for order in itertools.permutations(range(3))
        for graph in completions(np.where(np.less.outer(order, order), np.nan, 0))
    ]
    weights = softmax([cp.log_score(table, graph, **model) for graph in graphs])
    np.testing.assert_allclose(cp.fit(table, "exact", **model).edges, np.tensordot(weights, graphs, 1), atol=1e-9)


def test_refusals():
    with pytest.raises(cp.InputError, match="give alpha, leak, beta"):
        cp.fit(PHASE_ONE.relation, "exact")
    with pytest.raises(cp.InputError, match=r"needs whole rows.*3 \(2\).*mcmc"):
        cp.fit(EIGHT_ROWS.mask(EIGHT_ROWS < -0.5), "exact", prior=CRP)
    with pytest.raises(cp.InputError, match="at most 8 nodes"):
        cp.fit(activators.task(2).relation, "exact", prior=CRP)
