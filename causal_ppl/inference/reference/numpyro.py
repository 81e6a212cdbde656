"""Method "numpyro": the Gibbs reference, run by NumPyro's own MCMC."""

from functools import partial
from typing import Any

import jax
import numpy as np
from numpyro.infer import MCMC
from scipy.special import gammaln

from causal_ppl.data.knowledge import Evidence
from causal_ppl.data.table.table import Table
from causal_ppl.errors import whole, within_limit
from causal_ppl.inference.driver import Driver, Job
from causal_ppl.inference.reference.gibbs import Gibbs
from causal_ppl.inference.starts import scattered
from causal_ppl.jit.hardware import on_chosen_device
from causal_ppl.model.numpyro.arrays import ModelArrays
from causal_ppl.model.numpyro.tabulated import MOST_COLUMNS
from causal_ppl.model.priors import Prior
from causal_ppl.model.problem import Problem
from causal_ppl.model.scores.interface import Score
from causal_ppl.results.build import diagnosed, from_draws
from causal_ppl.results.draws import Draws, pack
from causal_ppl.results.result import Result

MOST_NODES = 200  # A sweep costs d^3.
_FIRST_VALUES = {"alpha": 1.0, "b1": 1.0, "b2": 1.0, "leak": 0.01, "scale": 0.15, "dispersion": 1.0}

SiteDraws = dict[str, np.ndarray]  # each site, and log_joint, over consecutive draws


def numpyro(
    evidence: Evidence,
    *,
    seed: int,
    prior: Prior | None = None,
    score: Score | None = None,
    chains: int = 4,
    draws: int = 1000,
    iterations: int | None = None,
    classes: Any = None,
    forbidden: Any = None,
    required: Any = None,
    tiers: Any = None,
    max_seconds: float | None = None,
    progress: bool | None = None,
) -> Result:
    """The posterior of a relation of up to 200 nodes or a table of up to 12 columns, by plain Gibbs sampling.

    Each chain keeps `draws` draws, evenly spaced over `iterations` sweeps (four a draw unless given, and rounded up to
    a whole number a draw). A warm-up of a quarter as many sweeps comes first.
    """
    is_table = isinstance(evidence, Table)
    limit = MOST_COLUMNS if is_table else MOST_NODES
    within_limit("numpyro", len(evidence.names), limit, "it is a plain reference sampler. Use method mcmc")
    knowledge = {"classes": classes, "forbidden": forbidden, "required": required, "tiers": tiers}
    problem = Problem.pose(evidence, search=False, prior=prior, score=score, **knowledge)
    chains, draws = whole("chains", chains), whole("draws", draws)
    sweeps = 4 if iterations is None else -(-whole("iterations", iterations) // draws)

    arrays = ModelArrays.of(problem)
    warmup = draws // 4
    runs: list[list[SiteDraws]] = [[] for _ in range(chains)]
    with Driver("numpyro", max_seconds=max_seconds, progress=progress) as driver:
        jobs = [
            on_chosen_device(_chain(problem, arrays, rng, warmup + draws, sweeps, run))
            for rng, run in zip(np.random.default_rng(seed).spawn(chains), runs, strict=True)
        ]
        driver.run(jobs, chains * (warmup + draws) * sweeps)
    kept = _draws(arrays, [run for run in runs if run], warmup, draws)
    settings = {"chains": kept.shape[0], "draws": kept.shape[1], "iterations": kept.shape[1] * sweeps}
    diagnosis = diagnosed(problem, kept)
    return from_draws(problem, kept, kind="posterior", settings=settings, diagnosis=diagnosis, stopped=driver.stopped)


@partial(jax.jit, static_argnames="length")
def _sample(key: Any, arrays: ModelArrays, sweeps: int, sites: dict[str, Any], length: int) -> dict[str, Any]:
    """`length` more draws of one chain. Outside `jit`, every call of `MCMC.run` would compile its loop again."""
    sampler = MCMC(Gibbs(), num_warmup=0, num_samples=length, progress_bar=False)
    sampler.run(key, arrays, sweeps, init_params=sites)
    return sampler.get_samples() | sampler.get_extra_fields()


def _chain(
    problem: Problem, arrays: ModelArrays, rng: np.random.Generator, draws: int, sweeps: int, run: list[SiteDraws]
) -> Job:
    z = scattered(problem, rng)
    if arrays.rows is not None:
        on_rows, on_columns = (np.unique(own, return_inverse=True)[1] for own in np.split(z, [arrays.rows]))
        z = np.concatenate([on_rows, arrays.rows + on_columns])
    if arrays.form == "sparse":
        z = (z + rng.random(len(z))).argsort().argsort()
    sites = {
        name: value * np.exp(rng.uniform(-1, 1)) for name, value in _FIRST_VALUES.items() if name not in arrays.given
    }
    if "leak" in sites:
        sites["leak"] = np.full(arrays.layers, sites["leak"])
    sites |= {"z": z, "G": arrays.present}

    length = 50 if arrays.nodes <= (40 if arrays.table is None else 8) else 5
    for done in range(0, draws, length):
        found = jax.device_get(_sample(jax.random.key(rng.integers(2**63)), arrays, sweeps, sites, length))
        sites = {name: found[name][-1] for name in sites}
        run.append({name: values for name, values in found.items() if name != "G" or arrays.table is not None})
        yield min(length, draws - done) * sweeps


def _draws(arrays: ModelArrays, runs: list[list[SiteDraws]], warmup: int, draws: int) -> Draws:
    if not runs:
        raise KeyboardInterrupt
    batches = min(map(len, runs))
    end = min(batches * len(runs[0][0]["z"]), warmup + draws)
    kept = slice(min(warmup, end // 5) if end < warmup + draws else warmup, end)
    found = {
        name: np.array([np.concatenate([batch[name] for batch in run])[kept] for run in runs]) for name in runs[0][0]
    }

    z = found.pop("z")
    graphs = found.pop("G", None)
    if arrays.layers and "leak" in found:
        found["leak"] = found["leak"].mean(axis=-1)
    classes = None
    if arrays.form != "sparse":
        used = np.zeros(z.shape, bool)
        np.put_along_axis(used, z, True, axis=-1)
        classes = np.take_along_axis(used.cumsum(axis=-1) - 1, z, axis=-1)
        count = found["n_classes"] = used.sum(axis=-1)
        # The labels' gaps mean nothing, nor does their order in the unordered model: add up the ways to choose them.
        sides = np.split(used, [arrays.rows or arrays.nodes], axis=-1)
        labellings = sum(gammaln(own.shape[-1] + 1) - gammaln((~own).sum(axis=-1) + 1) for own in sides)
        found["log_joint"] += labellings - arrays.ordered * gammaln(count + 1)
    if graphs is not None:
        found["n_edges"] = graphs.sum(axis=(-2, -1))
    return Draws(found, classes, None if graphs is None else pack(graphs))
