"""The Wishart distribution."""

from __future__ import annotations

import math
from typing import Any

import opgrad
from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions._covariance import Covariance, _half_log_det, _identity_like
from opgrad.distributions.exp_family import ExponentialFamily
from opgrad.distributions.utils import Shape, _standard_normal

__all__ = ["Wishart"]
__dir__ = __all__.copy


class Wishart(Covariance, ExponentialFamily):
    """The sum of the outer products of `df` normal vectors with this covariance."""

    support: Any = constraints.positive_definite
    has_rsample = True
    _mean_carrier_measure = 0
    _batched = ("df", "covariance_matrix", "precision_matrix", "scale_tril")

    def __init__(
        self,
        df: Tensor | float,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        name, matrix = self._given(covariance_matrix, precision_matrix, scale_tril)
        df = df.to(matrix.dtype) if isinstance(df, Tensor) else matrix.new_full((), df)
        batch = opgrad.broadcast_shapes(df.shape, matrix.shape[:-2])
        self.df = df.expand(batch)
        setattr(self, name, matrix.expand(*batch, -1, -1))
        super().__init__(batch, matrix.shape[-2:], validate_args)
        self._factorise(name, matrix)

    @property
    def arg_constraints(self) -> Any:
        return {
            **self._matrix_constraints,
            "df": constraints.greater_than(self._size - 1),
        }

    @property
    def mean(self) -> Tensor:
        return self.df[..., None, None] * self.covariance_matrix

    @property
    def mode(self) -> Tensor:
        excess = self.df - self._size - 1
        return opgrad.where(excess > 0, excess, math.nan)[..., None, None] * self.covariance_matrix

    @property
    def variance(self) -> Tensor:
        diagonal = self.covariance_matrix.diagonal(0, -2, -1)
        outer = diagonal.unsqueeze(-1) * diagonal.unsqueeze(-2)
        return self.df[..., None, None] * (self.covariance_matrix.square() + outer)

    @property
    def _half_dfs(self) -> Tensor:
        """Half the degrees of freedom of each diagonal entry in Bartlett's decomposition."""
        return (self.df.unsqueeze(-1) - opgrad.arange(self._size, device=self.df.device)) / 2

    def rsample(self, sample_shape: Shape = (), max_try_correction: int | None = None) -> Tensor:
        """No draw is repeated, whatever `max_try_correction` says, as that would be biased."""
        shape = self._extended_shape(sample_shape)
        diagonal = (2 * opgrad.standard_gamma(self._half_dfs.expand(shape[:-1]))).sqrt()
        below = _standard_normal(shape, self.df.dtype, self.df.device).tril(-1)
        factor = self._unbroadcasted_scale_tril @ (below + diagonal.diag_embed())
        draws = factor @ factor.mT
        # A few units of rounding on the diagonal keep a nearly singular draw positive definite.
        return draws + draws * _identity_like(draws) * (
            2 * self._size * opgrad.finfo(draws.dtype).eps
        )

    def _log_volume(self) -> Tensor:
        size = self._size
        half_log_det = _half_log_det(self._unbroadcasted_scale_tril) + size * math.log(2) / 2
        return self.df * half_log_det + (self.df / 2).mvlgamma(size)

    def log_prob(self, value: Tensor) -> Tensor:
        value = self._checked(value)
        trace = (self.precision_matrix * value).sum((-2, -1))
        power = (self.df - self._size - 1) / 2
        log_det: Tensor = opgrad.linalg.slogdet(value)[1]
        return power * log_det - trace / 2 - self._log_volume()

    def entropy(self) -> Tensor:
        size = self._size
        mean_log_det = (self._half_dfs.digamma() + math.log(2)).sum(-1) + 2 * _half_log_det(
            self._unbroadcasted_scale_tril
        )
        return self._log_volume() - (self.df - size - 1) / 2 * mean_log_det + self.df * size / 2

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return -self.precision_matrix / 2, (self.df - self._size - 1) / 2

    def _log_normalizer(self, *natural_params: Any) -> Tensor:
        matrix, power = natural_params
        half_df: Tensor = power + (self._size + 1) / 2
        return opgrad.mvlgamma(half_df, self._size) - opgrad.logdet(-matrix) * half_df
