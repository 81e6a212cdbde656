"""Each held-out row's or pair's log predictive density, and the comparison of two results by those."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from causal_ppl.data.names import Name, listing
from causal_ppl.errors import InputError

TITLE = "log_predictive"


class Pointwise(NamedTuple):
    values: pd.Series
    keys: np.ndarray | pd.Index  # what identifies each, where their labels may repeat
    columns: frozenset[tuple[Name, bool]]  # those that were scored, each with whether it is discrete
    weights: np.ndarray | None = None
    clusters: np.ndarray | None = None  # Rows of one cluster may depend on one another.

    @property
    def mean(self) -> float:
        return float(np.average(self.values, weights=self.weights))

    def gain_over(self, other: "Pointwise") -> pd.Series:
        """Over the rows that both predict, with a cluster-robust standard error."""
        if differing := sorted({name for name, _ in self.columns ^ other.columns}, key=str):
            raise InputError(
                f"The two fits cannot be compared, since only one scores {listing(differing)}, or only one as"
                " continuous. Fit both to the same columns, with the same types."
            )
        both = self._frame().join(other._frame().add_suffix("_other"), how="inner")
        if both.empty:
            raise InputError("The two fits have no held-out row or pair in common.")
        weights = both["weight"].fillna(both["weight_other"]).fillna(1).to_numpy()
        clusters = both["cluster"].fillna(both["cluster_other"]).to_numpy()
        clusters = np.arange(len(both)) if np.isnan(clusters).any() else pd.factorize(clusters)[0]
        differences = (both["value"] - both["value_other"]).to_numpy()
        with np.errstate(invalid="ignore"):  # A pair that a method ruled out has happened.
            gain = np.average(differences, weights=weights)
            sums = np.bincount(clusters, weights * (differences - gain)) / weights.sum()
            error = np.sqrt(len(sums) / (len(sums) - 1) * (sums @ sums)) if len(sums) > 1 else np.nan
        return pd.Series({"gain": gain, "standard_error": error, "count": len(both)}, name=TITLE)

    def _frame(self) -> pd.DataFrame:
        columns = {"value": self.values.to_numpy(), "weight": self.weights, "cluster": self.clusters}
        return pd.DataFrame(columns, self.keys).astype(float)
