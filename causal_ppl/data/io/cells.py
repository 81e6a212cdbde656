"""What a file's cells mean: numbers in any locale, booleans, categories and gaps."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date, time, timedelta

import numpy as np
import pandas as pd

from causal_ppl.data.io.sheets import Sheet, as_text
from causal_ppl.data.names import listing
from causal_ppl.data.relation.numbers import AS_COUNTS
from causal_ppl.data.table.censoring import NOT_DETECTED, SIGNED
from causal_ppl.data.table.column_types import Stated, plain_label
from causal_ppl.data.table.columns import SPREADSHEET_ERROR, is_numeric
from causal_ppl.data.table.observations import BINARY, CONTINUOUS, NOMINAL
from causal_ppl.errors import InputError

_GAPS = {"", "na", "n/a", "nan", "null", "<na>", "#n/a", "?"}
_NUMERIC_GAPS = _GAPS | {"-", "–", "—", ".", "none", "n.a.", "missing"}  # Among text these could be categories.
_ANSWERS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
_SPACES = " '’\u00a0\u202f\u2009"
_OTHER = {".": ",", ",": "."}


def _pattern(mark: str) -> str:
    group = f"[{_OTHER[mark]}{_SPACES}]"
    digits = rf"[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|[1-9][0-9]?(?:{group}[0-9]{{2}})+{group}[0-9]{{3}}"
    return rf"[-+−]?(?:(?:{digits})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+−]?[0-9]+)?"


def _line(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"^[ \t'\u00a0]*{pattern}[ \t\u00a0]*$", re.MULTILINE)


_NUMBER = {mark: re.compile(rf"{_pattern(mark)}|[-+]?(?i:inf|infinity)") for mark in _OTHER}
_PLAIN = {mark: str.maketrans({mark: ".", "−": "-"} | dict.fromkeys(_OTHER[mark] + _SPACES)) for mark in _OTHER}
_ONLY = {mark: _line(rf"(?!{_pattern(_OTHER[mark])}[ \t\u00a0]*$){_pattern(mark)}") for mark in _OTHER}
_EITHER = _line(r"[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_HUNDREDS = _line(r"[-+−]?[1-9][0-9]{1,2}")


def is_number(text: str) -> bool:
    return any(pattern.fullmatch(text) for pattern in _NUMBER.values())


def _number(cell: object, mark: str) -> float:
    if isinstance(cell, int | float):
        return cell
    text = as_text(cell)
    return float(text.translate(_PLAIN[mark])) if _NUMBER[mark].fullmatch(text) else np.nan


def _written(sheet: Sheet, at: int) -> list[str]:
    """A column's cells, with blanks for those that a workbook has typed: they need no decimal mark and show none."""
    cells = sheet.cells[at].tolist()
    return cells if sheet.separator else [cell if isinstance(cell, str) else "" for cell in cells]


def _decimal_marks(sheet: Sheet, stated: Mapping[int, Stated | None]) -> tuple[dict[int, str], list[str]]:
    """Each column's decimal mark, as its own numbers show it, or else as the other columns' do, and a notice."""
    texts = {at: "\n".join(_written(sheet, at)) for at in stated}
    shown = {
        at: next((mark for mark in _OTHER if mark in text and _ONLY[mark].search(text)), None)
        for at, text in texts.items()
    }
    elsewhere = {mark for mark in shown.values() if mark}
    marks = {at: mark or "." for at, mark in shown.items()}
    doubtful = [at for at, mark in shown.items() if not mark and stated[at] != NOMINAL and _EITHER.search(texts[at])]
    if len(elsewhere) == 1:
        return marks | dict.fromkeys(doubtful, elsewhere.pop()), []
    for at in doubtful:
        _refuse_doubt(sheet, at, texts[at], conflicting=bool(elsewhere))
    # Where commas separate the cells they hardly mark decimals, so only a number such as 812 raises a doubt.
    named = [sheet.header[at] for at in doubtful if sheet.separator != "," or _HUNDREDS.search(texts[at])]
    said = (
        f"The dots in {listing(named)} were taken to mark decimals, though three digits follow each. If they mark"
        ' thousands, pass decimal="," (--decimal).'
    )
    return marks, [said] if named else []


def _refuse_doubt(sheet: Sheet, at: int, text: str, *, conflicting: bool) -> None:
    """A dot is taken for the decimal mark only if nothing speaks for thousands, as 812 beside 4.353 does."""
    row, cell = next((row, cell.strip()) for row, cell in enumerate(_written(sheet, at)) if _EITHER.search(cell))
    mark = "." if "." in cell else ","
    ragged = sheet.separator != "," and _HUNDREDS.search(text)
    if mark == "," or sheet.separator == ";" or conflicting or ragged:
        raise InputError(
            f"In {cell!r} (column {sheet.header[at]!r}, {sheet.place(row)}) the {mark!r} could mark decimals or"
            ' thousands. Say which the decimal mark is, with decimal="." or decimal="," (--decimal).'
        )


