"""Least squares from rows and from sums of products, against NumPy's."""

import numpy as np
import pytest

from causal_ppl.regression.least_squares import LeastSquares


@pytest.mark.parametrize("mixing", [np.eye(3), np.eye(3, 0), np.array([[1, 0, 1, 0], [0, 1, 1, 0], [0, 0, 0, 0]])])
def test_rows_and_their_scatter_give_the_shortest_weights_that_fit(mixing):
    rng = np.random.default_rng(0)
    design = rng.normal(size=(40, 3)) @ mixing
    response = design.sum(axis=1) + rng.normal(size=40)
    weights, _, rank, _ = np.linalg.lstsq(design, response)
    both = np.column_stack([design, response])
    for fit in (LeastSquares.of_rows(design, response), LeastSquares.of_scatter(both.T @ both, 1e-9)):
        np.testing.assert_allclose(fit.weights, weights, atol=1e-12)
        assert fit.rank == rank
        assert fit.explained == pytest.approx(((design @ weights) ** 2).sum())


def test_rows_keep_an_exact_fit_exact_among_nearly_collinear_predictors():
    design = np.random.default_rng(0).normal(size=(200, 2)) @ [[1, 1], [0, 1e-7]]
    response = design @ [2, -1]
    np.testing.assert_allclose(LeastSquares.of_rows(design, response).weights, [2, -1], rtol=1e-7)
