"""The half-normal distribution."""

from __future__ import annotations

import math

from opgrad import Tensor
from opgrad.distributions._folded import Folded
from opgrad.distributions._pointwise_transforms import AbsTransform
from opgrad.distributions.normal import Normal

__all__ = ["HalfNormal"]
__dir__ = __all__.copy


class HalfNormal(Folded):
    """The magnitude of a normal draw around 0."""

    _batched = ("base_dist",)

    def __init__(self, scale: Tensor | float, validate_args: bool | None = None) -> None:
        super().__init__(Normal(0, scale, validate_args=False), AbsTransform(), validate_args)

    @property
    def mean(self) -> Tensor:
        return self.scale * math.sqrt(2 / math.pi)

    @property
    def variance(self) -> Tensor:
        return self.scale.square() * (1 - 2 / math.pi)

    def cdf(self, value: Tensor) -> Tensor:
        return (self._checked(value) / (self.scale * math.sqrt(2))).erf()

    def icdf(self, prob: Tensor) -> Tensor:
        return self.scale * math.sqrt(2) * prob.erfinv()
