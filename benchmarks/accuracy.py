"""Accuracy and convergence of mcmc on simulated and real data, beside its controls and peers.

    python benchmarks/accuracy.py [SHARED] [PART ...]

Prints Markdown tables. SHD is between CPDAGs.
"""

import itertools
import warnings

import networkx as nx
import numpy as np
import pandas as pd
from common import header, row, run_parts

import causal_ppl as cp
from causal_ppl.model.scores.registry import score_for

SHORT = 1000  # iterations, where many fits are needed


def shd(result, truth):
    return int(cp.evaluate(result, truth)["shd_cpdag"])


def yes(flag):
    return "yes" if flag else "no"


def beside_flop(name, table, truth):
    result = cp.fit(table)
    row(name, shd(result, truth), shd(cp.fit(table, "flop"), truth), yes(result.converged))


def fresh(args):
    header("Simulated", "SHD", "FLOP's SHD", "Converged")
    for seed, nodes in enumerate((20, 20, 20, 45, 50, 100), 101):
        beside_flop(f"Erdős-Rényi, {nodes} nodes, seed {seed}", *cp.simulate("erdos_renyi", seed=seed, nodes=nodes))
    shapes = ([15, 15], [6] * 5, [3, 20, 7], [14, 4, 12], [20, 10], [4, 8, 10, 8])
    for seed, layers in zip(range(201, 219), itertools.cycle(shapes)):
        drawn = cp.simulate("layered", seed=seed, layers=layers, rows=100, weights=(0.5, 1.5), scale="standardised")
        beside_flop(f"Layers {layers}, 100 rows, seed {seed}", *drawn)


