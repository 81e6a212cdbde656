"""Each move of the tuned sampler alone, and the counts that the moves keep against a recount.

One move cannot reach every state. So many copies start from independent exact draws, and after it has been made again
and again they must still be exact draws. Tolerances are 4.5 standard errors of such draws.
"""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sampler_cases import BGE, GENERAL, RELATIONS, TABLES, bipartite, block, random_relation, random_table, undirected
from scipy.special import betaln, gammaln, softmax

import causal_ppl as cp
from causal_ppl.inference.mcmc.initialisation.warm_up import new_chain, under_own_prior
from causal_ppl.inference.mcmc.kernel.state import MOVES, Temperature
from causal_ppl.inference.mcmc.run.setup import Setup
from causal_ppl.inference.mcmc.run.surrogate import first_guide
from causal_ppl.inference.mcmc.run.sweeper import Sweeper
from causal_ppl.inference.reference.exact import enumerate_states
from causal_ppl.model import joint, priors
from causal_ppl.model.problem import Problem
from causal_ppl.model.scores.bge.kernel import SCALE_BOUNDS
from causal_ppl.model.scores.bge.score import bge
from causal_ppl.model.scores.enumeration import family_scores
from causal_ppl.results.draws import Draws

BATCHES, COPIES, REPEATS = 8, 1000, 12
# No edge is sure, so whole graphs reach all the likely ones even where few parents are candidates.
WEAK = cp.Table(np.random.default_rng(0).normal(size=(8, 4)))
# Its blocks are nearly full or nearly empty, so an edge's odds are far from those of one common rate.
FULL_BLOCKS = random_table(0, 5, "continuous", rows=4), {"prior": block(alpha=2, beta=(0.1, 0.02)), **BGE}
ALONE = {
    "node_class": ["strict", "leak", "paper", "unordered", "integer classes", "undirected", "bipartite", "layers"],
    "split_merge": [
        "strict",
        "leak",
        "unordered",
        "text classes",
        "undirected",
        "bipartite",
        "layers",
        "table: continuous",
    ],
    "class_order": ["leak", "layers", "integer classes", "per-pair beta", "table: knowledge"],
    "parents": ["table: continuous", "table: sparse", "table: per-pair beta"],
    "parent_swap": ["table: knowledge", "table: sparse"],
    "reinsertion": ["table: knowledge", "table: sparse", "table: integer classes", "table: interventions"],
    "jump": ["table: continuous", "table: knowledge", "table: sparse", "table: integer classes", "table: categorical"],
    "triangles": ["table: continuous", "table: sparse", "table: knowledge", "table: categorical", "table: full blocks"],
    "reversal": ["table: knowledge", "table: sparse", "table: integer classes", "table: per-pair beta"],
}


def posed(evidence, options):
    return Problem.pose(evidence, search=False, **{"prior": None} | options)


def first_chain(problem, seed=0):
    return under_own_prior(problem, new_chain(problem, np.random.SeedSequence(seed)), 40)


def after_move(move, problem, temperature, seed, repeats=REPEATS, **starts):
    """The copies stand on the rungs of one ladder of equal temperatures, where a swap only shuffles them."""
    sweeper, chain = Sweeper(Setup(problem, maximise=False)), first_chain(problem, seed).with_rungs(COPIES)
    schedule = repeats * (np.array(MOVES) == move)
    chain = sweeper.sweep(replace(chain, **starts), 1, [temperature] * COPIES, range(0), sweeper.prior, schedule)[0]
    assert chain.acceptance[:, 0].sum() == chain.acceptance[MOVES.index(move), 0]
    return chain


def tempered_weights(problem, states, temperature):
    table, edges, seating = 0, 0, 0
    if states.graphs is not None:
        nodes = np.arange(states.classes.shape[1])
        table = family_scores(problem.bound_score, len(problem.start))[nodes, (1 << nodes) @ states.graphs].sum(axis=1)
        edges = states.graphs.sum(axis=(1, 2))
    if isinstance(problem.prior, cp.BlockPrior):
        sizes = (states.classes[..., None] == np.arange(states.classes.shape[1])).sum(axis=1)
        seating = joint.log_classes(sizes, problem.prior)
    rest = states.log_joint - table - seating
    return softmax(seating + temperature.edges * rest + temperature.table * table - temperature.edge_penalty * edges)


