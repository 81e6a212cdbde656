"""How long a run may be. It follows from sizes alone, never from the clock, so one seed gives one result.

The seconds here are a fit to measurements on one core of 2 GHz.
"""

import numpy as np

from causal_ppl.inference.mcmc.run import surrogate
from causal_ppl.model.priors import BlockPrior
from causal_ppl.model.problem import Problem

MOST_PERIOD = 20
WIDE = 80  # columns
_HEAVY = 0.1  # Imputations that weigh less than this may be redrawn less often, in proportion.


def is_wide(problem: Problem) -> bool:
    """A sweep of such a table goes mostly to nodes whose edges are settled, and whole graphs are seldom accepted."""
    return problem.score is not None and len(problem.start) >= WIDE


def _moves_seconds(problem: Problem) -> float:
    size = len(problem.start)
    return size * (2e-6 + 0.3e-6 * size + 16 * problem.bound_score.toggles_seconds)


def redraw_period(problem: Problem) -> int:
    """The sweeps from one redraw of the blank cells to the next, so that both take about as long. 0 without blanks."""
    if not problem.has_blanks:
        return 0
    rows = problem.bound_score.rows
    return int(
        np.clip(rows.redraw_seconds / _moves_seconds(problem), 1, MOST_PERIOD * max(_HEAVY / rows.imputed_share, 1))
    )


def _table_sweep_seconds(problem: Problem) -> float:
    period = redraw_period(problem)
    return _moves_seconds(problem) + (problem.bound_score.rows.redraw_seconds / period if period else 0)


def _table_seconds(problem: Problem) -> float:
    return max(40, 20 + 0.4 * len(problem.start))


def warm_up_length(problem: Problem) -> int:
    if problem.score is None:
        return int(np.clip(100_000 // (len(problem.start) * problem.layer_count), 20, 1000))
    return int(np.clip(_table_seconds(problem) / _table_sweep_seconds(problem) / 8, 120, 1200))


def warm_up_for(iterations: int, usual: int) -> int:
    return int(np.clip(iterations // 2, 40, 8 * usual))


def kicks(problem: Problem, sweeps: int) -> int:
    """In a search over orders that stands for this many sweeps of a warm-up.

    A kick mends only the nodes around it, so each node needs some of its own, as far as the warm-up has room for them.
    """
    size = len(problem.start)
    return max(2 * sweeps, min(8 * size, sweeps * size // 10))


def hidden_trials(problem: Problem) -> int:
    """In a warm-up's search for hidden causes."""
    return int(np.clip(0.035 / _moves_seconds(problem), 18, 150)) if problem.hidden.most else 0


def candidate_count(problem: Problem) -> int:
    """For each node of a surrogate, so that scoring all their subsets takes about a second.

    It is 0 where even the fewest that are of use would take several.
    """
    size = len(problem.start)
    score = problem.bound_score
    seconds = score.toggles_seconds + score.settings.reads_rows * 2.5e-9 * len(problem.table.cells) * size
    affordable = -np.log2(size * seconds)
    if affordable < 5 and size > surrogate.COMPLETE_UP_TO:
        return 0
    return min(size - 1, int(np.clip(affordable, surrogate.COMPLETE_UP_TO - 1, 14)))


def step_limit(problem: Problem, classes: int, *, confounded: bool) -> int:
    """The most sweeps that a chain of a default run makes, over all its rungs.

    `classes` is the most that one has, and `confounded` whether half or more have a hidden cause.
    """
    if problem.score is not None:
        seconds = _table_seconds(problem)
        if problem.has_blanks or confounded:  # Their sweeps take longer than they are reckoned to.
            seconds = min(seconds, max(12 if confounded else 20, len(problem.start) ** 2 / 33))
        return int(np.clip(seconds / _table_sweep_seconds(problem), 300, 400_000))
    return int(np.clip(45 / relation_sweep_seconds(problem, classes), 100, 400_000))


def orders(sweeps: int, *, stopped: bool) -> int:
    """How many orders from experience a chain of so many sweeps gets. A run that was stopped has to end soon."""
    return int(np.clip(sweeps // 200, 1, 25) if stopped else np.clip(sweeps // 20, 25, 250))


def relation_sweep_seconds(problem: Problem, classes: int) -> float:
    assert isinstance(problem.prior, BlockPrior)
    both_ways = problem.relation.kind == "directed" and not problem.prior.ordered
    blocks = (classes + 1) ** 2 * (1 + both_ways) * problem.layer_count
    listed = sum(len(part.pairs) for part in problem.relation.parts)
    block_seconds, pair_seconds = (8e-8, 4e-7) if problem.relation.has_counts else (1.2e-8, 1e-8)
    return len(problem.start) * (2e-6 + block_seconds * blocks) + pair_seconds * listed
