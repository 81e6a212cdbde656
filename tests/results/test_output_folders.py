"""A command replaces only what an earlier run wrote, never a finished result by an unfinished one, and runs alone."""

import errno
import os
import subprocess
import sys
import tempfile
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import causal_ppl as cp
from causal_ppl import cli, methods
from causal_ppl.report import page
from causal_ppl.results.storage import lock
from causal_ppl.results.storage.folder import LOCK, MANIFEST
from causal_ppl.studies.paper import reproduce

FIT = "fit table.csv --out out --method fges"
STUDY = {"methods": ["empty"], "seeds": 1, "datasets": [{"generator": "erdos_renyi", "nodes": 4}], "metrics": ["shd"]}
OUT = Path("out")
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs modes and links")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(page, "_pictures", lambda *_: {})
    pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)).cumsum(axis=1), columns=list("abc")).to_csv(
        "table.csv", index=False
    )
    Path("study.toml").write_text('methods = ["empty"]\n[[datasets]]\ngenerator = "erdos_renyi"')


def run(line):
    return cli.main(line.split())


def contents(pattern="*"):
    return {path.name: path.read_bytes() for path in OUT.glob(pattern) if path.is_file()}


def after_the_fit(monkeypatch, change):
    """The next fit's result passes through `change`."""

    def changed(*given, fit=methods.fit, **options):
        monkeypatch.setattr(methods, "fit", fit)
        return change(fit(*given, **options))

    monkeypatch.setattr(methods, "fit", changed)


@pytest.mark.parametrize(
    "line, name",
    [
        *((FIT, name) for name in ("edges.csv", "classes.csv", "result.nc", "summary.json", "report.html")),
        ("fit table.csv --out out --effect a b", "effects.csv"),
        ("demo --out out", "graph.graphml"),
        *(("compare study.toml --out out", name) for name in ("runs.csv", "summary.md", "seconds.png")),
        *(("reproduce --out out --quick", name) for name in ("pairs.csv", "classes.pdf", "summary.md")),
    ],
)
def test_the_user_s_own_file_is_refused_before_any_work(line, name, monkeypatch, capsys):
    for module, work in ((methods, "fit"), (reproduce, "measure")):
        monkeypatch.setattr(module, work, lambda *args, **options: pytest.fail("It began."))
    OUT.mkdir()
    (OUT / name).write_text("source,target,probability,confidence,no_effect\n")
    before = contents()
    assert run(line) == 2
    assert f"would replace {name} in out" in capsys.readouterr().err
    assert contents() == before and os.listdir(OUT) == [name]


@pytest.mark.parametrize("manifest", ["kept", "absent", "damaged"])
@pytest.mark.parametrize("name", ["edges.csv", "classes.csv"])
def test_a_run_replaces_an_earlier_one_unless_a_file_was_edited_or_added(manifest, name, capsys):
    def first_run():
        assert run(FIT) == 0
        if manifest == "absent":
            (OUT / MANIFEST).unlink()
        if manifest == "damaged":
            (OUT / MANIFEST).write_text('{"sha256": [')

    first_run()
    (OUT / "notes.txt").write_text("mine")
    first_run()
    with (OUT / name).open("a") as file:
        file.write("my confidence in this is low\n")
    os.utime(OUT / name, (later := (OUT / "report.html").stat().st_mtime + 1, later))
    before = contents()
    assert run(FIT) == 2 and name in capsys.readouterr().err
    assert contents() == before and before["notes.txt"] == b"mine"


def test_a_result_saved_from_python_is_the_user_s(capsys):
    OUT.mkdir()
    result = cp.fit(cp.read_table("table.csv"), "fges")
    result.save(OUT / "result.nc")
    result.report(OUT / "report.html")
    assert run(FIT) == 2 and "result.nc, report.html" in capsys.readouterr().err


def test_a_file_that_appears_during_the_fit_survives_and_so_does_the_result(monkeypatch, capsys):
    after_the_fit(monkeypatch, lambda result: (OUT / "edges.csv").write_text("mine") and result)
    assert run(FIT) == 2 and "edges.csv" in capsys.readouterr().err
    assert contents()["edges.csv"] == b"mine" and cp.load(OUT / "result.nc").method == "fges"


