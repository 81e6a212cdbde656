"""What a table's columns hold: numbers or categories, gaps, identifiers and exact dependences."""

import re
import shlex

import numpy as np
import pandas as pd
from pandas.api import types

from causal_ppl.errors import InputError, one_of
from causal_ppl.evidence.names import alike, listing

MOST_CODES = 10  # A column of whole numbers with more distinct values than this is a measurement.
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = rf"\d{{1,4}}[-/. ](\d{{1,2}}|{_MONTH})[-/. ]\d{{1,4}}|{_MONTH}[- ](\d{{1,2}},? )?\d{{2,4}}"
_DATE = rf"\s*({_DAY})([ T]\d{{1,2}}:\d{{2}}.*)?\s*"
_QUANTITY = r"\s*[-+−(<>]?[$€£¥]?\s?-?\d[\d.,\s]*([eE][-+]?\d+)?[^\d]{0,5}"  # such as 1.5, $4, 12% or 3 kg
ID_NAME = re.compile(r"(?i:(.*[ _.])?(id|index|row|no|number)\.?|#|unnamed: \d+|)|.*[a-z]I[Dd]")


def _numeric(column: pd.Series) -> bool:
    return types.is_any_real_numeric_dtype(column.dtype)


def _whole(column: pd.Series) -> bool:
    return _numeric(column) and bool((column % 1 == 0).all())


def gaps(column: pd.Series) -> np.ndarray:
    """Which cells are NA, infinite or blank text."""
    if _numeric(column):
        return ~np.isfinite(column.to_numpy(float, na_value=np.nan))
    return (column.isna() | column.astype(str).str.strip().isin(["", "inf", "-inf"])).to_numpy(bool)


def _measured(column: pd.Series) -> bool:
    return _numeric(column) and (not _whole(column) or column.nunique() > MOST_CODES)


def _mostly_quantities(column: pd.Series) -> bool:
    return bool(column.astype(str).str.fullmatch(_QUANTITY).mean() > 0.5)


def named_targets(cell: object) -> list[str]:
    """The names in one cell of a column of interventions."""
    return [part.strip() for part in str(cell).split(";") if part.strip()]


def _identifies(name: object, column: pd.Series) -> str | None:
    """Why a column seems to label the rows rather than measure them."""
    column = column.dropna().infer_objects()
    dated = types.infer_dtype(column) in ("datetime64", "datetime", "date", "time", "period")
    text = types.infer_dtype(column) == "string"
    dated |= str(name).lower() in ("date", "datetime", "timestamp")  # These may have been saved as numbers.
    if len(column) and (dated or (text and column.str.fullmatch(_DATE).all())):
        return "dates"
    if len(column) < 5 or not (text or _whole(column)) or not column.is_unique:
        return None
    if text:
        return "an ID" if column.str.fullmatch(_QUANTITY).mean() < 0.5 else None
    if len(column) >= 10 and column.max() - column.min() == len(column) - 1:
        return "row numbers"
    return "an ID" if ID_NAME.fullmatch(str(name)) else None


def check_identifiers(frame: pd.DataFrame, *, refuse: bool) -> list[str]:
    found = {name: why for name, column in frame.items() if (why := _identifies(name, column))}
    if not found:
        return []
    what = "; ".join(f"the column {name!r} looks like {why}" for name, why in found.items())
    message = f"T{what[1:]}. Leave out what is not a measurement with exclude={list(found)!r} (--exclude)"
    if refuse:
        raise InputError(f"{message}, or keep it by stating the table's kind (--kind).")
    return [f"{message}."]


def _names_nodes(column: pd.Series, header: pd.Index) -> bool:
    if _numeric(column):
        return False
    named = {name for cell in column[~gaps(column)].unique() for name in named_targets(cell)}
    return bool(named) and named <= set(header)


