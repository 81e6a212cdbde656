"""Reading format 3, which is format 1 with a relation's `directed`, `sides` and `traits`, and the array `errors`.

Every such file must open whole, so edit this only to follow a change of names in memory.
"""

from dataclasses import replace
from typing import Any

import xarray as xr

from causal_ppl.data.relation.sides import Sides
from causal_ppl.results.result import Result
from causal_ppl.results.storage import format_1


def read(header: dict[str, Any], stored: xr.Dataset) -> Result:
    result = format_1.read(header, stored)
    if result.relation is None:
        raise ValueError("format 3 holds a relation")
    part = header["relation"]
    sides = header["relation"]["sides"]
    relation = replace(
        result.relation,
        directed=part["directed"],
        sides=sides and Sides(tuple(sides["rows"]), tuple(sides["columns"]), tuple(sides["titles"])),
        traits={name: tuple(values) for name, values in part["traits"].items()},
    )
    further = {name: format_1.referred(at, stored) for name, at in header["arrays"].items() if name == "errors"}
    return replace(result, relation=relation, arrays=result.arrays | further)