def unevenness(classes, graphs):
    """Edges times gaps, averaged over the blocks. A move that ignored the blocks' own rates would raise it."""
    members = np.eye(classes.shape[1], dtype=np.float32)[classes]
    return ((members.mT @ graphs @ members) * (members.mT @ ~graphs @ members)).mean(axis=(1, 2))


def features(problem, classes, graphs):
    ordered = getattr(problem.prior, "ordered", True)
    pairs = classes[:, :, None] < classes[:, None] if ordered else classes[:, :, None] == classes[:, None]
    parts = [pairs, classes.max(axis=1)[:, None] == np.arange(classes.shape[1]), classes.max(axis=1)]
    parts += [] if graphs is None else [graphs, graphs.sum(axis=(1, 2)), unevenness(classes, graphs)]
    return np.hstack([part.reshape(len(classes), -1) for part in parts]).astype(np.float32)


def assert_same_mean(drawn, values, weights):
    mean = weights @ values
    errors = np.sqrt(np.maximum(weights @ values**2 - mean**2, 0) / len(drawn))
    np.testing.assert_array_less(np.abs(drawn.mean(axis=0) - mean), 4.5 * errors + 3 / len(drawn))


@pytest.mark.parametrize(
    "move, case, hot",
    [(move, case, i == 1) for move, cases in ALONE.items() for i, case in enumerate([cases[0], *cases])],
)
@pytest.mark.slow
def test_a_move_alone_keeps_the_enumerated_posterior(move, case, hot):
    tables = {f"table: {name}": own for name, own in (TABLES | {"full blocks": FULL_BLOCKS}).items()}
    problem = posed(*(RELATIONS | GENERAL | tables)[case])
    temperature = Temperature()
    if hot:
        temperature = (
            Temperature(edges=0.6) if problem.score is None else Temperature(edges=1.4, table=0.6, edge_penalty=0.3)
        )
    states, rng = enumerate_states(problem), np.random.default_rng(0)
    weights, before, after = tempered_weights(problem, states, temperature), [], []
    for seed in range(BATCHES):
        drawn = rng.choice(len(weights), COPIES, p=weights)
        starts = {"classes": states.classes[drawn].astype(np.int64)}
        if states.graphs is not None:
            starts["parents"] = np.ascontiguousarray(states.graphs[drawn].mT)
        elif not problem.prior.ordered:
            starts["classes"] = np.array([rng.permutation(z.max() + 1)[z] for z in starts["classes"]])
        chain = after_move(move, problem, temperature, seed, **starts)
        before.append(features(problem, starts["classes"], None if states.graphs is None else states.graphs[drawn]))
        after.append(features(problem, chain.classes, None if states.graphs is None else chain.parents.mT))
    assert not np.array_equal(np.sum(before, axis=(0, 1)), np.sum(after, axis=(0, 1)))
    assert_same_mean(np.concatenate(after), features(problem, states.classes, states.graphs), weights)


