"""Evenly spaced numbers."""

from typing import Any

import numpy as np

from opgrad_runtime.arrays import fast
from opgrad_runtime.base.dtypes import DTYPES, ArrayDType, DType, complex_of
from opgrad_runtime.base.state import default_float
from opgrad_runtime.tensor import promotion


def dtype_between(start: Any, end: Any, requested: DType | None) -> DType:
    """The dtype of a range whose ends are numbers or tensors."""
    is_complex = any(
        each.is_complex() if hasattr(each, "is_complex") else isinstance(each, complex)
        for each in (start, end)
    )
    if requested is None:
        return DTYPES[complex_of(default_float()) if is_complex else default_float()]
    if is_complex and not requested.is_complex:
        raise RuntimeError(f"a range with a complex end does not fit {requested}")
    return requested


def stepped(xp: Any, start: Any, step: Any, count: int, dtype: ArrayDType) -> Any:
    if count:
        promotion.check_fit(dtype, start, start + step * (count - 1))
    if not _is_large(xp, count, dtype, start, step):
        return (start + step * xp.arange(count)).astype(dtype, copy=False)
    values = fast.empty(count, dtype)
    fast.split(_ramp, count, values, start, step, 0, work=count)
    return values


def spaced(xp: Any, start: Any, end: Any, steps: int, base: float | None, dtype: ArrayDType) -> Any:
    if dtype.kind in "iu":
        start, end = int(start), int(end)
        ends = (start, end)[:steps]
        promotion.check_fit(dtype, *(ends if base is None else np.power(base, ends)))
    step, half = (end - start) / max(steps - 1, 1), min(max(steps // 2, 1), steps)
    # Each half counts from its own end, so that both ends are exact and the rounding is symmetric.
    if base is None and _is_large(xp, steps, dtype, start, end):
        values = fast.empty(steps, dtype)
        for part, origin, skipped in (
            (values[:half], start, 0),
            (values[half:], end, half + 1 - steps),
        ):
            fast.split(_ramp, len(part), part, origin, step, skipped, work=len(part))
        return values
    offsets = step * xp.arange(max(half, steps - half), dtype="float64")
    values = xp.empty(steps, dtype)
    first, last = start + offsets[:half], end - offsets[: steps - half]
    values[:half] = first if base is None else base**first
    values[half:] = (last if base is None else base**last)[::-1]
    return values


def _is_large(xp: Any, count: int, dtype: ArrayDType, *numbers: Any) -> bool:
    return (
        xp is np
        and fast.worthwhile(count)
        and dtype.name in ("float32", "float64", "int64")
        and all(type(each) in (int, float) and abs(each) < 2**63 for each in numbers)
    )


@fast.loop(contract=False)
def _ramp(start: int, stop: int, target: Any, origin: Any, step: Any, skipped: int) -> None:
    out, first = target[start:stop], start + skipped
    for i in range(len(out)):
        out[i] = origin + step * (first + i)
