"""A problem as the arrays that the NumPyro model and its Gibbs sampler read."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array

from causal_ppl.data.table.table import Table
from causal_ppl.model.counts import EXTRA_SHAPE
from causal_ppl.model.numpyro.distributions import OrderedCRP, TwoSidedCRP, UniformOrder
from causal_ppl.model.numpyro.tabulated import Tabulated
from causal_ppl.model.priors import BlockPrior
from causal_ppl.model.problem import Problem

UNUSED = {
    "alpha": 1.0,
    "b1": 1.0,
    "b2": 1.0,
    "leak": 0.0,
    "scale": 1.0,
    "dispersion": 1.0,
}  # stand in where a model lacks one


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class ModelArrays:
    """A problem as arrays, with the parts of the model that depend on it."""

    given: dict[str, Any]  # every hyperparameter that is not inferred
    present: Any  # [d, d] bool: observed or required. Several relations add an axis in front, here and to M and G.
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
    times: Any = None  # as `present`: the known counts; None without counts
    activity: Any = None  # [d, d] of each pair, with counts

    @classmethod
    def of(cls, problem: Problem) -> "ModelArrays":
        evidence, knowledge, prior = problem.evidence, problem.knowledge, problem.prior
        present, absent = problem.fixed_pairs()
        table = Tabulated.of(problem) if isinstance(evidence, Table) else None
        directed = isinstance(evidence, Table) or evidence.directed
        rows = int((problem.side == 0).sum()) if problem.side.any() else None
        given = {name: value for name, value in (UNUSED | problem.hyperparameters).items() if value is not None}
        form, ordered = (prior.form, prior.ordered) if isinstance(prior, BlockPrior) else ("sparse", True)
        known = knowledge.known
        order_known = knowledge.order_known and ordered
        sides = np.split(problem.start, [rows or len(known)])
        start = np.concatenate(
            [side * len(sides[0]) + np.unique(own, return_inverse=True)[1] for side, own in enumerate(sides)]
        )
        arrays = cls(
            given, present, absent, known, start, order_known, ordered, problem.shapes, table, form, directed, rows
        )
        if problem.activity is None:
            return arrays
        return replace(arrays, times=problem.pair_statistics()[0].astype(int), activity=np.outer(*problem.activity.T))

    @property
    def layers(self) -> tuple[int, ...]:
        """The shape of the axis for several relations, which is empty for one."""
        return self.present.shape[:-2]

    def statistics(self, hyper: Mapping[str, Any]) -> Array:
        """[2, ...] the powers of its rate, and of one less its rate, in each observed pair's probability."""
        if self.times is None:
            return jnp.stack([self.present, self.absent]).astype(float)
        return jnp.stack([self.times, (self.present | self.absent) * hyper["dispersion"] * self.activity])

    def leaks(self, hyper: Mapping[str, Any]) -> Array:
        """With axes to broadcast against M."""
        return jnp.broadcast_to(hyper["leak"], self.layers)[..., None, None]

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

    def rate_shapes(self, z: Array, hyper: Mapping[str, Any], labels: int | None = None) -> tuple[Array, Array]:
        """The Beta shapes of M: [label, label] each, or scalars for SparsePrior's one rate."""
        labels = labels or self.nodes
        ones = jnp.ones(() if self.form == "sparse" else (*self.layers, labels, labels))
        extra = 0 if self.times is None else EXTRA_SHAPE
        if self.shapes is None:
            return hyper["b1"] * ones, hyper["b2"] * ones + extra
        given = jnp.zeros(labels, int).at[z].set(self.known)
        shapes = jnp.asarray(self.shapes)[given[:, None], given]
        return shapes[..., 0] * ones, shapes[..., 1] * ones + extra

    def rated(self) -> Array:
        """[label, label] bool: the pairs of labels that M governs. The leak governs the rest."""
        return ~jnp.tri(self.nodes, dtype=bool) | jnp.logical_not(self.ordered)
