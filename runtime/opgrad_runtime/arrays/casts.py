"""Casts of large arrays. NumPy converts float16 one element at a time, so that has a loop."""

from typing import TYPE_CHECKING, Any

from opgrad_runtime.arrays import copies
from opgrad_runtime.arrays.buffers import empty
from opgrad_runtime.arrays.loops import loop
from opgrad_runtime.arrays.policy import has_llvm, limits
from opgrad_runtime.arrays.threads import split
from opgrad_runtime.base.lazy import LazyModule

if TYPE_CHECKING:
    from opgrad_loops.backends.llvm import machine
else:
    machine = LazyModule(globals(), "machine", "opgrad_loops.backends.llvm.machine")


def converted(array: Any, dtype: Any) -> Any:
    """As `astype`, which here drops an imaginary part without a warning."""
    source = array if dtype.kind in "bc" else array.real
    if source.size < limits.large or not (source.flags.c_contiguous and source.flags.aligned):
        return source.astype(dtype)
    out = empty(source.shape, dtype)
    if source.dtype.char + dtype.char in ("fe", "ef") and has_llvm() and machine.has_float16():
        split(_convert, out.size, source.reshape(-1), out.reshape(-1), work=out.size)
    else:
        copies.assign(out, source)
    return out


@loop(name="float16")
def _convert(start: int, stop: int, source: Any, out: Any) -> None:
    for i in range(start, stop):
        out[i] = source[i]
