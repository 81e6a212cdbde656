"""From a random start to the bulk of the posterior, by any means. No chain knows of another's start."""

from dataclasses import replace

import numpy as np

from causal_ppl.data.relation.pair_codes import ABSENT, PRESENT
from causal_ppl.inference.mcmc.initialisation import hidden_search
from causal_ppl.inference.mcmc.initialisation.spectral_start import SpectralStart
from causal_ppl.inference.mcmc.kernel.state import HYPER, HYPERPARAMETERS, LEAK, MOVES, NO_CLASS, Temperature
from causal_ppl.inference.mcmc.run import budget
from causal_ppl.inference.mcmc.run.chain import Chain, Slices, generator, stream_of
from causal_ppl.inference.mcmc.run.sweeper import Sweeper
from causal_ppl.inference.starts import scattered
from causal_ppl.model.priors import B2_MEDIAN, BlockPrior, SparsePrior
from causal_ppl.model.problem import Problem

SPECTRAL_FROM = 500  # nodes; smaller relations start from random classes
_ANNEALING_STAGES, _HYPER_STEPS = 10, 50


def _first_hyper(problem: Problem) -> np.ndarray:
    first = {"alpha": 1.0, "b1": 1.0, "b2": B2_MEDIAN, "leak": 0.0, "dispersion": 1.0}
    if problem.score is None:  # A tenth of the density, so that it explains few of the edges.
        present, absent = (problem.relation.total(value) for value in (PRESENT, ABSENT))
        first["leak"] = (present + 1) / (present + absent + 2) / 10
    given = {name: value for name, value in problem.hyperparameters.items() if value is not None}
    further = ["leak"] * (problem.layer_count - 1) + ["dispersion"] * (problem.activity is not None)
    return np.array([(first | given)[name] for name in (*HYPERPARAMETERS, *further)])


def _is_strict(problem: Problem) -> bool:
    return isinstance(problem.prior, BlockPrior) and problem.prior.ordered and problem.prior.leak == 0


def _searches_orders(problem: Problem) -> bool:
    """Classes hold a wrong order in place, so a table's chain goes without them at first, unless some are given."""
    return problem.score is not None and bool((problem.knowledge.known[~problem.table.exogenous] < 0).all())


def new_chain(problem: Problem, seed: np.random.SeedSequence) -> Chain:
    """Random classes as far as the model allows; for a table, a random order with the required edges alone."""
    rng = np.random.Generator(np.random.SFC64(seed))
    classes = problem.start
    free = problem.knowledge.known < 0
    if problem.score is None:
        if not _is_strict(problem):
            count = max(classes.max() + 1, rng.integers(4, 13))
            classes = problem.by_side(np.where(free, rng.integers(count, size=len(free)), classes))
        elif len(free) <= SPECTRAL_FROM:
            classes = scattered(problem, rng)
        return Chain.at(stream_of(rng), classes, _first_hyper(problem))
    if _searches_orders(problem):
        classes = np.argsort(np.lexsort((rng.random(len(free)), classes)))
    # Under a weak likelihood an inferred edge rate can run away to a complete graph, so annealing holds it near 2 / d.
    held = np.array([1, 2e6, 1e6 * max(len(free), 8), 0])
    required = np.ascontiguousarray(problem.knowledge.needed().T)
    unknowns = problem.score.first_unknowns()
    return Chain.at(stream_of(rng), classes, held, required, unknowns, problem.bound_score.first_latent())


