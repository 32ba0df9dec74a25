"""Bessel functions of whole orders."""

from typing import Any

import numpy as np
from scipy import special

# Orders 0 and 1 have routines of their own, which are several times faster than the general one.
_ROUTINES = {
    "J": (special.j0, special.j1, special.jv),
    "Y": (special.y0, special.y1, special.yn),
    "I": (special.i0, special.i1, special.iv),
    "K": (special.k0, special.k1, special.kv),
    "Ie": (special.i0e, special.i1e, special.ive),
    "Ke": (special.k0e, special.k1e, special.kve),
}


def evaluate(x: Any, kind: str, order: int) -> Any:
    routines = _ROUTINES[kind]
    if order < 2:
        return routines[order](x).astype(x.dtype, copy=False)
    values, is_far = routines[2](order, x), abs(x) > 1e6
    if kind in ("Ie", "Ke") and is_far.any():
        # The general routines give up far out, where the recurrence over orders is stable.
        step = 2 * (order - 1) / x * evaluate(x, kind, order - 1)
        far = evaluate(x, kind, order - 2) + (step if kind == "Ke" else -step)
        values = np.where(is_far, far, values)
    return values.astype(x.dtype, copy=False)
