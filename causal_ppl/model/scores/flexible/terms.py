"""A table with its curves, and what they add to a family's score, in plain NumPy.

Of d nodes, term j is node j's own columns, and term d + j the bends of its curve. A form is a set of terms.
"""

import math
from functools import cache

import numpy as np

from causal_ppl.data.table import batches
from causal_ppl.model.scores.bge.kernel import SCALE_BOUNDS
from causal_ppl.model.scores.bge.moments import Embedding
from causal_ppl.model.scores.flexible import levels, noise
from causal_ppl.model.scores.interface import spanned
from causal_ppl.regression.splines import Curve

CURVE_LOG_ODDS = -2.0  # that an effect bends, before the data
Form = tuple[int, ...]


class Terms:
    """values: [row, column]; start: [term + 1] each term's first column; scatter: [group, column, column].
    precision: [column] of a bend's weight, and 0 for the nodes' own columns, which get `ridge` [node] instead.
    batch: [node, row], or -1 where the node was set or the row is alone in its batch.
    """

    def __init__(self, embedding: Embedding, largest_scale: float) -> None:
        table = embedding.table
        own = np.split(embedding.values, embedding.start[1:-1], axis=1)
        self.embedding = embedding
        self.moments = embedding.moments(embedding.values)
        self.nodes = len(own)
        self.curves = [Curve.of(values[:, 0]) if values.shape[1] == 1 else Curve(None) for values in own]
        parts = [*own, *(curve(values) for curve, values in zip(self.curves, own, strict=True))]
        self.values = np.hstack(parts)
        self.start = np.cumsum([0, *(part.shape[1] for part in parts)])
        self.scatter = embedding.empty_scatter(self.values.shape[1])
        for group in range(len(self.scatter)):
            self.scatter[group] = embedding.scatter(self.values, group)[0]
        self.scatter[:, : embedding.start[-1], : embedding.start[-1]] = self.moments.scatter
        self.precision = np.concatenate([np.zeros(embedding.start[-1]), *(1 / c.variances for c in self.curves)])
        # A discrete node's Gaussian fit is taken back out of BGe's score, and must not exceed what BGe saw.
        self.ridge = np.array([largest_scale if len(points) else SCALE_BOUNDS[0] for points in embedding.points])

        batch = np.zeros(len(self.values), int) if table.batches is None else table.batches
        self.sizes = np.array([np.bincount(batch, kept) for kept in ~table.intervened.T])  # [node, batch]
        self.batch = np.where(~table.intervened.T & (self.sizes[:, batch] > 1), batch, -1)
        self.free = np.maximum(self.sizes - 1, 0).sum(axis=1).astype(int)
        self.grain = np.array([noise.grain(own[node][self.batch[node] >= 0, 0]) for node in range(self.nodes)])
        self.fit_gain, self.forms = cache(self._fit_gain), cache(self._forms)

    def family(self, node: int, form: Form) -> np.ndarray:
        """Cross-products of the form's columns followed by the node's, with the priors' precisions added."""
        members = spanned(self.start, [*form, node])
        added = np.where(self.precision[members] > 0, self.precision[members], self.ridge[node])
        return self.scatter[self.moments.group[node]][np.ix_(members, members)] + np.diag(added)

    def log_determinants(self, node: int, form: Form) -> tuple[float, float]:
        """Of the form's cross-products, and of the node's residuals'."""
        logs = 2 * np.log(np.linalg.cholesky(self.family(node, form)).diagonal())
        inputs = len(spanned(self.start, form))
        return logs[:inputs].sum(), logs[inputs:].sum()

    def _evidence(self, node: int, form: Form) -> float:
        """The log marginal likelihood under Gaussian noise, but for what is the same with any curves."""
        of_form, of_node = self.log_determinants(node, form)
        precisions = self.precision[spanned(self.start, form)]
        curves = sum(term >= self.nodes for term in form)
        cost = (of_form - np.log(precisions[precisions > 0]).sum()) * np.diff(self.start)[node]
        return CURVE_LOG_ODDS * curves - (self.moments.rows[node] * of_node + cost) / 2

    def bent(self, node: int, parents: Form) -> Form:
        """The parents, with their curves added one at a time while one raises the evidence."""
        form = parents
        while True:
            curves = (self.nodes + parent for parent in parents if self.curves[parent].spline is not None)
            wider = (tuple(sorted([*form, term])) for term in curves if term not in form)
            if (best := max([form, *wider], key=lambda each: self._evidence(node, each))) == form:
                return form
            form = best

    def pruned(self, node: int, form: Form) -> Form:
        """Without the straight terms that fail BIC. They would change the residuals by chance alone."""
        rows = self.moments.rows[node]
        width = np.diff(self.start)[node]

        def bic(each: Form) -> float:
            return rows * self.log_determinants(node, each)[1] + width * len(spanned(self.start, each)) * np.log(rows)

        while True:
            straight = (term for term in form if term < self.nodes and self.nodes + term not in form)
            if (best := min([form, *(tuple(t for t in form if t != term) for term in straight)], key=bic)) == form:
                return form
            form = best

    def _centred(self, node: int, values: np.ndarray) -> np.ndarray:
        used = self.batch[node] >= 0
        return values[used] - batches.means(values[used], self.batch[node, used])

    def noise(self, node: int, form: Form) -> noise.Noise:
        """Of a continuous node. Centring shrinks the residuals of a small batch, so they are stretched again."""
        family = self.family(node, form)
        batch = self.batch[node, self.batch[node] >= 0]
        weights = np.append(-np.linalg.solve(family[:-1, :-1], family[:-1, -1]), 1)
        residuals = self._centred(node, self.values[:, spanned(self.start, [*form, node])] @ weights[:, None])[:, 0]
        return noise.Noise.of(residuals / np.sqrt(1 - 1 / self.sizes[node, batch]), self.grain[node], self.free[node])

    def _fit_gain(self, node: int, form: Form) -> float:
        """What the node gains when its noise is not taken to be Gaussian."""
        points = self.embedding.points[node]
        rows = self.moments.rows[node]
        used = self.batch[node] >= 0
        if not len(points):
            return self.noise(node, form).gain
        width = points.shape[1]
        level = self.embedding.table.cells[used, node].astype(int)
        discriminant = -rows * np.linalg.inv(self.family(node, form))[:-width, -width:]
        index = self._centred(node, self.values[:, spanned(self.start, form)] @ discriminant) @ points.T
        gaussian = -rows / 2 * (self.log_determinants(node, form)[1] + width * math.log(2 * math.pi * math.e / rows))
        return levels.log_likelihood(index, level, self.batch[node, used]) - gaussian

    def _forms(self, node: int, parents: Form) -> dict[Form, float]:
        """The straight form, and the curved one if there is any, each with what it adds to BGe's score."""
        straight = tuple(sorted(parents))
        if self.moments.rows[node] == 0:
            return {straight: 0.0}
        without = self._evidence(node, straight)
        return {
            form: self._evidence(node, form) - without + self.fit_gain(node, self.pruned(node, form))
            for form in (straight, self.bent(node, straight))
        }
