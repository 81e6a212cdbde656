"""`robust`, for when the model is wrong: bagging on a table, and stacking on a relation."""

from os import PathLike
from typing import Any

from causal_ppl.data.knowledge import Evidence
from causal_ppl.data.names import listing
from causal_ppl.data.relation.relation import Relation
from causal_ppl.data.table.table import Table
from causal_ppl.errors import InputError, whole, within_limit
from causal_ppl.inference.mcmc.run.checkpoint import saved_call
from causal_ppl.inference.mcmc.run.execution import execute
from causal_ppl.inference.mcmc.sampling import check_size
from causal_ppl.inference.robust.bagging import Bagging, usual_rows
from causal_ppl.inference.robust.stacking import CHAINS, Stacking, usual_iterations
from causal_ppl.model.latent_factors import RANK
from causal_ppl.model.priors import BlockPrior, Prior
from causal_ppl.model.problem import Problem
from causal_ppl.model.scores.interface import Score
from causal_ppl.results.result import Result

MOST_NODES = 2000
MOST_CELLS = 10**7  # of several relations


def can_stack(relation: Relation) -> bool:
    return len(relation.names) <= MOST_NODES and relation.cells <= MOST_CELLS


def robust(
    evidence: Evidence,
    *,
    seed: int,
    prior: Prior | None = None,
    score: Score | None = None,
    resamples: int | None = None,
    rows: int | None = None,
    rank: int | None = None,
    chains: int | None = None,
    draws: int | None = None,
    iterations: int | None = None,
    forbidden: Any = None,
    required: Any = None,
    tiers: Any = None,
    classes: Any = None,
    checkpoint: str | PathLike[str] | None = None,
    max_seconds: float | None = None,
    progress: bool | None = None,
) -> Result:
    """On a table, the posterior of `mcmc` averaged over `resamples` (50) tables drawn with replacement from the rows.

    rows: of each resample. By default N ** 0.75 of N rows, but no fewer than 500 and no more than N.
    chains, draws, iterations: for each resample, as in `mcmc`. By default 2 chains keep 100 draws, from as many
        sweeps as their warm-up has. In the result, one chain stands for each resample.

    On a relation of up to 2,000 nodes, a weighted mean of ordered classes, unordered classes and latent factors of
    the given `rank` (16). `details["weights"]` has the weights, which are learned on held-out pairs.

    chains, draws, iterations: for each of those models. By default chains are added 8 at a time until their mean
        repeats, up to 32, or 16 on a large relation. Each keeps up to 50 draws, from 40 to 300 sweeps with all pairs.

    The result's classes, laws and draws are those of the model that `prior` names. Without one, the classes are
    ordered if the data bear that out.
    """
    draws = None if draws is None else whole("draws", draws)
    iterations = None if iterations is None else whole("iterations", iterations, draws or 1)
    model = {"prior": prior, "score": score, "forbidden": forbidden, "required": required}
    model |= {"tiers": tiers, "classes": classes}
    if isinstance(evidence, Table):
        _refuse("a table", rank=rank)
        bagging = _bagging(evidence, seed, model, resamples, rows, chains, draws, iterations)
        return execute(bagging, checkpoint, max_seconds, progress)
    _refuse("a relation, which has no rows", resamples=resamples, rows=rows)
    chains = saved_call(checkpoint).get("chains") if chains is None else chains
    plan = _stacking(evidence, seed, model, rank, chains, draws, iterations)
    return execute(plan, checkpoint, max_seconds, progress)


def _refuse(evidence: str, **options: int | None) -> None:
    if given := [name for name, value in options.items() if value is not None]:
        raise InputError(f"On {evidence}, method 'robust' cannot honour {listing(given)}. Leave that out.")


def _bagging(
    table: Table,
    seed: int,
    model: dict[str, Any],
    resamples: int | None,
    rows: int | None,
    chains: int | None,
    draws: int | None,
    iterations: int | None,
) -> Bagging:
    resamples = 50 if resamples is None else whole("resamples", resamples, 2)
    chains = 2 if chains is None else whole("chains", chains)
    draws = draws or min(100, iterations or 100)
    rows = usual_rows(table) if rows is None else whole("rows", rows, min(10, len(table.cells)))
    if rows > len(table.cells):
        raise InputError(f"rows is {rows:,}, and a resample of more than the table's {len(table.cells):,} is too sure.")
    check_size("robust", table, resamples * chains, draws)
    return Bagging(
        Problem.pose(table, search=False, imputes=True, **model), seed, resamples, rows, chains, draws, iterations
    )


def _stacking(
    relation: Relation,
    seed: int,
    model: dict[str, Any],
    rank: int | None,
    chains: int | None,
    draws: int | None,
    iterations: int | None,
) -> Stacking:
    reason = "its latent factors work on every pair. Use method mcmc"
    within_limit("robust", len(relation.names), MOST_NODES, reason)
    if not can_stack(relation):
        raise InputError(f"Method 'robust' takes at most {MOST_CELLS:,} pairs over all the relations: {reason}.")
    prior = model["prior"]
    if relation.kind == "directed" and isinstance(prior, BlockPrior) and prior.ordered and prior.leak == 0:
        raise InputError(
            "Method 'robust' stacks models that allow cycles, so it cannot honour leak=0. Leave it out, or use mcmc."
        )
    problem = Problem.pose(relation, search=False, **model)
    chains = None if chains is None else whole("chains", chains)
    iterations = iterations or max(usual_iterations(problem), draws or 1)
    draws = draws or min(50, -(-iterations // 2))
    check_size("robust", relation, 4 * (chains or CHAINS), draws)
    rank = RANK if rank is None else whole("rank", rank)
    as_posed = prior is not None or (bool(problem.knowledge.labels) and problem.knowledge.order_known)
    return Stacking(problem, seed, chains, draws, iterations, rank, as_posed=as_posed)
