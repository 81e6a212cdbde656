"""Thin adapters to other libraries: PC and GES from causal-learn, and FLOP from flopsearch."""

import pickle
import subprocess
import sys
import warnings
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np

from causal_ppl.baselines.families import PENALTY
from causal_ppl.baselines.inputs import among_varying, need_full_rank, refuse_dependence, refuse_options, table_for
from causal_ppl.errors import InputError, positive, whole
from causal_ppl.evidence.columns import standardised
from causal_ppl.evidence.knowledge import Evidence
from causal_ppl.evidence.table import Table
from causal_ppl.results import graphs
from causal_ppl.results.build import from_estimate
from causal_ppl.results.result import Result

# A Ctrl-C during flopsearch's search can leave it spinning for good, so it gets a process that can be killed.
_FLOP = """
import pickle, sys, flopsearch
values, penalty, restarts = pickle.load(sys.stdin.buffer)
pickle.dump(flopsearch.flop(values, penalty, restarts=restarts), sys.stdout.buffer)
"""


def _require(method: str, module: str) -> None:
    if find_spec(module) is None:
        package = module.replace("causallearn", "causal-learn")
        raise InputError(f"Method {method!r} needs a part of causal-ppl[all]. Run: pip install {package}")


def _values(method: str, table: Table, least: int = 2) -> np.ndarray:
    """The columns that vary. These methods ignore units, and their arithmetic is safest on standardised columns."""
    values = table.values[:, ~table.constant]
    if values.shape[1] < least:
        raise InputError(
            f"Method {method!r} needs {least} columns that vary, and this has {values.shape[1]}. Use fges."
        )
    return standardised(values)[0] if table.kind == "continuous" else values


def _answer(table: Table, pdag: np.ndarray, settings: dict[str, Any], *notices: str) -> Result:
    if graphs.member(pdag) is None:
        notices += ("The orientations conflict, so this graph is not the equivalence class of any DAG.",)
    return replace(from_estimate(table, among_varying(table, pdag), kind="cpdag", notices=notices), settings=settings)


def _from_marks(graph: Any) -> np.ndarray:
    """causal-learn puts -1 at [i, j] when the edge between i and j has a tail at i."""
    return graph.graph == -1


def pc(evidence: Evidence, *, seed: int, alpha: float = 0.05) -> Result:
    """PC-stable at the level `alpha`, with Fisher's z test or, on categorical columns, the chi-squared test."""
    table = table_for("pc", evidence, (500, "its tests run one by one in Python"))
    if positive("alpha", alpha) >= 1:
        raise InputError(f"alpha is a significance level below 1, not {alpha!r}.")
    if len(table.values) < 4:
        raise InputError(f"Method 'pc' needs at least 4 rows for its tests, and this table has {len(table.values)}.")
    refuse_dependence("pc", table)
    _require("pc", "causallearn")
    from causallearn.search.ConstraintBased.PC import pc as search

    test = "fisherz" if table.kind == "continuous" else "chisq"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of features")  # Its tests are small, whatever the width.
        found = search(_values("pc", table), alpha, test, stable=True, show_progress=False)
    return _answer(table, _from_marks(found.G), {"alpha": alpha, "test": test})


def ges(evidence: Evidence, *, seed: int, penalty: float | None = None) -> Result:
    """GES with BIC, whose `penalty` (2) means what it does in `fges`, or on categorical columns with BDeu."""
    table = table_for("ges", evidence, (100, "it takes hours beyond that, and fges runs the same search"))
    need_full_rank("ges", table)
    _require("ges", "causallearn")
    from causallearn.search.ScoreBased.GES import ges as search

    if table.kind == "categorical":
        refuse_options("ges", "categorical columns", penalty=penalty)
        # Its structure prior takes log(1 - 1 / (d - 1)).
        return _answer(table, _from_marks(search(_values("ges", table, 3), "local_score_BDeu")["G"]), {})
    penalty = PENALTY if penalty is None else positive("penalty", penalty)
    found = search(_values("ges", table), "local_score_BIC", lambda_value=penalty / 2)
    return _answer(table, _from_marks(found["G"]), {"penalty": penalty})


def flop(evidence: Evidence, *, seed: int, penalty: float = PENALTY, restarts: int = 50) -> Result:
    """FLOP's search over orders for the best BIC, with `restarts` perturbations. It cannot be seeded."""
    table = table_for("flop", evidence, (1_000, "each restart moves every node through the order"), continuous=True)
    penalty, restarts = positive("penalty", penalty), whole("restarts", restarts, 0)
    need_full_rank("flop", table)
    _require("flop", "flopsearch")
    asked = pickle.dumps((_values("flop", table), penalty, restarts))
    done = subprocess.run([sys.executable, "-P", "-c", _FLOP], input=asked, capture_output=True)
    if done.returncode:
        raise RuntimeError(f"flopsearch failed with status {done.returncode}: {done.stderr.decode()[-500:]}")
    unseeded = "flopsearch cannot be seeded, so another run with the same seed may give another graph."
    return _answer(table, pickle.loads(done.stdout) != 0, {"penalty": penalty, "restarts": restarts}, unseeded)
