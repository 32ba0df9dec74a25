"""The functions of `numpy.linalg`."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

import opgrad
from opgrad import linalg
from opgrad.numpy._entries import caller, maker, view
from opgrad.numpy._functions import products, shapes
from opgrad.numpy._operands import (
    as_tensor,
    inexact,
    is_readable,
    over,
    promoted,
    promoted_arrays,
    require,
)
from opgrad_runtime.tensor.tensor import Tensor
from opgrad_runtime.tensor.unwrapping import bottom


@functools.cache
def _result_class(name: str) -> Any:
    """The named tuple that NumPy's function gives."""
    return type(getattr(np.linalg, name)(np.eye(1)))


def _is_batched(a: Tensor) -> bool:
    return bottom(a).ndim != a.ndim


def solve(a: Tensor, b: Tensor) -> Tensor:
    a, b = map(inexact, promoted(a, b))
    # For NumPy only a `b` of one dimension is a vector.
    return linalg.solve(a, b[(None,) * (a.ndim - b.ndim)] if 1 < b.ndim < a.ndim else b)


def inv(a: Tensor) -> Tensor:
    return linalg.inv(inexact(a))


def det(a: Tensor) -> Tensor:
    return linalg.det(inexact(a))


def slogdet(a: Tensor) -> Any:
    return _result_class("slogdet")(*linalg.slogdet(inexact(a)))


def _symmetric(a: Tensor, is_upper: bool) -> Tensor:
    """The matrix that one triangle stands for. NumPy does not read the other."""
    a = inexact(a)
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError(f"expected square matrices, got shape {tuple(a.shape)}")
    strict = a.triu(1) if is_upper else a.tril(-1)
    return strict + strict.mH + opgrad.diag_embed(a.diagonal(0, -2, -1).real)


def _is_upper(UPLO: str) -> bool:
    if UPLO.upper() not in ("L", "U"):
        raise ValueError(f"`UPLO` must be 'L' or 'U', got {UPLO!r}")
    return UPLO.upper() == "U"


def cholesky(a: Tensor, /, *, upper: bool = False) -> Tensor:
    return linalg.cholesky(_symmetric(a, upper), upper=upper)


def eigh(a: Tensor, UPLO: str = "L") -> Any:
    return _result_class("eigh")(*linalg.eigh(_symmetric(a, _is_upper(UPLO)), UPLO.upper()))


def eigvalsh(a: Tensor, UPLO: str = "L") -> Tensor:
    return linalg.eigvalsh(_symmetric(a, _is_upper(UPLO)), UPLO.upper())


def _are_real(a: Tensor, values: Tensor) -> bool:
    return not a.is_complex() and not _is_batched(values) and not values.imag.any()


def eig(a: Tensor) -> Any:
    values, vectors = linalg.eig(inexact(a))
    return _result_class("eig")(*(x.real if _are_real(a, values) else x for x in (values, vectors)))


def eigvals(a: Tensor) -> Tensor:
    values = linalg.eigvals(inexact(a))
    return values.real if _are_real(a, values) else values


def qr(a: Tensor, mode: str = "reduced") -> Any:
    require("mode", mode, "reduced", "complete", "r")
    q, r = linalg.qr(inexact(a), "reduced" if mode == "r" else mode)
    return r if mode == "r" else _result_class("qr")(q, r)


