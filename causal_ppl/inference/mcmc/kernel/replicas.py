"""A chain's states, one for each rung of its ladder, as stacked arrays that a kernel can be handed."""

from typing import Any, NamedTuple

import numpy as np

from causal_ppl.inference.mcmc.kernel.block_likelihood import has_counts, statistic_count
from causal_ppl.inference.mcmc.kernel.blocks import add_links, check_room, count_links, seat
from causal_ppl.inference.mcmc.kernel.graph import rescore
from causal_ppl.inference.mcmc.kernel.state import (
    CLASSES,
    EDGES,
    MOVES,
    NO_CLASS,
    STATISTICS,
    Blocks,
    ClassPrior,
    Graph,
    ListedPairs,
    ScoredTable,
    Scratch,
    State,
)
from causal_ppl.jit.kernels import by_type, compiled, log_gamma_memo

NO_ACTIVITY = np.zeros((0, 2), np.int64)
_SPARE = 24  # Even in a tiny table, `triangles` weighs every order of four nodes.


class Replicas(NamedTuple):
    """Each array of `blocks` and `graph` has one more axis in front. Its last two entries are scratch space."""

    blocks: Blocks
    graph: Graph
    links: np.ndarray  # this and the next four as in Scratch
    weights: np.ndarray
    nodes: np.ndarray
    numbers: np.ndarray
    masks: np.ndarray
    acceptance: np.ndarray  # [rung, move, 2]

    @classmethod
    def of(
        cls,
        classes: np.ndarray,
        hyper: np.ndarray,
        parents: np.ndarray,
        unknowns: np.ndarray,
        room: int,
        layers: int | None,
        activity: np.ndarray,
    ) -> "Replicas":
        """From [replica, ...] arrays, with `room` - 1 classes at most. A kernel works out the rest by `recount`."""
        count, size = classes.shape
        columns = parents.shape[1]
        statistics = STATISTICS * (layers or 1)

        def padded(array: np.ndarray) -> np.ndarray:
            return np.concatenate([array, array[:1], array[:1]])

        def zeros(*shape: int, dtype: Any = np.int64) -> np.ndarray:
            return np.zeros((count + 2, *shape), dtype)

        memo = log_gamma_memo(4 * count).reshape(count, -1)
        blocks = Blocks(
            padded(classes.astype(np.int64)),
            padded(hyper),
            zeros(2),
            zeros(size + 2),
            zeros(size + 2) + NO_CLASS,
            zeros(size + 2, dtype=bool),
            zeros(room, room, statistics),
            zeros(2, size + 2 if len(activity) else 0),
            memo,
            layers,
            activity,
        )
        graph = Graph(
            padded(parents), padded(unknowns), zeros(columns, dtype=float), zeros(columns, columns, dtype=float)
        )
        return cls(
            blocks,
            graph,
            np.zeros((size + 2, 2, statistics), np.int64),
            np.zeros((2, 2 * size + _SPARE)),
            np.zeros((4, size), np.int64),
            np.zeros((4, columns + _SPARE)),
            np.zeros((4, columns), bool),
            np.zeros((count, len(MOVES), 2), np.int64),
        )


@compiled
def _blocks_at(stack: Blocks, i: int, memo: np.ndarray) -> Blocks:
    classes, sizes, labels, sides = stack.classes[i], stack.sizes[i], stack.labels[i], stack.sides[i]
    hyper, totals, counts, summed = stack.hyper[i], stack.totals[i], stack.counts[i], stack.class_activity[i]
    return Blocks(classes, hyper, totals, sizes, labels, sides, counts, summed, memo, stack.layers, stack.activity)


@compiled
def graph_at(stack: Graph, i: int) -> Graph:
    return Graph(stack.parents[i], stack.unknowns[i], stack.scores[i], stack.gains[i])


@compiled
def replica(replicas: Replicas, index: int, rung: int) -> State:
    blocks = replicas.blocks
    memo = replicas.blocks.memo[index]
    scratch = Scratch(
        _blocks_at(blocks, -1, memo),
        graph_at(replicas.graph, -1),
        replicas.links,
        replicas.weights,
        replicas.nodes,
        replicas.numbers,
        replicas.masks,
    )
    return State(_blocks_at(blocks, index, memo), graph_at(replicas.graph, index), scratch, replicas.acceptance[rung])


@by_type
def score_graph(evidence: Any, graph: Graph) -> None:
    raise NotImplementedError


@score_graph.register
def _no_graph(evidence: ListedPairs, graph: Graph) -> None:
    pass


@score_graph.register
def _every_family(evidence: ScoredTable, graph: Graph) -> None:
    for node in range(len(graph.scores)):
        rescore(evidence, graph, node)


@compiled
def recount(prior: ClassPrior, evidence: Any, blocks: Blocks, graph: Graph, scratch: Scratch) -> None:
    """Work out the counts from the classes and the graph alone, adding one node at a time."""
    wanted = scratch.nodes[0]
    for c in range(blocks.totals[CLASSES]):
        blocks.sizes[c], blocks.labels[c] = 0, NO_CLASS
        for way in range(2 * has_counts(blocks)):
            blocks.class_activity[way, c] = 0
        for other in range(0 if prior.sparse else blocks.totals[CLASSES]):
            for value in range(statistic_count(blocks)):
                blocks.counts[c, other, value] = 0
    blocks.totals[CLASSES] = blocks.totals[EDGES] = 0
    for node, own in enumerate(blocks.classes):
        wanted[node] = own
        blocks.classes[node] = NO_CLASS
        blocks.totals[CLASSES] = max(blocks.totals[CLASSES], own + 1)
        blocks.labels[own] = max(blocks.labels[own], prior.known[node])
        blocks.sides[own] = node >= prior.rows
    check_room(prior, blocks)
    for node, own in enumerate(wanted):
        count_links(evidence, graph.parents, blocks, node, scratch.links)
        add_links(prior, blocks, own, scratch.links, 1)
        seat(blocks, node, own, 1)
