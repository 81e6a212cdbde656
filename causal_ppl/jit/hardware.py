"""Where, and how precisely, the package's own JAX code computes."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax


def chosen_device() -> Any:
    """The device that the user named through `jax.default_device`, and otherwise the CPU.

    JAX by itself prefers a GPU, where each turn of a chain's loops is a round trip to the host.
    """
    platforms = jax.config.values["jax_platforms"]
    return jax.default_device.value or (None if platforms and "cpu" not in platforms else "cpu")


@contextmanager
def computing(device: Any = None) -> Iterator[None]:
    """Compute in float64 on the chosen device. Both settings hold for one thread, so a worker is handed `device`."""
    with jax.enable_x64(True), jax.default_device(device or chosen_device()):
        yield


def on_chosen_device(job: Iterator[int]) -> Iterator[int]:
    """`job`, with each piece of its work under `computing`, on the device that this thread has chosen."""
    device = chosen_device()

    def next_piece() -> int | None:
        # The settings end with the piece, since another thread may run the next one.
        with computing(device):
            return next(job, None)

    return iter(next_piece, None)
