"""How NumPy and the array API reach tensors. What serves them loads on first use."""

from typing import Any

from opgrad_runtime.tensor.tensor import Tensor


def _array_ufunc(self: Tensor, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
    from opgrad.numpy._dispatch import call_ufunc

    return call_ufunc(ufunc, method, inputs, options)


def _array_function(self: Tensor, function: Any, types: Any, args: Any, options: Any) -> Any:
    from opgrad.numpy._dispatch import call_function

    return call_function(function, types, args, options)


def _array_namespace(self: Tensor, /, *, api_version: str | None = None) -> Any:
    from opgrad import array_api

    if api_version is not None and api_version not in array_api.VERSIONS:
        raise ValueError(f"api_version must be one of {array_api.VERSIONS}, got {api_version!r}")
    return array_api


def install() -> None:
    Tensor.__array_ufunc__ = _array_ufunc  # type: ignore[attr-defined]
    Tensor.__array_function__ = _array_function  # type: ignore[attr-defined]
    Tensor.__array_namespace__ = _array_namespace  # type: ignore[attr-defined]
