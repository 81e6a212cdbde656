"""The plan of `robust` on a relation: many short chains of several models, stacked by how well they predict.

Long chains of a block model stay in separate modes of a large relation. The mean of many independent ones repeats.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.stats import entropy

from causal_ppl.data.relation.pair_codes import PRESENT, UNKNOWN
from causal_ppl.data.relation.relation import Relation
from causal_ppl.inference.mcmc.notices import leak_notice, leaked_shares, stack_notices
from causal_ppl.inference.mcmc.run import budget
from causal_ppl.inference.mcmc.run.chain import Chain
from causal_ppl.inference.mcmc.run.plan import DONE, SAMPLING, Plan, Round, Run, acceptance_rates
from causal_ppl.inference.mcmc.run.rounds import as_draws
from causal_ppl.inference.mcmc.run.setup import Setup
from causal_ppl.inference.mcmc.run.sweeper import Sweeper
from causal_ppl.inference.robust import pair_terms
from causal_ppl.inference.robust.components import BlockComponent, Component, FactorComponent, Fold, Stages
from causal_ppl.model.priors import BlockPrior
from causal_ppl.model.problem import Problem
from causal_ppl.results import build, diagnostics
from causal_ppl.results.relations import counts
from causal_ppl.results.relations.stack import Candidate, Stack
from causal_ppl.results.result import Result
from causal_ppl.results.storage.plain import plain

FOLDS, CHAINS = 8, 16  # Each such set of chains splits the pairs into folds anew, so more of them steady the weights.
_LARGE = 100_000  # cells; above that a default run has at most one such set, and otherwise two
_CHAIN_SECONDS, _USUAL_CLASSES = 1.1, 30
# The data bear an order out if it predicts held-out pairs nearly as well as none, and most edges follow it.
_MOST_LAG, _NEGLIGIBLE_LAG = 2.0, 0.02  # standard errors; a share of what unordered classes gain over one rate for all
_MOST_BACKWARD, _MOST_INSIDE = 0.1, 0.5  # shares of the edges


def usual_iterations(problem: Problem) -> int:
    unordered = replace(problem, prior=BlockPrior(ordered=False))
    return int(np.clip(_CHAIN_SECONDS / budget.relation_sweep_seconds(unordered, _USUAL_CLASSES), 40, 300))


def _block_problems(problem: Problem, *, as_posed: bool) -> list[Problem]:
    """The problem as it was posed, and for a directed relation the same with the other choice of `ordered`.

    Several relations take long, so they are not tried in an order that too many of their edges would have to break.
    """
    relation = problem.relation
    if relation.kind != "directed":
        return [problem]
    prior = problem.prior
    assert isinstance(prior, BlockPrior)
    beta = None if isinstance(prior.beta, Mapping) else prior.beta
    other = BlockPrior(alpha=prior.alpha, beta=beta, leak=0.0 if prior.ordered else None, ordered=not prior.ordered)
    both = [problem, replace(problem, prior=other, shapes=None)]
    if relation.layers and not as_posed:
        edges = (relation.cube() >= PRESENT).sum(axis=0)
        return both[1:] if np.minimum(edges, edges.T).sum() / 2 > _MOST_BACKWARD * edges.sum() else both
    return both


def _folds(relation: Relation, rng: np.random.Generator) -> list[Fold]:
    """Each has its share of the present pairs, which may be few.

    Of several relations it has all that is known of a pair, in both directions. Otherwise what is held out of one cell
    would show in the predictions for the others, from which `pair_terms` learns.
    """
    seen = relation.cube().clip(max=PRESENT)
    is_known = relation.counted() & (seen != UNKNOWN)
    chosen = is_known.any(axis=0)
    if together := len(relation.parts) > 1 and relation.kind == "directed":
        chosen = np.triu(chosen | chosen.T)
    known = rng.permutation(np.argwhere(chosen))
    known = known[np.argsort(seen.max(axis=0)[tuple(known.T)], kind="stable")]
    folds = []
    for number in range(FOLDS):
        pairs = known[number::FOLDS]
        pairs = np.concatenate([pairs, pairs[:, ::-1]]) if together else pairs
        layer, at = np.nonzero(is_known[:, *pairs.T])
        folds.append(Fold(np.vstack([layer, pairs[at].T]), relation.hiding(pairs)))
    return folds


def _fold_of(group: int) -> int:
    return group // CHAINS * FOLDS + group % FOLDS


class Stacking(Plan):
    """Chains come in groups of one for each part, and the groups take the folds in turn.

    Unless their number is given, each round adds a group for every fold, until the stack has converged.
    """

    method, one_by_one = "robust", True

    def __init__(
        self, problem: Problem, seed: int, chains: int | None, draws: int, iterations: int, rank: int, *, as_posed: bool
    ) -> None:
        """The classes are those of the problem's own prior if it is `as_posed`, and otherwise the data choose."""
        self.problem, self.seed, self.warm_up = problem, seed, iterations
        self._options = {"chains": chains, "draws": draws, "iterations": iterations, "rank": rank}
        self._stages = stages = Stages.of(iterations, draws)
        self._as_posed = as_posed
        relation = problem.relation
        rng = np.random.default_rng(seed)
        self._first = chains or FOLDS
        self._most = chains or CHAINS * (1 if relation.cells > _LARGE else 2)
        self._last: tuple[int, Result] | None = None  # with its number of chains; the end of the run needs it again
        self._folds = [fold for _ in range(0, self._most, CHAINS) for fold in _folds(relation, rng)]
        self._blocks = [BlockComponent(own, stages) for own in _block_problems(problem, as_posed=as_posed)]
        self._parts: list[Component] = [*self._blocks, FactorComponent(relation, rank, stages)]
        if relation.has_counts:  # Whether there is an edge need not follow from how often.
            links = relation.presence()
            self._parts += [BlockComponent(replace(own.problem, evidence=links), stages) for own in self._blocks]
            self._parts.append(FactorComponent(links, rank, stages))

    @property
    def options(self) -> dict[str, Any]:
        return self._options

    def _task(self, index: int) -> tuple[Component, Fold]:
        group, part = divmod(index, len(self._parts))
        return self._parts[part], self._folds[_fold_of(group)]

    def _with_groups(self, chains: list[Chain], more: int) -> list[Chain]:
        seeds = np.random.SeedSequence(self.seed).spawn(len(chains) + more * len(self._parts))
        tasks = ((*self._task(index), seeds[index]) for index in range(len(chains), len(seeds)))
        return [*chains, *(part.new_chain(fold, seed) for part, fold, seed in tasks)]

    def start(self) -> Run:
        first = Round(SAMPLING, 0, 0, self._stages.end, self._stages.settled, self._stages.draws)
        return Run(first, self._with_groups([], self._first))

    def advance(self, index: int, chain: Chain, current: Round) -> Iterator[Chain]:
        part, fold = self._task(index)
        return part.advance(fold, chain)

    def after(self, run: Run) -> Run:
        if len(run.chains) < self._most * len(self._parts):
            self._last = len(run.chains), self.result(run, None)
            if not self._last[1].converged:
                return Run(run.round._replace(number=run.round.number + 1), self._with_groups(run.chains, FOLDS))
        return Run(run.round._replace(phase=DONE), run.chains)

    def _ended(self, run: Run) -> list[list[Chain]]:
        """[part][group] the first groups, as far as all their chains have ended."""
        count = len(self._parts)
        running = (index for index, chain in enumerate(run.chains) if chain.sweeps < run.round.end)
        groups = next(running, len(run.chains)) // count
        return [run.chains[part : groups * count : count] for part in range(count)]

    def _candidate(self, part: Component, chains: list[Chain]) -> Candidate:
        folds = list(map(_fold_of, range(len(chains))))
        found = (part.predictions(self._folds[fold], chain) for fold, chain in zip(folds, chains, strict=True))
        return Candidate.of(found, folds)

    def _shown(self, candidates: list[Candidate], chains: list[Chain], present: np.ndarray) -> int:
        """The block model whose classes the result has: the first, unless that has an order which the data deny."""
        if self._as_posed or len(self._blocks) == 1:
            return 0
        ordered, unordered = (np.log(own.chances(present)) for own in candidates[:2])
        lags = unordered - ordered
        gain = unordered.sum() + len(present) * entropy([present.sum() + 0.5, (~present).sum() + 0.5])
        is_worse = len(lags) > 1 and lags.sum() > max(_MOST_LAG * len(lags) ** 0.5 * lags.std(), _NEGLIGIBLE_LAG * gain)
        backward, inside = leaked_shares(self.problem.relation, self._blocks[0].draws(chains))
        return int(is_worse or backward > _MOST_BACKWARD * (1 - inside) or inside > _MOST_INSIDE)

    def result(self, run: Run, stopped: str | None, *, interim: bool = False) -> Result:
        ended = self._ended(run)
        if interim or not ended[0]:
            return self._unstacked(run, ended[0], stopped)
        if self._last is not None and self._last[0] == len(run.chains) and not stopped:
            return self._last[1]
        relation = self.problem.relation
        candidates = [self._candidate(part, chains) for part, chains in zip(self._parts, ended, strict=True)]
        folds = [self._folds[fold].cells for fold in dict.fromkeys(map(_fold_of, range(len(ended[0]))))]
        cells = tuple(np.hstack(folds))
        times = relation.cube()[cells]
        stack = Stack.of(candidates, times > 0, np.repeat(np.arange(len(folds)), [own.shape[1] for own in folds]))
        if len(relation.parts) > 1:
            stack = pair_terms.added(stack, relation, cells)
        shown = self._shown(candidates, ended[0], times > 0)
        block = self._blocks[shown]
        draws = block.draws(ended[shown])
        of_counts = [own for own, part in zip(candidates, self._parts, strict=True) if part.relation.has_counts]
        counted = counts.stacked(of_counts, cells[0], times, stack.rates) if of_counts else None
        count_errors = counted.errors if counted else None
        diagnosis, unsteady = diagnostics.diagnose_stack(stack, candidates[shown].gap, draws, relation, count_errors)

        names = [part.name for part in self._parts]
        weights = dict(zip(names, stack.weights.tolist(), strict=True))
        held_out = dict(zip(names, stack.log_predictive.tolist(), strict=True))
        details: dict[str, Any] = {"weights": weights, "held_out": held_out, "unsteady": unsteady}
        arrays = {"edges": stack.rates, "errors": stack.errors}
        if counted:
            arrays["counts"] = counted.expected
            details[counts.SIZE] = relation.by_layer(counted.sizes)
        return build.from_draws(
            block.problem,
            draws,
            kind="posterior",
            settings=self.options | {"chains": len(ended[0]), "folds": FOLDS},
            diagnosis=diagnosis,
            arrays={name: relation.by_layer(array) for name, array in arrays.items()},
            details=plain(details) | {"acceptance": acceptance_rates(ended[shown])},
            stopped=stopped,
            notices=stack_notices(weights, block.name, diagnosis) + leak_notice(block.problem, draws) * self._as_posed,
        )

    def _unstacked(self, run: Run, ended: list[Chain], stopped: str | None) -> Result:
        """The first block model alone: its chains that have ended, or else its first as it stands."""
        block = self._blocks[0]
        if ended:
            draws = block.draws(ended)
        else:
            draws = as_draws([Sweeper(Setup(block.problem, maximise=False)).snapshot(run.chains[0])], 1)
        return build.from_draws(
            block.problem,
            draws,
            kind="posterior",
            settings=self.options | {"chains": draws.shape[0]},
            diagnosis=diagnostics.UNCOMPARED,
            stopped=stopped,
            notices=["The models had not yet been stacked, so these are the block model's answers alone."],
        )
