"""The `__torch_function__` protocol: which values override operators, and calling them.

Generated code tests a tensor's type against `plain_types` where it would test for a tensor anyway.
Any other value goes to a conversion, which raises `Overridden` if the value has a handler.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opgrad_runtime.base.interrupts import Setting
from opgrad_runtime.base.schema import REQUIRED, Argument, Schema
from opgrad_runtime.base.tracing import untraceable

plain_types: set[type] = set()  # the classes of tensors that override nothing
inert_types: set[type] = {bool, int, float, complex, np.ndarray}  # and other usual operands


class Overridden(TypeError):
    """An argument has a `__torch_function__`. The function that was called catches this."""


class _Scope(threading.local):
    is_disabled = False


scope = _Scope()
_NOTHING = contextlib.nullcontext()


def declare_plain(kind: type) -> None:
    plain_types.add(kind)
    inert_types.add(kind)


def disabled() -> Setting:
    """Treat subclasses as plain tensors for a block."""
    return Setting(scope, "is_disabled", True)


def disabled_for(tensor: Any) -> contextlib.AbstractContextManager[None]:
    """`disabled`, for the runtime's own calls on `tensor`. A plain one needs nothing."""
    return _NOTHING if type(tensor) in plain_types else disabled()


def overriding(values: Sequence[Any]) -> list[Any]:
    """Those of `values`, and of the lists among them, that have a handler to call."""
    found = []
    for value in values:
        kind = type(value)
        if kind in inert_types or value is None or kind is str:
            continue
        if hasattr(kind, "__torch_function__"):
            # PyTorch's own tensors have one, which knows nothing of these operators.
            if not scope.is_disabled and all(each.__module__ != "torch" for each in kind.__mro__):
                found.append(value)
        elif isinstance(value, tuple | list):
            found += overriding(value)
    return found


def offer(func: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """The first answer of the arguments' handlers, from left to right but subclasses first."""
    asked: list[Any] = []
    for value in overriding((*args, *kwargs.values())):
        if all(type(value) is not type(each) for each in asked):
            bases = (i for i, each in enumerate(asked) if isinstance(value, type(each)))
            asked.insert(next(bases, len(asked)), value)
    types = tuple(map(type, asked))
    if not all(getattr(kind, "_is_traceable", False) for kind in types):
        untraceable("an argument has a __torch_function__")
    for value in asked:
        result = value.__torch_function__(func, types, args, kwargs)
        if result is not NotImplemented:
            return result
    return NotImplemented


def handle(func: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    result = offer(func, args, kwargs)
    if result is NotImplemented:
        names = sorted({type(each).__name__ for each in overriding((*args, *kwargs.values()))})
        raise TypeError(
            f"{func.__qualname__}: __torch_function__ gave NotImplemented in {', '.join(names)}"
        )
    return result


def handle_bound(
    func: Callable[..., Any],
    schema: Schema,
    values: tuple[Any, ...],
    more: tuple[Any, ...] | None = None,
    **variants: Any,
) -> Any:
    """`handle`, for a call that Python has already bound to the parameters of `schema`.

    Required arguments and tensors go by position, and the others by name unless at their default.
    """
    args: list[Any] = []
    kwargs = {name: value for name, value in variants.items() if value is not None}
    kwargs = {name: value for name, value in kwargs.items() if value is not False}
    for position, (each, value) in enumerate(zip(schema.arguments, values, strict=True)):
        if each.length == 1 and type(value) is tuple and len(value) == 1:
            value = value[0]  # undo the conversion of `dim=1`
        if _is_default(each, value):
            continue
        may_be_positional = position == len(args) and not each.keyword_only
        if may_be_positional and (each.default is REQUIRED or each.is_tensor or more):
            args.append(value)
        else:
            kwargs[each.name] = value
    if more:  # the variadic list is the last of `args`, and holds `more` if it was converted
        last = args.pop()
        args += last if isinstance(last, tuple | list) else (last, *more)
    return handle(func, tuple(args), kwargs)


def _is_default(parameter: Argument, value: Any) -> bool:
    default = parameter.default
    if value is default:
        return True
    is_literal = type(value) in (bool, int, float, str, tuple) and not parameter.is_tensor
    is_comparable = is_literal and parameter.kind != "Any" and not overriding((value,))
    return is_comparable and value in (default, (default,) * (parameter.length or 1))
