"""Cross products of vectors that lie along one dimension."""

from __future__ import annotations

from typing import Any

import numpy as np

from opgrad_runtime.arrays import fast
from opgrad_runtime.arrays.copies import contiguous
from opgrad_runtime.kernels.shape.shapes import around, key_along

_FEW = 192  # elements, up to which whole copies are quicker than six slices
_NEXT, _LAST = np.array([1, 2, 0]), np.array([2, 0, 1])


def cross(xp: Any, left: Any, right: Any, dim: int) -> Any:
    """For arrays of one shape."""
    if fast.worthwhile(left.size, left, right):
        out = fast.empty(left.shape, left.dtype)
        blocks = [around(contiguous(each), dim) for each in (left, right, out)]
        fast.split(_cross, len(blocks[0]), *blocks, work=2 * out.size)
        return out
    if xp is np and left.size <= _FEW:
        ahead = left.take(_NEXT, dim) * right.take(_LAST, dim)
        return ahead - left.take(_LAST, dim) * right.take(_NEXT, dim)
    a, b, c, x, y, z = (each[key_along(dim, at)] for each in (left, right) for at in range(3))
    return xp.stack([b * z - c * y, c * x - a * z, a * y - b * x], dim)


@fast.loop(contract=False)  # so that a vector crossed with itself is exactly 0
def _cross(start: int, stop: int, left: Any, right: Any, out: Any) -> None:
    lefts, rights, outs = left[start:stop], right[start:stop], out[start:stop]
    for i in range(len(outs)):
        for j in range(outs.shape[2]):
            a, b, c = lefts[i, 0, j], lefts[i, 1, j], lefts[i, 2, j]
            x, y, z = rights[i, 0, j], rights[i, 1, j], rights[i, 2, j]
            outs[i, 0, j] = b * z - c * y
            outs[i, 1, j] = c * x - a * z
            outs[i, 2, j] = a * y - b * x