def verdicts(args):
    """How often a default run converges on few rows, and whether `errors` covers the change with the seed."""
    header("Layers", "Rows", "Converged", "Sweeps", "Temperatures", "Seconds", "SHD", "Pairs beyond 3 errors")
    for seed in range(20):
        layers, rows = 2 + seed % 3, 30 + 5 * (seed // 3 % 3)
        table, truth = cp.simulate("layered", seed=400 + seed, layers=layers, rows=rows)
        result, beyond = cp.fit(table), ""
        if seed < 6:
            other = cp.fit(table, seed=1)
            apart = (result.edges - other.edges).abs() > 3 * np.hypot(result.errors, other.errors)
            beyond = f"{apart.sum(axis=None) / (apart.size - len(apart)):.2%}"
        run = (result.settings[name] for name in ("iterations", "temperatures"))
        row(layers, rows, yes(result.converged), *run, f"{result.seconds:.0f}", shd(result, truth), beyond)


def scales(args):
    """What bounding BGe's inferred scale gains and loses, against a fixed scale above the bound."""
    header("Weights", "Rows", "Mean SHD, inferred", "Mean SHD, scale=2")
    for weights, rows in itertools.product(((0.5, 1.5), (0.05, 0.8)), (30, 100)):
        drawn = [cp.simulate("layered", seed=s, layers=2 + s % 2, rows=rows, weights=weights) for s in range(301, 307)]
        fits = [
            [shd(cp.fit(table, score=score, iterations=500), truth) for table, truth in drawn]
            for score in (cp.BGe(), cp.BGe(scale=2))
        ]
        row(f"{weights[0]} to {weights[1]}", rows, *(f"{mean:.1f}" for mean in np.mean(fits, axis=1)))


def gaussian_network(folder, rows, rng):
    edges, nodes = pd.read_csv(folder / "coefficients.csv"), pd.read_csv(folder / "parameters.csv", index_col="node")
    graph = nx.from_pandas_edgelist(edges, edge_attr="coefficient", create_using=nx.DiGraph)
    weights = nx.to_numpy_array(graph, nodes.index, weight="coefficient")
    noise = rng.normal(nodes["intercept"], np.sqrt(nodes["variance"]), (rows, len(nodes)))
    return cp.Table(pd.DataFrame(noise @ np.linalg.inv(np.eye(len(nodes)) - weights), columns=nodes.index)), graph


def real_tables(data):
    sachs, truth = data / "sachs", pd.read_csv(data / "sachs" / "edges_17.csv")
    yield "Sachs, observational", cp.read_table(sachs / "observational.csv"), truth
    pooled = cp.read_table(sachs / "pooled_with_targets.csv", targets="target", exclude=["condition", "effect"])
    yield "Sachs, pooled with targets", pooled, truth
    discrete = pd.read_csv(sachs / "interventional_discrete.csv")
    discrete["INT"] = [discrete.columns[number - 1] if number else "" for number in discrete["INT"]]
    yield "Sachs, discrete with targets", cp.Table(discrete, targets="INT"), truth
    yield (
        "Sachs, discrete with targets, BGe",
        cp.Table(discrete, targets="INT", types={discrete.columns[0]: "ordinal"}),
        truth,
    )
    for name, folder in (("Light tunnel", "light_tunnel"), ("Asia", "asia_sample")):
        yield name, cp.read_table(data / folder / "data.csv"), pd.read_csv(data / folder / "edges.csv")
    for rows in (100, 1000):
        yield "ecoli70", *gaussian_network(data / "ecoli70", rows, np.random.default_rng(0))
    for name in ("alarm", "hepar2"):
        for rows in (100, 1000):
            yield name, *cp.simulate("bif", path=data / name / f"{name}.bif", rows=rows)


def tables(args):
    columns = (f"{what}, {prior}" for prior in ("block", "sparse") for what in ("SHD", "Converged"))
    header("Table", "Rows", "True edges", *columns)
    for name, table, truth in real_tables(args.shared / "data"):
        if args.match not in name:
            continue
        sweeps = SHORT if len(table.names) < 50 else SHORT // 5
        score = score_for(table, None)
        both = (
            cp.fit(table, prior=prior, score=score, iterations=sweeps) for prior in (cp.BlockPrior(), cp.SparsePrior())
        )
        edges = truth.number_of_edges() if isinstance(truth, nx.DiGraph) else len(truth)
        cells = (cell for r in both for cell in (shd(r, truth), yes(r.converged)))
        row(name, len(table.values), edges, *cells)


def batches(args):
    """Default fits with and without `batch=`, on pooled Sachs and on simulated tables that batches shift."""
    sachs = args.shared / "data" / "sachs"
    header("Pooled Sachs", "SHD", "Converged", "Arrows above 0.9", "Of which right")
    for batch, transform in itertools.product((None, "condition"), (None, "log")):
        options = {"targets": "target", "exclude": ["condition", "effect"], "batch": batch, "transform": transform}
        result = cp.fit(cp.read_table(sachs / "pooled_with_targets.csv", **options))
        truth, sure = pd.read_csv(sachs / "edges_17.csv"), result.edges >= 0.9
        right = sum(sure.loc[source, target] for source, target in truth.iloc[:, :2].to_numpy())
        row(f"batch={batch}, transform={transform}", shd(result, truth), yes(result.converged), sure.sum().sum(), right)
    header("Batches in 300 rows", "Mean SHD, no shifts", "Shifts ignored", "With batch=")
    for count in (5, 30, 150):
        errors = []
        for seed in range(501, 506):
            table, truth = cp.simulate("erdos_renyi", seed=seed, nodes=10, rows=300, scale="standardised")
            plain, plate = pd.DataFrame(table.values, columns=table.names), np.arange(300) % count
            shifted = plain + np.random.default_rng(seed).normal(size=(count, 10))[plate]
            tables = (plain, shifted, cp.Table(shifted.assign(plate=plate), batch="plate"))
            errors.append([shd(cp.fit(each, iterations=SHORT), truth) for each in tables])
        row(count, *(f"{mean:.1f}" for mean in np.mean(errors, axis=0)))


def options(parser):
    parser.add_argument("--match", default="", help="in the part tables, only the names that hold this text")


if __name__ == "__main__":
    warnings.simplefilter("ignore", cp.ConvergenceWarning)  # The tables say so.
    run_parts(__doc__, (fresh, verdicts, scales, tables, batches), options)
