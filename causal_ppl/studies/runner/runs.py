"""A study's runs, and which of them the store already has."""

import pickle
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import cloudpickle

from causal_ppl.data.table.table import Table
from causal_ppl.errors import InputError
from causal_ppl.results.storage.plain import plain
from causal_ppl.studies.runner import fingerprints, introspection
from causal_ppl.studies.runner.isolation import RunRequest
from causal_ppl.studies.runner.store import RunRecord, Store
from causal_ppl.studies.runner.study import Configuration, Dataset, Study
from causal_ppl.studies.simulate.generators import Simulated

TIMES = ("seconds", "compile_seconds", "import_seconds")


@dataclass(frozen=True, eq=False)
class StudyRun:
    dataset: Dataset
    seed: int
    data: str  # its fingerprint
    intervened: bool
    configuration: Configuration
    version: str

    @property
    def identity(self) -> RunRecord:
        """All that decides the outcome. Labels and the run's place in the study do not."""
        method = self.configuration.method
        name = method if isinstance(method, str) else getattr(method, "__qualname__", type(method).__qualname__)
        options = self.configuration.options
        return {"method": name, "version": self.version, "options": options, "seed": self.seed, "data": self.data}

    @cached_property
    def key(self) -> str:
        options = dict(sorted(self.configuration.options.items()))
        told = {"options": [introspection.without_addresses(plain(options)), fingerprints.of_value(options)]}
        return fingerprints.digest(self.identity | told, "with its answer")

    def _failure_key(self, study: Study) -> str:
        return fingerprints.digest(self.key, study.timeout)

    def key_for(self, record: RunRecord, store: Store, study: Study) -> str:
        """Where a new record goes. A failure, as under a shorter time-out, goes beside a finished run."""
        earlier = store.get(self.key)
        spares_earlier = earlier is not None and earlier["status"] == "ok" and record["status"] != "ok"
        return self._failure_key(study) if spares_earlier else self.key

    def stored_key(self, store: Store, study: Study) -> str:
        """Its own key, or that of a release which stored no answers, if that record has all that the study asks for.

        Those releases scored a user's method on a table with interventions against the wrong class.
        """
        if store.get(self._failure_key(study)) and is_due(store, self.key, study, retry=False):
            return self._failure_key(study)
        earlier = fingerprints.digest(self.identity)
        if self.intervened or study.own_metrics or store.get(self.key) or not (record := store.get(earlier)):
            return self.key
        has = {*record.get("metrics", ()), "seconds"}
        return earlier if record["status"] != "ok" or has.issuperset(study.metrics or ()) else self.key

    def request(self, data: Simulated) -> bytes:
        return cloudpickle.dumps(
            RunRequest(self.configuration.method, self.version, self.configuration.options, self.seed, *data)
        )


def planned(study: Study) -> list[StudyRun]:
    """Every data set is drawn here once, so a mistake in the last of them shows before the first run."""
    versions = [fingerprints.of_method(configuration.method) for configuration in study.configurations]
    for configuration in study.configurations:
        try:
            cloudpickle.dumps(configuration)
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(
                f"The method {configuration.label!r} cannot be sent to another process: {error}."
            ) from error
    runs = []
    for dataset in study.datasets:
        for seed in dataset.seeds:
            evidence, truth = dataset.draw(seed)
            intervened = isinstance(evidence, Table) and bool(evidence.intervened.any())
            case = dataset, seed, fingerprints.of_data((evidence, truth)), intervened
            runs += [StudyRun(*case, *method) for method in zip(study.configurations, versions, strict=True)]
    return runs


def with_data(runs: Iterable[StudyRun]) -> Iterator[tuple[StudyRun, Simulated]]:
    """Data are drawn again when they are needed, and not kept."""
    for (dataset, seed, expected), group in groupby(runs, lambda run: (run.dataset, run.seed, run.data)):
        if fingerprints.of_data(data := dataset.draw(seed)) != expected:
            raise InputError(
                f"The data set {dataset.title()!r} gave other data when seed {seed} was drawn again. If its files"
                " changed, start the study again. A generator must take all its randomness from its seed."
            )
        yield from ((run, data) for run in group)


def is_due(store: Store, key: str, study: Study, retry: bool) -> bool:
    """A stored run stands unless a changed time-out would change its outcome, or a metric needs its lost answer."""
    record = store.get(key)
    timeout = study.timeout
    if record and "metrics" in record and study.own_metrics and not store.answer(key):
        return True
    if record is None or (retry and record["status"] != "ok"):
        return True
    if record["status"] == "timeout":
        return timeout is None or timeout > record["timeout"]
    if timeout is None or timeout == record.get("timeout"):
        return False
    return record.get("seconds", 0) + record.get("compile_seconds", 0) > timeout
