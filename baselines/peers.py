"""Thin adapters to other libraries: PC, FCI, GES and LiNGAM from causal-learn, and FLOP from flopsearch."""

import io
import pickle
import subprocess
import sys
import warnings
from contextlib import redirect_stdout
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np

from causal_ppl.baselines.inputs import among_varying, need_full_rank, refuse_dependence, refuse_options, table_for
from causal_ppl.baselines.local_scores import PENALTY
from causal_ppl.data.knowledge import Evidence, Knowledge
from causal_ppl.data.table.columns import standardised
from causal_ppl.data.table.table import Table
from causal_ppl.errors import InputError, positive, whole
from causal_ppl.graphs import dags, pags
from causal_ppl.results.build import from_estimate
from causal_ppl.results.result import Result

_KEEP_EARLIER_ARROWS = 2  # causal-learn's code for what to do when two colliders conflict
_TAIL, _ARROW, _CIRCLE = -1, 1, 2  # its codes at [i, j] for the end at i
_MARKS = {_TAIL: "-", _ARROW: "<", _CIRCLE: "o"}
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
    return standardised(values)[0] if table.numeric else values


def _answer(
    table: Table, pdag: np.ndarray, settings: dict[str, Any], *notices: str, knowledge: Knowledge | None = None
) -> Result:
    if dags.member(pdag) is None:
        notices += ("The orientations conflict, so this graph is not the equivalence class of any DAG.",)
    result = from_estimate(table, among_varying(table, pdag), kind="cpdag", knowledge=knowledge, notices=notices)
    return replace(result, settings=settings)


def _from_marks(graph: Any) -> np.ndarray:
    """The arrows of PC or GES, with an edge both ways for --- and for <->."""
    return (graph.graph == _TAIL) | _two_headed(graph)


def _two_headed(graph: Any) -> np.ndarray:
    return (graph.graph == _ARROW) & (graph.graph.T == _ARROW)


def _conflicts(table: Table, graph: Any) -> list[str]:
    """Without hidden causes, <-> means that two colliders disagree."""
    ends = np.argwhere(np.triu(among_varying(table, _two_headed(graph))))
    pairs = "; ".join(f"{table.names[first]!r} and {table.names[second]!r}" for first, second in ends)
    return [f"These pairs were directed both ways (<->), and are left undirected: {pairs}."] if pairs else []


def _mark_notices(listed: list[list[Any]]) -> list[str]:
    def pairs(*wanted: str) -> str:
        return "; ".join(f"{first!r} and {second!r}" for first, mark, second in listed if mark in wanted)

    notices = ["An arrow marked o-> and an edge marked o-o may be a hidden common cause instead."]
    if hidden := pairs(pags.HIDDEN):
        notices.append(f"These pairs have a hidden common cause (<->), and so no edge: {hidden}.")
    if selected := pairs("---", "--o", "o--"):
        notices.append(
            "The marks --- and --o point to selection bias or feedback. These pairs are shown as undirected edges, but"
            f" may be linked only by how the rows were selected: {selected}. Under selection, a --> b may also mean"
            " that a affects selection, and not b."
        )
    return notices


def _test_for(method: str, table: Table, alpha: float) -> str:
    """Fisher's z or, on categorical columns, the chi-squared test."""
    if positive("alpha", alpha) >= 1:
        raise InputError(f"alpha is a significance level below 1, not {alpha!r}.")
    if (rows := len(table.values)) < 4:
        raise InputError(f"Method {method!r} needs at least 4 rows for its tests, and this table has {rows}.")
    refuse_dependence(method, table)
    _require(method, "causallearn")
    return "fisherz" if table.numeric else "chisq"


def pc(
    evidence: Evidence,
    *,
    seed: int,
    alpha: float = 0.05,
    forbidden: Any = None,
    required: Any = None,
    tiers: Any = None,
) -> Result:
    """PC-stable at the level `alpha`.

    These are the steps of causal-learn's `pc`. Its own use of knowledge lets a test remove a required edge, and takes
    the ends of a forbidden pair as independent, which makes colliders of their common neighbours.
    """
    table = table_for("pc", evidence, (500, "its tests run one by one in Python"))
    test = _test_for("pc", table, alpha)
    values = _values("pc", table)
    knowledge = Knowledge.resolve(table, forbidden=forbidden, required=required, tiers=tiers)
    varying = np.ix_(~table.constant, ~table.constant)
    allowed, needed = knowledge.allowed()[varying], knowledge.needed()[varying]
    one_way = allowed & knowledge.one_way()[varying]
    from causallearn.utils.cit import CIT
    from causallearn.utils.PCUtils import Meek, SkeletonDiscovery, UCSepset

    independence = CIT(values, test)

    def p_value(first: int, second: int, given: Any) -> float:
        return 0.0 if needed[first, second] or needed[second, first] else independence(first, second, given)

    p_value.method = test  # type: ignore[attr-defined]
    found = SkeletonDiscovery.skeleton_discovery(values, alpha, p_value, stable=True, show_progress=False)
    for source, target in np.argwhere(_from_marks(found.G) & one_way):
        ends = found.G.nodes[source], found.G.nodes[target]
        found.G.remove_edge(found.G.get_edge(*ends))
        found.G.add_directed_edge(*ends)
    found = Meek.meek(UCSepset.uc_sepset(found, _KEEP_EARLIER_ARROWS))
    pdag = _from_marks(found.G)
    if one_way.any():  # Meek's fourth rule, which causal-learn lacks, is for knowledge.
        pdag = dags.meek(pdag)
    settings = {"alpha": alpha, "test": test}
    return _answer(table, pdag & allowed, settings, *_conflicts(table, found.G), knowledge=knowledge)


