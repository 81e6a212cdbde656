"""The plan of `robust` on a table: the posterior averaged over resampled tables (BayesBag; Huggins and Miller 2023).

A wrong model grows sure of whichever graph happens to fit the rows least badly. What holds in one resample after
another is less likely to be such an accident.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from causal_ppl.data.table.resampling import resampled
from causal_ppl.data.table.table import Table
from causal_ppl.inference.mcmc.initialisation.warm_up import new_chain, under_own_prior, warm_up
from causal_ppl.inference.mcmc.run import budget
from causal_ppl.inference.mcmc.run.chain import Chain
from causal_ppl.inference.mcmc.run.plan import DONE, SAMPLING, Plan, Round, Run, acceptance_rates
from causal_ppl.inference.mcmc.run.rounds import as_draws
from causal_ppl.inference.mcmc.run.setup import Setup
from causal_ppl.inference.mcmc.run.sweeper import Sweeper
from causal_ppl.model.problem import Problem
from causal_ppl.results import build, diagnostics
from causal_ppl.results.draws import Draws
from causal_ppl.results.result import Result

LEAST_ROWS = 500


def usual_rows(table: Table) -> int:
    """The share of the rows falls as they grow, and so a wrong model's confidence does not keep up with them."""
    count = len(table.cells)
    return min(count, max(LEAST_ROWS, round(count**0.75)))


class Bagging(Plan):
    """One round, in which the run's chains are those of each resample in turn."""

    method, one_by_one = "robust", True

    def __init__(
        self, problem: Problem, seed: int, resamples: int, rows: int, chains: int, draws: int, iterations: int | None
    ) -> None:
        self.problem, self.seed, self._rows, self._chains, self._draws = problem, seed, rows, chains, draws
        assert problem.score is not None
        self._resamples = resamples
        self._copies = problem.score.takes_copies
        usual = budget.warm_up_length(self._resample(0))
        self.warm_up = usual if iterations is None else budget.warm_up_for(iterations, usual)
        self._iterations = iterations or max(usual, draws)

    @property
    def options(self) -> dict[str, Any]:
        return {
            "resamples": self._resamples,
            "rows": self._rows,
            "chains": self._chains,
            "draws": self._draws,
            "iterations": self._iterations,
        }

    def _resample(self, number: int) -> Problem:
        rng = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(number,)))
        return replace(self.problem, evidence=resampled(rng, self.problem.table, self._rows, copies=self._copies))

    def _sweeper(self, index: int) -> Sweeper:
        return Sweeper(Setup(self._resample(index // self._chains), maximise=False))

    def start(self) -> Run:
        chains: list[Chain] = []
        for number in range(self._resamples):
            problem = self._resample(number)
            seeds = np.random.SeedSequence(self.seed, spawn_key=(number,))
            chains += (new_chain(problem, seed) for seed in seeds.spawn(self._chains))
        return Run(Round(SAMPLING, 0, 0, self.warm_up + self._iterations, self.warm_up, self._draws), chains)

    def advance(self, index: int, chain: Chain, current: Round) -> Iterator[Chain]:
        sweeper = self._sweeper(index)
        chain = yield from warm_up(sweeper, chain, current.warm_up)
        yield from sweeper.sweeps(chain, current.end, recorded=current._replace(start=current.warm_up).recorded_sweeps)

    def after(self, run: Run) -> Run:
        return Run(run.round._replace(phase=DONE), run.chains)

    def _finished(self, run: Run) -> list[Draws]:
        """Of each resample whose chains have ended; failing any, the first chain as it stands."""
        groups = (run.chains[first : first + self._chains] for first in range(0, len(run.chains), self._chains))
        ended = [chains for chains in groups if all(chain.sweeps == run.round.end for chain in chains)]
        if ended:
            return [as_draws([chain.draws for chain in chains], self._draws) for chains in ended]
        sweeper = self._sweeper(0)
        return [as_draws([sweeper.snapshot(under_own_prior(sweeper.problem, run.chains[0], self.warm_up))], 1)]

    def result(self, run: Run, stopped: str | None, *, interim: bool = False) -> Result:
        parts = self._finished(run)
        notice = (
            f"These probabilities are means over {len(parts):,} resampled tables of about {self._rows:,} rows each"
            f"{'' if self._copies else ', less those drawn twice'}."
            " They say how well an edge holds up, and a weak true edge can be lost."
        )
        return build.from_draws(
            self.problem,
            Draws.pooled(parts),
            kind="posterior",
            settings=self.options | {"resamples": len(parts), "warm_up": self.warm_up},
            diagnosis=diagnostics.UNCOMPARED if interim else diagnostics.diagnose_resamples(parts),
            details={"acceptance": acceptance_rates(run.chains)},
            stopped=stopped,
            notices=[notice],
        )
