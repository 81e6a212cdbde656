"""Every method on every task of the activator experiment, with the outcomes as tidy tables."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress, product
from typing import Any

import numpy as np
import pandas as pd

from causal_ppl.errors import ConvergenceWarning
from causal_ppl.inference.paper.search import STARTS
from causal_ppl.methods import fit
from causal_ppl.model.joint import log_score
from causal_ppl.results.result import Result
from causal_ppl.studies import activators
from causal_ppl.studies.activators import QUESTIONS, Task

PHASES = range(1, 8)
FIXED = "q1, fixed classes"
SEARCHES = ("q1", "q2", FIXED)
ADDED = ("numpyro", "mcmc", "map", "notears")
ACCURACIES = (1, 2, 3, 5, 8, 10)
KEYS = ["activation", "world", "phase", "interaction", "method", "start"]


@dataclass(frozen=True, kw_only=True)
class Size:
    """How much is run. The defaults are the paper's wherever it states one."""

    chains: int = 500  # for each search, start and task
    iterations: int = 2000
    added_phases: tuple[int, ...] = tuple(PHASES)  # where the methods that the paper lacks run too
    noisy_phases: tuple[int, ...] = (1, 3, 5, 7)
    noisy_worlds: int = 4  # An even number; they share `chains` among them.
    reference_draws: int = 200
    trace_chains: int = 300
    trace_iterations: int = 3000
    runtime_phases: tuple[int, ...] = (5, 7, 10, 12)
    runtime_iterations: int = 5000


FULL = Size()
QUICK = Size(
    chains=20,
    added_phases=(1,),
    noisy_phases=(1,),
    noisy_worlds=2,
    reference_draws=80,
    trace_chains=20,
    runtime_phases=(5, 7),
)


@dataclass(frozen=True)
class Trial:
    activation: float
    world: int
    phase: int
    interaction: bool

    def task(self, seed: int) -> Task:
        """At activation 0.5 the interaction lights something up in exactly the even-numbered worlds.

        That decides nearly all that can be known of the probe, so it is not left to the luck of a few draws.
        """
        rng = np.random.default_rng([seed, self.world, self.phase])
        while True:
            world = int(rng.integers(2**31))
            task = activators.task(self.phase, interaction=self.interaction, activation=self.activation, seed=world)
            lit = np.nansum(task.seen[task.probe]) + np.nansum(task.seen[:, task.probe])
            if self.activation == 1 or lit != self.world % 2:
                return task


def trials(size: Size) -> list[Trial]:
    certain = [Trial(1.0, 0, phase, interaction) for phase, interaction in product(PHASES, (False, True))]
    return certain + [
        Trial(0.5, world, phase, True) for phase, world in product(size.noisy_phases, range(size.noisy_worlds))
    ]


def _results(trial: Trial, task: Task, size: Size, seed: int) -> Iterator[tuple[str, str, Result]]:
    """(method, start, result). Each run has a seed of its own, so that none repeats another's random numbers."""
    seeds = np.random.default_rng([seed, trial.world, trial.phase, trial.interaction, trial.activation < 1])
    relation = task.relation
    true_classes = dict(zip(task.names, task.classes, strict=True))

    def run(method: str, **options: Any) -> Result:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # The tables count these runs instead.
            result = fit(relation, method, seed=int(seeds.integers(2**31)), **options)
        return finished(result)

    chains = size.chains if trial.activation == 1 else size.chains // size.noisy_worlds
    for method, start in product(SEARCHES, STARTS):
        classes = true_classes if method == FIXED else None
        options = {"chains": chains, "iterations": size.iterations, "start": start, "classes": classes}
        yield method, start, run("q1" if method == FIXED else method, progress=False, **options)
    if trial.phase in size.added_phases:
        draws = size.reference_draws
        yield "numpyro", "", run("numpyro", draws=draws, iterations=2 * draws, progress=False)
        yield "mcmc", "", run("mcmc", progress=False)
        yield "map", "", run("map", progress=False)
        yield "notears", "", run("notears")


def finished(result: Result) -> Result:
    """A sampler answers Ctrl-C with a partial result, which must not pass into the tables as a whole one."""
    if not result.complete:
        raise KeyboardInterrupt
    return result


def _answers(method: str, result: Result) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Edge probabilities, graphs and classes, with a row for each chain of the paper's searches and else one row."""
    if method in SEARCHES:
        draws = result.draws
        assert draws is not None and draws.classes is not None
        graphs = np.concatenate(list(draws.graph_batches()))
        return graphs, graphs, draws.classes[:, 0]
    edges = result.edges.to_numpy()
    graph = result.graph()
    said = np.array([[graph.has_edge(i, j) for j in result.names] for i in result.names])
    return edges[None], said[None], None if method == "notears" else result.classes.to_numpy()[None]


def _probe_placed(task: Task, classes: np.ndarray) -> np.ndarray:
    """Whether the probe shares a class with most older objects of its kind, and with a minority of the others."""
    beside = classes[:, :-3] == classes[:, [task.probe]]
    alike = task.classes[:-3] == task.classes[task.probe]
    return (beside[:, alike].mean(axis=1) > 0.5) & (beside[:, ~alike].mean(axis=1) < 0.5)


