"""The tuned sampler and the search built on it, against enumeration.

With 4 x 4,000 draws that are nearly independent, a probability's Monte Carlo error is at most 0.004, so the
tolerance is five standard errors.
"""

import itertools

import numpy as np
import pytest
from sampler_cases import RELATIONS, TABLES, block, random_relation

import causal_ppl as cp
from causal_ppl.inference.mcmc.run import budget, revisits, surrogate
from causal_ppl.model import joint
from causal_ppl.results.draws import Draws, pack

TOLERANCE = 0.02
LONG = {"draws": 4000, "iterations": 12_000}


def assert_close(evidence, **options):
    exact, found = cp.fit(evidence, "exact", draws=10, **options), cp.fit(evidence, **LONG, **options)
    assert found.converged
    np.testing.assert_allclose(found.edges, exact.edges, atol=TOLERANCE)
    if not isinstance(options["prior"], cp.SparsePrior):
        np.testing.assert_allclose(found.same_class, exact.same_class, atol=TOLERANCE)
    if isinstance(evidence, cp.Table):
        np.testing.assert_allclose(found.ancestors, exact.ancestors, atol=TOLERANCE)


@pytest.mark.parametrize("case", RELATIONS)
def test_a_relation_matches_enumeration(case):
    assert_close(RELATIONS[case][0], **RELATIONS[case][1])


@pytest.mark.parametrize("case", TABLES)
def test_a_table_matches_enumeration(case):
    assert_close(TABLES[case][0], **TABLES[case][1])


@pytest.mark.parametrize(
    "case", ["continuous", "sparse", "knowledge", "categorical", "mixed, all else", "flexible", "adapted"]
)
def test_the_moves_of_a_large_table_match_enumeration(case, monkeypatch):
    """Whole graphs are proposed for small tables only, and mix so well that they would hide the other moves' faults."""
    monkeypatch.setattr(surrogate, "MOST_COLUMNS", 0)
    assert_close(TABLES[case][0], **TABLES[case][1])


@pytest.mark.parametrize("case", ["many rows", "knowledge"])
def test_the_moves_of_a_wide_table_match_enumeration(case, monkeypatch):
    monkeypatch.setattr(surrogate, "MOST_COLUMNS", 0)
    monkeypatch.setattr(budget, "WIDE", 0)
    assert_close(TABLES[case][0], **TABLES[case][1])


def test_turns_go_to_the_nodes_whose_edges_mix_slowly():
    graphs = np.zeros((4, 90, 40, 40), bool)
    graphs[:, ::2, 0, 1] = graphs[:, 1::2, 1, 0] = True
    graphs[:2, :, 5, 9] = graphs[:, :, 20, 21] = True
    draws = Draws({"n_edges": graphs.sum(axis=(2, 3))}, None, pack(graphs))
    assert revisits.revisits(draws, ()) == [5, 9] * 4
    assert sorted(revisits.revisits(draws, [9, 9, 20])) == [5] * 2 + [9] * 6
    assert revisits.revisits(draws.select(slice(0, 2)), [9]) == []


@pytest.mark.parametrize("evidence, options", [RELATIONS["leak"], RELATIONS["unordered"], TABLES["integer classes"]])
def test_a_tempered_run_matches_enumeration(evidence, options, monkeypatch):
    monkeypatch.setitem(LONG, "temperatures", 3)
    assert_close(evidence, **options)


def ordered_partitions(size):
    labels = np.array(list(itertools.product(range(size), repeat=size)))
    return [z for z in labels if len(set(z)) == z.max() + 1]


@pytest.mark.parametrize(
    "seed, prior",
    list(
        enumerate([None, None, block(), block(leak=0.05), block(leak=0.6), block(ordered=False), block(beta=(3, 0.2))])
    ),
)
def test_map_finds_the_best_of_every_graph_and_partition(seed, prior):
    relation = random_relation(seed, 4, cyclic=seed in (3, 4, 5), hidden=0.3)
    seen = relation.dense()
    unknown = np.argwhere(seen < 0)
    best = -np.inf
    for values in itertools.product((0, 1), repeat=len(unknown)):
        seen[tuple(unknown.T)] = values
        best = max(best, *(cp.log_score(relation, seen, z, prior=prior) for z in ordered_partitions(4)))
    found = cp.fit(relation, "map", prior=prior)
    assert found.log_score == pytest.approx(best)
    assert cp.log_score(relation, found.graph(), found.classes, prior=prior) == pytest.approx(best)


@pytest.mark.parametrize("size, seed, leak", [(5, 10, 0), (5, 11, 0.1), (6, 12, 0), (6, 13, 0), (6, 14, 0.1)])
@pytest.mark.slow
def test_map_finds_the_best_pair_of_up_to_six_nodes(size, seed, leak):
    relation, prior = random_relation(seed, size, cyclic=leak > 0, hidden=0.2), block(leak=leak)
    seen, classes = relation.dense(), np.array(ordered_partitions(size))
    members = np.eye(size)[classes]
    unknown, best = tuple(np.nonzero(seen < 0)), -np.inf
    for values in itertools.product((0, 1), repeat=len(unknown[0])):
        seen[unknown] = values
        counts = (members.mT @ marked @ members for marked in (seen, 1 - seen - np.eye(size)))
        scores = joint.log_classes(members.sum(1), prior) + joint.log_blocks(*counts, np.array(prior.beta), prior)
        best = max(best, scores.max())
    assert cp.fit(relation, "map", prior=prior).log_score == pytest.approx(best)


@pytest.mark.parametrize(
    "case", ["continuous", "knowledge", "sparse", "text classes", "categorical interventions", "mixed", "flexible"]
)
def test_map_on_a_table_beats_every_exact_draw(case):
    table, options = TABLES[case]
    found, draws = cp.fit(table, "map", **options), cp.fit(table, "exact", **options).draws
    scoring = {key: options[key] for key in ("prior", "score") if key in options}
    classes = None if case == "sparse" else found.classes
    assert found.log_score == pytest.approx(cp.log_score(table, found.graph(), classes, **scoring))
    assert found.log_score >= draws.scalars["log_joint"].max() - 1e-6


@pytest.mark.filterwarnings("ignore::causal_ppl.errors.ConvergenceWarning")
def test_classes_outgrow_their_room():
    """A transitive tournament in the strict model needs a class for each node; the prior adds more to the rest."""
    matrix = np.full((80, 80), np.nan)
    matrix[:58, :58] = np.triu(np.ones((58, 58)), 1)
    result = cp.fit(cp.Relation.from_matrix(matrix), prior=block(alpha=1e5), chains=1, iterations=20)
    assert result.to_arviz().posterior["n_classes"].min() > 75
    assert list(result.classes[:58]) == sorted(set(result.classes[:58]))


def test_a_node_may_have_every_other_as_a_parent():
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(500, 7))
    table = cp.Table(np.column_stack([causes, causes.sum(axis=1) + rng.normal(size=500)]))
    assert cp.fit(table).graph().in_degree(7) == 7
