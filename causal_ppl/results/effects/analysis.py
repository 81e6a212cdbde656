"""From a question to the draws of its effect."""

import math
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import chdtrc

from causal_ppl.errors import InputError
from causal_ppl.evidence.names import listing
from causal_ppl.evidence.observations import Observations
from causal_ppl.results.effects import g_formula, imputation
from causal_ppl.results.effects.mechanisms import Mechanism, Response
from causal_ppl.results.effects.plans import Columns, Plan, plans
from causal_ppl.results.effects.question import ODDS, Question
from causal_ppl.results.effects.sample import ROWS_PER_PREDICTOR, Formula, Rows, Sums
from causal_ppl.results.effects.subgroup import subgroup
from causal_ppl.results.effects.terms import Term
from causal_ppl.results.view import View

_GOES_WITH, _BALANCED = 0.01, 0.999  # p-values of a column's independence of the cause
_QUANTILES = 0.25, 0.5, 0.75
_LUCKY_DRAWS = 600  # of the coefficients, where levels are drawn on the way and so each draw needs many cases
_LEAST_CHANCE = 1e-12
_PLANNING, _IMPUTING, _FITTING, _SIMULATING = range(4)  # each has random numbers of its own


class _Part(NamedTuple):
    """Draws that share a plan and an imputation."""

    plan: Plan
    sample: Rows | Sums
    draws: np.ndarray


class Analysis:
    """All that the contrasts of one cause, outcome, subgroup and mediator share."""

    def __init__(self, result: View, question: Question) -> None:
        self.question = _shared(question)
        self._table, self._columns, self._curved = result.observations, result.typed_columns, result.curved
        self._size = len(result.weighed("effects").drawn)
        self._picked, columns, self._p_values = _looked_at(result, question)
        planned = plans(result, question, columns, self._rng(_PLANNING))
        self._parts = _shared_out(planned, self._samples(result, planned)) if planned else []
        self._chains: dict[tuple[int | None, bool], list[list[Mechanism]]] = {}

    def _rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.question.seed, *stream])

    def _samples(self, result: View, planned: list[Plan]) -> Sequence[Rows | Sums]:
        if self._table is None:
            assert result.moments is not None
            return [Sums(self._columns, result.moments, result.means, result.batched)]
        own = [self.question.cause, *(node for plan in planned for node in plan.mediators), self.question.outcome]
        adjusted = [node for plan in planned for node in plan.adjusted]
        completed = imputation.completed(self._table, result.dag, own, adjusted, self._rng(_IMPUTING))
        return [Rows(self._table, columns) for columns in completed]

    def draws(self, question: Question) -> np.ndarray:
        form = question.level, question.change is not None
        if form not in self._chains:
            self._chains[form] = [self._chain(number, question) for number in range(len(self._parts))]
        found = np.full(self._size, 0.0 if question.ratio is None else 1.0)
        population = np.flatnonzero(self._population())
        for number, (part, chain) in enumerate(zip(self._parts, self._chains[form], strict=True)):
            cases, rng = part.sample.cases.pick(population), self._rng(_SIMULATING, number)
            means = g_formula.means(chain, cases, question, self._columns[question.cause], rng)
            found[part.draws] = np.resize(_compared(means, question.ratio), len(part.draws))
        return found

    def _population(self) -> np.ndarray:
        """The rows over which the effect is averaged: those in which nothing was set, if there are any."""
        if self._table is None:
            return self._picked
        left_alone = self._picked & ~self._table.intervened.any(axis=1)
        return left_alone if left_alone.any() else self._picked

    def _chain(self, number: int, question: Question) -> list[Mechanism]:
        plan, sample, draws = self._parts[number]
        count = len(draws)
        if any(self._columns[node].discrete for node in plan.mediators):
            count = min(count, math.ceil(count * _LUCKY_DRAWS / self._size))
        responses = [*map(Response, plan.mediators), Response(question.outcome, question.level)]
        formulas = [self._formula(plan, question, response, plan.mediators[:at]) for at, response in enumerate(responses)]
        return [sample.mechanism(one, self._rng(_FITTING, number, at), count) for at, one in enumerate(formulas)]

    def _formula(self, plan: Plan, question: Question, response: Response, mediators: list[int]) -> Formula:
        cause = question.cause
        terms = [Term((node,)) for node in (cause, *mediators, *plan.adjusted)]
        if question.change is not None and self._columns[cause].discrete:
            terms.append(Term((cause,), bent=True))
        rows = self._picked if plan.in_subgroup else np.ones_like(self._picked)
        if self._table is not None:
            rows = rows & ~self._table.intervened[:, response.node]
            if question.where is not None:  # The imputations know of no subgroup, and would dilute its difference.
                rows &= ~np.isnan(self._table.cells[:, response.node])
        confounders = [node for node in plan.adjusted if self._p_values[node] < _GOES_WITH]
        return Formula(
            response=response,
            terms=terms,
            mediators=mediators,
            confounders=sorted(confounders, key=lambda node: self._p_values[node]),
            may_bend=question.change is not None or self._curved,
            rows=rows,
            is_outcome=response.node == question.outcome,
        )


