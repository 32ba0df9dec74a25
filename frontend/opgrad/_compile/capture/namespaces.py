"""The attributes of the objects within reach, which are followed by the names that lines use."""

from __future__ import annotations

import types
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from opgrad._compile.capture.bytecode import Line
from opgrad._compile.capture.guards import Guards


@dataclass
class Namespace:
    """The attributes of one object."""

    expression: str
    entries: Mapping[str, Any]
    is_class: bool = False
    is_trusted: bool = False  # it may gain names lazily, and computed names do not open it
    is_sparse: bool = False  # it is mostly empty, so only names that were probed must stay absent
    is_whole: bool = False  # code that is not watched can read any of it
    is_record: bool = False  # `==` and `repr` read all of it, in C
    followed: set[str] = field(default_factory=set)


def is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


class Namespaces:
    """A name is followed in every namespace, as bytecode does not say whose attribute it is."""

    def __init__(self, guards: Guards, found: Callable[[tuple[str, Any]], None]) -> None:
        self._guards, self._found = guards, found
        self._spaces: list[Namespace] = []
        self._probed: set[str] = set()
        self._reflects = self._compares = False
        self.holders: dict[int, Any] = {}  # the dicts themselves, by their ids
        self.names: set[str] = set()
        self.strings: set[str] = set()  # those within reach, any of which `getattr` may be given

    def add(self, space: Namespace, names: Iterable[str] = ()) -> None:
        if not space.is_trusted:  # a name that is followed later must give what is there now
            if type(space.entries) is dict:
                self.holders[id(space.entries)] = space.entries
            space.entries = dict(space.entries)
        self._spaces.append(space)
        self._follow(space, names)

    def use(self, line: Line) -> None:
        self._probed |= line.probed
        if line.compares > self._compares or not line.attributes <= self.names:
            self._compares |= line.compares
            self.names |= line.attributes
            self.follow_all()
        if line.reflects:
            self.reflect()

    def reflect(self) -> None:
        """Follow every attribute from now on, as the call can compute their names."""
        if not self._reflects:
            self._reflects = True
            self.follow_all()

    def follow_all(self) -> None:
        for space in self._spaces:
            self._follow(space)

    def entry(self, expression: str, entries: Mapping[str, Any], name: str) -> None:
        key = self._guards.constant(name)
        if name in entries:
            self._found((f"{expression}[{key}]", entries[name]))
        else:
            self._guards.require(f"{key} not in {expression}")

    def _follow(self, space: Namespace, names: Iterable[str] = ()) -> None:
        space.is_whole |= space.is_record and self._compares
        wanted = space.entries.keys() & self.names
        if space.is_whole or (self._reflects and not space.is_trusted):
            wanted |= {name for name in space.entries if not is_special(str(name))}
        elif self._reflects:
            wanted |= space.entries.keys() & self.strings
        for name in sorted(wanted.union(names) - space.followed, key=str):
            space.followed.add(name)
            found = space.entries[name]
            if space.is_class and type(found) is types.FunctionType:  # a method is seldom replaced
                read = f"{space.expression}[{self._guards.constant(name)}]"
                self._found((self._guards.require_same(read, found), found))
            elif not (space.is_class and name == "_abc_impl"):  # the cache of `isinstance`
                self.entry(space.expression, space.entries, name)

    def require_no_new_names(self) -> None:
        """An attribute that is added later can hide another, or be the one that `hasattr` seeks."""
        guards = self._guards
        probed = self._probed | self.strings if self._reflects else self._probed
        for space in self._spaces:
            read = space.expression
            if space.is_trusted:
                continue
            if space.is_sparse:
                if absent := frozenset(probed - space.followed):
                    guards.require(f"{guards.constant(absent)}.isdisjoint({read})")
            elif self._reflects or space.is_whole:
                guards.require(f"[*{read}] == {guards.constant([*space.entries])}")
            else:
                if absent := frozenset(self.names - space.followed):
                    guards.require(f"{read}.keys().isdisjoint({guards.constant(absent)})")
                if space.is_class:  # Python calls special methods without naming them
                    guards.require(f"len({read}) == {len(space.entries)}")
