"""The activator world, and the reproduction at a small size."""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import causal_ppl as cp
from causal_ppl.cli import reproduce as command
from causal_ppl.studies import activators
from causal_ppl.studies.paper import experiment, published, reproduce


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(1, 12), st.sampled_from([0.5, 1.0]), st.integers(0, 100))
def test_a_phase_shows_the_older_objects_and_one_interaction(phase, activation, seed):
    before, after = (activators.task(phase, interaction=i, activation=activation, seed=seed) for i in (False, True))
    probe, older = after.probe, 3 * phase
    assert after.classes[probe] == (activators.REACTOR if phase % 2 else activators.ACTIVATOR)
    assert np.isfinite(before.seen).sum() == older**2 + 3
    np.testing.assert_array_equal(after.seen[np.isfinite(after.seen)], after.graph[np.isfinite(after.seen)])
    (partner, first), second = np.argwhere(np.isfinite(after.seen) & np.isnan(before.seen))
    assert (first, *second) == (probe, probe, partner) and after.classes[partner] != after.classes[probe]
    assert all(np.isnan(after.seen[pair]) for pair in after.questions.values())
    following = activators.task(phase + 1, activation=activation, seed=seed)
    np.testing.assert_array_equal(following.graph[:-3, :-3], after.graph)


def test_activation_is_the_share_of_activator_to_reactor_edges():
    task = activators.task(33, activation=0.5)
    forward = task.classes[:, None] < task.classes
    assert task.graph[forward].mean() == pytest.approx(0.5, abs=0.04) and not task.graph[~forward].any()


def test_half_of_the_noisy_worlds_show_an_activation():
    tasks = [experiment.Trial(0.5, world, 7, True).task(0) for world in range(4)]
    assert [np.nansum(task.seen[:, task.probe]) for task in tasks] == [1, 0, 1, 0]


def test_the_probes_scores_cover_its_row_and_column():
    task = activators.task(1)  # The probe is node 3, and the activators are 0, 1 and 5.
    guess = np.zeros((6, 6))
    guess[[1, 3, 0], [3, 4, 2]] = 1
    assert task.probe_scores(guess) == pytest.approx({"f1": 0.4, "precision": 1 / 2, "recall": 1 / 3})


def test_dags_are_counted():
    assert [published.count_dags(nodes) for nodes in range(1, 6)] == [1, 3, 25, 543, 29281]


@pytest.mark.slow
def test_the_command_writes_every_table_and_figure(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(reproduce, "QUICK", replace(reproduce.QUICK, runtime_phases=(5,)))
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    command.run(parser.parse_args(["--out", str(tmp_path), "--quick"]))
    assert (tmp_path / "summary.md").read_text(encoding="utf-8") in capsys.readouterr().out
    assert [len(list(tmp_path.glob(f"*.{suffix}"))) for suffix in ("csv", "png", "pdf")] == [7, 8, 8]

    probe = pd.read_csv(tmp_path / "probe.csv").query("phase == 7 and interaction and activation == 1")
    assert probe.query("method == 'q2'")["f1"].min() >= 0.87
    assert probe.query("method == 'q1, fixed classes'")["f1"].min() >= 0.98
    first = pd.read_csv(tmp_path / "questions.csv").query("phase == 1")
    assert list(first["ideal"]) == list(first["mcmc"].round()) == list(first["numpyro"].round()) == [1, 0, 0, 0]
    best = pd.read_csv(tmp_path / "best_scores.csv").dropna()
    assert len(best) == 4 and (best["map"] >= best[["q1", "q2", "true_pair"]].max(axis=1) - 1e-6).all()


def test_a_bad_folder_is_refused_before_anything_runs(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(cp.InputError, match="Cannot make the folder"):
        reproduce.reproduce(tmp_path / "file" / "out")
