"""Following `suggest`, against as many random looks or interventions.

    python benchmarks/advice.py [PART ...]

Prints Markdown tables. It makes its own cases. The error is the sum, over pairs, of the squared difference between an
edge's probability and the truth.
"""

import warnings

import networkx as nx
import numpy as np
import pandas as pd
from common import header, row, run_parts

import causal_ppl as cp


def squared_error(result, true):
    return ((result.edges.to_numpy() - true) ** 2).sum()


def compared(errors):
    """From [seed, (before, suggested, random)]: the means, the ratio with its standard error, and the seeds won."""
    before, ours, random = np.transpose(errors)
    ratio = ours.sum() / random.sum()
    error = (ours - ratio * random).std(ddof=1) / random.mean() / np.sqrt(len(ours))
    means = (f"{own.mean():.1f}" for own in (before, ours, random))
    return *means, f"{ratio:.2f} ± {error:.2f}", f"{(ours < random).sum()} of {len(ours)}"


def after_looks(seed, looks, batch, **options):
    relation, truth = cp.simulate("layered", data="relation", seed=seed, **options)
    true = nx.to_numpy_array(truth, relation.names)

    def fitted(seen):
        return cp.fit(cp.Relation.from_matrix(seen), "mcmc", chains=2, iterations=500, seed=seed)

    start = np.where(relation.dense() < 0, np.nan, true)
    ours, random = start.copy(), start.copy()
    for _ in range(looks // batch):
        pairs = tuple(fitted(ours).suggest(batch)[["source", "target"]].to_numpy().T)
        ours[pairs] = true[pairs]
    pairs = tuple(np.random.default_rng(seed).permutation(np.argwhere(np.isnan(start)))[:looks].T)
    random[pairs] = true[pairs]
    return [squared_error(fitted(seen), true) for seen in (start, ours, random)]


def relations(args):
    header("Nodes", "Edge rate", "Unknown", "Looks", "At a time", "Before", "Suggested", "Random", "Ratio", "Seeds won")
    for nodes, rate, hidden, looks, batch in [
        (24, 0.8, 0.8, 60, 1),
        (24, 0.8, 0.8, 60, 10),
        (24, 0.8, 0.8, 60, 60),
        (24, 0.8, 0.5, 60, 10),
        (24, 0.35, 0.5, 60, 10),
        (24, 0.35, 0.8, 60, 10),
        (48, 0.8, 0.9, 200, 20),
    ]:
        errors = [after_looks(seed, looks, batch, nodes=nodes, rate=rate, hidden=hidden) for seed in range(args.seeds)]
        row(nodes, rate, f"{hidden:.0%}", looks, batch, *compared(errors))


def after_experiments(seed, count, generator, **options):
    """200 observed rows of a linear model, and 50 more for each variable that is set."""
    _, truth = cp.simulate(generator, seed=seed, scale="internal", **options)
    weights, rng = nx.to_numpy_array(truth), np.random.default_rng(seed)
    size, order = len(weights), list(nx.topological_sort(nx.DiGraph(weights)))

    def rows(count, target=None):
        values = rng.normal(size=(count, size))
        for node in order:
            if node != target:
                caused = values @ weights[:, node]
                values[:, node] = caused + values[:, node] * noise[node]
        return pd.DataFrame(values).assign(target="" if target is None else str(target)).rename(columns=str)

    noise, covariance = np.ones(size), np.eye(size)
    for node in order:  # Every variable has variance 1.
        covariance[node] = covariance[:, node] = covariance @ weights[:, node]
        noise[node], covariance[node, node] = np.sqrt(1 - covariance[node] @ weights[:, node]), 1
    observed, experiments = rows(200), [rows(50, node) for node in range(size)]

    def fitted(targets):
        table = pd.concat([observed, *(experiments[int(node)] for node in targets)], ignore_index=True)
        return cp.fit(table, targets="target", chains=2, iterations=1000, seed=seed)

    first = fitted([])
    ours, at_random = fitted(first.suggest(count)["target"]), [fitted(rng.permutation(size)[:count]) for _ in range(3)]
    before, suggested, *random = (squared_error(result, weights != 0) for result in (first, ours, *at_random))
    return before, suggested, np.mean(random)


def tables(args):
    header("Graph", "Variables", "Interventions", "Before", "Suggested", "Random", "Ratio", "Seeds won")
    for generator, nodes, options in (
        ("erdos_renyi", 15, {"edges_per_node": 1}),
        ("erdos_renyi", 15, {"edges_per_node": 2}),
        ("layered", 15, {}),
    ):
        for count in (1, 3):
            errors = [after_experiments(seed, count, generator, nodes=nodes, **options) for seed in range(args.seeds)]
            row(f"{generator} {options.get('edges_per_node', '')}", nodes, count, *compared(errors))


def options(parser):
    parser.add_argument("--seeds", type=int, default=20, help="cases for each row")


if __name__ == "__main__":
    warnings.simplefilter("ignore", cp.ConvergenceWarning)  # The runs are short on purpose.
    run_parts(__doc__, (relations, tables), options)
