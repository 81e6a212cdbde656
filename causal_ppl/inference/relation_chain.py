"""The collapsed kernel for a relation. Only the classes are sampled, and a sweep visits only the listed pairs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import gammaln

from causal_ppl.evidence.relation import PRESENT
from causal_ppl.inference import blocks as bl
from causal_ppl.inference import class_moves
from causal_ppl.inference.blocks import Blocks, Rules, Weights
from causal_ppl.inference.chain import Chain, Record, recorded
from causal_ppl.inference.compiled import bump, fold, get, kernel, loop
from causal_ppl.inference.driver import Job
from causal_ppl.inference.sketch import Sketcher
from causal_ppl.model.priors import LEAK_SHAPE
from causal_ppl.model.problem import Problem

FIRST_ROOM = 64  # slots for classes; a chain that needs more repeats its last slice with twice as many
SKETCH_FROM = 500  # nodes; smaller relations start from random classes


class Lists(NamedTuple):
    """Each node's listed pairs, in compressed rows."""

    start: Array  # [node + 1]
    entry: Array  # 4 * other node + 2 * (OUT or IN) + (0 if present, else 1)


def _links(lists: Lists, room: int, z: Array, node: Array) -> Array:
    def add(i: Array, links: Array) -> Array:
        entry = get(lists.entry, i)
        return bump(links, 4 * get(z, entry >> 2) + (entry & 3), 1)

    flat = loop(get(lists.start, node + 1), add, jnp.zeros(4 * room, jnp.int32), get(lists.start, node))
    return flat.reshape(room, 2, 2)


