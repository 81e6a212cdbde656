"""The kernels' own logarithms and family scores, against SciPy and the plain scores."""

import jax
import numpy as np
import pandas as pd
import pytest
from scipy.special import gammaln

import causal_ppl as cp
from causal_ppl.inference import special
from causal_ppl.inference.compiled import kernel, padded
from causal_ppl.inference.families import families_for
from causal_ppl.model.problem import Problem


@kernel
def toggles(families, work, node, parents, scale):
    return families.toggles(work, node, parents, scale)


def test_log_exp_and_log_gamma_match_scipy():
    x = np.concatenate([np.logspace(-200, 12, 2000), np.linspace(0.01, 20, 2000)])
    with jax.enable_x64(True):
        np.testing.assert_allclose(special.log(x), np.log(x), rtol=1e-13, atol=1e-13)
        np.testing.assert_allclose(special.exp(np.log(x)), x, rtol=1e-11)
        np.testing.assert_allclose(special.log_gamma(x), gammaln(x), rtol=1e-12, atol=1e-11)


def test_padding_is_never_short_nor_half_again():
    assert all(size <= padded(size) <= max(8, 1.5 * size) for size in range(1, 3000))


@pytest.mark.parametrize("kind", ["continuous", "categorical"])
def test_toggles_match_the_plain_score_for_any_number_of_parents(kind):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(90, 7)) @ rng.normal(size=(7, 7))
    if kind == "categorical":
        values = np.digitize(values, [-1, 0, 2]) % np.array([2, 3, 4, 2, 2, 3, 4])
    targets = pd.DataFrame(rng.random((90, 2)) < 0.3, columns=[1, 4])
    score = cp.BGe(scale=0.2) if kind == "continuous" else cp.BDeu(sample_size=3)
    problem = Problem.pose(cp.Table(values, targets=targets), search=False, prior=None, score=score)
    with jax.enable_x64(True):
        families = families_for(problem, 8)
        work = families.workspace()
        for _ in range(150):
            node = rng.integers(7)
            parents = (rng.random(8) < rng.random()) & (np.arange(8) < 7) & (np.arange(8) != node)
            work, found, gains = toggles(families, work, np.int32(node), parents, np.float64(0.2))
            members = set(np.flatnonzero(parents))
            assert found == pytest.approx(problem.family_score(node, sorted(members)), abs=1e-7)
            for other in set(range(7)) - {node}:
                scores = [
                    problem.family_score(node, sorted(chosen)) for chosen in (members | {other}, members - {other})
                ]
                assert np.asarray(gains)[other] == pytest.approx(scores[0] - scores[1], abs=1e-7)
