"""Where a program's buffers live.

The caller lends one workspace. The tape grows from its start and other buffers from its end, and
if they meet, the function returns and is called again with more. Nothing is ever freed: each
`Allocate` outside the tape has a few slots of its own, which it reuses.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir

from opgrad_loops.backends.llvm.instructions import DOUBLE, I1, I8, I64
from opgrad_loops.form.program import Allocate, Constant

POINTER = I8.as_pointer()
CELL = 8  # bytes, which hold an element of any type
_ALIGNMENT = 64
_MOST_ON_STACK = 64  # elements


class Memory:
    """`entry` writes where the function starts. `require(fits, missing)` may give up."""

    def __init__(
        self, entry: Any, builder: Any, start: Any, end: Any, require: Callable[[Any, Any], None]
    ) -> None:
        self._entry, self._builder, self._require = entry, builder, require
        self.tape, self._floor = self.variable(start), self.variable(end)

    def variable(self, initial: Any) -> Any:
        place = self._entry.alloca(initial.type)
        self._entry.store(initial, place)
        return place

    def allocate(self, statement: Allocate, lengths: Sequence[Any], held: Sequence[Any]) -> Any:
        """`held` are the buffers that may still hold what this statement gave earlier."""
        b = self._builder
        if statement.on_tape:
            size = self._bytes(lengths)
            self._require_room(size)
            start = b.load(self.tape)
            b.store(b.gep(start, [size]), self.tape)
            return start
        known = [each.value for each in statement.args if isinstance(each, Constant)]
        if len(known) == len(lengths) and math.prod(known) <= _MOST_ON_STACK:
            slots = [self._on_stack(math.prod(known)) for _ in range(len(held) + 1)]
            return self._unheld(slots, slots, held)
        places = [self.variable(POINTER(None)) for _ in range(len(held) + 1)]
        sizes = [self.variable(I64(-1)) for _ in places]
        slots = [b.load(each) for each in places]
        place, size = (self._unheld(each, slots, held) for each in (places, sizes))
        self._grow(place, size, self._bytes(lengths), statement.zeroed)
        return b.load(place)

    def _on_stack(self, count: int) -> Any:
        kind = ir.ArrayType(I64, max(count, 1))
        return self._entry.bitcast(self.variable(kind(None)), POINTER)

    def _unheld(self, choices: Sequence[Any], slots: Sequence[Any], held: Sequence[Any]) -> Any:
        """The choice for a slot that nobody holds. There are more slots than holders."""
        b, chosen = self._builder, choices[-1]
        for choice, slot in zip(choices[:-1], slots, strict=False):
            is_free = I1(1)
            for holder in held:
                is_free = b.and_(is_free, b.icmp_unsigned("!=", slot, holder))
            chosen = b.select(
                b.or_(is_free, b.icmp_unsigned("==", slot, POINTER(None))), choice, chosen
            )
        return chosen

    def _grow(self, place: Any, size: Any, needed: Any, zeroed: bool) -> None:
        """An outgrown block stays, as the tape may point to it. Doubling bounds the waste."""
        b = self._builder
        with b.if_then(b.icmp_signed(">", needed, b.load(size)), likely=False):
            doubled = b.mul(b.load(size), I64(2))
            larger = b.select(b.icmp_signed(">", doubled, needed), doubled, needed)
            taken = b.and_(b.add(larger, I64(_ALIGNMENT)), I64(-_ALIGNMENT))
            self._require_room(taken)
            start = b.gep(b.load(self._floor), [b.neg(taken)])
            for value, variable in ((start, self._floor), (start, place), (larger, size)):
                b.store(value, variable)
            if zeroed:
                fill = b.module.declare_intrinsic("llvm.memset", [POINTER, I64])
                b.call(fill, [start, I8(0), larger, I1(0)])

    def _bytes(self, lengths: Sequence[Any]) -> Any:
        """The size, or one that no machine has if that would overflow."""
        b, size, rough = self._builder, I64(CELL), DOUBLE(CELL)
        for length in lengths:
            size, rough = b.mul(size, length), b.fmul(rough, b.sitofp(length, DOUBLE))
        return b.select(b.fcmp_ordered("<", rough, DOUBLE(2.0**60)), size, I64(2**60))

    def _require_room(self, size: Any) -> None:
        b = self._builder
        room = b.sub(*(b.ptrtoint(b.load(each), I64) for each in (self._floor, self.tape)))
        self._require(b.icmp_signed("<=", size, room), b.sub(size, room))
