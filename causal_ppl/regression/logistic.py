"""A discrete column given its parents: P(level l | x) is proportional to exp(a_l + x' B point_l).

That is logistic regression for a binary column, the adjacent-categories model for an ordinal one, and multinomial
regression for a nominal one. The posterior is taken to be the normal at its mode. With few rows that is far too wide
on one side where a level separates them, so there elliptical slices (Murray, Adams and MacKay 2010) correct its draws.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import cho_solve, solve_triangular

from causal_ppl.data.names import Name
from causal_ppl.errors import UnavailableError

SLOPE_DEVIATION, INTERCEPT_DEVIATION = 2.5, 5.0  # of the normal priors, which keep perfect separation finite
MOST_COEFFICIENTS = 2000
_MOST_STEPS = 200
_FEW_CELLS = 1000  # rows times levels, up to which draws are corrected
_SLICES = 4


class Coefficients(NamedTuple):
    intercepts: np.ndarray  # [draw, batch, level]
    slopes: np.ndarray  # [draw, input, a point's coordinate]


def log_chances(points: np.ndarray, predicted: np.ndarray, intercepts: np.ndarray, batches: np.ndarray) -> np.ndarray:
    """[level, draw, row] from x' B as [coordinate, draw, row]. With levels first, sums over them are far faster."""
    logits = np.tensordot(points, predicted, 1) + intercepts.transpose(2, 0, 1).take(batches, axis=2)
    logits -= logits.max(axis=0)
    return logits - np.log(np.exp(logits).sum(axis=0))


