"""Building blocks for kernels that run one chain as one compiled loop.

A step of a discrete search is many tiny operations. XLA's CPU runtime dispatches each on its own unless the
loop is marked as a single call, and it copies a carried array whenever it cannot order a read before a write.
So kernels here follow three rules:

- Wrap the entry point in `kernel`, and call it under `hardware.computing()`.
- Write carried arrays with `put`, and branch with `when`.
- Pass a value read from a carried array through `sealed` if it is used after that array is written.
  Where that is not enough, make the write depend on the read. Look for `copy(` in the compiled HLO.
"""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental.xla_metadata import set_xla_metadata

Index = Array | int

# For a small function that a kernel calls in many places. It is traced once, and compiles as if written out.
inlined = partial(jax.jit, inline=True)


def _call(function: Callable[..., Any], args: tuple[Any, ...], **attributes: str) -> Any:
    # The attributes land on the operation that produced the first output: the call itself.
    first, *rest = jax.tree.leaves(result := jax.jit(function)(*args))
    first = set_xla_metadata(first, inlineable="false", **attributes)
    return jax.tree.unflatten(jax.tree.structure(result), [first, *rest])


def sealed(function: Callable[..., Any], *args: Any) -> Any:
    """`function(*args)`, computed once and at this point, never fused into a later operation."""
    return _call(function, args)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Jit `function` as one native loop. Keyword arguments are static. No sort, scatter or LAPACK call fits in."""

    @wraps(function)
    def whole(*args: Any, static: tuple[tuple[str, Any], ...]) -> Any:
        def body(*values: Any) -> Any:
            # XLA aborts on such a call if it has a parameter that nothing reads, so every one is read.
            read = sum(leaf.ravel()[:1].sum().astype(jnp.float32) for leaf in jax.tree.leaves(values))
            return function(*values, **dict(static)), read

        return _call(body, args, xla_cpu_small_call="true")

    del whole.__wrapped__
    jitted = jax.jit(whole, static_argnames="static")

    @wraps(function)
    def run(*args: Any, **static: Any) -> Any:
        return jitted(*args, static=tuple(sorted(static.items())))[0]

    return run


def _start(array: Array, index: tuple[Index, ...]) -> list[Array]:
    return [jnp.asarray(i, jnp.int32) for i in index] + [jnp.int32(0)] * (array.ndim - len(index))


def get(array: Array, *index: Index) -> Array:
    """`array[index]`, with indices clamped to the array and no test for negative ones."""
    tail = array.shape[len(index) :]
    sizes = (1,) * len(index) + tail
    return lax.dynamic_slice(array, _start(array, index), sizes, allow_negative_indices=False).reshape(tail)


def put(array: Array, index: Index | tuple[Index, ...], value: Any) -> Array:
    """`array` with `array[index] = value`, in place inside a kernel."""
    index = index if isinstance(index, tuple) else (index,)
    tail = array.shape[len(index) :]
    update = jnp.broadcast_to(jnp.asarray(value, array.dtype), (1,) * len(index) + tail)
    return lax.dynamic_update_slice(array, update, _start(array, index), allow_negative_indices=False)


def loop(count: Index, body: Callable[[Array, Any], Any], carry: Any, start: Index = 0) -> Any:
    """`for i in range(start, count): carry = body(i, carry)`, with an int32 index."""
    first, last = jnp.asarray(start, jnp.int32), jnp.asarray(count, jnp.int32)
    return lax.while_loop(lambda c: c[0] < last, lambda c: (c[0] + 1, body(*c)), (first, carry))[1]


def when(condition: Array, change: Callable[[Any], Any], carry: Any) -> Any:
    """`change(carry) if condition else carry`. A loop of at most one turn works in place, where `lax.cond` copies."""
    return lax.while_loop(lambda c: c[0], lambda c: (jnp.bool_(False), change(c[1])), (condition, carry))[1]


def chain_keys(seed: int, count: int) -> np.ndarray:
    """One uint64 key a chain. A chain's key does not depend on how many chains there are."""
    return np.random.SeedSequence(seed).generate_state(count, np.uint64)


@inlined
def fold(key: Array, counter: Index) -> Array:
    """Output number `counter` of the SplitMix64 stream that starts at `key`; itself usable as a key.

    Threefry, behind `jax.random`, would cost more than the rest of a step.
    """
    x = key + (jnp.asarray(counter).astype(jnp.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@inlined
def uniform(key: Array, counter: Index) -> Array:
    """A float64 in the open interval (0, 1) for each counter."""
    return ((fold(key, counter) >> np.uint64(12)).astype(jnp.int64) + 0.5) * 2.0**-52


@inlined
def below(key: Array, counter: Index, bound: Index) -> Array:
    """An int32 drawn uniformly from 0 to `bound` - 1."""
    return (uniform(key, counter) * bound).astype(jnp.int32)


def padded(size: int, least: int = 8) -> int:
    """`size` rounded up to 8, 12, 16, 24, 32, 48, ..., so that similar inputs share one compilation."""
    power = 1 << max(size - 1, least - 1).bit_length()
    return power * 3 // 4 if max(size, least) <= power * 3 // 4 else power
