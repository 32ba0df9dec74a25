"""The Dirichlet distribution."""

from __future__ import annotations

from typing import Any

import opgrad
from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions.exp_family import ExponentialFamily
from opgrad.distributions.utils import Shape, _xlogy
from opgrad.nn import functional

__all__ = ["Dirichlet"]
__dir__ = __all__.copy


class Dirichlet(ExponentialFamily):
    """A density on the simplex in proportion to `prod(x ** (concentration - 1))`."""

    arg_constraints: Any = {"concentration": constraints.independent(constraints.positive, 1)}
    support: Any = constraints.simplex
    has_rsample = True
    _mean_carrier_measure = 0
    _batched = ("concentration",)

    def __init__(self, concentration: Tensor, validate_args: bool | None = None) -> None:
        if concentration.ndim < 1:
            raise ValueError("Dirichlet needs a dimension of concentrations")
        self.concentration = concentration
        super().__init__(concentration.shape[:-1], concentration.shape[-1:], validate_args)

    @property
    def _total(self) -> Tensor:
        return self.concentration.sum(-1, keepdim=True)

    @property
    def mean(self) -> Tensor:
        return self.concentration / self._total

    @property
    def variance(self) -> Tensor:
        return self.mean * (self._total - self.concentration) / self._total / (self._total + 1)

    @property
    def _mean_log(self) -> Tensor:
        return self.concentration.digamma() - self._total.digamma()

    @property
    def mode(self) -> Tensor:
        a = self.concentration
        excess = (a - 1).clamp(min=0)
        excess = opgrad.where(
            (a < 1).all(-1, keepdim=True), functional.one_hot(a.argmax(-1), a.shape[-1]), excess
        )
        return excess / excess.sum(-1, keepdim=True)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return opgrad.dirichlet(self.concentration.expand(self._extended_shape(sample_shape)))

    def _log_beta(self) -> Tensor:
        return self.concentration.lgamma().sum(-1) - self.concentration.sum(-1).lgamma()

    def log_prob(self, value: Tensor) -> Tensor:
        return _xlogy(self.concentration - 1, self._checked(value)).sum(-1) - self._log_beta()

    def entropy(self) -> Tensor:
        return self._log_beta() - ((self.concentration - 1) * self._mean_log).sum(-1)

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return (self.concentration - 1,)

    def _log_normalizer(self, *natural_params: Any) -> Tensor:
        return Dirichlet(natural_params[0] + 1, validate_args=False)._log_beta()
