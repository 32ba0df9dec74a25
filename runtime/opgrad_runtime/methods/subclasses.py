"""Subclasses of `Tensor`, whose methods and operators go through `__torch_function__`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from opgrad_runtime.base.roles import roles
from opgrad_runtime.base.tracing import untraceable
from opgrad_runtime.methods.copying import of_class
from opgrad_runtime.tensor import overrides
from opgrad_runtime.tensor.captures import items_in
from opgrad_runtime.tensor.deferred import DeferredMethod
from opgrad_runtime.tensor.python_operators import BINARY, call_operator, method_for
from opgrad_runtime.tensor.tensor import Tensor

_Kind = TypeVar("_Kind")

# The handwritten methods that go through `__torch_function__`, as operators do.
_HANDWRITTEN = (
    "backward",
    "cuda",
    "detach",
    "item",
    "new",
    "new_tensor",
    "numpy",
    "tolist",
    "type",
)
_UNHANDLED = ("__copy__", "__deepcopy__", "__format__", "__reduce__", "__repr__")


def as_subclass(tensor: Tensor, cls: type[_Kind]) -> _Kind:
    if not (isinstance(cls, type) and issubclass(cls, Tensor)):
        raise TypeError(f"as_subclass: expected a subclass of Tensor, got {cls!r}")
    untraceable("it changes a tensor's class")
    with overrides.disabled():
        return of_class(cls, tensor.clone() if tensor.is_sparse else roles.alias(tensor))


def is_internal(name: str) -> bool:
    """Whether an attribute of a tensor is opgrad's own, and not a user's."""
    return name.startswith("_") and hasattr(Tensor, name)


def keep_class(given: Tensor, wrapper: Tensor) -> Tensor:
    """A transform's `wrapper` of `given`, with the class and attributes that its handler needs."""
    if not isinstance(given, Overriding):
        return wrapper
    kept = as_subclass(wrapper, type(given))
    vars(kept).update({name: value for name, value in vars(given).items() if not is_internal(name)})
    return kept


def run_default(cls: type, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
    """`Tensor.__torch_function__`: call `func` as on plain tensors, and give its results `cls`."""
    # If handlers are already off, the caller is PyTorch, and calling `func` would come back here.
    if overrides.scope.is_disabled or not all(issubclass(cls, each) for each in types):
        return NotImplemented
    with overrides.disabled():
        result = func(*args, **(kwargs or {}))
        return _with_class(result, cls, {*map(id, items_in((args, kwargs)))})


def _with_class(result: Any, cls: type, given: set[int]) -> Any:
    if isinstance(result, tuple | list) and any(isinstance(each, Tensor) for each in result):
        items = [_with_class(each, cls, given) for each in result]
        return getattr(result, "_make", type(result))(items)
    if not isinstance(result, Tensor) or isinstance(result, cls):
        return result
    if id(result) in given or result._siblings is not None:  # something else refers to it
        return as_subclass(result, cls)
    if result._node is not None and not result._node.edges:  # a leaf's node refers to its tensor
        return of_class(cls, result.detach()).requires_grad_()
    return of_class(cls, result)


def _handled(name: str) -> Callable[..., Any]:
    def method(self: Tensor, *args: Any, **kwargs: Any) -> Any:
        if overrides.scope.is_disabled:
            return getattr(Tensor, name)(self, *args, **kwargs)
        if name in BINARY:
            return call_operator(name, self, *args)
        return overrides.handle(method_for(name), (self, *args), kwargs)

    method.__name__, method.__qualname__ = name, f"Tensor.{name}"
    return method


class Overriding(Tensor, plain=True):
    """Lies between `Tensor` and each subclass that has a handler, and calls that from methods."""

    __slots__ = ()

    def __iter__(self) -> Iterator[Tensor]:
        return (self[row] for row in range(len(self)))


def _unhandled(name: str) -> Callable[..., Any]:
    def method(self: Tensor, *args: Any) -> Any:
        with overrides.disabled():
            return getattr(super(Overriding, self), name)(*args)

    return method


def _is_generated_method(member: Any) -> bool:
    if isinstance(member, DeferredMethod):
        return not member.is_property
    return inspect.isfunction(member) and member.__module__.startswith("opgrad_ops")


for _name, _member in list(vars(Tensor).items()):
    if _is_generated_method(_member):
        setattr(Overriding, _name, _handled(_name))
for _name in _HANDWRITTEN:
    setattr(Overriding, _name, _handled(_name))
for _name in _UNHANDLED:
    setattr(Overriding, _name, _unhandled(_name))


def enrol(cls: type[Tensor]) -> None:
    """Put `Overriding` among the bases of a new subclass, so that `super()` finds it too."""
    if not issubclass(cls, Overriding):
        bases = tuple(Overriding if base is Tensor else base for base in cls.__bases__)
        cls.__bases__ = bases if Overriding in bases else (*bases, Overriding)
