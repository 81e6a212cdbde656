"""The Beta prior of the block rates, in coordinates that HMC can follow for any shapes.

Beta(1, 0.05) has almost half of its mass nearer to 1 than a float can say. NumPyro's own map to the unit interval
clips there, and the density is then taken at the wrong point, so small shapes are all but ruled out. This map knows the
shapes. Its coordinate is about standard logistic whatever they are, and its density comes from the unclipped log odds.
"""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array
from jax.nn import log_sigmoid, sigmoid, softplus
from jax.scipy.special import betaln, logit
from numpyro.distributions import constraints, transforms

_LEAST_RATE, _FURTHEST, _HALVINGS = 1e-30, 1e4, 60


class BlockRates(dist.Beta):
    """`typical` are the shapes that set the coordinates. They must not depend on any discrete site."""

    pytree_data_fields = ("typical",)

    def __init__(self, b1: Any, b2: Any, typical: tuple[Any, Any]) -> None:
        self.typical = typical
        super().__init__(b1, b2)

    @constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> Any:  # type: ignore[override]
        return _Rates((self.concentration1, self.concentration0), self.typical)


@dataclass(eq=False)
class _Shaped:
    shapes: tuple[Any, Any]
    typical: tuple[Any, Any]

    def tree_flatten(self) -> Any:
        return (self.shapes, self.typical), (("shapes", "typical"), {})


class _Rates(_Shaped, constraints.Constraint):
    def __call__(self, x: Any) -> Any:
        return constraints.unit_interval(x)

    def feasible_like(self, prototype: Any) -> Any:
        return constraints.unit_interval.feasible_like(prototype)


class _ToRates(_Shaped, transforms.Transform):
    codomain = constraints.unit_interval

    def _log_odds(self, x: Array) -> tuple[Array, Array]:
        """And their slope. A Beta's log odds have exponential tails, of scale 1 / b1 below and 1 / b2 above."""
        b1, b2 = self.typical
        centre = jnp.log((b1 + 1) / (b2 + 1))
        width = jnp.sqrt(1 / (b1 + 1) + 1 / (b2 + 1)) / 2
        return centre + width * x + softplus(x) / b2 - softplus(-x) / b1, width + sigmoid(x) / b2 + sigmoid(-x) / b1

    def __call__(self, x: Any) -> Any:
        rates = sigmoid(self._log_odds(x)[0])
        return jnp.clip(rates, _LEAST_RATE, 1 - jnp.finfo(rates.dtype).eps)

    def _inverse(self, y: Any) -> Any:
        """By bisection. Only a chain's start needs it."""
        y = jnp.asarray(y, float)
        wanted = logit(jnp.clip(y, _LEAST_RATE, 1 - jnp.finfo(y.dtype).eps))

        def halve(step: Any, x: Array) -> Array:
            return x + jnp.sign(wanted - self._log_odds(x)[0]) * _FURTHEST * 0.5 ** (step + 1)

        return jax.lax.fori_loop(0, _HALVINGS, halve, jnp.zeros_like(y))

    def log_abs_det_jacobian(self, x: Any, y: Any, intermediates: Any = None) -> Any:
        """NumPyro adds the density of the rounded y to this, so the sum is the exact density of x."""
        b1, b2 = self.shapes
        log_odds, slope = self._log_odds(x)
        exact = b1 * log_sigmoid(log_odds) + b2 * log_sigmoid(-log_odds) - betaln(b1, b2) + jnp.log(slope)
        return exact - dist.Beta(b1, b2).log_prob(y)


transforms.biject_to.register(_Rates, lambda support: _ToRates(support.shapes, support.typical))
