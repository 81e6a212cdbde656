"""A problem as the kernels take it, and how often each move is made."""

import copy

import numpy as np

from causal_ppl.data.relation.pair_codes import ABSENT, PRESENT
from causal_ppl.data.relation.relation import Relation
from causal_ppl.inference.mcmc.kernel.replicas import NO_ACTIVITY
from causal_ppl.inference.mcmc.kernel.state import (
    HYPERPARAMETERS,
    IN,
    MOVES,
    OUT,
    REQUIRED,
    STATISTICS,
    ClassPrior,
    ListedPairs,
    ScoredTable,
)
from causal_ppl.inference.mcmc.run.budget import is_wide
from causal_ppl.inference.mcmc.run.surrogate import NO_SURROGATE, Guide, first_guide, surrogate_of
from causal_ppl.model.counts import ACTIVITY_STEPS
from causal_ppl.model.priors import BlockPrior, SparsePrior
from causal_ppl.model.problem import Problem
from causal_ppl.model.scores.bge.hidden import HiddenCauses
from causal_ppl.model.scores.interface import BoundScore

_IN_ONE_ORDER = ("split_merge", "class_order", "parents", "parent_swap", "reinsertion", "hidden_children")


def _class_prior(problem: Problem, maximise: bool) -> ClassPrior:
    block = problem.prior if isinstance(problem.prior, BlockPrior) else BlockPrior()
    return ClassPrior(
        known=problem.knowledge.known.astype(np.int64),
        order_known=problem.knowledge.order_known,
        inferred=np.array([problem.hyperparameters.get(name, 1) is None for name in HYPERPARAMETERS]),
        shapes=np.zeros((0, 0, 2)) if problem.shapes is None else problem.shapes,
        ordered=block.ordered,
        undirected=isinstance(problem.evidence, Relation) and problem.evidence.kind != "directed",
        rows=int((problem.side == 0).sum()),
        paper=block.form == "paper",
        sparse=isinstance(problem.prior, SparsePrior),
        maximise=maximise and isinstance(problem.evidence, Relation),
    )


def _entries(part: Relation, layer: int) -> np.ndarray:
    """[4, pair] the source, the target, the statistic and the count of the pairs that are unlike the unlisted ones."""
    values = np.where(part.values == PRESENT, ABSENT, part.values) if part.has_counts else part.values
    statistics = STATISTICS * layer + values.astype(int) % STATISTICS
    return np.vstack([part.pairs.T, statistics, part.numbers.clip(0)])[:, part.values != part.default]


def _listed_pairs(relation: Relation) -> ListedPairs:
    entries = np.hstack([_entries(part, layer) for layer, part in enumerate(relation.parts)])
    if relation.kind != "directed":
        entries = np.hstack([entries, entries[[1, 0, 2, 3]]])
    source, target, value, times = entries
    owner = np.concatenate([source, target])
    by_owner = np.argsort(owner, kind="stable")
    return ListedPairs(
        start=np.concatenate([[0], np.bincount(owner, minlength=len(relation.names)).cumsum()]).astype(np.int64),
        other=np.concatenate([target, source])[by_owner].astype(np.uint32),
        way=np.repeat([OUT, IN], len(source))[by_owner].astype(np.uint8),
        value=np.tile(value, 2)[by_owner].astype(np.uint16),
        times=np.tile(times, 2)[by_owner] if relation.has_counts else np.zeros(0, np.int64),
        unlisted=np.array([STATISTICS * layer + own.default % STATISTICS for layer, own in enumerate(relation.parts)]),
        rows=int((relation.side == 0).sum()),
    )


