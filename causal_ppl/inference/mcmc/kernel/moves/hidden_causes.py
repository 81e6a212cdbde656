"""Moves on a table's hidden causes, which only the coldest rung has.

Between sweeps, their state is the equations of their children. A sweep first moves those with the causes' values
integrated out, which lets a cause take the place of several edges. It then draws the values, and all other moves take
them for data, with the equations integrated out. At its end it draws the equations again.
"""

import math

import numpy as np
from numpy.random import Generator

from causal_ppl.inference.mcmc.kernel.density import log_edges
from causal_ppl.inference.mcmc.kernel.graph import bayes_factor, rescore
from causal_ppl.inference.mcmc.kernel.moves.parents import count_flip, flip, is_open, prior_odds
from causal_ppl.inference.mcmc.kernel.random_draws import below, choose, normalise, tally, threshold
from causal_ppl.inference.mcmc.kernel.state import HIDDEN_CHILDREN, HIDDEN_PAIR, State, Target
from causal_ppl.jit.kernels import compiled, inlined
from causal_ppl.model.scores.bge.hidden import (
    HiddenCauses,
    draw_causes,
    draw_equation,
    expect_causes,
    first_cause,
    is_confounded,
    log_densities,
    mean_unexplained,
    rotate_values,
)
from causal_ppl.model.scores.bge.kernel import BGeScorer, factorise

_PARENT_SHARE = 0.8  # of the new causes that are proposed in place of an edge


@inlined
def _count(mask: np.ndarray) -> int:
    total = 0
    for entry in mask:
        total += entry
    return total


@inlined
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@inlined
def _is_simple(scorer: BGeScorer, hidden: HiddenCauses, node: int) -> bool:
    """Whether the moves on equations take it. One of several columns gets its causes by the Gibbs step alone."""
    return hidden.prior.eligible[node] and scorer.start[node + 1] - scorer.start[node] == 1


@compiled
def log_prior(scorer: BGeScorer, hidden: HiddenCauses) -> float:
    total = 0.0
    pairs = 0
    for cause in range(hidden.present[0]):
        size = _count(scorer.hidden[:, cause])
        total += hidden.prior.log_size[size]
        pairs += size == 2
    return total + hidden.prior.log_count[pairs, hidden.present[0] - pairs]


@compiled
def _swap_causes(scorer: BGeScorer, hidden: HiddenCauses, one: int, other: int) -> None:
    at = first_cause(hidden)
    for causes in scorer.hidden:
        causes[one], causes[other] = causes[other], causes[one]
    for equation in hidden.equations:
        equation[at + one], equation[at + other] = equation[at + other], equation[at + one]


@compiled
def _focus(rng: Generator, target: Target, state: State, hidden: HiddenCauses, node: int) -> None:
    """Score a node given the other equations, and see that it has one of its own."""
    scorer = target.evidence.scorer
    expect_causes(scorer, hidden, node)
    rescore(target.evidence, state.graph, node)
    if not is_confounded(scorer, node):
        draw_equation(rng, scorer, hidden, state.graph.unknowns[0], node, state.graph.parents[node])


@compiled
def _densities(target: Target, state: State, hidden: HiddenCauses, node: int) -> tuple[float, float]:
    """In logs: the part of the target that a node's equation changes, and the density of proposing that equation."""
    graph = state.graph
    exact, proposed = log_densities(target.evidence.scorer, hidden, graph.unknowns[0], node, graph.parents[node])
    return graph.scores[node] + exact, proposed


@compiled
def _set_parents(target: Target, state: State, node: int, parents: np.ndarray) -> None:
    for other, wanted in enumerate(parents):
        if wanted != state.graph.parents[node, other]:
            count_flip(target, state, other, node)
    rescore(target.evidence, state.graph, node)


