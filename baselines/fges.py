"""Greedy equivalence search (Chickering 2002), with each node's operators kept until its surroundings change.

Unlike some fast variants, it does not assume that a parent is marginally dependent on its child, and it bounds
no degree: every step takes the best valid operator, as plain GES does.
"""

import heapq
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from causal_ppl.baselines.inputs import refuse_options, table_for
from causal_ppl.baselines.local_scores import PENALTY, GaussianBIC, LocalScore, MarginalLikelihoods, ParentSet
from causal_ppl.data.knowledge import Evidence, Knowledge
from causal_ppl.errors import InputError
from causal_ppl.graphs import dags
from causal_ppl.model.scores.bdeu.score import BDeu
from causal_ppl.results.build import from_estimate
from causal_ppl.results.result import Result

LIMIT = (1_000, "it rebuilds the equivalence class after every step")
_LEAST_GAIN = 1e-9  # Anything less is rounding.


class _Operator(NamedTuple):
    """Add or remove the edge source -> target, while the target's neighbours in `clique` act as its parents."""

    loss: float
    target: int
    source: int
    clique: tuple[int, ...]


class _Limits(NamedTuple):
    """[d, d] bool each."""

    allowed: np.ndarray
    needed: np.ndarray
    known: np.ndarray  # whether an edge would have its direction from knowledge

    @classmethod
    def of(cls, knowledge: Knowledge) -> "_Limits":
        allowed = knowledge.allowed()
        return cls(allowed, knowledge.needed(), allowed & knowledge.one_way())

    def admit(self, cpdag: np.ndarray, operator: _Operator) -> bool:
        pair = operator.source, operator.target
        return bool(not self.needed[pair] if cpdag[pair] else self.allowed[pair])


_Proposer = Callable[[np.ndarray, int, LocalScore], Iterator[_Operator]]


def fges(
    evidence: Evidence,
    *,
    seed: int,
    penalty: float | None = None,
    score: BDeu | None = None,
    forbidden: Any = None,
    required: Any = None,
    tiers: Any = None,
) -> Result:
    """The CPDAG at which no insertion, and then no deletion, improves the score.

    Continuous columns are scored by BIC, with its cost of a parameter multiplied by `penalty` (2).
    Categorical ones are scored by `score`, a BDeu. The search starts from the required edges.
    """
    table = table_for("fges", evidence, LIMIT)
    local: LocalScore
    settings: dict[str, Any]
    if table.numeric:
        refuse_options("fges", "continuous columns", score=score)
        settings = {"penalty": PENALTY if penalty is None else penalty}
        local = GaussianBIC(table, **settings)
    else:
        refuse_options("fges", "categorical columns", penalty=penalty)
        if not isinstance(score, BDeu | None):
            raise InputError(f"Method 'fges' scores a categorical table by BDeu, not {score!r}.")
        score = score or BDeu()
        settings = {"score": score.to_dict()}
        local = MarginalLikelihoods(score.bind(table), len(table.names))
    knowledge = Knowledge.resolve(table, forbidden=forbidden, required=required, tiers=tiers)
    limits = _Limits.of(knowledge)
    cpdag = _climb(limits.needed, local, limits, _insertions, _inserted)
    cpdag = _climb(cpdag, local, limits, _deletions, _deleted)
    notices = []
    crowded = int(((cpdag & ~cpdag.T).sum(axis=0) > len(table.values) / 2).sum())
    if crowded and table.numeric:
        notices.append(
            f"{crowded} of the nodes have more parents than half the number of rows, where BIC rewards fitting noise."
            " Raise penalty, or use mcmc."
        )
    return replace(from_estimate(table, cpdag, kind="cpdag", knowledge=knowledge, notices=notices), settings=settings)


def _climb(
    cpdag: np.ndarray,
    local: LocalScore,
    limits: _Limits,
    propose: _Proposer,
    applied: Callable[[np.ndarray, Iterator[_Operator]], Iterator[np.ndarray]],
) -> np.ndarray:
    operators: list[list[_Operator]] = [[] for _ in cpdag]
    stale = np.ones(len(cpdag), bool)
    while True:
        for target in np.flatnonzero(stale).tolist():
            operators[target] = sorted(one for one in propose(cpdag, target, local) if limits.admit(cpdag, one))
        steps = applied(cpdag, heapq.merge(*operators))
        if (changed := next(_improving(steps, cpdag, local) if limits.known.any() else steps, None)) is None:
            return cpdag
        before = cpdag
        cpdag = dags.to_cpdag(changed, limits.known)
        # A node's operators depend on its own edges, and on who is adjacent to its neighbours.
        ends = ((before | before.T) != (cpdag | cpdag.T)).any(axis=0)
        stale = ((before != cpdag) | (before != cpdag).T).any(axis=0) | (cpdag & cpdag.T)[ends].any(axis=0)


