"""The linear systems that say how eigenvectors and singular vectors move with their matrix.

Each column belongs to one value. Terms that would divide by rounding noise are left out, so the
columns of such values mean nothing, and the formulas mark them as undefined.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from opgrad_runtime.kernels.linalg import products, solvers
from opgrad_runtime.kernels.linalg.spectra import adjoint


def noise(values: Any) -> Any:
    sizes = abs(values)
    largest = (sizes.max if sizes.size else sizes.sum)(-1, keepdims=True)
    return 16 * np.finfo(sizes.dtype).eps * largest


def negligible(xp: Any, values: Any) -> Any:
    return xp.absolute(values) <= noise(values)


def gaps(values: Any) -> Any:
    return values[..., None, :] - values[..., None]


def repeated(xp: Any, values: Any) -> Any:
    return (xp.absolute(gaps(values)) <= noise(values)[..., None]).sum(-1) > 1


def _over(xp: Any, matrices: Any, divisors: Any, values: Any) -> Any:
    return matrices / xp.where(abs(divisors) <= noise(values)[..., None], xp.inf, divisors)


def _deflated_inverse(xp: Any, matrices: Any, value: Any, right: Any, left: Any) -> Any:
    """The inverse of value - A, with the eigenvalue 0 of the vector `right` moved away."""
    size = abs(matrices).max((-2, -1), keepdims=True)
    shifted = value[..., None, None] * xp.eye(matrices.shape[-1], dtype=matrices.dtype) - matrices
    return solvers.inverse(xp, shifted + size * (right @ adjoint(left)), False)


def left_vectors(xp: Any, matrices: Any, values: Any, vectors: Any) -> Any:
    """Columns W with W.mH @ vectors = I. That of a defective eigenvalue is zero."""
    limit = np.finfo(vectors.dtype).eps ** -0.75
    left = adjoint(solvers.inverse(xp, vectors, False)).copy()
    if (abs(left) <= limit).all():
        return left
    # Dependent vectors spoil the whole inverse, so each simple eigenvalue gets its own system.
    spoilt = ~(abs(left) <= limit).all((-2, -1))[..., None, None]
    is_repeated = repeated(xp, values)
    for j in range(values.shape[-1]):
        right = vectors[..., j, None]
        found = adjoint(_deflated_inverse(xp, matrices, values[..., j], right, right)) @ right
        found /= adjoint(right) @ found
        sound = (abs(found) <= limit).all(-2, keepdims=True) & ~is_repeated[..., j, None, None]
        left[..., j, None] = xp.where(spoilt, xp.where(sound, found, 0), left[..., j, None])
    return left


def eigen_solve(xp: Any, matrices: Any, values: Any, right: Any, left: Any, sides: Any) -> Any:
    """Column j solves (values[j] - A) x = sides[:, j] among the other eigenvectors."""
    inner = _over(xp, products.matmul(xp, adjoint(left), sides), gaps(values), values)
    found = products.matmul(xp, right, inner)
    has_both = right.any(-2) & left.any(-2)
    if has_both.all():
        return found
    # The eigenvectors of a defective matrix are no basis.
    for j in range(values.shape[-1]):
        own, dual, side = right[..., j, None], left[..., j, None], sides[..., j, None]
        inverse = _deflated_inverse(xp, matrices, values[..., j], own, dual)
        column = inverse @ (side - own @ (adjoint(dual) @ side))
        is_needed = (has_both[..., j] & ~has_both.all(-1))[..., None, None]
        found[..., j, None] = xp.where(is_needed, column, found[..., j, None])
    return found


def singular_solve(xp: Any, values: Any, left: Any, right: Any, upper: Any, lower: Any) -> Any:
    """Columns x and y with s x - A y = upper and s y - A.mH x = lower, for each singular value s.

    What would change the vectors' lengths or their common phase is left out.
    """
    a, b = products.matmul(xp, adjoint(left), upper), products.matmul(xp, adjoint(right), lower)
    together = _over(xp, (a + b) / 2, gaps(values), values)
    apart = (a - b) / 2
    apart = xp.where(xp.eye(values.shape[-1], dtype=bool), apart - apart.real, apart)
    apart = _over(xp, apart, values[..., None, :] + values[..., None], values)

    def solution(basis: Any, inside: Any, sides: Any, parts: Any) -> Any:
        found = products.matmul(xp, basis, inside)
        if basis.shape[-2] == basis.shape[-1]:
            return found
        outside = sides - products.matmul(xp, basis, parts)
        return found + _over(xp, outside, values[..., None, :], values)

    return solution(left, together + apart, upper, a), solution(right, together - apart, lower, b)


def dependent_columns(xp: Any, factor: Any) -> Any:
    """From the R of a QR: the first column that depends on those before it, and all after it."""
    sizes = abs(factor)
    if not sizes.size:
        return xp.zeros(sizes.shape[:-1], bool)
    floor = 16 * np.finfo(sizes.dtype).eps * sizes.max(-2)
    return (sizes.diagonal(0, -2, -1) <= floor).cumsum(-1) > 0
