"""Forward mode with dual tensors."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from typing import NamedTuple

from opgrad_runtime.levels.tangent import TangentLevel
from opgrad_runtime.tensor import Tensor

__all__ = ["UnpackedDualTensor", "dual_level", "make_dual", "unpack_dual"]
__dir__ = __all__.copy


class _Open(threading.local):
    levels: tuple[TangentLevel, ...] = ()


_open = _Open()


class UnpackedDualTensor(NamedTuple):
    primal: Tensor
    tangent: Tensor | None


@contextlib.contextmanager
def dual_level() -> Iterator[int]:
    """A block in which tensors can carry tangents. They lose them at its end. Blocks may nest."""
    outer = _open.levels
    with TangentLevel() as level:
        _open.levels = (*outer, level)
        try:
            yield len(outer)
        finally:
            _open.levels = outer


def make_dual(tensor: Tensor, tangent: Tensor, *, level: int | None = None) -> Tensor:
    """`tensor`, on the same memory, carrying a copy of `tangent`, which must have its size."""
    if not _open.levels:
        raise RuntimeError("make_dual works only inside `with dual_level():`")
    return _open.levels[-1 if level is None else level].make_dual(tensor, tangent)


def unpack_dual(tensor: Tensor, *, level: int | None = None) -> UnpackedDualTensor:
    """The tensor without its tangent, and a copy of the tangent or None."""
    if not _open.levels:
        return UnpackedDualTensor(tensor, None)
    return UnpackedDualTensor(*_open.levels[-1 if level is None else level].unpack(tensor))
