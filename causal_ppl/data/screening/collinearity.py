"""Columns that are exact linear functions of others."""

import numpy as np
from scipy.linalg import solve_triangular

from causal_ppl.data.table.columns import standardised


def dependent_groups(values: np.ndarray, constant: np.ndarray) -> list[list[int]]:
    """Each column that is an exact linear function of earlier ones, with those columns."""
    unit = standardised(values)[0][:, ~constant] / np.sqrt(len(values))
    position = np.flatnonzero(~constant)
    rows = len(values)
    if rows > len(position) + 1:
        return [position[group].tolist() for group in _combinations(unit.T @ unit)]
    # Every column is now a function of the others; only copies mean anything.
    return [position[group].tolist() for group in _copies(unit)] if rows > 3 else []


def _copies(unit: np.ndarray) -> list[list[int]]:
    """Each column that repeats an earlier one, or its negative, with the first such column."""
    first: dict[bytes, int] = {}
    groups = []
    for at, column in enumerate(np.rint(unit.T * 1e6).astype(np.int64)):
        original = first.setdefault(max(column.tobytes(), (-column).tobytes()), at)
        if original != at:
            groups.append([original, at])
    return groups


def _combinations(correlations: np.ndarray) -> list[list[int]]:
    """Cholesky's factorisation, which passes over each column that the earlier ones leave no variance."""
    factor = np.zeros_like(correlations)
    basis = np.zeros(len(correlations), bool)
    for j in range(len(factor)):
        residual = correlations[j:, j] - factor[j:, :j] @ factor[j, :j]
        if residual[0] >= 1e-11:
            factor[j:, j] = residual / np.sqrt(residual[0])
            basis[j] = True
    kept = np.flatnonzero(basis)
    spare = np.flatnonzero(~basis)
    weights = solve_triangular(factor[np.ix_(kept, kept)].T, factor[np.ix_(spare, kept)].T)
    return [[*kept[np.abs(column) > 1e-5], int(j)] for j, column in zip(spare, weights.T, strict=True)]