def _improving(steps: Iterator[np.ndarray], cpdag: np.ndarray, local: LocalScore) -> Iterator[np.ndarray]:
    """Chickering's conditions hold for whole classes. Where knowledge has narrowed one, each step is checked."""

    def total(dag: np.ndarray | None) -> float:
        if dag is None:
            return -np.inf
        return sum(local.score(node, frozenset(np.flatnonzero(own).tolist())) for node, own in enumerate(dag.T))

    present = total(dags.member(cpdag))
    return (dag for dag in map(dags.member, steps) if dag is not None and total(dag) > present + _LEAST_GAIN)


def _around(cpdag: np.ndarray, node: int) -> tuple[ParentSet, list[int]]:
    """The node's parents, and its neighbours by undirected edges."""
    into, out = cpdag[:, node], cpdag[node]
    return frozenset(np.flatnonzero(into & ~out).tolist()), np.flatnonzero(into & out).tolist()


def _adjacent(cpdag: np.ndarray, nodes: list[int]) -> np.ndarray:
    return np.any(cpdag[nodes] | cpdag.T[nodes], axis=0)


def _cliques(cpdag: np.ndarray, nodes: list[int]) -> Iterator[tuple[int, ...]]:
    yield ()
    for at, first in enumerate(nodes):
        later = [other for other in nodes[at + 1 :] if cpdag[first, other] or cpdag[other, first]]
        yield from ((first, *rest) for rest in _cliques(cpdag, later))


def _insertions(cpdag: np.ndarray, target: int, local: LocalScore) -> Iterator[_Operator]:
    """Chickering's Insert(X, Y, T), with the clique NA(Y, X) ∪ T. One clique is scored for every X at once."""
    parents, neighbours = _around(cpdag, target)
    for clique in _cliques(cpdag, neighbours):
        sources = ~_adjacent(cpdag, [target, *(other for other in neighbours if other not in clique)])
        sources[target] = False
        if sources.any():
            gains = local.gains(target, parents.union(clique))
            for source in np.flatnonzero(sources & (gains > _LEAST_GAIN)).tolist():
                yield _Operator(-float(gains[source]), target, source, clique)


def _inserted(cpdag: np.ndarray, operators: Iterator[_Operator]) -> Iterator[np.ndarray]:
    """The graph after each insertion whose clique blocks every semi-directed path from its target to its source."""

    @cache
    def reached(target: int, clique: tuple[int, ...]) -> np.ndarray:
        seen = np.zeros(len(cpdag), bool)
        seen[[target, *clique]] = True
        front = cpdag[target]
        while (front := front & ~seen).any():
            seen |= front
            front = cpdag[front].any(axis=0)
        return seen

    for _, target, source, clique in operators:
        if not reached(target, clique)[source]:
            changed = cpdag.copy()
            changed[source, target] = True
            changed[target, [other for other in clique if not _adjacent(cpdag, [source])[other]]] = False
            yield changed


def _deletions(cpdag: np.ndarray, target: int, local: LocalScore) -> Iterator[_Operator]:
    """Chickering's Delete(X, Y, H), with the clique NA(Y, X) without H."""
    parents, neighbours = _around(cpdag, target)
    for source in [*parents, *neighbours]:
        beside = _adjacent(cpdag, [source])
        for clique in _cliques(cpdag, [other for other in neighbours if beside[other]]):
            family = parents.union(clique, [source])
            if (gain := local.score(target, family - {source}) - local.score(target, family)) > _LEAST_GAIN:
                yield _Operator(-gain, target, source, clique)


def _deleted(cpdag: np.ndarray, operators: Iterator[_Operator]) -> Iterator[np.ndarray]:
    for _, target, source, clique in operators:
        beside = _adjacent(cpdag, [source])
        changed = cpdag.copy()
        changed[source, target] = changed[target, source] = False
        for other in _around(cpdag, target)[1]:
            if beside[other] and other not in clique:
                changed[other, target] = False
                changed[other, source] &= not cpdag[source, other]
        yield changed
