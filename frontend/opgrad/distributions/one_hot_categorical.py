"""Categorical distributions over one-hot vectors."""

from __future__ import annotations

from typing import Any

import opgrad
from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions._chances import Categories
from opgrad.distributions.utils import Shape
from opgrad.nn import functional

__all__ = ["OneHotCategorical", "OneHotCategoricalStraightThrough"]
__dir__ = __all__.copy


class OneHotCategorical(Categories):
    """A vector with a 1 at a categorical draw."""

    support: Any = constraints.one_hot
    has_enumerate_support = True
    _batched, _shared = ("probs", "logits"), ("_is_logits",)

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._init_categories(probs, logits, True, validate_args)

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def mode(self) -> Tensor:
        return functional.one_hot(self._param.argmax(-1), self._num_events).to(self._param.dtype)

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return functional.one_hot(self._indices(sample_shape), self._num_events).to(
            self._param.dtype
        )

    def log_prob(self, value: Tensor) -> Tensor:
        chosen = functional.one_hot(
            self._checked(value).detach().to(self._param.dtype).argmax(-1), self._num_events
        )
        return opgrad.where(chosen == 1, self.logits, 0).sum(-1)

    def entropy(self) -> Tensor:
        return self._category_entropy()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._enumerated(
            opgrad.eye(self._num_events, dtype=self._param.dtype, device=self._param.device), expand
        )


class OneHotCategoricalStraightThrough(OneHotCategorical):
    """Its `rsample` has the derivatives of `probs`, which is a biased estimator."""

    has_rsample = True

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.sample(sample_shape) + (self.probs - self.probs.detach())
