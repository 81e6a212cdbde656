"""The posterior by enumeration: the truth that every sampler is tested against."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from causal_ppl.data.knowledge import Evidence
from causal_ppl.data.relation.relation import Relation
from causal_ppl.errors import InputError, whole, within_limit
from causal_ppl.graphs.dags import closure
from causal_ppl.inference.adaptation.adaptation import Adaptation
from causal_ppl.model import counts, joint
from causal_ppl.model.priors import DISPERSION_BOUNDS, BlockPrior, Prior, SparsePrior
from causal_ppl.model.problem import Problem
from causal_ppl.model.scores.enumeration import family_scores, subsets
from causal_ppl.model.scores.interface import Score
from causal_ppl.results.build import from_draws
from causal_ppl.results.draws import Draws, pack
from causal_ppl.results.result import Result

MOST_NODES = 8  # 545,835 ordered partitions
MOST_WITHOUT_ORDER = 10  # nodes of an undirected or a bipartite relation: 115,975 partitions
FEWER_WITH_COUNTS = 2  # nodes, since each partition then comes with every one of the dispersions
_DISPERSIONS = np.geomspace(*DISPERSION_BOUNDS, 193)[1::2]  # the middles of equal steps in its log
MOST_COLUMNS = 5  # 277,921 pairs of a graph and its classes
_BATCH = 20_000
_MOST_WEIGHT = 30  # of a believed edge, in logs. Two that add up to 1 would have no bound.


class States(NamedTuple):
    """Every state of nonzero prior. A relation's states are classes alone: its unknown entries sum out."""

    log_joint: np.ndarray  # [state]
    classes: np.ndarray  # [state, d]; under SparsePrior, each node's place in the order
    graphs: np.ndarray | None = None  # [state, d, d]
    dispersion: np.ndarray | None = None  # [state] of counts


def exact(
    evidence: Evidence,
    *,
    seed: int,
    prior: Prior | None = None,
    score: Score | None = None,
    draws: int = 4000,
    classes: Any = None,
    forbidden: Any = None,
    required: Any = None,
    tiers: Any = None,
    beliefs: Any = None,
) -> Result:
    """The exact posterior of a relation of up to 8 nodes (10 if undirected or bipartite) or a table of up to 5 columns.

    Counts allow two nodes fewer. The prior's numbers must all be given; the dispersion of counts, and a score's scale
    that is left out, are integrated over. `edges`, `expected_counts`, `same_class` and a table's `ancestors` are exact;
    the other summaries are read from `draws` independent draws.
    `details["log_evidence"]` is the log of the joint probability summed over all that the evidence and the
    knowledge allow.
    """
    limit = MOST_COLUMNS
    if isinstance(evidence, Relation):
        limit = MOST_NODES if evidence.kind == "directed" else MOST_WITHOUT_ORDER
        limit -= FEWER_WITH_COUNTS * evidence.has_counts
    within_limit("exact", len(evidence.names), limit, "the states are too many to list. Use method mcmc")
    knowledge = {"classes": classes, "forbidden": forbidden, "required": required, "tiers": tiers, "beliefs": beliefs}
    problem = Problem.pose(evidence, search=False, prior=prior, score=score, **knowledge)
    _need_all_given(problem)
    draws = whole("draws", draws)
    adaptation = Adaptation.of(problem, imputes=False, wanted=score is None)
    problem = adaptation.sampled

    states = enumerate_states(problem)
    weights = softmax(states.log_joint)
    rng = np.random.default_rng(seed)
    chosen = rng.choice(len(weights), (1, draws), p=weights)
    result = from_draws(
        adaptation.asked,
        adaptation.spread(_drawn(problem, states, chosen, rng)),
        kind="posterior",
        settings={"draws": draws},
        arrays={name: adaptation.spread_pairs(own) for name, own in _marginals(problem, states, weights).items()},
        notices=adaptation.notices,
    )
    return replace(result, details={"log_evidence": float(logsumexp(states.log_joint))})


