"""Reading format 2, which is format 1 with a table's `columns` and `rows`, a few more arrays, and where a result has
them its `checks`, `batch_labels` and `means`.

Every such file must open whole, so edit this only to follow a change of names in memory.
"""

from dataclasses import replace
from typing import Any

import xarray as xr

from causal_ppl.checks.finding import Finding
from causal_ppl.data.table.observations import Column, Observations
from causal_ppl.data.table.outline import Outline
from causal_ppl.model.scores.bge.moments import Means
from causal_ppl.results.record import Record
from causal_ppl.results.storage import format_1
from causal_ppl.results.storage.format_1 import referred

_FURTHER = ("known", "tested", "formed", "associations")


def read(tree: xr.DataTree) -> Record:
    record, (header, stored) = format_1.read(tree), format_1.contents(tree)
    columns = tuple(
        Column(own["type"], tuple(own["labels"]), own["transform"], tuple(own["ranks"]), own["unseen"])
        for own in header["columns"]
    )
    further = {name: referred(at, stored) for name, at in header["arrays"].items() if name in _FURTHER}
    means, batch_labels = header.get("means"), tuple(header.get("batch_labels", ()))
    rows = header["rows"] and _rows(header["rows"], record, columns, stored)
    outline = Outline.of(rows, 0, {}) if rows else record._outline
    reading = {name: own for name in ("targets", "missing") if isinstance(own := record.settings.get(name), str)}
    return replace(
        record,
        _columns=columns,
        _outline=outline and outline._replace(batches=len(batch_labels), reading=reading),
        _batch_labels=batch_labels,
        _means=means and Means(*(referred(means[name], stored) for name in ("centre", "values", "counts"))),
        _observations=rows,
        _checks=None if header.get("checks") is None else tuple(map(_finding, header["checks"])),
        _arrays=record._arrays | further,
    )


def _finding(part: dict[str, Any]) -> Finding:
    return Finding(part["check"], tuple(part["columns"]), part["finding"], part["remedy"], part["seen"])


def _rows(part: dict[str, Any], record: Record, columns: tuple[Column, ...], stored: xr.Dataset) -> Observations:
    return Observations(
        names=record.names,
        columns=columns,
        cells=referred(part["cells"], stored),
        intervened=referred(part["intervened"], stored),
        constant=referred(part["constant"], stored),
        batches=part["batches"] and referred(part["batches"], stored),
    )
