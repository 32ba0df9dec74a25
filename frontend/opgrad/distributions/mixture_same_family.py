"""Mixtures."""

from __future__ import annotations

from typing import Any

import opgrad
from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions.categorical import Categorical
from opgrad.distributions.distribution import Distribution
from opgrad.distributions.utils import Shape

__all__ = ["MixtureSameFamily"]
__dir__ = __all__.copy


class MixtureSameFamily(Distribution):
    """A categorical draw picks one distribution from the components' last batch dimension."""

    arg_constraints: Any = {}
    _batched = ("_mixture_distribution", "_component_distribution")

    def __init__(
        self,
        mixture_distribution: Categorical,
        component_distribution: Distribution,
        validate_args: bool | None = None,
    ) -> None:
        weights, parts = mixture_distribution, component_distribution
        if not isinstance(weights, Categorical) or not isinstance(parts, Distribution):
            raise ValueError("a mixture needs a Categorical and a Distribution")
        sizes = zip(reversed(weights.batch_shape), reversed(parts.batch_shape[:-1]), strict=False)
        if parts.batch_shape[-1:] != weights.param_shape[-1:] or any(
            a != b and 1 not in (a, b) for a, b in sizes
        ):
            raise ValueError(
                f"weights of shape {tuple(weights.param_shape)} do not fit components "
                f"of batch shape {tuple(parts.batch_shape)}"
            )
        shape = opgrad.broadcast_shapes(weights.param_shape, parts.batch_shape)
        self._mixture_distribution = (
            weights if weights.param_shape == shape else weights.expand(shape[:-1])
        )
        self._component_distribution = parts if parts.batch_shape == shape else parts.expand(shape)
        super().__init__(shape[:-1], parts.event_shape, validate_args)

    @property
    def mixture_distribution(self) -> Categorical:
        """The `Categorical` that picks a component."""
        return self._mixture_distribution

    @property
    def component_distribution(self) -> Distribution:
        """The components, along the last batch dimension."""
        return self._component_distribution

    @constraints.dependent_property
    def support(self) -> Any:
        return constraints.MixtureSameFamilyConstraint(self.component_distribution.support)

    @property
    def _dim(self) -> int:
        """Where the components lie in a sample of them all."""
        return -1 - len(self._event_shape)

    def _with_event_dims(self, tensor: Tensor) -> Tensor:
        return tensor.reshape((*tensor.shape, *[1] * len(self._event_shape)))

    def _average(self, values: Tensor) -> Tensor:
        return (self._with_event_dims(self.mixture_distribution.probs) * values).sum(self._dim)

    @property
    def mean(self) -> Tensor:
        return self._average(self.component_distribution.mean)

    @property
    def variance(self) -> Tensor:
        parts = self.component_distribution
        return self._average(
            parts.variance + (parts.mean - self.mean.unsqueeze(self._dim)).square()
        )

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        chosen = self._with_event_dims(self.mixture_distribution.sample(sample_shape).unsqueeze(-1))
        draws = self.component_distribution.sample(sample_shape)
        return draws.take_along_dim(chosen, self._dim).squeeze(self._dim)

    def log_prob(self, value: Tensor) -> Tensor:
        logs = self.component_distribution.log_prob(self._checked(value).unsqueeze(self._dim))
        return (logs + self.mixture_distribution.logits.log_softmax(-1)).logsumexp(-1)

    def cdf(self, value: Tensor) -> Tensor:
        below = self.component_distribution.cdf(value.unsqueeze(self._dim))
        return (below * self.mixture_distribution.probs).sum(-1)

    def __repr__(self) -> str:
        return (
            f"MixtureSameFamily(\n  {self.mixture_distribution},\n  {self.component_distribution})"
        )
