"""Update a score's own unknowns, such as BGe's scale."""

from numpy.random import Generator

from causal_ppl.inference.mcmc.kernel.graph import rescore
from causal_ppl.inference.mcmc.kernel.state import UNKNOWNS, State, Target
from causal_ppl.jit.kernels import compiled
from causal_ppl.model.scores.interface import update_unknowns


@compiled
def update_score(rng: Generator, target: Target, state: State) -> None:
    scorer = target.evidence.scorer
    graph = state.graph
    tried, taken = update_unknowns(scorer, rng, graph.unknowns, graph.parents, target.temperature.table)
    state.acceptance[UNKNOWNS, 0] += tried
    state.acceptance[UNKNOWNS, 1] += taken
    if taken:
        for node in range(len(graph.scores)):
            rescore(target.evidence, graph, node)
