"""Naming single cells, in words and for the report."""

from typing import Any

import numpy as np

from causal_ppl.results.checks import panels
from causal_ppl.results.checks.sample import Sample

Cells = dict[int, np.ndarray]  # for each node, marks on the sample's rows
_MOST_SAID, _MOST_KEPT = 4, 100


def _first(sample: Sample, cells: Cells, most: int) -> list[dict[str, Any]]:
    """The first cell of each column, then the second of each, and so on."""
    spots = [(turn, node, row) for node in cells for turn, row in enumerate(np.flatnonzero(cells[node])[:most])]
    labels = sample.table.rows
    return [
        {
            "column": sample.table.names[node],
            "row": f"{labels.name or 'index'} {labels[sample.rows[[row]]].tolist()[0]}",
            "value": float(sample.recorded(node, sample.values[[row], node])[0]),
        }
        for _, node, row in sorted(spots)[:most]
    ]


def count(cells: Cells) -> int:
    return sum(int(marked.sum()) for marked in cells.values())


def listed(sample: Sample, cells: Cells) -> str:
    said = [f"{cell['value']:g} in {cell['column']!r} at {cell['row']}" for cell in _first(sample, cells, _MOST_SAID)]
    more = count(cells) - len(said)
    return ", ".join(said) + (f" and {more:,} more" if more else "")


def seen(sample: Sample, cells: Cells, note: str) -> dict[str, Any]:
    drawn = (panels.histogram(sample.label(node), sample.own(node), marked, note) for node, marked in cells.items())
    return panels.seen(drawn, cells=_first(sample, cells, _MOST_KEPT), count=count(cells))
