"""A body as a Python function on arrays, with one line for each of its steps."""

from __future__ import annotations

import collections
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opgrad._compile.graph.ir import Body, Call, Graph, Value, map_args
from opgrad._compile.lower.planning import is_lowerable, native_calls
from opgrad._compile.lower.steps import Fetch, Piece, Steps
from opgrad._compile.regions.calls import Function
from opgrad._compile.regions.region import Region
from opgrad._compile.regions.scan import Scan
from opgrad._compile.rolling.scans import rolled
from opgrad_loops import runner
from opgrad_loops.backends import python
from opgrad_loops.form.program import region_of
from opgrad_loops.passes.pipeline import tidied
from opgrad_runtime.arrays import buffers
from opgrad_runtime.arrays.policy import RECYCLED_BYTES, compiles, limits, runs
from opgrad_runtime.arrays.threads import split
from opgrad_runtime.base.backends import CPU
from opgrad_runtime.base.memory import owner
from opgrad_runtime.base.state import GradMode, quiet
from opgrad_runtime.base.tracing import Tracing
from opgrad_runtime.dispatcher import run_backend
from opgrad_runtime.tensor.tensor import Tensor, wrap

_numbers = itertools.count()


class Declined(Exception):
    """Machine code has met an error or a hard case, and leaves the call to the kernels."""


class Executable:
    """`returned` is the outputs with None among them, if the caller wants that."""

    def __init__(
        self,
        body: Body,
        name: str = "run",
        returned: Sequence[Value | None] | None = None,
        *,
        native: bool = True,
    ) -> None:
        self._parts = body, name, body.outputs if returned is None else returned
        self._writer = _Writer(*self._parts, native)
        self._run = self._writer.build()

    def __call__(self, *arrays: Any) -> Any:
        try:
            return quiet().run(self._run, *arrays)
        except Declined:
            pass  # so that a kernel's error has no context
        return self._on_kernels(*arrays)

    @functools.cached_property
    def _on_kernels(self) -> Executable:
        return Executable(*self._parts, native=False)

    @property
    def source(self) -> str:
        return "\n\n".join([self._writer.text, *(each() for each in self._writer.listings)])


class _Writer:
    def __init__(
        self, body: Body, name: str, returned: Sequence[Value | None], native: bool
    ) -> None:
        self._scope: dict[str, Any] = {"asarray": np.asarray, "np": np}
        self._name, self._is_native = name, native
        self._lines: list[tuple[str, list[str]]] = []  # each with the variables that it names
        self._named: list[str] = []
        self._buffers: dict[Any, str] = {}
        self.listings: list[Callable[[], str]] = []
        self._steps = Steps(body, native_calls(body.calls) if native else set())
        inputs = set(body.inputs)
        for step in self._steps.steps:
            if isinstance(step, Piece):
                self._piece(step)
            elif isinstance(step, Fetch):
                whole = self._buffer(step.buffer)
                is_shaped = self._steps.made.get(step.buffer) == step.value.shape
                taken = whole if is_shaped else f"{whole}.reshape({step.value.shape})"
                self._write(f"{self._value(step.value)} = {taken}")
            else:
                self._kernel(step, inputs)
        results = ["None" if each is None else self._value(each) for each in returned]
        self._write(f"return [{', '.join(results)}]")
        self.text = self._function(name, [each.name for each in body.inputs])

    def build(self) -> Callable[..., Any]:
        exec(compile(self.text, f"<opgrad.compile {next(_numbers)}>", "exec"), self._scope)
        return self._scope.pop(self._name)  # type: ignore[no-any-return]

    def _write(self, line: str) -> None:
        self._lines.append((line, self._named))
        self._named = []

    def _function(self, name: str, parameters: Sequence[str]) -> str:
        """Each variable is dropped after its last use, so memory is reused as in eager mode."""
        last = {each: n for n, (_, names) in enumerate(self._lines) for each in names}
        dying = collections.defaultdict(list)
        for each, position in last.items():
            dying[position].append(each)
        body = []
        for position, (line, _) in enumerate(self._lines):
            dead = dying[position] if position < len(self._lines) - 1 else []
            body += [line, f"del {', '.join(dead)}"] if dead else [line]
        return "\n    ".join([f"def {name}({', '.join(parameters)}):", *body]) + "\n"

    def _bind(self, stem: str, thing: Any) -> str:
        self._scope[name := f"{stem}_{len(self._scope)}"] = thing
        return name

    def _value(self, value: Value) -> str:
        if value.constant is not None:
            self._scope[f"constant_{value.number}"] = value.constant
            return f"constant_{value.number}"
        self._named.append(value.name)
        return value.name

    def _buffer(self, buffer: Any) -> str:
        given = self._steps.given.get(buffer)
        if isinstance(given, Value):
            return f'asarray({self._value(given)}, order="C")'
        if given is not None:
            return self._bind("table", given)
        self._named.append(self._buffers.setdefault(buffer, f"b{len(self._buffers)}"))
        return self._named[-1]

    def _piece(self, piece: Piece) -> None:
        for buffer in piece.program.outputs:
            shape, dtype = self._steps.made[buffer], np.dtype(region_of(buffer).element.value)  # type: ignore[union-attr]
            is_large = np.prod(shape) * dtype.itemsize >= RECYCLED_BYTES
            empty = functools.partial(buffers.empty if is_large else np.empty, shape, dtype)
            self._write(f"{self._buffer(buffer)} = {self._bind('empty', empty)}()")
        given = [*piece.program.inputs[2 if piece.rows else 0 :], *piece.program.outputs]
        name = self._bind("loops", _native(piece))
        self.listings.append(lambda: python.source(tidied(piece.program), name))
        self._write(f"{name}({', '.join(map(self._buffer, given))})")

    def _kernel(self, call: Call, inputs: set[Value]) -> None:
        op, result = call.op, call.results[0]
        arguments = ", ".join(map(self._argument, call.args))
        names = ["_" if each in inputs else self._value(each) for each in call.results]
        if isinstance(op, Region):
            run = functools.partial(_in_python, op, self._is_native)
            self._write(f"[{', '.join(names)}] = {self._bind(op.name.lower(), run)}({arguments})")
            if self._is_native:
                self.listings += [lambda b=b: _executable(b, True).source for b in op.bodies]
            return
        kernel, stem = op.kernels.get(CPU.name), op.full_name.replace(".", "_").strip("_")
        simple = op.builtin and not op.is_overridden and op.family in ("view", "pointwise")
        if simple and (op.is_view or result.size < limits.large) and kernel and len(names) == 1:
            line = f"{self._bind(stem, kernel.function)}(np, {arguments})"
            line = line if op.is_view else f"asarray({line}, {self._bind('dtype', result.dtype)})"
            self._write(f"{names[0]} = {line}")
        else:
            self._write(f"[{', '.join(names)}] = {self._bind(stem, _checked(call))}({arguments})")

    def _argument(self, arg: Any) -> str:
        if type(arg) is Value:
            return self._value(arg)
        if type(arg) is list:
            return f"[{', '.join(map(self._argument, arg))}]"
        is_literal = type(arg) in (int, bool, type(None))
        is_literal |= type(arg) is tuple and all(type(item) is int for item in arg)
        return repr(arg) if is_literal else self._bind("argument", arg)


