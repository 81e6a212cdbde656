"""A list of pairs runs the same way as a file and as a DataFrame, wherever one is taken."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import causal_ppl as cp
from causal_ppl.data.io.readers import read_labels, read_pairs
from causal_ppl.data.io.text import write_csv
from causal_ppl.data.knowledge import Knowledge
from causal_ppl.report import tables

TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)), columns=list("abc"))


def learn(**knowledge):
    return cp.fit(TABLE, "exact", prior=cp.SparsePrior(beta=(1, 1)), score=cp.BGe(scale=0.5), draws=5, **knowledge)


@pytest.mark.parametrize(
    "columns",
    [
        {"to": "c", "from": "a"},
        {"Target": "c", " SOURCE": "a"},
        {"effect": "c", "cause": "a"},
        {"note": "seen", "child": "c", "parent": "a"},
        {"target_id": "c", "SourceID": "a"},
        {"to": "c", "cause": "a"},
        {"prey": "a", "predator": "c"},
        {"target1": "a", "target2": "c"},
        {"source_a": "a", "source_b": "c"},
        {"regulator": "a", "target": "c", "from_year": 1990, "to_year": 1995},
    ],
    ids=str,
)
def test_a_frame_and_a_file_go_through_one_rule(tmp_path, columns):
    frame = pd.DataFrame([columns], index=[7])
    frame.to_csv(path := tmp_path / "pairs.csv", index=False)
    assert read_pairs(path)[0] == [("a", "c")]
    assert cp.Relation.from_edges(frame).names == cp.read_edges(path).names == ("a", "c")
    required, forbidden = learn(required=frame), learn(forbidden=frame)
    assert required.edges.loc["a", "c"] == pytest.approx(1) and required.settings["required"] == [["a", "c"]]
    assert forbidden.edges.loc["a", "c"] == 0 < forbidden.edges.loc["c", "a"]
    assert required.predict(frame).tolist() == pytest.approx([1])
    assert any("taken to run from" in notice for notice in required.notices) is ("Target" not in columns)


@pytest.mark.parametrize("header", [["target", "regulator"], ["disease", "cause"]])
def test_one_name_against_the_order_is_refused(tmp_path, header):
    frame = pd.DataFrame([["c", "a"]], columns=header)
    frame.to_csv(path := tmp_path / "pairs.csv", index=False)
    for read in (lambda: cp.read_edges(path), lambda: cp.Relation.from_edges(frame), lambda: learn(required=frame)):
        with pytest.raises(cp.InputError, match="which way an edge runs"):
            read()


def test_knowledge_that_a_column_takes_back_is_refused():
    frame = pd.DataFrame({"source": ["a", "b"], "target": ["b", "c"]})
    for where, column in (
        ("required", {"value": 0}),
        ("forbidden", {"value": [1, 0]}),
        ("required", {"ok": [True, False]}),
        ("required", {"Required": False}),
        ("forbidden", {"forbidden": "no"}),
    ):
        with pytest.raises(cp.InputError, match="says no in row"):
            learn(**{where: frame.assign(**column)})
    result = learn(forbidden=frame.assign(value=1, probability=1.0, note="seen"))
    assert result.edges.loc["b", "c"] == 0
    assert "counts, whatever it has in the column 'value', 'probability', 'note'." in " ".join(result.notices)


@pytest.mark.parametrize("where", ["required", "forbidden"])
@pytest.mark.parametrize(
    "pairs",
    [
        {("a", "b"): 0.1},
        {("a", "b"): {"probability": 0.1}},
        pd.Series({("a", "b"): 0.1}),
        nx.DiGraph([("a", "b", {"weight": 0.1})]),
        nx.DiGraph([("a", "b", {"probability": 0.1})]).edges,
    ],
    ids=["dict", "nested", "Series", "graph", "edges"],
)
def test_a_pairs_probability_does_not_become_certainty(where, pairs):
    with pytest.raises(cp.InputError, match=r"0\.1.* would be lost"):
        learn(**{where: pairs})


def test_edges_without_a_weight_are_knowledge_and_a_weight_on_evidence_is_named():
    graph = nx.DiGraph([("a", "c", {"weight": 1.0, "year": 1990, "note": "seen"})])
    assert learn(required=graph.edges).edges.loc["a", "c"] == pytest.approx(1)
    assert "edge attribute 'weight'" in cp.Relation.from_edges(graph.edges).notices[0]


@pytest.mark.parametrize(
    "column", [{"probability": 0.1}, {"w": 3}, {"confidence": "80%"}, {"value": 0.5}, {"p": "0,2"}]
)
def test_a_column_that_weighs_pairs_is_refused(tmp_path, column):
    frame = pd.DataFrame([{"source": "a", "target": "b"} | column])
    frame.to_csv(path := tmp_path / "pairs.csv", index=False)
    for read in (lambda: learn(required=frame), lambda: learn(forbidden=frame), lambda: read_pairs(path)):
        with pytest.raises(cp.InputError, match=f"holds '?{next(iter(column.values()))}"):
            read()


@pytest.mark.parametrize(
    "options",
    [
        {"tiers": [{"a": 0.9}, ["b"]]},
        {"tiers": {("a",): 2, ("b",): 1}},
        {"tiers": [pd.Series({"a": 0.9}), ["b"]]},
        {"exclude": {"a": 0}},
    ],
    ids=["tier", "tiers", "Series", "exclude"],
)
def test_a_number_beside_a_name_is_refused(options):
    with pytest.raises(cp.InputError, match="would be lost"):
        learn(**options)


def test_only_our_own_confidence_may_stand_beside_a_label(tmp_path):
    (path := tmp_path / "labels.csv").write_text("node,class,confidence\na,0,0.6\nb,1,0.9\n")
    labels, [notice] = read_labels(path, "class")
    assert labels == {"a": "0", "b": "1"} and "taken as certain" in notice and "'confidence'" in notice
    for what, column, cell in (("tier", "confidence", 80), ("tier", "x", 0.6), ("class", "probability", 0.6)):
        path.write_text(f"node,{what},{column}\na,0,1\nb,1,{cell}\n")
        with pytest.raises(cp.InputError, match=f"'{column}' holds {cell} in line 3"):
            read_labels(path, what)


def test_named_fields_run_as_named_columns_do():
    frame = pd.DataFrame({"target": ["c"], "source": ["a"]})
    for rows in (pd.MultiIndex.from_frame(frame), frame.to_records(index=False), list(frame.itertuples(index=False))):
        assert cp.Relation.from_edges(rows).names == ("a", "c")
        assert learn(required=rows).edges.loc["a", "c"] == pytest.approx(1)


def test_a_missing_label_is_no_class(tmp_path):
    (path := tmp_path / "classes.csv").write_text("node,class\na,1\nb,NA\nc,#N/A\nd,\n")
    labels, [notice] = read_labels(path, "class")
    assert labels == {"a": "1"} and "'b', 'c' is marked as missing" in notice
    path.write_text("node,class\na,EU\nb,NA\nc,#N/A\n")
    labels, notices = read_labels(path, "class")
    assert labels == {"a": "EU", "b": "NA"} and "'NA' was read as a class" in notices[1]
    assert Knowledge.resolve(cp.Table(TABLE), classes={"a": "", "b": " ", "c": 1}).known.tolist() == [-1, -1, 0]


def test_tiers_need_an_order():
    with pytest.raises(cp.InputError, match="a set, which has no order"):
        learn(tiers={("a",), ("b", "c")})


def test_masked_is_unknown():
    matrix = np.ma.array([[0, 1, 1], [0, 0, 0], [7, 0, 0]], mask=[[0, 0, 1], [0, 0, 1], [1, 0, 0]])
    for given_as in (matrix, list(matrix)):
        assert cp.Relation.from_matrix(given_as).dense().tolist() == [[0, 1, -1], [0, 0, -1], [-1, 0, 0]]
    edges = np.ma.array([[0, 1, 1], [1, 2, 0]], mask=[[0, 0, 0], [0, 0, 1]])
    assert cp.Relation.from_edges(edges).values.tolist() == [1, -1]


def test_a_multigraphs_keys_are_not_values():
    assert cp.Relation.from_edges(nx.MultiDiGraph([("a", "b"), ("b", "c")]).edges).values.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("edges", "said"),
    [
        (nx.DiGraph([("a", "b", {"weight": 2})]).edges(data=True), "from_networkx"),
        ([("a", "b", [1]), ("b", "c", [0, 1])], r"holds \[1\]"),
        ([(["a"], "b")], "text or a whole number"),
        (pd.DataFrame({"source": [{"a": 1}], "target": ["b"]}), "text or a whole number"),
        (pd.DataFrame({"source": ["a"], "target": ["b"], "value": [[1]]}), r"holds '\[1\]'"),
        (pd.DataFrame({"source": ["a"], "target": ["b"], "weight": [0]}), "unclear whether every row is an edge"),
        (pd.DataFrame({"source": ["a", "b"], "target": ["b", ""]}), "no name under 'target'"),
        (pd.DataFrame({"source": ["#REF!"], "target": ["b"]}), "a spreadsheet's error"),
        (pd.DataFrame({"source": ["a"], "target": ["b"], "value": "#SPILL!"}), "a spreadsheet's error"),
        ({("a", "b"): 0}, "Every key of a dict"),
        ({("a", "b"): 0.1}, "Every key of a dict"),
        (TABLE, "not plainly pairs"),
    ],
)
def test_what_is_no_list_of_edges_is_refused(edges, said):
    with pytest.raises(cp.InputError, match=said):
        cp.Relation.from_edges(edges)


def test_a_truth_with_probabilities_is_not_taken_for_edges():
    with pytest.raises(cp.InputError, match="not 'probability'"):
        cp.evaluate(learn(), pd.DataFrame({"source": ["a"], "target": ["b"], "probability": [0.1]}))


@settings(max_examples=40)
@given(
    st.lists(
        st.text("ab1'=-,\"\rβ", min_size=1, max_size=4).filter(lambda name: name == name.strip()),
        min_size=3,
        max_size=3,
        unique=True,
    ),
    st.lists(st.sampled_from([0, 1, np.nan]), min_size=9, max_size=9),
)
def test_a_relation_survives_our_own_output(tmp_path_factory, names, cells):
    relation = cp.Relation.from_matrix(pd.DataFrame(np.reshape(cells, (3, 3)), names, names))
    listed = tables.edge_table(cp.fit(relation, "empty"))
    write_csv(listed.rename(columns={"observed": "value"}), path := tmp_path_factory.getbasetemp() / "edges.csv")
    again = cp.read_edges(path)
    assert again.names == relation.names and np.array_equal(again.dense(), relation.dense())
