"""The generative model in NumPyro: CRP classes, a Beta block matrix and Bernoulli edges."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Integral
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from jax import Array
from numpyro.handlers import substitute
from numpyro.infer import init_to_sample
from numpyro.primitives import _PYRO_STACK

from causal_ppl.errors import InputError, one_of, whole, within_limit
from causal_ppl.evidence.frames import as_frame
from causal_ppl.evidence.knowledge import Evidence
from causal_ppl.evidence.relation import ABSENT, PRESENT, Relation
from causal_ppl.evidence.table import Table
from causal_ppl.model.block_rates import BlockRates
from causal_ppl.model.distributions import Edges, OrderedCRP, StrictBernoulli, TiedLabels, TwoSidedCRP, UniformOrder
from causal_ppl.model.priors import B2_MEDIAN, LEAK_SHAPE, BlockPrior, Prior, SparsePrior
from causal_ppl.model.problem import Problem
from causal_ppl.model.scores import SCALE_BOUNDS, Score
from causal_ppl.model.tabulated import MOST_COLUMNS, Tabulated

MOST_NODES = 2000  # M and G are dense.
UNUSED = {"alpha": 1.0, "b1": 1.0, "b2": 1.0, "leak": 0.0, "scale": 1.0}  # stand in where a model lacks one


def hyperpriors() -> dict[str, dist.Distribution]:
    log_logistic = dist.TransformedDistribution(dist.Logistic(np.log(B2_MEDIAN), 1.0), dist.transforms.ExpTransform())
    return {
        "alpha": dist.Exponential(1.0),
        "b1": dist.Exponential(1.0),
        "b2": log_logistic,
        "leak": dist.Beta(*LEAK_SHAPE),
        "scale": dist.LogUniform(*SCALE_BOUNDS),
    }


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Setting:
    """A problem as arrays, with the parts of the model that depend on it."""

    given: dict[str, Any]  # every hyperparameter that is not inferred
    present: Any  # [d, d] bool: observed or required
    absent: Any  # [d, d] bool: observed or forbidden
    known: Any  # [d] given classes, -1 where free
    start: Any  # [d] labels that keep the knowledge and the observed edges
    order_known: Any
    ordered: Any
    shapes: Any  # [label, label, 2] or None
    table: Tabulated | None
    form: str = field(metadata={"static": True})  # "crp", "paper", or "sparse" for SparsePrior
    directed: bool = field(default=True, metadata={"static": True})
    rows: int | None = field(default=None, metadata={"static": True})  # nodes on a bipartite relation's first side

    @classmethod
    def of(cls, problem: Problem) -> "Setting":
        evidence, knowledge, prior = problem.evidence, problem.knowledge, problem.prior
        if isinstance(evidence, Table):
            present, absent, table = knowledge.needed(), ~knowledge.allowed(), Tabulated.of(problem)
            directed, rows = True, None
        else:
            seen, counted = evidence.dense(), evidence.counted()
            present, absent, table = (seen == PRESENT) & counted, (seen == ABSENT) & counted, None
            directed, rows = evidence.directed, len(evidence.sides.rows) if evidence.sides else None
        np.fill_diagonal(absent, False)
        given = {name: value for name, value in (UNUSED | problem.hyperparameters).items() if value is not None}
        form, ordered = (prior.form, prior.ordered) if isinstance(prior, BlockPrior) else ("sparse", True)
        known, order_known = knowledge.known, knowledge.order_known and ordered
        sides = np.split(problem.start, [rows or len(known)])
        start = np.concatenate(
            [side * len(sides[0]) + np.unique(own, return_inverse=True)[1] for side, own in enumerate(sides)]
        )
        return cls(
            given, present, absent, known, start, order_known, ordered, problem.shapes, table, form, directed, rows
        )

    @property
    def nodes(self) -> int:
        return len(self.known)

    def class_prior(self, alpha: Any) -> dist.Distribution:
        if self.rows is not None:
            return TwoSidedCRP(alpha, self.nodes, self.rows)
        return UniformOrder(self.nodes) if self.form == "sparse" else OrderedCRP(alpha, self.nodes, self.form)

    def side(self, positions: Any) -> Any:
        """Of nodes, or of labels: whether they are on a bipartite relation's second side."""
        return positions >= (self.rows or self.nodes)

    def possible(self) -> np.ndarray:
        """[d, d] bool: the pairs that can have an edge."""
        side = self.side(np.arange(self.nodes))
        return ~np.eye(self.nodes, dtype=bool) if self.rows is None else side[:, None] < side

    def by_pair(self, blocks: Array) -> Array:
        """[..., label, label]. Without directions, two labels take the value above the diagonal in either order."""
        return blocks if self.directed else jnp.where(np.tri(self.nodes, dtype=bool), blocks.mT, blocks)

    def log_knowledge(self, z: Array) -> Array:
        """0 if the labels keep the given classes, and otherwise minus infinity."""
        same = (z[:, None] == z) == (self.known[:, None] == self.known)
        in_order = ((z[:, None] < z) == (self.known[:, None] < self.known)) | jnp.logical_not(self.order_known)
        free = self.known < 0
        return jnp.where(((same & in_order) | free | free[:, None]).all(), 0.0, -jnp.inf)

    def rate_shapes(self, z: Array, hyper: Mapping[str, Any]) -> tuple[Array, Array]:
        """The Beta shapes of M: [label, label] each, or scalars for SparsePrior's one rate."""
        if self.shapes is None:
            ones = jnp.ones(() if self.form == "sparse" else (self.nodes, self.nodes))
            return hyper["b1"] * ones, hyper["b2"] * ones
        given = jnp.zeros(self.nodes, int).at[z].set(self.known)
        shapes = jnp.asarray(self.shapes)[given[:, None], given]
        return shapes[..., 0], shapes[..., 1]

    def rated(self) -> Array:
        """[label, label] bool: the pairs of labels that M governs. The leak governs the rest."""
        return ~jnp.tri(self.nodes, dtype=bool) | jnp.logical_not(self.ordered)


