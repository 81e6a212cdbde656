"""A relation's main move: redraw each node's class from its conditional, among all classes and every gap."""

import math

import numpy as np
from numpy.random import Generator

from causal_ppl.inference.mcmc.kernel.block_likelihood import NO_PAIRS, layer_count, leak_logs, log_likelihood, pairs_at
from causal_ppl.inference.mcmc.kernel.blocks import count_links, join, leave, lift
from causal_ppl.inference.mcmc.kernel.density import block_change, block_gain, seating_gain
from causal_ppl.inference.mcmc.kernel.random_draws import NEGLIGIBLE, choose, normalise, tally
from causal_ppl.inference.mcmc.kernel.state import (
    CLASSES,
    IN,
    NO_CLASS,
    NODE_CLASS,
    OUT,
    Blocks,
    ClassPrior,
    State,
    Target,
)
from causal_ppl.jit.kernels import compiled


@compiled
def _weigh_order(prior: ClassPrior, blocks: Blocks, links: np.ndarray, gaps: np.ndarray, leaks: np.ndarray) -> None:
    """The log probability of the node's links: of all for a new class in each gap, of the leaked for each class.

    A place differs from the next by the links with one class, so these are running sums from either end.
    """
    count = blocks.totals[CLASSES]
    gaps[:] = 0.0
    for layer in range(layer_count(blocks)):
        logs = leak_logs(blocks, layer, prior.maximise)
        leaked = opened = 0.0
        for c in range(count):
            leaked += log_likelihood(logs, pairs_at(links, c, OUT, layer))
            opened += block_change(prior, blocks, c, count, NO_PAIRS, pairs_at(links, c, IN, layer))
            leaks[c] += leaked
            gaps[c + 1] += leaked + opened
        leaked = opened = 0.0
        for c in range(count - 1, -1, -1):
            leaked += log_likelihood(logs, pairs_at(links, c, IN, layer))
            opened += block_change(prior, blocks, count, c, NO_PAIRS, pairs_at(links, c, OUT, layer))
            leaks[c] += leaked
            gaps[c] += leaked + opened


@compiled
def _gumbel(rng: Generator) -> float:
    return -math.log(-math.log(1 - rng.random()))


@compiled
def _draw_place(
    rng: Generator, target: Target, blocks: Blocks, links: np.ndarray, home: int, side: bool, weights: np.ndarray
) -> int:
    """The place whose log weight plus Gumbel noise is highest is a draw from the conditional.

    The gaps compete as one. The node's own class comes next, so that most others are seen to lose after a few blocks.
    """
    prior = target.prior
    temperature = target.temperature
    count = blocks.totals[CLASSES]
    gaps = weights[0, : count + 1]
    leaks = weights[1, :count]
    leaks[:] = 0.0
    if prior.ordered:
        _weigh_order(prior, blocks, links, gaps, leaks)
    else:
        gaps[:] = block_gain(prior, blocks, links, 0, -math.inf)
    for gap in range(count + 1):
        gaps[gap] *= temperature.edges
    best = normalise(gaps) + temperature.classes * seating_gain(prior, blocks, 0) + _gumbel(rng)
    winner = 2 * choose(rng, gaps)

    for turn in range(home // 2, home // 2 + count):
        c = turn if turn < count else turn - count
        weight = temperature.classes * seating_gain(prior, blocks, 2 * c + 1) + temperature.edges * leaks[c]
        if blocks.sides[c] == side and weight > best - NEGLIGIBLE:
            weight += _gumbel(rng)
            weight += temperature.edges * block_gain(
                prior, blocks, links, 2 * c + 1, (best - weight) / temperature.edges
            )
            if weight > best:
                best = weight
                winner = 2 * c + 1
    return winner


@compiled
def redraw_classes(rng: Generator, target: Target, state: State) -> None:
    prior = target.prior
    blocks = state.blocks
    links = state.scratch.links
    for node in range(len(blocks.classes)):
        if prior.known[node] != NO_CLASS:
            continue
        own = lift(blocks, node)
        count_links(target.evidence, state.graph.parents, blocks, node, links)
        home = leave(prior, blocks, own, links)
        place = _draw_place(rng, target, blocks, links, home, node >= prior.rows, state.scratch.weights)
        join(prior, blocks, node, place, links)
        tally(state.acceptance, NODE_CLASS, place != home)
