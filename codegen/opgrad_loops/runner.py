"""Running a program on arrays, as machine code if llvmlite is installed, and else as Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from opgrad_loops.backends import python
from opgrad_loops.form.program import FLOAT, SINGLE, Program
from opgrad_loops.passes.pipeline import tidied, tuned

# (start, stop, args, batched) runs these samples. The arguments are the program's inputs and
# outputs. An array holds one dense sample, or if `batched`, one in each row.
Runner: TypeAlias = Callable[[int, int, Sequence[Any], bool], None]


def native(program: Program) -> Runner:
    from opgrad_loops.backends.llvm.native import Native

    return Native(tuned(program))


def interpreted(program: Program) -> Runner:
    function = python.function(tidied(program))
    kinds = [each.type for each in (*program.inputs, *program.outputs)]

    def run(start: int, stop: int, args: Sequence[Any], batched: bool) -> None:
        pairs = zip(kinds, args, strict=True)
        args = [np.dtype(k.value).type(x) if k in (FLOAT, SINGLE) else x for k, x in pairs]
        for sample in range(start, stop):
            row = (sample, ...) if batched else ...
            function(*(x[row].reshape(-1) if type(x) is np.ndarray else x for x in args))

    return run
