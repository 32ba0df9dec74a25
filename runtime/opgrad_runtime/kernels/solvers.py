"""Linear systems and triangular factors, over batches of matrices."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opgrad_runtime.kernels import blas_threads


class LinAlgError(RuntimeError):
    """A matrix is singular, not positive definite, or cannot be decomposed."""

    __module__ = "opgrad.linalg"


def lapack(routine: Callable[..., Any], *arrays: Any, **options: Any) -> Any:
    """Call a routine on matrices, and perhaps right-hand sides, with the threads that suit them."""
    if arrays[0].size < 1024 or not isinstance(arrays[0], np.ndarray):
        return routine(*arrays, **options)
    with blas_threads.suited_to(*arrays):
        return routine(*arrays, **options)


def attempt(cause: str, routine: Callable[..., Any], *arrays: Any, **options: Any) -> Any:
    try:
        return lapack(routine, *arrays, **options)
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
    solver = functools.partial(attempt, "the matrix is singular", xp.linalg.solve)
    return _sharing(xp, solver, matrices, sides)


def factor_and_solve(xp: Any, matrices: Any, sides: Any) -> tuple[Any, Any, Any]:
    """The solution and the factors that gave it. Like NumPy, this works in float64."""
    shared = tuple(slice(None if stride else 1) for stride in matrices.strides[:-2])
    packed, pivots = lu_factor(xp, matrices[shared].astype("float64"), True, True)
    if packed.shape != matrices.shape:
        packed = xp.broadcast_to(packed, matrices.shape)
        pivots = xp.broadcast_to(pivots, matrices.shape[:-1])
    half = swap_rows(xp, sides.astype("float64"), pivots, False)
    found = solve_triangular(
        xp, packed, solve_triangular(xp, packed, half, False, True), True, False
    )
    return found.astype(sides.dtype, copy=False), packed, pivots


def solve_transposed(xp: Any, packed: Any, pivots: Any, sides: Any) -> Any:
    """Solve with the transposes of the matrices that have these factors."""
    turned = packed.swapaxes(-2, -1)
    half = solve_triangular(xp, turned, sides.astype(packed.dtype), False, False)
    found = swap_rows(xp, solve_triangular(xp, turned, half, True, True), pivots, True)
    return found.astype(sides.dtype, copy=False)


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
            matrix, flip = matrices[at], matrices[at].flags.f_contiguous
            options = {"side": 1, "lower": upper != flip, "trans_a": flip, "diag": unit}
            found[at] = trsm(1, matrix if flip else matrix.T, sides[at].T, **options).T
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
        if _one_by_one(xp, matrices):
            return lapack(by_blas, matrices, sides)
        return by_substitution(matrices, sides)

    return _sharing(xp, solver, matrices, sides)


def cholesky(xp: Any, matrices: Any, strict: bool) -> Any:
    """Unless `strict`, a factor holds NaNs from the first column at which it does not exist."""
    with contextlib.suppress(np.linalg.LinAlgError):
        factor = lapack(xp.linalg.cholesky, matrices)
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


def qr(xp: Any, matrices: Any, complete: bool) -> Any:
    return lapack(xp.linalg.qr, matrices, mode="complete" if complete else "reduced")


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
        with blas_threads.suited_to(packed):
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
