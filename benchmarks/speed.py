"""Speed, memory and scale, with each peer measured in the same run.

    python benchmarks/speed.py [SHARED] [PART ...] [--graph-tool-python PYTHON]

Prints Markdown tables of wall-clock seconds. Run it on an idle machine. "Cold" is a first call in a new process with
no compiled code on disk; "warm" is a later call. To compare with an earlier release, run the same part with its Python.
"""

import itertools
import json
import multiprocessing
import os
import re
import runpy
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from common import classless_case, header, layered_case, row, run_parts
from sklearn.metrics import adjusted_rand_score

import causal_ppl as cp
from causal_ppl.studies import activators

GRAPH_TOOL = """
import json, sys, time
import graph_tool.all as gt
nodes, edges = json.load(sys.stdin)
graph = gt.Graph(nodes)
graph.add_edge_list(edges)
start = time.perf_counter()
state = gt.minimize_blockmodel_dl(graph, state=gt.RankedBlockState, state_args={"deg_corr": False})
print(time.perf_counter() - start, *state.get_blocks().a)
"""
warnings.simplefilter("ignore", cp.ConvergenceWarning)  # The tables say so.


def timed(function, *args, **options):
    start = time.perf_counter()
    return function(*args, **options), time.perf_counter() - start


def apart(function, *args):
    """Call `function` in a new process, so that its compilation and peak memory are its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def gigabytes():
    """This process's peak resident memory, on Linux. getrusage would include its parent's."""
    kilobytes = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return f"{int(kilobytes) / 2**20:.2f}"


def command(*words, **environment):
    arguments = {"env": os.environ | environment, "check": True, "capture_output": True}
    return timed(subprocess.run, [sys.executable, *words], **arguments)[1]


def searches(args):
    """500 chains of 2,000 steps on the activator experiment; the median of five whole `fit` calls."""
    yardstick = np.nan
    if args.folder is not None:
        measure = runpy.run_path(str(args.shared / "yardstick.py"))["steps_per_second"]
        yardstick = statistics.median(measure(5000) for _ in range(3))
    header(
        "Method",
        "Nodes",
        "Cold",
        "Warm",
        "Steps a second",
        f"Times plain NumPy's {yardstick:,.0f}",
        "Cost against 24 nodes",
    )
    for method in ("q1", "q2"):
        warm = {}
        for nodes in (24, 240):
            relation = activators.task(nodes // 3 - 1).relation
            cold, *later = (cp.fit(relation, method, chains=500, iterations=2000, seed=s).seconds for s in range(6))
            warm[nodes] = statistics.median(later)
            ratio = f"{1e6 / warm[nodes] / yardstick:,.0f}" if nodes == 24 else ""
            cells = (f"{cold:.1f}", f"{warm[nodes]:.2f}", f"{1e6 / warm[nodes]:,.0f}", ratio)
            row(method, nodes, *cells, f"{warm[nodes] / warm[24]:.1f}")


def efficiency(args):
    """Bulk ESS of the worst label-free quantity that both samplers report, for each second of a warm call.

    Both keep every sweep, so that thinning caps neither.
    """
    header("Evidence", "mcmc, ESS a second", "numpyro, ESS a second", "Ratio")
    table = cp.simulate("layered", nodes=12, rows=100, scale="standardised")[0]
    cases = [("Phase 7, 24 nodes", activators.task(7).relation, 2000), ("12 columns", table, 400)]
    if args.folder is not None:
        cases.append(("Tuesday Lake", cp.read_edges(args.shared / "data" / "foodweb_tuesday_lake" / "edges.csv"), 1000))
    for name, evidence, sweeps in cases:
        rates = []
        for method, count in (("mcmc", 8000), ("numpyro", sweeps)):
            cp.fit(evidence, method, draws=8, iterations=8)
            result = cp.fit(evidence, method, draws=count, iterations=count)
            rates.append(result.diagnostics["ess"] / result.seconds)
        ours, reference = pd.concat(rates, axis=1).dropna().min()
        row(name, f"{ours:,.0f}", f"{reference:.1f}", f"{ours / reference:.0f}")


def mixing(args):
    """Bulk ESS of the worst label-free quantity for each second of a warm call that keeps every sweep."""

    def rate(evidence, sweeps):
        cp.fit(evidence, "mcmc", draws=8, iterations=8)
        result = cp.fit(evidence, "mcmc", draws=sweeps, iterations=sweeps)
        return result.diagnostics["ess"].min() / result.seconds

    header("Evidence", "ESS a second")
    row("Phase 7, 24 nodes", f"{rate(activators.task(7).relation, 8000):.0f}")
    row("12 columns", f"{rate(cp.simulate('layered', nodes=12, rows=100, scale='standardised')[0], 8000):.0f}")
    for count in (30, 100):
        rates = [rate(layered_case(count, seed)[0], 1000) for seed in range(5)]
        row(f"layered_d30, {count} rows", ", ".join(f"{value:.0f}" for value in rates))
    for name in ("foodweb_ythan", "foodweb_tuesday_lake"):
        row(name, f"{rate(cp.read_edges(args.shared / 'data' / name / 'edges.csv'), 2000):.0f}")


def startup(args):
    """New processes: an installation's first fit of a table, then one of another size."""
    fit = "import causal_ppl as cp; cp.fit(cp.simulate('layered', nodes={})[0], iterations=100)"
    header("Measure", "Seconds")
    with tempfile.TemporaryDirectory() as cache:
        caches = {"NUMBA_CACHE_DIR": cache, "JAX_COMPILATION_CACHE_DIR": cache}
        row("The first fit, 9 columns", f"{command('-c', fit.format(9), **caches):.1f}")
        for _ in range(2):
            row("Importing pandas, scipy.stats and arviz", f"{command('-c', 'import pandas, scipy.stats, arviz'):.1f}")
            row("A fit of 14 columns", f"{command('-c', fit.format(14), **caches):.1f}")


