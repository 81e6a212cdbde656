"""Update those of alpha, b1, b2 and the leak that are inferred, and the dispersion of counts."""

import math

from numpy.random import Generator

from causal_ppl.inference.mcmc.kernel.block_likelihood import absence, has_counts, layer_count
from causal_ppl.inference.mcmc.kernel.density import leaked_pairs, log_classes, log_coefficients, log_edges
from causal_ppl.inference.mcmc.kernel.random_draws import tally, threshold
from causal_ppl.inference.mcmc.kernel.state import ALPHA, B1, B2, CLASSES, DISPERSION, HYPER, LEAK, State, Target
from causal_ppl.jit.kernels import compiled
from causal_ppl.model.priors import B2_MEDIAN, DISPERSION_BOUNDS, LEAK_SHAPE

_ALPHA_STEPS = 3
_SHAPE_DIRECTIONS = ((1.0, 1.0), (1.0, 0.0), (0.0, 1.0))  # in log b1 and log b2


@compiled
def _stride(rng: Generator, reach: float) -> float:
    """A symmetric step whose size is itself random, since the posterior's width is known only roughly."""
    return (2 * rng.random() - 1) * reach * math.exp(-1.5 * rng.random())


@compiled
def _update_dispersion(rng: Generator, target: Target, state: State) -> None:
    """Its log is uniform. A long step serves the warm-up and small relations, and a short one large relations."""
    prior = target.prior
    blocks = state.blocks
    before = log_edges(prior, blocks) + log_coefficients(target.evidence, prior, blocks)
    for reach in (3.0, 0.3):
        dispersion = blocks.hyper[DISPERSION]
        blocks.hyper[DISPERSION] = dispersion * math.exp(_stride(rng, reach))
        after = log_edges(prior, blocks) + log_coefficients(target.evidence, prior, blocks)
        is_allowed = DISPERSION_BOUNDS[0] <= blocks.hyper[DISPERSION] <= DISPERSION_BOUNDS[1]
        accepted = is_allowed and threshold(rng) < target.temperature.edges * (after - before)
        if accepted:
            before = after
        else:
            blocks.hyper[DISPERSION] = dispersion
        tally(state.acceptance, HYPER, accepted)


@compiled
def update_hyperparameters(rng: Generator, target: Target, state: State) -> None:
    """Random walks in the logs, each with its Jacobian, and a Gibbs step for the leak."""
    prior = target.prior
    temperature = target.temperature
    blocks = state.blocks
    hyper = state.blocks.hyper
    count = 1 if prior.sparse else blocks.totals[CLASSES]
    if prior.inferred[ALPHA]:
        before = log_classes(prior, blocks)
        for _ in range(_ALPHA_STEPS):
            alpha = hyper[ALPHA]
            stride = _stride(rng, 8 / math.sqrt(count))
            hyper[ALPHA] = alpha * math.exp(stride)
            after = log_classes(prior, blocks)
            accepted = threshold(rng) < temperature.classes * (after - before) + alpha - hyper[ALPHA] + stride
            if accepted:
                before = after
            else:
                hyper[ALPHA] = alpha
            tally(state.acceptance, HYPER, accepted)

    if prior.inferred[B1]:
        before = log_edges(prior, blocks)
        for along_b1, along_b2 in _SHAPE_DIRECTIONS:
            b1 = hyper[B1]
            b2 = hyper[B2]
            stride = _stride(rng, min(16 / count, 5.0))
            hyper[B1], hyper[B2] = b1 * math.exp(along_b1 * stride), b2 * math.exp(along_b2 * stride)
            after = log_edges(prior, blocks)
            log_prior_ratio = b1 - hyper[B1] + 2 * math.log((B2_MEDIAN + b2) / (B2_MEDIAN + hyper[B2]))
            jacobian = (along_b1 + along_b2) * stride
            accepted = threshold(rng) < temperature.edges * (after - before) + log_prior_ratio + jacobian
            if accepted:
                before = after
            else:
                hyper[B1], hyper[B2] = b1, b2
            tally(state.acceptance, HYPER, accepted)

    if has_counts(blocks):
        _update_dispersion(rng, target, state)

    for layer in range(layer_count(blocks) * prior.inferred[LEAK]):
        absent, present, _ = leaked_pairs(prior, blocks, layer)
        second = LEAK_SHAPE[1] + temperature.edges * absence(blocks) * absent
        hyper[LEAK + layer] = rng.beta(LEAK_SHAPE[0] + temperature.edges * present, second)
