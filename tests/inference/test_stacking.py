"""`robust` on relations: the latent-factor model and its sampler, the weights, and what the stack answers."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sampler_cases import bipartite, block, planted, random_relation, undirected
from scipy import sparse, stats
from scipy.special import expit, softmax
from sklearn.metrics import average_precision_score

import causal_ppl as cp
from causal_ppl.inference.robust import components, hamiltonian, stacking
from causal_ppl.model import latent_factors
from causal_ppl.model.latent_factors import LatentFactors
from causal_ppl.model.problem import Problem
from causal_ppl.results.diagnostics import arviz, diagnose_stack
from causal_ppl.results.relations import stack

pytestmark = pytest.mark.filterwarnings("ignore::causal_ppl.errors.ConvergenceWarning")
SMALL = {
    "directed": cp.Relation.from_matrix([[0, 1, 1, None], [1, 0, None, 0], [None, None, 0, 0], [1, 0, 1, 0]]),
    "undirected": undirected(0, 5),
    "bipartite": bipartite(0, 2, 4),
}


def plain(relation, hidden, w, rho):
    """[draw] the likelihood and [draw, d, d] the rates, by listing each pair's states."""
    f = np.concatenate([np.ones((*hidden.shape[:2], 1)), hidden], axis=2)
    theta = (f @ (w if relation.directed else (w + w.mT) / math.sqrt(2)) @ f.mT).clip(-30, 30)
    seen, likelihood, rates = relation.dense(), np.ones(len(f)), np.zeros(theta.shape)
    for i, j in np.argwhere(relation.counted()):
        backs = (0, 1) if relation.kind == "directed" else (0,)
        states = list(itertools.product((0, 1), backs))
        chances = softmax([y * theta[:, i, j] + back * theta[:, j, i] + y * back * rho for y, back in states], axis=0)
        given_back = np.array([len(backs) == 1 or seen[j, i] in (-1, back) for _, back in states])
        edge, agrees = np.array([y == 1 for y, _ in states]), np.array([seen[i, j] in (-1, y) for y, _ in states])
        rates[:, i, j] = chances[given_back & edge].sum(axis=0) / chances[given_back].sum(axis=0)
        if i < j:
            likelihood *= chances[given_back & agrees].sum(axis=0)
    return likelihood, rates if relation.directed else rates + rates.mT


