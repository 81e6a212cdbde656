"""What a sampler's result says beside its verdict."""

from typing import Any

import numpy as np

from causal_ppl.data.relation.relation import Relation
from causal_ppl.inference.mcmc.kernel.state import PARTITIONS
from causal_ppl.inference.mcmc.run.chain import Chain
from causal_ppl.inference.mcmc.run.surrogate import COMPLETE_UP_TO
from causal_ppl.inference.mcmc.run.tempering import can_be_tempered
from causal_ppl.model.problem import Problem
from causal_ppl.results import build, diagnostics
from causal_ppl.results.diagnostics import Diagnosis
from causal_ppl.results.draws import Draws

LEAST_CROSSINGS = 20  # of each chain: partitions taken, or round trips, that have come down from the hottest rung


def modes_notice(problem: Problem, chains: list[Chain], tempering: dict[str, Any] | None) -> list[str]:
    """How far separate modes were weighed. Nothing needs saying where they all were."""
    free = can_be_tempered(chains)
    unseen = "a mode that no chain found would go unseen"
    # A whole graph is accepted given the imputed cells and the hidden causes, which can hold a chain in its mode.
    if free and not problem.has_blanks and min(chain.acceptance[PARTITIONS, 1] for chain in chains) >= LEAST_CROSSINGS:
        if len(problem.start) <= COMPLETE_UP_TO:
            return []
        return [f"The chains took whole graphs in new orders, which weighs the likely modes; further off, {unseen}."]
    if tempering is None:
        remedy = "temperatures=8 (--temperatures 8)" if free else "chains=16 (--chains 16)"
        return [
            f"The chains started apart but were not tempered, so separate modes were not weighed, and {unseen}."
            f" To look further, fit again with {remedy}."
        ]
    if (trips := min(tempering["round_trips"])) < LEAST_CROSSINGS:
        return [
            f"The chains were tempered, but one made only {trips} round trips between its coldest and hottest copy, so"
            f" separate modes were not weighed, and {unseen}. Run with more iterations."
        ]
    if not tempering["reaches_prior"]:
        return [
            f"The chains were tempered, with the likelihood raised to powers down to {tempering['heats'][-1]:.2g}. That"
            f" weighs nearby modes; further off, {unseen}. More temperatures reach further."
        ]
    return []


def precision_notice(diagnosis: Diagnosis) -> list[str]:
    if diagnosis.precise or not diagnosis.converged:
        return []
    r_hat, ess = diagnosis.worst
    return [
        f"The chains agree, but the step limit came before R-hat {diagnostics.PRECISE_R_HAT} and ESS"
        f" {diagnostics.PRECISE_ESS}: the worst are {r_hat:.3f} and {ess:.0f}. Quote probabilities with their errors,"
        " or run with more iterations."
    ]


def stack_notices(weights: dict[str, float], shown: str, diagnosis: Diagnosis) -> list[str]:
    shares = ", ".join(f"{name} {weight:.2f}" for name, weight in weights.items())
    notices = [
        f"These probabilities are a weighted mean of {len(weights)} models, with weights learned on held-out pairs:"
        f" {shares}. Classes and laws come from the {shown} alone."
    ]
    if (diagnosis.edge_gap or 0) > diagnostics.MOST_EDGE_GAP:
        notices.append(
            f"Single chains of the block model differ by up to {diagnosis.edge_gap:.2f} on a pair. They are averaged"
            " equally, so separate modes were not weighed."
        )
    return notices


def hidden_notice(draws: Draws, most: int) -> list[str]:
    if (draws.scalars["n_hidden"] == most).mean() < 0.1:
        return []
    return [f"Many draws have {most} hidden causes, which is all that were allowed. For more, raise hidden (--hidden)."]


def leaked_shares(relation: Relation, draws: Draws) -> np.ndarray:
    """Of the observed edges, those against the order, and those inside a class."""
    assert draws.classes is not None
    source, target = np.concatenate([part.present for part in relation.parts]).T
    steps = np.sign([draws.classes[spot][target] - draws.classes[spot][source] for spot in draws.spots(20)])
    return np.array([(steps < 0).sum(), (steps == 0).sum()]) / max(steps.size, 1)


def leak_notice(problem: Problem, draws: Draws) -> list[str]:
    if not isinstance(problem.evidence, Relation) or not build.described(problem, draws).ordered:
        return []
    if (share := leaked_shares(problem.evidence, draws).sum()) < 0.1:
        return []
    return [
        f"{share:.0%} of the observed edges lie inside a class or run against the order, where only the leak explains"
        " them. BlockPrior(ordered=False) (--unordered) may fit and predict better."
    ]
