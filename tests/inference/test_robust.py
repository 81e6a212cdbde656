"""Method robust, against the mean of enumerated posteriors, and its resamples."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sampler_cases import block, curved_frame, mixed_frame, random_relation, random_table

import causal_ppl as cp
from causal_ppl import cli
from causal_ppl.data.table.resampling import drawn_rows, resampled
from causal_ppl.inference.robust.bagging import usual_rows

pytestmark = pytest.mark.filterwarnings("ignore::causal_ppl.errors.ConvergenceWarning")
MODEL = {"prior": block(), "score": cp.BGe(scale=0.5)}
SHORT = {"resamples": 6, "iterations": 40}


@pytest.mark.parametrize("rows", [15, 40])
@pytest.mark.slow
def test_it_matches_the_mean_of_exact_posteriors_over_other_resamples(rows):
    """Both sides have Monte Carlo error, and the tolerance is four times that of their difference."""
    frame, rng = pd.DataFrame(random_table(3, 3, "continuous", rows=40).values), np.random.default_rng(1)
    tables = (cp.Table(frame.sample(rows, replace=True, random_state=rng)) for _ in range(300))
    exact = np.array([cp.methods.find("exact")(table, seed=0, draws=1, **MODEL).edges for table in tables])
    found = cp.fit(frame, "robust", resamples=300, rows=rows, chains=1, iterations=80, **MODEL)
    assert (np.abs(found.edges - exact.mean(axis=0)) <= 4 * np.hypot(found.errors, exact.std(axis=0) / 300**0.5)).all(
        axis=None
    )
    assert found.errors.max(axis=None) < 0.02


def test_its_errors_are_how_far_another_seed_moves_an_edge():
    table = random_table(0, 4, "continuous", rows=60)
    results = [cp.fit(table, "robust", seed=seed, resamples=12, iterations=60, **MODEL) for seed in range(16)]
    moved = np.var([result.edges for result in results], axis=0, ddof=1).sum()
    assert np.mean([result.errors**2 for result in results], axis=0).sum() == pytest.approx(moved, rel=0.4)


def test_a_default_run_is_unsure_of_a_slight_misfit_that_many_rows_make_sure():
    """The middle of a chain is measured with a little error, so its ends stay slightly dependent."""
    a, b, c, error = np.random.default_rng(0).normal(size=(4, 20_000))
    frame = pd.DataFrame({"a": a, "b": a + b + 0.23 * error, "c": a + b + c})
    assert cp.fit(frame, score=cp.BGe()).graph().number_of_edges() == 3
    result = cp.fit(frame, "robust")
    assert result.converged and (result.settings["resamples"], result.settings["rows"]) == (50, 1682)
    assert sorted(map(sorted, result.graph().edges)) == [["a", "b"], ["b", "c"]]


@pytest.mark.parametrize("count, rows", [(30, 30), (500, 500), (2000, 500), (10_000, 1000), (160_000, 8000)])
def test_the_rule_for_the_size_of_a_resample(count, rows):
    assert usual_rows(cp.Table(np.random.default_rng(0).normal(size=(count, 2)))) == rows


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(1, 5), st.sampled_from([100, 200, 400]))
def test_each_batch_and_intervention_keeps_its_share(seed, batches, count):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(400, 3))).assign(plate=np.arange(400) % batches)
    strata = 2 * frame["plate"].to_numpy() + (was_set := np.arange(400) < 120)
    table = cp.Table(frame, batch="plate", targets=pd.DataFrame({1: was_set}))
    rows = drawn_rows(rng, table, count)
    assert np.abs(np.bincount(strata[rows]) - np.bincount(strata) * count / 400).max() < 1 + 1e-9
    drawn, again = (
        resampled(np.random.default_rng(seed), table, count),
        drawn_rows(np.random.default_rng(seed), table, count),
    )
    np.testing.assert_equal((drawn.cells, drawn.intervened), (table.cells[again], table.intervened[again]))
    assert batches == 1 or (drawn.batches == table.batches[again]).all()


def test_batches_and_interventions_reach_the_resamples():
    rng, plate = np.random.default_rng(0), np.arange(600) % 3
    x, was_set = rng.normal(size=600), np.arange(600) < 300
    frame = pd.DataFrame({"y": rng.normal(size=600) + x * ~was_set, "x": x, "z": rng.normal(size=600)})
    table = cp.Table(
        frame.add(3 * plate, axis=0).assign(plate=plate), batch="plate", targets=pd.DataFrame({"y": was_set})
    )
    result = cp.fit(table, "robust", resamples=10, iterations=100)
    assert list(result.graph().edges(data="rests_on")) == [("x", "y", "intervention")]


@pytest.mark.parametrize("rows, options", [(60, {}), (300, {"batch": "pair"})])
def test_flexible_does_not_take_a_resample_s_copies_for_edges(rows, options):
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(rows, 5)))
    frame = frame.assign(pair=np.arange(rows) // 2) if options else frame
    result = cp.fit(frame, "robust", score=cp.Flexible(), resamples=10, iterations=100, **options)
    assert result.edges.sum(axis=None) < 0.5 and "less those drawn twice" in " ".join(result.notices)


def rare_level():
    """A level of one row, which a third of the resamples lack."""
    frame = mixed_frame(0, 3, 200).assign(rare="usual")
    frame[2] = frame[0].isin(["w", "x"]) ^ (np.arange(200) % 10 == 0)
    frame.loc[0, "rare"] = "odd"
    return frame


@pytest.mark.parametrize(
    "table, options",
    [
        (mixed_frame(0, rows=200).mask(np.eye(200, 5, dtype=bool)), {}),
        (random_table(9, 4, "categorical", True, rows=300), {}),
        (rare_level(), {}),
        (rare_level().drop(columns=1), {}),
        (rare_level(), {"score": cp.Flexible()}),
        (curved_frame(0, 200), {"score": cp.Flexible(), "prior": cp.SparsePrior()}),
    ],
    ids=["blanks", "categorical", "rare level", "rare level, BDeu", "rare level, Flexible", "flexible"],
)
def test_it_finds_the_sure_links_of_mcmc_in_any_table(table, options, tmp_path):
    result = cp.fit(table, "robust", **SHORT, **options)
    usual = cp.fit(table, iterations=100, **options).edges
    sure = (usual + usual.T > 0.999).to_numpy()
    assert sure.any() and (result.edges + result.edges.T).to_numpy()[sure].min() > 0.6
    result.save(tmp_path / "result.nc")
    assert cp.load(tmp_path / "result.nc").errors.equals(result.errors)


def test_chains_that_disagree_within_their_resamples_say_so():
    with pytest.warns(cp.ConvergenceWarning, match="an edge's probability differs"):
        result = cp.fit(cp.simulate("layered", rows=30)[0], "robust", resamples=2, iterations=8)
    assert result.converged is False


def test_a_run_that_is_stopped_says_so():
    with pytest.warns(cp.ConvergenceWarning, match="incomplete"):
        result = cp.fit(random_table(0, 6, "continuous"), "robust", iterations=10**7, max_seconds=0.2)
    assert not result.complete and result.settings["resamples"] == 1


@pytest.mark.parametrize(
    "evidence, options, message",
    [
        (random_relation(0, 4), {"resamples": 3}, "which has no rows"),
        (random_relation(0, 4), {"prior": cp.BlockPrior(leak=0)}, "allow cycles"),
        (cp.Relation.from_edges([(0, 1)], nodes=range(2001)), {}, "2,000"),
        (mixed_frame(0), {"rank": 4}, "cannot honour 'rank'"),
        (mixed_frame(0), {"rows": 61}, "more than the table's 60"),
        (mixed_frame(0), {"resamples": 1}, "resamples"),
        (mixed_frame(0), {"temperatures": 2}, "cannot honour"),
    ],
)
def test_bad_options_are_refused(evidence, options, message):
    with pytest.raises(cp.InputError, match=message):
        cp.fit(evidence, "robust", **options)


def test_the_command_takes_its_options_and_speaks_of_resamples(tmp_path):
    curved_frame(0, 100).add_prefix("x").to_csv(tmp_path / "data.csv", index=False)
    flags = ["--method", "robust", "--resamples", "3", "--rows", "80", "--iterations", "40", "--score", "flexible"]
    assert cli.main(["fit", str(tmp_path / "data.csv"), "--out", str(tmp_path / "out"), *flags]) == 0
    settings = cp.load(tmp_path / "out" / "result.nc").settings
    assert (settings["resamples"], settings["rows"], settings["score"]["type"]) == (3, 80, "Flexible")
    assert "Resamples are meant to differ" in (tmp_path / "out" / "report.html").read_text("utf-8")
