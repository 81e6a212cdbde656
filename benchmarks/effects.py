"""Whether the intervals of effects cover the truth, agree with the usual analysis of a trial, and come quickly.

    python benchmarks/effects.py [SHARED] [PART ...]

Prints Markdown tables.
"""

import itertools
import time
import warnings

import numpy as np
import pandas as pd
from common import header, row, run_parts
from scipy.special import expit

import causal_ppl as cp

SHORT = {"chains": 2, "draws": 200, "iterations": 200}
OUTCOMES = {
    "continuous": lambda latent: latent,
    "binary": lambda latent: (latent > 0.5) * 1,
    "ordinal": lambda latent: np.digitize(latent, [-1.2, -0.3, 0.5, 1.5]),
}
SIZES = {"0": (0, 0), "1 to 3": (1, 3), "4 to 8": (4, 8)}  # in standard errors
CONFOUNDERS = ["z1", "z2", "z3", "z4", "z5"]


def least_squares(frame, cause, outcome, covariates):
    """The cause's coefficient and its standard error, in the rows without a blank. Text becomes indicators."""
    frame = frame[[cause, outcome, *covariates]].dropna()
    design = pd.get_dummies(frame[[cause, *covariates]], drop_first=True).astype(float)
    design = ((design - design.mean()) / design.std().replace(0, 1)).to_numpy()
    response = (frame[outcome] - frame[outcome].mean()).to_numpy(float)
    inverse = np.linalg.pinv(design, 1e-8)
    residuals = response - design @ (inverse @ response)
    variance = residuals @ residuals / (len(design) - 1 - np.linalg.matrix_rank(design, rtol=1e-8))
    return inverse[0] @ response / frame[cause].std(), np.sqrt(variance * inverse[0] @ inverse[0]) / frame[cause].std()


def study(rng, outcome, size, rows=200):
    """Five confounders, weak and strong, a cause of either type, and a mediator that takes a part of its effect."""
    to_cause, to_outcome = rng.uniform(0.1, 0.7, (2, 5)) * rng.choice([-1, 1], (2, 5))
    is_binary = rng.random() < 0.5
    effect = rng.uniform(*size) * rng.choice([-1, 1]) * 1.25 / np.sqrt(rows * (0.2 if is_binary else 1))
    indirect = rng.uniform(0, 0.5) * effect

    def draw(count):
        confounders = rng.normal(size=(count, 5))
        pull = confounders @ to_cause
        return confounders, (rng.logistic(pull) > 0) * 1 if is_binary else rng.normal(pull), rng.normal(size=(2, count))

    def respond(confounders, cause, noise):
        mediator = 2 * indirect * cause + noise[0]
        latent = (effect - indirect) * cause + mediator / 2 + confounders @ to_outcome + noise[1]
        return mediator, OUTCOMES[outcome](latent)

    confounders, cause, noise = draw(200_000)
    before = 0 * cause if is_binary else cause
    truth = np.mean(respond(confounders, before + 1, noise)[1] - respond(confounders, before, noise)[1])
    confounders, cause, noise = draw(rows)
    mediator, response = respond(confounders, cause, noise)
    return pd.DataFrame(confounders, columns=CONFOUNDERS).assign(cause=cause, mediator=mediator, y=response), truth


def coverage(args):
    header("Outcome", "Effect, in standard errors", "Cover, with tiers", "Width", "Cover, without", "Width")
    tiers = [CONFOUNDERS, ["cause"], ["mediator"], ["y"]]
    for number, (outcome, size) in enumerate(itertools.product(OUTCOMES, SIZES)):
        studies = [study(np.random.default_rng([number, seed]), outcome, SIZES[size]) for seed in range(args.tables)]
        oracle = np.array([2 * 1.97 * least_squares(frame, "cause", "y", CONFOUNDERS)[1] for frame, _ in studies])
        cells = []
        for known in ({"tiers": tiers}, {}):
            errors = [cp.fit(frame, **known, **SHORT).effect("cause", "y") - truth for frame, truth in studies]
            low, high = np.quantile(errors, [0.025, 0.975], axis=1)
            cells += [f"{np.mean((low <= 0) & (high >= 0)):.0%}", f"{np.mean((high - low) / oracle):.2f}"]
        row(outcome, size, *cells)


def confounded(rng, binary_cause, binary_outcome, rows, blank_share):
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
    return frame.mask(rng.random(frame.shape) < 2 * blank_share * expit(2 * age)[:, None]).assign(age=age), truth


