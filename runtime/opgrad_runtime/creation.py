"""Tensors from Python and NumPy data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from opgrad_runtime.arguments import NUMBERS, as_dtype, from_numpy
from opgrad_runtime.backends import Device
from opgrad_runtime.dtypes import DTYPES, ArrayDType, DType, promote_tiers
from opgrad_runtime.layering import elements
from opgrad_runtime.promotion import number_type
from opgrad_runtime.state import default_float, quiet, state
from opgrad_runtime.tensor import Tensor, wrap


def tensor(
    data: Any,
    dtype: DType | type | None = None,
    device: Device | str | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A new leaf holding a copy of `data`: numbers, nested sequences, an array or a tensor."""
    dtype = _checked(dtype)
    if isinstance(data, Tensor):
        made = data.detach().to(device, dtype, copy=True)
    else:
        found: set[ArrayDType] = set()
        plain = _plain(data, found)
        target = dtype.dtype if dtype else promote_tiers([found or [default_float()]])
        if target.kind != "c" and any(each.kind == "c" for each in found):
            raise TypeError(f"tensor: complex numbers do not fit {target}")
        try:
            array = quiet().run(np.array, plain, target)
        except OverflowError as error:
            raise RuntimeError(f"tensor: {error}") from None
        except ValueError as error:
            raise ValueError(f"tensor: the data is ragged, or does not fit {target}") from error
        made = wrap(array)
        if state.tracer is not None:
            state.tracer.made(made, shares_memory=False)
        made = made if device is None else made.to(device)
    return made.requires_grad_() if requires_grad else made


def as_tensor(
    data: Any, dtype: DType | type | None = None, device: Device | str | None = None
) -> Tensor:
    """`data` as a tensor, keeping its memory and its history where it can."""
    dtype = _checked(dtype)
    if isinstance(data, np.ndarray):
        data = from_numpy(data)
    return data.to(device, dtype) if isinstance(data, Tensor) else tensor(data, dtype, device)


def _checked(dtype: DType | type | None) -> DType | None:
    try:
        return None if dtype is None else as_dtype(dtype)
    except (TypeError, KeyError):
        raise TypeError(f"tensor: expected a dtype such as opgrad.float32, got {dtype!r}") from None


def _plain(data: Any, found: set[ArrayDType]) -> Any:
    """`data` without tensors, adding the dtypes of its elements to `found`."""
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        if len(set(map(type, data))) == 1 and isinstance(data[0], NUMBERS):
            _plain(data[0], found)
            return data
        return [_plain(item, found) for item in data]
    if isinstance(data, Tensor):
        if data.numel() != 1:
            raise ValueError("tensor: a tensor in a sequence must be one number; see opgrad.stack")
        data = elements(data).reshape(())
    elif isinstance(data, NUMBERS) and not isinstance(data, np.generic):
        found.add(number_type(data))
        return data
    array = np.asarray(data)
    native = array.dtype.newbyteorder("=")
    if native not in DTYPES or isinstance(data, np.ma.MaskedArray):
        raise TypeError(f"tensor: cannot make a tensor from {type(data).__name__} of {array.dtype}")
    found.add(native)
    return array
