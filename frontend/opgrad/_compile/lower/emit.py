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
from opgrad_loops.form.program import Scalar
from opgrad_runtime.arrays.policy import has_llvm, limits
from opgrad_runtime.base.backends import CPU
from opgrad_runtime.dispatcher import run_backend
from opgrad_runtime.tensor.tensor import wrap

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
    compiles = limits.large < 1 << 60 and has_llvm()
    live = [value for value in gradients if value is not None]
    first = graph.needed_for(outputs, lambda _: False)
    # Reading a fused run's inputs again costs less than storing its intermediates.
    kept = {call for call in first if not (compiles and fusible(call))}
    second = graph.needed_for(live, kept.__contains__)
    remade = {value for call in second for value in call.results}
    carried = {*live, *(value for call in second for value in call.operands)} - remade

    program = _Program()
    forward = _Body(program, compiles, first, {*outputs, *carried}, inputs)
    results = forward.finish(outputs)
    backward = _Body(program, compiles, second, set(live), cotangents, forward)
    grads = backward.finish(gradients)
    saved = _tuple([value.name for value in backward.taken])
    names = [[value.name for value in values] for values in (inputs, cotangents)]
    functions = [
        _function("forward", names[0], [*forward.lines, f"return {results}, {saved}"]),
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
    """What the two functions share: their globals."""

    def __init__(self) -> None:
        self.scope: dict[str, Any] = {"np": np}
        self.notes: list[str] = []

    def bind(self, stem: str, thing: Any) -> str:
        name = f"{stem}_{len(self.scope)}"
        self.scope[name] = thing
        return name

    def build(self, functions: str) -> Code:
        file = f"<opgrad.compile {next(_numbers)}>"
        exec(compile(functions, file, "exec"), self.scope)
        source = "\n\n\n".join([functions, *self.notes]) + "\n"
        return Code(self.scope["forward"], self.scope.get("backward"), source)


class _Body:
    """One function's lines. A value is a variable, or awaits its run."""

    def __init__(
        self,
        program: _Program,
        compiles: bool,
        calls: Sequence[Call],
        needed_after: set[Value],
        parameters: Sequence[Value],
        earlier: _Body | None = None,
    ) -> None:
        self.program, self.earlier = program, earlier
        self.lines: list[str] = []
        self.variables = set(parameters)
        self.taken: list[Value] = []  # from the earlier function
        self.runs: list[Run] = []
        self.needed_after = needed_after
        self.readers: dict[Value, set[Call]] = collections.defaultdict(set)
        for call in calls:
            for value in call.operands:
                self.readers[value].add(call)
        for call in calls:
            if compiles and (real := fusible(call)):
                self._fuse(call, real)
            else:
                self._plain(call)

    def finish(self, results: Sequence[Value | None]) -> str:
        while self.runs:
            self._close(self.runs[0])
        names = ["None" if value is None else self.variable(value) for value in results]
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
        assert self.earlier is not None and value in self.earlier.variables
        self.taken.append(value)
        self.variables.add(value)
        return value.name

    def _fuse(self, call: Call, real: Scalar) -> None:
        kind = call.results[0].shape, real
        own = next((run for run in self.runs if (run.shape, run.real) == kind), None)
        for value in call.operands:
            if own is None or value.call not in own.calls:
                self.variable(value)  # no open run waits for another
        if own is None or own not in self.runs:
            own = Run(*kind)
            self.runs.append(own)
        own.add(call)
        if own.is_full:
            self._close(own)

    def _close(self, run: Run) -> None:
        self.runs.remove(run)
        results, inside = [call.results[0] for call in run.calls], set(run.calls)
        outputs = [v for v in results if v in self.needed_after or self.readers[v] - inside]
        if outputs:
            loop, inputs, listing = run.build(outputs)
            name = self.program.bind("fused", loop)
            self.program.notes.append(f"# {name}, for each element\n{listing}")
            arguments = ", ".join(map(self.variable, inputs))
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
