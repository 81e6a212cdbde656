"""The further columns on which a node may be regressed: a cause's curve, its levels, or the product of two causes."""

from collections.abc import Sequence

import numpy as np

from causal_ppl.model.scores.bge.moments import Embedding, Layout
from causal_ppl.model.scores.interface import Parents
from causal_ppl.regression.splines import Curve

Causes = tuple[int, ...]  # one node, or the two of a product
Term = tuple[int, Causes]  # an effect with its causes
_VARIANCE = 0.5  # that a product or a column's levels explain before the data, in units of the noise's
_MOST_ROWS = 5000  # that place a curve's knots


class Features:
    """Makes the columns of any term. Each is in units that give its weight the prior variance of the noise."""

    def __init__(self, embedding: Embedding) -> None:
        self._embedding = embedding
        self._curves: dict[int, Curve] = {}

    def lines(self, values: np.ndarray, node: int) -> np.ndarray:
        return values[..., self._embedding.start[node] : self._embedding.start[node + 1]]

    def are_levels(self, causes: Causes) -> bool:
        """Whether the term is a nominal column's own columns, under a prior that shrinks them."""
        return len(causes) == 1 and self.lines(self._embedding.values, causes[0]).shape[1] > 1

    def __call__(self, values: np.ndarray, causes: Causes) -> np.ndarray:
        """From [..., the nodes' columns] to [..., the term's]."""
        columns = self.lines(values, causes[0])
        if len(causes) == 2:
            products = columns[..., :, None] * self.lines(values, causes[1])[..., None, :]
            columns = products.reshape(*values.shape[:-1], -1)
        elif not self.are_levels(causes):
            return self._curve(causes[0]).scaled(columns)
        return columns * np.sqrt(_VARIANCE / columns.shape[-1])

    def _curve(self, node: int) -> Curve:
        if node not in self._curves:
            column = self._embedding.start[node]
            known = np.sort(self._embedding.values[~self._embedding.blank[:, column], column])
            self._curves[node] = Curve.of(known[:: 1 + len(known) // _MOST_ROWS])
        return self._curves[node]


class Terms:
    """A table's terms. Effects that share a term share its columns, which follow the nodes' own."""

    def __init__(self, embedding: Embedding, terms: Sequence[Term]) -> None:
        self.features = Features(embedding)
        self._terms = terms
        start = embedding.start
        owner = np.repeat(np.arange(len(start) - 1), np.diff(start))
        needs = [(node, node) for node in owner.tolist()]
        self.columns: dict[Causes, np.ndarray] = {}
        for causes in dict.fromkeys(causes for _, causes in terms):
            width = self.features(embedding.values[:1], causes).shape[1]
            self.columns[causes] = len(needs) + np.arange(width)
            needs += [(causes[0], causes[-1])] * width
        of_effects: dict[int, np.ndarray] = {}
        for effect, causes in terms:
            own = of_effects.setdefault(effect, np.arange(len(owner)))
            if self.features.are_levels(causes):
                own[start[causes[0]] : start[causes[0] + 1]] = self.columns[causes]
            else:
                of_effects[effect] = np.append(own, self.columns[causes])
        self.layout = Layout(np.array(needs), of_effects)

    def widened(self, values: np.ndarray) -> np.ndarray:
        if not self.columns:
            return values
        wide = np.empty((len(values), len(self.layout.needs)), order="F")
        wide[:, : values.shape[1]] = values
        for causes, columns in self.columns.items():
            wide[:, columns] = self.features(values, causes)
        return wide

    def beyond_lines(self, values: np.ndarray, node: int, parents: Parents) -> list[np.ndarray]:
        """The columns of the node's curves and products, as far as their causes are among these parents."""
        active = (causes for effect, causes in self._terms if effect == node and set(causes) <= set(parents))
        return [self.features(values, causes) for causes in active if not self.features.are_levels(causes)]
