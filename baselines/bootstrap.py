"""How often a method finds each edge in tables that are drawn, with replacement, from the rows."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from causal_ppl.data.knowledge import Evidence
from causal_ppl.data.table.resampling import resampled
from causal_ppl.data.table.table import Table
from causal_ppl.errors import InputError, blamed, whole
from causal_ppl.graphs import pags
from causal_ppl.results.build import as_frequencies
from causal_ppl.results.result import Result


def bootstrapped(fit: Callable[[Evidence, int], Result], evidence: Evidence, seed: int, count: int) -> Result:
    """`fit` takes a table and a seed. Its answer on the whole table gives the settings and the notices."""
    count = whole("bootstrap", count, 2)
    if not isinstance(evidence, Table):
        raise InputError("A bootstrap draws rows, so it is for tables. Leave it out for a relation.")
    first = fit(evidence, seed)
    rng = np.random.default_rng(seed)
    total = np.zeros((len(evidence.names),) * 2)
    marked = Counter[tuple]()
    for number in range(count):
        with blamed(f"resample {number + 1} of the bootstrap, which repeats some rows and lacks others"):
            found = fit(resampled(rng, evidence, len(evidence.cells)), int(rng.integers(2**31)))
        total += found.edge_matrix
        marked.update(map(tuple, found.details.get(pags.KEY, ())))
    details: dict[str, Any] = {"bootstrap_of": first.kind}
    if marked:
        details["mark_shares"] = [[*edge, seen / count] for edge, seen in marked.most_common()]
    said = (
        f"An edge's probability is its share of {count:,} resamples. That shows how stable it is, and is no posterior."
    )
    kept = () if pags.KEY in first.details else first.notices
    return replace(as_frequencies(first, total / count), details=details, notices=(said, *kept))
