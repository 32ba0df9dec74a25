"""The Bernoulli distribution."""

from __future__ import annotations

import math
from typing import Any

import opgrad
from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions._chances import Chances
from opgrad.distributions.exp_family import ExponentialFamily
from opgrad.distributions.utils import Shape
from opgrad.nn import functional

__all__ = ["Bernoulli"]
__dir__ = __all__.copy


class Bernoulli(Chances, ExponentialFamily):
    """1 with probability `probs`, and else 0."""

    support: Any = constraints.boolean
    has_enumerate_support = True
    _mean_carrier_measure = 0
    _batched, _shared = ("probs", "logits"), ("_is_logits",)

    def __init__(
        self,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._init_binary(probs, logits, validate_args)

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def mode(self) -> Tensor:
        return opgrad.where(self.probs == 0.5, math.nan, self.probs.detach().round())

    @property
    def variance(self) -> Tensor:
        return self.probs * self._complement

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return opgrad.bernoulli(self.probs.detach().expand(self._extended_shape(sample_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._checked(value).to(self.logits.dtype)
        return self._log_chance(value, 1 - value)

    def entropy(self) -> Tensor:
        return -self._log_chance(self.probs, self._complement)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._enumerated(
            opgrad.arange(2, dtype=self._param.dtype, device=self._param.device), expand
        )

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return (self.logits,)

    def _log_normalizer(self, *natural_params: Any) -> Tensor:
        return -functional.logsigmoid(-natural_params[0])
