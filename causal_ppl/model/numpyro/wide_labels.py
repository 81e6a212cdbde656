"""The same model in coordinates that suit DiscreteHMCGibbs, which changes one entry of a site at a time.

With d labels, single steps cannot move a given class, nor reorder classes once every label is taken; and a table's
edges pin its labels down. So under that kernel there are twice as many labels, one entry stands for a whole given
class, and a table's graph is summed out. `z`, `M` and `G` follow from those sites.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array
from jax.nn import logsumexp, softmax
from jax.scipy.special import gammaln, ndtr
from numpyro.distributions import constraints
from numpyro.handlers import substitute
from numpyro.infer import init_to_sample
from numpyro.primitives import _PYRO_STACK

from causal_ppl.model.numpyro.arrays import ModelArrays
from causal_ppl.model.scores.enumeration import subsets

WIDER = 2


def is_given(site: str) -> bool:
    """Whether a handler holds a value for the site, under any scope."""
    names = (name for handler in _PYRO_STACK for name in getattr(handler, "data", None) or ())
    return any(name.rsplit("/", 1)[-1] == site for name in names)


def _is_starting() -> bool:
    """Whether a Gibbs kernel is drawing from the prior, to find the model's sites and its first state."""
    return any(getattr(handler, "substitute_fn", None) is init_to_sample for handler in _PYRO_STACK)


def are_wanted() -> bool:
    """A model is not told its kernel. A Gibbs one shows by how it starts, and later holds the sites that it found."""
    return is_given("wide_z") or (_is_starting() and not is_given("z") and not is_given("M"))


def sample_from(start: Any, site: str, distribution: dist.Distribution) -> Any:
    """Any Gibbs kernel begins from a draw of the prior, which ignores knowledge. This gives it `start`, unless None."""
    with substitute(data={site: jnp.asarray(start, int)} if _is_starting() and start is not None else {}):
        return numpyro.sample(site, distribution)


class WideLabels(dist.Distribution):
    """A label for each unit, which is a given class or a free node. A side has WIDER labels for each node."""

    pytree_data_fields = ("narrow", "unit", "side")
    has_enumerate_support = True

    def __init__(self, arrays: ModelArrays, alpha: Any) -> None:
        known = np.asarray(arrays.known)
        _, self.first, self.unit = np.unique(np.where(known < 0, np.arange(len(known)), -1 - known), True, True)
        self.narrow = arrays.class_prior(alpha)
        self.side = arrays.side(np.arange(len(known)))
        super().__init__(event_shape=self.first.shape)

    @constraints.dependent_property(is_discrete=True, event_dim=1)
    def support(self) -> Any:
        return constraints.independent(constraints.integer_interval(0, WIDER * len(self.unit) - 1), 1)

    def enumerate_support(self, expand: bool = True) -> Any:
        return jnp.arange(WIDER * len(self.unit))

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Any:
        """Only a chain's start."""
        return WIDER * self.narrow.sample(key, sample_shape)[..., self.first]

    def _used(self, value: Array) -> Array:
        """[side, label]"""
        used = jnp.bincount(value, length=WIDER * len(self.unit)) > 0
        side = jnp.repeat(self.side, WIDER)
        return jnp.stack([used & ~side, used & side])

    def narrowed(self, value: Array) -> Array:
        """[node] labels below d, in the same order."""
        ranks = jnp.cumsum(self._used(value), axis=1) - 1
        second = jnp.repeat(self.side, WIDER)[value]
        return jnp.where(second, ranks[1, value] + (~self.side).sum(), ranks[0, value])[self.unit]

    def log_prob(self, value: Any, intermediates: Any = None) -> Any:
        """An order's probability is spread over C(WIDER d, K) placings, and no longer over C(d, K)."""
        nodes = jnp.stack([~self.side, self.side]).sum(axis=1)
        classes = self._used(value).sum(axis=1)

        def placings(labels: Array) -> Array:
            return (gammaln(labels + 1.0) - gammaln(jnp.maximum(labels - classes, 0) + 1.0)).sum()

        on_its_side = (jnp.repeat(self.side, WIDER)[value[self.unit]] == self.side).all()
        density = self.narrow.log_prob(self.narrowed(value)) + placings(nodes) - placings(WIDER * nodes)
        return jnp.where(on_its_side, density, -jnp.inf)


def summed_graph(arrays: ModelArrays, rates: Array, scale: Any) -> None:
    """A table's likelihood, summed over each node's parents. `G` is drawn from the terms of that sum."""
    assert arrays.table is not None
    sets = subsets(arrays.nodes)
    zero = rates == 0
    safe = jnp.where(zero, 0.5, rates)
    prior = sets @ jnp.log(safe) + ~sets @ jnp.where(zero, 0, jnp.log1p(-safe))
    ruled_out = (sets @ (zero | arrays.absent)) | (~sets @ arrays.present)
    terms = jnp.where(ruled_out, -jnp.inf, prior + arrays.table.at(scale).T)  # [subset, node]
    numpyro.factor("data", logsumexp(terms, axis=0).sum())
    noise = numpyro.sample("G_noise", dist.Normal().expand([arrays.nodes]).to_event())
    passed = jnp.cumsum(softmax(terms, axis=0), axis=0)
    chosen = ((passed >= ndtr(noise) * passed[-1]) & jnp.isfinite(terms)).argmax(axis=0)
    numpyro.deterministic("G", jnp.asarray(sets)[chosen].T.astype(int))
