"""What each posterior draw adjusts for.

It is double selection (Belloni, Chernozhukov and Hansen 2014): the causes of the cause and of the outcome, and then as
many further columns as the rows allow, since a weak confounder has no edge. Nor has a weak mediator, so a column that
may come before or after the cause is taken for each in half of the draws.
"""

from typing import NamedTuple

import numpy as np

from causal_ppl.causal.dag_posterior import DagPosterior
from causal_ppl.causal.effects import terms
from causal_ppl.causal.effects.estimand import Estimand
from causal_ppl.causal.effects.reverse_causation import doubted
from causal_ppl.causal.effects.study_design import StudyDesign
from causal_ppl.causal.training_data import TrainingData
from causal_ppl.data.table.batches import patterns
from causal_ppl.graphs import dags
from causal_ppl.graphs.ensemble import DagEnsemble

_ADJUSTED, _MEDIATOR = 1, 2
_MOST_PREDICTORS = 120  # up to which columns without an edge are added
_FEWEST_MODELS, _MOST_MODELS = 4, 32
_WORK = 1.5e7  # rows times predictors, over all the specifications


class Specification(NamedTuple):
    adjusted: list[int]
    mediators: list[int]  # that get regressions of their own, in causal order
    in_subgroup: bool  # whether its regressions keep to the rows that `where` picks
    draws: np.ndarray  # that follow it


def specifications(
    posterior: DagPosterior, table: TrainingData, estimand: Estimand, design: StudyDesign, rng: np.random.Generator
) -> list[Specification]:
    """Draws that are in no specification have an effect of exactly 0."""
    cause, outcome, through = estimand.cause, estimand.outcome, estimand.through
    graphs = doubted(posterior, table, cause, outcome, rng)
    possible = _has_order(posterior, graphs, cause, outcome)
    if through is not None:
        possible &= _has_order(posterior, graphs, cause, through) & _has_order(posterior, graphs, through, outcome)
    draws = np.flatnonzero(possible[graphs.drawn])
    if not len(draws):
        return []

    links = posterior.edges + posterior.edges.T
    relevance = links[cause] + links[outcome] / 3 + 0.01
    widths = np.array([terms.width(column) for column in table.columns])
    after = _after(posterior, graphs, estimand, design)
    may_adjust = design.varying & ~after
    surely_before = graphs.ancestors(graphs.everywhere(cause)) | posterior.precedes[:, cause]
    surely_before |= design.always_set | design.crossed
    guessed = _guessed_after(posterior, graphs, estimand)
    either_way = [may_adjust & (surely_before | design.in_where), may_adjust | (design.varying & guessed)]
    roles = np.array([_roles(graphs, estimand, design, own, widths, relevance) for own in either_way])
    roles[:, :, cause] = (after & design.in_where).any(axis=1)  # Such a subgroup is no place to compare the cause.
    roles = roles[draws % 2, graphs.drawn[draws]]

    regressions = 1 + (roles == _MEDIATOR).sum(axis=1).mean()
    work = design.rows * (10 + ((roles > 0) @ widths).mean()) * regressions
    work *= 3 if table.columns[outcome].discrete else 1
    leaders = _leaders(rng, roles, relevance, int(np.clip(_WORK / work, _FEWEST_MODELS, _MOST_MODELS)))
    found = []
    for leader in np.unique(leaders).tolist():
        own = np.where(np.arange(graphs.size) == cause, 0, roles[leader])
        graph = graphs.graph(int(graphs.drawn[draws[leader]]))
        mediators = _in_order(posterior, graph, np.flatnonzero(own == _MEDIATOR))
        adjusted = np.flatnonzero(own == _ADJUSTED).tolist()
        found.append(Specification(adjusted, mediators, not roles[leader, cause], draws[leaders == leader]))
    return found


