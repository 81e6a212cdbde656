"""How methods turn what they computed into a Result."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np

from causal_ppl.causal import directions, hidden_values
from causal_ppl.causal.training_data import TrainingData
from causal_ppl.checks.reporting.finding import Finding
from causal_ppl.checks.suite import run_checks
from causal_ppl.data.knowledge import Evidence, Knowledge
from causal_ppl.data.names import locate
from causal_ppl.data.relation.relation import Relation
from causal_ppl.data.table.observations import CONTINUOUS, TYPES
from causal_ppl.data.table.outline import Outline
from causal_ppl.data.table.table import Table
from causal_ppl.errors import ConvergenceWarning, InputError, ModelWarning
from causal_ppl.graphs import dags
from causal_ppl.model.priors import BlockPrior
from causal_ppl.model.problem import Problem
from causal_ppl.model.scores.bge.moments import Embedding, Moments
from causal_ppl.model.scores.interface import BoundScore
from causal_ppl.model.scores.registry import score_for
from causal_ppl.results import colliders, diagnostics, verdict
from causal_ppl.results.diagnostics import Diagnosis
from causal_ppl.results.draws import Draws, pack
from causal_ppl.results.estimates import as_edges, without_directions
from causal_ppl.results.result import Result
from causal_ppl.results.storage.plain import plain

LEAST_LINK = 0.05  # A less probable link gets no sign or strength.
_HIDDEN_DRAWS = 8
_MOST_MOMENTS = 2**25  # numbers that are worked out for predictions alone


def from_estimate(
    evidence: Evidence,
    matrix: np.ndarray,
    *,
    kind: str,
    knowledge: Knowledge | None = None,
    weights: np.ndarray | None = None,
    details: dict[str, Any] | None = None,
    notices: Sequence[str] = (),
    formed: bool = False,
) -> Result:
    """A point estimate: a "dag" or "cpdag" (both entries for an undirected edge) in 0 and 1, or "probabilities".

    For a relation, pass the model's own values for every pair; the result overlays the observed ones. With
    details["acyclic"] set, a relation's `graph()` leaves out the weakest edges that would close a cycle. `formed`
    says that every direction follows from the form of the method's model.
    """
    matrix = as_edges(matrix, kind)
    arrays = {"edges": matrix} if weights is None else {"edges": matrix, "weights": np.array(weights, float)}
    if isinstance(evidence, Table):
        arrays |= directions.settled(evidence, knowledge or Knowledge.resolve(evidence))
    if formed:
        arrays["formed"] = matrix > 0
    relation = evidence if isinstance(evidence, Relation) else None
    return Result(
        names=evidence.names,
        kind=kind,
        details=details or {},
        notices=tuple(notices),
        relation=relation,
        arrays=arrays,
    )


def as_frequencies(result: Result, frequencies: np.ndarray) -> Result:
    """An estimate on a table, with these probabilities in place of its graph."""
    arrays = {name: result.arrays[name] for name in ("known", "settled")} | {"edges": frequencies}
    if "formed" in result.arrays:
        arrays["formed"] = frequencies > 0
    return replace(result, kind="probabilities", draws=None, diagnosis=None, arrays=arrays)


def onto(result: Result, evidence: Evidence) -> Result:
    """An answer over the evidence's nodes in their order, with what it keeps of a table.

    A baseline may have worked on a stand-in for that table. An outside method's bare matrix is read by position.
    """
    if result.relation is not None or (result.draws is not None and result.table is not None):
        return result
    table = _training_data(evidence, None) if isinstance(evidence, Table) else None
    if "settled" in result.arrays:
        return replace(result, table=table) if result.names == evidence.names else result
    size = len(evidence.names)
    if result.names == tuple(range(size)) and (result.unnamed or set(evidence.names) != set(result.names)):
        at = np.arange(size)
    else:
        at = locate(evidence.names, result.names, "The method's graph")

    def placed(matrices: np.ndarray) -> np.ndarray:
        whole = np.zeros((*matrices.shape[:-2], size, size), matrices.dtype)
        whole[..., at[:, None], at] = matrices
        return whole

    arrays = {name: placed(matrix) for name, matrix in result.arrays.items() if name in ("edges", "weights")}
    relation = evidence if isinstance(evidence, Relation) else None
    if isinstance(evidence, Table):
        arrays |= directions.settled(evidence, Knowledge.resolve(evidence))
    elif "edges" in arrays and evidence.kind != "directed":
        arrays["edges"] = without_directions(arrays["edges"], result.kind, evidence)
    if (draws := result.draws) is not None and draws.graphs is not None:
        if draws.classes is not None and len(at) < size:
            raise InputError("Draws of classes must give one to every node of the evidence.")
        graphs = np.concatenate([pack(_as_graphs_of(evidence, placed(batch))) for batch in draws.graph_batches()])
        classes = None if draws.classes is None else draws.classes[..., np.argsort(at)]
        draws = draws.with_graphs(graphs.reshape(*draws.shape, size, -1), classes)
    return replace(
        result, names=evidence.names, unnamed=False, relation=relation, table=table, arrays=arrays, draws=draws
    )


def _as_graphs_of(evidence: Evidence, graphs: np.ndarray) -> np.ndarray:
    """[graph, d, d] that an outside sampler drew."""
    if isinstance(evidence, Relation):
        if evidence.kind == "directed":
            return graphs
        return np.array([without_directions(graph, "dag", evidence) for graph in graphs])
    if dags.closure(graphs).diagonal(axis1=-2, axis2=-1).any():
        raise InputError("A table's graph is acyclic, and some of these draws have a cycle.")
    return graphs


def described(problem: Problem, draws: Draws) -> Draws:
    """The draws, with the part of the model that is needed to read them."""
    return replace(
        draws,
        given={name: value for name, value in problem.hyperparameters.items() if value is not None},
        ordered=not isinstance(problem.prior, BlockPrior) or problem.prior.ordered,
        known=problem.knowledge.known if problem.knowledge.labels else None,
        shapes=problem.shapes,
        activity=problem.activity,
    )


def diagnosed(problem: Problem, draws: Draws) -> Diagnosis:
    relation = problem.evidence if isinstance(problem.evidence, Relation) else None
    return diagnostics.diagnose(described(problem, draws), relation)


def checked(result: Result, evidence: Evidence) -> Result:
    """With the findings of the model checks. It raises all of a fit's warnings, at the line that called `fit`."""
    for notice in filter(verdict.is_about_convergence, result.notices):
        warnings.warn(notice, ConvergenceWarning, stacklevel=3)
    if isinstance(evidence, Table):
        found = result.findings
        if found is None:
            graph = (result.unrolled or result).covering_dag
            found = run_checks(evidence, graph, result.score or score_for(evidence, None), result.method)
        if found:
            warnings.warn(verdict.misfit(found), ModelWarning, stacklevel=3)
        return replace(result, findings=found)
    if not verdict.lacks_absences(evidence):
        return result
    warnings.warn(verdict.NO_ABSENCES, ModelWarning, stacklevel=3)
    return replace(result, notices=(verdict.NO_ABSENCES, *result.notices))


