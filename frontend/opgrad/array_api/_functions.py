"""The functions in which the standard departs from NumPy."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np

from opgrad import numpy as xp
from opgrad.numpy._dtypes import ARRAY_TYPES
from opgrad_runtime.tensor.tensor import Tensor

__all__ = ["argsort", "can_cast", "clip", "finfo", "iinfo", "isdtype", "result_type", "sort"]


def _dtype(value: Any) -> Any:
    return np.dtype(value.dtype if isinstance(value, Tensor) else value)


def result_type(*arrays_and_dtypes: Any) -> Any:
    return ARRAY_TYPES[xp.result_type(*arrays_and_dtypes)]


def can_cast(from_: Any, to: Any, /) -> bool:
    return np.can_cast(_dtype(from_), to)


def isdtype(dtype: Any, kind: Any) -> bool:
    kinds = kind if isinstance(kind, tuple) else (kind,)
    return np.isdtype(
        np.dtype(dtype), tuple(k if isinstance(k, str) else np.dtype(k) for k in kinds)
    )


def finfo(type: Any, /) -> SimpleNamespace:
    info = np.finfo(_dtype(type))
    numbers = {
        name: float(getattr(info, name))
        for name in ("eps", "max", "min", "smallest_normal", "tiny")
    }
    return SimpleNamespace(bits=info.bits, dtype=ARRAY_TYPES[info.dtype], **numbers)


def iinfo(type: Any, /) -> SimpleNamespace:
    info = np.iinfo(_dtype(type))
    return SimpleNamespace(
        bits=info.bits, max=info.max, min=info.min, dtype=ARRAY_TYPES[info.dtype]
    )


def clip(x: Tensor, /, min: Any = None, max: Any = None) -> Any:
    """The result has the dtype of `x`."""
    return xp.astype(xp.clip(x, min, max), x.dtype, copy=False)


def argsort(x: Tensor, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Any:
    if not descending:
        return xp.argsort(x, axis)
    # Ties keep their order.
    return x.shape[axis] - 1 - xp.flip(xp.argsort(xp.flip(x, axis), axis), axis)


def sort(x: Tensor, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Any:
    return xp.take_along_axis(x, argsort(x, axis=axis, descending=descending), axis)
