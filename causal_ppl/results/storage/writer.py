"""Writing a result. Unless its rows are asked for, nothing in the file is of one row, batch or rare level.

`Result.save` calls this module, which therefore cannot import the type of its `result`.
"""

import io
import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from causal_ppl.causal.effects.estimand import Estimand
from causal_ppl.causal.training_data import WITH_DATA, TrainingData
from causal_ppl.checks.reporting.finding import Finding
from causal_ppl.data.relation.relation import Relation
from causal_ppl.data.table.batches import patterns
from causal_ppl.data.table.observations import RARE, Column, Label, Observations, Withheld, WithheldNumber
from causal_ppl.data.table.outline import Outline
from causal_ppl.errors import UnavailableError
from causal_ppl.model.scores.bge.moments import Means, Moments
from causal_ppl.results.diagnostics import Diagnosis
from causal_ppl.results.draws import Draws
from causal_ppl.results.inference_data import posterior_group
from causal_ppl.results.storage.atomic import user_file
from causal_ppl.results.storage.plain import plain

FORMAT_VERSION = 4
_OWN_GROUPS = ("causal_ppl", "posterior")
_ATTRIBUTES = ("names", "kind", "method", "settings", "seconds", "notices", "complete", "details", "provenance")
_DIRECTIONS = ("settled", "known", "tested", "formed", "turned")
_OUTRIGHT = ("edges", "same_class", "ancestors", "weights", "trace", *_DIRECTIONS, "associations", "bent")
_STACKED = ("errors", "counts")
_PACKED_ABOVE = 256  # entries; a smaller array would grow


def save(result: Any, path: str | Path, groups: Mapping[str, xr.Dataset] | None = None, *, rows: bool = False) -> None:
    """Replace the file at `path` in one step. `groups` are further netCDF groups, which `load` ignores."""
    with user_file(path) as scratch:
        scratch.write_bytes(encoded(result, groups, rows=rows))


def encoded(result: Any, groups: Mapping[str, xr.Dataset] | None = None, *, rows: bool = False) -> memoryview:
    """The file's bytes. They are made in memory, because HDF5 ends the process when it meets a full disk."""
    result = result.unfolded()
    further = dict(groups or {})
    for name in further:
        if name in _OWN_GROUPS or not name.isidentifier():
            raise ValueError(f"Cannot add a group {name!r}. Name it with one word, not {' or '.join(_OWN_GROUPS)}.")
    stored = _stored(result, rows)
    posterior = {"posterior": posterior_group(result.draws, result.names, result.relation)} if result.posterior else {}
    tree = xr.DataTree.from_dict(posterior | {"causal_ppl": stored} | further)
    tree.attrs["format_version"] = FORMAT_VERSION
    packing = {name: {"zlib": True, "complevel": 1} for name, array in stored.items() if array.size > _PACKED_ABOVE}
    content = io.BytesIO()
    tree.to_netcdf(content, engine="h5netcdf", encoding={"/causal_ppl": packing})
    return content.getbuffer()


class _Variables:
    """The arrays of the group `causal_ppl`, gathered as the header is written."""

    def __init__(self) -> None:
        self.by_name: dict[str, xr.Variable] = {}

    def add(self, name: str, array: np.ndarray | None) -> dict[str, Any] | None:
        """Keep an array, and return the header's reference to it. netCDF has no Booleans, so they go as bytes."""
        if array is None:
            return None
        axes = [f"{name}.{axis}" for axis in range(array.ndim)]
        boolean = bool(array.dtype == bool)
        self.by_name[name] = xr.Variable(axes, array.view(np.uint8) if boolean else array)
        return {"array": name, "bool": boolean}


def _stored(result: Any, rows: bool) -> xr.Dataset:
    variables = _Variables()
    outline = result.table and result.table.stored_outline
    header = {name: plain(getattr(result, name)) for name in _ATTRIBUTES} | {
        "diagnosis": result.diagnosis and _diagnosis(result.diagnosis),
        "arrays": _outright(result.arrays, variables),
        "relation": result.relation and _relation(result.relation, variables),
        "draws": result.draws and _draws(result.draws, variables),
        "checks": None if result.findings is None else [_finding(finding) for finding in result.findings],
        "outline": outline and _outline(outline, variables),
        "effects": [
            _effect(one, result.outcome_means[one], variables, at) for at, one in enumerate(result.outcome_means)
        ],
        "probes": [plain({"nodes": nodes} | fit._asdict()) for nodes, fit in result.regressions.items()],
        "columns": None,
        "rows": None,
        "batch_labels": [],
        "moments": None,
        "means": None,
    }
    if result.table:
        header |= _table(result.table if rows else _shareable(result.table), variables, rows)
    variables.add("header", np.frombuffer(json.dumps(header).encode(), np.uint8))
    return xr.Dataset(variables.by_name)


def _shareable(table: TrainingData) -> TrainingData:
    """Moments are kept for each set of targets, so the difference of two would give away a row that is nearly alone."""
    pooled = table.observations is None or np.bincount(patterns(table.observations.intervened)).min() >= RARE
    return replace(
        table,
        columns=table.shown_columns,
        observations=None,
        batch_labels=(),
        moments=table.moments if pooled else None,
        means=table.means if pooled and table.batch is None else None,
    )


