"""Which code depends on its arguments alone. Other Python is watched, and other C is refused."""

from __future__ import annotations

import re
import sys
import types
from typing import Any

OWN_PACKAGES = frozenset(
    {"opgrad", "opgrad_loops", "opgrad_ops", "opgrad_modules", "opgrad_runtime"}
)
_PURE_PACKAGE = re.compile(
    "opgrad(_loops|_ops|_modules|_runtime)?|numpy|abc|bisect|builtins|c?math|collections|contextlib|contextvars"
    "|copy|copyreg|dataclasses|enum|fractions|functools|heapq|itertools|numbers|operator|re"
    "|statistics|string|struct|types|typing|weakref"
)
# The exceptions in those packages, by qualified name.
_IMPURE = re.compile(
    r"builtins\.(__import__|breakpoint|eval|exec|globals|id|input|open|print)"
    r"|numpy\.(datetime64|fromfile|fromregex|genfromtxt|memmap|(load|save|[gs]et_|[gs]eterr)\w*)"
    r"|(numpy\.random|numpy\.lib\.format|opgrad\._loading|opgrad\._saving)\..*"
    r"|contextlib\.(chdir|redirect_\w*|suppress)|statistics\.NormalDist"
    r"|opgrad.*\.(initial_seed|set_(?!grad_enabled|default_dtype)\w*)"
)
_REFLECTIVE = re.compile(
    r"builtins\.(dir|vars|(del|get|has|set)attr)|operator\.(attrgetter|methodcaller)"
    r"|(copy|dataclasses)\..*"
)
# Attributes of tensors, arrays and generators that give or change what no guard covers.
UNGUARDED_ATTRIBUTES = frozenset(
    {"_base", "_version", "data_ptr", "grad_fn", "initial_seed", "is_leaf", "storage_offset"}
    | {"tofile"}
)
_NATIVE_METHODS = (types.MethodDescriptorType, types.WrapperDescriptorType)


def package_of(module: object) -> str:
    """The top-level package of a module's name. A C accelerator counts as the module it serves."""
    package = str(module).partition(".")[0]
    return package.lstrip("_") if package in sys.stdlib_module_names else package


def is_trusted(module: object) -> bool:
    return _PURE_PACKAGE.fullmatch(package_of(module)) is not None


def is_standard(module: object) -> bool:
    return str(module).partition(".")[0] in sys.stdlib_module_names


def is_generated(module: object) -> bool:
    return "._topics." in str(module)


def qualified_name(function: Any) -> str:
    """Of a function or a class."""
    module = str(getattr(function, "__module__", None))
    return f"{module.lstrip('_') if is_standard(module) else module}.{function.__name__}"


def is_impure(function: Any) -> bool:
    return _IMPURE.fullmatch(qualified_name(function)) is not None


def is_reflective(function: Any) -> bool:
    """Whether it reaches attributes by computed names."""
    return _REFLECTIVE.fullmatch(qualified_name(function)) is not None


def is_native(kind: type) -> bool:
    """Whether a class is written in C, so that its instances can hold more than attributes."""
    is_static = not kind.__flags__ & 1 << 9  # Py_TPFLAGS_HEAPTYPE
    return is_static or any(
        type(member) in _NATIVE_METHODS and member.__objclass__ is kind
        for member in vars(kind).values()
    )
