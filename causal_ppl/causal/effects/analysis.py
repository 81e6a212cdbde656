"""From a question to the draws of its effect."""

import math
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from causal_ppl.causal.effects import g_formula, imputation
from causal_ppl.causal.effects.mechanisms import Mechanism, Response
from causal_ppl.causal.effects.plans import Plan, plans
from causal_ppl.causal.effects.question import ODDS, Question
from causal_ppl.causal.effects.sample import Formula, Rows, Sums
from causal_ppl.causal.effects.survey import surveyed
from causal_ppl.causal.effects.terms import Term
from causal_ppl.data.table.outline import secret
from causal_ppl.results.view import View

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
        self._links = (result.edges + result.edges.T)[question.cause]
        survey = surveyed(result, question)
        self._picked = survey.picked
        # Stored draws are weighted means of cases. Whoever could repeat the weights could solve for the cells.
        self._secret = b"" if self._table is None else secret(self._table)
        planned = plans(result, question, survey, self._rng(_PLANNING))
        self._parts = _shared_out(planned, self._samples(result, planned)) if planned else []
        self._chains: dict[tuple[int | None, bool], list[list[Mechanism]]] = {}

    def _rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.question.seed, *stream])

    def _samples(self, result: View, planned: list[Plan]) -> Sequence[Rows | Sums]:
        if self._table is None:
            assert result.moments is not None
            return [Sums(self._columns, result.moments, result.means, result.batches > 1)]
        own = [self.question.cause, *(node for plan in planned for node in plan.mediators), self.question.outcome]
        adjusted = [node for plan in planned for node in plan.adjusted]
        completed = imputation.completed(self._table, result.dag, own, adjusted, self._rng(_IMPUTING))
        return [Rows(self._table, columns) for columns in completed]

    def means(self, question: Question) -> np.ndarray:
        """[world, draw] as in `g_formula`. Both are 0 where the order of the columns rules an effect out."""
        form = question.level, question.change is not None
        if form not in self._chains:
            self._chains[form] = [self._chain(number, question) for number in range(len(self._parts))]
        found = np.zeros((2, self._size))
        population = np.flatnonzero(self._population())
        for number, (part, chain) in enumerate(zip(self._parts, self._chains[form], strict=True)):
            cases, rng = part.sample.cases.pick(population), self._rng(_SIMULATING, number, *self._secret)
            means = g_formula.means(chain, cases, question, self._columns[question.cause], rng)
            found[:, part.draws] = means.take(np.arange(len(part.draws)), axis=1, mode="wrap")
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
        formulas = [
            self._formula(plan, question, response, plan.mediators[:at]) for at, response in enumerate(responses)
        ]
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
        confounders = [node for node in plan.adjusted if self._links[node] > 0.5]
        return Formula(
            response=response,
            terms=terms,
            mediators=mediators,
            confounders=sorted(confounders, key=lambda node: -self._links[node]),
            may_bend=question.change is not None or self._curved,
            rows=rows,
            is_outcome=response.node == question.outcome,
        )


# Only a result's latest analysis is kept, since one holds imputed copies of the table.
_LATEST: WeakKeyDictionary[View, Analysis] = WeakKeyDictionary()


def effect(result: View, question: Question) -> np.ndarray:
    """One for each drawn graph."""
    asked = question._replace(ratio=None)
    if asked not in result.effects:
        result.effects[asked] = _means(result, asked)
    return _compared(result.effects[asked], question.ratio)


def _means(result: View, question: Question) -> np.ndarray:
    outline = result.need(result.outline, "record of its table, which effects need. Fit the table again")
    if outline.constant[list(question.nodes)].any():  # The data hold nothing on it.
        return np.full((2, len(result.weighed("effects").drawn)), np.nan)
    if result not in _LATEST or _LATEST[result].question != _shared(question):
        _LATEST[result] = Analysis(result, question)
    return _LATEST[result].means(question)


def _shared(question: Question) -> Question:
    return question._replace(change=None, level=None)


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
