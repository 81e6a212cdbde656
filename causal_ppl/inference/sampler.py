"""The default method: run the tuned kernels in rounds until the chains agree."""

from itertools import pairwise
from typing import Any, cast

import numpy as np

from causal_ppl.errors import InputError, whole, within_limit
from causal_ppl.evidence.knowledge import Evidence
from causal_ppl.evidence.relation import Relation
from causal_ppl.inference.chain import Chain, Record
from causal_ppl.inference.compiled import chain_keys
from causal_ppl.inference.driver import Driver
from causal_ppl.inference.relation_chain import RelationChain
from causal_ppl.inference.table_chain import TableChain
from causal_ppl.model.hardware import computing
from causal_ppl.model.priors import Prior
from causal_ppl.model.problem import Problem
from causal_ppl.model.scores import Score
from causal_ppl.results import build
from causal_ppl.results.diagnostics import Diagnosis, arviz
from causal_ppl.results.draws import Draws
from causal_ppl.results.result import Result

MOST_NODES, MOST_COLUMNS = 1_000_000, 1000
MOST_DRAW_BYTES = 2**31
TRAP_DEPTH = 2.0  # standard deviations of the log joint within a chain


def start_chains(problem: Problem, seed: int, count: int, *, maximise: bool) -> list[Chain]:
    kind = RelationChain if isinstance(problem.evidence, Relation) else TableChain
    with computing():
        return list(map(kind.factory(problem, maximise=maximise), chain_keys(seed, count)))


def _joined(first: Record, second: Record) -> Record:
    return (
        {name: np.concatenate([first[name], second[name]]) for name in first} if first and second else first or second
    )


