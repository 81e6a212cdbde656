"""Whether a sheet is a table, a list of edges or a matrix, so that none is read as another."""

import re

import numpy as np
import pandas as pd

from causal_ppl.errors import InputError
from causal_ppl.evidence.cells import answer, is_number
from causal_ppl.evidence.columns import ID_NAME, MOST_CODES
from causal_ppl.evidence.names import listing
from causal_ppl.evidence.sheets import Sheet

_ENDS = [("source", "target"), ("from", "to"), ("cause", "effect"), ("parent", "child"), ("src", "dst")]
_SUMMARY_ROW = re.compile(r"(grand |sub)?totals?:?|(sum|mean|average):?", re.IGNORECASE)
AS_TABLE = "If it is a table of measurements, give it without a flag (causal-ppl fit TABLE.csv), or use read_table."


def named_ends(header: list[str]) -> tuple[int, int] | None:
    """The positions of the source and the target, where the columns' names tell them."""
    folded = [name.lower() for name in header]
    return next(((folded.index(a), folded.index(b)) for a, b in _ENDS if a in folded and b in folded), None)


def _numeric(column: np.ndarray) -> bool:
    return all(is_number(cell) for cell in column if cell)


def _fractional(column: np.ndarray) -> bool:
    return _numeric(column) and any(re.search(r"[.,]\d*[1-9]", cell) for cell in column)


def refuse_matrix(sheet: Sheet) -> None:
    if len(sheet.cells) == len(sheet.header) - 1 > 1 and set(sheet.column(0)) == set(sheet.header[1:]):
        raise InputError(f"{sheet.path} has the same labels on rows and columns. Give it with --matrix (read_matrix).")


def refuse_edges(sheet: Sheet) -> None:
    """Refuse a sheet whose header names an edge's ends, or whose first two columns pair off one set of names."""
    if len(sheet.header) < 2:
        return
    ends = named_ends(sheet.header)
    if ends is None and _numeric(sheet.cells[:50, 0]):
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
            f"{sheet.path} looks like a list of edges. Give it with --edges (read_edges). If it is a table of"
            " measurements, state its kind (--kind)."
        )


def pair_columns(sheet: Sheet) -> tuple[int, int]:
    """The positions of an edge file's source and target: by name, or the first two where they are plainly the pair."""
    if (ends := named_ends(sheet.header)) is not None:
        return ends
    refuse_matrix(sheet)
    header, naming = sheet.header, "name its columns source and target"
    if len(header) < 2:
        raise InputError(f"{sheet.path} has one column. Edges need two, separated by commas, semicolons or tabs.")
    source, target = sheet.column(0), sheet.column(1)
    # x1 above x2 and x7 is a node, even if no other edge has it.
    shapes = {re.sub(r"\d+", "0", name) for name in {*source, *target}}
    if any(re.sub(r"\d+", "0", name) in shapes - {""} for name in header[:2]):
        raise InputError(
            f"{sheet.path} has no header: line {sheet.header_line} ({listing(header)}) looks like an edge. Put"
            " source,target on the first line."
        )
    repetitive = len(set(zip(source, target, strict=True))) < len(source) / 2
    numbers = [_numeric(sheet.cells[:200, at]) for at in range(len(header))]
    numbered = ID_NAME.fullmatch(header[0]) and not ID_NAME.fullmatch(header[1])
    unlike = len(header) > 2 and (numbers[0] != numbers[1] or sum(numbers) > 3 and numbers[0])
    valued = header[1].lower() in ("value", "weight", "count")
    if repetitive or numbered or unlike or valued or _fractional(source) or _fractional(target):
        raise InputError(
            f"The first two columns of {sheet.path}, {listing(header[:2])}, are not plainly pairs of nodes."
            f" {AS_TABLE} If it lists edges, {naming}."
        )
    return 0, 1


def check_unread(sheet: Sheet, at: int) -> None:
    """Every row of an edge file without values is an edge, unless another column may be saying otherwise."""
    codes, distinct = pd.factorize(sheet.column(at))
    denials = [i for i, text in enumerate(distinct) if answer(text) == 0]
    if denials and not ID_NAME.fullmatch(sheet.header[at]):
        where = sheet.place((codes == denials[0]).argmax())
        raise InputError(
            f"The column {sheet.header[at]!r} holds {distinct[denials[0]]!r} on {where},"
            " so it is unclear whether every row is an edge. Write 1 and 0 in a column named value, or delete it."
        )


def check_table_header(sheet: Sheet) -> None:
    """Refuse a first row that looks like the rows below it. Rising whole numbers, such as years, can be names."""
    header = sheet.header
    if all(name.isdecimal() for name in header) and (np.diff([float(name) for name in header]) > 0).all():
        return
    if all(is_number(name) or name in sheet.column(at) for at, name in enumerate(header)):
        raise InputError(
            f"{sheet.path} has no header: line {sheet.header_line} ({listing(header, 4)}) looks like data. Put the"
            " columns' names on the first line."
        )


def refuse_summary_row(sheet: Sheet) -> None:
    """A last row of totals would pass for one more case wherever its label is in a column that is left out."""
    label = next((cell.strip() for cell in sheet.cells[-1] if cell.strip()), "") if len(sheet.cells) > 2 else ""
    if _SUMMARY_ROW.fullmatch(label) and not (sheet.cells[:-1] == label).any():
        raise InputError(f"The row {label!r} on {sheet.place(-1)} looks like a summary of the others. Delete it.")
