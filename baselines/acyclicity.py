"""Smooth measures of how far a weighted graph is from acyclic.

Each takes A = W∘W and returns h with dh/dA, so that the gradient in W is 2 W ∘ dh/dA. Call them in float64.
"""

import math

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.linalg import lu_factor, lu_solve

_DEGREE = 12
# The series' remainder at this norm is 0.5^13 / 13! = 2e-14.
_NORM = 0.5
# Entries saturate here, so that a product of two stays finite and inf * 0 never makes a NaN.
_CEILING = 1e150


def _series(a: Array) -> Array:
    """a + a^2/2! + ... + a^12/12! in five products (Paterson and Stockmeyer)."""
    square = a @ a
    powers = (a, square, square @ a, square @ square)

    def block(start: int) -> Array:
        return sum((power / math.factorial(start + k) for k, power in enumerate(powers, 1)), jnp.zeros_like(a))

    return block(0) + powers[3] @ (block(4) + powers[3] @ block(8))


def trace_exponential(a: Array) -> tuple[Array, Array]:
    """NOTEARS' h = tr exp(A) - d, and its derivative exp(A)'.

    Scaling and squaring runs on F = exp(A) - I, as F -> 2F + F^2. Every term is non-negative, so nothing
    cancels: h is exactly 0 on a DAG, and keeps its relative accuracy when tiny.
    """
    d = len(a)
    a = jnp.minimum(a, _CEILING)
    norm = jnp.minimum(a.sum(0).max(), a.sum(1).max())
    # The second bound lets the polynomial's degree reach a cycle through all d nodes.
    squarings = jnp.ceil(jnp.log2(jnp.maximum(norm / _NORM, max(d / _DEGREE, 1)))).astype(int)
    walks = lax.fori_loop(0, squarings, lambda _, f: jnp.minimum(2 * f + f @ f, _CEILING), _series(a * 0.5**squarings))
    return jnp.trace(walks), walks.T + jnp.eye(d)


def log_determinant(a: Array, s: Array | float) -> tuple[Array, Array]:
    """DAGMA's h = d log s - log det(sI - A), and its derivative (sI - A)^-T. h is inf outside its domain."""
    identity = jnp.eye(len(a))
    factors = lu_factor(identity - a.T / s)
    inverse = lu_solve(factors, identity)
    # The spectral radius of A is below s exactly when (sI - A) x = 1 has a positive solution.
    inside = inverse.sum(1).min() > 0
    return jnp.where(inside, -jnp.log(jnp.abs(jnp.diag(factors[0]))).sum(), jnp.inf), jnp.abs(inverse) / s
