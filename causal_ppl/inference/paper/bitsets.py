"""Sets of nodes as rows of 64-bit words, so that counting a node's links to a class is a few instructions."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from causal_ppl.jit.xla import Index, get, loop

ONE = np.uint64(1)


def pack(matrix: np.ndarray, room: int) -> np.ndarray:
    """A boolean matrix as `room` rows of words."""
    packed = np.zeros((room, -(-room // 64) * 8), np.uint8)
    rows = np.packbits(matrix, axis=1, bitorder="little")
    packed[: len(rows), : rows.shape[1]] = rows
    return packed.view("<u8")


def unpack(words: np.ndarray, nodes: int) -> np.ndarray:
    """The inverse of `pack`, over any leading axes."""
    return np.unpackbits(words[..., :nodes, :].view(np.uint8), axis=-1, count=nodes, bitorder="little").view(bool)


def only(node: Array, words: int) -> Array:
    """The set that holds just `node`."""
    return jnp.where(jnp.arange(words) == node >> 6, ONE << (node & 63).astype(jnp.uint64), np.uint64(0))


def count(nodes: Array) -> Array:
    return lax.population_count(nodes).sum().astype(jnp.int32)


def nth(nodes: Array, position: Array) -> Array:
    """The member at `position`, counted from 0 in increasing order."""
    index = jnp.int32(0)
    if len(nodes) > 1:
        index, position = lax.while_loop(
            lambda c: c[1] >= count(get(nodes, c[0])),
            lambda c: (c[0] + 1, c[1] - count(get(nodes, c[0]))),
            (index, position),
        )

    # Bisect for the highest bit that has `position` members below it.
    def halve(level: Array, bit: Array) -> Array:
        higher = bit + (32 >> level)
        return jnp.where(count(get(nodes, index) & ((ONE << higher.astype(jnp.uint64)) - ONE)) <= position, higher, bit)

    return 64 * index + loop(6, halve, jnp.int32(0))


def for_each(nodes: Array, body: Callable[[Array, Any], Any], carry: Any) -> Any:
    """`for node in nodes: carry = body(node, carry)`."""

    def scan_word(index: Index, carry: Any) -> Any:
        def lowest(state: tuple[Array, Any]) -> tuple[Array, Any]:
            word, carry = state
            return word & (word - ONE), body(64 * index + count(~word & (word - ONE)), carry)

        return lax.while_loop(lambda state: state[0] != 0, lowest, (get(nodes, index), carry))[1]

    return scan_word(0, carry) if len(nodes) == 1 else loop(len(nodes), scan_word, carry)
