"""Whether a sampler's chains agree."""

import os
import tempfile
import warnings
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import numpy as np
from scipy.special import erfc

from causal_ppl.causal.hidden_values import LEAST_CHANCE
from causal_ppl.data.relation.pair_codes import UNKNOWN
from causal_ppl.data.relation.relation import Relation
from causal_ppl.results import summaries
from causal_ppl.results.draws import Draws
from causal_ppl.results.relations.stack import Stack

MOST_R_HAT = 1.05
LEAST_ESS = 100
PRECISE_R_HAT = 1.01  # with the next, what a sampler aims for (Vehtari et al. 2021)
PRECISE_ESS = 400
MOST_EDGE_GAP = 0.2
MOST_CLASS_GAP = 0.3
MOST_COUNT_RATIO = 1.5
LIKELY, MOST_UNSTEADY = 0.1, 0.01  # as in `diagnose_stack`
_LEAST_STACKED = 8  # chains; the spread of fewer says too little of their mean
_ALL_PAIRS_UP_TO = 1000  # nodes; beyond that, chains are compared on a fixed sample of pairs
_ALL_COUNTS_UP_TO = 200  # the same for counts, which take longer
_SAMPLED_PAIRS = 20_000
_COMPARED_DRAWS = 1000  # of each chain: enough for gaps of this size, and a longer chain is thinned


