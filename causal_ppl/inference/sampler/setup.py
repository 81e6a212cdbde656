"""A problem as the kernels take it, with how often each move is made and what a sweep costs."""

import numpy as np

from causal_ppl.evidence import relation as values
from causal_ppl.evidence.relation import Relation
from causal_ppl.inference.sampler.state import (
    ABSENT,
    HYPERPARAMETERS,
    IN,
    MOVES,
    OUT,
    PRESENT,
    UNKNOWN,
    ClassPrior,
    ListedPairs,
    ScoredTable,
)
from causal_ppl.model.priors import BlockPrior, SparsePrior
from causal_ppl.model.problem import Problem

_CODES = {values.PRESENT: PRESENT, values.ABSENT: ABSENT, values.UNKNOWN: UNKNOWN}


def class_prior(problem: Problem, *, maximise: bool) -> ClassPrior:
    block = problem.prior if isinstance(problem.prior, BlockPrior) else BlockPrior()
    return ClassPrior(
        known=problem.knowledge.known.astype(np.int64),
        order_known=problem.knowledge.order_known,
        inferred=np.array([problem.hyperparameters.get(name, 1) is None for name in HYPERPARAMETERS]),
        shapes=np.zeros((0, 0, 2)) if problem.shapes is None else problem.shapes,
        ordered=block.ordered,
        paper=block.form == "paper",
        sparse=isinstance(problem.prior, SparsePrior),
        maximise=maximise and isinstance(problem.evidence, Relation),
    )


def listed_pairs(relation: Relation) -> ListedPairs:
    listed = relation.values != relation.default
    source, target = relation.pairs[listed].T
    value = np.select([relation.values[listed] == key for key in _CODES], list(_CODES.values()))
    owner = np.concatenate([source, target])
    by_owner = np.argsort(owner, kind="stable")
    return ListedPairs(
        start=np.concatenate([[0], np.bincount(owner, minlength=len(relation.names)).cumsum()]).astype(np.int64),
        other=np.concatenate([target, source])[by_owner].astype(np.uint32),
        way=np.repeat([OUT, IN], len(source))[by_owner].astype(np.uint8),
        value=np.tile(value, 2)[by_owner].astype(np.uint8),
        unlisted=_CODES[relation.default],
    )


def scored_table(problem: Problem) -> ScoredTable:
    assert problem.score is not None
    status = problem.knowledge.allowed().astype(np.int8) + problem.knowledge.needed()
    return ScoredTable(problem.score.scorer(problem.statistics), np.ascontiguousarray(status.T))


def schedule(problem: Problem) -> np.ndarray:
    """[move] how often it is made in a sweep."""
    size = len(problem.start)
    if isinstance(problem.evidence, Relation):
        times = {"hyperparameters": 2, "node_class": 1, "split_merge": 4, "class_order": 1}
    else:
        times = dict.fromkeys(
            ("hyperparameters", "parents", "parent_swap", "reinsertion", "jump", "reversal", "score"), 1
        )
        times |= {"split_merge": np.clip(size // 8, 2, 8), "class_order": 1}
    return np.array([times.get(move, 0) for move in MOVES], np.int64)
