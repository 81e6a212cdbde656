"""Doubt about which comes first, the cause or the outcome.

A sparse graph can be sure of a direction only because it lacks weak edges: a confounder that has its edge to one end
and not to the other makes a collider. So each draw may have its paths between the two turned round, with the evidence
against that counted at a fraction of its weight.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.special import expit

from causal_ppl.model.scores import BDeu, BGe, Score
from causal_ppl.results.view import View
from causal_ppl.results.weighed import WeighedGraphs

_TEMPERATURE = 40  # divides the log Bayes factor. At 30, intervals under several weak confounders cover too seldom.


def doubted(result: View, cause: int, outcome: int, rng: np.random.Generator) -> WeighedGraphs:
    """The posterior's graphs, turned round in some draws. What knowledge, experiments or curves settle stays."""
    weighed = result.weighed("effects")
    fixed = result.precedes | result.arrays.get("settled", False) | result.arrays.get("formed", False)
    if fixed[cause, outcome] or fixed[outcome, cause]:
        return weighed

    ends = weighed.everywhere((cause, outcome))
    on_paths = weighed.descendants(ends) & weighed.ancestors(ends)
    graph, source, target = weighed.arcs.T
    turning = on_paths[graph, source] & on_paths[graph, target]
    turning &= ~np.isin(graph, graph[turning & fixed[source, target]])
    if not turning.any():
        return weighed
    turned = weighed.turned(turning)

    score, evidence = _family_score(result), np.zeros(len(weighed.weights))
    changed = np.argwhere(on_paths & np.isin(np.arange(len(evidence)), graph[turning])[:, None])
    for at, node in changed.tolist():
        evidence[at] += score(node, turned.parents_of(at, node)) - score(node, weighed.parents_of(at, node))
    return weighed.mixed(turned, rng.random(len(weighed.drawn)) < expit(evidence / _TEMPERATURE)[weighed.drawn])


def _family_score(result: View) -> Callable[[int, tuple[int, ...]], float]:
    """Under a score that is the same for graphs that state the same independences."""
    score: Score = (result.score if isinstance(result.score, BDeu) else BGe()).for_search()
    statistics = result.moments or score.bind(result.rows("An effect")).statistics
    return cache(lambda node, parents: score.family_score(statistics, node, parents))
