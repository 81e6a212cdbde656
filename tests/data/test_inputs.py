"""Awkward evidence and knowledge get the right answer, a notice or a refusal. Files are in test_readers.py."""

import warnings

import jax
import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import causal_ppl as cp
from causal_ppl.results.diagnostics import diagnose
from causal_ppl.results.draws import Draws, pack

PRIOR = cp.BlockPrior(alpha=1, beta=(1, 1), leak=0)


def chain(rows=80):
    a, b, c = np.random.default_rng(0).normal(size=(3, rows))
    return pd.DataFrame({"a": a, "b": a + b, "c": a + b + c})


def learn(data, method="exact", **options):
    if method == "exact":
        table = data if isinstance(data, cp.Table | cp.Relation) else cp.Table(data)
        score = {"score": cp.BGe(scale=0.5)} if getattr(table, "kind", None) == "continuous" else {}
        return cp.fit(table, "exact", prior=PRIOR, draws=50, **score, **options)
    return cp.fit(data, method, **options)


def linked(result, a, b):
    return result.edges.loc[a, b] + result.edges.loc[b, a]


@pytest.mark.parametrize("method", ["exact", "fges", "sort_variance"])
def test_a_constant_column_is_an_isolated_node(method):
    result = learn(chain().assign(flat=3.5), method)
    assert result.graph().degree["flat"] == 0 and not result.edges["flat"].any() and linked(result, "a", "b") > 0.9
    assert any("Constant" in notice and "'flat'" in notice for notice in result.notices)


@pytest.mark.parametrize(("formula", "named"), [("3 * a", "'a', 'd'"), ("a + c", "'a', 'c', 'd'")])
def test_dependent_columns_are_named(formula, named):
    frame = chain().eval(f"d = {formula}")
    for result in (learn(frame), learn(frame, "fges")):
        assert np.isfinite(result.edges).all(axis=None) and any(named in notice for notice in result.notices)
    with pytest.raises(cp.InputError, match=named):
        learn(frame, "sort_r2")


def test_fewer_rows_than_columns():
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(3, 4)), columns=list("abcd"))
    edges = learn(frame).edges.to_numpy()
    assert (edges[~np.eye(4, dtype=bool)] > 0).all() and (edges + edges.T <= 1).all()
    with pytest.raises(cp.InputError, match="more rows than columns"):
        learn(frame, "sort_r2")


def test_gaps_are_refused_with_counts_or_dropped_on_request_and_infinity_is_no_blank():
    frame = chain()
    frame.loc[[0, 1], "a"], frame.loc[2, "c"] = np.nan, np.inf
    with pytest.raises(cp.InputError, match=r"'a' \(2\), 'c' \(1\).*missing=\"drop\""):
        cp.Table(frame, missing="refuse")
    with pytest.raises(cp.InputError, match=r"infinite cells in 'c' \(1\)"):
        cp.Table(frame)
    table = cp.Table(frame, missing="drop")
    assert np.array_equal(table.values, chain()[3:]) and "Dropped 3 of 80 rows" in table.notices[0]


@pytest.mark.parametrize("dtype", [bool, "boolean", "category", "string", "Int64", "Float64", object])
def test_every_type_of_category_gives_the_same_posterior(dtype):
    frame = chain() > 0
    text = frame.replace({True: "high", False: "low"})
    assert np.allclose(learn(frame.astype(dtype)).edges, learn(text).edges)


def test_whole_numbers_follow_one_stated_rule_with_an_override():
    few, many = (pd.DataFrame({"a": np.arange(44) % count, "b": np.arange(44) % 2}) for count in (10, 11))
    assert cp.Table(few).types["a"] == "ordinal" and cp.Table(many).types["a"] == "continuous"
    for frame, kind, other in ((few, "categorical", "continuous"), (many, "mixed", "categorical")):
        assert cp.Table(frame).kind == kind
        assert cp.Table(frame, kind=other).kind == other
    assert cp.Table(many).numeric and not cp.Table(few).numeric and not cp.Table(many.astype({"b": bool})).numeric


