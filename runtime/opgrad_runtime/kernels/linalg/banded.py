"""Linear systems whose matrices are stored by diagonals."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.linalg

from opgrad_runtime.kernels.linalg.solvers import LinAlgError


def solve(bands: Any, sides: Any, lower: int, adjoint: bool) -> Any:
    found = np.empty(sides.shape, sides.dtype)
    if not sides.size:
        return found
    factorise, substitute = scipy.linalg.get_lapack_funcs(("gbtrf", "gbtrs"), (bands,))
    count, size = bands.shape[-2:]
    upper = count - lower - 1
    for index in np.ndindex(sides.shape[:-2]):
        padded = np.zeros((lower + count, size), bands.dtype, "F")  # pivoting fills the top rows
        padded[lower:] = bands[index]
        factors, pivots, info = factorise(padded, lower, upper, overwrite_ab=True)
        if info:
            raise LinAlgError("the matrix is singular")
        found[index] = substitute(factors, lower, upper, sides[index], pivots, 2 * adjoint)[0]
    return found
