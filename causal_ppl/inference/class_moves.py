"""Moves on the classes and hyperparameters, with the observed or drawn edges held fixed.

Each leaves P(z, hyperparameters | edges) ^ power invariant. A sampler's power is 1; a search raises it.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from causal_ppl.inference import blocks as bl
from causal_ppl.inference.blocks import IN, OUT, Blocks, Rules, Seen, Weights
from causal_ppl.inference.compiled import Index, below, bump, fold, get, loop, pick, put, sealed, uniform
from causal_ppl.inference.special import log

Links = Callable[[Array, Array], Array]  # (z, node) -> [slot, OUT or IN, 2] listed pairs with each class


class Context(NamedTuple):
    rules: Rules
    weights: Weights
    power: Array
    links: Links


def accepted(key: Array, log_ratio: Array) -> Array:
    """The Metropolis-Hastings test. A ratio of NaN, from two impossible states, is a rejection."""
    return log(uniform(key, 0)) < log_ratio


def choose(key: Array, log_weights: Array, count: Array) -> tuple[Array, Array]:
    """An index below `count`, drawn in proportion to exp(log_weights), and the log of the weights' sum."""
    top = loop(count, lambda i, top: jnp.maximum(top, get(log_weights, i)), -jnp.inf)

    def offer(i: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        weight = jnp.exp(get(log_weights, i) - top)
        total = carry[1] + weight
        return jnp.where(uniform(key, i) * total < weight, i, carry[0]), total

    chosen, total = loop(count, offer, (jnp.int32(0), jnp.zeros(())))
    return chosen, top + jnp.log(total)


def _link(rules: Rules, blocks: Blocks, links: Array, slot: Array, way: Index) -> Seen:
    return bl.seen(rules, links, (slot, way), bl.members(blocks, slot))


def _with_leaks(rules: Rules, blocks: Blocks, links: Array, option: Array, back: Seen, sign: int = 1) -> Seen:
    """`back` plus a node's pairs that fall to the leak. Option 2i + 1 is class i, and 2i a new class before it."""

    def add(j: Array, total: Seen) -> Seen:
        outward, inward = (_link(rules, blocks, links, get(blocks.order, j), way) for way in (OUT, IN))
        return total.plus(outward, sign * (2 * j + 1 <= option)).plus(inward, sign * (2 * j + 1 >= option))

    return loop(blocks.used * rules.ordered, add, back)


def _meeting(context: Context, blocks: Blocks, links: Array, own: Array, other: Array, way: Array) -> Array:
    """The change in the block between two classes, in one direction, when a node joins `own`."""
    rules = context.rules
    a, b = jnp.where(way == OUT, own, other), jnp.where(way == OUT, other, own)
    extra = _link(rules, blocks, links, other, way)
    # Inside an unordered class, the inward pairs come on top of the outward ones.
    before = bl.observed(rules, blocks, a, b).plus(_link(rules, blocks, links, own, OUT), (own == other) & (way == IN))
    return bl.block_change(rules, context.weights, a, b, before, extra)


def meetings(context: Context, blocks: Blocks, links: Array, option: Array, floor: Array | float = -jnp.inf) -> Array:
    """The change in all blocks when a node in limbo takes `option`; or, if that is at most `floor`, some such number.

    Each block's change is a log probability, so the sum only falls and can be given up early.
    """
    ordered = context.rules.ordered
    own = get(blocks.order, jnp.where(option & 1, option >> 1, blocks.used))
    # An ordered class receives from the earlier classes and sends to the later ones; an unordered one does both.
    earlier = jnp.where(ordered, option >> 1, blocks.used)
    skip = jnp.where(ordered, option & 1, -blocks.used)

    def add(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        step, total = carry
        inward = step < earlier
        other = get(blocks.order, step + skip * ~inward)
        return step + 1, total + _meeting(context, blocks, links, own, other, jnp.where(inward, IN, OUT))

    count = blocks.used - skip
    return lax.while_loop(lambda c: (c[0] < count) & (c[1] > floor), add, (jnp.int32(0), jnp.zeros(())))[1]


def _rest(context: Context, blocks: Blocks, option: Array, back: Seen) -> Array:
    """The partition's and the leak's share of a node's conditional."""
    others = get(blocks.sizes, get(blocks.order, option >> 1)) * (option & 1)
    return bl.leak_score(context.rules, back) + bl.joining(context.rules, context.weights, others, blocks.used)


def _drawn_option(key: Array, context: Context, blocks: Blocks, links: Array, back: Seen, home: Array) -> Array:
    """A draw from the conditional of a node in limbo: the option whose log weight plus Gumbel noise is highest.

    `home`, where the node came from, is weighed first, so that most others are seen to lose after a few blocks. The
    leak and a new class are updated from gap to gap.
    """
    rules, fresh = context.rules, get(blocks.order, blocks.used)

    def head(option: Array, back: Seen) -> Array:
        return _rest(context, blocks, option, back) - log(-log(uniform(key, option))) / context.power

    def weigh(option: Array, carry: tuple[Array, Array, Seen, Array]) -> tuple[Array, Array, Seen, Array]:
        chosen, best, back, alone = carry
        slot, existing = get(blocks.order, option >> 1), (option & 1) == 1
        start = sealed(lambda: head(option, back))
        floor = jnp.where(option == home, jnp.inf, best - start)
        needed = jnp.where(option == 0, -jnp.inf, jnp.where(existing, floor, jnp.inf))
        blockwise = meetings(context, blocks, links, option, needed)
        alone = jnp.where(option == 0, blockwise, alone)
        blockwise = jnp.where(existing, blockwise, alone)
        chosen, best = pick(blockwise > floor, (option, start + blockwise), (chosen, best))
        # Reaching a class turns the node's outward pairs into leaks; passing it turns the inward ones into a block.
        way, sign = jnp.where(existing, IN, OUT), jnp.where(existing, -1, 1) * rules.ordered
        back = back.plus(_link(rules, blocks, links, slot, way), sign)
        return chosen, best, back, alone - sign * _meeting(context, blocks, links, fresh, slot, way)

    best = head(home, _with_leaks(rules, blocks, links, home, back)) + meetings(context, blocks, links, home)
    back = _with_leaks(rules, blocks, links, jnp.int32(0), back)
    return loop(2 * blocks.used + 1, weigh, (home, best, back, jnp.zeros(())))[0]


def sweep_nodes(key: Array, context: Context, blocks: Blocks) -> Blocks:
    """Redraw each free node's class in turn from its conditional: any class, or a new one in any gap."""
    rules = context.rules

    def move(node: Array, carry: tuple[Blocks, Seen]) -> tuple[Blocks, Seen]:
        blocks, back = carry
        slot, links = sealed(get, blocks.z, node), context.links(blocks.z, node)
        at = bl.position(blocks, slot)
        # Nothing reads the node's stay in limbo, and writing it before `links` is known would copy z for every node.
        blocks = bl.tally(blocks, node, slot, links, -1)._replace(z=blocks.z)
        back = _with_leaks(rules, blocks, links, 2 * at + 1, back, -1)
        alone = get(blocks.sizes, slot) == 0
        blocks = bl.closed(blocks, at, alone)
        option = _drawn_option(fold(key, node), context, blocks, links, back, 2 * at + 1 - alone)
        back = _with_leaks(rules, blocks, links, option, back)
        blocks = bl.opened(blocks, option >> 1, (option & 1) == 0)
        return bl.tally(blocks, node, get(blocks.order, option >> 1), links, 1), back

    def visit(node: Array, carry: tuple[Blocks, Seen]) -> tuple[Blocks, Seen]:
        return loop(get(rules.known, node) < 0, lambda _, carry: move(node, carry), carry)

    return loop(rules.size, visit, (blocks, bl.graph_score(rules, context.weights, blocks)[1]))[0]


def _gap_probability(home: Array, gap: Array, count: Array) -> Array:
    """A split puts its new class beside the old one half the time, and otherwise in any gap."""
    return 0.5 / (count + 1) + 0.25 * ((gap == home) | (gap == home + 1))


def _poured(blocks: Blocks, source: Array, target: Array, kept: bool) -> Blocks:
    """With all the nodes of one slot sent to another, and their counts with them if `kept`."""

    def pour(array: Array, out: tuple[Array, ...], into: tuple[Array, ...]) -> Array:
        return put(bump(array, into, sealed(get, array, *out)) if kept else array, out, 0)

    def rows(i: Array, counts: Array) -> Array:
        return pour(counts, (source, get(blocks.order, i)), (target, get(blocks.order, i)))

    def columns(i: Array, counts: Array) -> Array:
        return pour(counts, (get(blocks.order, i), source), (get(blocks.order, i), target))

    return blocks._replace(
        z=jnp.where(blocks.z == source, target, blocks.z),
        sizes=pour(blocks.sizes, (source,), (target,)),
        counts=loop(blocks.used, columns, loop(blocks.used, rows, blocks.counts)),
    )


def _merged(blocks: Blocks, keep: Array, drop: Array) -> Blocks:
    return bl.closed(_poured(blocks, drop, keep, kept=True), bl.position(blocks, drop), jnp.bool(True))


def _shuffled_members(
    key: Array, z: Array, size: Array, slot: Array, seeds: tuple[Array, Array]
) -> tuple[Array, Array]:
    """The slot's nodes, the two seeds first and the rest in random order."""

    def visit(node: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        def insert(_: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            members, count = carry
            spot = 2 + below(key, node, count - 1)
            return put(put(members, count, sealed(get, members, spot)), spot, node), count + 1

        return loop((get(z, node) == slot) & (node != seeds[0]) & (node != seeds[1]), insert, carry)

    return loop(size, visit, (put(put(jnp.zeros_like(z), 0, seeds[0]), 1, seeds[1]), jnp.int32(2)))


def _allocated(
    key: Array, context: Context, merged: Blocks, seeds: tuple[Array, Array], gap: Array, sides: Array, forced: Array
) -> tuple[Blocks, Array]:
    """Split the seeds' class by placing its nodes one at a time (Dahl 2003), and the log probability of doing so.

    The second seed opens a class at `gap`. With `forced`, each node goes where the boolean `sides` says.
    """
    rules = context.rules
    home = get(merged.z, seeds[0])
    members, count = _shuffled_members(fold(key, 0), merged.z, rules.size, home, seeds)
    blocks = bl.opened(_poured(merged, home, jnp.int32(len(merged.order) - 1), kept=False), gap, jnp.bool(True))
    options = 2 * jnp.stack([bl.position(blocks, home), gap]) + 1

    def place(i: Array, carry: tuple[Blocks, Seen, Array]) -> tuple[Blocks, Seen, Array]:
        blocks, back, log_q = carry
        node = get(members, i)
        links = context.links(blocks.z, node)

        def weigh(side: Array, gains: Array) -> Array:
            option = get(options, side)
            rest = _rest(context, blocks, option, _with_leaks(rules, blocks, links, option, back))
            return put(gains, side, rest + meetings(context, blocks, links, option))

        gains = loop(2, weigh, jnp.zeros(2))
        odds = jnp.clip(jnp.nan_to_num(gains[1] - gains[0]), -40, 40)
        odds = jnp.where(i == 1, jnp.inf, jnp.where((i == 0) | (get(rules.known, node) >= 0), -jnp.inf, odds))
        side = jnp.where(forced, get(sides, node), uniform(key, i + 1) * (1 + jnp.exp(-odds)) < 1)
        log_q = log_q - jnp.log1p(jnp.exp(jnp.where(side, -odds, odds)))
        back = _with_leaks(rules, blocks, links, get(options, side), back)
        return bl.tally(blocks, node, get(blocks.order, get(options, side) >> 1), links, 1), back, log_q

    back = bl.graph_score(rules, context.weights, blocks)[1]
    blocks, _, log_q = loop(count, place, (blocks, back, jnp.zeros(())))
    return blocks, log_q


def split_or_merge(key: Array, context: Context, blocks: Blocks, score: Array) -> tuple[Blocks, Array]:
    """Two random nodes either split their class, or the second one's class joins the first one's."""
    rules = context.rules
    first = below(key, 0, rules.size)
    second = (first + 1 + below(key, 1, rules.size - 1)) % rules.size
    keep, drop = get(blocks.z, first), get(blocks.z, second)
    merging = keep != drop
    # Given classes hold the first slots, and none may be dissolved or left by its own nodes.
    possible = (get(rules.known, second) < 0) & ~(merging & (drop <= rules.known.max()))
    merged = loop(merging, lambda _, blocks: _merged(blocks, keep, drop), blocks)
    merged_score = lax.cond(merging, lambda: bl.log_prior(rules, context.weights, merged), lambda: score)
    home = bl.position(merged, keep)
    drawn = jnp.where(uniform(key, 2) < 0.5, home + below(key, 3, 2), below(key, 3, merged.used + 1))
    gap = jnp.where(merging, bl.position(blocks, drop), drawn)
    log_gap, threshold = log(_gap_probability(home, gap, merged.used)), log(uniform(key, 4))
    # The reverse split's probability is at most 1, so most merges fail before it has to be worked out.
    hopeful = possible & (~merging | (threshold < context.power * (merged_score - score) + log_gap))

    def attempt(_: Array, current: tuple[Blocks, Array]) -> tuple[Blocks, Array]:
        split, log_q = _allocated(fold(key, 5), context, merged, (first, second), gap, current[0].z == drop, merging)
        split_score = bl.log_prior(rules, context.weights, split)
        for_split = context.power * (split_score - merged_score) - log_q - log_gap
        take = threshold < jnp.where(merging, -for_split, for_split)
        result = pick(take, pick(merging, (merged, merged_score), (split, split_score)), current)
        return result[0]._replace(most=split.most), result[1]

    return loop(hopeful, attempt, (blocks, score))


def proposed_order(key: Array, blocks: Blocks) -> Array:
    """A symmetric proposal that moves one class, to a neighbour's place half the time."""
    source = below(key, 0, blocks.used)
    target = jnp.where(uniform(key, 1) < 0.5, source + 2 * below(key, 2, 2) - 1, below(key, 2, blocks.used))
    return bl.shifted(blocks.order, source, jnp.clip(target, 0, blocks.used - 1))


def keeps_given_order(rules: Rules, order: Array, count: Array) -> Array:
    def advance(i: Array, expected: Array) -> Array:
        return expected + (get(order, i) == expected)

    return loop(count, advance, jnp.int32(0)) >= rules.fixed


def reorder(key: Array, context: Context, blocks: Blocks, score: Array) -> tuple[Blocks, Array]:
    order = proposed_order(key, blocks)
    allowed = keeps_given_order(context.rules, order, blocks.used)
    new = bl.log_prior(context.rules, context.weights, blocks._replace(order=order))
    take = allowed & accepted(fold(key, 3), context.power * (new - score))
    return blocks._replace(order=jnp.where(take, order, blocks.order)), jnp.where(take, new, score)


def sweep_classes(key: Array, context: Context, blocks: Blocks, splits: Array) -> Blocks:
    """`splits` attempts to split or merge, then a few to reorder."""
    carry = blocks, bl.log_prior(context.rules, context.weights, blocks)
    carry = loop(splits, lambda i, carry: split_or_merge(fold(key, 2 * i), context, *carry), carry)
    # The number of attempts may follow K only because reordering leaves K as it is.
    tries = jnp.minimum(carry[0].used - 1, 12) * context.rules.ordered
    return loop(tries, lambda i, carry: reorder(fold(key, 2 * i + 1), context, *carry), carry)[0]


def redraw_hyper(
    key: Array, rules: Rules, hyper: Array, likelihood: Callable[[Array], Array], least: Index = 1
) -> Array:
    """Random-walk steps in the logs of alpha, b1, b2, and b1 and b2 together, of a size drawn afresh each time.

    Each direction is tried at least `least` times.
    """
    directions = jnp.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 1, 1]], float)

    def step(i: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        hyper, score = carry
        stride = (2 * uniform(key, 3 * i) - 1) * 3 * jnp.exp(-2.5 * uniform(key, 3 * i + 1))
        change = stride * get(directions, (i > 0) * (1 + i % 4)) * rules.inferred
        new = hyper * jnp.exp(change)
        new_score = likelihood(new) + bl.hyper_score(rules, new)
        take = accepted(fold(key, 3 * i + 2), new_score - score + change.sum())
        return jnp.where(take, new, hyper), jnp.where(take, new_score, score)

    # The first step has no direction: it scores the starting point. The dearer a sweep, the more steps it can afford.
    return loop((1 + 4 * jnp.clip(rules.size // 50, least, 20)) * rules.inferred.any(), step, (hyper, -jnp.inf))[0]
