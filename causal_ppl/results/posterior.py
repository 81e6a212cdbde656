"""The label-free draws, as the group `posterior` that ArviZ reads."""

from typing import Any

import numpy as np
import xarray as xr

from causal_ppl.data.relation.relation import UNKNOWN, Relation
from causal_ppl.results.draws import Draws, Spot
from causal_ppl.results.view import View


def posterior_group(result: View, pairs: np.ndarray | None = None) -> xr.Dataset:
    """`pairs` of positions add their edge and same-class draws."""
    draws = result.need(result.posterior, "posterior draws")
    variables: dict[str, Any] = {name: (("chain", "draw"), values) for name, values in draws.scalars.items()}
    coords: dict[str, Any] = {"chain": np.arange(draws.shape[0]), "draw": np.arange(draws.shape[1])}
    if pairs is not None:
        axes = ("chain", "draw", "pair")
        coords["pair"] = [f"{result.names[i]} -> {result.names[j]}" for i, j in pairs]
        edges = [_edge_draw(draws, result.relation, spot, pairs) for spot in draws.spots()]
        variables["edge"] = (axes, np.reshape(edges, (*draws.shape, len(pairs))))
        if draws.classes is not None:
            together = draws.classes[..., pairs[:, 0]] == draws.classes[..., pairs[:, 1]]
            variables["same_class"] = (axes, together.astype(np.int8))
    return xr.Dataset(variables, coords).copy(deep=True)


def _edge_draw(draws: Draws, relation: Relation | None, spot: Spot, pairs: np.ndarray) -> np.ndarray:
    """A table's edge indicators; for a relation, the edges' probabilities given the drawn classes."""
    if relation is None:
        return draws.graph(spot)[tuple(pairs.T)].astype(np.int8)
    assert draws.classes is not None
    seen = relation.lookup(pairs)
    return np.where(seen == UNKNOWN, draws.rates(spot, relation)[tuple(draws.classes[spot][pairs.T])], seen)
