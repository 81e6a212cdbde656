"""The one result type."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from causal_ppl.errors import InputError, UnavailableError, positive, whole
from causal_ppl.evidence.names import Name, locate, locate_pairs
from causal_ppl.evidence.relation import UNKNOWN, Relation
from causal_ppl.model.scores import Moments
from causal_ppl.results import effects, graphs, summaries
from causal_ppl.results.diagnostics import Diagnosis, arviz
from causal_ppl.results.draws import Draws

DENSE_UP_TO = 10_000  # nodes, for anything that is a d x d matrix


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result:
    """What a method found. Every matrix has causes in rows.

    `kind` is "posterior" (draws), "search" (each chain's best pair of graph and classes), "dag", "cpdag" or
    "probabilities". Asking for what the method cannot know raises `UnavailableError`.
    """

    names: tuple[Name, ...]
    kind: str
    method: str = "custom"
    settings: dict[str, Any] = field(default_factory=dict)
    seconds: float = 0.0
    notices: tuple[str, ...] = ()
    complete: bool = True  # False when Ctrl-C or max_seconds cut the run short
    details: dict[str, Any] = field(default_factory=dict)  # what is particular to the method, as plain JSON values

    _relation: Relation | None = None
    _moments: Moments | None = None
    _draws: Draws | None = None
    _diagnosis: Diagnosis | None = None
    # Known outright, not read from draws: edges, same_class, ancestors, weights, trace, and settled (the
    # directions that interventions and knowledge fix). For a relation, edges holds the model's own rates.
    _arrays: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def from_graph(cls, graph: Any, *, kind: str = "dag") -> "Result":
        """How an outside method answers: a networkx graph, DataFrame or array, as "dag", "cpdag" or "probabilities"."""
        from causal_ppl.results.build import from_outside

        return from_outside(graph, kind)

    # Edges

    @property
    def edges(self) -> pd.DataFrame:
        """The probability of each edge. An observed entry keeps its value; an undirected edge is 0.5 each way."""
        return self._frame(self._edges)

    def predict(self, pairs: Any) -> pd.Series:
        """The entries of `edges` for (source, target) pairs, without building the matrix."""
        found = locate_pairs(self.names, pairs, "pairs")
        return self._series(found, self._probabilities(found), "probability")

    def expected(self, pairs: Any) -> pd.Series:
        """For a relation, the model's rate for (source, target) pairs, whether or not they were observed."""
        self._need(self._relation, "expected rates, which are for relations")
        found = locate_pairs(self.names, pairs, "pairs")
        return self._series(found, self._rates(found), "expected")

    @property
    def ancestors(self) -> pd.DataFrame:
        """The probability that a directed path leads from the row's node to the column's."""
        return self._frame(self._ancestors)

    @property
    def weights(self) -> pd.DataFrame:
        """The linear weights that the method fitted."""
        return self._frame(self._need(self._arrays.get("weights"), "weights"))

    def graph(self, threshold: float = 0.5) -> nx.DiGraph:
        """The summary graph, with every node, and each edge's `probability`.

        For a relation each direction is judged alone. For a table a pair is kept when its two directions together
        pass the threshold, in the likelier direction that leaves the graph acyclic; `identified` is False where the
        data cannot settle that direction. A CPDAG has both arcs of an undirected edge, with `directed` False.
        """
        pairs = self._summary_pairs(threshold)
        marks: dict[str, np.ndarray] = {"probability": self._probabilities(pairs)}
        if self._relation is None:
            one_way = ~self._cpdag(threshold)[pairs[:, 1], pairs[:, 0]]
            marks |= {"identified": one_way, "directed": one_way | (self.kind != "cpdag")}
        return self._digraph(pairs, marks)

    def graphs(self, count: int, *, seed: int = 0) -> list[nx.DiGraph]:
        """Graphs drawn from the posterior."""
        return [self._digraph(pairs, {}) for pairs in self._drawn_pairs(whole("count", count), whole("seed", seed, 0))]

    def cpdag(self, threshold: float = 0.5) -> pd.DataFrame:
        """The summary graph's equivalence class, in 0 and 1. An undirected edge has both entries."""
        if self._relation is not None:
            raise UnavailableError("A relation's edges are observed with their directions, so it has no CPDAG.")
        return self._frame(self._cpdag(threshold).astype(int))

    def effect(self, cause: Name, outcome: Name, *, seed: int = 0) -> np.ndarray:
        """Posterior draws of the change in `outcome` when `cause` is raised by 1, in the data's units."""
        what = "effects, which need a posterior on continuous columns"
        draws, moments = self._need(self._posterior, what), self._need(self._moments, what)
        first, second = locate(self.names, [cause, outcome], "effect")
        if first == second:
            raise InputError(f"An effect needs two different nodes, and both are {cause!r}.")
        return effects.total_effects(draws, moments, first, second, whole("seed", seed, 0))

    # Classes

    @property
    def classes(self) -> pd.Series:
        """Each node's class in the summary partition, 0 the earliest."""
        return pd.Series(self._partition[0], self._index("node"), name="class", copy=True)

    @property
    def confidence(self) -> pd.Series:
        """The share of draws that put each node in its summary class."""
        self._need(self._posterior, "confidence in its classes, which needs a posterior")
        return pd.Series(self._partition[1], self._index("node"), name="confidence", copy=True)

    @property
    def same_class(self) -> pd.DataFrame:
        """The probability that two nodes share a class."""
        return self._frame(self._same_class).rename_axis(index="node", columns=None)

    @property
    def laws(self) -> pd.DataFrame:
        """A row for each pair of summary classes: its edge `rate`, a 95% interval, and how many `pairs` it has."""
        return self._laws.copy()

    # The run

    @property
    def log_score(self) -> float:
        """A search's best natural-log score."""
        return float(self._need(self._search, "best score, which only a search has").scalars["log_score"].max())

    @property
    def trace(self) -> np.ndarray:
        """A search's natural-log score at each step, as chains x iterations."""
        return self._need(self._arrays.get("trace"), "score trace").copy()

    @property
    def converged(self) -> bool | None:
        """Whether the chains agree. None where the method is not a sampler."""
        return None if self._diagnosis is None else self._diagnosis.converged and self.complete

    @property
    def diagnostics(self) -> pd.DataFrame:
        """R-hat, bulk ESS and a status for each label-free quantity."""
        rows = self._need(self._diagnosis, "diagnostics, since it is not a sampler").quantities
        table = pd.DataFrame.from_dict(rows, orient="index", columns=["r_hat", "ess", "status"])
        return table.astype({"r_hat": float, "ess": float})

    def chain(self, number: int) -> "Result":
        """One chain alone: its draws, or for a search its best pair."""
        draws = self._need(None if "edges" in self._arrays else self._draws, "chains")
        if whole("number", number, 0) >= draws.shape[0]:
            raise InputError(f"There are {draws.shape[0]} chains, numbered from 0, and no chain {number}.")
        one = slice(number, number + 1)
        arrays = {name: array[one] if name == "trace" else array for name, array in self._arrays.items()}
        return replace(self, _draws=draws.select(one), _arrays=arrays)

    def to_arviz(self, *, pairs: Any = None) -> Any:
        """The label-free draws, as the installed ArviZ takes them. `pairs` adds their edge and same-class draws."""
        from causal_ppl.results.storage import posterior_tree

        draws = self._need(self._posterior, "posterior draws")
        tree = posterior_tree(self, draws, None if pairs is None else locate_pairs(self.names, pairs, "pairs"))
        return arviz().InferenceData.from_datatree(tree) if arviz().__version__.startswith("0.") else tree

    def save(self, path: str | Path) -> None:
        """Write the whole result as netCDF, for `causal_ppl.load` and for ArviZ."""
        from causal_ppl.results.storage import save

        save(self, path)

    def report(self, path: str | Path) -> None:
        """Write one self-contained HTML page: what was found, whether to trust it, and the plots."""
        from causal_ppl.report.page import write

        write(self, path)

    def _repr_html_(self) -> str:
        from causal_ppl.report.page import brief

        return brief(self)

    def __repr__(self) -> str:
        verdict = {None: "", True: ", converged", False: ", NOT converged"}[self.converged]
        tail = "" if self.complete else ", incomplete"
        return f"Result({self.method}: {self.kind} on {len(self.names):,} nodes{verdict}{tail})"

    # Internals

    def _need(self, value: Any, what: str) -> Any:
        if value is None:
            raise UnavailableError(f"This result of method {self.method!r} has no {what}.")
        return value

    def _need_dense(self) -> None:
        if len(self.names) > DENSE_UP_TO:
            raise UnavailableError(
                f"A matrix over {len(self.names):,} nodes is too large (the limit is {DENSE_UP_TO:,})."
                " Use predict(pairs), classes and laws."
            )

    def _index(self, title: str) -> pd.Index:
        return pd.Index(self.names, name=title)

    def _frame(self, matrix: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(matrix, self._index("source"), self._index("target"), copy=True)

    def _series(self, pairs: np.ndarray, values: np.ndarray, title: str) -> pd.Series:
        index = pd.MultiIndex([self._index("source"), self._index("target")], pairs.T, names=["source", "target"])
        return pd.Series(values, index, name=title)

    def _digraph(self, pairs: np.ndarray, marks: dict[str, np.ndarray]) -> nx.DiGraph:
        graph, columns = nx.DiGraph(), {key: values.tolist() for key, values in marks.items()}
        graph.add_nodes_from(self.names)
        graph.add_edges_from(
            (self.names[i], self.names[j], {key: values[at] for key, values in columns.items()})
            for at, (i, j) in enumerate(pairs.tolist())
        )
        return graph

    @property
    def _posterior(self) -> Draws | None:
        return self._draws if self.kind == "posterior" else None

    @property
    def _search(self) -> Draws | None:
        return self._draws if self.kind == "search" else None

    @property
    def _summarised(self) -> Draws | None:
        """The draws that summaries read: all of a posterior's, or a search's best."""
        if self._search is None:
            return self._draws
        best = int(self._search.scalars["log_score"].argmax())
        return self._search.select(slice(best, best + 1))

    @property
    def _classed(self) -> Draws:
        draws = self._summarised
        return self._need(None if draws is None or draws.classes is None else draws, "classes")

    @cached_property
    def _partition(self) -> tuple[np.ndarray, np.ndarray]:
        return summaries.partition(self._classed)

    @cached_property
    def _laws(self) -> pd.DataFrame:
        return summaries.laws(self._classed, self._relation, self._partition[0])

    @cached_property
    def _same_class(self) -> np.ndarray:
        self._need_dense()
        return self._arrays["same_class"] if "same_class" in self._arrays else summaries.same_class(self._classed)

    def _rates(self, pairs: np.ndarray) -> np.ndarray:
        if self._summarised is None or "edges" in self._arrays:
            return self._arrays["edges"][tuple(pairs.T)]
        assert self._relation is not None
        many = len(pairs) > len(self.names) ** 2 / 4
        rates = (
            self._all_rates[tuple(pairs.T)]
            if many
            else summaries.expected_rates(self._summarised, self._relation, pairs)
        )
        return np.where(pairs[:, 0] == pairs[:, 1], 0.0, rates)

    @cached_property
    def _all_rates(self) -> np.ndarray:
        assert self._summarised is not None and self._relation is not None
        return summaries.expected_rates(self._summarised, self._relation)

    @property
    def _summed_out(self) -> bool:
        """Whether edge probabilities have to be worked out from drawn classes."""
        return "edges" not in self._arrays and self._posterior is not None and self._relation is not None

    @cached_property
    def _edges(self) -> np.ndarray:
        self._need_dense()
        if "edges" in self._arrays:
            matrix = self._arrays["edges"]
        else:
            matrix = (
                self._all_rates if self._summed_out else summaries.edge_frequencies(self._need(self._summarised, ""))
            )
        if self._relation is None:
            return matrix
        seen = self._relation.dense()
        return np.where(seen == UNKNOWN, matrix, seen).astype(float)

    def _probabilities(self, pairs: np.ndarray) -> np.ndarray:
        if self._relation is None or not self._summed_out:
            return self._edges[tuple(pairs.T)]
        values = self._relation.lookup(pairs).astype(float)
        if (unknown := values == UNKNOWN).any():
            values[unknown] = self._rates(pairs[unknown])
        return values

    def _possible_pairs(self) -> np.ndarray:
        """A relation's pairs that are not known to be absent."""
        assert self._relation is not None
        if self._relation.unlisted == "absent":
            return self._relation.pairs[self._relation.values != 0]
        self._need_dense()
        return np.argwhere(self._relation.dense())

    def _summary_pairs(self, threshold: float) -> np.ndarray:
        if positive("threshold", threshold, zero=True) >= 1:
            raise InputError(f"threshold is a probability below 1, not {threshold!r}.")
        if self.kind == "cpdag":
            return np.argwhere(self._edges)
        if self._relation is None:
            return np.argwhere(graphs.summary_dag(self._edges, threshold))
        if self.details.get("acyclic"):
            return np.argwhere(graphs.greedy_dag(self._edges + (self._relation.dense() == 1), self._edges > threshold))
        pairs = self._possible_pairs()
        return pairs[self._probabilities(pairs) > threshold]

    def _cpdag(self, threshold: float) -> np.ndarray:
        summary = np.zeros((len(self.names),) * 2, bool)
        summary[tuple(self._summary_pairs(threshold).T)] = True
        return summary if self.kind == "cpdag" else graphs.to_cpdag(summary, self._arrays.get("settled"))

    def _drawn_pairs(self, count: int, seed: int) -> list[np.ndarray]:
        draws, rng = self._need(self._posterior, "posterior to draw graphs from"), np.random.default_rng(seed)
        spots = draws.spots()
        chosen = [spots[i] for i in rng.choice(len(spots), count, replace=count > len(spots))]
        if self._relation is None:
            return [np.argwhere(draws.graph(spot)) for spot in chosen]
        pairs = self._possible_pairs()
        present = self._relation.lookup(pairs) == 1
        rates = (draws.rates(spot, self._relation, rng)[tuple(draws.classes[spot][pairs.T])] for spot in chosen)
        return [pairs[present | (rng.random(len(pairs)) < rate)] for rate in rates]

    @cached_property
    def _ancestors(self) -> np.ndarray:
        self._need_dense()
        if "ancestors" in self._arrays:
            return self._arrays["ancestors"]
        if self.kind in ("dag", "search"):
            return graphs.closure(self._edges > 0.5).astype(float)
        draws = self._need(self._posterior, "ancestor probabilities, which need a DAG or a posterior")
        if self._relation is None:
            return summaries.ancestor_frequencies(draws)
        count = int(np.clip(2e8 // len(self.names) ** 2, 100, 4000)) if self._relation.count(UNKNOWN) else 1
        total = np.zeros((len(self.names),) * 2)
        for pairs in self._drawn_pairs(count, 0):
            graph = np.zeros(total.shape, bool)
            graph[tuple(pairs.T)] = True
            total += graphs.closure(graph)
        return total / count