def _table(table: TrainingData, variables: _Variables, rows: bool) -> dict[str, Any]:
    if rows and table.observations is None and table.stored_outline and table.outline.digest is not None:
        raise UnavailableError(f"This result was stored without its rows, so it has none to save. {WITH_DATA}")
    return {
        "columns": [_column(column) for column in table.columns] if table.typed else None,
        "rows": table.observations and _rows(table.observations, variables),
        "batch_labels": table.batch_labels,
        "between": table.between,
        "window": table.window and plain(table.window._asdict() | {"clock": table.window.clock._asdict()}),
        "moments": table.moments and _moments(table.moments, variables),
        "means": table.means and _means(table.means, variables),
    }


def _outline(outline: Outline, variables: _Variables) -> dict[str, Any]:
    told = {name: getattr(outline, name) for name in ("intervened", "batches", "digest", "reading")}
    return told | {"constant": variables.add("outline.constant", outline.constant)}


def _effect(estimand: Estimand, means: np.ndarray, variables: _Variables, number: int) -> dict[str, Any]:
    asked = ("cause", "outcome", "change", "level", "where", "through", "seed", "horizon")
    return {name: plain(getattr(estimand, name)) for name in asked} | {
        "means": variables.add(f"effects.{number}", means)
    }


def _diagnosis(diagnosis: Diagnosis) -> dict[str, Any]:
    return {
        "quantities": {
            name: {"r_hat": row["r_hat"], "ess": row["ess"], "status": row["status"]}
            for name, row in diagnosis.quantities.items()
        },
        "edge_gap": diagnosis.edge_gap,
        "class_gap": diagnosis.class_gap,
        "problems": diagnosis.problems,
    }


def _outright(arrays: dict[str, np.ndarray], variables: _Variables) -> dict[str, Any]:
    for name in arrays:
        if name not in (*_OUTRIGHT, *_STACKED):
            raise ValueError(f"The format has no place for an array {name!r}. That takes a new format.")
    return {name: variables.add(f"arrays.{name}", array) for name, array in arrays.items()}


def _listed(relation: Relation, variables: _Variables, title: str) -> dict[str, Any]:
    arrays = {name: variables.add(f"{title}.{name}", getattr(relation, name)) for name in ("pairs", "values", "counts")}
    return arrays | {"unlisted": relation.unlisted}


def _relation(relation: Relation, variables: _Variables) -> dict[str, Any]:
    layers = enumerate(relation.layers.items())
    return _listed(relation, variables, "relation") | {
        "names": relation.names,
        "layers": [{"name": name} | _listed(own, variables, f"layers.{at}") for at, (name, own) in layers],
        "notices": relation.notices,
        "directed": relation.directed,
        "sides": relation.sides and {name: getattr(relation.sides, name) for name in ("rows", "columns", "titles")},
        "traits": relation.traits,
    }


def _moments(moments: Moments, variables: _Variables) -> dict[str, Any]:
    return {
        "scatter": variables.add("moments.scatter", moments.scatter),
        "group": variables.add("moments.group", moments.group),
        "rows": variables.add("moments.rows", moments.rows),
        "spread": variables.add("moments.spread", moments.spread),
    }


def _means(means: Means, variables: _Variables) -> dict[str, Any]:
    return {name: variables.add(f"means.{name}", getattr(means, name)) for name in ("centre", "values", "counts")}


def _column(column: Column) -> dict[str, Any]:
    told = {name: getattr(column, name) for name in ("type", "transform", "ranks", "unseen")}
    return told | {"labels": [_label(label) for label in column.labels]}


def _label(label: Label) -> Any:
    return {"withheld": label, "number": isinstance(label, WithheldNumber)} if isinstance(label, Withheld) else label


def _finding(finding: Finding) -> dict[str, Any]:
    return {name: plain(getattr(finding, name)) for name in ("check", "columns", "finding", "remedy", "seen")}


def _rows(table: Observations, variables: _Variables) -> dict[str, Any]:
    return {
        "cells": variables.add("rows.cells", table.cells),
        "intervened": variables.add("rows.intervened", table.intervened),
        "constant": variables.add("rows.constant", table.constant),
        "batches": None,
    } | {name: variables.add(f"rows.{name}", part) for name, part in table.optional_parts().items()}


def _draws(draws: Draws, variables: _Variables) -> dict[str, Any]:
    return {
        "scalars": {name: variables.add(f"draws.scalars.{name}", values) for name, values in draws.scalars.items()},
        "classes": variables.add("draws.classes", draws.classes),
        "graphs": variables.add("draws.graphs", draws.graphs),
        "given": draws.given,
        "ordered": draws.ordered,
        "known": variables.add("draws.known", draws.known),
        "shapes": variables.add("draws.shapes", draws.shapes),
        "activity": variables.add("draws.activity", draws.activity),
        "children": variables.add("draws.children", draws.children),
        "covariances": variables.add("draws.covariances", draws.covariances),
        "block_rates": variables.add("draws.block_rates", draws.block_rates),
        "altered": variables.add("draws.altered", draws.altered),
    }
