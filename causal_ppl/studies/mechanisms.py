"""Data from a DAG whose nodes are numbered in causal order, and pairs hidden from a relation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from causal_ppl.errors import InputError, one_of, positive, whole
from causal_ppl.evidence.relation import UNKNOWN, Relation
from causal_ppl.studies.topologies import probability

# Each noise has scale 1. These are its mean and standard deviation.
_NOISES = {"gaussian": (0, 1), "exponential": (1, 1), "gumbel": (np.euler_gamma, np.pi / np.sqrt(6))}


def linear(
    rng: np.random.Generator,
    graph: np.ndarray,
    *,
    rows: int = 1000,
    noise: str = "gaussian",
    scale: str = "raw",
    weights: Sequence[float] = (0.5, 2.0),
) -> tuple[np.ndarray, np.ndarray]:
    """X = XW + noise, with |W| uniform over the range `weights`. Returns X, and W in X's units.

    `scale` is "raw", "standardised" (the finished columns) or "internal" (each node, before its children see it).
    """
    mean, deviation = _NOISES[one_of("noise", noise, _NOISES)]
    one_of("scale", scale, ("raw", "standardised", "internal"))
    ends = [positive("weights", end) for end in weights] if isinstance(weights, list | tuple) else []
    if len(ends) != 2 or ends[0] > ends[1]:
        raise InputError(f"weights is the range of their sizes, such as (0.5, 2), not {weights!r}.")
    w = graph * rng.uniform(ends[0], ends[1], graph.shape) * rng.choice([-1, 1], graph.shape)
    draw = getattr(rng, "normal" if noise == "gaussian" else noise)
    values = draw(size=(whole("rows", rows, 2), len(graph))) - mean
    loadings = deviation * np.eye(len(graph))  # each node, as a sum of independent unit noises
    for node in range(len(graph)):
        parents = np.flatnonzero(graph[:, node])
        for array in (values, loadings):
            array[:, node] += (array[:, parents] * w[parents, node]).sum(axis=1)
        if scale == "internal":
            spread = np.linalg.norm(loadings[:, node])
            for array in (values, loadings, w):
                array[:, node] /= spread
    if not np.abs(values).max() < 1e12:
        raise InputError('On so dense a graph the values outgrow their noise in floating point. Use scale="internal".')
    if scale == "standardised":
        spreads = values.std(axis=0)
        return (values - values.mean(axis=0)) / spreads, w * spreads[:, None] / spreads
    return values, w


def choose(rng: np.random.Generator, chances: np.ndarray) -> np.ndarray:
    """One category from each row of probabilities."""
    return (chances.cumsum(axis=1)[:, :-1] <= rng.random((len(chances), 1))).sum(axis=1)


def categorical(
    rng: np.random.Generator, graph: np.ndarray, *, rows: int = 1000, levels: int = 3, concentration: float = 0.5
) -> tuple[np.ndarray, None]:
    """Each setting of a node's parents has its own symmetric Dirichlet draw over `levels` categories."""
    shape = np.full(whole("levels", levels, 2), positive("concentration", concentration))
    values = np.zeros((whole("rows", rows, 2), len(graph)), int)
    for node in range(len(graph)):
        # Only the settings that occur are drawn, so a node may have any number of parents.
        settings, setting = np.unique(values[:, graph[:, node]], axis=0, return_inverse=True)
        values[:, node] = choose(rng, rng.dirichlet(shape, len(settings))[setting.ravel()])
    return values, None


def hide(rng: np.random.Generator, relation: Relation, *, hidden: float = 0.2) -> Relation:
    """The relation with the share `hidden` of its known pairs, present and absent alike, made unknown."""
    seen = relation.dense()
    known = np.flatnonzero((seen != UNKNOWN) & ~np.eye(len(seen), dtype=bool))
    cells = np.where(seen == UNKNOWN, np.float32(np.nan), seen)
    cells.flat[rng.choice(known, round(probability("hidden", hidden) * len(known)), replace=False)] = np.nan
    return replace(Relation.from_matrix(cells), names=relation.names, notices=relation.notices)
