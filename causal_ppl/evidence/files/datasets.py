"""Formats whose columns have names and types: Stata, SPSS and Parquet."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from causal_ppl.errors import InputError, optional_module


class Dataset(NamedTuple):
    frame: pd.DataFrame  # as stored, with declared missing values as NA
    value_labels: dict[str, dict[Any, str]]  # by column, then by code


def read_dataset(path: Path) -> Dataset:
    path.open("rb").close()  # An absent file then gets the same message in every format.
    try:
        return READERS[path.suffix.lower()](path)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each library raises its own kinds.
        raise InputError(f"Cannot read {path} as a {path.suffix} file: {str(error).strip().rstrip('.')}.") from error


def _stata(path: Path) -> Dataset:
    """pandas knows all of Stata's kinds of date, but refuses a whole file in which two codes share a label."""
    metadata = optional_module("pyreadstat", "A Stata file", "formats").read_dta(str(path), metadataonly=True)[1]
    return Dataset(pd.read_stata(path, convert_categoricals=False), metadata.variable_value_labels)


def _spss(path: Path) -> Dataset:
    frame, metadata = optional_module("pyreadstat", "An SPSS file", "formats").read_sav(str(path))
    return Dataset(frame, metadata.variable_value_labels)


def _parquet(path: Path) -> Dataset:
    optional_module("pyarrow", "A Parquet file", "formats")
    return Dataset(pd.read_parquet(path, engine="pyarrow"), {})


def category_names(codes: pd.Series, labels: dict[Any, str]) -> dict[Any, str]:
    """A name for each labelled code that occurs. Codes that share a label keep their number beside it."""
    used = {code: label for code in codes.dropna().unique().tolist() if (label := labels.get(code, "").strip())}
    uses = Counter(used.values())
    return {code: label if uses[label] == 1 else f"{label} ({_code(code)})" for code, label in used.items()}


def _code(code: Any) -> str:
    return str(code).removesuffix(".0")


READERS: dict[str, Callable[[Path], Dataset]] = {
    ".dta": _stata,
    ".sav": _spss,
    ".zsav": _spss,
    ".parquet": _parquet,
    ".pq": _parquet,
}
