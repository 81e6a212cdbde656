"""The Flexible score. The sampler meets enumeration under it in test_mcmc.py."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sampler_cases import block, curved_frame, random_table
from scipy import integrate, stats
from test_scores import TOGGLES

import causal_ppl as cp
from causal_ppl.model.problem import Problem
from causal_ppl.model.scores.flexible.noise import Noise
from causal_ppl.regression.splines import Curve

pytestmark = pytest.mark.filterwarnings("ignore::causal_ppl.errors.ConvergenceWarning")
SCORE = cp.Flexible(scale=0.5)


def exact(table, score=SCORE, **options):
    return cp.fit(table, "exact", prior=block(), score=score, **{"draws": 5} | options)


def posed(table, score=SCORE):
    return Problem.pose(table, search=False, prior=None, score=score)


@pytest.mark.parametrize("grouped", [False, True])
def test_toggles_match_the_plain_score_whether_or_not_it_is_remembered(grouped):
    rng, frame = np.random.default_rng(0), curved_frame(2, 150)
    frame[5], frame[6] = (frame[0] * 2).round().clip(-2, 2), frame[2].round(1) + frame[0].round(1)
    options = {"batch": "plate", "targets": pd.DataFrame(rng.random((150, 2)) < 0.3, columns=[1, 4])} if grouped else {}
    frame = frame.assign(plate=np.arange(150) % 3) if grouped else frame
    problem = posed(cp.Table(frame, types={5: "ordinal"}, **options))
    scorer, gains = problem.bound_score.scorer(), np.zeros(7)
    for _ in range(60):
        node = int(rng.integers(7))
        parents = (rng.random(7) < rng.random()) & (np.arange(7) != node)
        found, members = TOGGLES(scorer, np.array([0.5]), node, parents, gains), set(np.flatnonzero(parents))
        assert found == pytest.approx(problem.bound_score.family_score(node, sorted(members)), abs=1e-3)
        for other in set(range(7)) - {node}:
            scores = [
                problem.bound_score.family_score(node, sorted(chosen))
                for chosen in (members | {other}, members - {other})
            ]
            assert gains[other] == pytest.approx(scores[0] - scores[1], abs=1e-3)


def test_linear_gaussian_rows_get_the_answer_of_bge():
    table = random_table(1, 4, "continuous", rows=2000)
    found = exact(table)
    np.testing.assert_allclose(found.edges, exact(table, cp.BGe(scale=0.5)).edges, atol=0.02)
    assert all(reason != "form" for *_, reason in found.graph().edges(data="rests_on"))


def test_a_u_shape_is_found_where_bge_links_its_two_effects():
    dose, first, second = np.random.default_rng(0).normal(size=(3, 1000))
    frame = pd.DataFrame({"dose": dose, "y": dose**2 + first, "z": dose**2 + second})
    with pytest.warns(cp.ModelWarning, match="curved dependence"):
        assert exact(frame, cp.BGe()).graph().to_undirected().has_edge("y", "z")
    found = exact(frame)
    assert found.checks.empty
    assert list(found.graph().edges(data="rests_on")) == [("dose", "y", "form"), ("dose", "z", "form")]
    assert found.graph().edges["dose", "y"]["strength"] == pytest.approx(np.sqrt(2 / 3), abs=0.04)


@pytest.mark.parametrize("noise", ["exponential", "uniform", "laplace"])
def test_the_shape_of_the_noise_gives_a_straight_edge_its_direction(noise):
    cause, own = getattr(np.random.default_rng(0), noise)(size=(2, 2000))
    edges = exact(pd.DataFrame({"effect": cause + own, "cause": cause})).edges
    assert edges.loc["cause", "effect"] > 0.99


def test_a_binary_cause_is_not_taken_for_the_effect():
    rng = np.random.default_rng(0)
    treated = rng.random(1000) < 0.5
    edges = exact(pd.DataFrame({"y": 2 * treated + rng.exponential(size=1000), "treated": treated})).edges
    assert edges.loc["treated", "y"] > 0.99


def test_rounding_makes_no_edge():
    edges = exact(cp.Table(np.random.default_rng(0).normal(size=(1000, 4)).round(0) / 2, kind="continuous")).edges
    assert edges.max(axis=None) < 0.25


@settings(max_examples=6)
@given(st.integers(0, 99), st.floats(1e-6, 1e6), st.floats(-1e3, 1e3))
def test_the_answer_does_not_depend_on_units_or_on_the_order_of_rows(seed, unit, origin):
    frame = curved_frame(seed, 80).iloc[:, 1:]
    other = frame.sample(frac=1, random_state=seed)
    other[1] = (other[1] + origin) * unit
    np.testing.assert_allclose(exact(frame).edges, exact(other).edges, atol=1e-3)


def test_bends_are_orthonormal_and_hold_nothing_straight():
    column = stats.zscore(np.random.default_rng(0).exponential(size=500))
    design = np.column_stack([np.ones(500), column, Curve.of(column)(column[:, None])])
    np.testing.assert_allclose(design.T @ design / 500, np.eye(design.shape[1]), atol=1e-8)


def test_the_fitted_noise_is_a_density_and_gains_what_the_true_one_would():
    residuals = np.random.default_rng(0).laplace(size=20_000)
    noise, z = Noise.of(residuals - residuals.mean(), 0, 19_999), np.sinh(np.linspace(-9, 9, 200_001))
    assert integrate.trapezoid(np.exp(noise.log_density(z, stats.norm.logpdf(z))), z) == pytest.approx(1, abs=2e-3)
    assert noise.gain / 20_000 == pytest.approx(stats.norm(0, 2**0.5).entropy() - stats.laplace.entropy(), abs=0.01)


def test_an_effect_follows_the_curve_through_a_mediator():
    rng = np.random.default_rng(0)
    dose = rng.uniform(-2, 2, 2000)
    level = dose**2 + rng.normal(0, 0.5, 2000)
    frame = pd.DataFrame({"dose": dose, "level": level, "y": 3 * level + rng.exponential(size=2000)})
    result = cp.fit(frame, score=cp.Flexible(), tiers=[["dose"], ["level"], ["y"]], draws=50, iterations=100)
    for change, truth in (((0, 1.5), 6.75), ((-1.5, 0), -6.75), ((-1, 1), 0)):
        draws = result.effect("dose", "y", change=change)
        assert abs(draws.mean() - truth) < 3 * draws.std() < 0.6


def test_an_effect_on_a_level_follows_the_curve(tmp_path):
    rng = np.random.default_rng(0)
    dose = rng.uniform(-2, 2, 3000)
    frame = pd.DataFrame({"dose": dose, "ill": rng.logistic(size=3000) < dose**2 - 1})
    result = cp.fit(frame, score=cp.Flexible(), tiers=[["dose"], ["ill"]], draws=50, iterations=100)
    draws = result.effect("dose", "ill", change=(0, 1.5))
    assert abs(draws.mean() - (stats.logistic.cdf(1.25) - stats.logistic.cdf(-1))) < 3 * draws.std() < 0.12
    result.save(tmp_path / "result.nc")
    np.testing.assert_array_equal(cp.load(tmp_path / "result.nc").effect("dose", "ill", change=(0, 1.5)), draws)


def test_a_default_fit_finds_a_curved_graph():
    table, truth = cp.simulate("erdos_renyi", seed=1, nodes=8, rows=500, data="curved", edges_per_node=1.5)
    result = cp.fit(table, score=cp.Flexible())
    assert result.converged and cp.evaluate(result, truth)["shd"] <= 2


def test_what_it_cannot_take_is_refused_with_a_way_forward():
    frame = curved_frame(0, 60)
    with pytest.raises(cp.InputError, match='whole rows, and 5 of 60 .*missing="drop"'):
        cp.fit(frame.mask(np.eye(60, 5, dtype=bool)), score=cp.Flexible())
    with pytest.raises(cp.InputError, match="not Flexible. Use map or mcmc"):
        cp.fit(frame, "q1", score=cp.Flexible())
    with pytest.raises(cp.InputError, match="Use wider batches"):
        cp.fit(frame.assign(pair=np.arange(60) // 2), score=cp.Flexible(), batch="pair")
