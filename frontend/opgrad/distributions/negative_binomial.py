"""The negative binomial distribution."""

from __future__ import annotations

from typing import Any

import opgrad
from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions._chances import Chances
from opgrad.distributions.utils import Shape, broadcast_all

__all__ = ["NegativeBinomial"]
__dir__ = __all__.copy


class NegativeBinomial(Chances):
    """The number of successes before `total_count` failures."""

    arg_constraints: Any = {
        "total_count": constraints.greater_than_eq(0),
        "probs": constraints.half_open_interval(0.0, 1.0),
        "logits": constraints.real,
    }
    support: Any = constraints.nonnegative_integer
    _batched, _shared = ("total_count", "probs", "logits"), ("_is_logits",)

    def __init__(
        self,
        total_count: Tensor | float,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        count, given = broadcast_all(total_count, self._given(probs, logits))
        self.total_count = count.to(given.dtype)
        self._keep(given)
        super().__init__(given.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.logits.exp()

    @property
    def mode(self) -> Tensor:
        return ((self.total_count - 1) * self.logits.exp()).floor().clamp(min=0)

    @property
    def variance(self) -> Tensor:
        return self.mean / self._complement

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        count = self.total_count.detach().expand(self._extended_shape(sample_shape))
        waits = opgrad.where(
            count == 0, 0, opgrad.standard_gamma(opgrad.where(count == 0, 1, count))
        )
        return opgrad.poisson(waits * self.logits.detach().exp())

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._checked(value)
        count, hits = self.total_count.double(), value.double()  # the large terms nearly cancel
        positive = opgrad.where((count == 0) & (hits == 0), 1, count)
        ways = (positive + hits).lgamma() - positive.lgamma() - (hits + 1).lgamma()
        return (ways + self._log_chance(hits, count)).to(opgrad.result_type(value, self.logits))
