"""DAGMA (Bello, Aragam and Ravikumar 2022): least squares along a central path of the log-determinant h."""

from typing import Any

import numpy as np
from jax import Array

from causal_ppl.baselines.acyclicity import log_determinant
from causal_ppl.baselines.lbfgs import Point
from causal_ppl.baselines.linear import LinearFit, least_squares
from causal_ppl.data.knowledge import Evidence
from causal_ppl.results.result import Result

LIMIT = (1_000, "each of its many steps inverts a matrix")
_PATH = ((1.0, 1.0), (0.1, 0.9), (1e-2, 0.8), (1e-3, 0.7), (1e-4, 0.6))  # (mu, s)


def dagma(
    evidence: Evidence,
    *,
    seed: int,
    l1: float = 0.03,
    threshold: float = 0.3,
    forbidden: Any = None,
    tiers: Any = None,
) -> Result:
    """Minimise mu (least squares + `l1` |W|) + h(W) for falling mu, and cut the weights up to `threshold`.

    `details` holds the solver's "status" and "h_trace".
    """
    fit = LinearFit.pose("dagma", evidence, LIMIT, l1=l1, threshold=threshold, forbidden=forbidden, tiers=tiers)
    solves = []
    w = np.zeros_like(fit.covariance)
    for mu, s in _PATH:
        # A stage must start inside its domain, where the spectral radius of W∘W is below s.
        radius = float(np.abs(np.linalg.eigvals(w**2)).max())
        solves.append(fit.solve(on_path, w, mu, max(s, radius + 0.05)))
        w = solves[-1].x
    return fit.result(solves, "converged")


def on_path(w: Array, data: tuple[Array, Array, Array]) -> Point:
    """The objective divided by mu."""
    covariance, mu, s = data
    h, walks = log_determinant(w**2, s)
    at = least_squares(w, covariance, h, h / mu, walks / mu)
    return at._replace(curvature=at.curvature + (2 * w * walks) ** 2 / mu)
