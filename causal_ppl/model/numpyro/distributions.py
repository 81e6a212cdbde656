"""The NumPyro distributions that the generative model needs and NumPyro lacks."""

from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array
from jax.scipy.special import gammaln, xlog1py, xlogy
from numpyro.distributions import constraints

from causal_ppl.errors import InputError


class OrderedCRP(dist.Distribution):
    """Class labels for d nodes: a Chinese restaurant process whose tables take distinct random labels from 0 to d - 1.

    Only the labels' order matters, so P(z) is spread evenly over the C(d, K) ways to leave gaps. With gaps, each
    node's label can change alone, which is what a Gibbs sampler needs.
    """

    arg_constraints = {"alpha": constraints.positive}
    pytree_aux_fields = ("form",)
    has_enumerate_support = True  # For DiscreteHMCGibbs, which asks only how many values one entry can take.

    def __init__(self, alpha: Any, nodes: int, form: str = "crp") -> None:
        self.alpha, self.form = alpha, form
        super().__init__(batch_shape=jnp.shape(alpha), event_shape=(nodes,))

    @constraints.dependent_property(is_discrete=True, event_dim=1)
    def support(self) -> Any:
        return constraints.independent(constraints.integer_interval(0, self.event_shape[0] - 1), 1)

    def enumerate_support(self, expand: bool = True) -> Any:
        return jnp.arange(self.event_shape[0])

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Any:
        if self.form == "paper":
            raise InputError('form="paper" is a score, not a distribution, so it cannot be simulated. Use form="crp".')
        nodes = jnp.arange(self.event_shape[0])
        shape = self.shape(sample_shape)
        seat_key, label_key = jax.random.split(key)
        # Node i follows a uniformly drawn earlier node, or with probability alpha / (alpha + i) opens a table.
        seat = jax.random.uniform(seat_key, shape) * (nodes + jnp.asarray(self.alpha)[..., None])
        leader = jnp.minimum(seat, nodes).astype(int)
        for _ in range(len(nodes).bit_length()):
            leader = jnp.take_along_axis(leader, leader, axis=-1)
        return jnp.take_along_axis(UniformOrder(len(nodes)).sample(label_key, shape[:-1]), leader, axis=-1)

    def log_prob(self, value: Any, intermediates: Any = None) -> Any:
        return self.log_prob_of_sizes((value[..., None] == jnp.arange(self.event_shape[0])).sum(axis=-2))

    def log_prob_of_sizes(self, sizes: Array) -> Array:
        """`log_prob` of any labels that put `sizes[..., k]` nodes at label k."""
        nodes = self.event_shape[0]
        count = (sizes > 0).sum(axis=-1)
        log_factorial = gammaln(jnp.arange(nodes + 1) + 1.0)
        seating = count * jnp.log(self.alpha) + gammaln(self.alpha) - gammaln(self.alpha + nodes)
        if self.form == "paper":
            ordering = 2 * log_factorial[sizes].sum(axis=-1) - log_factorial[nodes]
        else:
            ordering = log_factorial[jnp.maximum(sizes - 1, 0)].sum(axis=-1) - log_factorial[count]
        gaps = log_factorial[nodes] - log_factorial[count] - log_factorial[nodes - count]
        return jnp.where(sizes.sum(axis=-1) == nodes, seating + ordering - gaps, -jnp.inf)


class TwoSidedCRP(OrderedCRP):
    """For a bipartite relation: one such process labels the first `rows` nodes, and another the rest from `rows` up."""

    pytree_aux_fields = ("form", "rows")  # type: ignore[assignment]

    def __init__(self, alpha: Any, nodes: int, rows: int) -> None:
        self.rows = rows
        super().__init__(alpha, nodes)

    def _each_side(self) -> tuple[OrderedCRP, OrderedCRP]:
        return OrderedCRP(self.alpha, self.rows), OrderedCRP(self.alpha, self.event_shape[0] - self.rows)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Any:
        first, second = self._each_side()
        keys = jax.random.split(key)
        return jnp.concatenate(
            [first.sample(keys[0], sample_shape), self.rows + second.sample(keys[1], sample_shape)], -1
        )

    def log_prob(self, value: Any, intermediates: Any = None) -> Any:
        first, second = self._each_side()
        return first.log_prob(value[..., : self.rows]) + second.log_prob(value[..., self.rows :] - self.rows)

    def log_prob_of_sizes(self, sizes: Array) -> Array:
        first, second = self._each_side()
        return first.log_prob_of_sizes(sizes[..., : self.rows]) + second.log_prob_of_sizes(sizes[..., self.rows :])


class UniformOrder(dist.Distribution):
    """Each node's place in a uniformly random order."""

    def __init__(self, nodes: int) -> None:
        super().__init__(event_shape=(nodes,))

    @constraints.dependent_property(is_discrete=True, event_dim=1)
    def support(self) -> Any:
        return constraints.independent(constraints.integer_interval(0, self.event_shape[0] - 1), 1)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Any:
        places = jnp.broadcast_to(jnp.arange(self.event_shape[0]), self.shape(sample_shape))
        return jax.random.permutation(key, places, axis=-1, independent=True)

    def log_prob(self, value: Any, intermediates: Any = None) -> Any:
        nodes = self.event_shape[0]
        return jnp.where(
            (value[..., None] == jnp.arange(nodes)).any(axis=-2).all(axis=-1), -gammaln(nodes + 1.0), -jnp.inf
        )


class StrictBernoulli(dist.BernoulliProbs):
    """A Bernoulli for which a rate of 0 rules a success out. NumPyro's own clamps the rate, and would admit cycles."""

    def log_prob(self, value: Any, intermediates: Any = None) -> Array:
        return jnp.where((value == 1) & (self.probs == 0), -jnp.inf, super().log_prob(value))


class Counts(dist.NegativeBinomialProbs):
    """A negative binomial that allows a rate of 0, for which NumPyro's own gives NaN."""

    def log_prob(self, value: Any) -> Array:
        size, rate = self.total_count, self.probs
        impossible = (rate == 0) & (value > 0)
        powers = xlogy(1.0 * value, jnp.where(rate == 0, 1, rate)) + xlog1py(size, -rate)
        return jnp.where(impossible, -jnp.inf, gammaln(value + size) - gammaln(size) - gammaln(value + 1.0) + powers)


class Edges(dist.Independent):
    """A whole graph, whose entries DiscreteHMCGibbs may change one at a time."""

    def __init__(self, rates: Array) -> None:
        super().__init__(StrictBernoulli(rates), rates.ndim)

    def enumerate_support(self, expand: bool = True) -> Any:
        return jnp.arange(2)
