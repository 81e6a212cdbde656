"""Shared classes and counts: `exact` against SciPy, the samplers against `exact`, and what the stack adds.

With 4 x 1,000 draws, a class probability's Monte Carlo error is at most 0.009, and that of a rate under 0.003.
"""

import itertools

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpyro.infer.util import log_density
from sampler_cases import GENERAL, block, layered
from scipy import integrate, stats
from scipy.special import expit
from sklearn.metrics import adjusted_rand_score, average_precision_score

import causal_ppl as cp
from causal_ppl.inference.mcmc.initialisation.warm_up import new_chain
from causal_ppl.inference.mcmc.kernel.state import Temperature
from causal_ppl.inference.mcmc.run.setup import Setup
from causal_ppl.inference.mcmc.run.sweeper import Sweeper
from causal_ppl.methods import default_method
from causal_ppl.model import counts, priors
from causal_ppl.model.latent_factors import LatentFactors
from causal_ppl.model.problem import Problem

pytestmark = pytest.mark.filterwarnings("ignore::causal_ppl.errors.ConvergenceWarning")
QUICK = {"chains": 8, "iterations": 12}


def test_the_evidence_for_counts_is_that_of_plain_integration():
    times = np.array([[0, 3, 0], [1, 0, np.nan], [0, 7, 0]])
    relation, classes = cp.Relation.from_matrix(times, counts=True), {0: 0, 1: 1, 2: 0}
    sizes = np.outer(*counts.activity(relation).T)
    rates = np.linspace(0, 1, 20_001)[1:-1]

    def fit(log_dispersion, moment=0):
        size = np.exp(log_dispersion) * sizes
        forward = np.prod([stats.nbinom.pmf(times[i, 1], size[i, 1], 1 - rates) for i in (0, 2)], axis=0)
        forward *= (size[0, 1] * rates / (1 - rates)) ** moment
        leaked = np.prod([stats.nbinom.pmf(times[pair], size[pair], 0.7) for pair in [(0, 2), (2, 0), (1, 0)]])
        return leaked * np.trapezoid(forward * stats.beta.pdf(rates, 0.6, 3.3), rates)

    logs = np.linspace(*np.log(priors.DISPERSION_BOUNDS), 81)
    total, mean = (integrate.simpson([fit(own, moment) for own in logs], x=logs) / np.ptp(logs) for moment in (0, 1))
    found = cp.fit(relation, "exact", prior=block(leak=0.3), classes=classes, draws=1)
    seating = 1.5**2 / (1.5 * 2.5 * 3.5) / 2
    assert found.details["log_evidence"] == pytest.approx(np.log(seating * total), abs=2e-3)
    assert found.expected_counts.loc[0, 1] == pytest.approx(mean / total, rel=2e-3)


def test_a_node_s_activity_does_not_depend_on_which_of_its_pairs_are_known():
    classes = np.arange(24) // 12
    times = np.random.default_rng(0).poisson(np.where(classes[:, None] == classes, 50, 2)).astype(float)
    whole = counts.activity(cp.Relation.from_matrix(times, counts=True))
    times[0, 5:12] = times[14:, 13] = np.nan
    np.testing.assert_allclose(counts.activity(cp.Relation.from_matrix(times, counts=True)), whole, atol=0.2)


def test_given_their_classes_several_relations_are_independent():
    relation, known = layered(0, (5, 5), 3), {"prior": block(leak=0.2), "classes": dict(enumerate([0, 1, 0, 2, 1]))}
    together = cp.fit(relation, "exact", draws=1, **known)
    for name in relation.layers:
        alone = cp.fit(relation.layer(name), "exact", draws=1, **known)
        np.testing.assert_allclose(together.layer(name).edges, alone.edges)
        np.testing.assert_allclose(together.edges.loc[name], alone.edges)


