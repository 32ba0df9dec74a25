"""The binomial distribution."""

from __future__ import annotations

from typing import Any

import opgrad
from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions._chances import Chances
from opgrad.distributions.utils import Shape, _weighted, broadcast_all

__all__ = ["Binomial"]
__dir__ = __all__.copy


class Binomial(Chances):
    """The number of successes in `total_count` trials."""

    arg_constraints: Any = {
        "total_count": constraints.nonnegative_integer,
        **Chances.arg_constraints,
    }
    has_enumerate_support = True
    _batched, _shared = ("total_count", "probs", "logits"), ("_is_logits",)

    def __init__(
        self,
        total_count: Tensor | float = 1,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        count, given = broadcast_all(total_count, self._given(probs, logits))
        self.total_count = count.to(given.dtype)
        self._keep(given)
        super().__init__(given.shape, validate_args=validate_args)

    @constraints.dependent_property(is_discrete=True, event_dim=0)
    def support(self) -> Any:
        return constraints.integer_interval(0, self.total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def mode(self) -> Tensor:
        return opgrad.minimum(((self.total_count + 1) * self.probs).floor(), self.total_count)

    @property
    def variance(self) -> Tensor:
        return self.mean * self._complement

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        counts = self.total_count.detach().expand(self._extended_shape(sample_shape))
        return opgrad.binomial(counts, self.probs.detach())

    def log_prob(self, value: Tensor) -> Tensor:
        return self._log_mass(self._checked(value))

    def _log_mass(self, value: Tensor) -> Tensor:
        count, hits = self.total_count.double(), value.double()  # the large terms nearly cancel
        ways = (count + 1).lgamma() - (hits + 1).lgamma() - (count - hits + 1).lgamma()
        return (ways + self._log_chance(hits, count - hits)).to(
            opgrad.result_type(value, self.logits)
        )

    def entropy(self) -> Tensor:
        counts = self._counts(int(self.total_count.max()))
        possible = counts <= self.total_count
        logs = self._log_mass(opgrad.where(possible, counts, 0))
        return -opgrad.where(possible, _weighted(logs.exp(), logs), 0).sum(0)

    def _counts(self, largest: int, expand: bool = False) -> Tensor:
        return self._enumerated(
            opgrad.arange(largest + 1, dtype=self._param.dtype, device=self._param.device), expand
        )

    def enumerate_support(self, expand: bool = True) -> Tensor:
        largest = int(self.total_count.max())
        if self.total_count.min() != largest:
            raise NotImplementedError("enumerate_support needs one total_count for the whole batch")
        return self._counts(largest, expand)
