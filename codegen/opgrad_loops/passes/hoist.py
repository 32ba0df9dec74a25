"""Taking checks out of innermost loops.

An index that is affine in the loop's own is in range throughout if it is at both ends. So a loop
becomes two: one without those checks, for when a test before it passes, and the original, which
also serves negative indices and raises at the right iteration.
"""

from __future__ import annotations

from opgrad_loops.form.builder import Builder
from opgrad_loops.form.functions import GUARDED
from opgrad_loops.form.program import (
    INT,
    TAPE,
    TRUE,
    ZERO,
    Apply,
    Atom,
    Check,
    Constant,
    Load,
    Loop,
    Program,
    Renaming,
    Store,
    blocks_in,
    cloned,
    defined_in,
    renamed,
    substitute,
    walk,
)
from opgrad_loops.passes.vectorise import vectorise


def hoist(program: Program) -> Program:
    """Changes the program in place."""
    for block in blocks_in(program.body):
        builder = Builder()
        for statement in block.statements:
            inside = list(walk([statement]))[1:]
            if (
                isinstance(statement, Loop)
                and statement.is_counted
                and not any(isinstance(each, Loop) for each in inside)
            ):
                _Hoisting(builder, statement).run()
            else:
                builder.emit(statement)
        block.statements = builder.block.statements
    return program


class _Hoisting:
    def __init__(self, builder: Builder, loop: Loop) -> None:
        self._builder, self._loop, self._fast = builder, loop, cloned(loop, {})
        self._own = {value for block in blocks_in(self._fast.body) for value in defined_in(block)}
        self._names: Renaming = {}  # for the values that leave the fast loop
        self._assumed: list[Atom] = []
        index, last = self._fast.body.params[0], builder.apply("subtract", loop.args[0], 1)
        # Of each affine value: what it is in the first and the last iteration, and its step.
        self._ends: dict[Atom, tuple[Atom, Atom]] = {index: (ZERO, last)}
        self._steps: dict[Atom, int | None] = {index: 1}

    def run(self) -> None:
        builder, loop, body = self._builder, self._loop, self._fast.body
        body.statements = [each for each in body.statements if not self._leaves(each)]
        substitute(body, self._names)
        self._assume_no_aliases()
        holds = builder.total("logical_and", TRUE, self._assumed)
        slow = cloned(loop, {})
        slow.is_rare = True
        builder.branch(
            holds, lambda: vectorise(builder, self._fast, self._steps), lambda: builder.emit(slow)
        )
        builder.block.statements[-1].results = loop.results

    def _is_fixed(self, atom: Atom) -> bool:
        return atom not in self._own

    def _ends_of(self, atom: Atom) -> tuple[Atom, Atom]:
        return self._ends.get(atom, (atom, atom))

    def _leaves(self, statement: object) -> bool:
        match statement:
            case Check([condition, *_]) if self._is_fixed(self._names.get(condition, condition)):
                self._assumed.append(self._names.get(condition, condition))
                return True
            case Apply(args, [result], function=str(function)) if function not in GUARDED:
                found = self._replacement(function, renamed(args, self._names), result)
                if found is not None:
                    self._names[result] = found
                    return True
        return False

    def _replacement(self, function: str, args: list[Atom], result: Atom) -> Atom | None:
        apply, moving = self._builder.apply, [each for each in args if not self._is_fixed(each)]
        if not moving:
            return apply(function, *args)
        if not all(each in self._ends for each in moving):
            return None
        at_ends = list(zip(*map(self._ends_of, args), strict=True))
        is_linear = len(moving) == 1 or function in ("add", "subtract")
        match function:
            case "in_range" | "product_fits" if is_linear and self._is_fixed(args[-1]):
                # A check needs it at both ends, and then it holds between them.
                return apply("logical_and", *(apply(function, *each) for each in at_ends))
            case "product_fits" if is_linear:
                return self._replacement(function, args[::-1], result)
            case "wrap" if self._is_fixed(args[1]):
                self._assumed += [apply("greater_equal", index, 0) for index, _ in at_ends]
                return args[0]
            case "spread" if self._is_fixed(args[0]):
                self._assumed.append(args[0])
                return args[1]
            case "add" | "subtract" | "negative" | "multiply" if is_linear and result.type is INT:
                first, last = (apply(function, *each) for each in at_ends)
                self._ends[result], self._steps[result] = (first, last), self._step(function, args)
        return None

    def _step(self, function: str, args: list[Atom]) -> int | None:
        """None if it is not a constant."""
        steps = [self._steps.get(each, 0) for each in args]
        known = [each for each in steps if each is not None]
        factors = [each.value for each in args if isinstance(each, Constant)]
        if len(known) < len(steps) or (function == "multiply" and not factors):
            return None
        if function == "multiply":
            return int(sum(known) * factors[0])
        return sum(known) if function == "add" else sum(known[:-1]) - known[-1]

    def _assume_no_aliases(self) -> None:
        accesses = [each for each in walk([self._fast]) if isinstance(each, Load | Store)]
        buffers = [each.args[0] for each in accesses if each.args[0].type is not TAPE]
        buffers = [each for each in dict.fromkeys(buffers) if self._is_fixed(each)]
        stored = {each.args[0] for each in accesses if isinstance(each, Store)}
        self._assumed += [
            self._builder.apply("differs", first, second)
            for position, first in enumerate(buffers)
            for second in buffers[:position]
            if first.type is second.type and not stored.isdisjoint((first, second))
        ]