def assert_matches_enumeration(case, method, **length):
    relation, options = GENERAL[case]
    exact, found = cp.fit(relation, "exact", **options), cp.fit(relation, method, **options, **length)
    np.testing.assert_allclose(found.edges, exact.edges, atol=0.015)
    np.testing.assert_allclose(found.same_class, exact.same_class, atol=0.04)
    if relation.has_counts:
        np.testing.assert_allclose(found.expected_counts, exact.expected_counts, rtol=0.08)
        drawn, expected = (np.log(own.draws.scalars["dispersion"]) for own in (found, exact))
        error = expected.std() * np.sqrt(1 / found.diagnostics.ess["dispersion"] + 1 / expected.size)
        assert drawn.mean() == pytest.approx(expected.mean(), abs=4.5 * error)


@pytest.mark.parametrize("case", GENERAL)
def test_the_sampler_matches_enumeration(case):
    assert_matches_enumeration(case, "mcmc", draws=1000, iterations=6000, temperatures=1 + (case == "counts"))


@pytest.mark.slow
@pytest.mark.parametrize("case", ["layers", "counts"])
def test_the_gibbs_reference_matches_enumeration(case):
    assert_matches_enumeration(case, "numpyro", chains=2, draws=2000)


@pytest.mark.slow
def test_both_samplers_infer_the_same_leaks_and_shapes():
    relation = layered(6, (6, 6), 2, counts=True)
    ours, reference = (
        cp.fit(relation, method, chains=2, draws=1500, iterations=9000) for method in ("mcmc", "numpyro")
    )
    for name in ("log_joint", "n_classes", "b1", "b2", "leak", "dispersion"):
        first, second = (np.log(np.abs(own.draws.scalars[name])) for own in (ours, reference))
        error = first.std() * np.sqrt(1 / ours.diagnostics.ess[name] + 1 / reference.diagnostics.ess[name])
        assert first.mean() == pytest.approx(second.mean(), abs=4.5 * error), name


def test_the_numpyro_model_has_the_density_of_negative_binomials():
    relation, z = layered(3, (4, 4), 2, True), np.array([0, 2, 0, 3])
    rates = np.random.default_rng(0).uniform(0.1, 0.9, (2, 4, 4))
    with jax.enable_x64(True):
        sites = {"z": z, "M": rates, "dispersion": 0.7, "leak": np.array([0.1, 0.3])}
        trace = log_density(cp.numpyro_model(relation, prior=block(leak=None)), (), {}, sites)[1]
        model = cp.numpyro_model(relation, prior=block(leak=None))
        assert np.isfinite(jax.grad(lambda own: log_density(model, (), {}, sites | {"M": own})[0])(rates)).all()
        found = {name: float(trace[name]["fn"].log_prob(trace[name]["value"])) for name in ("G", "M")}
    times, sizes = relation.cube(), 0.7 * np.outer(*counts.activity(relation).T)
    by_pair = np.where(z[:, None] < z, rates[:, z[:, None], z], sites["leak"][:, None, None])
    expected = stats.nbinom.logpmf(times, sizes, 1 - by_pair)[(times >= 0) & relation.counted()].sum()
    assert found == pytest.approx({"G": expected, "M": stats.beta.logpdf(rates, 0.6, 3.3).sum()})


KINDS = st.sampled_from([{}, {"directed": False}, {"bipartite": True}])


@settings(max_examples=25)
@given(st.integers(0, 1000), st.integers(3, 12), st.integers(2, 3), st.booleans(), st.booleans(), KINDS)
def test_the_kept_sums_equal_a_recount(seed, size, layers, has_counts, ordered, kind):
    relation = layered(seed, (size, size), layers, has_counts, **kind)
    problem = Problem.pose(relation, search=False, prior=cp.BlockPrior(ordered=ordered))
    sweeper, chain = Sweeper(Setup(problem, maximise=False)), new_chain(problem, np.random.SeedSequence(seed))
    kept = sweeper.sweep(chain, 200, [Temperature(edges=0.3)], range(0), sweeper.prior, sweeper.schedule)[1].blocks
    classes = kept.classes[0]
    members = np.eye(classes.max() + 1)[classes]
    plain = members.T @ problem.pair_statistics() @ members
    plain = plain if relation.kind == "directed" else plain + plain.mT
    sums = kept.counts[0, : len(members.T), : len(members.T)].transpose(2, 0, 1)
    np.testing.assert_allclose([sums[1::3], sums[::3] / counts.ACTIVITY_STEPS ** (2 * has_counts)], plain)
    for at, part in enumerate(relation.parts if has_counts else ()):
        once = members.T @ problem.pair_statistics()[:, at] @ members
        once = once if part.directed else once + once.mT * (1 - np.eye(len(members.T)))
        np.testing.assert_allclose(counts.block_sums(part, problem.activity, classes), once, atol=1e-9)


