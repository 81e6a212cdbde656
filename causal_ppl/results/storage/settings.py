"""A call's options as a result records them: without anything that is a part of the table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from causal_ppl.data.frames import as_frame
from causal_ppl.data.knowledge import Evidence
from causal_ppl.data.table.column_types import level_of
from causal_ppl.data.table.observations import Column
from causal_ppl.data.table.outline import shown_columns
from causal_ppl.data.table.table import Table
from causal_ppl.results.storage.plain import plain

BY_ROW = "<values for each row>"


def recorded(options: dict[str, Any], evidence: Evidence) -> dict[str, Any]:
    if not isinstance(evidence, Table):
        return plain(options)
    kept = {name: BY_ROW if _is_by_row(name, value, evidence) else value for name, value in options.items()}
    if isinstance(types := options.get("types"), Mapping | pd.Series):
        pairs = zip(evidence.columns, shown_columns(evidence), strict=True)
        columns = dict(zip(evidence.names, pairs, strict=True))
        kept["types"] = {name: _levels(own, *columns[name]) if name in columns else own for name, own in types.items()}
    return plain(kept)


def _is_by_row(name: str, value: Any, table: Table) -> bool:
    frame = as_frame(value)
    if frame is None and not isinstance(value, np.ndarray | pd.Series):
        return False
    return name == "targets" or np.shape(value if frame is None else frame)[:1] in ((table.given,), table.rows.shape)


def _levels(stated: Any, column: Column, shown: Column) -> Any:
    if isinstance(stated, str):
        return stated
    return [level if (at := level_of(column.labels, level)) is None else shown.labels[at] for level in stated]
