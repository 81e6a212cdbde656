"""Methods "q1" and "q2": the searches of Krajewska (2021), many chains at once."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import jax
import networkx as nx
import numpy as np
from scipy.special import gammaln

from causal_ppl.data.knowledge import Evidence, need_directed
from causal_ppl.data.table.table import Table
from causal_ppl.errors import InputError, one_of, whole, within_limit
from causal_ppl.inference.driver import Driver, Job, cores
from causal_ppl.inference.paper import bitsets
from causal_ppl.inference.paper.chain import CHUNK, ChainGroup, Snapshot, advance
from causal_ppl.inference.paper.likelihood import families_of
from causal_ppl.inference.paper.proposals import Proposal, q1_edges, q2_edges
from causal_ppl.inference.paper.state import SearchSpace
from causal_ppl.inference.starts import scattered
from causal_ppl.jit.hardware import computing, on_chosen_device
from causal_ppl.jit.xla import chain_keys, padded
from causal_ppl.model.priors import BlockPrior, Prior, SparsePrior
from causal_ppl.model.problem import Problem
from causal_ppl.model.scores.interface import Score
from causal_ppl.results.build import from_draws
from causal_ppl.results.draws import MOST_TRACE, Draws, pack
from causal_ppl.results.result import Result

MOST_NODES = 2000
MOST_COLUMNS = 300
STARTS = {"empty": 0.0, "random": 0.5, "full": 1.0}  # the probability of each open forward edge at the start

_DOC = """The best pair of graph and classes that the paper's {name} finds, on up to 2,000 nodes or 300 columns.

Each step reseats one node by the CRP, {edges}, and accepts by the ratio of the
scores. There is no Hastings correction, so the visits are not posterior draws. Only unknown entries change.

start: "empty", "random" or "full" sets each unknown forward edge with probability 0, 0.5 or 1. A relation's nodes
    start at their longest-path depth among the observed edges, and a table's in random classes.
classes: these nodes never move. With all of them given, this is the variant of the paper's section 5.6.

