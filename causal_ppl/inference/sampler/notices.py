"""What a sampler's result says beside its verdict."""

import numpy as np

from causal_ppl.evidence.relation import Relation
from causal_ppl.model.problem import Problem
from causal_ppl.results import build, diagnostics
from causal_ppl.results.diagnostics import Diagnosis
from causal_ppl.results.draws import Draws


def precision_notice(diagnosis: Diagnosis) -> list[str]:
    if diagnosis.precise or not diagnosis.converged:
        return []
    r_hat, ess = diagnosis.worst
    return [
        f"The chains agree, but the step limit came before R-hat {diagnostics.PRECISE_R_HAT} and ESS"
        f" {diagnostics.PRECISE_ESS}: the worst are {r_hat:.3f} and {ess:.0f}. Quote probabilities with their errors,"
        " or run with more iterations."
    ]


def leak_notice(problem: Problem, draws: Draws) -> list[str]:
    if not isinstance(problem.evidence, Relation) or not build.described(problem, draws).ordered:
        return []
    assert draws.classes is not None
    source, target = problem.evidence.present.T
    against = [np.sum(draws.classes[spot][source] >= draws.classes[spot][target]) for spot in draws.spots(20)]
    share = np.mean(against) / max(len(source), 1)
    if share < 0.1:
        return []
    return [
        f"{share:.0%} of the observed edges lie inside a class or run against the order, where only the leak explains"
        " them. BlockPrior(ordered=False) (--unordered) may fit and predict better."
    ]
