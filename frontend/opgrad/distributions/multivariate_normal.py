"""The multivariate normal distribution."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import opgrad
from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions._covariance import Covariance, _half_log_det, _whitened
from opgrad.distributions.utils import HALF_LOG_TAU, Shape, _standard_normal

__all__ = ["MultivariateNormal"]
__dir__ = __all__.copy


def _on_vectors(
    apply: Callable[[Tensor, Tensor], Tensor], matrices: Tensor, vectors: Tensor
) -> Tensor:
    """`apply(matrices, columns)` for each vector. Those that share a matrix go in one call."""
    batch = opgrad.broadcast_shapes(matrices.shape[:-2], vectors.shape[:-1])
    sizes = (1,) * (len(batch) + 2 - matrices.ndim) + tuple(matrices.shape[:-2])
    shared = [dim for dim, size in enumerate(sizes) if size == 1]
    order = [*(dim for dim, size in enumerate(sizes) if size != 1), len(batch), *shared]
    own, rest = [size for size in sizes if size != 1], [batch[dim] for dim in shared]
    columns = (
        vectors.expand(*batch, -1).permute(order).reshape(*own, vectors.shape[-1], math.prod(rest))
    )
    result = apply(matrices.reshape(*own, *matrices.shape[-2:]), columns)
    return result.reshape((*result.shape[:-1], *rest)).permute(
        [order.index(dim) for dim in range(len(order))]
    )


def _batch_mv(matrices: Tensor, vectors: Tensor) -> Tensor:
    return _on_vectors(opgrad.matmul, matrices, vectors)


def _batch_mahalanobis(factors: Tensor, vectors: Tensor) -> Tensor:
    """Squared Mahalanobis lengths, given the covariances' Cholesky factors."""
    return _on_vectors(_whitened, factors, vectors).square().sum(-1)


class MultivariateNormal(Covariance):
    """The Gaussian over vectors, given its covariance, the inverse or the Cholesky factor."""

    arg_constraints: Any = {"loc": constraints.real_vector, **Covariance._matrix_constraints}
    support: Any = constraints.real_vector
    has_rsample = True
    _batched = ("loc", "covariance_matrix", "precision_matrix", "scale_tril")

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        name, matrix = self._given(covariance_matrix, precision_matrix, scale_tril)
        if loc.ndim < 1 or loc.shape[-1] not in (1, matrix.shape[-1]):
            raise ValueError(
                f"loc has the shape {tuple(loc.shape)}, and {name} {tuple(matrix.shape)}"
            )
        batch = opgrad.broadcast_shapes(loc.shape[:-1], matrix.shape[:-2])
        self.loc = loc.expand(*batch, matrix.shape[-1])
        setattr(self, name, matrix.expand(*batch, -1, -1))
        super().__init__(batch, matrix.shape[-1:], validate_args)
        self._factorise(name, matrix)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return self._unbroadcasted_scale_tril.square().sum(-1).expand(self._extended_shape())

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        noise = _standard_normal(
            self._extended_shape(sample_shape), self.loc.dtype, self.loc.device
        )
        return self.loc + _batch_mv(self._unbroadcasted_scale_tril, noise)

    def _log_volume(self) -> Tensor:
        return _half_log_det(self._unbroadcasted_scale_tril) + self._size * HALF_LOG_TAU

    def _mahalanobis(self, vectors: Tensor) -> Tensor:
        return _batch_mahalanobis(self._unbroadcasted_scale_tril, vectors)

    def log_prob(self, value: Tensor) -> Tensor:
        return -0.5 * self._mahalanobis(self._checked(value) - self.loc) - self._log_volume()

    def entropy(self) -> Tensor:
        return (self._log_volume() + self._size / 2).expand(self._batch_shape)
