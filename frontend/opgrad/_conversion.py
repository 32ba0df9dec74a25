"""Tensors from the arrays of other libraries."""

from __future__ import annotations

from typing import Any

import numpy as np

from opgrad_runtime.arguments import from_numpy
from opgrad_runtime.backends import CUDA, Device
from opgrad_runtime.creation import tensor
from opgrad_runtime.dtypes import DType
from opgrad_runtime.tensor import Tensor, wrap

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
        is_array = isinstance(ext_tensor, np.ndarray)
        made = from_numpy(ext_tensor if is_array else np.from_dlpack(ext_tensor))
    made._aliased = True
    return made


def asarray(
    obj: Any,
    *,
    dtype: DType | None = None,
    device: Device | str | None = None,
    copy: bool | None = None,
    requires_grad: bool | None = None,
) -> Tensor:
    """`obj` as a tensor, with its history, and its memory unless a copy is needed or asked for."""
    if isinstance(obj, Tensor) or hasattr(obj, "__dlpack__"):
        source = obj if isinstance(obj, Tensor) else from_dlpack(obj)
        made = source.to(device, dtype, copy=bool(copy))
    else:
        source, made = None, tensor(obj, dtype, device)
    if copy is False and made is not source:
        raise ValueError("asarray: this conversion needs a copy, but copy is False")
    if requires_grad is None or requires_grad == made.requires_grad:
        return made
    return made.detach().requires_grad_(requires_grad)
