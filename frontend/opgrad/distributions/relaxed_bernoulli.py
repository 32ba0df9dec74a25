"""Differentiable relaxations of the Bernoulli distribution."""

from __future__ import annotations

from typing import Any

from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions._chances import Chances
from opgrad.distributions._pointwise_transforms import SigmoidTransform
from opgrad.distributions.transformed_distribution import TransformedDistribution
from opgrad.distributions.utils import Shape, _open_uniform, broadcast_all
from opgrad.nn import functional

__all__ = ["LogitRelaxedBernoulli", "RelaxedBernoulli"]
__dir__ = __all__.copy


class LogitRelaxedBernoulli(Chances):
    """`logits` plus logistic noise, divided by `temperature`."""

    support: Any = constraints.real
    has_rsample = True
    _batched, _shared = ("probs", "logits"), ("_is_logits", "temperature")

    def __init__(
        self,
        temperature: Tensor | float,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self.temperature = temperature
        self._init_binary(probs, logits, validate_args)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        noise = _open_uniform(self._extended_shape(sample_shape), self.logits).logit()
        return (self.logits + noise) / self.temperature

    def log_prob(self, value: Tensor) -> Tensor:
        noise, temperature = broadcast_all(
            self._checked(value) * self.temperature - self.logits, self.temperature
        )
        return temperature.log() + functional.logsigmoid(noise) + functional.logsigmoid(-noise)


class RelaxedBernoulli(TransformedDistribution):
    """Numbers in (0, 1) that approach Bernoulli draws as `temperature` approaches 0."""

    arg_constraints: Any = Chances.arg_constraints
    support: Any = constraints.unit_interval
    has_rsample = True
    base_dist: LogitRelaxedBernoulli
    _batched = ("base_dist",)

    def __init__(
        self,
        temperature: Tensor | float,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        base = LogitRelaxedBernoulli(temperature, probs, logits, validate_args)
        super().__init__(base, SigmoidTransform(), validate_args)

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
