"""What a table's columns hold: numbers or categories, and gaps."""

import re

import numpy as np
import pandas as pd
from pandas.api import types

from causal_ppl.errors import InputError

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


def is_dictionary(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.ArrowDtype) and hasattr(column.dtype.pyarrow_dtype, "ordered")


def _are_durations(texts: pd.Series) -> bool:
    """As pandas writes them, such as "1 days 02:30:00"."""
    filled = texts.dropna()
    return len(filled) > 0 and all(re.fullmatch(r"-?\d+ days? \+?\d\d:\d\d:\d\d(\.\d+)?", text) for text in filled)


def plain_types(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """The frame with decimals as floats, durations as seconds and Arrow's dictionaries as categoricals.

    Cells that are no single value are refused.
    """
    converted = {}
    notices = []
    for name, column in frame.items():
        held = "" if is_numeric(column) else types.infer_dtype(column.astype(object))
        if is_dictionary(column):
            converted[name] = column.array.__arrow_array__().to_pandas().set_axis(column.index)
        elif held == "decimal":
            converted[name] = column.astype(object).map(float, na_action="ignore").astype("Float64")
        elif held in ("timedelta", "timedelta64") or (held == "string" and _are_durations(column)):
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


def standardised(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns with mean 0 and variance 1 (divisor n), and their standard deviations. Constant ones become 0.

    Blank cells are passed over, and stay blank.
    """
    centred = values - np.nanmean(values, axis=0)
    varies = np.nanmax(values, axis=0) > np.nanmin(values, axis=0)
    reach = np.where(varies, np.nanmax(np.abs(centred), axis=0), np.inf)
    unit = centred / reach  # Squares of very large or very small units would leave the range of a float.
    spread = np.nanstd(unit, axis=0)
    return unit / np.where(varies, spread, 1), np.where(varies, reach, 1) * np.where(varies, spread, 1)
