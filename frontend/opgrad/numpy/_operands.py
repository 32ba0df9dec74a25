"""NumPy's arguments as tensors, and NumPy's rules for their dtypes and axes."""

from __future__ import annotations

import math
import operator
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

import opgrad
from opgrad_runtime.base.dtypes import DTYPES, ArrayDType, DType
from opgrad_runtime.base.state import state
from opgrad_runtime.base.tracing import StandIn
from opgrad_runtime.tensor import promotion
from opgrad_runtime.tensor.arguments import any_recorded, from_operand, widened_for
from opgrad_runtime.tensor.captures import items_in
from opgrad_runtime.tensor.tensor import Tensor
from opgrad_runtime.tensor.unwrapping import bottom

NUMBERS = (bool, int, float, complex)  # these exact types have no say in a precision


class UnsupportedError(Exception):
    """No operators serve the call. The message names the argument that is the reason."""


class _Rules(threading.local):
    # NumPy's own functions keep opgrad's promotion for plain tensors.
    of_opgrad = False


rules = _Rules()


def require(name: str, value: Any, *served: Any) -> None:
    if not any(value is each or (type(value) is type(each) and value == each) for each in served):
        raise UnsupportedError(f"{name}={value!r}")


def is_readable(a: Tensor) -> bool:
    """Whether Python can branch on the elements, which `vmap` and `compile` do not allow."""
    return state.tracer is None and not a.is_meta and bottom(a).ndim == a.ndim


def refuse(is_wrong: Tensor, message: str, error: type[Exception] = ValueError) -> None:
    """Check values as NumPy does, where they can be read."""
    if is_readable(is_wrong) and is_wrong:
        raise error(message)


def as_dtype(dtype: Any) -> DType:
    found = np.dtype(dtype)
    if found not in DTYPES:
        raise UnsupportedError(f"the dtype {found}")
    return DTYPES[found]


def cast(a: Tensor, dtype: Any) -> Tensor:
    if dtype is None or (wanted := as_dtype(dtype)) is a.dtype:
        return a
    return (a.real if a.is_complex() and wanted.dtype.kind in "uif" else a).to(wanted)


def kind(a: Tensor) -> str:
    return a.dtype.dtype.kind


def inexact(a: Tensor) -> Tensor:
    return a if kind(a) in "fc" else a.double()


def holds_tensors(value: Any) -> bool:
    nested = isinstance(value, list | tuple)
    return any(map(holds_tensors, value)) if nested else isinstance(value, Tensor)


def as_tensor(value: Any, dtype: Any = None, *, may_be_saved: bool = True) -> Tensor:
    """Anything that NumPy takes for an array. Tensors inside lists keep their derivatives."""
    if isinstance(value, Tensor):
        return cast(value, dtype)
    if holds_tensors(value):
        items = promoted(*value) if rules.of_opgrad else [as_tensor(v, dtype) for v in value]
        if len({item.shape for item in items}) > 1:
            raise ValueError(f"the sequence is ragged: {[tuple(item.shape) for item in items]}")
        return opgrad.stack(promoted(*items))
    if isinstance(value, StandIn):
        if isinstance(value, np.ndarray):
            return cast(from_operand(value, may_be_saved), dtype)
        return opgrad.tensor(value, as_dtype(value.__class__ if dtype is None else dtype))
    array = np.asanyarray(value, dtype)
    if isinstance(array, np.ma.MaskedArray):
        raise TypeError("a masked array cannot stand for a tensor")
    as_dtype(array.dtype.newbyteorder("="))
    is_own = type(value) in (*NUMBERS, list, tuple, range) or isinstance(value, np.generic)
    return opgrad.tensor(array) if is_own else from_operand(array, may_be_saved)


