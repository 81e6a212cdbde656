"""A run that is stopped, in any way and at any point, goes on to the result of one that was not."""

import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sampler_cases import layered, mixed_frame, parity_table, random_relation, random_table

import causal_ppl as cp
from causal_ppl import cli
from causal_ppl.inference.mcmc.run import budget, checkpoint, rounds, surrogate, sweeper

pytestmark = pytest.mark.filterwarnings("ignore::causal_ppl.errors.ConvergenceWarning")
RELATION, TABLE = random_relation(0, 12, cyclic=True), random_table(0, 6, "continuous")
BLANKS = cp.Table(mixed_frame(0).mask(np.eye(60, 5, dtype=bool)))
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals")


def assert_identical(found, expected):
    assert found.complete and (found.settings, found.notices) == (expected.settings, expected.notices)
    assert json.dumps(found.details) == json.dumps(expected.details)
    first, second = found.draws, expected.draws
    np.testing.assert_equal(
        (first.scalars, first.classes, first.graphs, found.arrays),
        (second.scalars, second.classes, second.graphs, expected.arrays),
    )


@pytest.mark.parametrize(
    "evidence, method, options",
    [
        (RELATION, "mcmc", {"draws": 20, "iterations": 400}),
        (TABLE, "mcmc", {"draws": 30, "iterations": 160, "temperatures": 3}),
        (parity_table(300, free=0), "mcmc", {"draws": 20, "seed": 1}),
        (parity_table(300, free=1), "mcmc", {"draws": 20, "wide": 0}),
        (TABLE, "map", {"iterations": 80}),
        (TABLE, "robust", {"resamples": 3, "draws": 30, "iterations": 160}),
        (BLANKS, "mcmc", {"draws": 30, "iterations": 160}),
        (BLANKS, "mcmc", {"draws": 30, "iterations": 160, "temperatures": 2, "guided": True}),
        (RELATION, "robust", {"draws": 10, "iterations": 160}),
        (layered(0, (6, 6), 2, counts=True), "robust", {"draws": 10, "iterations": 160}),
    ],
    ids=[
        "thinned",
        "tempered",
        "default",
        "wide",
        "map",
        "robust",
        "blanks",
        "guided and tempered",
        "stacked",
        "layers",
    ],
)
@pytest.mark.slow
def test_a_run_stopped_in_every_phase_ends_as_an_unbroken_one(evidence, method, options, tmp_path, monkeypatch):
    path, options = tmp_path / "run.nc", options | {"chains": 2}
    is_guided = options.pop("guided", False)
    monkeypatch.setattr(*((rounds, "_GUIDED_FROM") if is_guided else (surrogate, "MOST_COLUMNS")), 0)
    monkeypatch.setattr(budget, "WIDE", options.pop("wide", budget.WIDE))
    monkeypatch.setattr(budget, "warm_up_length", lambda problem: 80)
    monkeypatch.setattr(budget, "step_limit", lambda *_, confounded: 600)
    expected = cp.fit(evidence, method, **options)
    assert is_guided == ("whole_graph" in expected.details.get("acceptance", ()))

    sweep, now, pause = sweeper.Sweeper.sweep, [0.0], [0]

    def running_out_of_time(self, before, *rest):
        now[0] += 100 * (before.sweeps >= pause[0])
        return sweep(self, before, *rest)

    monkeypatch.setattr(sweeper, "_MOST_SLICE", 7)
    monkeypatch.setattr(sweeper.Sweeper, "sweep", running_out_of_time)
    monkeypatch.setattr("causal_ppl.inference.driver.time", type("Clock", (), {"monotonic": lambda: now[0]}))
    for pause[0] in (0, 12, 45, 83, 90, 125, 170, 230, 500):  # noqa: B020
        stopped = cp.fit(evidence, method, checkpoint=path, max_seconds=50, **options)
        assert stopped.complete is cp.load(path).complete
        assert not stopped.complete or pause[0] > 125
    assert_identical(cp.fit(evidence, method, checkpoint=path, **options), expected)
    assert cp.load(path).edges.equals(expected.edges)


