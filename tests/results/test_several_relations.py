"""What the result of several relations answers: layer by layer, as a tree, in words, and through the command."""

import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sampler_cases import block, layered
from scipy.cluster import hierarchy
from sklearn.metrics import adjusted_rand_score

import causal_ppl as cp
from causal_ppl.cli import main
from causal_ppl.results.relations import rules, tree


@pytest.fixture(scope="module")
def result():
    return cp.fit(layered(0, (5, 5), 3), "exact", prior=block(leak=0.2))


def test_missing_links_are_the_best_of_all_the_relations(result):
    links = result.missing_links(4)
    unknown = result.edges.to_numpy()[np.vstack(result.relation.cube()) < 0]
    assert list(links) == ["relation", "source", "target", "probability"]
    assert links["probability"].tolist() == sorted(unknown, reverse=True)[:4]
    assert all(result.layer(name).edges.loc[i, j] == chance for name, i, j, chance in links.to_numpy())


def test_the_first_suggestion_gains_what_enumeration_says(result):
    name, source, target, gain = result.suggest(1).iloc[0]
    before, expected = result.edges.to_numpy(), 0
    chance = result.edges.loc[(name, source), target]
    for value, weight in ((1, chance), (0, 1 - chance)):
        cube = np.where(result.relation.cube() < 0, np.nan, result.relation.cube())
        cube[result.layers.index(name), source, target] = value
        after = cp.fit(
            cp.Relation.from_matrix(dict(zip("abc", cube, strict=True))), "exact", prior=block(leak=0.2), draws=1
        )
        expected += weight * ((after.edges.to_numpy() - before) ** 2).sum()
    assert gain == pytest.approx(expected, rel=0.1)
    among = result.suggest(9, among=[(source, target)])
    assert len(among) == (result.relation.cube()[:, source, target] < 0).sum()


def test_triples_are_predicted_in_their_own_relation_and_order(result):
    asked = pd.DataFrame([(0, "c", 1), (2, "a", 3), (4, "c", 0)], columns=["head", "relation", "tail"])
    expected = [result.layer(name).expected([(head, tail)]).item() for head, name, tail in asked.to_numpy()]
    assert result.expected(asked).tolist() == expected and len(result.expected([(0, 1)])) == 3


def test_held_out_counts_say_nothing_of_other_pairs():
    relation = cp.Relation.from_matrix([[0, None, 4], [None, 0, 1], [0, 2, 0]], counts=True)
    fitted = cp.fit(relation, "exact", prior=block(leak=0.3), draws=1)
    assert fitted.log_predictive([(0, 1, 3)]) == pytest.approx(np.log(fitted.edges.loc[0, 1]))


def test_held_out_cells_are_scored_by_relation(result):
    truth = dict(zip("abc", result.relation.cube().clip(0), strict=True))
    chances = 1 - result.edges.to_numpy()[np.vstack(result.relation.cube()) < 0]
    assert result.log_predictive(cp.Relation.from_matrix(truth)) == pytest.approx(np.log(chances).mean())
    assert result.log_predictive({"b": truth["b"]}) == result.layer("b").log_predictive(truth["b"])
    with pytest.raises(cp.InputError, match="does not say which"):
        result.log_predictive(truth["b"])


@pytest.mark.parametrize(
    "question",
    [
        lambda result: result.ancestors,
        lambda result: result.graphs(1),
        lambda result: result.to_arviz(pairs=[(0, 1)]),
        lambda result: cp.plot.matrix(result),
        lambda result: cp.plot.graph(result),
        lambda result: cp.evaluate(result, np.zeros((5, 5))),
        lambda result: result.export("never.dot"),
    ],
)
def test_a_question_about_one_relation_is_never_answered_for_their_union(result, question):
    with pytest.raises(cp.UnavailableError, match=r"result.layer\('a'\)"):
        question(result)


@given(st.integers(0, 1000), st.integers(2, 7))
def test_the_tree_is_ward_s_over_the_nodes(seed, count):
    relation = layered(seed, (14, 14), 2)
    classes = np.random.default_rng(seed).permutation(np.minimum(np.arange(14) // 2, count - 1))
    rates = tree._rates(relation, classes)[:, classes][..., classes]
    expected, found = hierarchy.ward(np.hstack([*rates, *rates.mT])), tree.linkage(relation, classes)
    assert hierarchy.is_valid_linkage(found)
    np.testing.assert_allclose(found[:, 2], expected[-len(found) :, 2])
    assert adjusted_rand_score(tree.cut(found, 2)[classes], hierarchy.fcluster(expected, 2, "maxclust")) == 1


def test_the_tree_of_counts_reads_how_often():
    classes = np.arange(8) % 4
    times = np.where((classes[:, None] - classes) % 2, 20, 200) + classes
    assert tree.cut(tree.linkage(cp.Relation.from_matrix(times, counts=True), classes), 2).tolist() == [0, 1, 0, 1]


def test_the_sides_of_a_bipartite_relation_are_joined_last():
    relation = cp.Relation.from_matrix(np.diag([1, 0, 0]), bipartite=True)
    assert tree.cut(tree.linkage(relation, np.arange(6)), 2).tolist() == [0, 0, 0, 1, 1, 1]


def test_rules_count_the_known_pairs():
    classes = np.arange(12) // 6
    eats = np.where(classes[:, None] < classes, 1.0, 0)
    eats[0, 6], eats[0, 7] = np.nan, 0
    assert rules.strongest(cp.Relation.from_matrix({"eats": eats, "fears": eats.T}), classes, classes, 3) == [
        "'eats' holds from class 0 to class 1 in 34 of 35 known pairs (97%), against 26% of all.",
        "Where 'eats' holds, 'fears' holds the other way in 34 of 34 known pairs (100%), against 26% of all.",
        "'eats' is a hierarchy: 34 of its 34 edges between classes run down the order 0, 1.",
    ]


def test_the_command_writes_every_relation_and_keeps_its_name_as_text(tmp_path, capsys):
    names = ["<b>$x$", "=1+1"]
    rows = [(i, j, names[(i < j) * 1], 1 + i * j % 4) for i in range(8) for j in range(8) if (i + j) % 2]
    pd.DataFrame(rows, columns=["source", "target", "relation", "count"]).to_csv(tmp_path / "e.csv", index=False)
    out = tmp_path / "out"
    assert not main(
        ["fit", "--edges", str(tmp_path / "e.csv"), "--out", str(out), "--chains", "2", "--iterations", "6"]
    )
    assert "in 2 relations, from the counts of 32 observed edges" in capsys.readouterr().out
    edges = pd.read_csv(out / "edges.csv")
    assert set(edges["relation"]) == {"<b>$x$", "'=1+1"} and edges["observed_count"].sum() == sum(
        row[3] for row in rows
    )
    assert sorted(json.loads((out / "summary.json").read_text("utf-8"))["layers"]) == names
    assert {name for *_, name in nx.read_graphml(out / "graph.graphml").edges(data="relation")} == set(names)
    page = (out / "report.html").read_text("utf-8")
    assert "&lt;b&gt;$x$" in page and "<b>$x$" not in page