@pytest.mark.parametrize(
    "case, candidates, temperature, alone",
    [
        (TABLES["continuous"], 4, Temperature(edges=1.2, table=1.3, edge_penalty=0.3), True),
        (TABLES["knowledge"], 4, Temperature(), True),
        (TABLES["sparse"], 4, Temperature(), True),
        (TABLES["categorical interventions"], 1, Temperature(), True),
        ((WEAK, {"prior": block(), **BGE}), 1, Temperature(edges=1.2, table=0.8, edge_penalty=0.3), True),
        ((WEAK, {"prior": block(), **BGE, "required": [(2, 0)], "forbidden": [(1, 0)]}), 2, Temperature(), True),
        (TABLES["continuous"], 1, Temperature(), False),
    ],
)
def test_whole_graphs_give_the_enumerated_posterior(case, candidates, temperature, alone):
    """One long chain, whose errors are from the means of 40 stretches.

    Alone they reach every state, unless a strong edge lies outside the candidates.
    """
    problem = posed(*case)
    guide = first_guide(problem)
    guide = guide._replace(candidates=[listed[:candidates] for listed in guide.candidates])
    sweeper = Sweeper(Setup(problem, maximise=False).guided(guide, np.zeros(0)))
    schedule = np.isin(MOVES, ("whole_graph", "partitions")).astype(np.int64) if alone else sweeper.schedule
    chain = sweeper.sweep(first_chain(problem), 81_000, [temperature], range(1001, 81_001), sweeper.prior, schedule)[0]
    states = enumerate_states(problem)
    classes = chain.draws.get("classes", np.zeros((80_000, len(problem.start)), int))
    drawn = features(problem, classes, Draws.unpacked(chain.draws["graphs"]))
    exact = tempered_weights(problem, states, temperature) @ features(
        problem, states.classes * ("classes" in chain.draws), states.graphs
    )
    means = drawn.reshape(40, -1, drawn.shape[1]).mean(axis=1)
    errors = means.std(axis=0, ddof=1) / np.sqrt(40)
    assert errors.max() < 0.05
    np.testing.assert_array_less(np.abs(means.mean(axis=0) - exact), 5 * errors + 1e-3)


@pytest.mark.parametrize("inverse_temperature", [1, 0.5])
def test_the_hyperparameters_alone_match_quadrature(inverse_temperature):
    problem, classes = posed(random_relation(3, 9, cyclic=True, hidden=0.2), {}), np.arange(9) % 4
    start = {"classes": np.tile(classes, (COPIES, 1))}
    chains = [
        after_move("hyperparameters", problem, Temperature(edges=inverse_temperature), seed, 60, **start)
        for seed in range(4)
    ]
    drawn = np.log(np.concatenate([chain.hyper for chain in chains]))

    logs, forward = np.linspace(-12, 14, 521), ~np.tri(4, dtype=bool)
    x, (present, absent) = np.exp(logs), problem.relation.block_counts(classes)
    alpha = 4 * logs + gammaln(x) - gammaln(x + 9) - x + logs
    b1, b2 = x[:, None, None], x[:, None]
    shapes = inverse_temperature * (betaln(b1 + present[forward], b2 + absent[forward]) - betaln(b1, b2)).sum(axis=-1)
    shapes += (logs - x)[:, None] + logs - 2 * np.log(priors.B2_MEDIAN + x)
    leak = (1 + inverse_temperature * present[~forward].sum()) * logs[x < 1] + (
        98 + inverse_temperature * absent[~forward].sum()
    ) * np.log1p(-x[x < 1])
    weights = softmax(alpha), softmax(shapes).sum(axis=1), softmax(shapes).sum(axis=0), softmax(leak)
    for column, weight in zip(drawn.T, weights, strict=True):
        assert_same_mean(column[:, None], logs[: len(weight), None], weight)


@pytest.mark.parametrize("inverse_temperature", [1, 0.3])
def test_the_scale_alone_matches_quadrature(inverse_temperature):
    problem, parents = posed(random_table(1, 5, "continuous"), {}), np.tri(5, k=-1, dtype=bool)
    start = {"classes": np.tile(np.arange(5), (COPIES, 1)), "parents": np.tile(parents, (COPIES, 1, 1))}
    chains = [
        after_move("unknowns", problem, Temperature(table=inverse_temperature), seed, 30, **start) for seed in range(4)
    ]
    ends = np.linspace(*np.log(SCALE_BOUNDS), 601)
    logs = (ends[1:] + ends[:-1]) / 2
    fit = [
        sum(bge(problem.bound_score.statistics, node, np.arange(node), scale) for node in range(5))
        for scale in np.exp(logs)
    ]
    drawn = np.log(np.concatenate([chain.unknowns for chain in chains]))
    assert_same_mean(drawn, logs[:, None], softmax(inverse_temperature * np.array(fit)))


def test_every_move_has_a_test_of_its_own():
    """Those of hidden causes are in test_hidden_sampler.py."""
    assert {
        *ALONE,
        "whole_graph",
        "partitions",
        "hyperparameters",
        "unknowns",
        "hidden_pair",
        "hidden_children",
    } == set(MOVES)


