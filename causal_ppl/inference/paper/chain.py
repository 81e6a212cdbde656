"""Algorithm 4 of Krajewska (2021): the search loop that Q1 and Q2 share."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from causal_ppl.inference.paper.likelihood import Cache, FamilyScores, empty_cache, log_likelihood
from causal_ppl.inference.paper.proposals import Proposal, reassign
from causal_ppl.inference.paper.state import SearchSpace, SearchState, build, make, ranks, take_back
from causal_ppl.jit.xla import fold, get, kernel, loop, put, sealed, uniform, when

CHUNK = 2048  # The most steps in one call.
TIE = 1e-9  # Scores this close differ by rounding alone.


class Snapshot(NamedTuple):
    """A state without its counts: what passes between calls."""

    score: Any
    classes: Any
    skeleton: Any


class SearchChain(NamedTuple):
    state: SearchState
    score: Array  # the log prior, plus a table's log likelihood
    best: Snapshot
    cache: Cache | None  # None for a relation


def snapshot(chain: SearchChain) -> Snapshot:
    return Snapshot(chain.score, ranks(chain.state), chain.state.skeleton)


def _recorded(chain: SearchChain) -> SearchChain:
    return chain._replace(best=snapshot(chain))


def resume(target: SearchSpace, families: FamilyScores | None, now: Snapshot, best: Snapshot) -> SearchChain:
    """The chain at `now`, counted and scored from nothing."""
    state = build(target, now.classes, now.skeleton)
    likelihood, cache = log_likelihood(families, state, empty_cache(families, state))
    score = state.log_prior + likelihood
    return SearchChain(state, score, best._replace(score=jnp.maximum(best.score, score)), cache)


def step(
    target: SearchSpace, families: FamilyScores | None, chain: SearchChain, key: Array, propose: Proposal
) -> SearchChain:
    """Algorithm 4: make a class move and an edge move, take both back if they are rejected, and keep the best."""
    class_move, allowed = sealed(reassign, target, chain.state, fold(key, 0))

    def attempt(old: SearchChain) -> SearchChain:
        state, class_undo = make(target, old.state, class_move)
        state, edge_undo = make(target, state, sealed(propose, target, state, fold(key, 1)))

        def judge(chain: SearchChain) -> SearchChain:
            likelihood, cache = log_likelihood(families, chain.state, chain.cache)
            chain = chain._replace(score=chain.state.log_prior + likelihood, cache=cache)
            accept = jnp.log(uniform(key, 2)) < chain.score - old.score
            chain = when(~accept, reject, chain)
            return when(accept & (chain.score >= chain.best.score - TIE), _recorded, chain)

        def reject(chain: SearchChain) -> SearchChain:
            state = take_back(target, chain.state, edge_undo, class_undo)
            return chain._replace(state=state._replace(log_prior=old.state.log_prior), score=old.score)

        return when(class_undo.changes | edge_undo.changes, judge, old._replace(state=state))

    # A class move that contradicts the evidence has score zero, whatever edge move follows.
    return when(allowed, attempt, chain)


class ChainGroup(NamedTuple):
    """Several chains, since a call costs as much as a thousand steps. Every array starts with the axis [chain]."""

    keys: Any
    now: Snapshot
    best: Snapshot


@kernel
def advance(
    target: SearchSpace,
    families: FamilyScores | None,
    batch: ChainGroup,
    chains: Array,
    done: Array,
    steps: Array,
    *,
    propose: Proposal,
) -> tuple[Array, ChainGroup]:
    """Take `steps` more steps in each of the first `chains` chains, which have taken `done`, and trace the scores."""

    def one_chain(index: Array, carry: tuple[Array, ChainGroup]) -> tuple[Array, ChainGroup]:
        trace, batch = carry
        key, now, best = sealed(lambda batch: jax.tree.map(lambda array: get(array, index), batch), batch)

        def one_step(number: Array, carry: tuple[SearchChain, Array]) -> tuple[SearchChain, Array]:
            chain = step(target, families, carry[0], fold(key, done + number), propose)
            return chain, put(carry[1], (index, number), chain.score)

        chain, trace = loop(steps, one_step, (resume(target, families, now, best), trace))
        reached = ChainGroup(key, snapshot(chain), chain.best)
        return trace, jax.tree.map(lambda array, row: put(array, index, row), batch, reached)

    return loop(chains, one_chain, (jnp.zeros((len(batch.keys), CHUNK)), batch))
