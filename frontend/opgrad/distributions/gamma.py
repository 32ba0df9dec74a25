"""The gamma distribution."""

from __future__ import annotations

from typing import Any

import opgrad
from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions.exp_family import ExponentialFamily
from opgrad.distributions.utils import Shape, _xlogy, broadcast_all

__all__ = ["Gamma"]
__dir__ = __all__.copy


class Gamma(ExponentialFamily):
    """A density in proportion to `x ** (concentration - 1) * exp(-rate * x)`."""

    arg_constraints: Any = {"concentration": constraints.positive, "rate": constraints.positive}
    support: Any = constraints.nonnegative
    has_rsample = True
    _mean_carrier_measure = 0
    _batched = ("concentration", "rate")

    def __init__(
        self, concentration: Tensor | float, rate: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.concentration, self.rate = broadcast_all(concentration, rate)
        super().__init__(self.rate.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.rate

    @property
    def mode(self) -> Tensor:
        return (self.concentration - 1).clamp(min=0) / self.rate

    @property
    def variance(self) -> Tensor:
        return self.mean / self.rate

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        draws = (
            opgrad.standard_gamma(self.concentration.expand(self._extended_shape(sample_shape)))
            / self.rate
        )
        return draws.clamp(min=opgrad.finfo(draws.dtype).tiny)

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._checked(value)
        a, rate = self.concentration, self.rate
        return _xlogy(a - 1, value) - rate * value + a * rate.log() - a.lgamma()

    def cdf(self, value: Tensor) -> Tensor:
        return opgrad.igamma(self.concentration, self.rate * self._checked(value))

    def entropy(self) -> Tensor:
        a = self.concentration
        return a + a.lgamma() + (1 - a) * a.digamma() - self.rate.log()

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return self.concentration - 1, -self.rate

    def _log_normalizer(self, *natural_params: Any) -> Tensor:
        power, slope = broadcast_all(*natural_params)
        return opgrad.lgamma(power + 1) - opgrad.log(-slope) * (power + 1)
