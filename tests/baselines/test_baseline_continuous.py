"""NOTEARS, DAGMA and their solver, against SciPy and scikit-learn."""

import _thread
import threading

import jax
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.linalg import expm
from scipy.optimize import minimize
from sklearn.linear_model import Lasso

import causal_ppl as cp
from causal_ppl.baselines import acyclicity, dagma, factors, lbfgs, notears

SQUARES = arrays(float, (4, 4), elements=st.just(0.0) | st.floats(0.1, 2) | st.floats(-2, -0.1))
_exponential, _determinant = jax.jit(acyclicity.trace_exponential), jax.jit(acyclicity.log_determinant)


def h_and_gradient(w, measure=_exponential, *args):
    with jax.enable_x64(True):
        h, derivative = measure(w**2, *args)
        return float(h), 2 * w * np.asarray(derivative)


@given(SQUARES)
def test_h_is_zero_exactly_on_dags_and_matches_scipy(w):
    h, gradient = h_and_gradient(w)
    assert (h == 0) == nx.is_directed_acyclic_graph(nx.DiGraph(w))
    assert h == pytest.approx(np.trace(expm(w**2)) - 4, rel=1e-10, abs=1e-12)
    np.testing.assert_allclose(gradient, expm(w**2).T * 2 * w, rtol=1e-9, atol=1e-10)


def test_h_sees_one_weak_cycle_through_every_node():
    ring = np.roll(np.eye(30), 1, axis=1) * 0.5
    assert h_and_gradient(ring)[0] > 0
    assert h_and_gradient(np.triu(ring))[0] == 0


@pytest.mark.parametrize("size", [30, 1e6, 1e100])
def test_large_weights_give_no_nan(size):
    w = size * np.array([[0, 1, 1, 0], [1, 0, 1, 0], [0, 0, 0, 1], [0, 0, 0, 0]])
    h, gradient = h_and_gradient(w)
    assert h > 1e100 and not np.isnan(gradient).any()
    h, gradient = h_and_gradient(np.triu(w))
    assert h == 0 and not gradient.any()


@given(SQUARES)
def test_the_log_determinant_matches_the_eigenvalues_and_knows_its_domain(w):
    eigenvalues, h = np.linalg.eigvals(w**2), h_and_gradient(w, _determinant, 0.9)[0]
    if np.abs(eigenvalues).max() < 0.89:
        assert h == pytest.approx(-np.log(1 - eigenvalues.astype(complex) / 0.9).sum().real, abs=1e-8)
    elif np.abs(eigenvalues).max() > 0.91:
        assert h == np.inf


def test_each_objectives_slope_is_the_derivative_of_its_value():
    rng = np.random.default_rng(0)
    covariance, w = np.cov(rng.normal(size=(4, 9))), rng.normal(0, 0.3, (4, 4))
    entries = factors.Entries.of(cp.simulate("layered", nodes=4, data="relation", hidden=0.6, rate=1)[0], 0.7)
    for objective, x, data in (
        (notears.on_table, w, (covariance, 2.0, 3.0)),
        (dagma.on_path, w, (covariance, 0.1, 0.9)),
        (notears.on_relation, rng.normal(size=(4, 2, 3)), (entries, 2.0, 3.0)),
    ):
        with jax.enable_x64(True):
            at, step = jax.jit(objective), 1e-6 * rng.normal(size=x.shape)
            change = float(at(x + step, data).value - at(x - step, data).value) / 2
            assert change == pytest.approx(float((at(x, data).slope * step).sum()), rel=1e-6)


@pytest.mark.parametrize("method", ["notears", "dagma"])
def test_with_the_order_given_each_column_is_a_lasso(method):
    table, truth = cp.simulate("erdos_renyi", nodes=4, edges_per_node=1, rows=60, seed=2)
    frame, order = pd.DataFrame(table.values, columns=table.names) + 5, list(nx.topological_sort(truth))
    result = cp.fit(frame, method, l1=0.2, threshold=0, tiers=[[name] for name in order])
    for at, name in enumerate(order[1:], 1):
        lasso = Lasso(0.2, tol=1e-12, max_iter=100_000).fit(frame[order[:at]], frame[name])
        np.testing.assert_allclose(result.weights.loc[order[:at], name], lasso.coef_, atol=2e-3)
        np.testing.assert_array_equal(result.edges.loc[order[:at], name], lasso.coef_ != 0)


