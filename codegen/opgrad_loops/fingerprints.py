"""All that the program of a built-in loop depends on, which names its machine code on disk."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from opgrad_loops.cache import digest


def fingerprint(*things: Any) -> str:
    """For a function, it changes with its code, that of its callees, and their constants."""
    return digest(_compiler(), *_describe(things, (), set()))


@functools.cache
def source_of(file: str) -> bytes:
    """Read once, so that the text that is compiled is the text that names the result."""
    return Path(file).read_bytes()


@functools.cache
def _digest_of(file: str) -> str:
    return hashlib.sha256(source_of(file)).hexdigest()


@functools.cache
def _compiler() -> str:
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    return digest(sys.version, hashlib.sha256(sources).digest())


def _describe(value: Any, names: tuple[str, ...], seen: set[Any]) -> Iterator[Any]:
    """The facts about a value that the front end would read. `names` are those of its user."""
    if isinstance(value, FunctionType):
        code = value.__code__
        yield _digest_of(code.co_filename), code.co_firstlineno, code.co_name, code.co_code
        if value not in seen:
            seen.add(value)
            names = tuple(_names_in(code))
            cells = tuple(cell.cell_contents for cell in value.__closure__ or ())
            yield from _describe((code.co_consts, value.__defaults__, cells), names, seen)
            yield from _describe_scope(value.__globals__, names, seen)
    elif isinstance(value, ModuleType):
        yield value.__name__
        if value is not np and (value, names) not in seen:
            seen.add((value, names))
            yield from _describe_scope(vars(value), names, seen)
    elif isinstance(value, CodeType):
        yield value.co_code
    elif isinstance(value, tuple):
        yield len(value)
        for item in value:
            yield from _describe(item, names, seen)
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    elif callable(value):
        yield getattr(value, "__module__", None), value.__name__, getattr(value, "_fields", None)
    elif dataclasses.is_dataclass(value):
        yield from _describe(tuple(vars(value).items()), names, seen)
    else:
        yield value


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
