"""The NumPyro model: what it simulates, its density, and its use inside a larger model."""

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.infer import HMC, MCMC, DiscreteHMCGibbs, Predictive
from numpyro.infer.util import log_density
from scipy import stats
from scipy.special import comb
from small_cases import EIGHT_ROWS

import causal_ppl as cp

CRP = cp.BlockPrior(alpha=1, beta=(1, 1), leak=0)
KEY = jax.random.key(0)
DRAWS = 20_000


def assert_frequency(events, probability):
    assert stats.binomtest(int(events.sum()), len(events), probability).pvalue > 1e-3


def test_simulated_graphs_have_the_priors_probabilities():
    graphs = np.asarray(Predictive(cp.numpyro_model, num_samples=DRAWS)(KEY, 3, prior=CRP)["G"])
    codes = graphs.reshape(DRAWS, 9) @ 2 ** np.arange(9)
    for edges, probability in [([], 25 / 48), ([(0, 1), (1, 2)], 1 / 288), ([(2, 0), (2, 1)], 5 / 144)]:
        assert_frequency(codes == sum(2 ** (3 * i + j) for i, j in edges), probability)
    assert not np.linalg.matrix_power(graphs, 3).any()


def test_hyperparameters_left_out_are_drawn_from_their_priors():
    drawn = jax.device_get(Predictive(cp.numpyro_model(6), num_samples=5000)(KEY))
    laws = {"alpha": stats.expon, "b1": stats.expon, "b2": stats.lomax(1, scale=4), "leak": stats.beta(1, 99)}
    for name, law in laws.items():
        assert stats.kstest(drawn[name], law.cdf).pvalue > 1e-3
    # Under the CRP, node i opens a class with probability alpha / (alpha + i).
    surplus = drawn["classes"].max(axis=1) + 1 - sum(drawn["alpha"] / (drawn["alpha"] + i) for i in range(6))
    assert stats.ttest_1samp(surplus, 0).pvalue > 1e-3


def test_the_density_is_the_score_times_the_posterior_of_the_rates():
    z, graph, rates = np.array([3, 0, 3, 1]), np.zeros((4, 4), int), np.random.default_rng(0).random((4, 4))
    graph[[1, 1, 3], [0, 3, 2]] = 1
    model = {"prior": cp.BlockPrior(alpha=2, beta=(2, 3)), "score": cp.BGe(scale=0.5)}
    with jax.enable_x64(True):
        bound = cp.numpyro_model(EIGHT_ROWS, **model)
        density_of = jax.jit(lambda graph: log_density(bound, (), {}, {"z": z, "M": rates, "G": graph})[0])
        density, backward = density_of(graph), density_of(graph.T)
    members = np.eye(4)[z]
    present, absent = (np.triu(members.T @ marked @ members, 1) for marked in (graph, 1 - graph))
    posterior = stats.beta(2 + present, 3 + absent).logpdf(rates).sum()
    assert float(density) == pytest.approx(cp.log_score(EIGHT_ROWS, graph, z, **model) - np.log(comb(4, 3)) + posterior)
    assert float(backward) == -np.inf


def test_inside_a_larger_model_that_numpyro_samples_itself():
    """Another measurement makes the rate from node 0 to node 2 likelier to be high, as one more edge would."""
    prior = cp.BlockPrior(alpha=1, beta=(1, 1), leak=0.05)
    seen = [(0, 1, 1), (1, 2, 0)]

    def larger():
        rates = cp.numpyro_model(cp.Relation.from_edges(seen), prior=prior)
        numpyro.sample("measured", dist.Bernoulli(rates[0, 2]), obs=1)

    @jax.jit
    def sample(key):
        kernel = DiscreteHMCGibbs(HMC(larger, num_steps=4, trajectory_length=None))
        sampler = MCMC(kernel, num_warmup=200, num_samples=6000, progress_bar=False)
        sampler.run(key)
        return sampler.get_samples()["z"]

    z = np.asarray(sample(KEY))
    exact = cp.fit(cp.Relation.from_edges([*seen, (0, 2, 1)]), "exact", prior=prior)
    np.testing.assert_allclose((z[:, :, None] == z[:, None]).mean(axis=0), exact.same_class, atol=0.05)


def test_the_papers_form_cannot_be_simulated():
    with pytest.raises(cp.InputError, match="cannot be simulated"):
        numpyro.handlers.seed(cp.numpyro_model, 0)(3, prior=cp.BlockPrior(alpha=1, form="paper"))
