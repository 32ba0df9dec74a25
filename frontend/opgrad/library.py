"""Defining operators and kernels at run time, and adding backends."""

from __future__ import annotations

import inspect
import sys
import weakref
from collections.abc import Callable
from typing import Any, Self

from opgrad import _compat
from opgrad._loading import open_generated
from opgrad_codegen.parse.diagnostics import DeclarationError
from opgrad_runtime.base.backends import BACKENDS, PAYLOADS, Backend
from opgrad_runtime.base.schema import REQUIRED, Schema, did_you_mean, parse_schema
from opgrad_runtime.base.table import IMPLICIT, DispatchTable, dispatch_keys
from opgrad_runtime.dispatcher import dispatch
from opgrad_runtime.operators.operator import BUILTIN_LIBRARY, OPERATORS, Kernel, Operator, named
from opgrad_runtime.tensor.deferred import load_topics
from opgrad_runtime.tensor.tensor import Tensor, wrap
from opgrad_runtime.tensor.unwrapping import backend, bottom

__all__ = [
    "DeclarationError",
    "Library",
    "RegisteredBackend",
    "dispatch_table",
    "open_generated",
    "register_backend",
]
__dir__ = __all__.copy

_KINDS = ("DEF", "FRAGMENT", "IMPL")
_defined: set[str] = set()  # namespaces that have a "DEF" library


class Library:
    """Definitions and kernels in the namespace `ns`. They last as long as this object.

    `kind` is "DEF" for a namespace's one defining library, "FRAGMENT" to define more operators
    in it, or "IMPL" to register kernels only. The built-in operators are in "opgrad".
    """

    def __init__(self, ns: str, kind: str, dispatch_key: str = "") -> None:
        if kind not in _KINDS:
            raise ValueError(f"a library's kind is one of {', '.join(_KINDS)}, not {kind!r}")
        if not ns.isidentifier():
            raise ValueError(f"{ns!r} cannot name a namespace")
        if kind != "IMPL" and ns == BUILTIN_LIBRARY:
            raise ValueError(f'operators in {ns} can be overridden with "IMPL", but not added')
        if kind == "DEF" and ns in _defined:
            raise RuntimeError(f'{ns} already has a "DEF" library; use "FRAGMENT" to add to it')
        self.ns, self.kind, self.dispatch_key = ns, kind, dispatch_key
        self._undo: list[Callable[[], object]] = []
        self._destroy = weakref.finalize(self, _undo_all, self._undo)
        self._destroy.atexit = False
        self._registered: set[tuple[str, str]] = set()
        if kind == "DEF":
            _defined.add(ns)
            self._undo.append(lambda: _defined.discard(ns))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._destroy()

    def __repr__(self) -> str:
        return f"Library({self.ns!r}, {self.kind!r})"

    def define(self, schema: str) -> str:
        """Add an operator with this signature, and return its name."""
        if self.kind == "IMPL":
            raise RuntimeError('an "IMPL" library cannot define operators')
        parsed = parse_schema(schema.removeprefix(f"{self.ns}::"))
        name = f"{self.ns}::{parsed.name}"
        if name in OPERATORS:
            raise RuntimeError(f"{name} is already defined, at {OPERATORS[name].origin}")
        _define(self.ns, parsed, _caller())
        self._undo.append(lambda: OPERATORS.pop(name, None))
        return parsed.name

    def impl(self, op_name: str, fn: Callable[..., Any], dispatch_key: str = "") -> None:
        """Register `fn`, which takes tensors, for a key, or else as an implicit composite."""
        op = _find_operator(op_name if "::" in op_name else f"{self.ns}::{op_name}")
        key = dispatch_key or self.dispatch_key or IMPLICIT
        if key not in dispatch_keys():
            raise ValueError(f"`{key}` is not a dispatch key{did_you_mean(key, dispatch_keys())}")
        if not callable(fn):
            raise TypeError(f"a kernel must be callable, not {type(fn).__name__}")
        if (op.qualified_name, key) in self._registered:
            raise RuntimeError(f"this library already gave {op.qualified_name} a kernel for {key}")
        self._registered.add((op.qualified_name, key))
        kernel = Kernel(_by_position(op.schema, fn), _caller())
        op.override(key, kernel)
        self._undo.append(lambda: op.withdraw(key, kernel))