def _need_all_given(problem: Problem) -> None:
    integrated = problem.score.hyperparameters if problem.score else {"dispersion": None}
    missing = [name for name, value in problem.hyperparameters.items() if value is None and name not in integrated]
    if missing:
        names = ", ".join(dict.fromkeys("beta" if name in ("b1", "b2") else name for name in missing))
        raise InputError(
            f"Method 'exact' infers none of the prior's numbers, so give {names}: for example"
            " prior=BlockPrior(alpha=1, beta=(1, 1), leak=0)."
        )


def partitions(nodes: int, *, ordered: bool = True) -> np.ndarray:
    """[partition, node]: every way to put the nodes in classes 0 to K - 1."""
    found = np.zeros((1, 1), np.int8)
    for size in range(1, nodes):
        count = found.max(axis=1) + 1
        grown = []
        for label in range(size + 1):
            joined = found[count > label]
            opened = found[count >= label if ordered else count == label]
            both = np.concatenate([joined, opened + (opened >= label)])
            grown.append(np.pad(both, ((0, 0), (0, 1)), constant_values=label))
        found = np.concatenate(grown)
    return found


def _allowed_partitions(problem: Problem) -> np.ndarray:
    known = problem.knowledge.known
    nodes = len(problem.evidence.names)
    if isinstance(problem.prior, SparsePrior):
        found = partitions(nodes)
        return found[found.max(axis=1) == nodes - 1]
    found = partitions(nodes, ordered=problem.prior.ordered)
    on_rows, on_columns = (found[:, problem.side == side] for side in (0, 1))
    found = found[(on_rows[:, :, None] != on_columns[:, None, :]).all(axis=(1, 2))]
    labels = known[known >= 0]
    given = found[:, known >= 0]
    compare = np.less if problem.knowledge.order_known and problem.prior.ordered else np.equal
    agrees = compare(given[:, :, None], given[:, None, :]) == compare(labels[:, None], labels)
    return found[agrees.all(axis=(1, 2))]


def _members(classes: np.ndarray) -> np.ndarray:
    """[..., node, class] as 0 and 1."""
    return (classes[..., None] == np.arange(classes.shape[-1])).astype(float)


def _undirected(problem: Problem) -> bool:
    return isinstance(problem.evidence, Relation) and not problem.evidence.directed