def assert_recount(problem, sweeps, seed):
    sweeper, chain = Sweeper(Setup(problem, maximise=False)), first_chain(problem, seed).with_rungs(2)
    ladder = [Temperature(), Temperature(edges=0.5) if problem.score is None else Temperature(table=0.5)]
    schedule, sweeper.revisits = sweeper.schedule + (np.array(MOVES) == "triangles"), [1, 0] * (seed % 2)
    chain, kept = sweeper.sweep(chain, sweeps, ladder, range(sweeps, sweeps + 1), sweeper.prior, schedule)
    for index in range(2):
        classes, sizes, labels, totals, counts = (
            getattr(kept.blocks, name)[index] for name in ("classes", "sizes", "labels", "totals", "counts")
        )
        relation, count = problem.evidence, classes.max() + 1
        if problem.score is not None:
            parents, unknowns = kept.graph.parents[index], kept.graph.unknowns[index]
            relation = cp.Relation.from_matrix(parents.T)
            assert (classes[:, None] < classes)[parents.T].all()
            score = problem.bound_score.at(unknowns)
            for node, other in enumerate(np.roll(np.arange(len(classes)), 1)):
                held = set(np.flatnonzero(parents[node]))
                now, more, fewer = (
                    score.family_score(node, sorted(chosen)) for chosen in (held, held | {other}, held - {other})
                )
                assert kept.graph.scores[index, node] == pytest.approx(now)
                assert kept.graph.gains[index, node, other] == pytest.approx(more - fewer, abs=1e-6)
        assert totals.tolist() == [count, len(relation.present) * (1 + (relation.kind != "directed"))]
        assert sizes[:count].all() and (sizes == np.bincount(classes, minlength=len(sizes))).all()
        assert (labels[classes] == problem.knowledge.known)[problem.knowledge.known >= 0].all()
        assert (labels >= 0).sum() == len(problem.knowledge.labels)
        if isinstance(problem.prior, cp.BlockPrior):
            members, seen = np.eye(count, dtype=int)[classes], relation.dense()
            plain = np.array([members.T @ ((seen == value) & relation.counted()) @ members for value in (0, 1, -1)])
            plain = plain if relation.kind == "directed" else plain + plain.mT
            np.testing.assert_array_equal(counts[:count, :count], np.dstack(plain))
            assert (kept.blocks.sides[index][classes] == relation.side).all()
            assert not counts[count:].any() and not counts[:, count:].any()
    return chain


@settings(max_examples=55)
@given(
    st.integers(0, 1000),
    st.integers(2, 14),
    st.sampled_from(["relation", "unordered", "undirected", "bipartite", "continuous", "categorical", "sparse"]),
    st.sampled_from([{}, {0: "a"}, {0: 1, 1: 0}]),
)
def test_what_is_kept_up_to_date_equals_a_recount(seed, size, kind, classes):
    if kind in ("relation", "unordered"):
        evidence = random_relation(seed, size, cyclic=True, hidden=seed % 10 / 10)
    elif kind == "undirected":
        evidence = undirected(seed, size, seed % 10 / 10)
    elif kind == "bipartite":
        evidence = bipartite(seed, size, 1 + seed % 7, seed % 10 / 10)
        classes = {evidence.names[at]: label for at, label in classes.items()}
    else:
        evidence = random_table(seed, size, kind, intervene=seed % 2 == 1)
    options = {"prior": cp.BlockPrior(ordered=kind != "unordered"), "classes": classes}
    assert_recount(posed(evidence, {"prior": cp.SparsePrior()} if kind == "sparse" else options), 100, seed)


@pytest.mark.parametrize("evidence", [random_relation(0, 12, True, hidden=0), random_table(0, 7, "continuous")])
def test_after_a_long_slice_the_recorded_log_joint_is_the_plain_score(evidence):
    is_table = isinstance(evidence, cp.Table)
    scoring = {"prior": block(), "score": cp.BGe(scale=0.3)} if is_table else {"prior": block(leak=0.1)}
    chain = assert_recount(posed(evidence, scoring), 20_000, 0)
    graph = chain.parents[0].T if is_table else evidence.dense()
    assert chain.draws["log_joint"] == pytest.approx([cp.log_score(evidence, graph, chain.classes[0], **scoring)])