def _classes_from(problem: Problem, sweeps: int) -> int:
    """The sweep of a table's warm-up from which its chain is under the problem's own prior."""
    return _trials_from(problem, sweeps) + min(budget.hidden_trials(problem), sweeps // 4)


def _trials_from(problem: Problem, sweeps: int) -> int:
    """The sweep at which the search for hidden causes begins. Each of its trials counts as one."""
    return sweeps // 40 * _ANNEALING_STAGES + sweeps // 4 * _searches_orders(problem)


def under_own_prior(problem: Problem, chain: Chain, sweeps: int) -> Chain:
    """A chain at any point of a warm-up of this many sweeps, as a state of the problem's own model."""
    if problem.score is None or chain.sweeps > _classes_from(problem, sweeps):
        return chain
    if _searches_orders(problem) and not isinstance(problem.prior, SparsePrior):
        chain = replace(chain, classes=problem.knowledge.layering(np.argwhere(chain.parents[0].T), "")[None])
    return replace(chain, hyper=_first_hyper(problem)[None])


def _table_warm_up(sweeper: Sweeper, chain: Chain, sweeps: int) -> Slices:
    """Anneal the likelihood in, and search over orders from there."""
    problem, prior = sweeper.problem, sweeper.prior
    held = prior._replace(
        sparse=_searches_orders(problem), inferred=np.zeros_like(prior.inferred), shapes=np.zeros((0, 0, 2))
    )
    if held.sparse:
        held = held._replace(known=np.full_like(prior.known, NO_CLASS))
    inverse_temperatures = np.geomspace(min(0.3, 5 / len(problem.table.cells)), 1, _ANNEALING_STAGES)
    for stage, inverse_temperature in enumerate(inverse_temperatures, 1):
        temperature = Temperature(table=inverse_temperature, edge_penalty=1 - inverse_temperature)
        chain = yield from sweeper.sweeps(chain, sweeps // 40 * stage, [temperature], prior=held)
    first = sweeps // 40 * _ANNEALING_STAGES
    end = _trials_from(problem, sweeps)
    chain = yield from sweeper.order_search(chain, first, end, len(prior.known) + budget.kicks(problem, end - first))
    chain = yield from hidden_search.search(sweeper, chain, held, end, _classes_from(problem, sweeps))
    return under_own_prior(problem, chain, sweeps)


def _relation_warm_up(sweeper: Sweeper, chain: Chain, sweeps: int) -> Slices:
    """Start a large relation from spectral clusters. In a small one, form classes while an inferred leak is held low.

    Left free among random classes, the leak takes over the edges of a dense hierarchy, which then settles upside
    down: a mode of little mass that no move of one node or one class leads out of.
    """
    problem, prior = sweeper.problem, sweeper.prior
    if problem.layer_count > 1 and not (problem.knowledge.labels or _is_strict(problem)):  # Splits are then too rare.
        return (yield from fine_warm_up(sweeper, chain, 0, sweeps))
    if len(prior.known) <= SPECTRAL_FROM or problem.knowledge.labels or _is_strict(problem):
        held = prior._replace(inferred=prior.inferred & (np.arange(len(HYPERPARAMETERS)) != LEAK))
        return (yield from sweeper.sweeps(chain, sweeps // 10, prior=held))
    if chain.sweeps == 0:
        rng = generator(chain.stream)
        classes = problem.by_side(SpectralStart(problem.relation).classes(rng))
        chain = replace(chain, classes=classes[None], stream=stream_of(rng))
    return chain


def fine_warm_up(sweeper: Sweeper, chain: Chain, first: int, end: int) -> Slices:
    """For a relation's short chain: at sweep `first`, start from many small classes and the hyperparameters that suit
    them. With known classes it goes on from where it is.
    """
    problem = sweeper.problem
    if problem.knowledge.labels:
        return (yield from warm_up(sweeper, chain, end))
    if chain.sweeps == first:
        rng = generator(chain.stream)
        schedule = _HYPER_STEPS * (np.arange(len(MOVES)) == HYPER)
        classes = problem.by_side(SpectralStart(problem.relation).fine_classes(rng))
        chain = replace(chain, classes=classes[None], stream=stream_of(rng))
        chain = sweeper.sweep(chain, first + 1, [Temperature()], range(0), sweeper.prior, schedule)[0]
    return (yield from sweeper.sweeps(chain, end))


def warm_up(sweeper: Sweeper, chain: Chain, sweeps: int) -> Slices:
    """Go on from wherever the chain is, and end with sweeps of the posterior itself."""
    first_part = _relation_warm_up if sweeper.problem.score is None else _table_warm_up
    chain = yield from first_part(sweeper, chain, sweeps)
    return (yield from sweeper.sweeps(chain, sweeps))
