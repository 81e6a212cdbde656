"""The model inside a user's own, sampled by NumPyro's DiscreteHMCGibbs, against enumeration."""

import itertools
import re
from pathlib import Path

import jax
import numpy as np
import pytest
from numpyro.diagnostics import effective_sample_size
from numpyro.distributions.transforms import biject_to
from numpyro.infer import MCMC, NUTS, DiscreteHMCGibbs, Predictive
from scipy import integrate, special, stats

import causal_ppl as cp
from causal_ppl.model.numpyro.block_rates import BlockRates

KEY = jax.random.key(0)
STRICT = cp.BlockPrior(alpha=1, beta=(1, 1), leak=0)


def sampled(model, draws=5000):
    sampler = MCMC(DiscreteHMCGibbs(NUTS(model)), num_warmup=300, num_samples=draws, progress_bar=False)
    sampler.run(KEY)
    return jax.device_get(sampler.get_samples())


def assert_mean(draws, expected):
    """Within four Monte Carlo errors, which must be small enough to mean something."""
    draws = np.asarray(draws, float)
    with np.errstate(invalid="ignore"):
        error = np.nan_to_num(draws.std(axis=0) / np.sqrt(effective_sample_size(draws[None])))
    assert error.max() < 0.03
    np.testing.assert_array_less(np.abs(draws.mean(axis=0) - np.asarray(expected)), 4 * error + 1e-3)


def same_class(labels):
    return labels[:, :, None] == labels[:, None]


def orders(nodes):
    """Every ordered partition, with its probability when alpha is 1."""
    for z in map(np.array, itertools.product(range(nodes), repeat=nodes)):
        if (sizes := np.bincount(z)).all():
            yield z, special.factorial(sizes - 1).prod() / special.factorial([nodes, len(sizes)]).prod()


def enumerated(nodes, likelihood):
    """The posterior means of the rates and of the edges in the strict model, given likelihood(pair, rates)."""
    grid, total, rates = (np.arange(400) + 0.5) / 400, 0, np.zeros((nodes, nodes))
    for z, weight in orders(nodes):
        own = np.zeros((nodes, nodes))
        for pair in map(tuple, np.argwhere(z[:, None] >= z)):
            weight *= likelihood(pair, 0.0)
        for first, second in itertools.combinations(range(z.max() + 1), 2):
            block = np.outer(z == first, z == second)
            density = np.prod([likelihood(tuple(pair), grid) for pair in np.argwhere(block)], axis=0)
            weight, own[block] = weight * density.mean(), grid @ density / density.sum()
        total, rates = total + weight, rates + weight * own
    return rates / total


@pytest.fixture(scope="module")
def documented():
    """What the examples of docs/model.md's section on NumPyro leave behind."""
    section = (Path(__file__).parents[2] / "docs" / "model.md").read_text("utf-8").split("## In NumPyro")[1]
    exec("\n".join(re.findall(r"```python\n(.*?)```", section, re.DOTALL)), found := {})
    return found


@pytest.mark.slow
def test_the_documented_likelihood_on_the_rates(documented):
    counts = np.asarray(documented["counts"])
    expected = enumerated(3, lambda pair, rates: stats.poisson.pmf(counts[pair], 0.1 + 5 * rates))
    assert_mean(documented["by_rates"]["rates"], expected)


@pytest.mark.slow
def test_the_documented_likelihood_on_the_graph(documented):
    said, weights, graphs = np.asarray(documented["said"]), [], []
    for z, weight in orders(3):
        for graph in (np.reshape(bits, (3, 3)) for bits in itertools.product((0, 1), repeat=9)):
            if graph[0, 1] and not graph[z[:, None] >= z].any():
                members = np.eye(3)[z]
                present, absent = (np.triu(members.T @ marked @ members, 1) for marked in (graph, 1 - graph))
                seen = stats.bernoulli.pmf(said, 0.2 + 0.6 * graph).prod()
                weights.append(weight * special.beta(1 + present, 1 + absent).prod() * seen)
                graphs.append(graph)
    assert_mean(documented["by_graph"]["G"], np.average(graphs, axis=0, weights=weights))


