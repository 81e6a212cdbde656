"""An adjacency matrix in memory, as its labels and its cells."""

from typing import Any

import numpy as np
import pandas as pd

from causal_ppl.data.frames import as_frame, unmasked
from causal_ppl.data.names import Name, as_names, listing, locate
from causal_ppl.data.relation.sides import Sides
from causal_ppl.errors import InputError

AS_BIPARTITE = "If its rows and columns are two kinds of thing, say so with bipartite=True (--bipartite)."


def _array(matrix: Any, shape: str) -> np.ndarray:
    try:
        cells = matrix.toarray() if hasattr(matrix, "toarray") else unmasked(matrix)
    except ValueError as error:
        raise InputError(f"A matrix must be {shape}, and this one's rows differ in length.") from error
    if cells.ndim != 2:
        raise InputError(f"A matrix must be {shape}, and this one has the shape {cells.shape}.")
    return cells


def square(matrix: Any, remedy: str = "") -> tuple[tuple[Name, ...], np.ndarray]:
    """The names and cells of a square array, or of a DataFrame with its columns aligned to its rows."""
    if not isinstance(matrix, pd.DataFrame) and (frame := as_frame(matrix)) is not None:
        unlabelled = frame.index.identical(pd.RangeIndex(frame.shape[1]))  # as polars' rows are
        matrix = frame.set_axis(frame.columns) if unlabelled else frame
    if isinstance(matrix, pd.DataFrame):
        names, columns = as_names(matrix.index, "row"), as_names(matrix.columns, "column")
        if odd := sorted(set(names) ^ set(columns), key=str):
            fault = f"A matrix needs the same labels on rows and columns; {listing(odd)} are on one only."
            raise InputError(f"{fault} {remedy}".strip())
        return names, matrix.to_numpy()[:, locate(columns, names, "The matrix")]
    cells = _array(matrix, "square")
    if cells.shape[0] != cells.shape[1]:
        raise InputError(f"A matrix must be square, and this one has the shape {cells.shape}. {remedy}".strip())
    return tuple(range(len(cells))), cells


def rectangle(matrix: Any) -> tuple[Sides, np.ndarray]:
    """The sides and cells of a bipartite relation. An array's rows and columns are each numbered from 0."""
    if (frame := as_frame(matrix)) is not None:
        return Sides.of(frame.index, frame.columns, (frame.index.name, frame.columns.name)), frame.to_numpy()
    cells = _array(matrix, "a rectangle")
    return Sides.of(*map(range, cells.shape)), cells
