"""Every check, on one table and the graph that was found for it."""

import numpy as np

from causal_ppl.evidence.table import Table
from causal_ppl.results.checks.finding import Finding


def examine(table: Table, graph: np.ndarray, score: str) -> tuple[Finding, ...]:
    """`graph` is a summary DAG as [cause, effect], and `score` the name of the score under which it was found."""
    return ()
