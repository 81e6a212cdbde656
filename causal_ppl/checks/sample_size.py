"""Too few rows for the columns, or for a column's levels."""

import math

import numpy as np

from causal_ppl.checks.reporting import panels, remedies
from causal_ppl.checks.reporting.finding import Finding
from causal_ppl.checks.sample import Sample
from causal_ppl.data.names import listing
from causal_ppl.data.table import batches
from causal_ppl.data.table.observations import NOMINAL

CHECK = "too few rows"
_LEAST_ROWS = 10
_ROWS_FOR_A_LEVEL = 4
_FEW_LEVELS = 6


def for_columns(sample: Sample) -> list[Finding]:
    """Among d columns of noise in n rows, the largest squared correlation is about 1 - exp(-4 log(d) / n)."""
    nodes = sample.nodes()
    table = sample.table
    if len(nodes) < 2:
        return []
    rows = len(sample.rows) if table.batches is None else batches.free_rows(table.batches[sample.rows])
    if rows >= (needed := max(_LEAST_ROWS, math.ceil(4 * math.log(len(nodes))))):
        return []
    had = f"{rows} rows" if rows == len(table.cells) else f"The {len(table.cells):,} rows count as {rows}, which"
    finding = f"{had} are too few for {len(nodes):,} columns: unrelated columns then look closely linked by chance."
    pairs = len(nodes) ** 2
    sparse = remedies.Option(f"prior=cp.SparsePrior(beta=(1, {pairs}))", f"--prior sparse --beta 1 {pairs}")
    remedy = remedies.remedy(
        f"No option makes up for rows: collect {needed} at the very least. Until then, expect few edges:",
        options=remedies.model(sample, sparse),
    )
    panel = panels.bars("", "rows", ["in the table", "needed"], [rows, needed])
    return [Finding(CHECK, sample.names(nodes), finding, remedy, panels.seen([panel]), doubted=(tuple(nodes),))]


def for_levels(sample: Sample) -> list[Finding]:
    filled = {node: np.count_nonzero(~np.isnan(sample.values[:, node])) for node in sample.nodes(NOMINAL)}
    levels = sample.table.levels
    if not (nodes := [node for node in filled if levels[node] > max(_FEW_LEVELS, filled[node] / _ROWS_FOR_A_LEVEL)]):
        return []
    names = sample.names(nodes)
    first = f"{levels[nodes[0]]:,} levels in {filled[nodes[0]]:,} rows{' for the first' if len(nodes) > 1 else ''}"
    finding = (
        f"There are fewer than {_ROWS_FOR_A_LEVEL} rows for each level of {listing(names)} ({first}). Edges there, and"
        " their absence, say little."
    )
    remedy = remedies.remedy("Merge the rare levels, or leave out:", options=[remedies.exclude(sample, nodes)])
    counts = (np.unique(sample.values[:, node], return_counts=True)[1] for node in nodes)
    drawn = (
        panels.tally(f"rows in a level of {name}", "levels", count[: levels[node]])
        for node, name, count in zip(nodes, names, counts, strict=True)
    )
    links = tuple((node, other) for node in nodes for other in sample.parents(node) + sample.children(node))
    return [Finding(CHECK, names, finding, remedy, panels.seen(drawn), doubted=links)]
