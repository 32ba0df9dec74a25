"""Putting symbols into the program's own objects for one run, and taking them out again."""

from __future__ import annotations

import types
from collections.abc import Callable, Iterable
from typing import Any

from opgrad._compile.capture.guards import contents, slot
from opgrad_runtime.base.tracing import StandIn


class Substitution:
    """A holder is a dict, a list, a cell, a class, or an object with slots."""

    def __init__(self, holders: Iterable[Any]) -> None:
        self._holders = [*holders]
        self._placed: dict[tuple[int, Any], tuple[Any, Any]] = {}  # what was there, and what is

    def apply(self, replace: Callable[[Any], Any]) -> None:
        for holder in self._holders:
            for key, old in _entries(holder):
                if (new := replaced(old, replace)) is not old:
                    first, _ = self._placed.get((id(holder), key), (old, None))
                    self._placed[id(holder), key] = first, new
                    _store(holder, key, new)

    def undo(self) -> bool:
        """Whether each symbol was still in its place, and in no other."""
        is_intact = True
        for holder in self._holders:
            for key, now in _entries(holder):
                old, new = self._placed.get((id(holder), key), (None, self))
                if now is new:
                    del self._placed[id(holder), key]
                    _store(holder, key, old)
                elif (plain := replaced(now, _plain)) is not now:
                    is_intact = False
                    _store(holder, key, plain)
        return is_intact and not self._placed


def replaced(thing: Any, replace: Callable[[Any], Any]) -> Any:
    """`replace(thing)`, which goes into tuples. One in which nothing changes is kept."""
    kind = type(thing)
    if kind is not tuple and not (issubclass(kind, tuple) and hasattr(kind, "_make")):
        return replace(thing)
    items = [replaced(each, replace) for each in tuple.__iter__(thing)]
    is_same = all(new is old for new, old in zip(items, tuple.__iter__(thing), strict=True))
    return thing if is_same else tuple.__new__(kind, items)


def _plain(thing: Any) -> Any:
    return thing._settle() if issubclass(type(thing), StandIn) else thing


def _entries(holder: Any) -> list[tuple[Any, Any]]:
    kind = type(holder)
    if issubclass(kind, dict):
        return [*dict.items(holder)]
    if issubclass(kind, list):
        return [*enumerate(list.__iter__(holder))]
    if kind is types.CellType:
        return [(None, contents(holder))]
    if issubclass(kind, type):
        return [*vars(holder).items()]
    members = [each for base in kind.__mro__ for each in vars(base).values()]
    return [(x, slot(x, holder)) for x in members if type(x) is types.MemberDescriptorType]


def _store(holder: Any, key: Any, value: Any) -> None:
    kind = type(holder)
    if issubclass(kind, dict):
        dict.__setitem__(holder, key, value)
    elif issubclass(kind, list):
        list.__setitem__(holder, key, value)
    elif kind is types.CellType:
        holder.cell_contents = value
    elif issubclass(kind, type):
        type.__setattr__(holder, key, value)
    else:
        key.__set__(holder, value)