@compiled
def _toggle_and_scan(
    rng: Generator, target: Target, state: State, node: int, cause: int, end: np.ndarray, replay: bool
) -> float:
    """Give a node a hidden cause or take it away, and redraw its parents by one Gibbs scan.

    The scan starts without the cause's other children as parents, or if the cause has gone, with them all. Returns
    its log probability. The outcome is written to `end`; with `replay`, it is what is there already.
    """
    graph = state.graph
    children = target.evidence.scorer.hidden[:, cause]
    children[node] = not children[node]
    for other in range(len(children)):
        if children[other] and is_open(target, state, other, node) and graph.parents[node, other] == children[node]:
            count_flip(target, state, other, node)
    rescore(target.evidence, graph, node)
    log_chance = 0.0
    for other in range(len(children)):
        if is_open(target, state, other, node):
            odds = prior_odds(target, state, other, node) * bayes_factor(target.temperature, graph.gains[node, other])
            drawn = end[other] if replay else rng.random() * (1 + odds) < odds
            log_chance += math.log((odds if drawn else 1.0) / (1 + odds))
            if drawn != graph.parents[node, other]:
                flip(target, state, other, node)
        end[other] = graph.parents[node, other]
    return log_chance


@compiled
def _propose_family(rng: Generator, target: Target, state: State, hidden: HiddenCauses, node: int, cause: int) -> float:
    """Toggle a node's hidden cause, with new parents and a new equation. `_restore_family` undoes it.

    Returns the log Metropolis-Hastings ratio, but for the hidden causes' own prior.
    """
    scorer = target.evidence.scorer
    old, new = state.scratch.masks[0], state.scratch.masks[1]
    equation = hidden.equations[scorer.start[node]]
    _focus(rng, target, state, hidden, node)
    _copy(state.graph.parents[node], old)
    _copy(equation, hidden.saved[0])
    exact, proposed = _densities(target, state, hidden, node)
    log_ratio = proposed - exact - log_edges(target.prior, state.blocks)

    log_ratio -= _toggle_and_scan(rng, target, state, node, cause, new, False)
    draw_equation(rng, scorer, hidden, state.graph.unknowns[0], node, new)
    equation[-1] -= mean_unexplained(scorer, hidden, node)
    if equation[-1] <= 0:
        return -math.inf
    exact, proposed = _densities(target, state, hidden, node)
    log_ratio += exact - proposed + log_edges(target.prior, state.blocks)

    log_ratio += _toggle_and_scan(rng, target, state, node, cause, old, True)
    scorer.hidden[node, cause] = not scorer.hidden[node, cause]
    _set_parents(target, state, node, new)
    return log_ratio


@compiled
def _restore_family(target: Target, state: State, hidden: HiddenCauses, node: int, cause: int) -> None:
    scorer = target.evidence.scorer
    scorer.hidden[node, cause] = not scorer.hidden[node, cause]
    _copy(hidden.saved[0], hidden.equations[scorer.start[node]])
    _set_parents(target, state, node, state.scratch.masks[0])


@compiled
def _share_noise(rng: Generator, target: Target, state: State, hidden: HiddenCauses, node: int, cause: int) -> float:
    """Turn a uniform share of a node's noise into a hidden cause that has no other child, or turn that back.

    Returns the log Metropolis-Hastings ratio, but for the hidden causes' own prior.
    """
    scorer = target.evidence.scorer
    equation = hidden.equations[scorer.start[node]]
    at = first_cause(hidden) + cause
    _focus(rng, target, state, hidden, node)
    _copy(equation, hidden.saved[1])
    before = _densities(target, state, hidden, node)[0]
    variance = equation[-1] + equation[at] ** 2
    splits = scorer.hidden[node, cause] = not scorer.hidden[node, cause]
    equation[at] = math.sqrt(variance) * (2 * rng.random() - 1) * splits
    equation[-1] = variance - equation[at] ** 2
    rescore(target.evidence, state.graph, node)
    log_range = math.log(4 * variance) / 2  # of the weight
    return _densities(target, state, hidden, node)[0] - before + (log_range if splits else -log_range)


