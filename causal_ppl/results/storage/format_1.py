"""Reading format 1. Every such file must open whole, so edit this only to follow a change of names in memory.

The group `causal_ppl` holds UTF-8 JSON in `header`. Where the header means an array it has a reference,
{"array": the variable's name, "bool": whether its bytes are Booleans}.
"""

from typing import Any

import numpy as np
import xarray as xr

from causal_ppl.causal.training_data import TrainingData
from causal_ppl.data.relation.relation import Relation
from causal_ppl.data.table.observations import CONTINUOUS, Column
from causal_ppl.data.table.outline import Outline
from causal_ppl.model.scores.bge.moments import Moments
from causal_ppl.results.diagnostics import Diagnosis
from causal_ppl.results.draws import Draws
from causal_ppl.results.result import Result

_OUTRIGHT = ("edges", "same_class", "ancestors", "weights", "trace", "settled")


def read(header: dict[str, Any], stored: xr.Dataset) -> Result:
    return Result(
        names=tuple(header["names"]),
        kind=header["kind"],
        method=header["method"],
        settings=header["settings"],
        seconds=header["seconds"],
        notices=tuple(header["notices"]),
        complete=header["complete"],
        details=header["details"],
        relation=header["relation"] and _relation(header["relation"], stored),
        table=header["moments"] and _table(header, _moments(header["moments"], stored)),
        draws=header["draws"] and _draws(header["draws"], stored),
        diagnosis=header["diagnosis"] and _diagnosis(header["diagnosis"]),
        arrays={name: referred(header["arrays"][name], stored) for name in _OUTRIGHT if name in header["arrays"]},
    )


def referred(reference: dict[str, Any], stored: xr.Dataset) -> np.ndarray:
    array = stored[reference["array"]].to_numpy()
    return array.astype(bool) if reference["bool"] else array


def _relation(part: dict[str, Any], stored: xr.Dataset) -> Relation:
    return Relation(
        names=tuple(part["names"]),
        pairs=referred(part["pairs"], stored),
        values=referred(part["values"], stored),
        unlisted=part["unlisted"],
        notices=tuple(part["notices"]),
    )


def _moments(part: dict[str, Any], stored: xr.Dataset) -> Moments:
    return Moments(
        scatter=referred(part["scatter"], stored),
        group=referred(part["group"], stored),
        rows=referred(part["rows"], stored),
        spread=referred(part["spread"], stored),
        start=np.arange(len(referred(part["rows"], stored)) + 1),
    )


def _table(header: dict[str, Any], moments: Moments) -> TrainingData:
    """Every column was taken as continuous, and the transforms are in the settings."""
    names = tuple(header["names"])
    logged = header["settings"].get("transform")
    transforms = [logged.get(str(name)) if isinstance(logged, dict) else logged or None for name in names]
    constant = moments.scatter.diagonal(axis1=1, axis2=2).sum(axis=0) == 0
    return TrainingData(
        names=names,
        columns=tuple(Column(CONTINUOUS, (), transform) for transform in transforms),
        typed=False,
        stored_outline=Outline(constant, len(moments.scatter) > 1, 0, None, {}),
        moments=moments,
    )


def _draws(part: dict[str, Any], stored: xr.Dataset) -> Draws:
    return Draws(
        scalars={name: referred(reference, stored) for name, reference in part["scalars"].items()},
        classes=part["classes"] and referred(part["classes"], stored),
        graphs=part["graphs"] and referred(part["graphs"], stored),
        given=part["given"],
        ordered=part["ordered"],
        known=part["known"] and referred(part["known"], stored),
        shapes=part["shapes"] and referred(part["shapes"], stored),
    )


def _diagnosis(part: dict[str, Any]) -> Diagnosis:
    return Diagnosis(
        quantities={
            name: {"r_hat": row["r_hat"], "ess": row["ess"], "status": row["status"]}
            for name, row in part["quantities"].items()
        },
        edge_gap=part["edge_gap"],
        class_gap=part["class_gap"],
        problems=part["problems"],
    )
