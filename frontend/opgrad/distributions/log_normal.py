"""The log-normal distribution."""

from __future__ import annotations

from typing import Any

from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions._pointwise_transforms import ExpTransform
from opgrad.distributions.normal import Normal
from opgrad.distributions.transformed_distribution import TransformedDistribution

__all__ = ["LogNormal"]
__dir__ = __all__.copy


class LogNormal(TransformedDistribution):
    """The exponential of a normal draw with mean `loc` and standard deviation `scale`."""

    arg_constraints: Any = Normal.arg_constraints
    support: Any = constraints.positive
    has_rsample = True
    base_dist: Normal
    _batched = ("base_dist",)

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None
    ) -> None:
        super().__init__(Normal(loc, scale, validate_args), ExpTransform(), validate_args)

    @property
    def loc(self) -> Tensor:
        """The mean of the normal distribution."""
        return self.base_dist.loc

    @property
    def scale(self) -> Tensor:
        """The standard deviation of the normal distribution."""
        return self.base_dist.scale

    @property
    def mean(self) -> Tensor:
        return (self.loc + self.scale.square() / 2).exp()

    @property
    def mode(self) -> Tensor:
        return (self.loc - self.scale.square()).exp()

    @property
    def variance(self) -> Tensor:
        return self.scale.square().expm1() * self.mean.square()

    def entropy(self) -> Tensor:
        return self.loc + self.base_dist.entropy()
