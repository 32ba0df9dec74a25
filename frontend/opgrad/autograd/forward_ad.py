"""Forward mode with dual tensors."""

from __future__ import annotations

import functools
import itertools
import threading
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar, cast

from opgrad_runtime.base.interrupts import Exit
from opgrad_runtime.methods.subclasses import keep_class
from opgrad_runtime.tensor.tensor import Tensor
from opgrad_runtime.transforms.tangent import TangentLevel

__all__ = ["UnpackedDualTensor", "dual_level", "make_dual", "unpack_dual"]
__dir__ = __all__.copy

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _Open(threading.local):
    levels: tuple[TangentLevel, ...] = ()


_open = _Open()


class UnpackedDualTensor(NamedTuple):
    """What `unpack_dual` returns."""

    primal: Tensor
    tangent: Tensor | None


class dual_level:
    """A block in which tensors can carry tangents. They lose them at its end. Blocks may nest."""

    def __init__(self) -> None:
        self._outer: dict[str, Any] = {}
        self._exits: list[Callable[[], object]] = []

    def __enter__(self) -> int:
        level, outer = TangentLevel(), _open.levels
        self._outer["levels"], self._exits[:], depth = outer, [level.__exit__], len(outer)
        _open.levels = (*outer, level)
        return depth

    @Exit
    def __exit__(self) -> Iterable[Callable[[], object]]:
        return itertools.chain([functools.partial(vars(_open).update, self._outer)], self._exits)

    def __call__(self, function: _Function) -> _Function:
        @functools.wraps(function)
        def inside(*args: Any, **kwargs: Any) -> Any:
            with dual_level():
                return function(*args, **kwargs)

        return cast(_Function, inside)


def make_dual(tensor: Tensor, tangent: Tensor, *, level: int | None = None) -> Tensor:
    """`tensor`, on the same memory, carrying a copy of `tangent`, which must have its size."""
    if not _open.levels:
        raise RuntimeError("make_dual works only inside `with dual_level():`")
    dual = _open.levels[-1 if level is None else level].make_dual(tensor, tangent)
    return keep_class(tensor, dual)


def unpack_dual(tensor: Tensor, *, level: int | None = None) -> UnpackedDualTensor:
    """The tensor without its tangent, and a copy of the tangent or None."""
    if not _open.levels:
        return UnpackedDualTensor(tensor, None)
    return UnpackedDualTensor(*_open.levels[-1 if level is None else level].unpack(tensor))
