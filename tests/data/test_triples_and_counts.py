"""Reading several relations, and counts."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import causal_ppl as cp

EATS, FEARS = [[0, 1, 0], [0, 0, 1], [0, 0, 0]], [[0, 0, 0], [1, 0, 0], [1, 1, 0]]
TRIPLES = [("a", "eats", "b"), ("b", "eats", "c"), ("b", "fears", "a"), ("c", "fears", "a"), ("c", "fears", "b")]


@pytest.fixture
def read(tmp_path):
    def read(text, reader=cp.read_edges, **options):
        (tmp_path / "data.txt").write_text(text, encoding="utf-8")
        return reader(tmp_path / "data.txt", **options)

    return read


def lines(header, order, separator=","):
    return header + "".join(separator.join(triple[at] for at in order) + "\n" for triple in TRIPLES)


@pytest.mark.parametrize(
    "text",
    [
        lines("", (0, 1, 2), "\t"),
        lines("", (0, 2, 1)),
        lines("subject,predicate,object\n", (0, 1, 2)),
        lines("head;relation;tail\n", (0, 1, 2), ";"),
        lines("tail,relation,head\n", (2, 1, 0)),
        lines("node1,label,node2\n", (0, 1, 2)),
        lines(",head,relation,tail\n", (0, 0, 1, 2)),
        lines("Relation,To,From\n", (1, 2, 0)),
        lines("source,target,relation\n", (0, 2, 1)),
    ],
)
def test_triples_are_read_in_any_layout(read, text):
    relation = read(text)
    assert (relation.names, list(relation.layers)) == (tuple("abc"), ["eats", "fears"])
    assert relation.cube().tolist() == [EATS, FEARS]


def test_frames_and_matrices_give_the_same_relations():
    turned = pd.DataFrame(FEARS, list("abc"), list("abc")).iloc[::-1, [1, 0, 2]]
    for relation in (
        cp.Relation.from_matrix({"eats": pd.DataFrame(EATS, list("abc"), list("abc")), "fears": turned}),
        cp.Relation.from_edges(pd.DataFrame(TRIPLES, columns=["subject", "predicate", "object"])),
    ):
        assert relation.cube().tolist() == [EATS, FEARS] and relation.layer("fears").dense().tolist() == FEARS
        assert repr(relation) == "Relation(3 nodes, 2 relations: 5 present, 7 absent, 0 unknown)"


def test_a_list_whose_values_are_only_1_and_blank_leaves_the_absent_pairs_out(read):
    relation = read("source,target,relation,value\na,b,x,1\nb,a,y,\n")
    assert relation.cube().tolist() == [[[0, 1], [0, 0]], [[0, 0], [-1, 0]]]
    assert read("source,target,relation,value\na,b,x,1\nb,a,y,0\n").cube().min() == -1


@pytest.mark.parametrize(
    "text, options, expected",
    [
        ("source,target,count\na,b,3\nb,a,\n", {}, [[0, 3], [-1, 0]]),
        ("source,target,Weight\na,b,3\nb,a,1\n", {}, [[0, 3], [1, 0]]),
        ("source,target,count\na,b,3\na,b,2\nb,a,0\n", {}, [[0, 5], [0, 0]]),
        ("source,target,value\na,b,4\n", {"counts": True}, [[0, 4], [0, 0]]),
        ("source,target\na,b\na,b\nb,a\n", {"counts": True}, [[0, 2], [1, 0]]),
        ("source,target,count\na,b,3\nb,a,3\n", {"directed": False}, [[0, 3], [3, 0]]),
        ("source,target,count\na,b,3\nb,a,1\n", {"directed": False}, [[0, 4], [4, 0]]),
        ("source,target\na,b\nb,a\n", {"counts": True, "directed": False}, [[0, 2], [2, 0]]),
        (",a,b\na,0,300\nb,,0\n", {"reader": cp.read_matrix, "counts": True}, [[0, 300], [-1, 0]]),
    ],
)
def test_counts_are_kept(read, text, options, expected):
    relation = read(text, **options)
    assert relation.has_counts and relation.dense(counts=True).tolist() == expected


@pytest.mark.parametrize(
    "column, cell, options", [("weight", "0.5", {}), ("weight", "-2", {}), ("weight", "3", {"counts": False})]
)
def test_numbers_that_are_not_read_as_counts_get_a_notice(read, column, cell, options):
    relation = read(f"source,target,{column}\na,b,{cell}\n", **options)
    assert not relation.has_counts and any(f"{column!r}; every row counts as one" in own for own in relation.notices)


@pytest.mark.parametrize(
    "text, options, message",
    [
        ("source,target,count\na,b,2.5\n", {}, "whole number.*2.5"),
        ("source,target,count\na,b,-1\n", {}, "whole number.*-1"),
        ('source,target,count\na,b,"2,000"\nb,a,7\n', {}, "may be in thousands"),
        ("source,target,visits\na,b,2\n", {"counts": True}, "Name it count"),
        ("source,target,relation\na,b,x\nb,a,\n", {}, "no name under 'relation' on line 3"),
        ("source,target,relation,value\na,b,x,1\na,b,y,0\na,b,y,1\n", {}, "both 1 and 0 at line 4 .* and line 3"),
        ("id,one,relation,other\n1,a,x,b\n2,b,y,a\n", {}, "unclear which .* are an edge's ends"),
        (",a,b,Total\na,0,3,3\nb,1,0,1\nTotal,1,3,4\n", {"reader": cp.read_matrix, "counts": True}, "summary"),
        ("a,b,yes\nb,c,no\nc,a,yes\n", {}, "has no header"),
        (",a,b\na,0,3\nb,1,0\n", {"reader": cp.read_matrix}, "counts=True"),
        (",a,b\na,0,3\nb,1,0\n", {"reader": cp.read_matrix, "counts": True, "directed": False}, "3 from 'a' .* but 1"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(read, text, options, message):
    with pytest.raises(cp.InputError, match=message):
        read(text, **options)


@pytest.mark.parametrize(
    "matrices, message",
    [
        ({}, "no matrix"),
        ({"x": EATS, "y": np.eye(4)}, "relation 'y'.*same nodes.* 3"),
        ({"x": EATS, "y": 2 * np.array(EATS)}, "relation 'y'.*counts=True"),
    ],
)
def test_a_fault_in_one_matrix_names_its_relation(matrices, message):
    with pytest.raises(cp.InputError, match=message):
        cp.Relation.from_matrix(matrices)


def test_without_its_counts_a_list_keeps_its_absent_and_unknown_pairs(read):
    relation = read("source,target,count\na,b,3\nb,c,\nc,a,0\n", counts=False)
    assert not relation.has_counts and relation.dense().tolist() == [[0, 1, 0], [0, 0, -1], [0, 0, 0]]


def test_a_graph_s_weights_are_counts_on_request():
    graph = nx.Graph([(0, 1, {"weight": 4}), (1, 2)])
    assert cp.Relation.from_networkx(graph, counts=True).dense(counts=True)[1].tolist() == [4, 0, 1]
    assert any("counts=True" in notice for notice in cp.Relation.from_networkx(graph).notices)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.sampled_from("xy"), st.integers(0, 9)), min_size=1))
def test_a_list_of_counts_is_summed_into_its_cells(rows):
    rows += [(0, 1, "x", 0), (0, 1, "y", 0)]
    relation = cp.Relation.from_edges(
        pd.DataFrame(rows, columns=["source", "target", "relation", "count"]), nodes=range(4)
    )
    expected = {name: np.zeros((4, 4), int) for name in "xy"}
    for source, target, name, count in rows:
        expected[name][source, target] += count * (source != target)
    for name, matrix in expected.items():
        np.testing.assert_array_equal(relation.layer(name).dense(counts=True), matrix)
    np.testing.assert_array_equal(relation.dense(), sum(expected.values()) > 0)
