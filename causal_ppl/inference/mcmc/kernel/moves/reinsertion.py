"""Give a table's node a new place and new children. It keeps its parents."""

import math

import numpy as np
from numpy.random import Generator

from causal_ppl.inference.mcmc.kernel.density import seating_gain
from causal_ppl.inference.mcmc.kernel.graph import differ
from causal_ppl.inference.mcmc.kernel.moves.placement import (
    Placement,
    log_target,
    mean_odds,
    propose_children,
    put_back,
    scaled,
    take_out,
)
from causal_ppl.inference.mcmc.kernel.random_draws import choose, normalise, tally, threshold
from causal_ppl.inference.mcmc.kernel.state import CLASSES, NO_CLASS, REINSERTION, Blocks, ClassPrior, State, Target
from causal_ppl.jit.kernels import compiled


@compiled
def _weigh_places(
    prior: ClassPrior, blocks: Blocks, parents: np.ndarray, factors: np.ndarray, odds: np.ndarray, weights: np.ndarray
) -> None:
    """Each place's probability under the blocks' mean rates, with the children summed out.

    At the rate r, a later node weighs 1 - r + r * its factor, a parent r, and any other earlier node 1 - r.
    """
    count = blocks.totals[CLASSES]
    earliest = 0
    parent_count = 0
    for other, c in enumerate(blocks.classes):
        if parents[other]:
            earliest = max(earliest, c + 1)
            parent_count = parent_count + 1
    for place in range(len(weights)):
        weights[place] = 0.0 if place >= 2 * earliest else -math.inf

    # A new class has the same rate with every class, so each gap gains on the next by the nodes in between.
    mean_odds(prior, blocks, 0, odds)
    weights[2 * count] = seating_gain(prior, blocks, 0) - (len(parents) - 1) * math.log1p(odds[0])
    weights[2 * count] += parent_count * math.log(odds[0])
    for other, c in enumerate(blocks.classes):
        if c >= earliest:
            weights[2 * c] += math.log(1 + odds[c] * factors[other])
    for gap in range(count - 1, earliest - 1, -1):
        weights[2 * gap] += weights[2 * gap + 2]

    for own in range(earliest, count):
        weights[2 * own + 1] = seating_gain(prior, blocks, 2 * own + 1)
        if not prior.sparse:
            mean_odds(prior, blocks, 2 * own + 1, odds)
            log_part, product = 0.0, 1.0
            for other, c in enumerate(blocks.classes):
                if c != NO_CLASS and c != own:
                    weight = 1 + odds[c] * factors[other] if c > own else odds[c] if parents[other] else 1.0
                    log_part, product = scaled(log_part, product * (weight / (1 + odds[c])))
            weights[2 * own + 1] += log_part + math.log(product)
    normalise(weights)


@compiled
def reinsert_nodes(rng: Generator, target: Target, state: State, nodes: range) -> None:
    blocks, scratch = state.blocks, state.scratch
    factors, children = scratch.numbers[1], scratch.masks[1]
    for node in nodes:
        old = take_out(target, state, node, factors)
        place = old.place
        log_ratio = 0.0
        if target.prior.known[node] == NO_CLASS:
            chances = scratch.weights[0, : 2 * blocks.totals[CLASSES] + 1]
            _weigh_places(target.prior, blocks, old.parents, factors, scratch.numbers[0], chances)
            place = choose(rng, chances)
            log_ratio = math.log(chances[old.place] / chances[place])
        log_ratio -= propose_children(rng, target, state, factors, place, children, False)
        new = Placement(place, old.parents, children, old.score, old.gains)

        accepted = False
        if new.place != old.place or differ(new.children, old.children):
            log_ratio += propose_children(rng, target, state, factors, old.place, old.children, True)
            accepted = threshold(rng) < log_ratio + log_target(target, state, node, new) - log_target(
                target, state, node, old
            )
        put_back(target, state, node, new if accepted else old)
        tally(state.acceptance, REINSERTION, accepted)
