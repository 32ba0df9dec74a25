"""Bessel functions of whole orders."""

from typing import Any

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
    values = routines[order](x) if order < 2 else routines[2](order, x)
    return values.astype(x.dtype, copy=False)
