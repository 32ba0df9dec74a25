"""From a graph to straight-line code on arrays, forward and backward."""

from __future__ import annotations

import ast
import collections
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opgrad._compile.graph.ir import Call, Graph, Value, map_args
from opgrad._compile.lower.fusion import Run, fusible
from opgrad._compile.lower.lowering import Pointwise, Terms
from opgrad._compile.lower.native import Machine
from opgrad_runtime.arrays.policy import FLOATS, available, limits
from opgrad_runtime.base.backends import CPU
from opgrad_runtime.base.dtypes import BOOL
from opgrad_runtime.dispatcher import run_backend
from opgrad_runtime.tensor.tensor import wrap

_FEWEST_NATIVE = 8  # calls; fewer do not repay compiling
_numbers = itertools.count()


@dataclass(frozen=True)
class Code:
    # (*inputs) -> (outputs, saved), and (saved, *cotangents) -> gradients
    forward: Callable[..., tuple[tuple[Any, ...], tuple[Any, ...]]]
    backward: Callable[..., tuple[Any, ...]] | None
    source: str


def emit(
    graph: Graph,
    inputs: Sequence[Value],
    outputs: Sequence[Value],
    cotangents: Sequence[Value] = (),
    gradients: Sequence[Value | None] = (),
) -> Code:
    compiles = limits.large < 1 << 60 and available()
    live = [value for value in gradients if value is not None]
    first = graph.needed_for(outputs, lambda _: False)
    # Reading a fused run's inputs again costs less than storing its intermediates.
    kept = {call for call in first if not (compiles and fusible(call))}
    second = graph.needed_for(live, kept.__contains__)
    remade = {value for call in second for value in call.results}
    carried = {*live, *(value for call in second for value in call.operands)} - remade

    program = _Program(first + second if compiles else [])
    forward = _Body(program, compiles, first, {*outputs, *carried}, inputs)
    results = forward.finish(outputs)
    backward = _Body(program, compiles, second, set(live), cotangents, forward)
    grads = backward.finish(gradients)
    taken = [value.name for value in backward.taken]
    saved = _tuple([*taken, "buffer"] if backward.uses_buffer else taken)
    start = ["buffer = start()"] if forward.uses_buffer or backward.uses_buffer else []
    names = [[value.name for value in values] for values in (inputs, cotangents)]
    functions = [
        _function("forward", names[0], [*start, *forward.lines, f"return {results}, {saved}"]),
        _function(
            "backward",
            ["saved", *names[1]],
            [f"{saved} = saved", *backward.lines, f"return {grads}"],
        ),
    ]
    return program.build("\n\n\n".join(functions if gradients else functions[:1]))


def _tuple(items: Sequence[str]) -> str:
    return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"


def _function(name: str, parameters: Sequence[str], lines: Sequence[str]) -> str:
    """Each variable is dropped after its last use, so that memory is reused as in eager mode."""
    last: dict[str, int] = {}
    for position, line in enumerate(lines):
        names = [
            node.id
            for node in ast.walk(ast.parse(line.removeprefix("return ")))
            if isinstance(node, ast.Name)
        ]
        last.update({each: position for each in names if each[0] == "v" and each[1:].isdecimal()})
    dying = collections.defaultdict(list)
    for each, position in last.items():
        dying[position].append(each)
    body = []
    for position, line in enumerate(lines):
        dead = dying[position] if position < len(lines) - 1 else []
        body += [line, f"del {', '.join(dead)}"] if dead else [line]
    return "\n    ".join([f"def {name}({', '.join(parameters)}):", *body])


class _Program:
    """What the two functions share: their globals, and the buffer of small values."""

    def __init__(self, calls: Sequence[Call]) -> None:
        self.scope: dict[str, Any] = {"np": np}
        self.notes: list[str] = []
        self.lowered: dict[Call, Pointwise | Terms] = {}
        dtypes = collections.Counter(
            c.results[0].dtype for c in calls if c.results[0].dtype in FLOATS
        )
        self.machine = Machine(max(dtypes, key=dtypes.__getitem__, default=np.dtype(float)))
        if len(calls) >= _FEWEST_NATIVE:
            found = {call: self.machine.lower(call) for call in calls}
            self.lowered = {call: each for call, each in found.items() if each is not None}
        if len(self.lowered) < _FEWEST_NATIVE:
            self.lowered.clear()

    def bind(self, stem: str, thing: Any) -> str:
        name = f"{stem}_{len(self.scope)}"
        self.scope[name] = thing
        return name

    def build(self, functions: str) -> Code:
        self.scope["start"], self.scope["steps"] = self.machine.build()
        file = f"<opgrad.compile {next(_numbers)}>"
        exec(compile(functions, file, "exec"), self.scope)
        notes = [*self.notes, self.machine.source()] if self.machine.table else self.notes
        source = "\n\n\n".join([functions, *notes]) + "\n"
        return Code(self.scope["forward"], self.scope.get("backward"), source)


