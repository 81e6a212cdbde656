"""The problem that the default's chains sample, and the way back from their draws to the table as it was given."""

from dataclasses import dataclass, replace

import numpy as np

from causal_ppl.checks import collinearity
from causal_ppl.checks.nonlinearity import MOST_SEARCHED
from causal_ppl.checks.reporting.finding import UNSURE_KEPT, Finding
from causal_ppl.checks.sample import Sample
from causal_ppl.checks.suite import run_checks
from causal_ppl.data.knowledge import Knowledge
from causal_ppl.data.table.censoring import ABOVE, BELOW
from causal_ppl.graphs import dags
from causal_ppl.inference.adaptation import account, bundles, choice
from causal_ppl.inference.adaptation.arrangement import arranged
from causal_ppl.inference.experience import series
from causal_ppl.model.problem import Problem
from causal_ppl.model.scores.adapted.readings import Pile
from causal_ppl.model.scores.adapted.score import Adapted
from causal_ppl.model.scores.bge.moments import Embedding
from causal_ppl.results import summaries
from causal_ppl.results.draws import Draws, pack


@dataclass(frozen=True, eq=False)
class Adaptation:
    asked: Problem  # the table and the knowledge as they were given, with the chosen score
    sampled: Problem  # with each bundle as one column, and each formula's edges known
    stands_for: np.ndarray  # [d] the sampled node whose edges and class each column takes
    notices: list[str]
    imputes: bool
    derived: tuple[int, ...] = ()  # the nodes that were worked out from others
    graph: np.ndarray | None = None  # of the sampled nodes, from a quick search if there was one

    @classmethod
    def of(cls, problem: Problem, *, imputes: bool, wanted: bool = True) -> "Adaptation":
        """`problem` has the table's usual score, or else none is `wanted`. `imputes` is whether the method can."""
        stands_for = np.arange(len(problem.start))
        if problem.score is None or not wanted:
            return cls(problem, problem, stands_for, [], imputes)
        found = bundles.find(choice.unlinked(problem.table), problem.knowledge)
        table = bundles.joined(problem.table, found)
        for bundle in found:
            stands_for[bundle.members] = bundle.members[0]
        sampled = replace(problem, evidence=table, knowledge=replace(problem.knowledge, isolated=table.constant))
        if not problem.score.numeric and not choice.outgrows_bdeu(table):
            return cls(problem, sampled, stands_for, account.notices(table, Adapted(), found, []), imputes)

        flagged = [
            Pile(table.names[first], pile, BELOW if pile == np.nanmin(table.cells[:, first]) else ABOVE)
            for (first, *_), pile in found
            if pile is not None
        ]
        score = choice.of_columns(table, flagged, imputes=imputes)
        formulas: list[collinearity.Formula] = []
        graph = None
        if len(table.names) <= MOST_SEARCHED:
            sampled, score, formulas, graph = _searched(sampled, score)
        elif len(table.cells) > choice.MOST_ROWS:
            score = replace(score, rows=choice.MOST_ROWS)
        chosen = problem.score if score.linear else score
        sampled = replace(sampled, score=chosen)
        asked = replace(problem, score=chosen) if found or formulas else sampled
        derived = tuple(formula.members[-1] for formula in formulas)
        return cls(asked, sampled, stands_for, account.notices(table, score, found, formulas), imputes, derived, graph)

    def doubted(self, draws: Draws, seed: int, *, is_borne_out: bool) -> tuple[Draws, tuple[Finding, ...], list[str]]:
        """The sampled draws with each link in doubt left out of some, the findings, and notices of those links."""
        problem = self.sampled
        assert problem.score is not None and draws.graphs is not None
        edges = summaries.edge_frequencies(draws)
        dag = dags.summary_dag(edges, 0.5)
        findings = run_checks(
            problem.table,
            summaries.covering_dag(draws),
            problem.score,
            "mcmc",
            adapted=True,
            imputed=self.imputes,
            derived=self.derived,
        )
        kept = np.ones(dag.shape)
        for finding in findings:
            for groups, share in (finding.doubted, finding.kept), (finding.unsure, UNSURE_KEPT):
                for among in (np.ix_(group, group) for group in groups):
                    kept[among] = np.minimum(kept[among], share)
        certain = problem.knowledge.needed() | np.eye(len(kept), dtype=bool)
        notices = account.of_doubt(problem.table, dag & ~certain, kept)
        if problem.table.window is not None and not is_borne_out:
            kept = np.minimum(kept, series.kept_shares(problem, edges, dag))
            notices.append(series.NOTICE)
        kept[certain] = 1
        if (kept == 1).all():
            return draws, findings, []
        # One number decides for all of a draw's links, since a fault is either harmless or it is not.
        length = draws.shape[1]
        spread_evenly = (np.random.default_rng(seed).permutation(length) + 0.5) / length
        masks = np.array([pack(kept > level) for level in spread_evenly])
        draws = draws.marked_altered(spread_evenly >= kept[kept > 0].min())  # A link that no draw keeps is ruled out.
        return draws.with_graphs(draws.graphs & masks, draws.classes), findings, notices

    def spread_pairs(self, matrix: np.ndarray) -> np.ndarray:
        """[..., d, d] of the sampled nodes, for the columns that they stand for."""
        return matrix[..., self.stands_for[:, None], self.stands_for]

    def spread(self, draws: Draws) -> Draws:
        """The sampled draws, with a bundle's edges, class and hidden causes given to each of its columns."""
        own = self.stands_for
        draws = draws.with_hidden(draws.children, draws.covariances)
        if (own == np.arange(len(own))).all():
            return draws
        assert draws.graphs is not None
        shape = draws.graphs.shape
        graphs = np.concatenate([pack(self.spread_pairs(batch)) for batch in draws.graph_batches()])
        draws = draws.of_nodes(own)
        if draws.children is not None and draws.covariances is not None:
            sampled, asked = (_standardised(problem) for problem in (self.sampled, self.asked))
            covariances = draws.covariances @ np.linalg.lstsq(sampled, asked)[0].astype(np.float32)
            draws = draws.with_hidden(draws.children, covariances)
        return draws.with_graphs(graphs.reshape(shape), draws.classes)


