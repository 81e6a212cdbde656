"""The priors over graphs and classes, and the hyperpriors of what is left to be inferred."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import betaln, xlog1py, xlogy

from causal_ppl.data.knowledge import Evidence
from causal_ppl.data.relation.relation import Relation
from causal_ppl.errors import InputError, one_of, positive

# alpha ~ Exponential(1) and b1 ~ Exponential(1). b2 has the density m / (m + b2)^2, a log-logistic with this
# median m: its heavy tail lets a large sparse graph have edge rates of 1e-5.
B2_MEDIAN = 4.0
# leak ~ Beta(1, 99): a flat prior would compete with the classes for the edges.
LEAK_SHAPE = (1.0, 99.0)
DISPERSION_BOUNDS = (1e-3, 1e3)  # of counts; its log is uniform between them

Shape = tuple[float, float]


def _shape(value: Any) -> Shape:
    if not isinstance(value, Sequence | np.ndarray) or isinstance(value, str) or len(value) != 2:
        raise InputError(f"beta must be a pair of positive numbers such as (1, 1), not {value!r}.")
    return positive("beta[0]", value[0]), positive("beta[1]", value[1])


@dataclass(frozen=True, kw_only=True)
class BlockPrior:
    """Nodes fall into ordered classes, and each pair of classes has its own Beta-distributed edge rate.

    A sampler infers each of `alpha`, `beta` and `leak` that is left out; a search takes 1, (1, 1) and 0.

    alpha: concentration of the Chinese restaurant process. Larger values expect more classes.
    beta: shape (b1, b2) of the edge rates' prior. When every node's class is given, it may instead map each
        (earlier label, later label) to a shape.
    leak: the rate of edges inside a class or against the order. 0 is the strict model, which tables always use.
    form: "crp" is a distribution; "paper" is the score of Krajewska's equation 8, and needs a fixed alpha.
    ordered: False gives every pair of classes a rate (the infinite relational model). For relations only; the
        classes of an undirected or a bipartite one never have an order.
    """

    alpha: float | None = None
    beta: Shape | Mapping[tuple[Hashable, Hashable], Shape] | None = None
    leak: float | None = None
    form: str = "crp"
    ordered: bool = True

    def __post_init__(self) -> None:
        one_of("form", self.form, ("crp", "paper"))
        if not isinstance(self.ordered, bool):
            raise InputError(f"ordered must be True or False, not {self.ordered!r}.")
        if self.alpha is not None:
            object.__setattr__(self, "alpha", positive("alpha", self.alpha))
        if isinstance(self.beta, Mapping):
            object.__setattr__(self, "beta", {pair: _shape(shape) for pair, shape in self.beta.items()})
        elif self.beta is not None:
            object.__setattr__(self, "beta", _shape(self.beta))
        if self.leak is not None:
            object.__setattr__(self, "leak", positive("leak", self.leak, zero=True))
            if self.leak >= 1:
                raise InputError(f"leak is a probability below 1, not {self.leak!r}.")
        if not self.ordered and self.leak:
            raise InputError("With ordered=False every pair of classes has its own rate, so there is no leak to set.")
        if not self.ordered and self.form == "paper":
            raise InputError('form="paper" scores ordered classes. Use form="crp" with ordered=False.')


@dataclass(frozen=True, kw_only=True)
class SparsePrior:
    """No classes: a uniform order of the nodes, and one Beta(`beta`) rate for all forward pairs.

    A sampler takes `beta` left out from the same hyperprior as `BlockPrior`; a search takes (1, 1).
    """

    beta: Shape | None = None

    def __post_init__(self) -> None:
        if self.beta is not None:
            object.__setattr__(self, "beta", _shape(self.beta))


Prior = BlockPrior | SparsePrior


def suited(prior: Prior | None, evidence: Evidence) -> Prior | None:
    """The classes of an undirected or a bipartite relation have no order."""
    if not isinstance(evidence, Relation) or evidence.kind == "directed" or not isinstance(prior, BlockPrior | None):
        return prior
    prior = prior or BlockPrior()
    if prior.leak or prior.form == "paper":
        raise InputError(
            f"This relation is {evidence.kind}, so its classes have no order, and the prior takes neither a leak nor"
            ' form="paper". Leave that out, or read the relation as directed (directed=True).'
        )
    return replace(prior, ordered=False)


def for_sampling(prior: Prior | None, *, table: bool) -> Prior:
    """The prior as a sampler reads it: None marks exactly what is inferred."""
    prior = BlockPrior() if prior is None else prior
    if isinstance(prior, SparsePrior):
        if not table:
            raise InputError("SparsePrior is for tables: it has no classes to learn from a relation. Use BlockPrior.")
        return prior
    if not isinstance(prior, BlockPrior):
        raise InputError(f"prior must be a BlockPrior or a SparsePrior, not {prior!r}.")
    if table and (prior.leak or not prior.ordered):
        raise InputError("A table's graph is acyclic, so its prior takes neither a leak nor ordered=False.")
    if prior.form == "paper" and prior.alpha is None:
        raise InputError('form="paper" is a score whose total depends on alpha, so give alpha, such as alpha=1.')
    return replace(prior, leak=0.0) if table or not prior.ordered else prior


def for_search(prior: Prior | None, *, table: bool) -> Prior:
    """The prior as a search reads it: the paper's numbers wherever none is given."""
    prior = BlockPrior(form="paper") if prior is None else prior
    if isinstance(prior, BlockPrior):
        prior = replace(prior, alpha=prior.alpha or 1.0, leak=prior.leak or 0.0)
    prior = for_sampling(prior, table=table)
    return replace(prior, beta=(1.0, 1.0)) if prior.beta is None else prior


def shapes_by_label(
    beta: Mapping[tuple[Hashable, Hashable], Shape], labels: Sequence[Hashable], *, all_known: bool, forward_only: bool
) -> np.ndarray:
    """A per-pair `beta` as an array [label, label, 2]. With `forward_only`, the order of `labels` is fixed."""
    if not all_known:
        raise InputError("beta can be given for each pair of classes only when classes= gives every node's class.")
    shapes = np.ones((len(labels), len(labels), 2))
    pairs = {(a, b): (i, j) for i, a in enumerate(labels) for j, b in enumerate(labels)}
    for pair, shape in beta.items():
        if pair not in pairs or (forward_only and pairs[pair][0] >= pairs[pair][1]):
            raise InputError(f"beta has the key {pair!r}, which is not an (earlier, later) pair of the given classes.")
        shapes[pairs[pair]] = shape
    for pair, (i, j) in pairs.items():
        if pair not in beta and (i < j or (i > j and not forward_only)):
            raise InputError(f"beta has no shape for the classes {pair!r}. Give one for every pair.")
    return shapes


def log_hyperprior(name: str, value: np.ndarray) -> np.ndarray:
    """The log density of alpha, b1, b2, the leak or the dispersion."""
    if name == "dispersion":
        return -np.log(value * np.log(DISPERSION_BOUNDS[1] / DISPERSION_BOUNDS[0]))
    if name == "b2":
        return np.log(B2_MEDIAN) - 2 * np.log(B2_MEDIAN + value)
    if name == "leak":
        return xlogy(LEAK_SHAPE[0] - 1, value) + xlog1py(LEAK_SHAPE[1] - 1, -value) - betaln(*LEAK_SHAPE)
    return -value