class _Body:
    """One function's lines. A value is a variable, or lies in the buffer, or awaits its run."""

    def __init__(
        self,
        program: _Program,
        compiles: bool,
        calls: Sequence[Call],
        needed_after: set[Value],
        parameters: Sequence[Value],
        earlier: _Body | None = None,
    ) -> None:
        self.program, self.machine, self.earlier = program, program.machine, earlier
        self.lines: list[str] = []
        self.variables = set(parameters)
        self.taken: list[Value] = []  # from the earlier function
        self.uses_buffer = False
        self.runs: list[Run] = []
        self.needed_after = needed_after
        self.readers: dict[Value, set[Call]] = collections.defaultdict(set)
        self.done = len(self.machine.table)
        for call in calls:
            for value in call.operands:
                self.readers[value].add(call)
        for call in calls:
            if call in program.lowered:
                self._native(call, program.lowered[call])
            elif compiles and (lowered := fusible(call)):
                self._fuse(call, lowered)
            else:
                self._plain(call)

    def finish(self, results: Sequence[Value | None]) -> str:
        while self.runs:
            self._close(self.runs[0])
        names = ["None" if value is None else self.variable(value) for value in results]
        self._flush()
        return _tuple(names)

    def variable(self, value: Value) -> str:
        if value.constant is not None:
            name = f"constant_{value.number}"
            self.program.scope[name] = value.constant
            return name
        for run in self.runs:
            if value.call in run.calls:
                self._close(run)
                break
        if value in self.variables:
            return value.name
        made_natively = value.call in self.program.lowered
        if not made_natively:
            assert self.earlier is not None and value in self.earlier.variables
            self.taken.append(value)
        else:
            self._flush()
            self.uses_buffer = True
            taken = f"buffer[{self.program.bind('at', self.machine.homes[value])}]"
            if value.dtype == BOOL:
                taken += " != 0"
            self.lines.append(f"{value.name} = {taken if value.shape else f'np.asarray({taken})'}")
        self.variables.add(value)
        return value.name

    def _native(self, call: Call, lowered: Pointwise | Terms) -> None:
        self.uses_buffer = True
        for value in lowered.operands:
            if value in self.machine.homes:
                continue
            if value.constant is not None:  # the buffer starts with it
                self.machine.allocate(value)
                continue
            name, span = self.variable(value), self.machine.allocate(value)
            flat = f"{name}.ravel()" if len(value.shape) > 1 else name
            self.lines.append(f"buffer[{span.start}:{span.stop}] = {flat}")
        self.machine.add(lowered, call.results[0])

    def _flush(self) -> None:
        if self.done < len(self.machine.table):
            self.lines.append(f"steps({self.done}, {len(self.machine.table)}, buffer)")
            self.done = len(self.machine.table)

    def _fuse(self, call: Call, lowered: Pointwise) -> None:
        kind = call.results[0].shape, lowered.dtype
        own = next((run for run in self.runs if (run.shape, run.dtype) == kind), None)
        for value in lowered.operands:
            if own is None or value.call not in own.calls:
                self.variable(value)  # no open run waits for another
        if own is None or own not in self.runs:
            own = Run(*kind)
            self.runs.append(own)
        own.add(call, lowered)
        if own.is_full:
            self._close(own)

    def _close(self, run: Run) -> None:
        self.runs.remove(run)
        results, inside = [call.results[0] for call in run.calls], set(run.calls)
        outputs = [v for v in results if v in self.needed_after or self.readers[v] - inside]
        if outputs:
            loop, steps = run.build(outputs)
            name = self.program.bind("fused", loop)
            parameters = ", ".join(f"x{n}" for n in range(len(run.inputs)))
            self.program.notes.append(
                "\n    ".join([f"def {name}({parameters}):  # for each element", *steps])
            )
            arguments = ", ".join(map(self.variable, run.inputs))
            self.lines.append(f"{_tuple([value.name for value in outputs])} = {name}({arguments})")
            self.variables.update(outputs)

    def _plain(self, call: Call) -> None:
        op, result = call.op, call.results[0]
        arguments = ", ".join(map(self._argument, call.args))
        kernel, stem = op.kernels.get(CPU.name), op.full_name.replace(".", "_").strip("_")
        simple = op.builtin and not op.detour and op.family in ("view", "pointwise")
        needs_no_loop = op.is_view or result.size < limits.large
        if simple and needs_no_loop and kernel and len(call.results) == 1:
            line = f"{self.program.bind(stem, kernel.function)}(np, {arguments})"
            line = line if op.is_view else f'np.asarray({line}, "{result.dtype}")'
            self.lines.append(f"{result.name} = {line}")
        else:
            names = _tuple([value.name for value in call.results])
            self.lines.append(f"{names} = {self.program.bind(stem, _checked(call))}({arguments})")
        self.variables.update(call.results)

    def _argument(self, arg: Any) -> str:
        if type(arg) is Value:
            return self.variable(arg)
        if type(arg) is list:
            return f"[{', '.join(map(self._argument, arg))}]"
        is_literal = type(arg) in (int, bool, type(None))
        is_literal |= type(arg) is tuple and all(type(item) is int for item in arg)
        return repr(arg) if is_literal else self.program.bind("argument", arg)


def _checked(call: Call) -> Callable[..., list[Any]]:
    """The call on arrays, with its result checked and its errors named as in eager mode."""
    op, several = call.op, len(call.results) > 1
    shapes, dtypes = zip(*[(value.shape, value.dtype) for value in call.results], strict=True)
    declared = (shapes, dtypes) if several else (shapes[0], dtypes[0])

    def run(*args: Any) -> list[Any]:
        result = run_backend(op, CPU, map_args(wrap, np.ndarray, args), *declared)
        return [each._data for each in result] if several else [result._data]

    return run
