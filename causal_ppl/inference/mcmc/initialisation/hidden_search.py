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

_FIRST_ROWS, _STAGES, _SWEEPS = 250, 2, 25
_DROPS, _ADDS = 0.55, 0.6  # the shares of the trials that do so, where there is a cause already
_SPLITS = 0.5  # of the new causes, which also get the children of another
_NEAR = 30.0  # in the log joint
_BROAD = 4  # children. The moves reach a cause of fewer.
_MOST_FOLLOW_UPS = 4
_TRIANGLES = 6  # that a cause of four or five columns leaves behind
_LEAST_VARIANCE = 0.1  # of a new cause, and of its children's noise


def search(sweeper: Sweeper, chain: Chain, prior: ClassPrior, first: int, end: int) -> Slices:
    """Each trial counts as one of the sweeps from `first` to `end`.

    A third are for finding a first cause. Of those, a trial spends many if it fails by far in a sparse graph.
    """
    found_by = first + (end - first) // 3
    while chain.sweeps < end:
        rng = generator(chain.stream)
        trial = _trial if chain.equations.size else _first_trial
        rival, gain = trial(sweeper, chain, prior, rng)
        kept = rival if gain > 0 else chain
        if kept.equations.size:
            sweeps = max(chain.sweeps + 1, found_by)
        else:
            sweeps = int(min(chain.sweeps + 1 + abs(gain) / max(_density(chain), 0.1), found_by))
            sweeps = end if sweeps == found_by else sweeps
        chain = replace(kept, sweeps=sweeps, stream=stream_of(rng), records=())
        yield chain
    return chain


def _first_trial(sweeper: Sweeper, chain: Chain, prior: ClassPrior, rng: np.random.Generator) -> tuple[Chain, float]:
    """Where there are two causes, the first alone may gain nothing. So in a dense graph a near miss is followed up."""
    rival = _with_new_cause(sweeper, chain, prior, rng)
    if rival is None:
        return chain, -np.inf
    bar = _mean_log_joint(sweeper, chain, prior, rng)
    gain = _mean_log_joint(sweeper, rival, prior, rng) - bar
    for _ in range(min(int(_density(chain)), _MOST_FOLLOW_UPS)):
        if not -_NEAR < gain < 0:
            break
        further = _with_new_cause(sweeper, rival, prior, rng) or rival
        if (further_gain := _mean_log_joint(sweeper, further, prior, rng) - bar) > gain:
            rival, gain = further, further_gain
    is_broad = (
        np.count_nonzero(loadings_of(rival.equations, sweeper.problem.hidden.most), axis=0).max(initial=0) >= _BROAD
    )
    return rival, gain if is_broad else -abs(gain)


def _trial(sweeper: Sweeper, chain: Chain, prior: ClassPrior, rng: np.random.Generator) -> tuple[Chain, float]:
    """A rival, and what it gains."""
    rival = chain
    if rng.random() < _DROPS:
        rival = _reordered(sweeper, _without_cause(sweeper, chain, rng), prior, rng)
    with_new = _with_new_cause(sweeper, rival, prior, rng) if rng.random() < _ADDS else None
    rival = with_new or _settled(sweeper, rival, prior, rng)
    return rival, _mean_log_joint(sweeper, rival, prior, rng) - _mean_log_joint(sweeper, chain, prior, rng)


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
    nodes = _dense_part(free, rng)
    drawn = _swept(sweeper, chain, prior, rng, 0).draws
    present = drawn["n_hidden"][0]
    if present and rng.random() < _SPLITS:  # One cause may stand for two.
        nodes = np.union1d(nodes, np.flatnonzero(drawn["children"][0][rng.integers(present)]))
    if not len(nodes) or present == hidden.most:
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


def _triangles(graph: np.ndarray) -> np.ndarray:
    """[d, d] in how many each link is."""
    links = (graph | graph.T).astype(float)
    return links * (links @ links)


def _density(chain: Chain) -> float:
    """The triangles of its graph, in units of a small hidden cause's."""
    return _triangles(chain.parents[0]).sum() / 6 / _TRIANGLES


def _dense_part(graph: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A node that is in many triangles, and the others of those."""
    triangles = _triangles(graph)
    weights = triangles.sum(axis=1) ** 2
    if not weights.any():
        return np.zeros(0, int)
    centre = rng.choice(len(graph), p=weights / weights.sum())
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
    return float(_swept(sweeper, chain, prior, rng, 3 * _SWEEPS // 2).draws["log_joint"][-_SWEEPS:].mean())


def _swept(sweeper: Sweeper, chain: Chain, prior: ClassPrior, rng: np.random.Generator, sweeps: int) -> Chain:
    stream = stream_of(np.random.Generator(np.random.SFC64(rng.integers(2**63))))
    return sweeper.aside(replace(chain, stream=stream), sweeps, prior)
