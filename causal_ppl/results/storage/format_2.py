"""Reading format 2, which is format 1 with a table's `columns` and `rows`, a few more arrays, and where a result has
them its `checks`, `batch_labels` and `means`.

Every such file must open whole, so edit this only to follow a change of names in memory.
"""

from dataclasses import replace
from typing import Any

import xarray as xr

from causal_ppl.causal.training_data import TrainingData
from causal_ppl.checks.reporting.finding import Finding
from causal_ppl.data.table.observations import Column, Observations
from causal_ppl.data.table.outline import Outline
from causal_ppl.model.scores.bge.moments import Means
from causal_ppl.results.result import Result
from causal_ppl.results.storage import format_1
from causal_ppl.results.storage.format_1 import referred

_FURTHER = ("known", "tested", "formed", "associations")


def read(header: dict[str, Any], stored: xr.Dataset) -> Result:
    result = format_1.read(header, stored)
    further = {name: referred(at, stored) for name, at in header["arrays"].items() if name in _FURTHER}
    return replace(
        result,
        table=_table(header, stored, result),
        findings=None if header.get("checks") is None else tuple(map(_finding, header["checks"])),
        arrays=result.arrays | further,
    )


def _table(header: dict[str, Any], stored: xr.Dataset, result: Result) -> TrainingData:
    """`result` has the part that format 1 knows."""
    columns = tuple(
        Column(own["type"], tuple(own["labels"]), own["transform"], tuple(own["ranks"]), own["unseen"])
        for own in header["columns"]
    )
    means = header.get("means")
    batch_labels = tuple(header.get("batch_labels", ()))
    rows = header["rows"] and _rows(header["rows"], result, columns, stored)
    outline = Outline.of(rows, 0, {}) if rows else result.table.outline if result.table else None
    reading = {name: own for name in ("targets", "missing") if isinstance(own := result.settings.get(name), str)}
    return TrainingData(
        names=result.names,
        columns=columns,
        stored_outline=outline and outline._replace(batches=len(batch_labels), reading=reading),
        batch=result.settings.get("batch") if outline and batch_labels else None,
        batch_labels=batch_labels,
        moments=result.table.moments if result.table else None,
        means=means and Means(*(referred(means[name], stored) for name in ("centre", "values", "counts"))),
        observations=rows,
    )


def _finding(part: dict[str, Any]) -> Finding:
    return Finding(part["check"], tuple(part["columns"]), part["finding"], part["remedy"], part["seen"])


def _rows(part: dict[str, Any], result: Result, columns: tuple[Column, ...], stored: xr.Dataset) -> Observations:
    return Observations(
        names=result.names,
        columns=columns,
        cells=referred(part["cells"], stored),
        intervened=referred(part["intervened"], stored),
        constant=referred(part["constant"], stored),
        batches=part["batches"] and referred(part["batches"], stored),
    )
