"""Directions on real tables whose order is known and withheld, and the numbers that the default learns from them.

    python benchmarks/directions.py SHARED [PART ...] [--runs DIR]

`refit` prints the numbers for `causal_ppl/inference/experience/calibration.py`. Run it after any change to the default
score or to the tests of fit. `real` scores each table under numbers that were fitted to the others.
"""

import tempfile
import warnings
from functools import cache
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
from common import header, row, run_parts
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit

import causal_ppl as cp
from causal_ppl.checks.goodness_of_fit import ASSUMPTIONS, failures
from causal_ppl.checks.sample import Sample
from causal_ppl.inference.adaptation.adaptation import Adaptation
from causal_ppl.inference.adaptation.hidden import allowing
from causal_ppl.inference.experience.calibration import LEARNED, Calibration
from causal_ppl.inference.experience.orders import features
from causal_ppl.inference.mcmc.run.execution import execute
from causal_ppl.inference.mcmc.run.rounds import Sampling
from causal_ppl.model.problem import Problem
from causal_ppl.model.scores.registry import score_for

FIGURE = Path(__file__).parents[1] / "docs" / "figures" / "reliability.png"
# With a smaller share, misleading features could make an arrow sure where the model has no view.
LEAST_MODEL_SHARE = 0.25
PRIOR_DEVIATION = 5  # of the features' weights
BINS = np.array([0.5, 0.6, 0.7, 0.8, 0.9, 1.01])


class Case(NamedTuple):
    name: str
    frame: pd.DataFrame
    table: cp.Table
    before: np.ndarray  # [d, d] whether the row's column is known to come first
    checkpoint: Path
    edges: np.ndarray  # of the plain posterior
    features: np.ndarray
    failures: np.ndarray


def known_order(folder, names):
    if (folder / "tiers.csv").exists():
        tier = pd.read_csv(folder / "tiers.csv", index_col="node")["tier"].reindex(names).to_numpy()
        return tier[:, None] < tier
    graph = nx.from_pandas_edgelist(pd.read_csv(folder / "edges.csv"), create_using=nx.DiGraph)
    graph.add_nodes_from(names)
    return nx.to_numpy_array(nx.transitive_closure(graph), names, weight=None) > 0


def default_fit(table, calibration, checkpoint):
    """`cp.fit(table)` under other numbers. The chains do not depend on them, so the checkpoint saves a second run."""
    problem = Problem.pose(table, search=False, prior=None, imputes=True)
    return execute(
        Sampling(allowing(Adaptation.of(problem, imputes=True), None), 0, 4, None, None, None, calibration),
        checkpoint,
        None,
        False,
    )


@cache
def cases(shared, runs):
    real = shared / "data" / "real"
    found = []
    for name in pd.read_csv(real / "index.csv").query("kind == 'table'")["name"]:
        frame = pd.read_csv(real / name / "data.csv").sample(frac=1, axis=1, random_state=0)
        table = cp.Table(frame)
        checkpoint = runs / f"{name}.nc"
        plain = default_fit(table, None, checkpoint)
        failed = failures(Sample.of(plain.score.modelled(table), plain.covering_dag, plain.score, "mcmc"))
        order = known_order(real / name, list(table.names))
        found.append(Case(name, frame, table, order, checkpoint, plain.edge_matrix, features(table), failed))
    return found


def links(before, edges):
    """[link, 2] the probabilities of the right and the wrong edge, for the links whose direction is known."""
    known = before & (edges + edges.T > 0.5)
    return np.column_stack([edges[known], edges.T[known]])


def blended(case, calibration):
    """[d, d] about what the default's draws give: the model's links, with a share of them directed by the features."""
    places = calibration.places(case.features)
    share = calibration.share(case.failures)
    return (1 - share) * case.edges + share * (case.edges + case.edges.T) * expit(places - places[:, None])


def log_loss(tables):
    return np.mean([-np.log(own[:, 0] / own.sum(axis=1) + 1e-6).mean() for own in tables if len(own)])


