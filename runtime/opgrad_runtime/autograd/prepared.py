"""The field `prepare`: values, such as a factorisation, that a call shares with its formulas.

They are found by their expression and the contents of its operands. So none can be stale, even
after a write that NumPy made and no version counted.
"""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from opgrad_runtime.arrays.coo import Coo
from opgrad_runtime.base.backends import PAYLOADS
from opgrad_runtime.base.interrupts import Setting
from opgrad_runtime.base.memory import footprint, owner, version_of
from opgrad_runtime.base.state import state


class _Entry:
    def __init__(self, key: tuple[Hashable, ...], value: Any) -> None:
        self.key, self.value = key, value
        self.lock = threading.RLock()  # a solver's handle may have one workspace


class _Identity:
    """An object as a key. It holds the object, so that no other can take its address."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return type(other) is _Identity and other.value is self.value


class Prepared(dict[Hashable, _Entry]):
    """What a node saves of a scope."""


class Scope:
    """One running call or formula, with the values that the calls inside it may reuse.

    Unless it `keeps` them for a derivative, it holds only the latest new value of each expression.
    With `sees_writes`, no array changes unnoticed while it runs, so each is read only once.
    """

    def __init__(self, inherited: Prepared | None, keeps: bool, sees_writes: bool) -> None:
        self.prepared, self.keeps, self._sees_writes = Prepared(inherited or ()), keeps, sees_writes
        self._latest: dict[str, _Entry] = {}
        self._digests: dict[Hashable, tuple[Hashable, Any]] = {}

    def running(self) -> Setting:
        return Setting(state, "scope", self)

    def find(self, expression: str, operands: Sequence[Any], make: Callable[[], Any]) -> _Entry:
        key = (expression, *map(self._key, operands))
        entry = self.prepared.get(key) or self._latest.get(expression)
        if entry is None or entry.key != key:
            entry = _Entry(key, make())
            if self.keeps:
                self.prepared[key] = entry
            else:
                self._latest[expression] = entry
        return entry

    def _key(self, value: Any) -> Hashable:
        if type(value) in (list, tuple):
            return tuple(map(self._key, value))
        if type(value) is Coo:
            return value.shape, self._key(value.indices), self._key(value.values)
        if type(value) in PAYLOADS:
            if not self._sees_writes:
                return _digest(value)
            place = footprint(value), version_of(value)
            if place not in self._digests:
                self._digests[place] = _digest(value), value  # which keeps its address taken
            return self._digests[place][0]
        if isinstance(value, int | float | complex | str | np.dtype):
            return repr(value)  # unlike ==, this tells 0.0 from -0.0 and from False
        return _Identity(value)


def _digest(payload: Any) -> tuple[Any, ...]:
    array = PAYLOADS[type(payload)].to_host(payload)
    content = hashlib.sha256(np.ascontiguousarray(array).data).digest()
    return type(payload), array.shape, array.dtype, content


def running_prepared() -> Prepared | None:
    return None if state.scope is None else state.scope.prepared


class Preparation:
    """One run of a kernel that has prepared values."""

    def __init__(self) -> None:
        self._scope = state.scope
        self._entries: list[_Entry] = []

    def value(self, expression: str, operands: Sequence[Any], *call: Any) -> Any:
        """`call` is the function that computes it, and its arguments."""

        def make() -> Any:
            with Setting(state, "scope", None):
                return call[0](*call[1:])

        if self._scope is None:
            return make()
        self._entries.append(self._scope.find(expression, operands, make))
        return self._entries[-1].value

    def run(self, kernel: Callable[..., Any], *args: Any) -> Any:
        # Operators that the kernel itself calls are no part of the formulas.
        with Setting(state, "scope", None), ExitStack() as locks:
            for entry in sorted(self._entries, key=id):
                locks.enter_context(entry.lock)
            result = kernel(*args)
            kept = {id(owner(each)) for entry in self._entries for each in _arrays(entry.value)}
            return _unshared(result, kept)


def _arrays(value: Any) -> Iterator[Any]:
    if type(value) in PAYLOADS:
        yield value
    elif isinstance(value, tuple | list):
        for item in value:
            yield from _arrays(item)


def _unshared(result: Any, kept: set[int]) -> Any:
    """Callers may write to a result, so it must not be part of a prepared value."""
    if isinstance(result, tuple):
        return tuple([_unshared(each, kept) for each in result])
    return result.copy() if type(result) in PAYLOADS and id(owner(result)) in kept else result
