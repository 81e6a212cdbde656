"""Hamiltonian Monte Carlo for the latent-factor model, with a Gibbs step for its variances."""

import math
from typing import NamedTuple

import numpy as np

from causal_ppl.data.relation.pair_codes import ABSENT
from causal_ppl.model.latent_factors import LatentFactors

LEAPS = 16  # of a trajectory
_WANTED_ACCEPTANCE = 0.75
_W_MASS = 2  # W's entries move together with the nodes' numbers, which their own curvature does not show.


class FactorState(NamedTuple):
    position: np.ndarray
    mass: np.ndarray  # of each number of the position
    variances: np.ndarray
    step: float


def first_state(rng: np.random.Generator, model: LatentFactors) -> FactorState:
    """Weak random factors at the relation's own density."""
    relation = model.relation
    variances = np.tile([0.25, 0.25, 0.09], len(relation.parts))
    position = np.zeros_like(model.prior_variances(variances))
    hidden, w, _ = model.parts(position)
    hidden[:], w[:] = rng.normal(0, 0.5, hidden.shape), rng.normal(0, 0.1, w.shape)
    w[:, 0, 0] = [math.log((part.numbers.clip(0).sum() + 1) / (part.count(ABSENT) + 1)) for part in relation.parts]
    w[:, 0, 0] /= 1 if relation.directed else math.sqrt(2)
    return FactorState(position, np.ones_like(position), variances, 0.1)


def transition(
    rng: np.random.Generator, model: LatentFactors, state: FactorState, adaptation: float = 0
) -> FactorState:
    """One trajectory, which leaves the model at the new position.

    In a warm-up, `adaptation` is how fast the step's size is tuned, and the masses follow the curvature.
    """
    position, mass, variances, step = state
    prior = model.prior_variances(variances)
    force = model.move_to(position) - position / prior
    if adaptation:
        mass = model.curvature(position) + 1 / prior
        model.parts(mass)[1][:] *= _W_MASS

    def energy(position: np.ndarray, momentum: np.ndarray) -> float:
        return (position**2 / prior + momentum**2 / mass).sum() / 2 - model.log_likelihood()

    momentum = rng.normal(size=len(position)) * np.sqrt(mass)
    before = energy(position, momentum)
    moved = position
    size = step * rng.uniform(0.6, 1.2)
    with np.errstate(all="ignore"):  # A trajectory that diverges ends in NaN, and is refused.
        for _ in range(LEAPS):
            momentum += size / 2 * force
            moved = moved + size * momentum / mass
            force = model.move_to(moved) - moved / prior
            momentum += size / 2 * force
        log_ratio = before - energy(moved, momentum)
    chance = 0.0 if math.isnan(log_ratio) else math.exp(min(log_ratio, 0.0))
    if rng.random() < chance:
        position = moved
    else:
        model.move_to(position)
    step *= math.exp(adaptation * (chance - _WANTED_ACCEPTANCE))
    return FactorState(position, mass, model.drawn_variances(rng, position), step)
