"""Choosing a table's surrogate from where its chains have been."""

from dataclasses import replace

import numpy as np

from causal_ppl.graphs import dags
from causal_ppl.inference.mcmc.kernel.state import ALPHA, FREE, MOVES, NO_CLASS, Temperature
from causal_ppl.inference.mcmc.run import budget
from causal_ppl.inference.mcmc.run.chain import Chain, generator, stream_of
from causal_ppl.inference.mcmc.run.setup import edge_status
from causal_ppl.inference.mcmc.run.surrogate import Guide
from causal_ppl.inference.mcmc.run.sweeper import Sweeper
from causal_ppl.results import diagnostics, summaries
from causal_ppl.results.draws import Draws

_ORDERS, _SCANS = 64, 4
_RATES = (0.02, 0.9)


def _in_random_orders(sweeper: Sweeper, chain: Chain, rate: float) -> np.ndarray:
    """[child, parent] how often the edge is there. An order that no chain has found will need such parents."""
    required = sweeper.problem.knowledge.needed()
    size = len(required)
    rng = generator(chain.stream)
    orders = np.array([dags.topological_ranks(required, rng.random(size)) for _ in range(_ORDERS)])
    copies = replace(
        chain.with_rungs(_ORDERS),
        stream=stream_of(rng),
        classes=orders,
        parents=np.tile(required.T, (_ORDERS, 1, 1)),
        hyper=np.tile([1, 1e6 * rate, 1e6 * (1 - rate), 0], (_ORDERS, 1)),
    )
    prior = sweeper.prior._replace(sparse=True, known=np.full(size, NO_CLASS))
    schedule = _SCANS * np.isin(MOVES, ("parents", "parent_swap"))
    after = sweeper.sweep(copies, chain.sweeps + 1, [Temperature()] * _ORDERS, range(0), prior, schedule)[0]
    return after.parents.mean(axis=0)


def guide_from(sweeper: Sweeper, chains: list[Chain], draws: Draws) -> Guide:
    """A node's candidates are its neighbours in any chain's `draws`, and then its parents in random orders."""
    problem = sweeper.problem
    classes = np.array([chain.classes[0] for chain in chains])
    forward = (classes[:, :, None] < classes[:, None]).sum() / len(chains)
    rate = float(np.clip(draws.scalars["n_edges"].mean() / max(forward, 1), *_RATES))
    drawn = np.max([summaries.edge_frequencies(part) for part in diagnostics.chain_parts(draws)], axis=0)
    worth = 4 * drawn.T + drawn + _in_random_orders(sweeper, chains[0], rate)
    worth[edge_status(problem, problem.knowledge.allowed()) != FREE] = -1
    np.fill_diagonal(worth, -2)
    candidates = np.argsort(-worth, kind="stable")[:, : budget.candidate_count(problem)]
    unknowns = np.median([chain.unknowns[0] for chain in chains], axis=0)
    alpha = np.median(draws.scalars.get("alpha", chains[0].hyper[0, ALPHA]))
    return Guide(candidates.tolist(), unknowns.tolist(), float(alpha), rate)
