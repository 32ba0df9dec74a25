"""Whether two tensors, numbers or containers of them are close."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from opgrad.testing._arrays import is_sparse, to_array
from opgrad_runtime.tensor.tensor import Tensor

_TOLERANCES = {  # relative and absolute; other dtypes must be equal
    "float16": (1e-3, 1e-5),
    "float32": (1.3e-6, 1e-5),
    "float64": (1e-7, 1e-7),
    "complex64": (1.3e-6, 1e-5),
    "complex128": (1e-7, 1e-7),
}
_NUMBERS = (bool, int, float, complex, np.bool_, np.number)


def assert_close(
    actual: Any,
    expected: Any,
    *,
    allow_subclasses: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Raise `AssertionError` unless `|actual - expected| <= atol + rtol * |expected|` throughout.

    Both may be tensors, arrays, numbers, or sequences and mappings of them. The tolerances are
    given together or follow the dtype. `msg` replaces the message, or is a function of it.
    """
    if (rtol is None) != (atol is None):
        raise ValueError("assert_close: give both `rtol` and `atol`, or neither")
    wanted = {
        "device": check_device,
        "layout": check_layout,
        "dtype": check_dtype,
        "strides": check_stride,
    }
    tolerances = None if rtol is None or atol is None else (rtol, atol)
    for place, first, second, problem in _pairs(actual, expected, ""):
        if problem is None:
            _require_related(first, second, allow_subclasses)
            problem = _attribute_difference(first, second, wanted)
        if problem is None and "meta" not in (_device(first), _device(second)):
            problem = _value_difference(to_array(first), to_array(second), tolerances, equal_nan)
        if problem is not None:
            problem += f" (in item {place})" if place else ""
            raise AssertionError(msg(problem) if callable(msg) else problem if msg is None else msg)


def _pairs(actual: Any, expected: Any, place: str) -> Iterator[tuple[str, Any, Any, str | None]]:
    both = actual, expected
    if all(isinstance(each, Mapping) for each in both):
        if unmatched := actual.keys() ^ expected.keys():
            yield place, None, None, f"only one mapping has the keys {sorted(unmatched, key=str)}"
        for key in actual.keys() & expected.keys():
            yield from _pairs(actual[key], expected[key], f"{place}[{key!r}]")
    elif all(isinstance(each, Sequence) and not isinstance(each, str) for each in both):
        if len(actual) != len(expected):
            yield place, None, None, f"the length is {len(actual)}, expected {len(expected)}"
        for position, pair in enumerate(zip(*both, strict=False)):
            yield from _pairs(pair[0], pair[1], f"{place}[{position}]")
    elif actual is None or expected is None:
        if actual is not expected:
            yield place, None, None, f"only one is None: {actual!r} and {expected!r}"
    else:
        yield place, actual, expected, None


def _require_related(actual: Any, expected: Any, allow_subclasses: bool) -> None:
    if isinstance(actual, _NUMBERS) and isinstance(expected, _NUMBERS):
        return
    related = type(actual) is type(expected) or (
        allow_subclasses
        and (isinstance(actual, type(expected)) or isinstance(expected, type(actual)))
    )
    if not related or not isinstance(actual, Tensor | np.ndarray):
        names = f"{type(actual).__name__} with {type(expected).__name__}"
        raise TypeError(f"assert_close: cannot compare {names}")


def _device(value: Any) -> str:
    return value.device.type if isinstance(value, Tensor) else "cpu"


def _attribute_difference(actual: Any, expected: Any, wanted: dict[str, bool]) -> str | None:
    def attributes(value: Any) -> dict[str, Any]:
        data = value._data if isinstance(value, Tensor) else np.asarray(value)
        return {
            "shape": tuple(data.shape),
            "device": _device(value),
            "layout": "sparse" if is_sparse(value) else "strided",
            "dtype": data.dtype,
            "strides": tuple(n // data.dtype.itemsize for n in getattr(data, "strides", ())),
        }

    if isinstance(actual, _NUMBERS):
        wanted = {**wanted, "dtype": False}
    found, due = attributes(actual), attributes(expected)
    for name in found:
        if wanted.get(name, True) and found[name] != due[name]:
            return f"{name}: got {found[name]}, expected {due[name]}"
    return None


def _value_difference(
    actual: Any, expected: Any, tolerances: tuple[float, float] | None, equal_nan: bool
) -> str | None:
    defaults = [_TOLERANCES.get(each.dtype.name, (0, 0)) for each in (actual, expected)]
    rtol, atol = tolerances or map(max, *defaults)
    with np.errstate(all="ignore"):
        wide = np.result_type(actual, expected, np.float64)
        first, second = actual.astype(wide), expected.astype(wide)
        close = np.isclose(first, second, rtol, atol, equal_nan)
        if not rtol and not atol and actual.dtype.kind in "ui":
            close = actual == expected  # large integers do not survive the cast
        if close.all():
            return None
        distance = np.where(close, -1, np.abs(first - second))
    worst = tuple(map(int, np.unravel_index(np.argmax(distance), distance.shape)))
    return (
        f"{np.count_nonzero(~close)} of {close.size} elements are not close, with rtol={rtol} and "
        f"atol={atol}; the furthest, at {worst}, is {actual[worst]}, expected {expected[worst]}"
    )
