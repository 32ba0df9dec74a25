"""The Laplace distribution."""

from __future__ import annotations

import opgrad
from opgrad import Tensor
from opgrad.distributions._location_scale import LocationScale

__all__ = ["Laplace"]
__dir__ = __all__.copy


class Laplace(LocationScale):
    """The density `exp(-|x - loc| / scale) / (2 * scale)`."""

    @property
    def variance(self) -> Tensor:
        return 2 * self.scale.square()

    def log_prob(self, value: Tensor) -> Tensor:
        return -self._standardised(value).abs() - (2 * self.scale).log()

    def cdf(self, value: Tensor) -> Tensor:
        z = self._standardised(value)
        tail = 0.5 * opgrad.where(z < 0, z, -z).exp()
        return opgrad.where(z < 0, tail, 1 - tail)

    def icdf(self, value: Tensor) -> Tensor:
        depth = (2 * opgrad.where(value < 0.5, value, 1 - value)).log()
        return self.loc + self.scale * opgrad.where(value < 0.5, depth, -depth)

    def entropy(self) -> Tensor:
        return 1 + (2 * self.scale).log()
