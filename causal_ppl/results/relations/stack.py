"""Stacking: a weighted mean of several models' probabilities, with the weights that best predict held-out pairs.

See Yao, Vehtari, Simpson and Gelman (2018).
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

_LEAST_CHANCE = 1e-9  # A float32 rate can round to 1.


class Prediction(NamedTuple):
    """Along the first axis is the probability of an edge, and from a model of counts then the expected count."""

    held_out: np.ndarray  # [quantity, cell] of a fold, without that fold
    whole: np.ndarray  # [quantity, layer, d, d] given all the cells


class Candidate(NamedTuple):
    """One model, over its independent chains."""

    mean: Prediction  # The held-out cells are those of each fold that has a chain, in turn.
    variance: np.ndarray  # of `mean.whole`; NaN from a single chain
    gap: float  # the largest difference between two chains' probabilities

    @classmethod
    def of(cls, chains: Iterable[Prediction], folds: list[int]) -> "Candidate":
        """From each chain's prediction, and each chain's fold."""
        said: dict[int, list[np.ndarray]] = {fold: [] for fold in folds}
        total = 0.0
        squares = 0.0
        least = np.inf
        most = -np.inf
        for fold, (held_out, whole) in zip(folds, chains, strict=True):
            said[fold].append(held_out)
            total = np.add(total, whole, dtype=float)
            squares = np.add(squares, np.square(whole, dtype=float))
            least, most = np.minimum(least, whole[0]), np.maximum(most, whole[0])
        mean = np.divide(total, len(folds))
        variance = np.maximum(np.divide(squares, len(folds)) - mean**2, 0) / (len(folds) - 1 or np.nan)
        held_out = np.hstack([np.mean(own, axis=0, dtype=float) for own in said.values()])
        return cls(Prediction(held_out, mean), variance, float(np.max(most - least)))

    def chances(self, present: np.ndarray) -> np.ndarray:
        """[cell] the probability that it gave to what each held-out cell holds."""
        said = self.mean.held_out[0]
        return np.maximum(np.where(present, said, 1 - said), _LEAST_CHANCE)


def weights_for(chances: np.ndarray) -> np.ndarray:
    """The mode of their posterior, from [model, cell] chances and a Dirichlet(2) prior that keeps them off 0."""

    def loss(logits: np.ndarray) -> tuple[float, np.ndarray]:
        weights = softmax(logits)
        mixed = weights @ chances
        credit = weights * (chances @ (1 / mixed)) + 1
        return -np.log(mixed).sum() - np.log(weights).sum(), weights * credit.sum() - credit

    return softmax(minimize(loss, np.zeros(len(chances)), jac=True, method="BFGS").x)


class Stack(NamedTuple):
    weights: np.ndarray
    rates: np.ndarray  # [layer, d, d]
    errors: np.ndarray  # Monte Carlo standard errors of the rates
    held_out: np.ndarray  # [cell] the rates from the chains that did not see it
    log_predictive: np.ndarray  # [model] the mean over the held-out cells; NaN without any

    @classmethod
    def of(cls, models: list[Candidate], present: np.ndarray, folds: np.ndarray) -> "Stack":
        """From whether each held-out cell has an edge, and its fold.

        The errors add the spread of the chains to that of the weights, which is a jackknife over the folds.
        """
        chances = np.array([model.chances(present) for model in models])
        means = np.array([model.mean.whole[0] for model in models])
        weights = weights_for(chances)
        variance = sum(weight**2 * model.variance[0] for weight, model in zip(weights, models, strict=True))
        if (count := len(np.unique(folds))) > 1:
            others = np.array([weights_for(chances[:, folds != out]) for out in np.unique(folds)])
            for shift in others - others.mean(axis=0):
                variance += np.tensordot(shift, means, 1) ** 2 * (count - 1) / count
        held_out = weights @ [model.mean.held_out[0] for model in models]
        scores = np.log(chances).sum(axis=1) / (chances.shape[1] or np.nan)
        return cls(weights, np.clip(np.tensordot(weights, means, 1), 0, 1), np.sqrt(variance), held_out, scores)
