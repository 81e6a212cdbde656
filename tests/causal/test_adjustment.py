"""Adjustment sets and paths against pgmpy and networkx, and sensitivity against statsmodels."""

import itertools
import math
from collections import Counter

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from pgmpy.base import DAG
from pgmpy.identification import Adjustment as Peer
from scipy import stats

import causal_ppl as cp
from causal_ppl.causal.adjustment import TOLERANCE

pytestmark = pytest.mark.filterwarnings("ignore::causal_ppl.errors.ConvergenceWarning")


def random_dag(seed, size):
    rng = np.random.default_rng(seed)
    order = rng.permutation(size)
    return nx.DiGraph(np.triu(rng.random((size, size)) < 0.45, 1)[np.ix_(order, order)])


def subsets(nodes):
    return [chosen for count in range(len(nodes) + 1) for chosen in itertools.combinations(nodes, count)]


def linear_model(graph, seed):
    """Total effects and covariances under random weights, which cancel nowhere."""
    weights = nx.to_numpy_array(graph, range(len(graph))) * np.random.default_rng(seed).uniform(
        0.5, 1, (len(graph),) * 2
    )
    total = np.linalg.inv(np.eye(len(graph)) - weights)
    return total, total.T @ total


def regression(covariance, chosen):
    """Node 0's coefficient for node 1, and its variance times the rows."""
    inputs = [0, *chosen]
    precision = np.linalg.inv(covariance[np.ix_(inputs, inputs)])
    slopes = precision @ covariance[inputs, 1]
    return slopes[0], (covariance[1, 1] - slopes @ covariance[inputs, 1]) * precision[0, 0]


def valid(result, chosen, ends=(0, 1)):
    return result.adjustment(*ends, adjust_for=chosen)["probability"].item()


@settings(max_examples=60)
@given(st.integers(0, 10_000))
def test_a_valid_set_is_one_whose_regression_gives_the_effect_and_the_first_is_the_most_precise(seed):
    graph = random_dag(seed, 7)
    result, (total, covariance) = cp.Result.from_graph(graph), linear_model(graph, seed)
    fits = {chosen: regression(covariance, chosen) for chosen in subsets(range(2, 7))}
    unbiased = [chosen for chosen, (slope, _) in fits.items() if abs(slope - total[0, 1]) < 1e-9]
    assert [chosen for chosen in fits if valid(result, chosen)] == unbiased
    sets = result.adjustment(0, 1)
    assert set(sets["adjust_for"]) <= set(unbiased) and sets.empty == (not unbiased)
    if nx.has_path(graph, 0, 1):
        assert fits[sets["adjust_for"][0]][1] == pytest.approx(min(fits[chosen][1] for chosen in unbiased))
        assert sets.iloc[0, 1:3].tolist() == [1, 1]


def test_pgmpy_agrees_on_every_set_of_non_descendants():
    """Its test is the back-door criterion, which is complete for those sets."""
    verdicts = []
    for seed in range(60):
        graph = random_dag(seed, 7)
        result, others = cp.Result.from_graph(graph), sorted(set(range(2, 7)) - nx.descendants(graph, 0))
        for chosen in subsets(others) if nx.has_path(graph, 0, 1) else ():
            peer = DAG()
            peer.add_nodes_from(graph)
            peer.add_edges_from(graph.edges)
            for role, nodes in (("exposures", [0]), ("outcomes", [1]), ("adjustment", list(chosen))):
                peer = peer.with_role(role, nodes)
            verdicts.append(Peer().validate(peer))
            assert valid(result, chosen) == verdicts[-1]
    assert min(Counter(verdicts).values()) > 30 and len(set(verdicts)) == 2


@pytest.fixture(scope="module")
def unsure():
    table, _ = cp.simulate("erdos_renyi", nodes=6, rows=25, weights=(0.4, 0.9), seed=3)
    result = cp.fit(cp.Table(table.cells), chains=2, draws=150, iterations=300)
    return result, result.graphs(300)


