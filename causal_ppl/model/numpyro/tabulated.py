"""A small table's marginal likelihood for every node and parent set, as a JAX function of BGe's scale."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import multigammaln

from causal_ppl.errors import InputError
from causal_ppl.model.problem import Problem
from causal_ppl.model.scores.enumeration import family_scores, subsets

MOST_COLUMNS = 12


class Tabulated(NamedTuple):
    """For BGe, log det(R) = sum(log(eigenvalue + scale)), so one decomposition of each subset serves every scale."""

    constant: Any  # [node, subset]: BDeu's family score, or the part of BGe's log p(subset) that is free of the scale
    spectrum: Any = None  # [node, subset, column] eigenvalues of R - T over the subset, padded with zeros
    rows: Any = None  # [node]
    size: Any = None  # [subset] its columns

    @classmethod
    def of(cls, problem: Problem) -> "Tabulated":
        if problem.score is None or not problem.score.linear:
            if problem.score is not None and None in problem.score.hyperparameters.values():
                name = type(problem.score).__name__
                raise InputError(f"The NumPyro model infers no scale for {name}. Give one, as in {name}(scale=0.5).")
            return cls(family_scores(problem.bound_score, len(problem.start)))
        moments = problem.bound_score.statistics
        sets = np.repeat(subsets(len(moments.rows)), np.diff(moments.start), axis=1)
        spectra = np.array(
            [[np.linalg.eigvalsh(scatter * np.outer(chosen, chosen)) for chosen in sets] for scatter in moments.scatter]
        )
        spectrum = np.maximum(spectra[moments.group], 0) * (moments.rows > 0)[:, None, None]

        # Kuipers, Moffa and Heckerman's marginal of `size` columns, with alpha_mu = 1 and alpha_w - d = 2.
        def normaliser(rows: int, size: int) -> float:
            gammas = multigammaln((rows + 2 + size) / 2, size) - multigammaln((2 + size) / 2, size)
            return gammas - size / 2 * (rows * np.log(np.pi) + np.log(rows + 1))

        by_size = np.array(
            [[0, *(normaliser(rows, size + 1) for size in range(sets.shape[1]))] for rows in moments.rows]
        )
        return cls(by_size[:, sets.sum(axis=1)], spectrum, moments.rows, sets.sum(axis=1))

    def at(self, scale: Any) -> Array:
        """As `family_scores`, at `scale`."""
        if self.spectrum is None:
            return jnp.asarray(self.constant)
        nodes = np.arange(len(self.constant))[:, None]
        sets = subsets(len(nodes))
        size = self.size
        log_det = jnp.log1p(self.spectrum / scale).sum(axis=-1) + size * jnp.log(scale)
        marginal = self.constant + ((2 + size) * size * jnp.log(scale) - (self.rows[:, None] + 2 + size) * log_det) / 2
        return jnp.where(sets.T, -jnp.inf, marginal[nodes, np.arange(len(sets)) | 1 << nodes] - marginal)

    def log_likelihood(self, graph: Array, scale: Any) -> Array:
        nodes = np.arange(len(graph))
        return self.at(scale)[nodes, (1 << nodes) @ graph.astype(int)].sum()