@settings(max_examples=25)
@given(st.integers(0, 1000), st.sampled_from(list(SMALL)), st.integers(1, 3))
def test_the_kernel_and_its_gradient_equal_the_plain_model(seed, kind, rank):
    relation = {"directed": random_relation(seed, 6, True, 0.3), "undirected": undirected(seed, 5)}.get(kind)
    model = LatentFactors(relation or bipartite(seed, 3, 4), rank)
    position = np.random.default_rng(seed).normal(0, 0.8, len(model.prior_variances(np.ones(3))))
    shifted = position + np.vstack([np.zeros(len(position)), 1e-6 * np.eye(len(position))])
    hidden, w, rho = (np.array(part) for part in zip(*map(model.parts, shifted), strict=True))
    likelihood, rates = plain(model.relation, hidden, w[:, 0], rho[:, 0])
    np.testing.assert_allclose(model.move_to(position), np.log(likelihood[1:] / likelihood[0]) / 1e-6, atol=2e-3)
    assert model.log_likelihood() == pytest.approx(np.log(likelihood[0]), abs=1e-4)
    np.testing.assert_allclose(model.means()[0, 0], rates[0], atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("kind", SMALL)
def test_the_sampler_matches_weighted_draws_from_the_prior(kind):
    """Tolerances are 4.5 standard errors of the two estimates together."""
    relation, rng, count, rank = SMALL[kind], np.random.default_rng(0), 400_000, 2
    variances = stats.invgamma.rvs(1, scale=latent_factors.VARIANCE_SCALES, size=(count, 3), random_state=rng)
    w = rng.normal(size=(count, rank + 1, rank + 1))
    w[:, 0, 0] *= latent_factors.DENSITY_SD
    w[:, 1:, 0] *= np.sqrt(variances[:, :1])
    w[:, 0, 1:] *= np.sqrt(variances[:, 1:2])
    w[:, 1:, 1:] *= np.sqrt(variances[:, 2:, None])
    rho = rng.normal(0, latent_factors.OWN_SD, count)
    weights, rates = plain(relation, rng.normal(size=(count, len(relation.names), rank)), w, rho)
    values, weights = np.column_stack([rates[:, relation.counted()], rho, np.log(variances)]), weights / weights.sum()
    expected = weights @ values

    model, drawn = LatentFactors(relation, rank), []
    state = hamiltonian.first_state(rng, model)
    for step in range(6300):
        state = hamiltonian.transition(rng, model, state, 0.1 * (step < 300))
        drawn.append([*model.means()[0, 0][relation.counted()], state.position[-1], *np.log(state.variances)])
    drawn = np.array(drawn[300:])
    errors = np.hypot(
        np.ravel([arviz().mcse(own[None]) for own in drawn.T]), np.sqrt(weights**2 @ (values - expected) ** 2)
    )
    assert errors[:-4].max() < 0.012
    np.testing.assert_array_less(np.abs(drawn.mean(axis=0) - expected), 4.5 * errors)


def test_weights_find_the_mixture_that_made_the_data():
    rng = np.random.default_rng(0)
    said = rng.beta(0.3, 0.3, (3, 40_000))
    edges = rng.random(40_000) < np.array([0.7, 0.3, 0]) @ said
    np.testing.assert_allclose(stack.weights_for(np.where(edges, said, 1 - said)), [0.7, 0.3, 0], atol=0.02)
    np.testing.assert_allclose(stack.weights_for(np.zeros((3, 0))), 1 / 3)


@pytest.mark.parametrize("kind", SMALL)
def test_the_folds_hide_every_known_pair_once(kind):
    relation = SMALL[kind]
    folds = stacking._folds(relation, np.random.default_rng(0))
    hidden = sum(((fold.rest.dense() == -1) & (relation.dense() != -1)).astype(int) for fold in folds)
    np.testing.assert_array_equal(hidden, relation.where_possible(relation.dense() != -1))
    assert all((fold.rest.lookup(fold.cells[1:].T) == -1).all() for fold in folds)


@pytest.mark.parametrize("prior", [block(leak=0.1), block(ordered=False)], ids=["ordered", "unordered"])
def test_a_block_chain_predicts_its_fold_and_then_all_pairs_as_enumeration_does(prior):
    relation = random_relation(3, 6, cyclic=True, hidden=0.2)
    pairs = relation.present[:3]
    fold = components.Fold(np.vstack([[0] * 3, pairs.T]), relation.hiding(pairs))
    part = components.BlockComponent(
        Problem.pose(relation, search=False, prior=prior), components.Stages.of(24_000, 6000)
    )
    *_, chain = part.advance(fold, part.new_chain(fold, np.random.SeedSequence(0)))
    (held_out,), rates = part.predictions(fold, chain)
    np.testing.assert_allclose(held_out, cp.fit(fold.rest, "exact", prior=prior).predict(pairs), atol=0.02)
    every = np.argwhere(np.ones((6, 6)))
    np.testing.assert_allclose(rates.ravel(), cp.fit(relation, "exact", prior=prior).expected(every), atol=0.02)


def smooth_web(seed, size=60):
    """Nodes on a ring link to those near them, so they have no classes."""
    rng = np.random.default_rng(seed)
    angle = rng.uniform(0, 2 * np.pi, size)
    true = rng.random((size, size)) < expit(4 * np.cos(angle[:, None] - angle) - 2 + rng.normal(0, 1.2, size))
    return np.where(np.eye(size), 0, true), rng.random((size, size)) < 0.2


def hiding(true, hidden):
    return cp.Relation.from_matrix(np.where(hidden, np.nan, true))


def test_the_weights_follow_the_model_that_suits():
    true, hidden = smooth_web(0)
    result, blocks = (
        cp.fit(hiding(true, hidden), "robust", chains=8, iterations=60),
        cp.fit(hiding(true, hidden), "mcmc", iterations=200),
    )
    weights = result.details["weights"]
    assert list(weights) == ["ordered classes", "unordered classes", "latent factors"]
    assert sum(weights.values()) == pytest.approx(1) and weights["latent factors"] > 0.5
    assert f"latent factors {weights['latent factors']:.2f}" in result.notices[0]
    assert result.log_predictive(true) > blocks.log_predictive(true) + 0.02

    matrix = planted(0, np.random.default_rng(0).choice([0.02, 0.98], (6, 6)), [6] * 6, [6] * 6)[0]
    result = cp.fit(cp.Relation.from_matrix(matrix, bipartite=True), "robust", chains=8, iterations=40)
    assert result.details["weights"]["unordered classes"] > 0.7


def test_held_out_pairs_are_not_seen_by_any_part():
    """In noise nothing can be predicted, so no part may beat the log of one half."""
    noise = np.random.default_rng(0).integers(2, size=(30, 30))
    result = cp.fit(cp.Relation.from_matrix(noise), "robust", chains=8, iterations=30)
    assert all(score < math.log(0.5) + 0.003 for score in result.details["held_out"].values())


@pytest.mark.slow
def test_default_runs_repeat_within_their_errors_and_are_calibrated():
    true, hidden = smooth_web(1, 45)
    first, second = (cp.fit(hiding(true, hidden), "robust", seed=seed) for seed in (0, 1))
    unknown = hidden & ~np.eye(len(true), dtype=bool)
    apart = ((first.edges - second.edges) / np.hypot(first.errors, second.errors)).to_numpy()[unknown]
    assert first.converged and 0.3 < apart.std() < 1.3
    said = first.edges.to_numpy()[unknown]
    for band in (said < 0.2, (said >= 0.2) & (said < 0.6), said >= 0.6):
        assert abs((true[unknown] - said)[band].sum()) < 4 * np.sqrt((said * (1 - said))[band].sum())
    rival = cp.fit(hiding(true, hidden), "low_rank").edges.to_numpy()[unknown]
    assert average_precision_score(true[unknown], said) > average_precision_score(true[unknown], rival)


@pytest.mark.parametrize("chains, fault", [(8, "another seed would move"), (4, "too few")])
def test_a_stack_that_would_not_repeat_says_so(chains, fault):
    chain_of_classes = np.kron(np.eye(25, k=1), np.ones((4, 4)))
    relation = hiding(chain_of_classes, np.random.default_rng(0).random((100, 100)) < 0.5)
    with pytest.warns(cp.ConvergenceWarning, match=f"{fault}.*more chains"):
        assert not cp.fit(relation, "robust", chains=chains, iterations=2).converged


def test_a_default_run_adds_chains_only_while_it_would_not_repeat(monkeypatch):
    relation = hiding(*smooth_web(0, 12))
    monkeypatch.setattr("causal_ppl.results.diagnostics.MOST_UNSTEADY", 1)
    assert cp.fit(relation, iterations=2).settings["chains"] == 8
    monkeypatch.setattr("causal_ppl.results.diagnostics.MOST_UNSTEADY", -1)
    assert cp.fit(relation, iterations=2).edges.equals(cp.fit(relation, iterations=2, chains=32).edges)


@pytest.mark.slow
def test_more_chains_bring_new_folds_and_smaller_errors():
    relation = hiding(*smooth_web(0, 20))
    few, many = (cp.fit(relation, "robust", chains=chains, iterations=10).errors for chains in (16, 64))
    assert 0.3 < np.linalg.norm(many) / np.linalg.norm(few) < 0.7


def test_a_run_that_is_stopped_at_once_says_that_nothing_was_stacked():
    result = cp.fit(hiding(*smooth_web(0, 30)), "robust", max_seconds=1e-9)
    assert not result.complete and not result.stacked and "not yet been stacked" in result.notices[1]


def test_knowledge_and_known_classes_are_honoured():
    known = {"required": [(0, 3)], "forbidden": [(1, 2)], "classes": {0: "a", 1: "a", 2: "b"}}
    result = cp.fit(SMALL["directed"], "robust", chains=2, iterations=20, **known)
    assert (result.edges.loc[0, 3], result.edges.loc[1, 2]) == (1, 0)
    assert (result.same_class.loc[0, 1], result.same_class.loc[0, 2]) == (1, 0)


FRAME = pd.DataFrame([[0, 1, None], [0, 0, 1], [None, 0, 0]], list("abc"), list("abc"))


def test_missing_links_are_the_unknown_pairs_or_else_the_absent_ones():
    result = cp.fit(cp.Relation.from_matrix(FRAME), "exact", prior=block())
    links = result.missing_links()
    assert links.to_numpy().tolist() == [["a", "c", result.edges.loc["a", "c"]], ["c", "a", 0]]
    absent = result.missing_links(5, among="absent")
    assert sorted(zip(absent["source"], absent["target"], strict=True)) == [("b", "a"), ("c", "b")]
    web = np.kron(np.eye(2, k=1), np.ones((5, 5)))
    web[3, 7] = 0
    assert cp.fit(cp.Relation.from_matrix(web), "mcmc", iterations=50).missing_links(1).iloc[0, :2].tolist() == [3, 7]
    with pytest.raises(cp.UnavailableError, match="for relations"):
        cp.Result.from_graph(np.eye(3, k=1)).missing_links()


def test_log_predictive_scores_the_held_out_pairs_in_any_form():
    result = cp.fit(cp.Relation.from_matrix(FRAME), "exact", prior=block(leak=0.1))
    first, second = math.log(result.edges.loc["a", "c"]), math.log1p(-result.edges.loc["c", "a"])
    whole, rows = FRAME.fillna({"a": 0, "c": 1}), [("c", "a", 0), ("a", "c", 1)]
    forms = [rows, whole, whole.iloc[::-1], whole.to_numpy(float), cp.Relation.from_matrix(whole), ["ab", "bc", "ac"]]
    forms[-1] = list(map(tuple, forms[-1]))
    for form in [*forms, pd.DataFrame(rows, columns=["source", "target", "value"])]:
        assert result.log_predictive(form) == pytest.approx((first + second) / 2)
    assert result.log_predictive(rows[1:]) == pytest.approx(first)
    for form, message in [
        ([("a", "b", 1)], "No pair is held out"),
        ([("a", "b", 0), ("a", "c", 1)], "was fitted as 1"),
        ([("a", "z", 1)], "unknown node 'z'"),
        (cp.Relation.from_edges(rows[:1], directed=False), "Read both alike"),
    ]:
        with pytest.raises(cp.InputError, match=message):
            result.log_predictive(form)


@pytest.mark.parametrize("options", [{"bipartite": True}, {"directed": False}])
def test_log_predictive_counts_a_pair_once_and_on_its_own_sides(options):
    matrix = np.array([[0, 1, np.nan], [1, 0, 0], [np.nan, 0, 0]])
    result = cp.fit(cp.Relation.from_matrix(matrix, **options), "exact", prior=block())
    assert result.log_predictive([(2, 0, 1)]) == pytest.approx(math.log(result.edges.loc[2, 0]))
    expected = np.log(1 - result.edges.to_numpy()[np.isnan(matrix)]).mean()
    assert result.log_predictive(np.nan_to_num(matrix)) == pytest.approx(expected)


def test_numbered_rows_of_edges_are_never_taken_for_a_matrix():
    true, hidden = smooth_web(0, 8)
    result = cp.fit(hiding(true, hidden), "degree")
    rows = [(i, j, true[i, j]) for i, j in np.argwhere(hidden) if i != j][:3]
    assert result.log_predictive(pd.DataFrame(rows)) == result.log_predictive(np.array(rows))
    assert result.log_predictive(pd.DataFrame(rows)) == result.log_predictive(rows)
    assert result.log_predictive(sparse.csr_array(true)) == result.log_predictive(true.tolist())
    with pytest.raises(cp.InputError, match=r"shape \(8, 7\)"):
        result.log_predictive(true[:, 1:])
    with pytest.raises(cp.InputError, match="a matrix or rows of edges"):
        cp.fit(cp.Relation.from_matrix(FRAME.to_numpy()), "degree").log_predictive(np.array([[0, 2, 1]] * 3))


def test_steady_known_pairs_do_not_hide_unsteady_unknown_ones():
    relation = cp.Relation.from_matrix(np.where(np.eye(30, k=7), np.nan, 0))
    draws = cp.fit(relation, "mcmc", chains=8, iterations=8).draws
    found = stack.Stack(np.ones(1), np.full((1, 30, 30), 0.5), 0.1 * np.eye(30, k=7)[None], np.zeros(0), np.zeros(1))
    diagnosis, unsteady = diagnose_stack(found, 0.0, draws, relation)
    assert unsteady == pytest.approx(2 * stats.norm.sf(0.2, scale=0.1 * math.sqrt(2)))
    assert "of the unknown pairs" in diagnosis.problems[0]
