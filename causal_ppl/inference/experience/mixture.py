"""The default's draws: the model's own, with a share of them drawn again in orders that experience proposes.

Given its order, such a draw is from the model's posterior over graphs and classes, so it still accounts for the
dependences in the table. It keeps the hyperparameters of the chain that it is taken from.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from causal_ppl.causal import directions
from causal_ppl.checks.goodness_of_fit import failures
from causal_ppl.checks.sample import Sample
from causal_ppl.graphs import dags
from causal_ppl.inference.driver import Driver, Job
from causal_ppl.inference.experience.calibration import Calibration
from causal_ppl.inference.experience.orders import Orders
from causal_ppl.inference.mcmc.kernel.state import HYPERPARAMETERS
from causal_ppl.inference.mcmc.run.chain import Chain, stream_of
from causal_ppl.inference.mcmc.run.setup import Setup
from causal_ppl.inference.mcmc.run.sweeper import Sweeper
from causal_ppl.results import summaries
from causal_ppl.results.draws import Draws, Spot

BURN_IN, RECORDED = 8, 6  # sweeps in each order


def mixed(
    setup: Setup, draws: Draws, latent: Sequence[np.ndarray], calibration: Calibration, orders: int, seed: int
) -> tuple[Draws, float]:
    """The draws, and the share of them that were drawn again, in so many `orders` for each chain.

    `draws` are `described`, and `latent` is each chain's last latent state.
    """
    problem = setup.problem
    assert problem.score is not None and draws.graphs is not None and draws.classes is not None
    dag = dags.summary_dag(summaries.edge_frequencies(draws), 0.5)
    share = calibration.share(failures(Sample.of(problem.score.modelled(problem.table), dag, problem.score, "mcmc")))
    if not share:
        return draws, 0.0
    proposed = Orders(problem, calibration, directions.fixed(problem, dag))
    graphs = draws.graphs.copy()
    classes = draws.classes.astype(np.int16)
    count, length = draws.shape
    chosen = np.flatnonzero(np.diff(np.round(np.arange(length + 1) * share)))  # evenly spaced

    def redraw(index: int, rng: np.random.Generator) -> Job:
        own_latent = latent[index]
        blocks = np.array_split(chosen, min(orders, len(chosen)))
        for block, keys in zip(blocks, proposed.keys(rng, len(blocks)), strict=True):
            ranks = proposed.ranks(rng, keys, draws.graph((index, block[0])))
            chain = in_order(setup, draws, (index, block[0]), ranks, own_latent, rng)
            picks = np.arange(len(block)) % RECORDED
            graphs[index, block] = chain.draws["graphs"][picks]
            classes[index, block] = chain.draws["classes"][picks]
            own_latent = chain.latent[0]
            yield 1

    streams = (np.random.Generator(np.random.SFC64([seed, index, 0x0DE5])) for index in range(count))
    with Driver("orders", progress=False) as driver:
        driver.run([redraw(index, rng) for index, rng in enumerate(streams) if len(chosen)], 0)
    if driver.stopped:
        raise KeyboardInterrupt
    return draws.with_graphs(graphs, classes), share


def in_order(
    setup: Setup, draws: Draws, spot: Spot, ranks: np.ndarray, latent: np.ndarray, rng: np.random.Generator
) -> Chain:
    """A short chain whose edges keep to these ranks. It starts from the links of one draw."""
    problem = setup.problem
    assert problem.score is not None
    allowed = (ranks[:, None] < ranks) & problem.knowledge.allowed()
    graph = draws.graph(spot)
    # A new order may need an edge between two parents of a node, so the first classes leave room for one.
    classes = problem.knowledge.layering(np.argwhere(dags.moral(graph) & allowed), "")
    hyper, unknowns = (
        np.array([draws.hyper(name, spot) for name in names], float)
        for names in (HYPERPARAMETERS, problem.score.hyperparameters)
    )
    parents = np.ascontiguousarray(((graph | graph.T) & allowed).T)
    stream = stream_of(np.random.Generator(np.random.SFC64(rng.integers(2**63))))
    # Blank cells are redrawn at sweep 0, by when the graph has to fit.
    start = replace(Chain.at(stream, classes, hyper, parents, unknowns, latent), sweeps=-BURN_IN)
    sweeper = Sweeper(setup.within(allowed), pace=BURN_IN + RECORDED)
    *_, chain = sweeper.sweeps(start, RECORDED, recorded=range(1, RECORDED + 1))
    return chain
