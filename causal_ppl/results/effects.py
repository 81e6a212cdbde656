"""Posterior draws of a total causal effect under the linear Gaussian model behind BGe."""

import math

import numpy as np
from scipy.linalg import solve_triangular

from causal_ppl.model.scores import Moments
from causal_ppl.results.draws import Draws
from causal_ppl.results.graphs import closure


def _weights(moments: Moments, node: int, parents: np.ndarray, scale: float, rng: np.random.Generator) -> np.ndarray:
    """One draw of a node's regression weights: sigma^2 is inverse gamma, and the weights are normal given it."""
    rows = moments.rows[node]
    factor = np.linalg.cholesky(moments.family(node, parents, scale))
    sigma = factor[-1, -1] / np.sqrt(rng.chisquare(rows + len(parents) + 3))
    return solve_triangular(factor[:-1, :-1].T, factor[-1, :-1] + sigma * rng.standard_normal(len(parents)))


def total_effects(draws: Draws, moments: Moments, cause: int, outcome: int, seed: int) -> np.ndarray:
    """For each drawn graph, the change in `outcome` when `cause` is raised by one of its units."""
    if not moments.scatter[:, cause, cause].any():  # It never varied, so the data hold nothing on what it does.
        return np.full(math.prod(draws.shape), np.nan)
    rng, effects = np.random.default_rng(seed), []
    graphs = (
        (graph, reach) for batch in draws.graph_batches() for graph, reach in zip(batch, closure(batch), strict=True)
    )
    for spot, (graph, reach) in zip(draws.spots(), graphs, strict=True):
        on_path = reach[cause] & (reach[:, outcome] | (np.arange(len(graph)) == outcome))
        response = np.zeros(len(graph))
        response[cause] = 1
        # A node has more ancestors than any of its ancestors, so this is a topological order.
        for node in sorted(np.flatnonzero(on_path).tolist(), key=lambda node: reach[:, node].sum()):
            parents = np.flatnonzero(graph[:, node])
            response[node] = response[parents] @ _weights(moments, node, parents, draws.hyper("scale", spot), rng)
        effects.append(response[outcome])
    return np.array(effects) * moments.spread[outcome] / moments.spread[cause]
