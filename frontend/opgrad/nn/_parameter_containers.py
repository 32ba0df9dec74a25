"""Modules that hold parameters as a list or a dict does."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from opgrad.nn._containers import _Dictionary, _position
from opgrad_modules.module import Module
from opgrad_modules.parameter import Parameter
from opgrad_modules.uninitialised import is_lazy
from opgrad_runtime.tensor.tensor import Tensor, describe


def _as_parameter(value: Any) -> Any:
    plain = isinstance(value, Tensor) and not isinstance(value, Parameter)
    return Parameter(value) if plain else value


class _Listing(Module):
    def _child_lines(self) -> list[str]:
        own = self.named_parameters(recurse=False)
        lines = [
            f"({name}): {repr(each) if is_lazy(each) else describe(each)}" for name, each in own
        ]
        return lines + super()._child_lines()


class ParameterList(_Listing):
    """A list whose tensors become parameters."""

    def __init__(self, values: Iterable[Any] | None = None) -> None:
        super().__init__()
        self._length = 0
        self.extend(() if values is None else values)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Any]:
        return (getattr(self, str(position)) for position in range(len(self)))

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return ParameterList(list(self)[index])
        return getattr(self, str(_position(index, len(self))))

    def __setitem__(self, index: int, value: Any) -> None:
        setattr(self, str(_position(index, len(self))), _as_parameter(value))

    def __iadd__(self, values: Iterable[Any]) -> Self:
        return self.extend(values)

    def append(self, value: Any) -> Self:
        """Add an item at the end, and return this container."""
        setattr(self, str(len(self)), _as_parameter(value))
        self._length += 1
        return self

    def extend(self, values: Iterable[Any]) -> Self:
        """Add several items at the end, and return this container."""
        if isinstance(values, Tensor):
            raise TypeError("expected several tensors, not one; put it in a list")
        for value in list(values):
            self.append(value)
        return self


class ParameterDict(_Listing, _Dictionary):
    """A dict whose tensors become parameters. A plain dict is taken in the order of its keys."""

    def __init__(
        self, parameters: Mapping[str, Any] | Iterable[tuple[str, Any]] | None = None
    ) -> None:
        super().__init__()
        self._keys: dict[str, None] = {}
        self.update(() if parameters is None else parameters)

    def __getitem__(self, key: str) -> Any:
        if key not in self._keys:
            raise KeyError(key)
        return getattr(self, key)

    def __setitem__(self, key: str, value: Any) -> None:
        setattr(self, key, _as_parameter(value))
        self._keys[key] = None

    def __delitem__(self, key: str) -> None:
        del self._keys[key]
        delattr(self, key)

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def update(self, parameters: Any) -> None:  # type: ignore[override]
        """Add or replace entries. Those of a plain dict are taken in sorted order."""
        super().update(sorted(parameters.items()) if type(parameters) is dict else parameters)

    def __reversed__(self) -> Iterator[str]:
        return reversed(self._keys)

    def __or__(self, other: Mapping[str, Any]) -> ParameterDict:
        return self.copy().__ior__(other)

    def __ior__(self, other: Mapping[str, Any]) -> Self:
        self.update(other)
        return self

    def popitem(self) -> tuple[str, Any]:
        """Remove and return the newest entry."""
        key = next(reversed(self), "")
        return key, self.pop(key)

    def fromkeys(self, keys: Iterable[str], default: Any = None) -> ParameterDict:
        """A new `ParameterDict` with `default` under each key."""
        return ParameterDict((key, default) for key in keys)

    def copy(self) -> ParameterDict:
        """A new `ParameterDict` of the same parameters."""
        return ParameterDict(self.items())
