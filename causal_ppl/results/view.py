"""A result by node position: its parts, and the arrays that are worked out from them.

`Result` puts names on these for users. The rest of the library reads them through `view(result)`, which is not
promised to users and so may grow and change.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import networkx as nx
import numpy as np
import pandas as pd

from causal_ppl.causal import directions
from causal_ppl.causal.effects.question import WITH_DATA, Question
from causal_ppl.causal.probe import Probe
from causal_ppl.checks.finding import Finding
from causal_ppl.data.names import Name
from causal_ppl.data.relation.pairs import locate_pairs
from causal_ppl.data.relation.relation import UNKNOWN, Relation
from causal_ppl.data.relation.sides import Sides
from causal_ppl.data.table.observations import CONTINUOUS, NOMINAL, Column, Label, Observations
from causal_ppl.data.table.outline import Outline, shown_columns
from causal_ppl.errors import InputError, UnavailableError, positive
from causal_ppl.graphs import dags
from causal_ppl.model.scores import Moments, Score, recorded
from causal_ppl.model.scores.bge.moments import Means
from causal_ppl.results import marks as pag
from causal_ppl.results import summaries
from causal_ppl.results.diagnostics import Diagnosis
from causal_ppl.results.draws import Draws
from causal_ppl.results.monte_carlo import standard_errors
from causal_ppl.results.record import Record
from causal_ppl.results.weighed import WeighedGraphs

DENSE_UP_TO = 10_000  # nodes, for anything that is a d x d matrix
Found = TypeVar("Found")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class View:
    """`pairs` are [count, 2] positions. Arrays are shared between callers, who must not change them."""

    names: tuple[Name, ...]
    kind: str
    method: str
    score: Score | None  # of a table, where the method had one
    resampled: bool  # whether each chain stands for a resampled table
    logged: str | dict[str, str]  # the transforms as the settings have them
    batch: Name | None  # the column that named a table's batches
    tiers: list[list[Name]]
    details: dict[str, Any]
    relation: Relation | None
    columns: tuple[Column, ...] | None
    outline: Outline | None
    batch_labels: tuple[Label, ...]
    moments: Moments | None
    means: Means | None
    observations: Observations | None
    draws: Draws | None
    diagnosis: Diagnosis | None
    checks: tuple[Finding, ...] | None
    arrays: dict[str, np.ndarray]
    effects: dict[Question, np.ndarray]
    probes: dict[tuple[int, ...], Probe]

    def need(self, value: Found | None, what: str) -> Found:
        """`value`, or if it is None an error that says `what` this result lacks."""
        if value is None:
            raise UnavailableError(f"This result of method {self.method!r} has no {what}.")
        return value

    def need_dense(self) -> None:
        if len(self.names) > DENSE_UP_TO:
            raise UnavailableError(
                f"A matrix over {len(self.names):,} nodes is too large (the limit is {DENSE_UP_TO:,})."
                " Use predict(pairs), classes and laws."
            )

    def digraph(self, pairs: np.ndarray, marks: dict[str, np.ndarray]) -> nx.DiGraph:
        """A graph over every node's name, with each of `marks` as an attribute of its edges.

        An undirected edge gets both of its arcs, marked as not `directed`.
        """
        if self.undirected:
            marks = {key: np.tile(values, 2) for key, values in marks.items()}
            pairs, marks = np.concatenate([pairs, pairs[:, ::-1]]), marks | {"directed": np.zeros(2 * len(pairs), bool)}
        graph, columns = nx.DiGraph(), {key: values.tolist() for key, values in marks.items()}
        graph.add_nodes_from(self.names)
        graph.add_edges_from(
            (self.names[i], self.names[j], {key: values[at] for key, values in columns.items()})
            for at, (i, j) in enumerate(pairs.tolist())
        )
        return graph

    @property
    def posterior(self) -> Draws | None:
        return self.draws if self.kind == "posterior" else None

    @property
    def search(self) -> Draws | None:
        return self.draws if self.kind == "search" else None

    @property
    def stacked(self) -> bool:
        """Whether a relation's edges come from several models, of which the draws are only one's."""
        return "errors" in self.arrays

    @property
    def bootstrapped(self) -> str | None:
        """The kind of the answers that a bootstrap averaged."""
        return self.details.get("bootstrap_of") if self.kind == "probabilities" else None

    @property
    def is_class(self) -> bool:
        """Whether the summary graph has undirected edges, where a DAG would have to pick directions."""
        return "cpdag" in (self.kind, self.bootstrapped)

    @property
    def typed_columns(self) -> tuple[Column, ...]:
        """A result of format 1 took every column as continuous, and has its transforms in the settings."""
        if self.columns is not None:
            return self.columns
        logged = dict.fromkeys(map(str, self.names), self.logged) if isinstance(self.logged, str) else self.logged
        return tuple(Column(CONTINUOUS, (), logged.get(str(name))) for name in self.names)

    @cached_property
    def shown_columns(self) -> tuple[Column, ...]:
        """As they may be named in what is passed on."""
        return self.typed_columns if self.observations is None else shown_columns(self.observations)

    @property
    def intervened(self) -> bool:
        """Whether a table has rows in which a column was set."""
        return self.outline is not None and self.outline.intervened

    @property
    def batches(self) -> int:
        return max(self.outline.batches, 1) if self.outline else 1

    def rows(self, what: str) -> Observations:
        """The table's rows, or an error that says `what` needs them."""
        if self.observations is not None:
            return self.observations
        self.need(self.outline, f"record of a table. {what} needs its rows or their moments, so fit the table again")
        raise UnavailableError(f"{what} needs the table's rows, and this result was stored without them. {WITH_DATA}")

    @property
    def curved(self) -> bool:
        return self.score is not None and not self.score.equivalent

    @property
    def sides(self) -> Sides | None:
        return self.relation.sides if self.relation else None

    @property
    def undirected(self) -> bool:
        return self.relation is not None and not self.relation.directed

    @property
    def labels(self) -> np.ndarray:
        """[d] what a node is called as one end of a pair, where a bipartite relation's sides cannot be confused."""
        return np.array((*self.sides.rows, *self.sides.columns) if self.sides else self.names, object)

    def locate(self, pairs: Any) -> np.ndarray:
        return locate_pairs(self.names, pairs, "pairs", self.sides)

    @property
    def settled(self) -> np.ndarray | None:
        """[d, d] bool: the directions that interventions and knowledge fix in a table's graph."""
        return self.arrays.get("settled")

    @property
    def summarised(self) -> Draws | None:
        """The draws that summaries read: all of a posterior's, or a search's best."""
        if self.search is None:
            return self.draws
        best = int(self.search.scalars["log_score"].argmax())
        return self.search.select(slice(best, best + 1))

    @property
    def classed(self) -> Draws:
        """The summarised draws, which must have classes."""
        draws = self.summarised
        return self.need(None if draws is None or draws.classes is None else draws, "classes")

    @cached_property
    def partition(self) -> tuple[np.ndarray, np.ndarray]:
        """Each node's summary class, and the confidence in it."""
        classes, confidence = summaries.partition(self.classed)
        if self.relation and self.sides:  # The rows' classes come first.
            classes = np.unique(classes + len(classes) * self.relation.side, return_inverse=True)[1]
        return classes, confidence

    @cached_property
    def laws(self) -> pd.DataFrame:
        return summaries.laws(self.classed, self.relation, self.partition[0])

    @cached_property
    def same_class(self) -> np.ndarray:
        self.need_dense()
        return self.arrays["same_class"] if "same_class" in self.arrays else summaries.same_class(self.classed)

    def rates(self, pairs: np.ndarray) -> np.ndarray:
        """A relation's expected rates, whether or not the pairs were observed."""
        assert self.relation is not None
        if self.summarised is None or "edges" in self.arrays:
            return self.relation.where_possible(self.arrays["edges"][tuple(pairs.T)], pairs)
        if len(pairs) > len(self.names) ** 2 / 8:
            return self._all_rates[tuple(pairs.T)]
        return summaries.expected_rates(self.summarised, self.relation, pairs)

    @cached_property
    def _all_rates(self) -> np.ndarray:
        assert self.summarised is not None and self.relation is not None
        return summaries.expected_rates(self.summarised, self.relation)

    @property
    def _summed_out(self) -> bool:
        """Whether edge probabilities have to be worked out from drawn classes."""
        return "edges" not in self.arrays and self.posterior is not None and self.relation is not None

    @cached_property
    def edges(self) -> np.ndarray:
        self.need_dense()
        if "edges" in self.arrays:
            matrix = self.arrays["edges"]
        else:
            matrix = self._all_rates if self._summed_out else summaries.edge_frequencies(self.need(self.summarised, ""))
        if self.relation is None:
            return matrix
        seen = self.relation.dense()
        return np.where(seen == UNKNOWN, matrix, seen).astype(float)

    @cached_property
    def errors(self) -> np.ndarray:
        """Of `edges`. Enumerated and observed entries have none."""
        draws, relation = self.need(self.posterior, "Monte Carlo errors, which need a posterior"), self.relation
        self.need_dense()
        if self.stacked and relation is not None:
            return np.where(relation.dense() == UNKNOWN, self.arrays["errors"], 0.0)
        if "edges" in self.arrays or (relation is not None and not relation.count(UNKNOWN)):
            return np.zeros((len(self.names),) * 2)
        if relation is None:
            return standard_errors(draws, summaries.edge_frequencies)
        errors = standard_errors(draws, lambda part: summaries.expected_rates(part, relation))
        return np.where(relation.dense() == UNKNOWN, errors, 0.0)

    def probabilities(self, pairs: np.ndarray) -> np.ndarray:
        """Entries of `edges`, without the matrix where a relation's can be worked out alone."""
        if self.relation is None or not self._summed_out:
            return self.edges[tuple(pairs.T)]
        values = self.relation.lookup(pairs).astype(float)
        if (unknown := values == UNKNOWN).any():
            values[unknown] = self.rates(pairs[unknown])
        return values

    def linked(self, pairs: np.ndarray) -> np.ndarray:
        """In a table's graph, the probability of an edge in either direction."""
        return np.minimum(self.edges[tuple(pairs.T)] + self.edges.T[tuple(pairs.T)], 1)

    def _possible_pairs(self) -> np.ndarray:
        """A relation's pairs that are not known to be absent, each once."""
        assert self.relation is not None
        if self.relation.unlisted == "absent":
            return self.relation.pairs[self.relation.values != 0]
        self.need_dense()
        return np.argwhere(self.relation.dense() * self.relation.counted())

    def summary_pairs(self, threshold: float) -> np.ndarray:
        """The summary graph's edges."""
        if positive("threshold", threshold, zero=True) >= 1:
            raise InputError(f"threshold is a probability below 1, not {threshold!r}.")
        if self.kind == "cpdag":
            return np.argwhere(self.edges)
        if self.is_class:
            linked = self.edges + self.edges.T > threshold
            return np.argwhere(linked & (directions.LEAST_ODDS * self.edges > self.edges.T))
        if self.relation is None:
            return np.argwhere(dags.summary_dag(self.edges, threshold))
        if self.details.get("acyclic"):
            return np.argwhere(dags.greedy_dag(self.edges + (self.relation.dense() == 1), self.edges > threshold))
        pairs = self._possible_pairs()
        return pairs[self.probabilities(pairs) > threshold]

    def associations(self, pairs: np.ndarray) -> dict[str, np.ndarray]:
        """Each edge's "sign" and "strength", where the method has them. A nominal end has no up or down: sign 0."""
        if self.columns is None or "associations" not in self.arrays:
            return {}
        found = self.arrays["associations"][tuple(pairs.T)]
        nominal = np.array([column.type == NOMINAL for column in self.columns])[pairs].any(axis=1)
        return {"sign": np.where(nominal, 0, np.sign(np.nan_to_num(found))).astype(int), "strength": np.abs(found)}

    @cached_property
    def dag(self) -> np.ndarray:
        """[d, d] bool: a table's summary graph. Of a CPDAG it is one member, or failing that an acyclic part."""
        member = dags.member(self.cpdag(0.5)) if self.is_class else None
        return dags.summary_dag(self.edges, 0.5) if member is None else member

    def weighed(self, what: str) -> WeighedGraphs:
        """A posterior's graphs, or the one graph of a point estimate. `what` needs them."""
        usable = self.relation is None and self.kind in ("posterior", "search", "dag")
        self.need(usable or None, f"{what}, which needs a DAG or a posterior on a table")
        return self._weighed

    @cached_property
    def _weighed(self) -> WeighedGraphs:
        if self.posterior is None or self.posterior.graphs is None:
            return WeighedGraphs.of_dag(self.dag)
        return WeighedGraphs.of_draws(self.posterior)

    @cached_property
    def precedes(self) -> np.ndarray:
        """[d, d] bool: whether the user's knowledge says that j is no cause of i, by any path."""
        size = len(self.names)
        known = self.arrays.get("known", np.zeros((size, size), bool))
        tier_of = {name: at for at, members in enumerate(self.tiers) for name in members}
        tier = np.array([tier_of.get(name, tier_of.get(str(name), np.nan)) for name in self.names])
        return (~dags.closure(~known.T).T | (tier[:, None] < tier)) & ~np.eye(size, dtype=bool)

    @cached_property
    def earlier(self) -> np.ndarray:
        """[d, d] bool: whether i `precedes` j and not the other way too, as two roots do."""
        return self.precedes & ~self.precedes.T

    @cached_property
    def marks(self) -> np.ndarray | None:
        """[d, d] the marks of `fci`. A method of the user's own may mean anything by that word in its details."""
        listed = self.details.get(pag.KEY) if self.method == "fci" else None
        return None if listed is None else pag.matrix(self.names, listed)

    def rests_on(self, pairs: np.ndarray) -> np.ndarray:
        """For all the edges of a table's summary graph."""
        return directions.rests_on(pairs, self.edges, self.arrays, is_cpdag=self.is_class)

    def cpdag(self, threshold: float) -> np.ndarray:
        summary = np.zeros((len(self.names),) * 2, bool)
        summary[tuple(self.summary_pairs(threshold).T)] = True
        return summary if self.is_class else dags.to_cpdag(summary, self.settled)

    def drawn_pairs(self, count: int, seed: int) -> list[np.ndarray]:
        """The edges of each of `count` graphs drawn from the posterior."""
        draws, rng = self.need(self.posterior, "posterior to draw graphs from"), np.random.default_rng(seed)
        spots = draws.spots()
        chosen = [spots[i] for i in rng.choice(len(spots), count, replace=count > len(spots))]
        if self.relation is None:
            return [np.argwhere(draws.graph(spot)) for spot in chosen]
        assert draws.classes is not None
        pairs = self._possible_pairs()
        present = self.relation.lookup(pairs) == 1
        rates: Iterable[np.ndarray] = (
            repeat(self.rates(pairs), count)
            if self.stacked
            else (draws.rates(spot, self.relation, rng)[tuple(draws.classes[spot][pairs.T])] for spot in chosen)
        )
        return [pairs[present | (rng.random(len(pairs)) < rate)] for rate in rates]

    @cached_property
    def ancestors(self) -> np.ndarray:
        self.need_dense()
        if "ancestors" in self.arrays:
            return self.arrays["ancestors"]
        if self.kind in ("dag", "search"):
            return dags.closure(self.edges > 0.5).astype(float)
        draws = self.need(self.posterior, "ancestor probabilities, which need a DAG or a posterior")
        if self.relation is None:
            return summaries.ancestor_frequencies(draws)
        count = int(np.clip(2e8 // len(self.names) ** 2, 100, 4000)) if self.relation.count(UNKNOWN) else 1
        total = np.zeros((len(self.names),) * 2)
        for pairs in self.drawn_pairs(count, 0):
            graph = np.zeros(total.shape, bool)
            graph[tuple(pairs.T)] = True
            total += dags.closure(graph | graph.T if self.undirected else graph)
        return total / count


# A view holds no reference to its result, so both are freed as soon as the result is dropped.
_VIEWS: WeakKeyDictionary[Record, View] = WeakKeyDictionary()


def _tiers(recorded: Any) -> list[list[Name]]:
    """Settings hold what had no form in JSON as its repr, and a method of the user's own may mean anything."""
    tiers = recorded if isinstance(recorded, list) else []
    return [[name for name in tier if isinstance(name, str | int)] for tier in tiers if isinstance(tier, list)]


def view(result: Record) -> View:
    """The result's one view, which keeps what it has worked out."""
    if result not in _VIEWS:
        _VIEWS[result] = View(
            names=result.names,
            kind=result.kind,
            method=result.method,
            score=recorded(result.settings.get("score")),
            resampled=result.method == "robust" and result._relation is None,
            logged=result.settings.get("transform") or {},
            batch=result.settings.get("batch") if result._outline and result._outline.batches else None,
            tiers=_tiers(result.settings.get("tiers")),
            details=result.details,
            relation=result._relation,
            columns=result._columns,
            outline=result._outline,
            batch_labels=result._batch_labels,
            moments=result._moments,
            means=result._means,
            observations=result._observations,
            draws=result._draws,
            diagnosis=result._diagnosis,
            checks=result._checks,
            arrays=result._arrays,
            effects=result._effects,
            probes=result._probes,
        )
    return _VIEWS[result]