def _is_starting() -> bool:
    """Whether one of NumPyro's Gibbs kernels is drawing the point from which its chain starts."""
    return any(getattr(handler, "substitute_fn", None) is init_to_sample for handler in _PYRO_STACK)


def _is_given(site: str) -> bool:
    return any(site in (getattr(handler, "data", None) or ()) for handler in _PYRO_STACK)


def _sample(site: str, distribution: dist.Distribution, start: np.ndarray | None) -> Any:
    """A draw from the prior ignores knowledge, so a chain that began there could have probability 0."""
    with substitute(data={site: jnp.asarray(start, int)} if start is not None and _is_starting() else {}):
        return numpyro.sample(site, distribution)


def _labels(setting: Setting, alpha: Any) -> Any:
    prior, known = setting.class_prior(alpha), np.asarray(setting.known)
    _, first, unit = np.unique(np.where(known < 0, np.arange(len(known)), -1 - known), True, True)
    # With every label taken by a given class, none can make way for another.
    movable = known.max() + 1 < len(known) or setting.order_known or not setting.ordered
    if (len(first) < len(known) or not movable) and (_is_given("tied") or (_is_starting() and not _is_given("z"))):
        return numpyro.deterministic("z", _sample("tied", TiedLabels(prior, unit, movable), setting.start[first])[unit])
    strict = setting.given.get("leak") == 0 and np.any(setting.present)
    return _sample("z", prior, setting.start if setting.form != "sparse" and (strict or known.max() >= 0) else None)


def _block_rates(setting: Setting, z: Array, hyper: Mapping[str, Any]) -> Any:
    typical = (hyper["b1"], hyper["b2"]) if setting.shapes is None else tuple(np.min(setting.shapes, axis=(0, 1)))
    return numpyro.sample("M", BlockRates(*setting.rate_shapes(z, hyper), typical).to_event())


