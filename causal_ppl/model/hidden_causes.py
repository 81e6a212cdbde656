"""The prior on a table's hidden common causes: how many there are, and which columns each acts on.

A hidden cause is a standard normal root with at least two children. To BGe it is one more parent.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaln, gammaln

from causal_ppl.data.knowledge import Knowledge
from causal_ppl.data.table.observations import Observations

# Prior odds. A cause of two columns can stand in for almost any edge, so it has to be rarer than one.
_PAIR_ODDS = 0.003  # for each column: of one such cause against none
_FURTHER_PAIR_ODDS = 0.2  # in the tail, of one more
_BROAD_RATE = 0.1  # the mean number of the causes of three columns or more
_PAIRS_BESIDE_BROAD = 0.1  # multiplies the odds of each of the first kind, which can mimic a part of the second
_SIZES = 15  # A narrower table has only its sizes' share of that, or any three linked columns would have one.
_CHILD_COST = 1.0  # BGe expects little noise, so it favours any parent that can be made to take up a column's.


class HiddenPrior(NamedTuple):
    """A set of hidden causes has the log prior `log_count` plus, for each of them, `log_size`."""

    eligible: np.ndarray  # [node] bool: whether it may have one
    log_count: np.ndarray  # [causes of two columns, causes of more]
    log_size: np.ndarray  # [children]

    @classmethod
    def of(cls, eligible: np.ndarray, most: int, cost: float = 0.0) -> "HiddenPrior":
        """The number of the first kind is negative binomial, and of the second Poisson. Each pays `cost` in logs."""
        size = int(eligible.sum())
        counts = np.arange(most + 1 if size > 1 else 1)
        shape = _PAIR_ODDS * max(size, 1) / _FURTHER_PAIR_ODDS
        pairs = gammaln(shape + counts) - gammaln(shape) + counts * (np.log(_FURTHER_PAIR_ODDS) - cost)
        log_count = pairs[:, None] + counts * (np.log(_BROAD_RATE) - cost)
        log_count[:, 1:] += counts[:, None] * np.log(_PAIRS_BESIDE_BROAD)
        children = np.arange(2, size + 1)
        chances = children**2 / (np.arange(3, max(size, _SIZES) + 1) ** 2).sum()  # of each size, within its kind
        chances[:1] = 1
        log_size = np.full(len(eligible) + 1, -np.inf)
        log_size[children] = np.log(chances) + np.log(size + 1) + betaln(children + 1, size - children + 1)
        log_size[children] -= _CHILD_COST * children
        return cls(eligible, log_count, log_size)

    @property
    def most(self) -> int:
        return len(self.log_count) - 1


NO_HIDDEN_CAUSES = HiddenPrior(np.zeros(0, bool), np.zeros((1, 1)), np.zeros(0))


def eligible(table: Observations, knowledge: Knowledge) -> np.ndarray:
    """[node] bool. A root, into which every edge is forbidden, has no hidden cause either."""
    is_forbidden = np.eye(len(table.names), dtype=bool)
    is_forbidden[tuple(knowledge.forbidden.T)] = True
    return ~table.constant & ~table.intervened.all(axis=0) & ~is_forbidden.all(axis=0)
