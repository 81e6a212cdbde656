"""The models that `robust` stacks on a relation, and the stages of each of their chains.

A chain first sees the relation without one fold of its pairs, and predicts those. It then goes on with all the pairs.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from causal_ppl.data.relation.relation import Relation
from causal_ppl.inference.mcmc.initialisation.warm_up import fine_warm_up, new_chain
from causal_ppl.inference.mcmc.run.chain import Chain, Slices, generator, stream_of
from causal_ppl.inference.mcmc.run.rounds import as_draws
from causal_ppl.inference.mcmc.run.setup import Setup
from causal_ppl.inference.mcmc.run.sweeper import Sweeper
from causal_ppl.inference.robust import hamiltonian
from causal_ppl.inference.robust.hamiltonian import FactorState
from causal_ppl.model.latent_factors import LatentFactors
from causal_ppl.model.priors import BlockPrior
from causal_ppl.model.problem import Problem
from causal_ppl.results import build, summaries
from causal_ppl.results.draws import Draws
from causal_ppl.results.relations.stack import Prediction

_MOST_STRIDE = 4  # sweeps that one trajectory stands for
_TRAJECTORIES = 50  # with all the pairs, as far as the stride allows
# A small relation needs fewer. Its time goes to Python, which two threads at once would only slow down.
_SMALL, _SMALL_TRAJECTORIES = 1600, 20  # cells
_ONE_AT_A_TIME = threading.Lock()


class Stages(NamedTuple):
    """The sweeps at which a chain's four stages end."""

    warmed_up: int
    predicted: int  # the held-out fold
    settled: int  # with all the pairs
    end: int
    draws: int  # of a block model, in the second stage and again in the last

    @classmethod
    def of(cls, iterations: int, draws: int) -> "Stages":
        warm_up = max(iterations * 2 // 3, 1)
        return cls._make([*accumulate((warm_up, max(iterations // 2, draws), warm_up, iterations)), draws])

    def recorded(self, start: int, end: int) -> range:
        thin = (end - start) // self.draws
        return range(end - thin * (self.draws - 1), end + 1, thin)


class Fold(NamedTuple):
    cells: np.ndarray  # [3, cell] the layers, sources and targets of what is held out
    rest: Relation


class Component(ABC):
    def __init__(self, name: str, relation: Relation, stages: Stages) -> None:
        """Of counts, `relation` may have only whether there are any."""
        self.name = f"{name} of the counts" if relation.has_counts else name
        self.relation, self._stages = relation, stages

    def _rest(self, fold: Fold) -> Relation:
        return fold.rest if fold.rest.has_counts == self.relation.has_counts else fold.rest.presence()

    @abstractmethod
    def new_chain(self, fold: Fold, seed: np.random.SeedSequence) -> Chain: ...

    @abstractmethod
    def advance(self, fold: Fold, chain: Chain) -> Iterator[Chain]:
        """The chain after each slice, from wherever it is to the end of its last stage."""

    @abstractmethod
    def predictions(self, fold: Fold, chain: Chain) -> Prediction:
        """Of a chain that has ended."""


class BlockComponent(Component):
    def __init__(self, problem: Problem, stages: Stages) -> None:
        assert isinstance(problem.prior, BlockPrior)
        self.problem, self.ordered = problem, problem.prior.ordered
        super().__init__("ordered classes" if self.ordered else "unordered classes", problem.relation, stages)

    def _without(self, fold: Fold) -> Problem:
        return replace(self.problem, evidence=self._rest(fold))

    def new_chain(self, fold: Fold, seed: np.random.SeedSequence) -> Chain:
        return new_chain(self._without(fold), seed)

    def advance(self, fold: Fold, chain: Chain) -> Iterator[Chain]:
        stages = self._stages
        sweeper = Sweeper(Setup(self._without(fold), maximise=False))
        chain = yield from fine_warm_up(sweeper, chain, 0, stages.warmed_up)
        recorded = stages.recorded(stages.warmed_up, stages.predicted)
        chain = yield from sweeper.sweeps(chain, stages.predicted, recorded=recorded)
        # It starts afresh, because small classes that were lost for want of those pairs would be slow to return.
        sweeper = Sweeper(Setup(self.problem, maximise=False))
        chain = yield from fine_warm_up(sweeper, chain, stages.predicted, stages.settled)
        yield from sweeper.sweeps(chain, stages.end, recorded=stages.recorded(stages.settled, stages.end))

    def draws(self, chains: list[Chain]) -> Draws:
        """Given all the pairs."""
        count = self._stages.draws
        kept = [chain.keeping(slice(count, None)).draws for chain in chains]
        return build.described(self.problem, as_draws(kept, count))

    def predictions(self, fold: Fold, chain: Chain) -> Prediction:
        count = self._stages.draws
        without = self._without(fold)
        earlier = build.described(without, as_draws([chain.keeping(slice(count)).draws], count))
        later = self.draws([chain])
        layer, *ends = fold.cells
        held_out = [(part, np.transpose(ends)[layer == at]) for at, part in enumerate(without.relation.parts)]
        means = [summaries.expected_rates, *[summaries.expected_counts] * self.relation.has_counts]
        return Prediction(
            np.array([np.concatenate([mean(earlier, *own) for own in held_out]) for mean in means]),
            np.array([[mean(later, part) for part in self.relation.parts] for mean in means]),
        )


class FactorComponent(Component):
    """Its chain holds the position and the masses as `unknowns`, the variances and the step as `hyper`, and as its
    one record the sums of its predictions.
    """

    def __init__(self, relation: Relation, rank: int, stages: Stages) -> None:
        super().__init__("latent factors", relation, stages)
        self._rank = rank
        sweeps = stages.end - stages.settled
        is_small = relation.cells <= _SMALL
        stride = sweeps // _SMALL_TRAJECTORIES if is_small else min(round(sweeps / _TRAJECTORIES), _MOST_STRIDE)
        self._stride = int(np.clip(stride, 1, 4 * _MOST_STRIDE))
        self._turn = _ONE_AT_A_TIME if relation.cells <= 4 * _SMALL else nullcontext()

    def new_chain(self, fold: Fold, seed: np.random.SeedSequence) -> Chain:
        rng = np.random.Generator(np.random.SFC64(seed))
        state = hamiltonian.first_state(rng, LatentFactors(self._rest(fold), self._rank))
        empty = Chain.at(stream_of(rng), np.zeros(0, int), np.zeros(0))
        return _holding(empty, state)

    def advance(self, fold: Fold, chain: Chain) -> Iterator[Chain]:
        stages = self._stages
        without_fold = LatentFactors(self._rest(fold), self._rank)
        chain = yield from self._stage(without_fold, chain, stages.warmed_up)
        chain = yield from self._stage(without_fold, chain, stages.predicted, "held_out", tuple(fold.cells))
        with_fold = LatentFactors(self.relation, self._rank)
        chain = yield from self._stage(with_fold, chain, stages.settled)
        yield from self._stage(with_fold, chain, stages.end, "rates")

    def _stage(self, model: LatentFactors, chain: Chain, end: int, summed: str = "", cells: tuple = ()) -> Slices:
        """Trajectories up to sweep `end`. They adapt, unless their means at `cells` are `summed` under that name."""
        while chain.sweeps < end:
            rng = generator(chain.stream)
            hyper = chain.hyper[0]
            sums = dict(chain.draws)
            position, mass = np.split(chain.unknowns[0], 2)
            adaptation = 0 if summed else 0.5 / (1 + chain.sweeps / self._stride / 20) ** 0.5
            state = FactorState(position, mass, hyper[:-1], hyper[-1])
            with self._turn:
                state = hamiltonian.transition(rng, model, state, adaptation)
            sweeps = min(self._stride, end - chain.sweeps)
            if summed:
                sums[summed] = sums.get(summed, 0) + sweeps * model.means()[:, *cells]
            chain = replace(chain, sweeps=chain.sweeps + sweeps, stream=stream_of(rng), records=(sums,) if sums else ())
            chain = _holding(chain, state)
            yield chain
        return chain

    def predictions(self, fold: Fold, chain: Chain) -> Prediction:
        """A checkpoint of format 1 has sums without their first axes."""
        stages, sums = self._stages, chain.draws
        held_out = sums["held_out"] / (stages.predicted - stages.warmed_up)
        return Prediction(np.atleast_2d(held_out), np.array(sums["rates"] / (stages.end - stages.settled), ndmin=4))


def _holding(chain: Chain, state: FactorState) -> Chain:
    hyper = np.append(state.variances, state.step)
    unknowns = np.concatenate([state.position, state.mass])
    return replace(chain, hyper=hyper[None], unknowns=unknowns[None])
