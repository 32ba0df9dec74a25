"""A tensor's memory, as other libraries see it."""

from __future__ import annotations

import math
import weakref
from typing import Any

import numpy as np

from opgrad_runtime.base.backends import Spec
from opgrad_runtime.base.memory import address, owner
from opgrad_runtime.base.tracing import untraceable
from opgrad_runtime.tensor.captures import check_reached
from opgrad_runtime.tensor.escapes import has_derivatives
from opgrad_runtime.tensor.tensor import Tensor
from opgrad_runtime.tensor.unwrapping import backend, base_of, bottom, elements, layers

# The blocks of memory that went out through DLPack, by the address of the tensor that was sent.
_exported: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def dense_payload(tensor: Tensor) -> Any:
    if tensor.is_sparse:
        raise RuntimeError("a sparse tensor has no strided memory; call to_dense() first")
    return bottom(tensor)._data


def shared_payload(tensor: Tensor, receiver: str) -> Any:
    """The array that holds `tensor`, for code that knows nothing of derivatives."""
    check_reached((tensor,))
    if has_derivatives(tensor):
        raise BufferError(f"{receiver} would lose this tensor's derivatives; detach() first")
    if backend(tensor).xp is None or any(type(each._data) is Spec for each in layers(tensor)):
        raise BufferError(f"{receiver} needs a dense tensor with elements, outside vmap")
    untraceable(f"it shares memory through {receiver}")
    base_of(tensor)._aliased = True
    return bottom(tensor)._data


def to_capsule(tensor: Tensor, options: dict[str, Any]) -> Any:
    payload = shared_payload(tensor, "DLPack")
    if type(payload) is np.ndarray and payload.size:
        _exported[address(payload)] = owner(payload)
    return payload.__dlpack__(**options)


class _Received:
    """Memory from DLPack. Its `base` leads back to the tensor that sent it, if one did."""

    def __init__(self, array: np.ndarray[Any, Any]) -> None:
        start = address(array)
        self.array, self.base = array, _exported.get(start)
        self.__array_interface__ = {**array.__array_interface__, "data": (start, False)}


def as_writable(received: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """An array from DLPack, made writable. NumPy marks it read-only if the capsule does not say."""
    return np.asarray(_Received(received)) if received.size else received.copy()


def as_array(tensor: Tensor, dtype: Any, copy: bool | None) -> np.ndarray[Any, Any]:
    check_reached((tensor,))
    if has_derivatives(tensor):
        raise RuntimeError(
            "turning this tensor into a NumPy array would lose its derivatives; "
            "use opgrad's operators on it, or detach() first"
        )
    if copy and tensor.is_cpu:  # nothing is shared, so the tensor need not be marked as aliased
        return np.array(elements(tensor), dtype)
    return np.array(tensor.numpy(), dtype, copy=copy)


def strides(tensor: Tensor) -> tuple[int, ...]:
    payload = dense_payload(tensor)
    if type(payload) is Spec or not payload.size:
        lengths = [max(length, 1) for length in tensor.shape]
        return tuple(math.prod(lengths[dim + 1 :]) for dim in range(tensor.ndim))
    own = payload.strides[payload.ndim - tensor.ndim :]  # vmap's dimensions are in front
    return tuple(stride // payload.itemsize for stride in own)


def offset(tensor: Tensor) -> int:
    payload = dense_payload(tensor)
    start = address(payload)
    return start and (start - address(owner(payload))) // tensor.dtype.itemsize
