"""What every score offers: its settings and a plain reference in Python, and two functions for the sampler's kernels.

A family is a node with its parents. A score's unknowns are the numbers of its own that a sampler infers, such as
BGe's scale.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from causal_ppl.evidence.table import Table
from causal_ppl.model.compiled import by_type

Parents = Sequence[int] | np.ndarray


@dataclass(frozen=True)
class Score(ABC):
    """A score's settings. The defaults here suit one without unknowns."""

    @abstractmethod
    def statistics(self, table: Table) -> Any:
        """All that the score needs of the table, worked out once."""

    @abstractmethod
    def family_score(self, statistics: Any, node: int, parents: Parents) -> float:
        """log p(column | its parents' columns), in plain NumPy. Every setting must be given."""

    @abstractmethod
    def scorer(self, statistics: Any) -> Any:
        """A NamedTuple of data and scratch space for one chain, with its own `toggles` and `update_unknowns`."""

    @abstractmethod
    def toggles_seconds(self, statistics: Any) -> float:
        """Roughly what a call of `toggles` costs. Step limits follow from it."""

    @property
    def hyperparameters(self) -> dict[str, float | None]:
        """The unknowns by name, with None for those that are inferred."""
        return {}

    def typical_unknowns(self) -> np.ndarray:
        """[case, unknown] a few values that span their prior. A chain starts from the first."""
        return np.zeros((1, 0))

    def log_prior(self, unknowns: np.ndarray) -> np.ndarray:
        """The log density of the inferred ones of [..., unknown]."""
        return np.zeros(unknowns.shape[:-1])

    def for_search(self) -> Self:
        """With nothing left to infer."""
        return self


@by_type
def toggles(scorer: Any, unknowns: np.ndarray, node: int, parents: np.ndarray, gains: np.ndarray) -> float:
    """The score of `node` given the mask `parents`. Sets gains[i] to its score with parent i less its score without.

    The answer depends on the arguments alone, never on earlier calls, or a resumed run would differ.
    """
    raise NotImplementedError


@by_type
def update_unknowns(
    scorer: Any, rng: np.random.Generator, unknowns: np.ndarray, parents: np.ndarray, heat: float
) -> tuple[int, int]:
    """Steps that keep p(unknowns) * likelihood ^ heat for the graph `parents`. Returns the numbers tried and taken."""
    raise NotImplementedError