def fitted(training):
    """At the posterior mode, with each table counting as one observation."""

    def with_rates(numbers):
        return LEARNED._replace(failure_rates=tuple(expit(numbers[1:])), concentration=np.exp(numbers[0]))

    def surprise(numbers):
        return -sum(with_rates(numbers).log_likelihood(case.failures).sum() for case in training)

    rates = with_rates(minimize(surprise, np.zeros(1 + len(ASSUMPTIONS))).x)

    def with_weights(numbers):
        return rates._replace(**dict(zip(("distinct", "correlation", "model_share"), numbers, strict=True)))

    def loss(numbers):
        found = [links(case.before, blended(case, with_weights(numbers))) for case in training]
        return len(training) * log_loss(found) + (numbers[:2] ** 2).sum() / (2 * PRIOR_DEVIATION**2)

    return with_weights(minimize(loss, [0, 0, 0.5], bounds=[(None, None), (None, None), (LEAST_MODEL_SHARE, 1)]).x)


def link_count(matrices):
    return sum(np.triu(edges + edges.T > 0.5).sum() for edges in matrices)


def refit(args):
    calibration = fitted(cases(args.shared, args.runs))
    header("Number", "Fitted", "In use")
    for name, new, old in zip(Calibration._fields, calibration, LEARNED, strict=True):
        row(name, np.round(new, 2), np.round(old, 2))


def brier(tables):
    return np.mean([((own[:, 1] / own.sum(axis=1)) ** 2).mean() for own in tables if len(own)])


def right_at(tables, least):
    right, wrong = (np.concatenate(tables) >= least).sum(axis=0)
    return f"{right} of {right + wrong}"


def peer_edges(case, method, **options):
    """On the whole rows. Where a method refuses mixed columns, levels are numbered; then it may still refuse."""
    frame = case.frame.dropna()
    numbered = frame.apply(lambda column: column if column.dtype.kind in "if" else column.factorize(sort=True)[0])
    for table in (cp.Table(frame), cp.Table(numbered, kind="continuous")):
        try:
            return cp.fit(table, method, **options).edges.to_numpy()
        except cp.InputError:
            continue
    return None


def real(args):
    every = cases(args.shared, args.runs)
    found = {"The default": [], "The model alone": [case.edges for case in every]}
    for case in every:
        others = fitted([other for other in every if other is not case])
        found["The default"].append(default_fit(case.table, others, case.checkpoint).edge_matrix)
    for label, method, options in (
        ("PC", "pc", {}),
        ("BOSS", "boss", {}),
        ("LiNGAM", "lingam", {}),
        ("BOSS, 50 resamples", "boss", {"bootstrap": 50}),
    ):
        found[label] = [peer_edges(case, method, **options) for case in every]

    header("Method", "Tables", "Links", "Brier score", "Right at 0.9 or more", "At 0.8 or more")
    figure, axes = plt.subplots(figsize=(7.6, 4.4), layout="constrained")
    axes.plot([0.5, 1], [0.5, 1], color="0.6", linestyle=":", label="Calibrated")
    for (label, matrices), marker in zip(found.items(), "os^vDP", strict=True):
        answered = [(case, edges) for case, edges in zip(every, matrices, strict=True) if edges is not None]
        tables = [links(case.before, edges) for case, edges in answered]
        count = link_count(edges for _, edges in answered)
        row(label, len(tables), count, f"{brier(tables):.3f}", right_at(tables, 0.9), right_at(tables, 0.8))
        _plot_reliability(axes, np.concatenate(tables), label, marker)
    axes.set(xlabel="Stated probability of the likelier direction", ylabel="Share that is right", ylim=(0.3, 1.02))
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(FIGURE, dpi=110)


def _plot_reliability(axes, found, label, marker):
    """Undirected links, and bins of fewer than five, are left out. Bars are one binomial standard error."""
    found = found[found[:, 0] != found[:, 1]]
    chances = pd.DataFrame({"stated": found.max(axis=1) / found.sum(axis=1), "right": found[:, 0] > found[:, 1]})
    bins = chances.groupby(np.digitize(chances["stated"], BINS)).filter(lambda own: len(own) >= 5)
    groups = bins.groupby(np.digitize(bins["stated"], BINS))
    means = groups.mean()
    errors = np.sqrt(means["right"] * (1 - means["right"]) / groups.size())
    axes.errorbar(means["stated"], means["right"], errors, marker=marker, label=label, elinewidth=0.7)


