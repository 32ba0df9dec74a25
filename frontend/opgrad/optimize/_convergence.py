"""Finding a root on arrays, and deciding whether it is one.

SciPy's flag does not decide: "lm" succeeds at any minimum of the residual, and "hybr" often fails
at a root that rounding keeps it from improving. So Newton's method follows, and judges.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.optimize

_MOST_STEPS = 200  # near a multiple root, each gains less than a bit


def find_root(
    fun: Callable[[Any], Any],
    jac: Callable[[Any], Any],
    start: Any,
    eps: float,
    method: str,
    tol: float | None,
    options: dict[str, Any] | None,
) -> Any:
    """`eps` is the precision in which `fun` computes."""
    if not np.isfinite(fun(start)).all():
        raise RuntimeError("root: did not converge, as the function is not finite at x0")
    takes_jacobian = method.lower() in ("hybr", "lm")
    with np.errstate(all="ignore"):
        found = scipy.optimize.root(
            fun, start, method=method, jac=jac if takes_jacobian else None, tol=tol, options=options
        )
        x = _refined(fun, jac, found.x, start, eps, eps**0.5 if tol is None else tol)
    if x is None:
        raise RuntimeError(
            f"root: did not converge; the residual stopped at {abs(found.fun).max():.3g}. "
            f"SciPy's {method} says: {' '.join(found.message.split())}"
        )
    return x


def _refined(
    fun: Callable[[Any], Any], jac: Callable[[Any], Any], x: Any, start: Any, eps: float, tol: float
) -> Any:
    """The root near `x`, or None. Each element is judged by its own size, in any units."""
    residual, last_size = fun(x), np.inf
    for _ in range(_MOST_STEPS):
        if not residual.any():
            return x
        jacobian = jac(x)
        if not (np.isfinite(residual).all() and np.isfinite(jacobian).all()):
            return None
        rounding = eps * (abs(jacobian) @ abs(x))
        if (abs(residual) <= rounding).all():
            return x
        try:
            step = np.linalg.solve(jacobian, residual)
        except np.linalg.LinAlgError:
            return None
        if (abs(step) <= tol * abs(x)).all():
            return x - step
        size, moved = abs(step).max(), fun(x - step)
        is_local = size < min(last_size, abs(x).max() + abs(start).max())
        if not is_local and not abs(moved).max() < abs(residual).max() / 2:
            break
        x, residual, last_size = x - step, moved, size
    # An element whose root is 0 has no size of its own, and gets no nearer than rounding allows.
    noise = abs(np.linalg.inv(jacobian)) @ rounding + eps * np.where(start == 0, 1, abs(start))
    return x if (abs(step) <= tol * abs(x) + 100 * noise).all() else None
