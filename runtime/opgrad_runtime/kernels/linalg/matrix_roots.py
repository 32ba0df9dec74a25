"""The principal square root and logarithm of matrices, by way of their Schur forms.

SciPy's `sqrtm` and `logm` take one matrix at a time and only warn where there is no answer.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg

from opgrad_runtime.kernels.linalg import solvers
from opgrad_runtime.kernels.linalg.solvers import LinAlgError

# Gauss's rule for log(I + Y), the integral of Y / (I + t Y) over 0 < t < 1, is exact to this norm.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)
_REACH = 0.3


def _schur(matrices: Any) -> tuple[Any, Any, Any]:
    """T, S and the inverse of S, where each matrix is S T / S and T is upper triangular."""
    matrices = matrices.astype(np.promote_types(matrices.dtype, np.float64))
    if np.array_equal(matrices, matrices.conj().mT):
        values, vectors = np.linalg.eigh(matrices)
        return (
            values[..., None] * np.eye(values.shape[-1], dtype=complex),
            vectors,
            vectors.conj().mT,
        )
    balance = scipy.linalg.get_lapack_funcs("gebal", (matrices,))
    triangles, bases, inverses = np.empty((3, *matrices.shape), complex)
    for index in np.ndindex(matrices.shape[:-2]):
        balanced, _, _, units, _ = balance(matrices[index], scale=True, permute=False)
        scale = np.ldexp(0.5, np.frexp(abs(balanced).max())[1])  # `rsf2csf` squares elements
        triangle, vectors = scipy.linalg.schur(balanced / scale, check_finite=False)
        if matrices.dtype.kind == "f":  # by the real form, real eigenvalues stay exactly real
            triangle, vectors = scipy.linalg.rsf2csf(triangle, vectors, check_finite=False)
        else:  # rounding must not carry a negative eigenvalue across the branch cut
            values = _diagonal(triangle)
            values.imag[abs(values.imag) < -1e-12 * values.real] = 0
        triangles[index] = triangle * scale + 0  # nor may -0j
        bases[index], inverses[index] = units[:, None] * vectors, vectors.conj().T / units
    return triangles, bases, inverses


def _in_schur_basis(function: Callable[..., Any], matrices: Any, *others: Any) -> Any:
    """Apply a function that commutes with changes of basis. Input that is not finite gives NaN."""
    if not matrices.size:
        return matrices.copy()
    is_finite = np.isfinite(matrices).all((-2, -1), keepdims=True)
    identity = np.eye(matrices.shape[-1], dtype=matrices.dtype)
    triangles, bases, inverses = _schur(np.where(is_finite, matrices, identity))
    found = bases @ function(triangles, *(inverses @ each @ bases for each in others)) @ inverses
    found = found if matrices.dtype.kind == "c" else found.real
    return np.where(is_finite, found, np.nan).astype(matrices.dtype)


def _diagonal(matrices: Any) -> Any:
    return np.einsum("...ii->...i", matrices)  # a view that can be written to


def _norm(matrices: Any) -> Any:
    return abs(matrices).sum(-1).max(-1, keepdims=True)


def _is_diagonal(triangles: Any) -> bool:
    return not np.triu(triangles, 1).any()


def _solve(triangles: Any, sides: Any) -> Any:
    return solvers.solve_triangular(np, triangles, sides, True, False)


def _solve_shifted(triangles: Any, shifts: Any, vectors: Any, in_place_of_zero: float) -> Any:
    shifted = triangles.copy()
    pivots = _diagonal(shifted)
    pivots += shifts[..., None]
    pivots[pivots == 0] = in_place_of_zero
    return _solve(shifted, vectors[..., None])[..., 0]


def _root(triangles: Any) -> Any:
    """Column by column. Where two zero eigenvalues meet, the caller must check the result."""
    roots = np.zeros_like(triangles)
    _diagonal(roots)[...] = np.sqrt(_diagonal(triangles))
    if not _is_diagonal(triangles):
        for j in range(1, triangles.shape[-1]):
            column = triangles[..., :j, j]
            roots[..., :j, j] = _solve_shifted(roots[..., :j, :j], roots[..., j, j], column, np.inf)
    return roots


def _check_real(triangles: Any, dtype: Any, noise: Any) -> None:
    values = _diagonal(triangles)
    if dtype.kind == "f" and ((values.imag == 0) & (values.real < -noise)).any():
        raise LinAlgError(
            "an eigenvalue is negative, so the result is complex; pass a complex matrix"
        )


def square_root(matrices: Any) -> Any:
    def of_triangles(triangles: Any) -> Any:
        # Rounding moves the zero eigenvalues of a semidefinite matrix either way.
        noise = 4 * matrices.shape[-1] * np.finfo(matrices.dtype).eps * _norm(triangles)
        _check_real(triangles, matrices.dtype, noise)
        if matrices.dtype.kind == "f":
            values = _diagonal(triangles)
            # Unless the form is diagonal, exact zeros would leave `_root` without pivots.
            values[(values.imag == 0) & (values.real < 0)] *= 0 if _is_diagonal(triangles) else -1
        roots = _root(triangles)
        is_zero = _diagonal(roots) == 0
        if is_zero.any():
            free = is_zero[..., None] & is_zero[..., None, :]
            if (_norm((roots @ roots - triangles) * free) > noise).any():
                raise LinAlgError("the matrix is singular and has no principal square root")
        return roots

    return _in_schur_basis(of_triangles, matrices)


def logarithm(matrices: Any) -> Any:
    """Inverse scaling and squaring: square roots bring the matrix near to the identity."""

    def of_triangles(triangles: Any) -> Any:
        values, identity = _diagonal(triangles), np.eye(triangles.shape[-1])
        if not values.all():
            raise LinAlgError("the matrix is singular")
        _check_real(triangles, matrices.dtype, 0)
        found = np.zeros_like(triangles)
        if not _is_diagonal(triangles):
            excess, power = triangles - identity, 1.0
            while (_norm(excess) > _REACH).any():
                triangles, power = _root(triangles), 2 * power
                # Subtracting from the roots' diagonal would lose a bit with each root.
                excess = triangles.copy()
                _diagonal(excess)[...] = np.expm1(np.log(values) / power)
            for node, weight in zip((_NODES + 1) / 2, _WEIGHTS / 2, strict=True):
                found += power * weight * _solve(identity + node * excess, excess)
        _diagonal(found)[...] = np.log(values)
        return found

    return _in_schur_basis(of_triangles, matrices)


def sylvester(matrices: Any, sides: Any) -> Any:
    """The Y with X Y + Y X = C, by Bartels and Stewart's method. It is NaN if X is singular."""

    def of_triangles(triangles: Any, sides: Any) -> Any:
        values = _diagonal(triangles)
        if _is_diagonal(triangles):
            return sides / (values[..., None] + values[..., None, :])
        found = np.empty_like(sides, complex)
        for j in range(triangles.shape[-1]):
            column = sides[..., j] - (found[..., :j] @ triangles[..., :j, j, None])[..., 0]
            found[..., j] = _solve_shifted(triangles, values[..., j], column, np.nan)
        return found

    return _in_schur_basis(of_triangles, matrices, sides)
