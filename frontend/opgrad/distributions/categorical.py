"""The categorical distribution."""

from __future__ import annotations

import math
from typing import Any

import opgrad
from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions._chances import Categories
from opgrad.distributions.utils import Shape

__all__ = ["Categorical"]
__dir__ = __all__.copy


class Categorical(Categories):
    """An index into the last dimension of `probs` or `logits`, which need not be normalised."""

    has_enumerate_support = True
    _batched, _shared = ("probs", "logits"), ("_is_logits",)

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._init_categories(probs, logits, False, validate_args)

    @constraints.dependent_property(is_discrete=True, event_dim=0)
    def support(self) -> Any:
        return constraints.integer_interval(0, self._num_events - 1)

    @property
    def mean(self) -> Tensor:
        return self._param.new_full(self._batch_shape, math.nan)

    @property
    def mode(self) -> Tensor:
        return self._param.argmax(-1)

    @property
    def variance(self) -> Tensor:
        return self.mean

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return self._indices(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        index, logits = opgrad.broadcast_tensors(
            self._checked(value).long().unsqueeze(-1), self.logits
        )
        return logits.gather(-1, index[..., :1]).squeeze(-1)

    def entropy(self) -> Tensor:
        return self._category_entropy()

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._enumerated(opgrad.arange(self._num_events, device=self._param.device), expand)