@dataclass(frozen=True)
class _Posterior:
    """A vector holds each batch's intercepts and then B, in units of their prior deviations."""

    inputs: np.ndarray  # [row, input]
    batches: np.ndarray  # [row]
    batch_count: int
    levels: np.ndarray  # [row]
    points: np.ndarray  # [level, coordinate]

    @property
    def deviations(self) -> np.ndarray:
        counts = self.batch_count * len(self.points), self.inputs.shape[1] * self.points.shape[1]
        return np.repeat([INTERCEPT_DEVIATION, SLOPE_DEVIATION], counts)

    def coefficients(self, vectors: np.ndarray) -> Coefficients:
        intercepts, slopes = np.split(vectors * self.deviations, [self.batch_count * len(self.points)], axis=1)
        return Coefficients(
            intercepts.reshape(len(vectors), self.batch_count, len(self.points)),
            slopes.reshape(len(vectors), self.inputs.shape[1], self.points.shape[1]),
        )

    def log_chances(self, vectors: np.ndarray, inputs: np.ndarray, batches: np.ndarray) -> np.ndarray:
        """[level, vector, row]"""
        intercepts, slopes = self.coefficients(vectors)
        return log_chances(self.points, np.tensordot(slopes.transpose(2, 0, 1), inputs.T, 1), intercepts, batches)

    def log_density(self, vectors: np.ndarray) -> np.ndarray:
        logs = self.log_chances(vectors, self.inputs, self.batches)
        return np.take_along_axis(logs, self.levels[None, None], 0).sum(axis=(0, 2)) - (vectors**2).sum(axis=1) / 2

    def derivatives(self, vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log density's gradient, and its Hessian with the sign changed."""
        inputs = self.inputs
        levels, rank = self.points.shape
        chances = np.exp(self.log_chances(vector[None], inputs, self.batches)[:, 0])
        errors = (np.arange(levels)[:, None] == self.levels) - chances
        centred = self.points[:, :, None] - self.points.T @ chances  # [level, coordinate, row]
        weighted = centred * chances[:, None]
        gradient = np.zeros(len(vector))
        information = np.zeros((len(vector),) * 2)
        first = self.batch_count * levels  # of the slopes

        gradient[first:] = (inputs.T @ (errors.T @ self.points)).ravel()
        for one in range(rank):
            covariances = np.einsum("lr,lcr->cr", weighted[:, one], centred[:, one:])
            for other, covariance in enumerate(covariances, one):
                block = (inputs.T * covariance) @ inputs
                information[first + one :: rank, first + other :: rank] = block
                information[first + other :: rank, first + one :: rank] = block
        members = pd.Series(self.batches).groupby(self.batches).indices if self.batch_count > 1 else {0: slice(None)}
        for batch, rows in members.items():
            own = slice(batch * levels, (batch + 1) * levels)
            shares = chances[:, rows]
            gradient[own] = errors[:, rows].sum(axis=1)
            information[own, own] = np.diag(shares.sum(axis=1)) - shares @ shares.T
            information[own, first:] = np.tensordot(weighted[:, :, rows], inputs[rows], 1).mT.reshape(levels, -1)
        information[first:, :first] = information[:first, first:].T
        deviations = self.deviations
        return gradient * deviations - vector, information * np.outer(deviations, deviations) + np.eye(len(vector))


@dataclass(frozen=True)
class LogisticFit:
    posterior: _Posterior
    mode: np.ndarray
    factor: np.ndarray  # the Cholesky factor of the precision there

    @property
    def estimate(self) -> Coefficients:
        """The mode, as one draw."""
        return self.posterior.coefficients(self.mode[None])

    def log_chances(self, inputs: np.ndarray, batches: np.ndarray) -> np.ndarray:
        """[row, level] at the mode."""
        return self.posterior.log_chances(self.mode[None], inputs, batches)[:, 0].T

    def draws(self, rng: np.random.Generator, count: int) -> Coefficients:
        offsets = rng.standard_normal((count, len(self.mode)))  # from the mode, in units that make the normal standard
        if len(self.posterior.inputs) * len(self.posterior.points) <= _FEW_CELLS:
            excess = self._beyond_normal(offsets)
            for _ in range(_SLICES):
                self._slice(rng, offsets, excess)
        return self.posterior.coefficients(self._vectors(offsets))

    def _vectors(self, offsets: np.ndarray) -> np.ndarray:
        return self.mode + solve_triangular(self.factor.T, offsets.T, check_finite=False).T

    def _beyond_normal(self, offsets: np.ndarray) -> np.ndarray:
        return self.posterior.log_density(self._vectors(offsets)) + (offsets**2).sum(axis=1) / 2

    def _slice(self, rng: np.random.Generator, offsets: np.ndarray, excess: np.ndarray) -> None:
        """Moves every draw in place, and keeps `excess` at their `_beyond_normal`."""
        others = rng.standard_normal(offsets.shape)
        heights = excess - rng.standard_exponential(len(offsets))
        angles = rng.uniform(0, 2 * np.pi, len(offsets))
        low = angles - 2 * np.pi
        high = angles
        waiting = np.arange(len(offsets))
        while len(waiting):
            proposed = offsets[waiting] * np.cos(angles)[:, None] + others[waiting] * np.sin(angles)[:, None]
            reached = self._beyond_normal(proposed)
            taken = reached >= heights[waiting]
            offsets[waiting[taken]] = proposed[taken]
            excess[waiting[taken]] = reached[taken]
            waiting = waiting[~taken]
            low = np.where(angles < 0, angles, low)[~taken]
            high = np.where(angles < 0, high, angles)[~taken]
            angles = rng.uniform(low, high)


def check_size(name: Name, levels: int, inputs: int, batches: int) -> None:
    if (count := levels * (inputs + batches)) > MOST_COEFFICIENTS:
        raise UnavailableError(
            f"This needs a regression of {name!r} with {count:,} coefficients, one for each of its levels and"
            f" each batch or parent's column. The limit is {MOST_COEFFICIENTS:,}. Merge levels or batches."
        )


def fit(
    inputs: np.ndarray, batches: np.ndarray, batch_count: int, levels: np.ndarray, points: np.ndarray
) -> LogisticFit:
    """By Newton's method. `levels` has the index of each row's level."""
    posterior = _Posterior(inputs, batches, batch_count, levels, points)
    mode = np.zeros(len(posterior.deviations))
    density = posterior.log_density(mode[None])
    for _ in range(_MOST_STEPS):
        gradient, precision = posterior.derivatives(mode)
        factor = np.linalg.cholesky(precision)
        step = cho_solve((factor, True), gradient, check_finite=False)
        if step @ gradient < 1e-6:
            return LogisticFit(posterior, mode, factor)
        while (further := posterior.log_density((mode + step)[None])) < density:
            step /= 2
        mode = mode + step
        density = further
    raise ArithmeticError("A logistic regression did not converge.")
