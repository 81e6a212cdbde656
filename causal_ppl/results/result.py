"""The one result type: the questions that a user may ask, answered under the nodes' names."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
import xarray as xr

from causal_ppl.causal import answers
from causal_ppl.causal.directions import PRIOR
from causal_ppl.causal.effects import analysis
from causal_ppl.causal.effects.question import Question
from causal_ppl.causal.sensitivity import Sensitivity
from causal_ppl.checks.finding import Finding
from causal_ppl.data.names import Name
from causal_ppl.errors import InputError, UnavailableError, whole
from causal_ppl.results import display, estimates, links, prediction, reunion
from causal_ppl.results.diagnostics import arviz
from causal_ppl.results.posterior import posterior_group
from causal_ppl.results.record import Record
from causal_ppl.results.storage import reader, writer
from causal_ppl.results.view import View, view


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(Record):
    """What a method found. Every matrix has causes in rows.

    `kind` is "posterior" (draws), "search" (each chain's best pair of graph and classes), "dag", "cpdag" or
    "probabilities". Asking for what the method cannot know raises `UnavailableError`.
    """

    @classmethod
    def from_graph(cls, graph: Any, *, kind: str = "dag") -> "Result":
        """How an outside method answers: a networkx graph, DataFrame or array, as "dag", "cpdag" or "probabilities"."""
        names, edges = estimates.from_outside(graph, kind)
        return cls(names=names, kind=kind, _arrays={"edges": edges})

    # Edges

    @property
    def edges(self) -> pd.DataFrame:
        """The probability of each edge. An observed entry keeps its value; a CPDAG's undirected edge is 0.5 each way.

        It is symmetric for an undirected relation, and has the rows and the columns of a bipartite one.
        """
        return self._pair_frame(self._view.edges)

    @property
    def errors(self) -> pd.DataFrame:
        """The Monte Carlo standard error of each entry of `edges`: how far another seed is likely to move it."""
        return self._pair_frame(self._view.errors)

    def predict(self, pairs: Any) -> pd.Series:
        """The entries of `edges` for (source, target) pairs, without building the matrix."""
        found = self._view.locate(pairs)
        return self._series(found, self._view.probabilities(found), "probability")

    def expected(self, pairs: Any) -> pd.Series:
        """For a relation, the model's rate for (source, target) pairs, whether or not they were observed."""
        self._view.need(self._relation, "expected rates, which are for relations")
        found = self._view.locate(pairs)
        return self._series(found, self._view.rates(found), "expected")

    def missing_links(self, count: int = 20, *, among: str | None = None) -> pd.DataFrame:
        """A relation's likeliest edges that were not observed, best first: source, target and probability.

        among: the "unknown" pairs, or those recorded as "absent", which is the default only if none is unknown.
            For an absent pair the probability is its `expected` rate, and not the chance that the record is wrong.
        """
        pairs, rates = links.missing_links(self._view, whole("count", count), among)
        source, target = self._view.labels[pairs.T]
        return pd.DataFrame({"source": source, "target": target, "probability": rates}).infer_objects()

    @property
    def ancestors(self) -> pd.DataFrame:
        """The probability that a directed path leads from the row's node to the column's."""
        return self._frame(self._view.ancestors)

    @property
    def weights(self) -> pd.DataFrame:
        """The linear weights that the method fitted."""
        return self._frame(self._view.need(self._arrays.get("weights"), "weights"))

    def graph(self, threshold: float = 0.5) -> nx.DiGraph:
        """The summary graph, with every node, and each edge's `probability`.

        For a relation each direction is judged alone. For a table a pair is kept when `linked`, its two directions
        together, passes the threshold, in the likelier direction that leaves the graph acyclic; that one `rests_on`
        "intervention", "knowledge", "independence", "form" or "prior", and in the last case `identified` is False.
        A CPDAG or an undirected relation has both arcs of an undirected edge, with `directed` False.
        A Bayesian method gives a table's edges a `strength` from 0 to 1, like a partial correlation, and a `sign`.
        An edge from `fci` has its `mark`.
        """
        pairs = self._view.summary_pairs(threshold)
        marks: dict[str, np.ndarray] = {"probability": self._view.probabilities(pairs)}
        if self._relation is None:
            reasons = self._view.rests_on(pairs)
            identified = reasons != PRIOR
            marks |= {"identified": identified, "directed": identified | (not self._view.is_class), "rests_on": reasons}
            marks |= {"linked": self._view.linked(pairs)} | self._view.associations(pairs)
            if self._view.marks is not None:
                marks["mark"] = self._view.marks[tuple(pairs.T)]
        return self._view.digraph(pairs, marks)

    def graphs(self, count: int, *, seed: int = 0) -> list[nx.DiGraph]:
        """Graphs drawn from the posterior."""
        drawn = self._view.drawn_pairs(whole("count", count), whole("seed", seed, 0))
        return [self._view.digraph(pairs, {}) for pairs in drawn]

    def dag(self) -> nx.DiGraph:
        """A table's summary graph as one DAG, for programs that need one. A direction that is open is only a pick."""
        if self._relation is not None:
            raise UnavailableError("A relation may have cycles, so it has no DAG. Use graph().")
        return self._view.digraph(np.argwhere(self._view.dag), {})

    def cpdag(self, threshold: float = 0.5) -> pd.DataFrame:
        """The summary graph's equivalence class, in 0 and 1. An undirected edge has both entries."""
        if self._relation is not None:
            raise UnavailableError("A relation's edges are observed with their directions, so it has no CPDAG.")
        return self._frame(self._view.cpdag(threshold).astype(int))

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
        seed: int = 0,
    ) -> np.ndarray:
        """Posterior draws of the change in `outcome`'s mean when `cause` is changed, in the data's units.

        change: two values of the cause, (before, after), as they were recorded. By default a number is raised by 1.
        level: a level of the outcome, for the change in its probability. An outcome that is not a number needs one.
        where: a pandas query, such as "age > 60", for the effect among the rows that it picks.
        through: a mediator, for the part of the effect that runs through it.
        ratio: "risk" or "odds", for the ratio of the level's probabilities or odds in place of their difference.

        A logged outcome, and a rise of 1 in a logged cause, are in natural logs. A column that never varies gives NaN.
        """
        self._view.need(None if self._relation else self._view.posterior, "effects, which need a posterior on a table")
        asked = {"change": change, "level": level, "where": where, "through": through, "ratio": ratio, "seed": seed}
        return analysis.effect(self._view, Question.of(self.names, self._view.typed_columns, cause, outcome, **asked))

    def log_predictive(self, new_evidence: Any) -> float:
        """The mean log predictive density of held-out rows: a DataFrame, or a `Table` if any were intervened on.

        Higher is better. It is in the units in which the rows were recorded, so it compares priors, scores,
        transforms and methods that were fitted to the same rows, with the same columns taken as continuous.

        For a relation, give a `Relation`, a matrix or (source, target, value) rows. The mean is then over the pairs
        that are known there and were unknown to the fit.
        """
        if self._relation is not None:
            return links.log_predictive(self._view, new_evidence)
        return prediction.log_predictive(self._view, new_evidence)

    @property
    def types(self) -> pd.Series:
        """The type that each column of the table was taken to have."""
        columns = self._view.need(self._columns, "column types")
        return pd.Series([column.type for column in columns], self._index("node"), name="type")

    # Advice

    def adjustment(self, cause: Name, outcome: Name, *, adjust_for: Iterable[Name] | None = None) -> pd.DataFrame:
        """Sets of columns to `adjust_for`, with the `probability` that each is valid, and that it is `efficient`.

        The first is the most efficient of those within 0.1 of the highest probability. There is no row if the outcome
        is a direct cause of the cause in every graph. Give `adjust_for` to have a set of your own judged instead.

        Of a table's columns, a set holds only those that your knowledge or the data put before the cause.

        `given_effect` is the probability of being valid if there is an effect at all. Every set includes the table's
        batch. The regression must leave out rows with interventions, and allow for any curves.
        """
        return answers.adjustment(self._view, cause, outcome, adjust_for)

    def sensitivity(self, cause: Name, outcome: Name, *, adjust_for: Iterable[Name] | None = None) -> Sensitivity:
        """How strong a hidden common cause would have to be to undo a linear effect on a continuous outcome.

        It probes a least-squares regression on the cause and on `adjust_for`, by default the first `adjustment` set.
        """
        return answers.sensitivity(self._view, cause, outcome, adjust_for)

    def suggest(self, count: int = 10, *, effect: tuple[Name, Name] | None = None, among: Any = None) -> pd.DataFrame:
        """What to try next: a relation's unknown pairs (`source`, `target`), or a table's variables to set (`target`).

        A row's `gain` is the expected fall in the summed squared error of `edges`, given the rows above it.

        effect: (cause, outcome). The gain is then the share of the graph's doubt about that effect which is removed.
        among: the only pairs, or variables, that may be suggested.
        """
        return answers.suggestions(self._view, whole("count", count), effect, among)

    # Classes

    @property
    def classes(self) -> pd.Series:
        """Each node's class in the summary partition, 0 the earliest."""
        return pd.Series(self._view.partition[0], self._index("node"), name="class", copy=True)

    @property
    def confidence(self) -> pd.Series:
        """The share of draws that put each node in its summary class."""
        self._view.need(self._view.posterior, "confidence in its classes, which needs a posterior")
        return pd.Series(self._view.partition[1], self._index("node"), name="confidence", copy=True)

    @property
    def same_class(self) -> pd.DataFrame:
        """The probability that two nodes share a class."""
        return self._frame(self._view.same_class).rename_axis(index="node", columns=None)

    @property
    def laws(self) -> pd.DataFrame:
        """A row for each pair of summary classes: its edge `rate`, a 95% interval, and how many `pairs` it has."""
        return self._view.laws.copy()

    # The run

    @property
    def log_score(self) -> float:
        """A search's best natural-log score."""
        best = self._view.need(self._view.search, "best score, which only a search has")
        return float(best.scalars["log_score"].max())

    @property
    def trace(self) -> np.ndarray:
        """A search's natural-log score at each step, as chains x iterations."""
        return self._view.need(self._arrays.get("trace"), "score trace").copy()

    @property
    def converged(self) -> bool | None:
        """Whether the chains agree. None where the method is not a sampler."""
        return None if self._diagnosis is None else self._diagnosis.converged and self.complete

    @property
    def diagnostics(self) -> pd.DataFrame:
        """R-hat, bulk ESS and a status for each label-free quantity."""
        rows = self._view.need(self._diagnosis, "diagnostics, since it is not a sampler").quantities
        table = pd.DataFrame.from_dict(rows, orient="index", columns=["r_hat", "ess", "status"])
        return table.astype({"r_hat": float, "ess": float})

    @property
    def checks(self) -> pd.DataFrame:
        """Where a table breaks the model's assumptions: check, columns, finding and remedy. It may be empty."""
        found = self._view.need(self._checks, "model checks, which `fit` runs on a table")
        return pd.DataFrame(list(found), columns=list(Finding._fields)).drop(columns=["seen", "where"])

    def chain(self, number: int) -> "Result":
        """One chain alone: its draws, or for a search its best pair."""
        draws = self._view.need(None if "edges" in self._arrays else self._draws, "chains")
        if whole("number", number, 0) >= draws.shape[0]:
            raise InputError(f"There are {draws.shape[0]} chains, numbered from 0, and no chain {number}.")
        one = slice(number, number + 1)
        arrays = {name: array[one] if name == "trace" else array for name, array in self._arrays.items()}
        return replace(self, _draws=draws.select(one), _arrays=arrays, _effects={})

    def to_arviz(self, *, pairs: Any = None) -> Any:
        """The label-free draws, as the installed ArviZ takes them. `pairs` adds their edge and same-class draws."""
        found = None if pairs is None else self._view.locate(pairs)
        tree = xr.DataTree.from_dict({"posterior": posterior_group(self._view, found)})
        return arviz().InferenceData.from_datatree(tree) if arviz().__version__.startswith("0.") else tree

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
    ) -> None:
        """Write one self-contained HTML page: what was found, whether to trust it, and the plots.

        effects: (cause, outcome) pairs. The page then opens with those effects in words.
        where, through: as in `effect`, for each of them.
        """
        display.pages().write(self, path, effects, where, through)

    def _repr_html_(self) -> str:
        return display.pages().brief(self)

    def __repr__(self) -> str:
        verdict = {None: "", True: ", converged", False: ", NOT converged"}[self.converged]
        tail = "" if self.complete else ", incomplete"
        return f"Result({self.method}: {self.kind} on {len(self.names):,} nodes{verdict}{tail})"

    # Internals

    @property
    def _view(self) -> View:
        return view(self)

    def _index(self, title: str) -> pd.Index:
        return pd.Index(self.names, name=title)

    def _frame(self, matrix: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(matrix, self._index("source"), self._index("target"), copy=True)

    def _ends(self) -> tuple[pd.Index, pd.Index, int]:
        """The possible sources, the possible targets, and the position of the first target."""
        sides = self._view.sides
        sources, targets = (sides.rows, sides.columns) if sides else (self.names, self.names)
        return pd.Index(sources, name="source"), pd.Index(targets, name="target"), len(self.names) - len(targets)

    def _pair_frame(self, matrix: np.ndarray) -> pd.DataFrame:
        sources, targets, first = self._ends()
        return pd.DataFrame(matrix[: len(sources), first:], sources, targets, copy=True)

    def _series(self, pairs: np.ndarray, values: np.ndarray, title: str) -> pd.Series:
        sources, targets, first = self._ends()
        index = pd.MultiIndex([sources, targets], (pairs - (0, first)).T, names=["source", "target"])
        return pd.Series(values, index, name=title)


def load(path: str | Path, *, data: Any = None) -> Result:
    """Open a result that `Result.save` or the command wrote.

    data: the DataFrame or `Table` that was fitted, for new questions that need its rows. Any other is refused.
    """
    record = reader.read(path)
    return Result(**vars(record if data is None else reunion.with_rows(record, data)))
