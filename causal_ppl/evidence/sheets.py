"""The one way in for files: CSV, TSV or xlsx to a header and cells of text. Also the one way out to CSV."""

import csv
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from causal_ppl.errors import InputError
from causal_ppl.evidence.names import listing

ENCODING = "utf-8-sig"
Row = tuple[int, list[str]]  # the line on which it starts, and its cells

_SEPARATORS = "\t;|,"  # A tie goes to the earlier, since commas also occur in numbers and in names.
_LOOK_AHEAD = 200  # rows from which the separator and the header are found
_END = "\x1f"
# Apostrophes are counted in, so that a name that starts with one survives the round trip too.
_RUNNABLE = re.compile(r"'*[=+\-@\t\r]")


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    """Write a frame. Text that a spreadsheet would run gets a leading apostrophe, which `tidy` removes."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _RUNNABLE.match(cell) else cell

    text = frame.select_dtypes(exclude=["number", "bool", "boolean"])
    frame.assign(**text.map(inert)).to_csv(path, index=False, encoding="utf-8")


def tidy(cell: str) -> str:
    """A cell without its padding, and without the apostrophe that `write_csv` adds."""
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and _RUNNABLE.match(cell) else cell


def tidied(cells: np.ndarray) -> np.ndarray:
    codes, distinct = pd.factorize(cells.ravel())
    return np.array([tidy(cell) for cell in distinct], object)[codes].reshape(cells.shape)


@dataclass(frozen=True, eq=False)
class Sheet:
    """A file's header and the cells below it, without blank rows and columns."""

    path: Path
    header: list[str]
    cells: np.ndarray  # [rows, columns] of str, not yet tidied
    lines: np.ndarray  # [rows] where each is in the file
    header_line: int
    separator: str | None  # None for a workbook
    short: list[int]  # lines that ended early and were filled with blanks
    notices: tuple[str, ...]

    def column(self, at: int) -> np.ndarray:
        return tidied(self.cells[:, at])

    def place(self, row: int) -> str:
        return f"line {self.lines[row]} of {self.path}"


def read_sheet(
    path: str | Path,
    *,
    encoding: str = ENCODING,
    sheet: str | None = None,
    is_header: Callable[[list[str]], object] = lambda cells: False,
    corner: bool = False,
) -> Sheet:
    """`is_header` knows a header by its names. With `corner`, the header may lack a cell above the row labels."""
    if not isinstance(path, str | PathLike):
        raise InputError(f"Expected the name of a file, not a {type(path).__name__}.")
    path = Path(path).expanduser()
    if path.suffix.lower() in (".xls", ".xlsb", ".ods", ".numbers", ".gz", ".zip", ".parquet"):
        raise InputError(f"{path} is a {path.suffix} file. Save it as CSV or .xlsx.")
    try:
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            rows, notices = _workbook_rows(path, sheet)
            return _arrange(path, iter(rows), None, is_header, corner, notices)
        if sheet is not None:
            raise InputError(f"sheet (--sheet) is for .xlsx workbooks, and {path} is not one.")
        with _opened(path, encoding) as file:
            return _arrange(path, *_text_rows(path, file), is_header, corner, [])
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except UnicodeError as error:
        raise _not_text(path, f"is not {encoding.removesuffix('-sig')} text") from error


def _opened(path: Path, encoding: str) -> Any:
    try:
        return path.open(encoding=encoding, newline="")
    except (LookupError, TypeError) as error:
        raise InputError(f"There is no text encoding {encoding!r}. Try cp1252, utf-16 or utf-8.") from error


def _not_text(path: Path, fault: str) -> InputError:
    return InputError(
        f"{path} {fault}. Save it as CSV UTF-8, or give its encoding (--encoding): cp1252 for Excel's plain CSV in"
        " western Europe and America, utf-16 for its Unicode text. A workbook's name must end in .xlsx."
    )


def _text_rows(path: Path, file: Iterator[str]) -> tuple[Iterator[Row], str]:
    head = list(islice(file, _LOOK_AHEAD)) or [""]
    head[0] = head[0].removeprefix("\ufeff")
    if any("\0" in line for line in head):
        raise _not_text(path, "holds zero bytes, which text does not")
    if stated := re.fullmatch(r'"?sep=([^"\n\r])"?\s*', head[0]):
        separator, head[0] = stated[1], "\n"
    else:
        separator = max(_SEPARATORS, key=lambda candidate: _regularity(head, candidate))
    return _records(path, chain(head, file, [_END]), separator), separator


def _regularity(lines: list[str], separator: str) -> tuple[int, bool]:
    """How many of the lines the separator cuts into the same number of cells."""
    try:
        widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        widths = Counter()
    agreeing = max((count for width, count in widths.items() if width > 1), default=0)
    return agreeing, not agreeing and separator == ","


def _records(path: Path, lines: Iterable[str], separator: str) -> Iterator[Row]:
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    try:
        for cells in reader:
            if cells and cells[-1].endswith(_END):  # Only an open quotation takes the end mark into its cell.
                if cells == [_END]:
                    return
                break
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"Cannot read line {line} of {path}: {error}. Is a quotation mark left open?") from error
    raise InputError(f"A quotation mark on line {line} of {path} is never closed.")


