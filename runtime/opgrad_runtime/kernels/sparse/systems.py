"""Sparse linear systems, on SuperLU."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
import scipy.sparse
import scipy.sparse.linalg

from opgrad_runtime.kernels.linalg.solvers import LinAlgError

Array: TypeAlias = np.ndarray[Any, Any]


def factorise(indices: Array, values: Array, size: int) -> Any:
    """The LU factors of the matrix with these entries, or None if one is not finite."""
    if not size or not np.isfinite(values).all():
        return None
    matrix = scipy.sparse.csc_array((values, tuple(indices)), shape=(size, size))
    try:
        return scipy.sparse.linalg.splu(matrix)
    except RuntimeError as error:
        if "singular" not in str(error):
            raise
        raise LinAlgError("the matrix is singular") from None


def solve(factors: Any, right: Array, adjoint: bool) -> Array:
    if factors is None or not right.size:
        return np.full(right.shape, np.nan, right.dtype)
    return np.asarray(factors.solve(right, "H" if adjoint else "N"))
