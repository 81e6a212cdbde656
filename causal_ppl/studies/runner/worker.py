"""The program that does runs one after another, in a process that `isolation.Worker` starts and may kill.

Requests arrive pickled on standard input. For each it sends three messages: the fit has begun, the fit has ended,
and the record.
"""

import os
import pickle
import queue
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any, BinaryIO

import jax.monitoring
import psutil
from numba.core import event as numba_event

from causal_ppl import methods
from causal_ppl.errors import InputError
from causal_ppl.jit import jax_cache
from causal_ppl.results.diagnostics import arviz
from causal_ppl.results.storage import writer
from causal_ppl.results.storage.plain import plain
from causal_ppl.studies.runner import fingerprints
from causal_ppl.studies.runner.evaluation import scores
from causal_ppl.studies.runner.isolation import BEGUN, ENDED, STALE, RunRequest, kill_children
from causal_ppl.studies.runner.store import ANSWER, RunRecord
from causal_ppl.studies.runner.study import name_of

Span = tuple[float, float]
_LOADED_LATE = {
    "pc": "causallearn.search.ConstraintBased.PC",
    "fci": "causallearn.search.ConstraintBased.FCI",
    "ges": "causallearn.search.ScoreBased.GES",
    "lingam": "causallearn.search.FCMBased.lingam",
}


class Compilations(numba_event.Listener):
    """When this process was compiling. Only its first runs pay for that."""

    def __init__(self) -> None:
        self._spans: list[Span] = []
        self._begun: dict[int, list[float]] = {}  # by thread
        numba_event.register("numba:compiler_lock", self)  # Held while Numba compiles, or loads what it has compiled.
        jax.monitoring.register_event_time_span_listener(self._note)

    def on_start(self, _: numba_event.Event) -> None:
        self._begun.setdefault(threading.get_ident(), []).append(time.time())

    def on_end(self, _: numba_event.Event) -> None:
        self._spans.append((self._begun[threading.get_ident()].pop(), time.time()))

    def _note(self, event: str, start_time: float, end_time: float, **_: Any) -> None:
        if event.startswith("/jax/core/compile/"):
            self._spans.append((start_time, end_time))

    def seconds(self, since: float) -> float:
        """What was noted until now is then forgotten."""
        spans = self._spans
        self._spans = []
        return _covered(spans, since)


def _covered(spans: list[Span], since: float) -> float:
    """The length of the spans' union: they nest, and threads overlap."""
    total = 0.0
    for start, end in sorted(spans):
        total += max(0, end - max(start, since))
        since = max(since, end)
    return total


def _load_libraries(request: RunRequest) -> None:
    """What our methods would import on their first call, and so count in its time."""
    if isinstance(request.method, str) and request.method in _LOADED_LATE:
        with suppress(ImportError):  # The method names what to install.
            import_module(_LOADED_LATE[request.method])
    if request.method in ("mcmc", "robust", "numpyro"):
        arviz()


def _run(packed: bytes, compilations: Compilations, checked: set[str], send: Callable[[Any], None]) -> RunRecord:
    """`checked` holds the methods whose version this process was found to have. One may change its globals later."""
    received = time.time()
    request: RunRequest = pickle.loads(packed)
    asked = f"{getattr(request.method, '__module__', '')} {name_of(request.method)} {request.version}"
    if asked not in checked and fingerprints.of_method(request.method) != request.version:
        return {"status": STALE}
    checked.add(asked)
    _load_libraries(request)
    send(BEGUN)
    start = time.time()
    result, _ = methods.unchecked_fit(request.evidence, request.method, request.seed, request.options)
    seconds = time.time() - start
    compiling = compilations.seconds(start)
    send(ENDED)
    record = {
        "status": "ok" if result.complete else "incomplete",
        "seconds": seconds - compiling,
        "compile_seconds": compiling,
        "import_seconds": start - received,
        "converged": result.converged,
        "message": " ".join(result.notices),
        "settings": result.settings,
    }
    return plain(record | scores(result, request.evidence, request.truth)) | {ANSWER: bytes(writer.encoded(result))}


def _receive(source: BinaryIO, requests: queue.SimpleQueue[bytes]) -> None:
    """Pass the requests on, and end the process when the study has gone, even in the middle of a run."""
    try:
        while True:
            requests.put(pickle.load(source))
    finally:
        kill_children(psutil.Process())
        os._exit(0)


def main() -> None:
    # A method that prints or reads must not touch the pipes.
    source, sink = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def send(message: Any) -> None:
        pickle.dump(message, sink)
        sink.flush()

    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=(source, requests), daemon=True).start()
    compilations = Compilations()
    checked = set[str]()
    jax_cache.delete_damaged_entries()
    while True:
        try:
            record = _run(requests.get(), compilations, checked, send)
        except InputError as error:
            record = {"status": "refused", "message": str(error)}
        except BaseException as error:  # A method may call sys.exit, and Rust's panics are no Exception either.
            traceback.print_exc()
            record = {"status": "error", "message": f"{type(error).__name__}: {error}"}
        send(record)


if __name__ == "__main__":
    main()