def _counts(problem: Problem, members: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """[..., class, class]. Undirected pairs are marked once, and counted on or above the diagonal."""
    sums = members.mT @ marked @ members
    return np.triu(sums) + np.tril(sums, -1).mT if _undirected(problem) else sums


def _shapes(problem: Problem, members: np.ndarray) -> np.ndarray:
    """The Beta shapes: [2] if shared, or else [..., class, class, 2]."""
    extra = (0, 0 if problem.activity is None else counts.EXTRA_SHAPE)
    if problem.shapes is None:
        return np.array(problem.prior.beta) + extra
    label = problem.knowledge.known[members.argmax(axis=-2)]
    return problem.shapes[label[..., :, None], label[..., None, :]] + extra


def _log_prior(problem: Problem, classes: np.ndarray, present: np.ndarray, absent: np.ndarray) -> np.ndarray:
    """log P(classes, these entries present, those absent)."""
    if isinstance(problem.prior, SparsePrior):
        return joint.log_sparse(present.sum(axis=(-2, -1)), len(classes), problem.prior)
    members = _members(classes)
    return _log_classes(problem, members) + _log_blocks(problem, members, present, absent)


def _log_classes(problem: Problem, members: np.ndarray) -> Any:
    assert isinstance(problem.prior, BlockPrior)
    sizes = (members[..., problem.side == side, :].sum(axis=-2) for side in np.unique(problem.side))
    return sum(joint.log_classes(own, problem.prior) for own in sizes)


def _log_blocks(problem: Problem, members: np.ndarray, present: np.ndarray, absent: np.ndarray) -> np.ndarray:
    assert isinstance(problem.prior, BlockPrior)
    sums = _counts(problem, members, present), _counts(problem, members, absent)
    return joint.log_blocks(*sums, _shapes(problem, members), problem.prior)


def _layers(problem: Problem) -> np.ndarray:
    """[layer, 2, d, d] a relation's `pair_statistics`."""
    return problem.pair_statistics().reshape(2, -1, *[len(problem.start)] * 2).swapaxes(0, 1)


def _log_relation(problem: Problem, classes: np.ndarray, dispersion: float) -> np.ndarray:
    members = _members(classes)
    total = _log_classes(problem, members)
    for first, second in _layers(problem):
        total += _log_blocks(problem, members, first, dispersion * second)
        if problem.activity is not None:
            total += counts.log_coefficients(first[first > 0], dispersion * second[first > 0]).sum()
    return total


def _relation_states(problem: Problem, found: np.ndarray) -> States:
    dispersions = np.ones(1) if problem.activity is None else _DISPERSIONS
    parts = [_log_relation(problem, found[rows], own) for own in dispersions for rows in _batches(len(found))]
    log_joint = np.concatenate(parts) - np.log(len(dispersions))
    case, state = np.divmod(np.flatnonzero(log_joint > -np.inf), len(found))
    dispersion = None if problem.activity is None else dispersions[case]
    return States(log_joint[log_joint > -np.inf], found[state], dispersion=dispersion)


def _batches(count: int) -> Iterator[slice]:
    return (slice(start, start + _BATCH) for start in range(0, count, _BATCH))


def _graphs_for(classes: np.ndarray, allowed: np.ndarray, needed: np.ndarray) -> np.ndarray:
    forward = classes[:, None] < classes
    if (needed & ~forward).any():
        return np.zeros((0, *needed.shape), bool)
    free = forward & allowed & ~needed
    graphs = np.repeat(needed[None], 2 ** free.sum(), axis=0)
    graphs[:, free] = subsets(free.sum())
    return graphs


def _likelihood(problem: Problem) -> Callable[[np.ndarray], np.ndarray]:
    """From graphs [..., d, d] to log p(table, the score's unknowns | graph), as [..., case of its quadrature]."""
    assert problem.score is not None
    unknowns, weights = problem.score.quadrature()
    families = np.stack([family_scores(problem.bound_score.at(case), len(problem.start)) for case in unknowns], axis=-1)
    nodes = np.arange(len(families))
    return lambda graphs: families[nodes, (1 << nodes) @ graphs].sum(axis=-2) + np.log(weights)


def enumerate_states(problem: Problem) -> States:
    found = _allowed_partitions(problem)
    nodes = len(problem.evidence.names)
    if isinstance(problem.evidence, Relation):
        return _relation_states(problem, found)

    likelihood_of = _likelihood(problem)
    allowed = problem.knowledge.allowed()
    needed = problem.knowledge.needed()
    parts = []
    for classes in found:
        graphs = _graphs_for(classes, allowed, needed)
        likelihood = np.logaddexp.reduce(likelihood_of(graphs), axis=-1)
        log_prior = _log_prior(problem, classes, graphs, ~graphs & ~np.eye(nodes, dtype=bool))
        parts.append((log_prior, likelihood, np.tile(classes, (len(graphs), 1)), graphs))
    log_prior, likelihood, classes, graphs = map(np.concatenate, zip(*parts, strict=True))
    return States(_believed(problem, log_prior, graphs) + likelihood, classes, graphs)


def _believed(problem: Problem, log_prior: np.ndarray, graphs: np.ndarray) -> np.ndarray:
    """The nearest prior, in relative entropy, that gives each believed edge its probability. It has the same total."""
    beliefs = problem.knowledge.beliefs
    if beliefs is None:
        return log_prior
    believed = ~np.isnan(beliefs)
    present = graphs[:, believed].astype(float)

    def dual(weights: np.ndarray) -> tuple[float, np.ndarray]:
        tilted = log_prior + present @ weights
        return logsumexp(tilted) - weights @ beliefs[believed], softmax(tilted) @ present - beliefs[believed]

    bounds = [(-_MOST_WEIGHT, _MOST_WEIGHT)] * believed.sum()
    weights = minimize(dual, np.zeros(believed.sum()), jac=True, bounds=bounds, tol=1e-12).x
    tilted = log_prior + present @ weights
    problem.believing(weights, softmax(tilted) @ present)
    return tilted - logsumexp(tilted) + logsumexp(log_prior)


def _layer_means(problem: Problem, classes: np.ndarray, dispersion: Any, layer: np.ndarray) -> dict[str, np.ndarray]:
    """[state, d, d] each pair's chance of an edge in one layer, and with counts its mean count."""
    assert isinstance(problem.prior, BlockPrior) and problem.prior.leak is not None
    members = _members(classes)
    shapes = _shapes(problem, members)

    def by_pair(blocks: np.ndarray) -> np.ndarray:
        return members @ (np.triu(blocks) + np.triu(blocks, 1).mT if _undirected(problem) else blocks) @ members.mT

    first = by_pair(shapes[..., 0] + _counts(problem, members, layer[0]))
    second = by_pair(shapes[..., 1] + dispersion * _counts(problem, members, layer[1]))
    leak = problem.prior.leak
    leaks = (classes[:, :, None] >= classes[:, None]) & problem.prior.ordered
    if problem.activity is None:
        return {"edges": np.where(leaks, leak, first / (first + second))}
    sizes = problem.relation.where_possible(dispersion * np.outer(*problem.activity.T))
    return {
        "edges": np.where(leaks, 1 - (1 - leak) ** sizes, counts.chance_of_any(first, second, sizes)),
        "counts": sizes * np.where(leaks, leak / (1 - leak), first / (second - 1)),
    }


def _relation_marginals(problem: Problem, states: States, weights: np.ndarray) -> dict[str, np.ndarray]:
    totals: dict[str, Any] = {}
    for rows in _batches(len(weights)):
        dispersion = 1 if states.dispersion is None else states.dispersion[rows, None, None]
        for at, layer in enumerate(_layers(problem)):
            for name, means in _layer_means(problem, states.classes[rows], dispersion, layer).items():
                totals.setdefault(name, np.zeros((problem.layer_count, *means.shape[1:])))
                totals[name][at] += np.tensordot(weights[rows], means, 1)
    return {name: problem.relation.by_layer(total) for name, total in totals.items()}


def _marginals(problem: Problem, states: States, weights: np.ndarray) -> dict[str, np.ndarray]:
    totals: dict[str, Any] = _relation_marginals(problem, states, weights) if states.graphs is None else {}
    for rows in _batches(len(weights)):
        classes = states.classes[rows]
        values = {}
        if states.graphs is not None:
            values = {"edges": states.graphs[rows], "ancestors": closure(states.graphs[rows])}
        if isinstance(problem.prior, BlockPrior):
            values["same_class"] = classes[:, :, None] == classes[:, None, :]
        for name, value in values.items():
            totals[name] = totals.get(name, 0) + np.tensordot(weights[rows], value, 1)
    # Rounding aside, what is certain should read as exactly 1.
    return {name: total.round(12) for name, total in totals.items()}


def _drawn(problem: Problem, states: States, chosen: np.ndarray, rng: np.random.Generator) -> Draws:
    scalars = {"log_joint": states.log_joint[chosen]}
    classes = None
    graphs = None
    if isinstance(problem.prior, BlockPrior):
        classes = states.classes[chosen]
        scalars["n_classes"] = classes.max(axis=-1) + 1
    if states.dispersion is not None:
        scalars["dispersion"] = states.dispersion[chosen]
    if states.graphs is not None:
        graphs = pack(states.graphs[chosen])
        scalars["n_edges"] = states.graphs[chosen].sum(axis=(-2, -1))
    if problem.score is not None and None in problem.score.hyperparameters.values():
        assert states.graphs is not None
        weights = _likelihood(problem)(states.graphs[chosen])
        unknowns = problem.score.quadrature()[0][(weights + rng.gumbel(size=weights.shape)).argmax(axis=-1)]
        scalars |= dict(zip(problem.score.hyperparameters, np.moveaxis(unknowns, -1, 0), strict=True))
    return Draws(scalars, classes, graphs)
