"""Linear systems and triangular factors, over batches of matrices."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opgrad_runtime.arrays.policy import BLAS_THREADS_START
from opgrad_runtime.kernels.linalg import lapack
from opgrad_runtime.kernels.shape import triangles

_SINGULAR = "the matrix is singular"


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
    if sides.ndim > 2 and matrices.shape[:-2] != sides.shape[:-2]:  # in a formula on arrays
        matrices = xp.broadcast_to(matrices, sides.shape[:-2] + matrices.shape[-2:])
    if matrices.ndim == 2 or any(matrices.strides[:-2]):
        return solver(matrices, sides)
    columns = xp.moveaxis(sides, -2, 0)
    found = solver(matrices[(0,) * (matrices.ndim - 2)], columns.reshape(len(columns), -1))
    return xp.moveaxis(found.reshape(columns.shape), 0, -2)


def solve(xp: Any, matrices: Any, sides: Any) -> Any:
    if sides.ndim == 2 and sides.size:
        return attempt(_SINGULAR, lapack.call, xp, "solve", matrices, sides)
    solver = functools.partial(attempt, _SINGULAR, lapack.call, xp, "solve")
    return _sharing(xp, solver, matrices, sides)


def factor_and_solve(matrices: Any, sides: Any) -> tuple[Any, Any, Any]:
    """The solution, and the factors that gave it, as `lapack.regular_lu` lays them out."""
    if not matrices.size:
        return sides.copy(), matrices.copy(), np.zeros(matrices.shape[:-1], np.int32)
    shared = tuple(slice(None if stride else 1) for stride in matrices.strides[:-2])
    factors, pivots = attempt(_SINGULAR, lapack.each, lapack.regular_lu, matrices[shared])
    if factors.shape != matrices.shape:
        factors = np.broadcast_to(factors, matrices.shape)
        pivots = np.broadcast_to(pivots, matrices.shape[:-1])
    return solve_factored(factors, pivots, sides, False), factors, pivots


def solve_factored(factors: Any, pivots: Any, sides: Any, transposed: bool) -> Any:
    def solver(factors: Any, sides: Any) -> Any:
        own = pivots[(0,) * (pivots.ndim + 1 - factors.ndim)]
        return lapack.each(lapack.substitute, factors, sides, own, transposed=transposed)

    return _sharing(np, solver, factors, sides)


def inverse(xp: Any, matrices: Any, strict: bool) -> Any:
    """Unless `strict`, a singular matrix gives NaNs and leaves the rest of its batch alone."""
    try:
        return attempt(_SINGULAR, lapack.call, xp, "inv", matrices)
    except LinAlgError:
        if strict:
            raise
    singular = (lapack.call(xp, "slogdet", matrices)[0] == 0)[..., None, None]
    regular = xp.where(singular, xp.eye(matrices.shape[-1], dtype=matrices.dtype), matrices)
    return xp.where(singular, xp.nan, lapack.call(xp, "inv", regular))


def vanishing_pivot(xp: Any, matrices: Any, singular: Any) -> Any:
    """For each finite matrix that is marked `singular`, its smallest pivot's number, and else 0."""
    if not singular.any():
        return xp.zeros(singular.shape, "int32")
    pivots = lu_factor(xp, matrices, True, False)[0].diagonal(0, -2, -1)
    return xp.where(singular & xp.isfinite(matrices).all((-2, -1)), abs(pivots).argmin(-1) + 1, 0)


def solve_triangular(xp: Any, matrices: Any, sides: Any, upper: bool, unit: bool) -> Any:
    is_alone = xp is np and matrices.ndim == sides.ndim == 2 and sides.size
    if is_alone and (sides.shape[1] == 1 or len(sides) * sides.size < BLAS_THREADS_START):
        # BLAS starts no threads for a vector or a small system, so none need limiting.
        return np.ascontiguousarray(lapack.solve_triangular(matrices, sides, upper, unit))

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
        if _one_by_one(xp, matrices):
            return lapack.each(lapack.solve_triangular, matrices, sides, upper=upper, unit=unit)
        return by_substitution(matrices, sides)

    return _sharing(xp, solver, matrices, sides)


def cholesky(xp: Any, matrices: Any, strict: bool) -> Any:
    """Unless `strict`, a factor holds NaNs from the first column at which it does not exist."""
    with contextlib.suppress(np.linalg.LinAlgError):
        factor = lapack.call(xp, "cholesky", matrices)
        if not xp.count_nonzero(xp.isnan(factor.diagonal(0, -2, -1))):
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


def cholesky_backward(grad: Any, factor: Any) -> Any:
    """The gradient of the Hermitian matrices that have these factors, on the CPU."""
    grad = triangles.triangle(np, grad, 0, True)
    if factor.size and factor.dtype.kind == "f" and _one_by_one(np, factor):
        return lapack.each(lapack.cholesky_backward, factor, grad)
    adjoint = factor.mT.conj()
    inner = triangles.triangle(np, adjoint @ grad, 0, True)
    np.einsum("...ii->...i", inner)[...] /= 2
    inner = solve_triangular(np, adjoint, inner, True, False)
    inner = solve_triangular(np, factor.mT, inner.mT, True, False)
    return (inner.mT + inner.conj()) / 2


def qr(xp: Any, matrices: Any, complete: bool) -> Any:
    return lapack.call(xp, "qr", matrices, mode="complete" if complete else "reduced")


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
    if pivot and matrices.size and _one_by_one(xp, matrices):
        packed, pivots = lapack.each(lapack.lu, matrices)
    else:
        packed = matrices.copy().reshape(math.prod(batch), rows, columns)
        pivots = xp.empty((len(packed), min(rows, columns)), "int32")
        _eliminate(xp, packed, pivots, pivot)
    if strict and not packed.diagonal(0, -2, -1).all():
        raise LinAlgError(_SINGULAR if pivot else "a pivot is zero")
    return packed.reshape(matrices.shape), pivots.reshape(*batch, min(rows, columns)) + 1


def swap_rows(xp: Any, matrices: Any, pivots: Any, undo: bool) -> Any:
    """Swap row i with row `pivots[i] - 1` for each i in turn, or undo that."""
    rows, steps = matrices.shape[-2], pivots.shape[-1]
    if steps > rows or ((pivots < 1) | (pivots > rows)).any():
        raise RuntimeError(f"expected at most {rows} pivots, each in [1, {rows}]")
    count = math.prod(pivots.shape[:-1])
    targets = pivots.reshape(count, steps).T - 1 + rows * xp.arange(count)
    order, turns = xp.arange(count * rows), range(steps)[:: -1 if undo else 1]
    if xp is np and 0 < count <= 8:  # too few swaps at each step to pay for array operations
        places = order.tolist()
        for index, own in enumerate(targets.T.tolist()):
            for step in turns:
                here, there = index * rows + step, own[step]
                places[here], places[there] = places[there], places[here]
        order = xp.array(places, order.dtype)
    else:
        for step in turns:
            here, there = order[step::rows], targets[step]
            order[there], here[:] = here.copy(), order[there]
    return matrices.reshape(count * rows, matrices.shape[-1])[order].reshape(matrices.shape)
