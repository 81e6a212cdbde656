"""The kernel for a table: classes, graph, hyperparameters and BGe's scale, with the edge rates integrated out."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from causal_ppl.inference import blocks as bl
from causal_ppl.inference import class_moves, edge_moves
from causal_ppl.inference.chain import Chain, Record, recorded
from causal_ppl.inference.compiled import fold, get, kernel, loop, padded, sealed
from causal_ppl.inference.driver import Job
from causal_ppl.inference.edge_moves import Graph, Model, State, Target
from causal_ppl.inference.families import Categorical, families_for
from causal_ppl.inference.order_search import Ordered, Setting, improve
from causal_ppl.inference.reinsertion import reinsert
from causal_ppl.inference.special import log
from causal_ppl.model.priors import SparsePrior
from causal_ppl.model.problem import Problem
from causal_ppl.model.scores import SCALE_BOUNDS, USUAL_SCALE
from causal_ppl.results.draws import pack


def _sweep(key: Array, model: Model, state: State) -> State:
    rules, target = model.rules, model.target
    untabled = state.weights._replace(tabled=jnp.int32(0))

    def likelihood(hyper: Array) -> Array:
        return edge_moves.log_prior(model, untabled._replace(hyper=hyper), state.blocks, state.edges)

    hyper = class_moves.redraw_hyper(fold(key, 0), rules, untabled.hyper, likelihood)
    weights = bl.tabulated(
        rules, state.weights._replace(hyper=hyper), state.blocks, (hyper != untabled.hyper)[1:].any()
    )
    state = state._replace(weights=weights)

    def parents(node: Array, state: State) -> State:
        return edge_moves.redraw_parents(fold(fold(key, 1), node), model, state, node, rank)

    def places(i: Array, state: State) -> State:
        return reinsert(fold(fold(key, 2), i), model, state, i >> 1, (i & 1) == 1)

    def whole(i: Array, state: State) -> State:
        return edge_moves.redraw_globally(fold(fold(key, 3), i), model, state, i == 1)

    rank = bl.ranks(state.blocks)
    state = loop(rules.size, parents, state)
    state = loop(2 * rules.size, places, state)
    state = loop(1 + model.scale_inferred, whole, state)

    def links(z: Array, node: Array) -> Array:
        matrix = state.graph.parents
        return edge_moves.links_of(state.blocks, z, edge_moves.column(matrix, node), get(matrix, node))

    def classes(_: Array, blocks: bl.Blocks) -> bl.Blocks:
        context = class_moves.Context(rules, weights, target.power, links)
        return class_moves.sweep_classes(fold(key, 4), context, blocks, jnp.clip(rules.size // 8, 2, 8))

    return state._replace(blocks=loop(~target.sparse, classes, state.blocks))


@kernel
def _sweeps(state: State, model: Model, plan: Array, key: Array) -> Any:
    def rescore(node: Array, graph: Graph) -> Graph:
        return edge_moves.with_parents(model, graph, state.scale, node, sealed(get, graph.parents, node))

    def observe(state: State) -> dict[str, Array]:
        prior = edge_moves.log_prior(model, state.weights, state.blocks, state.edges)
        scale = jnp.where(model.scale_inferred, -log(state.scale * np.log(SCALE_BOUNDS[1] / SCALE_BOUNDS[0])), 0)
        return {
            "log_joint": prior + state.graph.scores.sum() + bl.hyper_score(model.rules, state.weights.hyper) + scale,
            "classes": bl.ranks(state.blocks)[state.blocks.z].astype(jnp.int16),
            "parents": state.graph.parents,
            "hyper": state.weights.hyper,
            "scale": state.scale,
        }

    # The host hands over a new graph without its scores.
    state = state._replace(graph=loop(model.rules.size * jnp.isnan(state.graph.scores[0]), rescore, state.graph))
    return recorded(lambda key, state: _sweep(key, model, state), observe, state, plan, key)


def _target(sparse: float, heat: float = 1, power: float = 1, toll: float = 0) -> Target:
    return Target(*jax.device_put([*np.array([heat, power, toll], float), np.bool(sparse)]))


class TableChain(Chain):
    @classmethod
    def factory(cls, problem: Problem, *, maximise: bool) -> Callable[[np.uint64], Chain]:
        """Chains that share one copy of the data."""
        size, knowledge = len(problem.start), problem.knowledge
        nodes = padded(size)
        status = np.pad((knowledge.allowed().astype(np.int8) + knowledge.needed()).T, (0, nodes - size))
        target = _target(isinstance(problem.prior, SparsePrior))
        inferred = np.bool(problem.hyperparameters.get("scale", 1) is None)
        rules = bl.rules_for(problem, nodes, maximise=False)
        model = Model(rules, families_for(problem, nodes), jnp.asarray(status), jnp.asarray(inferred), target)
        return lambda key: cls(key, problem, model)

    def __init__(self, key: np.uint64, problem: Problem, model: Model) -> None:
        super().__init__(key)
        self._problem, self._model, self._given = problem, model, problem.hyperparameters
        self._size, self._nodes = len(problem.start), len(model.status)
        self._sparse = isinstance(problem.prior, SparsePrior)
        self._state = self._fresh(problem.knowledge.needed(), self._sparse, model.families.workspace())

    def _fresh(self, graph: np.ndarray, sparse: bool, work: Any = None) -> State:
        """A state with `graph`: in the fewest classes, or in a random order that it allows."""
        work = self._state.graph.work if work is None else work  # BDeu's holds the families already counted.
        edges, knowledge, nodes = np.argwhere(graph), self._problem.knowledge, self._nodes
        classes, self._ordering = knowledge.layering(edges, ""), sparse
        if sparse:
            classes = np.argsort(np.lexsort((self.rng.random(self._size), classes)))
        blocks = bl.arranged(classes, knowledge.known, edges, np.zeros(len(edges), int), nodes, nodes + 2)
        unscored = np.where(np.arange(nodes) < self._size, np.nan, 0)
        parents, scale = np.pad(graph.T, (0, nodes - self._size)), np.float64(self._given.get("scale") or USUAL_SCALE)
        scored = Graph(jnp.asarray(parents), jnp.asarray(unscored), jnp.zeros(parents.shape), work)
        return State(
            blocks, bl.first_weights(self._problem, nodes), scored, *jax.device_put([np.int32(len(edges)), scale])
        )

    def _rearrange(self, sparse: bool) -> None:
        """Keep the graph and the hyperparameters, and lay the classes out anew."""
        self._state = self._fresh(self.graph, sparse)._replace(weights=self._state.weights, scale=self._state.scale)

    def _set_hyper(self, hyper: Array) -> None:
        weights = self._state.weights._replace(hyper=hyper, tabled=jnp.int32(0))
        self._state = self._state._replace(weights=weights)

    def advance(self, plan: np.ndarray, **conditions: float) -> Record:
        conditions = {"sparse": self._sparse} | conditions
        if conditions["sparse"] != self._ordering:
            self._rearrange(bool(conditions["sparse"]))
        model, hyper = self._model._replace(target=_target(**conditions)), self._state.weights.hyper
        annealing = conditions.get("heat", 1) < 1
        if annealing:
            # Under a weak likelihood an inferred edge rate can run away to a complete graph, so hold it near 2 / d.
            held = model.rules._replace(inferred=jnp.zeros(3, bool), shapes=jnp.zeros_like(model.rules.shapes))
            model = model._replace(rules=held)
            self._set_hyper(jnp.array([1, 2e6, 1e6 * max(self._size, 8)]))
        self._state, found = _sweeps(self._state, model, plan, self.key)
        if annealing:
            self._set_hyper(hyper)
        found = {name: np.asarray(values)[: plan[1]] for name, values in found.items()}
        graphs = found["parents"][:, : self._size, : self._size].transpose(0, 2, 1)
        record = {"log_joint": found["log_joint"].copy(), "graphs": pack(graphs), "n_edges": graphs.sum(axis=(1, 2))}
        if not self._sparse:
            classes = found["classes"][:, : self._size].copy()
            record |= {"classes": classes, "n_classes": classes.max(axis=1) + 1.0}
        values = dict(zip(bl.HYPER, found["hyper"].T, strict=True)) | {"scale": found["scale"]}
        return record | {name: values[name].copy() for name, given in self._given.items() if given is None}

    @property
    def graph(self) -> np.ndarray:
        return np.asarray(self._state.graph.parents)[: self._size, : self._size].T

    def warm_up(self, sweeps: int) -> Job:
        """Anneal the likelihood in, search over orders from there, and let classes form around that graph.

        Classes hold a wrong order in place, so the first two stages go without them unless some are given.
        """
        ordering = not self._problem.knowledge.labels
        self._state = self._fresh(self._problem.knowledge.needed(), self._sparse)
        heats = np.geomspace(min(0.3, 5 / len(self._problem.table.values)), 1, 10)
        stage, search = sweeps // 40, sweeps // 4 * ordering
        for heat in heats:
            yield from self.run(1, stage, keep=False, heat=heat, toll=1 - heat, sparse=ordering)
        if stage and search:
            yield from self._search_orders(search)
        yield from self.run(1, sweeps - len(heats) * stage - search * bool(stage), keep=False)

    def _search_orders(self, sweeps: int) -> Job:
        """One pass over the nodes, then for each sweep a number of kicks that costs about as much."""
        state, kicks = self._state, 2
        place = np.arange(self._nodes, dtype=np.int32)
        place[: self._size] = np.argsort(np.asarray(state.blocks.order))[np.asarray(state.blocks.z)[: self._size]]
        found = Ordered(jnp.asarray(np.argsort(place), jnp.int32), jnp.asarray(place), state.graph, jnp.zeros(()))
        setting = Setting(self._model, state.scale, np.log(self._size / 2))
        key, rounds = self.rng.integers(2**63, dtype=np.uint64), np.arange(0, self._size + kicks * sweeps + 1)
        shares = np.linspace(0, sweeps, len(rounds)).astype(int)
        for first in rounds[:-1:4]:
            last = min(first + 4, rounds[-1])
            found = jax.block_until_ready(improve(found, setting, np.array([first, last, rounds[-1]]), key))
            yield int(shares[last] - shares[first])
        self._state = state._replace(graph=found.graph)
        self._rearrange(self._sparse)
        self.sweeps += sweeps

    def warm_up_length(self) -> int:
        return int(np.clip(self._budget() / self._sweep_seconds() / 8, 120, 1200))

    def step_limit(self) -> int:
        return int(np.clip(self._budget() / self._sweep_seconds(), 300, 100_000))

    def _budget(self) -> float:
        """Seconds of one core for a chain's sampling."""
        return max(25, 0.4 * self._size)

    def _sweep_seconds(self) -> float:
        """A fit to measurements. BDeu has to count rows whenever it meets a new family."""
        families = self._model.families
        counting = 0.0
        if isinstance(families, Categorical):
            counting = 150e-6 + 2e-9 * int(families.rows) * families.indicators.shape[1]
        return self._size * (15e-6 + 0.45e-6 * self._size + counting)
