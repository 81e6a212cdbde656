"""Which of a relation's unknown pairs to look at next.

A look settles its own pair, and moves every pair that varies with it over the posterior. With C the covariance of the
unknown edges, a look at j lowers their expected squared error by the sum over i of C[i, j]² / C[j, j]. For one look
that is exact. Later looks of a batch condition C on the earlier ones as if the edges were jointly Gaussian.
"""

import numpy as np

from causal_ppl.data.relation.observed import UNKNOWN
from causal_ppl.errors import InputError, UnavailableError
from causal_ppl.results.view import View

MOST_PAIRS = 10**6
_MOST_NUMBERS, _DRAWS = 3 * 10**7, (100, 1000)


def suggested(result: View, count: int, among: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The pairs in the order of their choice, and what each adds to those before it."""
    assert result.relation is not None
    pairs, allowed = _unknown_pairs(result, among)
    if not len(pairs):
        return pairs, np.zeros(0)
    shared, chances = _deviations(result, pairs), result.rates(pairs)
    common = np.einsum("sp,sp->p", shared, shared, dtype=float)
    own = np.maximum(chances * (1 - chances) - common, 0)  # C is shared' shared + diag(own) - learned' learned.
    variances, learned = common + own, np.zeros((0, len(pairs)))
    squares = np.einsum("sp,sp->p", shared @ shared.T @ shared, shared, dtype=float) + own * (2 * common + own)

    def covariance_times(vector: np.ndarray) -> np.ndarray:
        return (shared @ vector.astype(np.float32)) @ shared + own * vector - (learned @ vector) @ learned

    chosen, gains = [], []
    for _ in range(min(count, allowed.sum())):
        best = int(np.where(allowed, squares / np.maximum(variances, 1e-9), -np.inf).argmax())
        step = covariance_times(np.eye(1, len(pairs), best)[0]) / np.sqrt(max(variances[best], 1e-9))
        squares += step**2 * (step @ step) - 2 * step * covariance_times(step)
        variances, learned, allowed[best] = variances - step**2, np.vstack([learned, step]), False
        chosen.append(best)
        gains.append(step @ step)
    return pairs[chosen], np.array(gains)


def _unknown_pairs(result: View, among: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Those whose error counts, and whether each may be chosen."""
    relation = result.need(result.relation, "pairs")
    if among is not None and (known := relation.lookup(among) != UNKNOWN).any():
        source, target = result.labels[among[known.argmax()]]
        raise InputError(f"among has the pair {source!r}, {target!r}, which is not unknown. List only unknown pairs.")
    if among is not None:
        among = np.unique(among if relation.directed else np.sort(among, axis=1), axis=0)
    if relation.count(UNKNOWN) <= MOST_PAIRS:
        pairs, key = relation.having(UNKNOWN), [len(result.names), 1]
        return pairs, np.ones(len(pairs), bool) if among is None else np.isin(pairs @ key, among @ key)
    if among is None or len(among) > MOST_PAIRS:
        raise UnavailableError(
            f"Suggestions weigh at most {MOST_PAIRS:,} pairs, and {relation.count(UNKNOWN):,} are unknown. List those"
            " that matter in among."
        )
    return among, np.ones(len(among), bool)


def _deviations(result: View, pairs: np.ndarray) -> np.ndarray:
    """[draw, pair] drawn rates about their mean, scaled so that their products sum to covariances."""
    draws, rng = result.classed, np.random.default_rng(0)
    assert draws.classes is not None
    wanted = int(np.clip(_MOST_NUMBERS // len(pairs), *_DRAWS))
    spots, rates = draws.spots(wanted), np.empty((wanted, len(pairs)), np.float32)
    for at in range(wanted):
        spot = spots[at % len(spots)]
        rates[at] = draws.rates(spot, result.relation, rng)[tuple(draws.classes[spot][pairs.T])]
    rates -= rates.mean(axis=0)
    rates /= np.sqrt(wanted)
    return rates
