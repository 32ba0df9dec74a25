"""Results as arrays on the host, and how two sets of them differ."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from opgrad_runtime.tensor.tensor import Tensor

Array: TypeAlias = np.ndarray[Any, Any]


def is_sparse(value: Any) -> bool:
    return isinstance(value, Tensor) and value.is_sparse


def to_array(value: Any) -> Array:
    """The elements, dense and on the host."""
    if not isinstance(value, Tensor):
        return np.asarray(value)
    return (value.detach().to_dense() if value.is_sparse else value.detach()).numpy(force=True)


def arrays(values: Any) -> list[Array]:
    return [to_array(each) for each in values]


def is_inexact(value: Any) -> bool:
    """Whether this is a floating or complex tensor or array."""
    data = value._data if isinstance(value, Tensor) else value
    return hasattr(data, "shape") and data.dtype.kind in "fc"


def epsilon(*values: Array) -> float:
    """The rounding error of the least precise of these arrays."""
    return max([2.0**-52, *(float(np.finfo(a.dtype).eps) for a in values if is_inexact(a))])


def largest(array: Array) -> float:
    return float(np.abs(array[np.isfinite(array)]).max(initial=0))


def difference(
    found: list[Array],
    due: list[Array],
    slack: list[float] | None = None,
    digits: float = 0.55,
    tolerance: float = 0.0,
) -> str | None:
    """How arrays differ within the given share of their significant digits, if they do.

    `tolerance` is the relative accuracy of the kernel that made them, if worse than rounding.
    """
    if len(found) != len(due):
        return f"{len(found)} outputs, expected {len(due)}"
    for i, (a, e) in enumerate(zip(found, due, strict=True)):
        which = f"output {i}: " if len(due) > 1 else ""
        if a.shape != e.shape:
            return f"{which}shape {a.shape}, expected {e.shape}"
        wrong = a != e
        if wrong.any() and (is_inexact(a) or is_inexact(e)):
            eps = epsilon(a, e)
            a, e = (each.astype(np.result_type(a, e, np.float64)) for each in (a, e))
            extra = slack[i] if slack and i < len(slack) else 0
            rtol = max(eps**digits, 3 * tolerance**0.5)
            floor = 0.1 * rtol * largest(e) + 50 * eps + extra
            wrong = ~np.isclose(a, e, rtol, floor, equal_nan=True)
        if wrong.any():
            at = tuple(map(int, np.argwhere(wrong)[0]))
            return f"{which}{a[at]} at {at}, expected {e[at]}"
    return None
