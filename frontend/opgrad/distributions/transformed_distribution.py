"""Distributions of transformed draws."""

from __future__ import annotations

import math
from typing import Any

import opgrad
from opgrad import Size, Tensor
from opgrad.distributions import constraints
from opgrad.distributions._transform import ComposeTransform, Transform, _widened
from opgrad.distributions.distribution import Distribution
from opgrad.distributions.independent import Independent
from opgrad.distributions.utils import Shape, _sum_rightmost

__all__ = ["TransformedDistribution"]
__dir__ = __all__.copy


class TransformedDistribution(Distribution):
    """The distribution of draws from `base_distribution` that went through `transforms`."""

    arg_constraints: Any = {}
    _batched: tuple[str, ...] = ("base_dist",)
    _shared = ("transforms",)

    def __init__(
        self,
        base_distribution: Distribution,
        transforms: Transform | list[Transform],
        validate_args: bool | None = None,
    ) -> None:
        self.transforms = [transforms] if isinstance(transforms, Transform) else transforms
        if not isinstance(self.transforms, list) or not all(
            isinstance(each, Transform) for each in self.transforms
        ):
            raise ValueError(f"expected a Transform or a list of them, got {transforms!r}")
        whole, base = ComposeTransform(self.transforms), base_distribution
        shape, rank, needed = base._extended_shape(), len(base.event_shape), whole.domain.event_dim
        if len(shape) < needed:
            raise ValueError(
                f"the transforms need {needed} dimensions, and draws have the shape {tuple(shape)}"
            )
        result = tuple(whole.forward_shape(shape))
        widened = tuple(whole.inverse_shape(result))  # a transform's parameters broadcast too
        if widened != shape:
            base = base.expand(Size(widened[: len(widened) - rank]))
        self.base_dist: Any = Independent(base, needed - rank) if needed > rank else base
        batch_rank = len(result) - whole.codomain.event_dim - max(rank - needed, 0)
        super().__init__(result[:batch_rank], result[batch_rank:], validate_args)

    @constraints.dependent_property(is_discrete=False)
    def support(self) -> Any:
        if not self.transforms:
            return self.base_dist.support
        return _widened(self.transforms[-1].codomain, len(self._event_shape))

    @property
    def has_rsample(self) -> Any:
        return self.base_dist.has_rsample

    def _forward(self, value: Tensor) -> Tensor:
        for transform in self.transforms:
            value = transform(value)
        return value

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        with opgrad.no_grad():
            draws = self._forward(self.base_dist.sample(sample_shape))
        # A transform's cache knows a draw by identity, which `detach` would lose.
        return draws if any(each._cache_size for each in self.transforms) else draws.detach()

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self._forward(self.base_dist.rsample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        y, rank = self._checked(value), len(self._event_shape)
        stretch: Tensor | float = 0.0
        for transform in reversed(self.transforms):
            x, extra = transform.inv(y), rank - transform.codomain.event_dim
            stretch = stretch + _sum_rightmost(transform.log_abs_det_jacobian(x, y), extra)
            y, rank = x, extra + transform.domain.event_dim
        return (
            _sum_rightmost(self.base_dist.log_prob(y), rank - len(self.base_dist.event_shape))
            - stretch
        )

    def _reflected(self, probability: Tensor) -> Tensor:
        """A decreasing transform swaps the tails."""
        sign = math.prod(each.sign for each in self.transforms)
        if isinstance(sign, Tensor):
            return opgrad.where(sign > 0, probability, 1 - probability)
        return probability if sign > 0 else 1 - probability

    def cdf(self, value: Tensor) -> Tensor:
        for transform in reversed(self.transforms):
            value = transform.inv(value)
        return self._reflected(self.base_dist.cdf(value))

    def icdf(self, value: Tensor) -> Tensor:
        return self._forward(self.base_dist.icdf(self._reflected(value)))
