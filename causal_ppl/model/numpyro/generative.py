"""The generative model in NumPyro: CRP classes, a Beta block matrix and Bernoulli edges."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from jax import Array
from numpyro.primitives import _PYRO_STACK

from causal_ppl.data.frames import as_frame
from causal_ppl.data.knowledge import Evidence
from causal_ppl.data.relation.relation import Relation
from causal_ppl.data.table.table import Table
from causal_ppl.errors import InputError, one_of, whole, within_limit
from causal_ppl.model.counts import EXTRA_SHAPE
from causal_ppl.model.numpyro import wide_labels
from causal_ppl.model.numpyro.arrays import ModelArrays
from causal_ppl.model.numpyro.block_rates import BlockRates
from causal_ppl.model.numpyro.distributions import Counts, Edges, StrictBernoulli
from causal_ppl.model.numpyro.tabulated import MOST_COLUMNS
from causal_ppl.model.priors import B2_MEDIAN, DISPERSION_BOUNDS, LEAK_SHAPE, BlockPrior, Prior, SparsePrior
from causal_ppl.model.problem import Problem
from causal_ppl.model.scores.bge.kernel import SCALE_BOUNDS
from causal_ppl.model.scores.interface import Score

MOST_NODES = 2000  # M and G are dense.


def hyperpriors(layers: tuple[int, ...] = ()) -> dict[str, dist.Distribution]:
    """Each of several relations has its own leak."""
    log_logistic = dist.TransformedDistribution(dist.Logistic(np.log(B2_MEDIAN), 1.0), dist.transforms.ExpTransform())
    return {
        "alpha": dist.Exponential(1.0),
        "b1": dist.Exponential(1.0),
        "b2": log_logistic,
        "leak": dist.Beta(*LEAK_SHAPE).expand(layers).to_event() if layers else dist.Beta(*LEAK_SHAPE),
        "scale": dist.LogUniform(*SCALE_BOUNDS),
        "dispersion": dist.LogUniform(*DISPERSION_BOUNDS),
    }


def _block_rates(site: str, arrays: ModelArrays, z: Array, hyper: Mapping[str, Any], labels: int) -> Any:
    typical = (hyper["b1"], hyper["b2"]) if arrays.shapes is None else tuple(np.min(arrays.shapes, axis=(0, 1)))
    if arrays.times is not None:
        typical = typical[0], typical[1] + EXTRA_SHAPE
    return numpyro.sample(site, BlockRates(*arrays.rate_shapes(z, hyper, labels), typical).to_event())


def _labels_and_rates(arrays: ModelArrays, hyper: Mapping[str, Any], *, wide: bool) -> tuple[Any, Any]:
    """`z` and `M`."""
    bound = np.max(arrays.known) >= 0 or (arrays.given.get("leak") == 0 and np.any(arrays.present))
    start = arrays.start if bound else None
    if bound and arrays.form == "sparse":
        start = np.argsort(np.argsort(arrays.start))
    if not wide:
        z = wide_labels.sample_from(start, "z", arrays.class_prior(hyper["alpha"]))
        return z, _block_rates("M", arrays, z, hyper, arrays.nodes)
    prior = wide_labels.WideLabels(arrays, hyper["alpha"])
    wider = wide_labels.WIDER
    drawn = wide_labels.sample_from(None if start is None else wider * start[prior.first], "wide_z", prior)
    z = numpyro.deterministic("z", prior.narrowed(drawn))
    of_nodes = drawn[prior.unit]
    rates = _block_rates("wide_M", arrays, of_nodes, hyper, wider * arrays.nodes)
    source = jnp.zeros(arrays.nodes, int).at[z].set(of_nodes)  # A label that no node has takes any rates.
    return z, numpyro.deterministic("M", rates[..., source[:, None], source] if rates.ndim else rates)


def _observe(arrays: ModelArrays, rates: Array, dispersion: Any) -> None:
    """A relation's unknown pairs are summed out of the density. Where there is a random key, they are also drawn."""
    edges: dist.Distribution = StrictBernoulli(rates)
    seen = arrays.present
    if arrays.times is not None:
        edges, seen = Counts(dispersion * arrays.activity, rates), arrays.times
    known = arrays.present | arrays.absent
    key = numpyro.prng_key()
    graph = jnp.where(known, seen, 0 if key is None else edges.sample(key)).astype(int)
    numpyro.sample("G", edges.mask(known).to_event(), obs=graph)