@compiled
def _log_birth(parents: np.ndarray, first: int) -> float:
    """The log probability of choosing a node with these parents as the second child of a new cause, and this first."""
    count, size = _count(parents), len(parents)
    share = _PARENT_SHARE if count else 0.0
    return math.log((share * parents[first] / max(count, 1) + (1 - share) / size) / size)


@compiled
def _pick(rng: Generator, mask: np.ndarray) -> int:
    """One of the marked, of which there has to be one."""
    left = below(rng, _count(mask))
    for i, marked in enumerate(mask):
        left -= marked
        if left < 0:
            return i
    return 0


@compiled
def redraw_pair(rng: Generator, target: Target, state: State, hidden: HiddenCauses) -> None:
    """A reversible jump: the birth of a cause with two children, or the death of one."""
    scorer = target.evidence.scorer
    parents = state.graph.parents
    count = hidden.present[0]
    is_birth = rng.random() < 0.5
    if is_birth:
        second = below(rng, len(parents))
        in_place_of_edge = _count(parents[second]) > 0 and rng.random() < _PARENT_SHARE
        first = _pick(rng, parents[second]) if in_place_of_edge else below(rng, len(parents))
        cause, slot = count, below(rng, count + 1)
        possible = count < scorer.hidden.shape[1] and first != second
    else:
        cause, slot = count - 1, below(rng, count)
        possible = count > 0 and _count(scorer.hidden[:, slot]) == 2
        first = second = _pick(rng, scorer.hidden[:, slot]) if possible else 0
        for other in range(len(parents) * possible):
            second = other if scorer.hidden[other, slot] and other != first else second
    if not (possible and _is_simple(scorer, hidden, first) and _is_simple(scorer, hidden, second)):
        return

    log_ratio = -log_prior(scorer, hidden)
    if is_birth:
        hidden.present[0] += 1
        log_ratio -= _log_birth(parents[second], first) + math.log(2 * (count + 1))
        log_ratio += _share_noise(rng, target, state, hidden, first, cause)
        log_ratio += _propose_family(rng, target, state, hidden, second, cause)
    else:
        _swap_causes(scorer, hidden, slot, cause)
        log_ratio += _propose_family(rng, target, state, hidden, second, cause)
        log_ratio += _share_noise(rng, target, state, hidden, first, cause)
        log_ratio += _log_birth(parents[second], first) + math.log(2 * count)
        hidden.present[0] -= 1
    accepted = threshold(rng) < log_ratio + log_prior(scorer, hidden)
    if not accepted:
        hidden.present[0] = count
        scorer.hidden[first, cause] = not is_birth
        _copy(hidden.saved[1], hidden.equations[scorer.start[first]])
        rescore(target.evidence, state.graph, first)
        _restore_family(target, state, hidden, second, cause)
    if accepted == is_birth:
        _swap_causes(scorer, hidden, slot, cause)
    tally(state.acceptance, HIDDEN_PAIR, accepted)


@compiled
def redraw_child(rng: Generator, target: Target, state: State, hidden: HiddenCauses, cause: int) -> None:
    """A node joins a cause's children in exchange for some of its parents, or leaves them."""
    scorer = target.evidence.scorer
    node = below(rng, len(scorer.hidden))
    if _is_simple(scorer, hidden, node) and _count(scorer.hidden[:, cause]) - scorer.hidden[node, cause] >= 2:
        log_ratio = -log_prior(scorer, hidden) + _propose_family(rng, target, state, hidden, node, cause)
        accepted = threshold(rng) < log_ratio + log_prior(scorer, hidden)
        if not accepted:
            _restore_family(target, state, hidden, node, cause)
        tally(state.acceptance, HIDDEN_CHILDREN, accepted)


@compiled
def take_up_causes(scorer: BGeScorer, hidden: HiddenCauses) -> None:
    """Tell the scorer which nodes have which hidden causes."""
    at = first_cause(hidden)
    hidden.present[0] = 0
    for cause in range(scorer.hidden.shape[1]):
        for node in range(len(scorer.hidden)):
            scorer.hidden[node, cause] = hidden.equations[scorer.start[node], at + cause] != 0
        hidden.present[0] += _count(scorer.hidden[:, cause]) > 0