def _workbook_rows(path: Path, wanted: str | None) -> tuple[list[Row], list[str]]:
    pages = {title: rows for title, rows in _pages(path, computed=True).items() if any(map(any, rows))}
    # A page with a single column beside a wider one is a cover or a note.
    tables = [title for title, rows in pages.items() if any(sum(map(bool, row)) > 1 for row in rows)] or list(pages)
    if wanted is not None and wanted not in pages:
        raise InputError(f"{path} has no filled sheet {wanted!r}. It has {listing(pages) or 'none'}.")
    if wanted is None and len(tables) > 1:
        raise InputError(f"{path} has the sheets {listing(tables)}. Choose one with sheet (--sheet).")
    if not pages:
        return [], []
    title = wanted or tables[0]
    if not all(map(all, pages[title])):
        _check_computed(path, pages[title], _pages(path, computed=False)[title])
    notices = [f"Of the sheets in {path.name}, only {title!r} was read."] if len(pages) > 1 else []
    return list(enumerate(pages[title], 1)), notices


def _check_computed(path: Path, values: list[list[str]], formulas: list[list[str]]) -> None:
    for line, (row, typed) in enumerate(zip(values, formulas, strict=True), 1):
        # A formula that can give the empty text may be blank on purpose.
        if lost := [text for value, text in zip(row, typed, strict=True) if text and not value and '""' not in text]:
            raise InputError(
                f"The formula {lost[0]!r} in row {line} of {path} has no stored value. Open the file in a spreadsheet"
                " and save it again."
            )


def _pages(path: Path, *, computed: bool) -> dict[str, list[list[str]]]:
    import openpyxl

    pages = {}
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # They are about styles and extensions, never cells.
        try:
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=computed)) as book:
                for page in book.worksheets:
                    page.reset_dimensions()  # Some programs state too small a range.
                    pages[page.title] = [list(map(_cell_text, row)) for row in page.values]
        except Exception as error:  # The zip, XML and workbook layers each raise their own kinds.
            raise InputError(f"{path} is damaged, locked by a password or not an .xlsx workbook ({error}).") from error
    return pages


def _cell_text(cell: object) -> str:
    text = "" if cell is None else str(cell)
    # The added zero keeps a true 1.234 from being taken for text in which the point marks thousands.
    return f"{text}0" if isinstance(cell, float) and text[-4:-3] == "." and 1 <= abs(cell) < 1000 else text


def _filled(cells: list[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _header_position(head: list[Row], is_header: Callable[[list[str]], object]) -> int:
    """The first row that is known as a header, or else the first that is too full to be a title."""
    for at, (_, cells) in enumerate(head[:10]):
        if is_header([tidy(cell) for cell in cells]):
            return at
    counts = [_filled(cells) for _, cells in head]
    usual = max(Counter(counts).items(), key=lambda item: item[::-1])[0]
    for at, (_, cells) in enumerate(head):
        comment = cells[0].startswith("# ") and counts[at] < usual
        if 2 * counts[at] > usual and not comment:
            return at
    return 0


def _arrange(
    path: Path,
    rows: Iterator[Row],
    separator: str | None,
    is_header: Callable[[list[str]], object],
    corner: bool,
    notices: list[str],
) -> Sheet:
    rows = (row for row in rows if "".join(row[1]).strip())
    if not (head := list(islice(rows, _LOOK_AHEAD))):
        raise InputError(f"{path} is empty.")
    at = _header_position(head, is_header)
    header_line, header = head[at][0], [tidy(cell) for cell in head[at][1]]
    if at:
        titles = listing([" ".join(cells).strip()[:60] for _, cells in head[:at]], 3)
        notices.append(f"The header of {path.name} is on line {header_line}; skipped what is above it: {titles}.")
    if corner and header[0] and {len(cells) for _, cells in head[at + 1 :]} == {len(header) + 1}:
        header = ["", *header] if any(cells[-1].strip() for _, cells in head[at + 1 :]) else header
    cells, lines, short = _grid(path, chain(head[at + 1 :], rows), header, header_line)
    short = short if separator else []  # A workbook stores no trailing blanks.
    if short:
        notices.append(f"Lines of {path.name} that end early were filled with blanks: {listing(short, 5)}.")
    used = [i for i, name in enumerate(header) if name or any(map(str.strip, cells[:, i]))]
    if len(used) < len(header):
        header, cells = [header[i] for i in used], cells[:, used]
    if again := _repeats(header, cells):
        notices.append(f"Skipped the header of {path.name} where it recurs, on line {listing(lines[again].tolist())}.")
        cells, lines = np.delete(cells, again, axis=0), np.delete(lines, again)
    return Sheet(path, header, cells, lines, header_line, separator, short, tuple(notices))


def _grid(path: Path, rows: Iterable[Row], header: list[str], header_line: int) -> tuple[np.ndarray, np.ndarray, list]:
    width, named = len(header), max(i + 1 for i, name in enumerate(header) if name)
    flat: list[str] = []
    lines, short = [], []
    for line, cells in rows:
        if len(cells) != width:
            if _filled(cells[width:]):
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


def _repeats(header: list[str], cells: np.ndarray) -> list[int]:
    """Rows that repeat the header, as files that were joined end to end have."""
    last = header[-1]
    if len(set(header)) < max(len(header), 2) or not re.search(r"[^\W\d]", last):
        return []
    found = [i for i, cell in enumerate(cells[:, -1].tolist()) if last in cell]
    return [i for i in found if [tidy(cell.lstrip("\ufeff")) for cell in cells[i]] == header]
