"""The default method: run the tuned kernels in rounds until the chains agree."""

from typing import Any

import jax
import numpy as np

from causal_ppl.errors import InputError, whole, within_limit
from causal_ppl.evidence.knowledge import Evidence
from causal_ppl.evidence.relation import Relation
from causal_ppl.inference.chain import Chain, Record
from causal_ppl.inference.compiled import chain_keys
from causal_ppl.inference.driver import Driver
from causal_ppl.inference.relation_chain import RelationChain
from causal_ppl.inference.table_chain import TableChain
from causal_ppl.model.priors import Prior
from causal_ppl.model.problem import Problem
from causal_ppl.model.scores import Score
from causal_ppl.results import build
from causal_ppl.results.draws import Draws
from causal_ppl.results.result import Result

MOST_NODES, MOST_COLUMNS = 1_000_000, 1000
MOST_DRAW_BYTES = 2**31


def start_chains(problem: Problem, seed: int, count: int, *, maximise: bool) -> list[Chain]:
    kind = RelationChain if isinstance(problem.evidence, Relation) else TableChain
    with jax.enable_x64(True):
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


def _check_memory(evidence: Evidence, chains: int, draws: int) -> None:
    size = len(evidence.names)
    needed = chains * draws * (size if isinstance(evidence, Relation) else size * (size // 8 + 3))
    if needed > MOST_DRAW_BYTES:
        raise InputError(
            f"{chains} chains of {draws:,} draws over {size:,} nodes would take {needed / 2**30:.1f} GB to keep, and the"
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

    draws: how many each chain keeps. By default 1,000; 4,000 up to 12 nodes, and down to 100 where sweeps are dear.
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
        warm_up = running[0].warm_up_length() if iterations is None else max(iterations // 2, 10)
        driver.run((chain.warm_up(warm_up) for chain in running), chains * warm_up)
        limit = iterations or min(chain.step_limit() for chain in running)
        draws = draws or min(4000 if size <= 12 else 1000, iterations or max(100, limit // 3))
        length = iterations or draws * max(1, min(running[0].first_round(), limit) // draws)
        done, earlier, found = 0, [Record() for _ in running], None
        while True:
            driver.run((chain.run_for(length, draws) for chain in running), chains * length)
            latest = [chain.take() for chain in running]
            if driver.stopped:
                break
            done += length
            try:
                found = _as_draws(list(map(_joined, earlier, latest)), draws)
                diagnosis = build.diagnosed(problem, found)
            except KeyboardInterrupt:
                driver.stopped = driver.INTERRUPTED
                break
            if diagnosis.converged or limit - done < max(draws, length // 2):
                break
            previous, length = length, min(2 * length, limit - done) // draws * draws
            # Thin the finished round to the spacing of the next.
            step = max(1, round(length / previous))
            earlier = [{name: values[::step] for name, values in record.items()} for record in latest]

    notices = []
    if driver.stopped:
        records = list(map(_joined, earlier, latest))
        if not all(records):
            notices.append("A chain was still warming up, so each chain's one draw is only where it then stood.")
            records = [chain.snapshot() for chain in running]
        found = _as_draws(records, draws)
        diagnosis, done = build.diagnosed(problem, found), max(0, min(chain.sweeps for chain in running) - warm_up)
    assert found is not None
    settings = {"chains": chains, "draws": found.shape[1], "iterations": done, "warm_up": warm_up}
    notices += _leak_notice(problem, found)
    return build.from_draws(
        problem,
        found,
        kind="posterior",
        settings=settings,
        diagnosis=diagnosis,
        stopped=driver.stopped,
        notices=notices,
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
