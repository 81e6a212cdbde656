"""The one driver: runs chains on every core, shows progress, and stops cleanly."""

import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import psutil
from tqdm import tqdm

from causal_ppl.errors import positive

Job = Iterator[int]
"""A generator that does a second or less of work at a time, and yields how many steps that was."""


def cores() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1


@contextmanager
def _replacing(old: Any, new: Any, signals: Iterable[signal.Signals]) -> Iterator[None]:
    """For those of the signals whose handler is `old`. A program's own handler, or nohup's, is left in place."""
    in_main = threading.current_thread() is threading.main_thread()
    ours = [number for number in signals if in_main and signal.getsignal(number) is old]
    for number in ours:
        signal.signal(number, new)
    try:
        yield
    finally:
        for number in ours:
            signal.signal(number, old)


def as_ctrl_c(*names: str) -> AbstractContextManager[None]:
    """These signals then stop a run in good order."""
    named = (number for number in signal.Signals if number.name in names)
    return _replacing(signal.SIG_DFL, signal.default_int_handler, named)


class Driver:
    """Runs jobs in turn on a pool of threads. After Ctrl-C or `max_seconds`, `stopped` says why."""

    INTERRUPTED = "it was interrupted"

    def __init__(self, label: str, *, max_seconds: float | None = None, progress: bool | None = None) -> None:
        self.stopped: str | None = None
        self._deadline = None if max_seconds is None else time.monotonic() + positive("max_seconds", max_seconds)
        if progress is None:
            progress = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._bar = tqdm(desc=label, total=0, unit="step", unit_scale=True, leave=False, disable=not progress)
        self._lock = threading.Lock()
        self._listening = _replacing(signal.default_int_handler, self._interrupt, signal.Signals)

    def _interrupt(self, *_: object) -> None:
        """Python drops an exception that is raised during a finaliser, so the stop is noted first."""
        self.stopped = self.INTERRUPTED
        raise KeyboardInterrupt

    def __enter__(self) -> "Driver":
        self._listening.__enter__()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:  # No thread may go on working for a caller that has left.
            self.stopped = self.stopped or "it failed"
        self._listening.__exit__(None, None, None)
        self._bar.close()

    def run(
        self, jobs: Iterable[Job], steps: int, meanwhile: Callable[[], object] = lambda: None, one_by_one: bool = False
    ) -> None:
        """Advance the jobs until all end or the run is stopped. `steps` is what their yields add up to.

        `meanwhile` is called a few times a second, in the caller's thread. Jobs take turns, unless each is to end
        before another starts.
        """
        queue = deque(jobs)
        self._bar.total += steps
        pool = ThreadPoolExecutor(cores())
        workers: list[Future[None]] = []
        try:
            workers += (pool.submit(self._work, queue, one_by_one) for _ in range(min(cores(), len(queue))))
            # A timed wait, because a signal does not wake an untimed one on every platform.
            while wait(workers, timeout=0.2).not_done:
                meanwhile()
        except KeyboardInterrupt:
            self.stopped = self.INTERRUPTED
            if wait(workers, timeout=3).not_done:  # Still compiling, so a job's state cannot be read.
                raise
        finally:
            pool.shutdown(wait=False)
        for worker in workers:
            worker.result()

    def _work(self, queue: deque[Job], one_by_one: bool) -> None:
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
                    queue.insert(0 if one_by_one else len(queue), job)
                    self._bar.update(done)
                if self._deadline is not None and time.monotonic() > self._deadline:
                    self.stopped = "it reached max_seconds"
