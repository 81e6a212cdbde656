"""The least-squares regression of an outcome on a cause and covariates, for a sensitivity analysis."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from causal_ppl.causal.training_data import TrainingData
from causal_ppl.data.table import batches
from causal_ppl.data.table.observations import Observations
from causal_ppl.errors import UnavailableError
from causal_ppl.model.scores.bge.moments import Moments
from causal_ppl.regression.least_squares import LeastSquares

NEGLIGIBLE = 1e-10  # of a column's variance


class PartialRegression(NamedTuple):
    rows: int  # that the regression used
    blank_rows: int  # that it left out
    estimate: float
    error: float
    freedom: int
    strengths: Sequence[Sequence[float]]  # [covariate] its partial R² with the cause, and with the outcome


class _Scatter(NamedTuple):
    """Of some nodes, each of which spans one column or an indicator for each further level."""

    products: np.ndarray  # summed about the means, in the data's units
    owners: np.ndarray  # [column] its node
    rows: int
    blank_rows: int
    means: int  # that were taken out: one for each batch


def regress(table: TrainingData, cause: int, outcome: int, covariates: Sequence[int]) -> PartialRegression:
    nodes = [cause, outcome, *covariates]
    if table.moments is None:
        scatter = _of_rows(table.rows("A sensitivity analysis that was not asked for before saving"), nodes)
    else:
        scatter = _of_moments(table.moments, max(table.outline.batches, 1), nodes)
    lengths = np.sqrt(np.where(scatter.products.diagonal() > 0, scatter.products.diagonal(), 1))
    correlations = scatter.products / np.outer(lengths, lengths)

    def fit(node: int, given: Sequence[int]) -> LeastSquares:
        members = [*np.flatnonzero(np.isin(scatter.owners, given)), nodes.index(node)]
        return LeastSquares.of_scatter(correlations[np.ix_(members, members)], NEGLIGIBLE)

    def unexplained(node: int, given: Sequence[int]) -> float:
        return float(1 - fit(node, given).explained)

    def partial_r2(node: int, added: int, given: Sequence[int]) -> float:
        others = [other for other in given if other != added]
        return max(1 - unexplained(node, given) / unexplained(node, others), 0.0)

    regressors = [cause, *covariates]
    whole = fit(outcome, regressors)
    freedom = scatter.rows - scatter.means - whole.rank
    if freedom < 2 or fit(outcome, nodes).rank < fit(outcome, covariates).rank + 2:
        raise UnavailableError(
            f"The {scatter.rows:,} rows that have all these columns leave {table.names[cause]!r} or"
            f" {table.names[outcome]!r} no variation of its own, so there is nothing to probe. Unless it is constant,"
            " adjust for fewer columns."
        )
    unit = float(lengths[1] / lengths[0])
    error = math.sqrt(unexplained(outcome, regressors) / unexplained(cause, covariates) / freedom)
    strengths = [(partial_r2(cause, node, covariates), partial_r2(outcome, node, regressors)) for node in covariates]
    estimate = float(whole.weights[0])
    return PartialRegression(scatter.rows, scatter.blank_rows, unit * estimate, unit * error, freedom, strengths)


def _of_rows(table: Observations, nodes: list[int]) -> _Scatter:
    """On the rows in which none of these nodes is blank. The cause and the outcome come first."""
    whole = ~table.blank[:, nodes].any(axis=1)
    parts = [table.numbers()[whole][:, [node]] for node in nodes]
    if len(table.columns[nodes[0]].labels) == 2 and not table.columns[nodes[0]].numeric:
        parts[0] = table.cells[whole][:, nodes[:1]]
    for at, node in enumerate(nodes[2:], 2):
        if table.columns[node].discrete:
            parts[at] = parts[at] == np.unique(parts[at])[1:]
    batch = np.zeros(whole.sum(), int) if table.batches is None else pd.factorize(table.batches[whole])[0]
    values = np.hstack(parts)
    values = batches.centred(values, batch) if len(values) else values
    owners = np.repeat(nodes, [part.shape[1] for part in parts])
    return _Scatter(values.T @ values, owners, len(values), len(table.cells) - len(values), len(np.unique(batch)))


def _of_moments(moments: Moments, batches: int, nodes: list[int]) -> _Scatter:
    products = moments.scatter[0] * np.outer(moments.spread, moments.spread)
    return _Scatter(products[np.ix_(nodes, nodes)], np.array(nodes), int(moments.rows.max()) + batches - 1, 0, batches)