def _training_data(table: Table, score: BoundScore | None) -> TrainingData:
    """`score` is the method's, if it has one."""
    rows = table.observations()
    kept = TrainingData(
        names=table.names,
        columns=table.columns,
        stored_outline=Outline.of(rows, len(table.batch_labels), plain(table.reading)),
        batch=table.batch,
        batch_labels=table.batch_labels,
        window=table.window,
        between=tuple(np.flatnonzero(table.between).tolist()),
        observations=rows,
    )
    measured = table.varying(CONTINUOUS) == table.varying(*TYPES) != [] and not table.blank.any()
    measured &= table.is_simple_sample
    # Sums of products that hold a wild cell would give a wrong effect, and those of Flexible's tables a wrong shape.
    if measured and (
        score is None
        or (isinstance(score.statistics, Moments) and not score.settings.cleaned(rows, tails=False).blank.any())
    ):
        embedding = Embedding(table)
        statistics = score.statistics if score and score.settings.linear else None
        if score is not None or len(embedding.kept) * len(table.names) ** 2 <= _MOST_MOMENTS:
            return replace(kept, moments=statistics or embedding.moments(embedding.values), means=embedding.means())
    return kept


def _associations(problem: Problem, result: Result, blanks: Sequence[np.ndarray]) -> np.ndarray:
    """[d, d] given the target's other parents in the summary graph, hidden ones too, averaged over the imputations."""
    assert problem.score is not None
    model = problem.bound_score.rows
    parents, edges = result.summary_dag.T, result.edge_matrix
    wanted = edges + edges.T > LEAST_LINK
    found = np.full(edges.shape, np.nan)
    tables = [model.completed(own) for own in blanks] or [
        model.imputed(np.random.default_rng(0), model.values, parents, problem.score.first_unknowns(), first=True)
    ]
    found[wanted] = np.mean([model.associations(values, np.argwhere(wanted), parents) for values in tables], axis=0)
    if (wanted := wanted & result.hidden_summary.children.any(axis=0)).any():
        assert result.draws is not None and result.draws.covariances is not None
        rng = np.random.default_rng(0)
        parts = []
        for spot, values in zip(result.draws.spots(_HIDDEN_DRAWS), cycle(tables)):
            left = hidden_values.removed(rng, values, model.batch, result.draws.covariances[spot])
            parts.append(model.associations(left, np.argwhere(wanted), parents))
        found[wanted] = np.mean(parts, axis=0)
    return found


