"""Exponential families."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import opgrad
from opgrad import Tensor
from opgrad.distributions.distribution import Distribution
from opgrad.distributions.utils import _sum_rightmost

__all__ = ["ExponentialFamily"]
__dir__ = __all__.copy


class ExponentialFamily(Distribution):
    """Densities `exp(<t(x), theta> - A(theta) + k(x))`, whose entropy and KL follow from `A`.

    A subclass gives theta as `_natural_params`, `A` as `_log_normalizer`, and the mean of `k` as
    `_mean_carrier_measure`.
    """

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        raise NotImplementedError

    @property
    def _mean_carrier_measure(self) -> Tensor | float:
        raise NotImplementedError

    def _log_normalizer(self, *natural_params: Any) -> Tensor:
        raise NotImplementedError

    def _tangent_plane(self, point: Sequence[Tensor]) -> Tensor:
        """The first-order expansion of `A` around these parameters, at `point`."""
        params = self._natural_params
        value, pull_back = opgrad.func.vjp(self._log_normalizer, *params)[:2]
        total: Tensor = value
        rank = total.ndim
        means: Sequence[Tensor] = pull_back(opgrad.ones_like(total))
        for there, here, mean in zip(point, params, means, strict=True):
            total = total + _sum_rightmost((there - here) * mean, max(here.ndim - rank, 0))
        return total

    def entropy(self) -> Tensor:
        origin = [opgrad.zeros_like(each) for each in self._natural_params]
        return self._tangent_plane(origin) - self._mean_carrier_measure
