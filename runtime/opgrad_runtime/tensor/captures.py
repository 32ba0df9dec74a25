"""Tensors that a user's kernel reaches through an `Any` argument, which no formula covers."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from opgrad_runtime.base.interrupts import Setting
from opgrad_runtime.base.state import state, tick
from opgrad_runtime.tensor.unwrapping import layers

_DATA = (int, float, complex, str, bytes, slice, type(None), type(...), np.ndarray, np.generic)


def is_opaque(value: Any) -> bool:
    """Whether `value` could lead to a tensor."""
    if isinstance(value, _DATA):
        return False
    return any(map(is_opaque, value)) if type(value) in (tuple, list) else True


def items_in(value: Any) -> Iterator[Any]:
    """`value`, or what it holds at any depth if it is a tuple, a list or a dict."""
    if isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from items_in(item)
    else:
        yield value


class CaptureGuard(Setting):
    """While a kernel runs, refuses tensors that had derivatives before it began."""

    def __init__(self, arguments: Iterable[str]) -> None:
        super().__init__(watching, "watches", (*watching.watches, self))
        self._arguments = " or ".join(f"`{name}`" for name in arguments)
        self._start, self._recording = tick(), state.recording

    def check(self, tensor: Any) -> None:
        for layer in layers(tensor):
            level, node = layer._tag.level, layer._node
            if level is None:
                is_lost = self._recording and node is not None and node.order > self._start
            else:
                # Under an outer `no_grad`, `func.grad` turns recording off for the kernel alone.
                recording = self._recording or not getattr(level, "outer_recording", True)
                is_differentiated = layer._tangent is not None or (recording and node is not None)
                is_lost = is_differentiated and level.tag.born > self._start
            if is_lost:
                raise RuntimeError(
                    f"the kernel reaches a tensor through {self._arguments}, and would lose its "
                    "derivatives; declare it as a Tensor argument, or detach() it"
                )


class _Watching(threading.local):
    watches: tuple[CaptureGuard, ...] = ()


watching = _Watching()


def check_reached(tensors: Iterable[Any]) -> None:
    """Called with the tensors that an operator or a conversion is about to read."""
    for watch in watching.watches:
        for tensor in tensors:
            watch.check(tensor)
