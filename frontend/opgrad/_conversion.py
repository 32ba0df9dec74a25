"""Tensors from the arrays of other libraries."""

from __future__ import annotations

from typing import Any

import numpy as np

from opgrad_runtime.base.backends import CUDA, Device
from opgrad_runtime.base.dtypes import DType
from opgrad_runtime.methods.interop import as_writable
from opgrad_runtime.tensor.arguments import from_numpy
from opgrad_runtime.tensor.creation import tensor
from opgrad_runtime.tensor.tensor import Tensor, wrap

_DLPACK_CPU, _DLPACK_CUDA = 1, 2


class _Capsule:
    """A bare capsule, which does not say its device, as NumPy wants to receive one."""

    def __init__(self, capsule: Any) -> None:
        self.capsule = capsule

    def __dlpack__(self, **_: Any) -> Any:
        return self.capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU, 0


def from_dlpack(ext_tensor: Any) -> Tensor:
    """A tensor on the memory of any array that has `__dlpack__`, or of a CPU capsule."""
    if type(ext_tensor).__name__ == "PyCapsule":
        ext_tensor = _Capsule(ext_tensor)
    if not hasattr(ext_tensor, "__dlpack__"):
        raise TypeError(f"from_dlpack: {type(ext_tensor).__name__} does not support DLPack")
    if isinstance(ext_tensor, Tensor):  # an alias, so that writes to either are seen by backward
        ext_tensor.__dlpack__(max_version=(1, 0))
        return ext_tensor.detach()
    if ext_tensor.__dlpack_device__()[0] == _DLPACK_CUDA:
        made = wrap(CUDA.load().from_dlpack(ext_tensor))
    else:
        made = from_numpy(_host_array(ext_tensor))
    made._aliased = True
    return made


def _host_array(source: Any) -> np.ndarray[Any, Any]:
    if isinstance(source, np.ndarray):
        return source
    try:
        capsule = source.__dlpack__()
    except BufferError:  # read-only memory fits only the newer kind of capsule, which has a flag
        return np.from_dlpack(source)
    return as_writable(np.from_dlpack(_Capsule(capsule)))


def asarray(
    obj: Any,
    *,
    dtype: DType | None = None,
    device: Device | str | None = None,
    copy: bool | None = None,
    requires_grad: bool | None = None,
) -> Tensor:
    """`obj` as a tensor, with its history, and its memory unless a copy is needed or asked for."""
    is_swapped = isinstance(obj, np.ndarray) and not obj.dtype.isnative
    if hasattr(obj, "__dlpack__") and not is_swapped:
        source = obj if isinstance(obj, Tensor) else from_dlpack(obj)
        made = source.to(device, dtype, copy=bool(copy))
    else:
        source, made = None, tensor(obj, dtype, device)
    if copy is False and made is not source:
        raise ValueError("asarray: this conversion needs a copy, but copy is False")
    if requires_grad is None or requires_grad == made.requires_grad:
        return made
    return made.detach().requires_grad_(requires_grad)
