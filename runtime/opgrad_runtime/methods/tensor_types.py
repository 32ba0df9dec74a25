"""`Tensor(...)`, and the types such as `FloatTensor` that stand for a dtype."""

from __future__ import annotations

from typing import Any

import numpy as np

from opgrad_runtime.base.backends import Device
from opgrad_runtime.base.dtypes import DTYPES, NAMED, DType
from opgrad_runtime.base.roles import roles
from opgrad_runtime.base.state import default_float
from opgrad_runtime.tensor.creation import tensor
from opgrad_runtime.tensor.tensor import Size, Tensor

_PREFIXES = {
    "bool": "Bool",
    "uint8": "Byte",
    "uint16": "UInt16",
    "uint32": "UInt32",
    "uint64": "UInt64",
    "int8": "Char",
    "int16": "Short",
    "int32": "Int",
    "int64": "Long",
    "float16": "Half",
    "float32": "Float",
    "float64": "Double",
    "complex64": "ComplexFloat",
    "complex128": "ComplexDouble",
}
_BY_NAME = {f"{prefix}Tensor": NAMED[name] for name, prefix in _PREFIXES.items()}


def construct(args: tuple[Any, ...], dtype: DType | None, device: Device | str | None) -> Tensor:
    """Integers or a `Size` give a shape, a tensor is aliased, and other data is copied."""
    if len(args) == 1 and isinstance(source := args[0], Tensor):
        if dtype not in (None, source.dtype):
            raise TypeError(f"expected a tensor of {dtype}, got {source.dtype}; cast it with to()")
        return roles.alias(source)
    dtype = dtype or DTYPES[default_float()]
    if len(args) == 1 and isinstance(args[0], Size):
        shape = args[0]
    elif all(isinstance(arg, int | np.integer) for arg in args):
        shape = Size(args or (0,))
    elif len(args) == 1 and isinstance(args[0], list | tuple | range | np.ndarray):
        return tensor(args[0], dtype, device or "cpu")
    else:
        given = ", ".join(type(arg).__name__ for arg in args)
        raise TypeError(f"expected sizes or one sequence, got ({given}); see opgrad.tensor")
    return roles.full(tuple(shape), 0, dtype, Device(device or "cpu"))


class TensorType(type):
    """Makes dense CPU tensors of one dtype, and counts them as its instances."""

    dtype: DType

    def __call__(cls, *args: Any, size: Any = None, device: Device | str | None = None) -> Tensor:
        return construct(args if size is None else (*args, Size(size)), cls.dtype, device)

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, Tensor) and type_name(value) == f"opgrad.{cls.__name__}"


def tensor_type(name: str) -> TensorType:
    dtype = _BY_NAME[name]
    doc = f"Makes a CPU tensor of {dtype.name} from sizes or data. All such tensors are instances."
    return TensorType(name, (), {"dtype": dtype, "__module__": "opgrad", "__doc__": doc})


def type_name(source: Tensor) -> str:
    place = "sparse." if source.is_sparse else "" if source.is_cpu else f"{source.device.type}."
    return f"opgrad.{place}{_PREFIXES[source.dtype.name]}Tensor"


def cast(source: Tensor, target: Any) -> Tensor:
    if isinstance(target, DType):
        return source.to(target)
    if target is Tensor:
        return source.to("cpu", DTYPES[default_float()])
    if isinstance(target, TensorType):
        return source.to("cpu", target.dtype)
    *path, name = str(target).split(".")
    if name not in _BY_NAME or ("sparse" in path and not source.is_sparse):
        raise ValueError(f"type: cannot convert to {target!r}; pass a dtype")
    device = next((place for place in ("cuda", "meta") if place in path), "cpu")
    return source.to(device, _BY_NAME[name])
