"""Q1 and Q2 against their exact transition probabilities, and their running scores against `log_score`."""

import itertools
import math
from collections import Counter
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import betaln
from scipy.stats import chisquare
from small_cases import random_relation, random_table

import causal_ppl as cp
from causal_ppl.inference.paper import search
from causal_ppl.inference.reference.exact import enumerate_states
from causal_ppl.model.problem import Problem
from causal_ppl.studies import activators

NAN = np.nan
SEEN = np.array([[0, 1, NAN, NAN], [NAN, 0, NAN, 0], [0, NAN, 0, NAN], [NAN, NAN, NAN, 0]])
PRIOR = cp.BlockPrior(alpha=1.6, beta=(0.3, 0.5), leak=0)


@cache
def class_moves(classes, movable):
    """Algorithm 1, as (probability, new classes)."""
    moves = [] if movable else [(1, np.array(classes))]
    for node in movable:
        others = np.delete(classes, node)
        labels, total = np.unique(others), len(movable) * (len(others) + PRIOR.alpha)
        seats = [(1, label) for label in others]
        seats += [(PRIOR.alpha / (len(labels) + 1), gap) for gap in (-0.5, *(labels + 0.5))]
        for weight, label in seats:
            moved = np.insert(others.astype(float), node, label)
            moves.append((weight / total, np.unique(moved, return_inverse=True)[1]))
    return moves


def q1_moves(graph, classes):
    """Algorithm 2, as (probability, new graph)."""
    blocks = list(itertools.combinations(range(classes.max() + 1), 2))
    if not blocks:
        yield 1, graph
    for a, b in blocks:
        pairs = list(itertools.product(np.flatnonzero(classes == a), np.flatnonzero(classes == b)))
        for pair, coin in itertools.product(pairs, (False, True)):
            new = graph.copy()
            new[pair] = coin if np.isnan(SEEN[pair]) else graph[pair]
            yield 1 / (2 * len(blocks) * len(pairs)), new


def q2_moves(graph, classes):
    """Algorithm 3, with each class's rate integrated out."""
    b1, b2 = PRIOR.beta
    for node in range(len(classes)):
        pairs = [(i, j) for i, j in np.argwhere(np.isnan(SEEN) & (classes[:, None] < classes)) if node in (i, j)]
        partner = np.array([classes[i + j - node] for i, j in pairs], int)
        for coins in itertools.product((0, 1), repeat=len(pairs)):
            new, hits, tries = graph.copy(), np.bincount(partner, coins), np.bincount(partner)
            for pair, coin in zip(pairs, coins, strict=True):
                new[pair] = coin
            yield np.exp((betaln(b1 + hits, b2 + tries - hits) - betaln(b1, b2)).sum()) / len(classes), new


def state_of(graph, classes):
    return tuple(graph.ravel().tolist()), tuple(classes.tolist())


@cache
def score_of(state):
    return cp.log_score(cp.Relation.from_matrix(SEEN), np.reshape(state[0], SEEN.shape), state[1], prior=PRIOR)


@cache
def edge_proposals(state, edge_moves):
    graph, classes = np.reshape(state[0], SEEN.shape), np.array(state[1])
    if not (np.isnan(SEEN) | (graph == SEEN)).all():
        return []
    return [(chance, state_of(new, classes)) for chance, new in edge_moves(graph, classes)]


def stepped(law, edge_moves, movable):
    """The law of the state after one more turn of Algorithm 4."""
    following = Counter(law)
    for state, mass in law.items():
        graph = np.reshape(state[0], SEEN.shape)
        for chance, moved in class_moves(state[1], movable):
            redirected = state_of((graph | graph.T) & (moved[:, None] < moved), moved)
            for second, proposed in edge_proposals(redirected, edge_moves):
                flow = mass * chance * second * min(1, math.exp(score_of(proposed) - score_of(state)))
                following[state] -= flow
                following[proposed] += flow
    return {state: mass for state, mass in following.items() if mass > 1e-15}


@pytest.mark.parametrize("known", [{1: 1}, {0: 0, 1: 2, 2: 1, 3: 0}], ids=["one known", "all known"])
@pytest.mark.parametrize(("method", "edge_moves"), [("q1", q1_moves), ("q2", q2_moves)])
def test_scores_follow_the_exact_transition_probabilities(method, edge_moves, known):
    chains, steps = 10_000, 3
    options = {"prior": PRIOR, "chains": chains, "iterations": steps, "start": "full", "classes": known}
    trace = cp.fit(cp.Relation.from_matrix(SEEN), method, **options).trace
    classes = np.array([0, 2, 1, 0] if len(known) == 4 else [0, 1, 0, 0])
    law = {state_of((classes[:, None] < classes) & (SEEN != 0), classes): 1.0}
    for _ in range(steps):
        law = stepped(law, edge_moves, tuple(node for node in range(4) if node not in known))

    expected, counted = Counter(), Counter(trace[:, -1].round(8))
    for state, mass in law.items():
        expected[np.round(score_of(state), 8)] += chains * mass
    assert set(counted) <= set(expected)
    common = [score for score in expected if expected[score] >= 10]
    cells = np.array([[counted[score], expected[score]] for score in common])
    cells[0] += chains - cells.sum(axis=0)  # The rare scores join the first cell.
    assert chisquare(*cells.T).pvalue > 1e-3


