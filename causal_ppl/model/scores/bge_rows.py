"""BGe's model of a row: each column is a regression on its parents' columns, with a normal-inverse-gamma posterior."""

import numpy as np
from scipy.linalg import solve_triangular

from causal_ppl.evidence import batches
from causal_ppl.evidence.observations import Observations
from causal_ppl.model.scores import logistic
from causal_ppl.model.scores.gaussian_blanks import BlankRows
from causal_ppl.model.scores.interface import ROWS_PER_PARAMETER, Mechanism, RowModel, spanned
from causal_ppl.model.scores.moments import Embedding, Moments

_RIDGE = 1e-8  # keeps a strength finite where columns are exact functions of one another


def regression(rng: np.random.Generator, factor: np.ndarray, rows: int) -> np.ndarray:
    """One draw of the last column's weights on the others, from R's Cholesky factor. They are normal given sigma."""
    count = len(factor) - 1
    sigma = factor[-1, -1] / np.sqrt(rng.chisquare(rows + count + 3))
    centre = factor[-1, :-1] + sigma * rng.standard_normal(count)
    return solve_triangular(factor[:-1, :-1].T, centre, check_finite=False)


class GaussianRows(RowModel):
    """A blank cell of any type is imputed as a number. Rounding it to a level would bias its correlations."""

    def __init__(self, table: Observations) -> None:
        self._table, self._embedding = table, Embedding(table)
        self.start, self.points = self._embedding.start, self._embedding.points
        self.centre, self.spread = self._embedding.centre, self._embedding.spread
        self.values, self.blank = self._embedding.values, self._embedding.blank
        self._owner = np.repeat(np.arange(len(table.names)), np.diff(self.start))
        self._blank_rows = BlankRows(self.blank, table.intervened[:, self._owner])
        if table.batches is not None:
            # No score sees the level of a column that is blank throughout a batch, so it is held at 0.
            self._adrift = batches.means(self.blank, table.batches) == 1

    def statistics(self, values: np.ndarray) -> Moments:
        return self._embedding.moments(values)

    @property
    def redraw_seconds(self) -> float:
        rows, width = self.values.shape
        sums = len(self._embedding.kept) * (1e-10 * rows * width**2 + 2e-3 * (self._table.batches is not None))
        return 1e-3 + width * (1e-5 + 4e-8 * rows) + sums + self._blank_rows.seconds

    def redraw(
        self,
        rng: np.random.Generator,
        values: np.ndarray,
        statistics: Moments,
        parents: np.ndarray,
        unknowns: np.ndarray,
    ) -> np.ndarray:
        weights, sigmas = self._regressions(rng, statistics, parents, unknowns[0])
        residuals = values - values @ weights
        levels = self._levels(rng, residuals, sigmas, statistics.rows[self._owner] > 0)
        drawn = self._blank_rows.redraw(rng, values, weights, sigmas, residuals - levels)
        if self._table.batches is not None and self._adrift.any():
            drawn -= self._adrift * batches.means(drawn, self._table.batches)
        return drawn

    def _regressions(
        self, rng: np.random.Generator, moments: Moments, parents: np.ndarray, scale: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `regression`, for all the columns at once: weights [input, output] and deviations.

        A node's later columns are regressed on its earlier ones too. Smaller families are padded with idle inputs.
        """
        owner, columns, rows = self._owner, np.arange(len(self._owner)), moments.rows[self._owner]
        inputs = parents[np.ix_(owner, owner)] | np.tril(owner[:, None] == owner, -1)
        inputs[rows == 0] = False
        counts = inputs.sum(axis=1)
        members = np.column_stack([np.argsort(~inputs, kind="stable")[:, : counts.max()], columns])
        real = np.column_stack([np.arange(counts.max()) < counts[:, None], rows > 0])
        scatter = moments.scatter[moments.group[owner, None, None], members[:, :, None], members[:, None]]
        factor = np.linalg.cholesky(scatter * real[:, :, None] * real[:, None] + scale * np.eye(real.shape[1]))
        sigmas = np.where(rows > 0, factor[:, -1, -1] / np.sqrt(rng.chisquare(rows + counts + 3)), 1)
        centres = rng.normal(factor[:, -1, :-1], sigmas[:, None])
        drawn, weights = np.linalg.solve(factor[:, :-1, :-1].mT, centres[..., None])[..., 0], np.zeros(inputs.shape)
        weights[inputs] = drawn[real[:, :-1]]
        return weights.T, sigmas

    def _levels(
        self, rng: np.random.Generator, residuals: np.ndarray, sigmas: np.ndarray, modelled: np.ndarray
    ) -> np.ndarray:
        """[row, column] a draw of the intercepts. One without a term stays at its mean."""
        embedding, levels = self._embedding, self.values.copy()
        for group, (kept, contrasts) in enumerate(zip(embedding.kept, embedding.contrasts, strict=True)):
            columns = modelled & (embedding.group[self._owner] == group)
            if not columns.any():
                continue
            block = np.ix_(kept, columns)
            own = residuals[block]
            if contrasts is None:  # The prior counts as one more row, at 0.
                count = len(own) + 1
                levels[block] = rng.normal(own.sum(axis=0) / count, sigmas[columns] / np.sqrt(count))
            else:  # The prior is flat on all that the contrasts leave out.
                own = rng.normal(own, sigmas[columns])
                levels[block] = own - contrasts.project(own)
        return levels

    def well_determined(self, values: np.ndarray, node: int, inputs: np.ndarray) -> bool:
        table, widths = self._table, np.diff(self.start)
        predictors = widths[inputs].sum() + (1 if table.batches is None else table.batches.max() + 1)
        rows = (~table.intervened[:, node] & ~table.blank[:, node]).sum()
        return len(self.points[node]) * predictors <= logistic.MOST_COEFFICIENTS and (
            rows >= ROWS_PER_PARAMETER * widths[node] * predictors
        )

    def mechanism(self, values: np.ndarray, node: int, parents: np.ndarray, unknowns: np.ndarray) -> Mechanism:
        columns, own = spanned(self.start, parents), spanned(self.start, [node])
        if len(self.points[node]):
            return self._logistic(values, node, columns, own)
        scatter, count = self._embedding.scatter(values[:, [*columns, *own]], self._embedding.group[node])
        factor = np.linalg.cholesky(scatter + unknowns[0] * np.eye(len(scatter)))
        recorded, outputs = values[:, columns], values[:, own]

        def respond(rng: np.random.Generator, inputs: np.ndarray, rows: np.ndarray) -> np.ndarray:
            """Each row keeps its own residual, whatever their distribution."""
            weights = regression(rng, factor, count)[:, None]
            return (outputs - recorded @ weights)[rows] + inputs @ weights

        return respond

    def _logistic(self, values: np.ndarray, node: int, columns: np.ndarray, own: np.ndarray) -> Mechanism:
        table, points = self._table, self.points[node]
        blank, kept = table.blank[:, node], ~table.intervened[:, node]
        responses = np.eye(len(points))[np.nan_to_num(table.cells[:, node]).astype(int)]
        if blank.any():  # An imputed number stands for the mix of levels that has it as its mean.
            design = np.column_stack([np.ones(len(values)), values[:, own]])
            responses[blank] = design[blank] @ np.linalg.lstsq(design[~blank], responses[~blank])[0]
        batch = np.zeros(len(values), int) if table.batches is None else table.batches
        logistic.check_size(table.names[node], len(points), len(columns), batch.max() + 1)
        fitted = logistic.fit(values[np.ix_(kept, columns)], batch[kept], batch.max() + 1, responses[kept], points)
        return lambda rng, inputs, rows: fitted.chances(rng, inputs, batch[rows])

    def associations(self, values: np.ndarray, pairs: np.ndarray, parents: np.ndarray) -> np.ndarray:
        moments, found = self._embedding.moments(values, noisy=False), []
        for source, node in pairs:
            others = np.setdiff1d(np.flatnonzero(parents[node]), source)
            factor = np.linalg.cholesky(moments.family(node, [*others, source], _RIDGE * len(values)))
            width, added = np.diff(self.start)[[node, source]]
            last = factor[-width:, -width - added :]  # the node's loadings on what is new in the source, and on itself
            left = np.prod(last[:, added:].diagonal() ** 2) / np.linalg.det(last @ last.T)
            found.append(np.copysign(np.sqrt(max(1 - left, 0)), last[0, 0] if width == added == 1 else 1))
        return np.array(found)