def way_forward(frame: pd.DataFrame, *, kind: str | None, dropping: bool) -> str:
    """A sentence with all the options that would get a refused table accepted, or "" if none would."""
    targets = next(([name] for name, column in frame.items() if _names_nodes(column, frame.columns)), [])
    frame = frame.drop(columns=targets)
    blank = pd.DataFrame({name: gaps(column) for name, column in frame.items()})
    out = [name for name in frame if blank[name].mean() > 0.5 or (kind is None and _identifies(name, frame[name]))]
    varying = {name: frame[name][~blank[name]].infer_objects() for name in frame if name not in out}
    varying = {name: column for name, column in varying.items() if column.nunique() > 1}
    labels = [name for name, column in varying.items() if not _numeric(column)]
    if any(_mostly_quantities(varying[name]) for name in labels):
        return ""  # These cells want correcting, not leaving out.
    measured = [name for name, column in varying.items() if _measured(column)]
    if kind is None:
        out += labels if len(labels) <= len(measured) else measured
    kept = [name for name in frame if name not in out]
    rows = int((~blank[kept].any(axis=1)).sum())
    python, flags = [f"exclude={out!r}"] * bool(out), ["--exclude", *map(str, out)] * bool(out)
    if rows < len(frame) and not dropping:
        python, flags = [*python, 'missing="drop"'], [*flags, "--missing", "drop"]
    for name in targets:
        python, flags = [*python, f"targets={name!r}"], [*flags, "--targets", str(name)]
    if min(rows, len(kept)) < 2 or not (out or targets):
        return ""
    advice = f"\nTo fit the other {len(kept):,} columns on {rows:,} rows, add: {shlex.join(flags)}"
    return f"{advice}\nIn Python: {', '.join(python)}"


def encode(frame: pd.DataFrame, levels: np.ndarray, kind: str | None) -> tuple[str, np.ndarray, list[str]]:
    """The table's kind, its cells as floats or as codes, and notices on how whole numbers were read."""
    varying = frame.loc[:, levels > 1]
    labels = [name for name, column in varying.items() if not _numeric(column)]
    whole = [name for name, column in varying.items() if _whole(column)]
    many = set(frame.columns[levels > MOST_CODES])
    measured = [name for name, column in varying.items() if _measured(column)]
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
        notices += _spellings(frame[labels])
        return kind, np.stack([pd.factorize(column)[0] for _, column in frame.items()], 1).astype(np.int32), notices
    numbers = [
        _floats(name, column) if name in varying.columns else np.zeros(len(frame)) for name, column in frame.items()
    ]
    return kind, np.stack(numbers, 1), notices


def _refuse_quantities(text: pd.DataFrame) -> None:
    """Measurements stored as text would otherwise pass for a great many categories."""
    for name, column in text.items():
        if _mostly_quantities(column):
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
        " targets (--targets)."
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


def dependent_groups(values: np.ndarray, constant: np.ndarray) -> list[list[int]]:
    """Each column that is an exact linear function of earlier ones, with those columns."""
    unit = standardised(values)[0][:, ~constant] / np.sqrt(len(values))
    position, rows = np.flatnonzero(~constant), len(values)
    if rows <= len(position) + 1:  # Every column is then a function of the others; only copies mean anything.
        copies = np.argwhere(np.triu(np.abs(unit.T @ unit) > 1 - 1e-12, 1))
        return [position[pair].tolist() for pair in copies] if rows > 3 else []
    # Sweep the correlation matrix column by column: what is left on the diagonal is a residual variance.
    swept, groups, basis = unit.T @ unit, [], np.zeros(len(position), bool)
    for j in range(len(position)):
        pivot, row = swept[j, j], swept[j].copy()
        if pivot < 1e-11:
            groups.append([*position[basis & (np.abs(row) > 1e-5)].tolist(), int(position[j])])
            continue
        swept -= np.outer(row, row / pivot)
        swept[j] = swept[:, j] = row / pivot
        basis[j] = True
    return groups
