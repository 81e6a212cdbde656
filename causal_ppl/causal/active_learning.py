"""Which of a relation's unknown pairs to look at next.

A look settles its own pair, and moves every pair that varies with it over the posterior. With C the covariance of the
unknown edges, a look at j lowers their expected squared error by the sum over i of C[i, j]² / C[j, j]. For one look
that is exact. Later looks of a batch condition C on the earlier ones as if the edges were jointly Gaussian.
"""

from collections.abc import Callable

import numpy as np

from causal_ppl.data.relation.pair_codes import UNKNOWN
from causal_ppl.data.relation.relation import Relation
from causal_ppl.errors import InputError, UnavailableError

MOST_PAIRS = 10**6
_MOST_NUMBERS = 3 * 10**7
_DRAWS = (100, 1000)


def suggested(
    chances: np.ndarray, drawn_rates: Callable[[int], np.ndarray], allowed: np.ndarray, count: int
) -> tuple[list[int], list[float]]:
    """Some of the `allowed` pairs, by position in the order of their choice, and what each adds to those before it.

    `chances` are the pairs' probabilities, and `drawn_rates` gives so many draws of them, as [draw, pair].
    """
    shared = _deviations(drawn_rates(int(np.clip(_MOST_NUMBERS // len(chances), *_DRAWS))))
    common = np.einsum("sp,sp->p", shared, shared, dtype=float)
    own = np.maximum(chances * (1 - chances) - common, 0)  # C is shared' shared + diag(own) - learned' learned.
    variances = common + own
    learned = np.zeros((0, len(chances)))
    squares = np.einsum("sp,sp->p", shared @ shared.T @ shared, shared, dtype=float) + own * (2 * common + own)

    def covariance_times(vector: np.ndarray) -> np.ndarray:
        return (shared @ vector.astype(np.float32)) @ shared + own * vector - (learned @ vector) @ learned

    chosen, gains = [], []
    for _ in range(min(count, allowed.sum())):
        best = int(np.where(allowed, squares / np.maximum(variances, 1e-9), -np.inf).argmax())
        step = covariance_times(np.eye(1, len(chances), best)[0]) / np.sqrt(max(variances[best], 1e-9))
        squares += step**2 * (step @ step) - 2 * step * covariance_times(step)
        variances = variances - step**2
        learned = np.vstack([learned, step])
        allowed[best] = False
        chosen.append(best)
        gains.append(step @ step)
    return chosen, gains


def unknown_cells(
    relation: Relation, labels: np.ndarray, among: np.ndarray | None
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each part, the pairs whose error counts, and whether each may be chosen."""
    if among is not None:
        if (known := np.all([part.lookup(among) != UNKNOWN for part in relation.parts], axis=0)).any():
            source, target = labels[among[known.argmax()]]
            raise InputError(
                f"among has the pair {source!r}, {target!r}, which is not unknown. List only unknown pairs."
            )
        among = np.unique(among if relation.directed else np.sort(among, axis=1), axis=0)
    if relation.total(UNKNOWN) <= MOST_PAIRS:
        weighed = [part.having(UNKNOWN) for part in relation.parts]
    elif among is not None and len(among) * len(relation.parts) <= MOST_PAIRS:
        weighed = [among[part.lookup(among) == UNKNOWN] for part in relation.parts]
    else:
        raise UnavailableError(
            f"Suggestions weigh at most {MOST_PAIRS:,} pairs, and {relation.total(UNKNOWN):,} are unknown. List those"
            " that matter in among."
        )
    key = [len(labels), 1]
    return [(own, np.ones(len(own), bool) if among is None else np.isin(own @ key, among @ key)) for own in weighed]


def _deviations(rates: np.ndarray) -> np.ndarray:
    """In place, about their mean, and scaled so that their products sum to covariances."""
    rates -= rates.mean(axis=0)
    rates /= np.sqrt(len(rates))
    return rates
