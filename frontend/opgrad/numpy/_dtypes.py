"""The `dtype` of an array, which both NumPy and opgrad take for one of their own."""

from __future__ import annotations

from typing import Any

import numpy as np

from opgrad_runtime.base.dtypes import NAMED, DType


class ArrayType(DType):
    """It equals whatever NumPy's dtype equals, and has that dtype's attributes."""

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.dtype, name)

    def __eq__(self, other: Any) -> bool:
        try:
            return other is not None and bool(self.dtype == np.dtype(other))
        except (TypeError, ValueError):
            return False

    def __hash__(self) -> int:
        return hash(NAMED[self.name])

    def __repr__(self) -> str:
        return repr(self.dtype)

    def __str__(self) -> str:
        return self.name


ARRAY_TYPES = {each.dtype: ArrayType(name) for name, each in NAMED.items()}
