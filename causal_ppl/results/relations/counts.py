"""Predictions of counts: from a block model's draws, or from a stack.

A stack has the chance of an edge. Given one, the count's *excess* over 1 is negative binomial. The log of its mean is
a regression on what the models of counts expect, which is fitted to held-out edges together with its size.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import nbinom

from causal_ppl.data.relation.relation import Relation
from causal_ppl.results.draws import Draws
from causal_ppl.results.relations.stack import Candidate

SIZE = "excess_size"  # in a stack's details
_LEAST = 1e-3  # excess
_WEIGHT_SD, _LOG_SIZE_SD = 0.5, 2.0
_SIMULATED, _BATCH = 2000, 2000  # counts for each pair, and pairs at a time


def _log_excess(means: np.ndarray) -> np.ndarray:
    chance, count = means
    return np.log(np.maximum(count / np.maximum(chance, 1e-30) - 1, _LEAST))


class StackedCounts(NamedTuple):
    expected: np.ndarray  # [layer, d, d]
    errors: np.ndarray  # roughly the Monte Carlo errors of their logs, from the spread of the chains
    sizes: np.ndarray  # [layer] of the excess


def _regression(said: np.ndarray, excess: np.ndarray) -> np.ndarray:
    """The log size, the intercept and the models' weights at their posterior mode, from their [model, edge] logs."""

    def loss(numbers: np.ndarray) -> float:
        log_size, intercept, *weights = numbers
        size = np.exp(log_size)
        fit = nbinom.logpmf(excess, size, size / (size + np.exp(intercept + weights @ said))).sum()
        return ((numbers - centre) ** 2 / spread**2).sum() / 2 - fit

    centre = np.array([0, 0, *[1 / len(said)] * len(said)])
    spread = np.array([_LOG_SIZE_SD, *[_WEIGHT_SD] * (1 + len(said))])
    bounds = np.column_stack([centre - 3 * spread, centre + 3 * spread])
    bounds[2:] = 0, 1
    return minimize(loss, centre, bounds=bounds).x


def stacked(models: list[Candidate], layers: np.ndarray, times: np.ndarray, chances: np.ndarray) -> StackedCounts:
    """From the held-out cells' layers and counts, and the stack's `chances`. Each layer has its own regression."""
    held_out = np.array([_log_excess(model.mean.held_out) for model in models])
    edges = ((layers == layer) & (times > 0) for layer in range(len(chances)))
    log_sizes, intercepts, *weights = np.transpose([_regression(held_out[:, own], times[own] - 1) for own in edges])
    logs = intercepts[:, None, None]
    variance = np.zeros(chances.shape)
    for weight, model in zip(weights, models, strict=True):
        logs = logs + weight[:, None, None] * _log_excess(model.mean.whole)
        variance += weight[:, None, None] ** 2 * model.variance[1] / np.maximum(model.mean.whole[1], _LEAST) ** 2
    return StackedCounts(chances * (1 + np.exp(logs)), np.sqrt(variance) * expit(logs), np.exp(log_sizes))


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