@settings(max_examples=15)
@given(st.integers(0, 1000), st.booleans(), KINDS)
def test_the_factors_of_several_relations_have_the_plain_likelihood_and_its_gradient(seed, has_counts, kind):
    relation = layered(seed, (4, 4), 2, has_counts, **kind)
    model, seen = LatentFactors(relation, 2), relation.cube()

    def plain(position):
        hidden, w, own = model.parts(position)
        f = np.column_stack([np.ones(len(hidden)), hidden])
        theta = f @ (w if relation.directed else (w + w.mT) / np.sqrt(2)) @ f.T
        said = stats.nbinom(np.exp(own), expit(own - theta)) if has_counts else stats.bernoulli(expit(theta))
        return said.logpmf(seen)[(seen >= 0) & relation.counted()].sum(), said

    position = np.random.default_rng(seed).normal(0, 0.6, len(model.prior_variances(np.ones(6))))
    fit, said = plain(position)
    slopes = [(plain(position + step)[0] - fit) / 1e-6 for step in 1e-6 * np.eye(len(position))]
    np.testing.assert_allclose(model.move_to(position), slopes, atol=5e-3)
    means = np.array([said.sf(0), said.mean()][: 1 + has_counts])
    np.testing.assert_allclose(model.means()[..., relation.counted()], means[..., relation.counted()], rtol=1e-4)
    found = model.log_likelihood()
    model.move_to(position / 2)  # Counts leave out a constant.
    assert found - model.log_likelihood() == pytest.approx(fit - plain(position / 2)[0], abs=1e-3)


def fitted_without(hidden, cube, **options):
    relation = cp.Relation.from_matrix(dict(enumerate(np.where(hidden, np.nan, cube))))
    result = cp.fit(relation, **QUICK, **options)
    return result, result.edges.to_numpy().reshape(cube.shape), hidden & ~np.eye(cube.shape[1], dtype=bool)


def test_a_cell_is_predicted_from_the_other_relations_of_its_pair_and_of_the_reverse():
    """Each relation alone is noise. The second is the first, the third its reverse, and the fourth on its own."""
    rng = np.random.default_rng(0)
    first, last = rng.random((2, 24, 24)) < 0.3
    cube = np.array([first, first, first.T, last])
    hidden = (rng.random(cube.shape) < 0.1) | (rng.random((24, 24)) < 0.1)
    result, said, hidden = fitted_without(hidden, cube)
    for layer in range(3):
        assert average_precision_score(cube[layer][hidden[layer]], said[layer][hidden[layer]]) > 0.9
    assert np.abs(said[3][hidden[3]] - 0.3).max() < 0.25
    assert any(
        rule.startswith("Where 0 holds, 1 holds too") or "1 holds, 0 holds too" in rule for rule in result.rules()
    )


def test_in_noise_no_cell_is_predicted_and_none_is_sure():
    """A fold that left a part of its pairs in sight would teach the pair terms something false."""
    rng = np.random.default_rng(1)
    cube = rng.random((6, 14, 14)) < 0.4
    result, said, hidden = fitted_without(rng.random(cube.shape) < 0.2, cube)
    assert said[hidden].std() < 0.06 and result.rules() == []


def test_shared_classes_need_all_the_relations_and_their_tree_finds_the_coarse_ones():
    rng = np.random.default_rng(0)
    side, parity = np.divmod(np.arange(32) % 4, 2)
    rates = [np.where(side[:, None] == side, 0.9, 0.05)] * 2 + [np.where(parity[:, None] < parity, 0.7, 0.05)]
    cube = rng.random((3, 32, 32)) < rates
    result = fitted_without(rng.random(cube.shape) < 0.1, cube)[0]
    assert (
        adjusted_rand_score(result.classes, 2 * side + parity)
        == 1
        == adjusted_rand_score(result.coarse_classes(2), side)
    )
    assert result.relation_groups.tolist() == [0, 0, 1]


