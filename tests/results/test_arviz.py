"""Diagnostics, and the hand-over to ArviZ. These run under both ArviZ 0.x and 1.x."""

import numpy as np
import pytest

import causal_ppl as cp
from causal_ppl.model.problem import Problem
from causal_ppl.results import build
from causal_ppl.results.diagnostics import arviz
from causal_ppl.results.draws import Draws, pack

RELATION = cp.Relation.from_edges([("a", "b", 1), ("a", "c", 1), ("b", "c", 0), ("d", "b", 1)])
NOISE = np.random.default_rng(0).normal(size=(4, 500))


def judged(scalars, graphs=None, classes=None):
    problem = Problem.pose(cp.Table(NOISE[:3].T), search=False, prior=None)
    graphs = np.zeros((*next(iter(scalars.values())).shape, 3, 3)) if graphs is None else graphs
    draws = Draws(scalars, classes, pack(graphs))
    result = build.from_draws(problem, draws, kind="posterior", settings={}, diagnosis=build.diagnosed(problem, draws))
    return cp.fit(problem.evidence, lambda evidence, seed: result)


def test_arviz_reads_the_draws_with_their_axes_and_agrees_with_our_table():
    result = cp.fit(RELATION, "mcmc", chains=3, draws=400)
    data = result.to_arviz(pairs=[("d", "c")])
    assert data.posterior["log_joint"].shape == (3, 400)
    assert float(data.posterior["edge"].mean()) == pytest.approx(result.edges.loc["d", "c"])
    assert float(data.posterior["same_class"].mean()) == pytest.approx(result.same_class.loc["d", "c"])
    assert float(arviz().rhat(data)["alpha"]) == pytest.approx(result.diagnostics.loc["alpha", "r_hat"])
    assert float(arviz().ess(data)["alpha"]) == pytest.approx(result.diagnostics.loc["alpha", "ess"])
    assert {"alpha", "b1", "b2", "leak", "n_classes"} <= set(arviz().summary(data).index)


@pytest.mark.filterwarnings("error")
def test_a_constant_is_no_failure():
    result = judged({"log_joint": NOISE, "n_edges": np.zeros((4, 500))})
    assert result.converged is True
    assert result.diagnostics["status"].tolist() == ["ok", "constant"]


@pytest.mark.parametrize(
    "values, message",
    [
        (np.arange(4.0)[:, None] + np.zeros(500), "stuck"),
        (NOISE + np.arange(4)[:, None], "R-hat"),
        (NOISE.cumsum(axis=1)[:1], "R-hat"),
        (NOISE[:, :3], "too few draws"),
    ],
)
def test_chains_that_disagree_say_so(values, message):
    with pytest.warns(cp.ConvergenceWarning, match=f"{message}.*more iterations"):
        result = judged({"log_joint": values})
    assert result.converged is False
    assert message in result.notices[0]


def test_chains_with_equal_scores_and_opposite_edges_have_not_converged():
    graphs = np.zeros((4, 500, 3, 3))
    graphs[:2, :, 0, 1] = graphs[2:, :, 1, 0] = 1
    with pytest.warns(cp.ConvergenceWarning, match="edge's probability differs by 1.00"):
        assert judged({"log_joint": NOISE}, graphs).converged is False


def test_chains_with_different_classes_have_not_converged():
    classes = np.repeat([[[0, 0, 1]], [[0, 0, 1]], [[0, 1, 1]], [[0, 1, 1]]], 500, axis=1)
    with pytest.warns(cp.ConvergenceWarning, match="same-class"):
        assert judged({"log_joint": NOISE}, classes=classes).converged is False
