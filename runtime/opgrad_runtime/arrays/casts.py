"""Casts of large arrays. NumPy converts float16 one element at a time, so that has loops."""

from typing import Any

import numpy as np

from opgrad_runtime.arrays import copies
from opgrad_runtime.arrays.buffers import empty
from opgrad_runtime.arrays.jit.loops import loop
from opgrad_runtime.arrays.policy import available, limits
from opgrad_runtime.arrays.threads import split

_REBIAS = (127 - 15) << 23


def converted(array: Any, dtype: Any) -> Any:
    """As `astype`, which here drops an imaginary part without a warning."""
    source = array if dtype.kind in "bc" else array.real
    if source.size < limits.large or not (source.flags.c_contiguous and source.flags.aligned):
        return source.astype(dtype)
    out = empty(source.shape, dtype)
    convert = {"fe": _narrow, "ef": _widen}.get(source.dtype.char + dtype.char)
    if convert is None or not available():
        copies.assign(out, source)
    else:
        bits = [each.reshape(-1).view(f"u{each.itemsize}") for each in (source, out)]
        split(convert, out.size, *bits, work=out.size)
    return out


@loop(name="to float16")
def _narrow(start: int, stop: int, source: Any, target: Any) -> None:
    values, out = source[start:stop], target[start:stop]
    for i in range(len(values)):
        size = np.uint32(values[i] & 0x7FFFFFFF)
        normal = np.uint16((size - _REBIAS + 0xFFF + (size >> 13 & 1)) >> 13)  # ties go to even
        # The last place of 0.5 is that of a subnormal float16, so the sum does the rounding.
        shifted = np.float32(np.uint32(size).view(np.float32) + np.float32(0.5))
        finite = np.uint16(shifted.view(np.uint32)) if size < 0x38800000 else normal
        beyond = np.uint16(0x7E00) if size > 0x7F800000 else np.uint16(0x7C00)
        out[i] = (finite if size < 0x47800000 else beyond) | (values[i] >> 16 & 0x8000)


@loop(name="from float16")
def _widen(start: int, stop: int, source: Any, target: Any) -> None:
    values, out = source[start:stop], target[start:stop]
    for i in range(len(values)):
        size = np.int32(values[i] & 0x7FFF)
        normal = np.uint32((size << 13) + (_REBIAS if size < 0x7C00 else 2 * _REBIAS))
        subnormal = np.float32(np.float32(size) * np.float32(2.0**-24)).view(np.uint32)
        out[i] = (subnormal if size < 0x400 else normal) | np.uint32((values[i] & 0x8000) << 16)
