"""The base of distributions that take either `probs` or `logits`."""

from __future__ import annotations

import math
from typing import Any

import opgrad
from opgrad import Size, Tensor
from opgrad.distributions import constraints
from opgrad.distributions.distribution import Distribution
from opgrad.distributions.utils import (
    Shape,
    _weighted,
    broadcast_all,
    lazy_property,
    logits_to_probs,
    probs_to_logits,
)
from opgrad.nn import functional


class Chances(Distribution):
    """Holds the one that was given, and derives the other when it is read."""

    arg_constraints: Any = {"probs": constraints.unit_interval, "logits": constraints.real}
    _is_binary = True

    def _given(self, probs: Any, logits: Any) -> Any:
        if (probs is None) == (logits is None):
            raise ValueError(f"{type(self).__name__} takes exactly one of probs and logits")
        self._is_logits = probs is None
        return logits if probs is None else probs

    def _keep(self, given: Tensor) -> None:
        setattr(self, "logits" if self._is_logits else "probs", given)

    def _init_binary(self, probs: Any, logits: Any, validate_args: bool | None) -> None:
        self._keep(*broadcast_all(self._given(probs, logits)))
        Distribution.__init__(self, self._param.shape, validate_args=validate_args)

    @lazy_property
    def probs(self) -> Tensor:
        return logits_to_probs(self.logits, self._is_binary)

    @lazy_property
    def logits(self) -> Tensor:
        return probs_to_logits(self.probs, self._is_binary)

    @property
    def _param(self) -> Tensor:
        return self.logits if self._is_logits else self.probs

    @property
    def param_shape(self) -> Size:
        """The shape of `probs` and `logits`."""
        return self._param.shape

    @property
    def _complement(self) -> Tensor:
        return (-self.logits).sigmoid() if self._is_logits else 1 - self.probs

    def _log_chance(self, successes: Tensor, failures: Tensor) -> Tensor:
        """The log-probability of one sequence of trials."""
        logits = self.logits
        return _weighted(successes, functional.logsigmoid(logits)) + _weighted(
            failures, functional.logsigmoid(-logits)
        )


class Categories(Chances):
    """Chances of the categories along the last dimension, which are normalised."""

    arg_constraints: Any = {"probs": constraints.simplex, "logits": constraints.real_vector}
    _is_binary = False

    def _init_categories(
        self,
        probs: Tensor | None,
        logits: Tensor | None,
        is_vector: bool,
        validate_args: bool | None,
    ) -> None:
        given = self._given(probs, logits)
        if not isinstance(given, Tensor) or given.ndim < 1:
            raise ValueError(f"{type(self).__name__} needs a tensor with a dimension of categories")
        self._keep(
            given.log_softmax(-1) if self._is_logits else given / given.sum(-1, keepdim=True)
        )
        events = given.shape[-1:] if is_vector else ()
        Distribution.__init__(self, given.shape[:-1], events, validate_args)

    @property
    def _num_events(self) -> int:
        return int(self._param.shape[-1])

    def _indices(self, sample_shape: Shape) -> Tensor:
        shape = (*sample_shape, *self._batch_shape)
        if 0 in shape:
            return opgrad.zeros(shape, dtype=opgrad.int64, device=self._param.device)
        rows = self.probs.detach().reshape(-1, self._num_events)
        return opgrad.multinomial(rows, math.prod(sample_shape), True).T.reshape(shape)

    def _category_entropy(self) -> Tensor:
        return -_weighted(self.probs, self.logits).sum(-1)
