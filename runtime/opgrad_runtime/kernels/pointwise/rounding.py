"""Division and rounding, where NumPy's own would give a wrong value quietly."""

from typing import Any


def divisor(xp: Any, values: Any) -> Any:
    """`values`, unless they hold an integer zero, by which NumPy divides to give 0."""
    values = xp.asarray(values)
    if values.dtype.kind in "iu" and not values.all():
        raise RuntimeError("ZeroDivisionError: integers cannot be divided by zero")
    return values


def truncated(xp: Any, dividend: Any, by: Any) -> Any:
    if dividend.dtype.kind == "f":
        return xp.trunc(dividend / by)
    return (dividend - xp.fmod(dividend, divisor(xp, by))) // by


def rounded(xp: Any, values: Any, decimals: int) -> Any:
    if values.dtype.kind != "f":
        return xp.round(values, decimals)
    if not decimals:
        return xp.rint(values)
    if decimals < -308:
        return xp.where(xp.isfinite(values), values * 0, values)
    # Scaling overflows only for elements that have no digits that far down.
    result = xp.round(values.astype("float64"), decimals)
    return xp.where(xp.isfinite(result), result, values)
