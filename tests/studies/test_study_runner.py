"""Studies from end to end: failures, resumption, outside methods and a real Dask cluster."""

import argparse
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pandas as pd
import psutil
import pytest
from scipy import stats

import causal_ppl as cp
from causal_ppl.cli import compare as command
from causal_ppl.studies.runner import fingerprints
from causal_ppl.studies.runner.study import read_study
from causal_ppl.studies.summary import estimates, tables

SMALL = {"generator": "erdos_renyi", "nodes": 5, "rows": 60}
PLUGIN = """
import os, pathlib, time
import causal_ppl as cp

def watched(evidence, *, seed):
    "Logs each call, and hangs on seed 2 if it is the first to find the trap."
    folder = pathlib.Path(os.environ["WATCH"])
    with open(folder / "calls", "a") as calls:
        print(seed, file=calls)
    if seed == 2 and (folder / "trap").exists():
        (folder / "trap").write_text(f"{os.getpid()} {os.getppid()}")
        (folder / "trap").rename(folder / "caught")
        time.sleep(600)
    return cp.Result.from_graph(cp.fit(evidence, "random", seed=seed).graph())
"""
STUDY = """
methods = ["fges", "watched"]
seeds = 5
metrics = ["shd_cpdag"]

[[datasets]]
generator = "files"
table = "table.csv"
truth = "truth.csv"
rows = 40
"""


