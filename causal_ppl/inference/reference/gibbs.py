"""A plain Gibbs sampler for the NumPyro model. It checks the tuned kernels, so it shares nothing with them.

The block matrix M is kept explicit, over all d labels: the rates of an empty label are draws from the prior, and
they are what a node is offered as a new class. A table's graph is summed out, parent set by parent set, while the
labels move, so that strong data cannot pin them.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax, random
from jax.flatten_util import ravel_pytree
from jax.scipy.special import gammaln, logsumexp, xlog1py, xlogy
from numpyro.infer.mcmc import MCMCKernel

from causal_ppl.model.numpyro.arrays import ModelArrays
from causal_ppl.model.numpyro.generative import generate, hyperpriors
from causal_ppl.model.scores.enumeration import subsets

NEVER = -1e30  # log 0, kept finite so that a matrix product can multiply it by 0

Sites = dict[str, Array]


class GibbsState(NamedTuple):
    sites: Sites  # z, G (for a relation, its observed edges) and the inferred hyperparameters
    log_joint: Array
    rng_key: Array


def _counts(arrays: ModelArrays, sites: Sites) -> Array:
    """[2, ..., label, label]: present and absent entries between labels, or what stands for them with counts."""
    if arrays.table is None:
        entries = arrays.statistics(arrays.given | sites)
    else:
        entries = jnp.stack([sites["G"], ~sites["G"] & ~jnp.eye(arrays.nodes, dtype=bool)]).astype(float)
    members = jax.nn.one_hot(sites["z"], arrays.nodes)
    counts = members.T @ entries @ members
    return counts if arrays.directed else jnp.triu(counts) + jnp.tril(counts, -1).mT


def _rate_posterior(arrays: ModelArrays, sites: Sites) -> tuple[Array, Array]:
    """The Beta shapes of M before and after the graph, each stacked as [2, ...]."""
    shapes = jnp.stack(arrays.rate_shapes(sites["z"], arrays.given | sites))
    counts = _counts(arrays, sites) * arrays.rated()
    return shapes, shapes + (counts.sum(axis=(1, 2)) if arrays.form == "sparse" else counts)


def log_joint(arrays: ModelArrays, sites: Sites) -> Array:
    """The model's log density with M integrated out."""
    hyper = arrays.given | sites
    before, after = _rate_posterior(arrays, sites)
    blocks = (gammaln(after) - gammaln(before)).sum() - (gammaln(after.sum(0)) - gammaln(before.sum(0))).sum()
    leaked, kept_out = (_counts(arrays, sites) * ~arrays.rated()).sum(axis=(-2, -1))
    total = arrays.class_prior(hyper["alpha"]).log_prob(sites["z"]) + blocks
    total += (xlogy(leaked, hyper["leak"]) + xlog1py(kept_out, -hyper["leak"])).sum()
    if arrays.times is not None:
        sizes = hyper["dispersion"] * arrays.activity
        total += (gammaln(arrays.times + sizes) - gammaln(sizes) - gammaln(arrays.times + 1.0)).sum()
    if arrays.table is not None:
        total += arrays.table.log_likelihood(sites["G"], hyper["scale"])
    for name, hyperprior in hyperpriors(arrays.layers).items():
        if name in sites:
            total += jnp.where(hyperprior.support(sites[name]), hyperprior.log_prob(sites[name]), -jnp.inf)
    return total


def _update_hyperparameters(arrays: ModelArrays, sites: Sites, key: Array) -> tuple[Sites, Array]:
    """Three Metropolis steps on the logarithm of each, of random size since the posterior's width is not known.

    Also returns the log joint. A first step of size 0 finds it at the current values.
    """
    numbers, named = ravel_pytree([sites[name] for name in hyperpriors() if name in sites])

    def with_values(values: Array) -> Sites:
        return sites | dict(zip((name for name in hyperpriors() if name in sites), named(values), strict=True))

    def step(carry: tuple[Array, Array], turn: tuple[Array, Array]) -> tuple[tuple[Array, Array], None]:
        (values, now), (jump, threshold) = carry, turn
        moved = values * jnp.exp(jump)
        proposed = log_joint(arrays, with_values(moved))
        accept = proposed - now + jump.sum() > threshold
        return (jnp.where(accept, moved, values), jnp.where(accept, proposed, now)), None

    axes = np.vstack([np.zeros(len(numbers)), *[np.eye(len(numbers))] * 3])
    size, direction, accept = random.uniform(key, (3, len(axes), 1))
    jumps = axes * 5 * 0.05**size * (2 * direction - 1)
    first = numbers.astype(float), jnp.array(-jnp.inf)
    (values, now), _ = lax.scan(step, first, (jumps, jnp.log(accept[:, 0])))
    return with_values(values), now


def _draw_rates(arrays: ModelArrays, sites: Sites, key: Array) -> Array:
    """[2, ..., label, label]: log M and log(1 - M), from Gamma draws in log space, where neither rounds to 0."""
    gammas = random.loggamma(key, _rate_posterior(arrays, sites)[1])
    logs = gammas - jnp.logaddexp(*gammas)
    return (
        logs[:, None, None] * jnp.ones((arrays.nodes, arrays.nodes))
        if arrays.form == "sparse"
        else arrays.by_pair(logs)
    )


