"""What BGe predicts for a continuous column in a new row: a Student's t around the regression."""

from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.linalg import solve_triangular


class Student(NamedTuple):
    errors: np.ndarray  # [row] the value less its prediction
    scale: np.ndarray  # [row]
    freedom: int

    @classmethod
    def of(cls, factor: np.ndarray, rows: int, deviations: np.ndarray, counts: np.ndarray) -> "Student":
        """`factor` is the Cholesky factor of R, over the inputs and then the column.

        `deviations` [row, those columns] are from means, each of which rests on `counts` [row] rows.
        """
        solved = solve_triangular(factor, deviations.T, lower=True)
        freedom = rows + len(factor) + 2
        variance = (1 + np.where(counts, 1 / np.maximum(counts, 1), np.inf) + (solved[:-1] ** 2).sum(axis=0)) / freedom
        return cls(solved[-1] * factor[-1, -1], np.sqrt(variance) * factor[-1, -1], freedom)

    @property
    def log_density(self) -> np.ndarray:
        return stats.t.logpdf(self.errors, self.freedom, scale=self.scale)