def from_draws(
    problem: Problem,
    draws: Draws,
    *,
    kind: str,
    settings: dict[str, Any],
    diagnosis: Diagnosis | None = None,
    arrays: dict[str, np.ndarray] | None = None,
    details: dict[str, Any] | None = None,
    blanks: Sequence[np.ndarray] = (),
    findings: tuple[Finding, ...] | None = None,
    stopped: str | None = None,
    notices: Sequence[str] = (),
) -> Result:
    """A "posterior", or a "search" with each chain's best pair as its one draw.

    A sampler passes its `diagnosis`, from `diagnosed`. `arrays` holds what is known outright: a search's "trace",
    a stack's "edges" and "errors", or enumeration's "edges", "same_class" and "ancestors". `blanks` are each chain's
    last imputations. `stopped` is the driver's.
    """
    evidence = problem.evidence
    arrays = dict(arrays or {})
    details = dict(details or {})
    said = list(notices)
    if isinstance(evidence, Table):
        arrays |= directions.settled(evidence, problem.knowledge)
    if diagnosis is not None and draws.shape[0] == 1 and "errors" not in arrays:
        said.append(verdict.ONE_CHAIN)
    if diagnosis is not None and diagnosis.unsettled:
        details["unsettled"] = {part: [evidence.names[i] for i in nodes] for part, nodes in diagnosis.unsettled.items()}
    if stopped:
        said.insert(0, verdict.incomplete(stopped))
    elif diagnosis is not None and not diagnosis.converged:
        said.insert(0, verdict.not_converged(diagnosis, evidence, settings))
    result = Result(
        names=evidence.names,
        kind=kind,
        settings=settings | problem.settings(),
        notices=tuple(said),
        details=details,
        findings=findings,
        complete=stopped is None,
        relation=evidence if isinstance(evidence, Relation) else None,
        draws=described(problem, draws),
        diagnosis=diagnosis,
        arrays=arrays,
    )
    if isinstance(evidence, Relation):
        return result
    if diagnosis is not None and not result.experience:  # Orders from experience keep no colliders.
        arrays = arrays | {"turned": colliders.turned(draws, result.edge_matrix)}
        result = replace(result, arrays=arrays)
    arrays = arrays | {"associations": _associations(problem, result, blanks)}
    arrays |= directions.supported(problem, result.summary_dag, arrays, doubted=result.experience > 0)
    if problem.bound_score.settings.adapted:
        arrays["bent"] = directions.beyond_lines(problem, result.summary_dag)
    return replace(result, arrays=arrays, table=_training_data(evidence, problem.bound_score))
