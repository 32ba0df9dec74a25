"""Eigenvalues and singular values, and the pseudoinverse and cofactors that come from them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from opgrad_runtime.base.dtypes import DType
from opgrad_runtime.kernels.linalg import lapack, products, solvers


def epsilon(dtype: DType) -> float:
    return float(np.finfo(dtype.dtype).eps)


def decompose(xp: Any, routine: str, matrices: Any, **options: Any) -> Any:
    """Call an iterative routine of `xp.linalg`, which may never end on infinities or NaNs."""
    if not xp.isfinite(matrices).all():
        raise solvers.LinAlgError("the matrix holds infinities or NaNs")
    cause = "the decomposition did not converge"
    found = solvers.attempt(cause, lapack.call, xp, routine, matrices, **options)
    return tuple(found) if isinstance(found, tuple) else found


def adjoint(matrices: Any) -> Any:
    return matrices.swapaxes(-2, -1).conj()


def svd(xp: Any, matrices: Any, full: bool) -> tuple[Any, ...]:
    """The thin factors, then the further columns of U and rows of Vh."""
    left, values, right = decompose(xp, "svd", matrices, full_matrices=full)
    count = values.shape[-1]
    parts = (
        left[..., :count],
        values,
        right[..., :count, :],
        left[..., count:],
        right[..., count:, :],
    )
    return tuple(part.copy() for part in parts)


def anchors(xp: Any, vectors: Any) -> Any:
    """A mask of each column's first large element. The largest would often be a tie."""
    sizes = abs(vectors)
    if not sizes.size:
        return sizes > 0
    first = (sizes >= 0.618 * sizes.max(-2, keepdims=True)).argmax(-2)
    return xp.arange(vectors.shape[-2])[:, None] == first[..., None, :]


def _inverse_at_full_rank(xp: Any, matrices: Any, atol: Any, rtol: Any) -> Any:
    """The pseudoinverse without an SVD, or None unless every singular value is surely kept."""
    rows, columns = matrices.shape[-2:]
    if rows < columns:
        found = _inverse_at_full_rank(xp, adjoint(matrices), atol, rtol)
        return None if found is None else adjoint(found)
    basis, square = (None, matrices) if rows == columns else decompose(xp, "qr", matrices)
    inverse = solvers.inverse(xp, square, False)
    # The Frobenius norms bound the extreme singular values from outside.
    largest, reciprocal = (xp.linalg.norm(each, axis=(-2, -1)) for each in (square, inverse))
    limit = xp.maximum(atol, xp.maximum(rtol, 16 * np.finfo(largest.dtype).eps) * largest)
    if not (limit * reciprocal < 0.5).all():
        return None
    return inverse if basis is None else products.matmul(xp, inverse, adjoint(basis))


def pseudoinverse(xp: Any, matrices: Any, atol: Any, rtol: Any, hermitian: bool) -> tuple[Any, ...]:
    """The pseudoinverse, the rank, and whether all that was cut off is rounding noise."""
    if not matrices.size:
        rank = xp.zeros(matrices.shape[:-2], "int64")
        return adjoint(matrices).copy(), rank, rank == 0
    count = min(matrices.shape[-2:])
    if not hermitian and count > 16:  # below that, an SVD costs no more than the attempt
        inverse = _inverse_at_full_rank(xp, matrices, atol, rtol)
        if inverse is not None:
            rank = xp.full(matrices.shape[:-2], count, "int64")
            return inverse, rank, rank > 0
    if hermitian:
        values, left = decompose(xp, "eigh", xp.tril(matrices))
        right = adjoint(left)
    else:
        left, values, right = decompose(xp, "svd", matrices, full_matrices=False)
    sizes = abs(values)
    kept = sizes > xp.maximum(atol[..., None], rtol[..., None] * sizes.max(-1, keepdims=True))
    weights = xp.where(kept, 1 / values, 0)
    cut = xp.where(kept, 0, sizes).max(-1) * abs(weights).max(-1)
    inverse = products.matmul(xp, adjoint(right) * weights[..., None, :], adjoint(left))
    return inverse, kept.sum(-1), cut <= math.sqrt(np.finfo(sizes.dtype).eps)


def _products_without_each(xp: Any, values: Any) -> Any:
    before, after = xp.ones_like(values), xp.ones_like(values)
    before[..., 1:] = xp.cumprod(values[..., :-1], -1)
    after[..., :-1] = xp.cumprod(values[..., :0:-1], -1)[..., ::-1]
    return before * after


def _diagonalised(xp: Any, matrices: Any) -> tuple[Any, ...]:
    """The SVD with its factors conjugated, and their determinant, which is NaN if an element is."""
    finite = xp.isfinite(matrices).all((-2, -1), keepdims=True)
    left, values, right = decompose(xp, "svd", xp.where(finite, matrices, 0))
    phase = (xp.linalg.det(left) * xp.linalg.det(right))[..., None, None]
    return left.conj(), values, right.conj(), xp.where(finite, phase, xp.nan)


def cofactors(xp: Any, matrices: Any) -> Any:
    """The derivative of the determinant. Only singular matrices pay for an SVD."""
    determinant = lapack.call(xp, "det", matrices)[..., None, None]
    found = determinant * solvers.inverse(xp, matrices, False).swapaxes(-2, -1)
    usable = xp.isfinite(found) & (abs(determinant) >= np.finfo(found.dtype).tiny)
    singular = ~usable.all((-2, -1))
    if singular.any():
        left, values, right, phase = _diagonalised(xp, matrices[singular])
        found[singular] = phase * (left * _products_without_each(xp, values)[..., None, :]) @ right
    return found


def cofactor_change(xp: Any, matrices: Any, change: Any) -> Any:
    """The derivative of the cofactors along `change`, without dividing by a singular value."""
    left, values, right, phase = _diagonalised(xp, matrices)
    diagonal = xp.eye(values.shape[-1], dtype=bool)
    others = _products_without_each(xp, xp.where(diagonal, 1, values[..., None, :]))
    others = xp.where(diagonal, 0, others)
    turned = right @ change.swapaxes(-2, -1) @ left
    inner = xp.where(diagonal, others @ turned.diagonal(0, -2, -1)[..., None], -turned * others)
    return phase * (left @ inner @ right)
