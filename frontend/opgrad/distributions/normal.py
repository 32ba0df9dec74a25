"""The normal distribution."""

from __future__ import annotations

import math
from typing import Any

import opgrad
from opgrad import Tensor
from opgrad.distributions._location_scale import LocationScale
from opgrad.distributions.exp_family import ExponentialFamily
from opgrad.distributions.utils import HALF_LOG_TAU, Shape, _standard_normal, broadcast_all

__all__ = ["Normal"]
__dir__ = __all__.copy


class Normal(LocationScale, ExponentialFamily):
    """The Gaussian with mean `loc` and standard deviation `scale`."""

    _mean_carrier_measure = 0

    @property
    def stddev(self) -> Tensor:
        return self.scale

    @property
    def variance(self) -> Tensor:
        return self.scale.square()

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        noise = _standard_normal(
            self._extended_shape(sample_shape), self.scale.dtype, self.loc.device
        )
        return self.loc + noise * self.scale

    def log_prob(self, value: Tensor) -> Tensor:
        return -0.5 * self._standardised(value).square() - self.scale.log() - HALF_LOG_TAU

    def cdf(self, value: Tensor) -> Tensor:
        return 0.5 * (-self._standardised(value) / math.sqrt(2)).erfc()

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * opgrad.special.ndtri(value)

    def entropy(self) -> Tensor:
        return self.scale.log() + (0.5 + HALF_LOG_TAU)

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return self.loc / self.variance, -0.5 / self.variance

    def _log_normalizer(self, *natural_params: Any) -> Tensor:
        linear, quadratic = broadcast_all(*natural_params)
        return 0.5 * (-math.pi / quadratic).log() - linear.square() / (4 * quadratic)
