"""An effect by Robins's g-formula: give the table's cases each value of the cause, and let what follows respond.

The cases live in two worlds, before and after the change. Both share every random number, so they differ by the
effect alone.
"""

import math

import numpy as np

from causal_ppl.evidence.observations import Observations
from causal_ppl.model.scores import Score
from causal_ppl.model.scores.interface import Mechanism, RowModel, spanned
from causal_ppl.model.scores.mixed_blanks import nearest
from causal_ppl.results.draws import Draws
from causal_ppl.results.effects.question import Question
from causal_ppl.results.graphs import between, closure

MOST_GRAPHS, MOST_REPEATS = 400, 10  # graphs that are used, and draws of the parameters for each
_LEAST_CASES = 4000  # where levels are drawn on the way, so that their luck adds little to the spread
_IMPUTATIONS, _FEWER, _LARGE = 200, 50, 50_000  # a table with more than `_LARGE` cells gets fewer


def effects(
    draws: Draws, table: Observations, score: Score, question: Question, rng: np.random.Generator
) -> np.ndarray:
    """One for each drawn graph. Those of neighbouring draws come from one graph among them."""
    total = math.prod(draws.shape)
    if table.constant[question.cause]:  # It never varied, so the data hold nothing on what it does.
        return np.full(total, np.nan)
    model, spots = score.row_model(table), draws.spots(MOST_GRAPHS)
    values, found, used = model.values, np.zeros(total), 0
    spacing = math.ceil(len(spots) / (_IMPUTATIONS if values.size <= _LARGE else _FEWER))
    for spot, share in zip(spots, np.array_split(found, len(spots)), strict=True):
        graph = draws.graph(spot)
        if not (path := between(closure(graph), question.cause, question.outcome)):
            continue
        unknowns = np.array([draws.hyper(name, spot) for name in score.hyperparameters])
        families = {node: _inputs(model, values, graph, node, question.cause) for node in path}
        if used % spacing == 0:
            values = model.imputed(rng, values, _widened(graph, families), unknowns, first=used == 0)
        used += 1
        worlds = Worlds(table, model, values, question, families, unknowns)
        share[:] = np.resize([worlds.difference(rng) for _ in range(min(len(share), MOST_REPEATS))], len(share))
    return found


def _widened(graph: np.ndarray, families: dict[int, np.ndarray]) -> np.ndarray:
    parents = graph.T.copy()
    for node, inputs in families.items():
        parents[node, inputs] = True
    return parents


def _inputs(model: RowModel, values: np.ndarray, graph: np.ndarray, node: int, cause: int) -> np.ndarray:
    """A node's parents. A discrete one also gets the cause and the cause's parents, as far as the rows allow.

    A level tells less than a measurement, so graphs often lack a real edge into such a node, and an interval that
    trusted them would be too narrow. Where the graph is right, these further inputs have no effect.
    """
    inputs = np.flatnonzero(graph[:, node])
    if len(model.points[node]):
        for further in (cause, *np.flatnonzero(graph[:, cause])):
            if model.well_determined(values, node, wider := np.union1d(inputs, further)):
                inputs = wider
    return inputs


class Worlds:
    """For one graph and one completed table. `families` are those on the way to the outcome, in causal order."""

    def __init__(
        self,
        table: Observations,
        model: RowModel,
        values: np.ndarray,
        question: Question,
        families: dict[int, np.ndarray],
        unknowns: np.ndarray,
    ) -> None:
        self._model, self._question, self._families = model, question, families
        self._mechanisms: dict[int, Mechanism] = {
            node: model.mechanism(values, node, parents, unknowns) for node, parents in families.items()
        }
        left_alone = ~table.intervened.any(axis=1)
        self._population = np.flatnonzero(left_alone if left_alone.any() else ~left_alone)
        draws_levels = any(len(model.points[node]) for node in families if node != question.outcome)
        self._copies = math.ceil(_LEAST_CASES / len(self._population)) if draws_levels else 1
        self._rows = np.tile(self._population, self._copies)
        self._start = {
            node: np.stack([values[np.ix_(self._rows, spanned(model.start, [node]))]] * 2)
            for node in {question.cause, *np.concatenate(list(families.values()))}
        }
        self._start[question.cause], self._steps = self._changed(table, self._start[question.cause][0])

    def _changed(self, table: Observations, recorded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cause's columns in the two worlds, and for each case how many units of the effect lie between them."""
        model, (cause, _, change, _), one_each = self._model, self._question, np.ones(len(recorded))
        points = model.points[cause]
        if change is not None:
            ends = np.array(change)
            both = points[ends] if len(points) else (ends[:, None] - model.centre[cause]) / model.spread[cause]
            return np.repeat(both[:, None], len(recorded), axis=1), one_each
        if not len(points):
            return np.stack([recorded, recorded + 1 / model.spread[cause]]), one_each
        # Each case moves up a level, or if it is at the top comes from the level below.
        lower = np.minimum(nearest(points, recorded), len(points) - 2)
        return np.stack([points[lower], points[lower + 1]]), np.diff(table.columns[cause].positions)[lower]

    def difference(self, rng: np.random.Generator) -> float:
        """Under one draw of the parameters, and of the population by the Bayesian bootstrap."""
        model, outcome, worth = self._model, self._question.outcome, self._question.worth
        columns = dict(self._start)
        for node, parents in self._families.items():
            inputs = np.concatenate([columns[parent] for parent in parents], axis=-1)
            columns[node] = self._mechanisms[node](rng, inputs, self._rows)
            if node != outcome and len(model.points[node]):
                passed = columns[node].cumsum(axis=-1)[..., :-1] <= rng.random((len(self._rows), 1))
                columns[node] = model.points[node][passed.sum(axis=-1)]
        before, after = columns[outcome] @ (model.spread[[outcome]] if worth is None else worth)
        weights = np.tile(rng.standard_exponential(len(self._population)), self._copies)
        return float(weights @ (after - before) / (weights @ self._steps))
