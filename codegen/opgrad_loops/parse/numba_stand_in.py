"""What a kernel's module gets for `import numba`: Numba as it behaves with its compiler off."""

from __future__ import annotations

import types
from typing import Any

import numpy as np

# These give the function another meaning than it has in Python.
_REFUSED = ("guvectorize", "stencil", "intrinsic", "jitclass")
_SAME = {"prange": range, "pndindex": np.ndindex, "literal_unroll": tuple}
_DTYPES = {"boolean": np.bool_, "double": np.float64}


class Part:
    """Any part of Numba. As a decorator, with or without options, it returns the function."""

    def __init__(self, name: str = "numba") -> None:
        self.__name__ = name

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "dtype":
            raise AttributeError(name)
        if name in _SAME:
            return _SAME[name]
        kind = _DTYPES.get(name) or getattr(np, name, None)
        if isinstance(kind, type) and issubclass(kind, np.generic):
            return NumberType(kind)
        return Part(f"{self.__name__}.{name}")

    def __getitem__(self, key: object) -> Part:
        return Part()

    def __call__(self, *args: Any, **options: Any) -> Any:
        name = self.__name__.rpartition(".")[2]
        if name in _REFUSED or not (args and isinstance(args[0], types.FunctionType)):
            return self
        return np.vectorize(args[0]) if name == "vectorize" else args[0]


class NumberType(Part):
    """Such as `numba.float64`: a dtype, a conversion, and the start of a signature."""

    def __init__(self, kind: type[np.generic]) -> None:
        super().__init__(f"numba.{kind.__name__}")
        self.dtype = np.dtype(kind)

    def __call__(self, *args: Any, **options: Any) -> Any:
        return Part() if all(isinstance(each, Part) for each in args) else self.dtype.type(*args)
