"""NumPy's arguments as tensors, and tensors as NumPy's arguments."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import opgrad
from opgrad_runtime.tensor import promotion
from opgrad_runtime.tensor.arguments import any_recorded, from_operand, widened_for
from opgrad_runtime.tensor.captures import check_reached, items_in
from opgrad_runtime.tensor.escapes import has_derivatives
from opgrad_runtime.tensor.tensor import Tensor


def as_tensor(value: Any, may_be_saved: bool = True) -> Tensor:
    """Anything that NumPy takes for an array. Tensors inside lists keep their derivatives."""
    if isinstance(value, Tensor):
        return value
    if isinstance(value, list | tuple) and _holds_tensors(value):
        return opgrad.stack(promoted(*value))
    return from_operand(np.asanyarray(value), may_be_saved)


def _holds_tensors(value: Any) -> bool:
    nested = isinstance(value, list | tuple)
    return any(map(_holds_tensors, value)) if nested else isinstance(value, Tensor)


def as_operands(values: Sequence[Any]) -> list[Any]:
    """Tensors, and Python numbers, which widen the tensors that they meet only to fit."""
    may_be_saved = any_recorded([*items_in(values)])
    operands = [_as_operand(value, may_be_saved) for value in values]
    if any(isinstance(value, np.ndarray | np.generic) and not value.ndim for value in values):
        dtype = promotion.result_type(operands)
        if (wider := widened_for(dtype, values)) is not dtype:
            return [promotion.cast(operand, wider) for operand in operands]
    return operands


def _as_operand(value: Any, may_be_saved: bool) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    return value if isinstance(value, int | float | complex) else as_tensor(value, may_be_saved)


def promoted(*values: Any) -> list[Tensor]:
    """Tensors of one dtype."""
    operands = as_operands(values)
    dtype = promotion.result_type(operands)
    for value in operands:
        if dtype.kind in "ui" and not promotion.holds(dtype, value):
            raise OverflowError(f"{value} does not fit {dtype}")
    return [promotion.cast(value, dtype) for value in operands]


def on_arrays(
    name: str, function: Callable[..., Any], args: Any, options: Any, *, constant: bool = False
) -> Any:
    """Leave a call to NumPy, if that loses nothing. A `constant` result has no derivative."""

    def bare(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(bare, value))
        if not isinstance(value, Tensor):
            return value
        if not constant:
            check_reached((value,))
        if has_derivatives(value) and not constant:
            raise TypeError(
                f"{name} has no differentiable counterpart for these arguments, and would lose "
                "the tensor's derivatives; use opgrad's operators, or detach() first"
            )
        array = value.detach().numpy()
        array.flags.writeable = False  # backward could not notice a write by NumPy
        return array

    return function(*map(bare, args), **{key: bare(value) for key, value in options.items()})
