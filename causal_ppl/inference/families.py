"""A table's scores inside a kernel: one node's score, and what each other node would add to it as a parent.

Both scores offer `toggles(work, node, parents, scale) -> (work, score, gains)`. `parents` is a boolean mask, and
gains[i] is score(parents with i) - score(parents without i). `work` is scratch space, from `workspace()`, that
the caller carries along so that nothing large is allocated or cleared for a call. No number of parents is too many.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from scipy.special import gammaln

from causal_ppl.errors import InputError
from causal_ppl.evidence.table import Table
from causal_ppl.inference.compiled import bump, chain_keys, each, get, loop, padded, put, sealed
from causal_ppl.inference.special import log, log_gamma
from causal_ppl.model.problem import Problem
from causal_ppl.model.scores import BDeu, Moments

MOST_CELLS = 2**26  # distinct rows times the levels of all columns, for BDeu


def listed(mask: Array) -> tuple[Array, Array]:
    """The positions at which `mask` holds, first in an array of its length, and how many they are."""

    def add(i: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        return put(carry[0], carry[1], i), carry[1] + 1

    return each(mask, add, (jnp.zeros(len(mask), jnp.int32), jnp.int32(0)))


class Gaussian(NamedTuple):
    """BGe. See `model.scores.bge`."""

    scatter: Array  # [group, node, node]
    diagonal: Array  # [group, node]
    group: Array  # [node]
    rows: Array  # [node]
    constants: Array  # [node, parents] the terms that depend only on the numbers of rows and parents

    @classmethod
    def of(cls, moments: Moments, nodes: int) -> "Gaussian":
        extra, groups = nodes - len(moments.rows), len(moments.scatter)
        rows, count = np.pad(moments.rows, (0, extra)).astype(float), np.arange(nodes + 1)
        constants = gammaln((rows[:, None] + count + 3) / 2) - gammaln((count + 3) / 2)
        constants -= ((rows * math.log(math.pi) + np.log(rows + 1)) / 2)[:, None]
        # A few interventions compile like none.
        spare = (padded(groups) if nodes <= 32 or groups > 1 else 1) - groups
        scatter = np.pad(moments.scatter, ((0, spare), (0, extra), (0, extra)))
        group = np.pad(moments.group, (0, extra)).astype(np.int32)
        return cls(*map(jnp.asarray, (scatter, scatter.diagonal(axis1=1, axis2=2), group, rows, constants)))

    def workspace(self) -> Array:
        return jnp.zeros(self.scatter.shape[1:])

    def toggles(self, work: Array, node: Array, parents: Array, scale: Array) -> tuple[Array, Array, Array]:
        """Regress every column on the parents, one parent at a time; row t of `work` holds parent t's weights."""
        nodes, group, rows = jnp.arange(len(parents)), get(self.group, node), get(self.rows, node)
        members, count = listed(parents)

        def row_of(i: Array) -> Array:
            return get(self.scatter, group, i) + scale * (nodes == i)

        def absorb(t: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
            work, spread, cross, log_det = carry
            new = get(members, t)
            row = loop(
                t, lambda s, row: row - get(self.scatter, group, new, get(members, s)) * get(work, s), row_of(new)
            )
            pivot, shared = get(row, new), get(row, node)
            weights = sealed(lambda row, pivot: row * (1 / pivot), row, pivot)
            # For a parent, `spread` is its diagonal entry in the inverse of R_PP and `cross` its weight for the node.
            pending = (~parents | (nodes > new)).astype(float)
            spread, cross = sealed(lambda: (spread - pending * (row * weights), cross - pending * (shared * weights)))
            spread, cross = put(spread, new, 1 / pivot), put(cross, new, shared / pivot)

            def revise(s: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
                work, spread, cross = carry
                old, lean = get(members, s), sealed(get, work, s, new)
                spread = bump(spread, old, lean * lean / pivot)
                cross = bump(cross, old, -lean * shared / pivot)
                return bump(work, s, -lean * weights), spread, cross

            work, spread, cross = loop(t, revise, (work, spread, cross))
            return put(work, t, weights), spread, cross, log_det + log(pivot)

        diagonal = get(self.diagonal, group) + scale
        work, spread, cross, log_det = loop(count, absorb, (work, diagonal, row_of(node), jnp.zeros(())))

        # Rounding aside, no residual falls below the scale.
        residual, log_scale = jnp.maximum(get(spread, node), scale), log(scale)
        score = get(self.constants, node, count) + (count + 1.5) * log_scale - log_det / 2
        score = score - (rows + count + 3) / 2 * log(residual)
        sign = jnp.where(parents, -1.0, 1.0)
        spread = jnp.where(parents, spread, jnp.maximum(spread, scale))
        toggled = jnp.maximum(residual - sign * cross * cross / spread, scale)
        others = jnp.where(parents, get(self.constants, node, count - 1), get(self.constants, node, count + 1))
        others += (count + sign + 1.5) * log_scale - (log_det + log(spread)) / 2
        others -= (rows + count + sign + 3) / 2 * log(toggled)
        return work, jnp.where(rows > 0, score, 0), jnp.where(rows > 0, sign * (others - score), 0)


class Tallies(NamedTuple):
    """BDeu's scratch space, with a direct-mapped cache of the answers to `toggles`."""

    cells: Array  # [group of rows, level] how often each level of each column occurs
    keys: Array  # [entry] 64-bit hash of the node and its parents
    answers: Array  # [entry, node + 1] the gains, then the score


def _grouped(keys: Array, count: Array) -> tuple[Array, Array, Array]:
    """Number the distinct keys among the first `count`: each item's group, each group's first item, and how many."""
    bits = (2 * len(keys) - 1).bit_length()

    def place(i: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
        table, groups, firsts, total = carry
        key = get(keys, i)

        def clash(probe: tuple[Array, Array]) -> Array:
            return (probe[1] >= 0) & (get(keys, get(firsts, probe[1])) != key)

        def look(spot: Array) -> tuple[Array, Array]:
            return spot, get(table, spot)

        first = look((key >> np.uint64(64 - bits)).astype(jnp.int32))
        spot, found = lax.while_loop(clash, lambda probe: look((probe[0] + 1) & (2**bits - 1)), first)
        group = jnp.where(found < 0, total, found)
        firsts = put(firsts, jnp.where(found < 0, total, len(keys)), i)
        return put(table, spot, group), put(groups, i, group), firsts, total + (found < 0)

    blank = (jnp.full(2**bits, -1, jnp.int32), jnp.zeros(len(keys), jnp.int32), jnp.zeros(len(keys) + 1, jnp.int32))
    return loop(count, place, (*blank, jnp.int32(0)))[1:]


class Categorical(NamedTuple):
    """BDeu. See `model.scores.bdeu`. A set of columns groups the rows by the sum of its cells' random 64-bit codes."""

    codes: Array  # [node, row]
    indicators: Array  # [row, level] which level of each column the row has
    repeats: Array  # [node, row] how often the row occurs without the node being set
    rows: Array  # distinct rows
    levels: Array  # [node]
    owner: Array  # [level] its node; the last one for padding
    salts: Array  # [2, node] hashes of a child and of a parent
    sample_size: Array

    @classmethod
    def of(cls, table: Table, score: BDeu, nodes: int) -> "Categorical":
        size = len(table.names)
        distinct, times = np.unique(np.hstack([table.values, table.intervened]), axis=0, return_counts=True)
        rows, width = padded(len(distinct), 256), padded(int(table.levels.sum()), 4 * min(nodes, 8))
        if rows * width > MOST_CELLS:
            widest = table.names[table.levels.argmax()]
            raise InputError(
                f"{len(distinct):,} distinct rows of {table.levels.sum():,} levels in all are more than BDeu can count"
                f" (their product is limited to {MOST_CELLS:,}). Merge rare levels; {widest!r} has the most."
            )
        level = distinct[:, :size] + table.levels.cumsum() - table.levels
        codes, repeats = np.zeros((nodes, rows), np.uint64), np.zeros((nodes, rows), np.int32)
        codes[:size, : len(level)] = chain_keys(0, width)[level.T]
        repeats[:size, : len(level)] = times * (distinct[:, size:] == 0).T
        indicators = np.zeros((rows, width), np.int8)
        indicators[np.arange(len(level))[:, None], level] = 1
        owner = np.pad(np.repeat(np.arange(size), table.levels), (0, width - table.levels.sum()), mode="edge")
        levels = np.pad(table.levels, (0, nodes - size), constant_values=1).astype(float)
        salts = chain_keys(1, 2 * nodes).reshape(2, nodes)
        values = (codes, indicators, repeats, np.int32(len(level)), levels, owner.astype(np.int32), salts)
        return cls(*map(jnp.asarray, (*values, np.float64(score.sample_size))))

    def workspace(self) -> Tallies:
        nodes = len(self.levels)
        entries = min(2 ** min(nodes + 3, 16), 2 ** (22 - nodes.bit_length()))
        cells = jnp.zeros(self.indicators.shape, jnp.int32)
        return Tallies(cells, jnp.zeros(entries, jnp.uint64), jnp.zeros((entries, nodes + 1)))

    def toggles(self, work: Tallies, node: Array, parents: Array, scale: Array) -> tuple[Tallies, Array, Array]:
        key = get(self.salts, 0, node) + jnp.sum(self.salts[1] * parents)
        entry = (key & np.uint64(len(work.keys) - 1)).astype(jnp.int32)

        def fill(_: Array, work: Tallies) -> Tallies:
            cells, answer = self._counted(work.cells, node, parents)
            return Tallies(cells, put(work.keys, entry, key), put(work.answers, entry, answer))

        work = loop(sealed(get, work.keys, entry) != key, fill, work)
        answer = sealed(get, work.answers, entry)
        return work, answer[-1], answer[:-1]

    def _counted(self, cells: Array, node: Array, parents: Array) -> tuple[Array, Array]:
        """The score is a sum over the family's cells less one over the parents' settings: two passes of one kind."""
        members, count = listed(parents)
        keys = loop(count, lambda t, keys: keys + get(self.codes, get(members, t)), get(self.codes, node))
        share = self.sample_size / jnp.prod(jnp.where(parents, self.levels, 1))

        def one_pass(second: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
            cells, keys, source, weights, items, answer = carry
            groups, firsts, total = _grouped(keys, items)

            def pour(i: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
                cells, sums = carry
                group, weight = get(groups, i), get(weights, i)
                # In the second pass a group's number is never above its items', so `cells` can be summed in place.
                row = sealed(lambda cells: jnp.where(second, get(cells, i), weight * get(self.indicators, i)), cells)
                kept = get(firsts, group) != i
                return put(cells, group, get(cells, group) * kept + row), bump(sums, group, weight)

            cells, sums = loop(items, pour, (cells, jnp.zeros_like(weights)))
            source, keys = source[firsts[:-1]], keys[firsts[:-1]]
            start = jnp.where(second, share, share / get(self.levels, node))
            terms = self._terms(cells, keys, source, sums, total, start, members, count)
            keys = keys - get(self.codes, node)[source]
            return cells, keys, source, sums, total, answer + jnp.where(second, -terms, terms)

        first = (
            jnp.arange(len(keys), dtype=jnp.int32),
            get(self.repeats, node),
            self.rows,
            jnp.zeros(len(parents) + 1),
        )
        cells, *_, answer = loop(2, one_pass, (cells, keys, *first))
        return cells, jnp.append(jnp.where(parents, -1, 1) * (answer[:-1] - answer[-1]), answer[-1])

    def _terms(
        self,
        cells: Array,
        keys: Array,
        source: Array,
        sums: Array,
        total: Array,
        start: Array,
        members: Array,
        count: Array,
    ) -> Array:
        """The groups' sum of log Gamma(start + n) / Gamma(start): with each node toggled, and last with none."""
        starts = start / self.levels[self.owner]
        empty = log_gamma(starts)
        added = loop(
            total, lambda g, added: added + (log_gamma(starts + get(cells, g)) - empty), jnp.zeros_like(starts)
        )
        terms = loop(
            len(added), lambda i, terms: bump(terms, get(self.owner, i), get(added, i)), jnp.zeros(len(self.levels) + 1)
        )

        def drop(t: Array, terms: Array) -> Array:
            parent, real = get(members, t), t < count
            groups, _, fewer = _grouped(keys - real * get(self.codes, parent)[source], total)
            merged = loop(total, lambda g, merged: bump(merged, get(groups, g), get(sums, g)), jnp.zeros_like(sums))
            wider = start * jnp.where(real, get(self.levels, parent), 1)
            term = loop(fewer, lambda g, term: term + log_gamma(wider + get(merged, g)), -fewer * log_gamma(wider))
            return put(terms, jnp.where(real, parent, len(self.levels)), term)

        return loop(count + 1, drop, terms)


Families = Gaussian | Categorical


def families_for(problem: Problem, nodes: int) -> Families:
    """The problem's score, padded to `nodes`. Call it with float64 enabled."""
    if isinstance(problem.score, BDeu):
        return Categorical.of(problem.table, problem.score, nodes)
    return Gaussian.of(problem.moments, nodes)
