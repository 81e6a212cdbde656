"""Controls: what can be had without learning structure, and so what any method must beat."""

from dataclasses import replace

import numpy as np

from causal_ppl.baselines.inputs import DENSE, need_full_rank, relation_for, table_for
from causal_ppl.baselines.local_scores import PENALTY, GaussianBIC, ParentSet
from causal_ppl.data.knowledge import Evidence
from causal_ppl.data.relation.pair_codes import ABSENT, PRESENT, UNKNOWN
from causal_ppl.data.relation.relation import Relation
from causal_ppl.data.table.columns import standardised
from causal_ppl.data.table.table import Table
from causal_ppl.errors import InputError, whole, within_limit
from causal_ppl.regression.least_squares import LeastSquares
from causal_ppl.results.build import from_estimate
from causal_ppl.results.result import Result

_SORTING = (2_000, "it regresses every column on all earlier ones")
_LOW_RANK = (2_000, "each of its steps works on every pair")


def _guess(evidence: Evidence, pairs: np.ndarray) -> Result:
    matrix = np.zeros((len(evidence.names),) * 2)
    matrix[tuple(pairs.T)] = 1
    if isinstance(evidence, Relation) and not evidence.directed:
        matrix += matrix.T
    return from_estimate(evidence, matrix, kind="dag" if isinstance(evidence, Table) else "probabilities")


def empty(evidence: Evidence, *, seed: int) -> Result:
    """No edges, beyond those that a relation observes."""
    within_limit("empty", len(evidence.names), *DENSE)
    return _guess(evidence, np.zeros((0, 2), int))


def random(evidence: Evidence, *, seed: int, edges: int | None = None) -> Result:
    """A given number of `edges`, chosen uniformly.

    On a table they follow a random order, and there is one a node by default. On a relation they fall among the
    unknown pairs, by default at the rate of the known ones.
    """
    within_limit("random", len(evidence.names), *DENSE)
    rng = np.random.default_rng(seed)
    if isinstance(evidence, Relation):
        pairs = evidence.having(UNKNOWN)
        usual = round(_rate(evidence) * len(pairs))
    else:
        order = rng.permutation(np.flatnonzero(~evidence.constant))
        pairs = order[np.column_stack(np.triu_indices(len(order), 1))]
        usual = min(len(order), len(pairs))
    count = usual if edges is None else whole("edges", edges, 0)
    if count > len(pairs):
        raise InputError(f"edges must be at most {len(pairs):,}, the number of pairs that can take one, not {count:,}.")
    return replace(_guess(evidence, rng.choice(pairs, count, replace=False)), settings={"edges": count})


def sort_variance(evidence: Evidence, *, seed: int, penalty: float = PENALTY) -> Result:
    """Order the columns by rising variance, and choose each one's parents among the earlier ones by BIC."""
    table = table_for("sort_variance", evidence, _SORTING, continuous=True)
    return _regress_in_order(table, np.log(standardised(table.values)[1]), GaussianBIC(table, penalty), penalty, seed)


def sort_r2(evidence: Evidence, *, seed: int, penalty: float = PENALTY) -> Result:
    """The same as `sort_variance`, by each column's R² given all the others."""
    table = table_for("sort_r2", evidence, _SORTING, continuous=True)
    need_full_rank("sort_r2", table)
    local = GaussianBIC(table, penalty)
    # The precision's diagonal is 1 / (1 - R²).
    return _regress_in_order(table, np.log(np.linalg.inv(local.correlation).diagonal()), local, penalty, seed)


def _regress_in_order(table: Table, key: np.ndarray, local: GaussianBIC, penalty: float, seed: int) -> Result:
    # Neither rounding noise nor the order of the columns may break a tie.
    key = key.round(9)
    shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(~table.constant))
    order = shuffled[np.argsort(key[shuffled], kind="stable")].tolist()
    tied = len(order) > len(set(key[order]))
    weights = np.zeros(local.correlation.shape)
    spread = standardised(table.values)[1]
    for at, node in enumerate(order):
        parents = sorted(_stepwise(local, node, order[:at]))
        family = [*parents, node]
        slopes = LeastSquares.of_scatter(local.correlation[np.ix_(family, family)], 0).weights
        weights[parents, node] = slopes * spread[node] / spread[parents]
    notices = ["Some columns tie in the sorting, so the seed chose their order."] if tied else []
    result = from_estimate(table, weights != 0, kind="dag", weights=weights, notices=notices)
    return replace(result, settings={"penalty": penalty})


def _stepwise(local: GaussianBIC, node: int, candidates: list[int]) -> ParentSet:
    """Add the best parent while that helps, then drop the worst while that helps."""
    parents: ParentSet = frozenset()
    while rest := [other for other in candidates if other not in parents]:
        gains = local.gains(node, parents)[rest]
        if gains.max() <= 0:
            break
        parents |= {rest[gains.argmax()]}
    while True:
        best = max([parents, *(parents - {other} for other in parents)], key=lambda kept: local.score(node, kept))
        if best == parents:
            return parents
        parents = best


def _rate(relation: Relation) -> float:
    """The edge rate of the known pairs, with one more of each value."""
    return (relation.count(PRESENT) + 1) / (relation.count(PRESENT) + relation.count(ABSENT) + 2)


def degree(evidence: Evidence, *, seed: int) -> Result:
    """1 - exp(-out_i * in_j / rate), from each node's edge rate among its known pairs."""
    relation = relation_for("degree", evidence, DENSE)
    seen = relation.dense()
    rate = _rate(relation)
    # Each node has one more pair, at the overall rate.
    known = relation.where_possible(seen != UNKNOWN)
    out, into = (((seen == PRESENT).sum(axis) + rate) / (known.sum(axis) + 1) for axis in (1, 0))
    rates = relation.where_possible(-np.expm1(-np.outer(out, into) / rate))
    return from_estimate(relation, rates, kind="probabilities")


def low_rank(evidence: Evidence, *, seed: int, rank: int | None = None, ridge: float | None = None) -> Result:
    """Logistic matrix completion: the model of `notears` on a relation, without its constraint."""
    # The other controls should not wait for JAX to load.
    from causal_ppl.baselines import factors, lbfgs

    relation = relation_for("low_rank", evidence, _LOW_RANK)
    rank = factors.RANK if rank is None else rank
    ridge = factors.RIDGE if ridge is None else ridge
    entries = factors.Entries.of(relation, ridge)
    found = lbfgs.minimise(factors.log_loss, entries, factors.start(len(relation.names), rank, seed))
    details, notices = lbfgs.account([found], "converged")
    rates = factors.probabilities(found.x, entries)
    if not relation.directed:  # Each pair was fitted in both directions, against a ridge on two sets of factors.
        rates = (rates + rates.T) / 2
    result = from_estimate(
        relation, rates, kind="probabilities", details={"status": details["status"]}, notices=notices
    )
    return replace(result, settings={"rank": rank, "ridge": ridge})
