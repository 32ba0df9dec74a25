"""Tensors that a module registers when they are assigned to it."""

from opgrad_modules.parameter import Buffer, Parameter
from opgrad_modules.uninitialised import (
    UninitializedBuffer,
    UninitializedParameter,
    is_lazy,
)

__all__ = ["Buffer", "Parameter", "UninitializedBuffer", "UninitializedParameter", "is_lazy"]
