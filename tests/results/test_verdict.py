"""When a default run stops, what it says of its chains, and the errors that it gives."""

import warnings

import numpy as np
import pytest
from sampler_cases import RELATIONS, TABLES, block, parity_table

import causal_ppl as cp
from causal_ppl.inference.mcmc.run import budget, surrogate
from causal_ppl.results.draws import Draws
from causal_ppl.results.summaries import standard_errors

NOT_WEIGHED = "separate modes were not weighed"


@pytest.mark.parametrize("seed", range(3))
def test_far_apart_modes_get_their_enumerated_weights(seed):
    """One of the three directions is forbidden, which leaves two modes."""
    table, options = parity_table(2000), {"prior": block(), "forbidden": [(1, 0)]}
    found, exact = cp.fit(table, seed=seed, **options), cp.fit(table, "exact", draws=1, **options)
    assert 0.3 < exact.edges.loc[1, 2] < 0.7
    assert found.converged and not any(NOT_WEIGHED in notice for notice in found.notices)
    assert ((found.edges - exact.edges).abs() <= 5 * found.errors + 0.001).all(axis=None)
    assert found.errors.max(axis=None) < 0.02


def test_chains_that_disagree_say_at_which_nodes(monkeypatch):
    monkeypatch.setattr(surrogate, "MOST_COLUMNS", 0)
    monkeypatch.setattr(budget, "step_limit", lambda *_, confounded: 3000)
    with pytest.warns(cp.ConvergenceWarning, match="unsettled at 2 of 10 nodes.*among the other nodes agree"):
        result = cp.fit(parity_table(300, free=7), chains=6, draws=500, prior=block())
    assert not result.converged and set(result.details["unsettled"]["edges"]) < {0, 1, 2}
    assert any(NOT_WEIGHED in notice for notice in result.notices)
    assert result.errors.loc[:2, :2].max(axis=None) > 3 * result.errors.loc[3:, 3:].max(axis=None)


def test_whole_graphs_weigh_the_modes_of_a_table_too_wide_to_enumerate():
    """Each of three columns is as likely to be the effect of the other two. No other move leads between those."""
    found = cp.fit(parity_table(300, free=17), score=cp.BDeu(), iterations=2000)
    assert found.converged and found.settings["temperatures"] == 1
    np.testing.assert_allclose(found.edge_matrix[:3, :3].sum(axis=0), 2 / 3, atol=0.15)


def test_tempering_weighs_modes_that_plain_chains_do_not_leave(monkeypatch):
    monkeypatch.setattr(surrogate, "MOST_COLUMNS", 0)
    table, run = parity_table(30, free=0), {"prior": block(), "draws": 1000, "iterations": 8000}
    found, exact = cp.fit(table, temperatures=8, **run), cp.fit(table, "exact", draws=1, prior=block())
    assert found.converged and min(found.details["tempering"]["round_trips"]) > 20
    assert ((found.edges - exact.edges).abs() <= 5 * found.errors).all(axis=None)
    assert found.errors.max(axis=None) < 0.03


def test_a_default_run_turns_to_tempering_when_its_chains_disagree(monkeypatch):
    monkeypatch.setattr(surrogate, "MOST_COLUMNS", 0)
    monkeypatch.setattr(budget, "step_limit", lambda *_, confounded: 8000)
    with warnings.catch_warnings(action="ignore", category=cp.ConvergenceWarning):
        free, plain = (
            cp.fit(parity_table(300, free=0), draws=200, chains=6, temperatures=count) for count in (None, 1)
        )
    assert (free.settings["temperatures"], plain.settings["temperatures"]) == (4, 1)
    assert free.settings["warm_up"] > plain.settings["warm_up"] and plain.details["tempering"] is None
    assert 4 * free.settings["iterations"] <= 8000


def test_a_default_run_goes_on_for_precision_or_says_that_it_could_not(monkeypatch):
    relation = RELATIONS["leak"][0]
    result = cp.fit(relation, "mcmc", draws=400, chains=2)
    assert result.diagnostics["r_hat"].max() <= 1.01 and result.diagnostics["ess"].min() >= 400
    monkeypatch.setattr(budget, "step_limit", lambda *_, confounded: 4000)
    short = cp.fit(relation, "mcmc", draws=60)
    assert short.converged and short.settings["iterations"] > 400
    assert any("step limit came before R-hat 1.01 and ESS 400" in notice for notice in short.notices)


def test_a_dense_hierarchy_does_not_settle_upside_down():
    seen = np.triu(np.random.default_rng(0).random((40, 40)) < 0.45, 1)
    with warnings.catch_warnings(action="ignore", category=cp.ConvergenceWarning):
        result = cp.fit(cp.Relation.from_matrix(seen), "mcmc", chains=8, iterations=300)
    assert result.to_arviz().posterior["leak"].max() < 0.2


def test_each_move_has_its_acceptance_rate():
    common = {"hyperparameters", "split_merge", "class_order"}
    for_tables = {"parents", "parent_swap", "reinsertion", "jump", "reversal", "whole_graph", "partitions", "unknowns"}
    for_tables |= {"hidden_pair", "hidden_children"}
    for evidence, moves in ((RELATIONS["leak"][0], {"node_class"}), (TABLES["continuous"][0], for_tables)):
        rates = cp.fit(evidence, "mcmc").details["acceptance"]
        assert set(rates) == common | moves
        assert all(0 < rate < 1 for rate in rates.values())


@pytest.mark.filterwarnings("ignore::causal_ppl.errors.ConvergenceWarning")
@pytest.mark.parametrize("evidence, options", [RELATIONS["leak"], TABLES["continuous"]], ids=["relation", "table"])
def test_errors_are_the_size_of_the_distance_from_enumeration(evidence, options):
    exact = cp.fit(evidence, "exact", draws=1, **options)
    runs = [cp.fit(evidence, "mcmc", seed=seed, draws=400, iterations=400, **options) for seed in range(12)]
    actual = np.sqrt(np.mean([(run.edges - exact.edges) ** 2 for run in runs], axis=0))
    stated = np.sqrt(np.mean([run.errors**2 for run in runs], axis=0))
    assert 0.7 < actual.sum() / stated.sum() < 1.1  # The larger of two estimates is a tenth or so too large.
    assert not exact.errors.any(axis=None)
    if isinstance(evidence, cp.Relation):
        assert ((stated > 0) == (evidence.dense() < 0)).all()


def test_errors_follow_the_correlation_of_the_draws():
    values = np.random.default_rng(0).normal(size=(4, 40, 1, 500))
    draws = Draws(
        {"x": np.repeat(values, 25, axis=2).reshape(4, 1000, 500)[..., 0]},
        values.repeat(25, axis=2).reshape(4, 1000, 500),
    )
    errors = standard_errors(draws, lambda part: part.classes.mean(axis=(0, 1)))
    assert 1 < errors.mean() * np.sqrt(160) < 1.2


def test_a_search_has_no_errors():
    with pytest.raises(cp.UnavailableError, match="Monte Carlo errors"):
        _ = cp.fit(RELATIONS["strict"][0], "map", iterations=10).errors
