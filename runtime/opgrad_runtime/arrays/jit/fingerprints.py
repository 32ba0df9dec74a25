"""All that the machine code of a Numba loop depends on, which names it on disk."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from opgrad_loops.backends import llvm
from opgrad_loops.cache import digest
from opgrad_runtime.arrays.jit.loops import Loop


def fingerprint(loop: Loop) -> str:
    """Changes with the loop's code, that of its callees, and the constants that they read."""
    return digest(_toolchain(), loop.function.__module__, *_describe(loop, (), set()))


@functools.cache
def _toolchain() -> str:
    folders = Path(__file__).parents[1], Path(llvm.__file__).parent
    sources = [path.read_bytes() for each in folders for path in sorted(each.rglob("*.py"))]
    settings = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
    return digest(sys.version, np.__version__, settings, *sources)


def _describe(value: Any, names: tuple[str, ...], seen: set[Any]) -> Iterator[Any]:
    """The facts about a value that Numba would freeze. `names` are those that its user reads."""
    if isinstance(value, Loop):
        yield value.function.__qualname__, value.flags, value.inline
        if value not in seen:
            seen.add(value)
            yield from _describe_function(value.function, seen)
    elif isinstance(value, ModuleType):
        yield value.__name__
        if value is not np and (value, names) not in seen:
            seen.add((value, names))
            yield from _describe_scope(vars(value), names, seen)
    elif isinstance(value, CodeType):
        yield value.co_code, value.co_names, value.co_varnames, value.co_argcount
        yield from _describe(value.co_consts, names, seen)
    elif isinstance(value, tuple):
        yield len(value)
        for item in value:
            yield from _describe(item, names, seen)
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    elif hasattr(value, "py_func"):  # compiled by Numba directly
        yield from _describe_function(value.py_func, seen)
    elif callable(value):
        yield getattr(value, "__module__", None), getattr(value, "__name__", None)
    else:
        yield value


def _describe_function(function: Any, seen: set[Any]) -> Iterator[Any]:
    names = tuple(_names_in(function.__code__))
    cells = tuple(cell.cell_contents for cell in function.__closure__ or ())
    yield from _describe((function.__code__, function.__defaults__, cells), names, seen)
    yield from _describe_scope(function.__globals__, names, seen)


def _describe_scope(scope: dict[str, Any], names: tuple[str, ...], seen: set[Any]) -> Iterator[Any]:
    for name in names:
        if name in scope:
            yield name
            yield from _describe(scope[name], names, seen)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
