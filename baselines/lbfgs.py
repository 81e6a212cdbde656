"""Minimise a smooth function plus an L1 penalty: orthant-wise L-BFGS with a diagonal preconditioner.

An acyclicity penalty makes some coordinates 1e10 times stiffer than others. The objective reports that
curvature, which spares L-BFGS from having to learn it.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from causal_ppl.jit.hardware import computing

_MEMORY = 5
_HALVINGS = 40
# A solve has settled once this many steps in a row each gain less than this share of the objective.
_PATIENCE, _TOLERANCE = 3, 1e-8
STEP_LIMIT = 30_000


class Point(NamedTuple):
    """An objective at one point. `curvature` is a positive estimate of the Hessian's diagonal."""

    value: Array
    slope: Array
    curvature: Array
    h: Array


Objective = Callable[[Array, Any], Point]
_LineSearch = tuple[Array, Array, Point]  # halvings so far, the point tried, and the objective there


class Minimum(NamedTuple):
    x: np.ndarray
    h: float
    settled: bool


class _Iterate(NamedTuple):
    x: Array
    at: Point
    moves: Array  # [memory, *x.shape], a ring
    changes: Array  # the slope's change over each move
    steps: Array
    idle: Array  # steps in a row that gained next to nothing


def _direction(state: _Iterate, slope: Array, free: Array) -> Array:
    """The two-loop recursion within the free coordinates. A pair that bends the wrong way there has no weight."""
    moves, changes = state.moves, state.changes
    bends = (moves * changes * free).reshape(_MEMORY, -1).sum(1)
    weights = jnp.where(bends > 0, 1 / bends, 0)
    slots = (state.steps - 1 - jnp.arange(_MEMORY)) % _MEMORY

    def unwind(q: Array, slot: Array) -> tuple[Array, Array]:
        share = weights[slot] * (moves[slot] * q).sum()
        return q - share * changes[slot] * free, share

    def rewind(q: Array, pair: tuple[Array, Array]) -> tuple[Array, None]:
        slot, share = pair
        return q + (share - weights[slot] * (changes[slot] * q).sum()) * moves[slot] * free, None

    q, shares = lax.scan(unwind, slope, slots)
    scale = free / state.at.curvature
    bend = bends[slots[0]]
    q *= scale * jnp.where(bend > 0, bend / (changes[slots[0]] ** 2 * scale).sum(), 1)
    return -lax.scan(rewind, q, (slots, shares), reverse=True)[0]


def _step(evaluate: Callable[[Array], Point], l1: Array, allowed: Array, state: _Iterate) -> _Iterate:
    x, at = state.x, state.at
    # The subgradient of least norm.
    slope = allowed * jnp.where(x == 0, at.slope - jnp.clip(at.slope, -l1, l1), at.slope + l1 * jnp.sign(x))
    orthant = jnp.where(x == 0, -jnp.sign(slope), jnp.sign(x))
    direction = _direction(state, slope, jnp.abs(orthant))

    def too_long(trial: _LineSearch) -> Array:
        halvings, y, there = trial
        return (halvings < _HALVINGS) & ~(there.value < at.value + 1e-4 * jnp.minimum((slope * (y - x)).sum(), 0))

    def shorten(trial: _LineSearch) -> _LineSearch:
        y = x + 0.5 ** trial[0] * direction
        y = jnp.where((l1 > 0) & (y * orthant < 0), 0, y)
        return trial[0] + 1, y, evaluate(y)

    _, y, there = lax.while_loop(too_long, shorten, (jnp.asarray(0), x, at))
    moved = there.value < at.value
    y, there = jax.tree.map(partial(jnp.where, moved), (y, there), (x, at))
    slot = state.steps % _MEMORY
    gained = at.value - there.value > _TOLERANCE * jnp.abs(there.value)
    return _Iterate(
        y,
        there,
        state.moves.at[slot].set(y - x),
        state.changes.at[slot].set(there.slope - at.slope),
        state.steps + 1,
        jnp.where(gained, 0, state.idle + 1),
    )


@partial(jax.jit, static_argnums=0)
def _advance(objective: Objective, data: Any, l1: Array, allowed: Array, state: _Iterate, until: int) -> _Iterate:
    def evaluate(x: Array) -> Point:
        point = objective(x, data)
        return point._replace(value=point.value + l1 * jnp.abs(x).sum())

    return lax.while_loop(
        lambda s: (s.steps < until) & (s.idle < _PATIENCE),
        partial(_step, evaluate, l1, allowed),
        state._replace(at=evaluate(state.x)),
    )


def minimise(
    objective: Objective, data: Any, start: np.ndarray, *, l1: float = 0.0, allowed: np.ndarray | bool = True
) -> Minimum:
    """Minimise `objective(x, data)` + l1 |x| from `start`, which has a row a node. Only `allowed` entries move."""
    ring = np.zeros((_MEMORY, *start.shape))
    zero = np.zeros(())
    none = np.zeros((), np.int64)
    # Compiled code cannot be interrupted, so it runs in stretches of about a second at most.
    stretch = int(np.clip(2e8 // len(start) ** 3, 3, 2000))
    with computing():
        state = jax.device_put(_Iterate(start, Point(zero, start, start, zero), ring, ring, none, none))  # type: ignore[arg-type]
        while (steps := int(state.steps)) < STEP_LIMIT and int(state.idle) < _PATIENCE:
            state = _advance(objective, data, l1, allowed, state, min(steps + stretch, STEP_LIMIT))
        return Minimum(np.asarray(state.x), float(state.at.h), int(state.idle) >= _PATIENCE)


def account(solves: Sequence[Minimum], status: str) -> tuple[dict[str, Any], list[str]]:
    """A result's details and notices. `status` is why the outer loop ended, and `solves` are those it kept."""
    notices = []
    if cut := sum(not solve.settled for solve in solves):
        status = "step limit"
        notices.append(f"{cut} of the solver's {len(solves)} rounds stopped at the limit of {STEP_LIMIT:,} steps.")
    return {"status": status, "h_trace": [solve.h for solve in solves]}, notices
