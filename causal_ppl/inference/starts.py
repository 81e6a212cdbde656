"""Where the chains of numpyro start, and those of q1 and q2 on a table."""

import numpy as np

from causal_ppl.model.problem import Problem


def scattered(problem: Problem, rng: np.random.Generator) -> np.ndarray:
    """[d] random classes of nonzero probability: each of the problem's starting classes, cut in up to three."""
    shift = rng.integers(-1, 2, len(problem.start)) * (problem.knowledge.known < 0)
    return problem.by_side(3 * problem.start + shift)
