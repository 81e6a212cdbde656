"""What a file's cells mean: numbers in any locale, booleans, categories and gaps."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd

from causal_ppl.errors import InputError
from causal_ppl.evidence.sheets import Sheet, tidied

_ERRORS = {"#div/0!", "#value!", "#ref!", "#num!", "#name?"}
_GAPS = {"", "na", "n/a", "nan", "null", "<na>", "#n/a", "?", *_ERRORS}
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
_EITHER = _line(r"[-+−]?[1-9][0-9]{0,2}([.,])[0-9]{3}")


def is_number(text: str) -> bool:
    return any(pattern.fullmatch(text) for pattern in _NUMBER.values())


def _number(text: str, mark: str) -> float:
    return float(text.translate(_PLAIN[mark])) if _NUMBER[mark].fullmatch(text) else np.nan


def _decimal_marks(sheet: Sheet, columns: list[int], decimal: str | None) -> dict[int, str]:
    """Each column's decimal mark, as its own numbers show it, or else as the other columns' do."""
    if decimal is not None:
        return dict.fromkeys(columns, decimal)
    texts = {at: "\n".join(sheet.cells[:, at].tolist()) for at in columns}
    if sheet.separator != ";" and not any("," in text for text in texts.values()):
        return dict.fromkeys(columns, ".")
    shown = {
        at: next((mark for mark in _OTHER if mark in text and _ONLY[mark].search(text)), None)
        for at, text in texts.items()
    }
    elsewhere = {mark for mark in shown.values() if mark}
    return {at: mark or _assumed_mark(sheet, at, texts[at], elsewhere) for at, mark in shown.items()}


def _assumed_mark(sheet: Sheet, at: int, text: str, elsewhere: set[str]) -> str:
    doubt = _EITHER.search(text)
    if doubt is None:
        return "."
    if len(elsewhere) == 1:
        return next(iter(elsewhere))
    if doubt[1] == "." and sheet.separator != ";" and not elsewhere:
        return "."
    row = next(i for i, cell in enumerate(sheet.cells[:, at]) if _EITHER.search(cell))
    raise InputError(
        f"In {doubt[0].strip()!r} (column {sheet.header[at]!r}, {sheet.place(row)}) the {doubt[1]!r} could mark"
        ' decimals or thousands. Say which the decimal mark is, with decimal="." or decimal="," (--decimal).'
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


def measurements(sheet: Sheet, columns: list[int], decimal: str | None, *, categorical: bool) -> dict[int, pd.Series]:
    """A table's columns as numbers, booleans or text. Only if `categorical` may one hold both numbers and words."""
    if decimal == "." or (decimal is None and sheet.separator != ";"):
        # Row by row is the order of the cells in memory, and several times quicker than column by column.
        block = _plain_numbers(sheet.cells.take(columns, axis=1).ravel(), ".") if columns else None
        if block is not None:
            return dict(zip(columns, map(pd.Series, block.reshape(-1, len(columns)).T), strict=True))
    return {at: _column(sheet, at, mark, categorical) for at, mark in _decimal_marks(sheet, columns, decimal).items()}


def _column(sheet: Sheet, at: int, mark: str, categorical: bool) -> pd.Series:
    if (numbers := _plain_numbers(sheet.cells[:, at], mark)) is not None:
        return pd.Series(numbers)
    codes, distinct = pd.factorize(sheet.column(at))
    numbers, folded = np.array([_number(text, mark) for text in distinct]), pd.Index(distinct).str.lower()
    words = (np.isnan(numbers) & ~folded.isin(_NUMERIC_GAPS))[codes]
    if not words.any() and (~np.isnan(numbers)).any():
        return pd.Series(numbers[codes])
    if not categorical and 0 < words.sum() <= (~np.isnan(numbers))[codes].sum():
        row = int(words.argmax())
        raise InputError(
            f"The column {sheet.header[at]!r} holds numbers, and also {distinct[codes[row]]!r} on {sheet.place(row)}."
            ' Correct that cell or delete its row, or pass kind="categorical" (--kind) if the numbers are labels.'
        )
    gap = folded.isin(_GAPS)
    if folded[~gap].isin(["true", "false"]).all():
        return pd.Series((folded == "true")[codes], dtype="boolean").mask(gap[codes])
    return pd.Series(np.where(gap, None, distinct)[codes], dtype=object)


def answer(text: str) -> float | None:
    """1, 0, or NaN for unknown, however it is spelled. None for anything else."""
    if text.lower() in _NUMERIC_GAPS - _ERRORS:
        return np.nan
    if re.fullmatch(r"[01]([.,]0{1,2})?|0[.,]0+|1[.,]0{4,}|[01]([.,]0+)?[eE]\+?0+", text):  # 1.000 could be a thousand.
        return float(text[0])
    return _ANSWERS.get(text.lower())


def answers(sheet: Sheet, cells: np.ndarray) -> np.ndarray:
    """[rows, columns] cells of a relation as 1, 0 and NaN."""
    codes, distinct = pd.factorize(tidied(cells).ravel())
    values = [answer(text) for text in distinct]
    if None in values:
        odd = values.index(None)
        where = sheet.place((codes == odd).argmax() // cells.shape[1])
        raise InputError(
            f"A relation's values are 1, 0, or blank for unknown, and {where}"
            f" holds {distinct[odd]!r}. If they are counts or weights, decide which are edges and write those as 1."
        )
    return np.array(values, float)[codes].reshape(cells.shape)
