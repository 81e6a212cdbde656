"""The sweep operator (Goodnight 1979), which takes a column into a regression or out of it."""

import math

import numpy as np

from causal_ppl.jit.kernels import compiled


@compiled
def sweep(matrix: np.ndarray, size: int, column: int) -> float:
    """In place, on the first `size` rows and columns of a symmetric matrix. Returns the log of the pivot's size.

    Among swept columns it leaves minus their inverse; between those and others, regression weights; and among the
    others, the residuals' cross-products. A second sweep undoes the first.
    """
    source = matrix[column]
    pivot = matrix[column, column]
    for i in range(size):
        row, entry = matrix[i], source[i]
        if i != column and entry != 0:
            share = entry / pivot
            for j in range(size):
                row[j] -= share * source[j]
    for i in range(size):
        matrix[i, column] = source[i] = source[i] / abs(pivot)
    source[column] = -1 / pivot
    return math.log(abs(pivot))
