"""A table's log likelihood inside a kernel: the sum of its families' BGe or BDeu scores.

Both scores offer `score(scratch, node, parents) -> (score, scratch)`, where `parents` is a row of `bitsets`. The caller
carries the scratch space along, so that nothing large is cleared for a call.
"""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import gammaln

from causal_ppl.data.table.table import Table
from causal_ppl.errors import InputError
from causal_ppl.inference.paper import bitsets
from causal_ppl.inference.paper.state import SearchState
from causal_ppl.jit.xla import fold, get, loop, padded, put, sealed, when
from causal_ppl.model.problem import Problem
from causal_ppl.model.scores.bdeu.score import BDeu
from causal_ppl.model.scores.bge.moments import Moments
from causal_ppl.model.scores.bge.score import BGe

CACHED = 64  # parent sets for each node


def _padded_to(array: np.ndarray, *shape: int) -> np.ndarray:
    return np.pad(array, [(0, wanted - size) for wanted, size in zip(shape, array.shape, strict=True)])


class BGeFamilies(NamedTuple):
    """See `model.scores.bge`."""

    matrix: Any  # [group, column, column] R
    group: Any  # [node]
    rows: Any  # [node]
    start: Any  # [node + 1] its first column
    scale: Any

    @classmethod
    def of(cls, moments: Moments, scale: float, room: int) -> "BGeFamilies":
        groups = len(moments.scatter)
        columns = max(room, padded(int(moments.start[-1])))
        # Padding the groups lets a table with a few interventions share the compilation of one with none.
        matrix = _padded_to(moments.scatter, padded(groups) if room <= 32 or groups > 1 else 1, columns, columns)
        matrix += scale * np.eye(columns)
        start = _padded_to(moments.start.astype(np.int32), room + 1)
        return cls(matrix, _padded_to(moments.group, room), _padded_to(moments.rows, room), start, scale)

    def scratch(self) -> Array:
        return jnp.zeros(self.matrix.shape[1:])

    def score(self, factor: Array, node: Array, parents: Array) -> tuple[Array, Array]:
        """The pivots of R's Cholesky factor over the parents and then the node, found one row at a time."""

        def eliminate(column: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            factor, done, log_det = carry
            row = get(self.matrix, get(self.group, node), column)
            row = loop(done, lambda earlier, row: row - get(factor, earlier, column) * get(factor, earlier), row)
            pivot = jnp.maximum(get(row, column), self.scale)  # Only rounding can take it lower.
            return put(factor, done, row * pivot**-0.5), done + 1, log_det + jnp.log(pivot)

        def span(member: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            first = get(self.start, member)
            return loop(get(self.start, member + 1) - first, lambda own, carry: eliminate(first + own, carry), carry)

        factor, given, of_parents = bitsets.for_each(parents, span, (factor, jnp.int32(0), jnp.zeros(())))
        factor, done, of_node = span(node, (factor, given, jnp.zeros(())))
        rows = get(self.rows, node).astype(float)
        count = given.astype(float)
        width = (done - given).astype(float)

        def add_gammas(own: Array, total: Array) -> Array:
            return total + gammaln((rows + count + own + 3) / 2) - gammaln((count + own + 3) / 2)

        score = (
            loop(done - given, add_gammas, jnp.zeros(()))
            - width * (rows * math.log(math.pi) + jnp.log(rows + 1)) / 2
            + width * (count + width / 2 + 1) * jnp.log(self.scale)
            - (rows + count + width + 2) / 2 * of_node
            - width / 2 * of_parents
        )
        return jnp.where(rows > 0, score, 0), factor


class BDeuFamilies(NamedTuple):
    """See `model.scores.bdeu`. Equal rows are counted together."""

    rows: Any  # distinct rows
    repeats: Any  # [node, row] how often the row occurs without the node being set
    by_level: Any  # [node, position] the rows, sorted by their level in this column
    level_start: Any  # [node, position] the first position with the same level
    levels: Any  # [node]
    sample_size: Any

    @classmethod
    def of(cls, table: Table, sample_size: float, room: int) -> "BDeuFamilies":
        distinct, times = np.unique(np.hstack([table.values, table.intervened]), axis=0, return_counts=True)
        columns, was_set = np.split(distinct.T, 2)
        level_start = np.array([np.searchsorted(column, column) for column in np.sort(columns)])
        repeats, by_level, level_start = (
            _padded_to(array.astype(np.int32), room, padded(len(distinct), 256))
            for array in (times * (was_set == 0), columns.argsort(kind="stable"), level_start)
        )
        levels = _padded_to(table.levels.astype(float), room)
        return cls(np.int32(len(distinct)), repeats, by_level, level_start, levels, sample_size)

    def scratch(self) -> None:
        return None

    def score(self, scratch: None, node: Array, parents: Array) -> tuple[Array, None]:
        def add(parent: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            return self._split(carry[0], parent), carry[1] / get(self.levels, parent)

        together = jnp.zeros_like(self.repeats[0])
        settings, per_setting = bitsets.for_each(parents, add, (together, jnp.asarray(self.sample_size, float)))
        cells, per_cell = add(node, (settings, per_setting))
        return self._rising(node, cells, per_cell) - self._rising(node, settings, per_setting), scratch

    def _split(self, groups: Array, column: Array) -> Array:
        """Divide groups of rows by their level in `column`. A new group is numbered by its first sorted position."""

        def visit(position: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            parts, latest = carry  # [row] its new group; [old group] the last new group that came from it
            row = get(self.by_level, column, position)
            part = sealed(get, latest, get(groups, row))
            part = jnp.where(part >= get(self.level_start, column, position), part, position)
            return put(parts, row, part), put(latest, get(groups, row), part)

        return loop(self.rows, visit, (jnp.zeros_like(groups), jnp.full_like(groups, -1)))[0]

    def _rising(self, node: Array, groups: Array, start: Array) -> Array:
        """The sum of log Gamma(start + n) - log Gamma(start) over groups of n rows."""

        def count(row: Array, counts: Array) -> Array:
            return put(counts, get(groups, row), get(counts, get(groups, row)) + get(self.repeats, node, row))

        counts = loop(self.rows, count, jnp.zeros_like(groups))
        empty = gammaln(start)

        def add(group: Array, total: Array) -> Array:
            size = get(counts, group)
            return when(size > 0, lambda total: total + (gammaln(start + size) - empty), total)

        return loop(self.rows, add, jnp.zeros(()))


FamilyScores = BGeFamilies | BDeuFamilies


def families_of(problem: Problem, room: int) -> FamilyScores | None:
    """A table's score, padded to `room` nodes; None for a relation."""
    if isinstance(problem.score, BDeu):
        return BDeuFamilies.of(problem.table, problem.score.sample_size, room)
    if isinstance(problem.score, BGe) and problem.score.linear:
        assert problem.score.scale is not None
        return BGeFamilies.of(problem.bound_score.statistics, problem.score.scale, room)
    if problem.score is not None:
        raise InputError(f"Methods q1 and q2 take BGe or BDeu, not {type(problem.score).__name__}. Use map or mcmc.")
    return None


class Cache(NamedTuple):
    """Recent families' scores, each at an entry that the hash of its parents picks."""

    parents: Array  # [node, entry, word]
    scores: Array  # [node, entry]
    scratch: Any


def empty_cache(families: FamilyScores | None, state: SearchState) -> Cache | None:
    if families is None:
        return None
    room, words = state.skeleton.shape
    # No node is its own parent, so the set of all nodes marks a free entry.
    return Cache(~jnp.zeros((room, CACHED, words), jnp.uint64), jnp.zeros((room, CACHED)), families.scratch())


def _family_score(families: FamilyScores, cache: Cache, node: Array, parents: Array) -> tuple[Array, Cache]:
    entry = (fold(parents.sum(), 0) % np.uint64(CACHED)).astype(jnp.int32)

    def fill(cache: Cache) -> Cache:
        score, scratch = families.score(cache.scratch, node, parents)
        return Cache(put(cache.parents, (node, entry), parents), put(cache.scores, (node, entry), score), scratch)

    cache = when((get(cache.parents, node, entry) != parents).any(), fill, cache)
    return get(cache.scores, node, entry), cache


def log_likelihood(
    families: FamilyScores | None, state: SearchState, cache: Cache | None
) -> tuple[Array, Cache | None]:
    """log p(table | G). It is 0 for a relation, which no state of a search contradicts."""
    if families is None:
        return jnp.zeros(()), None

    def add_class(rank: Array, carry: tuple[Array, tuple[Array, Cache]]) -> tuple[Array, tuple[Array, Cache]]:
        before = carry[0]
        members = get(state.members, get(state.order, rank))

        def add_node(node: Array, carry: tuple[Array, Cache]) -> tuple[Array, Cache]:
            score, cache = _family_score(families, carry[1], node, get(state.skeleton, node) & before)
            return carry[0] + score, cache

        return before | members, bitsets.for_each(members, add_node, carry[1])

    return loop(state.classes, add_class, (jnp.zeros_like(state.members[0]), (jnp.zeros(()), cache)))[1]
