"""mcmc with its defaults on tables as people record them: mixed columns, ordinal answers and blanks.

    python benchmarks/recorded.py [SHARED] [PART ...]

Prints Markdown tables. SHD is between CPDAGs.
"""

import itertools
import warnings

import numpy as np
import pandas as pd
from common import header, row, run_parts
from scipy.special import expit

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


def confounded(rng, binary_cause, binary_outcome, rows, blanks):
    """A table in which age and site confound the cause, and the true effect.

    The cause acts directly and through a mediator. Blanks fall in every column but age, and mostly on the old.
    """
    a, b, c, d, e, f = rng.uniform(0.5, 1, 6) * rng.choice([-1, 1], 6)

    def draw(count):
        age, site = rng.normal(size=count), rng.integers(3, size=count)
        pull = a * age + b * (site == 1)
        return age, site, (rng.logistic(pull) > 0) * 1.0 if binary_cause else rng.normal(pull)

    def respond(age, site, cause, noise):
        mediator = c * cause + noise
        signal = d * cause + e * mediator + f * (age + (site == 2))
        return mediator, expit(signal) if binary_outcome else signal

    age, site, cause = draw(200_000)
    noise, before = rng.normal(size=len(age)), 0 * cause if binary_cause else cause
    truth = np.mean(respond(age, site, before + 1, noise)[1] - respond(age, site, before, noise)[1])

    age, site, cause = draw(rows)
    mediator, mean = respond(age, site, cause, rng.normal(size=rows))
    outcome = rng.binomial(1, mean) if binary_outcome else rng.normal(mean)
    frame = pd.DataFrame({"site": np.array(list("xyz"))[site], "cause": cause, "mediator": mediator, "y": outcome})
    return frame.mask(rng.random(frame.shape) < 2 * blanks * expit(2 * age)[:, None]).assign(age=age), truth


def coverage(args):
    header(
        "Cause", "Outcome", "Blanks", f"Of {args.tables} 95% intervals, cover", "Mean width", "Root mean square error"
    )
    tiers = [["age", "site"], ["cause"], ["mediator"], ["y"]]
    for *binary, blanks in itertools.product((False, True), (False, True), (0, 0.15)):
        found = []
        for seed in range(args.tables):
            frame, truth = confounded(np.random.default_rng(seed), *binary, args.rows, blanks)
            errors = cp.fit(frame, tiers=tiers, chains=2, draws=200, iterations=200).effect("cause", "y") - truth
            found.append([*np.quantile(errors, [0.025, 0.975]), errors.mean()])
        low, high, error = np.transpose(found)
        kinds = ("binary" if flag else "continuous" for flag in binary)
        covered = np.mean((low <= 0) & (high >= 0))
        row(*kinds, f"{blanks:.0%}", f"{covered:.0%}", f"{np.mean(high - low):.2f}", f"{np.mean(error**2) ** 0.5:.3f}")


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


def options(parser):
    parser.add_argument("--tables", type=int, default=100, help="in coverage, how many tables of each kind")
    parser.add_argument("--rows", type=int, default=500, help="in coverage, how many rows each has")


if __name__ == "__main__":
    warnings.simplefilter("ignore", cp.ConvergenceWarning)  # The tables say so, or the runs are short on purpose.
    run_parts(__doc__, (mixed, tetrad, likert, coverage, studies), options)
