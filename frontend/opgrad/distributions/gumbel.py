"""The Gumbel distribution."""

from __future__ import annotations

import math
from typing import Any

import opgrad
from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions._pointwise_transforms import AffineTransform, ExpTransform
from opgrad.distributions.exponential import Exponential
from opgrad.distributions.transformed_distribution import TransformedDistribution
from opgrad.distributions.utils import EULER, broadcast_all

__all__ = ["Gumbel"]
__dir__ = __all__.copy


class Gumbel(TransformedDistribution):
    """The limit of maxima, with mode `loc`."""

    arg_constraints: Any = {"loc": constraints.real, "scale": constraints.positive}
    support: Any = constraints.real
    _batched = ("base_dist", "loc", "scale")

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        base = Exponential(opgrad.ones_like(self.scale), validate_args=False)
        super().__init__(
            base, [ExpTransform().inv, AffineTransform(self.loc, -self.scale)], validate_args
        )

    @property
    def mean(self) -> Tensor:
        return self.loc + EULER * self.scale

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return (math.pi * self.scale).square() / 6

    def log_prob(self, value: Tensor) -> Tensor:
        log_wait = (self.loc - self._checked(value)) / self.scale
        return log_wait - log_wait.exp() - self.scale.log()

    def cdf(self, value: Tensor) -> Tensor:
        return (-((self.loc - self._checked(value)) / self.scale).exp()).exp()

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc - self.scale * (-value.log()).log()

    def entropy(self) -> Tensor:
        return self.scale.log() + (1 + EULER)
