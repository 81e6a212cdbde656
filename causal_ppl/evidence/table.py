"""A table of measurements, a row a case and a column a node."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from causal_ppl.errors import InputError, one_of
from causal_ppl.evidence import advice, columns, dependence, interventions, suspects
from causal_ppl.evidence.frames import as_frame
from causal_ppl.evidence.names import Name, as_names, listing, locate

MOST_COLUMNS = 10_000


class Table:
    """Measurements of several variables, perhaps under known interventions.

    data: a pandas, polars or Arrow frame, or a 2-D array whose columns are then named 0, 1, ...
    targets: the column that names each row's intervened nodes (a list, or separated by ";"; blank for none),
        or a boolean DataFrame with a column for each node that was ever set.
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
    _said: tuple[str, ...]  # the notices that are known once the cells are read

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
        check_width(frame.shape[1])
        if (marked := as_frame(targets)) is not None:
            targets = marked
        elif isinstance(targets, pd.Series | np.ndarray | list):
            raise InputError("targets is the name of a column. Add these to the table as one, and pass its name.")
        header = as_names(frame.columns, "column")
        left_out = set(locate(header, [exclude] if isinstance(exclude, str) else exclude, "exclude"))
        if targets is not None and not isinstance(targets, pd.DataFrame):
            left_out.add(locate(header, [targets], "targets")[0])
        kept = [i for i in range(len(header)) if i not in left_out]
        self.names = tuple(header[i] for i in kept)
        if len(kept) < 2:
            raise InputError(f"A table needs at least two columns to relate, and this has {len(kept)}.")
        intervened = interventions.marks(frame, header, targets)
        notices = []
        if outside := [header[i] for i in sorted(left_out) if intervened[:, i].any()]:
            notices.append(f"Interventions on the excluded {listing(outside)} are not modelled.")

        frame = frame.iloc[:, kept].set_axis(pd.Index(self.names, dtype=object), axis=1).reset_index(drop=True)
        frame, converted = columns.plain_types(frame)
        suspects.refuse_moments(frame)
        counts = suspects.row_counts(frame)
        try:
            notices += converted + self._take_cells(frame, intervened[:, kept], missing, kind) + counts
        except InputError as error:  # A sheet often has several faults, and one answer should cover them all.
            way_forward = advice.way_forward(frame, kind=kind, dropping=missing == "drop")
            raise InputError("\n".join([str(error), *counts]) + way_forward) from None
        if self.constant.any():
            flat = [name for name, constant in zip(self.names, self.constant, strict=True) if constant]
            notices.append(f"Constant, and so kept without any edge: {listing(flat)}.")
        self._said = tuple(notices)

    @cached_property
    def dependent(self) -> list[list[Name]]:
        """Groups of continuous columns with an exact linear relation. Found when first asked for, which takes time."""
        groups = dependence.dependent_groups(self.values, self.constant) if self.kind == "continuous" else []
        return [[self.names[i] for i in group] for group in groups]

    @cached_property
    def notices(self) -> tuple[str, ...]:
        dependences = (
            f"The columns {listing(group)} are exact linear functions of one another, so the edges among and"
            " around them say little. Consider leaving one out with exclude."
            for group in self.dependent
        )
        return tuple(dict.fromkeys((*self._said, *dependences)))

    def _take_cells(self, frame: pd.DataFrame, intervened: np.ndarray, missing: str, kind: str | None) -> list[str]:
        notices = suspects.check_identifiers(frame, refuse=kind is None)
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


def noted(table: Table, notices: Iterable[str]) -> Table:
    """A table that has just been made, with these notices before its own."""
    table._said = (*notices, *table._said)
    return table


def check_width(count: int) -> None:
    if count > MOST_COLUMNS:
        raise InputError(
            f"A table has at most {MOST_COLUMNS:,} columns, since every method compares all pairs of them, and"
            f" this has {count:,}. Are its variables in rows? If so, transpose it."
        )


def _frame(data: Any) -> pd.DataFrame:
    if (frame := as_frame(data)) is not None:
        return frame
    if not isinstance(data, np.ndarray) or data.ndim != 2:
        raise InputError(f"A table is a pandas, polars or Arrow frame or a 2-D array, not this {type(data).__name__}.")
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
