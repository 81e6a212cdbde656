"""One chain of a tuned kernel, advanced in slices that the driver can interleave and stop."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from causal_ppl.inference.compiled import fold, loop, put
from causal_ppl.inference.driver import Job
from causal_ppl.model.hardware import computing

Record = dict[str, np.ndarray]  # draws of each recorded quantity, along the first axis
BATCH = 64  # draws recorded by one call of a kernel
SLICE_SECONDS = 0.25


def recorded(
    step: Callable[[Array, Any], Any], observe: Callable[[Any], Any], state: Any, plan: Array, key: Array
) -> Any:
    """The body of a kernel. `plan` is the first sweep's number, how many draws to record, and the sweeps between them.

    A sweep's randomness depends only on its number, so how a run is sliced does not change it.
    """
    first, draws, thin = plan

    def draw(i: Array, carry: tuple[Any, Any]) -> tuple[Any, Any]:
        state = loop(thin, lambda t, state: step(fold(key, first + i * thin + t), state), carry[0])
        return state, jax.tree.map(lambda kept, value: put(kept, i, value), carry[1], observe(state))

    empty = jax.tree.map(lambda like: jnp.zeros((BATCH, *like.shape), like.dtype), jax.eval_shape(observe, state))
    return loop(draws, draw, (state, empty))


class Chain(ABC):
    """The host's side of a chain: its state, and what it has recorded since `take` was last called."""

    def __init__(self, key: np.uint64) -> None:
        self.key, self.rng, self.sweeps = key, np.random.default_rng(key), 0
        self._records: list[Record] = []
        self._pace = 1  # sweeps in a slice

    @abstractmethod
    def advance(self, plan: np.ndarray, **conditions: float) -> Record:
        """Run the kernel once."""

    @abstractmethod
    def warm_up(self, sweeps: int) -> Job:
        """Start afresh and reach the bulk of the posterior in this many sweeps, by any means."""

    @abstractmethod
    def warm_up_length(self) -> int:
        """The default number of warm-up sweeps."""

    @abstractmethod
    def step_limit(self) -> int:
        """The most sweeps of a default run. It follows from sizes alone, never from the machine's speed."""

    def snapshot(self) -> Record:
        """The present state as one draw."""
        with computing():
            self._records = [self.advance(np.array([self.sweeps, 1, 0]))]
        return self.take()

    def run_for(self, sweeps: int, draws: int) -> Job:
        """Record `draws` evenly over the end of `sweeps` sweeps."""
        yield from self.run(1, sweeps % draws, keep=False)
        yield from self.run(draws, sweeps // draws)

    def run(self, draws: int, thin: int = 1, *, keep: bool = True, **conditions: float) -> Job:
        """`draws` times `thin` sweeps."""
        done, total = 0, draws * thin
        while done < total:
            count = min(self._pace // thin, BATCH, (total - done) // thin) if done % thin == 0 else 0
            count, stride = (count, thin) if count else (1, min(self._pace, thin - done % thin))
            started = time.perf_counter()
            record = self.advance(np.array([self.sweeps, count, stride], np.int64), **conditions)
            steps = count * stride
            self._pace = int(np.clip(steps * SLICE_SECONDS / (time.perf_counter() - started), 1, 4 * self._pace))
            self.sweeps, done = self.sweeps + steps, done + steps
            if keep and done % thin == 0:
                self._records.append(record)
            yield steps

    def take(self) -> Record:
        records, self._records = self._records, []
        return {name: np.concatenate([record[name] for record in records]) for name in records[0]} if records else {}