@pytest.mark.slow
@pytest.mark.parametrize("prior", [STRICT, cp.SparsePrior(beta=(1, 1))], ids=["blocks", "sparse"])
def test_a_table_whose_edges_are_sure_and_whose_directions_are_not(prior):
    table = cp.Table(np.random.default_rng(0).normal(size=(200, 3)) @ np.triu(np.ones((3, 3)) + 2 * np.eye(3, k=2)))
    options = {"prior": prior, "score": cp.BGe(scale=0.5), "required": [(1, 2)]}
    exact = cp.fit(table, "exact", **options).edges
    assert 0.2 < exact.loc[1, 0] < 0.8 and exact.loc[0, 1] + exact.loc[1, 0] > 0.99
    assert_mean(sampled(cp.numpyro_model(table, **options))["G"], exact)


@pytest.mark.slow
def test_a_bipartite_relation_s_own_graph():
    relation = cp.Relation.from_matrix([[1, 1, None], [None, 0, 0]], bipartite=True)
    draws, exact = (
        sampled(cp.numpyro_model(relation, prior=STRICT, returns="graph")),
        cp.fit(relation, "exact", prior=STRICT),
    )
    assert_mean(draws["G"][:, :2, 2:], exact.edges)
    assert_mean(same_class(draws["z"]), exact.same_class)


@pytest.mark.slow
def test_given_classes_and_the_unknown_pairs_of_a_relation():
    classes = {0: "x", 1: "x", 2: "y"}
    relation = cp.Relation.from_edges([(0, 3, 1), (1, 2, 0), (4, 2, 0)], nodes=range(5))
    model = cp.numpyro_model(relation, prior=STRICT, classes=classes)
    draws, exact = sampled(model), cp.fit(relation, "exact", prior=STRICT, classes=classes)
    assert_mean(same_class(draws["z"]), exact.same_class)
    assert_mean(Predictive(model, draws)(KEY)["G"], exact.edges)


@pytest.mark.slow
def test_the_default_prior_keeps_its_small_shapes():
    """One full block of two by two. Given these classes, p(b1, b2) is the prior times the Beta's fourth moment."""
    relation = cp.Relation.from_edges(itertools.product((0, 1), (2, 3)))
    draws = sampled(cp.numpyro_model(relation, classes={0: 0, 1: 0, 2: 1, 3: 1}), 2000)

    def density(b2, b1):
        return np.prod([(b1 + k) / (b1 + b2 + k) for k in range(4)]) * np.exp(-b1) / (4 + b2) ** 2

    below, total = (integrate.dblquad(density, 0, 40, 0, most, epsabs=1e-6)[0] for most in (0.1, np.inf))
    assert below / total > 0.1
    assert_mean(draws["b2"] < 0.1, below / total)


def test_predictive_draws_a_relation_s_unknown_pairs():
    relation = cp.Relation.from_edges([(0, 1, 1), (1, 2, 0)])
    drawn = jax.device_get(Predictive(cp.numpyro_model(relation, prior=STRICT), num_samples=4000)(KEY))
    assert_mean(drawn["G"], np.where(relation.dense() < 0, drawn["rates"].mean(axis=0), relation.dense()))


@pytest.mark.parametrize("shapes", [(1, 1), (2, 0.02), (0.03, 0.05), (0.1, 300), (40, 60)])
def test_the_rates_coordinates_have_the_beta_s_mass_and_mean(shapes):
    prior, x = BlockRates(*map(float, shapes), shapes), np.linspace(-60, 60, 24_001, dtype=np.float32)
    rates = (to_rates := biject_to(prior.support))(x)
    density = np.exp(prior.log_prob(rates) + to_rates.log_abs_det_jacobian(x, rates))
    assert integrate.trapezoid([density, density * rates], x) == pytest.approx([1, float(prior.mean)], rel=2e-3)
    assert to_rates(to_rates.inv(np.float32(0.3))) == pytest.approx(0.3, rel=1e-3)
