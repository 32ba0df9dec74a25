"""Routines of `np.linalg` for one small real matrix, where its checks take longer than LAPACK.

Like NumPy's, they work in double precision.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from opgrad_runtime.base.lazy import LazyModule

if TYPE_CHECKING:
    from scipy.linalg import lapack
else:
    lapack = LazyModule(globals(), "lapack", "scipy.linalg.lapack")


def _solve(matrix: Any, sides: Any) -> Any:
    _, _, found, is_singular = lapack.dgesv(matrix, sides)
    if is_singular:
        raise np.linalg.LinAlgError
    return found.astype(sides.dtype, "C")


def _inv(matrix: Any) -> Any:
    packed, pivots, is_singular = lapack.dgetrf(matrix)
    if is_singular:
        raise np.linalg.LinAlgError
    return lapack.dgetri(packed, pivots)[0].astype(matrix.dtype, "C")


def _slogdet(matrix: Any) -> tuple[Any, Any]:
    (packed, pivots, is_singular), number = lapack.dgetrf(matrix), matrix.dtype.type
    if is_singular:
        return number(0), number(-math.inf)
    sign, size = 1, 0.0
    for row, pivot in enumerate(pivots.tolist()):
        value = packed.item(row, row)
        size += math.log(abs(value))
        sign = sign if (value < 0) == (pivot != row) else -sign
    return number(sign), number(size)


def _cholesky(matrix: Any) -> Any:
    factor, failed = lapack.dpotrf(matrix, True)
    if failed:
        raise np.linalg.LinAlgError
    return factor.astype(matrix.dtype, "C")


ROUTINES: dict[str, Callable[..., Any]] = {
    "solve": _solve,
    "inv": _inv,
    "slogdet": _slogdet,
    "cholesky": _cholesky,
}
