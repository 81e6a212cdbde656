"""What a Stata or SPSS file declares of its columns: value labels and levels of measurement."""

from collections.abc import Mapping, Sequence

import pandas as pd

from causal_ppl.data.io.sheets import Sheet
from causal_ppl.data.names import Name, listing
from causal_ppl.data.table import missing_codes
from causal_ppl.data.table.column_types import Stated
from causal_ppl.data.table.columns import MOST_CODES, is_measured, is_numeric
from causal_ppl.data.table.observations import CONTINUOUS, NOMINAL, ORDINAL, may_be_named
from causal_ppl.errors import InputError


def columns(
    sheet: Sheet, names: Sequence[Name], stated: Mapping[int, Stated | None]
) -> tuple[pd.DataFrame, list[Name], list[str]]:
    """The frame with the file's categories, the columns that only the file makes continuous, and notices.

    `stated` is the user's word on each modelled column, and comes before the file's.
    """
    frame = sheet.cells.set_axis(list(names), axis=1)
    scales: list[Name] = []
    believed: list[Name] = []
    notices: list[str] = []
    for at, given in stated.items():
        name = names[at]
        codes = sheet.codes.get(at, frame[name])
        # SPSS gives all text and dates a level too, and two values are binary at any level.
        measure = sheet.measures.get(at) if given is None and is_numeric(codes) and codes.nunique() > 2 else None
        if at in sheet.codes and is_numeric(codes):
            notices += _check_labels(name, frame[name], codes, given, measure)
            labelled = any(isinstance(value, str) for value in frame[name].unique())  # na_values may have taken all.
            if CONTINUOUS in (given, measure) or not labelled:
                frame[name] = codes.to_numpy()
        if measure in (ORDINAL, NOMINAL):
            frame[name] = pd.Categorical(frame[name], ordered=measure == ORDINAL)
        if measure == CONTINUOUS and not is_measured(codes):
            scales.append(name)
        if measure in (ORDINAL, NOMINAL) or name in scales:
            believed.append(name)
    if believed:
        notices.append(f"The types of {listing(believed)} are those that the file states. Override any with types.")
    return frame, scales, notices


def _check_labels(
    name: Name, shown: pd.Series, codes: pd.Series, given: Stated | None, measure: str | None
) -> list[str]:
    """A labelled number often stands for a missing value."""
    values = dict(sorted(set(zip(codes.dropna(), shown.dropna(), strict=True))))
    labels = {code: label for code, label in values.items() if isinstance(label, str)}
    rows = shown.value_counts()
    stray = missing_codes.stray_labels(values)
    if given is None and measure in (None, CONTINUOUS) and len(values) > max(len(labels), MOST_CODES) and labels:
        raise InputError(
            f"The column {name!r} holds measurements, some with a label: {_listed(labels)}. If these stand for missing"
            " values, make them blank with na_values (--na-values). If they are true numbers, pass"
            f' types={{{name!r}: "continuous"}} (--types).'
        )
    if stray and measure in (CONTINUOUS, ORDINAL):
        raise missing_codes.refusal(name, stray)
    notices = []
    if labels and CONTINUOUS in (given, measure):
        common = {code: label for code, label in labels.items() if may_be_named(label, rows[label])}
        notices.append(f"The column {name!r} was read as numbers, without its labels {_listed(common)}".strip() + ".")
    if stray and not isinstance(given, list):
        notices.append(missing_codes.notice(name, rows[stray].to_dict()))
    return notices


def _listed(labels: Mapping[float, str]) -> str:
    return listing(f"{code:g} = {label}" for code, label in labels.items())
