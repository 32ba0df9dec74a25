"""The classical orthogonal polynomials, whose derivatives are again such polynomials."""

from typing import Any

import numpy as np
from scipy import special

# Each is a multiple of the Jacobi polynomial with these two parameters. The last number is how
# much its value at 1 grows with each degree.
_AS_JACOBI = {
    "T": (-0.5, -0.5, 0),
    "U": (0.5, 0.5, 1),
    "V": (-0.5, 0.5, 0),
    "W": (0.5, -0.5, 2),
    "P": (0.0, 0.0, 0),
}
_DIRECT = {"T": special.eval_chebyt, "U": special.eval_chebyu, "P": special.eval_legendre}


def derivative(x: Any, degree: Any, kind: str, order: int) -> Any:
    """The derivative of this order; order 0 is the polynomial."""
    wide = np.asarray(x, np.float64)
    whole = np.where(np.isfinite(degree), degree, -1).astype(np.int64)
    left = np.maximum(whole - order, 0)
    values = np.where(whole < order, 0, _of_degree(wide, left, kind, order))
    return np.where(np.isfinite(degree), values, np.nan).astype(x.dtype)


def _of_degree(x: Any, left: Any, kind: str, order: int) -> Any:
    """`left` is the degree that remains after differentiating."""
    if kind == "H":
        return 2**order * special.poch(left + 1, order) * special.eval_hermite(left, x)
    if kind == "He":
        return special.poch(left + 1, order) * special.eval_hermitenorm(left, x)
    if kind == "L":
        return (-1) ** order * special.eval_genlaguerre(left, order, x)
    if not order and kind in _DIRECT:
        return _DIRECT[kind](left, x)
    (a, b, growth), degree = _AS_JACOBI[kind], left + order
    scale = (1 + growth * degree) / special.binom(degree + a, degree)
    scale = scale * special.poch(degree + a + b + 1, order) / 2**order
    return scale * special.eval_jacobi(left, a + order, b + order, x)