`result.trace` has every chain's scores, and `result.chain(i)` its best pair.
"""


def _method(name: str, propose: Proposal, edges: str) -> Callable[..., Result]:
    def search(
        evidence: Evidence,
        *,
        seed: int,
        prior: Prior | None = None,
        score: Score | None = None,
        chains: int = 4,
        iterations: int = 2000,
        start: str = "random",
        classes: Any = None,
        forbidden: Any = None,
        required: Any = None,
        tiers: Any = None,
        max_seconds: float | None = None,
        progress: bool | None = None,
    ) -> Result:
        knowledge = {"classes": classes, "forbidden": forbidden, "required": required, "tiers": tiers}
        problem = _pose(name, evidence, prior, score, knowledge)
        chains, iterations = whole("chains", chains), whole("iterations", iterations)
        run = _Search(problem, propose, STARTS[one_of("start", start, STARTS)], iterations, chain_keys(seed, chains))
        with Driver(name, max_seconds=max_seconds, progress=progress) as driver:
            driver.run([on_chosen_device(job) for job in run.jobs()], chains * iterations)
        draws, trace = run.found()
        thinned = f"The trace holds one step in {run.thinning:,}, to stay within {MOST_TRACE:,} values."
        return from_draws(
            problem,
            draws,
            kind="search",
            settings={"chains": len(trace), "iterations": iterations, "start": start},
            arrays={"trace": trace},
            stopped=driver.stopped,
            notices=[thinned] if run.thinning > 1 else [],
        )

    search.__name__ = search.__qualname__ = name
    search.__doc__ = _DOC.format(name=name.upper(), edges=edges)
    return search


q1 = _method("q1", q1_edges, "tosses a coin for one edge between two classes")
q2 = _method("q2", q2_edges, "redraws one node's edges from the prior")


def _pose(
    name: str, evidence: Evidence, prior: Prior | None, score: Score | None, knowledge: dict[str, Any]
) -> Problem:
    limit = MOST_COLUMNS if isinstance(evidence, Table) else MOST_NODES
    within_limit(name, len(evidence.names), limit, "every chain holds a whole graph. Use method map")
    need_directed(name, evidence)
    if isinstance(prior, SparsePrior) or (isinstance(prior, BlockPrior) and (prior.leak or not prior.ordered)):
        raise InputError(
            f"Method {name!r} searches the paper's strict model of ordered classes, so it takes no leak, no"
            " ordered=False and no SparsePrior. Use method map or mcmc."
        )
    problem = Problem.pose(evidence, search=True, prior=prior, score=score, **knowledge)
    if not problem.knowledge.order_known and not _edges_settle_order(problem):
        raise InputError(
            f"Method {name!r} moves one node at a time, so it cannot find the order of classes with text labels, and"
            " the known edges leave it open. Give integer labels, which fix it, or use method map."
        )
    return problem


def _edges_settle_order(problem: Problem) -> bool:
    known = problem.knowledge.known
    if len(problem.knowledge.labels) < 2:
        return True
    unit = np.where(known >= 0, -1 - known, np.arange(len(known)))
    graph = nx.DiGraph(unit[np.argwhere(_entries(problem)[0])].tolist())
    graph.add_nodes_from(unit.tolist())
    in_order = dict.fromkeys(node for node in unit[problem.start.argsort()].tolist() if node < 0)
    return all(nx.has_path(graph, *neighbours) for neighbours in pairwise(in_order))


def _entries(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """[d, d] bool: the edges that must be there, and those that are open."""
    present, absent = problem.fixed_pairs()
    return present, ~(present | absent | np.eye(len(present), dtype=bool))


def _target(problem: Problem, room: int) -> SearchSpace:
    prior = problem.prior
    known = problem.knowledge.known
    nodes = len(problem.start)
    assert isinstance(prior, BlockPrior) and prior.alpha is not None
    if problem.shapes is None:
        shapes = np.array([[prior.beta]])
    else:
        label = np.resize(known[np.unique(problem.start, return_index=True)[1]], room)
        shapes = problem.shapes[np.ix_(label, label)]
    shared = np.array([*shapes[0, 0], shapes[0, 0].sum()])[:, None]
    rising = gammaln(shared + np.arange(room**2 // 4 + 1)) - gammaln(shared)

    counts = np.arange(room + 1)
    if prior.form == "paper":
        size_score = 2 * gammaln(counts + 1)
        count_score = np.full(room + 1, -gammaln(nodes + 1))
    else:
        size_score = gammaln(np.maximum(counts, 1))
        count_score = -gammaln(counts + 1)
    count_score += counts * np.log(prior.alpha) + gammaln(prior.alpha) - gammaln(prior.alpha + nodes)

    present, unknown = (np.stack([bitsets.pack(m.T, room), bitsets.pack(m, room)], axis=1) for m in _entries(problem))
    movable = np.resize(np.argsort(known >= 0, kind="stable"), room).astype(np.int32)
    seating = np.int32(nodes), movable, np.int32((known < 0).sum())
    return SearchSpace(*seating, unknown, present, prior.alpha, shapes, rising, size_score, count_score)


@dataclass
class _Search:
    """The chains of one search, and what they have found so far."""

    problem: Problem
    propose: Proposal
    density: float
    iterations: int
    keys: np.ndarray
    reached: dict[int, tuple[int, Snapshot]] = field(default_factory=dict)  # first chain -> steps done, best pairs

    def __post_init__(self) -> None:
        self.is_table = isinstance(self.problem.evidence, Table)
        self.room = padded(len(self.problem.start), 32)
        self.present, self.unknown = _entries(self.problem)
        self.thinning = -(-self.iterations // max(1, MOST_TRACE // len(self.keys)))
        self.trace = np.empty((len(self.keys), self.iterations // self.thinning))
        with computing():
            self.target = jax.device_put(_target(self.problem, self.room))
            self.families = jax.device_put(families_of(self.problem, self.room))

    def jobs(self) -> list[Job]:
        width = 1 if self.is_table or self.room > 256 else 32
        share = min(width, -(-len(self.keys) // cores()))
        return [self._job(first, self.keys[first : first + share], width) for first in range(0, len(self.keys), share)]

    def _start(self, key: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(key)
        classes = scattered(self.problem, rng) if self.is_table else self.problem.start
        graph = self.present.copy()
        open_forward = self.unknown & (classes[:, None] < classes)
        graph[open_forward] = rng.random(open_forward.sum()) < self.density
        room = np.zeros(self.room, np.int32)
        room[: len(classes)] = classes
        return room, bitsets.pack(graph | graph.T, self.room)

    def _job(self, first: int, keys: np.ndarray, width: int) -> Job:
        classes, skeletons = map(np.array, zip(*map(self._start, keys), strict=True))
        start = Snapshot(np.full(len(keys), -np.inf), classes, skeletons)
        count = len(keys)
        batch = jax.tree.map(lambda array: array[np.arange(width) % count], ChainGroup(keys, start, start))
        stride = 256 if self.is_table else CHUNK  # A table's step can take a millisecond.
        for done in range(0, self.iterations, stride):
            steps = min(stride, self.iterations - done)
            scores, batch = jax.device_get(
                advance(self.target, self.families, batch, count, done, steps, propose=self.propose)
            )
            kept = scores[:count, (-done - 1) % self.thinning : steps : self.thinning]
            self.trace[first : first + count, done // self.thinning :][:, : kept.shape[1]] = kept
            self.reached[first] = done + steps, Snapshot(*(array[:count] for array in batch.best))
            yield count * steps

    def found(self) -> tuple[Draws, np.ndarray]:
        """The best pair of every chain that has begun, and their traces as far as all of them go."""
        if not self.reached:
            raise KeyboardInterrupt
        firsts = sorted(self.reached)
        nodes = len(self.problem.start)
        steps, bests = zip(*(self.reached[first] for first in firsts), strict=True)
        rows = np.concatenate([first + np.arange(len(best.score)) for first, best in zip(firsts, bests, strict=True)])
        scores, classes, skeletons = map(np.concatenate, zip(*bests, strict=True))
        classes = classes[:, :nodes]
        graphs = np.array(
            [pack(bitsets.unpack(s, nodes) & (z[:, None] < z)) for s, z in zip(skeletons, classes, strict=True)]
        )
        scalars = {
            "log_score": scores,
            "n_classes": classes.max(axis=1) + 1,
            "n_edges": np.bitwise_count(graphs).sum(axis=(1, 2), dtype=int),
        }
        draws = Draws({name: values[:, None] for name, values in scalars.items()}, classes[:, None], graphs[:, None])
        return draws, self.trace[rows, : min(steps) // self.thinning]
