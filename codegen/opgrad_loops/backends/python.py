"""Programs as plain Python: for installs without LLVM, as the tests' reference, and to read."""

from __future__ import annotations

import collections
import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from opgrad_loops.form.functions import FUNCTIONS
from opgrad_loops.form.program import (
    BOOL,
    INT,
    Allocate,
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
    Scalar,
    Statement,
    Store,
    Value,
    region_of,
)

_OPERATORS = {
    "add": "+", "subtract": "-", "multiply": "*", "divide": "/", "floor_divide": "//",
    "remainder": "%", "less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">=",
    "equal": "==", "not_equal": "!=", "logical_and": "and", "logical_or": "or",
}  # fmt: skip


def source(program: Program, name: str = "run") -> str:
    """A function of the inputs and the outputs, with flat arrays for buffers."""
    return _Printer(program, name).source


def function(program: Program) -> Callable[..., None]:
    printer = _Printer(program, "run")
    exec(compile(printer.source, "<loop program>", "exec"), printer.scope)
    run: Callable[..., None] = np.errstate(all="ignore")(printer.scope["run"])
    return run


class _Printer:
    def __init__(self, program: Program, name: str) -> None:
        self.scope: dict[str, Any] = {**FUNCTIONS, "np": np, "inf": math.inf, "nan": math.nan}
        self.scope["failures"] = self._failures = list[Any]()
        self._names: dict[Value | Foreign, str] = {}
        self._taken = collections.Counter[str]()
        self._lines: list[str] = []
        self._depth = 0
        self._write(f"def {name}({self._list([*program.inputs, *program.outputs])}):")
        self._block(program.body)
        self.source = "\n".join(self._lines) + "\n"

    def _write(self, line: str) -> None:
        self._lines.append("    " * self._depth + line)

    def _name(self, named: Value | Foreign) -> str:
        """The number at its end keeps a name from every other, and from Python's own."""
        if named not in self._names:
            stem = re.sub(r"\W", "_", named.name, flags=re.ASCII) or "v"
            self._taken[stem] += 1
            self._names[named] = f"{stem}_{self._taken[stem]}"
        return self._names[named]

    def _atom(self, atom: Atom, *, bare: bool = False) -> str:
        """Floats are NumPy's, which unlike Python's give infinity and NaN where C does."""
        if isinstance(atom, Value):
            return self._name(atom)
        if bare or atom.type in (BOOL, INT) or not isinstance(atom.type, Scalar):
            return atom.spelling
        return f"np.{atom.type.value}({atom.spelling})"

    def _list(self, atoms: Iterable[Atom]) -> str:
        return ", ".join(map(self._atom, atoms))

    def _assign(self, targets: Sequence[Atom], atoms: Sequence[Atom]) -> None:
        if targets:
            self._write(f"{self._list(targets)} = {self._list(atoms)}")

    def _block(self, block: Block, targets: Sequence[Atom] = ()) -> None:
        self._depth += 1
        start = len(self._lines)
        for statement in block.statements:
            self._statement(statement)
        self._assign(targets, block.yields)
        if len(self._lines) == start:
            self._write("pass")
        self._depth -= 1

    def _statement(self, statement: Statement) -> None:
        args = [self._atom(each) for each in statement.args]
        result = self._list(statement.results)
        match statement:
            case Apply():
                self._write(f"{result} = {self._call(statement)}")
            case Load([buffer, _]):
                element = f"{args[0]}[{args[1]}]"
                is_int = region_of(buffer).element is INT
                self._write(f"{result} = {f'int({element})' if is_int else element}")
            case Store(adds=adds):
                self._write(f"{args[0]}[{args[1]}] {'+=' if adds else '='} {args[2]}")
            case Allocate(results=[buffer]):
                size, kind = " * ".join(args) or "1", region_of(buffer).element
                made = f"np.zeros({size}, np.{kind.value})" if kind else f"[None] * ({size})"
                self._write(f"{result} = {made}")
            case Check(failure=failure):
                error = f"failures[{len(self._failures)}].exception({', '.join(args[1:])})"
                self._failures.append(failure)
                where = f" at {str(failure.line)!r}" if failure.line else ""
                self._write(f"if not {args[0]}:")
                self._write(f"    raise {error}  # {failure.error.__name__}{where}")
            case If(blocks=[chosen, other]):
                self._write(f"if {args[0]}:")
                self._block(chosen, statement.results)
                if other.statements or other.yields:
                    self._write("else:")
                    self._block(other, statement.results)
            case Loop():
                self._loop(statement)

    def _call(self, statement: Apply) -> str:
        called, args = statement.function, statement.args
        if isinstance(called, Foreign):
            self.scope[self._name(called)] = called.evaluate
            return f"np.float64({self._name(called)}({self._list(args)}))"
        if called in _OPERATORS:
            bare = not all(isinstance(each, Constant) for each in args)
            return f" {_OPERATORS[called]} ".join(self._atom(each, bare=bare) for each in args)
        if called == "where":
            return "{1} if {0} else {2}".format(*map(self._atom, args))
        if statement.results[0].type is INT and called in ("minimum", "maximum"):
            return f"{called[:3]}({self._list(args)})"  # NumPy's integers would overflow
        return (
            f"-{self._atom(args[0])}" if called == "negative" else f"{called}({self._list(args)})"
        )

    def _loop(self, loop: Loop) -> None:
        index, *carried = loop.body.params
        self._assign(carried, loop.args[1:])
        if loop.is_counted:
            indices = f"range({self._atom(loop.args[0])})"
            indices = f"reversed({indices})" if loop.descending else indices
            self._write(f"for {self._name(index)} in {indices}:")
            self._block(loop.body, carried)
        else:
            going = Value(BOOL, "going")
            self._assign([index, going], [Constant(INT, 0, "0"), loop.args[0]])
            self._write(f"while {self._name(going)}:")
            self._block(loop.body, [*carried, going])
            self._write(f"    {self._name(index)} += 1")
        self._assign(loop.results, carried)