def blanks(args):
    header(
        "Cause", "Outcome", "Blanks", f"Of {args.tables} 95% intervals, cover", "Mean width", "Root mean square error"
    )
    tiers = [["age", "site"], ["cause"], ["mediator"], ["y"]]
    for *binary, share in itertools.product((False, True), (False, True), (0, 0.15)):
        found = []
        for seed in range(args.tables):
            frame, truth = confounded(np.random.default_rng(seed), *binary, 500, share)
            errors = cp.fit(frame, tiers=tiers, **SHORT).effect("cause", "y") - truth
            found.append([*np.quantile(errors, [0.025, 0.975]), errors.mean()])
        low, high, error = np.transpose(found)
        kinds = ("binary" if flag else "continuous" for flag in binary)
        covered = np.mean((low <= 0) & (high >= 0))
        row(*kinds, f"{share:.0%}", f"{covered:.0%}", f"{np.mean(high - low):.2f}", f"{np.mean(error**2) ** 0.5:.3f}")


def trials(args):
    """Each randomised column on each later one, beside least squares on all the columns that are no later than it."""
    header("Table", "Effects", "Largest gap, in standard errors", "Least ratio of spreads", "Largest")
    for folder in sorted((args.shared / "data" / "real").iterdir()):
        if not (folder / "roots.csv").exists() or not (folder / "tiers.csv").exists():
            continue
        frame, tier = pd.read_csv(folder / "data.csv"), pd.read_csv(folder / "tiers.csv", index_col="node")["tier"]
        roots = pd.read_csv(folder / "roots.csv")["node"].tolist()
        declared = {"roots": roots} if args.roots else {}
        frame = frame[tier.index]  # A panel's unit and time have no tier.
        result = cp.fit(frame, tiers=[list(names) for names in tier.groupby(tier).groups.values()], **declared)
        found = []
        for cause, outcome in itertools.product(roots, tier.index):
            if tier[outcome] > tier[cause]:
                covariates = tier.index[tier <= tier[cause]].drop(cause)
                found.append(against_usual(result, frame, cause, outcome, covariates))
        gaps, ratios = np.transpose(found)
        row(folder.name, len(found), f"{np.abs(gaps).max():.2f}", f"{ratios.min():.2f}", f"{ratios.max():.2f}")


def against_usual(result, frame, cause, outcome, covariates):
    """A cause in words goes from its first level to its second, and an outcome in words is its last level."""
    usual, asked = frame.copy(), {}
    if not pd.api.types.is_numeric_dtype(frame[cause]):
        levels = sorted(frame[cause].dropna().unique())
        asked["change"] = levels[0], levels[1]
        usual[cause] = (frame[cause] == levels[1]) * 1
        usual["other levels"] = frame[cause].replace(levels[1], levels[0])
        covariates = [*covariates, "other levels"]
    if not pd.api.types.is_numeric_dtype(frame[outcome]):
        asked["level"] = frame[outcome].dropna().max()
        usual[outcome] = (frame[outcome] == asked["level"]).astype(float).where(frame[outcome].notna())
    estimate, error = least_squares(usual, cause, outcome, covariates)
    draws = result.effect(cause, outcome, **asked)
    return (draws.mean() - estimate) / error, draws.std() / error


def speed(args):
    """Of the first effect that a result is asked for, on 20,000 rows and 12 columns, without tiers."""
    header("Cause", "Outcome", "Blanks", "Seconds")
    kinds = {
        "continuous": lambda values: values,
        "binary": lambda values: (values > 0) * 1,
        "ordinal": lambda values: np.digitize(values, np.linspace(-2, 2, 6)),
        "nominal": lambda values: np.array(list("cfadbe"))[np.digitize(values, np.linspace(-2, 2, 5))],
    }
    rng = np.random.default_rng(0)
    earlier = rng.normal(size=(20_000, 10)) + rng.normal(size=(20_000, 1)) / 2
    cause = rng.normal(earlier[:, :6].sum(axis=1) / 4)
    outcome = rng.normal(cause / 2 + earlier[:, 3:].sum(axis=1) / 4)
    others = {f"z{at}": kind(own) for at, (own, kind) in enumerate(zip(earlier.T, itertools.cycle(kinds.values())))}
    for kind, share in itertools.product(kinds, (0, 0.05)):
        frame = pd.DataFrame(others).assign(cause=kinds[kind](cause), y=kinds[kind](outcome))
        result = cp.fit(frame.mask(rng.random(frame.shape) < share), iterations=1000)
        started = time.perf_counter()
        result.effect("cause", "y", **({"change": ("a", "b"), "level": "a"} if kind == "nominal" else {}))
        row(kind, kind, f"{share:.0%}", f"{time.perf_counter() - started:.1f}")


def options(parser):
    parser.add_argument("--tables", type=int, default=100, help="how many simulated tables of each kind")
    parser.add_argument("--roots", action="store_true", help="in trials, declare the randomised columns too")


if __name__ == "__main__":
    warnings.simplefilter("ignore", cp.ConvergenceWarning)  # The simulated tables' runs are short on purpose.
    run_parts(__doc__, (coverage, blanks, trials, speed), options)
