"""The plan of `robust` on a relation: many short chains of three models, stacked by how well they predict.

Long chains of a block model stay in separate modes of a large relation. The mean of many independent ones repeats.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from causal_ppl.data.relation.pair_codes import PRESENT, UNKNOWN
from causal_ppl.data.relation.relation import Relation
from causal_ppl.inference.mcmc.notices import leak_notice, stack_notices
from causal_ppl.inference.mcmc.run import budget
from causal_ppl.inference.mcmc.run.chain import Chain
from causal_ppl.inference.mcmc.run.plan import DONE, SAMPLING, Plan, Round, Run, acceptance_rates
from causal_ppl.inference.mcmc.run.rounds import as_draws
from causal_ppl.inference.mcmc.run.setup import Setup
from causal_ppl.inference.mcmc.run.sweeper import Sweeper
from causal_ppl.inference.robust.components import BlockComponent, Component, FactorComponent, Fold, Stages
from causal_ppl.model.priors import BlockPrior
from causal_ppl.model.problem import Problem
from causal_ppl.results import build, diagnostics, stack
from causal_ppl.results.result import Result
from causal_ppl.results.storage.plain import plain

FOLDS, CHAINS = 8, 16  # Each such set of chains splits the pairs into folds anew, so more of them steady the weights.
_CHAIN_SECONDS, _USUAL_CLASSES = 1.1, 30


def usual_iterations(problem: Problem) -> int:
    unordered = replace(problem, prior=BlockPrior(ordered=False))
    return int(np.clip(_CHAIN_SECONDS / budget.relation_sweep_seconds(unordered, _USUAL_CLASSES), 40, 300))


def _block_problems(problem: Problem) -> list[Problem]:
    """The problem as it was posed, and for a directed relation the same with the other choice of `ordered`."""
    if problem.relation.kind != "directed":
        return [problem]
    prior = problem.prior
    assert isinstance(prior, BlockPrior)
    beta = None if isinstance(prior.beta, Mapping) else prior.beta
    other = BlockPrior(alpha=prior.alpha, beta=beta, leak=0.0 if prior.ordered else None, ordered=not prior.ordered)
    return [problem, replace(problem, prior=other, shapes=None)]


def _folds(relation: Relation, rng: np.random.Generator) -> list[Fold]:
    """Each has its share of the present pairs, which may be few."""
    seen = relation.dense()
    known = rng.permutation(np.argwhere(relation.counted() & (seen != UNKNOWN)))
    known = known[np.argsort(seen[tuple(known.T)], kind="stable")]
    return [Fold(known[number::FOLDS], relation.hiding(known[number::FOLDS])) for number in range(FOLDS)]


def _fold_of(group: int) -> int:
    return group // CHAINS * FOLDS + group % FOLDS


class Stacking(Plan):
    """One round, whose chains come in groups of one for each part. The groups take the folds in turn."""

    method, one_by_one = "robust", True

    def __init__(self, problem: Problem, seed: int, chains: int, draws: int, iterations: int, rank: int) -> None:
        self.problem, self.seed, self.warm_up = problem, seed, iterations
        self._options = {"chains": chains, "draws": draws, "iterations": iterations, "rank": rank}
        self._stages = Stages.of(iterations, draws)
        rng = np.random.default_rng(seed)
        self._folds = [fold for _ in range(0, chains, CHAINS) for fold in _folds(problem.relation, rng)]
        self._blocks = [BlockComponent(own, self._stages) for own in _block_problems(problem)]
        self._parts: list[Component] = [*self._blocks, FactorComponent(problem.relation, rank, self._stages)]

    @property
    def options(self) -> dict[str, Any]:
        return self._options

    def _task(self, index: int) -> tuple[Component, Fold]:
        group, part = divmod(index, len(self._parts))
        return self._parts[part], self._folds[_fold_of(group)]

    def start(self) -> Run:
        seeds = np.random.SeedSequence(self.seed).spawn(self._options["chains"] * len(self._parts))
        tasks = map(self._task, range(len(seeds)))
        chains = [part.new_chain(fold, seed) for (part, fold), seed in zip(tasks, seeds, strict=True)]
        return Run(Round(SAMPLING, 0, 0, self._stages.end, self._stages.settled, self._stages.draws), chains)

    def advance(self, index: int, chain: Chain, current: Round) -> Iterator[Chain]:
        part, fold = self._task(index)
        return part.advance(fold, chain)

    def after(self, run: Run) -> Run:
        return Run(run.round._replace(phase=DONE), run.chains)

    def _ended(self, run: Run) -> list[list[Chain]]:
        """[part][group] the first groups, as far as all their chains have ended."""
        count = len(self._parts)
        running = (index for index, chain in enumerate(run.chains) if chain.sweeps < run.round.end)
        groups = next(running, len(run.chains)) // count
        return [run.chains[part : groups * count : count] for part in range(count)]

    def _summary(self, part: Component, chains: list[Chain]) -> stack.Candidate:
        present = [self.problem.relation.lookup(fold.pairs) == PRESENT for fold in self._folds]
        folds = list(map(_fold_of, range(len(chains))))
        found = (part.predictions(self._folds[fold], chain) for fold, chain in zip(folds, chains, strict=True))
        return stack.Candidate.of(found, folds, present)

    def result(self, run: Run, stopped: str | None, *, interim: bool = False) -> Result:
        ended = self._ended(run)
        if interim or not ended[0]:
            return self._unstacked(run, ended[0], stopped)
        parts = [self._summary(part, chains) for part, chains in zip(self._parts, ended, strict=True)]
        found = stack.Stack.of(parts)
        draws = self._blocks[0].draws(ended[0])
        names = [part.name for part in self._parts]
        diagnosis, unsteady = diagnostics.diagnose_stack(found, parts[0].gap, draws, self.problem.relation)
        weights = dict(zip(names, found.weights.tolist(), strict=True))
        details = {
            "weights": weights,
            "held_out": dict(zip(names, found.log_predictive.tolist(), strict=True)),
            "unsteady": unsteady,
        }
        return build.from_draws(
            self.problem,
            draws,
            kind="posterior",
            settings=self.options | {"chains": len(ended[0]), "folds": FOLDS},
            diagnosis=diagnosis,
            arrays={"edges": found.rates, "errors": found.errors},
            details=plain(details) | {"acceptance": acceptance_rates(ended[0])},
            stopped=stopped,
            notices=stack_notices(weights, diagnosis) + leak_notice(self.problem, draws),
        )

    def _unstacked(self, run: Run, ended: list[Chain], stopped: str | None) -> Result:
        """The first block model alone: its chains that have ended, or else its first as it stands."""
        if ended:
            draws = self._blocks[0].draws(ended)
        else:
            draws = as_draws([Sweeper(Setup(self.problem, maximise=False)).snapshot(run.chains[0])], 1)
        return build.from_draws(
            self.problem,
            draws,
            kind="posterior",
            settings=self.options | {"chains": draws.shape[0]},
            diagnosis=diagnostics.UNCOMPARED,
            stopped=stopped,
            notices=["The models had not yet been stacked, so these are the block model's answers alone."],
        )
