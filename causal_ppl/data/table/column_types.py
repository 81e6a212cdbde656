"""The rule that gives each column its type, and a column's cells as numbers or as levels."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from causal_ppl.data.names import Name, alike, listing, locate
from causal_ppl.data.table import times
from causal_ppl.data.table.columns import MOST_CODES, gaps, is_measured, is_numeric
from causal_ppl.data.table.observations import (
    BINARY,
    CONTINUOUS,
    NOMINAL,
    ORDINAL,
    RARE,
    TYPES,
    Column,
    Label,
    Observations,
    may_be_named,
)
from causal_ppl.errors import InputError, one_of

Stated = str | Sequence[Any]  # a type, or an ordinal column's levels from the lowest
_READ_AS_BLANK = {"None", "NA", "N/A", "n/a", "null", "NULL"}  # by pandas.read_csv


def checked(names: tuple[Name, ...], types: Mapping[Name, Stated] | None) -> dict[Name, Stated]:
    if types is None:
        return {}
    if not isinstance(types, Mapping | pd.Series):
        raise InputError(f'types is a dict such as {{"education": "ordinal"}}, and not {types!r}.')
    locate(names, types.keys(), "types")
    return {name: _checked(name, stated) for name, stated in types.items()}


def _checked(name: Name, stated: Stated) -> Stated:
    if not is_list_like(stated, allow_sets=False):
        return one_of(f"The type of {name!r}", stated, TYPES)
    levels = pd.Series(list(stated), dtype=object)
    if (blank := gaps(levels)).any():
        raise InputError(
            f"The levels of {name!r} in types hold {listing(levels[blank])}, and such a cell is always blank. Leave it"
            " out, or give those cells another label."
        )
    return list(stated)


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
        order = np.argsort(distinct.codes)
        ranks = distinct.codes.tolist() if stated == ORDINAL else []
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
    wanted = plain_label(value)
    texts = [str(label) for label in labels]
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
    if times.are_times(values):
        values = times.as_numbers(name, values)[0]
    try:
        numbers = values.to_numpy(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The column {name!r} cannot be continuous: {error}.") from error
    if not np.isfinite(numbers).all():
        raise InputError(f"The column {name!r} cannot be continuous: it holds text that is not a finite number.")
    return numbers


def kind_of(columns: Sequence[Column]) -> str:
    discrete = [column.discrete for column in columns]
    return "categorical" if all(discrete) else "mixed" if any(discrete) else "continuous"


def are_numbers(columns: Sequence[Column]) -> bool:
    """Whether every level is a number, other than False and True, and in its natural order."""
    return all(column.numeric and not isinstance(column.labels[0], bool) for column in columns if column.labels)


def level_notices(name: Name, column: Column, codes: np.ndarray) -> list[str]:
    """On levels that may be misspelt, or that are too thinly seen."""
    notices = []
    counts = np.bincount(codes.astype(int))
    if close := alike(label for label in column.labels if isinstance(label, str)):
        common = all(may_be_named(label, counts[column.labels.index(label)]) for label in close)
        notices.append(
            f"In the column {name!r}, {listing(close) if common else f'{len(close):,} levels'} differ only in case,"
            " spacing or form, and are separate categories."
        )
    if column.type == NOMINAL and len(counts) > _most_levels(column, len(codes)):
        notices.append(
            f"Each distinct value is a category of its own, and there are many for {len(codes):,} rows in {name!r}"
            f" ({len(counts):,}). Little can be learned about such a column. Bin a measurement, or merge rare"
            " categories."
        )
    elif column.type != ORDINAL and len(codes) >= 10 * RARE and (counts < RARE).any():
        notices.append(
            f"In {name!r}, fewer than {RARE} rows have {(counts < RARE).sum():,} of the {len(counts):,} levels. Little"
            " can be learned about so rare a level."
        )
    return notices


def lost_level_notices(name: Name, column: Column, stated: Stated) -> list[str]:
    """For a column with blanks, which may have been a listed level until the frame was read."""
    lost = [] if isinstance(stated, str) else sorted(_READ_AS_BLANK.intersection(map(str, stated)) - set(column.labels))
    if not lost:
        return []
    return [
        f"No cell of {name!r} holds its listed level {listing(lost)}, and some are blank. pandas.read_csv makes that"
        " word blank, unless it gets keep_default_na=False."
    ]


def compared_levels(column: Column) -> tuple[Label, Label] | None:
    """The lower and the higher of two words, unless they say that themselves."""
    words = [label.casefold() for label in column.labels if isinstance(label, str)]
    if column.type != BINARY or len(column.labels) != 2 or not words or words in (["no", "yes"], ["false", "true"]):
        return None
    return column.labels[0], column.labels[1]


def sign_notices(columns: dict[Name, Column], filled: dict[Name, pd.Series]) -> list[str]:
    """On pairs of words whose order, and so every sign, may be only the alphabet's."""
    rises = []
    for name, column in columns.items():
        ordered = isinstance(filled[name].dtype, pd.CategoricalDtype) and filled[name].cat.ordered
        if ordered or (levels := compared_levels(column)) is None:
            continue
        counts = filled[name].map(plain_label).value_counts()
        low, high = (repr(level) if may_be_named(level, counts[level]) else "a rare level" for level in levels)
        rises.append(f"{name!r} rises from {low} to {high}")
    if not rises:
        return []
    return [
        f"For signs and effects, {'; '.join(rises)}. To set the order, list the two levels from the lower in types"
        " (--types NAME=FIRST,SECOND)."
    ]


def order_notices(guessed: dict[Name, Column], filled: dict[Name, pd.Series], *, coded: bool) -> list[str]:
    """On columns that may have an order other than the one that the rule saw."""
    notices = []
    scales = defaultdict(list)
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