def _as_draws(records: list[Record], most: int) -> Draws:
    """Up to `most` draws from each chain, evenly spaced and ending with its last."""
    lengths = [len(record["log_joint"]) for record in records]
    count = min(most, *lengths)
    picks = [np.arange(1, count + 1) * length // count - 1 for length in lengths]
    stacked = {name: np.stack([r[name][pick] for r, pick in zip(records, picks, strict=True)]) for name in records[0]}
    classes, graphs = stacked.pop("classes", None), stacked.pop("graphs", None)
    return Draws(stacked, classes, graphs)


class _Rounds:
    """Sampling in rounds that double in length."""

    def __init__(
        self, problem: Problem, chains: list[Chain], driver: Driver, draws: int | None, iterations: int | None
    ) -> None:
        self._problem, self._chains, self._driver = problem, chains, driver
        self._draws, self._iterations = draws or 0, iterations
        usual = chains[0].warm_up_length()
        self.warm_up = usual if iterations is None else int(np.clip(iterations // 2, 40, 8 * usual))
        self.done, self.diagnosis = 0, cast(Diagnosis | None, None)
        self._records = [Record() for _ in chains]
        self._restarts, self._unready = 0, False

    def run(self) -> None:
        self._warm(self._chains)
        limit = self._iterations or min(chain.step_limit() for chain in self._chains)
        size = len(self._problem.start)
        usual = 4000 if size <= 12 else 1000 if size <= 2000 else 100
        self._draws = self._draws or min(usual, self._iterations or max(100, limit // 3))
        (self._until_agreed if self._iterations is None else self._exactly)(limit)

    def _exactly(self, sweeps: int) -> None:
        """Spread the draws over all the sweeps, thinning them on the way, so that a stopped run has its full count."""
        draws = self._draws
        ends = [sweeps >> halvings for halvings in reversed(range(max(1, (sweeps // (8 * draws)).bit_length())))]
        self._sample(ends[0], draws)
        for start, end in pairwise(ends):
            if self._sample(end - start, draws - draws // 2):
                self._keep(np.r_[1 + draws % 2 : draws : 2, draws : 2 * draws - draws // 2])

    def _until_agreed(self, limit: int) -> None:
        """Keep the last two rounds, and end once they pass the checks."""
        draws = length = self._draws
        while self._sample(length, draws):
            self.diagnosis = build.diagnosed(self._problem, self.found())
            if self.diagnosis.converged or limit - self.done < max(draws, length):
                return
            if trapped := self._trapped():
                self._restarts += len(trapped)
                self._warm(trapped)
                self._records, limit = [Record() for _ in self._chains], limit - self.warm_up
            else:
                previous, length = length, min(2 * length, limit - self.done) // draws * draws
                # Keep the round just finished, thinned to the spacing of the next.
                self._keep(slice(-draws, None, round(length / previous)))

    def _keep(self, kept: slice | np.ndarray) -> None:
        self._records = [{name: values[kept] for name, values in record.items()} for record in self._records]

    def _warm(self, chains: list[Chain]) -> None:
        jobs = (chain.warm_up(self.warm_up) for chain in chains)
        self._driver.run(jobs, len(chains) * self.warm_up, meanwhile=arviz)  # Its import takes two seconds.

    def _sample(self, length: int, draws: int) -> bool:
        if self._driver.stopped:
            return False
        before = [chain.sweeps for chain in self._chains]
        self._driver.run((chain.run_for(length, draws) for chain in self._chains), len(before) * length)
        self.done += min(chain.sweeps - start for chain, start in zip(self._chains, before, strict=True))
        self._records = [
            _joined(record, chain.take()) for record, chain in zip(self._records, self._chains, strict=True)
        ]
        self.diagnosis = None
        return not self._driver.stopped

    def _trapped(self) -> list[Chain]:
        """Chains whose log joint, late in the last round, stays far below the best chain's."""
        late = np.array([record["log_joint"][-(self._draws // 2 + 1) :] for record in self._records])
        means = late.mean(axis=1)
        behind = means < means.max() - max(TRAP_DEPTH * np.median(late.std(axis=1)), 5)
        return [chain for chain, trapped in zip(self._chains, behind, strict=True) if trapped]

    def found(self) -> Draws:
        if not all(self._records):
            self._records, self._unready = [chain.snapshot() for chain in self._chains], True
        if self._driver.stopped:
            self.diagnosis = None
        return _as_draws(self._records, self._draws or 1)

    def notices(self) -> list[str]:
        said = ["A chain was still warming up, so each chain's one draw is only where it then stood."] * self._unready
        if self._restarts:
            said.append(
                f"A chain was trapped far below the others and started afresh (restarts: {self._restarts})."
                " The draws of all chains up to then were discarded."
            )
        return said


def _check_memory(evidence: Evidence, chains: int, draws: int) -> None:
    size = len(evidence.names)
    needed = chains * draws * (size if isinstance(evidence, Relation) else size * (size // 8 + 3))
    if needed > MOST_DRAW_BYTES:
        raise InputError(
            f"{chains} chains of {draws:,} draws over {size:,} nodes would take {needed / 2**30:.1f} GB, and the"
            f" limit is {MOST_DRAW_BYTES / 2**30:.0f}. Keep fewer draws; iterations sets how long the chains run."
        )


def mcmc(
    evidence: Evidence,
    *,
    seed: int,
    prior: Prior | None = None,
    score: Score | None = None,
    chains: int = 4,
    draws: int | None = None,
    iterations: int | None = None,
    forbidden: Any = None,
    required: Any = None,
    tiers: Any = None,
    classes: Any = None,
    max_seconds: float | None = None,
    progress: bool | None = None,
) -> Result:
    """The posterior over graphs and classes.

    draws: how many each chain keeps. By default 1,000; 4,000 up to 12 nodes, and down to 100 for large problems.
    iterations: sweeps for each chain after its warm-up. By default rounds double in length until the chains agree
        or reach a step limit that depends only on the problem's size, and the last two rounds are kept.
    """
    size = len(evidence.names)
    if isinstance(evidence, Relation):
        within_limit("mcmc", size, MOST_NODES, "every kept draw holds a class for each node")
    else:
        within_limit("mcmc", size, MOST_COLUMNS, "a sweep's cost and a draw's size grow with the square of the columns")
    chains = whole("chains", chains)
    draws = None if draws is None else whole("draws", draws)
    iterations = None if iterations is None else whole("iterations", iterations, draws or 1)
    _check_memory(evidence, chains, draws or 100)
    known = {"forbidden": forbidden, "required": required, "tiers": tiers, "classes": classes}
    problem = Problem.pose(evidence, search=False, prior=prior, score=score, **known)
    running = start_chains(problem, seed, chains, maximise=False)

    with Driver("mcmc", max_seconds=max_seconds, progress=progress) as driver:
        rounds = _Rounds(problem, running, driver, draws, iterations)
        try:
            rounds.run()
        except KeyboardInterrupt:
            if driver.stopped:  # The driver passes it on only while there is nothing to keep.
                raise
            driver.stopped = driver.INTERRUPTED
    found = rounds.found()
    settings = {"chains": chains, "draws": found.shape[1], "iterations": rounds.done, "warm_up": rounds.warm_up}
    return build.from_draws(
        problem,
        found,
        kind="posterior",
        settings=settings,
        diagnosis=rounds.diagnosis or build.diagnosed(problem, found),
        stopped=driver.stopped,
        notices=rounds.notices() + _leak_notice(problem, found),
    )


def _leak_notice(problem: Problem, draws: Draws) -> list[str]:
    if not isinstance(problem.evidence, Relation) or not build.described(problem, draws).ordered:
        return []
    assert draws.classes is not None
    source, target = problem.evidence.present.T
    against = [np.sum(draws.classes[spot][source] >= draws.classes[spot][target]) for spot in draws.spots(20)]
    share = np.mean(against) / max(len(source), 1)
    if share < 0.1:
        return []
    return [
        f"{share:.0%} of the observed edges lie inside a class or run against the order, where only the leak explains"
        " them. BlockPrior(ordered=False) (--unordered) may fit and predict better."
    ]
