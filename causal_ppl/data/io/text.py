"""Separated text, perhaps compressed, to rows of cells. Also the one way out to CSV."""

import bz2
import csv
import gzip
import lzma
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from causal_ppl.errors import InputError

ENCODING = "utf-8-sig"
LOOK_AHEAD = 200  # rows from which the separator and the header are found
Row = tuple[int, list[Any]]  # the line on which it starts, and its cells

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SEPARATORS = "\t;|,"  # A tie goes to the earlier, since commas also occur in numbers and in names.
_SPACED_NUMBERS = re.compile(r" *(-?\d+(,\d+)? +)+-?\d+(,\d+)? *[\r\n]*")
_END = "\x1f"
# Apostrophes are counted in, so that a name that starts with one survives the round trip too.
_RUNNABLE = re.compile(r"'*[=+\-@\t\r]")


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    """Write a frame. Text that a spreadsheet would run gets a leading apostrophe, which `tidy` removes."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _RUNNABLE.match(cell) else cell

    text = frame.select_dtypes(exclude=["number", "bool", "boolean"])
    safe = frame.assign(**text.map(inert)).rename(columns=inert)
    # The csv module quotes a bare carriage return only if it quotes all text.
    returns = any("\r" in cell for cell in chain(frame.columns, text.to_numpy().ravel()) if isinstance(cell, str))
    safe.to_csv(path, index=False, encoding="utf-8", quoting=csv.QUOTE_NONNUMERIC if returns else csv.QUOTE_MINIMAL)


def tidy(cell: str) -> str:
    """A cell without its padding, and without the apostrophe that `write_csv` adds."""
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and _RUNNABLE.match(cell) else cell


@contextmanager
def opened(path: Path, encoding: str = ENCODING) -> Iterator[TextIO]:
    """The file as text with its line ends kept, unpacked if its name ends in .gz, .bz2 or .xz."""
    try:
        file = _OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding=encoding, newline="")
    except (LookupError, TypeError) as error:
        raise InputError(f"There is no text encoding {encoding!r}. Try cp1252, utf-16 or utf-8.") from error
    try:
        with file:
            yield file
    except (EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path} is truncated or damaged ({error}).") from error


def not_text(path: Path, fault: str) -> InputError:
    return InputError(
        f"{path} {fault}. Save it as CSV UTF-8, or give its encoding (--encoding): cp1252 for Excel's plain CSV in"
        " western Europe and America, utf-16 for its Unicode text. Any other format needs its own ending, such as"
        " .xlsx or .gz."
    )


def rows(path: Path, file: Iterator[str]) -> tuple[Iterator[Row], str]:
    """The file's rows, and their separator."""
    head = list(islice(file, LOOK_AHEAD)) or [""]
    head[0] = head[0].removeprefix("\ufeff")
    if any("\0" in line for line in head):
        raise not_text(path, "holds zero bytes, which text does not")
    if stated := re.fullmatch(r'"?sep=([^"\n\r])"?\s*', head[0]):
        separator = stated[1]
        head[0] = "\n"
    elif _is_spaced(head):
        separator = "\t"  # Its commas are decimal marks, so the file has one column, and is refused for that.
    else:
        separator = max(_SEPARATORS, key=lambda candidate: _regularity(head, candidate))
    return _records(path, chain(head, file, [_END]), separator), separator


def _is_spaced(lines: list[str]) -> bool:
    below = [line for line in lines[1:] if line.strip()]
    return bool(below) and "," not in lines[0] and all(map(_SPACED_NUMBERS.fullmatch, below))


def _regularity(lines: list[str], separator: str) -> tuple[int, bool]:
    """How many of the lines the separator cuts into the same number of cells."""
    try:
        widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        widths = Counter()
    agreeing = max((count for width, count in widths.items() if width > 1), default=0)
    return agreeing, not agreeing and separator == ","


def _records(path: Path, lines: Iterable[str], separator: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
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
