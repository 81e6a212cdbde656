"""FGES against two independent searches, the adapters, and the controls."""

import sys
from itertools import combinations, permutations, product

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import causal_ppl as cp
from causal_ppl.graphs import dags
from causal_ppl.model.scores.bdeu.score import bdeu


def colliders(edges):
    pairs = combinations(sorted(edges), 2)
    return {(a, b, c) for (a, c), (b, d) in pairs if c == d and (a, b) not in edges and (b, a) not in edges}


def acyclic(edges):
    return nx.is_directed_acyclic_graph(nx.DiGraph(list(edges)))


def equivalents(edges):
    turned = (frozenset(choice) for choice in product(*((edge, edge[::-1]) for edge in edges)))
    return [other for other in turned if colliders(other) == colliders(edges) and acyclic(other)]


def plain_ges(size, family):
    """GES by its definition: the best graph that is one edge from any member of the present class."""

    def score(edges):
        return sum(family(node, sorted(a for a, b in edges if b == node)) for node in range(size))

    best = frozenset()
    for forward in (True, False):
        while True:
            near = {dag ^ {edge} for dag in equivalents(best) for edge in permutations(range(size), 2)}
            found = max([best, *(g for g in near if (len(g) > len(best)) == forward and acyclic(g))], key=score)
            if found == best:
                break
            best = found
    return frozenset().union(*equivalents(best))


def arcs(result):
    return set(map(tuple, np.argwhere(result.cpdag().to_numpy()).tolist()))


@pytest.mark.parametrize("seed", range(24))
def test_fges_returns_the_cpdag_of_causal_learns_ges(seed):
    table, _ = cp.simulate("erdos_renyi", seed=seed, nodes=6 + seed % 4, rows=300, edges_per_node=1 + seed % 3 / 2)
    penalty = 1 + seed % 2
    assert arcs(cp.fit(table, "fges", penalty=penalty)) == arcs(cp.fit(table, "ges", penalty=penalty))


@pytest.mark.parametrize("seed", range(6))
def test_fges_on_categories_is_ges_by_its_definition(seed):
    table, _ = cp.simulate("erdos_renyi", seed=seed, nodes=5, edges_per_node=1.4, data="categorical", rows=800)
    expected = plain_ges(5, lambda node, parents: bdeu(cp.BDeu().bind(table).statistics, node, parents, 4))
    assert arcs(cp.fit(table, "fges", score=cp.BDeu(sample_size=4))) == expected


@settings(max_examples=25)
@given(st.integers(0, 1000), st.integers(3, 40))
def test_fges_gives_a_true_cpdag_whatever_the_units_and_the_order(seed, rows):
    table, _ = cp.simulate("erdos_renyi", seed=seed, nodes=7, rows=rows)
    frame = pd.DataFrame(table.values, columns=table.names)
    cpdag = cp.fit(frame, "fges").cpdag()
    np.testing.assert_array_equal(dags.to_cpdag(dags.member(cpdag.to_numpy())), cpdag)
    if rows > 8:  # With fewer rows, exact fits tie.
        other = cp.fit((frame * 10.0 ** np.arange(-90, 120, 30)).iloc[:, ::-1], "fges").cpdag()
        np.testing.assert_array_equal(other.iloc[::-1, ::-1], cpdag)


def test_fges_warns_when_it_fits_noise():
    assert "Raise penalty" in cp.fit(cp.simulate("erdos_renyi", nodes=20, rows=6)[0], "fges").notices[0]


def test_a_square_without_a_chord_has_no_member():
    ring = np.roll(np.eye(4, dtype=bool), 1, axis=1)
    assert dags.member(ring) is None and dags.member(ring | ring.T) is None


@pytest.mark.parametrize("method", ["pc", "ges", "fges", "flop"])
def test_a_chain_is_left_undirected(method):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 3)).cumsum(axis=1), columns=list("abc"))
    np.testing.assert_array_equal(cp.fit(frame, method).edges, [[0, 0.5, 0], [0.5, 0, 0.5], [0, 0.5, 0]])


