"""NumPy's functions on tensors. The tables that serve them load on first use."""

from typing import Any

from opgrad_runtime.tensor.tensor import Tensor


def _array_ufunc(self: Tensor, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
    from opgrad._numpy import ufuncs

    return ufuncs.call(ufunc, method, inputs, options)


def _array_function(self: Tensor, function: Any, types: Any, args: Any, options: Any) -> Any:
    from opgrad._numpy import functions

    return functions.call(function, types, args, options)


def install() -> None:
    Tensor.__array_ufunc__ = _array_ufunc  # type: ignore[attr-defined]
    Tensor.__array_function__ = _array_function  # type: ignore[attr-defined]
