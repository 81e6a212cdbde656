"""A run: every chain's state and the round that they are in. A plan says what the rounds are."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from causal_ppl.inference.mcmc.initialisation.warm_up import new_chain, under_own_prior
from causal_ppl.inference.mcmc.kernel.state import MOVES
from causal_ppl.inference.mcmc.run.chain import Chain, Samples
from causal_ppl.inference.mcmc.run.setup import Setup
from causal_ppl.inference.mcmc.run.surrogate import Guide
from causal_ppl.inference.mcmc.run.sweeper import Sweeper
from causal_ppl.model.problem import Problem
from causal_ppl.results.result import Result

WARM_UP, SETTLING, TUNING = "warm-up", "settling", "tuning"
SAMPLING, COOLING, DONE = "sampling", "cooling", "done"


class Round(NamedTuple):
    """A stretch of sweeps that all chains make before the plan looks at them again."""

    phase: str
    number: int  # within its phase, from 0
    start: int  # the sweeps before it
    end: int
    warm_up: int  # the sweeps that yield no draws, as far as they are known
    recorded: int = 0  # how many draws each chain adds, evenly spaced and ending with the last sweep
    inverse_temperatures: tuple[float, ...] = (1.0,)
    draws: int = 0  # how many draws of each chain the result will hold; settled after the warm-up, as is the next
    limit: int = 0  # the most sweeps of a chain, counting every rung's
    guide: Guide | None = None  # of the table's surrogate, once the chains have chosen one
    partition_sweeps: int = 0  # under that surrogate, in each sweep
    revisits: Sequence[int] = ()  # as in SweepArguments

    @property
    def recorded_sweeps(self) -> range:
        thin = (self.end - self.start) // max(self.recorded, 1)
        return range(self.end - thin * (self.recorded - 1), self.end + 1, thin)


class Run(NamedTuple):
    round: Round
    chains: list[Chain]  # Each entry is replaced, whole, after every slice of its chain.


class Plan(ABC):
    """A method's rounds. What it decides follows from the run alone, so a saved run goes on as it would have."""

    method: str
    one_by_one = False  # whether a chain ends its round before another starts

    def __init__(self, problem: Problem, seed: int, chains: int, warm_up: int, *, maximise: bool) -> None:
        self.problem, self.seed, self.warm_up = problem, seed, warm_up
        self.setup = Setup(problem, maximise=maximise)
        self.sweepers = [Sweeper(self.setup) for _ in range(chains)]
        self._observer = Sweeper(self.setup)  # The others' scratch space is in use on other threads.

    @property
    def asked(self) -> Problem:
        """With the table as the user gave it, where the plan samples another."""
        return self.problem

    @property
    @abstractmethod
    def options(self) -> dict[str, Any]:
        """The method's own options as they were given."""

    @abstractmethod
    def advance(self, index: int, chain: Chain, current: Round) -> Iterator[Chain]:
        """The chain after each slice, from wherever it is to the round's end."""

    @abstractmethod
    def after(self, run: Run) -> Run:
        """The run at the start of the next round."""

    @abstractmethod
    def result(self, run: Run, stopped: str | None, *, interim: bool = False) -> Result:
        """What has been found. An interim result is for a checkpoint, and does not check the chains."""

    def start(self) -> Run:
        seeds = np.random.SeedSequence(self.seed).spawn(len(self.sweepers))
        return Run(Round(WARM_UP, 0, 0, self.warm_up, self.warm_up), [new_chain(self.problem, seed) for seed in seeds])

    def prepare(self, run: Run) -> None:  # noqa: B027
        """Called before a round's chains advance."""

    def snapshot(self, chain: Chain) -> Samples:
        """A chain's present state as one draw, even in the middle of its warm-up."""
        return self._observer.snapshot(under_own_prior(self.problem, chain, self.warm_up))


def acceptance_rates(chains: list[Chain]) -> dict[str, float]:
    counts = np.sum([chain.acceptance for chain in chains], axis=0)
    return {move: float(taken / tried) for move, (tried, taken) in zip(MOVES, counts, strict=True) if tried}
