"""Let the nodes of a triangle, or of two that share an edge, trade classes, with new edges among them.

Such nodes can often be linked in ways that fit about equally well, with only worse ones in between. They are the
*members*, and the classes that they start in their *homes*.
"""

import math
from itertools import permutations

import numpy as np
from numpy.random import Generator

from causal_ppl.data.relation.pair_codes import ABSENT, PRESENT
from causal_ppl.inference.mcmc.kernel.density import edge_odds
from causal_ppl.inference.mcmc.kernel.graph import copy_family, rescore
from causal_ppl.inference.mcmc.kernel.random_draws import below, choose, normalise, tally
from causal_ppl.inference.mcmc.kernel.state import B1, B2, EDGES, FREE, NO_CLASS, TRIANGLES, State, Target
from causal_ppl.jit.kernels import compiled, inlined

_MOST_MEMBERS = 4  # Any subset of the other three is then one toggle away from none of them, or from all.
_SUBSETS = 2**_MOST_MEMBERS
# [trade, member] whose class it takes. The first changes nothing, and the first six leave out the fourth member.
_TRADES = 3 - np.array(list(permutations(range(_MOST_MEMBERS))))[:, ::-1]


@inlined
def _linked(parents: np.ndarray, first: int, second: int) -> bool:
    return parents[first, second] | parents[second, first]


@inlined
def _is_among(node: int, members: np.ndarray) -> bool:
    found = False
    for member in members:
        found |= member == node
    return found


@compiled
def _linked_to(parents: np.ndarray, node: int, among: np.ndarray, found: np.ndarray) -> int:
    """List those `among` that are linked to the node, and return their number."""
    count = 0
    for other in among:
        found[count] = other
        count += _linked(parents, node, other)
    return count


@compiled
def _partners(parents: np.ndarray, near: np.ndarray, found: np.ndarray) -> int:
    """The same for those of a node's neighbours that are linked to another of them."""
    count = 0
    for partner in near:
        is_linked = False
        for other in near:
            is_linked |= _linked(parents, partner, other)
        found[count] = partner
        count += is_linked
    return count


@compiled
def _chance(parents: np.ndarray, members: np.ndarray, near: np.ndarray, room: np.ndarray) -> float:
    """In proportion to the chance that the first member picks the others. 0 if it has lost one of its neighbours."""
    others = members[1:]
    ways = 0.0
    for partner in others:
        if _linked_to(parents, partner, others, room) == len(others) - 1:
            ways += 1 / _linked_to(parents, partner, near, room) ** 2
    if ways == 0 or _linked_to(parents, members[0], others, room) < len(others):
        return 0.0
    return ways / _partners(parents, near, room)


@compiled
def _weigh_families(target: Target, state: State, members: np.ndarray, per_edge: float) -> None:
    """[member, subset of the members] the log weights of those as its parents, beside its others, into `numbers`."""
    trial, weights = state.scratch.graph, state.scratch.numbers
    for i, unknown in enumerate(state.graph.unknowns):
        trial.unknowns[i] = unknown
    for i, node in enumerate(members):
        copy_family(state.graph, trial, node)
        everyone = (1 << len(members)) - 1 - (1 << i)
        for subset in range(_SUBSETS):
            weights[i, subset] = -math.inf
        for subset in (0, everyone):
            for j, other in enumerate(members):
                trial.parents[node, other] = subset >> j & 1
            rescore(target.evidence, trial, node)
            count = len(members) - 1 if subset else 0
            weights[i, subset] = target.temperature.table * trial.scores[node] + per_edge * count
            for j, other in enumerate(members):
                gain = target.temperature.table * trial.gains[node, other] + per_edge
                if j != i:
                    weights[i, subset ^ (1 << j)] = weights[i, subset] + (-gain if subset else gain)


@compiled
def _weigh_subsets(state: State, members: np.ndarray, homes: np.ndarray, trade: int, i: int) -> float:
    """Member i's probabilities of each subset after a trade, into the second of `weights`. Returns their log sum."""
    chances = state.scratch.weights[1, :_SUBSETS]
    later = 0
    for j in range(len(members)):
        later |= (homes[_TRADES[trade, j]] >= homes[_TRADES[trade, i]]) << j
    for subset in range(len(chances)):
        chances[subset] = -math.inf if subset & later else state.scratch.numbers[i, subset]
    return normalise(chances)


