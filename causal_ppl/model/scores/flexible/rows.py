"""Flexible's model of a row: BGe's, with the curves that each family takes and the noise that it shows."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from causal_ppl.data.table.observations import Observations
from causal_ppl.model.scores.bge.rows import GaussianRows
from causal_ppl.model.scores.bge.student import Student
from causal_ppl.model.scores.flexible.kernel import SharedArrays
from causal_ppl.model.scores.flexible.terms import Form, Terms
from causal_ppl.model.scores.interface import Parents, spanned


class CurvedRows(GaussianRows):
    """Its table has no blanks, so any `values` are its own."""

    def __init__(self, table: Observations, largest_scale: float) -> None:
        super().__init__(table)
        self._terms = Terms(self._embedding, largest_scale)

    @cached_property
    def _shared(self) -> SharedArrays:
        return SharedArrays.of(self._terms)

    def statistics(self, values: np.ndarray) -> tuple[Terms, SharedArrays]:  # type: ignore[override]
        return self._terms, self._shared

    def _form(self, node: int, parents: Parents) -> Form:
        forms = self._terms.forms(node, tuple(map(int, parents)))
        return max(forms, key=forms.__getitem__)

    def _expansion(self, node: int, parents: Parents) -> Callable[[np.ndarray], np.ndarray]:
        terms = self._terms
        columns = spanned(self.start, parents)
        bent = [term - terms.nodes for term in self._form(node, parents) if term >= terms.nodes]

        def with_bends(inputs: np.ndarray) -> np.ndarray:
            """Each bend is in units of its weight's prior deviation."""
            curves = ((terms.curves[parent], inputs[..., columns == self.start[parent]]) for parent in bent)
            return np.concatenate([inputs, *(curve(own) * np.sqrt(curve.variances) for curve, own in curves)], axis=-1)

        return with_bends

    def _log_density(self, node: int, parents: Parents, predicted: Student) -> np.ndarray:
        noise = self._terms.noise(node, self._terms.pruned(node, self._form(node, parents)))
        log_scale = np.log(predicted.scale)
        return noise.log_density(predicted.errors / predicted.scale, predicted.log_density + log_scale) - log_scale

    def associations(self, values: np.ndarray, pairs: np.ndarray, parents: np.ndarray) -> np.ndarray:
        """A curve counts towards the strength. The sign is that of the straight line."""
        terms = self._terms
        found = super().associations(values, pairs, parents)
        for at, (source, node) in enumerate(pairs.tolist()):
            form = self._form(node, np.union1d(np.flatnonzero(parents[node]), source))
            if terms.nodes + source in form:
                without = tuple(term for term in form if term % terms.nodes != source)
                change = terms.log_determinants(node, form)[1] - terms.log_determinants(node, without)[1]
                found[at] = np.copysign(np.sqrt(-np.expm1(change)), found[at])
        return found
