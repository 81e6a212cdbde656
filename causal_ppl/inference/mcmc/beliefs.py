"""The weights on edges that give each believed one its prior probability.

An edge's prior probability also depends on the classes, the rates, other knowledge and the other beliefs. So the
weights are found by stochastic approximation (Robbins and Monro 1951), from a chain that sees no data.
"""

from dataclasses import replace

import numpy as np
from scipy.special import logit

from causal_ppl.data.table.table import Table
from causal_ppl.inference.mcmc.initialisation.warm_up import new_chain, under_own_prior
from causal_ppl.inference.mcmc.run.setup import Setup
from causal_ppl.inference.mcmc.run.sweeper import Sweeper
from causal_ppl.model.problem import Problem
from causal_ppl.model.scores.bge.score import BGe
from causal_ppl.results.draws import Draws

_ROUNDS = 120  # The first half find the weights, and the second are averaged.
_WORK = 1e5  # sweeps times pairs of columns, in a round
_SWEEPS = (2, 500)
_FIRST_GUESS = 0.1  # of an edge's probability without a weight
_LONGEST_STEP = 1.5


def weighted(problem: Problem) -> Problem:
    """The problem with its `edge_weights`. They are a part of the model, so no seed changes them."""
    beliefs = problem.knowledge.beliefs
    if beliefs is None:
        return problem
    believed = ~np.isnan(beliefs)
    wanted = beliefs[believed]
    prior = _without_data(problem)
    setup = Setup(prior, maximise=False)
    matrix = np.zeros(beliefs.shape)
    chain = under_own_prior(prior, new_chain(prior, np.random.SeedSequence(0)), sweeps=0)
    sweeps = int(np.clip(_WORK / beliefs.size, *_SWEEPS))
    # A pair's two edges exclude each other, so each one's odds are against neither being there.
    neither = np.maximum(1 - np.nan_to_num(beliefs) - np.nan_to_num(beliefs.T), 1e-3)[believed]
    weights = np.log(wanted / neither) - logit(_FIRST_GUESS)
    kept = []
    for number in range(_ROUNDS):
        matrix[believed] = weights
        sweeper = Sweeper(setup.weighing(matrix), pace=sweeps)
        recorded = range(chain.sweeps + 1, chain.sweeps + sweeps + 1)
        *_, chain = sweeper.sweeps(replace(chain, records=()), recorded[-1], recorded=recorded)
        reached = Draws.unpacked(chain.draws["graphs"])[:, believed].mean(axis=0)
        kept.append((weights, reached))
        step = (wanted - reached) / (wanted * (1 - wanted) + 0.01) / (1 + number / 2) ** 0.6
        weights = weights + np.clip(step, -_LONGEST_STEP, _LONGEST_STEP)
    weights, reached = np.mean(kept[_ROUNDS // 2 :], axis=0)
    return problem.believing(weights, reached)


def _without_data(problem: Problem) -> Problem:
    """A column that is set in every row has no term in the likelihood."""
    size = len(problem.start)
    table = Table(np.tile([[0.0], [1.0]], size), kind="continuous")
    table.intervened = np.ones((2, size), bool)
    return replace(problem, evidence=table, score=BGe(scale=1))
