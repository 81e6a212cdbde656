"""A relation's pairs that were not observed: which are likeliest to have an edge, and how well they were predicted."""

from typing import Any

import numpy as np

from causal_ppl.data.relation import alignment
from causal_ppl.data.relation.observed import ABSENT, PRESENT, UNKNOWN
from causal_ppl.data.table.table import Table
from causal_ppl.errors import UnavailableError, one_of
from causal_ppl.results.view import View

_AMONG = {"unknown": UNKNOWN, "absent": ABSENT}


def missing_links(result: View, count: int, among: str | None) -> tuple[np.ndarray, np.ndarray]:
    """The pairs with the highest rates, and those rates."""
    relation = result.need(result.relation, "missing links, which are for relations")
    if among is None:
        among = "unknown" if relation.count(UNKNOWN) else "absent"
    value = _AMONG[one_of("among", among, _AMONG)]
    if value == relation.default:
        result.need_dense()
    pairs = relation.having(value)
    rates = result.rates(pairs)
    first = np.argsort(-rates, kind="stable")[:count]
    return pairs[first], rates[first]


def log_predictive(result: View, new: Any) -> float:
    if isinstance(new, Table):
        raise UnavailableError("A relation predicts held-out pairs. Predictions of rows are for tables.")
    assert result.relation is not None
    pairs, values = alignment.held_out_pairs(result.relation, new)
    rates = result.rates(pairs)
    with np.errstate(divide="ignore"):  # What the method ruled out has happened.
        return float(np.log(np.where(values == PRESENT, rates, 1 - rates)).mean())
