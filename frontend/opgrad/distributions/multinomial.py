"""The multinomial distribution."""

from __future__ import annotations

import math
from typing import Any

import opgrad
from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions._chances import Categories
from opgrad.distributions.binomial import Binomial
from opgrad.distributions.utils import Shape, _weighted

__all__ = ["Multinomial"]
__dir__ = __all__.copy


class Multinomial(Categories):
    """How often each category comes up in `total_count` draws. `log_prob` takes smaller totals."""

    _batched, _shared = ("probs", "logits"), ("_is_logits", "total_count")

    def __init__(
        self,
        total_count: int = 1,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        if not isinstance(total_count, int):
            raise NotImplementedError("total_count must be one int for the whole batch")
        self.total_count = total_count
        self._init_categories(probs, logits, True, validate_args)

    @constraints.dependent_property(is_discrete=True, event_dim=1)
    def support(self) -> Any:
        return constraints.multinomial(self.total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        shape = self._extended_shape(sample_shape)
        if self.total_count <= 16 * self._num_events:
            indices = self._indices((self.total_count, *sample_shape)).movedim(0, -1)
            counts = indices.new_zeros(shape).scatter_add(-1, indices, opgrad.ones_like(indices))
            return counts.to(self._param.dtype)
        # For many draws, each category takes a binomial share of those that are left.
        probs = self.probs.detach().double()
        tails = probs.flip(-1).cumsum(-1).flip(-1)
        left, columns = probs.new_full(shape[:-1], self.total_count), []
        for share in opgrad.where(tails > 0, probs / tails, 0).unbind(-1):
            columns.append(opgrad.binomial(left, share))
            left = left - columns[-1]
        return opgrad.stack(columns, -1).to(self._param.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        counts = self._checked(value).double()  # the large terms nearly cancel
        ways = (counts.sum(-1) + 1).lgamma() - (counts + 1).lgamma().sum(-1)
        return (ways + _weighted(counts, self.logits).sum(-1)).to(
            opgrad.result_type(value, self.logits)
        )

    def entropy(self) -> Tensor:
        marginals = Binomial(self.total_count, self.probs, validate_args=False)
        counts = marginals._counts(self.total_count)
        log_factorials = (marginals.log_prob(counts).exp() * (counts + 1).lgamma()).sum((0, -1))
        return (
            self.total_count * self._category_entropy()
            + log_factorials
            - math.lgamma(self.total_count + 1)
        )