def _native(piece: Piece) -> Callable[..., None]:
    run, rows, work = runner.native(piece.program), piece.rows, int(piece.work)

    def span(start: int, stop: int, arrays: Sequence[Any]) -> None:
        run(0, 1, [start, stop - start, *arrays], False)

    def loops(*arrays: Any) -> None:
        runs["compiled graph"] += 1
        try:
            split(span, rows, arrays, work=work) if rows else run(0, 1, arrays, False)
        except MemoryError:
            raise
        except Exception as error:
            raise Declined from error

    return loops


def _checked(call: Call) -> Callable[..., list[Any]]:
    """The call on arrays, with its result checked and its errors named as in eager mode."""
    op, several = call.op, len(call.results) > 1
    shapes, dtypes = zip(*[(value.shape, value.dtype) for value in call.results], strict=True)
    declared = (shapes, dtypes) if several else (shapes[0], dtypes[0])

    def run(*args: Any) -> list[Any]:
        result = run_backend(op, CPU, map_args(wrap, np.ndarray, args), *declared)
        return [each._data for each in result] if several else [result._data]

    return run


def _executable(body: Body, native: bool) -> Executable:
    made: dict[bool, Executable] = vars(body).setdefault("executables", {})
    if native not in made:
        made[native] = Executable(rolled(body, is_lowerable) if native else body, native=native)
    return made[native]


def _in_python(region: Region, native: bool, *arrays: Any) -> list[Any]:
    def run(body: Body, tensors: Sequence[Tensor]) -> list[Tensor]:
        return [*map(wrap, _executable(body, native)(*[each._data for each in tensors]))]

    with GradMode(False), Tracing(None):
        return [each._data for each in region.unrolled([*map(wrap, arrays)], run)]


def _execute(region: Region, args: Sequence[Tensor]) -> list[Tensor]:
    """A branch or a loop on its own is one that `vmap` has staged for a single eager call."""
    arrays = [each._data for each in args]
    if isinstance(region, Scan) and compiles() and is_lowerable((alone := _alone(region)).calls[0]):
        found = _executable(alone, True)(*arrays)
    else:
        found = _in_python(region, isinstance(region, Scan | Function), *arrays)
    return [*map(wrap, unshared(found, arrays))]


def _alone(region: Region) -> Body:
    def make() -> Body:
        graph = Graph()
        inputs = [graph.add_input(each, False) for each in region.args]
        return Body(
            inputs, graph.add_call(region, inputs, True, [(x, False) for x in region.results])
        )

    return region.cached(("alone", len(region.results)), make)  # type: ignore[no-any-return]


Region.execute = _execute


def unshared(arrays: Sequence[Any], others: Sequence[Any]) -> list[Any]:
    """Merging equal work, or skipping a copy, must not make two tensors share memory."""
    taken = {id(each if each.base is None else owner(each)) for each in others}
    found = []
    for array in arrays:
        if array is not None:
            block = id(array if array.base is None else owner(array))
            if block in taken or not array.flags.writeable or 0 in array.strides:
                array = array.copy()
            else:
                taken.add(block)
        found.append(array)
    return found
