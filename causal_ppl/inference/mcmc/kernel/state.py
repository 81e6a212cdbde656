"""What the kernels read and change: the target that a chain samples, and the state that it is in."""

from typing import Any, NamedTuple

import numpy as np

HYPERPARAMETERS = ("alpha", "b1", "b2", "leak")
ALPHA, B1, B2, LEAK = range(4)  # The leaks of any further layers follow.
DISPERSION = -1  # of counts
STATISTICS = 3  # of each layer, along the last axis of counts; `block_likelihood` reads them
OUT, IN = range(2)
CLASSES, EDGES = range(2)
FORBIDDEN, FREE, REQUIRED = range(3)
NO_CLASS = -1

MOVES = (
    "hyperparameters",
    "split_merge",
    "class_order",
    "node_class",
    "parents",
    "parent_swap",
    "reinsertion",
    "jump",
    "reversal",
    "whole_graph",
    "unknowns",
    "hidden_pair",
    "hidden_children",
    "partitions",
    "triangles",
)
HYPER, SPLIT_MERGE, CLASS_ORDER = range(3)  # for any evidence
NODE_CLASS = 3  # for a relation
PARENTS, PARENT_SWAP, REINSERTION, JUMP, REVERSAL, WHOLE_GRAPH, UNKNOWNS = range(4, 11)  # for a table
HIDDEN_PAIR, HIDDEN_CHILDREN = range(11, 13)  # for a table with hidden causes
PARTITIONS = 13  # beside WHOLE_GRAPH
TRIANGLES = 14  # for a wide table


class ClassPrior(NamedTuple):
    """`BlockPrior` or `SparsePrior`, with what is known of the classes."""

    known: np.ndarray  # [node] the label of its given class, or NO_CLASS
    order_known: bool  # The labelled classes stay in their order.
    inferred: np.ndarray  # [hyperparameter] bool
    shapes: np.ndarray  # [label, label, 2] where beta is given for each pair of classes, and otherwise empty
    ordered: bool
    undirected: bool  # As in a bipartite relation too, each pair is counted in both directions and scored once.
    rows: int  # how many nodes are on a bipartite relation's first side; for other evidence, all of them
    paper: bool  # form "paper"
    sparse: bool  # Every node is a class of its own, and all forward pairs make up one block.
    maximise: bool  # Unknown entries take their best values, as in a search, and are not summed out.


class ListedPairs(NamedTuple):
    """A relation, as each node's listed pairs in compressed rows."""

    start: np.ndarray  # [node + 1]
    other: np.ndarray  # [entry] the node at the other end
    way: np.ndarray  # [entry] OUT or IN
    value: np.ndarray  # [entry] the statistic that the pair counts towards
    times: np.ndarray  # [entry] its count; empty without counts
    unlisted: np.ndarray  # [layer] the statistic of every other possible pair
    rows: int  # as in ClassPrior


class Surrogate(NamedTuple):
    """A simpler model of a table, for proposals. A subset of a node's candidate parents is an integer of their bits."""

    candidates: np.ndarray  # [node, bit]
    bits: np.ndarray  # [child, parent] the subset of that candidate alone; 0 for any other node, or a known edge
    families: np.ndarray  # [node, subset] the log weight of having these parents, beside the required ones
    within: np.ndarray  # [node, subset] summed over all parent sets in the subset
    alpha: float
    odds: float  # of an edge


class ScoredTable(NamedTuple):
    scorer: Any  # see `model.scores.interface`
    status: np.ndarray  # [child, parent] FORBIDDEN, FREE or REQUIRED
    surrogate: Surrogate
    edge_weights: np.ndarray  # [child, parent] as in Problem; empty without beliefs


class Temperature(NamedTuple):
    """The density P(z) ^ classes * P(G | z) ^ edges * P(table | G) ^ table * exp(-edge_penalty * edge count)."""

    classes: float = 1.0
    edges: float = 1.0
    table: float = 1.0
    edge_penalty: float = 0.0


class Target(NamedTuple):
    prior: ClassPrior
    evidence: Any  # ListedPairs or ScoredTable
    temperature: Temperature


class Blocks(NamedTuple):
    """Classes, numbered in their order, with the counts for each pair. Entries past the last class are empty."""

    classes: np.ndarray  # [node], or NO_CLASS while a move holds the node
    hyper: np.ndarray  # [hyperparameter]
    totals: np.ndarray  # the numbers of CLASSES and of EDGES
    sizes: np.ndarray  # [class]
    labels: np.ndarray  # [class] as in `ClassPrior.known`
    sides: np.ndarray  # [class] bool: its nodes are on a bipartite relation's second side
    counts: np.ndarray  # [class, class, value]; unused under a sparse prior
    class_activity: np.ndarray  # [way, class] summed over its nodes
    # The rest is not part of the state.
    memo: np.ndarray  # for `log_gamma`
    layers: Any  # how many relations share the classes. None compiles a kernel for one relation of 0s and 1s alone.
    activity: np.ndarray  # [node, way] in ACTIVITY_STEPS; empty without counts


class Graph(NamedTuple):
    """A table's graph. For a relation the arrays are empty."""

    parents: np.ndarray  # [child, parent] bool
    unknowns: np.ndarray  # the score's own
    scores: np.ndarray  # [child]
    gains: np.ndarray  # [child, parent] from `toggles`


class Scratch(NamedTuple):
    """Room for any one move. Nothing in it lasts from one move to the next."""

    blocks: Blocks
    graph: Graph
    links: np.ndarray  # [class, way, value] one node's pairs with each class
    weights: np.ndarray  # [2, place]; this and `numbers` have columns to spare
    nodes: np.ndarray  # [4, node] integers
    numbers: np.ndarray  # [4, node]
    masks: np.ndarray  # [4, node] bool


class State(NamedTuple):
    blocks: Blocks
    graph: Graph
    scratch: Scratch
    acceptance: np.ndarray  # [move, 2] how many steps were tried, and how many changed the state
