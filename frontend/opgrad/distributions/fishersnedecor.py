"""The F-distribution."""

from __future__ import annotations

import math
from typing import Any

import opgrad
from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions.distribution import Distribution
from opgrad.distributions.utils import Shape, _log_beta, broadcast_all

__all__ = ["FisherSnedecor"]
__dir__ = __all__.copy


class FisherSnedecor(Distribution):
    """The ratio of two chi-squared draws, each divided by its degrees of freedom."""

    arg_constraints: Any = {"df1": constraints.positive, "df2": constraints.positive}
    support: Any = constraints.positive
    has_rsample = True
    _batched = ("df1", "df2")

    def __init__(
        self, df1: Tensor | float, df2: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.df1, self.df2 = broadcast_all(df1, df2)
        super().__init__(self.df1.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.df2 / opgrad.where(self.df2 > 2, self.df2 - 2, math.nan)

    @property
    def mode(self) -> Tensor:
        return opgrad.where(self.df1 > 2, (1 - 2 / self.df1) * self.df2 / (self.df2 + 2), math.nan)

    @property
    def variance(self) -> Tensor:
        gap = opgrad.where(self.df2 > 4, self.df2 - 4, math.nan)
        return 2 * self.mean.square() * (self.df1 + self.df2 - 2) / (self.df1 * gap)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        halves = opgrad.stack([self.df1, self.df2], -1) / 2
        scaled = opgrad.dirichlet(halves.expand(*self._extended_shape(sample_shape), 2)) / halves
        limits = opgrad.finfo(scaled.dtype)
        return (scaled[..., 0] / scaled[..., 1]).clamp(limits.tiny, limits.max)

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._checked(value)
        a, b = self.df1 / 2, self.df2 / 2
        odds = value * (a / b)
        return a * odds.log() - (a + b) * odds.log1p() - value.log() - _log_beta(a, b)
