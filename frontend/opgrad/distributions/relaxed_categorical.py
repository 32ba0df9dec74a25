"""Differentiable relaxations of the categorical distribution."""

from __future__ import annotations

import math
from typing import Any

from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions._chances import Categories
from opgrad.distributions._pointwise_transforms import ExpTransform
from opgrad.distributions.transformed_distribution import TransformedDistribution
from opgrad.distributions.utils import Shape, _open_uniform, broadcast_all

__all__ = ["ExpRelaxedCategorical", "RelaxedOneHotCategorical"]
__dir__ = __all__.copy


class ExpRelaxedCategorical(Categories):
    """The logarithm of a `RelaxedOneHotCategorical` draw, which does not underflow."""

    support: Any = constraints.real_vector
    has_rsample = True
    _batched, _shared = ("probs", "logits"), ("_is_logits", "temperature")

    def __init__(
        self,
        temperature: Tensor | float,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self.temperature = temperature
        self._init_categories(probs, logits, True, validate_args)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        noise = -(-_open_uniform(self._extended_shape(sample_shape), self.logits).log()).log()
        return ((self.logits + noise) / self.temperature).log_softmax(-1)

    def log_prob(self, value: Tensor) -> Tensor:
        scores, temperature = broadcast_all(
            self.logits - self._checked(value) * self.temperature, self.temperature
        )
        count = self._num_events
        return (
            scores.log_softmax(-1).sum(-1)
            + (count - 1) * temperature[..., 0].log()
            + math.lgamma(count)
        )


class RelaxedOneHotCategorical(TransformedDistribution):
    """Points of the simplex that approach one-hot draws as `temperature` approaches 0."""

    arg_constraints: Any = Categories.arg_constraints
    support: Any = constraints.simplex
    has_rsample = True
    base_dist: ExpRelaxedCategorical
    _batched = ("base_dist",)

    def __init__(
        self,
        temperature: Tensor | float,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        base = ExpRelaxedCategorical(temperature, probs, logits, validate_args)
        super().__init__(base, ExpTransform(), validate_args)

    @property
    def temperature(self) -> Tensor | float:
        """How far draws are from discrete ones."""
        return self.base_dist.temperature

    @property
    def probs(self) -> Tensor:
        """The probabilities of the discrete distribution."""
        return self.base_dist.probs

    @property
    def logits(self) -> Tensor:
        """The logits of the discrete distribution."""
        return self.base_dist.logits
