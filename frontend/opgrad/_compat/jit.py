"""TorchScript's names, with the meanings that they have in PyTorch when scripting is off."""

from __future__ import annotations

import builtins
import types
import typing
from collections.abc import Callable
from typing import Any, Final

from opgrad_modules.module import Module

__all__ = [
    "Attribute",
    "Final",
    "ScriptModule",
    "TracerWarning",
    "annotate",
    "export",
    "fork",
    "ignore",
    "interface",
    "is_scripting",
    "is_tracing",
    "isinstance",
    "script",
    "script_if_tracing",
    "script_method",
    "trace",
    "trace_module",
    "unused",
    "wait",
]


class TracerWarning(Warning):
    """Never issued, as nothing is traced."""


class ScriptModule(Module):
    """An ordinary module."""


def script(obj: Any, *args: Any, **kwargs: Any) -> Any:
    """`obj` itself."""
    return obj


def trace(func: Any, *args: Any, **kwargs: Any) -> Any:
    """`func` itself."""
    return func


def trace_module(mod: Any, *args: Any, **kwargs: Any) -> Any:
    """`mod` itself."""
    return mod


export = unused = interface = script_method = script_if_tracing = script
_script_if_tracing = _overload = _overload_method = _copy_to_script_wrapper = script


def ignore(drop: Any = False, **kwargs: Any) -> Any:
    """A decorator that changes nothing, with or without arguments."""
    return drop if callable(drop) else script


def is_scripting() -> bool:
    """False."""
    return False


is_tracing = is_scripting


def annotate(the_type: Any, the_value: Any) -> Any:
    """`the_value`."""
    return the_value


def Attribute(value: Any, type: Any) -> Any:
    """`value`."""
    return value


def isinstance(obj: Any, target_type: Any) -> bool:
    """Python's `isinstance`, which also takes types such as `list[Tensor]` and `int | None`."""
    kind, parts = typing.get_origin(target_type), typing.get_args(target_type)
    if builtins.isinstance(target_type, tuple):
        return any(isinstance(obj, each) for each in target_type)
    if kind in (typing.Union, types.UnionType):
        return isinstance(obj, parts)
    if not builtins.isinstance(obj, kind or target_type):
        return False
    if kind is dict:
        return all(isinstance(k, parts[0]) and isinstance(v, parts[1]) for k, v in obj.items())
    if kind is tuple:
        return len(obj) == len(parts) and all(map(isinstance, obj, parts))
    return not parts or all(isinstance(each, parts[0]) for each in obj)


class _Done:
    def __init__(self, value: Any) -> None:
        self.value = value

    def wait(self) -> Any:
        return self.value


def fork(func: Callable[..., Any], *args: Any, **kwargs: Any) -> _Done:
    """Call `func` now, and keep its result for `wait`."""
    return _Done(func(*args, **kwargs))


def wait(future: _Done) -> Any:
    """The result of a `fork`."""
    return future.wait()
