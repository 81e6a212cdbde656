"""Ordered classes with their block counts, and the prior with every edge rate and the leak integrated out.

A class lives in a slot, which it keeps for life; `order` lists the slots in use from the earliest class on, then
the free ones. Known classes hold the first slots. The last slot is limbo, for nodes that are out of the model.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from scipy.special import betaln

from causal_ppl.evidence.relation import Relation
from causal_ppl.inference.compiled import Index, bump, get, inlined, loop, padded, put, sealed
from causal_ppl.inference.special import log, log_beta, log_gamma
from causal_ppl.model.priors import B2_MEDIAN, LEAK_SHAPE, BlockPrior, SparsePrior
from causal_ppl.model.problem import Problem

HYPER = ("alpha", "b1", "b2")
OUT, IN = 0, 1


class Rules(NamedTuple):
    """What never changes in a run. All are arrays, so that one compilation serves every model of a size."""

    size: Array  # nodes; arrays are padded beyond it
    known: Array  # [node] slot of a given class, or -1
    fixed: Array  # how many of the first slots must stay in their order
    inferred: Array  # [3] bool, for HYPER
    shapes: Array  # [slot, slot, 2] per-pair beta, added to (b1, b2); otherwise zeros, read with clamped indices
    leak: Array  # negative when inferred
    ordered: Array
    paper: Array  # form "paper"
    open_world: Array  # Unlisted pairs are unknown, so the second count is of absent pairs, not of unknown ones.
    maximise: Array  # Unknown entries take their best values, as in a search, and are not summed out.


class Blocks(NamedTuple):
    z: Array  # [node] slot
    order: Array  # [position] slot
    used: Array  # K, the number of classes
    sizes: Array  # [slot]
    counts: Array  # [slot, slot, 2] present pairs, and the other listed pairs
    most: Array  # the largest K so far, which tells the host when there was too little room


class Weights(NamedTuple):
    """The hyperparameters, and a table of their rising factorials that spares most calls of log-gamma."""

    hyper: Array  # [3] for HYPER
    rising: Array  # [n, 3] log of x (x + 1) ... (x + n - 1), for x = b1, b2 and b1 + b2
    tabled: Array  # how many rows of `rising` are up to date


class Seen(NamedTuple):
    """Numbers of pairs. Those neither present nor absent are unknown."""

    present: Array
    absent: Array
    pairs: Array

    @classmethod
    def none(cls) -> "Seen":
        return cls(*(jnp.int64(0),) * 3)

    def plus(self, other: "Seen", times: Index = 1) -> "Seen":
        return Seen(*(mine + times * theirs for mine, theirs in zip(self, other, strict=True)))


def rules_for(problem: Problem, nodes: int, *, maximise: bool) -> Rules:
    knowledge, prior, size = problem.knowledge, problem.prior, len(problem.start)
    block = prior if isinstance(prior, BlockPrior) else BlockPrior(leak=0)
    given = problem.hyperparameters
    shapes = np.zeros((1, 1, 2)) if problem.shapes is None else problem.shapes
    values = (
        np.int32(size),
        np.pad(knowledge.known, (0, nodes - size), constant_values=-1).astype(np.int32),
        np.int32(len(knowledge.labels) * knowledge.order_known),
        np.array([given.get(name, 1.0) is None for name in HYPER]),
        np.pad(shapes, [(0, padded(len(shapes)) - len(shapes))] * 2 + [(0, 0)]),
        np.float64(-1 if block.leak is None else block.leak),
        block.ordered,
        block.form == "paper" and not isinstance(prior, SparsePrior),
        isinstance(problem.evidence, Relation) and problem.evidence.unlisted == "unknown",
        maximise,
    )
    return Rules(*map(jnp.asarray, values))


def first_weights(problem: Problem, nodes: int) -> Weights:
    given = problem.hyperparameters
    hyper = [given.get("alpha") or 1.0] + [given.get(name, 0.0) for name in ("b1", "b2")]
    hyper = [guess if value is None else value for value, guess in zip(hyper, (1.0, 1.0, B2_MEDIAN), strict=True)]
    return Weights(jnp.array(hyper), jnp.zeros((min(nodes**2, 16384), 3)), jnp.int32(0))


def arranged(
    classes: np.ndarray, known: np.ndarray, pairs: np.ndarray, kinds: np.ndarray, nodes: int, room: int
) -> Blocks:
    """Blocks for ordered `classes`. Each listed pair has the kind 0 (present) or 1 (the other listed value)."""
    count = classes.max() + 1
    order = np.full(room, -1)
    order[classes[known >= 0]] = known[known >= 0]
    order[order < 0] = np.arange(known.max() + 1, room)
    z = order[classes]
    counts = np.bincount((z[pairs[:, 0]] * room + z[pairs[:, 1]]) * 2 + kinds, minlength=2 * room**2)
    slots = np.pad(z, (0, nodes - len(z)), constant_values=room - 1)
    values = (slots, order, count, np.bincount(z, minlength=room), counts.reshape(room, room, 2), count)
    return Blocks(*(jnp.asarray(np.int32(value)) for value in values))


def ranks(blocks: Blocks) -> Array:
    """[slot] position. Slots not in use come after every class."""
    last = jnp.full_like(blocks.order, len(blocks.order) - 1)
    return loop(blocks.used, lambda i, rank: put(rank, get(blocks.order, i), i), last)


@inlined
def shifted(order: Array, source: Array, target: Array) -> Array:
    """`order` with the entry at `source` moved to `target`."""

    def shift(order: Array, source: Array, target: Array) -> Array:
        at = jnp.arange(len(order), dtype=jnp.int32)
        taken = at + ((at >= source) & (at < target)) - ((at <= source) & (at > target))
        return order.at[jnp.where(at == target, source, taken)].get(
            mode="promise_in_bounds", wrap_negative_indices=False
        )

    return lax.cond(source == target, lambda order, *_: order, shift, order, source, target)


def position(blocks: Blocks, slot: Array) -> Array:
    return lax.while_loop(lambda i: (get(blocks.order, i) != slot) & (i < blocks.used), lambda i: i + 1, jnp.int32(0))


def opened(blocks: Blocks, gap: Array, wanted: Array) -> Blocks:
    """If `wanted`, with an empty class at position `gap`."""
    count = blocks.used + wanted
    order = shifted(blocks.order, jnp.where(wanted, blocks.used, gap), gap)
    return blocks._replace(order=order, used=count, most=jnp.maximum(blocks.most, count))


def closed(blocks: Blocks, at: Array, wanted: Array) -> Blocks:
    """If `wanted`, without the empty class at position `at`."""
    count = blocks.used - wanted
    return blocks._replace(order=shifted(blocks.order, at, jnp.where(wanted, count, at)), used=count)


def tally(blocks: Blocks, node: Array, slot: Array, links: Array, sign: int) -> Blocks:
    """Add a node to a slot (sign 1) or send it from there to limbo (sign -1).

    `links` is [slot, OUT or IN, 2]: the node's listed pairs with each class.
    """

    def add(i: Array, counts: Array) -> Array:
        other = get(blocks.order, i)
        for block, way in (((slot, other), OUT), ((other, slot), IN)):
            counts = bump(counts, block, sign * get(links, other, way))
        return counts

    return blocks._replace(
        z=put(blocks.z, node, slot if sign > 0 else len(blocks.order) - 1),
        sizes=bump(blocks.sizes, slot, sign),
        counts=loop(blocks.used, add, blocks.counts),
    )


def seen(rules: Rules, listed: Array, index: tuple[Index, Index], pairs: Array) -> Seen:
    """From the two counts stored at `listed[index]`, and the number of pairs."""
    present, other = (get(listed, *index, kind).astype(jnp.int64) for kind in (0, 1))
    return Seen(present, jnp.where(rules.open_world, other, pairs - present - other), pairs)


def members(blocks: Blocks, slot: Array) -> Array:
    return get(blocks.sizes, slot).astype(jnp.int64)


@inlined
def observed(rules: Rules, blocks: Blocks, a: Array, b: Array) -> Seen:
    return seen(rules, blocks.counts, (a, b), members(blocks, a) * (members(blocks, b) - (a == b)))


def shape(rules: Rules, weights: Weights, a: Index, b: Index) -> tuple[Array, Array]:
    return weights.hyper[1] + get(rules.shapes, a, b, 0), weights.hyper[2] + get(rules.shapes, a, b, 1)


@inlined
def block_change(rules: Rules, weights: Weights, a: Index, b: Index, before: Seen, extra: Seen) -> Array:
    """How much log B(b1 + present, b2 + absent) of the block from a to b grows with `extra` pairs.

    It is convex in the number of edges, so a search does best by setting all unknown entries or none. The better
    of the two is the one that makes the larger of b1 + present and b2 + absent larger still.
    """
    b1, b2 = shape(rules, weights, a, b)

    def completed(counts: Seen) -> tuple[Array, Array, Array]:
        unknown = rules.maximise * (counts.pairs - counts.present - counts.absent)
        fill = b1 + counts.present > b2 + counts.absent
        return (
            counts.present + unknown * fill,
            counts.absent + unknown * ~fill,
            counts.present + counts.absent + unknown,
        )

    def look_up(before: Seen, after: Seen) -> Array:
        new, old = ([get(weights.rising, n, i) for i, n in enumerate(completed(part))] for part in (after, before))
        return (new[0] - old[0]) + (new[1] - old[1]) - (new[2] - old[2])

    def work_out(before: Seen, after: Seen) -> Array:
        counts = jnp.stack([*completed(after), *completed(before), 0, 0]).astype(float)
        terms = log_gamma(counts + jnp.stack([b1, b2, b1 + b2] * 2 + [1, 1]))
        return jnp.sum(terms * jnp.array([1, 1, -1, -1, -1, 1, 0, 0]))

    after = before.plus(extra)
    return lax.cond(after.pairs < weights.tabled, look_up, work_out, before, after)


@inlined
def leak_score(rules: Rules, counts: Seen) -> Array:
    """The log probability of all the pairs inside classes or against their order."""
    present, absent, pairs = counts

    def given() -> Array:
        yes, no = jnp.log(rules.leak), jnp.log1p(-rules.leak)
        best = rules.maximise * (pairs - present - absent) * jnp.maximum(yes, no)
        return jnp.where(present > 0, present * yes, 0) + absent * no + best

    def inferred() -> Array:
        return log_beta(LEAK_SHAPE[0] + present, LEAK_SHAPE[1] + absent) - betaln(*LEAK_SHAPE)

    def strict() -> Array:
        return jnp.where(present > 0, -jnp.inf, 0.0)

    return lax.switch(jnp.sign(rules.leak).astype(jnp.int32) + 1, [inferred, strict, given])


def joining(rules: Rules, weights: Weights, others: Array, count: Array) -> Array:
    """The partition prior's log gain when a node joins `others`, or with none opens one more class."""
    alpha = weights.hyper[0]
    crp = jnp.where(others > 0, others, alpha / (count + 1))
    return log(jnp.where(rules.paper, jnp.where(others > 0, (others.astype(float) + 1) ** 2, alpha), crp))


