"""Writing a program again through the builder, with what is known by now.

Short loops are unrolled, settled branches chosen, repeated loads dropped, and `a[i] = a[i] + x`
becomes an addition to memory, which reads nothing as far as the later passes care.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from opgrad_loops.form.builder import Builder
from opgrad_loops.form.program import (
    Apply,
    Atom,
    Block,
    Check,
    Constant,
    Foreign,
    If,
    Load,
    Loop,
    Program,
    Region,
    Renaming,
    Statement,
    Store,
    Value,
    constant,
    define,
    region_of,
    renamed,
    written,
)
from opgrad_loops.passes.prune import prune

_MOST_UNROLLED, _MOST_UNROLLED_STATEMENTS = 16, 600


def simplify(program: Program, *, expands: bool = False) -> Program:
    """If it `expands` foreign functions into their formulas, their own derivatives are lost."""
    simplifier = _Simplifier(expands)
    simplifier.inline(program.body, [])
    return prune(Program(program.inputs, program.outputs, simplifier.builder.block))


def _unrolled_size(block: Block) -> float:
    """Infinite if a loop would remain."""
    size = 0.0
    for statement in block.statements:
        inside = sum(map(_unrolled_size, statement.blocks))
        if isinstance(statement, Loop):
            inside = _size_of_copies(statement.args[0], statement)
        size += 1 + inside
    return size


def _size_of_copies(limit: Atom, loop: Loop) -> float:
    most = 1 if loop.is_kept else _MOST_UNROLLED
    if isinstance(limit, Constant) and loop.is_counted and limit.value <= most:
        return limit.value and limit.value * _unrolled_size(loop.body)  # type: ignore[no-any-return]
    return float("inf")


class _Simplifier:
    def __init__(self, expands: bool) -> None:
        self.builder, self._expands = Builder(), expands
        self._names: Renaming = {}
        self._elements: dict[tuple[Atom, Atom], Atom] = {}  # what buffers are known to hold

    def inline(self, block: Block, args: Sequence[Atom]) -> list[Atom]:
        self._names.update(zip(block.params, args, strict=True))
        for statement in block.statements:
            found = self._statement(statement, renamed(statement.args, self._names))
            for result, atom in zip(statement.results, found, strict=True):
                self._names[result] = atom
                if isinstance(atom, Value):
                    atom.name = atom.name or result.name
        return renamed(block.yields, self._names)

    def _statement(self, statement: Statement, args: list[Atom]) -> Sequence[Atom]:
        match statement:
            case Apply(function=Foreign(formula=formula)) if formula and self._expands:
                found = formula(self.builder.apply, *args)
                return [constant(found) if isinstance(found, float) else found]
            case Apply(function=function):
                return [self.builder.apply(function, *args)]
            case Check(failure=failure):
                self.builder.check(args[0], failure, *args[1:])
                return []
            case Load(results=[result]):
                if (args[0], args[1]) not in self._elements:
                    self._elements[args[0], args[1]] = self.builder.load(
                        args[0], args[1], result.type
                    )
                return [self._elements[args[0], args[1]]]
            case Store(adds=adds):
                self._store(*args, adds=adds)
                return []
            case If():
                return self._if(statement, args[0])
            case Loop():
                return self._loop(statement, args[0], args[1:])
        return self._emit(statement, args, [])

    def _emit(self, statement: Statement, args: list[Atom], blocks: list[Block]) -> list[Atom]:
        results = define(statement.results, {})
        return self.builder.emit(replace(statement, args=args, results=results, blocks=blocks))

    def _forget(self, regions: set[Region]) -> None:
        self._elements = {at: x for at, x in self._elements.items() if at[0].type not in regions}

    def _store(self, buffer: Atom, position: Atom, value: Atom, *, adds: bool) -> None:
        earlier = None if adds else self._elements.get((buffer, position))
        match self.builder.definitions.get(value):
            case Apply([first, second], function="add") if earlier in (first, second):
                value, adds = second if first == earlier else first, True
            case Apply([first, second], function="subtract") if first == earlier:
                value, adds = self.builder.apply("negative", second), True
        self.builder.store(buffer, position, value, adds=adds)
        self._forget({region_of(buffer)})
        if not adds:
            self._elements[buffer, position] = value

    def _block(self, block: Block, params: list[Value]) -> Block:
        outer = dict(self._elements)
        with self.builder.inside(Block(params)) as made:
            made.yields = self.inline(block, params)
        self._elements = outer
        return made

    def _if(self, statement: If, condition: Atom) -> list[Atom]:
        if isinstance(condition, Constant):
            return self.inline(statement.blocks[not condition.value], [])
        chosen, other = blocks = [self._block(each, []) for each in statement.blocks]
        self._forget(written([statement]))
        pairs = list(zip(chosen.yields, other.yields, strict=True))
        on_numbers = not any(isinstance(each.type, Region) for each in statement.results)
        if on_numbers and not (chosen.statements or other.statements):
            return [self.builder.apply("where", condition, *pair) for pair in pairs]
        results = self._emit(statement, [condition], blocks)
        return [a if a == b else result for (a, b), result in zip(pairs, results, strict=True)]

    def _loop(self, loop: Loop, limit: Atom, carried: list[Atom]) -> list[Atom]:
        if isinstance(limit, Constant) and not limit.value:
            return carried
        if (
            isinstance(limit, Constant)
            and _size_of_copies(limit, loop) <= _MOST_UNROLLED_STATEMENTS
        ):
            for index in range(limit.value)[:: -1 if loop.descending else 1]:
                carried = self.inline(loop.body, [constant(index), *carried])
            return carried
        self._forget(written([loop]))
        params = define(loop.body.params, {})
        if loop.is_counted:
            self.builder.counts[params[0]] = limit
        body = self._block(loop.body, params)
        results = self._emit(loop, [limit, *carried], [body])
        steps = zip(carried, params[1:], body.yields, results, strict=False)
        return [start if after in (start, param) else end for start, param, after, end in steps]
