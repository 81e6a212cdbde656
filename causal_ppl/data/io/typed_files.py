"""Formats whose columns have names and types: Stata, SPSS and Parquet."""

import base64
import codecs
import json
import re
from collections import Counter
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from causal_ppl.data.table.observations import CONTINUOUS, NOMINAL, ORDINAL
from causal_ppl.errors import InputError, optional_module

_MEASURES = {"scale": CONTINUOUS, "ordinal": ORDINAL, "nominal": NOMINAL}  # by SPSS's names


class TypedFile(NamedTuple):
    frame: pd.DataFrame  # as stored, with declared missing values as NA
    value_labels: dict[str, dict[Any, str]]  # by column, then by code
    measures: dict[str, str]  # the types that are stated beside the cells, by column


def read_typed_file(path: Path, encoding: str | None) -> TypedFile:
    path.open("rb").close()  # An absent file then gets the same message in every format.
    try:
        return READERS[path.suffix.lower()](path, encoding and codecs.lookup(encoding).name)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each library raises its own kinds.
        raise InputError(f"Cannot read {path} as a {path.suffix} file: {str(error).strip().rstrip('.')}.") from error


def _stata(path: Path, encoding: str | None) -> TypedFile:
    """pandas knows all of Stata's kinds of date, but takes no encoding, nor two codes that share a label."""
    pyreadstat = optional_module("pyreadstat", "A Stata file", "formats")
    with path.open("rb") as file:
        is_unicode = re.search(rb"<release>1(1[89]|[2-9]\d)<", file.read(40))
    if is_unicode and encoding not in (None, "utf-8"):
        raise InputError(f"{path} is from Stata 14 or later, whose text is UTF-8. Leave out encoding (--encoding).")
    decoded, metadata = pyreadstat.read_dta(str(path), metadataonly=encoding is None, encoding=encoding)
    frame = pd.read_stata(path, convert_categoricals=False)
    if encoding is not None:
        texts = [name for name, held in metadata.readstat_variable_types.items() if held == "string"]
        frame = frame.set_axis(decoded.columns, axis=1)
        frame[texts] = decoded[texts]
    return TypedFile(frame, metadata.variable_value_labels, {})


def _spss(path: Path, encoding: str | None) -> TypedFile:
    read = partial(optional_module("pyreadstat", "An SPSS file", "formats").read_sav, str(path), encoding=encoding)
    frame, metadata = read()
    # pyreadstat makes these times of day, and so drops their whole days.
    if spans := [name for name, shown in metadata.original_variable_types.items() if re.match("[DM]?TIME", shown)]:
        frame[spans] = read(usecols=spans, disable_datetime_conversion=True)[0].apply(pd.to_timedelta, unit="s")
    measures = {name: _MEASURES[level] for name, level in metadata.variable_measure.items() if level in _MEASURES}
    return TypedFile(frame, metadata.variable_value_labels, measures)


def _parquet(path: Path, encoding: str | None) -> TypedFile:
    """Its text is always UTF-8. Arrow restores dictionaries of text, and only its stored schema tells of the others."""
    arrow = optional_module("pyarrow", "A Parquet file", "formats")
    parquet = optional_module("pyarrow.parquet", "A Parquet file", "formats")
    table = parquet.read_table(path)
    stored = (parquet.read_metadata(path).metadata or {}).get(b"ARROW:schema")
    schema = arrow.ipc.read_schema(arrow.py_buffer(base64.b64decode(stored))) if stored else table.schema
    ordered = {field.name: field.type.ordered for field in schema if arrow.types.is_dictionary(field.type)}
    frame = _with_index(table, ordered)
    for name, column in frame.items():
        if str(name) in ordered and not isinstance(column.dtype, pd.CategoricalDtype):
            frame[name] = pd.Categorical(column, ordered=ordered[str(name)])
    return TypedFile(frame, {}, {})


def _with_index(table: Any, dictionaries: Collection[str]) -> pd.DataFrame:
    """pandas records a dictionary that Arrow backs under a name that it cannot read again."""
    if (recorded := table.schema.pandas_metadata) is None:
        return table.to_pandas()
    for column in recorded["columns"]:
        if column["field_name"] in dictionaries:
            column["numpy_type"] = "object"
    return table.replace_schema_metadata({"pandas": json.dumps(recorded)}).to_pandas()


def category_names(codes: pd.Series, labels: dict[Any, str]) -> dict[Any, str]:
    """A name for each labelled code that occurs. Codes that share a label keep their number beside it."""
    used = {code: label for code in codes.dropna().unique().tolist() if (label := labels.get(code, "").strip())}
    uses = Counter(used.values())
    return {code: label if uses[label] == 1 else f"{label} ({_code(code)})" for code, label in used.items()}


def _code(code: Any) -> str:
    return str(code).removesuffix(".0")


READERS: dict[str, Callable[[Path, str | None], TypedFile]] = {
    ".dta": _stata,
    ".sav": _spss,
    ".zsav": _spss,
    ".parquet": _parquet,
    ".pq": _parquet,
}
