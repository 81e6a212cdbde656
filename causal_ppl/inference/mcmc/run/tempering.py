"""Parallel tempering's ladder: hotter copies of a chain cross between modes, and swaps weigh the modes correctly.

A rung's inverse temperature is the power to which it raises the likelihood.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import erfcinv

from causal_ppl.inference.mcmc.kernel.state import Temperature
from causal_ppl.inference.mcmc.run.chain import Chain
from causal_ppl.model.problem import Problem

InverseTemperatures = tuple[float, ...]
_SWAP_RATE = 0.35  # the least that neighbouring rungs are spaced for


def can_be_tempered(chains: list[Chain]) -> bool:
    """Only the coldest rung has hidden causes, and it cannot swap while it has any."""
    shares = [np.mean(chain.draws.get("n_hidden", np.zeros(1)) > 0) for chain in chains]
    return bool(np.mean(shares) < 0.5)


def temperatures(problem: Problem, inverse_temperatures: Sequence[float]) -> list[Temperature]:
    if problem.score is None:
        return [Temperature(edges=inverse_temperature) for inverse_temperature in inverse_temperatures]
    # Tempering also weakens what a score charges for an edge, about log(rows) / 2. A penalty keeps hot graphs sparse.
    charge = np.log(len(problem.table.cells)) / 2
    return [
        Temperature(table=inverse_temperature, edge_penalty=(1 - inverse_temperature) * charge)
        for inverse_temperature in inverse_temperatures
    ]


def _hottest(problem: Problem) -> float:
    """At this inverse temperature the evidence weighs less than one row, or than one node's pairs."""
    return 0.5 / (len(problem.start) if problem.score is None else len(problem.table.cells))


def first_ladder(problem: Problem, rungs: int) -> InverseTemperatures:
    lowest = max(_hottest(problem), np.exp(-3 * (rungs - 1) / len(problem.start)))
    return tuple(np.geomspace(1, lowest, rungs).tolist())


def respaced(problem: Problem, inverse_temperatures: InverseTemperatures, rates: np.ndarray) -> InverseTemperatures:
    """A ladder that swaps equally often at every rung, and is as hot at the top as that many rungs can reach.

    Between normal log likelihoods the swap rate is erfc of a distance, and such distances add up.
    """
    depths = -np.log(inverse_temperatures)
    deepest = -np.log(_hottest(problem))
    steps = erfcinv(np.clip(rates, 1e-3, 0.99))
    beyond = steps[-1] * max(deepest - depths[-1], 0) / (depths[-1] - depths[-2])
    distances = np.cumsum([0, *steps, beyond])
    wanted = np.linspace(0, min(distances[-1], len(steps) * erfcinv(_SWAP_RATE)), len(inverse_temperatures))
    return tuple(np.exp(-np.interp(wanted, distances, [*depths, deepest])).tolist())


def swap_rates(chains: list[Chain], since: int) -> np.ndarray:
    """Between each rung and the next, which have a turn in every other sweep."""
    return 2 * np.sum([chain.swap_chance for chain in chains], axis=0) / sum(chain.sweeps - since for chain in chains)


def account(
    problem: Problem, inverse_temperatures: InverseTemperatures, chains: list[Chain], since: int
) -> dict[str, Any]:
    """For a result's details."""
    return {
        "heats": list(inverse_temperatures),
        "swap_rates": np.minimum(swap_rates(chains, since), 1).tolist(),
        "round_trips": [int(chain.round_trips[0]) for chain in chains],
        "reaches_prior": bool(inverse_temperatures[-1] < 1.01 * _hottest(problem)),
    }