def _plain_numbers(cells: np.ndarray, mark: str) -> np.ndarray | None:
    """The quick way through cells that hold nothing but bare numbers."""
    text = "\n".join(cells.tolist())
    if _OTHER[mark] in text or "_" in text:  # float() would read 1_2 as 12.
        return None
    with suppress(ValueError):
        numbers = np.array(cells if mark == "." else text.replace(",", ".").split("\n"), float)
        return numbers if len(numbers) == len(cells) else None
    return None


def measurements(
    sheet: Sheet, stated: Mapping[int, Stated | None], decimal: str | None
) -> tuple[dict[int, pd.Series], list[str]]:
    """A table's columns as numbers, booleans or text, and notices. `stated` has each one's type or levels, if any."""
    parsed = _plain_block(sheet, list(stated), decimal)
    notices: list[str] = []
    if parsed is None:
        marks, notices = (dict.fromkeys(stated, decimal), []) if decimal else _decimal_marks(sheet, stated)
        parsed = {at: _column(sheet, at, mark, stated[at] not in (None, CONTINUOUS)) for at, mark in marks.items()}
    for at, given in stated.items():
        if given in (NOMINAL, BINARY) or isinstance(given, list):
            parsed[at] = _as_written(pd.Series(sheet.column(at), dtype=object), parsed[at], given)
    return parsed, notices + _gap_notices(sheet, parsed)


def _plain_block(sheet: Sheet, columns: list[int], decimal: str | None) -> dict[int, pd.Series] | None:
    """The quick way through a file of bare numbers, whose dots plainly mark decimals."""
    if not (sheet.separator and columns) or decimal == "," or (decimal is None and sheet.separator == ";"):
        return None
    # Row by row is the order of the cells in memory, and several times quicker than column by column.
    block = sheet.cells.to_numpy().take(columns, axis=1).ravel()
    settled = decimal or any("." in cell and _ONLY["."].search(cell) for cell in block[:1000])
    if not settled and any("." in cell for cell in block):
        return None
    if (numbers := _plain_numbers(block, ".")) is None:
        return None
    return dict(zip(columns, map(pd.Series, numbers.reshape(-1, len(columns)).T), strict=True))


def _as_written(written: pd.Series, parsed: pd.Series, stated: Stated) -> pd.Series:
    """Stated levels stay text where parsing would lose one, such as None, or merge two, such as 1.1 and 1.10."""
    read = parsed.astype(object).map(lambda cell: str(plain_label(cell)), na_action="ignore").astype(object)
    if not isinstance(stated, str):
        literal = written.isin([level for level in stated if isinstance(level, str)]) & (read != written)
    elif is_numeric(parsed) and (stated == NOMINAL or written[read.notna()].nunique() == 2):
        literal = read.notna() & (written.groupby(read).transform("nunique") > 1)
    else:
        return parsed
    return read.mask(literal, written) if literal.any() else parsed


def _gap_notices(sheet: Sheet, parsed: dict[int, pd.Series]) -> list[str]:
    """On words among numbers that were read as blank, and that could also mean zero or a level."""
    found = []
    for at, column in parsed.items():
        blanks = map(as_text, sheet.cells[at][column.isna().to_numpy()].unique())
        if any(text.lower() in _NUMERIC_GAPS - _GAPS - {".", "n.a.", "missing"} for text in blanks):
            found.append(sheet.header[at])
    said = (
        f"Among the numbers in {listing(found)}, None or a dash was read as blank. If it means zero, write 0. If it is"
        " a level, list the levels in types (--types NAME=FIRST,SECOND,...)."
    )
    return [said] if found else []


