"""Naming single cells, in words and for the report."""

from typing import Any

import numpy as np

from causal_ppl.results.checks import panels
from causal_ppl.results.checks.finding import few
from causal_ppl.results.checks.sample import Sample

Cells = dict[int, np.ndarray]  # for each node, marks on the sample's rows
_MOST_KEPT = 100


def _first(sample: Sample, cells: Cells) -> list[dict[str, Any]]:
    """The first cell of each column, then the second of each, and so on."""
    rows = {node: np.flatnonzero(marked)[:_MOST_KEPT] for node, marked in cells.items()}
    spots = [(turn, node, row) for node in cells for turn, row in enumerate(rows[node])]
    labels = sample.table.rows
    return [
        {
            "column": sample.table.names[node],
            "row": f"{labels.name or 'index'} {labels[sample.rows[[row]]].tolist()[0]}",
            "value": float(sample.recorded(node, sample.values[[row], node])[0]),
        }
        for _, node, row in sorted(spots)[:_MOST_KEPT]
    ]


def _count(cells: Cells) -> int:
    return sum(int(marked.sum()) for marked in cells.values())


def listed(sample: Sample, cells: Cells) -> str:
    said = [f"{cell['value']:g} in {cell['column']!r} at {cell['row']}" for cell in _first(sample, cells)]
    return few(said, _count(cells))


def seen(sample: Sample, cells: Cells, note: str) -> dict[str, Any]:
    drawn = (panels.histogram(sample.label(node), sample.own(node), marked, note) for node, marked in cells.items())
    return panels.seen(drawn, cells=_first(sample, cells), count=_count(cells))
