"""A table of measurements, a row a case and a column a node."""

from collections.abc import Iterable
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from causal_ppl.errors import InputError, one_of
from causal_ppl.evidence import advice, batches, columns, dependence, interventions, suspects, transforms
from causal_ppl.evidence.frames import as_frame
from causal_ppl.evidence.names import Name, as_names, listing, locate
from causal_ppl.evidence.transforms import Transform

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
    batch: the column that names each row's plate, site or condition. It is not a node: every continuous column
        gets a level of its own in each batch.
    transform: "log" to model the natural log of every column, or a dict such as {"dose": "log"}.
    """

    names: tuple[Name, ...]
    kind: str
    values: np.ndarray  # [rows, d] float64, transformed and centred within any batches; or int32 codes from 0
    levels: np.ndarray  # [d] distinct values in each column
    intervened: np.ndarray  # [rows, d] bool
    constant: np.ndarray  # [d] bool; such a node stays isolated
    batch: Name | None = None
    batches: np.ndarray | None = None  # [rows] codes from 0, where there are several batches
    transforms: dict[Name, str]
    _said: tuple[str, ...]  # the notices that are known once the cells are read

    def __init__(
        self,
        data: Any,
        *,
        targets: Name | pd.DataFrame | None = None,
        exclude: Iterable[Name] = (),
        missing: str = "refuse",
        kind: str | None = None,
        batch: Name | None = None,
        transform: Transform | None = None,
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
        if batch is not None:
            left_out.add(_batch_column(header, batch))
        kept = [i for i in range(len(header)) if i not in left_out]
        self.names = tuple(header[i] for i in kept)
        if len(kept) < 2:
            raise InputError(f"A table needs at least two columns to relate, and this has {len(kept)}.")
        intervened = interventions.marks(frame, header, targets)
        notices = []
        if outside := [header[i] for i in sorted(left_out) if intervened[:, i].any()]:
            notices.append(f"Interventions on the excluded {listing(outside)} are not modelled.")

        rows, labels = frame.index, _batch_labels(frame, header, batch, targets, intervened)
        frame = frame.iloc[:, kept].set_axis(pd.Index(self.names, dtype=object), axis=1).reset_index(drop=True)
        frame, converted = columns.plain_types(frame)
        suspects.refuse_moments(frame)
        counts = suspects.row_counts(frame)
        try:
            notices += converted + suspects.check_identifiers(frame, refuse=kind is None)
            complete, dropped = _complete_rows([*frame.items(), *labels.items()], missing)
            notices += dropped + self._take_cells(frame[complete], kind) + counts
        except InputError as error:  # A sheet often has several faults, and one answer should cover them all.
            way_forward = advice.way_forward(frame, labels, kind=kind, dropping=missing == "drop")
            raise InputError("\n".join([str(error), *counts]) + way_forward) from None
        self.intervened = intervened[:, kept][complete]
        if self.constant.any():
            notices.append(f"Constant, and so kept without any edge: {self._listed(self.constant)}.")
        notices += self._transform(transform, rows[complete])
        if batch is not None:
            notices += self._take_batches(batch, labels[batch][complete])
        self._said = tuple(notices)

    @cached_property
    def dependent(self) -> list[list[Name]]:
        """Groups of continuous columns with an exact linear relation. Found when first asked for, which takes time."""
        if self.kind != "continuous":
            return []
        values = self.values if self.batches is None else batches.as_one_batch(self.values, self.batches)
        return [[self.names[i] for i in group] for group in dependence.dependent_groups(values, self.constant)]

    @cached_property
    def notices(self) -> tuple[str, ...]:
        dependences = (
            f"The columns {listing(group)} are exact linear functions of one another, so the edges among and"
            " around them say little. Consider leaving one out with exclude."
            for group in self.dependent
        )
        return tuple(dict.fromkeys((*self._said, *dependences)))

    def _take_cells(self, frame: pd.DataFrame, kind: str | None) -> list[str]:
        frame = frame.infer_objects()
        self.levels = frame.nunique().to_numpy()
        self.constant = self.levels == 1
        self.kind, self.values, notices = columns.encode(frame, self.levels, kind)
        return notices

    def _transform(self, transform: Transform | None, rows: pd.Index) -> list[str]:
        self.transforms = transforms.chosen(self.names, self.constant, transform)
        if self.transforms:
            self._need_continuous("transform")
        for at, name in enumerate(self.names):
            if name in self.transforms and not self.constant[at]:
                self.values[:, at] = transforms.logs(name, self.values[:, at], rows)
        return transforms.units(self.transforms)

    def _take_batches(self, batch: Name, labels: pd.Series) -> list[str]:
        self._need_continuous("batch")
        self.batch, (codes, notices) = batch, batches.numbered(batch, labels, self.intervened)
        if codes.any():
            self.batches, self.values = codes, batches.centred(self.values, codes)
            if (absorbed := ~self.values.any(axis=0) & ~self.constant).any():
                self.constant = self.constant | absorbed
                notices.append(
                    f"Constant within each batch, and so kept without any edge: {self._listed(absorbed)}. What such"
                    f" a column does cannot be told from what {batch!r} does."
                )
        return notices

    def _need_continuous(self, option: str) -> None:
        if self.kind != "continuous":
            raise InputError(
                f"{option} (--{option}) is for continuous columns, and this table is categorical. If its columns are"
                ' measurements, pass kind="continuous" (--kind).'
            )

    def _listed(self, chosen: np.ndarray) -> str:
        return listing(self.names[i] for i in np.flatnonzero(chosen))

    def __repr__(self) -> str:
        set_rows = int(self.intervened.any(axis=1).sum())
        grouped = "" if self.batches is None else f" in {self.batches.max() + 1:,} batches"
        tail = f", {set_rows:,} under intervention" if set_rows else ""
        return f"Table({len(self.names):,} {self.kind} columns, {len(self.values):,} rows{grouped}{tail})"


def as_one_batch(table: Table) -> Table:
    """A table of observations with its batches taken out, for whatever reads only covariances and a count of rows."""
    if table.batches is None:
        return table
    rows = pd.DataFrame(batches.as_one_batch(table.values, table.batches), columns=pd.Index(table.names, dtype=object))
    return Table(rows, kind=table.kind)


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


def _batch_column(header: tuple[Name, ...], batch: object) -> int:
    if not isinstance(batch, str | Integral):
        raise InputError("batch is the name of one column. Add the batches to the table, and pass its name.")
    if batch not in header:
        raise InputError(
            f"batch names {batch!r}, and the columns are {listing(header)}. If a frame's index holds the batches, make"
            " it a column with reset_index()."
        )
    return header.index(batch)


def _batch_labels(
    frame: pd.DataFrame, header: tuple[Name, ...], batch: Name | None, targets: object, intervened: np.ndarray
) -> dict[Name, pd.Series]:
    """The batch column by its name, if there is one. Where it is also the targets, a blank is the batch of controls."""
    if batch is None:
        return {}
    if not isinstance(targets, pd.DataFrame) and batch == targets:
        return {batch: pd.Series(batches.target_sets(intervened))}
    column = frame.iloc[:, header.index(batch)].reset_index(drop=True)
    return {batch: columns.plain_types(column.to_frame(batch))[0][batch]}


def _complete_rows(named: list[tuple[Any, pd.Series]], missing: str) -> tuple[np.ndarray, list[str]]:
    gaps = pd.DataFrame({name: columns.gaps(column) for name, column in named})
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
    dropped = f"Dropped {(~complete).sum():,} of {len(complete):,} rows for blank or infinite cells."
    return complete, [] if complete.all() else [dropped]
