"""Hooks on all modules are in `opgrad.nn.modules.module`."""

from opgrad.nn.modules import module
from opgrad.nn.modules.module import Module

__all__ = ["Module", "module"]
