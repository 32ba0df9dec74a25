"""What a Python expression stands for while a kernel is read.

A number is an atom, and a tuple is a tuple. The other kinds are here. All but `Static` may hold
atoms, which is what a branch or a loop hands on.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from opgrad_loops.form.program import (
    BOOL,
    FALSE,
    INT,
    TRUE,
    Atom,
    Constant,
    Scalar,
    Value,
    region_of,
)

ATOMS = (Value, Constant)


class List(tuple[Any, ...]):
    """A list that is written out, which as an index means something else than a tuple does."""


class Record(tuple[Any, ...]):
    """A named tuple. `record_type` gives the subclass for each of the user's classes."""

    fields: tuple[str, ...]


@functools.cache
def record_type(fields: tuple[str, ...]) -> type[Record]:
    return type("Record", (Record,), {"fields": fields})


@dataclass(frozen=True, eq=False)
class Static:
    """A Python object that is known now: a module, a function, a string, a dtype."""

    object: Any


NONE, UNBOUND = Static(None), Static(NotImplemented)


@dataclass(frozen=True, eq=False)
class Array:
    """A view of a buffer. The offset and the strides count elements."""

    buffer: Atom
    offset: Atom
    shape: tuple[Atom, ...]
    strides: tuple[Atom, ...]

    @property
    def element(self) -> Scalar:
        return region_of(self.buffer).element or INT


@dataclass(frozen=True, eq=False)
class Lazy:
    """An array whose elements are computed where they are used, so an expression is one loop."""

    shape: tuple[Atom, ...]
    element: Scalar
    at: Callable[[Sequence[Atom]], Atom]
    reads: tuple[Array, ...]  # in step with its own indices
    strays: tuple[Array, ...] = ()  # read in any other order


@dataclass(frozen=True, eq=False)
class Series:
    """What `range`, `zip` and the like give."""

    count: Atom
    item: Callable[[Atom], Any]
    is_unrolled: bool = False  # its items may be of different kinds, and its count is constant
    is_rare: bool = False  # as for a loop


@dataclass(frozen=True, eq=False)
class Maybe:
    """`value` if the flag is true, and else `absent`, which is NONE or UNBOUND."""

    flag: Atom
    value: Any
    absent: Static


class Conflict(Exception):
    """Two paths give a variable values of different kinds. It is an error to use it then."""


def describe(value: Any) -> str:
    match value:
        case Value() | Constant():
            return (
                "a bool" if value.type is BOOL else "an integer" if value.type is INT else "a float"
            )
        case Array() | Lazy():
            return f"a {len(value.shape)}-d array of {value.element.value}"
        case tuple():
            return f"a {'list' if isinstance(value, List) else 'tuple'} of {len(value)}"
        case Static(object=thing):
            name = getattr(thing, "__name__", None)
            return "None" if thing is None else f"`{name}`" if name else f"a {type(thing).__name__}"
        case Maybe():
            return describe(value.value)
    return "an iterator" if isinstance(value, Series) else "a slice"


def mapped(value: Any, change: Callable[[Atom], Atom]) -> Any:
    """The same kind of value on other atoms."""
    match value:
        case Value() | Constant():
            return change(value)
        case tuple():
            return type(value)(mapped(each, change) for each in value)
        case Array(buffer, offset, shape, strides):
            return Array(*mapped((buffer, offset, shape, strides), change))
        case Maybe(flag, inner):
            return replace(value, flag=change(flag), value=mapped(inner, change))
    return value


def merged(
    first: Any, second: Any, join: Callable[[Atom, Atom], Atom], blank: Callable[[Atom], Atom]
) -> Any:
    """One value that stands for both, with `join` of the atoms in which they differ.

    Where one is absent, `blank` gives what to put opposite each of the other's atoms.
    """
    if first is second or (isinstance(first, ATOMS) and first == second):
        return first
    for each in (first, second):
        if isinstance(each, Conflict):
            raise each
    for absent in (UNBOUND, NONE):
        (flag, a), (other, b) = _split(first, absent), _split(second, absent)
        if (flag, other) != (TRUE, TRUE):
            a, b = mapped(b, blank) if a is absent else a, mapped(a, blank) if b is absent else b
            return Maybe(merged(flag, other, join, blank), merged(a, b, join, blank), absent)
    match first, second:
        case (Value() | Constant(), Value() | Constant()):
            return join(first, second)
        case (tuple(), tuple()) if type(first) is type(second) and len(first) == len(second):
            pairs = zip(first, second, strict=True)
            return type(first)([merged(a, b, join, blank) for a, b in pairs])
        case (Array(), Array()) if describe(first) == describe(second):
            one, two = ((x.buffer, x.offset, x.shape, x.strides) for x in (first, second))
            return Array(*merged(one, two, join, blank))
        case (Static(a), Static(b)) if a is b or (isinstance(a, str) and a == b):
            return first
    if describe(first) == describe(second):
        raise Conflict(f"{describe(first)} that differs from path to path")
    is_grown = isinstance(first, ATOMS) and isinstance(second, Array)
    hint = "; make it an array from the start, as with np.zeros" * is_grown
    raise Conflict(f"{describe(first)} on one path and {describe(second)} on another{hint}")


def _split(value: Any, absent: Static) -> tuple[Atom, Any]:
    if isinstance(value, Maybe) and value.absent is absent:
        return value.flag, value.value
    return FALSE if value is absent else TRUE, value
