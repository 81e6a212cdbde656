"""A full disk, a kill or a broken cache costs no result. The command's own cases are in test_cli.py."""

import os
import subprocess
import sys

import numpy as np
import pytest

import causal_ppl as cp
from causal_ppl.results.storage.atomic import atomic

RESULT = cp.Result.from_graph(np.eye(3, k=1))


def python(code, folder, **environment):
    arguments = {"cwd": folder, "env": os.environ | environment, "capture_output": True, "text": True, "timeout": 200}
    return subprocess.run([sys.executable, "-c", code], **arguments)


def test_a_full_disk_is_an_error_and_the_result_can_be_saved_again(tmp_path):
    done = python(
        """
import resource, numpy as np, causal_ppl as cp
result = cp.Result.from_graph(np.triu(np.random.default_rng(0).random((200, 200)), 1), kind="probabilities")
resource.setrlimit(resource.RLIMIT_FSIZE, (60000, -1))
try:
    result.save("result.nc")
except cp.InputError as error:
    print(error)
resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))
result.save("again.nc")
""",
        tmp_path,
    )
    assert (done.returncode, done.stdout) == (0, "Cannot write result.nc: File too large.\n")
    assert os.listdir(tmp_path) == ["again.nc"] and len(cp.load(tmp_path / "again.nc").names) == 200


def test_the_next_write_clears_a_killed_ones_scratch_file_and_not_a_living_ones(tmp_path):
    python(
        "import os\nfrom causal_ppl.results.storage.atomic import atomic\n"
        "with atomic('result.nc') as scratch:\n scratch.write_text('half')\n os.kill(os.getpid(), 9)",
        tmp_path,
    )
    assert [path.read_text() for path in tmp_path.iterdir()] == ["half"]
    with atomic(tmp_path / "result.nc") as living:
        living.write_text("whole")
        RESULT.save(tmp_path / "result.nc")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["whole"]


def test_a_fit_needs_no_cache_folder(tmp_path):
    (tmp_path / "file").touch()
    done = python(
        "import os, causal_ppl as cp\nresult = cp.fit(cp.Relation.from_edges([(0, 1), (0, 2)]), 'mcmc')\n"
        "print(result.converged, os.path.basename(os.environ['XDG_CACHE_HOME']))",
        tmp_path,
        XDG_CACHE_HOME=str(tmp_path / "file"),
    )
    assert done.stdout == "True file\n"


def test_a_truncated_entry_of_jaxs_cache_heals(tmp_path):
    def run():
        code = (
            "import jax\nfrom causal_ppl import cli\n"
            "cli.demo.run = lambda args: print(jax.jit(lambda x: x + 1)(1))\ncli.main(['demo'])"
        )
        done = python(code, tmp_path, JAX_COMPILATION_CACHE_DIR=".", JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0")
        assert done.stdout == "2\n" and "Warning" not in done.stderr

    run()
    [entry] = tmp_path.glob("*-cache")
    entry.write_bytes(entry.read_bytes()[:50])
    run()
    assert entry.stat().st_size > 50


@pytest.mark.parametrize("path", [None, "", ".", 3, "a\0b"])
@pytest.mark.parametrize("use", [cp.load, RESULT.save, RESULT.report, cp.read_table])
def test_what_names_no_file_is_refused(use, path):
    with pytest.raises(cp.InputError, match="Expected the name of a file"):
        use(path)
