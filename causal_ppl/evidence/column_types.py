"""The rule that gives each column its type, and a column's cells as numbers or as levels."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from causal_ppl.errors import InputError, one_of
from causal_ppl.evidence.columns import MOST_CODES, is_measured, is_numeric, mostly_quantities
from causal_ppl.evidence.names import Name, alike, listing, locate
from causal_ppl.evidence.observations import BINARY, CONTINUOUS, NOMINAL, ORDINAL, TYPES, Column, Label, Observations

Stated = str | Sequence[Any]  # a type, or an ordinal column's levels from the lowest
RARE = 5  # rows, below which a level is named


def checked(names: tuple[Name, ...], types: Mapping[Name, Stated] | None) -> dict[Name, Stated]:
    if types is None:
        return {}
    if not isinstance(types, Mapping | pd.Series):
        raise InputError(f'types is a dict such as {{"education": "ordinal"}}, and not {types!r}.')
    locate(names, types.keys(), "types")
    return {
        name: list(stated) if is_list_like(stated, allow_sets=False) else one_of(f"The type of {name!r}", stated, TYPES)
        for name, stated in types.items()
    }


def inferred(values: pd.Series, kind: str | None) -> str:
    """The type of a column that has none stated, from its cells that are not blank."""
    levels = values.nunique()
    if kind == "continuous" or (kind is None and (is_measured(values) or (is_numeric(values) and levels < 2))):
        return CONTINUOUS
    if levels == 2:
        return BINARY
    ordered = is_numeric(values) or (isinstance(values.dtype, pd.CategoricalDtype) and values.cat.ordered)
    return ORDINAL if ordered and kind is None else NOMINAL


def encoded(name: Name, values: pd.Series, stated: Stated) -> tuple[Column, np.ndarray]:
    """The column, and its cells as numbers or as indices of levels. `values` has no blanks."""
    if stated == CONTINUOUS:
        return Column(CONTINUOUS), floats(name, values) if values.nunique() > 1 else np.zeros(len(values))
    codes, distinct = pd.factorize(values)
    labels = [plain_label(value) for value in distinct]
    if stated == BINARY and len(labels) > 2:
        raise InputError(f"The column {name!r} cannot be binary: it holds {listing(labels)}. Is it ordinal or nominal?")
    ranks: list[int] = []
    if not isinstance(stated, str):
        order = np.argsort(ranks := _stated_ranks(name, labels, stated))
    elif isinstance(values.dtype, pd.CategoricalDtype):
        order, ranks = np.argsort(distinct.codes), distinct.codes.tolist() if stated == ORDINAL else []
    else:
        if stated == ORDINAL and len(labels) > 2 and any(isinstance(label, str) for label in labels):
            raise InputError(
                f"The ordinal column {name!r} holds {listing(labels)}, and text has no order of its own. List the"
                f" levels from the lowest, as in types={{{name!r}: [FIRST, SECOND, ...]}}"
                " (--types NAME=FIRST,SECOND,...), or make it an ordered categorical."
            )
        order = np.array(sorted(range(len(labels)), key=lambda at: (isinstance(labels[at], str), labels[at])), int)
    column = Column(stated if isinstance(stated, str) else ORDINAL, tuple(labels[at] for at in order))
    return column._replace(ranks=tuple(sorted(ranks))), np.argsort(order)[codes]


def plain_label(value: Any) -> Label:
    """A level's label as JSON holds it. A whole number has no decimal point, however it was stored."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Real):
        return int(value) if float(value).is_integer() else float(value)  # type: ignore[call-overload]
    return str(value)


def level_of(labels: Sequence[Label], value: Any) -> int | None:
    """A file's cells are text, so 2 finds the level "2", and the other way round."""
    wanted, texts = plain_label(value), [str(label) for label in labels]
    if wanted in labels:
        return labels.index(wanted)
    return texts.index(str(wanted)) if str(wanted) in texts else None


def _stated_ranks(name: Name, labels: list[Label], stated: Sequence[Any]) -> list[int]:
    rank = {str(plain_label(level)): at for at, level in enumerate(stated)}
    if len(rank) < len(stated):
        raise InputError(f"The levels of {name!r} in types repeat one: {listing(stated)}.")
    if others := [label for label in labels if str(label) not in rank]:
        raise InputError(f"The column {name!r} holds {listing(others)}, which its levels in types leave out.")
    return [rank[str(label)] for label in labels]