def test_counts_are_expected_and_covered_by_each_node_s_activity():
    rng = np.random.default_rng(0)
    means = np.exp(np.add.outer(*rng.normal(0.3, 0.8, (2, 30))))
    times, hidden = rng.negative_binomial(2, 2 / (2 + means)), (rng.random((30, 30)) < 0.3) & ~np.eye(30, dtype=bool)
    relation = cp.Relation.from_matrix(np.where(hidden, np.nan, times), counts=True)
    for options in (QUICK, {"prior": cp.BlockPrior(), "iterations": 50}):
        result = cp.fit(relation, **options)
        said = result.predict_counts(np.argwhere(hidden), level=0.8)
        assert np.corrcoef(np.log(said["expected"]), np.log(means[hidden]))[0, 1] > 0.88
        assert said["expected"].mean() == pytest.approx(means[hidden].mean(), rel=0.2)
        assert 0.78 < ((said["lower"] <= times[hidden]) & (times[hidden] <= said["upper"])).mean() < 0.94
        assert (result.edges.to_numpy()[hidden] <= said["expected"]).all()


@pytest.mark.parametrize("rates, ordered", [(np.triu([[0.9] * 3] * 3, 1), True), (0.03 + 0.9 * np.eye(3), False)])
def test_the_default_s_classes_are_ordered_only_if_the_data_bear_that_out(rates, ordered):
    classes = np.arange(24) % 3
    relation = cp.Relation.from_matrix(np.random.default_rng(0).random((24, 24)) < rates[np.ix_(classes, classes)])
    result = cp.fit(relation, chains=8, iterations=30)
    assert result.draws.ordered == result.settings["prior"]["ordered"] == ordered
    assert adjusted_rand_score(classes, result.classes) == 1 and (not ordered or (result.classes == classes).all())
    assert cp.fit(relation, "robust", prior=cp.BlockPrior(), chains=1, iterations=4).draws.ordered


def test_the_default_stacks_unless_the_call_or_its_checkpoint_is_for_the_plain_model(tmp_path):
    relation = layered(0, (4, 4))
    cp.fit(relation, "mcmc", iterations=8, checkpoint=tmp_path / "run.nc")
    for options in ({}, {"prior": None, "rank": 2, "roots": [0]}, {"checkpoint": tmp_path / "new.nc"}):
        assert default_method(relation, options) == "robust"
    for options in ({"prior": cp.BlockPrior()}, {"temperatures": 2}, {"checkpoint": tmp_path / "run.nc"}):
        assert default_method(relation, options) == "mcmc"
    cp.fit(relation, "robust", chains=2, iterations=2, checkpoint=tmp_path / "stack.nc")
    assert cp.fit(relation, iterations=2, checkpoint=tmp_path / "stack.nc").settings["chains"] == 2
    assert default_method(cp.Relation.from_edges([(0, 1)], nodes=range(2001)), {}) == "mcmc"


def test_knowledge_holds_in_every_relation_and_other_methods_say_what_they_cannot_do():
    relation = layered(1, (5, 5), 2, counts=True)
    pair = next(pair for pair in itertools.permutations(range(5), 2) if (relation.cube()[:, *pair] < 0).all())
    result = cp.fit(relation, "mcmc", iterations=8, forbidden=[pair])
    assert result.predict([pair]).tolist() == [0, 0] and result.relation.cube().max() == relation.cube().max()
    with pytest.raises(cp.InputError, match="how often, or in which relation"):
        cp.fit(relation, required=[pair])
    with pytest.raises(cp.InputError, match=r"'degree' takes one relation.*layer\(name\)"):
        cp.fit(relation, "degree")
    assert any("does not model counts" in notice for notice in cp.fit(relation.layer("a"), "degree").notices)