class _Likelihood:
    """log p(evidence | z, M), with the unobserved part of the graph summed out."""

    def __init__(self, arrays: ModelArrays, hyper: dict[str, Any]) -> None:
        self.arrays = arrays
        leaks = arrays.leaks(hyper)
        self.leak = jnp.maximum(jnp.stack([jnp.log(leaks), jnp.log1p(-leaks)]), NEVER)
        self.seen = arrays.statistics(hyper)
        self.families = None if arrays.table is None else arrays.table.at(hyper["scale"])

    def _with_leak(self, rates: Array) -> Array:
        return jnp.where(self.arrays.rated(), rates, self.leak)

    def parent_sets(self, z: Array, rates: Array) -> Array:
        """[node, subset]: log p(parents, column | z, M) for a table."""
        edge, gap = jnp.where(self.seen[::-1] > 0, NEVER, self._with_leak(rates)[:, z[:, None], z])
        sets = subsets(len(z)).astype(float)
        return self.families + (sets @ edge + (1 - sets) @ gap).T

    def total(self, z: Array, rates: Array) -> Array:
        if self.families is not None:
            return logsumexp(self.parent_sets(z, rates), axis=1).sum()
        return (self.seen * self._with_leak(rates)[..., z[:, None], z]).sum()

    def by_label(self, z: Array, rates: Array, node: Array) -> Array:
        """[label]: `total` with `node` at each label, up to a constant."""
        if self.families is not None:
            return jax.vmap(lambda label: self.total(z.at[node].set(label), rates))(jnp.arange(len(z)))
        logs, seen = (own.reshape(-1, len(z), len(z)) for own in (self._with_leak(rates), self.seen))
        out, into = (jnp.zeros(row.shape).at[:, z].add(row) for row in (seen[:, node], seen[:, :, node]))
        return (logs * out[:, None, :]).sum(axis=(0, 2)) + (logs * into[:, :, None]).sum(axis=(0, 1))


def _update_labels(
    arrays: ModelArrays, likelihood: _Likelihood, alpha: Array, z: Array, rates: Array, key: Array
) -> Array:
    """Draw each node's label in turn from its full conditional. Nodes of a given class move only with it."""
    labels = jnp.arange(arrays.nodes)

    def step(z: Array, turn: tuple[Array, Array]) -> tuple[Array, None]:
        node, noise = turn
        others = jnp.bincount(z, length=len(z)).at[z[node]].add(-1)
        prior = arrays.class_prior(alpha).log_prob_of_sizes(others + jnp.eye(len(z), dtype=int))
        weights = prior + likelihood.by_label(z, rates, node)
        return z.at[node].set(jnp.where(arrays.known[node] < 0, jnp.argmax(weights + noise), z[node])), None

    return lax.scan(step, z, (labels, random.gumbel(key, (len(z), len(z)))))[0]


def _swap_labels(
    arrays: ModelArrays, likelihood: _Likelihood, z: Array, rates: Array, key: Array
) -> tuple[Array, Array]:
    """Metropolis steps that exchange two labels, each with its rates. That moves whole classes through the order."""
    labels = jnp.arange(arrays.nodes)

    def step(carry: tuple[Array, Array, Array], draws: Array) -> tuple[tuple[Array, Array, Array], None]:
        z, rates, now = carry
        node, b = (draws[:2] * len(z)).astype(int)
        a = z[node]  # The reverse step picks the same node, so the proposal is symmetric.
        swap = jnp.where(labels == a, b, jnp.where(labels == b, a, labels))
        moved = swap[z], rates[..., swap[:, None], swap]
        proposed = likelihood.total(*moved) + arrays.log_knowledge(moved[0])
        accept = (jnp.log(draws[2]) < proposed - now) & (arrays.side(a) == arrays.side(b))
        return jax.tree.map(lambda new, old: jnp.where(accept, new, old), (*moved, proposed), carry), None

    turns = random.uniform(key, (min(len(z), 8), 3))
    return lax.scan(step, (z, rates, likelihood.total(z, rates)), turns)[0][:2]


def sweep(arrays: ModelArrays, state: GibbsState) -> GibbsState:
    sites = state.sites
    keys = random.split(state.rng_key, 6)
    hyper = arrays.given | sites
    z = sites["z"]
    graph = sites["G"]
    rates = _draw_rates(arrays, sites, keys[0])
    likelihood = _Likelihood(arrays, hyper)
    if arrays.form != "sparse":
        z = _update_labels(arrays, likelihood, hyper["alpha"], z, rates, keys[1])
    z, rates = _swap_labels(arrays, likelihood, z, rates, keys[2])
    if arrays.table is not None:
        graph = jnp.asarray(subsets(len(z)))[random.categorical(keys[3], likelihood.parent_sets(z, rates))].T
    return GibbsState(*_update_hyperparameters(arrays, sites | {"z": z, "G": graph}, keys[4]), keys[5])


class Gibbs(MCMCKernel):
    """The kernel for `numpyro.infer.MCMC`. Run it with the arguments (setting, sweeps a draw) and the first sites."""

    sample_field = "sites"
    default_fields = ("sites", "log_joint")
    model = staticmethod(generate)

    def init(self, rng_key: Any, num_warmup: int, init_params: Any, model_args: Any, model_kwargs: Any) -> GibbsState:
        return GibbsState(init_params, jnp.asarray(np.nan, float), rng_key)

    def sample(self, state: Any, model_args: Any, model_kwargs: Any) -> GibbsState:
        arrays, sweeps = model_args
        return lax.fori_loop(0, sweeps, lambda _, state: sweep(arrays, state), state)
