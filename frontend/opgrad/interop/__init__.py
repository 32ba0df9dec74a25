"""Operators for the arrays of PyTorch and JAX, with every derivative."""

from __future__ import annotations

from typing import Any

__all__ = ["to_jax", "to_torch"]
__dir__ = __all__.copy


def to_torch(source: Any) -> Any:
    """An operator, a function of tensors or a whole library, for PyTorch's tensors."""
    from opgrad.interop import _torch

    return _torch.FRAMEWORK.export(source)


def to_jax(source: Any) -> Any:
    """An operator, a function of tensors or a whole library, for JAX's arrays."""
    from opgrad.interop import _jax

    return _jax.FRAMEWORK.export(source)
