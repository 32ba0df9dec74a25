"""The checks of one trace, as one straight-line Python function."""

from __future__ import annotations

import copy
import gc
import itertools
import operator
from collections.abc import Callable, Container, Iterable, Sequence
from types import CellType, EllipsisType, NoneType, NotImplementedType
from typing import Any, TypeAlias

import numpy as np

from opgrad_runtime.base.backends import Device
from opgrad_runtime.base.dtypes import DType
from opgrad_runtime.tensor.tensor import Size, Tensor
from opgrad_runtime.tensor.unwrapping import current

# From a call's `args`, `kwargs` and tensors to the other tensors in reach, or None if it differs.
Check: TypeAlias = Callable[[Any, Any, Sequence[Tensor]], list[Any] | None]

ABSENT = object()
SIMPLE = (bool, int, float, complex, str, NoneType)
_VALUES = frozenset({*SIMPLE, bytes, range, EllipsisType, NotImplementedType, Size, DType, Device})


def metadata_of(tensor: Tensor) -> tuple[Any, ...] | None:
    """What a trace assumes of a tensor, or None if compiled code cannot take it."""
    if tensor._tag.key and current(tensor)._tag.key:
        return None
    data = tensor._data
    return data.shape, data.strides, data.dtype, tensor._node is None, type(tensor)


def is_value(thing: Any) -> bool:
    """Whether it is immutable throughout, so that an equal one can stand for it."""
    kind = type(thing)
    if kind is tuple:
        return all(map(is_value, thing))
    if kind is slice:
        return is_value((thing.start, thing.stop, thing.step))
    return kind in _VALUES or issubclass(kind, (np.number, np.bool_, np.dtype))


def equal(now: Any, then: Any) -> bool:
    """Equality with a value, which tells 1 from 1.0 and 0.0 from -0.0, and holds for NaN."""
    if type(now) is not type(then):
        return False
    if type(then) is tuple:
        return len(now) == len(then) and (
            all(map(operator.is_, now, then)) or all(map(equal, now, then))
        )
    if isinstance(then, float | complex | np.inexact | slice):
        return bool(now == then or then != then) and repr(now) == repr(then)
    return bool(now == then)


def contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return ABSENT


def slot(descriptor: Any, owner: Any) -> Any:
    try:
        return descriptor.__get__(owner)
    except AttributeError:
        return ABSENT


def cached_by(function: Any) -> list[Any]:
    """The keys and results that an `lru_cache` holds, found through the garbage collector."""
    held = [each for each in gc.get_referents(function) if each is not vars(function)]
    table = [each for each in held if type(each) is dict][-1]
    if function.cache_parameters()["maxsize"] is None:
        return [*table, *table.values()]
    return [each for each in held if each is not table and not isinstance(each, type)]


def still_caches(function: Any, held: Sequence[Any]) -> bool:
    return set(map(id, cached_by(function))).issuperset(map(id, held))


class Guards:
    """Collects statements. The program's own objects and text enter only as named constants.

    A statement may have a label, by which it can be left out.
    """

    def __init__(self) -> None:
        helpers = (equal, contents, slot, still_caches, current)
        self._scope: dict[str, Any] = {"ABSENT": ABSENT, **{f.__name__: f for f in helpers}}
        self._statements: list[tuple[str, int | None]] = []
        self._numbers = itertools.count()

    def without(self, labels: Container[int]) -> Guards:
        """A copy. Its names stay apart from those that this one comes to use."""
        made = copy.copy(self)
        made._scope = dict(self._scope)
        made._statements = [x for x in self._statements if x[1] is None or x[1] not in labels]
        return made

    def continued(self) -> Guards:
        """Empty guards, which a copy of these can be extended with."""
        made = Guards()
        made._numbers = self._numbers
        return made

    def extend(self, other: Guards) -> None:
        self._scope |= other._scope
        self._statements += other._statements

    def constant(self, thing: Any) -> str:
        name = f"c{next(self._numbers)}"
        self._scope[name] = thing
        return name

    def is_constant(self, expression: str) -> bool:
        return expression in self._scope

    def variable(self) -> str:
        return f"v{next(self._numbers)}"

    def assign(self, target: str, expression: str) -> str:
        self._statements.append((f"{target} = {expression}", None))
        return target

    def bind(self, expression: str) -> str:
        return expression if expression.isidentifier() else self.assign(self.variable(), expression)

    def unpack(self, expression: str, count: int) -> list[str]:
        """Variables for the items of an iterable, which must have `count` of them."""
        names = [self.variable() for _ in range(count)]
        self.assign(f"[{', '.join(names)}]", expression)
        return names

    def require(self, condition: str, label: int | None = None) -> None:
        self._statements.append((f"if not ({condition}): return None", label))

    def require_alias(self, expression: str, other: str, label: int | None = None) -> None:
        if not (self.is_constant(expression) and self.is_constant(other)):
            self.require(f"{expression} is {other}", label)

    def require_same(self, expression: str, thing: Any, label: int | None = None) -> str:
        self.require_alias(expression, name := self.constant(thing), label)
        return name

    def require_equal(self, expression: str, value: Any, label: int | None = None) -> None:
        name = self.constant(value)
        self.require(f"(now := {expression}) is {name} or equal(now, {name})", label)

    def require_metadata(self, name: str, metadata: tuple[Any, ...] | None) -> None:
        """That `metadata_of` gives this for a tensor whose type is known."""
        if metadata is None:
            self.require(f"{name}._tag.key and current({name})._tag.key")
            return
        shape, strides, dtype = map(self.constant, metadata[:3])
        self.require(
            f"not ({name}._tag.key and current({name})._tag.key)"
            f" and (now := {name}._data).shape == {shape} and now.strides == {strides}"
            f" and (now.dtype is {dtype} or now.dtype == {dtype})"
            f" and {name}._node is {'' if metadata[3] else 'not '}None"
        )

    def require_distinct(self, expressions: Sequence[str]) -> None:
        if len(expressions) == 2:
            self.require(" is not ".join(expressions))
        elif len(expressions) > 2:
            ids = ", ".join(f"id({each})" for each in expressions)
            self.require(f"len({{{ids}}}) == {len(expressions)}")

    @property
    def count(self) -> int:
        return len(self._statements)

    def build(self, results: Iterable[str]) -> Check:
        body = [*(text for text, _ in self._statements), f"return [{', '.join(results)}]"]
        lines = [
            "def check(args, kwargs, tensors):",
            "    try:",
            *(f"        {statement}" for statement in body),
            "    except Exception:",  # a path has come to lead nowhere
            "        return None",
        ]
        exec(compile("\n".join(lines), "<opgrad.compile guards>", "exec"), self._scope)
        check: Check = self._scope.pop("check")
        return check
