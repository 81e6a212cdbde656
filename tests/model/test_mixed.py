"""BGe on mixed columns. The sampler meets enumeration on them in test_mcmc.py."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sampler_cases import block, mixed_frame
from scipy.special import multigammaln

import causal_ppl as cp
from causal_ppl.model.problem import Problem

MODEL = {"prior": block(), "score": cp.BGe(scale=0.5)}


def exact(table, **options):
    return cp.fit(table, "exact", draws=5, **MODEL | options)


def log_wishart_evidence(columns, scale):
    """Of some columns together (Kuipers, Moffa and Heckerman 2014, equation 2). They are centred."""
    rows, size = columns.shape
    scatter = np.linalg.slogdet(columns.T @ columns + scale * np.eye(size))[1]
    gammas = multigammaln((rows + size + 2) / 2, size) - multigammaln((size + 2) / 2, size) if size else 0
    constant = size * ((size + 2) * np.log(scale) - rows * np.log(np.pi) - np.log(rows + 1))
    return gammas + (constant - (rows + size + 2) * scatter) / 2


@pytest.mark.parametrize(("node", "parents"), [(0, []), (0, [1, 4]), (1, [0, 2, 3]), (2, [4]), (4, [0, 3])])
def test_a_family_scores_as_its_whitened_indicators_do(node, parents):
    frame, blocks = mixed_frame(3, rows=400), []
    for name, column in frame.items():
        numbers = (pd.get_dummies(column, drop_first=True) if name in (0, 4) else column.to_frame()).to_numpy(float)
        blocks.append(np.linalg.qr(numbers - numbers.mean(axis=0))[0] * np.sqrt(len(frame)))
    with_node, without = (
        log_wishart_evidence(np.hstack([np.zeros((400, 0)), *(blocks[at] for at in members)]), 0.5)
        for members in ([node, *parents], parents)
    )
    problem = Problem.pose(cp.Table(frame), search=False, **MODEL)
    assert problem.bound_score.family_score(node, parents) == pytest.approx(with_node - without)


@settings(max_examples=8)
@given(st.integers(0, 99), st.permutations("wxyz"), st.sampled_from([12, 60]))
def test_the_answer_does_not_depend_on_the_coding_or_on_the_order_of_rows(seed, labels, rows):
    frame = mixed_frame(seed, 4, rows)
    recoded = frame.replace({0: dict(zip("wxyz", labels, strict=True))}).sample(frac=1, random_state=seed)
    recoded[2], recoded[3] = np.where(recoded[2], "absent", "present"), 7 - 2 * recoded[3]
    first, second = exact(frame), exact(recoded)
    np.testing.assert_allclose(first.edges, second.edges, atol=1e-8)
    assert [edge[2] for edge in first.graph().edges(data="strength")] == pytest.approx(
        [edge[2] for edge in second.graph().edges(data="strength")], abs=1e-6
    )


def test_two_rare_levels_in_one_row_make_no_sure_link():
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=300), "a": ["u", "v"] * 150, "b": "no"})
    frame.loc[0, ["a", "b"]] = "odd", "yes"
    edges = exact(frame).edges
    assert edges.loc["a", "b"] + edges.loc["b", "a"] < 0.5


def test_an_intervention_on_a_nominal_column_settles_its_direction():
    rng = np.random.default_rng(0)
    x, was_set = rng.normal(size=400), np.arange(400) < 200
    kind = np.where(was_set, rng.integers(3, size=400), np.digitize(x + rng.normal(0, 0.5, 400), [-0.5, 0.5]))
    table = cp.Table(pd.DataFrame({"x": x, "k": np.array(list("bca"))[kind]}), targets=pd.DataFrame({"k": was_set}))
    assert exact(table).edges.loc["x", "k"] > 0.99


def test_exact_integrates_over_the_scale():
    frame, (points, weights) = mixed_frame(2, 2, 20), np.polynomial.legendre.leggauss(16)
    scales = 1e-3 * 500 ** ((points + 1) / 2)
    given_scale = [exact(frame, score=cp.BGe(scale=scale)).details["log_evidence"] for scale in scales]
    expected = np.log(np.exp(given_scale) @ weights / 2)
    assert exact(frame, score=None).details["log_evidence"] == pytest.approx(expected, abs=1e-3)


def test_the_paper_s_search_scores_a_mixed_table_as_the_others_do():
    table = cp.Table(mixed_frame(4))
    found = cp.fit(table, "q1", chains=4, iterations=300)
    assert found.graph().number_of_edges()
    assert found.log_score == pytest.approx(cp.log_score(table, found.graph(), found.classes))


@pytest.mark.filterwarnings("ignore::causal_ppl.errors.ConvergenceWarning")
def test_a_chain_of_likert_items_is_found():
    hidden = np.random.default_rng(0).normal(size=(200, 5))
    for item in range(1, 5):
        hidden[:, item] = 0.6 * hidden[:, item - 1] + 0.8 * hidden[:, item]
    result = cp.fit(pd.DataFrame(np.digitize(hidden, [-1.5, -0.5, 0.5, 1.5])), iterations=200)
    assert sorted(map(sorted, result.graph().edges)) == [[0, 1], [1, 2], [2, 3], [3, 4]]


@pytest.mark.parametrize("method", ["fges", "pc", "sort_r2"])
def test_a_baseline_refuses_labels_beside_measurements(method):
    with pytest.raises(cp.InputError, match="measurements or categories but not both"):
        cp.fit(mixed_frame(0), method)


def test_a_tempered_run_with_blanks_swaps_with_its_coldest_copy():
    result = cp.fit(mixed_frame(0).mask(np.eye(60, 5, dtype=bool)), temperatures=2, iterations=1000)
    assert result.details["tempering"]["swap_rates"][0] > 0.05
