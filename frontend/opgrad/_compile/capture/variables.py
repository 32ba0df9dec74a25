"""The floats and NumPy arrays within reach of a call, which a later trace may make inputs."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from opgrad._compile.capture.guards import Check, Guards, equal
from opgrad_runtime.tensor.tensor import Tensor

MOST_ITEMS = 64  # a longer sequence of numbers is guarded whole


class Variable(NamedTuple):
    expression: str
    value: Any
    then: Any  # what its guard compares with


def has_floats(value: Any) -> bool:
    """Whether a value that `is_value` accepts has variables in it."""
    if type(value) is tuple:
        return len(value) <= MOST_ITEMS and any(map(has_floats, value))
    return type(value) is float or issubclass(type(value), np.floating)


def snapshot(array: np.ndarray[Any, Any]) -> tuple[Any, ...]:
    return array.shape, array.strides, array.dtype, array.tobytes()


class Variables(list[Variable]):
    """Each one's position is the label of its own guards."""

    def __init__(self, guards: Guards) -> None:
        super().__init__()
        self._guards = guards
        self.relaxed: set[int] = set()  # those that are inputs of the trace

    @cached_property
    def read(self) -> Check:
        """It gives what they hold for a call that passes all the other guards."""
        return self._guards.without(range(len(self))).build(each.expression for each in self)

    def changed(self, args: Any, kwargs: Any, tensors: Sequence[Tensor]) -> set[int]:
        """The ids of the values that vary, if a call differs from the traced one in no more."""
        found = (self.read(args, kwargs, tensors) if self else None) or []
        return {
            id(now)
            for n, now in enumerate(found)
            if n in self.relaxed or not _is_same(now, self[n].then)
        }


def _is_same(now: Any, then: Any) -> bool:
    return snapshot(now) == then if type(now) is np.ndarray else equal(now, then)