@kernel
def _sweeps(state: tuple[Blocks, Weights], rules: Rules, lists: Lists, power: Array, plan: Array, key: Array) -> Any:
    room = len(state[0].order)

    def step(key: Array, state: tuple[Blocks, Weights]) -> tuple[Blocks, Weights]:
        blocks, weights = state
        untabled = weights._replace(tabled=jnp.int32(0))
        hyper = class_moves.redraw_hyper(
            fold(key, 0),
            rules,
            weights.hyper,
            lambda hyper: bl.log_prior(rules, untabled._replace(hyper=hyper), blocks),
            jnp.clip(64 // blocks.used**2, 1, 8),  # With few classes a step is cheap, and the posterior wide.
        )
        weights = bl.tabulated(rules, weights._replace(hyper=hyper), blocks, (hyper != weights.hyper)[1:].any())
        context = class_moves.Context(rules, weights, power, lambda z, node: _links(lists, room, z, node))
        blocks = class_moves.sweep_nodes(fold(key, 1), context, blocks)
        # Small relations mix node by node, and in large ones an attempt costs a good part of a sweep.
        splits = jnp.where(rules.size > 32, jnp.clip(jnp.minimum(rules.size // 3, 20_000 // rules.size), 2, 16), 1)
        return class_moves.sweep_classes(fold(key, 2), context, blocks, splits), weights

    def observe(state: tuple[Blocks, Weights]) -> dict[str, Array]:
        blocks, weights = state
        graph, back = bl.graph_score(rules, weights, blocks)
        return {
            "log_joint": graph + bl.partition_score(rules, weights, blocks) + bl.hyper_score(rules, weights.hyper),
            "classes": bl.ranks(blocks)[blocks.z].astype(jnp.int16),
            "hyper": weights.hyper,
            "back": jnp.stack(back),
        }

    return recorded(step, observe, state, plan, key)


def _power_of_two(size: int, least: int) -> int:
    return max(least, 1 << (size - 1).bit_length())


class RelationChain(Chain):
    @classmethod
    def factory(cls, problem: Problem, *, maximise: bool) -> Callable[[np.uint64], Chain]:
        """Chains that share one copy of the data. Loops run over real nodes only, so generous padding is free."""
        relation = problem.relation
        nodes = _power_of_two(len(relation.names), 1024)
        listed = relation.values != relation.default
        pairs, kinds = relation.pairs[listed].astype(np.int64), (relation.values[listed] != PRESENT).astype(np.int64)
        owner = np.concatenate(pairs.T)
        entry = np.concatenate([4 * pairs[:, 1] + 2 * bl.OUT + kinds, 4 * pairs[:, 0] + 2 * bl.IN + kinds])
        entry = np.pad(entry[np.argsort(owner, kind="stable")], (0, _power_of_two(len(entry), 32 * nodes) - len(entry)))
        start = np.concatenate([[0], np.bincount(owner, minlength=nodes).cumsum()])
        lists = Lists(jnp.asarray(start, jnp.int32), jnp.asarray(entry, jnp.int32))
        rules = bl.rules_for(problem, nodes, maximise=maximise)
        return lambda key: cls(key, problem, rules, lists, (pairs, kinds))

    def __init__(
        self, key: np.uint64, problem: Problem, rules: Rules, lists: Lists, listed: tuple[np.ndarray, np.ndarray]
    ) -> None:
        super().__init__(key)
        self._problem, self._rules, self._lists, self._listed = problem, rules, lists, listed
        self._given = problem.hyperparameters
        self._ordered = bool(rules.ordered)
        self._room = FIRST_ROOM
        self._weights = bl.first_weights(problem, len(rules.known))
        self._place(problem.start)

    def _start(self) -> np.ndarray:
        """Classes as unlike the other chains' as the model allows."""
        problem = self._problem
        classes, free = problem.start, problem.knowledge.known < 0
        if self._given["leak"] == 0 and self._ordered:
            return classes
        if len(free) > SKETCH_FROM and free.all():
            return Sketcher(problem.relation).classes(self.rng)
        count = max(classes.max() + 1, self.rng.integers(4, 13))
        return np.unique(np.where(free, self.rng.integers(count, size=len(free)), classes), return_inverse=True)[1]

    def _place(self, classes: np.ndarray) -> None:
        self._classes = classes.astype(np.int64)
        self._room = _power_of_two(int(classes.max()) + 4, self._room)
        known = self._problem.knowledge.known
        self._blocks = bl.arranged(self._classes, known, *self._listed, len(self._rules.known), self._room)

    def advance(self, plan: np.ndarray, **conditions: float) -> Record:
        power = np.float64(conditions.get("power", 1))
        while True:
            (blocks, weights), found = _sweeps(
                (self._blocks, self._weights), self._rules, self._lists, power, plan, self.key
            )
            if int(blocks.most) < self._room - 1:
                break
            self._room *= 2
            self._place(self._classes)
        self._blocks, self._weights = blocks, weights
        return self._record({name: np.asarray(values)[: plan[1]] for name, values in found.items()})

    def _record(self, found: Record) -> Record:
        self._classes = found["classes"][-1, : len(self._classes)]
        classes = found["classes"][:, : len(self._classes)].astype(np.int16 if self._room > 128 else np.int8)
        record = {
            "log_joint": found["log_joint"].copy(),
            "classes": classes,
            "n_classes": classes.max(axis=1) + np.float64(1),
        }
        if not self._ordered:
            record["log_joint"] += gammaln(record["n_classes"] + 1)
        record |= {
            name: found["hyper"][:, i].copy() for i, name in enumerate(bl.HYPER) if self._given.get(name, 0) is None
        }
        return record | {"back": found["back"][:, :2].copy()}

    def take(self) -> Record:
        record = super().take()
        back = record.pop("back", None)
        if back is not None and self._given["leak"] is None:
            record["leak"] = np.asarray(self.rng.beta(*(back + LEAK_SHAPE).T))
        return record

    def warm_up(self, sweeps: int) -> Job:
        self._place(self._start())
        yield from self.run(1, sweeps, keep=False)

    def warm_up_length(self) -> int:
        return int(np.clip(100_000 // len(self._classes), 20, 1000))

    def step_limit(self) -> int:
        """About 45 seconds of one core, by a fit of a sweep's cost to the nodes, classes and listed pairs."""
        count = (int(self._classes.max()) + 2) ** 2 * (2 - self._ordered)
        seconds = len(self._classes) * (3e-6 + 4e-8 * count) + 1e-8 * len(self._listed[0])
        return int(np.clip(45 / seconds, 100, 200_000))
