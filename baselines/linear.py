"""What NOTEARS and DAGMA share on a table: least squares from the covariance, and the step from weights to a DAG."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from causal_ppl.baselines.inputs import Limit, table_for
from causal_ppl.baselines.lbfgs import Minimum, Objective, Point, account, minimise
from causal_ppl.data.knowledge import Evidence, Knowledge
from causal_ppl.data.names import listing
from causal_ppl.data.table.table import Table
from causal_ppl.errors import InputError, positive
from causal_ppl.graphs import dags
from causal_ppl.results.build import from_estimate
from causal_ppl.results.result import Result

_SPREADS = (1e-30, 1e30)  # A line search squares slopes that are themselves of the order of a variance.


def least_squares(w: Array, covariance: Array, h: Array, penalty: Array, pull: Array) -> Point:
    """|X - XW|^2 / 2n = tr((W - I)' S (W - I)) / 2, plus a `penalty` whose derivative in W∘W is `pull`."""
    residual = w - jnp.eye(len(w))
    slope = covariance @ residual
    curvature = jnp.diag(covariance)[:, None] + 2 * pull
    return Point((residual * slope).sum() / 2 + penalty, slope + 2 * pull * w, curvature, h)


@dataclass(frozen=True, eq=False)
class LinearFit:
    """A continuous table, with the checked options of a search for its weights."""

    table: Table
    knowledge: Knowledge
    covariance: np.ndarray
    l1: float
    threshold: float

    @classmethod
    def pose(
        cls, method: str, evidence: Evidence, limit: Limit, *, l1: float, threshold: float, **knowledge: Any
    ) -> "LinearFit":
        table = table_for(method, evidence, limit, continuous=True)
        spread = np.ptp(table.values, axis=0)
        if (extreme := ~table.constant & ((spread < _SPREADS[0]) | (spread > _SPREADS[1]))).any():
            names = listing(table.names[i] for i in np.flatnonzero(extreme))
            raise InputError(f"Method {method!r} works in the data's units, and those of {names} are extreme. Rescale.")
        # A constant column's weights never move; a unit variance only keeps its curvature above zero.
        covariance = np.cov(table.values, rowvar=False, bias=True) + np.diag(table.constant)
        known = Knowledge.resolve(table, **knowledge)
        return cls(table, known, covariance, positive("l1", l1, zero=True), positive("threshold", threshold, zero=True))

    def solve(self, objective: Objective, start: np.ndarray, *coefficients: float) -> Minimum:
        data = (self.covariance, *coefficients)
        return minimise(objective, data, start, l1=self.l1, allowed=self.knowledge.allowed())

    def result(self, solves: Sequence[Minimum], status: str) -> Result:
        """The DAG of the last solve's large weights."""
        weights = solves[-1].x
        wanted = np.abs(weights) > self.threshold
        dag = dags.greedy_dag(np.abs(weights), wanted)
        details, notices = account(solves, status)
        details["removed"] = [[self.table.names[i] for i in edge] for edge in np.argwhere(wanted & ~dag)]
        if removed := [f"{source} -> {target}" for source, target in details["removed"]]:
            notices.append(f"To leave the graph acyclic, its weakest edges on cycles were removed: {listing(removed)}.")
        if not weights.any() and self.l1 > np.diag(self.covariance)[~self.table.constant].max(initial=0):
            notices.append(f"In these units no edge can outweigh l1={self.l1:g}. Rescale the columns, or lower l1.")
        result = from_estimate(
            self.table,
            dag,
            kind="dag",
            knowledge=self.knowledge,
            weights=np.where(dag, weights, 0),
            details=details,
            notices=notices,
        )
        return replace(result, settings={"l1": self.l1, "threshold": self.threshold})
