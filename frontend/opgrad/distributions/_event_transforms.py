"""Transforms of whole vectors and matrices."""

from __future__ import annotations

import math
from typing import Any

import opgrad
from opgrad import Size, Tensor
from opgrad.distributions import constraints
from opgrad.distributions._covariance import _identity_like
from opgrad.distributions._transform import Transform, _check_rank
from opgrad.distributions.utils import Shape, _triangle_size, tril_matrix_to_vec, vec_to_tril_matrix
from opgrad.nn import functional


def _sums_before(terms: Tensor) -> Tensor:
    """Along the last dimension, the sum before each term, and then that of all."""
    return functional.pad(terms.cumsum(-1), (1, 0))


def _sums_after(terms: Tensor) -> Tensor:
    """Along the last dimension, the sum after each term but the last."""
    return terms[..., 1:].flip(-1).cumsum(-1).flip(-1)


class ReshapeTransform(Transform):
    """Reshapes events."""

    bijective = True
    _settings = ("in_shape", "out_shape")

    def __init__(self, in_shape: Shape, out_shape: Shape, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.in_shape, self.out_shape = Size(in_shape), Size(out_shape)
        if self.in_shape.numel() != self.out_shape.numel():
            raise ValueError(f"cannot reshape {tuple(in_shape)} to {tuple(out_shape)}")

    @constraints.dependent_property
    def domain(self) -> Any:
        """The set of inputs."""
        return constraints.independent(constraints.real, len(self.in_shape))

    @constraints.dependent_property
    def codomain(self) -> Any:
        """The set of results."""
        return constraints.independent(constraints.real, len(self.out_shape))

    def _call(self, x: Tensor) -> Tensor:
        return x.reshape(self.forward_shape(x.shape))

    def _inverse(self, y: Tensor) -> Tensor:
        return y.reshape(self.inverse_shape(y.shape))

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x.new_zeros(_batch_of(x.shape, self.in_shape))

    def forward_shape(self, shape: Shape) -> Shape:
        return Size((*_batch_of(shape, self.in_shape), *self.out_shape))

    def inverse_shape(self, shape: Shape) -> Shape:
        return Size((*_batch_of(shape, self.out_shape), *self.in_shape))


def _batch_of(shape: Shape, events: Size) -> Shape:
    rank = len(shape) - len(events)
    if rank < 0 or tuple(shape[rank:]) != events:
        raise ValueError(f"the shape {tuple(shape)} does not end in {tuple(events)}")
    return shape[:rank]


class SoftmaxTransform(Transform):
    """`softmax` of the last dimension, which is not one to one."""

    domain, codomain = constraints.real_vector, constraints.simplex
    _settings = ()

    def _call(self, x: Tensor) -> Tensor:
        return x.softmax(-1)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def forward_shape(self, shape: Shape) -> Shape:
        _check_rank(shape, 1)
        return shape

    inverse_shape = forward_shape


class StickBreakingTransform(Transform):
    """Each number breaks a share off what is left of 1. Zeros give equal pieces."""

    domain, codomain = constraints.real_vector, constraints.simplex
    bijective = True
    _settings = ()

    @staticmethod
    def _offsets(x: Tensor) -> Tensor:
        return opgrad.arange(x.shape[-1], 0, -1, dtype=x.dtype, device=x.device).log()

    def _log_pieces(self, x: Tensor) -> Tensor:
        logits = x - self._offsets(x)
        shares = functional.pad(functional.logsigmoid(logits), (0, 1))
        return shares + _sums_before(functional.logsigmoid(-logits))

    def _call(self, x: Tensor) -> Tensor:
        return self._log_pieces(x).softmax(-1).clamp(min=opgrad.finfo(x.dtype).tiny)

    def _inverse(self, y: Tensor) -> Tensor:
        rest = _sums_after(y).clamp(min=opgrad.finfo(y.dtype).tiny)
        return y[..., :-1].log() - rest.log() + self._offsets(rest)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return self._log_pieces(x).sum(-1)  # the determinant is the product of all pieces

    def forward_shape(self, shape: Shape) -> Shape:
        _check_rank(shape, 1)
        return Size((*shape[:-1], shape[-1] + 1))

    def inverse_shape(self, shape: Shape) -> Shape:
        _check_rank(shape, 1)
        return Size((*shape[:-1], shape[-1] - 1))


class CorrCholeskyTransform(Transform):
    """A correlation matrix's Cholesky factor, from the `atanh` of its partial correlations."""

    domain, codomain = constraints.real_vector, constraints.corr_cholesky
    bijective = True
    _settings = ()

    @staticmethod
    def _log_lengths(x: Tensor) -> Tensor:
        """For each entry and one more, the logarithm of the length of its row from there on."""
        log_sech = math.log(2) + (functional.logsigmoid(2 * x) + functional.logsigmoid(-2 * x)) / 2
        return _sums_before(vec_to_tril_matrix(log_sech, -1))

    def _call(self, x: Tensor) -> Tensor:
        shares = vec_to_tril_matrix(x.tanh(), -1)
        lengths = self._log_lengths(x)[..., :-1].exp().clamp(min=opgrad.finfo(x.dtype).tiny)
        return (shares + _identity_like(shares)) * lengths

    def _inverse(self, y: Tensor) -> Tensor:
        rest = tril_matrix_to_vec(functional.pad(_sums_after(y.square()), (0, 1)), -1)
        return (tril_matrix_to_vec(y, -1) / rest.sqrt()).asinh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        lengths = self._log_lengths(x)
        return tril_matrix_to_vec(2 * lengths[..., 1:] - lengths[..., :-1], -1).sum(-1)

    def forward_shape(self, shape: Shape) -> Shape:
        _check_rank(shape, 1)
        size = _triangle_size(shape[-1], -1)
        return Size((*shape[:-1], size, size))

    def inverse_shape(self, shape: Shape) -> Shape:
        _check_rank(shape, 2)
        if shape[-1] != shape[-2]:
            raise ValueError(f"expected square matrices, got the shape {tuple(shape)}")
        return Size((*shape[:-2], shape[-1] * (shape[-1] - 1) // 2))


class LowerCholeskyTransform(Transform):
    """The lower triangle of a matrix, with the exponential of its diagonal."""

    domain, codomain = constraints.independent(constraints.real, 2), constraints.lower_cholesky
    _settings = ()

    def _call(self, x: Tensor) -> Tensor:
        return x.tril(-1) + x.diagonal(0, -2, -1).exp().diag_embed()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.tril(-1) + y.diagonal(0, -2, -1).log().diag_embed()


class PositiveDefiniteTransform(Transform):
    """The matrix whose Cholesky factor `LowerCholeskyTransform` gives."""

    domain, codomain = constraints.independent(constraints.real, 2), constraints.positive_definite
    _settings = ()

    def _call(self, x: Tensor) -> Tensor:
        factor = LowerCholeskyTransform()(x)
        return factor @ factor.mT

    def _inverse(self, y: Tensor) -> Tensor:
        return LowerCholeskyTransform().inv(opgrad.linalg.cholesky(y))
