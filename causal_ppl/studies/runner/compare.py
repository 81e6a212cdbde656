"""`compare`: every method on every data set and seed, each run stored as it finishes."""

import pickle
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import cloudpickle
import pandas as pd
from tqdm import tqdm

from causal_ppl import methods
from causal_ppl.errors import InputError, whole
from causal_ppl.studies.metrics import METRICS
from causal_ppl.studies.runner import fingerprints, pools
from causal_ppl.studies.runner.isolation import Job, Worker
from causal_ppl.studies.runner.plan import Dataset, Entrant, Study, read_study
from causal_ppl.studies.runner.store import Record, Store
from causal_ppl.studies.simulate.generators import Simulated
from causal_ppl.studies.summary.writeup import write_up

_TIMES = ("seconds", "compile_seconds", "import_seconds")
_REHEARSAL = 0.5  # Seconds. Our methods check their options first, which takes a few milliseconds.


@dataclass(frozen=True, eq=False)
class _Run:
    dataset: Dataset
    seed: int
    data: str  # its fingerprint
    entrant: Entrant
    version: str

    @property
    def identity(self) -> Record:
        """All that decides the outcome. Labels and the run's place in the study do not."""
        method = self.entrant.method
        name = method if isinstance(method, str) else getattr(method, "__qualname__", type(method).__qualname__)
        options = self.entrant.options
        return {"method": name, "version": self.version, "options": options, "seed": self.seed, "data": self.data}

    @property
    def key(self) -> str:
        return fingerprints.digest(self.identity)

    def job(self, data: Simulated) -> Job:
        return Job(self.entrant.method, self.version, self.entrant.options, self.seed, *data)


def compare(
    study: str | Path | Mapping[str, Any],
    *,
    out: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    retry: bool = False,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Run a study, given as a TOML file or as a dict with the same keys, and return a row for each run.

    out: the folder for runs.csv, the summary, the figures and the stored runs. Runs already there are not redone.
        Left out, nothing is kept.
    workers: local processes, one a core by default. scheduler: a Dask scheduler's address, to use instead.
    retry: also redo the stored runs that failed.
    """
    plan = read_study(study)
    if workers is not None and whole("workers", workers) and scheduler is not None:
        raise InputError("workers counts local processes, and a scheduler has its own workers. Give one or the other.")
    with tempfile.TemporaryDirectory() as scratch:
        store = Store(Path(scratch if out is None else out) / "runs")
        runs = _runs(plan)
        due = {run.key: run for run in runs if _is_due(store.get(run.key), plan.timeout, retry)}
        if due:
            _rehearse(plan, runs, {run.entrant.label for run in due.values()})
            with (
                pools.local(workers, plan.timeout)
                if scheduler is None
                else pools.cluster(scheduler, plan.timeout) as pool
            ):
                store.create()
                _execute(due, pool, store, len(runs), progress)
        table = _table(runs, store)
    if out is not None:
        write_up(plan, table, Path(out))
    return table


def _runs(plan: Study) -> list[_Run]:
    """Every data set is drawn here once, so a mistake in the last of them shows before the first run."""
    versions = [fingerprints.of_method(entrant.method) for entrant in plan.entrants]
    for entrant in plan.entrants:
        try:
            cloudpickle.dumps(entrant)
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(f"The method {entrant.label!r} cannot be sent to another process: {error}.") from error
    cases = [(data, seed, fingerprints.of_data(data.draw(seed))) for data in plan.datasets for seed in data.seeds]
    return [_Run(*case, *method) for case in cases for method in zip(plan.entrants, versions, strict=True)]


def _is_due(record: Record | None, timeout: float | None, retry: bool) -> bool:
    """A stored run stands unless a changed time-out would change its outcome."""
    if record is None or (retry and record["status"] != "ok"):
        return True
    if record["status"] == "timeout":
        return timeout is None or timeout > record["timeout"]
    if timeout is None or timeout == record.get("timeout"):
        return False
    return sum(record.get(part, 0) for part in _TIMES) > timeout


def _rehearse(plan: Study, runs: list[_Run], labels: set[str]) -> None:
    """Begin each of our methods that has options, and stop the study if they are refused on every data set.

    A refusal that the method gives without the options too is about the data, and is left to become a row.
    """
    with closing(Worker()) as worker:

        def complaint(run: _Run) -> str | None:
            job = run.job(run.dataset.draw(run.seed))
            said = worker.run(job.packed(), _REHEARSAL)
            if said["status"] != "refused":
                return None
            bare = worker.run(replace(job, options={}).packed(), _REHEARSAL)
            return said["message"] if said["message"] != bare["message"] else ""

        for entrant in plan.entrants:
            if entrant.label in labels and entrant.options and methods.is_ours(entrant.method):
                firsts = (run for run in runs if run.entrant is entrant and run.seed == run.dataset.seeds[0])
                complaints = []
                for said in map(complaint, firsts):
                    if said is None:
                        break
                    complaints.append(said)
                else:
                    if any(complaints):
                        raise InputError(f"In the method {entrant.label!r}: {max(complaints, key=bool)}")


def _jobs(due: Mapping[str, _Run]) -> Iterator[tuple[str, bytes]]:
    for (dataset, seed, expected), group in groupby(due.values(), lambda run: (run.dataset, run.seed, run.data)):
        if fingerprints.of_data(data := dataset.draw(seed)) != expected:
            raise InputError(f"The files of {dataset.title()!r} changed while the study ran. Start it again.")
        yield from ((run.key, run.job(data).packed()) for run in group)


def _execute(due: Mapping[str, _Run], pool: pools.Pool, store: Store, total: int, progress: bool | None) -> None:
    shown = sys.stderr.isatty() or "ipykernel" in sys.modules if progress is None else progress
    failed = 0
    with tqdm(total=total, initial=total - len(due), unit="run", leave=False, disable=not shown) as bar:
        for key, record in pool.map(_jobs(due)):
            store.put(key, due[key].identity | {"dataset": due[key].dataset.title()} | record)
            failed += record["status"] != "ok"
            bar.set_postfix(failed=failed, refresh=False)
            bar.update()


def _table(runs: list[_Run], store: Store) -> pd.DataFrame:
    """Read from the store alone, so that a resumed study and an unbroken one cannot differ."""
    records = [store.get(run.key) or {} for run in runs]
    heads = [{"dataset": run.dataset.title(), "seed": run.seed, "method": run.entrant.label} for run in runs]
    outcomes = pd.DataFrame(records).reindex(columns=["status", *_TIMES, "converged", "message"])
    settings = [{"generator": run.dataset.generator} | run.dataset.options for run in runs]
    parts = (
        pd.DataFrame(heads),
        outcomes[["status", *_TIMES]].astype(dict.fromkeys(_TIMES, float)),
        pd.DataFrame([record.get("metrics", {}) for record in records], columns=METRICS, dtype=float),
        outcomes["converged"].astype("boolean"),
        pd.DataFrame(settings).map(lambda value: str(value) if isinstance(value, list | tuple | Path) else value),
        outcomes["message"],
    )
    return pd.concat(parts, axis=1)
