"""What the runtime tells a tracer, which lies under every level and the tape.

A traced call is an ordinary eager one that is being watched. So a function that turns out not to be
traceable has still run exactly once, with all its effects.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from opgrad_runtime.base.interrupts import Setting
from opgrad_runtime.base.state import state

if TYPE_CHECKING:
    from opgrad_runtime.tensor.tensor import Tensor


class Tracer(Protocol):
    def call(
        self, op: Any, args: Sequence[Any], shape: Any, dtype: Any, run: Callable[..., Any]
    ) -> Any:
        """Return `run(args)`, which runs the backend's kernel."""

    def write(self, target: Tensor, value: Tensor) -> None:
        """The memory of `target` is about to be overwritten."""

    def detached(self, alias: Tensor, source: Tensor) -> None: ...

    def made(self, tensor: Tensor, *, shares_memory: bool) -> None:
        """`tensor` was made from Python data, or on an array that Python holds."""

    def read(self, tensor: Tensor) -> None:
        """Python is reading the elements of `tensor`."""

    def give_up(self, reason: str) -> None:
        """The function does something that a graph of operators cannot repeat."""


class StandIn:
    """Takes the place of a float or a NumPy array that is to become an input of a trace.

    `isinstance` takes it for that value, and the runtime asks it for a tensor.
    """

    __slots__ = ()

    def _as_tensor(self, dtype: Any) -> Tensor:
        raise NotImplementedError

    def _settle(self) -> Any:
        """The value, to which the trace is then fixed."""
        raise NotImplementedError


def settled(thing: Any) -> Any:
    """Arguments, with values in place of stand-ins."""
    if type(thing) in (list, tuple):
        return type(thing)(map(settled, thing))
    return thing._settle() if isinstance(thing, StandIn) else thing


def untraceable(reason: str) -> None:
    if state.tracer is not None:
        state.tracer.give_up(reason)


# `with Tracing(tracer):` sets this thread's tracer for a block.
Tracing = functools.partial(Setting, state, "tracer")