def eventually(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    return True


def untimed(out):
    return pd.read_csv(out / "runs.csv", dtype=str).filter(regex="^(?!.*seconds)")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A study on a user's files with an installed method of the user's, and its unbroken run in `whole`."""
    folder = tmp_path_factory.mktemp("study")
    (site := folder / "site" / "mine-1.0.dist-info").mkdir(parents=True)
    (site / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1.0\n")
    (site / "entry_points.txt").write_text("[causal_ppl.methods]\nwatched = mine:watched\n")
    (site.parent / "mine.py").write_text(PLUGIN)
    (folder / "study.toml").write_text(STUDY)
    table, truth = cp.simulate("erdos_renyi", nodes=6, rows=100)
    pd.DataFrame(table.values, columns=table.names).to_csv(folder / "table.csv", index=False)
    pd.DataFrame(truth.edges, columns=["source", "target"]).to_csv(folder / "truth.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site.parent)
        patch.setenv("PYTHONPATH", str(site.parent), prepend=os.pathsep)
        patch.setenv("WATCH", str(folder))
        cp.compare(folder / "study.toml", out=folder / "whole", workers=2)
        yield folder


@pytest.fixture
def trap(home, tmp_path, monkeypatch):
    """Waits until a run hangs, and returns the ids of its process and of that process's parent."""
    monkeypatch.setenv("WATCH", str(tmp_path))
    (tmp_path / "trap").touch()

    def caught():
        eventually((tmp_path / "caught").exists)
        return map(int, (tmp_path / "caught").read_text().split())

    return caught


@pytest.fixture
def start():
    with ExitStack() as stack:

        def started(*arguments, **options):
            process = stack.enter_context(subprocess.Popen([sys.executable, *map(str, arguments)], **options))
            stack.callback(process.kill)
            return process

        yield started


def test_a_row_is_what_simulate_fit_and_evaluate_give(home):
    runs = pd.read_csv(home / "whole" / "runs.csv")
    assert len(runs) == 10 and (runs["status"] == "ok").all() and (runs["seconds"] > 0).all()
    evidence, truth = cp.simulate("files", seed=3, table=home / "table.csv", truth=home / "truth.csv", rows=40)
    expected = cp.evaluate(cp.fit(evidence, "watched", seed=3), truth, evidence=evidence)
    row = runs.set_index(["seed", "method"]).loc[3, "watched"]
    assert row[expected.index].tolist() == pytest.approx(expected.tolist(), nan_ok=True)
    written = {path.name for path in (home / "whole").glob("[!.]*")}
    assert written == {"runs", "runs.csv", "summary.md", "summary.tex", "shd_cpdag.pdf", "shd_cpdag.png"}


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.slow
def test_a_killed_study_resumes_to_the_same_rows(how, home, tmp_path, trap, start):
    out = tmp_path / "out"
    code = (
        "import signal, sys, causal_ppl; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "causal_ppl.compare(sys.argv[1], out=sys.argv[2], workers=1)"
    )
    study = start("-c", code, home / "study.toml", out, stderr=subprocess.DEVNULL)
    worker, _ = trap()
    eventually(lambda: len(list(out.glob("runs/*.json"))) == 5)
    study.send_signal(how)
    assert study.wait(60) != 0
    eventually(lambda: has_ended(worker))
    cp.compare(home / "study.toml", out=out, workers=1)
    pd.testing.assert_frame_equal(untimed(out), untimed(home / "whole"))
    assert (tmp_path / "calls").read_text().split() == list("012234")


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_rows_though_a_worker_is_killed(home, tmp_path, trap, start):
    contact, quiet = tmp_path / "scheduler.json", {"stderr": subprocess.DEVNULL, "cwd": tmp_path}
    shared = (
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        contact,
    )
    start("-m", "dask", "scheduler", "--port", 0, *shared, **quiet)
    workers = [start("-m", "dask", "worker", "--nthreads", 1, "--no-nanny", *shared, **quiet) for _ in range(2)]
    eventually(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
    code = "import sys, causal_ppl; causal_ppl.compare(sys.argv[1], out=sys.argv[2], scheduler=sys.argv[3])"
    study = start("-c", code, home / "study.toml", tmp_path / "out", json.loads(contact.read_text())["address"])
    _, holder = trap()
    {worker.pid: worker for worker in workers}[holder].kill()
    assert study.wait(180) == 0
    pd.testing.assert_frame_equal(untimed(tmp_path / "out"), untimed(home / "whole"))
    assert (tmp_path / "calls").read_text().split().count("2") == 2


def test_the_command_reports_a_finished_study_without_running_it(home, capsys):
    command.add_arguments(parser := argparse.ArgumentParser())
    before = (home / "calls").read_text()
    command.run(parser.parse_args([str(home / "study.toml"), "--out", str(home / "whole")]))
    assert "10 runs: 10 ok" in capsys.readouterr().out and (home / "calls").read_text() == before


def notebook(source, name="mine"):
    """A function as a notebook defines it: in __main__, with no file behind it."""
    exec("import os, time, causal_ppl as cp\n" + source, cells := {"__name__": "__main__"})
    return cells[name]


@pytest.mark.slow
def test_failures_are_rows_and_compilation_is_timed_apart(tmp_path):
    unruly = notebook("""
def mine(evidence, *, seed):
    print("chatter")
    if seed == 0: os._exit(7)
    if seed == 1: time.sleep(600)
    if seed == 2: raise KeyError("slip")
    if seed == 3: return cp.fit(evidence, "degree")
    import jax
    jax.jit(lambda x: time.sleep(0.5) or x + 1)(1)
    return cp.fit(evidence, "empty")
""")
    label = "=$x_1 & <b>|"
    study = {"methods": [{"name": unruly, "label": label}], "seeds": 5, "timeout": 10, "datasets": [SMALL]}
    runs = cp.compare(study | {"metrics": ["seconds"]}, out=tmp_path, workers=1)
    assert runs["status"].tolist() == ["crashed", "timeout", "error", "refused", "ok"]
    assert "7" in runs["message"][0] and "KeyError: 'slip'" in runs["message"][2]
    assert runs["shd_cpdag"].isna().tolist() == [True] * 4 + [False] and runs["compile_seconds"][4] >= 0.5
    assert untimed(tmp_path)["method"][0] == "'" + label
    assert "1 crashed, 1 timeout, 1 error, 1 refused, 1 ok" in (tmp_path / "summary.md").read_text()
    assert r"=\$x_1 \& \<b\>\|" in (tmp_path / "summary.md").read_text()
    assert r"=\$x\_1 \& \textless{}b\textgreater{}\textbar{}" in (tmp_path / "summary.tex").read_text()


def test_only_changed_runs_are_redone(tmp_path):
    def stored(**changes):
        cp.compare(study | changes, out=tmp_path, workers=1)
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("runs/*.json")}

    source = "def mine(evidence, *, seed, edges=1): return cp.fit(evidence, 'random', edges=edges + {})"
    study = {"methods": [notebook(source.format(0))], "seeds": 1, "datasets": [SMALL], "metrics": ["shd"]}
    first = stored()
    assert stored(methods=[{"name": notebook(source.format(0)), "label": "renamed"}], timeout=500) == first
    others = [{"name": notebook(source.format(0)), "edges": 2}, {"name": notebook(source.format(1)), "label": "new"}]
    others.append({"name": notebook(source.format(0)), "label": "old"})
    later = stored(methods=others, datasets=[SMALL | {"rows": [60, 61]}])
    assert len(later) == 6 and first.items() <= later.items()
    next(iter(first)).write_text('{"format_version": 2}')
    with pytest.raises(cp.InputError, match="format 2"):
        stored()


def test_a_functions_version_follows_its_helpers_and_constants():
    source = "LEVEL = {}\nSET = dict(a=[{}])\ndef helper(): return LEVEL + {}\ndef mine(e, *, seed): helper(**SET)"
    changes = [(1, 1, 1), (1, 1, 1), (2, 1, 1), (1, 2, 1), (1, 1, 2)]
    versions = [fingerprints.of_method(notebook(source.format(*values))) for values in changes]
    assert versions[0] == versions[1] and len(set(versions)) == 4
    assert fingerprints.of_method(notebook("def mine(evidence, *, seed): pass\nmine.version = 4")) == "4"


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"seed": 3}, "'seed'"),
        ({"seeds": 0}, "seeds"),
        ({"timeout": "1h"}, "timeout"),
        ({"metrics": ["sdh"]}, "'sdh'"),
        ({"reference": "pc"}, "reference"),
        ({"methods": []}, "at least one"),
        ({"methods": ["empty", "notear"]}, "no method 'notear'"),
        ({"methods": ["empty", "empty"]}, "label"),
        ({"methods": [{"name": "fges", "penalti": 1}]}, "Did you mean 'penalty'"),
        ({"methods": ["empty", {"name": "fges", "options": {"penalty": -1}}]}, "'fges'.*penalty must be"),
        ({"methods": [{"name": "mcmc", "prior": {"type": "SparsePrior", "alpha": 1}}]}, "'alpha'"),
        ({"datasets": [SMALL, SMALL | {"noise": ["gumbel", "cauchy"]}]}, "noise=cauchy"),
        ({"datasets": [SMALL | {"nodes": []}]}, "empty list"),
        ({"datasets": [{"generator": "bif", "path": "absent.bif"}]}, "absent.bif"),
    ],
)
def test_a_mistake_is_reported_before_any_run(change, said, tmp_path):
    with pytest.raises(cp.InputError, match=said):
        cp.compare({"methods": ["empty"], "seeds": 1, "datasets": [SMALL]} | change, out=tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_list_is_an_axis_unless_the_option_takes_a_list():
    entry = {"generator": "layered", "layers": [1, 2], "weights": [[1, 2], [3, 4]], "rows": [5, 6], "seeds": [7]}
    grid = read_study({"methods": ["empty"], "datasets": [entry]}).datasets
    assert len(grid) == 4 and grid[1].options == {"layers": [1, 2], "weights": [1, 2], "rows": 6}
    assert grid[0].seeds == (7,)


@pytest.mark.parametrize("path", sorted((Path(__file__).parents[2] / "studies").glob("*.toml")), ids=lambda p: p.stem)
def test_the_shipped_studies_are_well_formed(path):
    dataset = read_study(path).datasets[-1]
    assert len(dataset.draw(0)[0].names) == dataset.options["nodes"]


def test_intervals_match_scipy_and_pair_only_seeds_that_both_finished():
    values = {"a": [3, 5, 4, 9, 8], "b": [1, 4, 4, 5, 99]}
    rows = [("d", seed, method, "ok", value) for method, own in values.items() for seed, value in enumerate(own)]
    runs = pd.DataFrame(rows, columns=["dataset", "seed", "method", "status", "shd"])
    runs.loc[9, "status"] = "incomplete"
    for found, test in (
        (estimates.means(runs, "shd").loc["d", "a"], stats.ttest_1samp(values["a"], 0)),
        (estimates.differences(runs, "shd", "a").loc["d", "b"], stats.ttest_rel(values["b"][:4], values["a"][:4])),
    ):
        ends = found["mean"] - found["margin"], found["mean"] + found["margin"]
        assert ends == pytest.approx(tuple(test.confidence_interval()))
    extra = dict.fromkeys(["true_edges", "variance_sortability", "r2_sortability"], 1.0)
    runs = runs.assign(converged=pd.array([False] + [None] * 9, "boolean"), **extra)
    summary = tables.markdown(tables.sections(runs, ["shd"], "a"))
    assert "| d | b | -1.75 ± 2.7 (n=4) |" in summary and "5 ok (1 not converged)" in summary
