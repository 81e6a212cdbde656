"""The rows that a pandas query picks."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from causal_ppl.data.names import Name, listing
from causal_ppl.data.table.observations import ORDINAL, RARE, Column, Label, Observations
from causal_ppl.errors import InputError


def subgroup(
    table: Observations, batch: Name | None, batch_labels: Sequence[Label], where: str
) -> tuple[np.ndarray, np.ndarray]:
    """As bool, the rows that it picks and the nodes that it reads. A row that is blank in one of those is left out."""
    named = [node for node, name in enumerate(table.names) if str(name) in where]
    columns = {str(table.names[node]): _as_recorded(table.columns[node], table.cells[:, node]) for node in named}
    if batch is not None and table.batches is not None:
        columns[str(batch)] = pd.Series(batch_labels).to_numpy()[table.batches]
    frame = pd.DataFrame(columns, pd.RangeIndex(len(table.cells)))
    try:
        picked = _evaluated(frame, where)
    except Exception as error:  # pandas passes on whatever the expression raises.
        raise InputError(
            f"where={where!r} is not a pandas query on this table: {error}. Its columns are {listing(table.names)}."
            " Put a name with spaces in backticks, and a level's text in quotes."
        ) from error
    if not isinstance(picked, pd.Series) or not pd.api.types.is_bool_dtype(picked):
        raise InputError(f'where={where!r} must be true or false of each row, as "age > 60" is.')
    read = np.isin(np.arange(len(table.names)), _read(frame, where, table, named))
    rows = picked.to_numpy(bool, na_value=False) & ~table.blank[:, read].any(axis=1)
    if rows.sum() < RARE:
        raise InputError(f"where={where!r} picks {rows.sum()} rows, and an effect needs at least {RARE}.")
    return rows, read


def _evaluated(frame: pd.DataFrame, where: str) -> object:
    return frame.eval(where, engine="python", local_dict={}, global_dict={})


def _read(frame: pd.DataFrame, where: str, table: Observations, named: Sequence[int]) -> list[int]:
    """Those without which the query fails."""
    found = []
    for node in named:
        try:
            _evaluated(frame.drop(columns=str(table.names[node])), where)
        except pd.errors.UndefinedVariableError:
            found.append(node)
    return found


def _as_recorded(column: Column, cells: np.ndarray) -> np.ndarray | pd.Categorical:
    if not column.discrete:  # The rounding undoes that of the log, so that 60 is not above 60.
        return np.array([float(f"{value:.13g}") for value in np.exp(cells)]) if column.transform else cells
    levels = pd.Categorical.from_codes(
        np.nan_to_num(cells).astype(int), pd.Index(column.labels), column.type == ORDINAL
    )
    return np.asarray(levels) if column.numeric else levels
