"""Predictions of counts: from a block model's draws, or from a stack.

A stack has the chance of an edge. Given one, the count's *excess* over 1 is negative binomial. The log of its mean is
a regression on what the models of counts expect, which is fitted to held-out edges together with its size.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.stats import nbinom

from causal_ppl.data.relation.relation import Relation
from causal_ppl.results.draws import Draws
from causal_ppl.results.relations.stack import Prediction

SIZE = "excess_size"  # in a stack's details
_LEAST = 1e-3  # excess
_WEIGHT_SD, _LOG_SIZE_SD = 0.5, 2.0
_SIMULATED, _BATCH = 2000, 2000  # counts for each pair, and pairs at a time


def _log_excess(means: np.ndarray) -> np.ndarray:
    chance, count = means
    return np.log(np.maximum(count / np.maximum(chance, 1e-30) - 1, _LEAST))


def stacked(models: list[Prediction], times: np.ndarray, chances: np.ndarray) -> tuple[np.ndarray, float]:
    """The expected counts and the excess's size, from the held-out cells' counts and the stack's `chances`."""
    said = np.array([_log_excess(model.held_out[:, times > 0]) for model in models])
    excess = times[times > 0] - 1

    def loss(numbers: np.ndarray) -> float:
        log_size, intercept, *weights = numbers
        size = np.exp(log_size)
        fit = nbinom.logpmf(excess, size, size / (size + np.exp(intercept + weights @ said))).sum()
        return ((numbers - centre) ** 2 / spread**2).sum() / 2 - fit

    centre = np.array([0, 0, *[1 / len(models)] * len(models)])
    spread = np.array([_LOG_SIZE_SD, *[_WEIGHT_SD] * (1 + len(models))])
    bounds = np.column_stack([centre - 3 * spread, centre + 3 * spread])
    bounds[2:] = 0, 1
    log_size, intercept, *weights = minimize(loss, centre, bounds=bounds).x
    logs = intercept + np.tensordot(weights, [_log_excess(model.whole) for model in models], 1)
    return chances * (1 + np.exp(logs)), float(np.exp(log_size))


def stacked_quantiles(chances: np.ndarray, expected: np.ndarray, size: float, shares: np.ndarray) -> np.ndarray:
    """[share, pair]"""
    given_edge = 1 - (1 - shares[:, None]) / np.maximum(chances, 1e-30)
    excess = np.exp(_log_excess(np.array([chances, expected])))
    return np.where(given_edge > 0, 1 + nbinom.ppf(given_edge.clip(1e-12), size, size / (size + excess)), 0).astype(int)


def drawn_quantiles(draws: Draws, relation: Relation, pairs: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """[share, pair] of counts that are simulated from the posterior."""
    rng = np.random.default_rng(0)
    spots = draws.spots(_SIMULATED // 4)
    found = []
    for batch in np.array_split(pairs, len(pairs) // _BATCH + 1):
        shape = _SIMULATED // len(spots), len(batch)
        times = []
        for spot in spots:
            first, second, sizes = draws.pair_shapes(spot, relation, batch)
            odds = rng.gamma(first, size=shape) / rng.gamma(second, size=shape)
            times.append(rng.poisson(odds * rng.gamma(sizes, size=shape)))
        found.append(np.quantile(np.concatenate(times), shares, axis=0, method="inverted_cdf"))
    return relation.where_possible(np.hstack(found), pairs)
