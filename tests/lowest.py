"""What `.ci/lowest` runs on the oldest libraries that we allow: every method, and the command's files."""

from importlib import metadata

import numpy as np
import pytest
from packaging.requirements import Requirement

import causal_ppl as cp
from causal_ppl import cli, methods

pytestmark = pytest.mark.filterwarnings("ignore::causal_ppl.errors.ConvergenceWarning")
TABLE = cp.Table(np.random.default_rng(0).normal(size=(200, 4)).cumsum(axis=1))  # a chain
RELATION = cp.simulate("layered", data="relation", nodes=8)[0]
OPTIONS = {
    "exact": {"prior": cp.BlockPrior(alpha=1, beta=(1, 1)), "score": cp.BGe(scale=0.5)},
    "numpyro": {"draws": 20, "iterations": 20},
    "robust": {"resamples": 3, "iterations": 100},
    **dict.fromkeys(("mcmc", "map", "q1", "q2"), {"iterations": 200}),
}


def test_every_requirement_is_at_its_lower_bound():
    for requirement in map(Requirement, metadata.requires("causal-ppl")):
        if requirement.name != "causal-ppl" and "dev" not in str(requirement.marker):
            [least] = (bound.version for bound in requirement.specifier if bound.operator == ">=")
            assert metadata.version(requirement.name).startswith(least), requirement


@pytest.mark.parametrize("method", sorted(methods.registered()))
def test_a_fit_of_every_method(tmp_path, method):
    evidence = RELATION if method in ("degree", "low_rank") else TABLE
    result = cp.fit(evidence, method, **OPTIONS.get(method, {}))
    result.save(tmp_path / "result.nc")
    assert cp.load(tmp_path / "result.nc").edges.equals(result.edges)
    assert result.edges.to_numpy().any() == (method != "empty")


def test_robust_on_a_bipartite_relation(tmp_path):
    matrix = np.kron(np.eye(2), np.ones((4, 5)))
    matrix[0, 0] = matrix[0, -1] = np.nan
    cp.fit(cp.Relation.from_matrix(matrix, bipartite=True), "robust", chains=2, iterations=20).save(tmp_path / "r.nc")
    assert cp.load(tmp_path / "r.nc").missing_links(1).iloc[0, :2].tolist() == [0, 0]


def test_an_effect_in_a_mixed_table_with_blanks_and_batches():
    table, truth = cp.simulate("erdos_renyi", nodes=6, data="mixed", discrete=0.3, blanks=0.1, batches=2)
    result = cp.fit(table, chains=1, draws=20, iterations=20)
    assert all(np.isfinite(result.effect(*edge)).all() for edge in truth.edges)


def test_flexible_finds_a_curve_that_the_checks_report():
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    table = cp.Table(np.column_stack([x, x**2 + noise]))
    with pytest.warns(cp.ModelWarning, match="curved dependence"):
        straight = cp.fit(table, score=cp.BGe(), iterations=50)
    curved = cp.fit(table, score=cp.Flexible(), iterations=50)
    assert curved.edges.loc[0, 1] > 0.9 and curved.log_predictive(table) > straight.log_predictive(table)


def test_the_command_writes_its_files(tmp_path):
    assert cli.main(["demo", "--out", str(tmp_path)]) == 0
    assert "<img" in (tmp_path / "report.html").read_text("utf-8")
    assert "log_joint" in cp.load(tmp_path / "result.nc").to_arviz().posterior
