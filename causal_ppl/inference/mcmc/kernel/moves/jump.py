"""Take a table's node past one of its neighbours in the order, with new parents and children. This reverses edges."""

import math

import numpy as np
from numpy.random import Generator

from causal_ppl.inference.mcmc.kernel.graph import bayes_factor, differ, family, powered
from causal_ppl.inference.mcmc.kernel.moves.placement import (
    Placement,
    log_target,
    mean_odds,
    propose_children,
    put_back,
    scaled,
    take_out,
)
from causal_ppl.inference.mcmc.kernel.random_draws import below, choose, normalise, tally, threshold
from causal_ppl.inference.mcmc.kernel.state import CLASSES, FREE, JUMP, NO_CLASS, Blocks, ClassPrior, State, Target
from causal_ppl.jit.kernels import compiled

# A scan that changes more edges than this is all but sure to be rejected, so it is given up. The rule holds in
# both directions, which keeps the move reversible, and it limits one proposal, not a node's parents.
_MOST_FLIPS = 6


@compiled
def _weigh_places(prior: ClassPrior, blocks: Blocks, start: Placement, weights: np.ndarray) -> None:
    """Each place's probability, highest where it contradicts exactly one of the node's edges."""
    for place in range(len(weights)):
        weights[place] = 0
    for other, c in enumerate(blocks.classes):
        if start.parents[other] or start.children[other]:
            for place in range(2 * c + 2) if start.parents[other] else range(2 * c + 1, len(weights)):
                weights[place] += 1
    # New classes are seldom accepted unless there are many classes already.
    opening = math.log((blocks.totals[CLASSES] + 1) / len(blocks.classes) / 2)
    joining = -math.inf if prior.sparse else 0.0
    for place, contradicted in enumerate(weights):
        weights[place] = (1 - contradicted if contradicted else -2.0) + (joining if place % 2 else opening)
    normalise(weights)


@compiled
def _scan_parents(
    rng: Generator, target: Target, state: State, node: int, start: Placement, end: Placement, first: int, replay: bool
) -> tuple[float, float]:
    """Redraw the parents at `end.place` by one Gibbs scan from those of `start`, beginning at the node `first`.

    Returns the scan's log probability, or NaN if it was given up, and the family's score. The outcome is written to
    the arrays of `end`; with `replay`, it is the parents that are there already.
    """
    scratch = state.scratch
    classes = state.blocks.classes
    size = len(start.parents)
    table = target.evidence
    unknowns = state.graph.unknowns
    odds = scratch.numbers[0]
    parents, gains = (scratch.masks[3], scratch.numbers[3, :size]) if replay else (end.parents, end.gains)
    for other in range(size):
        parents[other], gains[other] = start.parents[other] and 2 * classes[other] + 1 < end.place, start.gains[other]
    score = family(table, unknowns, node, parents, gains) if differ(parents, start.parents) else start.score
    mean_odds(target.prior, state.blocks, end.place, odds)

    # Candidates that `start` could not have come first, so that a reversed edge is there before the rest react to it.
    log_chance, chance, flips = 0.0, 1.0, 0
    for low, high in ((start.place, end.place), (0, min(start.place, end.place))):
        for turn in range(first, first + size if low < high else 0):
            other = turn if turn < size else turn - size
            if low <= 2 * classes[other] + 1 < high and target.evidence.status[node, other] == FREE:
                weight = powered(
                    target.temperature, odds[classes[other]] * bayes_factor(target.temperature, gains[other])
                )
                drawn = end.parents[other] if replay else rng.random() * (1 + weight) < weight
                log_chance, chance = scaled(log_chance, chance * (weight if drawn else 1.0) / (1 + weight))
                if drawn != parents[other]:
                    parents[other] = drawn
                    flips = flips + 1
                    if flips > _MOST_FLIPS:
                        return math.nan, score
                    score = family(table, unknowns, node, parents, gains)
    return log_chance + math.log(chance), score


@compiled
def jump_nodes(rng: Generator, target: Target, state: State, nodes: range) -> None:
    prior = target.prior
    blocks = state.blocks
    scratch = state.scratch
    size = len(state.blocks.classes)
    factors = scratch.numbers[1]
    for node in nodes:
        if prior.known[node] != NO_CLASS:
            continue
        old = take_out(target, state, node, factors)
        first = below(rng, size)
        chances = scratch.weights[0, : 2 * blocks.totals[CLASSES] + 1]
        _weigh_places(prior, blocks, old, chances)
        new = Placement(choose(rng, chances), scratch.masks[2], scratch.masks[1], 0.0, scratch.numbers[2, :size])
        log_forth, score = _scan_parents(rng, target, state, node, old, new, first, False)
        log_forth += math.log(chances[new.place])
        log_forth += propose_children(rng, target, state, factors, new.place, new.children, False)
        new = Placement(new.place, new.parents, new.children, score, new.gains)

        needed = threshold(rng)
        log_ratio = log_target(target, state, node, new) - log_target(target, state, node, old) - log_forth
        log_ratio += propose_children(rng, target, state, factors, old.place, old.children, True)
        # The rest of the way back has a probability of at most 1, so it is skipped when even that would not do.
        accepted = needed < log_ratio
        if accepted:
            _weigh_places(prior, blocks, new, chances)
            log_back = math.log(chances[old.place]) + _scan_parents(rng, target, state, node, new, old, first, True)[0]
            accepted = needed < log_ratio + log_back
        put_back(target, state, node, new if accepted else old)
        tally(state.acceptance, JUMP, accepted and new.place != old.place)
