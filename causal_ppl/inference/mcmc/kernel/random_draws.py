"""The random choices that the moves share."""

import math

import numpy as np
from numpy.random import Generator

from causal_ppl.jit.kernels import compiled, inlined

NEGLIGIBLE = 37.0  # A weight this many nats below another vanishes from their sum in float64.


@compiled
def below(rng: Generator, bound: int) -> int:
    """A uniform draw from 0 to `bound` - 1."""
    return int(rng.random() * bound)


@compiled
def threshold(rng: Generator) -> float:
    """What a log Metropolis-Hastings ratio has to exceed. A ratio of NaN, from two impossible states, does not."""
    return math.log(1 - rng.random())


@inlined
def tally(acceptance: np.ndarray, move: int, accepted: bool) -> None:
    acceptance[move, 0] += 1
    acceptance[move, 1] += accepted


@compiled
def normalise(weights: np.ndarray) -> float:
    """Turn log weights into probabilities, and return the log of their sum."""
    top = -math.inf
    total = 0.0
    for weight in weights:
        top = max(top, weight)
    for i in range(len(weights)):
        weights[i] = math.exp(weights[i] - top) if weights[i] > top - NEGLIGIBLE else 0.0
        total += weights[i]
    for i in range(len(weights)):
        weights[i] /= total
    return top + math.log(total)


@compiled
def choose(rng: Generator, probabilities: np.ndarray) -> int:
    left = rng.random()
    chosen = 0
    for i in range(len(probabilities)):
        if probabilities[i] > 0:
            left = left - probabilities[i]
            chosen = i
            if left < 0:
                break
    return chosen
