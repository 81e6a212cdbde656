"""What a relation holds, stored by its listed pairs, and the counts that follow from it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from causal_ppl.data.names import Name
from causal_ppl.data.relation.node_lists import Traits
from causal_ppl.data.relation.pair_codes import ABSENT, PRESENT, UNKNOWN
from causal_ppl.data.relation.sides import Sides


@dataclass(frozen=True, eq=False, repr=False)
class Observed:
    """The fields of a `Relation`. Its nodes are addressed by position."""

    names: tuple[Name, ...]
    pairs: np.ndarray  # [listed, 2] positions, sorted, without repeats or self-loops; if undirected, the lower first
    values: np.ndarray  # [listed] PRESENT, ABSENT or UNKNOWN
    unlisted: str  # what every other possible pair is: "absent" or "unknown"
    notices: tuple[str, ...] = ()
    directed: bool = True  # as a bipartite relation is, from its rows to its columns
    sides: Sides | None = None  # of a bipartite relation
    traits: Traits = field(default_factory=dict)  # shown against the classes, and no part of any fit
    counts: np.ndarray | None = None  # [listed] how often, or UNKNOWN; None for a relation of 0s and 1s

    @property
    def kind(self) -> str:
        return "bipartite" if self.sides else "directed" if self.directed else "undirected"

    def content(self) -> tuple[Any, ...]:
        """All that a fit sees of it. Checkpoints and studies store digests of this, so its order is fixed."""
        kind = () if self.kind == "directed" else (self.kind, int(self.side.sum()))
        return self.names, self.pairs, self.values, self.unlisted, *kind, *[self.counts] * (self.counts is not None)

    @property
    def numbers(self) -> np.ndarray:
        """[listed] the counts, or without any the values."""
        return self.values if self.counts is None else self.counts

    @property
    def side(self) -> np.ndarray:
        """[d] 1 for the column nodes of a bipartite relation, and 0 for any other node."""
        size = len(self.names)
        return (np.arange(size) >= (len(self.sides.rows) if self.sides else size)).astype(np.int64)

    @property
    def default(self) -> int:
        """The value of an unlisted pair."""
        return ABSENT if self.unlisted == "absent" else UNKNOWN

    @property
    def present(self) -> np.ndarray:
        """[edges, 2] positions of the observed edges."""
        return self.pairs[self.values == PRESENT]

    def count(self, value: int) -> int:
        size = len(self.names)
        total = len(self.sides.rows) * len(self.sides.columns) if self.sides else size * (size - 1)
        unlisted = total // (1 if self.directed else 2) - len(self.values)
        return int((self.values == value).sum()) + unlisted * (value == self.default)

    def possible(self, source: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Whether there can be an edge between these positions, which broadcast."""
        return self.side[source] < self.side[target] if self.sides else source != target

    def where_possible(self, values: np.ndarray, pairs: np.ndarray | None = None) -> np.ndarray:
        """Values of these pairs, or a d x d matrix, with 0 wherever there can be no edge."""
        nodes = np.arange(len(self.names))
        possible = self.possible(nodes[:, None], nodes) if pairs is None else self.possible(*pairs.T)
        return np.where(possible, values, values.dtype.type(0))

    def counted(self) -> np.ndarray:
        """[d, d] bool: every possible pair, once."""
        nodes = np.arange(len(self.names))
        return self.possible(nodes[:, None], nodes) if self.directed else nodes[:, None] < nodes

    def dense(self, *, counts: bool = False) -> np.ndarray:
        """[d, d] of PRESENT or the `counts`, ABSENT and UNKNOWN. An impossible pair, as on the diagonal, is absent."""
        listed = self.numbers if counts else self.values
        matrix = np.where(self.counted(), np.int8(self.default), np.int8(ABSENT)).astype(listed.dtype, copy=False)
        matrix[tuple(self.pairs.T)] = listed
        return matrix if self.directed else matrix + matrix.T

    def lookup(self, pairs: np.ndarray) -> np.ndarray:
        """The value of each pair of positions."""
        pairs = pairs if self.directed else np.sort(pairs, axis=1)
        weights = np.array([len(self.names), 1], np.int64)
        listed = np.append(self.pairs @ weights, np.iinfo(np.int64).max)
        wanted = pairs @ weights
        at = np.searchsorted(listed, wanted)
        values = np.where(listed[at] == wanted, np.append(self.values, 0)[at], self.default)
        return np.where(self.possible(*pairs.T), values, ABSENT)

    def having(self, value: int) -> np.ndarray:
        """[pairs, 2] the positions of the pairs with this value, each once. Unlisted ones take a d x d matrix."""
        if value == self.default:
            return np.argwhere(self.counted() & (self.dense() == value))
        return self.pairs[self.values == value]

    def block_sizes(self, classes: np.ndarray) -> np.ndarray:
        """[..., K, K] numbers of possible pairs between classes, for `classes` of [..., d]; symmetric if undirected."""
        count = int(classes.max()) + 1
        flat = classes.reshape(-1, classes.shape[-1])
        own = flat + count * np.arange(len(flat))[:, None]  # No two partitions share a row of the tallies.

        def sizes(nodes: slice) -> np.ndarray:
            tallies = np.bincount(own[:, nodes].ravel(), minlength=len(flat) * count)
            return tallies.reshape(*classes.shape[:-1], count, 1)

        if self.sides:
            return sizes(slice(len(self.sides.rows))) * sizes(slice(len(self.sides.rows), None)).mT
        members = sizes(slice(None))
        inside = np.eye(count, dtype=int)
        return members * (members.mT - inside) // (1 + inside * (not self.directed))

    def block_counts(self, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many of the pairs in `block_sizes` are present, and how many absent."""
        count = int(classes.max()) + 1
        flat = classes.reshape(-1, classes.shape[-1])
        shape = (*classes.shape[:-1], count, count)
        own = flat + count * np.arange(len(flat))[:, None]
        cell = (own.take(self.pairs[:, 0], axis=1) * count + flat.take(self.pairs[:, 1], axis=1)) * 3 + self.values + 1
        tallies = np.moveaxis(np.bincount(cell.ravel(), minlength=3 * len(flat) * count**2).reshape(*shape, 3), -1, 0)
        unknown, absent, present = tallies if self.directed else tallies + tallies.mT * ~np.eye(count, dtype=bool)
        if self.unlisted == "absent":
            absent = self.block_sizes(classes) - present - unknown
        return present, absent
