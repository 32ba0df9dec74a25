"""Linear systems and triangular factors, over batches of matrices."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np


class LinAlgError(RuntimeError):
    """A matrix is singular, not positive definite, or cannot be decomposed."""

    __module__ = "opgrad.linalg"


def attempt(cause: str, routine: Callable[..., Any], *args: Any, **options: Any) -> Any:
    try:
        return routine(*args, **options)
    except np.linalg.LinAlgError:
        raise LinAlgError(cause) from None


def _one_by_one(xp: Any, matrices: Any) -> bool:
    """Whether a LAPACK call per matrix beats sweeping the columns of all matrices at once."""
    count, size = math.prod(matrices.shape[:-2]), min(matrices.shape[-2:])
    return xp is np and (count <= 4 * size or size > 16)


def _sharing(xp: Any, solver: Callable[[Any, Any], Any], matrices: Any, sides: Any) -> Any:
    """Solve, treating right-hand sides that share a broadcast matrix as its columns."""
    if not sides.size:
        return xp.zeros_like(sides)
    if matrices.ndim == 2 or any(matrices.strides[:-2]):
        return solver(matrices, sides)
    columns = xp.moveaxis(sides, -2, 0)
    found = solver(matrices[(0,) * (matrices.ndim - 2)], columns.reshape(len(columns), -1))
    return xp.moveaxis(found.reshape(columns.shape), 0, -2)


def solve(xp: Any, matrices: Any, sides: Any) -> Any:
    return attempt("the matrix is singular", _sharing, xp, xp.linalg.solve, matrices, sides)


def inverse(xp: Any, matrices: Any, strict: bool) -> Any:
    """Unless `strict`, a singular matrix gives NaNs and leaves the rest of its batch alone."""
    try:
        return attempt("the matrix is singular", xp.linalg.inv, matrices)
    except LinAlgError:
        if strict:
            raise
    singular = (xp.linalg.slogdet(matrices)[0] == 0)[..., None, None]
    identity = xp.eye(matrices.shape[-1], dtype=matrices.dtype)
    return xp.where(singular, xp.nan, xp.linalg.inv(xp.where(singular, identity, matrices)))


def solve_triangular(xp: Any, matrices: Any, sides: Any, upper: bool, unit: bool) -> Any:
    def by_blas(matrices: Any, sides: Any) -> Any:
        from scipy.linalg import get_blas_funcs

        trsm, found = get_blas_funcs("trsm", (matrices,)), np.empty(sides.shape, sides.dtype)
        for at in np.ndindex(sides.shape[:-2]):
            # The transposed system is already in the column order that BLAS reads.
            found[at] = trsm(1, matrices[at].T, sides[at].T, side=1, lower=upper, diag=unit).T
        return found

    def by_substitution(matrices: Any, sides: Any) -> Any:
        # With the batch last, every step runs along contiguous memory.
        factor = xp.moveaxis(matrices, (-2, -1), (0, 1)).copy()
        found = xp.moveaxis(sides, (-2, -1), (0, 1)).copy()
        if upper:
            factor, found = factor[::-1, ::-1], found[::-1]
        for row in range(len(found)):
            if not unit:
                found[row] /= factor[row, row]
            found[row + 1 :] -= factor[row + 1 :, row, None] * found[row]
        return xp.moveaxis(found[::-1] if upper else found, (0, 1), (-2, -1)).copy()

    def solver(matrices: Any, sides: Any) -> Any:
        return (by_blas if _one_by_one(xp, matrices) else by_substitution)(matrices, sides)

    return _sharing(xp, solver, matrices, sides)


def cholesky(xp: Any, matrices: Any, strict: bool) -> Any:
    """Unless `strict`, a factor holds NaNs from the first column at which it does not exist."""
    with contextlib.suppress(np.linalg.LinAlgError):
        factor = xp.linalg.cholesky(matrices)
        if not xp.isnan(factor.diagonal(0, -2, -1)).any():
            return factor
    if strict:
        raise LinAlgError("the matrix is not positive definite")
    factor = xp.tril(matrices)
    for step in range(factor.shape[-1]):
        column, done = factor[..., step:, step, None], factor[..., step:, :step]
        column -= done @ done[..., 0, :, None].conj()
        head = column[..., :1, :].real
        column /= xp.sqrt(xp.where(head > 0, head, xp.nan))
    return factor


def _eliminate(xp: Any, packed: Any, pivots: Any, pivot: bool) -> None:
    every = xp.arange(len(packed))
    for step in range(pivots.shape[1]):
        column = packed[:, step:, step]
        best = step + (abs(column.real) + abs(column.imag)).argmax(1) * pivot
        pivots[:, step] = best
        packed[every, best], packed[:, step] = packed[:, step].copy(), packed[every, best]
        head, below = column[:, :1], column[:, 1:]
        below /= xp.where((head == 0) & (below == 0), 1, head)
        packed[:, step + 1 :, step + 1 :] -= below[..., None] * packed[:, None, step, step + 1 :]


def lu_factor(xp: Any, matrices: Any, pivot: bool, strict: bool) -> tuple[Any, Any]:
    *batch, rows, columns = matrices.shape
    packed = matrices.copy().reshape(math.prod(batch), rows, columns)
    pivots = xp.empty((len(packed), min(rows, columns)), "int32")
    if pivot and packed.size and _one_by_one(xp, packed):
        from scipy.linalg import get_lapack_funcs

        getrf = get_lapack_funcs("getrf", (packed,))
        for at, matrix in enumerate(packed):
            packed[at], pivots[at], _ = getrf(matrix)
    else:
        _eliminate(xp, packed, pivots, pivot)
    if strict and not packed.diagonal(0, 1, 2).all():
        raise LinAlgError("the matrix is singular" if pivot else "a pivot is zero")
    return packed.reshape(matrices.shape), pivots.reshape(*batch, min(rows, columns)) + 1


def swap_rows(xp: Any, matrices: Any, pivots: Any, undo: bool) -> Any:
    """Swap row i with row `pivots[i] - 1` for each i in turn, or undo that."""
    rows, steps = matrices.shape[-2], pivots.shape[-1]
    if steps > rows or ((pivots < 1) | (pivots > rows)).any():
        raise RuntimeError(f"expected at most {rows} pivots, each in [1, {rows}]")
    count = math.prod(pivots.shape[:-1])
    targets = pivots.reshape(count, steps).T - 1 + rows * xp.arange(count)
    order = xp.arange(count * rows)
    for step in range(steps)[:: -1 if undo else 1]:
        here, there = order[step::rows], targets[step]
        order[there], here[:] = here.copy(), order[there]
    return matrices.reshape(count * rows, matrices.shape[-1])[order].reshape(matrices.shape)
