"""The program that does runs one after another, in a process that `isolation.Worker` starts and may kill.

Jobs arrive pickled on standard input. For each it sends three messages: the fit has begun, the fit has ended,
and the record.
"""

import builtins
import os
import pickle
import queue
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any, BinaryIO

import psutil
from numba.core import event as numba_event

from causal_ppl import jax_cache, methods
from causal_ppl.errors import InputError
from causal_ppl.results.storage.plain import plain
from causal_ppl.studies.metrics import evaluate
from causal_ppl.studies.runner import fingerprints
from causal_ppl.studies.runner.isolation import BEGUN, ENDED, Job, kill_children
from causal_ppl.studies.runner.store import Record

Span = tuple[float, float]


class Overheads(numba_event.Listener):
    """When this process was compiling or importing. Only a process's first runs pay for those."""

    def __init__(self) -> None:
        self.compiling: list[Span] = []
        self.importing: list[Span] = []
        self._import = builtins.__import__
        builtins.__import__ = self._timed_import
        self._listening = False
        self._begun: dict[int, list[float]] = {}  # by thread
        numba_event.register("numba:compiler_lock", self)  # Held while Numba compiles, or loads what it has compiled.

    def on_start(self, _: numba_event.Event) -> None:
        self._begun.setdefault(threading.get_ident(), []).append(time.time())

    def on_end(self, _: numba_event.Event) -> None:
        self.compiling.append((self._begun[threading.get_ident()].pop(), time.time()))

    def _note(self, event: str, start_time: float, end_time: float, **_: Any) -> None:
        if event.startswith("/jax/core/compile/"):
            self.compiling.append((start_time, end_time))

    def _timed_import(self, *args: Any, **keywords: Any) -> Any:
        loaded, start = len(sys.modules), time.time()
        module = self._import(*args, **keywords)
        if len(sys.modules) > loaded:
            self.importing.append((start, time.time()))
            # JAX takes a second to load, so it is left to the methods that need it.
            listen = getattr(sys.modules.get("jax.monitoring"), "register_event_time_span_listener", None)
            if listen and not self._listening:
                self._listening = True
                listen(self._note)
        return module

    def split(self, start: float, end: float) -> dict[str, float]:
        """The time from `start` to `end` in three parts. What was noted until now is then forgotten."""
        compiling, both = _covered(self.compiling, start), _covered(self.compiling + self.importing, start)
        self.compiling, self.importing = [], []
        return {"seconds": end - start - both, "compile_seconds": compiling, "import_seconds": both - compiling}


def _covered(spans: list[Span], since: float) -> float:
    """The length of the spans' union: they nest, and threads overlap."""
    total = 0.0
    for start, end in sorted(spans):
        total, since = total + max(0, end - max(start, since)), max(since, end)
    return total


def _run(job: Job, overheads: Overheads, send: Callable[[Any], None]) -> Record:
    if isinstance(job.method, str) and (version := fingerprints.of_method(job.method)) != job.version:
        raise RuntimeError(f"This worker has version {version} of the method, and the study has {job.version}.")
    send(BEGUN)
    start = time.time()
    result, _ = methods.unchecked_fit(job.evidence, job.method, job.seed, job.options)
    times = overheads.split(start, time.time())
    send(ENDED)
    metrics = evaluate(result, job.truth, evidence=job.evidence)
    said = {"converged": result.converged, "message": " ".join(result.notices), "settings": result.settings}
    return {"status": "ok" if result.complete else "incomplete", **times, **said, "metrics": metrics}


def _receive(source: BinaryIO, jobs: queue.SimpleQueue[bytes]) -> None:
    """Pass the jobs on, and end the process when the study has gone, even in the middle of a run."""
    try:
        while True:
            jobs.put(pickle.load(source))
    finally:
        kill_children(psutil.Process())
        os._exit(0)


def main() -> None:
    # A method that prints or reads must not touch the pipes.
    source, sink = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def send(message: Any) -> None:
        pickle.dump(plain(message), sink)
        sink.flush()

    jobs: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=(source, jobs), daemon=True).start()
    overheads = Overheads()
    jax_cache.heal_damaged_entries()
    while True:
        try:
            record = _run(pickle.loads(jobs.get()), overheads, send)
        except InputError as error:
            record = {"status": "refused", "message": str(error)}
        except BaseException as error:  # A method may call sys.exit, and Rust's panics are no Exception either.
            traceback.print_exc()
            record = {"status": "error", "message": f"{type(error).__name__}: {error}"}
        send(record)


if __name__ == "__main__":
    main()
