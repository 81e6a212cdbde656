"""A table of measurements, a row a case and a column a node."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from causal_ppl.errors import InputError, one_of
from causal_ppl.evidence import columns
from causal_ppl.evidence.names import Name, as_names, listing, locate

MOST_COLUMNS = 10_000


class Table:
    """Measurements of several variables, perhaps under known interventions.

    data: a DataFrame, or a 2-D array whose columns are then named 0, 1, ...
    targets: the column that names each row's intervened nodes (separated by ";", blank for none), or a
        boolean DataFrame with a column for each node that was ever set.
    exclude: columns to leave out.
    missing: "refuse" blank and infinite cells, or "drop" their rows.
    kind: "continuous" or "categorical". Left out, text and booleans are categorical, fractions are continuous,
        and whole numbers are categorical if no column has fractions or more than 10 distinct numbers.
    """

    names: tuple[Name, ...]
    kind: str
    values: np.ndarray  # [rows, d] float64 as measured, or int32 codes from 0
    levels: np.ndarray  # [d] distinct values in each column
    intervened: np.ndarray  # [rows, d] bool
    constant: np.ndarray  # [d] bool; such a node stays isolated
    dependent: list[list[Name]]  # groups of continuous columns with an exact linear relation
    notices: tuple[str, ...]

    def __init__(
        self,
        data: Any,
        *,
        targets: Name | pd.DataFrame | None = None,
        exclude: Iterable[Name] = (),
        missing: str = "refuse",
        kind: str | None = None,
    ) -> None:
        one_of("missing", missing, ("refuse", "drop"))
        frame = _frame(data)
        if frame.shape[1] > MOST_COLUMNS:
            raise InputError(
                f"A table has at most {MOST_COLUMNS:,} columns, since every method compares all pairs of them, and"
                f" this has {frame.shape[1]:,}. Are its variables in rows? If so, transpose it."
            )
        header = as_names(frame.columns, "column")
        left_out = set(locate(header, [exclude] if isinstance(exclude, str) else exclude, "exclude"))
        if targets is not None and not isinstance(targets, pd.DataFrame):
            left_out.add(locate(header, [targets], "targets")[0])
        kept = [i for i in range(len(header)) if i not in left_out]
        self.names = tuple(header[i] for i in kept)
        if len(kept) < 2:
            raise InputError(f"A table needs at least two columns to relate, and this has {len(kept)}.")
        intervened = _intervened(frame, header, targets)
        notices = []
        if outside := [header[i] for i in sorted(left_out) if intervened[:, i].any()]:
            notices.append(f"Interventions on the excluded {listing(outside)} are not modelled.")

        frame = frame.iloc[:, kept].set_axis(pd.Index(self.names, dtype=object), axis=1)
        try:
            notices += self._take_cells(frame, intervened[:, kept], missing, kind)
        except InputError as error:  # A sheet often has several faults, and one answer should cover them all.
            raise InputError(f"{error}{columns.way_forward(frame, kind=kind, dropping=missing == 'drop')}") from None
        if self.constant.any():
            flat = [name for name, constant in zip(self.names, self.constant, strict=True) if constant]
            notices.append(f"Constant, and so kept without any edge: {listing(flat)}.")
        groups = columns.dependent_groups(self.values, self.constant) if self.kind == "continuous" else []
        self.dependent = [[self.names[i] for i in group] for group in groups]
        notices += [
            f"The columns {listing(group)} are exact linear functions of one another, so the edges among and"
            " around them say little. Consider leaving one out with exclude."
            for group in self.dependent
        ]
        self.notices = tuple(notices)

    def _take_cells(self, frame: pd.DataFrame, intervened: np.ndarray, missing: str, kind: str | None) -> list[str]:
        notices = columns.check_identifiers(frame, refuse=kind is None)
        whole_rows = _complete_rows(frame, missing)
        if not whole_rows.all():
            notices.append(f"Dropped {(~whole_rows).sum():,} of {len(frame):,} rows for blank or infinite cells.")
        frame, self.intervened = frame[whole_rows].infer_objects(), intervened[whole_rows]
        self.levels = frame.nunique().to_numpy()
        self.constant = self.levels == 1
        self.kind, self.values, said = columns.encode(frame, self.levels, kind)
        return notices + said

    def __repr__(self) -> str:
        set_rows = int(self.intervened.any(axis=1).sum())
        tail = f", {set_rows:,} under intervention" if set_rows else ""
        return f"Table({len(self.names):,} {self.kind} columns, {len(self.values):,} rows{tail})"


def _frame(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if not isinstance(data, np.ndarray) or data.ndim != 2:
        raise InputError(f"A table is a pandas DataFrame or a 2-D array, not this {type(data).__name__}.")
    return pd.DataFrame(data)


def _complete_rows(frame: pd.DataFrame, missing: str) -> np.ndarray:
    gaps = pd.DataFrame({name: columns.gaps(column) for name, column in frame.items()})
    counts = ", ".join(f"{name!r} ({count:,})" for name, count in gaps.sum().items() if count)
    if missing == "refuse" and counts:
        raise InputError(
            f'Blank, NA or infinite cells in {counts}. Fill them in, or drop their rows with missing="drop"'
            " (--missing drop)."
        )
    complete = ~gaps.any(axis=1).to_numpy()
    if complete.sum() < 2:
        cause = f" There are blank, NA or infinite cells in {counts}." if counts else ""
        raise InputError(f"A table needs at least two complete rows, and this has {complete.sum()}.{cause}")
    return complete


def _intervened(frame: pd.DataFrame, header: tuple[Name, ...], targets: Name | pd.DataFrame | None) -> np.ndarray:
    marks = np.zeros(frame.shape, bool)
    if isinstance(targets, pd.DataFrame):
        if not targets.index.equals(frame.index):
            raise InputError("A DataFrame of targets must have the same rows, with the same index, as the table.")
        if not targets.isin([True, False]).all(axis=None):
            raise InputError("A DataFrame of targets must hold only True and False.")
        marks[:, locate(header, as_names(targets.columns, "target"), "targets")] = targets.to_numpy(bool)
    elif targets is not None:
        codes, cells = pd.factorize(frame.iloc[:, header.index(targets)])
        for code, cell in enumerate(cells):
            # A column of whole-number names turns into floats wherever it has a blank.
            text = str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)
            found = locate(list(map(str, header)), columns.named_targets(text), f"The targets column {targets!r}")
            marks[np.ix_(codes == code, found)] = True
    return marks