def test_probabilities_are_shares_of_the_drawn_graphs(unsure):
    result, drawn = unsure
    models, sets = [linear_model(graph, 0) for graph in drawn], result.adjustment(0, 1)
    shares = {
        chosen: np.mean([abs(regression(covariance, chosen)[0] - total[0, 1]) < 1e-9 for total, covariance in models])
        for chosen in subsets(range(2, 6))
    }
    np.testing.assert_allclose(sets["probability"], [shares[chosen] for chosen in sets["adjust_for"]])
    assert 0.1 < sets["probability"][0] < 1 and sets["probability"][0] >= max(shares.values()) - TOLERANCE - 0.01
    assert sets["probability"][1:].is_monotonic_decreasing


def test_the_likeliest_paths_are_those_of_a_count(unsure):
    result, drawn = unsure
    graphs = result.dag_posterior("").graphs
    for ends in itertools.permutations(range(4), 2):
        counts = Counter(tuple(path) for graph in drawn for path in nx.all_simple_paths(graph, *ends))
        found = graphs.likeliest_paths(*ends, 4, 0)
        assert [chance for _, chance in found] == pytest.approx([count / 300 for _, count in counts.most_common(4)])
        assert all(counts[tuple(path)] == pytest.approx(300 * chance) for path, chance in found)
    dense = cp.Result.from_graph(np.triu(np.ones((60, 60)), 1)).dag_posterior("").graphs
    assert len(dense.likeliest_paths(0, 59, 5, 0)) == 5  # of 2 ** 58


def study(rows=400):
    rng = np.random.default_rng(0)
    age, skill, lottery, site = *rng.normal(size=(3, rows)), rng.integers(3, size=rows)
    town = rng.choice(["north", "south", "west"], rows)
    dose = 0.6 * age + lottery + (town == "south") + rng.normal(size=rows) + site
    score = 5 * (0.4 * dose + age + skill - (town == "west") + rng.normal(size=rows) - site) + 100
    return pd.DataFrame(dict(age=age, skill=skill, lottery=lottery, town=town, dose=dose, score=score, site=site))


def test_the_first_set_has_the_confounders_and_the_outcome_s_causes_but_no_instrument():
    tiers = [["age", "skill", "lottery", "town"], ["dose"], ["score"]]
    result = cp.fit(study(5000), batch="site", tiers=tiers, iterations=300)
    first = result.adjustment("dose", "score").iloc[0]
    assert first["adjust_for"] == ("age", "skill", "town", "site") and first["probability"] > 0.9
    assert result.sensitivity("dose", "score").adjust_for == first["adjust_for"]
    assert result.adjustment("dose", "score", adjust_for=first["adjust_for"]).iloc[0].equals(first)
    assert result.adjustment("score", "dose").empty
    with pytest.raises(cp.UnavailableError, match="other way"):
        result.sensitivity("score", "dose")


def explained(data, outcome, terms, term):
    without = smf.ols(f"{outcome} ~ 1 + {' + '.join(own for own in terms if own != term) or 1}", data).fit()
    return 1 - smf.ols(f"{outcome} ~ {' + '.join(terms)}", data).fit().ssr / without.ssr


