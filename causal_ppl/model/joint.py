"""The joint probability of a graph, its classes and a table, in log space and plain NumPy.

The functions on arrays broadcast over leading axes, and take a prior whose numbers are all given.
"""

from collections.abc import Mapping
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import betaln, gammaln, xlog1py, xlogy

from causal_ppl.data.frames import as_frame
from causal_ppl.data.knowledge import Evidence, Knowledge
from causal_ppl.data.names import listing, locate
from causal_ppl.data.relation import alignment
from causal_ppl.data.relation.adjacency import square
from causal_ppl.data.relation.pair_codes import ABSENT, PRESENT
from causal_ppl.data.relation.pairs import locate_pairs
from causal_ppl.data.relation.relation import Relation, assemble
from causal_ppl.data.table.table import Table
from causal_ppl.errors import InputError
from causal_ppl.model import priors
from causal_ppl.model.priors import BlockPrior, Prior, SparsePrior
from causal_ppl.model.problem import Problem
from causal_ppl.model.scores.interface import Score


def log_classes(sizes: np.ndarray, prior: BlockPrior) -> np.ndarray:
    """log P(z) from the classes' sizes [..., k]. Sizes of 0 are padding."""
    assert prior.alpha is not None
    count = (sizes > 0).sum(-1)
    nodes = sizes.sum(-1)
    seating = count * np.log(prior.alpha) + gammaln(prior.alpha) - gammaln(prior.alpha + nodes)
    if prior.form == "paper":
        return seating + 2 * gammaln(sizes + 1).sum(-1) - gammaln(nodes + 1)
    return seating + gammaln(np.maximum(sizes, 1)).sum(-1) - prior.ordered * gammaln(count + 1)


def log_blocks(present: np.ndarray, absent: np.ndarray, shapes: np.ndarray, prior: BlockPrior) -> np.ndarray:
    """log P(entries | z) from their counts [..., k, k], with the rates integrated out. `shapes` is [..., 2]."""
    assert prior.leak is not None
    count = present.shape[-1]
    rated = ~np.tri(count, dtype=bool) if prior.ordered else np.ones((count, count), bool)
    b1, b2 = (np.broadcast_to(shapes[..., i], present.shape)[..., rated] for i in (0, 1))
    blocks = (betaln(b1 + present[..., rated], b2 + absent[..., rated]) - betaln(b1, b2)).sum(-1)
    return blocks + xlogy(present[..., ~rated].sum(-1), prior.leak) + xlog1py(absent[..., ~rated].sum(-1), -prior.leak)


