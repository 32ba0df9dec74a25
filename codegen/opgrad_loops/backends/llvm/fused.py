"""The machine code of an element in rows."""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable
from typing import Any

from opgrad_loops.backends.llvm import machine
from opgrad_loops.backends.llvm.lowering import Lowering
from opgrad_loops.backends.llvm.native import word_format
from opgrad_loops.backends.llvm.rows import Layout, in_rows
from opgrad_loops.form.elements import Element


@functools.cache
def compiled(element: Element, layout: Layout, any_angle: bool) -> tuple[Any, Callable[..., bytes]]:
    """The code of `in_rows`, and what packs its arguments after `start` and `stop`.

    If the code fails, its results are void, and that for `any_angle` must run.
    """
    program = in_rows(element, layout, any_angle=any_angle)
    words = word_format([*program.inputs[2:], *program.outputs], "q8x")
    return machine.loaded(str(Lowering(program).module)), struct.Struct(words).pack
