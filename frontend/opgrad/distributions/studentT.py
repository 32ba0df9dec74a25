"""Student's t-distribution."""

from __future__ import annotations

import math
from typing import Any

import opgrad
from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions._location_scale import LocationScale
from opgrad.distributions.utils import HALF_LOG_TAU, Shape, broadcast_all

__all__ = ["StudentT"]
__dir__ = __all__.copy


class StudentT(LocationScale):
    """Student's t with `df` degrees of freedom, shifted by `loc` and stretched by `scale`."""

    arg_constraints: Any = {
        "df": constraints.positive,
        "loc": constraints.real,
        "scale": constraints.positive,
    }
    _batched = ("df", "loc", "scale")

    def __init__(
        self,
        df: Tensor | float,
        loc: Tensor | float = 0.0,
        scale: Tensor | float = 1.0,
        validate_args: bool | None = None,
    ) -> None:
        self.df, loc, scale = broadcast_all(df, loc, scale)
        super().__init__(loc, scale, validate_args)

    @property
    def mean(self) -> Tensor:
        return opgrad.where(self.df > 1, self.loc, math.nan)

    @property
    def variance(self) -> Tensor:
        finite = self.scale.square() * self.df / opgrad.where(self.df > 2, self.df - 2, 1)
        return opgrad.where(self.df > 1, opgrad.where(self.df > 2, finite, math.inf), math.nan)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        half = (self.df / 2).expand(self._extended_shape(sample_shape))
        return (
            self.loc
            + self.scale
            * opgrad.randn_like(half)
            * half.sqrt()
            * opgrad.standard_gamma(half).rsqrt()
        )

    def _log_width(self) -> Tensor:
        half = self.df.double() / 2  # the two terms nearly cancel for many degrees of freedom
        ratio = half.lgamma() - (half + 0.5).lgamma() + 0.5 * half.log() + HALF_LOG_TAU
        return self.scale.log() + ratio.to((self.df / 2).dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        spread = (self._standardised(value).square() / self.df).log1p()
        return -(self.df + 1) / 2 * spread - self._log_width()

    def entropy(self) -> Tensor:
        half = self.df / 2
        return (half + 0.5) * ((half + 0.5).digamma() - half.digamma()) + self._log_width()
