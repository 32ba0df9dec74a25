"""Writing programs. Constants are folded, and what was computed before is not written again."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from opgrad_loops.form.functions import FUNCTIONS, LARGEST_INT, result_type
from opgrad_loops.form.program import (
    BOOL,
    FALSE,
    FLOAT,
    INT,
    SINGLE,
    TRUE,
    ZERO,
    Allocate,
    Apply,
    Atom,
    Block,
    Check,
    Constant,
    Failure,
    Foreign,
    If,
    Load,
    Loop,
    Region,
    Scalar,
    Shuffle,
    Statement,
    Store,
    Type,
    Value,
    Vector,
    constant,
    region_of,
)

Operand = Atom | float  # a Python number takes the type of the atoms beside it
_ATOMS = frozenset({Value, Constant})


class Builder:
    def __init__(self) -> None:
        self.block = Block()
        self.definitions: dict[Atom, Apply] = {}
        self.counts: dict[Atom, Atom] = {}  # for the index of each counted loop
        self._known: dict[Any, Atom] = {}  # what is in scope, oldest first

    def emit(self, statement: Statement) -> list[Atom]:
        self.block.statements.append(statement)
        return list(statement.results)

    @contextlib.contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        """Append to `block`, which the present one holds or will hold."""
        outer, count, self.block = self.block, len(self._known), block
        try:
            yield block
        finally:
            self.block = outer
            while len(self._known) > count:
                self._known.popitem()

    def apply(self, function: str | Foreign, *operands: Operand) -> Atom:
        args: list[Any] = [*operands]
        if not _ATOMS.issuperset(map(type, args)):
            typed = args[1:] if function in ("where", "spread") else args
            kind = next((each.type for each in typed if type(each) in _ATOMS), None)
            args = [each if type(each) in _ATOMS else constant(each, kind) for each in args]
        key = function, *args
        found = (
            self._known.get(key) or self._folded(function, args) or self._reduced(function, *args)
        )
        if found is None:
            found = Value(result_type(function, [each.type for each in args]))
            self.definitions[found] = Apply(args, [found], function=function)
            self.emit(self.definitions[found])
        self._known[key] = found
        return found

    def cast(self, atom: Atom, kind: Type) -> Atom:
        if atom.type is kind or isinstance(kind, Region):
            return atom
        if isinstance(kind, Vector):
            return self.shuffle([self.cast(atom, kind.element)], (0,) * kind.lanes, kind)
        if kind is BOOL:
            return self.apply("not_equal", atom, 0)
        if kind is SINGLE:
            return self.apply("to_single", self.cast(atom, FLOAT))
        return self.apply("to_float" if kind is FLOAT else "to_int", atom)

    def shuffle(self, atoms: list[Atom], picks: tuple[int, ...], kind: Type) -> Atom:
        return self.remembered(
            (picks, kind, *atoms), lambda: self.emit(Shuffle(atoms, [Value(kind)], picks=picks))[0]
        )

    def remembered(self, key: Any, write: Callable[[], Atom]) -> Atom:
        """What `write` gave for this key, if that is still in scope."""
        found = self._known.get(key)
        if found is None:
            found = self._known[key] = write()
        return found

    def total(self, function: str, start: Atom, atoms: Sequence[Atom]) -> Atom:
        for atom in atoms:
            start = self.apply(function, start, atom)
        return start

    def load(self, buffer: Atom, position: Atom, kind: Type | None = None) -> Atom:
        kind = kind or region_of(buffer).element
        assert kind is not None
        return self.emit(Load([buffer, position], [Value(kind)]))[0]

    def store(self, buffer: Atom, position: Atom, value: Atom, *, adds: bool = False) -> None:
        self.emit(Store([buffer, position, value], adds=adds))

    def allocate(self, region: Region, lengths: Sequence[Atom]) -> Atom:
        return self.emit(Allocate(list(lengths), [Value(region)]))[0]

    def check(self, condition: Atom, failure: Failure, *details: Atom) -> None:
        if condition != TRUE and (Check, condition) not in self._known:
            self._known[Check, condition] = TRUE
            self.emit(Check([condition, *details], failure=failure))

    def loop(
        self,
        limit: Atom,
        starts: Sequence[Atom],
        step: Callable[..., Sequence[Atom] | None],
        **options: Any,
    ) -> list[Atom]:
        """`step(index, *carried)` writes the body, and returns what it yields."""
        body = Block([Value(INT), *(Value(each.type) for each in starts)])
        if limit.type is INT:
            self.counts[body.params[0]] = limit
        with self.inside(body):
            body.yields = list(step(*body.params) or ())
        results = [each.fresh() for each in body.params[1:]]
        return self.emit(Loop([limit, *starts], results, [body], **options))

    def branch(
        self, condition: Atom, *sides: Callable[[], Sequence[Atom] | None], **options: Any
    ) -> list[Atom]:
        """Each of the two sides writes its block, and returns what it yields."""
        blocks = [Block(), Block()]
        for block, side in zip(blocks, sides, strict=True):
            with self.inside(block):
                block.yields = list(side() or ())
        results = [Value(each.type) for each in blocks[0].yields]
        return self.emit(If([condition], results, blocks, **options))

    def _folded(self, function: str | Foreign, args: Sequence[Atom]) -> Atom | None:
        if Value in map(type, args):
            return None
        numbers = [_number(each) for each in args]
        if isinstance(function, Foreign) or any(each is None for each in numbers):
            return None
        kind = result_type(function, [each.type for each in args])
        if function == "left_shift" and numbers[1] > 63:
            return None
        try:
            with np.errstate(all="ignore"):
                value = FUNCTIONS[function](*numbers)
        except (ArithmeticError, ValueError):  # a check before it raises
            return None
        return None if kind is INT and abs(int(value)) > LARGEST_INT else constant(value, kind)

    def _reduced(self, function: str | Foreign, *args: Atom) -> Atom | None:
        """The call's value by an identity that holds for every number, NaN and -0.0 included."""
        first, last, is_int = args[0], args[-1], args[-1].type is INT
        match function, [each.value if isinstance(each, Constant) else None for each in args]:
            case ("multiply" | "scale" | "mutual_scale" | "divide" | "floor_divide", [_, 1]):
                return first
            case ("multiply" | "scale", [1, _]):
                return last
            case ("multiply", [0, _] | [_, 0]) if is_int:
                return ZERO
            case ("scale" | "mutual_scale", [0, _]) | ("mutual_scale", [_, 0]):
                return constant(0, last.type)
            case ("scale" | "mutual_scale", [_, float(factor)]) if math.isfinite(factor):
                return self.apply("multiply", first, last) if factor else None
            case ("multiply", [_, -1]):
                return self.apply("negative", first)
            case ("add", [0, _]) if is_int:
                return last
            case ("add" | "subtract", [_, 0]) if is_int:
                return first
            case ("subtract", [_, int(amount)]):
                return self.apply("add", first, -amount)
            case ("add", [int(), None]):
                return self.apply("add", last, first)
            case ("add", [None, int(amount)]):
                return self._added(first, amount)
            case ("subtract" | "equal" | "less_equal" | "minimum" | "maximum", _) if (
                is_int and first == last
            ):
                return {"subtract": ZERO, "equal": TRUE, "less_equal": TRUE}.get(function, first)
            case ("where" | "spread", [bool(holds), *_]):
                return args[1] if holds else ZERO if function == "spread" else last
            case ("where", _) if args[1] == last:
                return last
            case ("where", [_, True, False]):
                return first
            case ("logical_and" | "logical_or", [bool(), None]):
                return self.apply(function, last, first)
            case ("logical_and" | "logical_or", [_, bool(holds)]):
                return first if holds == (function == "logical_and") else last
            case ("wrap", [int(index), _]):
                return self.apply("add", last, first) if index < 0 else first
            case ("wrap", _) if first in self.counts:
                return first
            case ("in_range", _) if self.counts.get(first) == last:
                return TRUE
            case ("differs", _) if first == last:
                return FALSE
        return None

    def _added(self, value: Atom, amount: int) -> Atom | None:
        """(x + 1) + 2 as x + 3, so that equal indices and lengths are one value."""
        match self.definitions.get(value):
            case Apply([inner, Constant(value=earlier)], function="add"):
                fits = abs(earlier + amount) <= LARGEST_INT
                return self.apply("add", inner, earlier + amount) if fits else None
        return None


def _number(atom: Atom) -> Any:
    """A constant as the Python back end would hold it."""
    if not isinstance(atom, Constant) or not isinstance(atom.type, Scalar):
        return None
    return atom.value if atom.type in (BOOL, INT) else np.dtype(atom.type.value).type(atom.value)
