"""Writing a result. Unless its rows are asked for, nothing in the file is of one row, batch or rare level."""

import io
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from causal_ppl.causal.effects.question import WITH_DATA, Question
from causal_ppl.checks.finding import Finding
from causal_ppl.data.relation.relation import Relation
from causal_ppl.data.table.batches import patterns
from causal_ppl.data.table.observations import RARE, Column, Label, Observations, Withheld, WithheldNumber
from causal_ppl.data.table.outline import Outline
from causal_ppl.errors import InputError, UnavailableError
from causal_ppl.model.scores import Moments
from causal_ppl.model.scores.bge.moments import Means
from causal_ppl.results.diagnostics import Diagnosis
from causal_ppl.results.draws import Draws
from causal_ppl.results.posterior import posterior_group
from causal_ppl.results.record import Record
from causal_ppl.results.storage.atomic import atomic
from causal_ppl.results.storage.plain import plain
from causal_ppl.results.view import View, view

FORMAT_VERSION = 4
_OWN_GROUPS = ("causal_ppl", "posterior")
_DIRECTIONS = ("settled", "known", "tested", "formed")
_OUTRIGHT = ("edges", "same_class", "ancestors", "weights", "trace", *_DIRECTIONS, "associations", "errors")
_PACKED_ABOVE = 256  # entries; a smaller array would grow


def save(
    result: Record, path: str | Path, groups: Mapping[str, xr.Dataset] | None = None, *, rows: bool = False
) -> None:
    """Replace the file at `path` in one step. `groups` are further netCDF groups, which `load` ignores."""
    try:
        with atomic(path) as scratch:
            scratch.write_bytes(encoded(result, groups, rows=rows))
    except OSError as error:
        raise InputError(f"Cannot write {path}: {os.strerror(error.errno) if error.errno else error}.") from error


def encoded(result: Record, groups: Mapping[str, xr.Dataset] | None = None, *, rows: bool = False) -> memoryview:
    """The file's bytes. They are made in memory, because HDF5 ends the process when it meets a full disk."""
    further = dict(groups or {})
    for name in further:
        if name in _OWN_GROUPS or not name.isidentifier():
            raise ValueError(f"Cannot add a group {name!r}. Name it with one word, not {' or '.join(_OWN_GROUPS)}.")
    inside, stored = view(result), _stored(result, rows)
    posterior = {} if inside.posterior is None else {"posterior": posterior_group(inside)}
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
        axes, boolean = [f"{name}.{axis}" for axis in range(array.ndim)], bool(array.dtype == bool)
        self.by_name[name] = xr.Variable(axes, array.view(np.uint8) if boolean else array)
        return {"array": name, "bool": boolean}


def _stored(result: Record, rows: bool) -> xr.Dataset:
    inside, variables = view(result), _Variables()
    header: dict[str, Any] = {
        "names": plain(result.names),
        "kind": plain(result.kind),
        "method": plain(result.method),
        "settings": plain(result.settings),
        "seconds": plain(result.seconds),
        "notices": plain(result.notices),
        "complete": plain(result.complete),
        "details": plain(result.details),
        "diagnosis": inside.diagnosis and _diagnosis(inside.diagnosis),
        "arrays": _outright(inside.arrays, variables),
        "relation": inside.relation and _relation(inside.relation, variables),
        "draws": inside.draws and _draws(inside.draws, variables),
        "checks": None if inside.checks is None else [_finding(finding) for finding in inside.checks],
        "outline": inside.outline and _outline(inside.outline, variables),
        "effects": [_effect(*asked, variables, at) for at, asked in enumerate(inside.effects.items())],
        "probes": [plain({"nodes": nodes} | probe._asdict()) for nodes, probe in inside.probes.items()],
    }
    header |= _whole_table(inside, variables) if rows else _table_without_rows(inside, variables)
    variables.add("header", np.frombuffer(json.dumps(header).encode(), np.uint8))
    return xr.Dataset(variables.by_name)


def _whole_table(inside: View, variables: _Variables) -> dict[str, Any]:
    if inside.observations is None and inside.outline is not None and inside.outline.digest is not None:
        raise UnavailableError(f"This result was stored without its rows, so it has none to save. {WITH_DATA}")
    return {
        "columns": inside.columns and [_column(column) for column in inside.columns],
        "rows": inside.observations and _rows(inside.observations, variables),
        "batch_labels": inside.batch_labels,
        "moments": inside.moments and _moments(inside.moments, variables),
        "means": inside.means and _means(inside.means, variables),
    }


def _table_without_rows(inside: View, variables: _Variables) -> dict[str, Any]:
    """Moments are kept for each set of targets, so the difference of two would give away a row that is nearly alone."""
    table = inside.observations
    pooled = table is None or np.bincount(patterns(table.intervened)).min() >= RARE
    return {
        "columns": inside.columns and [_column(column) for column in inside.shown_columns],
        "rows": None,
        "batch_labels": [],
        "moments": _moments(inside.moments, variables) if inside.moments and pooled else None,
        "means": _means(inside.means, variables) if inside.means and pooled and inside.batch is None else None,
    }


def _outline(outline: Outline, variables: _Variables) -> dict[str, Any]:
    told = {name: getattr(outline, name) for name in ("intervened", "batches", "digest", "reading")}
    return told | {"constant": variables.add("outline.constant", outline.constant)}


def _effect(question: Question, means: np.ndarray, variables: _Variables, number: int) -> dict[str, Any]:
    asked = ("cause", "outcome", "change", "level", "where", "through", "seed")
    return {name: plain(getattr(question, name)) for name in asked} | {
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
        if name not in _OUTRIGHT:
            raise ValueError(f"The format has no place for an array {name!r}. That takes a new format.")
    return {name: variables.add(f"arrays.{name}", array) for name, array in arrays.items()}


def _relation(relation: Relation, variables: _Variables) -> dict[str, Any]:
    return {
        "names": relation.names,
        "pairs": variables.add("relation.pairs", relation.pairs),
        "values": variables.add("relation.values", relation.values),
        "unlisted": relation.unlisted,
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
        "batches": variables.add("rows.batches", table.batches),
    }


def _draws(draws: Draws, variables: _Variables) -> dict[str, Any]:
    return {
        "scalars": {name: variables.add(f"draws.scalars.{name}", values) for name, values in draws.scalars.items()},
        "classes": variables.add("draws.classes", draws.classes),
        "graphs": variables.add("draws.graphs", draws.graphs),
        "given": draws.given,
        "ordered": draws.ordered,
        "known": variables.add("draws.known", draws.known),
        "shapes": variables.add("draws.shapes", draws.shapes),
    }
