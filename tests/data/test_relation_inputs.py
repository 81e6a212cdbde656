"""Relations as they are recorded: two sides, no directions, sightings only, weights and traits."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import causal_ppl as cp
from causal_ppl import cli
from causal_ppl.report import page, traits, words

pytestmark = pytest.mark.filterwarnings("ignore::causal_ppl.errors.ConvergenceWarning")
WEB = [[1, 0, -1], [0, 1, 1]]


@pytest.fixture
def write(tmp_path):
    def write(text, name="data.csv"):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return write


def said(relation, text):
    return any(text in notice for notice in relation.notices)


@pytest.mark.parametrize(
    "text, rows, columns",
    [
        ("plant,bee,fly,moth\nrose,1,0,\niris,0,1,1\n", "rose iris", "bee fly moth"),
        (",bee,fly,moth\nrose,1,0,NA\niris,0,1,1\n", "rose iris", "bee fly moth"),
        ("bee,fly,moth\nrose,1,0,NA\niris,0,1,1\n", "rose iris", "bee fly moth"),
        ("bee;fly;moth;plant\n1;0;;rose\n0;1;1;iris\n", "rose iris", "bee fly moth"),
        ("bee,fly,moth\n1,0,\n0,1,1\n", "0 1", "bee fly moth"),
        ("person,1,2,3\n1,1,0,\n2,0,1,1\n", "1 2", "1 2 3"),
        (",0,1,2\n0,1,0,\n1,0,1,1\n", "0 1", "0 1 2"),
        ("1,0,NA\n0,1,1\n", "0 1", "0 1 2"),
        ("rose,1,0,NA\niris,0,1,1\n", "rose iris", "0 1 2"),
        ("2001,2002,2003\n1,0,\n0,1,1\n", "0 1", "2001 2002 2003"),
    ],
)
def test_a_rectangular_matrix_in_each_layout(write, text, rows, columns):
    relation = cp.read_matrix(write(text), bipartite=True)
    assert (relation.sides.rows, relation.sides.columns) == (tuple(rows.split()), tuple(columns.split()))
    assert relation.dense()[:2, 2:].tolist() == WEB
    assert repr(relation) == "Relation(5 nodes, bipartite: 3 present, 2 absent, 1 unknown)"


@pytest.mark.parametrize(
    "text", ["plant,bee,fly,moth\nrose,1,0,0\niris,0,1,1\n", "plant,bee\nrose,1\niris,0\nlily,1\n"]
)
def test_a_rectangle_without_the_option_names_it(write, text):
    for read in (lambda: cp.read_matrix(write(text)), lambda: cp.Relation.from_matrix(np.ones((2, 3)))):
        with pytest.raises(cp.InputError, match="--bipartite"):
            read()


def test_visits_are_counts_and_weights_are_edges_with_a_notice(write):
    for relation in (
        cp.read_matrix(write('"","bee","fly","moth"\n"rose",965,0,NA\n"iris",0,1,2\n'), bipartite=True),
        cp.read_matrix(write("bee;fly;moth;plant\n965;0;;rose\n0;0,5;2;iris\n"), bipartite=True),
        cp.Relation.from_matrix(pd.DataFrame([[965, 0, None], [0, 1, 2]], dtype="Int64"), bipartite=True),
        cp.Relation.from_matrix([[965, 0, None], [0, 0.5, 2]], bipartite=True),
    ):
        assert relation.dense()[:2, 2:].tolist() == WEB
        assert relation.has_counts != bool(said(relation, "holds counts or weights"))
        assert not relation.has_counts or relation.dense(counts=True)[:2, 2:].tolist() == [[965, 0, -1], [0, 1, 2]]
    assert said(cp.read_matrix(write("id,bee\n7,3\n9,0\n"), bipartite=True), "taken as the labels")
    for text, message in [
        (",bee,fly\nrose,3,-1\niris,0,1\n", "this holds .*-1"),
        (",bee,fly,Total\nrose,3,1,4\niris,0,1,1\n", "summary of the others"),
        (",bee,fly\nrose,3,1\niris,0,1\nTotal,3,2\n", "summary of the others"),
        ("plant,family,bee\nrose,Rosaceae,1\niris,Iridaceae,0\n", "describes the rows"),
        ("5,3,1,0\n2,0,0,1\n", "could be labels or counts"),
        ("bee,fly,moth\n12,1,0\n3,0,4\n", "'bee' .* could be labels or counts"),
        ("user,item\n1,5\n1,7\n2,5\n3,9\n", "list of edges"),
    ]:
        with pytest.raises(cp.InputError, match=message):
            cp.read_matrix(write(text), bipartite=True)


def test_counts_without_labels_lose_no_row_or_column(write):
    relation = cp.read_matrix(write("5,3,0,0\n2,0,0,1\n9,1,4,0\n"), bipartite=True)
    assert relation.dense()[:3, 3:].tolist() == [[1, 1, 0, 0], [1, 0, 0, 1], [1, 1, 1, 0]]


def test_totals_and_row_labels_among_the_counts_are_refused():
    visits = pd.DataFrame({"bee": [3, 0, 1, 1], "fly": [1, 2, 0, 1], "moth": [0, 0, 5, 0]})
    for frame, message in [
        (pd.crosstab(pd.Series([*"aab"]), pd.Series([*"xyx"]), margins=True), "column 'All'"),
        (visits.assign(n=visits.sum(axis=1)), "column 'n'"),
        (visits.assign(n=visits.sum(axis=1)).T, "row 'n'"),
        (visits.set_axis(pd.RangeIndex(101, 105, name="site")).reset_index(), "'site', looks like the labels"),
    ]:
        with pytest.raises(cp.InputError, match=message):
            cp.Relation.from_matrix(frame, bipartite=True)
    assert cp.Relation.from_matrix(visits.set_axis([*"abcd"]), bipartite=True).count(1) == 7


def test_a_person_1_is_kept_apart_from_an_event_1(write):
    relation = cp.read_edges(write("person_id,event\n1,1\n1,2\n3,1\n"), bipartite=True)
    assert relation.names == ("1 (person_id)", "3", "1 (event)", "2")
    assert (relation.count(1), relation.count(0)) == (3, 1) and said(relation, "separate nodes")
    result = cp.fit(relation, "degree")
    assert result.edges.to_dict("index") == {"1": {"1": 1, "2": 1}, "3": {"1": 1, "2": 0}}
    assert result.predict([("1", "1"), ("1 (person_id)", "2")]).to_dict() == {("1", "1"): 1, ("1", "2"): 1}


def test_numbered_people_beside_other_columns_are_told_from_row_numbers(write):
    assert cp.read_edges(write("person,event,hours\n1,fair,2\n1,ball,3\n2,fair,1\n"), bipartite=True).count(1) == 3
    with pytest.raises(cp.InputError, match="not plainly pairs"):
        cp.read_edges(write("id,plant,visitor\n1,rose,bee\n2,rose,fly\n3,iris,bee\n"), bipartite=True)


def test_a_list_of_nodes_gives_the_side_of_an_isolated_one(write):
    edges = write("plant,visitor\nrose,bee\niris,bee\n")
    nodes = write(
        "node,side,group\nbee,Visitor,insect\nrose,plant,shrub\nbat,target,NA\niris,plant,herb\n", "nodes.csv"
    )
    relation = cp.read_edges(edges, nodes=nodes, bipartite=True)
    assert relation.names == ("rose", "iris", "bee", "bat")
    assert relation.traits == {"group": ("shrub", "herb", "insect", "")}
    assert cp.read_edges(edges, nodes=write("node\nbee\nrose\niris\n", "n.csv"), bipartite=True).names[2] == "bee"
    for text, message in [
        ("node\nbee\nrose\niris\nbat\n", "which side 'bat' is on"),
        ("node,side\nbee,left\nrose,plant\niris,plant\n", "this one has 'left'"),
        ("node,side\nbee,visitor\nrose,plant\niris,visitor\n", "has 'iris' as a source"),
    ]:
        with pytest.raises(cp.InputError, match=message):
            cp.read_edges(edges, nodes=write(text, "n.csv"), bipartite=True)


def test_edges_in_either_order_follow_the_stated_sides(write):
    edges = write("Source,Target,Type\nrose,bee,Undirected\nfly,rose,Undirected\n")
    nodes = write(",node,side,g,g\n1,rose,source,a,x\n2,bee,target,b,y\n3,fly,target,b,z\n", "nodes.csv")
    relation = cp.read_edges(edges, nodes=nodes, bipartite=True)
    assert relation.present.tolist() == [[0, 1], [0, 2]] and said(relation, "turned round")
    assert relation.traits == {"g": ("a", "b", "b"), "g (column 5)": ("x", "y", "z")}


def test_a_graph_marked_as_bipartite():
    graph = nx.davis_southern_women_graph()
    assert said(cp.Relation.from_networkx(graph), "bipartite=True")
    relation = cp.Relation.from_networkx(graph, bipartite=True)
    assert (relation.count(1), relation.count(0), relation.traits) == (89, 18 * 14 - 89, {})
    graph.add_edge("E1", "E2")
    with pytest.raises(cp.InputError, match="no edge within a side"):
        cp.Relation.from_networkx(graph, bipartite=True)


def test_an_undirected_graph_counts_each_pair_once_unless_told_otherwise():
    graph = nx.karate_club_graph()
    relation, doubled = cp.Relation.from_networkx(graph), cp.Relation.from_networkx(graph, directed=True)
    assert (relation.kind, relation.count(1), relation.count(0)) == ("undirected", 78, 561 - 78)
    assert said(relation, "edge attribute 'weight'") and relation.traits["club"][0] == "Mr. Hi"
    assert doubled.count(1) == 156 and said(doubled, "counted twice")
    np.testing.assert_array_equal(relation.dense(), doubled.dense())
    assert said(cp.Relation.from_edges(graph.edges), "directed=False")
    assert said(cp.Relation.from_matrix(doubled.dense()), "--undirected")
    assert not said(cp.Relation.from_edges(nx.DiGraph(graph.edges).edges), "directed=False")


@pytest.mark.parametrize(
    "types, directed, kind, edges, notice",
    [
        ("Undirected undirected", None, "undirected", 2, "counts once"),
        ("Undirected Undirected", True, "directed", 4, "counted twice"),
        ("Directed Undirected", None, "directed", 3, "counted twice"),
        ("Directed Directed", None, "directed", 2, "'Weight'"),
        ("Directed Directed", False, "undirected", 2, "'Weight'"),
        ("eats eats", None, "directed", 2, "'Type'"),
    ],
)
def test_a_column_named_type(write, types, directed, kind, edges, notice):
    path = write("Source,Target,Type,Id,Weight\na,b,{},0,1.0\nc,b,{},1,2.0\n".format(*types.split()))
    for relation in (
        cp.read_edges(path, directed=directed),
        cp.Relation.from_edges(pd.read_csv(path), directed=directed),
    ):
        assert (relation.kind, relation.count(1)) == (kind, edges) and said(relation, notice)


def test_an_undirected_pair_may_be_given_in_either_order_but_not_both_ways():
    assert cp.Relation.from_edges([("a", "b"), ("b", "a")], directed=False).count(1) == 1
    with pytest.raises(cp.InputError, match="both 1 and 0 at row 0 and row 1"):
        cp.Relation.from_edges([("a", "b", 1), ("b", "a", 0)], directed=False)
    whole = np.array([[0, 1, np.nan], [1, 0, 0], [np.nan, 0, 0]])
    for matrix in (whole, np.triu(whole), np.tril(whole), np.where(np.tri(3), np.nan, whole)):
        assert cp.Relation.from_matrix(matrix, directed=False).dense().tolist() == [[0, 1, -1], [1, 0, 0], [-1, 0, 0]]
    with pytest.raises(cp.InputError, match="1 from 0 to 1 but 0 the other way"):
        cp.Relation.from_matrix([[0, 1, 0], [0, 0, 0], [1, 0, 0]], directed=False)
    assert cp.Relation.from_matrix(whole, directed=None).kind == "directed"
    with pytest.raises(cp.InputError, match="True or False"):
        cp.Relation.from_matrix(whole, directed="no")


def test_a_list_whose_ends_never_meet_suggests_two_sides():
    visits = [(f"plant {i}", f"bee {j}") for i in range(4) for j in range(3)]
    assert said(cp.Relation.from_edges(visits), "--bipartite")
    assert not said(cp.Relation.from_edges([*visits, ("bee 0", "plant 9")]), "--bipartite")


@pytest.mark.parametrize(
    "flag, text", [("--edges", "source,target,value\na,b,1\nb,c,1\n"), ("--matrix", ",a,b,c\na,,1,\nb,,,1\nc,,,\n")]
)
def test_sightings_alone_cannot_teach_a_rate_and_that_comes_first(write, tmp_path, capsys, flag, text):
    command = ["fit", flag, str(write(text)), "--out", str(tmp_path / "out"), "--method", "mcmc", "--iterations", "200"]
    assert cli.main(command) == 0
    assert capsys.readouterr().out.startswith("No pair is known to be absent")
    result = cp.load(tmp_path / "out" / "result.nc")
    assert "--unlisted absent" in result.notices[0] and "--unlisted absent" in words.verdicts(result)[0].text
    assert "good" not in [verdict.level for verdict in words.verdicts(result)]
    assert cli.main([*command, "--unlisted", "absent"]) == 0
    assert "No pair is known" not in capsys.readouterr().out
    with pytest.warns(cp.ModelWarning, match="--unlisted absent"):
        cp.fit(cp.Relation.from_edges([("a", "b", 1)]), "degree")


def test_the_command_writes_a_bipartite_relation_under_its_own_labels(write, tmp_path):
    path, out = write("<b>,$x_1\n1,1\n1,2\n3,1\n"), tmp_path / "out"
    assert cli.main(["fit", "--edges", str(path), "--bipartite", "--iterations", "50", "--out", str(out)]) == 0
    assert pd.read_csv(out / "edges.csv").iloc[:, :3].to_numpy().tolist() == [
        [1, 1, 1],
        [1, 2, 1],
        [3, 1, 1],
        [3, 2, 0],
    ]
    classes = pd.read_csv(out / "classes.csv")
    assert (classes["node"].tolist(), classes["side"].tolist()) == ([1, 3, 1, 2], ["<b>"] * 2 + ["$x_1"] * 2)
    assert nx.read_graphml(out / "graph.graphml").nodes["1 ($x_1)"]["bipartite"] == 1
    assert "<b>" not in (out / "report.html").read_text("utf-8")
    again = ["fit", "--edges", str(path), "--bipartite", "--method", "map", "--classes", str(out / "classes.csv")]
    assert cli.main([*again, "--out", str(tmp_path / "again")]) == 0
    assert pd.read_csv(tmp_path / "again" / "classes.csv")["class"].tolist() == classes["class"].tolist()


@pytest.mark.parametrize("options", [{"bipartite": True}, {"directed": False}])
def test_an_outside_method_may_give_a_pair_either_way_round(options):
    relation = cp.Relation.from_edges([("a", "x", None), ("b", "y", None)], unlisted="absent", **options)

    def answer(edges, kind):
        graph = nx.DiGraph(edges)
        nx.set_edge_attributes(graph, {edge: (at + 1) / 4 for at, edge in enumerate(edges)}, "probability")
        return cp.fit(relation, lambda evidence, seed: cp.Result.from_graph(graph, kind=kind))

    pairs = [("a", "x"), ("b", "y")]
    assert answer([("x", "a"), ("b", "y")], "dag").predict(pairs).tolist() == [1, 1]
    assert answer([("x", "a"), ("y", "b")], "probabilities").predict(pairs).tolist() == [0.25, 0.5]
    if "directed" in options:
        with pytest.raises(cp.InputError, match="two probabilities"):
            answer([("x", "a"), ("a", "x")], "probabilities")


def test_the_command_writes_an_undirected_pair_once(write, tmp_path, capsys):
    path, out = write("source,target\na,b\nc,b\n"), tmp_path / "out"
    assert cli.main(["fit", "--edges", str(path), "--undirected", "--iterations", "50", "--out", str(out)]) == 0
    graph = nx.read_graphml(out / "graph.graphml")
    assert len(pd.read_csv(out / "edges.csv")) == 3 and not graph.is_directed() and graph.number_of_edges() == 2
    assert json.loads((out / "summary.json").read_text())["relation"] == "undirected"
    assert cli.main(["fit", str(path), "--undirected", "--out", str(out)]) == 2
    assert "--undirected does not go with a table" in capsys.readouterr().err


@pytest.mark.parametrize("options", [{"bipartite": True}, {"directed": False}])
def test_plots_show_each_possible_pair_once(options):
    graph = nx.davis_southern_women_graph()
    result = cp.fit(cp.Relation.from_networkx(graph, **options), "map")
    matrix, network, against = (Figure().add_subplot() for _ in range(3))
    assert cp.plot.matrix(result, ax=matrix).images[0].get_array().shape == (
        (18, 14) if "bipartite" in options else (32, 32)
    )
    drawn = [type(part).__name__ for part in cp.plot.graph(result, ax=network).collections]
    assert "Quiver" not in drawn and len(network.collections[drawn.index("LineCollection")].get_segments()) == 89
    legend = cp.plot.comparison(result, graph, ax=against).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["found (89)", "extra (0)", "missed (0)"]


def test_traits_are_shown_against_the_classes():
    nodes = pd.DataFrame(
        {"node": range(8), "kind": [*"aaab", *"ccc", None], "<i>": np.arange(8) / 2, "id": list("stuvwxyz")}
    )
    relation = cp.Relation.from_edges([(i, j) for i in range(4) for j in range(4, 8)], nodes=nodes)
    result = cp.fit(relation, "map")
    kind, size, label = traits.against_classes(result)
    assert kind == ("kind", 7, {0: "a (3); b (1)", 1: "c (3)"}, 6 / 9, 6 / 21)
    assert size.by_class == {0: "0.75 (0 to 1.5)", 1: "2.75 (2 to 3.5)"} and not label.by_class
    text = page.render(result)
    assert "share it 67% of the time, and any two nodes 29%" in text and "<i>" not in text
