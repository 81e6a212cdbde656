"""What a table's columns hold: numbers or categories, and gaps."""

import re

import numpy as np
import pandas as pd
from pandas.api import types

from causal_ppl.errors import InputError, one_of
from causal_ppl.evidence.names import alike, listing

MOST_CODES = 10  # A column of whole numbers with more distinct values than this is a measurement.
QUANTITY = r"\s*[-+−(<>]?[$€£¥]?\s?-?\d[\d.,\s]*([eE][-+]?\d+)?[^\d]{0,5}"  # such as 1.5, $4, 12% or 3 kg
# Such as #DIV/0!, #SPILL! and #NAME?, in any language, and LibreOffice's Err:502.
SPREADSHEET_ERROR = re.compile(
    r"#[¡¿]?[^\W\d_a-z][^\sa-z]+[!?]|#N/[ABD]|#NV|#GETTING_DATA|Err:\d{3}|(?i:#(div/0|value|ref|num|null)!|#name\?)"
)


def is_numeric(column: pd.Series) -> bool:
    return types.is_any_real_numeric_dtype(column.dtype)


def is_whole(column: pd.Series) -> bool:
    if not is_numeric(column):
        return False
    numbers = column.to_numpy(float, na_value=np.nan)
    return bool(((numbers == np.floor(numbers)) | np.isnan(numbers)).all())


def gaps(column: pd.Series) -> np.ndarray:
    """Which cells are NA, infinite, blank text or a spreadsheet's error."""
    if is_numeric(column):
        return ~np.isfinite(column.to_numpy(float, na_value=np.nan))
    codes, distinct = pd.factorize(column)
    texts = (str(cell).strip() for cell in distinct)
    blank = [text in ("", "inf", "-inf") or bool(SPREADSHEET_ERROR.fullmatch(text)) for text in texts]
    return np.array([*blank, True])[codes]  # NA has the code -1.


def is_measured(column: pd.Series) -> bool:
    return is_numeric(column) and (not is_whole(column) or column.nunique() > MOST_CODES)


def mostly_quantities(column: pd.Series) -> bool:
    return bool(column.astype(str).str.fullmatch(QUANTITY).mean() > 0.5)


