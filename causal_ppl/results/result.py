"""The one result type: what a method found, and the questions that may be asked of it."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import networkx as nx
import numpy as np
import pandas as pd
import xarray as xr

from causal_ppl.causal import directions, experimental_design, partial_regression, sensitivity
from causal_ppl.causal.adjustment import TOLERANCE, Adjustment, AdjustmentSet
from causal_ppl.causal.dag_posterior import DagPosterior, HiddenDraws
from causal_ppl.causal.effects import analysis
from causal_ppl.causal.effects.estimand import Estimand, ends, pair_of
from causal_ppl.causal.partial_regression import PartialRegression
from causal_ppl.causal.sensitivity import Sensitivity
from causal_ppl.causal.training_data import TrainingData
from causal_ppl.checks.reporting.finding import Finding
from causal_ppl.data.dependence.window import Window
from causal_ppl.data.names import Name, locate
from causal_ppl.data.relation.pair_codes import ABSENT, PRESENT, UNKNOWN
from causal_ppl.data.relation.pairs import locate_pairs
from causal_ppl.data.relation.relation import Relation
from causal_ppl.data.relation.sides import Sides
from causal_ppl.data.table.observations import NOMINAL
from causal_ppl.data.table.table import Table
from causal_ppl.errors import InputError, UnavailableError, one_of, positive, whole
from causal_ppl.graphs import dags, pags
from causal_ppl.graphs.ensemble import DagEnsemble
from causal_ppl.model.scores import registry
from causal_ppl.model.scores.interface import Score
from causal_ppl.results import display, estimates, hidden_causes, lagged, summaries
from causal_ppl.results.diagnostics import Diagnosis, arviz, diagnose
from causal_ppl.results.draws import Draws
from causal_ppl.results.inference_data import posterior_group
from causal_ppl.results.prediction import densities, predictive_draws
from causal_ppl.results.prediction.pointwise import Pointwise
from causal_ppl.results.relations import counts, layers, rules, tree
from causal_ppl.results.relations.layers import one_above_another
from causal_ppl.results.storage import writer

DENSE_UP_TO = 10_000  # nodes, for anything that is a d x d matrix
_AMONG = {"unknown": UNKNOWN, "absent": ABSENT}
_PREDICTIONS = "predictions of rows, which need its table. If it is an older result, fit again"
Found = TypeVar("Found")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """What a method found. Every matrix has causes in rows.

    `kind` is "posterior" (draws), "search" (each chain's best pair of graph and classes), "dag", "cpdag" or
    "probabilities". Asking for what the method cannot know raises `UnavailableError`.

    Members that the manual does not show serve the library itself, and may change.
    """

    names: tuple[Name, ...]
    kind: str
    method: str = "custom"
    settings: dict[str, Any] = field(default_factory=dict)
    seconds: float = 0.0
    notices: tuple[str, ...] = ()
    complete: bool = True  # False when Ctrl-C or max_seconds cut the run short
    details: dict[str, Any] = field(default_factory=dict)  # what is particular to the method, as plain JSON values
    provenance: dict[str, Any] = field(default_factory=dict)  # see that module; empty in an older result

    unnamed: bool = False  # Its names are only the positions in an outside method's bare matrix.
    relation: Relation | None = None
    table: TrainingData | None = None
    draws: Draws | None = None
    diagnosis: Diagnosis | None = None
    findings: tuple[Finding, ...] | None = None  # None where the model was not checked
    unrolled: "Result | None" = None  # of a series: the same fit, with a node such as "x (t-1)" for each lag
    # Known outright, not read from draws: edges, same_class, ancestors, weights, trace; known, settled and formed (see
    # `directions`); and associations (see `RowModel`; NaN for improbable edges).
    # For a relation, edges holds the model's own rates, errors a stack's Monte Carlo errors, and counts the
    # expected counts. With several relations, those three have one more axis in front.
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    # These grow as they are asked for, and are stored, so that they can be shown again without the rows.
    outcome_means: dict[Estimand, np.ndarray] = field(default_factory=dict)
    regressions: dict[tuple[int, ...], PartialRegression] = field(default_factory=dict)  # by cause, outcome, covariates

    @classmethod
    def from_graph(cls, graph: Any, *, kind: str = "dag") -> "Result":
        """How an outside method answers: a networkx graph, DataFrame or array, or a list of sampled ones.

        kind: "dag", "cpdag", "probabilities", or "weights" for a DAG whose edges are the weights other than 0.

        Sampled DAGs give a posterior, with their mean weights. Other samples give their mean as probabilities.
        """
        return cls(**estimates.from_outside(graph, kind)._asdict())

    # Edges

    @property
    @one_above_another
    def edges(self) -> pd.DataFrame:
        """The probability of each edge. An observed entry keeps its value; a CPDAG's undirected edge is 0.5 each way.

        It is symmetric for an undirected relation, and has the rows and the columns of a bipartite one. With
        counts it is the probability of at least one.
        """
        return self._pair_frame(self.edge_matrix)

    @property
    def lagged(self) -> pd.DataFrame:
        """A series' edges: `source`, `target`, `lag` and `probability`, which for any lag is in `edges`.

        Lag 0 is within one step. A variable's own past is among the sources.
        """
        unrolled = self.need(self.unrolled, "lags, which are for a table with a time column")
        window = unrolled.window
        possible = np.ones((len(unrolled.names),) * 2, bool) & ~np.eye(len(unrolled.names), dtype=bool)
        source, target, lag = np.nonzero(window.by_lag(possible).transpose(1, 2, 0))
        chances = window.by_lag(unrolled.edge_matrix)[lag, source, target]
        return self._pair_list(np.column_stack([source, target]), lag=lag, probability=chances)

    @property
    @one_above_another
    def errors(self) -> pd.DataFrame:
        """The Monte Carlo standard error of each entry of `edges`: how far another seed is likely to move it."""
        return self._pair_frame(self._errors)

    @one_above_another
    def predict(self, pairs: Any) -> pd.Series:
        """The entries of `edges` for (source, target) pairs, without building the matrix."""
        found = self._locate(pairs)
        return self.pair_series(found, self.probabilities(found), "probability")

    @one_above_another
    def expected(self, pairs: Any) -> pd.Series:
        """For a relation, the model's rate for (source, target) pairs, whether or not they were observed."""
        self.need(self.relation, "expected rates, which are for relations")
        found = self._locate(pairs)
        return self.pair_series(found, self.rates(found), "expected")

    @property
    @one_above_another
    def expected_counts(self) -> pd.DataFrame:
        """The model's mean count for each pair, whether or not it was observed."""
        self._need_dense()
        return self._pair_frame(self.mean_counts())

    @one_above_another
    def predict_counts(self, pairs: Any, *, level: float = 0.9) -> pd.DataFrame:
        """The `expected` count of (source, target) pairs, and a central predictive interval from `lower` to `upper`.

        Counts are whole numbers, so the interval holds at least the probability `level`.
        """
        if positive("level", level) >= 1:
            raise InputError(f"level is a probability below 1, not {level!r}.")
        found = self._locate(pairs)
        expected = self.mean_counts(found)
        shares = np.array([1 - level, 1 + level]) / 2
        if self.stacked:
            lower, upper = counts.stacked_quantiles(self.rates(found), expected, self.details[counts.SIZE], shares)
        else:
            lower, upper = counts.drawn_quantiles(self.classed_draws, self.one_relation(), found, shares)
        return self.pair_series(found, expected, "expected").to_frame().assign(lower=lower, upper=upper)

    @property
    def layers(self) -> tuple[Name, ...]:
        """The names of the relations, if there are several."""
        return tuple(self.relation.layers) if self.relation else ()

    def layer(self, name: Name) -> "Result":
        """The result for one of several relations, with the classes that they share."""
        self.need(self.relation, "layers, which are for several relations").layer(name)
        return self.parts()[self.layers.index(name)]

    def missing_links(self, count: int = 20, *, among: str | None = None) -> pd.DataFrame:
        """A relation's likeliest edges that were not observed, best first: source, target and probability.

        among: the "unknown" pairs, or those recorded as "absent", which is the default only if none is unknown.
            For an absent pair the probability is its `expected` rate, and not the chance that the record is wrong.
        """
        count = whole("count", count)
        relation = self.need(self.relation, "missing links, which are for relations")
        if among is None:
            among = "unknown" if relation.total(UNKNOWN) else "absent"
        if self.layers:
            found = layers.listed({name: self.layer(name).missing_links(count, among=among) for name in self.layers})
            return found.nlargest(count, "probability").reset_index(drop=True)
        value = _AMONG[one_of("among", among, _AMONG)]
        if value == relation.default:
            self._need_dense()
        pairs = relation.having(value)
        rates = self.rates(pairs)
        first = np.argsort(-rates, kind="stable")[:count]
        return self._pair_list(pairs[first], probability=rates[first])

    @property
    def ancestors(self) -> pd.DataFrame:
        """The probability that a directed path leads from the row's node to the column's."""
        return self._frame(self.ancestor_matrix)

    @property
    def confounded(self) -> pd.DataFrame:
        """The probability that two columns of a table share a hidden cause. It is 0 in a fit that allowed none."""
        matrix = self.need(self.confounded_matrix, "hidden causes, which need a posterior on a table")
        return self._frame(matrix).rename_axis(index="node", columns=None)

    @property
    def hidden(self) -> pd.DataFrame:
        """The hidden causes that are more probable than not: their `children`, `probability` and `class`.

        The class is missing for one that is like none of the columns.
        """
        draws = self.need(None if self.relation else self.posterior, "hidden causes, which need a posterior on a table")
        children, probabilities = self.hidden_summary
        classes = [
            None
            if draws.classes is None
            else hidden_causes.likeliest_class(draws, self._partition[0], self.summary_dag, own)
            for own in children
        ]
        columns = {"children": [tuple(self.labels[own]) for own in children], "probability": probabilities}
        return pd.DataFrame(columns | {"class": pd.array(classes, "Int64")}, pd.Index(self.hidden_names, name="node"))

    @property
    def weights(self) -> pd.DataFrame:
        """The linear weights that the method fitted."""
        return self._frame(self.need(self.arrays.get("weights"), "weights"))

    def graph(self, threshold: float = 0.5) -> nx.DiGraph:
        """The summary graph, with every node, and each edge's `probability`.

        For a relation each direction is judged alone. For a table a pair is kept when `linked`, its two directions
        together, passes the threshold, in the likelier direction that leaves the graph acyclic; that one `rests_on`
        "intervention", "knowledge", "independence", "form", "experience" or "prior". In the last case
        `identified` is False.
        A CPDAG or an undirected relation has both arcs of an undirected edge, with `directed` False.
        A Bayesian method gives a table's edges a `strength` from 0 to 1, like a partial correlation, and a `sign`.
        In a series an edge may be at any lag, may rest on "time", and may close a cycle.
        An edge from `fci` has its `mark`. `graph.graph["confounded"]` lists the children of each cause in `hidden`.
        Several relations give a MultiDiGraph, whose edges have their names as keys.
        """
        if self.layers:
            return layers.multigraph({name: self.layer(name).graph(threshold) for name in self.layers})
        pairs = self.summary_pairs(threshold)
        marks: dict[str, np.ndarray] = {"probability": self.probabilities(pairs)}
        if self.relation is None:
            reasons = self.rests_on(pairs)
            identified = reasons != directions.PRIOR
            marks |= {"identified": identified, "directed": identified | (not self.is_cpdag), "rests_on": reasons}
            marks |= {"linked": self.linked(pairs)} | self.associations(pairs)
            if self.marks is not None:
                marks["mark"] = self.marks[tuple(pairs.T)]
        graph = self.digraph(pairs, marks)
        if self.hidden_names:
            graph.graph["confounded"] = [tuple(self.labels[own]) for own in self.hidden_summary.children]
        return graph

    def graphs(self, count: int, *, seed: int = 0) -> list[nx.DiGraph]:
        """Graphs drawn from the posterior."""
        drawn = self._drawn_pairs(whole("count", count), whole("seed", seed, 0))
        return [self.digraph(pairs, {}) for pairs in drawn]

    def dag(self) -> nx.DiGraph:
        """A table's summary graph as one DAG, for programs that need one. A direction that is open is only a pick."""
        if self.relation is not None:
            raise UnavailableError("A relation may have cycles, so it has no DAG. Use graph().")
        self.refuse_series("dag()")
        return self.digraph(np.argwhere(self.summary_dag), {})

    def cpdag(self, threshold: float = 0.5) -> pd.DataFrame:
        """The summary graph's equivalence class, in 0 and 1. An undirected edge has both entries."""
        if self.relation is not None:
            raise UnavailableError("A relation's edges are observed with their directions, so it has no CPDAG.")
        self.refuse_series("cpdag()")
        return self._frame(self._cpdag(threshold).astype(int))

    def effect(
        self,
        cause: Name,
        outcome: Name,
        *,
        change: Any = None,
        level: Any = None,
        where: str | None = None,
        through: Name | None = None,
        ratio: str | None = None,
        horizon: int = 0,
        seed: int = 0,
    ) -> np.ndarray:
        """Posterior draws of the change in `outcome`'s mean when `cause` is changed, in the data's units.

        change: two values of the cause, (before, after), as they were recorded. By default a number is raised by 1.
        level: a level of the outcome, for the change in its probability. An outcome that is not a number needs one.
        where: a pandas query, such as "age > 60", for the effect among the rows that it picks.
        through: a mediator, for the part of the effect that runs through it.
        ratio: "risk" or "odds", for the ratio of the level's probabilities or odds in place of their difference.
        horizon: in a series, how many steps later the outcome is. The cause is changed once, and then left alone.

        A logged outcome, and a rise of 1 in a logged cause, are in natural logs. A column that never varies gives NaN.
        """
        asked: dict[str, Any] = {"change": change, "level": level, "where": where, "through": through, "ratio": ratio}
        asked |= {"horizon": horizon, "seed": seed}
        if self.unrolled is not None:
            return self.unrolled.effect(cause, outcome, **asked)
        table = self.effect_table()
        estimand = Estimand.of(self.names, table.columns, cause, outcome, **asked)._replace(ratio=None)
        if estimand not in self.outcome_means:
            cleaned = self._cleaned_table or table  # It may lack some levels.
            own = Estimand.of(self.names, cleaned.columns, cause, outcome, **asked)._replace(ratio=None)
            self.outcome_means[estimand] = analysis.outcome_means(self.dag_posterior("effects"), cleaned, own)
        return analysis.contrast(self.outcome_means[estimand], ratio)

    def log_predictive(self, new_evidence: Any, *, pointwise: bool = False) -> Any:
        """The mean log predictive density of held-out rows: a DataFrame, or a `Table` if any were intervened on.

        Higher is better. It is in the units in which the rows were recorded, so it compares priors, scores,
        transforms and methods that were fitted to the same rows, with the same columns taken as continuous.

        With units, hold out whole units or later rows; with time, later rows. Each row is predicted from those before
        it, and one that lacks its past only serves as the past of others.

        For a relation, give a `Relation`, a matrix or (source, target, value) rows. The mean is then over the pairs
        that are known there and were unknown to the fit, and with counts it is of whether there is any. For several
        relations, give them all, or a dict by their names.

        pointwise: give each row's or pair's value, as a Series, in place of their mean.
        """
        found = self._pointwise(new_evidence)
        return found.values if pointwise else found.mean

    def log_predictive_gain(self, other: "Result", new_evidence: Any) -> pd.Series:
        """This result's `log_predictive` less the other's: the `gain`, its `standard_error` and the `count` of rows.

        The error is of the paired rows or pairs. It allows for weights, for units, and for a series' stretches.
        """
        if not isinstance(other, Result):
            raise InputError(f"The first argument is the Result to compare with, not a {type(other).__name__}.")
        return self._pointwise(new_evidence).gain_over(other._pointwise(new_evidence))

    def _pointwise(self, new_evidence: Any) -> Pointwise:
        if self.unrolled is not None:
            return self.unrolled._pointwise(new_evidence)
        if self.relation is None:
            table = self.need(self.typed_table, _PREDICTIONS)
            return densities.log_predictive(table, self.score, self.posterior, self.summary_dag, new_evidence)
        if isinstance(new_evidence, Table):
            raise UnavailableError("A relation predicts held-out pairs. Predictions of rows are for tables.")
        return layers.log_predictive(self, new_evidence)

    @property
    def types(self) -> pd.Series:
        """The type that each column of the table was taken to have."""
        columns = self.need(self.typed_table, "column types").columns
        return pd.Series([column.type for column in columns], self._index("node"), name="type")

    # Advice

    def adjustment(self, cause: Name, outcome: Name, *, adjust_for: Iterable[Name] | None = None) -> pd.DataFrame:
        """Sets of columns to `adjust_for`, with the `probability` that each is valid, and that it is `efficient`.

        The first is the most efficient of those within 0.1 of the highest probability. There is no row if the outcome
        is a direct cause of the cause in every graph. Give `adjust_for` to have a set of your own judged instead.

        Of a table's columns, a set holds only those that your knowledge or the data put before the cause.

        `given_effect` is the probability of being valid if there is an effect at all, and `confounded` that of failing
        only because of a hidden cause. Every set includes the table's
        batch. The regression must leave out rows with interventions, and allow for any curves.
        """
        sets = self._adjustment_sets(*ends(self.names, cause, outcome), adjust_for, "adjustment set")
        chances = ["probability", "efficient", "given_effect", "confounded"]
        table = pd.DataFrame(sets, columns=AdjustmentSet._fields)
        return table[["adjust_for", *chances]].astype(dict.fromkeys(chances, float))

    def sensitivity(self, cause: Name, outcome: Name, *, adjust_for: Iterable[Name] | None = None) -> Sensitivity:
        """How strong a hidden common cause would have to be to undo a linear effect on a continuous outcome.

        It probes a least-squares regression on the cause and on `adjust_for`, by default the first `adjustment` set.
        """
        pair = ends(self.names, cause, outcome)
        sets = self._adjustment_sets(*pair, adjust_for, "sensitivity analysis")
        table = self.need(self.table, "record of a table. Sensitivity needs its rows or their moments, so fit it again")
        sensitivity.refuse_other_effects(table, *pair, curved=self._dag_posterior.curved)
        covariates = sensitivity.chosen_set(sets, cause, outcome, users_own=adjust_for is not None)
        if (nodes := (*pair, *covariates.nodes)) not in self.regressions:
            self.regressions[nodes] = partial_regression.regress(self._cleaned_table or table, *pair, covariates.nodes)
        return sensitivity.analysed(table, *pair, covariates, self.regressions[nodes])

    def suggest(self, count: int = 10, *, effect: tuple[Name, Name] | None = None, among: Any = None) -> pd.DataFrame:
        """What to try next: a relation's unknown pairs (`source`, `target`), or a table's variables to set (`target`).

        A row's `gain` is the expected fall in the summed squared error of `edges`, given the rows above it.

        effect: (cause, outcome). The gain is then the share of the graph's doubt about that effect which is removed.
        among: the only pairs, or variables, that may be suggested.
        """
        count = whole("count", count)
        self.refuse_series("suggest()")
        draws = self.need(self.posterior, "suggestions, which need a posterior")
        if self.relation is None:
            pair = None if effect is None else ends(self.names, *pair_of(effect))
            allowed = None if among is None else locate(self.names, among, "among")
            strengths = self.need(
                self.arrays.get("associations"), "strengths, which suggestions need. Fit the table with method mcmc"
            )
            nodes, gains = experimental_design.suggested(draws.spread_graphs, strengths, count, allowed, pair)
            return pd.DataFrame({"target": self.labels[nodes], "gain": np.array(gains, float)}).infer_objects()
        if effect is not None:
            raise InputError("A relation has no effects to settle. Leave effect out.")
        if self.layers and layers.named_in(among) is not None:
            raise InputError("among lists pairs, in any relation. To keep to one relation, ask result.layer(name).")
        parts, pairs, gained = layers.suggested(self, count, None if among is None else self._locate(among))
        found = self._pair_list(pairs, gain=gained)
        if self.layers:
            found.insert(0, "relation", [self.layers[part] for part in parts])
        return found

    # Classes

    @property
    def classes(self) -> pd.Series:
        """Each node's class in the summary partition, 0 the earliest."""
        return pd.Series(self._partition[0], self._index("node"), name="class", copy=True)

    @property
    def confidence(self) -> pd.Series:
        """The share of draws that put each node in its summary class."""
        self.need(self.posterior, "confidence in its classes, which needs a posterior")
        return pd.Series(self._partition[1], self._index("node"), name="confidence", copy=True)

    @property
    def same_class(self) -> pd.DataFrame:
        """The probability that two nodes share a class."""
        return self._frame(self.same_class_matrix).rename_axis(index="node", columns=None)

    @property
    def laws(self) -> pd.DataFrame:
        """A row for each pair of summary classes: its edge `rate`, a 95% interval, and how many `pairs` it has.

        With counts the rate is the mean count.
        """
        return (
            layers.listed({name: self.layer(name).laws for name in self.layers}) if self.layers else self._laws.copy()
        )

    @property
    def tree(self) -> np.ndarray:
        """A relation's summary classes, joined by the likeness of their edges, as a linkage matrix of SciPy's."""
        return self._tree.copy()

    def coarse_classes(self, count: int | None = None) -> pd.Series:
        """Each node's class when `tree` is cut into `count`. By default it is cut at its widest gap."""
        count = tree.usual_cut(self._tree) if count is None else whole("count", count)
        if count > len(self._tree) + 1:
            raise InputError(f"There are only {len(self._tree) + 1} classes, so they cannot be cut into {count}.")
        return pd.Series(tree.cut(self._tree, count)[self._partition[0]], self._index("node"), name="coarse_class")

    @property
    def relation_groups(self) -> pd.Series:
        """Each of several relations' group. Those of one group hold between much the same classes."""
        relation = self.need(self.relation if self.layers else None, "groups, which are for several relations")
        groups = tree.relation_groups(relation, self._partition[0], self._tree)
        return pd.Series(groups, pd.Index(self.layers, name="relation"), name="group")

    def rules(self, count: int = 10) -> list[str]:
        """In words, the strongest regularities of a relation's observed pairs: between classes, and between edges."""
        relation = self.need(self.relation, "rules, which are for relations")
        return rules.strongest(relation, self._partition[0], self.coarse_classes().to_numpy(), whole("count", count))

    # The run

    @property
    def log_score(self) -> float:
        """A search's best natural-log score."""
        best = self.need(self._search, "best score, which only a search has")
        return float(best.scalars["log_score"].max())

    @property
    def trace(self) -> np.ndarray:
        """A search's natural-log score at each step, as chains x iterations."""
        return self.need(self.arrays.get("trace"), "score trace").copy()

    @property
    def converged(self) -> bool | None:
        """Whether the chains agree. None where the method is not a sampler."""
        return None if self.diagnosis is None else self.diagnosis.converged and self.complete

    @property
    def diagnostics(self) -> pd.DataFrame:
        """R-hat, bulk ESS and a status for each label-free quantity."""
        rows = self.need(self.diagnosis, "diagnostics, since it is not a sampler").quantities
        table = pd.DataFrame.from_dict(rows, orient="index", columns=["r_hat", "ess", "status"])
        return table.astype({"r_hat": float, "ess": float})

    @property
    def checks(self) -> pd.DataFrame:
        """Where a table breaks the model's assumptions: check, columns, finding and remedy. It may be empty."""
        found = self.need(self.findings, "model checks, which `fit` runs on a table")
        return pd.DataFrame(list(found), columns=list(Finding._fields))[["check", "columns", "finding", "remedy"]]

    def chain(self, number: int) -> "Result":
        """One chain alone: its draws, or for a search its best pair. Of a stack, it is a chain of the block model."""
        if self.unrolled is not None:
            return self.unfolded().chain(number).folded()
        draws = self.need(None if "edges" in self.arrays and not self.stacked else self.draws, "chains")
        if whole("number", number, 0) >= draws.shape[0]:
            raise InputError(f"There are {draws.shape[0]} chains, numbered from 0, and no chain {number}.")
        one = slice(number, number + 1)
        if self.stacked:
            return replace(
                self, draws=draws.select(one), arrays={}, diagnosis=diagnose(draws.select(one), self.relation)
            )
        arrays = {name: array[one] if name == "trace" else array for name, array in self.arrays.items()}
        return replace(self, draws=draws.select(one), arrays=arrays, outcome_means={})

    def to_arviz(
        self, *, pairs: Any = None, log_likelihood: Any = None, draws: int | None = None, seed: int = 0
    ) -> Any:
        """The label-free draws, as the installed ArviZ takes them.

        pairs: adds their edge and same-class draws.
        log_likelihood: the table that was fitted, or some of its rows, for ArviZ's `loo`, `compare` and predictive
            checks. It adds each row's log likelihood, and for 25 draws of each chain a table simulated from the model.
            Only the model's own draws are then kept, and none that the default altered afterwards.
            A method without draws has its one graph held fixed, so `loo` does not charge it for finding that graph.
        draws: how many of each chain to keep at most, evenly spaced. By default all, or 500 with `log_likelihood`.
        """
        if pairs is not None:
            self.refuse_layers()
        found = None if pairs is None else self._locate(pairs)
        most = None if draws is None else whole("draws", draws)
        if log_likelihood is None:
            kept = self.need(self.posterior, "posterior draws").thinned(most)
            groups = {"posterior": posterior_group(kept, self.names, self.relation, found)}
        else:
            table = self.need((self.unrolled or self).typed_table, _PREDICTIONS)
            most = most or predictive_draws.USUAL_DRAWS
            kept = self._own_posterior().thinned(most) if self.posterior else Draws.repeating(self.summary_dag, 4, most)
            groups = predictive_draws.groups(table, self.score, kept, log_likelihood, whole("seed", seed, 0))
            deviance = -2 * groups["log_likelihood"]["table"].sum("row")
            groups["posterior"] = posterior_group(kept, self.names, None, found).assign(deviance=deviance)
        tree = xr.DataTree.from_dict(groups)
        return arviz().InferenceData.from_datatree(tree) if arviz().__version__.startswith("0.") else tree

    def _own_posterior(self) -> Draws:
        """ArviZ reweights draws as if each row had been left out, which is right only for a posterior's."""
        own = self.need(self.posterior, "posterior draws").unaltered()
        if self.resampled or not own.shape[1]:
            raise UnavailableError(
                "ArviZ needs draws from the posterior of the whole table, and this result has none: its draws are of"
                " resamples, or were all altered afterwards. Use log_predictive on held-out rows."
            )
        return own

    def save(self, path: str | Path, *, rows: bool = False) -> None:
        """Write the result as netCDF, for `causal_ppl.load` and for ArviZ, with the effects that were asked for so far.

        rows: whether to store a table's rows, its batches' labels and the labels of its rare levels.
        """
        writer.save(self, path, rows=rows)

    def export(self, path: str | Path) -> None:
        """Write the summary graph for another program, by the file's ending: .dagitty, .dot or .graphml."""
        display.pages().export(self, path)

    def report(
        self,
        path: str | Path,
        *,
        effects: Iterable[tuple[Name, Name]] = (),
        where: str | None = None,
        through: Name | None = None,
        horizon: int | None = None,
    ) -> None:
        """Write one self-contained HTML page: what was found, whether to trust it, and the plots.

        effects: (cause, outcome) pairs. The page then opens with those effects in words.
        where, through: as in `effect`, for each of them.
        horizon: in a series, up to how many steps later they are shown. By default 5.
        """
        display.pages().write(self, path, effects, where, through, horizon)

    def methods_text(self) -> str:
        """A paragraph for a paper's methods section: the model, settings, diagnostics and versions of this run.

        After a blank line come the works that it cites, one a line.
        """
        return display.pages().methods_text(self)

    def _repr_html_(self) -> str:
        return display.pages().brief(self)

    def __repr__(self) -> str:
        verdict = {None: "", True: ", converged", False: ", NOT converged"}[self.converged]
        tail = "" if self.complete else ", incomplete"
        return f"Result({self.method}: {self.kind} on {len(self.names):,} nodes{verdict}{tail})"

    # For the library: what kind of result this is

    def need(self, value: Found | None, what: str) -> Found:
        """`value`, or if it is None an error that says `what` this result lacks."""
        if value is None:
            raise UnavailableError(f"This result of method {self.method!r} has no {what}.")
        return value

    def effect_table(self) -> TrainingData:
        """The table, or an error if this result can give no effects."""
        self.need(None if self.relation else self.posterior, "effects, which need a posterior on a table")
        return self.need(self.table, "record of its table, which effects need. Fit the table again")

    def refuse_series(self, what: str) -> None:
        if self.unrolled is not None:
            raise UnavailableError(
                f"A series may have feedback, and {what} needs a graph without. Ask result.unrolled, whose nodes have"
                " names such as 'x (t-1)'."
            )

    def refuse_layers(self) -> None:
        if self.layers:
            raise UnavailableError(
                f"That is a question about one relation, and this result has {len(self.layers):,}. Ask one of them, as"
                f" in result.layer({self.layers[0]!r})."
            )

    def _need_dense(self) -> None:
        if len(self.names) > DENSE_UP_TO:
            raise UnavailableError(
                f"A matrix over {len(self.names):,} nodes is too large (the limit is {DENSE_UP_TO:,})."
                " Use predict(pairs), classes and laws."
            )

    @cached_property
    def typed_table(self) -> TrainingData | None:
        return self.table if self.table and self.table.typed else None

    @cached_property
    def score(self) -> Score | None:
        return registry.from_dict(self.settings.get("score"))

    @cached_property
    def _cleaned_table(self) -> TrainingData | None:
        """Without the cells that the score took for no measurements, if the rows are at hand."""
        if self.table is None or self.table.observations is None or self.score is None:
            return None
        rows = self.score.cleaned(self.table.observations, tails=False)
        return replace(self.table, columns=rows.columns, observations=rows)

    @cached_property
    def posterior(self) -> Draws | None:
        return self.draws if self.kind == "posterior" else None

    @property
    def _search(self) -> Draws | None:
        return self.draws if self.kind == "search" else None

    @cached_property
    def _summarised(self) -> Draws | None:
        """The draws that summaries read: all of a posterior's, or a search's best."""
        if self._search is None:
            return self.draws
        best = int(self._search.scalars["log_score"].argmax())
        return self._search.select(slice(best, best + 1))

    @cached_property
    def classed_draws(self) -> Draws:
        draws = self._summarised
        return self.need(None if draws is None or draws.classes is None else draws, "classes")

    @property
    def stacked(self) -> bool:
        """Whether a relation's edges come from several models, of which the draws are only one's."""
        return "errors" in self.arrays

    @property
    def resampled(self) -> bool:
        """Whether each chain stands for a resampled table."""
        return self.method == "robust" and self.relation is None

    @property
    def bootstrapped(self) -> str | None:
        """The kind of the answers that a bootstrap averaged."""
        return self.details.get("bootstrap_of") if self.kind == "probabilities" else None

    @property
    def is_cpdag(self) -> bool:
        """Whether the summary graph has undirected edges, where a DAG would have to pick directions."""
        return "cpdag" in (self.kind, self.bootstrapped)

    @property
    def sides(self) -> Sides | None:
        return self.relation.sides if self.relation else None

    @property
    def undirected(self) -> bool:
        return self.relation is not None and not self.relation.directed

    # For the library: a series

    @property
    def window(self) -> Window:
        """Of the unrolled result."""
        return self.need(self.table.window if self.table else None, "lags")

    def folded(self) -> "Result":
        """An unrolled series' result over its variables. Any other stays as it is."""
        if self.table is None or (window := self.table.window) is None:
            return self
        draws = self.draws and lagged.folded_draws(window, self.draws)
        arrays = {name: array for name, array in self.arrays.items() if name == "trace"}
        if draws is None:
            arrays["edges"] = lagged.at_any_lag(window, self.edge_matrix)
        table = self.table.of_variables()
        return replace(self, names=table.names, table=table, draws=draws, arrays=arrays, unrolled=self)

    def unfolded(self) -> "Result":
        """What `folded` makes this result of, with all that has since been said of the run."""
        if self.unrolled is None:
            return self
        own = {name: getattr(self.unrolled, name) for name in ("names", "table", "draws", "arrays")}
        return replace(self, unrolled=None, **own)

    def _unrolled_pairs(self, pairs: np.ndarray) -> np.ndarray:
        unrolled = self.need(self.unrolled, "lags")
        return lagged.likeliest_nodes(unrolled.window, unrolled.edge_matrix, unrolled.summary_dag, pairs)

    # For the library: by node position. `pairs` are [count, 2]. Callers share these arrays, and must not change them.

    @cached_property
    def edge_matrix(self) -> np.ndarray:
        self.refuse_layers()
        self._need_dense()
        if "edges" in self.arrays:
            matrix = self.arrays["edges"]
        else:
            matrix = (
                self._all_rates if self._summed_out else summaries.edge_frequencies(self.need(self._summarised, ""))
            )
        if self.relation is None:
            return matrix
        seen = self.relation.dense()
        return np.where(seen == UNKNOWN, matrix, seen).astype(float)

    @cached_property
    def _errors(self) -> np.ndarray:
        """Enumerated and observed entries have none."""
        draws = self.need(self.posterior, "Monte Carlo errors, which need a posterior")
        relation = self.relation
        self._need_dense()
        if self.stacked and relation is not None:
            return np.where(relation.dense() == UNKNOWN, self.arrays["errors"], 0.0)
        if "edges" in self.arrays or (relation is not None and not relation.count(UNKNOWN)):
            return np.zeros((len(self.names),) * 2)
        if relation is None:
            return summaries.standard_errors(draws, summaries.edge_frequencies)
        errors = summaries.standard_errors(draws, lambda part: summaries.expected_rates(part, relation))
        return np.where(relation.dense() == UNKNOWN, errors, 0.0)

    @cached_property
    def ancestor_matrix(self) -> np.ndarray:
        self.refuse_layers()
        self._need_dense()
        if "ancestors" in self.arrays:
            return self.arrays["ancestors"]
        if self.kind in ("dag", "search"):
            return dags.closure(self.edge_matrix > 0.5).astype(float)
        draws = self.need(self.posterior, "ancestor probabilities, which need a DAG or a posterior")
        if self.relation is None:
            return summaries.ancestor_frequencies(draws)
        size = len(self.names)
        count = int(np.clip(2e8 // size**2, 100, 4000)) if self.relation.count(UNKNOWN) else 1
        total = np.zeros((size, size))
        for pairs in self._drawn_pairs(count, 0):
            graph = dags.from_pairs(size, pairs)
            total += dags.closure(graph | graph.T if self.undirected else graph)
        return total / count

    @cached_property
    def same_class_matrix(self) -> np.ndarray:
        self._need_dense()
        return self.arrays["same_class"] if "same_class" in self.arrays else summaries.same_class(self.classed_draws)

    @cached_property
    def _partition(self) -> tuple[np.ndarray, np.ndarray]:
        """Each node's summary class, and the confidence in it."""
        classes, confidence = summaries.partition(self.classed_draws)
        if self.relation and self.sides:  # The rows' classes come first.
            classes = np.unique(classes + len(classes) * self.relation.side, return_inverse=True)[1]
        return classes, confidence

    @cached_property
    def _laws(self) -> pd.DataFrame:
        is_quick = len(self.names) < 5000 and self.settings.get("relations", 1) < 5
        return summaries.laws(self.classed_draws, self.relation, self._partition[0], 1000 if is_quick else 100)

    def probabilities(self, pairs: np.ndarray) -> np.ndarray:
        """Entries of `edge_matrix`, without the matrix where a relation's can be worked out alone."""
        if self.relation is None or not self._summed_out:
            return self.edge_matrix[tuple(pairs.T)]
        values = self.one_relation().lookup(pairs).astype(float)
        if (unknown := values == UNKNOWN).any():
            values[unknown] = self.rates(pairs[unknown])
        return values

    def summary_pairs(self, threshold: float) -> np.ndarray:
        """The summary graph's edges."""
        if positive("threshold", threshold, zero=True) >= 1:
            raise InputError(f"threshold is a probability below 1, not {threshold!r}.")
        if self.relation and not self.is_cpdag and not self.details.get("acyclic"):
            pairs = self._possible_pairs(self.relation)
            return pairs[self.probabilities(pairs) > threshold]
        edges = self.edge_matrix
        if (unrolled := self.unrolled) is not None:
            summary = dags.from_pairs(len(unrolled.names), unrolled.summary_pairs(threshold))
            return np.argwhere(lagged.summary(unrolled.window, unrolled.edge_matrix, summary, edges, threshold))
        if self.kind == "cpdag":
            return np.argwhere(edges)
        if self.is_cpdag:
            return np.argwhere((edges + edges.T > threshold) & (directions.LEAST_ODDS * edges > edges.T))
        if self.relation is None:
            return np.argwhere(self._summary_dag(threshold))
        return np.argwhere(dags.greedy_dag(edges + (self.relation.dense() == PRESENT), edges > threshold))

    def _drawn_pairs(self, count: int, seed: int) -> list[np.ndarray]:
        """The edges of each of `count` graphs drawn from the posterior."""
        draws = self.need(self.posterior, "posterior to draw graphs from")
        rng = np.random.default_rng(seed)
        spots = draws.spots()
        chosen = [spots[i] for i in rng.choice(len(spots), count, replace=count > len(spots))]
        if (relation := self.relation) is None:
            return [np.argwhere(draws.graph(spot)) for spot in chosen]
        pairs = self._possible_pairs(relation)
        present = relation.lookup(pairs) == PRESENT
        rates: Iterable[np.ndarray] = (draws.pair_rates(spot, relation, pairs, rng) for spot in chosen)
        if self.stacked:
            rates = itertools.repeat(self.rates(pairs), count)
        return [pairs[present | (rng.random(len(pairs)) < rate)] for rate in rates]

    # For the library: a relation

    def one_relation(self) -> Relation:
        self.refuse_layers()
        return self.need(self.relation, "relation")

    def parts(self) -> "list[Result]":
        """The result of each of several relations, and of any other evidence this one."""
        return self._of_layers if self.layers else [self]

    @cached_property
    def _of_layers(self) -> "list[Result]":
        assert self.relation is not None
        return [
            replace(
                self,
                relation=self.relation.layer(name),
                arrays={key: own[at] if own.ndim == 3 else own for key, own in self.arrays.items()},
                details={key: own[at] if key == counts.SIZE else own for key, own in self.details.items()},
            )
            for at, name in enumerate(self.layers)
        ]

    def rates(self, pairs: np.ndarray) -> np.ndarray:
        """The expected rates, whether or not the pairs were observed."""
        relation = self.one_relation()
        if self._summarised is None or "edges" in self.arrays:
            return relation.where_possible(self.arrays["edges"][tuple(pairs.T)], pairs)
        if len(pairs) > len(self.names) ** 2 / 8:
            return self._all_rates[tuple(pairs.T)]
        return summaries.expected_rates(self._summarised, relation, pairs)

    def mean_counts(self, pairs: np.ndarray | None = None) -> np.ndarray:
        """Of these pairs, or as a d x d matrix."""
        has_counts = self.relation is not None and self.relation.has_counts
        relation = self.need(self.one_relation() if has_counts else None, "counts, which need a relation that has them")
        if "counts" not in self.arrays:
            return summaries.expected_counts(self.classed_draws, relation, pairs)
        return self.arrays["counts"] if pairs is None else self.arrays["counts"][tuple(pairs.T)]

    @cached_property
    def _tree(self) -> np.ndarray:
        return tree.linkage(self.need(self.relation, "tree of classes, which is for relations"), self._partition[0])

    @cached_property
    def _all_rates(self) -> np.ndarray:
        assert self._summarised is not None and self.relation is not None
        return summaries.expected_rates(self._summarised, self.relation)

    @property
    def _summed_out(self) -> bool:
        """Whether edge probabilities have to be worked out from drawn classes."""
        return "edges" not in self.arrays and self.posterior is not None and self.relation is not None

    def _possible_pairs(self, relation: Relation) -> np.ndarray:
        """Those that are not known to be absent, each once."""
        self.refuse_layers()
        if relation.unlisted == "absent":
            return relation.pairs[relation.values != ABSENT]
        self._need_dense()
        return np.argwhere((relation.dense() != ABSENT) & relation.counted())

    # For the library: a table

    @cached_property
    def summary_dag(self) -> np.ndarray:
        """[d, d] bool. Of a CPDAG it is one member, or failing that an acyclic part."""
        if self.unrolled is not None:  # within one step
            return self.unrolled.summary_dag[: len(self.names), : len(self.names)]
        member = dags.member(self._cpdag(0.5)) if self.is_cpdag else None
        return self._summary_dag(0.5) if member is None else member

    def _summary_dag(self, threshold: float) -> np.ndarray:
        edges = self.edge_matrix
        if (turned := self.arrays.get("turned")) is not None:
            edges = np.where(turned | turned.T, edges.T, edges)
        return dags.summary_dag(edges, threshold)

    @cached_property
    def confounded_matrix(self) -> np.ndarray | None:
        if self.marks is not None:
            return (self.marks == pags.HIDDEN).astype(float)
        return None if self.relation or self.posterior is None else summaries.confounded_frequencies(self.posterior)

    @cached_property
    def hidden_summary(self) -> hidden_causes.HiddenSummary:
        if self.posterior is None or self.posterior.children is None:
            return hidden_causes.HiddenSummary(np.zeros((0, len(self.names)), bool), np.zeros(0))
        return hidden_causes.summarised(self.posterior, self.need(self.confounded_matrix, ""))

    @cached_property
    def hidden_names(self) -> list[str]:
        """For those of the summary. None is a column's."""
        names = (f"hidden {number}" for number in itertools.count(1))
        return list(
            itertools.islice((name for name in names if name not in self.names), len(self.hidden_summary.children))
        )

    @cached_property
    def covering_dag(self) -> np.ndarray:
        """`summary_dag`, with edges in place of the hidden causes."""
        children = self.hidden_summary.children
        return dags.covering(self.summary_dag, children.T @ children)

    def _cpdag(self, threshold: float) -> np.ndarray:
        summary = dags.from_pairs(len(self.names), self.summary_pairs(threshold))
        return (
            summary
            if self.is_cpdag
            else dags.to_cpdag(summary, self.arrays.get("settled"), self.hidden_summary.children)
        )

    @cached_property
    def marks(self) -> np.ndarray | None:
        """[d, d] of a partial ancestral graph."""
        return pags.matrix(self.names, self.details[pags.KEY]) if pags.KEY in self.details else None

    def linked(self, pairs: np.ndarray) -> np.ndarray:
        """The probability of an edge in either direction. In a series that holds within one step."""
        if self.unrolled is not None:
            either_way = self.unrolled.linked(pairs) * self.summary_dag[tuple(pairs.T)]
            return np.maximum(self.edge_matrix[tuple(pairs.T)], either_way)
        return np.minimum(self.edge_matrix[tuple(pairs.T)] + self.edge_matrix.T[tuple(pairs.T)], 1)

    @property
    def experience(self) -> float:
        """The share of the draws whose order comes from experience with real tables."""
        return self.details.get(directions.EXPERIENCE, 0.0) if self.posterior else 0.0

    def rests_on(self, pairs: np.ndarray) -> np.ndarray:
        """For all the edges of the summary graph."""
        if (unrolled := self.unrolled) is not None:
            reasons = np.full((len(unrolled.names),) * 2, directions.TIME, object)
            summary = unrolled.summary_pairs(0.5)
            reasons[tuple(summary.T)] = unrolled.rests_on(summary)
            has_lag = lagged.from_the_past(unrolled.window, unrolled.edge_matrix)[tuple(pairs.T)] > 0.5
            reasons[len(self.names) :] = directions.TIME
            return np.where(has_lag, directions.TIME, reasons[tuple(self._unrolled_pairs(pairs).T)]).astype(str)
        return directions.rests_on(
            pairs,
            self.edge_matrix,
            self.arrays,
            self.hidden_summary.children,
            is_cpdag=self.is_cpdag,
            experience=self.experience,
        )

    def associations(self, pairs: np.ndarray) -> dict[str, np.ndarray]:
        """Each edge's "sign" and "strength", where the method has them.

        The sign is 0 where there is no up or down: at a nominal end, and for an edge that is mostly curve or product.
        """
        if self.unrolled is not None:
            return self.unrolled.associations(self._unrolled_pairs(pairs))
        if self.table is None or "associations" not in self.arrays:
            return {}
        found = self.arrays["associations"][tuple(pairs.T)]
        unsigned = np.array([column.type == NOMINAL for column in self.table.columns])[pairs].any(axis=1)
        if (bent := self.arrays.get("bent")) is not None:
            unsigned |= (bent | bent.T)[tuple(pairs.T)]
        return {"sign": np.where(unsigned, 0, np.sign(np.nan_to_num(found))).astype(int), "strength": np.abs(found)}

    def dag_posterior(self, what: str) -> DagPosterior:
        """`what` needs it."""
        self.refuse_series(what)
        usable = self.relation is None and self.kind in ("posterior", "search", "dag")
        self.need(usable or None, f"{what}, which needs a DAG or a posterior on a table")
        return self._dag_posterior

    @cached_property
    def _dag_posterior(self) -> DagPosterior:
        if self.posterior is None or self.posterior.graphs is None:
            graphs = DagEnsemble.of(len(self.names), [self.summary_dag], np.zeros(1, int))
        else:
            graphs = self.posterior.ensemble()
        nothing = np.zeros_like(self.summary_dag)
        is_believed = self.posterior is not None and self.score is None  # Outside draws are not ours to doubt.
        return DagPosterior(
            names=self.names,
            batch=self.table.batch if self.table else None,
            between=np.isin(np.arange(len(self.names)), self.table.between if self.table else ()),
            score=self.score,
            graphs=graphs,
            edges=self.edge_matrix,
            dag=self.summary_dag,
            settled=self.arrays.get("settled", nothing) | self.arrays.get("formed", nothing) | is_believed,
            known=self.arrays.get("known", nothing),
            tiers=_tier_numbers(self.names, self.settings.get("tiers")),
            from_experience=self.experience > 0,
            hidden=self._hidden_draws(),
        )

    def _hidden_draws(self) -> HiddenDraws | None:
        draws = self.posterior
        if draws is None or draws.children is None or draws.covariances is None or not draws.children.size:
            return None
        shares = draws.children.any(axis=2).mean(axis=(0, 1))
        return HiddenDraws(shares, np.concatenate(draws.covariances), cache(partial(draws.ensemble, draws.children)))

    def surely_before(self, cause: int) -> np.ndarray:
        """[d] bool: by the user's knowledge, or by a path that this table directs. A given graph is believed."""
        if self.table is None:
            return np.ones(len(self.names), bool)
        pairs = np.argwhere(self.summary_dag)
        identified = dags.from_pairs(
            len(self.names), pairs[~np.isin(self.rests_on(pairs), directions.NOT_FROM_THIS_TABLE)]
        )
        put_first = dags.closure(identified)[:, cause] & (self.ancestor_matrix[cause] <= TOLERANCE)
        return self._dag_posterior.precedes[:, cause] | (put_first & ~self._dag_posterior.earlier[cause])

    def _adjustment_sets(self, cause: int, outcome: int, adjust_for: Any, what: str) -> list[AdjustmentSet]:
        return Adjustment(self.dag_posterior(what), cause, outcome, self.surely_before(cause)).sets(adjust_for)

    # For the library: between positions and names

    @cached_property
    def labels(self) -> np.ndarray:
        """[d] what a node is called as one end of a pair, where a bipartite relation's sides cannot be confused."""
        return np.array((*self.sides.rows, *self.sides.columns) if self.sides else self.names, object)

    def digraph(self, pairs: np.ndarray, marks: dict[str, np.ndarray]) -> nx.DiGraph:
        """A graph over every node's name, with each of `marks` as an attribute of its edges.

        An undirected edge gets both of its arcs, marked as not `directed`.
        """
        if self.undirected:
            pairs = np.concatenate([pairs, pairs[:, ::-1]])
            marks = {key: np.tile(values, 2) for key, values in marks.items()} | {
                "directed": np.zeros(len(pairs), bool)
            }
        columns = {key: values.tolist() for key, values in marks.items()}
        graph = nx.DiGraph()
        graph.add_nodes_from(self.names)
        graph.add_edges_from(
            (self.names[i], self.names[j], {key: values[at] for key, values in columns.items()})
            for at, (i, j) in enumerate(pairs.tolist())
        )
        return graph

    def _locate(self, pairs: Any) -> np.ndarray:
        return locate_pairs(self.names, pairs, "pairs", self.sides)

    def _pair_list(self, pairs: np.ndarray, **columns: np.ndarray) -> pd.DataFrame:
        source, target = self.labels[pairs.T]
        return pd.DataFrame({"source": source, "target": target, **columns}).infer_objects()

    def _index(self, title: str) -> pd.Index:
        return pd.Index(self.names, name=title)

    def _frame(self, matrix: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(matrix, self._index("source"), self._index("target"), copy=True)

    def _ends(self) -> tuple[pd.Index, pd.Index, int]:
        """The possible sources, the possible targets, and the position of the first target."""
        sources, targets = (self.sides.rows, self.sides.columns) if self.sides else (self.names, self.names)
        return pd.Index(sources, name="source"), pd.Index(targets, name="target"), len(self.names) - len(targets)

    def _pair_frame(self, matrix: np.ndarray) -> pd.DataFrame:
        sources, targets, first = self._ends()
        return pd.DataFrame(matrix[: len(sources), first:], sources, targets, copy=True)

    def pair_series(self, pairs: np.ndarray, values: np.ndarray, title: str) -> pd.Series:
        sources, targets, first = self._ends()
        index = pd.MultiIndex([sources, targets], (pairs - (0, first)).T, names=["source", "target"])
        return pd.Series(values, index, name=title)


def _tier_numbers(names: tuple[Name, ...], tiers: Any) -> np.ndarray:
    """Settings hold what had no form in JSON as its repr, and a method of the user's own may mean anything."""
    listed = [tier for tier in tiers if isinstance(tier, list)] if isinstance(tiers, list) else []
    numbers = {name: at for at, tier in enumerate(listed) for name in tier if isinstance(name, str | int)}
    return np.array([numbers.get(name, numbers.get(str(name), np.nan)) for name in names])