def log_sparse(edges: np.ndarray | int, nodes: int, prior: SparsePrior) -> np.ndarray:
    """log P(G, one of its topological orders) for a DAG with this many edges."""
    assert prior.beta is not None
    b1, b2 = prior.beta
    return betaln(b1 + edges, b2 + nodes * (nodes - 1) // 2 - edges) - betaln(b1, b2) - gammaln(nodes + 1)


def log_score(
    evidence: Evidence | pd.DataFrame,
    graph: Any,
    classes: Any = None,
    *,
    prior: Prior | None = None,
    score: Score | None = None,
) -> float:
    """The natural log of P(graph, classes), times a table's marginal likelihood: what the searches maximise.

    graph: a networkx graph, or a DataFrame or array of 0 and 1 with causes in rows.
    classes: an integer for every node, lower for earlier classes, as a dict, a Series or a sequence in the nodes'
        order. SparsePrior takes none, and scores the graph together with any one of its topological orders.
    prior, score: numbers left out are those of a search. The default is the paper's score.

    Every constant is included. A pair that the prior or the observations rule out scores minus infinity.
    """
    evidence = evidence if (frame := as_frame(evidence)) is None else Table(frame)
    if not isinstance(evidence, Relation | Table):
        raise InputError(f"Evidence is a Relation, a Table or a DataFrame, not a {type(evidence).__name__}.")
    if isinstance(evidence, Relation):
        evidence.refuse_layers("log_score")
        if evidence.has_counts:
            raise InputError("log_score is of 0s and 1s, and this relation has counts. Read it with counts=False.")
    whole = _over(evidence, graph)
    prior = priors.for_search(priors.suited(prior, evidence), table=isinstance(evidence, Table))
    if isinstance(evidence, Table):
        fit = _log_likelihood(evidence, whole, score)
    elif score is not None:
        raise InputError("A score such as BGe or BDeu is for tables; a relation observes its edges directly.")
    else:
        kept = (whole.lookup(evidence.present) == PRESENT).all() and (evidence.lookup(whole.pairs) != ABSENT).all()
        fit = 0.0 if kept else -np.inf
    if isinstance(prior, BlockPrior):
        return float(fit + _log_pair(evidence, whole, classes, prior))
    if classes is not None:
        raise InputError("SparsePrior has no classes. Leave them out, or use BlockPrior.")
    if not nx.is_directed_acyclic_graph(nx.DiGraph(whole.pairs.tolist())):
        return -np.inf
    return float(fit + log_sparse(len(whole.pairs), len(whole.names), prior))


def _over(evidence: Evidence, graph: Any) -> Relation:
    """The graph as a fully known relation over the evidence's nodes. A bare array is read by position."""
    if isinstance(evidence, Relation) and evidence.kind != "directed":
        return alignment.whole(evidence, graph, "The graph")
    if isinstance(graph, nx.Graph):
        edges = locate_pairs(evidence.names, list(graph.to_directed(as_view=True).edges()), "The graph")
    else:
        names, cells = square(graph)
        if len(names) != len(evidence.names):
            raise InputError(f"The graph has {len(names):,} nodes, and the evidence has {len(evidence.names):,}.")
        if pd.isna(cells).any() or not ((cells == 0) | (cells == 1)).all():
            raise InputError("The graph to score must hold only 0 and 1, with no unknown entry.")
        edges = np.argwhere(cells == 1)
        if isinstance(graph, pd.DataFrame):
            edges = locate(evidence.names, names, "The graph")[edges]
    if (loops := edges[:, 0] == edges[:, 1]).any():
        raise InputError(f"The graph to score has a self-loop at {evidence.names[edges[loops.argmax(), 0]]!r}.")
    return assemble(evidence.names, edges, np.full(len(edges), PRESENT), "absent")


def _log_likelihood(table: Table, graph: Relation, score: Score | None) -> float:
    problem = Problem.pose(table, search=True, prior=None, score=score)
    if table.constant[graph.pairs].any():
        return -np.inf
    source, target = graph.pairs.T
    return sum(problem.bound_score.family_score(node, source[target == node]) for node in range(len(table.names)))


def _log_pair(evidence: Evidence, graph: Relation, classes: Any, prior: BlockPrior) -> np.ndarray:
    if isinstance(classes, list | tuple | np.ndarray):
        if len(classes) != len(evidence.names):
            raise InputError(f"There are {len(classes):,} classes for {len(evidence.names):,} nodes.")
        classes = dict(zip(evidence.names, classes, strict=True))
    given = Knowledge.resolve(evidence, classes=classes)
    if missing := [name for name, known in zip(given.names, given.known, strict=True) if known < 0]:
        raise InputError(f"The score needs every node's class, and there is none for {listing(missing)}.")
    if prior.ordered and not given.order_known:
        raise InputError("The score needs the classes' order, so label them with integers, lower for earlier.")
    shapes = np.array(prior.beta)
    if isinstance(prior.beta, Mapping):
        if not prior.ordered:
            raise InputError("beta can be given for each pair of classes only in the ordered model.")
        shapes = priors.shapes_by_label(prior.beta, given.labels, all_known=True, forward_only=True)
    present, absent = (counts if graph.directed else np.triu(counts) for counts in graph.block_counts(given.known))
    seating = sum(log_classes(np.bincount(given.known[graph.side == side]), prior) for side in np.unique(graph.side))
    return seating + log_blocks(present, absent, shapes, prior)
