"""What an entry of the table is: a function on plain tensors, with NumPy's name and parameters.

A parameter that is annotated `Tensor` gets a tensor, whatever was passed. A call that the
parameters do not fit, or for which the entry raises `UnsupportedError`, is not served. Results
share no memory with arguments, and those of no dimensions are scalars, unless a mark says so.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from opgrad.numpy._operands import UnsupportedError, as_tensor

_Function = TypeVar("_Function", bound=Callable[..., Any])

VIEWS: set[Any] = set()
WRITERS: set[Any] = set()
MAKERS: set[Any] = set()
CALLERS: set[Any] = set()
_NEUTRAL = {"out": None, "dtype": None, "like": None, "device": None, "subok": False}


def _mark(marked: set[Any]) -> Callable[[_Function], _Function]:
    def add(function: _Function) -> _Function:
        marked.add(function)
        return function

    return add


view = _mark(VIEWS)  # its result may be a view of an argument
writer = _mark(WRITERS)  # it gets arrays as they are, and writes to one with `assign`
maker = _mark(MAKERS)  # its result is an array even if it has no dimensions
caller = _mark(CALLERS)  # it calls the user's functions, so it gets and gives arrays as they are


@functools.cache
def signature_of(function: Any) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except ValueError:  # a function of NumPy's that is written in C
        return inspect.Signature()


def bound(entry: Any, original: Any, args: Any, options: dict[str, Any]) -> inspect.BoundArguments:
    """The arguments for `entry`, less those that it lacks and that ask for NumPy's default."""
    signature = signature_of(entry)
    for name in options.keys() - signature.parameters.keys():
        known = signature_of(original).parameters.get(name)
        default = _NEUTRAL.get(name, inspect.Parameter.empty) if known is None else known.default
        value = options[name]
        if value is default or (isinstance(value, str) and value == default):
            options = {key: each for key, each in options.items() if key != name}
        else:
            raise UnsupportedError(f"`{name}`")
    try:
        return signature.bind(*args, **options)
    except TypeError as error:
        raise UnsupportedError(f"these arguments ({error})") from None


def run(entry: Any, arguments: inspect.BoundArguments) -> Any:
    for name, value in arguments.arguments.items():
        parameter = arguments.signature.parameters[name]
        if parameter.annotation == "Tensor" and parameter.kind is parameter.VAR_POSITIONAL:
            arguments.arguments[name] = tuple(map(as_tensor, value))
        elif parameter.annotation == "Tensor" or (
            parameter.annotation == "Tensor | None" and value is not None
        ):
            arguments.arguments[name] = as_tensor(value)
    return entry(*arguments.args, **arguments.kwargs)
