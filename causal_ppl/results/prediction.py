"""The log predictive density of held-out rows: the mean over graphs of the product of their families' densities."""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import repeat
from typing import Any

import numpy as np

from causal_ppl.data.table import held_out
from causal_ppl.data.table.held_out import Fitted, HeldOut
from causal_ppl.data.table.observations import CONTINUOUS, Observations
from causal_ppl.errors import InputError
from causal_ppl.model.scores import BDeu, BGe, Moments, Score
from causal_ppl.model.scores.bge.moments import Means
from causal_ppl.model.scores.bge.student import Student
from causal_ppl.results.view import View

MOST_GRAPHS = 200
_IMPUTATIONS = 10
Density = Callable[[int, tuple[int, ...]], np.ndarray]
"""From a node and its parents to each held-out row's log density, a continuous node's in standardised units."""


def log_predictive(result: View, new: Any) -> float:
    columns = result.need(result.columns, "predictions, which are for tables. If it is an older result, fit again")
    table = result.rows("A prediction") if result.means is None else None
    assert result.outline is not None
    scored = result.moments.rows > 0 if table is None and result.moments else ~result.outline.constant
    fitted = Fitted(result.names, columns, scored, result.intervened, result.batch, result.batch_labels)
    rows, draws = held_out.read(new, fitted), result.posterior
    graphs = [result.dag] if draws is None else [draws.graph(spot) for spot in draws.spots(MOST_GRAPHS)]
    if table is None:
        assert result.moments is not None and result.means is not None
        spread, densities = result.moments.spread, _from_moments(result, result.moments, result.means, rows, graphs)
    else:
        spread, densities = _from_rows(result, table, rows, graphs)

    counted, total = scored & ~rows.intervened, np.full(len(rows.cells), -np.inf)
    for graph, density in zip(graphs, densities, strict=True):
        logs = np.zeros(len(total))
        for node in np.flatnonzero(counted.any(axis=0)).tolist():
            logs += np.where(counted[:, node], density(node, _parents(graph, node)), 0)
        total = np.logaddexp(total, logs)
    if not np.isfinite(total).all():
        raise InputError("Some held-out rows leave a column unset that the fitted rows of their batch always set.")
    for node, column in enumerate(columns):  # Back to the units in which the rows were recorded.
        if scored[node] and not column.discrete:
            total -= counted[:, node] * (np.log(spread[node]) + rows.cells[:, node] * bool(column.transform))
    return float(total.mean() - math.log(len(graphs)))


def _parents(graph: np.ndarray, node: int) -> tuple[int, ...]:
    return tuple(np.flatnonzero(graph[:, node]).tolist())


def _unknowns(result: View, score: Score, statistics: Any) -> np.ndarray:
    """The posterior median. A method that has no such number gets the one that suits its graph best."""
    if (draws := result.posterior) is not None:
        return np.array([np.median((draws.scalars | draws.given)[name]) for name in score.hyperparameters])
    families = [(node, _parents(result.dag, node)) for node in range(len(result.names))]
    return max(
        score.quadrature()[0], key=lambda case: sum(score.at(case).family_score(statistics, *f) for f in families)
    )


def _from_moments(
    result: View, moments: Moments, means: Means, rows: HeldOut, graphs: list[np.ndarray]
) -> Iterator[Density]:
    (scale,) = _unknowns(result, result.score or BGe(), moments)
    values = (rows.cells - means.centre) / moments.spread * moments.scatter.any(axis=(0, 1))

    @cache
    def density(node: int, parents: tuple[int, ...]) -> np.ndarray:
        group, members = moments.group[node], [*parents, node]
        deviations = values[:, members] - means.values[group][:, members][rows.batch]
        factor = np.linalg.cholesky(moments.family(node, parents, scale))
        return Student.of(factor, moments.rows[node], deviations, means.counts[group, rows.batch]).log_density

    return repeat(density, len(graphs))


def _from_rows(
    result: View, table: Observations, rows: HeldOut, graphs: list[np.ndarray]
) -> tuple[np.ndarray, Iterator[Density]]:
    """Each node's spread, and a density for each graph. Blank cells are imputed afresh a few times on the way."""
    score = result.score or (BGe() if table.varying(CONTINUOUS) or table.batches is not None else BDeu())
    model, rng = score.row_model(table), np.random.default_rng(0)
    unknowns, new = _unknowns(result, score, model.statistics(model.values)), model.embedded(rows.cells)
    spacing = math.ceil(len(graphs) / _IMPUTATIONS) if model.blank.any() else len(graphs)

    def densities() -> Iterator[Density]:
        values = model.values
        for number, graph in enumerate(graphs):
            if number % spacing == 0:
                values = model.imputed(rng, values, graph.T, unknowns, first=number == 0)
                density = cache(partial(model.log_predictive, values, unknowns, new, rows.batch))
            yield density

    return model.spread, densities()
