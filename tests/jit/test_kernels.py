"""Kernels are compiled once for an installation, wherever it can keep them, and never come back stale."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from sampler_cases import random_relation, random_table

import causal_ppl as cp
from causal_ppl.jit.kernels import Kernel, compiled

TOY = """
from causal_ppl.jit.kernels import Kernel
from causal_ppl.model.priors import B2_MEDIAN
def times_median(x):
    return x * B2_MEDIAN
print(Kernel(times_median, "a toy")(eval(__import__("sys").argv[1])))
"""


@pytest.fixture
def installation(tmp_path):
    shutil.copytree(Path(cp.__file__).parent, tmp_path / "causal_ppl", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "toy.py").write_text(TOY)
    return tmp_path


def start(folder, argument):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment |= {"HOME": str(folder / "home"), "XDG_CACHE_HOME": str(folder / "home")}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, folder / "toy.py", argument], env=environment, **pipes)


def test_two_processes_at_once_share_a_cache_that_follows_every_source_file(installation):
    for announced in (True, False):
        both = [start(installation, argument) for argument in ("2", "2j")]
        (first, said), (second, _) = (process.communicate() for process in both)
        assert (first, second) == ("8.0\n", "8j\n") and ("is compiling a toy" in said) is announced
    priors = installation / "causal_ppl" / "model" / "priors.py"
    priors.write_text(priors.read_text().replace("B2_MEDIAN = 4.0", "B2_MEDIAN = 5.0"))
    assert start(installation, "2").communicate()[0] == "10.0\n"


DAMAGE = {
    "truncated": lambda content: content[:50],
    "another pickle": lambda content: pickle.dumps(numba.__version__) + pickle.dumps(7),
    "zeros in the machine code": lambda content: content[:300] + bytes(200) + content[500:],
}


@pytest.mark.parametrize(
    "suffix, damage",
    [("nbi", "truncated"), ("nbc", "truncated"), ("nbi", "another pickle"), ("nbc", "zeros in the machine code")],
)
def test_a_damaged_cache_heals(installation, suffix, damage):
    start(installation, "2").communicate()
    [entry] = installation.rglob(f"*.{suffix}")
    entry.write_bytes(DAMAGE[damage](entry.read_bytes()))
    for announced in (True, False):
        answer, said = start(installation, "2").communicate()
        assert answer == "8.0\n" and ("is compiling a toy" in said) is announced


def test_an_entry_that_can_be_neither_read_nor_deleted_is_done_without(installation):
    start(installation, "2").communicate()
    [entry] = installation.rglob("*.nbi")
    entry.unlink()
    entry.mkdir()
    answer, said = start(installation, "2").communicate()
    assert answer == "8.0\n" and "NUMBA_CACHE_DIR" in said


def test_a_read_only_installation_uses_the_users_cache_or_none(installation):
    """A file in each folder's place refuses writes, which permissions would not do for root."""
    (installation / "__pycache__").touch()
    (installation / "home").touch()
    answer, said = start(installation, "2").communicate()
    assert answer == "8.0\n" and "NUMBA_CACHE_DIR" in said
    (installation / "home").unlink()
    assert start(installation, "2").communicate()[0] == "8.0\n" and list((installation / "home").rglob("*.nbc"))


@pytest.mark.filterwarnings("ignore::causal_ppl.errors.ConvergenceWarning")
def test_no_size_prior_knowledge_or_method_needs_another_compilation(monkeypatch):
    def fit_each_kind(size, method="mcmc", **options):
        tables = (random_table(0, size, kind, intervene=size > 5) for kind in ("continuous", "categorical"))
        for evidence in (random_relation(0, size, hidden=size / 20), *tables):
            cp.fit(evidence, method, iterations=80, chains=1, **options)

    fit_each_kind(4)
    monkeypatch.setattr("numba.njit", None)
    fit_each_kind(2)
    fit_each_kind(17, prior=cp.BlockPrior(alpha=2, beta=(1, 2), leak=0), classes={0: "a"}, temperatures=2)
    fit_each_kind(9, "map")
    cp.fit(cp.Table(np.asfortranarray(random_table(0, 5, "continuous").values)), prior=cp.SparsePrior(), iterations=80)


@compiled
def past_the_end(values):
    return values[len(values)]


def calls_past_the_end(values):
    return past_the_end(values)


@pytest.mark.skipif(os.environ.get("NUMBA_BOUNDSCHECK") != "1", reason="for the run that checks bounds")
def test_bounds_are_checked_inside_a_kernels_parts():
    with pytest.raises(IndexError):
        Kernel(calls_past_the_end, "a test")(np.zeros(3))
