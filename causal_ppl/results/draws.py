"""What a Bayesian method leaves behind: its draws, and the part of the model needed to read them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from causal_ppl.evidence.relation import Relation
from causal_ppl.model.priors import LEAK_SHAPE

MOST_TRACE = 10**7  # scores that a search keeps; a longer trace is thinned
Spot = tuple[int, int]  # (chain, draw)


def pack(graphs: np.ndarray) -> np.ndarray:
    """[..., d, d] adjacency matrices as bits, the form in which `Draws` keeps them."""
    return np.packbits(np.asarray(graphs, bool), axis=-1, bitorder="little")


@dataclass(frozen=True, eq=False)
class Draws:
    """Every array starts with the axes [chain, draw]. A search has one draw a chain: its best pair."""

    # Label-free quantities, diagnosed and handed to ArviZ: log_joint (log_score for a search), n_classes,
    # n_edges, and the inferred ones of alpha, b1, b2, leak and scale.
    scalars: dict[str, np.ndarray]
    classes: np.ndarray | None = None  # [chain, draw, d], numbered in order without gaps; None under SparsePrior
    graphs: np.ndarray | None = None  # packed; None where a relation's unknown entries are summed out
    # The rest is filled in from the problem, by `results.build`.
    given: dict[str, float] = field(default_factory=dict)  # hyperparameters that were not inferred
    ordered: bool = True
    known: np.ndarray | None = None  # [d] each node's given class, -1 where free
    shapes: np.ndarray | None = None  # [label, label, 2] where beta was given for each pair

    @property
    def shape(self) -> tuple[int, int]:
        return next(iter(self.scalars.values())).shape

    def select(self, chains: slice = slice(None), draws: slice = slice(None)) -> "Draws":
        return replace(
            self,
            scalars={name: values[chains, draws] for name, values in self.scalars.items()},
            classes=None if self.classes is None else self.classes[chains, draws],
            graphs=None if self.graphs is None else self.graphs[chains, draws],
        )

    def spots(self, most: int | None = None) -> list[Spot]:
        """Every draw, or `most` of them spread evenly over the chains."""
        chains, length = self.shape
        total = chains * length
        count = total if most is None else min(most, total)
        return [divmod(int((i + 0.5) * total / count), length) for i in range(count)]

    def hyper(self, name: str, spot: Spot) -> float:
        return self.given[name] if name in self.given else float(self.scalars[name][spot])

    def graph(self, spot: Spot) -> np.ndarray:
        assert self.graphs is not None
        return self._unpacked(self.graphs[spot])

    def graph_batches(self) -> Iterator[np.ndarray]:
        """All the graphs as [batch, d, d], a few million entries at a time."""
        assert self.graphs is not None
        flat = self.graphs.reshape(-1, *self.graphs.shape[2:])
        step = max(1, 2**22 // flat.shape[1] ** 2)
        return (self._unpacked(flat[start : start + step]) for start in range(0, len(flat), step))

    @staticmethod
    def _unpacked(bits: np.ndarray) -> np.ndarray:
        return np.unpackbits(bits, axis=-1, count=bits.shape[-2], bitorder="little").view(bool)

    def rates(self, spot: Spot, relation: Relation | None, rng: np.random.Generator | None = None) -> np.ndarray:
        """[K, K] edge rates given one draw's classes: their posterior mean, or a draw from `rng`.

        The counts come from the relation's observations, or without one from the drawn graph.
        """
        assert self.classes is not None
        classes = self.classes[spot]
        if relation is None:
            edges = np.argwhere(self.graph(spot))
            relation = Relation((), edges, np.ones(len(edges), np.int8), "absent")
        present, absent = relation.block_counts(classes)
        if self.shapes is None:
            b1, b2 = self.hyper("b1", spot), self.hyper("b2", spot)
        else:
            assert self.known is not None
            label = self.known[np.unique(classes, return_index=True)[1]]
            b1, b2 = self.shapes[np.ix_(label, label)].transpose(2, 0, 1)

        def beta(a: np.ndarray, b: np.ndarray) -> np.ndarray:
            return a / (a + b) if rng is None else rng.beta(a, b)

        rates = beta(b1 + present, b2 + absent)
        if self.ordered:
            back = np.tri(len(rates), dtype=bool)
            if "leak" in self.given:
                rates[back] = self.given["leak"]
            else:
                rates[back] = beta(LEAK_SHAPE[0] + present[back].sum(), LEAK_SHAPE[1] + absent[back].sum())
        return rates