def svd(a: Tensor, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    return (
        _result_class("svd")(*linalg.svd(inexact(a), full_matrices)) if compute_uv else svdvals(a)
    )


def svdvals(x: Tensor, /) -> Tensor:
    return linalg.svdvals(inexact(x))


def pinv(a: Tensor, rcond: Any = None, hermitian: bool = False, *, rtol: Any = 1e-15) -> Tensor:
    a = _symmetric(a, False) if hermitian else inexact(a)
    rtol = rtol if rcond is None else rcond
    return linalg.pinv(a, rtol=None if rtol is None else as_tensor(rtol, a.real.dtype))


def matrix_rank(
    A: Tensor, tol: Tensor | None = None, hermitian: bool = False, *, rtol: Tensor | None = None
) -> Tensor:
    if A.ndim < 2:
        return A.bool().any().long()
    A = _symmetric(A, False) if hermitian else inexact(A)
    return linalg.matrix_rank(A.detach(), atol=tol, rtol=rtol)


def lstsq(a: Tensor, b: Tensor, rcond: Any = None) -> tuple[Tensor, ...]:
    a, b = map(inexact, promoted(a, b))
    if a.ndim != 2 or b.ndim not in (1, 2) or len(a) != len(b):
        raise np.linalg.LinAlgError(
            f"lstsq: shapes {tuple(a.shape)} and {tuple(b.shape)} do not fit"
        )
    rounding = float(np.finfo(float).eps)
    rcond = rounding * max(a.shape) if rcond is None else rounding if rcond < 0 else rcond
    x, values = pinv(a, rcond) @ b, svdvals(a)
    rank = (values > rcond * values[:1]).sum().int()
    misfit = a @ x - b
    residuals = opgrad.atleast_1d((misfit * misfit.conj()).real.sum(0))
    if len(a) <= a.shape[1]:
        return x, residuals[:0], rank, values
    if not is_readable(rank):  # so no shape can depend on it
        return x, opgrad.where(rank == a.shape[1], residuals, math.nan), rank, values
    return x, residuals if rank == a.shape[1] else residuals[:0], rank, values


def matrix_power(a: Tensor, n: int) -> Tensor:
    return linalg.matrix_power(inexact(a) if n < 0 else a, n)


def cond(x: Tensor, p: Any = None) -> Tensor:
    ratio = linalg.cond(inexact(x), p)
    return opgrad.where(ratio.isnan() & ~x.isnan().any((-2, -1)), math.inf, ratio)


def norm(x: Tensor, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Tensor:
    return linalg.norm(inexact(x), ord, axis, keepdims)


def matrix_norm(x: Tensor, /, *, keepdims: bool = False, ord: Any = "fro") -> Tensor:
    return linalg.matrix_norm(inexact(x), ord, keepdim=keepdims)


def vector_norm(x: Tensor, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Tensor:
    return over(lambda a, dims: linalg.vector_norm(a, ord, dims), inexact(x), axis, keepdims)


def multi_dot(arrays: Any) -> Tensor:
    return linalg.multi_dot(promoted_arrays(*arrays))


def tensorinv(a: Tensor, ind: int = 2) -> Tensor:
    return linalg.tensorinv(inexact(a), ind)


def tensorsolve(a: Tensor, b: Tensor, axes: Any = None) -> Tensor:
    a, b = map(inexact, promoted(a, b))
    return linalg.tensorsolve(a, b, axes)


# The array API's spellings of functions that NumPy has elsewhere too.


def cross(x1: Tensor, x2: Tensor, /, *, axis: int = -1) -> Tensor:
    if (x1.shape[axis], x2.shape[axis]) != (3, 3):
        raise ValueError("cross: the vectors must have three elements")
    return products.cross(x1, x2, axis=axis)


@view
def diagonal(x: Tensor, /, *, offset: int = 0) -> Tensor:
    return x.diagonal(offset, -2, -1)


def trace(x: Tensor, /, *, offset: int = 0, dtype: Any = None) -> Tensor:
    return products.trace(x, offset, -2, -1, dtype)


def outer(x1: Tensor, x2: Tensor, /) -> Tensor:
    return opgrad.outer(*promoted(x1, x2))


def matmul(x1: Tensor, x2: Tensor, /) -> Tensor:
    return opgrad.matmul(*promoted(x1, x2))


@maker
def tensordot(x1: Tensor, x2: Tensor, /, *, axes: Any = 2) -> Tensor:
    return products.tensordot(x1, x2, axes)


@view
def matrix_transpose(x: Tensor, /) -> Tensor:
    return shapes.matrix_transpose(x)


@caller
def vecdot(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    return opgrad.numpy.vecdot(x1, x2, axis=axis)
