"""The half-Cauchy distribution."""

from __future__ import annotations

import math

import opgrad
from opgrad import Tensor
from opgrad.distributions._folded import Folded
from opgrad.distributions._pointwise_transforms import AbsTransform
from opgrad.distributions.cauchy import Cauchy

__all__ = ["HalfCauchy"]
__dir__ = __all__.copy


class HalfCauchy(Folded):
    """The magnitude of a Cauchy draw around 0."""

    _batched = ("base_dist",)

    def __init__(self, scale: Tensor | float, validate_args: bool | None = None) -> None:
        super().__init__(Cauchy(0, scale, validate_args=False), AbsTransform(), validate_args)

    @property
    def mean(self) -> Tensor:
        return opgrad.full_like(self.scale, math.inf)

    @property
    def variance(self) -> Tensor:
        return self.mean

    def cdf(self, value: Tensor) -> Tensor:
        return (self._checked(value) / self.scale).atan() * (2 / math.pi)

    def icdf(self, prob: Tensor) -> Tensor:
        return self.scale * (prob * (math.pi / 2)).tan().abs()  # pi / 2 rounds up in float32
