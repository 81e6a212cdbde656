"""Effects against the analysis that a statistician would make, and in subgroups, through mediators and as ratios."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from test_effects import assert_near, in_order

import causal_ppl as cp

pytestmark = [
    pytest.mark.filterwarnings("ignore::causal_ppl.errors.ConvergenceWarning"),
    pytest.mark.filterwarnings("ignore::causal_ppl.errors.ModelWarning"),
]
DRAWS = 1000  # Their mean then has a Monte Carlo error of 0.03 standard errors, and their spread one of 2%.
USUAL = "y ~ t + a + b + c + d + e"


def study(seed, effect=0.25, rows=200):
    """Five confounders, some too weak for an edge."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 5)), columns=list("abcde"))
    frame["t"] = (rng.logistic(frame @ [0.6, 0.4, 0.3, 0.2, 0.2]) > 0) * 1
    frame["y"] = rng.normal(frame @ [0.2, 0.2, 0.5, 0.15, 0.6, effect])
    return frame


def assert_agrees(draws, estimate, error):
    assert draws.mean() == pytest.approx(estimate, abs=0.13 * error) and draws.std() == pytest.approx(error, rel=0.1)


@pytest.mark.parametrize("effect", [0, 0.25, 2])
def test_an_effect_of_any_size_is_that_of_least_squares(effect):
    frame = study(0, effect)
    usual = smf.ols(USUAL, frame).fit()
    assert_agrees(in_order(frame, DRAWS).effect("t", "y"), usual.params["t"], usual.bse["t"])


def test_uneven_noise_gets_a_robust_error():
    rng = np.random.default_rng(0)
    t = (rng.random(1000) < 0.15) * 1
    frame = pd.DataFrame({"t": t, "y": rng.normal(t, 1 + 3 * t)})
    usual, robust = (smf.ols("y ~ t", frame).fit(cov_type=kind) for kind in ("nonrobust", "HC2"))
    assert robust.bse["t"] > 1.8 * usual.bse["t"]
    assert_agrees(in_order(frame, DRAWS).effect("t", "y"), usual.params["t"], robust.bse["t"])


def test_a_risk_difference_and_its_ratios_are_those_of_logistic_regression():
    frame = study(1, 0.5, 1000).assign(y=lambda frame: (frame["y"] > 1) * 1)
    usual, result = smf.logit(USUAL, frame).fit(disp=0), in_order(frame, DRAWS)
    margin = usual.get_margeff(dummy=True)
    assert_agrees(result.effect("t", "y"), margin.margeff[0], margin.margeff_se[0])
    before, after = (usual.predict(frame.assign(t=value)).mean() for value in (0, 1))
    assert np.median(result.effect("t", "y", ratio="risk")) == pytest.approx(after / before, rel=0.03)
    odds = after / (1 - after) / (before / (1 - before))
    assert np.median(result.effect("t", "y", ratio="odds")) == pytest.approx(odds, rel=0.03)


@pytest.mark.slow
def test_intervals_cover_a_weak_effect():
    """Fewer than 34 of 40 has a chance of 0.3% at a true 95%."""
    ends = [np.quantile(in_order(study(seed), 200).effect("t", "y"), [0.025, 0.975]) for seed in range(40)]
    assert sum(low < 0.25 < high for low, high in ends) >= 34


def test_an_open_direction_widens_the_interval_and_a_root_closes_it():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)).cumsum(axis=1), columns=["x", "y"])
    open_, known = (cp.fit(frame, chains=2, iterations=300, **own).effect("x", "y") for own in ({}, {"roots": ["x"]}))
    assert 0.3 < np.mean(open_ == 0) < 0.7
    assert_near(known, 1, 0.06)


def test_a_direction_that_only_weak_confounders_give_is_doubted():
    """A sparse graph links each confounder to the outcome alone, and is then sure that the outcome comes first."""
    covered, sure = 0, 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(rng.normal(size=(200, 5)), columns=list("abcde"))
        frame["t"] = rng.normal(0.3 * frame.sum(axis=1))
        frame["y"] = rng.normal(frame @ [0.3, 0.3, 0.3, 0.3, 0.3, 0.5])
        result = cp.fit(frame, chains=2, iterations=300)
        low, high = np.quantile(result.effect("t", "y"), [0.025, 0.975])
        covered, sure = covered + (low < 0.5 < high), sure + (result.ancestors.loc["y", "t"] > 0.975)
    assert sure >= 3 and covered >= 5


def test_a_subgroup_has_its_own_effect():
    rng = np.random.default_rng(0)
    age, sex, t = rng.uniform(20, 80, 2000), rng.choice(["f", "m"], 2000), rng.integers(2, size=2000)
    y = rng.normal(age / 20 + t * (2 * (age > 60) + (sex == "f")))
    result = in_order(pd.DataFrame({"age in years": age, "sex": sex, "t": t, "y": y}))
    assert_near(result.effect("t", "y", where="`age in years` > 60"), 2.5, 0.12)
    assert_near(result.effect("t", "y", where="`age in years` <= 60 and sex == 'm'"), 0, 0.12)


@pytest.mark.parametrize("binary", [False, True])
def test_the_part_that_runs_through_a_mediator(binary):
    rng = np.random.default_rng(0)
    z, t = rng.normal(size=3000), rng.integers(2, size=3000)
    m = rng.logistic(t + z) > 0 if binary else rng.normal(0.5 * t + z)
    other = rng.normal(t)
    result = in_order(pd.DataFrame({"z": z, "t": t, "m": m, "other": other, "y": rng.normal(t + 2 * m + other + z)}))
    indirect = 2 * np.mean(expit(z + 1) - expit(z)) if binary else 1
    assert_near(result.effect("t", "y", through="m"), indirect, 0.1)
    assert_near(result.effect("t", "y", through="other"), 1, 0.07)
    assert not result.effect("t", "y", through="z").any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "y > 0"}, "may change"),
        ({"where": "height > 0"}, "not a pandas query"),
        ({"where": "a + 1"}, "true or false"),
        ({"where": "a > 9"}, "picks 0 rows"),
        ({"where": [True]}, "pandas query"),
        ({"through": "y"}, "is an end"),
        ({"ratio": "risk"}, "Leave ratio out"),
        ({"ratio": "hazard"}, "'risk', 'odds'"),
    ],
)
def test_a_question_that_has_no_answer_is_refused(options, message):
    with pytest.raises(cp.InputError, match=message):
        in_order(study(0, rows=40), 10).effect("t", "y", **options)


@settings(max_examples=10)
@given(st.integers(0, 1000), st.floats(1e-3, 1e4), st.floats(-1e3, 1e3))
def test_an_effect_follows_the_outcome_s_unit_and_turns_with_the_change(seed, unit, origin):
    frame = study(seed, rows=80)[["a", "t", "y"]]
    plain, scaled = (in_order(each, DRAWS) for each in (frame, frame.assign(y=unit * (frame["y"] + origin))))
    draws = plain.effect("t", "y", change=(0, 1))
    assert_agrees(scaled.effect("t", "y") / unit, draws.mean(), draws.std())
    np.testing.assert_allclose(plain.effect("t", "y", change=(1, 0)).mean(), -draws.mean(), atol=0.13 * draws.std())


def test_a_chain_alone_has_effects_of_its_own():
    result = cp.fit(study(0), chains=2, draws=20, iterations=20)
    assert (len(result.effect("t", "y")), len(result.chain(1).effect("t", "y"))) == (40, 20)