@pytest.mark.parametrize("batch", [None, "site"])
@pytest.mark.parametrize("form", ["measured", "mixed", "blanks", "two levels"])
def test_sensitivity_equals_the_paper_s_formulas_on_an_independent_regression(form, batch):
    data = study().drop(columns=["town"] * (form == "measured") + ["site"] * (batch is None))
    if form == "blanks":
        data = data.mask((np.random.default_rng(1).random(data.shape) < 0.05) & (data.columns != "site"))
    if form == "two levels":
        data["dose"] = np.where(data["dose"] > 1, "yes", "no")
    covariates = [name for name in ("age", "skill", "town") if name in data]
    found = cp.fit(data, iterations=8, batch=batch).sensitivity("dose", "score", adjust_for=covariates)

    data = data.drop(columns="lottery").dropna()
    data["dose"] = (data["dose"] == "yes") * 1 if form == "two levels" else data["dose"]
    terms = covariates + ["C(site)"] * bool(batch)
    fit = smf.ols(f"score ~ dose + {' + '.join(terms)}", data).fit()
    assert (found.rows, found.degrees_of_freedom) == (fit.nobs, fit.df_resid)
    assert (found.estimate, found.standard_error) == pytest.approx((fit.params["dose"], fit.bse["dose"]))
    assert found.partial_r2 == pytest.approx(explained(data, "score", ["dose", *terms], "dose"))

    def left(r2_cause, r2_outcome):
        return fit.params["dose"] - fit.bse["dose"] * math.sqrt(fit.df_resid * r2_outcome * r2_cause / (1 - r2_cause))

    def bounds(name, k):
        d, y = explained(data, "dose", terms, name), explained(data, "score", ["dose", *terms], name)
        z = k * d**2 / ((1 - k * d) * (1 - d))
        return k * d / (1 - d), min(((k**0.5 + z**0.5) / (1 - z) ** 0.5) ** 2 * y / (1 - y), 1)

    assert left(found.robustness_value, found.robustness_value) == pytest.approx(0, abs=1e-9)
    error = fit.bse["dose"] * math.sqrt(fit.df_resid / (fit.df_resid - 1))
    t = left(found.robustness_value_95, found.robustness_value_95) / error
    assert t == pytest.approx(stats.t.ppf(0.975, fit.df_resid - 1))
    assert sorted(found.benchmarks.index) == covariates
    for name, row in found.benchmarks.iterrows():
        assert row.iloc[:3].tolist() == pytest.approx([*bounds(name, 1), left(*bounds(name, 1))])
        assert left(*bounds(name, row["times_to_undo"])) == pytest.approx(0, abs=1e-6)
    assert f"{found.robustness_value:.1%}" in str(found)


def test_sensitivity_refuses_what_is_not_one_linear_coefficient():
    data = study(60).drop(columns="site")
    numbers = data.drop(columns="town")
    for result, ends, message in [
        (cp.fit(data, "map", iterations=8), ("dose", "town"), "'town' is nominal"),
        (cp.fit(data, "map", iterations=8), ("town", "dose"), "3 levels"),
        (cp.fit(numbers, "map", iterations=8, score=cp.Flexible()), ("dose", "score"), "curved"),
        (cp.fit(numbers.assign(set=["", "age"] * 30), "empty", targets="set"), ("dose", "score"), "intervened"),
        (cp.fit(numbers.assign(dose=1), "empty"), ("dose", "score"), "no variation"),
        (cp.fit(numbers, "fges"), ("dose", "score"), "needs a DAG or a posterior"),
        (cp.fit(cp.Relation.from_edges([("a", "b")]), "map"), ("a", "b"), "on a table"),
        (cp.Result.from_graph(np.eye(2, k=1)), (0, 1), "rows or their moments"),
    ]:
        with pytest.raises(cp.UnavailableError, match=message):
            result.sensitivity(*ends)
    with pytest.raises(cp.InputError, match="an end of the effect"):
        cp.Result.from_graph(np.eye(3, k=1)).adjustment(0, 2, adjust_for=[2])


def weak_mediator(seed):
    t, m, y = np.random.default_rng(seed).normal(size=(3, 300))
    return pd.DataFrame({"t": t, "m": m + 0.1 * t, "y": y + t + 2 * (m + 0.1 * t)})


@pytest.mark.parametrize("tiers", [[["t"], ["m"], ["y"]], [["t", "m"], ["y"]]], ids=["later", "same"])
def test_a_column_that_may_come_after_the_cause_is_never_advised(tiers):
    for seed in range(6):
        result = cp.fit(weak_mediator(seed), tiers=tiers, chains=2, iterations=100)
        assert result.adjustment("t", "y")["adjust_for"].tolist() == [()]


def test_a_column_of_the_cause_s_tier_is_advised_where_the_data_put_it_first():
    a, b, *noise = np.random.default_rng(0).normal(size=(4, 1000))
    t = a + b + noise[0]
    frame = pd.DataFrame({"a": a, "b": b, "t": t, "y": t + 2 * a + b + noise[1]})
    result = cp.fit(frame, tiers=[["a", "b", "t"], ["y"]], chains=2, iterations=200)
    assert result.adjustment("t", "y")["adjust_for"][0] == ("a", "b")
