"""A header and the cells below it: where files of every format, and DataFrames, meet."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from causal_ppl.data.io import text, typed_files, workbooks
from causal_ppl.data.io.text import ENCODING, LOOK_AHEAD, Row, tidy
from causal_ppl.data.names import listing
from causal_ppl.errors import InputError, file_name

IsHeader = Callable[[list[str]], object]
_UNREAD = (".xlsb", ".numbers", ".zip", ".feather", ".rds", ".rdata", ".sas7bdat")


def as_text(cell: object) -> str:
    """A cell as a name or a label. A whole number has no decimal point, however it was stored."""
    if isinstance(cell, str):
        return tidy(cell)
    if isinstance(cell, float | np.floating) and cell.is_integer():
        return str(int(cell))
    return "" if pd.isna(cell) is True else str(cell)


@dataclass(frozen=True, eq=False)
class Sheet:
    origin: str  # a file's path, or the name of the argument that held a DataFrame
    header: list[str]
    cells: pd.DataFrame  # addressed by position; the index says where each row is in the origin
    header_line: int | None = None  # None where the origin itself names and types its columns
    separator: str | None = None  # None unless the origin is text
    short: tuple[int, ...] = ()  # lines that ended early and were filled with blanks
    labels: int = 0  # how many of the first columns were a DataFrame's index
    codes: dict[int, pd.Series] = field(default_factory=dict)  # what is stored, where cells show value labels
    measures: dict[int, str] = field(default_factory=dict)  # the types that the file states and its cells do not show
    notices: tuple[str, ...] = ()
    name: str = "the file"  # what notices call it. They are stored and passed on, so it is never a file's own name.

    @classmethod
    def of(cls, frame: pd.DataFrame, origin: str) -> "Sheet":
        return cls(origin, [as_text(name) for name in frame.columns], frame, name=origin)

    @property
    def typed(self) -> bool:
        return self.header_line is None

    def column(self, at: int, rows: int | None = None) -> np.ndarray:
        """A column, or its first rows, as text."""
        cells = self.cells.iloc[:rows, at].to_numpy()
        try:
            codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        except TypeError:  # The cells are lists or dicts.
            codes = np.arange(len(cells))
            distinct = cells
        return np.array([as_text(cell) for cell in distinct], object)[codes]

    def coded(self) -> "Sheet":
        """The sheet with the stored codes in place of their value labels."""
        if not self.codes:
            return self
        cells = self.cells.copy()
        for at, codes in self.codes.items():
            cells.isetitem(at, codes.to_numpy())
        return replace(self, cells=cells, codes={})

    def without(self, blank: np.ndarray) -> "Sheet":
        """The sheet with these [row, column] cells made blank."""
        cells = self.cells.mask(blank) if self.typed else self.cells.mask(blank, "")
        return replace(self, cells=cells, codes={at: codes.mask(blank[:, at]) for at, codes in self.codes.items()})

    def without_header(self) -> "Sheet":
        """With what was taken for a header as its first row of cells."""
        first = pd.DataFrame([self.header], [self.header_line], dtype=object)
        return replace(self, cells=pd.concat([first, self.cells]))

    def place(self, row: int) -> str:
        return f"{'row' if self.typed else 'line'} {self.cells.index[row]} of {self.origin}"


def read_sheet(
    path: str | Path,
    name: str,
    *,
    encoding: str = ENCODING,
    sheet: str | None = None,
    is_header: IsHeader = lambda cells: False,
    corner: bool = False,
) -> Sheet:
    """`name` is what notices call the file, and `is_header` knows a header by its names.

    With `corner`, the header may lack a cell above the row labels.
    """
    path = file_name(path)
    suffix = path.suffix.lower()
    if suffix in _UNREAD:
        raise InputError(f"{path} is a {path.suffix} file. Save it as CSV, .xlsx or Parquet.")
    if sheet is not None and suffix not in workbooks.READERS:
        raise InputError(f"sheet (--sheet) is for workbooks, and {path} is not one.")
    try:
        if suffix in typed_files.READERS:
            return replace(_of_typed_file(path, None if encoding == ENCODING else encoding, corner), name=name)
        if suffix in workbooks.READERS:
            page, notices = workbooks.read_worksheet(path, name, sheet)
            found = _arrange(path, name, enumerate(page.rows, 1), None, is_header, corner, page.merged)
            return replace(found, notices=(*notices, *found.notices))
        with text.opened(path, encoding) as file:
            return _arrange(path, name, *text.rows(path, file), is_header, corner)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except UnicodeError as error:
        raise text.not_text(path, f"is not {encoding.removesuffix('-sig')} text") from error


def _of_typed_file(path: Path, encoding: str | None, corner: bool) -> Sheet:
    frame, value_labels, measures = typed_files.read_typed_file(path, encoding)
    index = frame.index
    header = [as_text(name) for name in frame.columns]
    codes = {}
    if not header:
        raise InputError(f"{path} is empty.")
    for name, labels in value_labels.items():
        if categories := typed_files.category_names(frame[name], labels):
            codes[frame.columns.get_loc(name)] = frame[name].copy()
            shown = frame[name].astype(object).replace(categories)
            frame[name] = pd.Categorical(shown, shown[frame[name].dropna().sort_values().index].unique())
    numbering = types.is_integer_dtype(index) and index.name is None
    copied = all(name in frame.columns for name in index.names)  # as set_index(drop=False) leaves it
    if copied or (numbering and not (corner and set(map(str, index)) == set(header))):
        stated = {frame.columns.get_loc(name): measure for name, measure in measures.items()}
        return Sheet(str(path), header, frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), codes=codes, measures=stated)
    cells = frame.reset_index(allow_duplicates=True).set_axis(pd.RangeIndex(1, len(frame) + 1))
    return Sheet(str(path), [*map(as_text, index.names), *header], cells, labels=index.nlevels)


def _is_filled(cell: object) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())


def _header_position(head: list[list[str]], is_header: IsHeader) -> int:
    """The first row that is known as a header, or else the first that is too full to be a title."""
    for at, cells in enumerate(head[:10]):
        if is_header(cells):
            return at
    counts = [sum(map(bool, cells)) for cells in head]
    usual = max(Counter(counts).items(), key=lambda item: item[::-1])[0]
    for at, cells in enumerate(head):
        comment = cells[0].startswith("# ") and counts[at] < usual
        if 2 * counts[at] > usual and not comment:
            return at
    return 0


def _arrange(
    path: Path,
    name: str,
    rows: Iterator[Row],
    separator: str | None,
    is_header: IsHeader,
    corner: bool,
    merged: Sequence[workbooks.Merged] = (),
) -> Sheet:
    """Find the header, and leave out blank rows and columns."""
    rows = (row for row in rows if any(map(_is_filled, row[1])))
    if not (head := list(islice(rows, LOOK_AHEAD))):
        raise InputError(f"{path} is empty.")
    written = [list(map(as_text, cells)) for _, cells in head]
    notices = []
    at = _header_position(written, is_header)
    header_line = head[at][0]
    header = written[at]
    below = written[at + 1 :]
    if at:
        notices.append(f"The header of {name} is on line {header_line}, and what is above it was skipped.")
    if corner and header[0] and set(map(len, below)) == {len(header) + 1} and any(cells[-1] for cells in below):
        header = ["", *header]
    cells, lines, short = _grid(path, chain(head[at + 1 :], rows), header, header_line)
    short = short if separator else []  # A workbook stores no trailing blanks.
    if short:
        notices.append(f"Lines of {name} that end early were filled with blanks: {listing(short, 5)}.")
    used = [i for i, title in enumerate(header) if title or any(map(_is_filled, cells[:, i]))]
    _spread(cells, lines, merged)
    if len(used) < len(header):
        header = [header[i] for i in used]
        cells = cells[:, used]
    if again := _repeats(header, cells):
        notices.append(f"Skipped the header of {name} where it recurs, on line {listing(lines[again].tolist())}.")
        cells = np.delete(cells, again, axis=0)
        lines = np.delete(lines, again)
    frame = pd.DataFrame(cells, lines, dtype=object, copy=False)
    return Sheet(str(path), header, frame, header_line, separator, tuple(short), notices=tuple(notices), name=name)


def _grid(path: Path, rows: Iterable[Row], header: list[str], header_line: int) -> tuple[np.ndarray, np.ndarray, list]:
    width = len(header)
    named = max(i + 1 for i, name in enumerate(header) if name)
    flat: list[Any] = []
    lines, short = [], []
    for line, cells in rows:
        if len(cells) != width:
            if any(map(_is_filled, cells[width:])):
                raise InputError(
                    f"Line {line} of {path} has {len(cells)} cells, and the header on line {header_line} has {width}"
                    f" ({listing(header, 4)}). Name every column, and quote any cell that holds the separator."
                )
            if len(cells) < named:
                short.append(line)
            cells = (cells + [""] * width)[:width]
        flat += cells
        lines.append(line)
    return np.array(flat, object).reshape(-1, width), np.array(lines, int), short


def _spread(cells: np.ndarray, lines: np.ndarray, merged: Iterable[workbooks.Merged]) -> None:
    """Give all the cells of each merged range the value that it shows."""
    for top, bottom, left, right in merged:
        first, last = np.searchsorted(lines, [top + 1, bottom + 1])
        if first == last or lines[first] != top + 1 or left >= cells.shape[1]:
            continue  # It is blank, or part of the header or a title.
        banner = right - left > 1 and sum(map(_is_filled, cells[first])) == 1  # Spread, it would pass for a case.
        if not banner:
            cells[first:last, left:right] = cells[first, left]


def _repeats(header: list[str], cells: np.ndarray) -> list[int]:
    """Rows that repeat the header, as files that were joined end to end have."""
    last = header[-1]
    if len(set(header)) < max(len(header), 2) or not re.search(r"[^\W\d]", last):
        return []
    found = [i for i, cell in enumerate(cells[:, -1].tolist()) if isinstance(cell, str) and last in cell]
    return [i for i in found if [as_text(cell).lstrip("\ufeff") for cell in cells[i]] == header]