def arviz() -> Any:
    """The ArviZ module, imported late because that takes seconds."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # 0.23 announces version 1 once a day.
        try:
            return import_module("arviz")
        except OSError:  # It notes that day in the user's cache folder, and fails if it cannot.
            users_own = os.environ.get("XDG_CACHE_HOME")
            with tempfile.TemporaryDirectory() as folder:
                os.environ["XDG_CACHE_HOME"] = folder
                try:
                    return import_module("arviz")
                finally:
                    del os.environ["XDG_CACHE_HOME"]
                    if users_own is not None:
                        os.environ["XDG_CACHE_HOME"] = users_own


@dataclass(frozen=True)
class Diagnosis:
    quantities: dict[str, dict[str, Any]]  # name -> r_hat, ess and status: "ok", "constant", "stuck" or "unmixed"
    edge_gap: float | None  # the largest difference between two chains in any edge's probability
    class_gap: float | None  # the same for sharing a class
    problems: list[str]
    # For "edges" and "classes", the nodes without which the chains agree. A result stores them in its details.
    unsettled: dict[str, list[int]] = field(default_factory=dict, compare=False)

    @property
    def converged(self) -> bool:
        return not self.problems

    @property
    def worst(self) -> tuple[float, float]:
        """The highest R-hat and the lowest ESS among the quantities that vary."""
        rows = [row for row in self.quantities.values() if row["ess"] is not None]
        r_hat = max((row["r_hat"] or np.inf for row in rows), default=1.0)
        return r_hat, min((row["ess"] for row in rows), default=np.inf)

    @property
    def precise(self) -> bool:
        return self.converged and self.worst[0] <= PRECISE_R_HAT and self.worst[1] >= PRECISE_ESS


UNCOMPARED = Diagnosis({}, None, None, ["the chains have not been compared"])
_TOO_FEW = Diagnosis({}, None, None, ["there are too few draws to compare"])


def chain_parts(draws: Draws) -> list[Draws]:
    """The chains, or the halves of a lone chain."""
    chains, length = draws.shape
    if chains > 1:
        return [draws.select(slice(i, i + 1)) for i in range(chains)]
    return [draws.select(draws=slice(start, start + length // 2)) for start in (0, length - length // 2)]


def compared_pairs(relation: Relation | None) -> np.ndarray | None:
    """None for all pairs; for a large relation, a sample of the listed pairs and of the others."""
    if relation is None or len(relation.names) <= (_ALL_COUNTS_UP_TO if relation.has_counts else _ALL_PAIRS_UP_TO):
        return None
    rng = np.random.default_rng(0)
    listed = relation.pairs[rng.permutation(len(relation.pairs))[: _SAMPLED_PAIRS // 2]]
    return np.concatenate([listed, rng.integers(len(relation.names), size=(_SAMPLED_PAIRS // 2, 2))])


def chain_edges(draws: Draws, relation: Relation | None) -> np.ndarray:
    """[chain, pair] edge probabilities. For a relation they are the model's rates, so observed pairs count too.

    The pairs of several relations follow one another.
    """
    if relation is not None and relation.layers:
        return np.hstack([chain_edges(draws, layer) for layer in relation.parts])
    pairs = compared_pairs(relation)
    if relation is None:
        found = [summaries.edge_frequencies(part) for part in chain_parts(draws)]
    else:
        found = [summaries.expected_rates(part, relation, pairs) for part in chain_parts(draws)]
    if pairs is None:
        return np.array([matrix[~np.eye(len(matrix), dtype=bool)] for matrix in found])
    return np.array(found)


def _quantity(values: np.ndarray) -> dict[str, Any]:
    rounding = 1e-9 * max(1.0, np.abs(values).max())  # A score that is kept up to date drifts in its last digits.
    if np.ptp(values, axis=1).max() <= rounding:
        return {"r_hat": None, "ess": None, "status": "constant" if np.ptp(values) <= rounding else "stuck"}
    with np.errstate(all="ignore"):
        r_hat = float(np.fmax(*(arviz().rhat(values, method=method) for method in ("z_scale", "folded"))))
        ess = float(arviz().ess(values, method="bulk"))
    status = "ok" if r_hat <= MOST_R_HAT and ess >= LEAST_ESS else "unmixed"
    return {"r_hat": r_hat if np.isfinite(r_hat) else None, "ess": ess, "status": status}


def _unsettled(pairs: np.ndarray) -> list[int]:
    """A few nodes that between them touch all these pairs: the one in most of them, then the next among the rest."""
    nodes = []
    while len(pairs):
        nodes.append(int(np.bincount(pairs.ravel()).argmax()))
        pairs = pairs[(pairs != nodes[-1]).all(axis=1)]
    return nodes


def _quantities(draws: Draws) -> dict[str, dict[str, Any]]:
    """None from too few draws."""
    parts = chain_parts(draws)
    names = draws.scalars if parts[0].shape[1] >= 4 else {}
    return {name: _quantity(np.concatenate([part.scalars[name] for part in parts]).astype(float)) for name in names}


def diagnose(draws: Draws, relation: Relation | None) -> Diagnosis:
    if not (quantities := _quantities(draws)):
        return _TOO_FEW
    if "n_hidden" in quantities and draws.scalars["n_hidden"].mean() < LEAST_CHANCE:
        del quantities["n_hidden"]  # A rare event has few effective draws. The chains' gap below still covers it.
    problems = []
    for name, row in quantities.items():
        if row["status"] == "stuck":
            problems.append(f"each chain is stuck at its own value of {name}")
        elif row["status"] == "unmixed":
            problems.append(f"{name} has R-hat {row['r_hat'] or np.inf:.2f} and ESS {row['ess']:.0f}")
    if draws.children is not None:
        gap = np.ptp([summaries.confounded_frequencies(part) for part in chain_parts(draws)], axis=0).max()
        if gap > MOST_EDGE_GAP:
            problems.append(f"the probability of sharing a hidden cause differs by {gap:.2f} between chains")
    return _with_gaps(quantities, problems, *_gaps(draws, relation))


def diagnose_resamples(resamples: list[Draws]) -> Diagnosis:
    """Resamples are meant to differ. Each one's own chains are compared, and a pair's gap is the mean of those."""
    if chain_parts(resamples[0])[0].shape[1] < 4:
        return _TOO_FEW
    pairs, edge_gaps, class_gaps = zip(*(_gaps(draws, None) for draws in resamples), strict=True)
    of_classes = None if class_gaps[0] is None else np.mean(class_gaps, axis=0)
    return _with_gaps({}, [], pairs[0], np.mean(edge_gaps, axis=0), of_classes)


def diagnose_stack(
    stack: Stack, edge_gap: float, draws: Draws, relation: Relation, count_errors: np.ndarray | None = None
) -> tuple[Diagnosis, float]:
    """A stack's chains may differ, so long as their mean repeats. `edge_gap` and `draws` are its block model's.

    Also returns the share of the likely pairs that another seed would move by more than MOST_EDGE_GAP: among them
    all, or among the unknown ones if it is higher there. As few may move by MOST_COUNT_RATIO in their expected count.
    """
    if draws.shape[0] < _LEAST_STACKED:
        fault = f"fewer than {_LEAST_STACKED} chains are too few to tell"
        return Diagnosis(_quantities(draws), None, None, [fault]), np.nan
    likely = relation.counted() & (stack.rates > LIKELY)
    moves = erfc(MOST_EDGE_GAP / 2 / np.maximum(stack.errors[likely], 1e-12))
    unknown = relation.cube() == UNKNOWN
    shares = {"pairs": moves, "unknown pairs": moves[unknown[likely]]}
    unsteady, among = max((float(own.sum() / max(len(own), 1)), name) for name, own in shares.items())
    fault = f"another seed would move {unsteady:.1%} of the {among} above {LIKELY} by more than {MOST_EDGE_GAP}"
    problems = [fault] * (unsteady > MOST_UNSTEADY)
    if count_errors is not None and likely.any():
        moved = erfc(np.log(MOST_COUNT_RATIO) / 2 / np.maximum(count_errors[likely], 1e-12)).mean()
        fault = f"another seed would move {moved:.1%} of the expected counts by a factor of over {MOST_COUNT_RATIO}"
        problems += [fault] * bool(moved > MOST_UNSTEADY)
    first, second = (summaries.same_class(draws.select(slice(half, None, 2))) for half in (0, 1))
    class_gap = float(np.abs(first - second).max())
    return Diagnosis(_quantities(draws), edge_gap, class_gap, problems), unsteady


def _gaps(draws: Draws, relation: Relation | None) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The compared pairs, and for each how far the chains differ on an edge and on sharing a class."""
    draws = draws.select(draws=slice(None, None, max(1, chain_parts(draws)[0].shape[1] // _COMPARED_DRAWS)))
    sample = compared_pairs(relation)
    layers = relation.parts if relation else [None]
    edge_gaps = np.max([np.ptp(chain_edges(draws, layer), axis=0) for layer in layers], axis=0)
    pairs = np.argwhere(~np.eye(draws.nodes, dtype=bool)) if sample is None else sample
    if draws.classes is None:
        return pairs, edge_gaps, None
    class_gaps = np.ptp([summaries.same_class(part, sample) for part in chain_parts(draws)], axis=0)
    return pairs, edge_gaps, class_gaps[tuple(pairs.T)] if sample is None else class_gaps


def _with_gaps(
    quantities: dict[str, dict[str, Any]],
    problems: list[str],
    pairs: np.ndarray,
    edge_gaps: np.ndarray,
    class_gaps: np.ndarray | None,
) -> Diagnosis:
    edge_gap = float(edge_gaps.max())
    class_gap = None
    unsettled = {"edges": _unsettled(pairs[edge_gaps > MOST_EDGE_GAP])}
    if edge_gap > MOST_EDGE_GAP:
        problems.append(f"an edge's probability differs by {edge_gap:.2f} between chains")
    if class_gaps is not None:
        class_gap = float(class_gaps.max())
        unsettled["classes"] = _unsettled(pairs[class_gaps > MOST_CLASS_GAP])
        if class_gap > MOST_CLASS_GAP:
            problems.append(f"a same-class probability differs by {class_gap:.2f} between chains")
    return Diagnosis(quantities, edge_gap, class_gap, problems, unsettled)