def _schedule(problem: Problem) -> np.ndarray:
    """[move] how often it is made in a sweep. Moves on the classes alone are cheap beside those on every node."""
    size = len(problem.start)
    if problem.score is None:
        # In a large relation a split costs a good part of a sweep.
        splits = max(1, min(size // 12, 20_000 // size, 6))
        times = {"hyperparameters": 4 if size <= 40 else 2, "split_merge": splits, "class_order": 1, "node_class": 1}
    else:
        times = dict.fromkeys(
            ("class_order", "parents", "parent_swap", "reinsertion", "jump", "reversal", "unknowns"), 1
        )
        times |= {"hyperparameters": min(1 + size // 8, 3), "split_merge": min(size // 2, 16)}
        times |= {"whole_graph": 1}  # after each sweep of the partitions, of which there are none without a surrogate
        times |= {"triangles": 2 * is_wide(problem)}
        if problem.hidden.most:
            times |= {"hidden_pair": 1 + size // 4, "hidden_children": 2}
    return np.array([times.get(move, 0) for move in MOVES], np.int64)


def edge_status(problem: Problem, allowed: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray((allowed.astype(np.int8) + problem.knowledge.needed()).T)


class Setup:
    """What all the chains of a run share."""

    def __init__(self, problem: Problem, *, maximise: bool) -> None:
        self.problem = problem
        self.prior = _class_prior(problem, maximise)
        self.schedule = _schedule(problem)
        self._power = 1.0
        self.layers = None if problem.score or problem.relation.is_plain else problem.layer_count
        activity = problem.activity
        self.activity = NO_ACTIVITY if activity is None else np.rint(ACTIVITY_STEPS * activity).astype(np.int64)
        if problem.score is None:
            self._pairs = _listed_pairs(problem.relation)
        else:
            self._status = edge_status(problem, problem.knowledge.allowed())
            self._surrogate = NO_SURROGATE
            self._weights = np.zeros((0, 0)) if problem.edge_weights is None else problem.edge_weights.T.copy()
            if guide := first_guide(problem):
                self._take_up(guide, problem.bound_score)

    def _take_up(self, guide: Guide, score: BoundScore) -> None:
        table = self.evidence(score)[0]
        assert isinstance(table, ScoredTable)
        self._surrogate = surrogate_of(guide, table)
        self.schedule = self.with_partition_sweeps(1).schedule

    def guided(self, guide: Guide, latent: np.ndarray) -> "Setup":
        """With this surrogate of the table as `latent` completes it."""
        setup = copy.copy(self)
        score = self.problem.bound_score
        setup._take_up(guide, score.given(latent) if latent.size else score)
        return setup

    def with_partition_sweeps(self, count: int) -> "Setup":
        """Of the surrogate's partitions, in each sweep."""
        setup = copy.copy(self)
        setup.schedule = np.where(np.array(MOVES) == "partitions", count, self.schedule)
        return setup

    def weighing(self, edge_weights: np.ndarray) -> "Setup":
        """For a table, with other weights. They only make the proposals of whole graphs less apt."""
        setup = copy.copy(self)
        setup._weights = edge_weights.T.copy()
        return setup

    def powered(self, power: float) -> "Setup":
        """As if the table had this share of its rows. Unlike a temperature, that holds for hidden causes too."""
        setup = copy.copy(self)
        setup._power = power
        return setup

    def within(self, allowed: np.ndarray, required: np.ndarray) -> "Setup":
        """For a table whose `allowed` edges all follow one order, with the hyperparameters and the unknowns held.

        So is the number of hidden causes, since new ones would only patch up a wrong order.
        """
        setup = copy.copy(self)
        setup._status = edge_status(self.problem, allowed)
        setup._status[required.T] = REQUIRED
        setup.schedule = self.schedule * np.isin(MOVES, _IN_ONE_ORDER)
        return setup

    def evidence(self, score: BoundScore | None = None) -> tuple[ListedPairs | ScoredTable, HiddenCauses | None]:
        """For one replica, whose latent state `score` has been given. A table's scorer holds scratch space."""
        if self.problem.score is None:
            return self._pairs, None
        scorer, causes = self.problem.score.with_hidden(
            score or self.problem.bound_score, self.problem.hidden, self._power
        )
        return ScoredTable(scorer, self._status, self._surrogate, self._weights), causes
