"""Accuracy and speed of the baselines, beside NOTEARS in plain SciPy and the dagma package.

    OPENBLAS_NUM_THREADS=1 taskset -c 0 python benchmarks/baselines.py [SHARED] [PART ...] [--dagma-python PYTHON]

Prints Markdown tables. Times are CPU seconds; ours are of a second call, so they leave out compilation.
"""

import io
import resource
import runpy
import subprocess
import sys
import time

import numpy as np
import pandas as pd
from common import classless_case, header, row, run_parts

import causal_ppl as cp

ER2 = ((20, 0), (20, 1), (20, 2), (50, 0), (100, 0))  # nodes and seed
PEER_DAGMA = """
import sys, time, numpy as np
from dagma.linear import DagmaLinear
data = np.loadtxt(sys.stdin, delimiter=",", skiprows=1)
start = time.process_time()
weights = DagmaLinear("l2").fit(data)
print(time.process_time() - start)
np.savetxt(sys.stdout, weights)
"""
COLD = "import sys, pandas, causal_ppl; causal_ppl.fit(pandas.read_csv(sys.stdin), sys.argv[1])"
compiled = set()


def cpu():
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def timed(function, *args):
    start = cpu()
    return function(*args), cpu() - start


def fed(table, *command):
    """What a command prints when it reads the table as CSV."""
    text = pd.DataFrame(table.values, columns=table.names).to_csv(index=False)
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def ours(table, method):
    if (method, len(table.names)) not in compiled:
        compiled.add((method, len(table.names)))
        noise = np.random.default_rng(0).normal(size=(2000, len(table.names)))
        cp.fit(cp.Table(noise if method in ("notears", "dagma") else noise[:, :3]), method)
    return timed(cp.fit, table, method)


def shd_of_weights(weights, table, truth):
    """Each differing pair once. A peer's graph may have a cycle, so it cannot go through `evaluate`."""
    true = np.zeros(weights.shape, bool)
    for source, target in truth:
        true[table.names.index(source), table.names.index(target)] = True
    wrong = (weights != 0) != true
    return int(np.triu(wrong | wrong.T).sum())


def notears(args):
    yardstick = args.folder and runpy.run_path(str(args.shared / "yardstick_notears.py"))["weights"]
    header("Nodes", "Seeds", "SHD", "SciPy version's SHD", "Seconds", "Its seconds", "Ratio")
    for nodes, seeds in zip((20, 50), args.seeds, strict=True):
        found = []
        for seed in range(seeds):
            table, truth = cp.simulate("erdos_renyi", seed=seed, nodes=nodes)
            (result, seconds), their_shd, theirs = ours(table, "notears"), np.nan, np.nan
            if yardstick:
                weights, theirs = timed(yardstick, table.values)
                their_shd = shd_of_weights(weights, table, truth.edges)
            found.append([shd_of_weights(result.weights.to_numpy(), table, truth.edges), their_shd, seconds, theirs])
            print(f"nodes={nodes} seed={seed}", np.round(found[-1], 2), file=sys.stderr, flush=True)
        if found:
            means = np.mean(found, axis=0)
            row(nodes, seeds, *means, means[3] / means[2])


def dagma(args):
    if args.dagma_python is None:
        return print("\nThe part dagma needs --dagma-python, an interpreter that has the dagma package.")
    header("Case", "SHD", "Package's SHD", "Seconds", "Package's seconds", "Ratio")
    for name in ER2:
        table, truth = classless_case(*name)
        result, seconds = ours(table, "dagma")
        theirs, weights = fed(table, args.dagma_python, "-c", PEER_DAGMA).split("\n", 1)
        both = (result.weights.to_numpy(), np.loadtxt(io.StringIO(weights)))
        shds = [shd_of_weights(w, table, truth.edges) for w in both]
        row(name, *shds, seconds, float(theirs), float(theirs) / seconds)


def cases(args):
    header("Seconds / CPDAG SHD", *ER2)
    for method in ("notears", "dagma", "fges", "boss", "flop", "sort_variance", "sort_r2", "empty"):
        cells = []
        for name in ER2:
            table, truth = classless_case(*name)
            result, seconds = ours(table, method)
            cells.append(f"{seconds:.2f} / {cp.evaluate(result, truth)['shd_cpdag']:.0f}")
        row(method, *cells)


def cold(args):
    """A new process: imports, reading the file, compilation and the fit."""
    names = ER2[2:]
    header("Seconds from a cold start", *names)
    for method in ("notears", "dagma", "fges"):
        tables = (classless_case(*name)[0] for name in names)
        row(method, *(timed(fed, table, sys.executable, "-c", COLD, method)[1] for table in tables))


def relations(args):
    webs, methods = ("foodweb_ythan", "foodweb_tuesday_lake"), ("degree", "low_rank", "notears")
    header("Average precision, 20% hidden, five splits", *methods)
    for web in webs:
        files = {part: args.shared / "data" / web / f"{part}.csv" for part in ("edges", "nodes")}
        splits = [cp.simulate("files", seed=seed, **files) for seed in range(5)]
        cells = []
        for method in methods:
            try:
                scores = [cp.evaluate(cp.fit(seen, method), truth)["average_precision"] for seen, truth in splits]
                cells.append(f"{np.mean(scores):.2f}")
            except cp.InputError:
                cells.append("refused")
        row(web, *cells)


def options(parser):
    parser.add_argument("--dagma-python", help="an interpreter that has the dagma package")
    parser.add_argument("--seeds", type=int, nargs=2, default=(10, 3), help="for notears, at 20 and at 50 nodes")


if __name__ == "__main__":
    run_parts(__doc__, (notears, dagma, cases, cold, relations), options)