def plain_types(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The frame with decimals as floats and durations as seconds. Cells that are no single value are refused."""
    converted, notices = {}, []
    for name, column in frame.items():
        held = "" if is_numeric(column) else types.infer_dtype(column.astype(object))
        if held == "decimal":
            converted[name] = column.astype(object).map(float, na_action="ignore").astype("Float64")
        elif held in ("timedelta", "timedelta64"):
            converted[name] = pd.to_timedelta(column.astype(object)).dt.total_seconds()
            notices.append(f"The durations in the column {name!r} were taken as numbers of seconds.")
        elif held in ("complex", "mixed", "mixed-integer"):
            for cell in column.astype(object):
                if isinstance(cell, complex | np.complexfloating) or not types.is_hashable(cell):
                    raise InputError(
                        f"The column {name!r} holds {cell!r}, and a cell must be one real number or one category."
                        f" Split the column, or leave it out with exclude={[name]!r} (--exclude)."
                    )
    if converted:
        frame = pd.DataFrame({name: converted.get(name, column) for name, column in frame.items()})
    return frame, notices


def encode(frame: pd.DataFrame, levels: np.ndarray, kind: str | None) -> tuple[str, np.ndarray, list[str]]:
    """The table's kind, its cells as floats or as codes, and notices on how whole numbers were read."""
    varying = frame.loc[:, levels > 1]
    labels = [name for name, column in varying.items() if not is_numeric(column)]
    whole = [name for name, column in varying.items() if is_whole(column)]
    many = set(frame.columns[levels > MOST_CODES])
    measured = [name for name, column in varying.items() if is_measured(column)]
    notices = []
    if kind is None:
        _refuse_quantities(frame[[name for name in labels if name in many]])
        if labels and measured:
            raise InputError(_mixed(frame, labels, measured))
        kind = "continuous" if measured else "categorical"
        if whole:
            notices.append(
                f"The whole numbers in {listing(whole)} were taken as {kind}, since"
                f" {'a' if measured else 'no'} column has fractions or more than {MOST_CODES} distinct numbers."
                " Override with kind (--kind)."
            )
    if one_of("kind", kind, ("continuous", "categorical")) == "categorical":
        notices += _spellings(frame[labels]) + _many_levels(frame, levels)
        return kind, np.stack([pd.factorize(column)[0] for _, column in frame.items()], 1).astype(np.int32), notices
    numbers = [
        _floats(name, column) if name in varying.columns else np.zeros(len(frame)) for name, column in frame.items()
    ]
    return kind, np.stack(numbers, 1), notices


def _refuse_quantities(text: pd.DataFrame) -> None:
    """Measurements stored as text would otherwise pass for a great many categories."""
    for name, column in text.items():
        if mostly_quantities(column):
            numeric = pd.to_numeric(column.astype(object), errors="coerce").notna()
            shown = listing((column if numeric.all() else column[~numeric]).unique(), 3)
            raise InputError(
                f"The column {name!r} holds numbers as text, with cells such as {shown}. Make them plain numbers"
                ' without units, or pass kind="categorical" (--kind) if they are labels.'
            )


def _spellings(text: pd.DataFrame) -> list[str]:
    return [
        f"In the column {name!r}, {listing(close)} differ only in case, spacing or form, and are separate categories."
        for name, column in text.items()
        if (close := alike(column.unique()))
    ]


def _many_levels(frame: pd.DataFrame, levels: np.ndarray) -> list[str]:
    rows, crowded = len(frame), []
    for (name, column), count in zip(frame.items(), levels, strict=True):
        if count > (min(MOST_CODES, rows / 2) if is_measured(column) else max(MOST_CODES, rows / 5)):
            crowded.append(f"{name!r} ({count:,})")
    if not crowded:
        return []
    return [
        f"Each distinct value is a category of its own, and there are many for {rows:,} rows in {', '.join(crowded)}."
        " Little can be learned about such a column. Bin a measurement, or merge rare categories."
    ]


def _mixed(frame: pd.DataFrame, labels: list, measured: list) -> str:
    for name in labels:
        text = pd.to_numeric(frame[name].astype(object), errors="coerce").isna()
        if 0 < text.mean() < 0.5:
            return (
                f"The column {name!r} holds numbers and also {listing(frame[name][text].unique(), 4)}. Correct these."
            )
    return (
        f"The table mixes categorical columns ({listing(labels)}) with continuous ones ({listing(measured)}), and a"
        " score handles one kind. Leave one kind out with exclude (--exclude), bin the continuous columns, or write"
        ' two-valued columns as 0 and 1 and pass kind="continuous". A column that names interventions goes in'
        " targets (--targets), and one that names plates or sites in batch (--batch)."
    )


def _floats(name: object, column: pd.Series) -> np.ndarray:
    try:
        numbers = column.to_numpy(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The column {name!r} cannot be continuous: {error}.") from error
    if not np.isfinite(numbers).all():
        raise InputError(f"The column {name!r} cannot be continuous: it holds text that is not a finite number.")
    return numbers


def standardised(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns with mean 0 and variance 1 (divisor n), and their standard deviations. Constant ones become 0."""
    centred = values - values.mean(axis=0)
    reach = np.where(np.ptp(values, axis=0) > 0, np.abs(centred).max(axis=0), np.inf)
    unit = centred / reach  # Squares of very large or very small units would leave the range of a float.
    spread = unit.std(axis=0)
    varies = spread > 0
    return unit / np.where(varies, spread, 1), np.where(varies, reach, 1) * np.where(varies, spread, 1)
