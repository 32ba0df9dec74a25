"""From a function or a library, and a call's arguments, to a flat function and its arrays."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Hashable, Sequence
from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import Any

from opgrad._trees import Structure, flatten, unflatten
from opgrad.interop._flat import KEPT, Array, Bound, Tensors

_ARRAY = object()


class Framework:
    """What a binding provides."""

    name: str
    array_types: tuple[type, ...]

    def call(self, flat: Bound, arrays: Sequence[Any]) -> Any:
        raise NotImplementedError

    def constant(self, value: Any) -> Any:
        """An argument that is no array, as opgrad takes it."""
        return value

    def adapter(self) -> Callable[[Callable[[Tensors], Any]], Callable[[Tensors], Any]] | None:
        """What to wrap a function in, under the framework's present settings."""
        return None

    def register(self, function: Callable[..., Any]) -> None:
        """Called with each exported function."""

    # For `opgrad check`

    def from_numpy(self, array: Array) -> Any:
        raise NotImplementedError

    def in_double_precision(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def check_gradients(
        self, function: Any, inputs: Sequence[Any], modes: Collection[str], order: int
    ) -> None:
        """Raise unless the framework's own checks pass, in "reverse" and "forward" mode."""
        raise NotImplementedError

    # The same for every framework

    def export(self, source: Any) -> Any:
        if isinstance(source, ModuleType):
            return self._library(source)
        if not callable(source) or isinstance(source, type):
            raise TypeError(
                f"to_{self.name} takes an operator, a function of tensors or a library, "
                f"not {type(source).__name__}"
            )
        return self._function(source)

    def _library(self, source: ModuleType) -> ModuleType:
        library = ModuleType(f"{source.__name__}.{self.name}", source.__doc__)
        members: dict[str, Any] = {}
        namespaces = [name for name, each in vars(source).items() if _is_package(each)]
        for name in [*getattr(source, "__all__", vars(source)), *namespaces]:
            member = None if name.startswith("_") else getattr(source, name)
            if isinstance(member, ModuleType):
                if member.__name__.startswith(f"{source.__name__}."):
                    members[name] = self._library(member)
            elif callable(member) and not isinstance(member, type):
                members[name] = self._function(member)
        vars(library).update(members, __all__=list(members))
        return library

    def _function(self, source: Callable[..., Any]) -> Callable[..., Any]:
        name, flats = getattr(source, "__name__", type(source).__name__), dict[Hashable, Bound]()
        array_types = self.array_types

        @functools.wraps(source, ("__name__", "__qualname__", "__doc__"), ())
        def exported(*args: Any, **kwargs: Any) -> Any:
            adapter = self.adapter()
            arrays = [each for each in args if isinstance(each, array_types)]
            key: Hashable
            if len(arrays) == len(args) and not kwargs:
                key, fixed = (adapter, len(args)), None
            else:
                leaves, structure = flatten((args, kwargs))
                arrays = [each for each in leaves if isinstance(each, array_types)]
                leaves = [
                    _ARRAY if isinstance(x, array_types) else self.constant(x) for x in leaves
                ]
                key, fixed = (adapter, _frozen(structure), *map(_key, leaves)), (structure, leaves)
            flat = flats.get(key)
            if flat is None:
                function = functools.partial(_call, source, fixed)
                if len(flats) >= KEPT:
                    flats.clear()
                flat = flats[key] = Bound(name, adapter(function) if adapter else function)
            return self.call(flat, arrays)

        self.register(exported)
        return exported


def _is_package(value: Any) -> bool:
    return isinstance(value, ModuleType) and "__path__" in vars(value)


def _call(
    source: Callable[..., Any], fixed: tuple[Structure, list[Any]] | None, tensors: Tensors
) -> Any:
    if fixed is None:
        return source(*tensors)
    supply = iter(tensors)
    args, kwargs = unflatten(fixed[0], [next(supply) if x is _ARRAY else x for x in fixed[1]])
    return source(*args, **kwargs)


def _frozen(structure: Structure) -> Hashable:
    return structure and (*structure[:2], *map(_frozen, structure[2]))


def _key(value: Any) -> Hashable:
    """Equal for two constants only if a function cannot tell them apart."""
    if isinstance(value, int | float | complex | str | slice):
        return repr(value)  # unlike ==, this tells 0.0 from -0.0 and from False
    return id(value)  # the flat function holds the value, so no other can take its address
