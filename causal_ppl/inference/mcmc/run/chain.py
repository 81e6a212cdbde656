"""One chain as Python sees it: a value that a slice of sweeps turns into the next, and that can be saved."""

import time
from bisect import bisect_right
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import gammaln

from causal_ppl.inference.mcmc.initialisation.order_search import search_orders
from causal_ppl.inference.mcmc.kernel.blocks import OutOfRoom
from causal_ppl.inference.mcmc.kernel.replicas import Replicas
from causal_ppl.inference.mcmc.kernel.state import HYPERPARAMETERS, MOVES, ClassPrior, Temperature
from causal_ppl.inference.mcmc.kernel.sweeps import Ladder, Recording, Work, run_sweeps
from causal_ppl.inference.mcmc.run import budget
from causal_ppl.inference.mcmc.run.setup import Setup
from causal_ppl.model.priors import log_hyperprior

Record = dict[str, np.ndarray]  # draws of each recorded quantity, along the first axis
SLICE_SECONDS = 0.25
SPARE_CLASSES = 8  # A slice that needs more room than this is repeated with twice as much.
_MOST_SLICE = 2**16  # sweeps


@dataclass(frozen=True, eq=False)
class Chain:
    """All that a chain's future depends on. Every slice starts from a recount of it, so slicing changes nothing."""

    sweeps: int
    stream: np.ndarray  # the state of its random numbers
    classes: np.ndarray  # [rung, node]
    hyper: np.ndarray  # [rung, hyperparameter]
    parents: np.ndarray  # [rung, child, parent]; empty for a relation
    unknowns: np.ndarray  # [rung, unknown]
    was_hottest: np.ndarray  # this and the next two as in Ladder
    swap_chance: np.ndarray
    round_trips: np.ndarray
    acceptance: np.ndarray  # [move, 2] on rung 0
    records: tuple[Record, ...] = ()
    blanks: np.ndarray = field(default_factory=lambda: np.zeros(0))  # what it has imputed for a table's blank cells

    @classmethod
    def at(
        cls, stream: np.ndarray, classes: np.ndarray, hyper: np.ndarray, parents: np.ndarray, unknowns: np.ndarray
    ) -> "Chain":
        """A new chain of one rung."""
        return cls(0, stream, classes[None], hyper[None], parents[None], unknowns[None], *_no_counts(1))

    def with_rungs(self, count: int) -> "Chain":
        """With nothing counted yet. New rungs start as copies of the hottest."""
        rung = np.minimum(np.arange(count), len(self.classes) - 1)
        states = self.classes[rung], self.hyper[rung], self.parents[rung], self.unknowns[rung]
        return Chain(self.sweeps, self.stream, *states, *_no_counts(count), self.records, self.blanks)

    def replicas(self, room: int) -> Replicas:
        return Replicas.of(self.classes, self.hyper, self.parents, self.unknowns, room)

    @cached_property
    def draws(self) -> Record:
        return _joined(self.records)

    def keeping(self, kept: slice | np.ndarray) -> "Chain":
        return replace(self, records=({name: values[kept] for name, values in self.draws.items()},))


Slices = Generator[Chain, None, Chain]
"""Yields a chain after each slice, and returns it as it is at the end."""


def _joined(records: tuple[Record, ...]) -> Record:
    return {name: np.concatenate([record[name] for record in records]) for name in (records[0] if records else ())}


