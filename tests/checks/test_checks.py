"""The model checks: what they find, what they leave in peace, and where a finding shows."""

import json
import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from broken_tables import BROKEN, MENDED, chain, copies, dose_squared, log_normal, noise, one_code, trend, walks
from hypothesis import given, settings
from hypothesis import strategies as st
from sampler_cases import block, random_relation

import causal_ppl as cp
from causal_ppl import cli
from causal_ppl.checks.suite import run_checks
from causal_ppl.model.scores.registry import score_for

pytestmark = pytest.mark.filterwarnings("ignore::causal_ppl.errors.ConvergenceWarning")
SHORT = {"chains": 2, "iterations": 100}


def found_in(table, truth=()):
    """The findings under a given graph, or links, which needs no fit."""
    table = table if isinstance(table, cp.Table) else cp.Table(table)
    graph = nx.DiGraph(truth if isinstance(truth, nx.DiGraph) else [tuple(link) for link in truth])
    graph.add_nodes_from(table.names)
    dag = nx.to_numpy_array(graph, table.names, weight=None) > 0
    return run_checks(table, dag, score_for(table, None), "mcmc")


@pytest.mark.parametrize("make", BROKEN)
def test_each_fault_gets_one_finding_that_names_its_columns(make):
    broken = make(np.random.default_rng(0))
    with pytest.warns(cp.ModelWarning, match=broken.check) as raised:
        checks = cp.fit(broken.frame, score=cp.BGe(), **SHORT).checks
    assert [each.filename for each in raised if each.category is cp.ModelWarning] == [__file__]
    assert list(checks) == ["check", "columns", "finding", "remedy"] and list(checks["check"]) == [broken.check]
    assert set(broken.columns) <= set(checks["columns"][0])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"data": "mixed"},
        {"data": "categorical"},
        {"data": "mixed", "blanks": 0.15, "batches": 3},
        {"interventions": 2},
    ],
    ids=str,
)
def test_sound_tables_of_any_size_are_left_in_peace(options):
    sizes = [(rows, nodes) for rows in (25, 100, 1000) for nodes in (5, 8, 15)] + [(30_000, 5)]
    drawn = (
        cp.simulate("erdos_renyi", seed=seed, rows=rows, nodes=nodes, edges_per_node=1, **options)
        for seed, (rows, nodes) in enumerate(sizes)
    )
    assert sum(bool(found_in(*each)) for each in drawn) <= 1


def test_a_sound_table_raises_no_warning():
    with warnings.catch_warnings():
        warnings.simplefilter("error", cp.ModelWarning)
        assert cp.fit(chain(np.random.default_rng(0)), **SHORT).checks.empty


@pytest.mark.parametrize("bend, checks", [(0.08, []), (0.5, ["curved dependence"])])
def test_a_curve_has_to_be_large_as_well_as_significant(bend, checks):
    frame = noise(np.random.default_rng(0), 50_000, 2)
    frame["b"] += frame["a"] + bend * frame["a"] ** 2
    assert [finding.check for finding in found_in(frame, ["ab"])] == checks


def test_rows_that_are_only_sorted_or_coarse_are_sound():
    rng = np.random.default_rng(0)
    assert not found_in(chain(rng).sort_values("a"), ["ab", "bc"])
    assert not found_in(noise(rng, 2000, 4) > 0)


def test_a_shift_that_the_batches_explain_is_no_drift():
    frame = noise(np.random.default_rng(0), 300, 3).add(np.repeat([0, 3, 6], 100), axis=0)
    assert [finding.check for finding in found_in(frame)] == ["dependent rows"]
    assert not found_in(cp.Table(frame.assign(plate=np.repeat(list("pqr"), 100)), batch="plate"))


@settings(max_examples=30)
@given(
    st.sampled_from([*MENDED[3:], trend, walks, copies]),
    st.integers(0, 3),
    st.sampled_from([1e-40, 1e-3, 7.0, 1e40]),
    st.randoms(),
)
def test_findings_do_not_depend_on_units_or_the_order_of_columns(make, seed, unit, random):
    broken = make(np.random.default_rng(seed))
    other = broken.frame[random.sample(list(broken.frame), broken.frame.shape[1])] * unit
    usual, changed = (
        [(one.check, set(one.columns)) for one in found_in(each, broken.links)] for each in (broken.frame, other)
    )
    assert usual and usual == changed


def test_flexible_is_not_blamed_for_what_it_models():
    assert cp.fit(dose_squared(np.random.default_rng(0)).frame, score=cp.Flexible(), **SHORT).checks.empty


def test_a_cell_is_named_as_the_user_would_find_it(tmp_path):
    frame = one_code(np.random.default_rng(0)).frame
    frame.loc[3, "a"] = np.nan
    frame.to_csv(tmp_path / "data.csv", index=False)
    assert "999 in 'b' at line 19" in found_in(cp.read_table(tmp_path / "data.csv", missing="drop"))[0].where
    labelled = frame.set_axis(pd.Index([f"p{row}" for row in frame.index], name="patient"))
    assert "999 in 'b' at patient p17" in found_in(cp.Table(labelled, missing="drop"))[0].where


def test_findings_are_stored_and_a_baseline_has_them_too(tmp_path):
    result = cp.fit(log_normal(np.random.default_rng(0)).frame, "fges")
    result.save(tmp_path / "result.nc")
    assert list(result.checks["check"]) == ["skew"] and cp.load(tmp_path / "result.nc").checks.equals(result.checks)


def test_a_relation_has_no_verdict_on_the_model():
    assert "Model" not in cp.fit(random_relation(0, 4), "exact", prior=block())._repr_html_()


def test_every_summary_leads_with_both_verdicts_and_names_stay_text(tmp_path, capsys):
    name = "<b>$x_1$"
    one_code(np.random.default_rng(0)).frame.rename(columns={"b": name}).to_csv(tmp_path / "data.csv", index=False)
    assert cli.main(["fit", str(tmp_path / "data.csv"), "--out", str(tmp_path), "--score", "bge"]) == 0
    page, brief = (tmp_path / "report.html").read_text("utf-8"), cp.load(tmp_path / "result.nc")._repr_html_()
    for text in (capsys.readouterr().out, page, brief):
        assert (
            text.index("Converged") < text.index("The model does not fit: missing-value codes") < text.index(".mask(")
        )
    assert name not in page + brief and "&lt;b&gt;$x_1$" in brief
    assert json.loads((tmp_path / "summary.json").read_text("utf-8"))["checks"][0]["columns"] == [name]


@pytest.mark.parametrize("make", [one_code, dose_squared, BROKEN[-1]])
def test_the_report_plots_what_a_check_saw(make, tmp_path):
    cp.fit(make(np.random.default_rng(0)).frame, "map", iterations=8).report(tmp_path / "report.html")
    assert "What the check saw" in (tmp_path / "report.html").read_text("utf-8")
