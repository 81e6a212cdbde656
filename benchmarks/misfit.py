"""The default, `Flexible` and `robust`, on tables that break the model and on tables that keep to it.

    python benchmarks/misfit.py [SHARED] [PART ...]

Prints Markdown tables. Every fit has its default run length. SHD is between CPDAGs unless it says otherwise.
"""

import warnings

import numpy as np
import pandas as pd
from accuracy import real_tables, shd, yes
from common import header, row, run_parts

import causal_ppl as cp

WAYS = {"default": {}, "Flexible": {"score": cp.Flexible()}, "robust": {"method": "robust"}}


def sure_arrows(result, truth):
    """How many of the arrows at 0.9 or more are right, and how many there are."""
    pairs = truth.iloc[:, :2].to_numpy() if isinstance(truth, pd.DataFrame) else truth.edges
    sure = result.edges >= 0.9
    return np.array([sum(sure.loc[source, target] for source, target in pairs), sure.sum(axis=None)])


def compare(name, tables, ways):
    for way in ways:
        fits = [(cp.fit(table, **WAYS[way]), truth) for table, truth in tables]
        errors, results = [shd(*fit) for fit in fits], [result for result, _ in fits]
        row(
            name,
            way,
            ", ".join(map(str, errors)),
            f"{np.mean(errors):.1f}",
            "{} of {}".format(*sum(sure_arrows(*fit) for fit in fits)),
            sum(result.converged for result in results),
            sum(not result.checks.empty for result in results),
            f"{max(result.seconds for result in results):.0f}",
        )


def _header():
    cp.fit(cp.simulate("layered", nodes=6)[0], "map", score=cp.Flexible(), iterations=8)  # so that times are warm
    header("Tables", "Fit", "SHD", "Mean", "Sure arrows that are right", "Converged", "With a finding", "Most seconds")


def fresh(args):
    _header()
    for name, options in {
        "linear": {},
        "curved": {"data": "curved"},
        "mixed, half curved": {"data": "mixed", "curved": 0.5},
        "exponential noise": {"noise": "exponential"},
        "half skewed": {"skewed": 0.5},
        "three confounders": {"confounders": 3},
    }.items():
        size = {"nodes": 12, "edges_per_node": 1.5, "rows": 500}
        compare(name, [cp.simulate("erdos_renyi", seed=seed, **size, **options) for seed in range(701, 705)], args.ways)


def real(args):
    data = args.shared / "data"
    tables = {name: pair for name, *pair in real_tables(data) if name.startswith(("Sachs", "Light", "Asia"))}
    reading = {"targets": "target", "exclude": ["effect"], "batch": "condition"}
    tables["Sachs, pooled, with batches"] = (
        cp.read_table(data / "sachs" / "pooled_with_targets.csv", **reading),
        pd.read_csv(data / "sachs" / "edges_17.csv"),
    )
    header("Table", "Fit", "SHD", "Between DAGs", "Sure arrows that are right", "Converged", "Seconds", "Findings")
    for name, (table, truth) in tables.items():
        for way in args.ways if args.match in name else ():
            _real_row(name, way, cp.fit(table, **WAYS[way]), truth)


def seeds(args):
    folder = args.shared / "data" / "light_tunnel"
    table, truth = cp.read_table(folder / "data.csv"), pd.read_csv(folder / "edges.csv")
    header("Table", "Seed", "SHD", "Between DAGs", "Sure arrows that are right", "Converged", "Seconds", "Findings")
    for seed in range(5):
        _real_row("Light tunnel", seed, cp.fit(table, seed=seed), truth)


def _real_row(name, way, result, truth):
    errors = cp.evaluate(result, truth)[["shd_cpdag", "shd"]].astype(int)
    sure, found = "{} of {}".format(*sure_arrows(result, truth)), ", ".join(result.checks["check"])
    row(name, way, *errors, sure, yes(result.converged), f"{result.seconds:.0f}", found or "none")


def options(parser):
    parser.add_argument("--match", default="", help="in the part real, only the names that hold this text")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))


if __name__ == "__main__":
    warnings.simplefilter("ignore", cp.ConvergenceWarning)  # The tables say so.
    run_parts(__doc__, (fresh, real, seeds), options)