def _column(sheet: Sheet, at: int, mark: str, categorical: bool) -> pd.Series:
    cells = sheet.cells[at].to_numpy()
    if sheet.separator and (numbers := _plain_numbers(cells, mark)) is not None:
        return pd.Series(numbers)
    codes, distinct = pd.factorize(cells)
    numbers = np.array([_number(cell, mark) for cell in distinct], float)
    texts = pd.Index([as_text(cell) for cell in distinct], dtype=object)
    folded = texts.str.lower()
    failed = np.array([bool(SPREADSHEET_ERROR.fullmatch(text)) for text in texts], bool)
    words = (np.isnan(numbers) & ~folded.isin(_NUMERIC_GAPS) & ~failed)[codes]
    if not words.any() and (~np.isnan(numbers)).any():
        return pd.Series(numbers[codes])
    if not categorical and (~np.isnan(numbers)).any():
        limits = np.array([_limit(text, mark) for text in texts], object)[codes]
        if limits[words].astype(bool).all():
            return pd.Series(np.where(words, limits, numbers[codes]), dtype=object)
    if not categorical and 0 < words.sum() <= (~np.isnan(numbers))[codes].sum():
        row = int(words.argmax())
        raise InputError(
            f"The column {sheet.header[at]!r} holds numbers, and also {texts[codes[row]]!r} on {sheet.place(row)}."
            " Correct that cell or delete its row. If the numbers are labels, say so with"
            f' types={{{sheet.header[at]!r}: "nominal"}} (--types).'
        )
    gap = np.array([is_gap(text) for text in texts], bool)
    if folded[~gap].isin(["true", "false"]).all():
        return pd.Series((folded == "true")[codes], dtype="boolean").mask(gap[codes])
    timed = all(isinstance(cell, date | time | timedelta) for cell in distinct[~gap])
    return pd.Series(np.where(gap, None, distinct if timed else texts)[codes], dtype=object)


def _limit(text: str, mark: str) -> str | None:
    """A cell such as <0,5 or ND as a table takes it. None for any other."""
    if (parts := SIGNED.fullmatch(text)) and not np.isnan(number := _number(parts[2], mark)):
        return f"{parts[1]}{number:.15g}"
    return text if NOT_DETECTED.fullmatch(text) else None


def is_gap(text: str) -> bool:
    """Whether a cell among words is blank, or says NA or the like."""
    return text.lower() in _GAPS or bool(SPREADSHEET_ERROR.fullmatch(text))


def answer(text: str) -> float | None:
    """1, 0, or NaN for unknown, however it is spelled. None for anything else."""
    if text.lower() in _NUMERIC_GAPS:
        return np.nan
    if re.fullmatch(r"[01]([.,]0{1,2})?|0[.,]0+|1[.,]0{4,}|[01]([.,]0+)?[eE]\+?0+", text):  # 1.000 could be a thousand.
        return float(text[0])
    return _ANSWERS.get(text.lower())


def _weight(text: str) -> float | None:
    """An answer, or a number with either decimal mark."""
    if (said := answer(text)) is not None or not is_number(text):
        return said
    return _number(text, "." if _NUMBER["."].fullmatch(text) else ",")


def answers(sheet: Sheet, columns: Iterable[int], *, weights: bool = False) -> np.ndarray:
    """[rows, columns] cells of a relation as 1, 0 and NaN, or with `weights` as any number."""
    coded = sheet.coded()
    # Value labels come first, since yes and no are often stored as 1 and 2.
    by_code = {at for at in sheet.codes if None in map(answer, pd.unique(sheet.column(at)))}
    cells = np.stack([(coded if at in by_code else sheet).column(at) for at in columns], axis=1)
    codes, distinct = pd.factorize(cells.ravel())
    values = [_weight(text) if weights else answer(text) for text in distinct]
    if None in values:
        odd = values.index(None)
        where = sheet.place((codes == odd).argmax() // cells.shape[1])
        remedy = AS_COUNTS
        if weights:
            remedy = "Correct that cell, or delete its column if that describes the rows."
        if SPREADSHEET_ERROR.fullmatch(distinct[odd]):
            remedy = "That is a spreadsheet's error: correct the cell, or clear it."
        allowed = "numbers" if weights else "1, 0"
        raise InputError(
            f"A relation's values are {allowed}, or blank for unknown, and {where} holds {distinct[odd]!r}. {remedy}"
        )
    thousands = [at for at, text in enumerate(distinct) if re.fullmatch(r"[1-9]\d{0,2}[.,]000", text)]
    if thousands and any(text.isdecimal() and int(text) for text in distinct):
        where = sheet.place((codes == thousands[0]).argmax() // cells.shape[1])
        raise InputError(f"{distinct[thousands[0]]!r} on {where} may be in thousands. Write it without a mark.")
    return np.array(values, float)[codes].reshape(cells.shape)


def names(sheet: Sheet, at: int) -> np.ndarray:
    """A column of node names."""
    found = sheet.column(at)
    for name in pd.unique(found):
        if not name:
            fault = "There is no name under {column!r} on {where}."
        elif SPREADSHEET_ERROR.fullmatch(name):
            fault = "{name!r} under {column!r} on {where} is a spreadsheet's error, not a name. Correct that cell."
        elif "\n" in name and (sheet.separator or "\0") in name:
            fault = "A name on {where} runs over several rows. Is a quotation mark out of place?"
        else:
            continue
        raise InputError(fault.format(name=name, column=sheet.header[at], where=sheet.place((found == name).argmax())))
    return found