def pair_direction(frame):
    """`Flexible`'s probability that the first of two columns causes the second; a half if it cannot take them."""
    try:
        table = cp.Table(frame.dropna().head(1000))
        score = score_for(table, cp.Flexible()).for_search().bind(table)
    except cp.InputError:
        return 0.5
    forth, back = (score.family_score(cause, []) + score.family_score(1 - cause, [cause]) for cause in (0, 1))
    return expit(forth - back)


def shapes(args):
    """Whether the curves and the noise of a linked pair, taken alone, add anything to the default's direction."""
    default, shaped = [], []
    for case in cases(args.shared, args.runs):
        default.append(links(case.before, blended(case, LEARNED)))
        pairs = np.argwhere(case.before & (case.edges + case.edges.T > 0.5))
        chances = np.array([pair_direction(case.frame.iloc[:, pair]) for pair in pairs])
        shaped.append(np.column_stack([chances, 1 - chances]) * default[-1].sum(axis=1, keepdims=True))

    def mixture(share):
        return [(1 - share) * own + share * other for own, other in zip(default, shaped, strict=True)]

    best = minimize_scalar(lambda share: log_loss(mixture(share)), bounds=(0, 1)).x
    header("Share of the shapes", "Brier score", "Right at 0.9 or more")
    for label, share in ((f"The best, {best:.2f}", best), ("All", 1)):
        row(label, f"{brier(mixture(share)):.3f}", right_at(mixture(share), 0.9))


def misleading(seed, noise):
    """Columns with causes are rounded to a few values, so that they look like causes. Roots have many children."""
    table, truth = cp.simulate(
        "layered", seed=seed, nodes=12, layers=[2, 6, 4], rows=500, noise=noise, scale="internal"
    )
    frame = pd.DataFrame(table.values, columns=table.names)
    caused = [name for name in table.names if truth.in_degree(name)]
    return cp.Table(frame.assign(**(4 * frame[caused]).round())), truth


def simulated(args):
    """Where the features say nothing, or mislead."""
    header("Tables", "Mean share of experience", "Mean SHD", "Of the model alone", "Sure arrows that are right")
    internal = {"nodes": 12, "rows": 500, "scale": "internal"}
    for name, draw in (
        ("Standardised as they are made", lambda seed: cp.simulate("erdos_renyi", seed=seed, **internal)),
        ("With exponential noise", lambda seed: cp.simulate("erdos_renyi", seed=seed, noise="exponential", **internal)),
        ("Misleading", lambda seed: misleading(seed, "gaussian")),
        ("Misleading, with exponential noise", lambda seed: misleading(seed, "exponential")),
    ):
        _compare(name, [draw(seed) for seed in range(12)])
    for name in ("layered_d30_n30", "layered_d30_n100", "er2_d20", "mixed_d20_n200", "mixed_d20_n1000", "blanks"):
        folders = sorted((args.shared / "cases").glob(f"{name}_*"))
        _compare(name, [(cp.read_table(own / "data.csv"), pd.read_csv(own / "truth.csv")) for own in folders])


def _compare(name, problems):
    shares, errors, sure = [], [], np.zeros(2, int)
    for table, truth in problems:
        result = cp.fit(table)
        plain = cp.fit(table, score=result.score) if result.experience else result
        shares.append(result.experience)
        errors.append([cp.evaluate(own, truth)["shd_cpdag"] for own in (result, plain)])
        true = set(truth.edges if isinstance(truth, nx.DiGraph) else truth.itertuples(index=False, name=None))
        arrows = set(result.edges.stack().loc[lambda chances: chances >= 0.9].index)
        sure += len(arrows & true), len(arrows)
    row(name, f"{np.mean(shares):.2f}", *np.mean(errors, axis=0).round(1), "{} of {}".format(*sure))


if __name__ == "__main__":
    warnings.simplefilter("ignore", cp.ConvergenceWarning)
    with tempfile.TemporaryDirectory() as scratch:
        run_parts(
            __doc__,
            (refit, real, shapes, simulated),
            lambda parser: parser.add_argument("--runs", type=Path, default=scratch, help="where to keep the chains"),
        )
