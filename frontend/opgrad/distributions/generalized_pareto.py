"""The generalised Pareto distribution."""

from __future__ import annotations

import math
from typing import Any

import opgrad
from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions._location_scale import LocationScale
from opgrad.distributions.utils import _polynomial, _weighted, broadcast_all

__all__ = ["GeneralizedPareto"]
__dir__ = __all__.copy

_NEAR_ZERO = 1e-2  # within which the ratios below are their series


def _log1p_ratio(x: Tensor) -> Tensor:
    """`log1p(x) / x`, which is smooth at 0."""
    near = x.abs() < _NEAR_ZERO
    far = opgrad.where(near, 1, x)
    series = _polynomial(opgrad.where(near, -x, 0), [1 / k for k in range(1, 9)])
    return opgrad.where(near, series, far.log1p() / far)


def _expm1_ratio(x: Tensor) -> Tensor:
    """`expm1(x) / x`, which is smooth at 0."""
    near = x.abs() < _NEAR_ZERO
    far = opgrad.where(near, 1, x)
    series = _polynomial(opgrad.where(near, x, 0), [1 / math.factorial(k) for k in range(1, 8)])
    return opgrad.where(near, series, far.expm1() / far)


class GeneralizedPareto(LocationScale):
    """Excesses over `loc`: exponential, heavy-tailed or bounded, by the sign of `concentration`."""

    arg_constraints: Any = {
        "loc": constraints.real,
        "scale": constraints.positive,
        "concentration": constraints.real,
    }
    _batched = ("loc", "scale", "concentration")

    def __init__(
        self,
        loc: Tensor | float,
        scale: Tensor | float,
        concentration: Tensor | float,
        validate_args: bool | None = None,
    ) -> None:
        loc, scale, self.concentration = broadcast_all(loc, scale, concentration)
        super().__init__(loc, scale, validate_args)

    @constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> Any:
        return constraints.interval(self.loc, self._end)

    @property
    def _end(self) -> Tensor:
        bounded = self.concentration < 0
        return opgrad.where(
            bounded, self.loc - self.scale / opgrad.where(bounded, self.concentration, -1), math.inf
        )

    def _gap(self, order: int) -> Tensor:
        """NaN where the moment of this order diverges."""
        gap = 1 - order * self.concentration
        return opgrad.where(gap > 0, gap, math.nan)

    @property
    def mean(self) -> Tensor:
        return self.loc + self.scale / self._gap(1)

    @property
    def mode(self) -> Tensor:
        return opgrad.where(self.concentration < -1, self._end, self.loc)

    @property
    def variance(self) -> Tensor:
        return (self.scale / self._gap(1)).square() / self._gap(2)

    def log_survival_function(self, value: Tensor) -> Tensor:
        """The logarithm of `1 - cdf(value)`."""
        z = self._standardised(value)
        return -z * _log1p_ratio(self.concentration * z)

    def log_cdf(self, value: Tensor) -> Tensor:
        """The logarithm of `cdf(value)`."""
        return self.cdf(value).log()

    def log_prob(self, value: Tensor) -> Tensor:
        return (
            _weighted(1 + self.concentration, self.log_survival_function(value)) - self.scale.log()
        )

    def cdf(self, value: Tensor) -> Tensor:
        return -self.log_survival_function(value).expm1()

    def icdf(self, value: Tensor) -> Tensor:
        wait = -(-opgrad.where(value == 1, 0, value)).log1p()
        inside = self.loc + self.scale * wait * _expm1_ratio(self.concentration * wait)
        return opgrad.where(value == 1, self._end, inside)

    def entropy(self) -> Tensor:
        return self.scale.log() + self.concentration + 1
