"""Redraw a class's position in the order from its conditional. The edges stay as they are."""

import math

from numpy.random import Generator

from causal_ppl.inference.mcmc.kernel.block_likelihood import layer_count, leak_logs, log_likelihood, pairs_at
from causal_ppl.inference.mcmc.kernel.blocks import move_class
from causal_ppl.inference.mcmc.kernel.density import block_score
from causal_ppl.inference.mcmc.kernel.random_draws import below, choose, normalise, tally
from causal_ppl.inference.mcmc.kernel.state import CLASS_ORDER, CLASSES, NO_CLASS, Blocks, ClassPrior, State, Target
from causal_ppl.jit.kernels import compiled


@compiled
def _passing_gain(prior: ClassPrior, blocks: Blocks, a: int, b: int) -> float:
    """How log P(G | z) changes when class b, which comes after class a, comes before it."""
    if prior.order_known and blocks.labels[a] != NO_CLASS and blocks.labels[b] != NO_CLASS:
        return -math.inf
    total = 0.0
    for layer in range(layer_count(blocks)):
        logs = leak_logs(blocks, layer, prior.maximise)
        forward, backward = pairs_at(blocks.counts, a, b, layer), pairs_at(blocks.counts, b, a, layer)
        after = block_score(prior, blocks, b, a, backward) + log_likelihood(logs, forward)
        total += after - block_score(prior, blocks, a, b, forward) - log_likelihood(logs, backward)
    return total


@compiled
def redraw_order(rng: Generator, target: Target, state: State) -> None:
    """As many steps as there are classes, which may depend on the state only because no step changes that number."""
    prior = target.prior
    blocks = state.blocks
    inverse_temperature = target.temperature.edges
    if prior.sparse or not prior.ordered:
        return
    count = blocks.totals[CLASSES]
    weights = state.scratch.weights[0, :count]
    for _ in range(count - 1):
        moved = below(rng, count)
        weights[moved] = 0
        for c in range(moved + 1, count):
            weights[c] = weights[c - 1] + inverse_temperature * _passing_gain(prior, blocks, moved, c)
        for c in range(moved - 1, -1, -1):
            weights[c] = weights[c + 1] + inverse_temperature * _passing_gain(prior, blocks, c, moved)
        normalise(weights)
        position = choose(rng, weights)
        move_class(prior, blocks, moved, position)
        tally(state.acceptance, CLASS_ORDER, position != moved)
