"""Advancing a chain by calls of the kernel, a slice at a time."""

import time
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from scipy.special import gammaln

from causal_ppl.inference.mcmc.initialisation.order_search import search_orders
from causal_ppl.inference.mcmc.kernel.blocks import OutOfRoom
from causal_ppl.inference.mcmc.kernel.moves.partitions import Partitions
from causal_ppl.inference.mcmc.kernel.replicas import Replicas
from causal_ppl.inference.mcmc.kernel.state import (
    DISPERSION,
    HYPERPARAMETERS,
    LEAK,
    MOVES,
    PARTITIONS,
    ClassPrior,
    ListedPairs,
    ScoredTable,
    Temperature,
)
from causal_ppl.inference.mcmc.kernel.sweeps import TERMS, Ladder, Recording, SweepArguments, run_sweeps
from causal_ppl.inference.mcmc.run import budget, surrogate
from causal_ppl.inference.mcmc.run.chain import Chain, Samples, Slices, generator, joined, stream_of
from causal_ppl.inference.mcmc.run.setup import Setup
from causal_ppl.model.priors import log_hyperprior
from causal_ppl.model.scores.interface import NO_EQUATIONS, BoundScore

SLICE_SECONDS = 0.25
SPARE_CLASSES = 8  # A slice that needs more room than this is repeated with twice as much.
_MOST_SLICE = 2**16  # sweeps
_ALL_REORDERED = 25  # columns; of more, only the children of hidden causes are
# New causes of pairs would patch up a wrong order, and hold it. The surrogate is of the problem's own prior.
_IN_WARM_UP = ~np.isin(MOVES, ("hidden_pair", "partitions"))


