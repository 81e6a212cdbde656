"""The package's names, as a program and a type checker see them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import causal_ppl as cp

ROOT = Path(__file__).parent.parent


def test_every_public_name_loads():
    assert {"fit", "plot", "Result"} <= set(cp.__all__)
    assert all(getattr(cp, name).__name__.endswith(name) for name in cp.__all__)


def test_importing_the_package_loads_no_large_library():
    program = (
        "import sys; before = set(sys.modules); import causal_ppl;"
        " print(*{name.split('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert sorted(done.stdout.split()) == ["causal_ppl", "lazy_loader"]


def test_mypy_sees_signatures_and_misspellings():
    pytest.importorskip("mypy")
    program = "import causal_ppl as cp\nreveal_type(cp.fit)\nreveal_type(cp.load('result.nc').report)\ncp.fitt"
    # The other packages' types have no bearing, and reading them takes most of a minute.
    command = [sys.executable, "-m", "mypy", "--no-site-packages", "--follow-imports=silent", "--config-file="]
    command += [f"--cache-dir={os.devnull}", "-c", program]
    fit, report, misspelt, *_ = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.splitlines()
    assert "seed: " in fit and fit.endswith('-> causal_ppl.results.result.Result"')
    assert "def (path: " in report
    assert 'error: Module has no attribute "fitt"' in misspelt