@inlined
def partition_score(rules: Rules, weights: Weights, blocks: Blocks) -> Array:
    """log P(z). Unordered classes carry an arbitrary order here, which is why they too are divided by K!."""
    alpha, size = weights.hyper[0], rules.size.astype(float)

    def add(i: Array, total: Array) -> Array:
        return total + (1 + rules.paper) * log_gamma(members(blocks, get(blocks.order, i)).astype(float) + rules.paper)

    terms = log_gamma(jnp.stack([alpha, alpha + size, jnp.where(rules.paper, size, blocks.used) + 1]))
    return loop(blocks.used, add, blocks.used * log(alpha) + terms[0] - terms[1] - terms[2])


@inlined
def graph_score(rules: Rules, weights: Weights, blocks: Blocks) -> tuple[Array, Seen]:
    """log P(observations | z), and the counts of the pairs that the leak explains."""

    def row(i: Array, sums: tuple[Array, Seen]) -> tuple[Array, Seen]:
        a = get(blocks.order, i)
        first = jnp.where(rules.ordered, i + 1, 0)

        def forward(j: Array, total: Array) -> Array:
            b = get(blocks.order, j)
            return total + block_change(rules, weights, a, b, Seen.none(), observed(rules, blocks, a, b))

        def backward(j: Array, back: Seen) -> Seen:
            return back.plus(observed(rules, blocks, a, get(blocks.order, j)))

        return loop(blocks.used, forward, sums[0], first), loop(first, backward, sums[1])

    total, back = loop(blocks.used, row, (jnp.zeros(()), Seen.none()))
    return total + leak_score(rules, back), back


