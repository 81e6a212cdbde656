"""The settings of `Adapted` for one table. The model checks find each fault, and the score then takes it in."""

from dataclasses import replace

import numpy as np

from causal_ppl.checks import nonlinearity, point_masses, skewness
from causal_ppl.checks.goodness_of_fit import failures
from causal_ppl.checks.sample import Sample
from causal_ppl.data.screening import wild_cells
from causal_ppl.data.table.observations import NOMINAL
from causal_ppl.data.table.resampling import thinned
from causal_ppl.data.table.table import Table
from causal_ppl.inference.adaptation import pilot
from causal_ppl.inference.experience.calibration import Calibration
from causal_ppl.model.problem import Problem
from causal_ppl.model.scores.adapted.readings import BELOW, Pile, Reading
from causal_ppl.model.scores.adapted.score import Adapted

# A wrong model's evidence for a false edge grows with the rows. So the likelihood is coarsened (Miller and Dunson
# 2019): no table counts as more rows than the first, nor one that contradicts the model as more than the second.
MOST_ROWS, MOST_DOUBTED_ROWS = 5000, 1000
_LEAST_SHARE, _LEAST_DOUBTED_SHARE = 0.004, 0.02  # of the variance, for a term to be worth its cost at those rows


def unlinked(table: Table) -> Sample:
    return Sample.of(table, np.zeros((len(table.names),) * 2, bool), Adapted(), "mcmc")


def of_columns(table: Table, stated: list[Pile], *, imputes: bool) -> Adapted:
    """How each column is read, which needs no graph. The `stated` piles are taken as they are."""
    names = table.names
    nodes = np.flatnonzero(~table.constant).tolist()
    codes = np.column_stack([wild_cells.codes(table, node) & (node in nodes) for node in range(len(names))])
    sample = unlinked(table.with_cells(np.where(codes, np.nan, table.cells))).thinned()
    plain = sample.blanked(point_masses.in_spikes(sample))
    plain = plain.blanked({node: wild_cells.outlying(plain.observations, node) for node in nodes})
    logs = sample.names(list(skewness.find(plain)))

    piles = []
    if imputes:
        logged = Reading.of(sample.observations, logs, (), ()).table
        found = point_masses.find(sample, replace(sample, values=logged.numbers()))
        stated = [*stated, *(_at_limit(table, name, limit) for name, limit in table.censored)]
        piles = list({pile[:2]: pile for pile in (*found, *stated) if pile.cells(table).any()}.values())

    has_wild = Reading.of(table, logs, [names[node] for node in nodes], piles).wild.sum(axis=0) > 0
    wild, levels = (
        tuple(names[node] for node in nodes if has_wild[node] and table.columns[node].discrete == discrete)
        for discrete in (False, True)
    )
    score = Adapted(logs=logs, wild=wild, wild_levels=levels, piles=tuple(piles))
    return score if imputes or not score.imputes(table) else Adapted(logs=logs)


def _at_limit(table: Table, name: str | int, limit: float) -> Pile:
    return Pile(name, float(np.log(limit)) if name in table.transforms else limit, BELOW)


def first_graph(problem: Problem, score: Adapted) -> np.ndarray:
    """Under straight lines. With many unknown cells it has too many edges, which does no harm."""
    return pilot.best_graph(problem, replace(score, rows=MOST_ROWS).bind(problem.table), 5e-6)


def with_terms(problem: Problem, score: Adapted, graph: np.ndarray, calibration: Calibration) -> Adapted:
    """The score of the columns, with the terms that the table asks for and the rows that it counts as."""
    table = thinned(problem.table, MOST_ROWS)
    whole = pilot.filled(table, score.row_model(table), graph)
    possible = problem.knowledge.possible()

    def terms_under(graph: np.ndarray) -> tuple[list[nonlinearity.Found], np.ndarray]:
        return nonlinearity.find(Sample.of(whole, graph, score, "mcmc").thinned(), possible, _LEAST_SHARE)

    found, graph = terms_under(graph)
    if found and (shaped := pilot.shaped_graph(problem, whole)) is not None:
        found, graph = terms_under(shaped)
    wide = [column.type == NOMINAL and len(column.labels) >= nonlinearity.MANY_LEVELS for column in table.columns]
    found += [nonlinearity.Found(effect, (cause,), 1) for cause, effect in np.argwhere(graph).tolist() if wide[cause]]

    def naming(least_share: float) -> Adapted:
        kept = dict.fromkeys((one.effect, *one.causes) for one in found if one.share > least_share)
        return replace(score, terms=tuple(tuple(table.names[node] for node in term) for term in kept))

    score = naming(0)
    rows = MOST_ROWS
    matters = found or len(table.cells) > MOST_DOUBTED_ROWS
    if matters and calibration.share(failures(Sample.of(score.modelled(table), graph, score, "mcmc"))):
        score, rows = naming(_LEAST_DOUBTED_SHARE), MOST_DOUBTED_ROWS
    return replace(score, rows=rows) if len(problem.table.cells) > rows else score
