"""Questions about dtypes, and the default one."""

from __future__ import annotations

import builtins
from typing import Any, TypeGuard

import numpy as np

from opgrad_runtime.base import dtypes
from opgrad_runtime.base.dtypes import DTYPES, ArrayDType, DType
from opgrad_runtime.base.state import settings
from opgrad_runtime.tensor import promotion
from opgrad_runtime.tensor.arguments import NUMBERS, as_dtype
from opgrad_runtime.tensor.tensor import Tensor


def _checked(dtype: DType) -> ArrayDType:
    if not isinstance(dtype, DType):
        raise TypeError(f"expected a dtype such as opgrad.float32, got {dtype!r}")
    return dtype.dtype


def _named(dtype: Any) -> Any:
    """The dtype that Python's `float`, `int`, `complex` or `bool` stands for."""
    return as_dtype(dtype) if any(dtype is each for each in (float, int, complex, bool)) else dtype


def get_default_dtype() -> DType:
    """The dtype that Python floats and the factories give."""
    return DTYPES[settings.default_float]


def set_default_dtype(d: DType, /) -> None:
    """Set the dtype that Python floats and the factories give, in every thread."""
    if _checked(d).kind != "f":
        raise TypeError(f"the default dtype must be a floating one, not {d}")
    settings.default_float = d.dtype


def promote_types(type1: DType, type2: DType) -> DType:
    """The smallest dtype that an operator on both would compute in."""
    return DTYPES[dtypes.promote_types(_checked(type1), _checked(type2))]


def can_cast(from_: DType, to: DType) -> bool:
    """Whether a result of one dtype may be written into a tensor of the other."""
    return dtypes.can_cast(_checked(from_), _checked(to))


def result_type(tensor: Tensor | complex, other: Tensor | complex) -> DType:
    """The dtype of arithmetic on two tensors or numbers."""
    for value in (tensor, other):
        if not isinstance(value, (Tensor, *NUMBERS)):
            raise TypeError(f"result_type: expected a tensor or a number, got {value!r}")
    return DTYPES[promotion.result_type((tensor, other))]


def is_tensor(obj: Any, /) -> TypeGuard[Tensor]:
    """Whether `obj` is a tensor."""
    return isinstance(obj, Tensor)


def is_floating_point(input: Tensor) -> bool:
    """Whether the elements are real floating-point numbers."""
    return input.is_floating_point()


def is_complex(input: Tensor) -> bool:
    """Whether the elements are complex."""
    return input.is_complex()


class _Limits:
    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value}" for name, value in vars(self).items())
        return f"{type(self).__name__}({fields})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Limits) and vars(self) == vars(other)


class finfo(_Limits):
    """The limits of a floating dtype, or of a complex one's parts, as Python numbers."""

    def __init__(self, type: DType | builtins.type | None = None) -> None:
        dtype = settings.default_float if type is None else _checked(_named(type))
        if dtype.kind not in "fc":
            raise TypeError(f"finfo needs a floating dtype, not {type}; see iinfo")
        limits = np.finfo(dtype)
        self.bits, self.eps = limits.bits, float(limits.eps)
        self.min, self.max = float(limits.min), float(limits.max)
        self.tiny = self.smallest_normal = float(limits.tiny)
        self.resolution, self.dtype = 10.0**-limits.precision, limits.dtype.name


class iinfo(_Limits):
    """The limits of an integer dtype, as Python numbers."""

    def __init__(self, type: DType | builtins.type) -> None:
        type = _named(type)
        if _checked(type).kind not in "ui":
            raise TypeError(f"iinfo needs an integer dtype, not {type}; see finfo")
        limits = np.iinfo(type.dtype)
        self.bits, self.min, self.max, self.dtype = limits.bits, limits.min, limits.max, type.name
