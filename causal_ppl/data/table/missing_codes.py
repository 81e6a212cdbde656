"""Values that stand for no answer, such as 999 or "don't know": those that the user names, and those that look so."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from causal_ppl.data.names import Name, listing, locate
from causal_ppl.data.table.column_types import plain_label
from causal_ppl.data.table.observations import ORDINAL, Column, may_be_named
from causal_ppl.errors import InputError

NaValues = Iterable[Any] | Mapping[Name, Any]  # for every column, or by column
_NO_ANSWER = re.compile(
    r"(-?\d+\W+)?(do(n['’]?t| not) know|dk|can(['’]?t|not) (say|choose)|refus(ed|al)|(declined|prefer not) to \w+"
    r"|no (answer|response)|not (answered|applicable|ascertained|asked|stated)|inapplicable|missing)(\W.*)?",
    re.IGNORECASE,
)
_USUAL_CODE = re.compile(r"-\d+|8+|9+\d?|77+")


def marked(
    names: Sequence[Name], modelled: Collection[Name], na_values: NaValues, *spellings: pd.DataFrame
) -> tuple[np.ndarray, list[str]]:
    """[row, column] the cells that `na_values` names in any of a table's spellings, and a notice."""
    if isinstance(na_values, Mapping):
        asked = [([name], values) for name, values in na_values.items()]
    else:
        asked = [(list(modelled), na_values)]
    blank = np.zeros(spellings[0].shape, bool)
    for columns, values in asked:
        wanted = {_key(value): value for value in (values if is_list_like(values) else [values])}
        held: set[str | float] = set()
        for at in locate(names, columns, "na_values"):
            for frame in spellings:
                keys = frame.iloc[:, at].astype(object).map(_key, na_action="ignore").astype(object)
                blank[:, at] |= keys.isin(wanted).to_numpy()
                held.update(keys[keys.isin(wanted)])
        if absent := [value for key, value in wanted.items() if key not in held]:
            raise InputError(f"na_values names {listing(absent)}, which no cell of {listing(columns)} holds. Check it.")
    counts = ", ".join(f"{name!r} ({count:,})" for name, count in zip(names, blank.sum(axis=0), strict=True) if count)
    return blank, [f"Cells that na_values made blank: {counts}."] if counts else []


def _key(cell: Any) -> str | float:
    """The same for 9, "9" and "9,0"."""
    text = str(cell).strip()
    return float(text.replace(",", ".")) if re.fullmatch(r"[-+]?\d+([.,]\d+)?", text) else text


def says_no_answer(label: Any) -> bool:
    return isinstance(label, str) and bool(_NO_ANSWER.fullmatch(label.strip()))


def stray_labels(shown: Mapping[float, Any]) -> list[str]:
    """Of a file's values by code, the labels that say no answer, or whose code is a usual one and is off the scale."""
    scale = {code for code in shown if not _USUAL_CODE.fullmatch(str(plain_label(code)))}
    for code in sorted(shown.keys() - scale, key=abs):  # A scale may run on to 9, or from -2 to 2.
        if code - 1 in scale or (code + 1 in scale and -code in scale and 0 in scale):
            scale.add(code)
    labels = {code: label for code, label in shown.items() if isinstance(label, str)}
    return [label for code, label in labels.items() if says_no_answer(label) or (code not in scale and len(scale) > 1)]


def refusal(name: Name, labels: Sequence[str]) -> InputError:
    return InputError(
        f"The column {name!r} has {listing(labels)} on its scale, and that may stand for no answer. Make it blank with"
        f" na_values={{{name!r}: {list(labels)!r}}} (--na-values). If it is a true value, state the type (--types)."
    )


def notice(name: Name, rows: Mapping[Any, int]) -> str:
    """`rows` counts the cells of each label."""
    common = [label for label, count in rows.items() if may_be_named(label, count)]
    return (
        f"In {name!r}, {listing(common) or 'a rare level'} may stand for no answer, and was modelled as an answer."
        " Columns in which the same rows give none then look linked. Make it blank with na_values (--na-values)."
    )


def check_levels(name: Name, column: Column, codes: np.ndarray) -> list[str]:
    """For a column of no stated type. No answer at an end of a scale would count as the highest or lowest answer."""
    counts = zip(column.labels, np.bincount(codes.astype(int)), strict=True)
    found = {label: count for label, count in counts if says_no_answer(label)}
    if column.type == ORDINAL and found.keys() & {*column.labels[:1], *column.labels[-1:]}:
        raise refusal(name, list(map(str, found)))
    return [notice(name, found)] if found else []
