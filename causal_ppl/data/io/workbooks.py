"""Spreadsheets to rows of typed cells. pandas cannot do this for us: it reports neither merged cells nor formulas."""

import io
import warnings
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from causal_ppl.data.names import listing
from causal_ppl.errors import InputError, optional_module


class Merged(NamedTuple):
    """A range of cells that shows the value of its first. Positions count from 0, and the ends are left out."""

    top: int
    bottom: int
    left: int
    right: int


@dataclass
class Worksheet:
    rows: list[list[Any]]  # of text, numbers, dates and times; "" where blank
    state: str = "visible"  # or "hidden", or "veryHidden", which a spreadsheet does not even offer to show
    merged: list[Merged] = field(default_factory=list)
    uncomputed: list[str] = field(default_factory=list)  # formulas without a stored value, as a message names them

    def widest(self) -> int:
        return max((sum(cell != "" for cell in row) for row in self.rows), default=0)


def read_worksheet(path: Path, name: str, wanted: str | None) -> tuple[Worksheet, list[str]]:
    """The wanted page, or else the only one that holds a table, and a notice if there are others."""
    content = path.read_bytes()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # They are about styles and extensions, never cells.
            pages = READERS[path.suffix.lower()](content)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # The zip, XML and workbook layers each raise their own kinds.
        raise InputError(f"{path} is damaged, locked by a password or no {path.suffix} workbook ({error}).") from error
    filled = {title: page for title, page in pages.items() if page.widest()}
    pages = {title: page for title, page in filled.items() if page.state != "veryHidden" or title == wanted}
    if wanted is not None and wanted not in pages:
        raise InputError(f"{path} has no filled sheet {wanted!r}. It has {listing(pages) or 'none'}.")
    if not pages:
        raise InputError(f"{path} is empty.")
    title = wanted or _only_table(path, pages)
    if pages[title].uncomputed:
        raise InputError(
            f"The formula {pages[title].uncomputed[0]} of {path} has no stored value. Open the file in a spreadsheet"
            " and save it again."
        )
    said = f"Of the {len(pages)} filled sheets in {name}, only number {list(pages).index(title) + 1} was read."
    return pages[title], [said] * (len(pages) > 1)


def _only_table(path: Path, pages: dict[str, Worksheet]) -> str:
    # A page with a single column beside a wider one is a cover or a note.
    tables = [title for title, page in pages.items() if page.widest() > 1] or list(pages)
    tables = [title for title in tables if pages[title].state == "visible"] or tables
    if len(tables) > 1:
        raise InputError(f"{path} has the sheets {listing(tables)}. Choose one with sheet (--sheet).")
    return tables[0]


def _cell(value: Any) -> Any:
    if value is None:
        return ""
    if isinstance(value, bool):  # Python would take it for the number 0 or 1.
        return str(value)
    return float(value) if isinstance(value, Decimal) else value


def _xlsx(content: bytes) -> dict[str, Worksheet]:
    import openpyxl

    pages = {}
    empty_text = set()
    with closing(openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)) as book:
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Some programs state too small a range.
            pages[sheet.title] = page = Worksheet([], sheet.sheet_state)
            for row in sheet.rows:
                page.rows.append([_cell(cell.value) for cell in row])
                # A formula that came out as empty text has that type stored, and one never computed has none.
                empty_text |= {(sheet.title, c.row, c.column) for c in row if c.value is None and c.data_type == "str"}
    # Merged cells and formulas matter only where there are blanks, and finding them takes a slower second reading.
    if any("" in row or len(row) != len(page.rows[0]) for page in pages.values() for row in page.rows):
        for sheet in openpyxl.load_workbook(io.BytesIO(content)).worksheets:
            page = pages[sheet.title]
            page.merged = [Merged(m.min_row - 1, m.max_row, m.min_col - 1, m.max_col) for m in sheet.merged_cells]
            for line, row in enumerate(page.rows, 1):
                blanks = (sheet.cell(line, at) for at, value in enumerate(row, 1) if value == "")
                page.uncomputed += [
                    f"{getattr(cell.value, 'text', cell.value)!r} in row {line}"
                    for cell in blanks
                    if cell.data_type == "f" and (sheet.title, line, cell.column) not in empty_text
                ]
    return pages


def _xls(content: bytes) -> dict[str, Worksheet]:
    from openpyxl.styles.numbers import is_timedelta_format
    from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

    xlrd = optional_module("xlrd", "An .xls workbook", "formats")
    book = xlrd.open_workbook(file_contents=content, formatting_info=True, logfile=io.StringIO())
    decoders = {xlrd.XL_CELL_BOOLEAN: bool, xlrd.XL_CELL_ERROR: xlrd.error_text_from_code.get}

    def decoded(cell: Any) -> Any:
        if cell.ctype == xlrd.XL_CELL_DATE:  # Only its format tells a duration from a date.
            shown = book.format_map[book.xf_list[cell.xf_index].format_key].format_str
            return from_excel(cell.value, MAC_EPOCH if book.datemode else WINDOWS_EPOCH, is_timedelta_format(shown))
        return _cell(decoders[cell.ctype](cell.value) if cell.ctype in decoders else cell.value)

    return {
        sheet.name: Worksheet(
            [list(map(decoded, row)) for row in sheet.get_rows()],
            ("visible", "hidden", "veryHidden")[sheet.visibility],
            [Merged(*bounds) for bounds in sheet.merged_cells],
        )
        for sheet in book.sheets()
    }


def _ods_cell(cell: Any) -> Any:
    failed = cell.get_attribute_string("calcext:value-type") == "error"  # Its stored value may be 0.
    if failed or cell.value is None:  # Only its own paragraphs are shown: a comment has some too.
        return "\n".join(paragraph.inner_text for paragraph in cell.get_elements("text:p"))
    return _cell(cell.value)


def _ods_worksheet(sheet: Any, state: str) -> Worksheet:
    bare = sheet.get_elements(".//table:table-cell[@table:formula and not(@office:value-type) and not(text:p)]")
    page = Worksheet([], state, uncomputed=[repr(cell.formula) for cell in bare])
    rows = sheet.get_elements(".//table:table-row")  # The sheet's own list leaves out those in nested groups.
    while rows and rows[-1].is_empty(aggressive=True):  # A styled sheet states a million blank rows.
        rows.pop()
    for row in rows:
        row.rstrip(aggressive=True)
        cells = row.cells
        y = len(page.rows)
        page.rows += [list(map(_ods_cell, cells))] * (row.repeated or 1)
        for x, cell in enumerate(cells):
            width, height = cell.span_area()
            if width > 1 or height > 1:
                page.merged.append(Merged(y, y + max(height, 1), x, x + max(width, 1)))
    return page


def _ods(content: bytes) -> dict[str, Worksheet]:
    book = optional_module("odfdo", "An .ods workbook", "formats").Document(io.BytesIO(content))
    return {
        sheet.name: _ods_worksheet(sheet, "visible" if book.get_table_displayed(at) else "hidden")
        for at, sheet in enumerate(book.body.tables)
    }


READERS: dict[str, Callable[[bytes], dict[str, Worksheet]]] = {
    ".xlsx": _xlsx,
    ".xlsm": _xlsx,
    ".xls": _xls,
    ".ods": _ods,
}
