"""Where runs happen: in local processes, or on a Dask cluster. Both hand each run to an `isolation.Worker`."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from uuid import uuid4

from causal_ppl.errors import InputError
from causal_ppl.studies.runner.isolation import Worker
from causal_ppl.studies.runner.store import RunRecord

_own = threading.local()


@dataclass(frozen=True)
class Pool:
    submit: Callable[[bytes], Future[RunRecord]]
    slots: Callable[[], int]
    outcome: Callable[[Future[RunRecord]], RunRecord] = Future.result

    def map(self, requests: Iterable[tuple[str, bytes]]) -> Iterator[tuple[str, RunRecord]]:
        """Each request's key and record, as it finishes. Only a few requests' data are in memory at a time."""
        requests = iter(requests)
        running: dict[Future[RunRecord], str] = {}
        while True:
            room = max(0, 2 * max(self.slots(), 1) - len(running))
            running |= {self.submit(request): key for key, request in islice(requests, room)}
            if not running:
                return
            for future in wait(running, timeout=5, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), self.outcome(future)


def _run_on_cluster(request: bytes, timeout: float | None, study: str) -> RunRecord:
    """A Dask thread outlives a study. Its process must not, or it would answer the next one with old modules."""
    if getattr(_own, "study", None) != study:
        if hasattr(_own, "worker"):
            _own.worker.close()
        _own.worker = Worker()
        _own.study = study
    return _own.worker.run(request, timeout)


@contextmanager
def local(workers: int | None, timeout: float | None) -> Iterator[Pool]:
    count = workers or (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)
    team = [Worker() for _ in range(count)]
    idle = list(team)
    threads = ThreadPoolExecutor(count, initializer=lambda: setattr(_own, "worker", idle.pop()))
    try:
        yield Pool(lambda request: threads.submit(lambda: _own.worker.run(request, timeout)), lambda: count)
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in team:
            worker.kill()
        threads.shutdown()
        for worker in team:
            worker.close()


@contextmanager
def cluster(address: str, timeout: float | None) -> Iterator[Pool]:
    """A request travels inside its task, so the scheduler can send it again when a Dask worker is lost."""
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise InputError("A scheduler needs Dask, a part of causal-ppl[all]. Run: pip install distributed") from error

    def outcome(future: Future[RunRecord]) -> RunRecord:
        if future.cancelled():
            raise InputError(f"Lost the Dask scheduler at {address}. Finished runs are stored: start the study again.")
        if isinstance(future.exception(), KilledWorker):
            return {"status": "crashed", "message": "Several Dask workers died while they held this run."}
        return future.result()

    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address!r}. Start one with `dask scheduler`.") from error
    with client:
        tasks = client.get_executor(pure=False)
        study = uuid4().hex
        yield Pool(
            lambda request: tasks.submit(_run_on_cluster, request, timeout, study),
            lambda: sum(client.nthreads().values()),
            outcome,
        )