def _standardised(problem: Problem) -> np.ndarray:
    assert problem.score is not None
    return Embedding(problem.score.modelled(problem.table)).values


def _searched(problem: Problem, score: Adapted) -> tuple[Problem, Adapted, list[collinearity.Formula], np.ndarray]:
    """The problem with its formulas known, the score with its terms, those formulas, and the graph that led to them."""
    searched, order = arranged(problem)
    as_given = np.ix_(np.argsort(order), np.argsort(order))
    graph = choice.first_graph(searched, score)
    sample = Sample.of(score.cleaned(problem.table), graph[as_given], score, "mcmc").thinned()
    problem, formulas = _with_formulas(problem, collinearity.find(sample))
    if formulas:
        searched = replace(searched, knowledge=problem.knowledge.of_nodes(order), start=problem.start[order])
        graph = choice.first_graph(searched, score)
    return problem, choice.with_terms(searched, score, graph), formulas, graph[as_given]


def _with_formulas(
    problem: Problem, formulas: list[collinearity.Formula]
) -> tuple[Problem, list[collinearity.Formula]]:
    """A column that was worked out has the others of its formula as its only causes, where knowledge allows that."""
    knowledge = problem.knowledge
    taken = []
    for formula in formulas:
        if formula.is_settled and not formula.are_shares and (wider := _knowing(knowledge, *formula.members)):
            knowledge = wider
            taken.append(formula)
    return replace(problem, knowledge=knowledge, start=knowledge.layering(knowledge.required, "")), taken


def _knowing(knowledge: Knowledge, *members: int) -> Knowledge | None:
    *causes, effect = members
    required = knowledge.needed()
    others = np.setdiff1d(np.arange(len(required)), members)
    required[causes, effect] = True
    is_free = knowledge.allowed()[causes, effect].all() and not required[others, effect].any()
    if not is_free or not dags.is_acyclic(required) or knowledge.labels or knowledge.beliefs is not None:
        return None
    forbidden = np.concatenate([knowledge.forbidden, np.column_stack([others, np.full(len(others), effect)])])
    return replace(knowledge, required=np.argwhere(required), forbidden=forbidden)
