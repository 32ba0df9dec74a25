"""The geometric distribution."""

from __future__ import annotations

from typing import Any

import opgrad
from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions._chances import Chances
from opgrad.distributions.distribution import _require
from opgrad.distributions.utils import Shape, _open_uniform
from opgrad.nn import functional

__all__ = ["Geometric"]
__dir__ = __all__.copy


class Geometric(Chances):
    """The number of failures before the first success."""

    support: Any = constraints.nonnegative_integer
    _batched, _shared = ("probs", "logits"), ("_is_logits",)

    def __init__(
        self,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._init_binary(probs, logits, validate_args)
        if self._validate_args and probs is not None:
            _require(constraints.positive, self.probs, "the parameter probs of Geometric")

    @property
    def mean(self) -> Tensor:
        return self._complement / self.probs

    @property
    def mode(self) -> Tensor:
        return opgrad.zeros_like(self.probs)

    @property
    def variance(self) -> Tensor:
        return self.mean / self.probs

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        log_failure = (
            functional.logsigmoid(-self.logits) if self._is_logits else (-self.probs).log1p()
        )
        draws = _open_uniform(self._extended_shape(sample_shape), log_failure)
        return (draws.log() / log_failure.detach()).floor()

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._checked(value)
        if self._is_logits:
            return self._log_chance(opgrad.ones_like(value), value)
        return (
            value * (-opgrad.where((self.probs == 1) & (value == 0), 0, self.probs)).log1p()
            + self.probs.log()
        )

    def entropy(self) -> Tensor:
        return -self._log_chance(opgrad.ones_like(self.probs), self.mean)
