"""A discrete node's likelihood as levels: P(level l) is proportional to exp(a_l + s * index_l).

The index is the linear discriminant of its parents, so that only each batch's intercepts a and one slope s are fitted.
Both have normal priors, which keep perfect separation finite.

Scored as a Gaussian, a binary cause would seem to be the effect of the measurement that it splits into two humps.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from causal_ppl.jit.kernels import compiled
from causal_ppl.model.scores.flexible.sweep import sweep
from causal_ppl.regression.logistic import INTERCEPT_DEVIATION

_PRECISION = INTERCEPT_DEVIATION**-2
_CLOSE = 1e-3  # Newton's estimate of what is left to gain is by then right to its first digits.
_MOST_STEPS = 200


def log_likelihood(index: np.ndarray, level: np.ndarray, batch: np.ndarray) -> float:
    """At the mode, with the priors' penalties. `index` is [row, level]."""
    if not len(index):
        return 0.0
    members = np.eye(batch.max() + 1)[batch]
    seen = np.eye(index.shape[1])[level]

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(members @ point[:-1].reshape(-1, index.shape[1]) + point[-1] * index, axis=1)
        misses = np.exp(logs) - seen
        gradient = np.append(members.T @ misses, (index * misses).sum()) + _PRECISION * point
        return _PRECISION * point @ point / 2 - (seen * logs).sum(), gradient

    return -minimize(loss, np.zeros(members.shape[1] * index.shape[1] + 1), jac=True, method="BFGS").fun


class Newton(NamedTuple):
    """Scratch space. The parameters are each batch's intercepts, then the slope."""

    point: np.ndarray  # [parameter]
    step: np.ndarray  # [parameter]
    system: np.ndarray  # [parameter + 1, parameter + 1] minus the Hessian, bordered by the gradient
    by_level: np.ndarray  # [2, level] one row's index and chances

    @classmethod
    def room(cls, batches: int, levels: int) -> "Newton":
        count = batches * levels + 1
        return cls(np.zeros(count), np.zeros(count), np.zeros((count + 1,) * 2), np.zeros((2, levels)))


@compiled
def _evaluate(
    fitted: np.ndarray, points: np.ndarray, level: np.ndarray, batch: np.ndarray, slope: int, newton: Newton
) -> float:
    """The penalised log likelihood at `newton.point`. Fills in the upper triangle of `newton.system`."""
    point = newton.point
    system = newton.system
    index = newton.by_level[0]
    chances = newton.by_level[1]
    levels = len(points)
    border = slope + 1
    total = 0.0
    product = 1.0
    for i in range(border + 1):
        for j in range(i, border + 1):
            system[i, j] = 0
    for i in range(border):
        system[i, i], system[i, border] = _PRECISION, -_PRECISION * point[i]
        total -= _PRECISION * point[i] ** 2 / 2
    for row, seen in enumerate(level):
        if batch[row] < 0:
            continue
        first = batch[row] * levels
        highest = -math.inf
        mass = 0.0
        mean = 0.0
        for k in range(levels):
            index[k] = 0
            for column in range(len(fitted)):
                index[k] += fitted[column, row] * points[k, column]
            chances[k] = point[first + k] + point[slope] * index[k]
            highest = max(highest, chances[k])
        total += chances[seen] - highest
        for k in range(levels):
            chances[k] = math.exp(chances[k] - highest)
            mass += chances[k]
        product *= mass
        if product > 1e200:
            total = total - math.log(product)
            product = 1.0
        for k in range(levels):
            chances[k] /= mass
            mean += chances[k] * index[k]
        for k in range(levels):
            entries = system[first + k]
            chance = chances[k]
            entries[first + k] += chance
            for other in range(k, levels):
                entries[first + other] -= chance * chances[other]
            entries[slope] += chance * (index[k] - mean)
            entries[border] += (k == seen) - chance
            system[slope, slope] += chance * (index[k] - mean) ** 2
        system[slope, border] += index[seen] - mean
    return total - math.log(product)


@compiled
def levels_likelihood(
    fitted: np.ndarray, points: np.ndarray, level: np.ndarray, batch: np.ndarray, batches: int, newton: Newton
) -> float:
    """`log_likelihood` of the index fitted' points', for the rows whose batch is not -1. By Newton's method."""
    point = newton.point
    step = newton.step
    system = newton.system
    slope = batches * len(points)
    for i in range(slope):
        point[i] = 0
    point[slope] = 1
    best = -math.inf
    for _ in range(_MOST_STEPS):
        value = _evaluate(fitted, points, level, batch, slope, newton)
        if value < best:
            for i in range(slope + 1):
                step[i] /= 2
                point[i] -= step[i]
            continue
        for i in range(slope + 2):
            for j in range(i):
                system[i, j] = system[j, i]
        for i in range(slope + 1):
            sweep(system, slope + 2, i)
        best = value
        left = -system[slope + 1, slope + 1] / 2
        if left < _CLOSE:
            return best + left
        for i in range(slope + 1):
            step[i] = system[i, slope + 1]
            point[i] += step[i]
    return best
