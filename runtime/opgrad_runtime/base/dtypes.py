"""Element types and their promotion. Only the public surface uses `DType`; the rest, NumPy's."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

ArrayDType: TypeAlias = np.dtype[Any]


class DType:
    """The type of a tensor's elements."""

    __slots__ = ("dtype", "is_complex", "is_floating_point", "is_signed", "itemsize", "name")

    def __init__(self, name: str) -> None:
        self.name = name
        self.dtype: ArrayDType = np.dtype(name)  # NumPy accepts any object with this attribute
        self.itemsize = self.dtype.itemsize
        self.is_floating_point = self.dtype.kind == "f"
        self.is_complex = self.dtype.kind == "c"
        self.is_signed = self.dtype.kind in "ifc"

    def to_real(self) -> DType:
        """The type of this type's real part."""
        return DTYPES[real_of(self.dtype)]

    def to_complex(self) -> DType:
        """The complex type of this precision."""
        return DTYPES[complex_of(self.dtype)]

    def __repr__(self) -> str:
        return f"opgrad.{self.name}"

    def __reduce__(self) -> tuple[Any, ...]:
        return named, (self.name,)


_NAMES = """bool uint8 uint16 uint32 uint64 int8 int16 int32 int64
    float16 float32 float64 complex64 complex128"""
NAMED = {name: DType(name) for name in _NAMES.split()}
DTYPES = {each.dtype: each for each in NAMED.values()}
BOOL, INT64 = np.dtype(bool), np.dtype(np.int64)
FLOAT16, FLOAT32, FLOAT64 = np.dtype(np.float16), np.dtype(np.float32), np.dtype(np.float64)
COMPLEX64, COMPLEX128 = np.dtype(np.complex64), np.dtype(np.complex128)
CATEGORY = {"b": 0, "u": 1, "i": 1, "f": 2, "c": 3}


def named(name: str) -> DType:
    return NAMED[name]


def from_numpy_name(name: Any) -> DType:
    """The type for anything that NumPy takes as a dtype."""
    try:
        return DTYPES[np.dtype(name)]
    except (KeyError, TypeError, ValueError, SyntaxError):
        raise TypeError(f"{name!r} is not a dtype that tensors can hold") from None


def with_own_dtype(array: Any) -> Any:
    """`array` with our object for its dtype. NumPy makes equal ones, which would fail `is`."""
    dtype = DTYPES[array.dtype].dtype
    return array if array.dtype is dtype else array.view(dtype)


def real_of(dtype: ArrayDType) -> ArrayDType:
    if dtype.kind != "c":
        return dtype
    return FLOAT32 if dtype.itemsize == 8 else FLOAT64


def complex_of(dtype: ArrayDType) -> ArrayDType:
    return COMPLEX128 if real_of(dtype) == FLOAT64 else COMPLEX64


def can_cast(source: ArrayDType, target: ArrayDType) -> bool:
    """Whether the cast keeps the category: bool, integer, floating or complex."""
    return CATEGORY[source.kind] <= CATEGORY[target.kind]


@functools.cache
def promote_types(first: ArrayDType, second: ArrayDType) -> ArrayDType:
    """As NumPy's, except that an integer never widens a floating type."""
    low, high = sorted((first, second), key=lambda dtype: CATEGORY[dtype.kind])
    if low.kind in "bui" and high.kind in "fc":
        return high
    return np.promote_types(first, second)


def promote_tiers(tiers: Iterable[Iterable[ArrayDType]]) -> ArrayDType:
    """The common type of tiers of falling priority. A later tier can only raise the category."""
    common = None
    for tier in tiers:
        own = None
        for dtype in tier:
            own = dtype if own is None else promote_types(own, dtype)
        if own is None or (common is not None and can_cast(own, common)):
            continue
        common = complex_of(common) if common is not None and common.kind == "f" else own
    assert common is not None
    return common
