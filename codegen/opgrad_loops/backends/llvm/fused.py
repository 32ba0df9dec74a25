"""Calling the machine code of an element in rows. It needs no workspace, so a call is quick."""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable

from opgrad_loops.backends.llvm import machine
from opgrad_loops.backends.llvm.lowering import Lowering
from opgrad_loops.backends.llvm.native import word_format
from opgrad_loops.backends.llvm.rows import in_rows
from opgrad_loops.form.elements import Element


@functools.cache
def compiled(
    element: Element, moving: tuple[bool, ...], rank: int, any_angle: bool
) -> Callable[..., int]:
    """A function of the arguments of `in_rows`, with each buffer as its address and then 0.

    If it returns anything but 0, its results are void, and the one for `any_angle` must run.
    """
    program = in_rows(element, moving, rank, any_angle=any_angle)
    function = machine.loaded(str(Lowering(program).module))
    pack = struct.Struct(word_format([*program.inputs, *program.outputs])).pack
    return lambda *words: function(0, 1, pack(*words), None, 0)
