"""The Gibbs reference against enumeration, and what it infers against quadrature.

A probability estimated from 7,000 effective draws has a standard error of at most 0.006, and one from 4,000 of 0.008.
"""

import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax
from small_cases import random_relation, random_table

import causal_ppl as cp
from causal_ppl.inference.reference.exact import partitions
from causal_ppl.model import joint
from causal_ppl.studies import activators

STRICT = cp.BlockPrior(alpha=1.5, beta=(0.8, 1.6), leak=0)
LONG = {"chains": 2, "draws": 5000, "iterations": 5000}
SHORT = {"chains": 2, "draws": 2500, "iterations": 5000}


def assert_matches_enumeration(evidence, tolerance, length, **model):
    sampled, exact = cp.fit(evidence, "numpyro", **length, **model), cp.fit(evidence, "exact", draws=1, **model)
    assert sampled.converged
    np.testing.assert_allclose(sampled.edges, exact.edges, atol=tolerance)
    if isinstance(model["prior"], cp.BlockPrior):
        np.testing.assert_allclose(sampled.same_class, exact.same_class, atol=tolerance)
    return sampled


def assert_mean(result, name, expected, transform=np.log):
    draws = transform(np.asarray(result.to_arviz().posterior[name]))
    assert draws.mean() == pytest.approx(expected, abs=4 * draws.std() / np.sqrt(result.diagnostics.ess[name]))


@pytest.mark.parametrize(
    ("prior", "classes"),
    [
        (STRICT, None),
        (cp.BlockPrior(alpha=0.7, beta=(2, 1), leak=0.1), {0: 1, 1: 0, 2: 1}),
        (cp.BlockPrior(alpha=1, beta=(0.5, 0.5), ordered=False), {0: "p", 1: "q"}),
    ],
    ids=["strict", "leak", "unordered"],
)
def test_relations_of_six_nodes(prior, classes):
    relation = random_relation(6, 3, acyclic=prior.leak == 0)
    assert_matches_enumeration(relation, 0.02, LONG, prior=prior, classes=classes)


@pytest.mark.slow
def test_the_papers_form_with_a_shape_for_each_pair_of_text_labels():
    beta = {pair: (1 + number, 3) for number, pair in enumerate(itertools.permutations("pqr", 2))}
    prior = cp.BlockPrior(alpha=1, beta=beta, leak=0.05, form="paper")
    assert_matches_enumeration(random_relation(4, 1), 0.02, SHORT, prior=prior, classes=dict(enumerate("pqrp")))


@pytest.mark.slow
def test_five_continuous_columns_under_interventions_and_knowledge():
    table, model = random_table(5, 0, "continuous", interventions=True), {"prior": STRICT, "score": cp.BGe(scale=0.5)}
    knowledge = {"forbidden": [(2, 3)], "required": [(0, 4)], "tiers": [[1], [3]], "classes": {1: "p", 4: "q"}}
    result = assert_matches_enumeration(table, 0.03, SHORT, **model, **knowledge)
    assert (result.edges.loc[2, 3], result.edges.loc[0, 4], result.edges.loc[3, 1]) == (0, 1, 0)
    draws = result.draws
    for spot in draws.spots(5):
        score = cp.log_score(table, draws.graph(spot), draws.classes[spot], **model)
        assert draws.scalars["log_joint"][spot] == pytest.approx(score)


@pytest.mark.parametrize("prior", [STRICT, cp.SparsePrior(beta=(1, 2))], ids=["block", "sparse"])
@pytest.mark.slow
def test_four_categorical_columns(prior):
    # Few rows and a mild score, so that the prior has a say.
    table = random_table(4, 1, "categorical", rows=20, interventions=prior is STRICT)
    assert_matches_enumeration(table, 0.03, SHORT, prior=prior, score=cp.BDeu(sample_size=10))


