"""The settings of `Adapted` for one table. The model checks find each fault, and the score then takes it in."""

from dataclasses import replace

import numpy as np

from causal_ppl.checks import nonlinearity, point_masses, skewness
from causal_ppl.checks.goodness_of_fit import failures
from causal_ppl.checks.nonlinearity import Found, Selection
from causal_ppl.checks.sample import Sample
from causal_ppl.data.dependence.window import copies
from causal_ppl.data.names import Name
from causal_ppl.data.screening import wild_cells
from causal_ppl.data.table.resampling import thinned
from causal_ppl.data.table.table import Table
from causal_ppl.inference.adaptation import pilot
from causal_ppl.inference.experience.calibration import LEARNED
from causal_ppl.model.problem import Problem
from causal_ppl.model.scores.adapted.readings import Pile, Reading
from causal_ppl.model.scores.adapted.score import Adapted
from causal_ppl.model.scores.bge.moments import MOST_LEVELS

# A wrong model's evidence for a false edge grows with the rows. So the likelihood is coarsened (Miller and Dunson
# 2019): no table counts as more rows than the first, nor one that contradicts the model as more than the second.
MOST_ROWS, MOST_DOUBTED_ROWS = 5000, 1000
_LEAST_SHARE, _LEAST_DOUBTED_SHARE = 0.004, 0.02  # of the variance, for a term to be worth its cost at those rows
_PLAIN_SHARE = 0.1  # for a term to be beyond doubt, whatever the graph
_MOST_BDEU_LEVELS = 10
_LEADING_TERMS = 3  # the strongest in any order


def unlinked(table: Table) -> Sample:
    return Sample.of(table, np.zeros((len(table.names),) * 2, bool), Adapted(), "mcmc")


def outgrows_bdeu(table: Table) -> bool:
    """BDeu gives each level of a cause a table of its own, and so overlooks a cause that has many."""
    return _MOST_BDEU_LEVELS < max(len(column.labels) for column in table.columns) <= MOST_LEVELS


def of_columns(table: Table, stated: list[Pile], *, imputes: bool) -> Adapted:
    """How each column is read, which needs no graph. The `stated` piles are taken as they are."""
    names = table.names
    past = copies(table)
    nodes = unlinked(table).nodes() + [copy for _, copy in past]
    codes = np.column_stack([wild_cells.codes(table, node) & (node in nodes) for node in range(len(names))])
    sample = unlinked(table.with_cells(np.where(codes, np.nan, table.cells))).thinned()
    plain = sample.blanked(point_masses.in_spikes(sample))
    plain = plain.blanked({node: wild_cells.outlying(plain.observations, node) for node in nodes})
    skewed = list(skewness.find(plain))
    logs = sample.names(skewed + [copy for node, copy in past if node in skewed])

    piles = []
    if imputes:
        logged = Reading.of(sample.observations, logs, (), ()).table
        found = point_masses.find(sample, replace(sample, values=logged.numbers()))
        stated = [*stated, *(_at_limit(table, *limit) for limit in table.censored)]
        piles = list({pile[:2]: pile for pile in (*found, *stated) if pile.cells(table).any()}.values())

    has_wild = Reading.of(table, logs, [names[node] for node in nodes], piles).wild.sum(axis=0) > 0
    wild, levels = (
        tuple(names[node] for node in nodes if has_wild[node] and table.columns[node].discrete == discrete)
        for discrete in (False, True)
    )
    score = Adapted(logs=logs, wild=wild, wild_levels=levels, piles=tuple(piles))
    return score if imputes or not score.imputes(table) else Adapted(logs=logs)


def _at_limit(table: Table, name: Name, limit: float, side: str) -> Pile:
    return Pile(name, float(np.log(limit)) if name in table.transforms else limit, side)


def first_graph(problem: Problem, score: Adapted) -> np.ndarray:
    """Unknown cells are at their first guesses. That gives too many edges, which does no harm."""
    return pilot.first_graph(problem, replace(score, rows=MOST_ROWS).bind(problem.table))


