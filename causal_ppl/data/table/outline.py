"""What may be told of a table to someone who must not see its rows."""

import hashlib
from typing import Any, NamedTuple

import numpy as np

from causal_ppl.data.table.observations import Column, Label, Observations, Withheld, WithheldNumber, may_be_named

_BITS = 24  # of a number that count, since programs differ in how they round the last digit of a file's text


class Outline(NamedTuple):
    constant: np.ndarray  # [d] bool
    intervened: bool  # whether a column was ever set
    batches: int  # 0 without a batch column
    digest: str | None  # by which the table is known again. A file of format 1 or 2 without rows has none.
    reading: dict[str, Any]  # the options of `Table` that its columns do not show

    @classmethod
    def of(cls, table: Observations, batches: int, reading: dict[str, Any]) -> "Outline":
        return cls(table.constant, bool(table.intervened.any()), batches, digest(table), reading)


def secret(table: Observations) -> bytes:
    """Known only to those who have the whole table."""
    fractions, exponents = np.frexp(np.nan_to_num(table.cells))
    rounded = np.ldexp(np.round(fractions * 2**_BITS), exponents - _BITS) + 0.0
    hashed = hashlib.sha256(rounded.astype("<f8").tobytes())
    hashed.update(np.packbits([table.blank, table.intervened]).tobytes())
    for part in table.optional_parts().values():
        hashed.update(part.astype("<f8" if part.dtype.kind == "f" else "<i8").tobytes())
    return hashed.digest()


def digest(table: Observations) -> str:
    return hashlib.sha256(secret(table)).hexdigest()


def shown_columns(table: Observations) -> tuple[Column, ...]:
    """With a stand-in for each label that could point to a person."""
    return tuple(map(_shown, table.columns, table.cells.T))


def _shown(column: Column, cells: np.ndarray) -> Column:
    if not column.labels:
        return column
    counts = np.bincount(cells[~np.isnan(cells)].astype(int), minlength=len(column.labels))
    if column.unseen:  # Its cells are all 0, whichever level a row has.
        counts[:] = 0
    rare = [label for label, count in zip(column.labels, counts, strict=True) if not may_be_named(label, count)]
    named = stand_ins(rare, column.numeric)
    return column._replace(labels=tuple(named.get(label, label) for label in column.labels))


def stand_ins(labels: list[Label], numeric: bool) -> dict[Label, Withheld]:
    """They are numbered by the alphabet, so that whoever has the table can tell which is which."""
    kind = WithheldNumber if numeric else Withheld
    return {label: kind(f"(rare level {number})") for number, label in enumerate(sorted(labels, key=str), 1)}
