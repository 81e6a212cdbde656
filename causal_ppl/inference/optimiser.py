"""`map`: the best pair of graph and classes, by repeated annealing of the tuned kernels."""

from typing import Any

import numpy as np

from causal_ppl.errors import whole, within_limit
from causal_ppl.evidence.knowledge import Evidence
from causal_ppl.evidence.relation import UNKNOWN, Relation
from causal_ppl.inference.chain import Chain, Record
from causal_ppl.inference.driver import Driver, Job
from causal_ppl.inference.sampler import MOST_COLUMNS, start_chains
from causal_ppl.model.priors import Prior
from causal_ppl.model.problem import Problem
from causal_ppl.model.scores import Score
from causal_ppl.results import build
from causal_ppl.results.draws import MOST_TRACE, Draws, pack
from causal_ppl.results.result import DENSE_UP_TO, Result

POWERS = (1.0, 1.25, 1.6, 2.0, 3.0, 5.0, 10.0, 100.0)  # one cooling; each chain goes through several
COOLINGS = 4


class _Climb:
    """A chain with its best state so far, and every `stride`-th score."""

    def __init__(self, chain: Chain, stride: int) -> None:
        self.chain, self.best, self.trace = chain, Record(), list[float]()
        self._stride, self._seen = stride, 0

    def note(self, record: Record) -> None:
        scores = record["log_joint"]
        if not self.best or scores.max() > self.best["log_joint"][0]:
            self.best = {name: values[[scores.argmax()]] for name, values in record.items()}
        self.trace.extend(scores[-self._seen % self._stride :: self._stride])
        self._seen += len(scores)

    def run(self, warm_up: int, sweeps: int) -> Job:
        yield from self.chain.warm_up(warm_up)
        stages = COOLINGS * len(POWERS)
        for stage in range(stages):
            count = (stage + 1) * sweeps // stages - stage * sweeps // stages
            for steps in self.chain.run(count, power=POWERS[stage % len(POWERS)]):
                self.note(self.chain.take())
                yield steps


def _completed(problem: Problem, classes: np.ndarray) -> np.ndarray:
    """The relation's best graph for these classes: each block's unknown entries are all set, or none is."""
    draws = build.described(problem, Draws({}, classes[None, None]))
    seen = problem.relation.dense()
    likely = draws.rates((0, 0), problem.relation) > 0.5
    return np.where(seen == UNKNOWN, likely[np.ix_(classes, classes)], seen == 1)


def map_search(
    evidence: Evidence,
    *,
    seed: int,
    prior: Prior | None = None,
    score: Score | None = None,
    chains: int = 4,
    iterations: int | None = None,
    forbidden: Any = None,
    required: Any = None,
    tiers: Any = None,
    classes: Any = None,
    max_seconds: float | None = None,
    progress: bool | None = None,
) -> Result:
    """The highest-scoring pair found. On a relation the search is over classes alone.

    iterations: sweeps for each chain after its warm-up; by default as many as the warm-up has.
    """
    limit = DENSE_UP_TO if isinstance(evidence, Relation) else MOST_COLUMNS
    within_limit("map", len(evidence.names), limit, "its answer is a whole adjacency matrix")
    known = {"forbidden": forbidden, "required": required, "tiers": tiers, "classes": classes}
    problem = Problem.pose(evidence, search=True, prior=prior, score=score, **known)
    running = start_chains(problem, seed, whole("chains", chains), maximise=True)
    sweeps = running[0].warm_up_length() if iterations is None else whole("iterations", iterations)
    stride = -(-chains * sweeps // MOST_TRACE)
    climbs = [_Climb(chain, stride) for chain in running]
    with Driver("map", max_seconds=max_seconds, progress=progress) as driver:
        driver.run((climb.run(sweeps, sweeps) for climb in climbs), 2 * chains * sweeps)
    for climb in climbs:
        if not climb.best:
            climb.note(climb.chain.snapshot())

    best = {name: np.stack([climb.best[name] for climb in climbs]) for name in climbs[0].best}
    if isinstance(evidence, Relation):
        best["graphs"] = np.stack([pack(_completed(problem, found))[None] for found in best["classes"][:, 0]])
    found = Draws({"log_score": best["log_joint"]}, best.get("classes"), best["graphs"])
    length = min(len(climb.trace) for climb in climbs)
    return build.from_draws(
        problem,
        found,
        kind="search",
        settings={"chains": chains, "iterations": sweeps},
        arrays={"trace": np.array([climb.trace[:length] for climb in climbs])},
        stopped=driver.stopped,
        notices=[f"The trace keeps one score in {stride}."] if stride > 1 else [],
    )
