"""A stored run is reused only if the same code gave it, and earlier releases' runs are kept."""

import functools
import importlib
import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import cloudpickle
import pandas as pd
import pytest

import causal_ppl as cp
from causal_ppl.studies.runner import fingerprints
from causal_ppl.studies.runner.runs import planned
from causal_ppl.studies.runner.study import read_study

ROOT = Path(__file__).parents[2]
SMALL = {"generator": "erdos_renyi", "nodes": 5, "rows": 60}
METHOD = """
import numpy as np, causal_ppl as cp, helping
def method(evidence, *, seed):
    return cp.Result.from_graph(np.eye(5, k=helping.step() + {}))
"""


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Writes a method's module and its helper's, and returns the method as it then is."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")

    def edited(own, helper):
        (tmp_path / "edited.py").write_text(METHOD.format(own))
        (tmp_path / "helping.py").write_text(f"def step(): return {helper}")
        importlib.invalidate_caches()
        return [importlib.reload(importlib.import_module(name)) for name in ("helping", "edited")][1].method

    yield edited
    del sys.modules["edited"], sys.modules["helping"]


def edges_found(method, **options):
    study = {"methods": [method], "seeds": 1, "datasets": [SMALL], "metrics": ["shd"]}
    return cp.compare(study, **options)["found_edges"].item()


@pytest.mark.slow
def test_a_cluster_answers_an_edited_method_with_its_new_code(edit, tmp_path):
    from distributed import LocalCluster

    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **local) as cluster:
        options = {"out": tmp_path / "out", "scheduler": cluster.scheduler_address}
        assert [edges_found(edit(*steps), **options) for steps in ((0, 1), (1, 1), (1, 2))] == [4, 3, 2]


def test_a_worker_with_other_code_stops_the_study_and_stores_nothing(edit, tmp_path):
    method = edit(0, 1)
    (tmp_path / "helping.py").write_text("def step(): return 2")
    with pytest.raises(cp.InputError, match="reload it"):
        edges_found(method, out=tmp_path / "out", workers=1)
    assert not list(tmp_path.glob("out/runs/*"))


def test_a_method_is_checked_though_another_has_passed_with_the_same_version(edit, tmp_path):
    def other(evidence, *, seed):
        return cp.fit(evidence, "empty")

    method = edit(0, 1)
    method.version = other.version = 2  # The module on disk has none.
    with pytest.raises(cp.InputError, match="reload it"):
        cp.compare({"methods": [other, method], "seeds": 1, "datasets": [SMALL]}, workers=1)


def test_a_built_in_method_s_version_follows_the_code_that_fits(tmp_path):
    def version():
        code = "from causal_ppl.studies.runner import fingerprints; print(fingerprints.of_method('empty'))"
        return subprocess.check_output([sys.executable, "-B", "-c", code], cwd=tmp_path, text=True).strip()

    for folder, place in (("causal_ppl", "causal_ppl"), ("baselines", "causal_ppl/baselines")):
        shutil.copytree(ROOT / folder, tmp_path / place, ignore=shutil.ignore_patterns("__pycache__"))
    for path, same in (("studies/metrics.py", True), ("inference/mcmc/kernel/moves/__init__.py", False)):
        with open(tmp_path / "causal_ppl" / path, "a") as file:
            file.write("CHANGED = True\n")
        assert (version() == fingerprints.of_method("empty")) == same


def test_a_method_keeps_its_version_on_the_way_to_a_worker():
    class Learner:
        def __init__(self):
            self.depth = 3

        def learn(self, evidence, *, seed, tool=None):
            return cached(self.depth)

        __call__ = learn

    cached = functools.wraps(lambda depth: depth)(lambda depth: depth)
    for method in (Learner(), Learner().learn, functools.partial(Learner(), tool=object())):
        assert fingerprints.of_method(pickle.loads(cloudpickle.dumps(method))) == fingerprints.of_method(method)


def test_a_study_of_the_first_release_opens_and_loses_no_run(tmp_path):
    def mine(evidence, *, seed):
        return cp.fit(evidence, "random", seed=seed)

    def sparse(result, truth):
        return result.graph().number_of_edges()

    mine.version, mine.__qualname__ = 1, "mine"
    shutil.copytree(ROOT / "tests" / "stored" / "study_format_1", tmp_path, dirs_exist_ok=True)
    before = {path: path.read_bytes() for path in tmp_path.glob("runs/*")}
    stored = pd.DataFrame([own | own["metrics"] for own in map(json.loads, before.values())]).sort_values("seed")
    study = {"methods": ["fges", mine], "seeds": 2, "datasets": [SMALL], "metrics": ["shd_cpdag"]}
    runs, earlier = cp.compare(study, out=tmp_path, workers=1), pd.read_csv(tmp_path / "earlier_runs.csv")
    for found, method in ((runs.query("method == 'mine'"), "mine"), (earlier, "fges")):
        for column in ("seconds", "shd_cpdag"):
            assert found[column].tolist() == pytest.approx(stored.loc[stored["method"] == method, column].tolist())
    assert runs["answer"].notna().tolist() == [True, False] * 2

    runs = cp.compare(study | {"metrics": [sparse]}, out=tmp_path, workers=1)
    assert runs["sparse"].notna().all() and len(pd.read_csv(tmp_path / "earlier_runs.csv")) == 4
    assert before == {path: path.read_bytes() for path in before}


@pytest.mark.parametrize(
    "source",
    [
        "class Config: cut = {}\ndef mine(e, *, seed): return Config.cut",
        "import types; CONFIG = types.SimpleNamespace(cut={})\ndef mine(e, *, seed): return CONFIG.cut",
        "class Base:\n @staticmethod\n def cut(): return {}\nclass Own(Base):\n def run(self, e): 0\nmine = Own().run",
        "class Own:\n version = 1\n def __call__(self, e): 0\nmine = Own(); mine.cut = {}",
        "def mine(e, *, seed):\n from own_package.core import cut",
        "import own_package.core\nT = 5\ndef mine(e, *, seed): return own_package.core.cut + e.T",
    ],
)
def test_a_version_follows_classes_objects_and_packages(source, tmp_path, monkeypatch):
    (package := tmp_path / "own_package").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    versions = []
    for cut in (1, 1, 22):
        (package / "core.py").write_text(f"cut = {cut}")
        exec(source.format(cut), cells := {"__name__": "__main__"})
        versions.append(fingerprints.of_method(cells["mine"]))
        assert fingerprints.of_method(pickle.loads(cloudpickle.dumps(cells["mine"]))) == versions[-1]
    for name in ("own_package", "own_package.core"):
        sys.modules.pop(name, None)
    assert versions[0] == versions[1] != versions[2]


def test_runs_that_differ_only_in_an_odd_option_or_a_column_s_type_are_kept_apart():
    def mine(evidence, *, seed, most=0):
        raise NotImplementedError

    def typed(*, seed, kind):
        frame = pd.DataFrame({"a": [0.5, 1.2, 2.7, 0.1, 3.3, 0.9], "b": [1, 2, 3, 1, 3, 2]})
        return cp.Table(frame, types={"b": kind}), [[0, 1], [0, 0]]

    def keys():
        methods = [{"name": mine, "most": [None, float("inf")]}]
        methods += [{"name": mine, "label": str(at), "most": own} for at, own in enumerate([lambda: 1, lambda: 2])]
        datasets = [{"generator": typed, "kind": ["continuous", "ordinal"]}]
        return [run.key for run in planned(read_study({"methods": methods, "datasets": datasets, "seeds": 1}))]

    assert len(set(keys())) == 8 and keys() == keys()
