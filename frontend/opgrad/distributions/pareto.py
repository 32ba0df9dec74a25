"""The Pareto distribution."""

from __future__ import annotations

from typing import Any

from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions._pointwise_transforms import AffineTransform, ExpTransform
from opgrad.distributions.exponential import Exponential
from opgrad.distributions.transformed_distribution import TransformedDistribution
from opgrad.distributions.utils import _ratio_or_infinity, broadcast_all

__all__ = ["Pareto"]
__dir__ = __all__.copy


class Pareto(TransformedDistribution):
    """Draws from `scale` up, which exceed `x` with probability `(scale / x) ** alpha`."""

    arg_constraints: Any = {"alpha": constraints.positive, "scale": constraints.positive}
    _batched = ("base_dist", "scale", "alpha")

    def __init__(
        self, scale: Tensor | float, alpha: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.scale, self.alpha = broadcast_all(scale, alpha)
        steps = [ExpTransform(), AffineTransform(0, self.scale)]
        super().__init__(Exponential(self.alpha, validate_args=False), steps, validate_args)

    @constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> Any:
        return constraints.greater_than_eq(self.scale)

    @property
    def mean(self) -> Tensor:
        return _ratio_or_infinity(self.scale * self.alpha, self.alpha - 1)

    @property
    def mode(self) -> Tensor:
        return self.scale

    @property
    def variance(self) -> Tensor:
        return _ratio_or_infinity(
            self.alpha * (self.scale / (self.alpha - 1)).square(), self.alpha - 2
        )

    def entropy(self) -> Tensor:
        return (self.scale / self.alpha).log() + 1 + 1 / self.alpha
