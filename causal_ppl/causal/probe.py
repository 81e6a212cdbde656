"""The least-squares regression that a sensitivity analysis probes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from causal_ppl.data.names import Name
from causal_ppl.data.table import batches
from causal_ppl.data.table.observations import Observations
from causal_ppl.errors import UnavailableError
from causal_ppl.model.scores import Moments

NEGLIGIBLE = 1e-10  # of a column's variance


class Probe(NamedTuple):
    rows: int  # that the regression used
    blank_rows: int  # that it left out
    estimate: float
    error: float
    freedom: int
    strengths: Sequence[Sequence[float]]  # [covariate] its partial R² with the cause, and with the outcome


@dataclass(frozen=True)
class Regressions:
    """Least squares among some nodes, each of which spans one column or an indicator for each further level."""

    scatter: np.ndarray  # sums of products about the means, in the data's units
    owners: np.ndarray  # [column] its node
    rows: int
    blank_rows: int
    means: int  # that were taken out: one for each batch

    def residual(self, nodes: Sequence[int], given: Sequence[int]) -> np.ndarray:
        """The scatter of some one-column nodes, after regressing them on others."""
        own, others = [self.owners.tolist().index(node) for node in nodes], np.isin(self.owners, given)
        cross = (self._standardised(others) * np.sqrt(self.scatter.diagonal()))[:, own]
        inverse = np.linalg.pinv(self._standardised(others)[:, others], NEGLIGIBLE, hermitian=True)
        return self.scatter[np.ix_(own, own)] - cross.T @ inverse @ cross

    def rank(self, nodes: Sequence[int]) -> int:
        own = np.isin(self.owners, nodes)
        return int(np.linalg.matrix_rank(self._standardised(own)[:, own], NEGLIGIBLE)) if own.any() else 0

    def _standardised(self, wanted: np.ndarray) -> np.ndarray:
        spread = np.sqrt(np.where(self.scatter.diagonal() > 0, self.scatter.diagonal(), 1))
        return (self.scatter / np.outer(spread, spread))[wanted]

    def partial_r2(self, node: int, added: int, given: Sequence[int]) -> float:
        """Of a node with one of those that are given."""
        others = [other for other in given if other != added]
        return max(1 - self.residual([node], given).item() / self.residual([node], others).item(), 0.0)

    def probe(self, names: Sequence[Name], cause: int, outcome: int, covariates: Sequence[int]) -> Probe:
        freedom = self.rows - self.means - self.rank([cause, *covariates])
        if freedom < 2 or self.rank([cause, outcome, *covariates]) < self.rank(covariates) + 2:
            raise UnavailableError(
                f"The {self.rows:,} rows that have all these columns leave {names[cause]!r} or {names[outcome]!r} no"
                " variation of its own, so there is nothing to probe. Unless it is constant, adjust for fewer columns."
            )
        (of_cause, shared), (_, of_outcome) = self.residual([cause, outcome], covariates).tolist()
        estimate = shared / of_cause
        error = math.sqrt((of_outcome - estimate * shared) / of_cause / freedom)
        strengths = [
            (self.partial_r2(cause, node, covariates), self.partial_r2(outcome, node, [cause, *covariates]))
            for node in covariates
        ]
        return Probe(self.rows, self.blank_rows, estimate, error, freedom, strengths)


def of_rows(table: Observations, nodes: list[int]) -> Regressions:
    """On the rows in which none of these nodes is blank. The cause and the outcome come first."""
    whole = ~table.blank[:, nodes].any(axis=1)
    parts = [table.numbers()[whole][:, [node]] for node in nodes]
    if len(table.columns[nodes[0]].labels) == 2 and not table.columns[nodes[0]].numeric:
        parts[0] = table.cells[whole][:, nodes[:1]]
    for at, node in enumerate(nodes[2:], 2):
        if table.columns[node].discrete:
            parts[at] = parts[at] == np.unique(parts[at])[1:]
    batch = np.zeros(whole.sum(), int) if table.batches is None else pd.factorize(table.batches[whole])[0]
    values = np.hstack(parts)
    values = batches.centred(values, batch) if len(values) else values
    owners = np.repeat(nodes, [part.shape[1] for part in parts])
    return Regressions(values.T @ values, owners, len(values), len(table.cells) - len(values), len(np.unique(batch)))


def of_moments(moments: Moments, batches: int, nodes: list[int]) -> Regressions:
    scatter = moments.scatter[0] * np.outer(moments.spread, moments.spread)
    return Regressions(
        scatter[np.ix_(nodes, nodes)], np.array(nodes), int(moments.rows.max()) + batches - 1, 0, batches
    )