class Sweeper:
    """Advances one chain. It holds scratch space and a pace, and neither has any effect on the draws."""

    def __init__(self, setup: Setup, pace: int = 1) -> None:
        self.problem, self.prior, self.schedule = setup.problem, setup.prior, setup.schedule
        self._evidence, self._causes = setup.evidence()
        self._spare = SPARE_CLASSES
        self._pace = pace  # the sweeps of the next slice
        self.setup = setup
        self.revisits: Sequence[int] = ()  # as in SweepArguments
        self.period = budget.redraw_period(setup.problem)
        self._given: tuple[np.ndarray, BoundScore] | None = None  # the latent state that `_evidence` scores
        self._hot: tuple[np.ndarray, ListedPairs | ScoredTable] | None = None  # the same for the hotter rungs

    def keep_to(self, setup: Setup) -> None:
        """From now on, sweep under another setup of the same problem."""
        self.setup, self.schedule = setup, setup.schedule
        self._hot = None
        self._evidence, self._causes = setup.evidence(self._given[1] if self._given else None)

    def sweeps(
        self,
        chain: Chain,
        end: int,
        temperatures: Sequence[Temperature] = (Temperature(),),
        recorded: range = range(0),
        prior: ClassPrior | None = None,
    ) -> Slices:
        """The chain after each slice, up to sweep `end`, with a draw after each of the `recorded` sweeps."""

        def one_slice(chain: Chain, last: int) -> Chain:
            earlier = len(chain.records)
            while chain.sweeps < last:
                until = last
                if self.period:
                    chain = chain if chain.sweeps % self.period else self._redraw_latent(chain)
                    until = min(last, (chain.sweeps // self.period + 1) * self.period)
                wanted = recorded[bisect_right(recorded, chain.sweeps) : bisect_right(recorded, until)]
                chain = self.sweep(chain, until, temperatures, wanted, prior or self.prior, self.schedule)[0]
            if len(chain.records) > earlier + 1:
                chain = replace(chain, records=(*chain.records[:earlier], joined(chain.records[earlier:])))
            return chain

        return self._slices(chain, end, one_slice)

    def order_search(self, chain: Chain, first: int, end: int, rounds: int) -> Slices:
        """`rounds` of the search over orders, counted as the sweeps from `first` to `end`."""

        def one_slice(chain: Chain, last: int) -> Chain:
            done, until = ((sweep - first) * rounds // (end - first) for sweep in (chain.sweeps, last))
            return replace(self._searched(chain, done, until, rounds), sweeps=last)

        self._pace = 1
        return self._slices(chain, end, one_slice)

    def aside(self, chain: Chain, sweeps: int, prior: ClassPrior) -> Chain:
        """After sweeps that do not count, and that are all its records.

        With none, it only draws its hidden causes, and then equations that suit its graph.
        """
        recorded = range(chain.sweeps + 1, chain.sweeps + max(sweeps, 1) + 1)
        schedule = self.schedule * (sweeps > 0)
        after = self.sweep(replace(chain, records=()), recorded[-1], [Temperature()], recorded, prior, schedule)[0]
        return replace(after, sweeps=chain.sweeps)

    def reordered(self, chain: Chain) -> Chain:
        """After a short search over orders, straight after `aside`, with the causes that it drew as parents of all."""
        assert isinstance(self._evidence, ScoredTable)
        has_causes = self._evidence.scorer.hidden
        children = chain.draws["children"][-1]
        has_causes[:] = np.outer(self.problem.hidden.eligible, children.any(axis=1))
        size = len(has_causes)
        if size <= _ALL_REORDERED:
            chain = self._searched(chain, 0, 2 * size, 2 * size)
        else:
            for child in np.flatnonzero(children.any(axis=0))[:_ALL_REORDERED].tolist():
                chain = self._searched(chain, child, child + 1, size)
        has_causes[:] = False
        return chain

    def _searched(self, chain: Chain, done: int, until: int, rounds: int) -> Chain:
        rng = generator(chain.stream)
        replicas = chain.replicas(1)
        search_orders(rng, self._evidence_for(chain), replicas, done, until, rounds)
        order, parents = replicas.blocks.classes[:1], replicas.graph.parents[:1]
        return replace(chain, stream=stream_of(rng), classes=order, parents=parents)

    def equations(self, chain: Chain) -> np.ndarray:
        """A copy of the chain's, at their full size."""
        assert self._causes is not None
        return self._causes.at(chain.equations).equations

    def _redraw_latent(self, chain: Chain) -> Chain:
        rng = generator(chain.stream)
        latent = self.score(chain).redraw_latent(rng, chain.parents[0], chain.unknowns[0], chain.equations)
        return replace(chain, stream=stream_of(rng), latent=latent)

    def score(self, chain: Chain) -> BoundScore:
        """Given the chain's latent state."""
        latent = chain.latent
        if self._given is None or not np.array_equal(self._given[0], latent):
            self._given = latent, self.problem.bound_score.given(latent)
            self._evidence, self._causes = self.setup.evidence(self._given[1])
        return self._given[1]

    def _evidence_for(self, chain: Chain) -> ListedPairs | ScoredTable:
        if chain.latent.size:
            self.score(chain)
        return self._evidence

    def _hot_evidence_for(self, chain: Chain) -> ListedPairs | ScoredTable:
        if self._hot is None or not np.array_equal(self._hot[0], chain.frozen):
            self._hot = chain.frozen, self.setup.evidence(self.problem.bound_score.given(chain.frozen))[0]
        return self._hot[1]

    def snapshot(self, chain: Chain) -> Samples:
        """The present state as one draw."""
        return self.aside(chain.with_rungs(1), 0, self.prior).draws

    def _slices(self, chain: Chain, end: int, one_slice: Callable[[Chain, int], Chain]) -> Slices:
        while chain.sweeps < end:
            started = time.perf_counter()
            count = min(self._pace, end - chain.sweeps)
            chain = one_slice(chain, chain.sweeps + count)
            possible = count * SLICE_SECONDS / (time.perf_counter() - started)
            self._pace = int(np.clip(possible, 1, min(16 * self._pace, _MOST_SLICE)))
            yield chain
        return chain

    def sweep(
        self,
        chain: Chain,
        end: int,
        temperatures: Sequence[Temperature],
        recorded: range,
        prior: ClassPrior,
        schedule: np.ndarray,
    ) -> tuple[Chain, Replicas]:
        """One call of the kernel: the chain at sweep `end`, and the counts and scores that were kept on the way."""
        rungs = len(temperatures)
        columns = chain.parents.shape[1]
        draws = len(recorded)
        evidence = self._evidence_for(chain)
        has_two_tables = rungs > 1 and chain.frozen.size > 0
        hot_evidence = self._hot_evidence_for(chain) if has_two_tables else evidence
        causes = self._causes and self._causes.at(chain.equations)
        most = self.problem.hidden.most
        if prior is not self.prior:
            schedule = schedule * _IN_WARM_UP
        held = chain.partitions
        if schedule[PARTITIONS] and not held.size:
            held = np.tile(np.append(chain.classes[0], 0), (surrogate.RUNGS, 1))
        partitions = Partitions(held[:, :-1].copy(), held[:, -1].astype(bool), surrogate.powers(columns))
        room = 1 if prior.sparse else int(chain.classes.max()) + 2 + self._spare
        rng = generator(chain.stream)
        replicas = chain.replicas(room, self.setup.layers, self.setup.activity)
        counts = chain.swap_chance.copy(), chain.was_hottest.copy(), chain.round_trips.copy()
        ladder = Ladder(np.array(temperatures, float), np.arange(rungs), np.zeros((rungs, TERMS)), *counts)
        recording = Recording(
            np.array(recorded, np.int64),
            np.zeros(draws),
            np.zeros((draws, chain.hyper.shape[1])),
            np.zeros((draws, chain.unknowns.shape[1])),
            np.zeros((draws, chain.classes.shape[1]), np.int16),
            np.zeros((draws, columns, -(-columns // 8)), np.uint8),
            np.zeros((draws, most, columns), np.uint8),
            np.zeros((draws, most, len(causes.equations) if causes else 0), np.float32),
        )
        work = SweepArguments(
            prior,
            evidence,
            hot_evidence,
            has_two_tables,
            schedule,
            np.array(self.revisits, np.int64),
            replicas,
            ladder,
            partitions,
            recording,
            chain.sweeps,
            end,
        )
        try:
            run_sweeps(rng, work, None if columns else evidence, evidence if columns else None, causes)
        except OutOfRoom:
            self._spare *= 2
            return self.sweep(chain, end, temperatures, recorded, prior, schedule)
        after = Chain(
            sweeps=end,
            stream=stream_of(rng),
            classes=replicas.blocks.classes[ladder.replica],
            hyper=replicas.blocks.hyper[ladder.replica],
            parents=replicas.graph.parents[ladder.replica],
            unknowns=replicas.graph.unknowns[ladder.replica],
            latent=chain.latent,
            was_hottest=ladder.was_hottest[ladder.replica],
            swap_chance=ladder.swap_chance,
            round_trips=ladder.round_trips,
            acceptance=chain.acceptance + replicas.acceptance[0],
            records=(*chain.records, self._named(recording)) if draws else chain.records,
            equations=causes.equations if causes and causes.present[0] else NO_EQUATIONS,
            frozen=chain.frozen,
            partitions=np.column_stack([partitions.classes, partitions.is_fresh]),
        )
        return after, replicas

    def _named(self, recording: Recording) -> Samples:
        score = self.problem.score
        hyper = recording.hyper.T
        values = [*hyper[:LEAK, None], hyper[LEAK : LEAK + self.problem.layer_count]]  # each as [layer, draw]
        drawn = dict(compress(zip(HYPERPARAMETERS, values, strict=True), self.prior.inferred))
        if self.problem.activity is not None:
            drawn["dispersion"] = hyper[[DISPERSION]]
        log_joint = recording.log_density + sum(log_hyperprior(*item).sum(axis=0) for item in drawn.items())
        inferred = {name: own.mean(axis=0) for name, own in drawn.items()}
        record = {"log_joint": log_joint}
        if score is not None:
            log_joint += score.log_prior(recording.unknowns)
            record |= {
                "graphs": recording.graphs,
                "n_edges": np.bitwise_count(recording.graphs).sum(axis=(1, 2), dtype=int),
            }
            inferred |= {
                name: recording.unknowns[:, i]
                for i, (name, given) in enumerate(score.hyperparameters.items())
                if given is None
            }
        if self.problem.hidden.most:
            record |= {
                "children": recording.children.view(bool),
                "covariances": recording.covariances,
                "n_hidden": recording.children.any(axis=2).sum(axis=1),
            }
        if not self.prior.sparse:
            count = recording.classes.max(axis=1) + np.float64(1)
            record |= {
                "classes": recording.classes.astype(np.int8 if count.max() < 128 else np.int16),
                "n_classes": count,
            }
            if not self.prior.ordered:  # The kernel's classes carry one of K! orders, which mean nothing.
                log_joint += gammaln(count + 1)
        return record | inferred