def log_prior(rules: Rules, weights: Weights, blocks: Blocks) -> Array:
    return sealed(lambda *args: partition_score(*args) + graph_score(*args)[0], rules, weights, blocks)


def hyper_score(rules: Rules, hyper: Array) -> Array:
    """The log density of the inferred hyperparameters."""
    densities = jnp.stack([-hyper[0], -hyper[1], np.log(B2_MEDIAN) - 2 * log(B2_MEDIAN + hyper[2])])
    return jnp.where(rules.inferred, densities, 0).sum()


def tabulated(rules: Rules, weights: Weights, blocks: Blocks, stale: Array) -> Weights:
    """The table brought up to date, as far as the present class sizes are likely to reach."""
    _, b1, b2 = weights.hyper
    starts = jnp.stack([b1, b2, b1 + b2])
    reach = jnp.minimum(blocks.sizes.max() + 2, 256) ** 2
    rows = jnp.where(b1 > 0, jnp.minimum(reach, len(weights.rising)), 0)  # Per-pair shapes leave b1 at 0.
    valid = jnp.where(stale, 1, jnp.maximum(weights.tabled, 1))

    def extend(n: Array, rising: Array) -> Array:
        return put(rising, n, get(rising, n - 1) + log(starts + (n - 1)))

    return weights._replace(rising=loop(rows, extend, weights.rising, valid), tabled=rows)