def test_two_spellings_of_a_category_are_pointed_out():
    table = cp.Table(pd.DataFrame({"a": ["yes", "no", "Yes", "no"], "b": list("xxyy")}))
    assert table.levels[0] == 3 and "'Yes', 'yes'" in table.notices[0]


@pytest.mark.parametrize(
    ("frame", "said"),
    [
        (chain().astype(str), "'a' holds numbers as text"),
        (chain().set_axis(["a", "a", "b"], axis=1), "Duplicate column names: 'a'"),
        (chain(1), "two complete rows"),
        (chain()[["a"]], "two columns"),
        (pd.DataFrame(), "two columns"),
        (pd.DataFrame({"source": ["a"], "target": ["b"]}), "Relation.from_edges"),
    ],
)
def test_an_unusable_table_is_refused_with_its_cause(frame, said):
    with pytest.raises(cp.InputError, match=said):
        cp.fit(frame, "empty")


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("n", np.arange(80)),
        ("patient_id", np.arange(80) * 7 + 1000),
        ("who", [f"P{i}" for i in range(80)]),
        ("when", pd.date_range("2020-01-01", periods=80)),
        ("when", ["31.01.2020", "01.02.2020"] * 40),
        ("when", ["5 Jan 2020", "Feb 7, 2020"] * 40),
        ("Date", [45000, 45007] * 40),
    ],
)
def test_a_column_that_labels_rows_is_not_modelled(name, column):
    frame = chain().assign(**{name: column})
    with pytest.raises(cp.InputError, match=rf"exclude=\['{name}'\]"):
        cp.Table(frame)
    assert cp.Table(frame, exclude=[name]).names == ("a", "b", "c")


@settings(max_examples=8)
@given(st.permutations("abc"), st.tuples(*[st.integers(-9, 9)] * 3))
def test_order_and_units_do_not_change_the_posterior(order, powers):
    changed = ((chain() + 5) * 10.0 ** np.array(powers))[list(order)]
    edges = learn(cp.Table(changed, kind="continuous")).edges
    assert np.allclose(edges.loc[list("abc"), list("abc")], learn(chain()).edges, atol=1e-6)


def test_loops_and_repeats_go_with_a_notice_and_clashes_are_refused():
    relation = cp.Relation.from_edges([("a", "a"), ("a", "b"), ("a", "b")])
    assert relation.present.tolist() == [[0, 1]]
    assert "Self-loops" in relation.notices[1] and "merged" in relation.notices[2]
    with pytest.raises(cp.InputError, match="both 1 and 0 at row 0 and row 2"):
        cp.Relation.from_edges([("a", "b", 1), ("b", "c", 1), ("a", "b", 0)])


def test_a_frames_columns_are_aligned_to_its_rows():
    frame = pd.DataFrame([[1, 0], [0, 0]], index=["a", "b"], columns=["b", "a"])
    assert cp.Relation.from_matrix(frame).dense().tolist() == [[0, 1], [0, 0]]


@pytest.mark.parametrize("method", ["mcmc", "map", "exact", "q1", "q2", "numpyro"])
def test_the_strict_model_prints_a_cycle_and_the_way_out(method):
    relation = cp.Relation.from_edges([("a", "b"), ("b", "c"), ("c", "a"), ("c", "d")])
    with pytest.raises(cp.InputError, match="'a' -> 'b' -> 'c' -> 'a'.*--leak.*--unordered"):
        cp.fit(relation, method, prior=PRIOR)


def test_a_required_edge_is_certain_and_a_forbidden_one_leaves_its_reverse_free():
    frame = chain().assign(c=np.random.default_rng(5).normal(size=80))
    edges = learn(frame, required=[("c", "a")], forbidden=[("b", "a")]).edges
    assert edges.loc["c", "a"] == pytest.approx(1) and edges.loc["b", "a"] == 0 and edges.loc["a", "b"] > 0.99