def _has_order(posterior: DagPosterior, graphs: DagEnsemble, cause: int, outcome: int) -> np.ndarray:
    """[graph] False where the graph or the user's knowledge rules an effect out. A missing edge alone does not."""
    if posterior.precedes[outcome, cause]:
        return graphs.descendants(graphs.everywhere(cause))[:, outcome]
    return ~graphs.ancestors(graphs.everywhere(cause))[:, outcome]


def _after(posterior: DagPosterior, graphs: DagEnsemble, estimand: Estimand, design: StudyDesign) -> np.ndarray:
    """[graph, d] the estimand's own columns, and those that the graph or the user's knowledge puts after them."""
    later = posterior.earlier[list(estimand.nodes)].any(axis=0) & ~design.always_set
    earlier = graphs.ancestors(graphs.everywhere(estimand.cause))
    return graphs.descendants(graphs.everywhere(estimand.nodes) | (later & ~earlier))


def _guessed_after(posterior: DagPosterior, graphs: DagEnsemble, estimand: Estimand) -> np.ndarray:
    """[graph, d] columns of the cause's own tier that only experience can have put after it.

    That was learned from pairs in different tiers, so such a column still counts as before or after.
    """
    cause = estimand.cause
    own_tier = (posterior.tiers == posterior.tiers[cause]) & posterior.from_experience
    surely_after = graphs.everywhere(estimand.nodes[1:]) | (posterior.settled[cause] & posterior.dag[cause])
    return own_tier & ~graphs.everywhere(cause) & ~graphs.descendants(surely_after)


def _roles(
    graphs: DagEnsemble,
    estimand: Estimand,
    design: StudyDesign,
    may_adjust: np.ndarray,
    widths: np.ndarray,
    relevance: np.ndarray,
) -> np.ndarray:
    """[graph, d]"""
    at_cause = graphs.everywhere(estimand.cause)
    responding = graphs.everywhere(estimand.nodes) & ~at_cause
    of_outcome, on_the_way = graphs.nearest_ancestors(responding, may_adjust, estimand.cause)
    adjusted = of_outcome | ((graphs.parents(at_cause) | design.in_where) & may_adjust)

    room = min(design.room, _MOST_PREDICTORS) - (adjusted | at_cause) @ widths
    for node in np.argsort(-relevance, kind="stable"):
        added = may_adjust[:, node] & ~adjusted[:, node] & (room >= widths[node])
        adjusted[:, node] |= added
        room -= added * widths[node]

    # One regression of the outcome sums over all paths, unless one is asked for, or some rows cut them.
    on_the_way[:, estimand.outcome] = False
    followed = (on_the_way & design.ever_set).any(axis=1, keepdims=True) | (estimand.through is not None)
    return (_ADJUSTED * adjusted + _MEDIATOR * (on_the_way & followed)).astype(np.int8)


def _leaders(rng: np.random.Generator, roles: np.ndarray, relevance: np.ndarray, most: int) -> np.ndarray:
    """[draw] the nearest of at most so many draws, which are picked as in k-means++ (Arthur and Vassilvitskii 2007)."""
    pattern = patterns(roles)
    _, first, counts = np.unique(pattern, return_index=True, return_counts=True)
    distinct = roles[first]
    leaders = np.full(len(first), counts.argmax())
    distances = (distinct != distinct[leaders[0]]) @ relevance
    for _ in range(most - 1):
        if not distances.any():
            break
        picked = rng.choice(len(first), p=counts * distances / (counts @ distances))
        to_picked = (distinct != distinct[picked]) @ relevance
        leaders[to_picked < distances] = picked
        distances = np.minimum(distances, to_picked)
    return first[leaders][pattern]


def _in_order(posterior: DagPosterior, graph: np.ndarray, nodes: np.ndarray) -> list[int]:
    if len(nodes) < 2:
        return nodes.tolist()
    depth = dags.closure(graph | posterior.earlier).sum(axis=0)
    return sorted(nodes.tolist(), key=lambda node: depth[node])
