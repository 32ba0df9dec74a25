"""Which values depend on the inputs that are being differentiated. The others cost nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from opgrad_loops.form.functions import ROUNDINGS
from opgrad_loops.form.program import (
    FLOAT,
    Apply,
    Atom,
    If,
    Load,
    Loop,
    Program,
    Region,
    Statement,
    Store,
    Value,
    walk,
)

_Item: TypeAlias = Atom | Region


class Activity:
    """`atom in activity` holds for such floats, and for the buffers that may hold one."""

    def __init__(self, program: Program, inputs: Iterable[Value]) -> None:
        reaches: dict[_Item, list[_Item]] = defaultdict(list)
        for statement in walk(program.body.statements):
            for source, target in _flows(statement):
                if target.type is FLOAT or getattr(target.type, "element", None) is FLOAT:
                    reaches[_item(source)].append(_item(target))
        waiting = [*map(_item, inputs)]
        self._found = set(waiting)
        while waiting:
            new = set(reaches[waiting.pop()]) - self._found
            self._found |= new
            waiting += new

    def __contains__(self, atom: Atom) -> bool:
        return _item(atom) in self._found

    def add(self, atom: Atom) -> None:
        self._found.add(_item(atom))


def _item(atom: Atom) -> _Item:
    return atom.type if isinstance(atom.type, Region) else atom


def _flows(statement: Statement) -> Iterator[tuple[Atom, Atom]]:
    match statement:
        case Apply(args, [result]) if statement.function not in ROUNDINGS:
            yield from ((arg, result) for arg in args)
        case Load([buffer, _], [result]):
            yield buffer, result
        case Store([buffer, _, value]):
            yield value, buffer
        case If():
            for block in statement.blocks:
                yield from zip(block.yields, statement.results, strict=True)
        case Loop():
            for start, param, following, result in statement.carried():
                yield from ((start, param), (following, param), (param, result))
