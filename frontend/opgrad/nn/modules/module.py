"""Hooks on every module at once. They run before a module's own."""

from collections.abc import Callable
from typing import Any

from opgrad_modules.hooks import GLOBAL_HOOKS, Hook, register
from opgrad_modules.module import Module
from opgrad_runtime.base.graph import RemovableHandle

__all__ = [
    "Module",
    "register_module_forward_hook",
    "register_module_forward_pre_hook",
    "register_module_full_backward_hook",
    "register_module_full_backward_pre_hook",
]
__dir__ = __all__.copy


def register_module_forward_pre_hook(hook: Callable[..., Any]) -> RemovableHandle:
    """`Module.register_forward_pre_hook` for all modules."""
    return register(GLOBAL_HOOKS, Hook("forward_pre", hook))


def register_module_forward_hook(
    hook: Callable[..., Any], *, with_kwargs: bool = False, always_call: bool = False
) -> RemovableHandle:
    """`Module.register_forward_hook` for all modules."""
    return register(GLOBAL_HOOKS, Hook("forward", hook, with_kwargs, always_call))


def register_module_full_backward_pre_hook(hook: Callable[..., Any]) -> RemovableHandle:
    """`Module.register_full_backward_pre_hook` for all modules."""
    return register(GLOBAL_HOOKS, Hook("backward_pre", hook))


def register_module_full_backward_hook(hook: Callable[..., Any]) -> RemovableHandle:
    """`Module.register_full_backward_hook` for all modules."""
    return register(GLOBAL_HOOKS, Hook("backward", hook))