def floats(name: Name, values: pd.Series) -> np.ndarray:
    try:
        numbers = values.to_numpy(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The column {name!r} cannot be continuous: {error}.") from error
    if not np.isfinite(numbers).all():
        raise InputError(f"The column {name!r} cannot be continuous: it holds text that is not a finite number.")
    return numbers


def kind_of(columns: Sequence[Column]) -> str:
    """What a method that knows only numbers and categories can make of these columns."""
    discrete = [column for column in columns if column.discrete]
    if len(discrete) == len(columns):
        return "categorical"
    plain = all(column.numeric and not isinstance(column.labels[0], bool) for column in discrete if column.labels)
    return "continuous" if plain else "mixed"


def refuse_numbers_as_text(name: Name, values: pd.Series, *, beside_measurements: bool) -> None:
    """Measurements stored as text, or spoilt by a word, would otherwise pass for categories."""
    if is_numeric(values) or (isinstance(values.dtype, pd.CategoricalDtype) and values.cat.ordered):
        return
    words = pd.to_numeric(values.astype(object), errors="coerce").isna()
    remedy = f'If they are labels, say so with types={{{name!r}: "nominal"}} (--types).'
    if values.nunique() > MOST_CODES and values.dtype != "category" and mostly_quantities(values):
        raise InputError(
            f"The column {name!r} holds numbers as text, with cells such as"
            f" {listing((values[words] if words.any() else values).unique(), 3)}. Make them plain numbers without"
            f" units. {remedy}"
        )
    if beside_measurements and values.dtype != "category" and 0 < words.mean() < 0.5:
        raise InputError(
            f"The column {name!r} holds numbers and also {listing(values[words].unique(), 4)}. Correct these. {remedy}"
        )


def level_notices(name: Name, column: Column, codes: np.ndarray) -> list[str]:
    """On levels that may be misspelt, or that are too thinly seen."""
    notices, counts = [], np.bincount(codes.astype(int))
    if close := alike(label for label in column.labels if isinstance(label, str)):
        notices.append(
            f"In the column {name!r}, {listing(close)} differ only in case, spacing or form, and are separate"
            " categories."
        )
    if column.type == NOMINAL and len(counts) > _most_levels(column, len(codes)):
        notices.append(
            f"Each distinct value is a category of its own, and there are many for {len(codes):,} rows in {name!r}"
            f" ({len(counts):,}). Little can be learned about such a column. Bin a measurement, or merge rare"
            " categories."
        )
    elif column.type != ORDINAL and len(codes) >= 10 * RARE and (counts < RARE).any():
        rare = listing(column.labels[at] for at in np.flatnonzero(counts < RARE))
        notices.append(f"In {name!r}, fewer than {RARE} rows have {rare}. Little can be learned about so rare a level.")
    return notices


def order_notices(guessed: dict[Name, Column], filled: dict[Name, pd.Series], *, coded: bool) -> list[str]:
    """On columns that may have an order other than the one that the rule saw."""
    notices, scales = [], defaultdict(list)
    whole = [name for name, column in guessed.items() if column.type == ORDINAL and is_numeric(filled[name])]
    if coded:
        notices.append(
            f"The whole numbers in {listing(whole)} look like codes: their order accounts for little of the dependence"
            " between columns. So the default score is BDeu, which ignores it. If they are ratings, make them ordinal"
            " with types (--types)."
        )
    elif whole:
        notices.append(
            f"The whole numbers in {listing(whole)} were taken as ordinal, since each column has at most"
            f" {MOST_CODES} values. If one holds codes with no order, make it nominal with types (--types)."
        )
    for name, column in guessed.items():
        if column.type == NOMINAL and len(column.labels) > 3:
            scales[frozenset(column.labels)].append(name)
    if shared := [name for names in scales.values() if len(names) > 1 for name in names]:
        notices.append(
            f"The columns {listing(shared)} share their levels, as answers on a scale do, and were taken as nominal."
            " If the levels have an order, list them from the lowest in types (--types NAME=FIRST,SECOND,...)."
            " Without it, links need many more rows to show."
        )
    return notices


def relabelled(table: Observations) -> list[list[Name]]:
    """Groups of columns that split the rows in the same way, at least one of them nominal."""
    groups: dict[bytes, list[Name]] = {}
    for name in table.varying(ORDINAL, NOMINAL):
        groups.setdefault(pd.factorize(table.cells[:, table.names.index(name)])[0].tobytes(), []).append(name)
    return [group for group in groups.values() if len(group) > 1 and set(group) & set(table.varying(NOMINAL))]


def _most_levels(column: Column, rows: int) -> float:
    return min(MOST_CODES, rows / 2) if is_measured(pd.Series(column.labels)) else max(MOST_CODES, rows / 5)
