"""Split a class in two, or merge two, by sequential allocation (Dahl 2003). The edges stay as they are."""

import math

import numpy as np
from numpy.random import Generator

from causal_ppl.inference.mcmc.kernel.block_likelihood import statistic_count
from causal_ppl.inference.mcmc.kernel.blocks import close_class, copy_blocks, count_links, join, lift, open_class, seat
from causal_ppl.inference.mcmc.kernel.density import block_gain, leak_gain, log_density, seating_gain
from causal_ppl.inference.mcmc.kernel.random_draws import below, tally, threshold
from causal_ppl.inference.mcmc.kernel.state import (
    CLASSES,
    EDGES,
    NO_CLASS,
    SPLIT_MERGE,
    Blocks,
    ClassPrior,
    State,
    Target,
)
from causal_ppl.jit.kernels import compiled

_MOST_LOG_ODDS = 30.0  # Either side keeps some chance, so that every split can be proposed.


@compiled
def _merge(prior: ClassPrior, blocks: Blocks, kept: int, dropped: int) -> None:
    counts = blocks.counts
    for node in range(len(blocks.classes)):
        if blocks.classes[node] == dropped:
            lift(blocks, node)
            seat(blocks, node, kept, 1)
    for value in range(statistic_count(blocks)):
        for c in range(blocks.totals[CLASSES]):
            counts[kept, c, value] = counts[kept, c, value] + counts[dropped, c, value]
            counts[dropped, c, value] = 0
        for c in range(blocks.totals[CLASSES]):
            counts[c, kept, value] = counts[c, kept, value] + counts[c, dropped, value]
            counts[c, dropped, value] = 0
    close_class(prior, blocks, dropped)


@compiled
def _empty_class(rng: Generator, blocks: Blocks, first: int, second: int, members: np.ndarray) -> int:
    """Take every node out of the two nodes' class. Lists them, the others in random order, and returns how many."""
    own = blocks.classes[first]
    count = 2
    members[0], members[1] = first, second
    for node in range(len(blocks.classes)):
        if blocks.classes[node] == own:
            lift(blocks, node)
            if node != first and node != second:
                spot = 2 + below(rng, count - 1)
                members[count] = members[spot]
                members[spot] = node
                count += 1
    for c in range(blocks.totals[CLASSES]):
        for value in range(statistic_count(blocks)):
            blocks.counts[own, c, value] = blocks.counts[c, own, value] = 0
    return count


@compiled
def _split(rng: Generator, target: Target, state: State, first: int, second: int, gap: int, replay: bool) -> float:
    """In the scratch blocks, `second` opens a class at `gap`, and each classmate follows it or stays with `first`.

    Returns the log probability of their choices. With `replay`, they choose as they stand in the state's own blocks.
    """
    prior = target.prior
    temperature = target.temperature
    trial = state.scratch.blocks
    links = state.scratch.links
    home = trial.classes[first]
    edges = trial.totals[EDGES]
    members = state.scratch.nodes[0]
    count = _empty_class(rng, trial, first, second, members)
    open_class(prior, trial, gap)
    places = (2 * (home + (gap <= home)) + 1, 2 * gap + 1)
    log_chance = 0.0
    for node in members[:count]:
        count_links(target.evidence, state.graph.parents, trial, node, links)
        follows = node == second
        if node != first and node != second and prior.known[node] == NO_CLASS:
            log_odds = 0.0
            for side in range(2):
                place = places[side]
                fit = leak_gain(prior, trial, links, place) + block_gain(prior, trial, links, place, -math.inf)
                log_odds += (2 * side - 1) * (
                    temperature.classes * seating_gain(prior, trial, place) + temperature.edges * fit
                )
            odds = 1.0 if math.isnan(log_odds) else math.exp(max(-_MOST_LOG_ODDS, min(log_odds, _MOST_LOG_ODDS)))
            if replay:
                follows = state.blocks.classes[node] == state.blocks.classes[second]
            else:
                follows = rng.random() * (1 + odds) < odds
            log_chance += math.log((odds if follows else 1.0) / (1 + odds))
        join(prior, trial, node, places[1] if follows else places[0], links)
    trial.totals[EDGES] = edges
    return log_chance


@compiled
def _log_gap_chance(home: int, gap: int, count: int) -> float:
    """A split puts its new class beside the old one half the time, and otherwise in any gap."""
    return math.log(0.5 / (count + 1) + 0.25 * (gap == home or gap == home + 1))


@compiled
def split_or_merge(rng: Generator, target: Target, state: State) -> None:
    """Two random nodes of one side either split their class, or the second one's class joins the first one's."""
    prior = target.prior
    temperature = target.temperature
    blocks = state.blocks
    trial = state.scratch.blocks
    if prior.sparse:
        return
    first = below(rng, len(blocks.classes))
    start, size = (0, prior.rows) if first < prior.rows else (prior.rows, len(blocks.classes) - prior.rows)
    if size == 1:
        return
    second = start + (first - start + 1 + below(rng, size - 1)) % size
    kept, dropped = blocks.classes[first], blocks.classes[second]
    # A given class may be neither dissolved nor left by its own nodes.
    if prior.known[second] != NO_CLASS or (kept != dropped and blocks.labels[dropped] != NO_CLASS):
        return
    copy_blocks(prior, blocks, trial)
    before = log_density(prior, temperature, blocks)
    needed = threshold(rng)

    if kept == dropped:
        count = blocks.totals[CLASSES]
        gap = kept + below(rng, 2) if rng.random() < 0.5 else below(rng, count + 1)
        log_forth = _log_gap_chance(kept, gap, count) + _split(rng, target, state, first, second, gap, False)
        accepted = needed < log_density(prior, temperature, trial) - before - log_forth
        if accepted:
            copy_blocks(prior, trial, blocks)
    else:
        _merge(prior, trial, kept, dropped)
        log_ratio = log_density(prior, temperature, trial) - before
        log_ratio += _log_gap_chance(trial.classes[first], dropped, trial.totals[CLASSES])
        # The split back has a probability of at most 1, so most merges fail before it is worked out.
        accepted = needed < log_ratio and needed < log_ratio + _split(rng, target, state, first, second, dropped, True)
        if accepted:
            _merge(prior, blocks, kept, dropped)
    tally(state.acceptance, SPLIT_MERGE, accepted)
