"""A discrete column given its parents: P(level l | x) is proportional to exp(a_l + x' B point_l).

That is logistic regression for a binary column, the adjacent-categories model for an ordinal one, and multinomial
regression for a nominal one. The posterior is sampled by elliptical slices (Murray, Adams and MacKay
2010) around the normal at its mode. That normal alone is far too wide on one side where a level separates the rows.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag, cho_solve, solve_triangular
from scipy.special import log_softmax

from causal_ppl.errors import UnavailableError
from causal_ppl.evidence.names import Name

SLOPE_DEVIATION, INTERCEPT_DEVIATION = 2.5, 5.0  # of the normal priors, which keep perfect separation finite
MOST_COEFFICIENTS = 2000
_MOST_STEPS = 200
_BURN_IN = 6  # From the mode, each step halves what the spread still lacks.


@dataclass
class Fitted:
    mode: np.ndarray  # each batch's intercepts, then B; in units of their prior deviations
    factor: np.ndarray  # the Cholesky factor of their precision
    spread_out: np.ndarray  # from those to a coefficient for each predictor and level
    levels: int
    log_density: Callable[[np.ndarray], float]
    _offset: np.ndarray | None = None  # of the last draw from the mode, in units in which that normal is standard

    def draw(self, rng: np.random.Generator, inputs: int) -> tuple[np.ndarray, np.ndarray]:
        """Intercepts [batch, level] and slopes [input, level]."""
        offset, steps = (np.zeros(len(self.mode)), _BURN_IN) if self._offset is None else (self._offset, 1)
        for _ in range(steps):
            offset = self._slice_step(rng, offset)
        self._offset = offset
        return self._parted(self._coefficients(offset), inputs)

    def log_chances(self, inputs: np.ndarray, batches: np.ndarray) -> np.ndarray:
        """[row, level] at the mode."""
        intercepts, slopes = self._parted(self.mode, inputs.shape[-1])
        return log_softmax(intercepts[batches] + inputs @ slopes, axis=1)

    def _parted(self, coefficients: np.ndarray, inputs: int) -> tuple[np.ndarray, np.ndarray]:
        drawn = (self.spread_out @ coefficients).reshape(-1, self.levels)
        return drawn[: len(drawn) - inputs], drawn[len(drawn) - inputs :]

    def _coefficients(self, offset: np.ndarray) -> np.ndarray:
        return self.mode + solve_triangular(self.factor.T, offset, check_finite=False)

    def _slice_step(self, rng: np.random.Generator, offset: np.ndarray) -> np.ndarray:
        def beyond_normal(point: np.ndarray) -> float:
            return self.log_density(self._coefficients(point)) + point @ point / 2

        other, height = rng.standard_normal(len(offset)), beyond_normal(offset) - rng.standard_exponential()
        angle = rng.uniform(0, 2 * np.pi)
        low, high = angle - 2 * np.pi, angle
        while beyond_normal(proposed := offset * np.cos(angle) + other * np.sin(angle)) < height:
            low, high = (angle, high) if angle < 0 else (low, angle)
            angle = rng.uniform(low, high)
        return proposed

    def chances(self, rng: np.random.Generator, inputs: np.ndarray, batches: np.ndarray) -> np.ndarray:
        """[..., row, level] under one draw of the coefficients."""
        intercepts, slopes = self.draw(rng, inputs.shape[-1])
        # With the levels first, the sums run along whole rows.
        logits = np.ascontiguousarray(np.moveaxis(intercepts[batches] + inputs @ slopes, -1, 0))
        weights = np.exp(logits - logits.max(axis=0))
        return np.moveaxis(weights / weights.sum(axis=0), 0, -1)


def check_size(name: Name, levels: int, inputs: int, batches: int) -> None:
    if (count := levels * (inputs + batches)) > MOST_COEFFICIENTS:
        raise UnavailableError(
            f"This needs a regression of {name!r} with {count:,} coefficients, one for each of its levels and"
            f" each batch or parent's column. The limit is {MOST_COEFFICIENTS:,}. Merge levels or batches."
        )


def fit(inputs: np.ndarray, batches: np.ndarray, batch_count: int, responses: np.ndarray, points: np.ndarray) -> Fitted:
    """By Newton's method. `responses` [row, level] sum to 1 in each row."""
    levels, design = len(points), np.hstack([np.eye(batch_count)[batches], inputs])
    spread_out = block_diag(
        INTERCEPT_DEVIATION * np.eye(batch_count * levels), SLOPE_DEVIATION * np.kron(np.eye(inputs.shape[1]), points)
    )

    def at(mode: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(design @ (spread_out @ mode).reshape(-1, levels), axis=1)
        return (responses * logs).sum() - mode @ mode / 2, np.exp(logs)

    mode = np.zeros(spread_out.shape[1])
    density, chances = at(mode)
    for _ in range(_MOST_STEPS):
        gradient = spread_out.T @ (design.T @ (responses - chances)).ravel() - mode
        factor = np.linalg.cholesky(spread_out.T @ _information(design, chances) @ spread_out + np.eye(len(mode)))
        step = cho_solve((factor, True), gradient)
        if step @ gradient < 1e-6:
            return Fitted(mode, factor, spread_out, levels, lambda point: at(point)[0])
        while (further := at(mode + step))[0] < density:
            step /= 2
        mode, (density, chances) = mode + step, further
    raise ArithmeticError("A logistic regression did not converge.")


def _information(design: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """The sum over rows of x x' (Kronecker) diag(p) - p p'."""
    levels = chances.shape[1]
    total = np.zeros((design.shape[1] * levels,) * 2)
    for first in range(0, len(design), 2000):
        rows = design[first : first + 2000]
        weighted = (rows[:, :, None] * chances[first : first + 2000, None]).reshape(len(rows), -1)
        total -= weighted.T @ weighted
        for level in range(levels):
            total[level::levels, level::levels] += rows.T @ weighted[:, level::levels]
    return total
