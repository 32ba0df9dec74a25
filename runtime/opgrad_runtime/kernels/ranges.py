"""Evenly spaced numbers."""

from typing import Any

from opgrad_runtime.dtypes import DTYPES, ArrayDType, DType, complex_of
from opgrad_runtime.state import default_float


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


def spaced(xp: Any, start: Any, end: Any, steps: int, base: float | None, dtype: ArrayDType) -> Any:
    if dtype.kind in "iu":
        start, end = int(start), int(end)
    step, half = (end - start) / max(steps - 1, 1), min(max(steps // 2, 1), steps)
    offsets, values = (
        step * xp.arange(max(half, steps - half), dtype="float64"),
        xp.empty(steps, dtype),
    )
    # Each half counts from its own end, so that both ends are exact and the rounding is symmetric.
    first, last = start + offsets[:half], end - offsets[: steps - half]
    values[:half] = first if base is None else base**first
    values[half:] = (last if base is None else base**last)[::-1]
    return values
