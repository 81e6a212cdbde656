"""Stacking: a weighted mean of several models' probabilities, with the weights that best predict held-out pairs.

See Yao, Vehtari, Simpson and Gelman (2018).
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

_LEAST_CHANCE = 1e-9  # A float32 rate can round to 1.


class Candidate(NamedTuple):
    """One model, over its independent chains."""

    rates: np.ndarray  # [d, d] their mean
    variance: np.ndarray  # [d, d] of that mean; NaN from a single chain
    gap: float  # the largest difference between two of them
    chances: list[np.ndarray]  # [fold][pair] the probability that the chains without a fold gave to what it holds

    @classmethod
    def of(
        cls, chains: Iterable[tuple[np.ndarray, np.ndarray]], folds: list[int], present: list[np.ndarray]
    ) -> "Candidate":
        """From each chain's probabilities for its fold with its rates, each chain's fold, and each fold's edges."""
        said: dict[int, list[np.ndarray]] = {fold: [] for fold in folds}
        total = 0.0
        squares = 0.0
        least = np.inf
        most = -np.inf
        for fold, (held_out, rates) in zip(folds, chains, strict=True):
            said[fold].append(held_out)
            total = np.add(total, rates, dtype=float)
            squares = np.add(squares, np.square(rates, dtype=float))
            least, most = np.minimum(least, rates), np.maximum(most, rates)
        mean = np.divide(total, len(folds))
        variance = np.maximum(np.divide(squares, len(folds)) - mean**2, 0) / (len(folds) - 1 or np.nan)
        means = {fold: np.mean(own, axis=0, dtype=float) for fold, own in said.items()}
        chances = [np.maximum(np.where(present[fold], p, 1 - p), _LEAST_CHANCE) for fold, p in means.items()]
        return cls(mean, variance, float(np.max(most - least)), chances)


def weights_for(chances: np.ndarray) -> np.ndarray:
    """The mode of their posterior, from [model, pair] chances and a Dirichlet(2) prior that keeps them off 0."""

    def loss(logits: np.ndarray) -> tuple[float, np.ndarray]:
        weights = softmax(logits)
        mixed = weights @ chances
        credit = weights * (chances @ (1 / mixed)) + 1
        return -np.log(mixed).sum() - np.log(weights).sum(), weights * credit.sum() - credit

    return softmax(minimize(loss, np.zeros(len(chances)), jac=True, method="BFGS").x)


class Stack(NamedTuple):
    weights: np.ndarray
    rates: np.ndarray
    errors: np.ndarray  # Monte Carlo standard errors of the rates
    log_predictive: np.ndarray  # [model] the mean over the held-out pairs; NaN without any

    @classmethod
    def of(cls, models: list[Candidate]) -> "Stack":
        """The errors add the spread of the chains to that of the weights, which is a jackknife over the folds."""
        by_fold = [np.array(fold) for fold in zip(*(model.chances for model in models), strict=True)]
        chances = np.hstack(by_fold)
        means = np.array([model.rates for model in models])
        weights = weights_for(chances)
        variance = sum(weight**2 * model.variance for weight, model in zip(weights, models, strict=True))
        if (folds := len(by_fold)) > 1:
            others = np.array([weights_for(np.hstack(by_fold[:out] + by_fold[out + 1 :])) for out in range(folds)])
            for shift in others - others.mean(axis=0):
                variance += np.tensordot(shift, means, 1) ** 2 * (folds - 1) / folds
        scores = np.log(chances).sum(axis=1) / (chances.shape[1] or np.nan)
        return cls(weights, np.clip(np.tensordot(weights, means, 1), 0, 1), np.sqrt(variance), scores)
