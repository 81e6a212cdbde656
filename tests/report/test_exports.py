"""The summary graph as other programs read it."""

import itertools
import re
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import pygraphviz
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pgmpy.models import LinearGaussianBayesianNetwork

import causal_ppl as cp

NAMES = ["mass (g)", 'say "hi"', "it's <b>&amp;</b>", r"$\alpha$", "猫 λ", "x -> y", "{a;b}", "5", "# c // d", "<i>"]
_QUOTED = r'"((?:\\"|[^"\x00-\x1f])*+)"'  # dagitty's grammar: a backslash is text, unless a quote follows


def star(names):
    """Every edge of a collider is identified."""
    return cp.Result.from_graph(nx.DiGraph((name, names[-1]) for name in names[:-1]))


def read_dagitty(path):
    kind, *lines, end = path.read_text("utf-8").split("\n")[:-1]
    found = [re.fullmatch(rf"  {_QUOTED}(?: (->|--) {_QUOTED})?", line).groups() for line in lines]
    found = [tuple(word.replace('\\"', '"') for word in words if word) for words in found]
    assert end == "}"
    return kind, {words[0] for words in found if len(words) == 1}, {words for words in found if len(words) == 3}


def shown_by_graphviz(path):
    graph = pygraphviz.AGraph(string=path.read_text("utf-8"))
    graph.layout("dot")
    return graph, graph.draw(format="svg").decode()


def test_names_survive_every_export(tmp_path):
    result = star(NAMES)
    edges = set(result.graph().edges)
    for suffix in ("dagitty", "dot", "graphml"):
        result.export(tmp_path / f"graph.{suffix}")
    assert read_dagitty(tmp_path / "graph.dagitty") == ("dag {", set(NAMES), {(a, "->", b) for a, b in edges})
    assert set(nx.read_graphml(tmp_path / "graph.graphml").edges) == edges
    graph, picture = shown_by_graphviz(tmp_path / "graph.dot")
    assert set(graph.edges()) == edges
    assert {text.text for text in ElementTree.fromstring(picture).findall(".//{*}text")} == set(NAMES)


@settings(max_examples=40)
@given(st.lists(st.text("ab\\\"'<>&;{}[]=,-é ", max_size=5).map("x{}x".format), min_size=3, max_size=5, unique=True))
def test_any_names_come_back_from_dagitty_and_stay_apart_in_dot(tmp_path_factory, names):
    folder, result = tmp_path_factory.mktemp("export"), star(names)
    result.export(folder / "a.dagitty")
    result.export(folder / "a.dot")
    assert read_dagitty(folder / "a.dagitty")[1] == set(names)
    graph = pygraphviz.AGraph(string=(folder / "a.dot").read_text("utf-8"))
    assert (len(graph), graph.number_of_edges()) == (len(names), len(names) - 1)


def test_a_direction_that_is_not_identified_is_not_handed_on_as_known(tmp_path):
    a, b, c, d = np.random.default_rng(0).normal(size=(4, 300))
    frame, prior = pd.DataFrame({"a": a, "b": b - a, "c": c, "d": d}), cp.SparsePrior(beta=(1, 5))
    for name, tiers in (("open", None), ("known", [["a"], ["b"]])):
        result = cp.fit(frame, "exact", prior=prior, score=cp.BGe(scale=0.5), tiers=tiers, draws=10)
        result.export(tmp_path / f"{name}.dagitty")
        result.export(tmp_path / f"{name}.DOT")
    kind, nodes, [edge] = read_dagitty(tmp_path / "open.dagitty")
    assert (kind, nodes, set(edge)) == ("pdag {", set("abcd"), {"a", "--", "b"})
    assert read_dagitty(tmp_path / "known.dagitty") == ("dag {", set("abcd"), {("a", "->", "b")})
    graphs = [shown_by_graphviz(tmp_path / f"{name}.DOT")[0] for name in ("open", "known")]  # Edges die with these.
    [open_], [known] = (graph.edges() for graph in graphs)
    assert (open_.attr["dir"], open_.attr["linked"], open_.attr["sign"]) == ("none", "1.0000", "-1")
    assert not known.attr["dir"] and known.attr["rests_on"] == "knowledge"


def test_an_undirected_relation_has_each_edge_once(tmp_path):
    result = cp.fit(cp.Relation.from_networkx(nx.path_graph("abc")), "degree")
    result.export(tmp_path / "a.dot")
    result.export(tmp_path / "a.dagitty")
    graph = shown_by_graphviz(tmp_path / "a.dot")[0]
    assert not graph.is_directed() and graph.edges() == [("a", "b"), ("b", "c")]
    assert read_dagitty(tmp_path / "a.dagitty")[2] == {("a", "--", "b"), ("b", "--", "c")}


@pytest.mark.parametrize(
    ("name", "file", "message"),
    [
        ("a", "graph.png", "ends in one of"),
        ("a", "nowhere/graph.dot", "Cannot write"),
        ("a\x00", "graph.dot", "control characters"),
        *((name, "graph.dagitty", "dagitty cannot read") for name in ("two\nlines", "end\\", "graph", "node")),
    ],
)
def test_what_cannot_be_written_is_refused_and_leaves_no_file(tmp_path, name, file, message):
    with pytest.raises(cp.InputError, match=message):
        star([name, "b", "c"]).export(tmp_path / file)
    assert not list(tmp_path.iterdir())


def colliders(arrows, skeleton):
    return {(a, b, c) for a, b in arrows for c, other in arrows if other == b and a < c and c not in skeleton[a]}


def meant_by_dagitty(lines):
    """The DAGs that keep the arrows, and in which no `--` makes a collider."""
    arrows = {(a, b) for a, mark, b in lines if mark == "->"}
    open_ = [(a, b) for a, mark, b in lines if mark == "--"]
    skeleton = nx.Graph([*arrows, *open_])
    for ways in itertools.product((1, -1), repeat=len(open_)):
        dag = arrows | {pair[::way] for pair, way in zip(open_, ways, strict=True)}
        if nx.is_directed_acyclic_graph(nx.DiGraph(dag)) and colliders(dag, skeleton) == colliders(arrows, skeleton):
            yield dag


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(6))
def test_dagitty_s_rules_direct_no_edge_that_we_leave_open(tmp_path, seed):
    result = cp.fit(cp.simulate("erdos_renyi", nodes=6, rows=150, seed=seed)[0], chains=2, iterations=1000)
    result.export(tmp_path / "a.dagitty")
    lines = read_dagitty(tmp_path / "a.dagitty")[2]
    members = list(meant_by_dagitty(lines))
    assert set(result.graph().edges) in members
    assert all({(a, b), (b, a)} <= set().union(*members) for a, mark, b in lines if mark == "--")


def test_a_direction_that_dagitty_cannot_leave_open_warns_at_the_user_s_line(tmp_path):
    collider = np.array([[0, 0, 1], [0, 0, 0.6], [0, 0.4, 0]])
    with pytest.warns(cp.ModelWarning, match="not identified: 1 -> 2") as raised:
        cp.Result.from_graph(collider, kind="probabilities").export(tmp_path / "a.dagitty")
    assert [each.filename for each in raised] == [__file__]


def test_pgmpy_takes_the_dag_where_directions_are_open():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)).cumsum(axis=1), columns=list("abc"))
    result = cp.fit(frame, "fges")
    assert not nx.is_directed_acyclic_graph(result.graph())
    network = LinearGaussianBayesianNetwork(result.dag().edges)
    network.fit(frame)
    assert len(network.get_cpds()) == 3 and len(network.edges) == 2 and max(dict(network.in_degree).values()) == 1
