"""A run in a process of its own, so that a crash or a time-out costs that run alone.

loky and pebble do not fit: they start processes through multiprocessing, which forbids that inside Dask's daemonic
workers, and neither can time the fit apart from a run's imports and scoring.
"""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import networkx as nx
import psutil

from causal_ppl.data.knowledge import Evidence
from causal_ppl.methods import Method
from causal_ppl.studies.runner.store import RunRecord

BEGUN, ENDED = "begun", "ended"
STALE = "stale"  # the status of a request that was not run, since the process has other code than the study
# Runs share the cores, and a sum split among threads may round differently.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"), "1")
_KEPT_OUTPUT = 4000


@dataclass(frozen=True)
class RunRequest:
    """All that a run needs, the data included: its worker may have another disk."""

    method: str | Method
    version: str
    options: dict[str, Any]
    seed: int
    evidence: Evidence
    truth: nx.DiGraph


def kill_children(process: psutil.Process) -> None:
    for child in process.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.kill()


class Worker:
    """A process that is kept from run to run, with what it has compiled, and replaced when it dies."""

    def __init__(self) -> None:
        self._process: psutil.Popen | None = None
        self._closed = False
        self._lock = threading.Lock()
        self._output = tempfile.TemporaryFile()  # noqa: SIM115

    def run(self, request: bytes, timeout: float | None) -> RunRecord:
        """The run's record, whatever becomes of it. `timeout` covers the fit alone."""
        record = self._attempt(request, timeout)
        # A kill from outside, by a shutdown or for a neighbour's memory, need not be the method's fault.
        if record.get("exit") in (-9, -signal.SIGTERM):
            record = self._attempt(request, timeout)
        self._output.seek(max(0, self._output.seek(0, os.SEEK_END) - _KEPT_OUTPUT))
        output = self._output.read().decode(errors="replace")
        self._output.seek(0)
        self._output.truncate()
        return record | {"timeout": timeout, "output": output}

    def kill(self) -> None:
        """From any thread: end the run in hand, and start no other."""
        with self._lock:
            self._closed = True
        self._kill()

    def close(self) -> None:
        """Release the process and its files, once no thread is in `run`."""
        if self._process is not None:
            self._reap(self._process)
        self._output.close()

    def _started(self) -> psutil.Popen:
        with self._lock:
            if self._closed:
                raise RuntimeError("This worker has been closed.")
            if self._process is None:
                self._process = psutil.Popen(
                    [sys.executable, "-P", "-u", "-m", "causal_ppl.studies.runner.worker"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=self._output,
                    env=_ONE_THREAD | os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                    start_new_session=True,  # Ctrl-C is for the study: a method would return half a result.
                )
            return self._process

    def _kill(self) -> None:
        if (process := self._process) is not None:
            with suppress(psutil.NoSuchProcess):
                process.suspend()  # It must not report the death of its children as an error of the method.
                kill_children(process)
                process.kill()

    def _attempt(self, request: bytes, timeout: float | None) -> RunRecord:
        process = self._started()
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            self._kill()

        timer = threading.Timer(min(timeout or threading.TIMEOUT_MAX, threading.TIMEOUT_MAX), expire)
        record = None
        timer.daemon = True
        try:
            with suppress(EOFError, OSError, pickle.UnpicklingError):
                pickle.dump(request, process.stdin)
                process.stdin.flush()
                while (message := pickle.load(process.stdout)) in (BEGUN, ENDED):
                    timer.start() if message == BEGUN else timer.cancel()
                record = message
        finally:
            timer.cancel()
        if timer.is_alive():
            timer.join()
        if record is not None and not expired.is_set():
            return record
        status = self._reap(process)
        if expired.is_set():
            return {"status": "timeout", "message": f"Stopped after {timeout:g} seconds."}
        return {"status": "crashed", "message": f"The run's process ended with status {status}.", "exit": status}

    def _reap(self, process: psutil.Popen) -> int:
        self._kill()
        self._process = None
        with suppress(OSError):
            process.stdin.close()
        process.stdout.close()
        return int(process.wait())
