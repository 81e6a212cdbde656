"""Doubt about which comes first, the cause or the outcome.

A sparse graph can be sure of a direction only because it lacks weak edges: a confounder that has its edge to one end
and not to the other makes a collider. So each draw may have its paths between the two turned round, with the evidence
against that counted at a fraction of its weight.
"""

from functools import cache

import numpy as np
from scipy.special import expit

from causal_ppl.causal import hidden_values
from causal_ppl.causal.dag_posterior import DagPosterior
from causal_ppl.causal.training_data import TrainingData
from causal_ppl.graphs.ensemble import DagEnsemble
from causal_ppl.model.scores.bge.rows import GaussianRows
from causal_ppl.model.scores.bge.score import BGe
from causal_ppl.model.scores.interface import BoundScore, Score

_TEMPERATURE = 40  # divides the log Bayes factor. At 30, intervals under several weak confounders cover too seldom.


def doubted(
    posterior: DagPosterior, table: TrainingData, cause: int, outcome: int, rng: np.random.Generator
) -> DagEnsemble:
    """The posterior's graphs, turned round in some draws. What knowledge, experiments or curves settle stays."""
    graphs = posterior.graphs
    fixed = posterior.precedes | posterior.settled
    if fixed[cause, outcome] or fixed[outcome, cause]:
        return graphs

    ends = graphs.everywhere((cause, outcome))
    on_paths = graphs.descendants(ends) & graphs.ancestors(ends)
    graph, source, target = graphs.arcs.T
    turning = on_paths[graph, source] & on_paths[graph, target]
    turning &= ~np.isin(graph, graph[turning & fixed[source, target]])
    if not turning.any():
        return graphs
    turned = graphs.reversed(turning)

    is_confounded = posterior.is_confounded(cause, outcome) and table.observations is not None
    score = cache(
        (_given_hidden(posterior, table, rng) if is_confounded else _plain(posterior.score, table)).family_score
    )
    evidence = np.zeros(len(graphs.weights))
    changed = np.argwhere(on_paths & np.isin(np.arange(len(evidence)), graph[turning])[:, None])
    for at, node in changed.tolist():
        evidence[at] += score(node, turned.parents_of(at, node)) - score(node, graphs.parents_of(at, node))
    return graphs.mixed(turned, rng.random(len(graphs.drawn)) < expit(evidence / _TEMPERATURE)[graphs.drawn])


def _plain(fitted: Score | None, table: TrainingData) -> BoundScore:
    """A score that is the same for graphs that state the same independences."""
    score = (BGe() if fitted is None or fitted.numeric else fitted).for_search()
    return table.bound(score, "An effect")


def _given_hidden(posterior: DagPosterior, table: TrainingData, rng: np.random.Generator) -> BoundScore:
    """The same, on what one draw's hidden causes leave of the table."""
    assert posterior.hidden is not None and posterior.score is not None
    model = GaussianRows(posterior.score.modelled(table.rows("An effect")))
    left = hidden_values.removed(rng, model.values, model.batch, rng.choice(posterior.hidden.covariances))
    return BoundScore(BGe().for_search(), model.statistics(left))