def assert_scores_are_true(result, evidence, **model):
    for number, trace in enumerate(result.trace):
        chain = result.chain(number)
        assert chain.log_score == pytest.approx(cp.log_score(evidence, chain.graph(), chain.classes, **model), abs=1e-6)
        assert chain.log_score >= trace.max() - 1e-6


@settings(derandomize=True, max_examples=25, deadline=None)
@given(
    st.sampled_from(["q1", "q2"]),
    st.integers(2, 32),
    st.integers(0, 1000),
    st.sampled_from(["empty", "random", "full"]),
    st.sampled_from([None, PRIOR]),
)
def test_a_best_pair_has_the_score_that_was_kept_for_it(method, nodes, seed, start, prior):
    relation = random_relation(nodes, seed)
    result = cp.fit(relation, method, seed=seed, start=start, prior=prior, chains=2, iterations=2500)
    assert_scores_are_true(result, relation, prior=prior)


def test_sets_of_several_words_and_any_number_of_classes():
    path = cp.Relation.from_edges([(i, i + 1, 1) for i in range(40)], nodes=range(70))
    for method in ("q1", "q2"):
        result = cp.fit(path, method, chains=2, iterations=3000)
        assert_scores_are_true(result, path)
        assert result.classes.nunique() > 40
        assert len(np.unique(result.trace.round(6))) > 20


def test_each_pair_of_classes_can_have_its_own_shape():
    relation = cp.Relation.from_edges([(0, 2, 1), (2, 4, 1)], nodes=range(6))
    classes = dict(enumerate("zzyyxx"))
    beta = {pair: (30, 1) if pair == ("z", "x") else (1, 30) for pair in itertools.permutations("xyz", 2)}
    result = cp.fit(relation, "q2", prior=cp.BlockPrior(beta=beta), classes=classes, iterations=300)
    assert set(result.graph().edges) == {(0, 2), (2, 4), (0, 4), (0, 5), (1, 4), (1, 5)}
    ranked = cp.BlockPrior(beta={(0, 1): (1, 30), (0, 2): (30, 1), (1, 2): (1, 30)})
    assert_scores_are_true(result, relation, prior=ranked)


@pytest.mark.parametrize(("method", "kind"), [("q1", "continuous"), ("q2", "categorical")])
def test_a_small_tables_best_pair_is_found(method, kind):
    table = random_table(4, 0, kind, rows=60, interventions=True)
    knowledge = {"forbidden": [(0, 1)], "required": [(0, 3)]}
    result = cp.fit(table, method, chains=8, iterations=1500, **knowledge)
    assert_scores_are_true(result, table)
    states = enumerate_states(Problem.pose(table, search=True, prior=None, **knowledge))
    assert result.log_score == pytest.approx(states.log_joint.max())
    assert (result.edges.loc[0, 1], result.edges.loc[0, 3]) == (0, 1)


def test_the_first_phases_best_score_is_found():
    relation = activators.task(1).relation
    assert cp.fit(relation, "q1", chains=20).log_score == pytest.approx(-7.613325, abs=1e-6)
    assert cp.fit(relation, "q2", chains=20, prior=cp.BlockPrior()).log_score == pytest.approx(-7.677864, abs=1e-6)


def test_a_chain_depends_on_the_seed_and_its_number_alone():
    relation = activators.task(3).relation
    many, few = (cp.fit(relation, "q1", chains=chains, iterations=5000).trace for chains in (70, 3))
    np.testing.assert_array_equal(many[:3], few)
    assert len(np.unique(many, axis=0)) == 70
    assert not np.array_equal(cp.fit(relation, "q1", chains=3, iterations=5000, seed=1).trace, few)


def test_a_long_trace_is_thinned_with_a_notice(monkeypatch):
    relation = activators.task(3).relation
    whole = cp.fit(relation, "q2", chains=2, iterations=5000)
    monkeypatch.setattr(search, "MOST_TRACE", 1500)
    thinned = cp.fit(relation, "q2", chains=2, iterations=5000)
    np.testing.assert_array_equal(thinned.trace, whole.trace[:, 6::7])
    assert "one step in 7" in thinned.notices[0] and not whole.notices


def test_a_stopped_search_keeps_what_it_found():
    relation = activators.task(3).relation
    with pytest.warns(cp.ConvergenceWarning, match="incomplete"):
        result = cp.fit(relation, "q1", chains=2, iterations=10**6, max_seconds=1e-9)
    assert not result.complete and 0 < result.trace.shape[1] < 10**6
    assert_scores_are_true(result, relation)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": cp.BlockPrior(leak=0.1)}, "no leak"),
        ({"prior": cp.BlockPrior(ordered=False)}, "ordered=False"),
        ({"start": "half"}, "start must be"),
        ({"iterations": 0}, "iterations must be"),
        ({"classes": {2: "p", 3: "q"}}, "integer labels"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(cp.InputError, match=message):
        cp.fit(cp.Relation.from_matrix(SEEN), "q1", **options)
