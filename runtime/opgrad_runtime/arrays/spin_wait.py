"""A short wait without sleeping and without the GIL. Importing this loads Numba."""

# mypy: disable-error-code="untyped-decorator"
from __future__ import annotations

from typing import Any

from llvmlite import binding, ir
from numba.core import types
from numba.extending import intrinsic

from opgrad_runtime.arrays.jit.loops import loop
from opgrad_runtime.arrays.jit.vectors import call

_IS_X86 = binding.get_process_triple().startswith("x86")
# A few tenths of a millisecond: enough for the Python between two loops, and no more.
_TURNS = 15_000 if _IS_X86 else 0


@intrinsic
def _pause_and_read(_typing: Any, counter: Any) -> Any:
    def lower(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        if _IS_X86:
            call(builder, "x86.sse2.pause", ir.VoidType())
        data = context.make_array(counter)(context, builder, args[0]).data
        return builder.load_atomic(data, "acquire", 8)

    return types.int64(counter), lower


@intrinsic
def _increment(_typing: Any, counter: Any) -> Any:
    def lower(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        data = context.make_array(counter)(context, builder, args[0]).data
        return builder.atomic_rmw("add", data, ir.IntType(64)(1), "release")

    return types.int64(counter), lower


@loop
def until_changed(counter: Any, seen: int) -> None:
    for _ in range(_TURNS):
        if _pause_and_read(counter) != seen:
            break


@loop
def between_parts(done: Any, offered: Any, seen: int) -> None:
    """A worker reports a part as done, and waits for the next offer.

    A thread that finds the GIL taken falls asleep. So the report comes once the GIL is let go, and
    an offer is answered only when its maker has had time to enter a loop.
    """
    _increment(done)
    until_changed(offered, seen)
    for _ in range(_TURNS // 64):
        _pause_and_read(offered)