def _older_placed(task: Task, classes: np.ndarray) -> np.ndarray:
    """Whether the older objects are divided exactly into the activators and the reactors."""
    found = classes[:, :-3]
    true = task.classes[:-3]
    return ((found[:, :, None] == found[:, None]) == (true[:, None] == true)).all(axis=(1, 2))


@dataclass(frozen=True)
class Outcome:
    runs: pd.DataFrame  # a row for each chain of the paper's searches, and for each fit of the other methods
    pairs: pd.DataFrame  # the classes and graph of each search's first chain, and of the other methods' summaries


def run_trial(trial: Trial, size: Size, seed: int) -> Outcome:
    task = trial.task(seed)
    runs = []
    pairs = []
    names = task.names
    for method, start, result in _results(trial, task, size, seed):
        edges, graphs, classes = _answers(method, result)
        keys = vars(trial) | {"method": method, "start": start}
        columns = task.probe_scores(graphs) | {name: edges[:, i, j] * 1.0 for name, (i, j) in task.questions.items()}
        if classes is not None:
            columns |= {"probe_placed": _probe_placed(task, classes) * 1.0, "n_classes": classes.max(axis=1) + 1}
            columns["older_placed"] = _older_placed(task, classes) * 1.0
        if result.kind == "search":
            draws = result.draws
            assert draws is not None
            scores = draws.scalars["log_score"][:, 0]
            columns["log_score"] = scores if method in SEARCHES else scores.max(keepdims=True)
        runs.append(pd.DataFrame(keys | columns | {"unconverged": result.converged is False}))
        children = [" ".join(compress(names, row)) for row in graphs[0]]
        pairs.append(
            pd.DataFrame(keys | {"node": names, "class": -1 if classes is None else classes[0], "activates": children})
        )
    return Outcome(pd.concat(runs, ignore_index=True), pd.concat(pairs, ignore_index=True))


def probe_table(runs: pd.DataFrame) -> pd.DataFrame:
    """Means and standard deviations over chains and worlds. The start "all" pools a search's three starts."""
    pooled = runs[runs["method"].isin(SEARCHES)].assign(start="all")
    groups = pd.concat([runs, pooled]).groupby([key for key in KEYS if key != "world"], sort=False)
    means = groups[["f1", "precision", "recall", "probe_placed", "older_placed", "n_classes", *QUESTIONS]].mean()
    spreads = groups[["f1", "precision", "recall"]].std().add_suffix("_sd")
    return pd.concat([groups.size().rename("runs"), groups["unconverged"].sum(), means, spreads], axis=1).reset_index()


def true_score(task: Task) -> float:
    return log_score(task.relation, task.graph, task.classes)


def best_scores(runs: pd.DataFrame, seed: int) -> pd.DataFrame:
    """The best natural-log score that each search found on each task, beside the true pair's."""
    searched = runs[runs["method"].isin(["q1", "q2", "map"])]
    best = searched.pivot_table("log_score", KEYS[:4], "method", aggfunc="max").rename_axis(columns=None)
    return best.assign(true_pair=[true_score(Trial(*keys).task(seed)) for keys in best.index]).reset_index()


def _log10_traces(method: str, task: Task, chains: int, iterations: int, seed: int) -> np.ndarray:
    result = fit(task.relation, method, chains=chains, iterations=iterations, seed=seed, progress=False)
    return finished(result).trace / np.log(10)


def traces(size: Size, seed: int) -> pd.DataFrame:
    """Quantiles over chains of the log10 score in phase 7, after the interaction and from the random start."""
    task = activators.task(7)
    parts = []
    levels = {"lowest": 0, "q10": 0.1, "median": 0.5, "q90": 0.9, "highest": 1}
    for method in ("q1", "q2"):
        scores = _log10_traces(method, task, size.trace_chains, size.trace_iterations, seed)
        quantiles = dict(zip(levels, np.quantile(scores, list(levels.values()), axis=0), strict=True))
        steps = {"method": method, "step": np.arange(1, size.trace_iterations + 1)}
        parts.append(
            pd.DataFrame(steps | quantiles | {"first_chain": scores[0], "true_pair": true_score(task) / np.log(10)})
        )
    return pd.concat(parts, ignore_index=True)


def runtimes(size: Size, seed: int) -> pd.DataFrame:
    """For each chain, the first step whose log10 score is at most epsilon below the true pair's; blank if none is."""
    parts = []
    for phase, method in product(size.runtime_phases, ("q1", "q2")):
        task = activators.task(phase)
        scores = _log10_traces(method, task, size.chains, size.runtime_iterations, seed + phase)
        for epsilon in ACCURACIES:
            near = scores >= true_score(task) / np.log(10) - epsilon
            steps = pd.Series(near.argmax(axis=1) + 1, dtype="Int64").where(near.any(axis=1))
            parts.append(pd.DataFrame({"phase": phase, "method": method, "epsilon": epsilon, "steps": steps}))
    return pd.concat(parts).rename_axis("chain").reset_index()
