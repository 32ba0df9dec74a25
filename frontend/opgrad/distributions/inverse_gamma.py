"""The inverse gamma distribution."""

from __future__ import annotations

from typing import Any

import opgrad
from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions._pointwise_transforms import PowerTransform
from opgrad.distributions.gamma import Gamma
from opgrad.distributions.transformed_distribution import TransformedDistribution
from opgrad.distributions.utils import _ratio_or_infinity

__all__ = ["InverseGamma"]
__dir__ = __all__.copy


class InverseGamma(TransformedDistribution):
    """The reciprocal of a gamma draw."""

    arg_constraints: Any = Gamma.arg_constraints
    support: Any = constraints.positive
    has_rsample = True
    base_dist: Gamma
    _batched = ("base_dist",)

    def __init__(
        self, concentration: Tensor | float, rate: Tensor | float, validate_args: bool | None = None
    ) -> None:
        base = Gamma(concentration, rate, validate_args)
        super().__init__(base, PowerTransform(base.rate.new_full((), -1)), validate_args)

    @property
    def concentration(self) -> Tensor:
        """The concentration of the gamma distribution."""
        return self.base_dist.concentration

    @property
    def rate(self) -> Tensor:
        """The rate of the gamma distribution."""
        return self.base_dist.rate

    @property
    def mean(self) -> Tensor:
        return _ratio_or_infinity(self.rate, self.concentration - 1)

    @property
    def mode(self) -> Tensor:
        return self.rate / (self.concentration + 1)

    @property
    def variance(self) -> Tensor:
        return _ratio_or_infinity(
            (self.rate / (self.concentration - 1)).square(), self.concentration - 2
        )

    def cdf(self, value: Tensor) -> Tensor:
        return opgrad.igammac(self.concentration, self.rate / self._checked(value))

    def entropy(self) -> Tensor:
        a = self.concentration
        return a + self.rate.log() + a.lgamma() - (1 + a) * a.digamma()
