"""Whether a sheet is a table, a list of edges or a matrix, so that none is read as another."""

import re

import numpy as np

from causal_ppl.data.io.cells import answer, is_gap, is_number
from causal_ppl.data.io.sheets import Sheet, as_text
from causal_ppl.data.names import listing
from causal_ppl.data.screening.non_measurements import ID_NAME, NEEDS_ROWS
from causal_ppl.data.screening.summary_rows import SUMMARY
from causal_ppl.data.table.columns import MOST_CODES
from causal_ppl.errors import InputError

ENDS = [("source", "target"), ("from", "to"), ("cause", "effect"), ("parent", "child"), ("src", "dst")]
AS_TABLE = "If it is a table of measurements, give it without a flag (causal-ppl fit TABLE.csv), or use read_table."


def named_ends(header: list[str]) -> tuple[int, int] | None:
    """The positions of the source and the target, where the columns' names tell them."""
    folded = [name.lower() for name in header]
    return next(((folded.index(a), folded.index(b)) for a, b in ENDS if a in folded and b in folded), None)


def _numeric(column: np.ndarray) -> bool:
    return all(is_number(cell) for cell in column if cell)


def _fractional(column: np.ndarray) -> bool:
    return _numeric(column) and any(re.search(r"[.,]\d*[1-9]", cell) for cell in column)


def check_separated(sheet: Sheet) -> None:
    if len(sheet.header) < 2:
        how = " Commas, semicolons, tabs and | are read as separators, and spaces are not." * bool(sheet.separator)
        raise InputError(f"{sheet.origin} has only {listing(sheet.header) or 'rows'}, and needs two columns.{how}")


def is_labelled_square(sheet: Sheet) -> bool:
    return len(sheet.cells) == len(sheet.header) - 1 and set(sheet.column(0)) == set(sheet.header[1:])


def refuse_correlations(sheet: Sheet) -> None:
    """In a labelled square, fractions with no 0 on the diagonal are not edges or their weights."""
    if not is_labelled_square(sheet):
        return
    columns = [sheet.column(sheet.header.index(label, 1)) for label in sheet.column(0)]
    diagonal = [column[at] for at, column in enumerate(columns)]
    fractions = any(answer(cell) is None and re.search(r"[.,]\d", cell) for column in columns for cell in column)
    if fractions and 0 not in map(answer, diagonal):
        raise InputError(f"{sheet.origin} {NEEDS_ROWS}")


def refuse_matrix(sheet: Sheet) -> None:
    if len(sheet.cells) > 1 and is_labelled_square(sheet):
        refuse_correlations(sheet)
        raise InputError(
            f"{sheet.origin} has the same labels on rows and columns. Give it with --matrix (read_matrix)."
        )


def refuse_edges(sheet: Sheet) -> None:
    """Refuse a sheet whose header names an edge's ends, or whose first two columns pair off one set of names."""
    ends = named_ends(sheet.header)
    if ends is None and _numeric(sheet.column(0, 50)):
        return
    source, target = (sheet.column(at) for at in ends or (0, 1))
    shared = sum(1 for name in set(source) & set(target) if name and not is_number(name))
    distinct = len(set(zip(source, target, strict=True))) > 0.9 * len(source)
    if ends is not None:
        listed = not (_fractional(source) or _fractional(target)) and (distinct or len(sheet.header) <= 3)
    else:
        listed = (
            distinct and len(sheet.header) <= 4 and (shared > MOST_CODES or (shared > 0 and len(sheet.header) == 2))
        )
    if listed:
        raise InputError(
            f"{sheet.origin} looks like a list of edges. Give it with --edges (read_edges). If it is a table of"
            " measurements, state its kind (--kind)."
        )


def check_first_two_are_pairs(sheet: Sheet, *, bipartite: bool = False) -> None:
    """Where the header does not name an edge's ends, the first two columns must plainly be them."""
    check_separated(sheet)
    refuse_matrix(sheet)
    header = sheet.header
    source, target = sheet.column(0), sheet.column(1)
    # x1 above x2 and x7 is a node, even if no other edge has it.
    shapes = {re.sub(r"\d+", "0", name) for name in {*source, *target}}
    if not sheet.typed and any(re.sub(r"\d+", "0", name) in shapes - {""} for name in header[:2]):
        raise InputError(
            f"{sheet.origin} has no header: line {sheet.header_line} ({listing(header)}) looks like an edge. Put"
            " source,target on the first line."
        )
    repetitive = len(set(zip(source, target, strict=True))) < len(source) / 2
    numbers = [_numeric(sheet.column(at, 200)) for at in range(len(header))]
    numbered = ID_NAME.fullmatch(header[0]) and not ID_NAME.fullmatch(header[1])
    unlike = len(header) > 2 and (numbers[0] != numbers[1] or sum(numbers) > 3 and numbers[0])
    valued = header[1].lower() in ("value", "weight", "count")
    # Two kinds of thing may well be named in two ways. The first column may still only number the rows.
    two_kinds = bipartite and (
        [name.lower() for name in header[2:]] in ([], ["value"]) or len(set(source)) < len(source)
    )
    if ((repetitive or numbered or unlike) and not two_kinds) or valued or _fractional(source) or _fractional(target):
        raise InputError(
            f"The first two columns of {sheet.origin}, {listing(header[:2])}, are not plainly pairs of nodes."
            f" {AS_TABLE} If it lists edges, name its columns source and target, or delete any column before them."
        )


def are_rising(header: list[str]) -> bool:
    """Rising whole numbers, such as years, can be names."""
    return all(map(str.isdecimal, header)) and bool((np.diff([float(name) for name in header]) > 0).all())


def check_table_header(sheet: Sheet) -> None:
    """Refuse a first row that looks like the rows below it."""
    header = sheet.header
    if sheet.typed or are_rising(header):
        return
    if all(is_number(name) or name in sheet.column(at) for at, name in enumerate(header)):
        raise InputError(
            f"{sheet.origin} has no header: line {sheet.header_line} ({listing(header, 4)}) looks like data. Put the"
            " columns' names on the first line."
        )


def _last_row(sheet: Sheet) -> list[str]:
    """As text, or nothing if too few rows stand above it to tell it from."""
    return [as_text(cell) for cell in sheet.cells.iloc[-1]] if len(sheet.cells) > 2 else []


def refuse_summary_row(sheet: Sheet) -> None:
    """A matrix's last row of totals would pass for one more node."""
    last = _last_row(sheet)
    label = next(filter(None, last), "")
    if SUMMARY.fullmatch(label) and not any(label in sheet.column(at, -1) for at in range(len(last))):
        raise InputError(f"The row {label!r} on {sheet.place(-1)} looks like a summary of the others. Delete it.")


def refuse_footnote(sheet: Sheet, modelled: list[int]) -> None:
    """A remark under a column of words would pass for a case with a level of its own, and blanks for the rest."""
    last = _last_row(sheet)
    filled = [at for at, text in enumerate(last) if text]
    if len(filled) == 1 and filled[0] in modelled and not sheet.typed:
        text = last[filled[0]]
        if not is_gap(text) and not is_number(text) and text not in sheet.column(filled[0], -1):
            raise InputError(f"The row on {sheet.place(-1)} holds only {text!r}, and looks like a footnote. Delete it.")
