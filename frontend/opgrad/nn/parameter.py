"""Tensors that a module registers when they are assigned to it."""

from opgrad_runtime.modules.parameter import Buffer, Parameter

__all__ = ["Buffer", "Parameter"]
