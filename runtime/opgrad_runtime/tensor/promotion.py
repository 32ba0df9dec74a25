"""The `dtype` rule of a declaration: which type an operator computes in, and the casts to it."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from opgrad_runtime.base import dtypes
from opgrad_runtime.base.dtypes import DTYPES, ArrayDType, DType
from opgrad_runtime.base.roles import roles
from opgrad_runtime.base.state import default_float, quiet, state
from opgrad_runtime.base.tracing import StandIn, settled
from opgrad_runtime.tensor.arguments import NUMBERS, from_numpy
from opgrad_runtime.tensor.tensor import Tensor, wrap

# Each rule, with the kinds of dtype that it computes in.
RULES = {
    "promote": "buifc",
    "float": "fc",
    "accumulate": "uifc",
    "integral": "bui",
    "same": "buifc",
    "inexact": "fc",
    "keep": "buifc",
}
_BOOLS, _INTEGERS, _COMPLEX = (bool, np.bool_), (int, np.integer), (complex, np.complexfloating)


@functools.cache
def accepted(rule: str, complex_too: bool, refused: tuple[str, ...]) -> frozenset[ArrayDType]:
    """The dtypes that need no cast under `rule`."""
    return frozenset(
        dtype
        for dtype in DTYPES
        if dtype.kind in RULES[rule]
        and (complex_too or dtype.kind != "c")
        and dtype.name not in refused
        and (rule != "accumulate" or dtype.kind in "fc" or dtype == dtypes.INT64)
    )


def number_type(value: Any) -> ArrayDType:
    if isinstance(value, _BOOLS):
        return dtypes.BOOL
    if isinstance(value, _INTEGERS):
        return dtypes.INT64
    is_complex = isinstance(value, _COMPLEX)
    return dtypes.complex_of(default_float()) if is_complex else default_float()


def result_type(values: Sequence[Any]) -> ArrayDType:
    """Tensors with dimensions outrank 0-d tensors, which outrank Python numbers."""
    tiers: tuple[list[ArrayDType], ...] = ([], [], [])
    for value in values:
        if isinstance(value, Tensor):
            tiers[not value._data.ndim].append(value._data.dtype)
        else:
            tiers[2].append(number_type(value))
    return dtypes.promote_tiers(tiers)


def constant(value: Any, dtype: ArrayDType) -> Tensor:
    """A number as a read-only 0-d tensor, so that kernels and formulas see only tensors."""
    if state.tracer is not None:
        value = settled(value)
    if not value and type(value) is not int:
        return cached_constant.__wrapped__(value, dtype)  # a cache would confuse 0.0 with -0.0
    return cached_constant(value, dtype)


@functools.lru_cache(maxsize=4096)
def cached_constant(value: Any, dtype: ArrayDType) -> Tensor:
    if isinstance(value, complex) and dtype.kind != "c":
        raise RuntimeError(f"the complex number {value} does not fit {dtype}")
    if dtype.kind in "fc":
        array = quiet().run(np.array, value, dtype)
    else:
        check_fit(dtype, value)
        array = np.array(int(value) if dtype.kind != "b" else bool(value), dtype)
    array.flags.writeable = False
    tensor = wrap(array)
    tensor._number = array.item()
    return tensor


def check_fit(dtype: ArrayDType, *numbers: Any) -> None:
    """Raise for a number that would wrap round in `dtype`."""
    for number in numbers:
        if dtype.kind in "ui" and not holds(dtype, number):
            raise RuntimeError(f"{number} does not fit {dtype}")


def wrapped(value: Any, dtype: ArrayDType) -> Any:
    """An integer of at most 64 bits, reduced to the range of an integer `dtype`."""
    if dtype.kind in "ui" and isinstance(value, int | np.integer) and -(2**63) <= value < 2**64:
        return np.array(value).astype(dtype).item()
    return value


def stored(value: Any, dtype: ArrayDType) -> Any:
    """Like `cast`, for a value to fill with. -1 sets all bits of an unsigned element."""
    if dtype.kind == "u" and isinstance(value, NUMBERS) and value == -1:
        value = np.iinfo(dtype).max
    return checked(value, dtype)


def checked(value: Any, dtype: ArrayDType) -> Any:
    """Like `cast`, but a 0-d integer tensor has no say in `dtype`, so it must fit as numbers do."""
    if dtype.kind in "ui" and isinstance(value, Tensor) and not value._data.ndim:
        own = value._data.dtype
        if own.kind in "ui" and not np.can_cast(own, dtype):
            return roles.narrow(value, DTYPES[dtype])
    return cast(value, dtype)


def number_in(tensor: Tensor) -> Any:
    """The Python number that promotion turned into `tensor`, or None if it was a tensor."""
    return tensor._number


def cast(value: Any, dtype: ArrayDType) -> Any:
    """A tensor, number, array, list of tensors or None, with the given dtype."""
    if isinstance(value, Tensor):
        return value if value._data.dtype == dtype else roles.cast(value, DTYPES[dtype])
    if isinstance(value, NUMBERS):
        return value._as_tensor(dtype) if isinstance(value, StandIn) else constant(value, dtype)
    if isinstance(value, list):
        return [cast(item, dtype) for item in value]
    return None if value is None else cast(from_numpy(value), dtype)


def operand(value: Any, dtype: ArrayDType, wraps: bool) -> Any:
    """Like `cast`, but a number that float16 cannot hold is float32, so that only results round."""
    if dtype.kind in "ui":
        return cast(wrapped(value, dtype), dtype) if wraps else checked(value, dtype)
    if dtype == dtypes.FLOAT16 and not holds(dtype, value):
        memory = _NumberBytes(constant(value, dtypes.FLOAT32)._data.tobytes())
        return saved_number(np.ndarray((), dtypes.FLOAT32, memory))
    return cast(value, dtype)


class _NumberBytes(bytes):
    """The memory of such a float32 number. A node saves only the array, whose `base` this is."""

    __slots__ = ()


def saved_number(payload: Any) -> Tensor | None:
    """The tensor that `operand` made of a number, given its array; None for any other value."""
    base: object = payload.base if type(payload) is np.ndarray else None
    if type(base) is not _NumberBytes:
        return None
    tensor = wrap(payload)
    tensor._number = payload.item()
    return tensor


def numbers_beside_halves(values: list[Any]) -> list[Any]:
    """Turn the float32 tensors that `operand` made back into numbers, beside float16 tensors.

    Composites, formulas and levels pass them on, and they would otherwise widen the result.
    """
    tensors = [each for each in values if isinstance(each, Tensor)]
    if not any(each._data.dtype == dtypes.FLOAT16 for each in tensors):
        return values
    return [
        each._number
        if isinstance(each, Tensor) and not holds(dtypes.FLOAT16, each._number)
        else each
        for each in values
    ]


def common_dtype(rule: str, values: Sequence[Any], requested: DType | None) -> ArrayDType:
    """The dtype that `values`, which are tensors and numbers, are computed in."""
    if requested is not None:
        return requested.dtype
    if not values:
        return default_float()
    if rule in ("same", "inexact"):
        found = {value._data.dtype for value in values if isinstance(value, Tensor)}
        if len(found) > 1:
            names = " and ".join(sorted(dtype.name for dtype in found))
            raise RuntimeError(f"the tensors must have one dtype, got {names}")
    dtype = result_type(values)
    if dtype.kind in "bui" and rule in ("float", "accumulate"):
        return default_float() if rule == "float" else dtypes.INT64
    return dtype


@functools.cache
def _limits(dtype: ArrayDType) -> tuple[int, int]:
    return np.iinfo(dtype).min, np.iinfo(dtype).max


def holds(dtype: ArrayDType, value: Any) -> bool:
    """Whether a Python number survives a cast to `dtype`, up to rounding."""
    if dtype.kind in "ui" and isinstance(value, int | float | np.integer | np.floating):
        low, high = _limits(dtype)
        return bool(-math.inf < value < math.inf) and low <= int(value) <= high
    if dtype == dtypes.FLOAT16 and type(value) in (int, float) and math.isfinite(value):
        return not value or 6.2e-5 <= abs(value) <= 65504
    return True


def comparing_dtype(dtype: ArrayDType, values: Sequence[Any]) -> ArrayDType:
    """`dtype`, or a wider one in which numbers and 0-d integers keep their values."""
    for value in values:
        if isinstance(value, Tensor):
            if dtype.kind in "ui":
                dtype = dtypes.promote_types(dtype, value._data.dtype)
        elif not holds(dtype, value):
            dtype = dtypes.INT64 if dtype.kind in "ui" else dtypes.FLOAT32
    return dtype


def dtype_to_compare(*values: Any) -> DType:
    return DTYPES[comparing_dtype(result_type(values), values)]


def dtype_of_numbers(numbers: Sequence[Any]) -> DType:
    return DTYPES[result_type(numbers)]


def element(value: Any, dtype: DType | None) -> Any:
    """A number as a 0-d array of `dtype`, or of the default float."""
    target = default_float() if dtype is None else dtype.dtype
    return (stored if target.kind == "u" else constant)(value, target)._data


class _Literals(dict[tuple[ArrayDType, float], Any]):
    """The literals of formulas, as real 0-d arrays of each precision."""

    def __missing__(self, key: tuple[ArrayDType, float]) -> Any:
        self[key] = constant(key[1], dtypes.real_of(key[0]))._data
        return self[key]


LITERALS = _Literals()