@pytest.mark.parametrize(
    ("method", "knowledge", "said"),
    [
        ("exact", {"required": [("a", "b"), ("b", "a")]}, "cycle: 'a' -> 'b' -> 'a'"),
        ("exact", {"required": [("a", "b")], "forbidden": [("a", "b")]}, "'a' -> 'b' is also forbidden"),
        ("exact", {"required": [("a", "b")], "tiers": [["b"], ["a"]]}, "later tier"),
        ("exact", {"required": [("a", "b")], "classes": {"a": 1, "b": 0}}, "given classes form a cycle"),
        ("exact", {"tiers": [["a"], ["a", "b"]]}, "More than one tier holds 'a'"),
        ("exact", {"forbidden": [("a", "z")]}, "unknown node 'z'"),
        ("exact", {"classes": {"z": 0}}, "unknown node 'z'"),
        ("ges", {"required": [("a", "b")]}, "cannot honour the option 'required'"),
    ],
)
def test_knowledge_that_cannot_hold_is_refused(method, knowledge, said):
    with pytest.raises(cp.InputError, match=said):
        learn(chain(), method, **knowledge)


def test_constant_and_stuck_are_told_apart():
    graphs = pack(np.zeros((2, 50, 3, 3)))
    scalars = {"n_edges": np.zeros((2, 50)), "log_joint": np.repeat([[-1.0], [-9.0]], 50, axis=1)}
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        found = diagnose(Draws(scalars, graphs=graphs), None)
    assert [row["status"] for row in found.quantities.values()] == ["constant", "stuck"]
    assert found.problems == ["each chain is stuck at its own value of log_joint"]


def test_one_chain_on_constant_edges_gives_a_notice_and_no_warning():
    relation = cp.Relation.from_edges([("a", "b"), ("a", "c")])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        result = cp.fit(relation, "mcmc", chains=1)
    assert result.converged and any("one chain" in notice for notice in result.notices)


def test_a_call_changes_nothing_and_repeats_with_its_seed(tmp_path):
    frame = pd.DataFrame([[0, 1, np.nan], [0, 0, 1], [np.nan, 0, 0]], index=list("abc"), columns=list("abc"))
    table = chain().assign(gap=[np.nan, *np.linspace(0, 1, 79)])

    def state():
        return frame.to_csv(), table.to_csv(), dict(jax.config.values), repr(sorted(dict.items(matplotlib.rcParams)))

    before = state()
    first, second = (cp.fit(cp.Relation.from_matrix(frame), "mcmc", seed=3) for _ in range(2))
    first.report(tmp_path / "report.html")
    cp.fit(table, "fges", missing="drop")
    assert state() == before and first.edges.equals(second.edges)


@pytest.mark.parametrize("missing", ["keep", "refuse", "drop"])
def test_one_refusal_gives_every_option_that_a_messy_sheet_needs(missing):
    notes = ["windy"] + [None] * 79
    frame = chain().assign(**{"Plot ID": [f"P{i}-x" for i in range(80)], "Site": ["north", "south"] * 40}, Notes=notes)
    frame.loc[3, "a"] = np.nan
    dropping = " --missing drop" * (missing == "refuse")
    left = "5 columns on 80 rows, add: --exclude 'Plot ID'"
    if missing != "keep":
        left = "4 columns on 79 rows, add: --exclude 'Plot ID' Notes"
    with pytest.raises(cp.InputError, match=f"{left}{dropping}\n"):
        cp.Table(frame, missing=missing)
    assert cp.Table(frame, exclude=["Plot ID", "Notes", "Site"], missing="drop").values.shape == (79, 3)
    with pytest.raises(cp.InputError, match=r"two complete rows, and this has 1\. .*'Notes' \(79\)"):
        cp.Table(frame, exclude=["Plot ID"], missing="drop")


def test_a_forgotten_column_of_interventions_is_not_taken_for_notes():
    with pytest.raises(cp.InputError, match="3 columns on 80 rows, add: --targets done\n"):
        cp.Table(chain().assign(done=["a", "b; c"] + [None] * 78))