def fci(evidence: Evidence, *, seed: int, alpha: float = 0.05) -> Result:
    """FCI, which allows for hidden common causes. Every edge's marks are in details["marks"].

    In `edges`, a --> b and a o-> b are arrows, a o-o b is undirected, and a <-> b is no edge: neither causes the other.
    """
    table = table_for("fci", evidence, (200, "its tests run one by one in Python"))
    test = _test_for("fci", table, alpha)
    from causallearn.search.ConstraintBased.FCI import fci as search

    with warnings.catch_warnings(), redirect_stdout(io.StringIO()):  # It prints edges as it finds them.
        warnings.filterwarnings("ignore", "The number of features")  # Its tests are small, whatever the width.
        ends = among_varying(table, search(_values("fci", table), test, alpha, show_progress=False)[0].graph)
    listed = []
    for pair in np.argwhere(np.triu(ends)).tolist():
        first, second = sorted(pair, key=lambda node: ends[node, sum(pair) - node] == _ARROW)
        mark = _MARKS[ends[first, second]] + "-" + pags.turned(_MARKS[ends[second, first]])
        listed.append([table.names[first], mark, table.names[second]])
    pdag = (ends != 0) & (ends != _ARROW)
    result = from_estimate(table, pdag, kind="cpdag", details={pags.KEY: listed}, notices=_mark_notices(listed))
    return replace(result, settings={"alpha": alpha, "test": test})


def lingam(evidence: Evidence, *, seed: int) -> Result:
    """DirectLiNGAM (Shimizu et al. 2011), with the pairwise likelihood ratios of Hyvärinen and Smith (2013)."""
    table = table_for("lingam", evidence, (200, "it compares every pair at every step"), continuous=True)
    need_full_rank("lingam", table)
    _require("lingam", "causallearn")
    values = _values("lingam", table)
    if len(values) <= values.shape[1] + 1:
        raise InputError(f"Method 'lingam' needs two more rows than columns, and this table has {len(values):,}.")
    from causallearn.search.FCMBased.lingam import DirectLiNGAM

    spread = standardised(table.values[:, ~table.constant])[1]
    weights = among_varying(table, DirectLiNGAM(seed).fit(values).adjacency_matrix_.T * spread / spread[:, None])
    said = "LiNGAM reads directions from noise that is not Gaussian. With Gaussian noise they are arbitrary."
    return from_estimate(table, weights != 0, kind="dag", weights=weights, notices=[said], formed=True)


def ges(evidence: Evidence, *, seed: int, penalty: float | None = None) -> Result:
    """GES with BIC, whose `penalty` (2) means what it does in `fges`, or on categorical columns with BDeu."""
    table = table_for("ges", evidence, (100, "it takes hours beyond that, and fges runs the same search"))
    need_full_rank("ges", table)
    _require("ges", "causallearn")
    from causallearn.search.ScoreBased.GES import ges as search

    if table.kind == "categorical":
        refuse_options("ges", "categorical columns", penalty=penalty)
        # Its structure prior takes log(1 - 1 / (d - 1)).
        graph = search(_values("ges", table, 3), "local_score_BDeu")["G"]
        return _answer(table, _from_marks(graph), {}, *_conflicts(table, graph))
    penalty = PENALTY if penalty is None else positive("penalty", penalty)
    graph = search(_values("ges", table), "local_score_BIC", lambda_value=penalty / 2)["G"]
    return _answer(table, _from_marks(graph), {"penalty": penalty}, *_conflicts(table, graph))


def flop(evidence: Evidence, *, seed: int, penalty: float = PENALTY, restarts: int = 50) -> Result:
    """FLOP's search over orders for the best BIC, with `restarts` perturbations. It cannot be seeded."""
    table = table_for("flop", evidence, (1_000, "each restart moves every node through the order"), continuous=True)
    penalty = positive("penalty", penalty)
    restarts = whole("restarts", restarts, 0)
    need_full_rank("flop", table)
    _require("flop", "flopsearch")
    asked = pickle.dumps((_values("flop", table), penalty, restarts))
    done = subprocess.run([sys.executable, "-P", "-c", _FLOP], input=asked, capture_output=True)
    if done.returncode:
        raise RuntimeError(f"flopsearch failed with status {done.returncode}: {done.stderr.decode()[-500:]}")
    unseeded = "flopsearch cannot be seeded, so another run with the same seed may give another graph."
    return _answer(table, pickle.loads(done.stdout) != 0, {"penalty": penalty, "restarts": restarts}, unseeded)
