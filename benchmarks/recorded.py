"""mcmc with its defaults on tables as people record them: mixed columns, ordinal answers and blanks.

    python benchmarks/recorded.py [SHARED] [PART ...]

Prints Markdown tables. SHD is between CPDAGs.
"""

import itertools
import warnings

import numpy as np
import pandas as pd
from common import header, row, run_parts

import causal_ppl as cp

SHAPES = {
    "mixed_d20_n200": {"rows": 200},
    "mixed_d20_n1000": {"rows": 1000},
    "blanks_d20_n500": {"rows": 500, "blanks": 0.15},
}


def summarise(name, problems):
    results = [(cp.fit(table), truth) for table, truth in problems]
    errors = [int(cp.evaluate(result, truth)["shd_cpdag"]) for result, truth in results]
    converged, seconds = sum(r.converged for r, _ in results), sorted(round(r.seconds) for r, _ in results)
    row(name, f"{np.mean(errors):.1f}", errors, converged, seconds)


def mixed(args):
    cp.fit(cp.simulate("erdos_renyi", data="mixed", blanks=0.1)[0], iterations=1, chains=1)
    header("Tables", "Mean SHD", "Each", "Converged", "Seconds")
    for name, shape in SHAPES.items():
        drawn = [cp.simulate("erdos_renyi", seed=s, edges_per_node=1.5, data="mixed", **shape) for s in range(601, 613)]
        summarise(name, drawn)


def tetrad(args):
    """The stored tables on which Tetrad was measured."""
    header("Tables", "Mean SHD", "Each", "Converged", "Seconds")
    for name in SHAPES:
        folders = [args.shared / "cases" / f"{name}_s{seed}" for seed in range(4)]
        summarise(name, [(cp.read_table(own / "data.csv"), pd.read_csv(own / "truth.csv")) for own in folders])


def likert_chain(rng, points, rows, correlation):
    """Five items, each a rounded normal that leans on the one before."""
    hidden = rng.normal(size=(rows, 5))
    for item in range(1, 5):
        hidden[:, item] = correlation * hidden[:, item - 1] + np.sqrt(1 - correlation**2) * hidden[:, item]
    return pd.DataFrame(1 + np.digitize(hidden, np.linspace(-1.5, 1.5, points - 1)))


def likert(args):
    header("Points", "Rows", "Correlation", "True links of 60", "False links", "True links as nominal")
    true = {frozenset((item, item + 1)) for item in range(4)}
    for points, rows, correlation in itertools.product((5, 7), (100, 300), (0.5, 0.6)):
        frames = [likert_chain(np.random.default_rng(seed), points, rows, correlation) for seed in range(15)]
        ordinal, nominal = (
            [frozenset(edge) in true for frame in frames for edge in cp.fit(frame, kind=kind).graph().edges]
            for kind in (None, "categorical")
        )
        row(points, rows, correlation, sum(ordinal), len(ordinal) - sum(ordinal), sum(nominal))


def studies(args):
    data = args.shared / "data"
    tiers = pd.read_csv(data / "nhefs" / "tiers.csv").groupby("tier")["node"].agg(list).tolist()
    header("Table", "Rows", "Converged", "Seconds", "Effect", "Mean", "95% interval")
    for name, reading, options, pair, asked in (
        ("nhefs", {"exclude": ["seqn"]}, {"tiers": tiers}, ("qsmk", "wt82_71"), {}),
        ("penguins", {}, {}, ("sex", "body_mass_g"), {"change": ("female", "male")}),
        ("credit", {}, {}, ("A9", "A16"), {"change": ("f", "t"), "level": "+"}),
    ):
        table = cp.read_table(data / name / "data.csv", **reading)
        result = cp.fit(table, **options)
        effect = result.effect(*pair, **asked)
        interval = "{:.3g} to {:.3g}".format(*np.quantile(effect, [0.025, 0.975]))
        row(name, len(table.cells), result.converged, f"{result.seconds:.0f}", pair, effect.mean(), interval)


if __name__ == "__main__":
    warnings.simplefilter("ignore", cp.ConvergenceWarning)  # The tables say so, or the runs are short on purpose.
    run_parts(__doc__, (mixed, tetrad, likert, studies))
