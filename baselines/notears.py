"""NOTEARS (Zheng, Aragam, Ravikumar and Xing 2018), and our adaptation of it to relations."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array

from causal_ppl.baselines import factors
from causal_ppl.baselines.acyclicity import trace_exponential
from causal_ppl.baselines.inputs import refuse_options, relation_for
from causal_ppl.baselines.lbfgs import Minimum, Point, account, minimise
from causal_ppl.baselines.linear import LinearFit, least_squares
from causal_ppl.data.knowledge import Evidence, Knowledge, need_directed
from causal_ppl.data.relation.relation import Relation
from causal_ppl.results.build import from_estimate
from causal_ppl.results.result import Result

LIMIT = (500, "each of its many steps takes a matrix exponential")
_MOST_PENALTY = 1e16
_TABLE_TOLERANCE = 1e-8
# A logistic probability is never 0. At this h, the reverse of an observed edge has probability 0.01 at most.
_RELATION_TOLERANCE = 1e-4


def notears(
    evidence: Evidence,
    *,
    seed: int,
    l1: float | None = None,
    threshold: float | None = None,
    rank: int | None = None,
    ridge: float | None = None,
    forbidden: Any = None,
    tiers: Any = None,
) -> Result:
    """Minimise a loss subject to h(W) = tr exp(W∘W) - d = 0.

    On a table the loss is least squares plus `l1` (0.1) times |W|, and weights up to `threshold` (0.3) are cut.
    On a relation it is the log loss of a logistic model of the given `rank` (8), with a `ridge` (1).
    `details` holds the solver's "status" and "h_trace".
    """
    if isinstance(evidence, Relation):
        need_directed("notears", evidence)
        refuse_options("notears", "a relation", l1=l1, threshold=threshold)
        relation = relation_for("notears", evidence, LIMIT)
        rank = factors.RANK if rank is None else rank
        ridge = factors.RIDGE if ridge is None else ridge
        return _complete(relation, Knowledge.resolve(relation, forbidden=forbidden, tiers=tiers), rank, ridge, seed)
    refuse_options("notears", "a table", rank=rank, ridge=ridge)
    l1 = 0.1 if l1 is None else l1
    threshold = 0.3 if threshold is None else threshold
    fit = LinearFit.pose("notears", evidence, LIMIT, l1=l1, threshold=threshold, forbidden=forbidden, tiers=tiers)
    return fit.result(*_constrain(partial(fit.solve, on_table), np.zeros_like(fit.covariance), _TABLE_TOLERANCE))


def _constrain(solve: Callable[..., Minimum], x: np.ndarray, tolerance: float) -> tuple[list[Minimum], str]:
    """The augmented Lagrangian method: raise the penalty until a solve cuts h to a quarter, then the multiplier."""
    solves = []
    h = np.inf
    multiplier = 0.0
    penalty = 1.0
    while h > tolerance and penalty < _MOST_PENALTY:
        while (found := solve(x, multiplier, penalty)).h > h / 4 and (penalty := penalty * 10) < _MOST_PENALTY:
            pass
        solves.append(found)
        x = found.x
        h = found.h
        multiplier += penalty * h
    return solves, "converged" if h <= tolerance else "penalty limit"


def _lagrangian(w: Array, multiplier: Array, penalty: Array) -> tuple[Array, Array, Array]:
    """h, multiplier * h + penalty * h^2 / 2, and the latter's derivative in W∘W."""
    h, walks = trace_exponential(w**2)
    return h, h * (multiplier + penalty * h / 2), (multiplier + penalty * h) * walks


def on_table(w: Array, data: tuple[Array, Array, Array]) -> Point:
    covariance, multiplier, penalty = data
    return least_squares(w, covariance, *_lagrangian(w, multiplier, penalty))


def on_relation(x: Array, data: tuple[factors.Entries, Array, Array]) -> Point:
    """W is the completed relation: the known entries as observed, and the unknown ones at their probabilities."""
    entries, multiplier, penalty = data
    p = jax.nn.sigmoid(factors.logits(x, entries)) * entries.unknown
    h, value, pull = _lagrangian(p + entries.present, multiplier, penalty)
    slope = 2 * pull * p**2 * (1 - p)
    return factors.log_loss(x, entries, Point(value, slope, 2 * slope * (1 - p), h))


def _complete(relation: Relation, knowledge: Knowledge, rank: int, ridge: float, seed: int) -> Result:
    relation = knowledge.observe(relation)
    knowledge.layering(relation.present, "NOTEARS allows none. Use method mcmc or low_rank.")
    entries = factors.Entries.of(relation, ridge)
    solves, status = _constrain(
        lambda x, *coefficients: minimise(on_relation, (entries, *coefficients), x),
        factors.start(len(relation.names), rank, seed),
        _RELATION_TOLERANCE,
    )
    details, notices = account(solves, status)
    rates = factors.probabilities(solves[-1].x, entries)
    result = from_estimate(relation, rates, kind="probabilities", details=details | {"acyclic": True}, notices=notices)
    likely = int((result.edges > 0.5).sum(axis=None))
    if removed := likely - result.graph().number_of_edges():
        notices.append(f"To stay acyclic, graph() leaves out {removed} of the edges with a probability above 0.5.")
    return replace(result, settings={"rank": rank, "ridge": ridge}, notices=tuple(notices))
