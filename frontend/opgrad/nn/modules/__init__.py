"""Hooks on all modules are in `module`, and the base of lazy modules is in `lazy`."""

from opgrad import _compat
from opgrad.nn.modules import lazy, module
from opgrad.nn.modules.module import Module

__all__ = ["Module", "lazy", "module"]

__getattr__ = _compat.getattr_of(__name__)
