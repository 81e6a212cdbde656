"""The model checks: false alarms on sound tables, findings on broken and real ones, and their cost.

    python benchmarks/checks.py [SHARED] [PART ...]

Prints Markdown tables. `sound` checks each table under its true graph, and under the one that flop finds. `fitted`
checks fewer, under short runs of the sampler.
"""

import itertools
import time
import tracemalloc
import warnings
from collections import Counter

import networkx as nx
import numpy as np
import pandas as pd
from common import header, row, run_parts

import causal_ppl as cp
from causal_ppl.checks.suite import run_checks
from causal_ppl.model.scores.registry import score_for

SMALL = list(itertools.product((20, 50, 200, 1000), (2, 3, 10, 30)))
FITTED = list(itertools.product((30, 100, 1000), (2, 6, 12)))
LARGE = [(30, 100), (1000, 100), (10_000, 20), (100_000, 5)]


def drawn(generator="erdos_renyi", **options):
    def draw(seed, rows, nodes):
        shape = {"layers": min(nodes, 3)} if generator == "layered" else {"edges_per_node": min(2, nodes // 3 or 0.5)}
        return cp.simulate(generator, seed=seed, rows=rows, nodes=nodes, **shape, **options)

    return draw


def recorded(change, **options):
    """Tables that were drawn with these options, and then written down in another way."""

    def draw(seed, rows, nodes):
        table, truth = drawn(**options)(seed, rows, nodes)
        frame = pd.DataFrame(table.numbers(), columns=table.names)
        for name, kind in table.types.items():
            frame[name] = "kind " + frame[name].astype(str) if kind == "nominal" else frame[name]
        return cp.Table(change(frame)), truth

    return draw


def intervened(seed, rows, nodes):
    """A third of the rows set one of two nodes, to a value far outside its range."""
    rng, truth = np.random.default_rng(seed), drawn()(seed, rows, nodes)[1]
    targets, frame = rng.choice(["x0", "x1", "", "", "", ""], rows), {}
    for node in nx.topological_sort(truth):
        own = rng.normal(size=rows) + sum(edge["weight"] * frame[cause] for cause, edge in truth.pred[node].items())
        frame[node] = np.where(targets == node, 50, own)
    return cp.Table(pd.DataFrame(frame).assign(targets=np.array(targets)), targets="targets"), truth


def designed(seed, rows, nodes):
    """The first causes, up to three, are factors whose levels are crossed in order, as in a planned experiment."""
    rng, truth, frame = np.random.default_rng(seed), drawn()(seed, rows, nodes)[1], {}
    factors = [node for node in truth if not truth.pred[node]][:3]
    levels = ([0, 1], [10, 20, 30], [1, 2, 4, 8])
    grid = np.array(list(itertools.product(*levels[: len(factors)])))
    runs = np.arange(rows) % len(grid) if seed % 2 else np.arange(rows) * len(grid) // rows
    for node in nx.topological_sort(truth):
        if node in factors:
            frame[node] = grid[runs, factors.index(node)]
        else:
            pushes = (edge["weight"] * frame[at] / (frame[at].std() or 1) for at, edge in truth.pred[node].items())
            frame[node] = rng.normal(size=rows) + sum(pushes)
    return cp.Table(pd.DataFrame(frame)), truth


def strong(seed, rows, nodes):
    """Causes explain about 99% of each effect's variance."""
    rng, truth, frame = np.random.default_rng(seed), drawn()(seed, rows, nodes)[1], {}
    for node in nx.topological_sort(truth):
        push = sum((edge["weight"] * frame[cause] for cause, edge in truth.pred[node].items()), np.zeros(rows))
        frame[node] = push / (push.std() or 1) + rng.normal(size=rows) * (0.1 if push.any() else 1)
    return cp.Table(pd.DataFrame(frame)), truth


def logistic(intercept, share):
    """This share of the columns is binary, with log-odds about the intercept."""

    def draw(seed, rows, nodes):
        rng, truth, frame = np.random.default_rng(seed), drawn()(seed, rows, nodes)[1], {}
        for node in nx.topological_sort(truth):
            push = sum((edge["weight"] * frame[cause] for cause, edge in truth.pred[node].items()), np.zeros(rows))
            push = (push - push.mean()) / max(push.std(), 1)
            binary = rng.random() < share
            frame[node] = 1 * (rng.logistic(intercept + push) > 0) if binary else rng.normal(push)
        return cp.Table(pd.DataFrame(frame)), truth

    return draw


def zero_counts(seed, rows, nodes):
    """Unrelated columns of small whole numbers."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.integers(1, 7, (rows, nodes)) * (rng.random((rows, nodes)) < 0.1)).add_prefix("x")
    return cp.Table(frame), nx.empty_graph(frame.columns, nx.DiGraph)


SOUND = {
    "linear": drawn(),
    "linear, layered": drawn("layered"),
    "linear, rounded to 0.1": recorded(lambda frame: frame.round(1)),
    "linear, sorted by a column": recorded(lambda frame: frame.sort_values("x0")),
    "linear, 15% blank": drawn(blanks=0.15),
    "linear, 4 batches": drawn(batches=4),
    "linear, interventions": intervened,
    "linear, strong links": strong,
    "designed experiment": designed,
    "mixed": drawn(data="mixed"),
    "mixed, sorted by two columns": recorded(lambda frame: frame.sort_values(["x0", "x1"]), data="mixed"),
    "mixed, 15% blank, 4 batches": drawn(data="mixed", blanks=0.15, batches=4),
    "categorical": drawn(data="categorical"),
    "binary": logistic(0, 1),
    "binary, rare": logistic(-3, 1),
    "half binary, rare": logistic(-3, 0.5),
    "counts, 90% zeros": zero_counts,
    "five-point items": recorded(lambda frame: (3 + 1.2 * frame).round().clip(1, 5), scale="internal"),
}


def checked(table, graph):
    if isinstance(graph, nx.DiGraph):
        graph = nx.to_numpy_array(graph, table.names, weight=None) > 0
    return run_checks(table, graph, score_for(table, None), "mcmc")


def searched(table):
    """flop's graph for the table's numbers, with each blank at its column's mean."""
    values = pd.DataFrame(table.values, dtype=float)
    values = values.fillna(values.mean()) + np.random.default_rng(0).normal(0, 1e-4, values.shape)
    return cp.fit(cp.Table(values), "flop", restarts=0).summary_dag


def sound(args):
    header("Sound tables", "Count", "With a finding, true graph", "With flop's graph", "Findings")
    totals = Counter()
    for number, (name, draw) in enumerate(SOUND.items()):
        counts, kinds = Counter(), Counter()
        for seed, (rows, nodes) in enumerate(SMALL * args.repeats + LARGE, args.seed + 1000 * number):
            table, truth = draw(seed, rows, nodes)
            graphs = {"true": truth} | ({"flop": searched(table)} if rows > nodes + 10 else {})
            for which, graph in graphs.items():
                found = checked(table, graph)
                counts.update({which: bool(found), f"{which} tables": 1})
                kinds.update(f"{finding.check} ({rows} x {nodes})" for finding in found)
        row(
            name,
            counts["true tables"],
            counts["true"],
            f"{counts['flop']} of {counts['flop tables']}",
            "; ".join(kinds),
        )
        totals += counts
    row("all", totals["true tables"], totals["true"], f"{totals['flop']} of {totals['flop tables']}", "")


def fitted(args):
    header("Sound tables", "Count", "With a finding, default fit", "With Flexible", "Findings")
    totals = Counter()
    for number, (name, draw) in enumerate(SOUND.items()):
        counts, kinds = Counter(), Counter()
        for seed, (rows, nodes) in enumerate(FITTED, args.seed + 1000 * number + 500):
            table = draw(seed, rows, nodes)[0]
            scores = {"default": None} | ({} if cp.Flexible().objection(table) else {"Flexible": cp.Flexible()})
            for which, score in scores.items():
                found = cp.fit(table, score=score, chains=1, iterations=200).findings
                counts.update({which: bool(found), f"{which} tables": 1})
                kinds.update(f"{finding.check} ({which}, {rows} x {nodes})" for finding in found)
        flexible = f"{counts['Flexible']} of {counts['Flexible tables']}"
        row(name, len(FITTED), counts["default"], flexible, "; ".join(kinds))
        totals += counts
    row("all", totals["default tables"], totals["default"], f"{totals['Flexible']} of {totals['Flexible tables']}", "")


def _findings(name, table, score=None):
    result = cp.fit(table, score=score, iterations=200)
    row(name, "; ".join(f"{found.check} ({len(found.columns)})" for found in result.findings) or "none")


def traps(args):
    rng = np.random.default_rng(0)
    dose, a, b, c = rng.normal(size=(4, 1000))
    sound = cp.simulate("erdos_renyi", nodes=8, edges_per_node=1, rows=500, scale="standardised")[0].values
    made = {
        "every row ten times": np.repeat(sound[:100], 10, axis=0),
        "log-normal": np.exp(sound),
        "one cell of 999": np.where(np.eye(*sound.shape, -499), 999, sound),
        "a row of 999": np.vstack([sound, np.full(8, 999)]),
        "a trend": sound + np.linspace(0, 3, len(sound))[:, None],
        "random walks": rng.normal(size=(500, 8)).cumsum(axis=0),
        "90% zeros": rng.exponential(size=(44, 8)) * (rng.random((44, 8)) < 0.1),
        "dose squared": np.column_stack([dose, dose**2 + a, dose**2 + b]),
        "five rows": rng.normal(size=(5, 8)),
        "a rounded total": np.column_stack([a, b, c, (a + b).round(2)]),
    }
    header("Table", "Findings (columns)")
    for name, values in made.items():
        _findings(name, cp.Table(values), cp.BGe())


def real(args):
    pooled = {"targets": "target", "batch": "condition", "exclude": ["effect"]}
    header("Table", "Findings (columns)")
    for path, reading in (
        ("sachs/observational.csv", {}),
        ("sachs/observational.csv", {"transform": "log"}),
        ("sachs/pooled_with_targets.csv", pooled | {"transform": "log"}),
        ("light_tunnel/data.csv", {}),
        ("nhefs/data.csv", {"exclude": ["seqn"]}),
        ("penguins/data.csv", {}),
        ("credit/data.csv", {}),
        ("asia_sample/data.csv", {}),
    ):
        _findings(f"{path} {reading or ''}", cp.read_table(args.shared / "data" / path, **reading))


def cost(args):
    header("Rows", "Columns", "Seconds", "Peak memory, MB")
    for rows, nodes in ((200, 6), (1000, 20), (10_000, 20), (1000, 100), (1000, 1000), (1_000_000, 10)):
        table, truth = drawn(scale="internal")(0, rows, nodes)
        graph = nx.to_numpy_array(truth, table.names, weight=None) > 0
        start = time.process_time()
        checked(table, graph)
        seconds = time.process_time() - start
        tracemalloc.start()
        checked(table, graph)
        row(f"{rows:,}", f"{nodes:,}", f"{seconds:.2f}", f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f}")
        tracemalloc.stop()


def options(parser):
    parser.add_argument("--repeats", type=int, default=3, help="in sound, how many tables of each kind and size")
    parser.add_argument("--seed", type=int, default=0, help="in sound, the first seed")


if __name__ == "__main__":
    warnings.simplefilter("ignore", cp.ConvergenceWarning)  # The runs are short on purpose.
    run_parts(__doc__, (sound, fitted, traps, real, cost), options)
