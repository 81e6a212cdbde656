"""Logarithm, exponential and log-gamma for inner loops.

XLA's float64 `log` and `exp` are scalar library calls, and its `lgamma` costs ten of those. These versions
vectorise and are accurate to about 1e-11. The logarithms take positive finite arguments only.
"""

import math
from functools import reduce

import jax.numpy as jnp
from jax import Array, lax

from causal_ppl.inference.compiled import inlined

_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD


@inlined
def log(x: Array) -> Array:
    """With x = 2^e m and m near 1, log m = 2 atanh((m - 1) / (m + 1)), summed as a series."""
    bits = lax.bitcast_convert_type(x, jnp.int64)
    exponent = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = lax.bitcast_convert_type(bits - (exponent << 52), jnp.float64)
    s = (mantissa - 1) / (mantissa + 1)
    series = reduce(lambda total, n: total * (s * s) + 2 / n, range(15, 0, -2), jnp.full_like(s, 2 / 17))
    return exponent.astype(jnp.int32).astype(float) * math.log(2) + s * series


@inlined
def exp(x: Array) -> Array:
    """e^x = 2^n e^r with |r| <= log(2) / 2, by Taylor's series. It is 0 below -700 and levels off above 700."""
    bounded = jnp.clip(x, -700, 700)
    n = jnp.floor(bounded * (1 / math.log(2)) + 0.5)
    r = bounded - n * math.log(2)
    series = reduce(lambda total, k: total * r + 1 / math.factorial(k), range(10, -1, -1), jnp.zeros_like(r))
    power = lax.bitcast_convert_type((n.astype(jnp.int32).astype(jnp.int64) + 1023) << 52, jnp.float64)
    return jnp.where(x < -700, 0, series * power)


@inlined
def log_gamma(x: Array) -> Array:
    """Stirling's series at x + 8, brought back by Gamma(x + 1) = x Gamma(x)."""
    pair, y = x * (x + 7), x + 8
    r = 1 / (y * y)
    tail = (1 / 12 + r * (-1 / 360 + r * (1 / 1260 + r * (-1 / 1680 + r / 1188)))) / y
    return (
        (y - 0.5) * log(y) - y + 0.5 * math.log(2 * math.pi) + tail - log(pair * (pair + 6) * (pair + 10) * (pair + 12))
    )


def log_beta(a: Array, b: Array) -> Array:
    return jnp.sum(log_gamma(jnp.stack([a, b, a + b, 1.0])) * jnp.array([1, 1, -1, 0]))  # Four fill a vector register.