@pytest.mark.parametrize("method", ["pc", "ges", "fges"])
def test_a_categorical_collider_is_found(method):
    a, b, slip = np.random.default_rng(0).random((3, 1500)) < [[0.5], [0.5], [0.1]]
    frame = pd.DataFrame({"c": np.where((a | b) ^ slip, "on", "off"), "a": a, "b": b})
    assert set(cp.fit(frame, method).graph().edges) == {("a", "c"), ("b", "c")}


@pytest.mark.parametrize(
    ("method", "data", "options", "said"),
    [
        ("fges", {"data": "categorical"}, {"penalty": 1}, "penalty"),
        ("ges", {"data": "categorical"}, {"penalty": 1}, "penalty"),
        ("fges", {}, {"score": cp.BDeu()}, "score"),
        ("fges", {}, {"penalty": -1}, "penalty"),
        ("pc", {}, {"alpha": 1}, "alpha"),
        ("flop", {"rows": 5}, {}, "more rows than columns"),
        ("sort_r2", {"rows": 5}, {}, "more rows than columns"),
        ("flop", {"data": "categorical"}, {}, "categorical"),
        ("notears", {"data": "categorical"}, {}, "categorical"),
        ("random", {}, {"edges": 16}, "at most 15"),
    ],
)
def test_refusals_name_their_cause(method, data, options, said):
    with pytest.raises(cp.InputError, match=said):
        cp.fit(cp.simulate("erdos_renyi", nodes=6, **data)[0], method, **options)


@pytest.mark.parametrize(("method", "module"), [("pc", "causallearn"), ("ges", "causallearn"), ("flop", "flopsearch")])
def test_a_missing_extra_gives_the_install_command(method, module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(cp.InputError, match=f"pip install {'flopsearch' if method == 'flop' else 'causal-learn'}$"):
        cp.fit(cp.simulate("erdos_renyi", nodes=4)[0], method)


@settings(max_examples=20)
@given(st.integers(0, 100), st.integers(0, 15))
def test_random_has_the_given_number_of_edges(seed, count):
    graph = cp.fit(cp.simulate("erdos_renyi", nodes=6, rows=9)[0], "random", seed=seed, edges=count).graph()
    assert graph.number_of_edges() == count and nx.is_directed_acyclic_graph(graph)
    relation, _ = cp.simulate("layered", nodes=6, data="relation", hidden=0.5)
    assert cp.fit(relation, "random", seed=seed, edges=count).graph().number_of_edges() == len(relation.present) + count


def test_sorting_by_variance_recovers_rising_variances_with_least_squares_weights():
    values = np.random.default_rng(0).normal(size=(3000, 4)).cumsum(axis=1)[:, ::-1]
    result = cp.fit(cp.Table(values), "sort_variance")
    assert set(result.graph().edges) == {(3, 2), (2, 1), (1, 0)}
    assert result.weights.loc[1, 0] == pytest.approx(np.polyfit(values[:, 1], values[:, 0], 1)[0])


def test_sorting_by_r2_follows_r2_and_not_the_units():
    table, _ = cp.simulate("erdos_renyi", nodes=6, seed=1, scale="standardised")
    left = [np.linalg.lstsq(np.delete(table.values, j, 1), table.values[:, j])[1][0] for j in range(6)]
    edges = np.argwhere(cp.fit(cp.Table(table.values * np.arange(1, 7)), "sort_r2").edges)
    assert len(edges) > 3 and all(left[i] > left[j] for i, j in edges)


def test_the_seed_and_not_rounding_breaks_ties_in_variance():
    table, _ = cp.simulate("erdos_renyi", nodes=6, scale="standardised")
    results = [cp.fit(table, "sort_variance", seed=seed) for seed in range(4)]
    assert len({frozenset(result.graph().edges) for result in results}) > 1 and "tie" in results[0].notices[0]


def test_the_degree_product_by_hand():
    result = cp.fit(cp.Relation.from_matrix([[0, 1, np.nan], [0, 0, 1], [0, 0, 0]]), "degree")
    rate = 3 / 7  # two of five known pairs, and one more of each value
    assert result.edges.loc[0, 2] == pytest.approx(1 - np.exp(-(((1 + rate) / 2) ** 2) / rate))
