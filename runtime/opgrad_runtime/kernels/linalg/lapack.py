"""The routines of `xp.linalg`, with the precision and the threads that suit the matrices.

NumPy's work in double precision whatever they are given. So larger matrices go one by one to
SciPy's LAPACK, in their own dtype.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from opgrad_runtime.arrays import blas_threads, copies
from opgrad_runtime.arrays.policy import LAPACK_ORDER, LAPACK_THREADS_SIZE

_BLOCK = 64  # columns of workspace, without which `getri` does not work in blocks


def call(xp: Any, name: str, *arrays: Any, **options: Any) -> Any:
    """`xp.linalg.<name>`, on matrices and perhaps right-hand sides with the same batch."""
    if xp is not np or arrays[0].size < LAPACK_THREADS_SIZE:
        return getattr(xp.linalg, name)(*arrays, **options)
    if name in _OWN and min(arrays[0].shape[-2:]) >= LAPACK_ORDER:
        return each(_OWN[name], *arrays, **options)
    with blas_threads.suited_to(*arrays):
        return getattr(np.linalg, name)(*arrays, **options)


def each(routine: Callable[..., Any], *arrays: Any, **options: Any) -> Any:
    """A routine for one matrix, over a batch that is not empty. The results are row-major."""
    batch = arrays[0].shape[:-2]

    def stacked(parts: Any) -> Any:
        if not batch:
            return copies.contiguous(np.asarray(parts[0]))
        return np.array(parts).reshape(*batch, *parts[0].shape)

    with blas_threads.suited_to(*arrays[:2]):
        found = [routine(*[x[at] for x in arrays], **options) for at in np.ndindex(batch)]
    if isinstance(found[0], tuple):
        return tuple(map(stacked, zip(*found, strict=True)))
    return stacked(found)


def _scipy() -> Any:
    import scipy.linalg

    return scipy.linalg


def _routine(name: str, matrix: Any) -> Any:
    return _scipy().get_lapack_funcs(name, dtype=matrix.dtype)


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