def _observe(setting: Setting, rates: Array) -> None:
    """A relation's unknown pairs are summed out of the density. Where there is a random key, they are also drawn."""
    edges, known, key = StrictBernoulli(rates), setting.present | setting.absent, numpyro.prng_key()
    graph = jnp.where(known, setting.present, 0 if key is None else edges.sample(key)).astype(int)
    numpyro.sample("G", edges.mask(known).to_event(2), obs=graph)


def generate(setting: Setting, returns: str = "rates") -> Array:
    """The model itself. Returns each pair's edge rate, or the "graph"."""
    hyper = {
        name: setting.given[name] if name in setting.given else numpyro.sample(name, hyperprior)
        for name, hyperprior in hyperpriors().items()
    }
    z = _labels(setting, hyper["alpha"])
    numpyro.deterministic("classes", jnp.cumsum(jnp.bincount(z, length=setting.nodes) > 0)[z] - 1)
    rates = setting.by_pair(jnp.where(setting.rated(), _block_rates(setting, z, hyper), hyper["leak"]))[z[:, None], z]
    rates = jnp.asarray(numpyro.deterministic("rates", jnp.where(setting.possible(), rates, 0.0)))

    once, fixed = rates if setting.directed else jnp.triu(rates), setting.present | setting.absent
    conditions = setting.log_knowledge(z)
    if setting.table is None and np.any(fixed) and returns == "rates":
        _observe(setting, once)
    else:
        graph = _sample("G", Edges(once), setting.present if np.any(fixed) else None)
        conditions += jnp.where((fixed & (graph != setting.present)).any(), -jnp.inf, 0.0)
    if np.any(fixed) or np.any(setting.known >= 0):
        numpyro.factor("knowledge", conditions)
    if setting.table is not None:
        numpyro.factor("data", setting.table.log_likelihood(graph, hyper["scale"]))
    if returns == "rates":
        return rates
    return graph if setting.directed else graph + graph.T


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

    With returns="graph" it returns the graph instead, for a likelihood of your own, and a relation's `G` is sampled.

    Pass it to NumPyro as any model, or call it inside your own. Called outside any NumPyro handler, where nothing
    could be sampled, it returns the model with these arguments bound.
    """
    one_of("returns", returns, ("rates", "graph"))
    knowledge = {"classes": classes, "forbidden": forbidden, "required": required, "tiers": tiers}
    if isinstance(evidence, Integral):
        setting = _prior_alone(whole("The number of nodes", evidence, 2), prior, score, knowledge)
    else:
        evidence = evidence if (frame := as_frame(evidence)) is None else Table(frame)
        if not isinstance(evidence, Relation | Table):
            raise InputError(f"Give a Relation, a Table or a number of nodes, not a {type(evidence).__name__}.")
        limit = MOST_COLUMNS if isinstance(evidence, Table) else MOST_NODES
        within_limit("numpyro_model", len(evidence.names), limit, "its arrays would be too large. Use fit")
        setting = Setting.of(Problem.pose(evidence, search=False, prior=prior, score=score, **knowledge))
    return generate(setting, returns) if _PYRO_STACK else partial(generate, setting, returns)


def _prior_alone(nodes: int, prior: Prior | None, score: Score | None, knowledge: dict[str, Any]) -> Setting:
    within_limit("numpyro_model", nodes, MOST_NODES, "M and G are dense")
    blank = Relation.from_matrix(np.full((nodes, nodes), np.nan))
    if not isinstance(prior, SparsePrior):
        return Setting.of(Problem.pose(blank, search=False, prior=prior, score=score, **knowledge))
    if knowledge["classes"] is not None:
        raise InputError("SparsePrior has no classes, so it cannot honour classes=. Use tiers, or BlockPrior.")
    # No relation can be fitted under SparsePrior, but apart from its form it is the strict model.
    return replace(_prior_alone(nodes, BlockPrior(alpha=1, beta=prior.beta, leak=0), score, knowledge), form="sparse")
