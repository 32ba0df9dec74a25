"""Hooks on all modules are in `module`, and the base of lazy modules is in `lazy`."""

from opgrad.nn.modules import lazy, module
from opgrad.nn.modules.module import Module

__all__ = ["Module", "lazy", "module"]