def plain_optimum(values, l1, stages):
    """Derivative-free in h, from the rows, with W split by sign: nothing in common with the library's solver."""
    values, size = values - values.mean(axis=0), values.shape[1]
    off = ~np.eye(size, dtype=bool)

    def matrix(x):
        w = np.zeros((size, size))
        w[off] = x[: off.sum()] - x[off.sum() :]
        return w

    def loss(x, penalty):
        return ((values - values @ matrix(x)) ** 2).sum() / (2 * len(values)) + l1 * x.sum() + penalty(matrix(x) ** 2)

    x = np.zeros(2 * off.sum())
    for penalty in stages:
        x = minimize(loss, x, (penalty,), "L-BFGS-B", bounds=[(0, None)] * len(x), options={"ftol": 1e-12}).x
    return matrix(x)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_notears_agrees_with_a_plain_penalty_method(seed):
    table, _ = cp.simulate("erdos_renyi", nodes=4, edges_per_node=1, rows=200, seed=seed)
    stages = [lambda a, rho=10.0**power: rho * (np.trace(expm(a)) - 4) ** 2 for power in range(11)]
    expected, result = plain_optimum(table.values, 0.1, stages), cp.fit(table, "notears")
    np.testing.assert_allclose(result.weights, np.where(abs(expected) > 0.3, expected, 0), atol=0.03)
    trace = result.details["h_trace"]
    assert result.details["status"] == "converged" and trace[-1] <= 1e-8 < trace[0] and not result.notices


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_dagma_agrees_with_a_plain_path_method(seed):
    def barrier(a, s):
        eigenvalues = np.linalg.eigvals(a).astype(complex) / s
        return -np.log(1 - eigenvalues).sum().real if abs(eigenvalues).max() < 1 else 10 * abs(eigenvalues).max()

    table, _ = cp.simulate("erdos_renyi", nodes=4, edges_per_node=1, rows=200, seed=seed)
    stages = [lambda a, stage=stage: barrier(a, 1 - stage / 10) * 10**stage for stage in range(5)]
    expected = plain_optimum(table.values, 0.03, stages)
    np.testing.assert_allclose(cp.fit(table, "dagma").weights, np.where(abs(expected) > 0.3, expected, 0), atol=0.01)


@pytest.fixture
def dense():
    return cp.simulate("erdos_renyi", nodes=4, edges_per_node=1.5, rows=50)[0]


@pytest.mark.parametrize("method", ["notears", "dagma"])
def test_edges_removed_for_acyclicity_are_reported(method, dense):
    result = cp.fit(dense, method, l1=0, threshold=0)
    assert nx.is_directed_acyclic_graph(result.graph()) and len(result.details["removed"]) == 6
    assert "acyclic" in result.notices[0]


def test_a_solve_that_runs_out_of_steps_says_so(dense, monkeypatch):
    monkeypatch.setattr(lbfgs, "STEP_LIMIT", 2)
    result = cp.fit(dense, "dagma")
    assert result.details["status"] == "step limit" and "limit of 2 steps" in result.notices[0]


def test_ctrl_c_stops_a_solve_that_would_never_end(dense, monkeypatch):
    def keep_going(*args):
        return advance(*args)._replace(idle=0)

    advance = lbfgs._advance
    cp.fit(dense, "notears")
    monkeypatch.setattr(lbfgs, "_advance", keep_going)
    monkeypatch.setattr(lbfgs, "STEP_LIMIT", 10**15)
    # Python drops an interrupt that falls in a finaliser or a callback of the garbage collector, so more may follow.
    presses = [threading.Timer(0.2 + 5 * number, _thread.interrupt_main) for number in range(5)]
    with pytest.raises(KeyboardInterrupt):
        for press in presses:
            press.start()
        cp.fit(dense, "notears")
    for press in presses:
        press.cancel()


def test_units_that_defeat_the_method_are_named(dense):
    assert "Rescale" in cp.fit(cp.Table(dense.values * 1e-4), "notears").notices[0]
    with pytest.raises(cp.InputError, match="extreme"):
        cp.fit(cp.Table(dense.values * 1e200), "notears")


def test_options_for_the_other_kind_of_evidence_are_refused(dense):
    with pytest.raises(cp.InputError, match="rank"):
        cp.fit(dense, "notears", rank=2)
    with pytest.raises(cp.InputError, match="l1"):
        cp.fit(cp.Relation.from_edges([(0, 1)]), "notears", l1=0.2)


@pytest.fixture(scope="module")
def layers():
    return cp.simulate("layered", nodes=24, rate=1, data="relation", hidden=0.3)


@pytest.mark.parametrize("method", ["notears", "low_rank"])
def test_hidden_pairs_of_full_layers_are_predicted(method, layers):
    scores = cp.evaluate(cp.fit(layers[0], method), layers[1])
    assert scores["auroc"] > 0.99 and scores["f1_direction"] > 0.9


def test_the_constraint_rules_out_what_would_close_a_cycle():
    # The other observed edges all point at node 1, so without the constraint 0 -> 1 looks likely.
    matrix = np.zeros((24, 24))
    matrix[2:, 1], matrix[0, 2:], matrix[1, 0], matrix[0, 1] = 1, np.nan, 1, np.nan
    relation = cp.Relation.from_matrix(matrix)
    result = cp.fit(relation, "notears")
    assert result.edges.loc[0, 1] <= 0.01 and cp.fit(relation, "low_rank").edges.loc[0, 1] > 0.5
    completed = result.edges.to_numpy()
    assert result.details["h_trace"][-1] == pytest.approx(np.trace(expm(completed**2)) - 24, rel=1e-5)
    assert all(nx.is_directed_acyclic_graph(result.graph(threshold)) for threshold in (0, 0.5))


def test_a_relation_honours_knowledge_and_refuses_a_cycle(layers):
    relation, truth = layers
    pair = next(edge for edge in truth.edges if 0.5 < cp.fit(relation, "degree").edges.loc[edge] < 1)
    assert cp.fit(relation, "notears", forbidden=[pair]).edges.loc[pair] == 0
    with pytest.raises(cp.InputError, match="'a' -> 'b' -> 'a'"):
        cp.fit(cp.Relation.from_edges([("a", "b"), ("b", "a")]), "notears")
