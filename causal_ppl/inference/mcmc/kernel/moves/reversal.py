"""Move a class in the order, or mirror the whole order, and reverse the edges that then run backward."""

from numpy.random import Generator

from causal_ppl.data.relation.pair_codes import ABSENT, PRESENT
from causal_ppl.inference.mcmc.kernel.blocks import copy_blocks, move_class
from causal_ppl.inference.mcmc.kernel.density import log_edges
from causal_ppl.inference.mcmc.kernel.graph import copy_family, differ, family
from causal_ppl.inference.mcmc.kernel.random_draws import below, tally, threshold
from causal_ppl.inference.mcmc.kernel.state import (
    CLASSES,
    FORBIDDEN,
    NO_CLASS,
    REQUIRED,
    REVERSAL,
    Blocks,
    ClassPrior,
    State,
    Target,
)
from causal_ppl.jit.kernels import compiled

_MIRROR_SHARE = 0.1


@compiled
def _propose_order(rng: Generator, prior: ClassPrior, blocks: Blocks) -> None:
    """A symmetric proposal. A class that moves takes a neighbour's position half the time."""
    count = blocks.totals[CLASSES]
    counts = blocks.counts
    if rng.random() < _MIRROR_SHARE:
        for position in range(count - 1):
            move_class(prior, blocks, count - 1, position)
    else:
        moved = below(rng, count)
        position = moved + 2 * below(rng, 2) - 1 if rng.random() < 0.5 else below(rng, count)
        move_class(prior, blocks, moved, max(0, min(position, count - 1)))
    for b in range(0 if prior.sparse else count):
        for a in range(b):
            turned = counts[b, a, PRESENT]
            counts[a, b, PRESENT], counts[a, b, ABSENT] = counts[a, b, PRESENT] + turned, counts[a, b, ABSENT] - turned
            counts[b, a, PRESENT], counts[b, a, ABSENT] = 0, counts[b, a, ABSENT] + turned


@compiled
def _keeps_given_order(prior: ClassPrior, blocks: Blocks) -> bool:
    expected = 0
    for label in blocks.labels[: blocks.totals[CLASSES]]:
        if prior.order_known and label != NO_CLASS:
            if label != expected:
                return False
            expected += 1
    return True


@compiled
def reverse_edges(rng: Generator, target: Target, state: State) -> None:
    prior = target.prior
    temperature = target.temperature
    status = target.evidence.status
    graph = state.graph
    blocks = state.scratch.blocks
    new = state.scratch.graph
    size = len(graph.scores)
    changed = state.scratch.masks[0]
    copy_blocks(prior, state.blocks, blocks)
    _propose_order(rng, prior, blocks)
    allowed = _keeps_given_order(prior, blocks)
    for node in range(size):
        for other in range(size):
            linked = graph.parents[node, other] | graph.parents[other, node]
            new.parents[node, other] = linked & (blocks.classes[other] < blocks.classes[node])
            allowed &= status[node, other] != (FORBIDDEN if new.parents[node, other] else REQUIRED)

    accepted = False
    if allowed:
        log_ratio = temperature.edges * (log_edges(prior, blocks) - log_edges(prior, state.blocks))
        for node in range(size):
            changed[node] = differ(new.parents[node], graph.parents[node])
            if changed[node]:
                new.scores[node] = family(target.evidence, graph.unknowns, node, new.parents[node], new.gains[node])
                log_ratio += temperature.table * (new.scores[node] - graph.scores[node])
        accepted = threshold(rng) < log_ratio
    if accepted:
        copy_blocks(prior, blocks, state.blocks)
        for node in range(size):
            if changed[node]:
                copy_family(new, graph, node)
    tally(state.acceptance, REVERSAL, accepted)
