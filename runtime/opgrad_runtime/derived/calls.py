"""Running a derived kernel, or one of its derivatives, on arrays of given shapes."""

from __future__ import annotations

import itertools
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from opgrad_loops.form.program import region_of
from opgrad_loops.kernel import Kernel, Step, Variant
from opgrad_runtime.arrays.policy import runs
from opgrad_runtime.arrays.threads import split
from opgrad_runtime.base.backends import Shape


@dataclass(frozen=True, eq=False)
class LoopCall:
    """Each operand and output has the `leading` dimensions, and then the shape of one sample."""

    name: str
    kernel: Kernel
    inputs: tuple[Any, ...]  # of the kernel's program, with None for each array argument
    leading: Shape
    differentiable: tuple[int, ...]  # the operand behind each of the operator's edges, or -1
    variant: Variant
    operands: tuple[Shape, ...]
    outputs: tuple[Shape, ...]
    before: LoopCall | None = None  # what this is a derivative of
    _following: dict[Any, LoopCall] = field(default_factory=dict, init=False)
    _nanoseconds: list[int] = field(default_factory=list, init=False)  # of the last run

    def then(self, mode: Any, positions: Sequence[int]) -> LoopCall:
        step: Any = mode, tuple(positions)
        if step not in self._following:
            chosen = tuple(self.operands[position] for position in positions)
            added, outputs = (chosen, self.outputs) if mode == "forward" else (self.outputs, chosen)
            self._following[step] = replace(
                self,
                variant=self.variant.then(Step(*step)),
                operands=self.operands + added,
                outputs=outputs + self.outputs * (mode == "reverse with value"),
                before=self,
            )
        return self._following[step]

    def only(self, results: Sequence[int]) -> LoopCall:
        """Of the kernel's own call: one for some of its results."""
        if (key := tuple(results)) not in self._following:
            outputs = tuple(self.outputs[position] for position in key)
            self._following[key] = replace(self, variant=Variant(key), outputs=outputs)
        return self._following[key]

    def batched(self, size: int) -> LoopCall:
        before = self.before and self.before.batched(size)
        return replace(self, leading=(size, *self.leading), before=before)

    @cached_property
    def dtypes(self) -> list[np.dtype[Any]]:
        """Those that the program takes its operands in, and then those of its outputs."""
        program, count = self.kernel.program(self.variant), len(self.inputs)
        buffers = [program.inputs[slot] for slot in self.kernel.slots]
        buffers += program.inputs[count:] + program.outputs
        return [np.dtype(getattr(region_of(each).element, "value", None)) for each in buffers]

    @cached_property
    def bounds(self) -> list[int]:
        """Where each output starts in a row of `packed`, and last the row's length."""
        return [0, *itertools.accumulate(map(math.prod, self.outputs))]

    def run(self, arrays: Sequence[Any]) -> list[Any]:
        pairs = zip(self.outputs, self.dtypes[len(arrays) :], strict=True)
        outputs = [np.zeros(self.leading + shape, dtype) for shape, dtype in pairs]
        self._fill(arrays, outputs)
        return outputs

    def packed(self, arrays: Sequence[Any]) -> Any:
        """The outputs side by side in one array. They must have one dtype."""
        made = np.zeros((*self.leading, self.bounds[-1]), self.dtypes[-1])
        self._fill(arrays, [made[..., a:b] for a, b in itertools.pairwise(self.bounds)])
        return made

    def _fill(self, arrays: Sequence[Any], outputs: list[Any]) -> None:
        runner, count = self.kernel.runner(self.variant), math.prod(self.leading)
        runs[self.name] += 1
        if not self.leading:
            given = [np.asarray(x, dtype, "C") for x, dtype in zip(arrays, self.dtypes)]  # noqa: B905
            runner(0, 1, self.arguments(given) + outputs, False)
        elif count:
            given = [*map(self._rows, arrays, self.operands, self.dtypes)]
            outputs = [each.reshape(count, -1) for each in outputs]
            # Shapes say little about a kernel's cost, and no result depends on the threads.
            elements = count * sum(map(math.prod, self.operands + self.outputs))
            work = max([elements, *self._nanoseconds])
            times = split(_timed, count, runner, self.arguments(given) + outputs, work=work)
            self._nanoseconds[:] = [sum(times)]

    def arguments(self, operands: Sequence[Any]) -> list[Any]:
        found, slots = list(self.inputs), self.kernel.slots
        for position, slot in enumerate(slots):
            found[slot] = operands[position]
        if self.leading:
            for slot, table in enumerate(self.kernel.parsed.tables, self.kernel.parsed.arguments):
                found[slot] = np.broadcast_to(table, (math.prod(self.leading), table.size))
        return [*found, *operands[len(slots) :]]

    def _rows(self, array: Any, shape: Shape, dtype: np.dtype[Any]) -> Any:
        """A dense row for each sample. Samples that share their elements share a row."""
        size = math.prod(self.leading), math.prod(shape)
        array = np.broadcast_to(array, self.leading + shape)
        if not any(array.strides[: len(self.leading)]):
            array = array[(slice(1),) * len(self.leading)]
        dense = np.ascontiguousarray(array, dtype)
        return np.broadcast_to(
            dense.reshape(math.prod(array.shape[: len(self.leading)]), size[1]), size
        )


def _timed(start: int, stop: int, runner: Any, args: Sequence[Any]) -> int:
    began = time.perf_counter_ns()
    runner(start, stop, args, True)
    return time.perf_counter_ns() - began
