"""The one driver: runs chains on every core, shows progress, and stops cleanly."""

import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait

import psutil
from tqdm import tqdm

from causal_ppl.errors import positive
from causal_ppl.model.hardware import chosen_device, computing

TRACING_SECONDS = 1.2
Job = Iterator[int]
"""A generator that does a second or less of work at a time, and yields how many steps that was."""


def cores() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1


class Driver:
    """Runs jobs in turn on a pool of threads, in float64. After Ctrl-C or `max_seconds`, `stopped` says why."""

    INTERRUPTED = "it was interrupted"

    def __init__(self, label: str, *, max_seconds: float | None = None, progress: bool | None = None) -> None:
        self.stopped: str | None = None
        self._deadline = None if max_seconds is None else time.monotonic() + positive("max_seconds", max_seconds)
        if progress is None:
            progress = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._bar = tqdm(desc=label, total=0, unit="step", unit_scale=True, leave=False, disable=not progress)
        self._lock, self._device = threading.Lock(), chosen_device()

    def __enter__(self) -> "Driver":
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def run(self, jobs: Iterable[Job], steps: int, meanwhile: Callable[[], object] = lambda: None) -> None:
        """Advance the jobs until all end or the run is stopped. `steps` is what their yields add up to.

        `meanwhile` is called if they outlast the tracing of a kernel, after which they leave the interpreter free.
        """
        queue = deque(jobs)
        self._bar.total += steps
        pool = ThreadPoolExecutor(cores())
        workers: list[Future[None]] = []
        try:
            workers += (pool.submit(self._work, queue) for _ in range(min(cores(), len(queue))))
            if wait(workers, timeout=TRACING_SECONDS).not_done:
                meanwhile()
            # A timed wait, because a signal does not wake an untimed one on every platform.
            while wait(workers, timeout=0.2).not_done:
                pass
        except KeyboardInterrupt:
            self.stopped = self.INTERRUPTED
            if wait(workers, timeout=3).not_done:  # Still compiling, so there is nothing to keep.
                raise
        finally:
            pool.shutdown(wait=False)
        for worker in workers:
            worker.result()

    def _work(self, queue: deque[Job]) -> None:
        with computing(self._device):
            while not self.stopped:
                with self._lock:
                    if not queue:
                        return
                    job = queue.popleft()
                try:
                    done = next(job, None)
                except BaseException:
                    self.stopped = "a chain failed"
                    raise
                if done is not None:
                    with self._lock:
                        queue.append(job)
                        self._bar.update(done)
                    if self._deadline is not None and time.monotonic() > self._deadline:
                        self.stopped = "it reached max_seconds"