@compiled
def _weigh_children(
    rng: Generator, target: Target, state: State, hidden: HiddenCauses, one: int, other: int, redraws: bool
) -> float:
    """The log likelihood summed over all the children that two causes could have, which it `redraws` in proportion."""
    scorer = target.evidence.scorer
    weights = state.scratch.weights[0, :4]
    total = 0.0
    for node, causes in enumerate(scorer.hidden):
        if hidden.prior.eligible[node]:
            chosen = causes[one] + 2 * causes[other]
            for option in range(4):
                causes[one], causes[other] = option % 2, option // 2
                weights[option] = factorise(scorer, state.graph.unknowns[0], node, state.graph.parents[node])[3]
            total += normalise(weights)
            chosen = choose(rng, weights) if redraws else chosen
            causes[one], causes[other] = chosen % 2, chosen // 2
    return total


@compiled
def _rotate_causes(rng: Generator, target: Target, state: State, hidden: HiddenCauses) -> None:
    """Two causes can be mixed in several ways that each leave them few children, as in factor analysis."""
    scorer = target.evidence.scorer
    one = below(rng, hidden.present[0])
    other = (one + 1 + below(rng, hidden.present[0] - 1)) % hidden.present[0]
    angle = math.pi * (2 * rng.random() - 1)
    _copy(scorer.hidden[:, one], state.scratch.masks[0])
    _copy(scorer.hidden[:, other], state.scratch.masks[1])
    log_ratio = -log_prior(scorer, hidden) - _weigh_children(rng, target, state, hidden, one, other, False)
    rotate_values(scorer, hidden, one, other, angle)
    log_ratio += _weigh_children(rng, target, state, hidden, one, other, True)
    if not threshold(rng) < log_ratio + log_prior(scorer, hidden):
        rotate_values(scorer, hidden, one, other, -angle)
        _copy(state.scratch.masks[0], scorer.hidden[:, one])
        _copy(state.scratch.masks[1], scorer.hidden[:, other])


@compiled
def impute_causes(rng: Generator, target: Target, state: State, hidden: HiddenCauses, redraws: bool) -> None:
    """Draw their values. If it `redraws`, also try a rotation, and make a Gibbs step on each one's every child."""
    scorer = target.evidence.scorer
    graph = state.graph
    confounded = state.scratch.masks[2]
    for node in range(len(graph.scores)):
        confounded[node] = is_confounded(scorer, node)
    draw_causes(rng, scorer, hidden)
    if redraws and hidden.present[0] > 1:
        _rotate_causes(rng, target, state, hidden)
    for node in range(len(graph.scores)):
        score = factorise(scorer, graph.unknowns[0], node, graph.parents[node])[3]
        for cause in range(hidden.present[0] * (redraws and hidden.prior.eligible[node])):
            children = scorer.hidden[:, cause]
            before = score + log_prior(scorer, hidden)
            children[node] = not children[node]
            toggled = factorise(scorer, graph.unknowns[0], node, graph.parents[node])[3]
            if rng.random() * (1 + math.exp(min(before - toggled - log_prior(scorer, hidden), 100.0))) < 1:
                score = toggled
            else:
                children[node] = not children[node]
        if confounded[node] or is_confounded(scorer, node):
            rescore(target.evidence, graph, node)


@compiled
def put_down_causes(rng: Generator, target: Target, state: State, hidden: HiddenCauses) -> None:
    """Draw the equations, and leave the scorer without hidden causes."""
    scorer = target.evidence.scorer
    for node in range(len(scorer.hidden)):
        if is_confounded(scorer, node):
            draw_equation(rng, scorer, hidden, state.graph.unknowns[0], node, state.graph.parents[node])
        else:
            for equation in hidden.equations[scorer.start[node] : scorer.start[node + 1]]:
                for column in range(len(equation)):
                    equation[column] = 0
        for cause in range(scorer.hidden.shape[1]):
            scorer.hidden[node, cause] = False
