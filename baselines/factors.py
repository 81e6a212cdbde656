"""A relation's edge probabilities as a logistic function of a low-rank matrix.

logit P = base + U V' + a 1' + 1 b'. The parameters are one array [node, side, 1 + rank]: (a, U) and (b, V).
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from causal_ppl.baselines.lbfgs import Point
from causal_ppl.data.relation.pair_codes import ABSENT, PRESENT, UNKNOWN
from causal_ppl.data.relation.relation import Relation
from causal_ppl.errors import positive, whole
from causal_ppl.jit.hardware import computing

RANK, RIDGE = 8, 1.0


class Entries(NamedTuple):
    """[d, d] masks, none of which holds an impossible pair, and the model's constants."""

    present: np.ndarray
    known: np.ndarray
    unknown: np.ndarray
    base: float
    ridge: float

    @classmethod
    def of(cls, relation: Relation, ridge: float) -> "Entries":
        seen = relation.dense()
        known = relation.where_possible(seen != UNKNOWN)
        base = float(np.log((relation.count(PRESENT) + 1) / (relation.count(ABSENT) + 1)))
        return cls(seen == PRESENT, known, seen == UNKNOWN, base, positive("ridge", ridge))


def start(nodes: int, rank: int, seed: int) -> np.ndarray:
    """Small random factors, because U = V = 0 is a stationary point. No matrix has a rank above its size."""
    return np.random.default_rng(seed).normal(0, 0.1, (nodes, 2, 1 + min(whole("rank", rank), nodes)))


def logits(x: Array, entries: Entries) -> Array:
    return entries.base + x[:, 0, :1] + x[:, 1, 0] + x[:, 0, 1:] @ x[:, 1, 1:].T


def probabilities(x: np.ndarray, entries: Entries) -> np.ndarray:
    with computing():
        return np.asarray(jax.nn.sigmoid(logits(jnp.asarray(x), entries))) * (1 - np.eye(len(x)))


def log_loss(x: Array, entries: Entries, penalty: Point | None = None) -> Point:
    """The known entries' log loss and a ridge, plus a `penalty` with its slope and curvature in the logits."""
    z = logits(x, entries)
    p = jax.nn.sigmoid(z)
    value = (entries.known * jax.nn.softplus(z) - entries.present * z).sum() + entries.ridge * (x**2).sum() / 2
    at = Point(value, entries.known * p - entries.present, entries.known * p * (1 - p), jnp.zeros(()))
    if penalty is not None:
        at = jax.tree.map(jnp.add, at, penalty)
    other = x.at[:, :, 0].set(1)  # the derivative of a logit in the opposite side's parameters

    def chain(matrix: Array, factors: Array) -> Array:
        return jnp.stack([matrix @ factors[:, 1], matrix.T @ factors[:, 0]], axis=1)

    return at._replace(
        slope=chain(at.slope, other) + entries.ridge * x, curvature=chain(at.curvature, other**2) + entries.ridge
    )