@compiled
def _weigh_trades(state: State, members: np.ndarray, homes: np.ndarray, chances: np.ndarray) -> None:
    """With the edges among the members summed out. Their other edges have to go on running forward."""
    parents, classes = state.graph.parents, state.blocks.classes
    for trade in range(len(chances)):
        chances[trade] = 0
    for i, node in enumerate(members):
        earliest, latest = 0, len(classes)
        for other, c in enumerate(classes):
            if parents[node, other] and not _is_among(other, members):
                earliest = max(earliest, c + 1)
            if parents[other, node] and not _is_among(other, members):
                latest = min(latest, c - 1)
        for trade in range(len(chances)):
            if chances[trade] > -math.inf:
                fits = earliest <= homes[_TRADES[trade, i]] <= latest
                chances[trade] += _weigh_subsets(state, members, homes, trade, i) if fits else -math.inf
    normalise(chances)


@compiled
def _count_edges(target: Target, state: State, members: np.ndarray, sign: int) -> float:
    """Count the members' edges into their blocks, or with the sign -1 out. Returns the change in log P(G | z)."""
    blocks, parents = state.blocks, state.graph.parents
    change = 0.0
    for node in members:
        for other, c in enumerate(blocks.classes):
            if parents[node, other] or (parents[other, node] and not _is_among(other, members)):
                a, b = min(c, blocks.classes[node]), max(c, blocks.classes[node])
                change += sign * math.log(edge_odds(target.prior, blocks, a, b, (1 - sign) // 2, (1 + sign) // 2))
                blocks.totals[EDGES] += sign
                if not target.prior.sparse:
                    blocks.counts[a, b, PRESENT] += sign
                    blocks.counts[a, b, ABSENT] -= sign
    return change


@compiled
def _rewire(target: Target, state: State, members: np.ndarray, homes: np.ndarray, trade: int, subsets: int) -> float:
    """Make a trade, with four bits of `subsets` for each member's parents. Returns the change in log P(G | z)."""
    change = _count_edges(target, state, members, -1)
    for i, node in enumerate(members):
        state.blocks.classes[node] = homes[_TRADES[trade, i]]
        for j, other in enumerate(members):
            state.graph.parents[node, other] = subsets >> (_MOST_MEMBERS * i + j) & 1
    return change + _count_edges(target, state, members, 1)


@compiled
def _redraw(rng: Generator, target: Target, state: State, members: np.ndarray, near: np.ndarray) -> bool:
    """A Gibbs step if all edges had one rate, and a Metropolis-Hastings test for the blocks' own."""
    blocks, graph, scratch, temperature = state.blocks, state.graph, state.scratch, target.temperature
    homes = scratch.nodes[3, : len(members)]
    before = 0
    for i, node in enumerate(members):
        homes[i] = blocks.classes[node]
        for j, other in enumerate(members):
            if target.prior.known[node] != NO_CLASS or (i != j and target.evidence.status[node, other] != FREE):
                return False
            before |= graph.parents[node, other] << (_MOST_MEMBERS * i + j)
    log_odds = math.log(blocks.hyper[B1] / blocks.hyper[B2])
    _weigh_families(target, state, members, temperature.edges * log_odds - temperature.edge_penalty)
    chances = scratch.weights[0, : len(_TRADES) if len(members) == _MOST_MEMBERS else 6]
    _weigh_trades(state, members, homes, chances)
    trade = choose(rng, chances)
    after = 0
    for i in range(len(members)):
        _weigh_subsets(state, members, homes, trade, i)
        after |= choose(rng, scratch.weights[1, :_SUBSETS]) << (_MOST_MEMBERS * i)
    if trade == 0 and after == before:
        return False

    edges, forth = blocks.totals[EDGES], _chance(graph.parents, members, near, scratch.nodes[1])
    change = _rewire(target, state, members, homes, trade, after) - (blocks.totals[EDGES] - edges) * log_odds
    back = _chance(graph.parents, members, near, scratch.nodes[1])
    if rng.random() * forth >= back * math.exp(temperature.edges * change):
        _rewire(target, state, members, homes, 0, before)
        return False
    for i, node in enumerate(members):
        if ((after ^ before) >> (_MOST_MEMBERS * i)) % _SUBSETS:
            rescore(target.evidence, graph, node)
    return after != before


@compiled
def redraw_triangles(rng: Generator, target: Target, state: State, nodes: range) -> None:
    """Each node picks a neighbour, and then twice one of the neighbours that the two share."""
    parents = state.graph.parents
    neighbours, room, members = state.scratch.nodes[0], state.scratch.nodes[1], state.scratch.nodes[2]
    for node in nodes:
        degree = 0
        for other in range(len(parents)):
            neighbours[degree] = other
            degree += _linked(parents, node, other)
        near = neighbours[:degree]
        count = _partners(parents, near, room)
        if count:
            partner = room[below(rng, count)]
            shared = _linked_to(parents, partner, near, room)
            third = room[below(rng, shared)]
            fourth = room[below(rng, shared)]
            size = 3 + (fourth != third)
            members[0], members[1], members[2], members[size - 1] = node, partner, third, fourth
            tally(state.acceptance, TRIANGLES, _redraw(rng, target, state, members[:size], near))
