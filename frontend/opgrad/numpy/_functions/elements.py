"""Functions of single elements that are not ufuncs, and questions about dtypes."""

from __future__ import annotations

from typing import Any

import numpy as np

import opgrad
from opgrad.numpy._entries import caller, view, writer
from opgrad.numpy._keys import assign
from opgrad.numpy._memory import Scalar
from opgrad.numpy._operands import (
    as_tensor,
    inexact,
    kind,
    promoted,
)
from opgrad_runtime.tensor.tensor import Tensor


def clip(
    a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Tensor:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    x = as_tensor(a)
    if kind(x) in "ui":  # a Python integer beyond the dtype's range is no bound
        limits = np.iinfo(x.dtype.dtype)
        low = None if type(low) is int and low <= limits.min else low
        high = None if type(high) is int and high >= limits.max else high
    x = x if low is None else opgrad.clamp_min(*promoted(x, low))
    return x if high is None else opgrad.clamp_max(*promoted(x, high))


def round(a: Tensor, decimals: int = 0) -> Tensor:
    if a.is_complex():
        return opgrad.complex(round(a.real, decimals), round(a.imag, decimals))
    if kind(a) in "ui":
        return a if decimals >= 0 else a.double().round(decimals=decimals).to(a.dtype)
    return (a.half() if kind(a) == "b" else a).round(decimals=decimals)


def fix(x: Tensor) -> Tensor:
    return x.trunc() if kind(x) == "f" else x


@view
def real(val: Tensor) -> Tensor:
    return val.real


@view
def imag(val: Tensor) -> Tensor:
    return val.imag if val.is_complex() else opgrad.zeros_like(val)


@view
def real_if_close(a: Tensor, tol: float = 100) -> Tensor:
    if not a.is_complex():
        return a
    bound = float(np.finfo(a.dtype.dtype).eps) * tol if tol > 1 else tol
    return a.real if (a.imag.abs() < bound).all() else a


def angle(z: Tensor, deg: bool = False) -> Tensor:
    z = inexact(z)
    radians = (z if z.is_complex() else opgrad.complex(z, opgrad.zeros_like(z))).angle()
    return radians.rad2deg() if deg else radians


def sinc(x: Tensor) -> Tensor:
    return inexact(x).sinc()


def i0(x: Tensor) -> Tensor:
    return inexact(x).i0()


@writer
def nan_to_num(
    x: Any, copy: bool = True, nan: float = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    from opgrad.numpy._calls import computed  # it imports the table

    made = computed(lambda a: as_tensor(a).nan_to_num(nan, posinf, neginf), (x,), {})
    if copy or not isinstance(x, Tensor):
        return made
    assign(x, ..., made)
    return x


def isposinf(x: Tensor) -> Tensor:
    return x.isposinf()


def isneginf(x: Tensor) -> Tensor:
    return x.isneginf()


def isreal(x: Tensor) -> Tensor:
    return x.isreal()


def iscomplex(x: Tensor) -> Tensor:
    return ~x.isreal()


def isclose(
    a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: bool = False
) -> Tensor:
    x, y = (inexact(each).detach() for each in promoted(a, b))
    bound = opgrad.add(*promoted(atol, opgrad.mul(*promoted(rtol, y.abs()))))
    close = ((x - y).abs() <= bound) & y.isfinite() | (x == y)
    return close | (x.isnan() & y.isnan()) if equal_nan else close


def allclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: bool = False) -> bool:
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


def array_equal(a1: Tensor, a2: Tensor, equal_nan: bool = False) -> bool:
    if a1.shape != a2.shape:
        return False
    x, y = promoted(a1, a2)
    return bool(((x == y) | (x.isnan() & y.isnan() & equal_nan)).all())


def iscomplexobj(x: Tensor) -> bool:
    return x.is_complex()


def isrealobj(x: Tensor) -> bool:
    return not x.is_complex()


@caller
def isscalar(element: Any) -> bool:
    return isinstance(element, Scalar) or np.isscalar(element)


@caller
def iterable(y: Any) -> bool:
    return bool(y.ndim) if isinstance(y, Tensor) else np.iterable(y)


def _dtype_of(value: Any) -> Any:
    return value.dtype.dtype if isinstance(value, Tensor) else value


@caller
def result_type(*arrays_and_dtypes: Any) -> Any:
    return np.result_type(*map(_dtype_of, arrays_and_dtypes))


@caller
def can_cast(from_: Any, to: Any, casting: Any = "safe") -> bool:
    return np.can_cast(_dtype_of(from_), to, casting)