def _undo_all(steps: list[Callable[[], object]]) -> None:
    while steps:
        steps.pop()()


def _caller() -> str:
    frame = sys._getframe(2)
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def _by_position(schema: Schema, function: Callable[..., Any]) -> Callable[..., Any]:
    keywords = [each.name for each in schema.arguments if each.keyword_only]
    count = len(schema.arguments) - len(keywords)
    return lambda *args: function(*args[:count], **dict(zip(keywords, args[count:], strict=True)))


def _define(namespace: str, schema: Schema, origin: str) -> None:
    kinds = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
    signature = inspect.Signature(
        [
            inspect.Parameter(
                each.name,
                kinds[each.keyword_only],
                default=inspect.Parameter.empty if each.default is REQUIRED else each.default,
            )
            for each in schema.arguments
        ]
    )

    @named(schema.name.partition(".")[0], namespace)
    def function(*args: Any, **kwargs: Any) -> Any:
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError as error:
            raise op.refusal(str(error), TypeError) from None
        bound.apply_defaults()
        return dispatch(op, [op.convert(*pair) for pair in bound.arguments.items()], None, None)

    function.__signature__ = signature  # type: ignore[attr-defined]
    op = Operator(namespace, schema.text, origin, function, call=_by_position(schema, function))


def _find_operator(name: str) -> Operator:
    qualified = (name if "::" in name else f"{BUILTIN_LIBRARY}::{name}").removesuffix(".default")
    if qualified not in OPERATORS:
        load_topics()
    if qualified not in OPERATORS:
        raise LookupError(f"there is no operator {qualified}{did_you_mean(qualified, OPERATORS)}")
    return OPERATORS[qualified]


def dispatch_table(name: str) -> DispatchTable:
    """Which kernel serves each key of the operator `ns::name`. It prints as a table."""
    return _find_operator(name).table


class RegisteredBackend:
    """What `register_backend` returns: the way between a backend's payloads and its tensors."""

    def __init__(self, own: Backend) -> None:
        self._backend, self.name, self.autograd_key = own, own.name, own.autograd_key

    def wrap(self, payload: Any) -> Tensor:
        """A tensor that holds `payload`."""
        if PAYLOADS.get(type(payload)) is not self._backend:
            raise TypeError(f"{type(payload).__name__} is not the payload of {self.name}")
        return wrap(payload)

    def unwrap(self, tensor: Tensor) -> Any:
        """The payload of one of this backend's tensors, for use inside a backend kernel."""
        if backend(tensor) is not self._backend:
            raise TypeError(f"this is a {backend(tensor).name} tensor, not a {self.name} one")
        return bottom(tensor)._data


def register_backend(
    name: str, payload: type, *, own_autograd_key: bool = False, device: str = "cpu"
) -> RegisteredBackend:
    """Add the dispatch key `name`, for tensors that hold an instance of `payload`.

    A payload has `shape`, `ndim`, `size` and a NumPy `dtype`. The backend shares `AutogradOther`,
    unless `own_autograd_key` gives it `Autograd<name>`.
    """
    if not name.isidentifier() or name in dispatch_keys() or name == "Other":
        raise ValueError(f"{name!r} cannot name a new backend; there are {', '.join(BACKENDS)}")
    if payload in PAYLOADS:
        raise ValueError(f"{payload.__name__} is already the payload of {PAYLOADS[payload].name}")
    added = Backend(name, device, payload, own_autograd_key=own_autograd_key)
    for op in OPERATORS.values():
        op.forget_table()
    return RegisteredBackend(added)


__getattr__ = _compat.getattr_of(__name__)
