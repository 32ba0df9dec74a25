"""NumPy's modules, with functions that work on arrays of `opgrad.numpy`."""

from __future__ import annotations

import functools
import inspect
import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from opgrad._compile.capture.trust import is_impure
from opgrad.numpy import _calls
from opgrad.numpy._entries import signature_of
from opgrad.numpy._functions import TABLE
from opgrad.numpy._operands import UnsupportedError
from opgrad_runtime.base.tracing import untraceable


def _function_for(original: Any) -> Callable[..., Any]:
    entry = TABLE.get(original)
    name = f"{getattr(original, '__module__', None) or 'numpy'}.{original.__name__}"
    has_effects = is_impure(original)

    def function(*args: Any, **options: Any) -> Any:
        reason = ""
        if entry is not None:
            try:
                return _calls.serve(entry, original, args, options)
            except UnsupportedError as error:
                reason = str(error)
        if has_effects:
            untraceable(f"it calls {name}")
        return _calls.by_numpy(name, original, args, options, reason)

    function.__name__ = function.__qualname__ = original.__name__
    function.__doc__ = f"As `{name}`."
    if entry is not None:
        function.__signature__ = signature_of(entry)  # type: ignore[attr-defined]
    return function


class ufunc:
    """A ufunc of NumPy's, with its methods, for tensors."""

    def __init__(self, original: Any) -> None:
        self._original, self.__name__ = original, original.__name__

    def _run(self, method: str, /, *inputs: Any, **options: Any) -> Any:
        try:
            return _calls.serve_ufunc(self._original, method, inputs, options)
        except UnsupportedError as error:
            reason = str(error)
        function = getattr(self._original, method)
        return _calls.by_numpy(self.__name__, function, inputs, options, reason)

    def __call__(self, *inputs: Any, **options: Any) -> Any:
        return self._run("__call__", *inputs, **options)

    def __getattr__(self, name: str) -> Any:
        if name in ("accumulate", "at", "outer", "reduce", "reduceat"):
            return functools.partial(self._run, name)
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._original, name)

    def __repr__(self) -> str:
        return repr(self._original)


@functools.cache
def _counterpart(original: Any) -> Any:
    if isinstance(original, types.ModuleType):
        module = types.ModuleType(f"opgrad.{original.__name__}")
        mirror(vars(module), original)
        return module
    return ufunc(original) if isinstance(original, np.ufunc) else _function_for(original)


def mirror(scope: dict[str, Any], source: types.ModuleType) -> None:
    """Give a module the names of `source` that it lacks. Classes and constants are NumPy's own."""

    def get(name: str) -> Any:
        if name.startswith("_") and name not in getattr(source, "__all__", ()):
            raise AttributeError(f"module {scope['__name__']!r} has no attribute {name!r}")
        value = getattr(source, name)
        is_function = callable(value) and hasattr(value, "__name__") and not isinstance(value, type)
        is_served = is_function or isinstance(value, types.ModuleType)
        scope[name] = _counterpart(value) if is_served else value
        return scope[name]

    scope["__getattr__"], scope["__all__"] = get, [*getattr(source, "__all__", ())]
    scope["__dir__"] = lambda: sorted({*scope, *dir(source)})


def make_importable(*packages: types.ModuleType) -> None:
    """Let `import` find the counterparts of NumPy's packages, and of their public modules."""
    for package in packages:
        members = [getattr(package, name) for name in package.__all__]
        for module in (package, *filter(inspect.ismodule, members)):
            sys.modules[f"opgrad.{module.__name__}"] = _counterpart(module)
