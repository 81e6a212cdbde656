"""How a run is sliced, stopped, limited and started."""

import _thread
import signal
import subprocess
import sys
import weakref

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import causal_ppl as cp
from causal_ppl.inference.driver import Driver
from causal_ppl.inference.mcmc.initialisation.spectral_start import SpectralStart
from causal_ppl.inference.mcmc.run import budget, sweeper
from causal_ppl.studies import activators

RELATION = activators.task(2).relation


@pytest.mark.parametrize("evidence", [RELATION, cp.simulate("layered", nodes=6, rows=40)[0]], ids=["relation", "table"])
def test_a_seed_gives_one_result_however_the_run_is_sliced(evidence, monkeypatch):
    def draws(seed):
        return cp.fit(evidence, "mcmc", seed=seed, draws=300, iterations=1000).to_arviz().posterior

    first = draws(5)
    monkeypatch.setattr(sweeper, "_MOST_SLICE", 13)
    monkeypatch.setattr(sweeper, "SPARE_CLASSES", 1)
    assert first.equals(draws(5))
    assert not first.equals(draws(6))


def interrupt_after(sweeps, monkeypatch):
    sweep, fired = sweeper.Sweeper.sweep, []

    def interrupting(self, before, *rest):
        if before.sweeps > sweeps and not fired:
            fired.append(_thread.interrupt_main())
        return sweep(self, before, *rest)

    monkeypatch.setattr(sweeper.Sweeper, "sweep", interrupting)
    monkeypatch.setattr(sweeper, "SLICE_SECONDS", 0.01)
    monkeypatch.setattr(budget, "warm_up_length", lambda problem: 100)


def test_ctrl_c_keeps_the_draws_so_far(monkeypatch):
    interrupt_after(14_000, monkeypatch)
    with pytest.warns(cp.ConvergenceWarning, match="incomplete: it was interrupted"):
        result = cp.fit(RELATION, "mcmc", chains=2, draws=10**6)
    assert (result.complete, result.converged) == (False, False)
    assert 1000 < result.settings["draws"] < 10**6


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_during_a_finaliser_still_stops_the_run():
    """Python drops an exception that is raised there, and h5py runs many finalisers while a checkpoint is saved."""
    with Driver("test", max_seconds=5) as driver:
        driver.run([iter(lambda: 1, 0)], 1, lambda: weakref.finalize(set(), signal.raise_signal, signal.SIGINT))
    assert driver.stopped == Driver.INTERRUPTED
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_very_long_run_has_draws_soon_after_it_starts(monkeypatch):
    interrupt_after(3000, monkeypatch)
    with pytest.warns(cp.ConvergenceWarning, match="incomplete: it was interrupted"):
        result = cp.fit(RELATION, "mcmc", chains=2, draws=50, iterations=10**9)
    assert result.settings["draws"] == 50


@pytest.mark.filterwarnings("ignore::causal_ppl.errors.ConvergenceWarning")
@pytest.mark.parametrize("draws, iterations", [(1, 100), (7, 7), (7, 1000), (50, 3210), (50, 799)])
def test_draws_are_spread_evenly_over_the_iterations(draws, iterations, monkeypatch):
    named = sweeper.Sweeper._named
    monkeypatch.setattr(sweeper.Sweeper, "_named", lambda self, found: named(self, found) | {"sweep": found.sweeps})
    result = cp.fit(RELATION, "mcmc", chains=1, draws=draws, iterations=iterations)
    sweeps = result.draws.scalars["sweep"][0] - result.settings["warm_up"]
    assert sweeps[-1] == result.settings["iterations"] == iterations
    np.testing.assert_allclose(sweeps, np.arange(1, draws + 1) * iterations / draws, atol=iterations / draws + draws)


@pytest.mark.parametrize("method", ["mcmc", "map"])
def test_max_seconds_marks_the_run_incomplete(method):
    with pytest.warns(cp.ConvergenceWarning, match="max_seconds"):
        result = cp.fit(RELATION, method, iterations=10**9, max_seconds=0.01)
    assert not result.complete
    assert result.edges.loc["A1", "R1"] == 1


def test_a_failing_chain_fails_the_run():
    def failing():
        yield 1
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError), Driver("test") as driver:
        driver.run([failing(), iter(lambda: 1, 0)], 2)


@pytest.mark.parametrize("prior", [cp.BlockPrior(), cp.SparsePrior()])
def test_a_table_stopped_in_its_warm_up_gives_a_state_of_its_own_model(prior):
    with pytest.warns(cp.ConvergenceWarning, match="max_seconds") as caught:
        result = cp.fit(cp.simulate("layered", nodes=12, rows=40)[0], prior=prior, max_seconds=1e-6)
    assert caught[0].filename == __file__
    assert result.settings["draws"] == 1 and result.to_arviz().posterior["b2"].max() < 100


def test_the_sampler_does_not_import_jax():
    script = "import sys, causal_ppl.inference.mcmc.map, causal_ppl.methods; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize("hidden", [0, 0.1, 0.7])
def test_a_large_relation_starts_near_its_classes(hidden):
    relation, truth = cp.simulate(
        "layered", data="relation", nodes=600, layers=4, rate=0.1 / (1 - hidden), hidden=hidden
    )
    true = np.array([truth.nodes[name]["class"] for name in relation.names])
    assert (SpectralStart(relation).classes(np.random.default_rng(0)) == true).mean() > 0.99
    if not hidden:
        with pytest.warns(cp.ConvergenceWarning):
            assert (cp.fit(relation, "mcmc", chains=1, iterations=10).classes == true).mean() > 0.99


@pytest.mark.parametrize("seed", range(4))
def test_many_rows_of_strong_effects_do_not_trap_the_warm_up(seed):
    table, truth = cp.simulate("erdos_renyi", nodes=8, edges_per_node=2, rows=5000, seed=seed)
    found = cp.fit(table, "map", prior=cp.SparsePrior(), chains=1, iterations=80)
    assert found.log_score >= cp.log_score(table, truth, prior=cp.SparsePrior()) - 1e-6


@pytest.mark.filterwarnings("ignore::causal_ppl.errors.ConvergenceWarning")
def test_mutual_edges_suggest_the_unordered_model():
    group = np.arange(16) % 2
    mutual = cp.Relation.from_matrix((group[:, None] == group) & ~np.eye(16, dtype=bool))
    assert any("ordered=False" in notice for notice in cp.fit(mutual, "mcmc", iterations=200).notices)
    assert adjusted_rand_score(group, cp.fit(mutual, prior=cp.BlockPrior(ordered=False), iterations=200).classes) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="needs an address-space limit")
def test_input_past_a_limit_is_refused_under_a_memory_cap():
    script = """
import resource, numpy as np, causal_ppl as cp
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
relation = cp.Relation.from_edges([(0, 1)], nodes=range(1_000_001))
wide = np.random.default_rng(0).normal(size=(5, 30_000))
attempts = [lambda m=m: cp.fit(relation, m) for m in ("mcmc", "map", "q1", "numpyro", "exact", "notears", "low_rank")]
for attempt in (*attempts, lambda: cp.fit(cp.Table(wide)), lambda: cp.fit(cp.Table(wide[:, :1001]))):
    try:
        attempt()
    except cp.InputError as error:
        print(error)
"""
    lines = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.splitlines()
    assert [("at most" in line) for line in lines] == [True] * 9
