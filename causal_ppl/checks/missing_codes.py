"""Numbers such as 999 or -9 that stand for a missing value."""

from causal_ppl.checks.reporting import cells
from causal_ppl.checks.reporting.finding import Finding
from causal_ppl.checks.sample import Sample
from causal_ppl.data.screening import wild_cells

_WORDING = cells.Wording(
    "missing-value codes",
    "Some cells look like codes for a missing value: {}. Taken as data, a few such cells can hide true edges and make"
    " false ones.",
    "If they are, make them blank",
    "likely codes",
)


def check(sample: Sample) -> tuple[list[Finding], Sample]:
    """Also the sample with those cells blank."""
    marks = {node: wild_cells.codes(sample.observations, node) for node in sample.nodes()}
    if not (marks := {node: marked for node, marked in marks.items() if marked.any()}):
        return [], sample
    return [cells.finding(sample, marks, _WORDING)], sample.blanked(marks)