def test_an_incomplete_run_goes_beside_a_finished_one_until_another_finishes(monkeypatch, capsys):
    def incomplete(seed):
        after_the_fit(monkeypatch, lambda result: replace(result, complete=False))
        return run(f"{FIT} --seed {seed}")

    assert incomplete(1) == incomplete(2) == run(FIT) == 0
    finished = contents("[!.]*")
    assert incomplete(3) == incomplete(4) == 1
    assert contents("[!.]*") == finished and contents("incomplete/*").keys() == finished.keys()
    assert cp.load("out/incomplete/result.nc").settings["seed"] == 4
    assert "stays as it was" in capsys.readouterr().out
    assert run(FIT) == 0 and not (OUT / "incomplete").exists()


@pytest.mark.parametrize("second", [FIT, "demo --out out", "compare study.toml --out out", "reproduce --out out"])
def test_a_second_run_in_a_folder_is_refused(second, monkeypatch, capsys):
    statuses = []
    after_the_fit(monkeypatch, lambda result: statuses.append(run(second)) or result)
    assert run(FIT) == 0 and statuses == [2]
    assert "Another run is writing to the folder out" in capsys.readouterr().err


def test_a_killed_run_frees_its_folder():
    OUT.mkdir()
    code = f"import filelock\nwith filelock.FileLock('out/{LOCK}'):\n print(flush=True)\n input()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        assert run(FIT) == 2
        other.kill()
    assert run(FIT) == 0


def test_a_file_system_without_locks_gets_a_warning(monkeypatch):
    def unlockable(*args, **options):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(lock, "FileLock", unlockable)
    with pytest.warns(RuntimeWarning, match="has no locks"):
        assert run(FIT) == 0


def test_a_file_that_a_spreadsheet_holds_is_named_and_costs_no_result(monkeypatch, capsys):
    def as_on_windows(source, target, move=os.replace):
        if Path(target).name == "graph.graphml":
            raise PermissionError(errno.EACCES, "Access is denied")
        move(source, target)

    run(FIT)
    before = contents()
    after_the_fit(monkeypatch, lambda result: monkeypatch.setattr(os, "replace", as_on_windows) or result)
    for _ in ("opened during the fit", "open from the start"):
        assert run(f"{FIT} --seed 1") == 2
        assert "graph.graphml: Access is denied. If it is open in another program" in capsys.readouterr().err
    [spare] = Path().glob("causal-ppl-*.nc")
    assert contents() == before and cp.load(spare).settings["seed"] == 1
    assert sys.platform == "win32" or spare.stat().st_mode & 0o777 == 0o600


@posix
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_file_keeps_its_mode(mode):
    run(FIT)
    files = list(OUT.glob("[!.]*"))
    for path in files:
        path.chmod(mode)
    assert run(FIT) == 0
    result = cp.load(OUT / "result.nc")
    result.save(OUT / "result.nc")
    result.report(OUT / "report.html")
    result.export(OUT / "graph.graphml")
    assert {path.stat().st_mode & 0o777 for path in files} == {mode}


@posix
def test_a_link_is_the_user_s():
    run(FIT)
    (OUT / "edges.csv").rename("kept.csv")
    (OUT / "edges.csv").symlink_to("../kept.csv")
    assert run(FIT) == 2 and (OUT / "edges.csv").is_symlink()


def test_a_study_goes_on_without_a_manifest_and_spares_figures_and_edits_of_the_user_s():
    cp.compare(STUDY, out=OUT, workers=1)
    (OUT / MANIFEST).unlink()
    cp.compare(STUDY, out=OUT)
    Figure().savefig(OUT / "seconds.pdf")
    mine = contents("seconds.*")
    cp.compare(STUDY, out=OUT)
    assert contents("seconds.*") == mine
    (OUT / "summary.tex").write_text((OUT / "summary.tex").read_text("utf-8") + "% for the paper", "utf-8")
    with pytest.raises(cp.InputError, match="would replace summary.tex"):
        cp.compare(STUDY, out=OUT)


@pytest.mark.slow
def test_a_run_that_times_out_does_not_replace_its_finished_self():
    def slow_the_second_time(evidence, *, seed):
        if Path("called").exists():
            threading.Event().wait()
        Path("called").touch()
        return cp.fit(evidence, "empty")

    study = STUDY | {"methods": [slow_the_second_time]}
    cp.compare(study, out=OUT, workers=1)
    finished = contents("runs/*")
    assert cp.compare(study | {"timeout": 1e-6}, out=OUT, workers=1)["status"].tolist() == ["timeout"]
    assert finished.items() < contents("runs/*").items()
    assert cp.compare(study | {"timeout": 1000}, out=OUT, workers=1)["status"].tolist() == ["ok"]
