"""All that a chain of Q1 or Q2 keeps up to date, against a recount after every step."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from small_cases import random_relation, random_table

import causal_ppl as cp
from causal_ppl.inference import bitsets, paper_kernels, paper_search
from causal_ppl.inference.compiled import chain_keys, fold, kernel, loop, put
from causal_ppl.inference.paper_kernels import Chain, Fit, Snapshot, q1_edges, q2_edges
from causal_ppl.inference.paper_state import build, ranks
from causal_ppl.model.hardware import computing

THREE = cp.Relation.from_matrix(np.array([[0, 1, np.nan], [0, 0, 0], [0, np.nan, 0]]))
CALLS, STEPS = 20, 100


def prior_of(form, alpha=2.5):
    return cp.BlockPrior(alpha=alpha, beta=(2, 0.7), leak=0, form=form)


@kernel
def recorded(world, data, now, key, *, propose):
    """One call of a search, which also returns the chain after each step."""
    pair = build(world, now.classes, now.skeleton)
    fit = data and Fit(~jnp.zeros_like(now.skeleton), jnp.zeros(len(now.classes)), data.families.workspace())
    fit = paper_kernels._refit(data, pair, fit)

    def seen(chain):
        return chain.pair, chain.fit and chain.fit.scores

    def turn(step, carry):
        chain = paper_kernels._step(world, data, carry[0], fold(key, step), propose)
        return chain, jax.tree.map(lambda rows, row: put(rows, step, row), carry[1], seen(chain))

    chain = Chain(pair, fit, now)
    history = jax.tree.map(lambda leaf: jnp.zeros((STEPS, *leaf.shape), leaf.dtype), seen(chain))
    chain, history = loop(STEPS, turn, (chain, history))
    return Snapshot(chain.pair.score, ranks(chain.pair), chain.pair.skeleton), history


def walk(problem, propose):
    """The chain after each step. As in a search, only a snapshot passes from one call to the next."""
    keys = chain_keys(0, CALLS)
    run = paper_search._Run(problem, propose, 0.5, 1, keys)
    now = Snapshot(np.float64(0), *run._start(keys[0]))
    for key in keys:
        with computing():
            now, history = jax.device_get(recorded(run.world, run.data, now, key, propose=propose))
        for step in range(STEPS):
            yield jax.tree.map(lambda rows, step=step: rows[step], history)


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
    problem = paper_search._pose("q1", evidence, prior, None, {})
    family_score = cache(problem.family_score)
    scores, counts = {}, set()
    for state, families in walk(problem, propose):
        graph, classes = recount(state, nodes)
        if (pair := (graph.tobytes(), classes.tobytes())) not in scores:
            scores[pair] = cp.log_score(evidence, graph, classes, prior=prior)
        assert abs(state.score + (0 if families is None else families.sum()) - scores[pair]) < 1e-8
        for node in range(0 if families is None else nodes):
            assert abs(families[node] - family_score(node, tuple(np.flatnonzero(graph[:, node])))) < 1e-8
        counts.add(int(state.classes))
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
