"""An effect by Robins's g-formula: give the table's cases each value of the cause, and let what follows respond.

The cases live in two worlds, before and after the change. Both share every random number, so they differ by the
effect alone. For the part that runs through a mediator, the first world has the cause as it is after, and only that
mediator as it was before: Pearl's natural indirect effect.
"""

import math
from collections.abc import Sequence

import numpy as np

from causal_ppl.causal.effects.mechanisms import DRAWS, ESTIMATE, Cases, Logistic, Mechanism
from causal_ppl.causal.effects.question import Question
from causal_ppl.data.table.observations import Column

# All the cases meet the estimate. Only a sample meets every draw, and what it gets wrong at the estimate is put right.
_SAMPLE = 256
_LUCKY_CASES, _LUCKY_SAMPLE = 50_000, 2000  # where levels are drawn on the way, so that their luck adds little


def means(
    chain: Sequence[Mechanism], cases: Cases, question: Question, column: Column, rng: np.random.Generator
) -> np.ndarray:
    """[world, draw] the outcome's mean. `chain` has the mediators and then the outcome, and `column` is the cause."""
    size, sample_size = len(cases.batches), _SAMPLE
    steps = _steps(question, column, cases.columns[question.cause])
    if any(isinstance(mechanism, Logistic) for mechanism in chain[:-1]):
        cases = cases.pick(np.tile(np.arange(size), math.ceil(_LUCKY_CASES / size)))
        sample_size = _LUCKY_SAMPLE
    luck = rng.random((len(chain) - 1, len(cases.batches)))
    estimated = _outcomes(chain, cases, question, column, ESTIMATE, luck)[:, 0]

    count = min(sample_size, len(cases.batches))
    by_effect = np.argsort(estimated[1] - estimated[0], kind="stable")
    sample = by_effect[((np.arange(count) + 0.5) * len(by_effect) / count).astype(int)]
    drawn = _outcomes(chain, cases.pick(sample), question, column, DRAWS, luck[:, sample])
    weights = rng.standard_gamma(size / count, drawn.shape[1:])  # the Bayesian bootstrap
    found = np.einsum("wdc,dc->wd", drawn, weights) / weights.sum(axis=1)

    whole, part = estimated.mean(axis=1, keepdims=True), estimated[:, sample].mean(axis=1, keepdims=True)
    is_chance = isinstance(chain[-1], Logistic) and question.level is not None
    before, after = found * whole / part if is_chance else found + whole - part
    return np.array([before, before + (after - before) / steps])


def _outcomes(
    chain: Sequence[Mechanism], cases: Cases, question: Question, column: Column, which: slice, luck: np.ndarray
) -> np.ndarray:
    """[world, draw, case]"""

    def world(cause: np.ndarray, held: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
        columns = {**cases.columns, question.cause: cause, **held}
        for mechanism, own in zip(chain[:-1], luck, strict=True):
            if mechanism.node not in held:
                columns[mechanism.node] = mechanism.cells(columns, cases, which, own)
        return columns

    low, high = _changed(question, column, cases.columns[question.cause])
    before, after = world(low, {}), world(high, {})
    if question.through is not None:
        before = world(high, {question.through: before[question.through]})
    return np.array([chain[-1].mean(columns, cases, which) for columns in (before, after)])


def _changed(question: Question, column: Column, recorded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cause's cells in the two worlds."""
    if question.change is not None:
        return np.full(len(recorded), question.change[0]), np.full(len(recorded), question.change[1])
    # A discrete cause moves up a level, or if it is at the top comes from the level below.
    low = np.minimum(recorded, len(column.labels) - 2) if column.discrete else recorded
    return low, low + 1


def _steps(question: Question, column: Column, recorded: np.ndarray) -> float:
    """How many units of the effect lie between the two worlds."""
    if question.change is not None or not column.discrete:
        return 1
    return np.diff(column.positions)[_changed(question, column, recorded)[0].astype(int)].mean()
