"""A search for hidden causes of many columns, to find a chain a good place to start.

Without such a cause, its children are linked to one another, and no reversible move undoes so many edges at once. So a
trial puts a new cause in the place of a dense part of the graph, or drops one, and lets the rest settle. It is kept if
it raises the mean log joint, which is a lower bound on the evidence for that neighbourhood.
"""

from dataclasses import replace

import numpy as np

from causal_ppl.inference.mcmc.kernel.state import ClassPrior
from causal_ppl.inference.mcmc.run.chain import Chain, Slices, generator, stream_of
from causal_ppl.inference.mcmc.run.sweeper import Sweeper
from causal_ppl.model.scores.bge.hidden import loadings_of

TRIALS = 60
_FIRST_ROWS, _STAGES, _SWEEPS = 150, 3, 15
_DROPS, _ADDS = 0.55, 0.6  # the shares of the trials that do so, where there is a cause already
_LEAST_VARIANCE = 0.1  # of a new cause, and of its children's noise


def search(sweeper: Sweeper, chain: Chain, prior: ClassPrior, end: int) -> Slices:
    """Each trial counts as a sweep. While none has found a cause, one that fails by far counts as many."""
    while chain.sweeps < end:
        rng = generator(chain.stream)
        rival = _rival(sweeper, chain, prior, rng)
        loss = np.inf
        if rival is not None:
            loss = _mean_log_joint(sweeper, chain, prior, rng) - _mean_log_joint(sweeper, rival, prior, rng)
        kept = rival if rival is not None and loss < 0 else chain
        spent = 1 if kept.equations.size else 1 + max(loss, 0) / 2
        chain = replace(kept, sweeps=int(min(chain.sweeps + spent, end)), stream=stream_of(rng), records=())
        yield chain
    return chain


def _rival(sweeper: Sweeper, chain: Chain, prior: ClassPrior, rng: np.random.Generator) -> Chain | None:
    if not chain.equations.size:  # Where there are two, the first alone may gain nothing.
        rival = _with_new_cause(sweeper, chain, prior, rng)
        return (rival and rng.random() < 0.5 and _with_new_cause(sweeper, rival, prior, rng)) or rival
    if rng.random() < _DROPS:
        chain = _reordered(sweeper, _without_cause(sweeper, chain, rng), prior, rng)
    return (rng.random() < _ADDS and _with_new_cause(sweeper, chain, prior, rng)) or _settled(
        sweeper, chain, prior, rng
    )


def _without_cause(sweeper: Sweeper, chain: Chain, rng: np.random.Generator) -> Chain:
    """One of few children is the likeliest to go."""
    equations = chain.equations.copy()
    loadings = loadings_of(equations, sweeper.problem.hidden.most)
    sizes = np.count_nonzero(loadings, axis=0)
    weights = (sizes > 0) / np.maximum(sizes, 1)
    cause = rng.choice(len(sizes), p=weights / weights.sum())
    equations[:, -1] += loadings[:, cause] ** 2
    loadings[:, cause:] = np.pad(loadings[:, cause + 1 :], [(0, 0), (0, 1)])
    return replace(chain, equations=equations)


def _with_new_cause(sweeper: Sweeper, chain: Chain, prior: ClassPrior, rng: np.random.Generator) -> Chain | None:
    """It starts as the first principal component of what the present causes leave of a dense part's columns."""
    hidden = sweeper.problem.hidden
    free = chain.parents[0] & ~sweeper.problem.knowledge.needed().T & np.outer(hidden.eligible, hidden.eligible)
    nodes = _dense_part(free | free.T, rng)
    if not len(nodes):
        return None
    drawn = _swept(sweeper, chain, prior, rng, 0).draws
    present = drawn["n_hidden"][0]
    if present == hidden.most:
        return None
    score = sweeper.score(chain)
    columns = score.rows.start[nodes]
    shared = drawn["covariances"][0][:, columns]
    variances, axes = np.linalg.eigh(np.cov(score.values[:, columns].T) - shared.T @ shared)
    loadings = (shared * drawn["children"][0][:, nodes]).T
    loadings[:, present] = axes[:, -1] * np.sqrt(max(variances[-1] - variances[-2], _LEAST_VARIANCE))

    equations = sweeper.equations(chain)
    equations[equations[:, -1] == 0, -1] = 1
    equations[columns] = 0
    equations[columns, -1] = np.maximum(1 - (loadings**2).sum(axis=1), _LEAST_VARIANCE)
    loadings_of(equations, hidden.most)[columns] = loadings
    parents = chain.parents.copy()
    parents[0][np.ix_(nodes, nodes)] &= ~free[np.ix_(nodes, nodes)]
    return _settled(sweeper, replace(chain, parents=parents, equations=equations), prior, rng)


def _dense_part(links: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A node that is in many triangles, and the others of those."""
    triangles = links * (links.astype(float) @ links)
    weights = triangles.sum(axis=1) ** 2
    if not weights.any():
        return np.zeros(0, int)
    centre = rng.choice(len(links), p=weights / weights.sum())
    return np.append(np.flatnonzero(triangles[centre]), centre)


def _settled(sweeper: Sweeper, chain: Chain, prior: ClassPrior, rng: np.random.Generator) -> Chain:
    """With fewer rows at first, since the causes' values then follow a change of the graph sooner."""
    setup = sweeper.setup
    rows = sweeper.problem.bound_score.statistics.rows.max()
    for power in np.geomspace(min(_FIRST_ROWS / rows, 1), 1, _STAGES):
        sweeper.keep_to(setup.powered(power))
        chain = _reordered(sweeper, _swept(sweeper, chain, prior, rng, _SWEEPS), prior, rng)
    return chain


def _reordered(sweeper: Sweeper, chain: Chain, prior: ClassPrior, rng: np.random.Generator) -> Chain:
    """With known classes there is no search over orders."""
    if not prior.sparse:
        return _swept(sweeper, chain, prior, rng, 0)
    return _swept(sweeper, sweeper.reordered(_swept(sweeper, chain, prior, rng, 0)), prior, rng, 0)


def _mean_log_joint(sweeper: Sweeper, chain: Chain, prior: ClassPrior, rng: np.random.Generator) -> float:
    return float(_swept(sweeper, chain, prior, rng, 2 * _SWEEPS).draws["log_joint"][_SWEEPS:].mean())


def _swept(sweeper: Sweeper, chain: Chain, prior: ClassPrior, rng: np.random.Generator, sweeps: int) -> Chain:
    stream = stream_of(np.random.Generator(np.random.SFC64(rng.integers(2**63))))
    return sweeper.aside(replace(chain, stream=stream), sweeps, prior)
