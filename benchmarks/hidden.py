"""Hidden common causes: the default beside itself without them, FCI and BOSS.

    python benchmarks/hidden.py SHARED [PART ...] [--seeds N] [--first-seed N]

Prints Markdown tables. A link is a pair with an edge in either direction, and a sure arrow has a probability of 0.9 or
more. Every directed edge of a method that gives one graph is sure.
"""

import itertools
import runpy
import warnings
from functools import cache

import networkx as nx
import numpy as np
import pandas as pd
from common import header, row, run_parts
from sklearn.metrics import average_precision_score

import causal_ppl as cp

METHODS = {"default": {}, "hidden=0": {"hidden": 0}, "fci": {"method": "fci"}, "boss": {"method": "boss"}}
COLUMNS = ("Method", "False links", "Missed links", "Sure arrows", "Right")
TAKEN_OUT = ((), ("blue",), ("green", "pol_1"))


@cache
def fitted(shared, family, seed, method):
    case = runpy.run_path(str(shared / "generators" / "hidden.py"))["generate"](family, seed)
    return case, cp.fit(pd.DataFrame(case.values), **METHODS[method])


def errors(result, true):
    """False links, missed links, sure arrows, and those that are right."""
    edges = result.edge_matrix
    found, linked = edges + edges.T > 0.5, true | true.T
    sure = edges >= 0.9 if result.marks is None else result.marks == "-->"
    return (found & ~linked).sum() / 2, (linked & ~found).sum() / 2, sure.sum(), (sure & true).sum()


def summary(found):
    false, missed, sure, right = np.mean(found, axis=0)
    return f"{false:.1f}", f"{missed:.1f}", f"{sure:.1f}", f"{right / sure:.1%}" if sure else ""


def confounding(case, result):
    """The average precision of `confounded`, or where no pair is confounded its highest value."""
    if result.confounded_matrix is None:
        return np.nan
    said, true = (matrix[np.triu_indices(len(matrix), 1)] for matrix in (result.confounded_matrix, case.shared))
    return average_precision_score(true, said) if true.any() else said.max()


def families(args):
    header("Tables", *COLUMNS, "Confounded", "Converged in 30 s", "Seconds")
    for family, method in itertools.product(("pervasive", "pairwise", "none"), args.methods):
        fits = [fitted(args.shared, family, args.first_seed + seed, method) for seed in range(args.seeds)]
        ranks = [confounding(*fit) for fit in fits]
        in_time = sum(bool(result.converged) and result.seconds <= 30 for _, result in fits)
        seconds = [f"{result.seconds:.0f}{'*' * (result.converged is False)}" for _, result in fits]
        figures = summary([errors(result, case.edges) for case, result in fits])
        row(family, method, *figures, (max if family == "none" else np.mean)(ranks), in_time, " ".join(seconds))


def effects(args):
    """Between two children of one hidden cause, the second of which is no cause of the first."""
    found = {"default": [], "hidden=0": []}
    for seed in range(args.first_seed, args.first_seed + args.seeds):
        shape = {"nodes": 12, "edges_per_node": 1, "weights": (0.4, 1.0), "scale": "internal"}
        table, truth = cp.simulate("erdos_renyi", seed=seed, confounders=1, children=7, **shape)
        total = np.linalg.inv(np.eye(12) - nx.to_numpy_array(truth, table.names))
        total = pd.DataFrame(total, table.names, table.names)
        pairs = itertools.permutations(truth.graph["confounded"][0], 2)
        pairs = [pair for pair in pairs if not nx.has_path(truth, *pair[::-1])]
        for method, own in found.items():
            result = cp.fit(table, **METHODS[method])
            for cause, outcome in np.random.default_rng(seed).permutation(pairs)[:8].tolist():
                low, high = np.quantile(result.effect(cause, outcome), [0.025, 0.975])
                own.append((low <= round(total.loc[cause, outcome], 9) <= high, high - low))
    header("Method", "Effects", "95% intervals that cover", "Mean width")
    for method, own in found.items():
        row(method, len(own), *np.mean(own, axis=0))


def real_table(folder, taken_out=()):
    frame = pd.read_csv(folder / "data.csv").drop(columns=list(taken_out))
    true = pd.DataFrame(False, frame.columns, frame.columns)
    for source, target in pd.read_csv(folder / "edges.csv").to_numpy()[:, :2]:
        if {source, target} <= set(frame):
            true.loc[source, target] = True
    return frame, true.to_numpy()


def on_real_table(name, frame, true, methods):
    for method in methods:
        result = cp.fit(
            frame, **METHODS[method], **({} if method in ("default", "hidden=0") else {"kind": "continuous"})
        )
        found = len(result.hidden_names)
        row(name, method, *summary([errors(result, true)]), found, result.converged, round(result.seconds))


def tunnel(args):
    header("Without", *COLUMNS, "Hidden causes", "Converged", "Seconds")
    for taken_out in TAKEN_OUT:
        on_real_table(", ".join(taken_out), *real_table(args.shared / "data" / "light_tunnel", taken_out), args.methods)


def danube(args):
    header("Table", *COLUMNS, "Hidden causes", "Converged", "Seconds")
    on_real_table("danube_events", *real_table(args.shared / "data" / "real" / "danube_events"), args.methods)


def options(parser):
    parser.add_argument("--seeds", type=int, default=12)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))


if __name__ == "__main__":
    warnings.simplefilter("ignore", cp.ConvergenceWarning)  # The tables say so.
    run_parts(__doc__, (families, effects, tunnel, danube), options)