def with_terms(problem: Problem, score: Adapted, graph: np.ndarray) -> Adapted:
    """The score of the columns, with the terms that the table asks for and the rows that it counts as."""
    table = thinned(problem.table, MOST_ROWS)
    whole = pilot.filled(table, score.row_model(table), graph)
    by_lines = _selected(problem, whole, graph)
    # A line that points the wrong way hides a curve, which then shows only where no graph is given.
    is_curved = by_lines.terms or any(one.share > _PLAIN_SHARE for one in _unordered(problem, whole, graph))
    chosen = _by_shapes(problem, whole, by_lines) if is_curved else by_lines
    score = replace(score, terms=_named(table, chosen.terms))
    rows = MOST_ROWS
    matters = chosen.terms or len(table.cells) > MOST_DOUBTED_ROWS
    if matters and LEARNED.doubt(failures(Sample.of(score.modelled(table), chosen.graph, score, "mcmc"))) > 0.5:
        # Where the model fails, shapes are a poor guide to the order, and a worse one than experiments.
        chosen = _sparsest(by_lines, chosen) if table.intervened.any() else _sparsest(chosen, by_lines)
        score = replace(score, terms=_named(table, [one for one in chosen.terms if one.share > _LEAST_DOUBTED_SHARE]))
        rows = MOST_DOUBTED_ROWS
    return replace(score, rows=rows) if len(problem.table.cells) > rows else score


def _selected(problem: Problem, whole: Table, graph: np.ndarray) -> Selection:
    """For a table without blanks. A parent with many levels always gets its term."""
    wide = np.array(list(map(nonlinearity.has_many_levels, whole.columns)))
    may_be_causes = wide & problem.knowledge.possible().T  # Without its term, such a column can look like an effect.
    sample = Sample.of(whole, graph & ~may_be_causes, Adapted(), "mcmc").thinned()
    terms, graph = nonlinearity.find(sample, problem.knowledge.possible(), _LEAST_SHARE)
    levels = [Found(effect, (cause,), 1) for cause, effect in np.argwhere(graph).tolist() if wide[cause]]
    return Selection(terms + levels, graph)


def _unordered(problem: Problem, whole: Table, graph: np.ndarray) -> list[Found]:
    """Given only the edges that are required, and those of the graph that come from the past."""
    return _selected(problem, whole, problem.knowledge.needed() | (graph & whole.exogenous[:, None])).terms


def _by_shapes(problem: Problem, whole: Table, by_lines: Selection) -> Selection:
    """In the order that `Flexible` finds."""
    if (graph := pilot.shaped_graph(problem, whole)) is None:
        return by_lines
    chosen = _selected(problem, whole, graph)
    if not any(len(one.causes) == 2 for one in (*by_lines.terms, *chosen.terms)):
        return chosen
    # It knows of no products, and so may put an effect before the causes that act on it together.
    required = problem.knowledge.needed()
    for effect, causes, share in _unordered(problem, whole, by_lines.graph)[:_LEADING_TERMS]:
        is_new = not required[list(causes)].all(axis=0).any()  # The effect's own effects show the product too.
        required[list(causes), effect] |= len(causes) == 2 and share > _LEAST_DOUBTED_SHARE and is_new
    options = [chosen, by_lines]
    if (required > chosen.graph).any():
        led = replace(problem, knowledge=replace(problem.knowledge, required=np.argwhere(required)))
        graph = pilot.shaped_graph(led, whole)
        assert graph is not None
        options.insert(0, _selected(problem, whole, graph))
    return _sparsest(*options)


def _sparsest(*options: Selection) -> Selection:
    """A wrong order needs more edges. The first of equals is taken."""
    return min(options, key=lambda each: each.graph.sum())


def _named(table: Table, found: list[Found]) -> tuple[tuple[Name, ...], ...]:
    """A product with a discrete cause can fit as well with the effect in another's place, so that one gets it too.

    Where an end was set, a curve is offered both ways, or the one that was found would pass for an experiment's result.
    """
    terms = [(one.effect, *one.causes) for one in found]
    for effect, causes, share in found:
        discrete = {node for node in (effect, *causes) if table.columns[node].discrete}
        if len(causes) == 1 and not discrete and table.intervened[:, [effect, *causes]].any():
            terms.append((*causes, effect))
        if len(causes) == 2 and discrete & set(causes) and share > _PLAIN_SHARE:
            alike = [node for node in causes if (node in discrete) == (effect in discrete)]
            terms += [(node, *sorted({effect, *causes} - {node})) for node in alike]
    return tuple(dict.fromkeys(tuple(table.names[node] for node in term) for term in terms))
