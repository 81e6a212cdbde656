"""An effect under the linear Gaussian model behind BGe: the sum, over paths, of the products of their weights."""

import math

import numpy as np

from causal_ppl.model.scores import Moments
from causal_ppl.model.scores.bge_rows import regression
from causal_ppl.results.draws import Draws
from causal_ppl.results.effects.question import Question
from causal_ppl.results.graphs import between, closure


def effects(draws: Draws, moments: Moments, question: Question, rng: np.random.Generator) -> np.ndarray:
    """One for each drawn graph."""
    cause, outcome, found = question.cause, question.outcome, []
    if not moments.scatter[:, cause, cause].any():  # It never varied, so the data hold nothing on what it does.
        return np.full(math.prod(draws.shape), np.nan)
    graphs = (
        (graph, reach) for batch in draws.graph_batches() for graph, reach in zip(batch, closure(batch), strict=True)
    )
    for spot, (graph, reach) in zip(draws.spots(), graphs, strict=True):
        response = np.zeros(len(graph))
        response[cause] = 1 if question.change is None else question.change[1] - question.change[0]
        for node in between(reach, cause, outcome):
            parents = np.flatnonzero(graph[:, node])
            factor = np.linalg.cholesky(moments.family(node, parents, draws.hyper("scale", spot)))
            response[node] = response[parents] @ regression(rng, factor, moments.rows[node])
        found.append(response[outcome])
    return np.array(found) * moments.spread[outcome] / moments.spread[cause]
