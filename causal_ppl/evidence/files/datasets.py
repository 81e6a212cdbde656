"""Formats whose columns have names and types: Stata, SPSS and Parquet."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd
from pandas.api import types

from causal_ppl.errors import InputError, optional_module


def read_dataset(path: Path) -> pd.DataFrame:
    """The file's columns, with value labels as categories and declared missing values as NA."""
    path.open("rb").close()  # An absent file then gets the same message in every format.
    try:
        return READERS[path.suffix.lower()](path)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each library raises its own kinds.
        raise InputError(f"Cannot read {path} as a {path.suffix} file: {str(error).strip().rstrip('.')}.") from error


def _stata(path: Path) -> pd.DataFrame:
    return _unlabelled_as_numbers(pd.read_stata(path))


def _spss(path: Path) -> pd.DataFrame:
    optional_module("pyreadstat", "An SPSS file", "formats")
    return _unlabelled_as_numbers(pd.read_spss(path))


def _parquet(path: Path) -> pd.DataFrame:
    optional_module("pyarrow", "A Parquet file", "formats")
    return pd.read_parquet(path, engine="pyarrow")


def _unlabelled_as_numbers(frame: pd.DataFrame) -> pd.DataFrame:
    """A measurement often has labels for its missing codes alone, and pandas then makes categories of its numbers."""
    categorical = frame.select_dtypes("category")
    return frame.astype(
        {name: float for name, column in categorical.items() if all(map(types.is_number, column.dropna().unique()))}
    )


READERS: dict[str, Callable[[Path], pd.DataFrame]] = {
    ".dta": _stata,
    ".sav": _spss,
    ".zsav": _spss,
    ".parquet": _parquet,
    ".pq": _parquet,
}
