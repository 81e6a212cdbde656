"""Continuous columns that are modelled as their logarithms."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from causal_ppl.data.names import Name, listing, locate
from causal_ppl.errors import InputError, one_of

Transform = str | Mapping[Name, str]
TRANSFORMS = ("log",)


def named(names: tuple[Name, ...], transform: Transform | None) -> dict[Name, str]:
    """The transforms that were asked for by a column's name."""
    if transform is None:
        return {}
    if isinstance(transform, str):
        one_of("transform", transform, TRANSFORMS)
        return {}
    if not isinstance(transform, Mapping):
        raise InputError(f'transform is "log", or a dict such as {{"dose": "log"}}, and not {transform!r}.')
    locate(names, transform.keys(), "transform")
    return {
        name: one_of(f"The transform of {name!r}", transform[name], TRANSFORMS) for name in names if name in transform
    }


def logs(name: Name, values: np.ndarray, rows: pd.Index) -> np.ndarray:
    if (outside := values <= 0).any():
        first = outside.argmax()
        count = int(outside.sum())
        others = f", and {count - 1:,} more that are not positive" if count > 1 else ""
        row = f"{rows.name or 'index'} {rows.tolist()[first]!r}"
        raise InputError(
            f"The column {name!r} has no log: it holds {values[first]:g} at {row}{others}. Correct such cells, or name"
            ' only the other columns, as in transform={NAME: "log"} (--transform NAME=log).'
        )
    return np.log(values)


def units(transforms: Mapping[Name, str]) -> list[str]:
    if not transforms:
        return []
    return [
        f"These columns are modelled as natural logs: {listing(transforms, len(transforms))}. An effect from or on"
        " one is in those units, so a rise of 0.01 is a rise of about 1%."
    ]
