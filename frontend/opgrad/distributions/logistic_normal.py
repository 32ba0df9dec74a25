"""The logistic-normal distribution."""

from __future__ import annotations

from typing import Any

from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions._event_transforms import StickBreakingTransform
from opgrad.distributions.independent import Independent
from opgrad.distributions.normal import Normal
from opgrad.distributions.transformed_distribution import TransformedDistribution

__all__ = ["LogisticNormal"]
__dir__ = __all__.copy


class LogisticNormal(TransformedDistribution):
    """Normal draws that `StickBreakingTransform` takes to the simplex, which is one longer."""

    arg_constraints: Any = Normal.arg_constraints
    support: Any = constraints.simplex
    has_rsample = True
    base_dist: Independent[Normal]
    _batched = ("base_dist",)

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None
    ) -> None:
        base = Normal(loc, scale, validate_args)
        super().__init__(
            base if base.batch_shape else base.expand((1,)), StickBreakingTransform(), validate_args
        )

    @property
    def loc(self) -> Tensor:
        """The mean of the normal distribution."""
        return self.base_dist.base_dist.loc

    @property
    def scale(self) -> Tensor:
        """The standard deviation of the normal distribution."""
        return self.base_dist.base_dist.scale
