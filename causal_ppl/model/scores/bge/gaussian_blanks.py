"""Drawing the blank cells of rows that follow linear equations with Gaussian noise."""

import numpy as np

from causal_ppl.data.table.batches import patterns

_MOST_ENTRIES = 2**21  # of the precision matrices that are solved at once


class BlankRows:
    """The rows with blanks, sorted so that those with the same targets and as many blanks are solved together."""

    def __init__(self, blank: np.ndarray, intervened: np.ndarray) -> None:
        counts = blank.sum(axis=1)
        sets = patterns(intervened)
        self._parts = []
        self.seconds = 0.0
        for targets in np.unique(sets[counts > 0]):
            rows = np.flatnonzero((sets == targets) & (counts > 0))
            chunks = []
            for count in np.unique(counts[rows]):
                alike = np.flatnonzero(counts[rows] == count)
                for chunk in np.array_split(alike, min(len(alike), 1 + len(alike) * count**2 // _MOST_ENTRIES)):
                    chunks.append((chunk[:, None], np.nonzero(blank[rows[chunk]])[1].reshape(-1, count)))
                    self.seconds += 4e-5 + len(chunk) * (5e-7 + 3e-8 * count**2)
            self._parts.append((rows, intervened[rows[0]], chunks))

    def redraw(
        self,
        rng: np.random.Generator,
        values: np.ndarray,
        weights: np.ndarray,
        sigmas: np.ndarray,
        residuals: np.ndarray,
    ) -> np.ndarray:
        """`residuals` are those of `values` under `weights` [input, output]. A cell that was set has no equation.

        The least-squares solution for a row's blanks, once fresh noise is added to each equation, is a draw from
        their conditional distribution.
        """
        identity = np.eye(len(sigmas))
        drawn = values.copy()
        for rows, was_set, chunks in self._parts:
            equations = (identity - weights) / sigmas * ~was_set
            errors = residuals[rows] / sigmas
            pull = (rng.standard_normal(errors.shape) - errors) @ equations.T
            precision = equations @ equations.T
            for chunk, columns in chunks:
                step = np.linalg.solve(precision[columns[:, :, None], columns[:, None]], pull[chunk, columns, None])
                drawn[rows[chunk], columns] += step[..., 0]
        return drawn
