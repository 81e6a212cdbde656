"""What each posterior draw adjusts for.

It is double selection (Belloni, Chernozhukov and Hansen 2014): the causes of the cause and of the outcome, and then as
many further columns as the rows allow, since a weak confounder has no edge. Nor has a weak mediator, so a column that
may come before or after the cause is taken for each in half of the draws.
"""

from typing import NamedTuple

import numpy as np

from causal_ppl.causal.effects import terms
from causal_ppl.causal.effects.order import doubted
from causal_ppl.causal.effects.question import Question
from causal_ppl.causal.effects.survey import Survey
from causal_ppl.data.table.batches import patterns
from causal_ppl.graphs import dags
from causal_ppl.results.view import View
from causal_ppl.results.weighed import WeighedGraphs

_ADJUSTED, _MEDIATOR = 1, 2
_MOST_PREDICTORS = 120  # up to which columns without an edge are added
_FEWEST_PLANS, _MOST_PLANS = 4, 32
_WORK = 1.5e7  # rows times predictors, over all the plans


class Plan(NamedTuple):
    adjusted: list[int]
    mediators: list[int]  # that get regressions of their own, in causal order
    in_subgroup: bool  # whether its regressions keep to the rows that `where` picks
    draws: np.ndarray  # that follow it


def plans(result: View, question: Question, survey: Survey, rng: np.random.Generator) -> list[Plan]:
    """Draws that are in no plan have an effect of exactly 0."""
    cause, outcome, through = question.cause, question.outcome, question.through
    weighed = doubted(result, cause, outcome, rng)
    possible = _has_order(result, weighed, cause, outcome)
    if through is not None:
        possible &= _has_order(result, weighed, cause, through) & _has_order(result, weighed, through, outcome)
    draws = np.flatnonzero(possible[weighed.drawn])
    if not len(draws):
        return []

    links = result.edges + result.edges.T
    relevance = links[cause] + links[outcome] / 3 + 0.01
    widths = np.array([terms.width(column) for column in result.typed_columns])
    after = _after(result, weighed, question, survey)
    may_adjust = survey.varying & ~after
    surely_before = weighed.ancestors(weighed.everywhere(cause)) | result.precedes[:, cause]
    surely_before |= survey.always_set | survey.crossed
    either_way = [may_adjust & (surely_before | survey.in_where), may_adjust]
    roles = np.array([_roles(weighed, question, survey, own, widths, relevance) for own in either_way])
    roles[:, :, cause] = (after & survey.in_where).any(axis=1)  # Such a subgroup is no place to compare the cause.
    roles = roles[draws % 2, weighed.drawn[draws]]

    regressions = 1 + (roles == _MEDIATOR).sum(axis=1).mean()
    work = survey.rows * (10 + ((roles > 0) @ widths).mean()) * regressions
    work *= 3 if result.typed_columns[outcome].discrete else 1
    leaders = _leaders(rng, roles, relevance, int(np.clip(_WORK / work, _FEWEST_PLANS, _MOST_PLANS)))
    found = []
    for leader in np.unique(leaders).tolist():
        own = np.where(np.arange(weighed.size) == cause, 0, roles[leader])
        mediators = _in_order(
            result, weighed.graph(int(weighed.drawn[draws[leader]])), np.flatnonzero(own == _MEDIATOR)
        )
        adjusted = np.flatnonzero(own == _ADJUSTED).tolist()
        found.append(Plan(adjusted, mediators, not roles[leader, cause], draws[leaders == leader]))
    return found


def _has_order(result: View, weighed: WeighedGraphs, cause: int, outcome: int) -> np.ndarray:
    """[graph] False where the graph or the user's knowledge rules an effect out. A missing edge alone does not."""
    if result.precedes[outcome, cause]:
        return weighed.descendants(weighed.everywhere(cause))[:, outcome]
    return ~weighed.ancestors(weighed.everywhere(cause))[:, outcome]


def _after(result: View, weighed: WeighedGraphs, question: Question, survey: Survey) -> np.ndarray:
    """[graph, d] the question's own columns, and those that the graph or the user's knowledge puts after them."""
    later = result.earlier[list(question.nodes)].any(axis=0) & ~survey.always_set
    earlier = weighed.ancestors(weighed.everywhere(question.cause))
    return weighed.descendants(weighed.everywhere(question.nodes) | (later & ~earlier))


def _roles(
    weighed: WeighedGraphs,
    question: Question,
    survey: Survey,
    may_adjust: np.ndarray,
    widths: np.ndarray,
    relevance: np.ndarray,
) -> np.ndarray:
    """[graph, d]"""
    at_cause = weighed.everywhere(question.cause)
    responding = weighed.everywhere(question.nodes) & ~at_cause
    of_outcome, on_the_way = weighed.nearest_ancestors(responding, may_adjust, question.cause)
    adjusted = of_outcome | ((weighed.parents(at_cause) | survey.in_where) & may_adjust)

    room = min(survey.room, _MOST_PREDICTORS) - (adjusted | at_cause) @ widths
    for node in np.argsort(-relevance, kind="stable"):
        added = may_adjust[:, node] & ~adjusted[:, node] & (room >= widths[node])
        adjusted[:, node] |= added
        room -= added * widths[node]

    # One regression of the outcome sums over all paths, unless one is asked for, or some rows cut them.
    on_the_way[:, question.outcome] = False
    followed = (on_the_way & survey.ever_set).any(axis=1, keepdims=True) | (question.through is not None)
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


def _in_order(result: View, graph: np.ndarray, nodes: np.ndarray) -> list[int]:
    if len(nodes) < 2:
        return nodes.tolist()
    depth = dags.closure(graph | result.earlier).sum(axis=0)
    return sorted(nodes.tolist(), key=lambda node: depth[node])
