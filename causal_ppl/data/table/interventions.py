"""Which nodes were set in each row of a table."""

import numpy as np
import pandas as pd

from causal_ppl.data.names import Name, as_names, locate
from causal_ppl.errors import InputError


def named_targets(cell: object) -> list[str]:
    """The names in one cell of a column of interventions: a list of them, or text that separates them with ";"."""
    if isinstance(cell, tuple):
        return [str(name) for name in cell]
    # A column of whole-number names turns into floats wherever it has a blank.
    text = str(int(cell)) if isinstance(cell, float | np.floating) and cell.is_integer() else str(cell)
    return [part.strip() for part in text.split(";") if part.strip()]


def marks(frame: pd.DataFrame, header: tuple[Name, ...], targets: Name | pd.DataFrame | None) -> np.ndarray:
    """[rows, columns] bool, from the name of a column of the frame or from a DataFrame of True and False."""
    found = np.zeros(frame.shape, bool)
    if isinstance(targets, pd.DataFrame):
        if not targets.index.equals(frame.index):
            raise InputError("A DataFrame of targets must have the same rows, with the same index, as the table.")
        if not targets.isin([True, False]).all(axis=None):
            raise InputError("A DataFrame of targets must hold only True and False.")
        found[:, locate(header, as_names(targets.columns, "target"), "targets")] = targets.to_numpy(bool)
    elif targets is not None:
        column = frame.iloc[:, header.index(targets)].astype(object)
        where = f"The targets column {targets!r}"
        codes, cells = pd.factorize(column.map(_hashable))
        for code, cell in enumerate(cells):
            found[np.ix_(codes == code, locate(list(map(str, header)), named_targets(cell), where))] = True
    return found


def _hashable(cell: object) -> object:
    if isinstance(cell, list | tuple | set | frozenset | np.ndarray):
        return tuple(map(str, cell))
    return cell if pd.api.types.is_hashable(cell) else str(cell)