def planted_layers(nodes, edges, layers=5):
    rng = np.random.default_rng(0)
    layer = rng.permutation(nodes) % layers
    members = np.argsort(layer, kind="stable").reshape(layers, -1)
    level = rng.integers(layers - 1, size=edges)
    ends = {
        key: members[level + step, rng.integers(nodes // layers, size=edges)]
        for step, key in enumerate(("source", "target"))
    }
    return cp.Relation.from_edges(pd.DataFrame(ends), nodes=range(nodes)), layer


def _fit_planted(nodes, calls):
    relation, layer = planted_layers(nodes, 5 * nodes)
    runs = [cp.fit(relation) for _ in range(calls)]
    found = runs[0].classes.to_numpy()
    in_order = pd.Series(found).groupby(layer).median().diff().dropna().gt(0).all()
    times = [f"{run.seconds:.1f}" for run in runs] + [""] * (2 - len(runs))
    return *times, f"{adjusted_rand_score(layer, found):.4f}", in_order, runs[0].converged, gigabytes()


def planted(args):
    header("Fit", "First call", "Warm", "Adjusted Rand", "In order", "Converged", "Peak GB")
    row("mcmc, 10,000 nodes", *apart(_fit_planted, 10_000, 2))
    if args.graph_tool_python is None:
        row("graph-tool: not run without --graph-tool-python")
    else:
        relation, layer = planted_layers(10_000, 50_000)
        asked = json.dumps([len(layer), relation.present.tolist()])
        said = subprocess.check_output([args.graph_tool_python, "-c", GRAPH_TOOL], input=asked, text=True)
        seconds, *blocks = said.split()
        rand = adjusted_rand_score(layer, blocks)
        row("graph-tool's RankedBlockState, 10,000 nodes", "", f"{float(seconds):.1f}", f"{rand:.4f}", "", "", "")


def huge(args):
    header("Fit", "First call", "Warm", "Adjusted Rand", "In order", "Converged", "Peak GB")
    row("mcmc, 100,000 nodes and 500,000 edges", *apart(_fit_planted, 100_000, 1))


def _fit_table(table, truth):
    compiling = cp.fit(table, iterations=1, chains=1).seconds
    result = cp.fit(table)
    found = (int(cp.evaluate(result, truth)["shd_cpdag"]), result.converged, result.settings["iterations"])
    return f"{compiling:.0f}", f"{result.seconds:.0f}", *found, gigabytes()


def _table_row(name, *problem):
    header("Table", "First call, one sweep", "Warm", "SHD", "Converged", "Sweeps", "Peak GB")
    row(name, *apart(_fit_table, *problem))


def _fit_layered():
    header("Table", "Seconds", "SHD", "Converged", "Sweeps", "Largest difference in an edge")
    for count, case in itertools.product((30, 100), range(5)):
        name, (table, truth) = f"{count} rows, table {case}", layered_case(count, case)
        if (count, case) == (30, 0):
            row("First call, one sweep", f"{cp.fit(table, iterations=1, chains=1).seconds:.0f}", "", "", "", "")
        both = [cp.fit(table, seed=seed) for seed in (0, 1)]
        found = [
            (f"{r.seconds:.1f}", int(cp.evaluate(r, truth)["shd_cpdag"]), r.converged, r.settings["iterations"])
            for r in both
        ]
        difference = (both[0].edges - both[1].edges).abs().max(axis=None)
        row(name, *(f"{first}, {second}" for first, second in zip(*found, strict=True)), f"{difference:.2f}")


def layered(args):
    """Default settings, with the seeds 0 and 1."""
    apart(_fit_layered)


def hundred(args):
    _table_row("Erdős-Rényi, 100 columns", *classless_case(100))


def wide(args):
    _table_row("Erdős-Rényi, 300 columns", *cp.simulate("erdos_renyi", nodes=300))


def blanks(args):
    drawn = cp.simulate("erdos_renyi", nodes=50, rows=10_000, data="mixed", blanks=0.1)
    _table_row("50 mixed columns, 10,000 rows, 10% blanks", *drawn)


def _fit_rows():
    header("Rows of 30 columns", "Reading the CSV", "Warm default fit", "Sweeps", "Converged", "SHD")
    cp.fit(cp.simulate("layered")[0], iterations=1, chains=1)
    for count in (1000, 10_000, 100_000):
        table, truth = cp.simulate("layered", rows=count)
        with tempfile.TemporaryDirectory() as folder:
            pd.DataFrame(table.values, columns=table.names).to_csv(f"{folder}/rows.csv", index=False)
            table, seconds = timed(cp.read_table, f"{folder}/rows.csv")
        result = cp.fit(table)
        found = (result.settings["iterations"], result.converged, int(cp.evaluate(result, truth)["shd_cpdag"]))
        row(f"{count:,}", f"{seconds:.1f}", f"{result.seconds:.1f}", *found)


def rows(args):
    apart(_fit_rows)


def _steps_and_interrupt():
    relation = cp.simulate("layered", data="relation", nodes=30, seed=1)[0]
    cp.fit(relation, "mcmc", iterations=2000)
    found = {"Peak GB after 2,000 sweeps": gigabytes()}
    cp.fit(relation, "mcmc", iterations=100_000)
    found["Peak GB after 100,000 sweeps"] = gigabytes()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(10, os.kill, (os.getpid(), signal.SIGINT)).start()
    result = cp.fit(relation, "mcmc", iterations=10**7)
    assert not result.complete
    found["Seconds from Ctrl-C to the incomplete result"] = f"{result.seconds - 10:.1f}"
    return found | {"Draws a chain that it kept": result.settings["draws"]}


def habits(args):
    header("Measure", "Value")
    row("`import causal_ppl`, seconds", f"{command('-c', 'import causal_ppl'):.2f}")
    row("`causal-ppl --help`, seconds", f"{command('-m', 'causal_ppl', '--help'):.2f}")
    with tempfile.TemporaryDirectory() as cache:
        for run in ("first", "second", "third"):
            seconds = command("-m", "causal_ppl", "demo", NUMBA_CACHE_DIR=cache, JAX_COMPILATION_CACHE_DIR=cache)
            row(f"`causal-ppl demo`, {run} run, seconds", f"{seconds:.1f}")
    for cells in apart(_steps_and_interrupt).items():
        row(*cells)


def reproduce(args):
    header("Measure", "Value")
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryDirectory() as out:
        seconds = command(
            "-m", "causal_ppl", "reproduce", "--out", out, NUMBA_CACHE_DIR=cache, JAX_COMPILATION_CACHE_DIR=cache
        )
    row("`causal-ppl reproduce`, cold, seconds", f"{seconds:.0f}")


def real_relations(args):
    header("Relation", "Nodes", "Edges", "Seconds", "Classes", "Converged", "Largest gap between chains", "Sweeps")
    names = ("foodweb_ythan", "foodweb_tuesday_lake", "mountain_goat", "ecoli_transcription", "mushroom_body_left")
    for name in (name for name in names if re.search(args.match, name)):
        files = [f"--{part}={args.shared / 'data' / name / part}.csv" for part in ("edges", "nodes")]
        with tempfile.TemporaryDirectory() as out:
            seconds, result = (
                command("-m", "causal_ppl", "fit", *files, "--method=mcmc", "--out", out),
                cp.load(f"{out}/result.nc"),
            )
            gap = json.loads(Path(out, "summary.json").read_text())["diagnostics"]["edge_gap"]
        size = (len(result.names), result.graph().number_of_edges())
        verdict = (result.converged, f"{gap:.2f}", result.settings["iterations"])
        row(name, *size, f"{seconds:.0f}", result.classes.nunique(), *verdict)


def devices(args):
    """One chain, or one solve, on the CPU and on the accelerator."""
    if jax.default_backend() == "cpu":
        return print("\nNo accelerator: the devices are not compared.")
    relation, table = activators.task(1).relation, cp.simulate("layered", nodes=5, rows=30)[0]
    large, one = cp.simulate("erdos_renyi", nodes=100)[0], {"chains": 1}
    header("Fit", "CPU, cold", "CPU, warm", *(f"{jax.devices()[0].device_kind}, {run}" for run in ("cold", "warm")))
    for name, evidence, method, settings in (
        ("5 columns, 300 steps", table, "q1", one | {"iterations": 300}),
        ("6 nodes, 300 steps", relation, "q1", one | {"iterations": 300}),
        ("6 nodes, 50 sweeps", relation, "numpyro", one | {"draws": 40, "iterations": 40}),
        ("100 columns", large, "dagma", {}),
    ):
        seconds = []
        for device in ("cpu", jax.devices()[0]):
            with jax.default_device(device):
                seconds += [cp.fit(evidence, method, **settings).seconds for _ in range(2)]
        row(f"{method}, {name}", *(f"{value:.3g}" for value in seconds))


def options(parser):
    parser.add_argument("--match", default="", help="in real_relations, only the names that match this pattern")
    parser.add_argument("--graph-tool-python", help="an interpreter that has graph-tool")


if __name__ == "__main__":
    sizes = (planted, huge, real_relations, layered, hundred, wide, blanks, rows)
    run_parts(__doc__, (searches, efficiency, mixing, startup, *sizes, habits, reproduce, devices), options)
