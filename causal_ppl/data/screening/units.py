"""Measurements that are stored as text, with a unit or beside a word. They would otherwise pass for categories."""

import pandas as pd

from causal_ppl.data.names import Name, listing
from causal_ppl.data.table.censoring import NOT_DETECTED
from causal_ppl.data.table.columns import MOST_CODES, QUANTITY, is_measured, is_numeric
from causal_ppl.errors import InputError

_PARTS = (
    r"(?P<before>[<>≤≥~]?=? ?(?:[$€£¥₹]|USD|EUR|GBP|CHF)?) ?(?P<number>[-+−]?\d(?:[\d., ]*\d)?)"
    r"\s?(?P<after>(?:[^\d\s.,:/-]\S*)?)"
)
_LEAST_AMOUNTS = 3  # Two amounts make a binary column, which loses nothing.


def fault(values: pd.Series, *, beside_measurements: bool) -> str | None:
    """What keeps a column without blanks from being the numbers that it seems to be."""
    if is_numeric(values) or isinstance(values.dtype, pd.CategoricalDtype) or values.empty:
        return None
    counts = values.map(str).str.strip().value_counts(sort=False)
    texts = counts.index.to_series()
    numbers = pd.to_numeric(texts.str.replace(",", "."), errors="coerce")
    words = texts[numbers.isna()]
    amounts = texts.str.fullmatch(QUANTITY)
    if _has_units(texts) or (len(texts) > MOST_CODES and counts[amounts].sum() > len(values) / 2):
        shown = listing(texts if words.empty else words, 3)
        return f"holds numbers as text, with cells such as {shown}. Make them plain numbers without units."
    outnumbered = amounts.sum() > (~amounts).sum() > 0
    if outnumbered and (limits := [word for word in words if NOT_DETECTED.fullmatch(word)]):
        return (
            f"holds numbers and also {listing(limits, 4)}. A value below a limit is not missing at random, so do not"
            " make it blank. Put a number in its place, or make the column say only whether it was detected."
        )
    measured = amounts.sum() > MOST_CODES or is_measured(numbers.dropna())
    few_words = 0 < counts[words].sum() < len(values) / 2
    if (outnumbered and measured) or (few_words and beside_measurements):
        return f"holds numbers and also {listing(words, 4)}. Correct these, or make them blank (--na-values)."
    return None


def _has_units(texts: pd.Series) -> bool:
    """Whether most are amounts of a few units. Labels such as 1st and 2nd, or 1a and 1b, are not."""
    parts = texts.str.extract(f"^{_PARTS}$").dropna()
    units = (parts["before"] + parts["after"]).str.replace(" ", "").str.casefold().str.replace(r"\Bs$", "", regex=True)
    amounts = parts.assign(unit=units).drop_duplicates(["number", "unit"])
    if (
        len(amounts) < _LEAST_AMOUNTS
        or 2 * len(parts) <= len(texts)
        or 4 * amounts["number"].nunique() < 3 * len(amounts)
    ):
        return False
    named = amounts["unit"][amounts["unit"] != ""]
    return 0 < 2 * named.nunique() <= len(named)


def refuse_as_text(name: Name, values: pd.Series, *, beside_measurements: bool) -> None:
    if found := fault(values, beside_measurements=beside_measurements):
        raise InputError(
            f'The column {name!r} {found} If they are labels, say so with types={{{name!r}: "nominal"}} (--types).'
        )


def notices(nominal: dict[Name, pd.Series]) -> list[str]:
    """On columns that were taken as nominal only because a frame stores their few numbers as text."""
    found = [name for name, values in nominal.items() if _are_bare_numbers(values)]
    if not found:
        return []
    return [
        f"The numbers in {listing(found)} are stored as text, and were taken as nominal. If they are amounts or"
        " ratings, store them as numbers, or state their type (--types)."
    ]


def _are_bare_numbers(values: pd.Series) -> bool:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return False
    return bool(pd.to_numeric(values.drop_duplicates().map(str), errors="coerce").notna().all())
