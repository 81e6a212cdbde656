"""Cells so far from the rest of their column that they decide its covariances."""

from causal_ppl.checks.reporting import cells
from causal_ppl.checks.reporting.finding import Finding
from causal_ppl.checks.sample import Sample
from causal_ppl.data.screening import wild_cells

_WORDING = cells.Wording(
    "outliers",
    "Some cells lie far from the rest of their column: {}. A few such cells can hide true edges and make false ones.",
    "Correct them, or make them blank",
    "outliers",
)


def check(sample: Sample) -> tuple[list[Finding], Sample]:
    """Also the sample with those cells blank."""
    marks = {node: wild_cells.outlying(sample.observations, node, tails=False) for node in sample.nodes()}
    if not (marks := {node: marked for node, marked in marks.items() if marked.any()}):
        return [], sample
    return [cells.finding(sample, marks, _WORDING)], sample.blanked(marks)
