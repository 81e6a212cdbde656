"""The command: its files, its flags, and what it does with bad input and Ctrl-C."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import causal_ppl as cp
from causal_ppl import cli, methods
from causal_ppl.cli import output
from causal_ppl.data.io.readers import read_labels
from causal_ppl.inference.mcmc.run import rounds
from causal_ppl.jit import jax_cache
from causal_ppl.report import page
from causal_ppl.results.storage import writer
from causal_ppl.results.storage.folder import LOCK, MANIFEST

EXACT = "--method exact --alpha 1 --beta 1 1 --leak 0 --draws 50"
FILES = {"edges.csv", "classes.csv", "summary.json", "result.nc", "graph.graphml", "report.html"}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr(page, "_pictures", lambda *_: {})  # They take most of the time, and have their own tests.
    a, b, c = np.random.default_rng(0).normal(size=(3, 60))
    pd.DataFrame({"a": a, "b": a + b, "c": c}).to_csv("table.csv", index=False)
    (tmp_path / "web.csv").write_text("source,target,value\na,b,1\nb,c,1\nc,a,0\n")
    return tmp_path


def run(line):
    return cli.main(line.split())


def contents(folder):
    return {
        path.name: path.read_bytes()
        for path in folder.iterdir()
        if path.is_file() and path.name not in (LOCK, MANIFEST)
    }


def test_the_files_agree_with_the_library(home, capsys):
    assert run(f"fit --edges web.csv --out out/deep {EXACT} --seed 4") == 0
    out = home / "out" / "deep"
    result = cp.fit(cp.read_edges("web.csv"), "exact", prior=cp.BlockPrior(alpha=1, beta=(1, 1), leak=0))
    edges = pd.read_csv(out / "edges.csv")
    assert set(contents(out)) == FILES and list(edges) == ["source", "target", "probability", "observed", "expected"]
    assert np.allclose(edges["probability"], result.predict(edges)) and np.allclose(
        edges["expected"], result.expected(edges)
    )
    assert edges["observed"].fillna(-1).tolist() == [1, -1, -1, 1, 0, -1]
    assert set(nx.read_graphml(out / "graph.graphml").edges) == set(result.graph().edges)
    assert pd.read_csv(out / "classes.csv")["class"].tolist() == [0, 1, 2]
    summary = json.loads((out / "summary.json").read_text())
    assert (summary["seed"], summary["converged"], summary["unlisted"]) == (4, None, "unknown")
    assert summary["settings"]["input"] == {"files": ["edges"]} and summary["versions"]["causal-ppl"] == cp.__version__
    assert "Unlisted pairs were taken as unknown" in capsys.readouterr().out


@pytest.mark.parametrize("names", [["NA", "null", "02", "1.0", "β-cat"], ["a/b", "<b>", "=1+1", "$x_1", "a&b_c"]])
def test_names_and_isolated_nodes_reach_every_output(home, names):
    (home / "web.csv").write_text(f"source,target\n{names[0]},{names[1]}\n{names[2]},{names[3]}\n", encoding="utf-8")
    (home / "nodes.csv").write_text("\n".join(["node", *names]), encoding="utf-8")
    assert run(f"fit --edges web.csv --nodes nodes.csv --out out {EXACT}") == 0
    assert list(cp.load("out/result.nc").names) == list(nx.read_graphml("out/graph.graphml")) == names
    assert list(read_labels("out/classes.csv", "class")[0]) == names
    written = pd.read_csv("out/edges.csv", dtype=str, keep_default_na=False)["source"].unique().tolist()
    assert written == [name.replace("=", "'=") for name in names]


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--chains 2 --draws 5 --iterations 9", {"chains": 2, "draws": 5, "iterations": 9}),
        ("--max-seconds 2.5 --no-progress", {"max_seconds": 2.5, "progress": False}),
        ("--alpha 2 --leak 0 --form paper", {"prior": cp.BlockPrior(alpha=2, leak=0, form="paper")}),
        ("--unordered", {"prior": cp.BlockPrior(ordered=False)}),
        ("--prior sparse --beta 1 3 --scale 2", {"prior": cp.SparsePrior(beta=(1, 3)), "score": cp.BGe(scale=2)}),
        ("--method fges --sample-size 4", {"score": cp.BDeu(sample_size=4)}),
        ("--method pc --alpha 0.01", {"alpha": 0.01}),
        ("--method random --edge-count 2", {"edges": 2}),
        ("--method notears --l1 0 --option threshold=0.2", {"l1": 0, "threshold": 0.2}),
        ("--forbidden pairs.csv --tiers labels.csv", {"forbidden": [("a", "b")], "tiers": [["b", "c"], ["a"]]}),
        ("--required pairs.csv --classes labels.csv", {"required": [("a", "b")], "classes": {"a": 10, "b": 2, "c": 2}}),
    ],
)
def test_flags_become_options(home, monkeypatch, flags, options):
    def capture(evidence, method, *, seed, **given):
        seen.append(given)
        raise cp.InputError("Enough.")

    seen = []
    (home / "pairs.csv").write_text("source,target\na,b\n")
    (home / "labels.csv").write_text("node,group\na,10\nb,2\nc,2.0\n")
    monkeypatch.setattr(methods, "fit", capture)
    run(f"fit table.csv --out out {flags}")
    assert seen == [options]


def test_bad_input_is_a_plain_message_and_leaves_earlier_output(home, capsys):
    run("fit table.csv --out out --method fges")
    before = contents(home / "out")
    (home / "bell.csv").write_text("source,target\na\x07,b\n")
    for line, said in {
        "missing.csv": "Cannot read missing.csv",
        "web.csv": "--edges",
        "--edges table.csv": "without a flag",
        "--edges bell.csv": "control characters",
        "table.csv --method magic": "no method 'magic'",
        "table.csv --nodes web.csv": "--nodes does not go with a table",
        "--edges web.csv --missing drop": "--missing does not go with --edges",
        "table.csv --method fges --chains 2": "cannot honour the option 'chains'",
        "table.csv --prior sparse --unordered": "--unordered does not go with",
        "table.csv --scale 1 --sample-size 2": "--sample-size does not go with",
        "table.csv --option seed=2": "already set",
        "table.csv --exclude z": "unknown node 'z'",
        "table.csv --chains 0": "chains must be",
        "--edges out/edges.csv": "would replace the input",
    }.items():
        assert run(f"fit {line} --out out") == 2
        assert said in capsys.readouterr().err
    assert contents(home / "out") == before


def test_a_wrong_output_path_is_found_before_fitting(home, monkeypatch, capsys):
    monkeypatch.setattr(methods, "fit", lambda *args, **options: pytest.fail("It began to fit."))
    (home / "taken" / "report.html").mkdir(parents=True)
    for out, said in (("web.csv", "not a folder"), ("web.csv/out", "not a folder"), ("taken", "folder of that name")):
        assert run(f"fit table.csv --out {out}") == 2
        assert said in capsys.readouterr().err


def test_a_new_run_leaves_no_file_of_an_earlier_one(home):
    run(f"fit --edges web.csv --out out {EXACT}")
    run("fit table.csv --out out --method fges")
    assert set(contents(home / "out")) == FILES - {"classes.csv"}


def test_a_result_that_cannot_be_written_leaves_the_earlier_output_and_is_kept_elsewhere(home, monkeypatch, capsys):
    def full_in_out(path, content, write=Path.write_bytes):
        if path.parent.name == "out":
            write(path, content[:100])
            raise OSError(28, "No space left on device")
        return write(path, content)

    run(f"fit --edges web.csv --out out {EXACT}")
    before = contents(home / "out")
    monkeypatch.setattr(Path, "write_bytes", full_in_out)
    monkeypatch.setattr(tempfile, "tempdir", str(home))
    assert run("fit table.csv --out out --method fges") == 2
    [spare], said = home.glob("causal-ppl-*.nc"), capsys.readouterr().err
    assert contents(home / "out") == before and cp.load(spare).method == "fges"
    assert "result.nc: No space" in said and str(spare) in said


@pytest.mark.parametrize("fault", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_the_result_outlives_a_fault_in_a_later_file(home, monkeypatch, capsys, fault):
    def fail(result, path):
        path.write_text("half")
        raise fault

    run(f"fit --edges web.csv --out out {EXACT}")
    monkeypatch.setitem(output._WRITERS, "graph.graphml", fail)
    monkeypatch.setattr(os, "_exit", lambda status: None)
    run("fit table.csv --out out --method fges")
    assert set(contents(home / "out")) == {"result.nc", "edges.csv", "summary.json"}
    assert cp.load("out/result.nc").method == json.loads((home / "out/summary.json").read_text())["method"] == "fges"
    assert ("is kept in out/result.nc" if isinstance(fault, OSError) else "Interrupted") in capsys.readouterr().err


def test_ctrl_c_while_the_result_is_saved_lets_it_finish(home, monkeypatch):
    def interrupted_once(result, rows, encoded=writer.encoded):
        monkeypatch.setattr(writer, "encoded", encoded)
        raise KeyboardInterrupt

    monkeypatch.setattr(writer, "encoded", interrupted_once)
    monkeypatch.setattr(os, "_exit", (statuses := []).append)
    run("fit table.csv --out out --method fges")
    assert statuses == [130] and cp.load("out/result.nc").method == "fges"


def test_ctrl_c_during_a_fit_writes_what_was_found(home, monkeypatch, capsys):
    def interrupted(self, *plan):
        raise KeyboardInterrupt

    monkeypatch.setattr(rounds.Sampling, "_exactly", interrupted)
    assert run("fit --edges web.csv --out out --method mcmc --iterations 20") == 0
    summary = json.loads((home / "out" / "summary.json").read_text())
    assert summary["complete"] is False and summary["converged"] is False and "Incomplete" in capsys.readouterr().out


def test_a_closed_terminal_keeps_the_result(home, monkeypatch):
    def hung_up_once(result, rows, encoded=writer.encoded):
        monkeypatch.setattr(writer, "encoded", encoded)
        signal.raise_signal(signal.SIGHUP)

    monkeypatch.setattr(writer, "encoded", hung_up_once)
    monkeypatch.setattr(os, "_exit", lambda status: None)
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    run("fit table.csv --out out --method fges")
    assert signal.signal(signal.SIGHUP, before) is signal.SIG_DFL and cp.load("out/result.nc").method == "fges"


def test_a_closed_pipe_costs_no_file(home, monkeypatch):
    def closed(*_):
        raise BrokenPipeError

    monkeypatch.setattr(output, "summary", closed)
    run(f"fit --edges web.csv --out out {EXACT}")
    assert set(contents(home / "out")) == FILES


def test_the_demo_finds_activators_and_reactors(home, capsys):
    assert run("demo --out out") == 0
    classes = cp.load("out/result.nc").classes
    assert classes.tolist() == ["AR".index(name[0]) for name in classes.index]
    assert "class 0 has an edge to a given node of class 1" in capsys.readouterr().out


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)


def test_an_escaping_ctrl_c_does_not_wait_for_threads():
    done = python(
        "import threading\nfrom causal_ppl import cli\n"
        "def run(args):\n threading.Thread(target=threading.Event().wait).start()\n raise KeyboardInterrupt\n"
        "cli.demo.run = run\ncli.main(['demo'])"
    )
    assert done.returncode == 130 and "Traceback" not in done.stderr


def test_help_imports_nothing_heavy():
    done = python(
        "import atexit, runpy, sys\nsys.argv = ['', 'fit', '--help']\n"
        "atexit.register(lambda: print(sorted({'jax', 'numpy', 'pandas', 'matplotlib'} & set(sys.modules))))\n"
        "runpy.run_module('causal_ppl', run_name='__main__')"
    )
    assert done.returncode == 0 and "--unordered" in done.stdout and done.stdout.endswith("[]\n")


def test_the_compilation_cache_is_the_users_unless_one_is_set(home, monkeypatch):
    monkeypatch.setattr(jax_cache.platformdirs, "user_cache_path", lambda *args, **options: home)
    monkeypatch.setattr(cli.demo, "run", lambda args: None)
    os.environ["JAX_COMPILATION_CACHE_DIR"] = "mine"
    run("demo")
    assert os.environ.pop("JAX_COMPILATION_CACHE_DIR") == "mine"
    run("demo")
    assert os.environ["JAX_COMPILATION_CACHE_DIR"] == str(home / "jax")
