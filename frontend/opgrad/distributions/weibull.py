"""The Weibull distribution."""

from __future__ import annotations

from typing import Any

import opgrad
from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions._pointwise_transforms import AffineTransform, PowerTransform
from opgrad.distributions.exponential import Exponential
from opgrad.distributions.transformed_distribution import TransformedDistribution
from opgrad.distributions.utils import EULER, broadcast_all

__all__ = ["Weibull"]
__dir__ = __all__.copy


class Weibull(TransformedDistribution):
    """Draws that exceed `x` with probability `exp(-(x / scale) ** concentration)`."""

    arg_constraints: Any = {"scale": constraints.positive, "concentration": constraints.positive}
    support: Any = constraints.positive
    _batched = ("base_dist", "scale", "concentration", "concentration_reciprocal")

    def __init__(
        self,
        scale: Tensor | float,
        concentration: Tensor | float,
        validate_args: bool | None = None,
    ) -> None:
        self.scale, self.concentration = broadcast_all(scale, concentration)
        self.concentration_reciprocal = 1 / self.concentration
        base = Exponential(opgrad.ones_like(self.concentration_reciprocal), validate_args=False)
        steps = [PowerTransform(self.concentration_reciprocal), AffineTransform(0, self.scale)]
        super().__init__(base, steps, validate_args)

    @property
    def mean(self) -> Tensor:
        return self.scale * (1 + 1 / self.concentration).lgamma().exp()

    @property
    def mode(self) -> Tensor:
        return self.scale * (1 - 1 / self.concentration).clamp(min=0) ** (1 / self.concentration)

    @property
    def variance(self) -> Tensor:
        return (
            self.scale.square() * (1 + 2 / self.concentration).lgamma().exp() - self.mean.square()
        )

    def log_prob(self, value: Tensor) -> Tensor:
        log_wait = self.concentration * (self._checked(value) / self.scale).log()
        return (self.concentration / value).log() + log_wait - log_wait.exp()

    def entropy(self) -> Tensor:
        return EULER * (1 - 1 / self.concentration) + (self.scale / self.concentration).log() + 1
