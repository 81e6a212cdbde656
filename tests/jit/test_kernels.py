"""Kernels are compiled once for an installation, wherever it can keep them, and never come back stale."""

import ast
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
from causal_ppl.jit.kernels import SOURCES, Kernel, compiled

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
@pytest.mark.slow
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


def test_the_key_of_the_cache_covers_all_that_kernels_read():
    """A name that a compiled function uses is defined in its own file, or imported from one that is in the key."""
    package = Path(cp.__file__).parent
    keyed = {path for pattern in SOURCES for path in package.glob(pattern)}
    checked = set()
    for path in package.rglob("*.py"):
        tree = ast.parse(path.read_text("utf-8"))
        homes = {
            alias.asname or alias.name: package.parent / f"{line.module}.{alias.name}".replace(".", "/")
            for line in tree.body
            if isinstance(line, ast.ImportFrom) and line.module.startswith("causal_ppl")
            for alias in line.names
        }
        for function in compiled_functions(tree):
            used = {node.id for line in function.body for node in ast.walk(line) if isinstance(node, ast.Name)}
            files = {path, *(file_of(homes[name]) for name in used & homes.keys())}
            assert files <= keyed, function.name
            checked |= files
    assert package / "data" / "relation" / "pair_codes.py" in checked


def compiled_functions(tree):
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call) and ast.unparse(node.func) == "Kernel")
    kernels = {ast.unparse(call.args[0]) for call in calls}
    for node in tree.body:
        if isinstance(node, ast.FunctionDef):
            marks = {ast.unparse(mark).rsplit(".")[-1] for mark in node.decorator_list}
            if node.name in kernels or marks & {"compiled", "inlined", "register"}:
                yield node


def file_of(name):
    """Of a module, or of a name in one."""
    return name.with_suffix(".py") if name.with_suffix(".py").exists() else name.parent.with_suffix(".py")


def test_every_kernel_also_runs_as_python():
    program = """
import causal_ppl as cp
for data in ("linear", "mixed", "categorical", "curved", "relation"):
    score = {"score": cp.Flexible()} if data == "curved" else {}
    evidence = cp.simulate("layered", nodes=4, data=data, **({} if data == "relation" else {"rows": 40}))[0]
    print(cp.fit(evidence, "mcmc", iterations=4, chains=1, temperatures=2, **score).edges.to_numpy().round(6).tolist())
"""
    plain, jitted = (
        subprocess.run(
            [sys.executable, "-c", program], env=os.environ | {"NUMBA_DISABLE_JIT": off}, capture_output=True, text=True
        )
        for off in "10"
    )
    assert plain.returncode == 0, plain.stderr
    assert plain.stdout == jitted.stdout
