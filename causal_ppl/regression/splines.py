"""The ways in which a column's effect may bend: natural cubic splines, from the smoothest to the roughest."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.linalg import eigh

_FEWEST_BENDS, _MOST_BENDS = 2, 10
_BEYOND_KNOTS = 0.005  # the share of the rows at each end, where a curve goes on straight
_LEAST_GAP = 1e-3  # between knots, in standard deviations
_FIRST_VARIANCE = 0.5  # of the smoothest bend's weight, in units of the noise's; the k-th has 1 / k^2 of it


@dataclass(frozen=True, eq=False)
class Curve:
    """In the table, its bends have mean 0 and variance 1, and are uncorrelated with the column and one another."""

    spline: CubicSpline | None  # from a value to its bends; None for a column of too few values to bend

    @classmethod
    def of(cls, column: np.ndarray) -> "Curve":
        """`column` is standardised. The number of bends grows with the fourth root of its length."""
        count = int(np.clip(round(1.3 * len(column) ** 0.25), _FEWEST_BENDS, _MOST_BENDS)) + 2
        knots = np.unique(column)
        if len(knots) > count:
            knots = np.quantile(column, np.linspace(_BEYOND_KNOTS, 1 - _BEYOND_KNOTS, count), method="inverted_cdf")
        knots = knots[np.diff(knots, prepend=-np.inf) > _LEAST_GAP]
        if len(knots) < 3:
            return cls(None)
        through_one_knot = cls(CubicSpline(knots, np.eye(len(knots)), bc_type="natural"))
        basis = through_one_knot(column[:, None])
        # Demmler and Reinsch's basis. The two without roughness are the straight lines.
        smoothest_first = eigh(through_one_knot._roughness(), basis.T @ basis / len(column))[1][:, 2:]
        return cls(CubicSpline(knots, smoothest_first, bc_type="natural"))

    def _roughness(self) -> np.ndarray:
        """The integrals of the products of second derivatives. Those are linear between knots, so two points do."""
        assert self.spline is not None
        knots = self.spline.x
        gaps = np.diff(knots)
        points = (knots[:-1] + gaps * (0.5 + side / np.sqrt(12)) for side in (-1, 1))
        return np.sum([(second.T * gaps / 2) @ second for second in (self.spline(at, 2) for at in points)], axis=0)

    @property
    def variances(self) -> np.ndarray:
        """[bend] the prior variance of its weight."""
        return _FIRST_VARIANCE / np.arange(1, 1 if self.spline is None else len(self.spline.x) - 1) ** 2

    def scaled(self, values: np.ndarray) -> np.ndarray:
        """The bends, each in units that give its weight the prior variance of the noise."""
        return self(values) * np.sqrt(self.variances)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """From [..., the node's columns] to [..., bend]."""
        if self.spline is None:
            return values[..., :0]
        inside = np.clip(values[..., 0], self.spline.x[0], self.spline.x[-1])
        bends = self.spline(inside)
        beyond = inside != values[..., 0]
        bends[beyond] += self.spline(inside[beyond], 1) * (values[beyond] - inside[beyond, None])
        return bends
