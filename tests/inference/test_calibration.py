"""Simulation-based calibration of `mcmc`: on data from the model's own prior, the truth ranks uniformly."""

import numpy as np
import pytest
from scipy import stats

import causal_ppl as cp
from causal_ppl.model.scores.bge import moments, score

pytestmark = pytest.mark.filterwarnings("ignore::causal_ppl.errors.ConvergenceWarning")
DRAWS = 39


def from_prior(rng, size, leaky):
    truth = {"alpha": rng.exponential(), "b1": rng.exponential(), "b2": 4 * (1 / rng.random() - 1)}
    z = []
    for node in range(size):
        z.append(len(set(z)) if rng.random() < truth["alpha"] / (truth["alpha"] + node) else rng.choice(z))
    z = rng.permutation(max(z) + 1)[z]
    truth["n_classes"] = z.max() + 1
    if leaky:
        truth["leak"] = rng.beta(1, 99)
    rates = rng.beta(truth["b1"], truth["b2"], (size, size))[np.ix_(z, z)]
    graph = rng.random((size, size)) < np.where(z[:, None] < z, rates, truth.get("leak", 0))
    return graph & ~np.eye(size, dtype=bool), z, truth


def rank(rng, truth, draws):
    """Uniform on (0, 1) under calibration. Ties are broken at random."""
    draws = np.ravel(draws)
    return ((draws < truth).sum() + rng.random() * ((draws == truth).sum() + 1)) / (len(draws) + 1)


def assert_uniform(ranks):
    for name in ranks[0]:
        assert stats.kstest([row[name] for row in ranks], "uniform").pvalue > 0.002, name


@pytest.mark.slow
def test_hyperparameters_and_leak_of_a_relation():
    rng, ranks = np.random.default_rng(0), []
    for seed in range(300):
        graph, _, truth = from_prior(rng, 14, leaky=True)
        relation = cp.Relation.from_matrix(np.where(rng.random(graph.shape) < 0.2, np.nan, graph))
        draws = cp.fit(relation, "mcmc", seed=seed, chains=1, draws=DRAWS, iterations=10 * DRAWS).to_arviz().posterior
        ranks.append({name: rank(rng, value, draws[name].values) for name, value in truth.items()})
    assert_uniform(ranks)


@pytest.mark.slow
def test_hyperparameters_scale_and_effects_of_a_table(monkeypatch):
    monkeypatch.setattr(moments, "_centre_and_spread", lambda table, share: (np.zeros(6), np.ones(6)))
    rng, ranks, effect_ranks, size, rows = np.random.default_rng(1), [], [], 6, 12
    while len(ranks) < 300:
        graph, z, truth = from_prior(rng, size, leaky=False)
        scale = truth["scale"] = np.exp(rng.uniform(*np.log(score.SCALE_BOUNDS)))
        values, weights = np.zeros((rows, size)), np.zeros((size, size))
        for node in np.argsort(z):
            sigma = np.sqrt(scale / rng.chisquare(graph[:, node].sum() + 3))
            weights[:, node] = graph[:, node] * rng.normal(0, sigma / np.sqrt(scale), size)
            values[:, node] = values @ weights[:, node] + rng.normal(0, sigma) + rng.normal(0, sigma, rows)
        # Most prior graphs are empty. Choosing by the data alone keeps calibration, and gives effects to rank.
        strength = np.abs(np.corrcoef(values.T)) - np.eye(size)
        if strength.max() < 0.8 and rng.random() < 0.9:
            continue
        cause, outcome = rng.permutation(np.unravel_index(strength.argmax(), strength.shape))
        result = cp.fit(cp.Table(values), seed=len(ranks), chains=1, draws=DRAWS, iterations=10 * DRAWS)
        draws, truth["n_edges"] = result.to_arviz().posterior, graph.sum()
        effect = sum(np.linalg.matrix_power(weights, length) for length in range(1, size))[cause, outcome]
        ranks.append({name: rank(rng, value, draws[name].values) for name, value in truth.items()})
        effect_ranks.append(rank(rng, effect, result.effect(cause, outcome, seed=len(ranks))))
    assert_uniform(ranks)
    # An effect is a regression's, which does not take this prior's missing edges for zeros, so its ranks are not
    # uniform. Its 95% interval must still cover in 90% of tables, though each pair was chosen for its correlation.
    covered = np.abs(np.array(effect_ranks) - 0.5) < 0.475
    assert stats.binomtest(covered.sum(), len(covered), 0.9, alternative="less").pvalue > 0.05