@pytest.mark.parametrize("method", ["numpyro", "mcmc"])
@pytest.mark.slow
def test_the_inferred_scale_against_quadrature(method):
    table = random_table(4, 2, "continuous", rows=15)
    points, widths = np.polynomial.legendre.leggauss(24)  # An even grid would miss the mass at the upper bound.
    scales = stats.loguniform(1e-3, 0.5).ppf((points + 1) / 2)
    exact = [cp.fit(table, "exact", prior=STRICT, score=cp.BGe(scale=scale), draws=1) for scale in scales]
    weights = softmax(np.log(widths) + [result.details["log_evidence"] for result in exact])
    sampled = cp.fit(table, method, prior=STRICT, **SHORT)
    assert_mean(sampled, "scale", weights @ np.log(scales))
    np.testing.assert_allclose(sampled.edges, np.tensordot(weights, [result.edges for result in exact], 1), atol=0.03)


@pytest.mark.slow
def test_inferred_hyperparameters_and_leak_against_quadrature():
    """Given the classes, alpha, (b1, b2) and the leak are independent, so each is integrated out on its own grid."""
    seen = np.triu(np.ones((6, 6)), 1) * np.less.outer([0, 0, 0, 1, 1, 1], [0, 0, 0, 1, 1, 1])
    seen[4, 0], seen[5, :3], seen[:2, 5] = 1, np.nan, np.nan
    classes = partitions(6)
    members = np.eye(6)[classes]
    present, absent = (members.mT @ marked @ members for marked in (seen == 1, (seen == 0) & ~np.eye(6, dtype=bool)))
    forward = ~np.tri(6, dtype=bool)
    leaked, kept_out = present[:, ~forward].sum(1), absent[:, ~forward].sum(1)

    def log_grid(law, low, high):
        """The integrands are smooth in the logarithm, where equal steps converge very fast."""
        points = np.exp(np.arange(low, high, 0.5))
        return points, (law.pdf(points) * points)[:, None]

    (alpha, alpha_mass), (leak, leak_mass) = log_grid(stats.expon, -10, 4), log_grid(stats.beta(1, 99), -14, 0)
    (b1, b1_mass), (b2, b2_mass) = log_grid(stats.expon, -10, 3), log_grid(stats.lomax(1, scale=4), -10, 10)
    b1, b2 = np.reshape(np.meshgrid(b1, b2, indexing="ij"), (2, -1))
    counts, kind = np.unique(np.stack([present, absent], 1) * forward, axis=0, return_inverse=True)
    blocks = np.exp([joint.log_blocks(*counts.swapaxes(0, 1), shape, STRICT) for shape in np.stack([b1, b2], 1)])
    blocks = np.kron(b1_mass, b2_mass) * blocks[:, kind]
    seating = alpha_mass * np.exp([joint.log_classes(members.sum(1), cp.BlockPrior(alpha=value)) for value in alpha])
    leaks = leak_mass * leak[:, None] ** leaked * (1 - leak[:, None]) ** kept_out
    weights = seating.sum(0) * blocks.sum(0) * leaks.sum(0)
    weights /= weights.sum()

    sampled = cp.fit(cp.Relation.from_matrix(seen), "numpyro", **LONG)
    for name, grid, factor in [
        ("alpha", alpha, seating),
        ("b1", b1, blocks),
        ("b2", b2, blocks),
        ("leak", leak, leaks),
    ]:
        assert_mean(sampled, name, np.log(grid) @ (factor / factor.sum(0)) @ weights)
    np.testing.assert_allclose(sampled.same_class, np.tensordot(weights, members @ members.mT, 1), atol=0.03)


@pytest.mark.filterwarnings("ignore::causal_ppl.errors.ConvergenceWarning")
def test_seeds_lengths_and_stopping():
    relation, options = activators.task(1).relation, {"prior": STRICT, "chains": 2, "draws": 30, "iterations": 50}
    first, again, other = (cp.fit(relation, "numpyro", seed=seed, **options) for seed in (0, 0, 1))
    assert first.edges.equals(again.edges) and not first.edges.equals(other.edges)
    assert (first.settings["draws"], first.settings["iterations"]) == (30, 60)
    stopped = cp.fit(relation, "numpyro", prior=STRICT, draws=10**6, max_seconds=1e-9)
    assert not stopped.complete and stopped.converged is False and stopped.settings["draws"] < 1000


def test_a_large_table_is_refused():
    with pytest.raises(cp.InputError, match="at most 12"):
        cp.fit(random_table(13, 0, "continuous"), "numpyro")
