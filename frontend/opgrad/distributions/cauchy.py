"""The Cauchy distribution."""

from __future__ import annotations

import math

import opgrad
from opgrad import Tensor
from opgrad.distributions._location_scale import LocationScale

__all__ = ["Cauchy"]
__dir__ = __all__.copy


class Cauchy(LocationScale):
    """The Cauchy distribution with median `loc` and half width `scale`."""

    @property
    def mean(self) -> Tensor:
        return opgrad.full_like(self.loc, math.nan)

    @property
    def variance(self) -> Tensor:
        return opgrad.full_like(self.loc, math.inf)

    def log_prob(self, value: Tensor) -> Tensor:
        return -self._standardised(value).square().log1p() - (math.pi * self.scale).log()

    def cdf(self, value: Tensor) -> Tensor:
        z = self._standardised(value)
        return opgrad.atan2(opgrad.ones_like(z), -z) / math.pi

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * (math.pi * (value - 0.5)).tan()

    def entropy(self) -> Tensor:
        return (4 * math.pi * self.scale).log()
