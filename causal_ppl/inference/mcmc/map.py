"""`map`: the best pair of graph and classes, by cooling the sampler's chains again and again."""

from collections.abc import Iterator
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from causal_ppl.data.knowledge import Evidence
from causal_ppl.data.relation.pair_codes import UNKNOWN
from causal_ppl.data.relation.relation import Relation
from causal_ppl.errors import whole, within_limit
from causal_ppl.inference.mcmc.initialisation.warm_up import warm_up
from causal_ppl.inference.mcmc.kernel.state import Temperature
from causal_ppl.inference.mcmc.run import budget
from causal_ppl.inference.mcmc.run.chain import Chain, Samples
from causal_ppl.inference.mcmc.run.execution import execute
from causal_ppl.inference.mcmc.run.plan import COOLING, DONE, WARM_UP, Plan, Round, Run
from causal_ppl.inference.mcmc.sampling import MOST_COLUMNS
from causal_ppl.model.priors import Prior
from causal_ppl.model.problem import Problem
from causal_ppl.model.scores.interface import Score
from causal_ppl.results import build
from causal_ppl.results.draws import MOST_TRACE, Draws, pack
from causal_ppl.results.result import DENSE_UP_TO, Result

POWERS = (1.0, 1.25, 1.6, 2.0, 3.0, 5.0, 10.0, 100.0) * 4  # of the whole density, stage by stage: four coolings


def _completed(problem: Problem, classes: np.ndarray) -> np.ndarray:
    """The relation's best graph for these classes: each block's unknown entries are all set, or none is."""
    draws = build.described(problem, Draws({}, classes[None, None]))
    seen = problem.relation.dense()
    likely = draws.rates((0, 0), problem.relation) > 0.5
    return np.where(seen == UNKNOWN, likely[np.ix_(classes, classes)], seen == 1)


class Cooling(Plan):
    """A chain's one record is its best draw so far, with the scores on the way as "trace"."""

    method = "map"

    def __init__(self, problem: Problem, seed: int, chains: int, iterations: int | None) -> None:
        super().__init__(problem, seed, chains, iterations or budget.warm_up_length(problem), maximise=True)
        self._stride = -(-chains * self.warm_up // MOST_TRACE)

    @property
    def options(self) -> dict[str, Any]:
        return {"chains": len(self.sweepers), "iterations": self.warm_up}

    def advance(self, index: int, chain: Chain, current: Round) -> Iterator[Chain]:
        sweeper = self.sweepers[index]
        if current.phase == WARM_UP:
            yield from warm_up(sweeper, chain, current.end)
            return
        for stage, power in enumerate(POWERS, 1):
            end = current.start + stage * self.warm_up // len(POWERS)
            while chain.sweeps < end:
                chain = next(sweeper.sweeps(chain, end, [Temperature(power, power, power)], range(end + 1)))
                chain = replace(chain, records=(self._best(chain),))
                yield chain

    def _best(self, chain: Chain) -> Samples:
        *earlier, latest = chain.records
        scores = latest["log_joint"]
        best = {name: values[[scores.argmax()]] for name, values in latest.items()}
        if earlier and earlier[0]["log_joint"][0] >= scores.max():
            best = earlier[0]
        before = chain.sweeps - len(scores) - self.warm_up
        return best | {
            "trace": np.concatenate(
                [*(record["trace"] for record in earlier), scores[-before % self._stride :: self._stride]]
            )
        }

    def after(self, run: Run) -> Run:
        if run.round.phase == WARM_UP:
            return Run(run.round._replace(phase=COOLING, start=self.warm_up, end=2 * self.warm_up), run.chains)
        return Run(run.round._replace(phase=DONE), run.chains)

    def result(self, run: Run, stopped: str | None, *, interim: bool = False) -> Result:
        bests = [chain.draws or self.snapshot(chain) for chain in run.chains]
        traces = [best.get("trace", best["log_joint"]) for best in bests]
        found = {name: np.stack([best[name] for best in bests]) for name in bests[0] if name != "trace"}
        if self.problem.score is None:
            found["graphs"] = np.stack(
                [pack(_completed(self.problem, classes))[None] for classes in found["classes"][:, 0]]
            )
        length = min(map(len, traces))
        return build.from_draws(
            self.problem,
            Draws({"log_score": found["log_joint"]}, found.get("classes"), found["graphs"]),
            kind="search",
            settings=self.options,
            arrays={"trace": np.array([trace[:length] for trace in traces])},
            stopped=stopped,
            notices=[f"The trace keeps one score in {self._stride}."] if self._stride > 1 else [],
        )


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
    checkpoint: str | PathLike[str] | None = None,
    max_seconds: float | None = None,
    progress: bool | None = None,
) -> Result:
    """The highest-scoring pair found. On a relation the search is over classes alone.

    iterations: sweeps for each chain after its warm-up; by default as many as the warm-up has.
    checkpoint: a file to which the run is saved as it goes, and from which the same call goes on.
    """
    limit = DENSE_UP_TO if isinstance(evidence, Relation) else MOST_COLUMNS
    within_limit("map", len(evidence.names), limit, "its answer is a whole adjacency matrix")
    known = {"forbidden": forbidden, "required": required, "tiers": tiers, "classes": classes}
    problem = Problem.pose(evidence, search=True, prior=prior, score=score, **known)
    iterations = None if iterations is None else whole("iterations", iterations)
    return execute(Cooling(problem, seed, whole("chains", chains), iterations), checkpoint, max_seconds, progress)
