"""An adjacency matrix in memory, as its labels and its cells."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from causal_ppl.data.frames import as_frame, unmasked
from causal_ppl.data.names import Name, as_names, listing, locate
from causal_ppl.data.relation.sides import Sides
from causal_ppl.errors import InputError

AS_BIPARTITE = "If its rows and columns are two kinds of thing, say so with bipartite=True (--bipartite)."


class Grid(NamedTuple):
    names: tuple[Name, ...]
    sides: Sides | None
    cells: np.ndarray

    @property
    def labels(self) -> tuple[tuple[Name, ...], tuple[Name, ...]]:
        """Of the rows, and of the columns."""
        return (self.sides.rows, self.sides.columns) if self.sides else (self.names, self.names)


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


def grid(matrix: Any, *, bipartite: bool) -> Grid:
    if bipartite:
        sides, cells = _rectangle(matrix)
        return Grid(sides.names, sides, cells)
    names, cells = square(matrix, AS_BIPARTITE)
    return Grid(names, None, cells)


@contextmanager
def within(name: Name) -> Iterator[None]:
    """An error then says which of several relations it is about, if that has a name."""
    try:
        yield
    except InputError as error:
        if name == "":
            raise
        raise InputError(f"In the relation {name!r}: {error}") from error


def aligned(matrices: Mapping[Any, Any], *, bipartite: bool) -> dict[Name, Grid]:
    """Several relations' matrices, with their nodes in the order of the first."""
    if not matrices:
        raise InputError("This dict has no matrix. Give one for each relation, under its name.")
    grids: dict[Name, Grid] = {}
    for name, matrix in zip(as_names(matrices, "relation"), matrices.values(), strict=True):
        with within(name):
            own = grid(matrix, bipartite=bipartite)
            first = next(iter(grids.values()), own)
            labels = list(zip(own.labels, first.labels, strict=True))
            if odd := sorted({label for found, wanted in labels for label in set(found) ^ set(wanted)}, key=str):
                raise InputError(f"Every matrix needs the same nodes, and only some have {listing(odd)}.")
            grids[name] = first._replace(cells=own.cells[np.ix_(*(locate(*ends, "The matrix") for ends in labels))])
    return grids


def _rectangle(matrix: Any) -> tuple[Sides, np.ndarray]:
    """The sides and cells of a bipartite relation. An array's rows and columns are each numbered from 0."""
    if (frame := as_frame(matrix)) is not None:
        return Sides.of(frame.index, frame.columns, (frame.index.name, frame.columns.name)), frame.to_numpy()
    cells = _array(matrix, "a rectangle")
    return Sides.of(*map(range, cells.shape)), cells
