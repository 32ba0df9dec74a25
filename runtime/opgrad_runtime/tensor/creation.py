"""Tensors from Python and NumPy data."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from opgrad_runtime.base.backends import CUDA, Device
from opgrad_runtime.base.dtypes import DTYPES, ArrayDType, DType, promote_tiers, with_own_dtype
from opgrad_runtime.base.roles import roles
from opgrad_runtime.base.state import default_float, quiet, state
from opgrad_runtime.base.tracing import StandIn
from opgrad_runtime.tensor.arguments import NUMBERS, as_dtype, from_numpy
from opgrad_runtime.tensor.captures import check_reached
from opgrad_runtime.tensor.escapes import check_copy, has_derivatives
from opgrad_runtime.tensor.promotion import number_type
from opgrad_runtime.tensor.tensor import Tensor, wrap
from opgrad_runtime.tensor.unwrapping import current, elements


def tensor(
    data: Any,
    dtype: DType | type | None = None,
    device: Device | str | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A copy of `data`: numbers, nested sequences, an array, a SciPy sparse matrix or a tensor.

    It is a new leaf, unless it is made from a sequence whose tensors have derivatives to keep.
    """
    dtype, device = _checked(dtype), state.default_device if device is None else device
    if isinstance(data, Tensor):
        if has_derivatives(data) and (dtype is None or dtype.dtype.kind in "fc"):
            check_copy(data)
        made = _without_array_class(data).detach().to(device, dtype, copy=True)
    elif _is_array_input(data, dtype):
        made = from_numpy(data).to(device, dtype, copy=True)
    elif hasattr(data, "__cuda_array_interface__"):
        made = _from_gpu(data).to(device, dtype, copy=True)
    elif _is_scipy_sparse(data):
        entries = data.tocoo()
        indices, values = tensor(np.stack(entries.coords), int), tensor(entries.data, dtype)
        made = roles.sparse(indices, values, entries.shape, False).coalesce().to(device)
    else:
        found: set[ArrayDType] = set()
        carriers: list[Any] = []
        plain = _plain(data, found, carriers)
        target = dtype.dtype if dtype else promote_tiers([found or [default_float()]])
        if target.kind != "c" and any(each.kind == "c" for each in found):
            raise TypeError(f"tensor: complex numbers do not fit {target}")
        try:
            array = quiet().run(np.array, plain, target)
        except OverflowError as error:
            raise RuntimeError(f"tensor: {error}") from None
        except ValueError as error:
            raise ValueError(f"tensor: the data is ragged, or does not fit {target}") from error
        made = wrap(with_own_dtype(array))
        if state.tracer is not None:
            state.tracer.made(made, shares_memory=False)
        if carriers:
            if requires_grad and any(
                isinstance(x, Tensor) and has_derivatives(x) for x in carriers
            ):
                raise RuntimeError(
                    "tensor: a new leaf would lose the derivatives of the tensors in the sequence; "
                    "leave requires_grad out to keep them, or detach() the tensors"
                )
            made = _with_carriers(made, data)
        made = made if device is None else made.to(device)
    return made.requires_grad_() if requires_grad else made


def as_tensor(
    data: Any, dtype: DType | type | None = None, device: Device | str | None = None
) -> Tensor:
    """`data` as a tensor, keeping its memory and its history where it can."""
    dtype, device = _checked(dtype), state.default_device if device is None else device
    if isinstance(data, np.ndarray) and data.dtype.isnative:
        data = from_numpy(data)
    elif not isinstance(data, Tensor) and hasattr(data, "__cuda_array_interface__"):
        data = _from_gpu(data)
    if not isinstance(data, Tensor):
        return tensor(data, dtype, device)
    return _without_array_class(data).to(device, dtype)


def _without_array_class(data: Tensor) -> Tensor:
    """A plain view of an array of `opgrad.numpy`. Any other tensor stays as it is."""
    as_leaf = None if type(data) is Tensor else getattr(type(data), "_as_leaf", None)
    return data if as_leaf is None else as_leaf(data)


def _is_array_input(data: Any, dtype: DType | None) -> bool:
    """Whether `data` stands in for an array, which operators convert as NumPy would."""
    if not (isinstance(data, StandIn) and isinstance(data, np.ndarray) and data.dtype in DTYPES):
        return False
    return dtype is None or np.can_cast(data.dtype, dtype.dtype, "same_kind")


def _is_scipy_sparse(data: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")  # slow to import, and loaded if `data` is its
    return sparse is not None and sparse.issparse(data)


def _from_gpu(data: Any) -> Tensor:
    """A tensor on the same memory as a GPU array, such as CuPy's."""
    array = CUDA.load().asarray(data)
    if array.dtype not in DTYPES:
        raise TypeError(f"tensor: cannot make a tensor from {type(data).__name__} of {array.dtype}")
    made = wrap(array.view(DTYPES[array.dtype].dtype))
    if state.tracer is not None:
        state.tracer.made(made, shares_memory=True)
    return made


def _checked(dtype: DType | type | None) -> DType | None:
    try:
        return None if dtype is None else as_dtype(dtype)
    except (TypeError, KeyError):
        raise TypeError(f"tensor: expected a dtype such as opgrad.float32, got {dtype!r}") from None


def _is_sequence(data: Any) -> bool:
    return isinstance(data, Sequence) and not isinstance(data, str | bytes)


def _is_carrier(data: Tensor) -> bool:
    """Whether reading only its elements would lose something: derivatives, or a level."""
    return has_derivatives(data) or current(data)._tag.level is not None


def _with_carriers(made: Tensor, data: Any) -> Tensor:
    """`made`, with the carriers in `data` in place of the zeros that stood for them."""
    if _is_sequence(data) and made.numel():
        return roles.stack([*map(_with_carriers, made, data)])
    if isinstance(data, Tensor) and _is_carrier(data):
        return roles.reshape(data, ()).to(made.device, made.dtype)
    if isinstance(data, StandIn) and isinstance(data, NUMBERS):
        return roles.clone(data._as_tensor(made._data.dtype))
    return made


def _plain(data: Any, found: set[ArrayDType], carriers: list[Any]) -> Any:
    """`data` without tensors. Its dtypes go into `found`, and its carriers into `carriers`."""
    if isinstance(data, StandIn) and isinstance(data, NUMBERS):
        carriers.append(data)
        return _plain(data.__class__(0), found, carriers)
    if _is_sequence(data):
        if len(set(map(type, data))) == 1 and issubclass(type(data[0]), NUMBERS):
            _plain(data[0], found, carriers)
            return data
        return [_plain(item, found, carriers) for item in data]
    if isinstance(data, Tensor):
        if data.numel() != 1:
            raise ValueError("tensor: a tensor in a sequence must be one number; see opgrad.stack")
        check_reached((data,))
        if _is_carrier(data):
            carriers.append(data)
            data = np.zeros((), data._data.dtype)
        else:
            data = elements(data).reshape(())
    elif isinstance(data, NUMBERS) and not isinstance(data, np.generic):
        found.add(number_type(data))
        return data
    array = np.asarray(data)
    native = array.dtype.newbyteorder("=")
    if native not in DTYPES or isinstance(data, np.ma.MaskedArray):
        raise TypeError(f"tensor: cannot make a tensor from {type(data).__name__} of {array.dtype}")
    found.add(DTYPES[native].dtype)
    return array