def _no_counts(rungs: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    return np.zeros(rungs, bool), np.zeros(rungs - 1), np.zeros(1, np.int64), np.zeros((len(MOVES), 2), np.int64)


def stream_of(rng: np.random.Generator) -> np.ndarray:
    return rng.bit_generator.state["state"]["state"]


def generator(stream: np.ndarray) -> np.random.Generator:
    bits = np.random.SFC64(0)
    bits.state = {"bit_generator": "SFC64", "state": {"state": stream}, "has_uint32": 0, "uinteger": 0}
    return np.random.Generator(bits)


class Sweeper:
    """Advances one chain. It holds scratch space and a pace, and neither has any effect on the draws."""

    def __init__(self, setup: Setup) -> None:
        self.problem, self.prior, self.schedule = setup.problem, setup.prior, setup.schedule
        self._evidence, self._spare, self._pace = setup.evidence(), SPARE_CLASSES, 1
        self._setup, self._period = setup, budget.redraw_period(setup.problem)
        self._scored: tuple[np.ndarray, Any] | None = None  # the blanks that `_evidence` holds, and their statistics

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
                if self._period:
                    chain = chain if chain.sweeps % self._period else self.redraw_blanks(chain)
                    until = min(last, (chain.sweeps // self._period + 1) * self._period)
                wanted = recorded[bisect_right(recorded, chain.sweeps) : bisect_right(recorded, until)]
                chain = self.sweep(chain, until, temperatures, wanted, prior or self.prior, self.schedule)[0]
            if len(chain.records) > earlier + 1:
                chain = replace(chain, records=(*chain.records[:earlier], _joined(chain.records[earlier:])))
            return chain

        return self._slices(chain, end, one_slice)

    def order_search(self, chain: Chain, first: int, end: int, rounds: int) -> Slices:
        """`rounds` of the search over orders, counted as the sweeps from `first` to `end`."""

        def one_slice(chain: Chain, last: int) -> Chain:
            rng, replicas = generator(chain.stream), chain.replicas(1)
            done, until = ((sweep - first) * rounds // (end - first) for sweep in (chain.sweeps, last))
            self._follow(chain)
            search_orders(rng, self._evidence, replicas, done, until, rounds)
            order, parents = replicas.blocks.classes[:1], replicas.graph.parents[:1]
            return replace(chain, sweeps=last, stream=stream_of(rng), classes=order, parents=parents)

        self._pace = 1
        return self._slices(chain, end, one_slice)

    def redraw_blanks(self, chain: Chain) -> Chain:
        rng, model, statistics = generator(chain.stream), self.problem.row_model, self._follow(chain)
        values = model.redraw(rng, model.completed(chain.blanks), statistics, chain.parents[0], chain.unknowns[0])
        return replace(chain, stream=stream_of(rng), blanks=values[model.blank])

    def _follow(self, chain: Chain) -> Any:
        """Score the table as this chain has completed it, and return its statistics. None without blanks."""
        if not self._period:
            return None
        if self._scored is None or self._scored[0] is not chain.blanks:
            model = self.problem.row_model
            self._scored = chain.blanks, model.statistics(model.completed(chain.blanks))
            self._evidence = self._setup.evidence(self._scored[1])
        return self._scored[1]

    def snapshot(self, chain: Chain) -> Record:
        """The present state as one draw."""
        last, still = chain.sweeps + 1, np.zeros_like(self.schedule)
        alone = replace(chain.with_rungs(1), records=())
        return self.sweep(alone, last, [Temperature()], range(last, last + 1), self.prior, still)[0].draws

    def _slices(self, chain: Chain, end: int, one_slice: Callable[[Chain, int], Chain]) -> Slices:
        while chain.sweeps < end:
            started, count = time.perf_counter(), min(self._pace, end - chain.sweeps)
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
        rungs, columns, draws = len(temperatures), chain.parents.shape[1], len(recorded)
        room = 1 if prior.sparse else int(chain.classes.max()) + 2 + self._spare
        rng, replicas = generator(chain.stream), chain.replicas(room)
        counts = chain.swap_chance.copy(), chain.was_hottest.copy(), chain.round_trips.copy()
        ladder = Ladder(np.array(temperatures, float), np.arange(rungs), np.zeros((rungs, 4)), *counts)
        recording = Recording(
            np.array(recorded, np.int64),
            np.zeros(draws),
            np.zeros((draws, len(HYPERPARAMETERS))),
            np.zeros((draws, chain.unknowns.shape[1])),
            np.zeros((draws, chain.classes.shape[1]), np.int16),
            np.zeros((draws, columns, -(-columns // 8)), np.uint8),
        )
        self._follow(chain)
        work = Work(prior, self._evidence, schedule, replicas, ladder, recording, chain.sweeps, end)
        try:
            run_sweeps(rng, work, *((None, self._evidence) if columns else (self._evidence, None)))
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
            was_hottest=ladder.was_hottest[ladder.replica],
            swap_chance=ladder.swap_chance,
            round_trips=ladder.round_trips,
            acceptance=chain.acceptance + replicas.acceptance[0],
            records=(*chain.records, self._named(recording)) if draws else chain.records,
            blanks=chain.blanks,
        )
        return after, replicas

    def _named(self, recording: Recording) -> Record:
        score = self.problem.score
        values = dict(zip(HYPERPARAMETERS, recording.hyper.T, strict=True))
        inferred = {name: values[name] for name, asked in zip(values, self.prior.inferred, strict=True) if asked}
        log_joint = recording.log_density + sum(log_hyperprior(*item) for item in inferred.items())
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
        if not self.prior.sparse:
            count = recording.classes.max(axis=1) + np.float64(1)
            record |= {
                "classes": recording.classes.astype(np.int8 if count.max() < 128 else np.int16),
                "n_classes": count,
            }
            if not self.prior.ordered:  # The kernel's classes carry one of K! orders, which mean nothing.
                log_joint += gammaln(count + 1)
        return record | inferred
