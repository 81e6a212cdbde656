"""All that a chain of Q1 or Q2 keeps up to date, against a recount after every step."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from operator import itemgetter

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from small_cases import random_relation, random_table

import causal_ppl as cp
from causal_ppl.inference.paper import bitsets, search
from causal_ppl.inference.paper.chain import Snapshot, resume, snapshot, step
from causal_ppl.inference.paper.likelihood import families_of
from causal_ppl.inference.paper.proposals import q1_edges, q2_edges
from causal_ppl.jit.hardware import computing, on_chosen_device
from causal_ppl.jit.xla import chain_keys, fold, kernel, loop, put

THREE = cp.Relation.from_matrix(np.array([[0, 1, np.nan], [0, 0, 0], [0, np.nan, 0]]))
CALLS, STEPS = 20, 50


def prior_of(form, alpha=2.5):
    return cp.BlockPrior(alpha=alpha, beta=(2, 0.7), leak=0, form=form)


@kernel
def recorded(target, families, now, key, *, propose):
    """One call of a search, which also returns the chain after each step."""

    def one_step(number, carry):
        chain = step(target, families, carry[0], fold(key, number), propose)
        return chain, jax.tree.map(lambda rows, row: put(rows, number, row), carry[1], chain)

    chain = resume(target, families, now, now)
    history = jax.tree.map(lambda leaf: jnp.zeros((STEPS, *leaf.shape), leaf.dtype), chain)
    chain, history = loop(STEPS, one_step, (chain, history))
    return snapshot(chain), history


def walk(problem, propose):
    """The chain after each step. As in a search, only a snapshot passes from one call to the next."""
    keys = chain_keys(0, CALLS)
    run = search._Search(problem, propose, 0.5, 1, keys)
    now = Snapshot(np.float64(-np.inf), *run._start(keys[0]))
    for key in keys:
        with computing():
            now, history = jax.device_get(recorded(run.target, run.families, now, key, propose=propose))
        for number in range(STEPS):
            yield jax.tree.map(itemgetter(number), history)


def recount(state, nodes):
    """Check the counts against each node's slot and the skeleton, and return the graph and its classes."""
    room = len(state.slot)
    members = state.slot[:nodes] == np.arange(room)[:, None]
    occupied = np.flatnonzero(members.any(axis=1))
    skeleton = bitsets.unpack(state.skeleton, room)
    links = members.astype(int) @ skeleton[:nodes, :nodes] @ members.T
    assert state.classes == len(occupied)
    assert np.array_equal(np.sort(state.order[: len(occupied)]), occupied)
    assert np.array_equal(state.rank[state.order], np.arange(room))
    assert np.array_equal(state.size, members.sum(axis=1))
    assert np.array_equal(state.members, bitsets.pack(members, room))
    assert np.array_equal(skeleton, skeleton.T) and not skeleton[nodes:].any()
    assert np.array_equal(state.links, np.triu(links)) and not links.diagonal().any()
    classes = state.rank[state.slot[:nodes]]
    return skeleton[:nodes, :nodes] & (classes[:, None] < classes), classes


@pytest.mark.parametrize("form", ["paper", "crp"])
@pytest.mark.parametrize(
    ("propose", "evidence"),
    [
        pytest.param(q1_edges, THREE, id="q1, three nodes"),
        pytest.param(q2_edges, THREE, id="q2, three nodes"),
        pytest.param(q1_edges, random_relation(6, 1), id="q1, six nodes"),
        pytest.param(q2_edges, random_relation(6, 1), id="q2, six nodes"),
        pytest.param(q1_edges, random_table(4, 0, "categorical", interventions=True), id="q1, categorical"),
        pytest.param(q2_edges, random_table(4, 0, "continuous", interventions=True), id="q2, continuous"),
    ],
)
def test_the_running_state_equals_a_recount_after_every_step(propose, evidence, form):
    prior, nodes = prior_of(form), len(evidence.names)
    problem = search._pose("q1", evidence, prior, None, {})
    scores, counts = {}, set()

    @cache
    def family_score(node, parents):
        return problem.bound_score.family_score(node, [other for other in range(nodes) if parents >> other & 1])

    for chain in walk(problem, propose):
        graph, classes = recount(chain.state, nodes)
        if (pair := (graph.tobytes(), classes.tobytes())) not in scores:
            scores[pair] = cp.log_score(evidence, graph, classes, prior=prior)
        assert abs(chain.score - scores[pair]) < 1e-8
        likelihood = 0
        if chain.cache is not None:
            likelihood = sum(family_score(node, int(graph[:, node] @ 2 ** np.arange(nodes))) for node in range(nodes))
            for node, entry in np.argwhere(chain.cache.parents[..., 0] < 2**nodes):
                expected = family_score(node, int(chain.cache.parents[node, entry, 0]))
                assert abs(chain.cache.scores[node, entry] - expected) < 1e-8
        assert abs(chain.state.log_prior + likelihood - scores[pair]) < 1e-8
        counts.add(int(chain.state.classes))
    assert len(counts) > 1 and len(scores) > 4


@pytest.mark.parametrize("prior", [prior_of("paper"), prior_of("crp"), prior_of("paper", 1)], ids=["paper", "crp", "1"])
@pytest.mark.parametrize("method", ["q1", "q2"])
def test_a_long_search_keeps_its_scores_and_its_law(method, prior):
    result = cp.fit(THREE, method, prior=prior, chains=40, iterations=50_000)
    best = result.chain(0)
    assert best.log_score == pytest.approx(cp.log_score(THREE, best.graph(), best.classes, prior=prior))
    assert result.trace.max() == pytest.approx(best.log_score)
    change = result.trace[:, 10_000:].mean(axis=1) - result.trace[:, 100:2000].mean(axis=1)
    assert abs(change.mean()) < 4 * change.std() / np.sqrt(len(change))


@pytest.mark.parametrize(
    ("kind", "score"), [("continuous", cp.BGe(scale=0.03)), ("categorical", cp.BDeu(sample_size=3))]
)
def test_a_familys_score_equals_the_plain_one(kind, score):
    problem, room = search._pose("q1", random_table(70, 0, kind, rows=90, interventions=True), None, score, {}), 96
    masks = (np.random.default_rng(0).random((70, 70)) < np.linspace(0, 1, 70)[:, None] ** 2) & ~np.eye(70, dtype=bool)
    with computing():
        families = jax.device_put(families_of(problem, room))
        scored, scratch = jax.jit(type(families).score), families.scratch()
        for node in reversed(range(70)):
            found, scratch = scored(families, scratch, node, bitsets.pack(masks, room)[node])
            assert float(found) == pytest.approx(
                problem.bound_score.family_score(node, np.flatnonzero(masks[node])), abs=1e-7
            )


def test_a_job_sets_float64_and_the_callers_device_for_each_piece_alone():
    def job():
        for _ in range(2):
            yield jnp.zeros(1).dtype, jax.default_device.value

    with jax.default_device(device := jax.devices()[-1]):
        pieces = on_chosen_device(job())
    assert next(pieces) == (np.float64, device)
    assert (jnp.zeros(1).dtype, jax.default_device.value) == (np.float32, None)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(list, pieces).result() == [(np.float64, device)]
