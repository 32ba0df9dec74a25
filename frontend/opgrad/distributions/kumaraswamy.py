"""The Kumaraswamy distribution."""

from __future__ import annotations

import math
from typing import Any

import opgrad
from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions._pointwise_transforms import AffineTransform, PowerTransform
from opgrad.distributions.transformed_distribution import TransformedDistribution
from opgrad.distributions.uniform import Uniform
from opgrad.distributions.utils import EULER, Shape, _log_beta, _open_uniform, _xlogy, broadcast_all

__all__ = ["Kumaraswamy"]
__dir__ = __all__.copy


class Kumaraswamy(TransformedDistribution):
    """Draws in [0, 1] above `x` with probability `(1 - x ** concentration1) ** concentration0`."""

    arg_constraints: Any = {
        "concentration1": constraints.positive,
        "concentration0": constraints.positive,
    }
    support: Any = constraints.unit_interval
    has_rsample = True
    _batched = ("base_dist", "concentration1", "concentration0")

    def __init__(
        self,
        concentration1: Tensor | float,
        concentration0: Tensor | float,
        validate_args: bool | None = None,
    ) -> None:
        a, b = self.concentration1, self.concentration0 = broadcast_all(
            concentration1, concentration0
        )
        base = Uniform(opgrad.zeros_like(a), opgrad.ones_like(a), validate_args=False)
        steps = [PowerTransform(1 / b), AffineTransform(1.0, -1.0), PowerTransform(1 / a)]
        super().__init__(base, steps, validate_args)

    def _moment(self, order: int) -> Tensor:
        return (
            self.concentration0
            * _log_beta(1 + order / self.concentration1, self.concentration0).exp()
        )

    @property
    def mean(self) -> Tensor:
        return self._moment(1)

    @property
    def variance(self) -> Tensor:
        return self._moment(2) - self.mean.square()

    @property
    def mode(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return opgrad.where((a >= 1) & (b >= 1), ((a - 1) / (a * b - 1)) ** (1 / a), math.nan)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        draws = self.icdf(_open_uniform(self._extended_shape(sample_shape), self.concentration1))
        limits = opgrad.finfo(draws.dtype)
        return draws.clamp(limits.tiny, 1 - limits.eps / 2)

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._checked(value)
        a, b = self.concentration1, self.concentration0
        return (a * b).log() + _xlogy(a - 1, value) + _xlogy(b - 1, -(a * value.log()).expm1())

    def cdf(self, value: Tensor) -> Tensor:
        return -(
            self.concentration0 * (-(self._checked(value) ** self.concentration1)).log1p()
        ).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        return (-((-value).log1p() / self.concentration0).expm1()) ** (1 / self.concentration1)

    def entropy(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return 1 - 1 / b + (1 - 1 / a) * ((b + 1).digamma() + EULER) - (a * b).log()
