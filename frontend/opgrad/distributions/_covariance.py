"""The base of distributions that take a covariance matrix in one of three forms."""

from __future__ import annotations

from typing import Any

import opgrad
from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions.distribution import Distribution
from opgrad.distributions.utils import lazy_property


def _half_log_det(factor: Tensor) -> Tensor:
    """Of the matrices with these Cholesky factors."""
    return factor.diagonal(0, -2, -1).log().sum(-1)


def _identity_like(matrix: Tensor) -> Tensor:
    return opgrad.eye(matrix.shape[-1], dtype=matrix.dtype, device=matrix.device)


def _whitened(factor: Tensor, columns: Tensor) -> Tensor:
    return opgrad.linalg.solve_triangular(factor, columns, upper=False)


def _precision_to_scale_tril(precision: Tensor) -> Tensor:
    # Reversing rows and columns gives precision = U @ U.mT with U upper triangular.
    upper = opgrad.linalg.cholesky(precision.flip(-2, -1)).flip(-2, -1)
    return _whitened(upper.mT, _identity_like(precision))


class Covariance(Distribution):
    """Holds the form that was given and its Cholesky factor, and derives the others when read."""

    _matrix_constraints: Any = {
        "covariance_matrix": constraints.positive_definite,
        "precision_matrix": constraints.positive_definite,
        "scale_tril": constraints.lower_cholesky,
    }
    _shared = ("_unbroadcasted_scale_tril",)

    def _given(self, *matrices: Tensor | None) -> tuple[str, Tensor]:
        given = [
            (name, each)
            for name, each in zip(self._matrix_constraints, matrices, strict=True)
            if each is not None
        ]
        if len(given) != 1:
            raise ValueError(
                f"{type(self).__name__} takes exactly one of {', '.join(self._matrix_constraints)}"
            )
        name, matrix = given[0]
        if matrix.ndim < 2 or matrix.shape[-1] != matrix.shape[-2]:
            raise ValueError(f"{name} must hold square matrices, got shape {tuple(matrix.shape)}")
        return name, matrix

    def _factorise(self, name: str, matrix: Tensor) -> None:
        if name == "covariance_matrix":
            matrix = opgrad.linalg.cholesky(matrix)
        elif name == "precision_matrix":
            matrix = _precision_to_scale_tril(matrix)
        self._unbroadcasted_scale_tril = matrix

    @property
    def _size(self) -> int:
        return int(self._event_shape[0])

    def _over_batch(self, matrix: Tensor) -> Tensor:
        return matrix.expand(*self._batch_shape, -1, -1)

    @lazy_property
    def scale_tril(self) -> Tensor:
        return self._over_batch(self._unbroadcasted_scale_tril)

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        return self._over_batch(self._unbroadcasted_scale_tril @ self._unbroadcasted_scale_tril.mT)

    @lazy_property
    def precision_matrix(self) -> Tensor:
        return self._over_batch(opgrad.cholesky_inverse(self._unbroadcasted_scale_tril))