# Only a result's latest analysis is kept, since one holds imputed copies of the table.
_LATEST: WeakKeyDictionary[View, Analysis] = WeakKeyDictionary()


def effect(result: View, question: Question) -> np.ndarray:
    """One for each drawn graph."""
    size = len(result.weighed("effects").drawn)
    columns, varying = result.typed_columns, _varying(result, question)
    if not varying[question.cause] or any(columns[node].unseen for node in question.nodes):
        return np.full(size, np.nan)  # The data hold nothing on it.
    if not varying[list(question.nodes)].all():
        return np.full(size, 0.0 if question.ratio is None else 1.0)
    if result not in _LATEST or _LATEST[result].question != _shared(question):
        _LATEST[result] = Analysis(result, question)
    return _LATEST[result].draws(question)


def _shared(question: Question) -> Question:
    return question._replace(change=None, level=None, ratio=None)


def _varying(result: View, question: Question) -> np.ndarray:
    if result.observations is None and result.moments is not None and question.where is None:
        return result.moments.scatter.diagonal(axis1=1, axis2=2).any(axis=0)
    return ~result.rows("This effect").constant


def _looked_at(result: View, question: Question) -> tuple[np.ndarray, Columns, np.ndarray]:
    """The rows that are asked about, what plans need of the columns, and each one's `_independence` of the cause."""
    varying, nothing = _varying(result, question), np.zeros(len(result.names), bool)
    if (table := result.observations) is None:
        assert result.moments is not None
        rows = result.moments.rows
        ever_set = (rows < rows.max()) & varying
        room = rows[question.outcome] / ROWS_PER_PREDICTOR
        return np.ones(1, bool), Columns(varying, ever_set, rows == 0, nothing, rows.max(), room), nothing + 1.0

    picked, read = np.ones(len(table.cells), bool), nothing
    if question.where is not None:
        picked, read = subgroup(result, table, question.where)
        _refuse_later(result, question, read)
    p_values = _independence(table, question.cause)
    by_design = table.intervened.all(axis=0) | (p_values > _BALANCED)
    outcomes = table.cells[picked & ~table.intervened[:, question.outcome], question.outcome]
    outcomes = outcomes[~np.isnan(outcomes)]
    telling = len(outcomes)
    if table.columns[question.outcome].discrete and telling:  # A rare event tells less than its rows suggest.
        telling = min(telling, 2 * (telling - np.bincount(outcomes.astype(int)).max()))
    spent = 0 if table.batches is None else table.batches.max()
    room = max(telling - spent, telling / 2) / ROWS_PER_PREDICTOR
    return picked, Columns(varying, table.intervened.any(axis=0), by_design, read, len(picked) - spent, room), p_values


def _refuse_later(result: View, question: Question, read: np.ndarray) -> None:
    later = result.precedes[question.cause] & ~result.precedes[:, question.cause]
    later |= np.isin(np.arange(len(later)), question.nodes[1:])
    if names := [result.names[node] for node in np.flatnonzero(later & read)]:
        raise InputError(
            f"where reads {listing(names)}, which the cause {result.names[question.cause]!r} may change, so it does"
            " not pick the same kind of case under each value of the cause. Pick by columns that come before the"
            " cause, and if these do, say so with tiers."
        )


def _independence(table: Observations, cause: int) -> np.ndarray:
    """[d] p-values of Pearson's test, with measurements cut at their quartiles."""

    def binned(node: int) -> np.ndarray:
        cells = table.cells[:, node]
        if table.columns[node].discrete or table.constant[node]:
            return cells
        return np.where(np.isnan(cells), np.nan, np.searchsorted(np.nanquantile(cells, _QUANTILES), cells))

    of_cause, found = binned(cause), np.full(len(table.names), 0.5)
    for node in np.flatnonzero(~table.constant):
        pairs = np.column_stack([of_cause, binned(node)])
        first, second = (np.unique(own, return_inverse=True)[1] for own in pairs[~np.isnan(pairs).any(axis=1)].T)
        if len(first) and (freedom := first.max() * second.max()):
            counts = np.zeros((first.max() + 1, second.max() + 1))
            np.add.at(counts, (first, second), 1)
            expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(first)
            found[node] = chdtrc(freedom, ((counts - expected) ** 2 / expected).sum())
    return found


def _shared_out(planned: list[Plan], samples: Sequence[Rows | Sums]) -> list[_Part]:
    """Each imputation serves as many draws, and as few plans as it can."""
    total, done, parts = sum(len(plan.draws) for plan in planned), 0, []
    for plan in planned:
        served_by = (done + np.arange(len(plan.draws))) * len(samples) // total
        parts += [_Part(plan, samples[at], plan.draws[served_by == at]) for at in np.unique(served_by)]
        done += len(plan.draws)
    return parts


def _compared(means: np.ndarray, ratio: str | None) -> np.ndarray:
    if ratio is None:
        return means[1] - means[0]
    chances = np.clip(means, _LEAST_CHANCE, 1 - _LEAST_CHANCE)
    before, after = chances / (1 - chances) if ratio == ODDS else chances
    return after / before
