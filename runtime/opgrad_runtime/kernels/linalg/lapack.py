"""The routines of `xp.linalg`, with the precision and the threads that suit the matrices.

NumPy's work in double precision whatever they are given. So larger matrices go one by one to
SciPy's LAPACK, in their own dtype.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from ctypes import CFUNCTYPE, byref, c_int, c_void_p
from typing import Any

import numpy as np

from opgrad_loops.capsules import address_in
from opgrad_runtime.arrays import blas_threads, copies, threads
from opgrad_runtime.arrays.policy import (
    BLAS_THREADS_PAY,
    LAPACK_ORDER,
    LAPACK_THREADS_SIZE,
    THREADED_SOLVE,
)
from opgrad_runtime.kernels.linalg import small_matrices
from opgrad_runtime.kernels.shape import triangles

_BLOCK = 64  # columns of workspace, without which `getri` does not work in blocks


def call(xp: Any, name: str, *arrays: Any, **options: Any) -> Any:
    """`xp.linalg.<name>`, on matrices and perhaps right-hand sides with the same batch."""
    first = arrays[0]
    if xp is not np or first.size < LAPACK_THREADS_SIZE:
        is_one = xp is np and first.ndim == 2 and first.size and first.dtype.kind == "f"
        if is_one and (routine := small_matrices.ROUTINES.get(name)):
            return routine(*arrays, **options)
        return getattr(xp.linalg, name)(*arrays, **options)
    if name in _OWN and min(first.shape[-2:]) >= LAPACK_ORDER:
        return each(_OWN[name], *arrays, **options)
    with blas_threads.suited_to(*arrays):
        return getattr(np.linalg, name)(*arrays, **options)


def each(routine: Callable[..., Any], *arrays: Any, **options: Any) -> Any:
    """A routine for one matrix, over a batch that is not empty. The results are row-major."""
    batch = arrays[0].shape[:-2]

    def stacked(parts: Any) -> Any:
        return np.array(parts).reshape(*batch, *parts[0].shape)

    with blas_threads.suited_to(*arrays[:2]):
        if not batch:
            one = routine(*arrays, **options)
            return tuple(map(_row_major, one)) if isinstance(one, tuple) else _row_major(one)
        found = [routine(*[x[at] for x in arrays], **options) for at in np.ndindex(batch)]
    if isinstance(found[0], tuple):
        return tuple(map(stacked, zip(*found, strict=True)))
    return stacked(found)


def _row_major(result: Any) -> Any:
    return copies.contiguous(np.asarray(result))


def _scipy() -> Any:
    import scipy.linalg

    return scipy.linalg


def _routine(name: str, matrix: Any) -> Any:
    return _scipy().get_lapack_funcs(name, dtype=matrix.dtype)


@functools.cache
def _blas(name: str, dtype: Any) -> Any:
    return _scipy().get_blas_funcs(name, dtype=dtype)


def _by_columns(matrix: Any) -> Any:
    """A copy in the order that LAPACK reads, which it may overwrite."""
    return copies.copy(matrix.T).T


def lu(matrix: Any) -> tuple[Any, Any]:
    """The packed factors, and the pivots counted from 0."""
    packed, pivots, _ = _routine("getrf", matrix)(_by_columns(matrix), overwrite_a=True)
    return packed, pivots


def regular_lu(matrix: Any) -> tuple[Any, Any]:
    """As `lu`, but it refuses a singular matrix, and gives the factors transposed."""
    packed, pivots = lu(matrix)
    if not packed.diagonal().all():
        raise np.linalg.LinAlgError
    return packed.T, pivots


def substitute(factors: Any, sides: Any, pivots: Any, transposed: bool = False) -> Any:
    """Solve with what `regular_lu` gave. SciPy renumbers the pivots in place, hence their copy."""
    arguments = factors.T, pivots.copy(), _by_columns(sides)
    return _routine("getrs", factors)(*arguments, trans=int(transposed), overwrite_b=True)[0]


def solve_triangular(matrix: Any, sides: Any, upper: bool, unit: bool) -> Any:
    """The transposed system is already in the column order that BLAS reads."""
    flip = matrix.flags.f_contiguous
    columns, lower = matrix if flip else matrix.T, upper != flip
    if sides.shape[1] == 1:  # `trsm` would first pack the whole matrix
        trsv = _blas("trsv", matrix.dtype)
        return trsv(columns, sides[:, 0], lower=lower, trans=not flip, diag=unit)[:, None]
    work = len(matrix) * sides.size
    if THREADED_SOLVE <= work < BLAS_THREADS_PAY and (flip or matrix.flags.c_contiguous):
        return _solve_by_columns(columns, sides, lower, flip, unit)
    trsm = _blas("trsm", matrix.dtype)
    return trsm(1, columns, sides.T, side=1, lower=lower, trans_a=flip, diag=unit).T


def _solve_by_columns(matrix: Any, sides: Any, lower: bool, transposed: bool, unit: bool) -> Any:
    """`trsm`, with our threads in place of BLAS's, which is held to one."""
    found, one, dtype = copies.copy(sides), np.ones(1, sides.dtype), sides.dtype
    trsm = _without_gil(_blas("trsm", dtype).typecode + "trsm")
    flags = b"R", b"L" if lower else b"U", b"T" if transposed else b"N", b"U" if unit else b"N"

    def part(start: int, stop: int) -> None:
        count, order, pitch = [byref(c_int(n)) for n in (stop - start, *found.shape)]
        arrays = [c_void_p(each.ctypes.data) for each in (one, matrix, found[:, start:])]
        trsm(*flags, count, order, arrays[0], arrays[1], order, arrays[2], pitch)

    threads.split(part, found.shape[1], work=len(found) * found.size // 16)
    return found


@functools.cache
def _without_gil(name: str) -> Any:
    """A routine of SciPy's BLAS. Its wrappers for Python keep the GIL."""
    from scipy import LowLevelCallable
    from scipy.linalg import cython_blas

    found = LowLevelCallable.from_cython(cython_blas, name)
    return CFUNCTYPE(None)(address_in(found))


def cholesky_backward(factor: Any, grad: Any) -> Any:
    """inv(L.T) @ S @ inv(L), where S is symmetric with the lower triangle of L.T @ grad / 2.

    `sygst` does that in half the work of two solves, but with the inverses the other way round.
    Reversing the rows and the columns of all the matrices exchanges them.
    """
    turned = factor[::-1, ::-1].copy().T
    # All these arrays are transposes, so the lower triangles of L and S are lower ones again.
    inner = _blas("trmm", factor.dtype)(
        0.5, turned, grad[::-1, ::-1].copy().T, side=1, lower=True, trans_a=True, overwrite_b=True
    )
    half = _routine("sygst", factor)(inner, turned, lower=True, overwrite_a=True)[0].T[::-1, ::-1]
    return np.where(triangles.mask(len(half), len(half), 0, True), half, half.T)


def _solve(matrix: Any, sides: Any) -> Any:
    factors, pivots = regular_lu(matrix)
    return substitute(factors, sides, pivots)


def _inv(matrix: Any) -> Any:
    factors, pivots = regular_lu(matrix)
    return _routine("getri", matrix)(factors.T, pivots, _BLOCK * len(matrix), overwrite_lu=True)[0]


def _wide_slogdet(matrix: Any) -> tuple[Any, Any]:
    packed, pivots = lu(matrix)
    diagonal = packed.diagonal().astype(np.promote_types(matrix.dtype, np.float64))
    swaps = np.count_nonzero(pivots != np.arange(len(pivots)))
    return np.sign(diagonal).prod() * (-1) ** swaps + 0.0, np.log(abs(diagonal)).sum()


def _slogdet(matrix: Any) -> tuple[Any, Any]:
    sign, size = _wide_slogdet(matrix)
    return sign.astype(matrix.dtype), size.astype(matrix.real.dtype)


def _det(matrix: Any) -> Any:
    sign, size = _wide_slogdet(matrix)
    return (sign * np.exp(size)).astype(matrix.dtype)


def _cholesky(matrix: Any) -> Any:
    """Read by columns, a row-major lower triangle is an upper one, so nothing is transposed."""
    factor, failed = _routine("potrf", matrix)(copies.copy(matrix).T, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError
    return factor.T


def _qr(matrix: Any, mode: str) -> Any:
    mode = "full" if mode == "complete" else "economic"
    return _scipy().qr(_by_columns(matrix), overwrite_a=True, mode=mode, check_finite=False)


def _hermitian(matrix: Any, UPLO: str, **options: Any) -> Any:
    options.update(lower=UPLO in "Ll", driver="evd", overwrite_a=True, check_finite=False)
    return _scipy().eigh(_by_columns(matrix), **options)


def _eigvalsh(matrix: Any, UPLO: str = "L") -> Any:
    return _hermitian(matrix, UPLO, eigvals_only=True)


def _eigh(matrix: Any, UPLO: str = "L") -> Any:
    """As `eigh`. Near ties are redone in float64, since derivatives must recognise equal values."""
    values, vectors = _hermitian(matrix, UPLO)
    noise = 4 * len(values) ** 0.5 * np.finfo(values.dtype).eps * abs(values).max()
    if values.dtype == np.float32 and np.diff(values).min() <= noise:
        return np.linalg.eigh(matrix, "L" if UPLO in "Ll" else "U")[:]
    return values, vectors


_OWN: dict[str, Callable[..., Any]] = {
    "solve": _solve,
    "inv": _inv,
    "slogdet": _slogdet,
    "det": _det,
    "cholesky": _cholesky,
    "qr": _qr,
    "eigh": _eigh,
    "eigvalsh": _eigvalsh,
}
