"""Which loops need no tape, because the reverse sweep can compute each iteration again.

The iterations must share nothing but sums, and what they read must still be there.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator

from opgrad_loops.form.program import (
    Allocate,
    Apply,
    Atom,
    Block,
    Constant,
    Load,
    Loop,
    Program,
    Region,
    Value,
    blocks_in,
    defined_in,
    free_in,
    region_of,
    walk,
    written,
)
from opgrad_loops.form.sums import carries_only_sums

_SMALL = 64  # elements, which any loop may copy


def outer_buffers(loop: Loop) -> list[Value]:
    return [each for each in free_in(loop.body) if isinstance(each.type, Region)]


class Independence:
    def __init__(self, program: Program) -> None:
        statements = list(walk(program.body.statements))
        self._definitions = {s.results[0]: s for s in statements if isinstance(s, Apply)}
        # A length from inside a loop might differ between two buffers of one statement.
        steady = {*program.inputs, *_outside_loops(program.body)}
        self._shapes: dict[Region, set[tuple[Atom, ...] | None]] = defaultdict(set)
        for each in statements:
            if isinstance(each, Allocate):
                is_steady = all(isinstance(n, Constant) or n in steady for n in each.args)
                self._shapes[region_of(each.results[0])].add(
                    tuple(each.args) if is_steady else None
                )

    def snapshots(
        self, loop: Loop, overwritten: set[Region]
    ) -> dict[Atom, tuple[Atom, ...]] | None:
        """The buffers to copy before the loop, each with its shape, or None if it needs a tape.

        `overwritten` is what changes between the loop and its reverse.
        """
        if not loop.is_counted or not carries_only_sums(loop):
            return None
        loaded = {each.args[0].type for each in walk([loop]) if isinstance(each, Load)}
        stored, found = written([loop]), {}
        for buffer in outer_buffers(loop):
            if buffer.type in loaded and buffer.type in stored:
                return None
            if buffer.type in loaded and buffer.type in overwritten:
                shape, *others = self._shapes[region_of(buffer)] or {None}
                if shape is None or others or _hands_on(loop, buffer):
                    return None
                if not self._outweighs(loop, shape):
                    return None
                found[buffer] = shape
        return dict(found.items())

    def _outweighs(self, loop: Loop, shape: tuple[Atom, ...]) -> bool:
        """Whether the loop does more than one pass over an array of this shape would."""
        lengths = [each for each in shape if isinstance(each, Value)]
        if math.prod(each.value for each in shape if isinstance(each, Constant)) > _SMALL:
            return False
        counts = [each.args[0] for each in walk([loop]) if isinstance(each, Loop)]
        spanned = {term for count in counts for term in self._terms(count)}
        return spanned.issuperset(lengths) and _depth(Block([], [loop])) > len(lengths)

    def _terms(self, atom: Atom) -> Iterator[Atom]:
        """What a count is made of by adding and bounding."""
        yield atom
        found = self._definitions.get(atom) if isinstance(atom, Value) else None
        if found and found.function in ("add", "subtract", "maximum"):
            for arg in found.args:
                yield from self._terms(arg)

    def follow(self, names: dict[Atom, Atom]) -> None:
        """Take in a copy of some statements, given the new name of each value."""
        for old, new in names.items():
            if isinstance(old, Value) and isinstance(new, Value) and old in self._definitions:
                args = [names.get(each, each) for each in self._definitions[old].args]
                self._definitions[new] = Apply(
                    args, [new], function=self._definitions[old].function
                )


def _hands_on(loop: Loop, buffer: Value) -> bool:
    """Whether it gives the buffer another name, which a copy's region could not have."""
    starts = [arg for each in walk([loop]) if each.blocks for arg in each.args]
    return buffer in starts or any(buffer in block.yields for block in blocks_in(loop.body))


def _outside_loops(block: Block) -> Iterator[Value]:
    yield from defined_in(block)
    for statement in block.statements:
        for inner in () if isinstance(statement, Loop) else statement.blocks:
            yield from _outside_loops(inner)


def _depth(block: Block) -> int:
    depths = [
        isinstance(each, Loop) + _depth(inner) for each in block.statements for inner in each.blocks
    ]
    return max(depths, default=0)
