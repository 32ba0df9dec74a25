"""Large matrix products.

With AVX they run on our own threads. BLAS's spin for a long while after each call, and take the
cores from every other compiled loop.
"""

from __future__ import annotations

import operator
from typing import Any

from opgrad_runtime.arrays import fast, pointwise

_MULTIPLIES_PER_ELEMENT = 8  # a vectorised product does this many in the time of a simple pass


def outer(xp: Any, left: Any, right: Any) -> Any:
    return pointwise.arithmetic(operator.mul, left[:, None], right)


def matmul(xp: Any, left: Any, right: Any, bias: Any = None) -> Any:
    """`left @ right + bias`, where `bias` is a row or None."""
    work = max(left.size * right.shape[-1], right.size * left.shape[-2]) // _MULTIPLIES_PER_ELEMENT
    is_matrices = left.shape[-2] > 1 and right.shape[-1] > 1 and left.size and right.size
    if is_matrices and left.dtype == right.dtype and fast.worthwhile(work, left, right, bias):
        from opgrad_runtime.kernels.linalg import products_loops

        if left.shape[-1] == right.shape[-2] and products_loops.PAYS:
            return products_loops.matmul(left, right, bias, work)
    is_outer = left.shape[-1] == right.shape[-2] == 1  # for which NumPy's matmul has no fast loop
    if is_outer and is_matrices and left.ndim == right.ndim == 2:
        product = left.dot(right)
    else:
        product = left * right if is_outer else xp.matmul(left, right)
    if bias is not None:
        product += bias
    return product