def started(script, *arguments):
    prelude = "from causal_ppl.inference.mcmc.run import checkpoint\ncheckpoint.INTERVAL_SECONDS = 0.1\n"
    return subprocess.Popen([sys.executable, "-c", prelude + script, *map(str, arguments)], stdout=subprocess.DEVNULL)


def wait_for_draws(path, process):
    while not (path.exists() and cp.load(path).settings["draws"] > 1):
        assert process.poll() is None
        time.sleep(0.05)


@posix
@pytest.mark.slow
def test_a_killed_fit_is_resumed_exactly(tmp_path, capsys):
    path, call = tmp_path / "run.nc", "cp.fit(cp.simulate('layered', nodes=10, rows=30)[0], draws=100, iterations=5000"
    expected = eval(f"{call})")
    with started(f"import sys, causal_ppl as cp\n{call}, checkpoint=sys.argv[1])", path) as process:
        wait_for_draws(path, process)
        process.kill()
    assert process.returncode == -signal.SIGKILL and not cp.load(path).complete
    assert_identical(eval(f"{call}, checkpoint=path)"), expected)
    assert "goes on from sweep" in capsys.readouterr().err


@posix
@pytest.mark.slow
def test_sigterm_writes_the_draws_so_far_and_the_checkpoint(tmp_path):
    pd.DataFrame(TABLE.values, columns=list("abcdef")).to_csv(tmp_path / "table.csv", index=False)
    path, out = tmp_path / "out" / "run.nc", tmp_path / "out"
    words = ["fit", tmp_path / "table.csv", "--out", out, "--draws", 50, "--iterations", 10**8, "--checkpoint", path]
    with started("import sys\nfrom causal_ppl import cli\nsys.exit(cli.main())", *words) as process:
        wait_for_draws(path, process)
        process.terminate()
    result = cp.load(out / "result.nc")
    assert process.returncode == 0 and not result.complete and (out / "report.html").exists()
    assert cp.load(path).settings["iterations"] == result.settings["iterations"] > 0


@pytest.mark.parametrize(
    "evidence, change, named",
    [
        (cp.Table(TABLE.values + 1e-9 * np.eye(25, 6)), {}, "data"),
        (TABLE, {"seed": 1}, "seed"),
        (TABLE, {"iterations": 41}, "iterations"),
        (TABLE, {"chains": 3}, "chains"),
        (TABLE, {"prior": cp.BlockPrior(alpha=1)}, "prior"),
        (TABLE, {"score": cp.BGe(scale=0.5)}, "score"),
        (TABLE, {"forbidden": [(0, 1)]}, "knowledge"),
        (TABLE, {"method": "map"}, "method"),
    ],
)
def test_other_data_or_settings_are_refused_and_the_file_is_kept(evidence, change, named, tmp_path):
    options = {"iterations": 40, "checkpoint": tmp_path / "run.nc"}
    cp.fit(TABLE, **options)
    saved = (tmp_path / "run.nc").read_bytes()
    with pytest.raises(cp.InputError, match=f"differs in '{named}'"):
        cp.fit(evidence, **options | change)
    assert (tmp_path / "run.nc").read_bytes() == saved


@pytest.mark.parametrize("first, second", [("nominal", "ordinal"), ("ordinal", "nominal"), ("continuous", "ordinal")])
def test_other_types_are_refused_by_their_column(first, second, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).integers(3, size=(60, 3)), columns=list("abc"))
    options = {"iterations": 20, "chains": 1, "checkpoint": tmp_path / "run.nc"}
    types = dict.fromkeys("abc", first)
    cp.fit(frame, types=types, **options)
    with pytest.raises(cp.InputError, match="'types', for 'b'\\."):
        cp.fit(frame, types=types | {"b": second}, **options)
    assert cp.fit(frame, types=types, **options).complete


