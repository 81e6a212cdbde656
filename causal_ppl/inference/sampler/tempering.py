"""Parallel tempering's ladder: hotter copies of a chain cross between modes, and swaps weigh the modes correctly.

A rung's heat is the power to which it raises the likelihood.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import erfcinv

from causal_ppl.inference.sampler.chain import Chain
from causal_ppl.inference.sampler.state import Temperature
from causal_ppl.model.problem import Problem

Heats = tuple[float, ...]
_SWAP_RATE = 0.35  # the least that neighbouring rungs are spaced for
LEAST_ROUND_TRIPS = 10  # of each chain, from the coldest rung to the hottest and back


def temperatures(problem: Problem, heats: Sequence[float]) -> list[Temperature]:
    if problem.score is None:
        return [Temperature(edges=heat) for heat in heats]
    # Heat also weakens what a score charges for an edge, about log(rows) / 2. The toll keeps hot graphs sparse.
    charge = np.log(len(problem.table.values)) / 2
    return [Temperature(table=heat, toll=(1 - heat) * charge) for heat in heats]


def _lowest_heat(problem: Problem) -> float:
    """At this heat the evidence weighs less than one row, or than one node's pairs."""
    return 0.5 / (len(problem.start) if problem.score is None else len(problem.table.values))


def first_heats(problem: Problem, rungs: int) -> Heats:
    lowest = max(_lowest_heat(problem), np.exp(-3 * (rungs - 1) / len(problem.start)))
    return tuple(np.geomspace(1, lowest, rungs).tolist())


def respaced(problem: Problem, heats: Heats, rates: np.ndarray, fewest: int, most: int) -> Heats:
    """A ladder that swaps equally often at every rung, and reaches the lowest heat if `most` rungs are enough.

    Between normal log likelihoods the swap rate is erfc of a distance, and such distances add up.
    """
    depths, deepest = -np.log(heats), -np.log(_lowest_heat(problem))
    steps = erfcinv(np.clip(rates, 1e-3, 0.99))
    beyond = steps[-1] * max(deepest - depths[-1], 0) / (depths[-1] - depths[-2])
    distances = np.cumsum([0, *steps, beyond])
    rungs = int(np.clip(np.ceil(distances[-1] / erfcinv(_SWAP_RATE)) + 1, fewest, most))
    wanted = np.linspace(0, min(distances[-1], (rungs - 1) * erfcinv(_SWAP_RATE)), rungs)
    return tuple(np.exp(-np.interp(wanted, distances, [*depths, deepest])).tolist())


def swap_rates(chains: list[Chain], since: int) -> np.ndarray:
    """Between each rung and the next, which have a turn in every other sweep."""
    return 2 * sum(chain.swap_chance for chain in chains) / sum(chain.sweeps - since for chain in chains)


def has_mixed(heats: Heats, chains: list[Chain]) -> bool:
    """Whether every chain's ladder, if it has one, has carried enough states from end to end."""
    return len(heats) == 1 or min(chain.round_trips[0] for chain in chains) >= LEAST_ROUND_TRIPS


def account(problem: Problem, heats: Heats, chains: list[Chain], since: int) -> dict[str, Any]:
    """For a result's details."""
    return {
        "heats": list(heats),
        "swap_rates": np.minimum(swap_rates(chains, since), 1).tolist(),
        "round_trips": [int(chain.round_trips[0]) for chain in chains],
        "reaches_prior": bool(heats[-1] < 1.01 * _lowest_heat(problem)),
    }


def notice(found: dict[str, Any] | None) -> list[str]:
    """How far separate modes were weighed, from an `account`. Nothing needs saying where they all were."""
    unseen = "a mode that no chain found would go unseen"
    if found is None:
        return [
            f"The chains started apart but were not tempered, so separate modes were not weighed, and {unseen}."
            " To check, fit again with temperatures=8 (--temperatures 8)."
        ]
    if min(found["round_trips"]) < LEAST_ROUND_TRIPS:
        return [
            f"The chains were tempered, but one made only {min(found['round_trips'])} round trips between its coldest and"
            f" hottest copy, so separate modes were not weighed, and {unseen}. Run with more iterations."
        ]
    if not found["reaches_prior"]:
        return [
            f"The chains were tempered down to the likelihood's power {found['heats'][-1]:.2g}. That weighs nearby"
            f" modes; further off, {unseen}. More temperatures reach further."
        ]
    return []
