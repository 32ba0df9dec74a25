"""The exponential of a matrix."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

_PADE = [math.comb(13, k) / math.perm(26, k) for k in range(14)]
_PADE_REACH = 5.37  # the 1-norm up to which the [13/13] approximant is exact in float64
_MOST_HALVINGS = 4  # each needless halving can cost one bit of accuracy


def _balanced_exponential(matrix: Any) -> Any:
    """By SciPy, which halves no more than the powers need, in units that even out the elements."""
    import scipy.linalg

    balance = scipy.linalg.get_lapack_funcs("gebal", (matrix,))
    balanced, _, _, units, _ = balance(matrix, scale=True, permute=False)
    return units[:, None] * scipy.linalg.expm(balanced) / units


def exponential(xp: Any, matrices: Any) -> Any:
    """Scaling and squaring (Higham, 2005), with each matrix of a batch scaled for itself.

    That serves a whole batch at once, on any device. A large norm may come from bad scaling,
    which it does not survive, so those matrices are done one by one on the host.
    """
    if matrices.shape[-1] <= 1 or not matrices.size:
        return xp.exp(matrices)
    norms = abs(matrices).sum(-2, keepdims=True).max(-1, keepdims=True)
    finite = xp.isfinite(norms)
    halvings = xp.ceil(xp.log2(xp.where(finite, norms / _PADE_REACH, 1).clip(1)))
    large = halvings > _MOST_HALVINGS
    halvings[large] = 0
    scaled = xp.where(finite & ~large, matrices, 0) * 0.5**halvings
    second = scaled @ scaled
    fourth = second @ second
    sixth = fourth @ second
    identity = xp.eye(matrices.shape[-1], dtype=matrices.dtype)

    def in_squares(c: list[float]) -> Any:
        high = sixth @ (c[6] * sixth + c[5] * fourth + c[4] * second)
        return high + c[3] * sixth + c[2] * fourth + c[1] * second + c[0] * identity

    even, odd = in_squares(_PADE[::2]), scaled @ in_squares(_PADE[1::2])
    found = xp.linalg.solve(even - odd, even + odd)
    for done in range(int(halvings.max())):
        found = xp.where(halvings > done, found @ found, found)
    if large.any():
        chosen = matrices[large[..., 0, 0]].astype(np.promote_types(matrices.dtype, np.float64))
        results = [_balanced_exponential(each) for each in (chosen if xp is np else chosen.get())]
        found[large[..., 0, 0]] = xp.asarray(np.stack(results))
    return xp.where(finite, found, xp.nan)