@posix
def test_a_checkpoint_is_private_even_if_it_was_not(tmp_path):
    path = tmp_path / "run.nc"
    for _ in range(2):
        cp.fit(RELATION, "mcmc", iterations=40, checkpoint=path)
        assert path.stat().st_mode & 0o777 == 0o600
        path.chmod(0o644)


def test_a_second_run_on_a_checkpoint_is_refused(tmp_path, monkeypatch):
    def with_a_second_run(self, *given, save=checkpoint.Checkpoint.save):
        monkeypatch.setattr(checkpoint.Checkpoint, "save", save)
        with pytest.raises(cp.InputError, match="Another run is writing to the checkpoint"):
            cp.fit(RELATION, "mcmc", seed=1, iterations=40, checkpoint=tmp_path / "run.nc")
        save(self, *given)

    monkeypatch.setattr(checkpoint.Checkpoint, "save", with_a_second_run)
    cp.fit(RELATION, "mcmc", iterations=40, checkpoint=tmp_path / "run.nc")
    assert cp.load(tmp_path / "run.nc").settings["seed"] == 0


def test_a_file_that_is_no_checkpoint_is_refused_and_kept(tmp_path):
    cp.fit(RELATION, "mcmc", iterations=40, checkpoint=tmp_path / "whole.nc").save(tmp_path / "result.nc")
    (tmp_path / "cut.nc").write_bytes((tmp_path / "whole.nc").read_bytes()[:5000])
    (tmp_path / "notes.txt").write_text("mine")
    for name in ("result.nc", "cut.nc", "notes.txt"):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(cp.InputError, match="damaged or not a checkpoint"):
            cp.fit(RELATION, "mcmc", iterations=40, checkpoint=tmp_path / name)
        assert (tmp_path / name).read_bytes() == before
    for path, message in (
        (tmp_path, "is a folder"),
        (tmp_path / "notes.txt" / "run.nc", "Cannot write"),
        (True, "path"),
    ):
        with pytest.raises(cp.InputError, match=message):
            cp.fit(RELATION, "mcmc", checkpoint=path)


def test_the_command_does_not_write_its_result_over_the_checkpoint(tmp_path, capsys):
    assert cli.main(["fit", "table.csv", "--out", str(tmp_path), "--checkpoint", str(tmp_path / "result.nc")]) == 2
    assert "would replace the checkpoint" in capsys.readouterr().err


def test_a_checkpoint_that_cannot_be_written_does_not_lose_the_run(tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full_disk)
    with pytest.warns(RuntimeWarning, match="No space left"):
        assert cp.fit(RELATION, "mcmc", iterations=40, checkpoint=tmp_path / "run.nc").complete
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL


def test_a_checkpoint_of_format_3_opens_and_goes_on(tmp_path):
    """It is of a tempered run with blank cells and a surrogate."""
    path = shutil.copy(Path(__file__).parents[1] / "stored" / "checkpoints" / "format_3.nc", tmp_path)
    assert not cp.load(path).complete
    table = cp.Table(
        np.array([[0.5, 1.2, 2.1], [1.5, np.nan, 0.4], [2.5, 3.1, 1.7], [3.5, 3.9, np.nan], [4.5, 5.3, 0.2]])
    )
    resumed = cp.fit(table, score=cp.BGe(), chains=2, draws=20, iterations=400, temperatures=2, checkpoint=path)
    assert resumed.complete and resumed.settings["iterations"] == 400
    assert resumed.details["acceptance"]["whole_graph"] > 0


def test_a_checkpoint_of_format_1_opens_and_goes_on(tmp_path):
    path = shutil.copy(Path(__file__).parents[1] / "stored" / "checkpoints" / "format_1.nc", tmp_path)
    assert not cp.load(path).complete
    chain_of_three = cp.Relation.from_edges([("a", "b", 1), ("b", "c", 1), ("c", "a", 0)])
    resumed = cp.fit(chain_of_three, chains=2, draws=50, iterations=2000, temperatures=2, checkpoint=path)
    assert resumed.complete and (resumed.settings["draws"], resumed.settings["iterations"]) == (50, 2000)