def generate(arrays: ModelArrays, returns: str = "rates") -> Array:
    """The model itself. Returns each pair's edge rate, or the "graph"."""
    hyper = {
        name: arrays.given[name] if name in arrays.given else numpyro.sample(name, hyperprior)
        for name, hyperprior in hyperpriors(arrays.layers).items()
    }
    fixed = arrays.present | arrays.absent
    observed = arrays.table is None and np.any(fixed) and returns == "rates"
    # An observed relation without given classes needs no other coordinates, so a chain can be started from a `z`.
    wide = not (observed and np.max(arrays.known) < 0 and arrays.form != "sparse") and wide_labels.are_wanted()
    z, block_rates = _labels_and_rates(arrays, hyper, wide=wide)
    numpyro.deterministic("classes", jnp.cumsum(jnp.bincount(z, length=arrays.nodes) > 0)[z] - 1)
    rates = arrays.by_pair(jnp.where(arrays.rated(), block_rates, arrays.leaks(hyper)))[..., z[:, None], z]
    rates = jnp.asarray(numpyro.deterministic("rates", jnp.where(arrays.possible(), rates, 0.0)))

    once = rates if arrays.directed else jnp.triu(rates)
    conditions = arrays.log_knowledge(z)
    if observed or arrays.times is not None:
        _observe(arrays, once, hyper["dispersion"])
    elif wide and arrays.table is not None and returns == "rates" and not wide_labels.is_given("G"):
        wide_labels.summed_graph(arrays, rates, hyper["scale"])
    else:
        graph = wide_labels.sample_from(arrays.present if np.any(fixed) else None, "G", Edges(once))
        conditions += jnp.where((fixed & (graph != arrays.present)).any(), -jnp.inf, 0.0)
        if arrays.table is not None:
            numpyro.factor("data", arrays.table.log_likelihood(graph, hyper["scale"]))
    if np.any(fixed) or np.any(arrays.known >= 0):
        numpyro.factor("knowledge", conditions)
    if returns == "rates":
        return rates
    return graph if arrays.directed else graph + graph.mT


def numpyro_model(
    evidence: Evidence | pd.DataFrame | int,
    *,
    prior: Prior | None = None,
    score: Score | None = None,
    classes: Any = None,
    forbidden: Any = None,
    required: Any = None,
    tiers: Any = None,
    returns: str = "rates",
) -> Any:
    """A NumPyro model of a relation, of a table of up to 12 columns, or, given a number of nodes, of the prior alone.

    Sample sites: whichever of `alpha`, `b1`, `b2`, `leak` and `scale` are left out of the prior and the score; `z`,
    the class labels, which may have gaps; `M`, the rate from each label to each; and `G`, the graph. For a relation
    `G` is observed, with its unknown entries masked; a table adds the factor `data`. `classes` (z without its gaps)
    and `rates` (each pair's edge probability, which is also returned) are deterministic. An undirected relation uses
    `M` and `G` on and above the diagonal. A bipartite one's row nodes come first, and take the low labels.

    Several relations add a first axis to `leak`, `M`, `G` and `rates`. With counts `G` holds them, there is the site
    `dispersion`, and a rate is the p of a negative binomial.

    With returns="graph" it returns the graph instead, for a likelihood of your own, and a relation's `G` is sampled.

    Pass it to NumPyro as any model, or call it inside your own. Called outside any NumPyro handler, where nothing
    could be sampled, it returns the model with these arguments bound.
    """
    one_of("returns", returns, ("rates", "graph"))
    knowledge = {"classes": classes, "forbidden": forbidden, "required": required, "tiers": tiers}
    if isinstance(evidence, Integral):
        arrays = _prior_alone(whole("The number of nodes", evidence, 2), prior, score, knowledge)
    else:
        evidence = evidence if (frame := as_frame(evidence)) is None else Table(frame)
        if not isinstance(evidence, Relation | Table):
            raise InputError(f"Give a Relation, a Table or a number of nodes, not a {type(evidence).__name__}.")
        limit = MOST_COLUMNS if isinstance(evidence, Table) else MOST_NODES
        within_limit("numpyro_model", len(evidence.names), limit, "its arrays would be too large. Use fit")
        arrays = ModelArrays.of(Problem.pose(evidence, search=False, prior=prior, score=score, **knowledge))
        if arrays.times is not None and returns == "graph":
            raise InputError(
                'returns="graph" gives 0s and 1s, and this relation has counts. Read it with counts=False.'
            )
    return generate(arrays, returns) if _PYRO_STACK else partial(generate, arrays, returns)


def _prior_alone(nodes: int, prior: Prior | None, score: Score | None, knowledge: dict[str, Any]) -> ModelArrays:
    within_limit("numpyro_model", nodes, MOST_NODES, "M and G are dense")
    blank = Relation.from_matrix(np.full((nodes, nodes), np.nan))
    if not isinstance(prior, SparsePrior):
        return ModelArrays.of(Problem.pose(blank, search=False, prior=prior, score=score, **knowledge))
    if knowledge["classes"] is not None:
        raise InputError("SparsePrior has no classes, so it cannot honour classes=. Use tiers, or BlockPrior.")
    # No relation can be fitted under SparsePrior, but apart from its form it is the strict model.
    return replace(_prior_alone(nodes, BlockPrior(alpha=1, beta=prior.beta, leak=0), score, knowledge), form="sparse")