def as_operands(values: Sequence[Any]) -> list[Any]:
    """Tensors, and Python numbers."""
    if all(type(value) is Tensor or type(value) in NUMBERS for value in values):
        return list(values)
    may_be_saved = any_recorded([*items_in(values)])
    operands = [_as_operand(value, may_be_saved) for value in values]
    if rules.of_opgrad and any(_is_numpy_number(value) for value in values):
        dtype = promotion.result_type(operands)
        if (wider := widened_for(dtype, values)) is not dtype:
            return [promotion.cast(operand, wider) for operand in operands]
    return operands


def _is_numpy_number(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and not value.ndim


def _as_operand(value: Any, may_be_saved: bool) -> Any:
    if isinstance(value, np.generic) and rules.of_opgrad:
        return value.item()
    return value if value.__class__ in NUMBERS else as_tensor(value, may_be_saved=may_be_saved)


def typed(operand: Any, dtype: ArrayDType) -> Tensor:
    """A tensor or a Python number, as a tensor of `dtype`."""
    if isinstance(operand, Tensor):
        return cast(operand, dtype)
    if dtype.kind in "ui" and not promotion.holds(dtype, operand):
        raise OverflowError(f"{operand} does not fit {dtype}")
    return promotion.cast(operand, as_dtype(dtype).dtype)  # type: ignore[no-any-return]


def promoted(*values: Any) -> list[Tensor]:
    """Tensors of one dtype."""
    if not values:
        raise ValueError("there must be at least one array")
    operands = as_operands(values)
    if rules.of_opgrad:
        dtype = promotion.result_type(operands)
    else:
        dtype = np.result_type(*(x.dtype.dtype if isinstance(x, Tensor) else x for x in operands))
    return [typed(operand, dtype) for operand in operands]


def promoted_arrays(*values: Any) -> list[Tensor]:
    """As `promoted`, for the functions that make arrays of Python numbers first."""
    return promoted(*(values if rules.of_opgrad else map(as_tensor, values)))


def concrete(value: Any) -> Any:
    """An argument that decides a shape, with NumPy's arrays in place of tensors of integers."""
    if isinstance(value, list | tuple):
        return type(value)(map(concrete, value))
    if not isinstance(value, Tensor):
        return value
    if kind(value) not in "bui":
        raise TypeError(f"expected integers, got a tensor of {value.dtype.name}")
    return np.array(value.tolist(), value.dtype.dtype).reshape(value.shape)[()]


def ints(values: Any) -> tuple[int, ...]:
    values = concrete(values)
    return tuple(map(operator.index, values if np.iterable(values) else (values,)))


def axis_of(a: Tensor, axis: Any) -> int:
    return normalize_axis_index(axis, a.ndim)


def axes_of(a: Tensor, axis: Any) -> tuple[int, ...]:
    return tuple(range(a.ndim)) if axis is None else normalize_axis_tuple(axis, a.ndim)


def along(a: Tensor, axis: Any) -> tuple[Tensor, int]:
    """The tensor and its axis, where None means the flattened tensor."""
    return (a.reshape(a.numel()), 0) if axis is None else (a, axis_of(a, axis))


def sliced(a: Tensor, axis: int, key: Any) -> Tensor:
    return a[(*[slice(None)] * axis, key)]


Dims = tuple[int, ...]


def over(
    function: Callable[[Tensor, Dims], Tensor], a: Tensor, axis: Any, keepdims: bool
) -> Tensor:
    """`function` over the axes, of which there may be none. For operators, none means all."""
    axes = () if not a.ndim and axis in (0, -1) else axes_of(a, axis)
    result = function(a, axes) if axes else function(a[..., None], (a.ndim,))
    if not keepdims:
        return result
    return result.reshape([1 if dim in axes else length for dim, length in enumerate(a.shape)])


def merged(a: Tensor, dims: Dims) -> Tensor:
    """The tensor with `dims` as one last dimension."""
    kept = [dim for dim in range(a.ndim) if dim not in dims]
    count = math.prod(a.shape[dim] for dim in dims)
    return a.permute((*kept, *dims)).reshape(*(a.shape[dim] for dim in kept), count)
