"""The label-free draws, as the group `posterior` that ArviZ reads."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from causal_ppl.data.names import Name
from causal_ppl.data.relation.pair_codes import UNKNOWN
from causal_ppl.data.relation.relation import Relation
from causal_ppl.results.draws import Draws, Spot


def posterior_group(
    draws: Draws, names: Sequence[Name], relation: Relation | None, pairs: np.ndarray | None = None
) -> xr.Dataset:
    """`pairs` of positions add their edge and same-class draws."""
    variables: dict[str, Any] = {name: (("chain", "draw"), values) for name, values in draws.scalars.items()}
    coords: dict[str, Any] = {"chain": np.arange(draws.shape[0]), "draw": np.arange(draws.shape[1])}
    if pairs is not None:
        axes = ("chain", "draw", "pair")
        coords["pair"] = [f"{names[i]} -> {names[j]}" for i, j in pairs]
        edges = [_edge_draw(draws, relation, spot, pairs) for spot in draws.spots()]
        variables["edge"] = (axes, np.reshape(edges, (*draws.shape, len(pairs))))
        if draws.classes is not None:
            together = draws.classes[..., pairs[:, 0]] == draws.classes[..., pairs[:, 1]]
            variables["same_class"] = (axes, together.astype(np.int8))
    return xr.Dataset(variables, coords).copy(deep=True)


def _edge_draw(draws: Draws, relation: Relation | None, spot: Spot, pairs: np.ndarray) -> np.ndarray:
    """A table's edge indicators; for a relation, the edges' probabilities given the draw."""
    if relation is None:
        return draws.graph(spot)[tuple(pairs.T)].astype(np.int8)
    seen = relation.lookup(pairs)
    return np.where(seen == UNKNOWN, draws.pair_rates(spot, relation, pairs), seen)
