"""Turning the recording of gradients on and off, for one thread."""

from __future__ import annotations

import functools
import inspect
import threading
from collections.abc import Callable, Generator, Iterable
from typing import Any, TypeVar, cast

from opgrad_runtime.autograd import anomaly
from opgrad_runtime.base.interrupts import Exit
from opgrad_runtime.base.state import GradMode, state
from opgrad_runtime.tensor.tensor import Tensor

_Function = TypeVar("_Function", bound=Callable[..., Any])
_set_recording = functools.partial(setattr, state, "recording")


class _GradMode:
    """A context manager and a decorator."""

    _enabled: bool

    def __new__(cls, mode: Any = None) -> Any:
        made = super().__new__(cls)
        made._previous = {}
        if callable(mode):  # `@no_grad`, without parentheses
            made.__init__()  # type: ignore[misc]
            return made(mode)
        return made

    _previous: dict[int, list[bool]]  # by thread, as one object may be entered from several

    def _stack(self) -> list[bool]:
        return self._previous.setdefault(threading.get_ident(), [])

    def __enter__(self) -> None:
        stack = self._stack()
        stack += [state.recording]  # not `append`: Ctrl-C can strike after any call
        state.recording = self._enabled

    @Exit
    def __exit__(self) -> Iterable[Callable[[], object]]:
        return (map(_set_recording, iter(self._stack().pop, None)).__next__,)

    def __call__(self, function: _Function) -> _Function:
        enabled = self._enabled

        def call(*args: Any, **kwargs: Any) -> Any:
            with GradMode(enabled):
                return function(*args, **kwargs)

        def iterate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            # The mode holds only while the generator runs, not between its items.
            running = function(*args, **kwargs)
            resume, value = running.send, None
            while True:
                try:
                    with GradMode(enabled):
                        item = resume(value)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, value = running.send, (yield item)
                except BaseException as error:
                    resume, value = running.throw, error

        wrapper = iterate if inspect.isgeneratorfunction(function) else call
        return cast(_Function, functools.wraps(function)(wrapper))


class no_grad(_GradMode):
    """Record no graph. Forward mode is not affected."""

    _enabled = False


class enable_grad(_GradMode):
    """Record the graph, even inside `no_grad`."""

    _enabled = True


class inference_mode(_GradMode):
    """The same as `no_grad`, unless `mode` is False."""

    def __init__(self, mode: bool = True) -> None:
        self._enabled = not mode


class set_grad_enabled(_GradMode):
    """Set the mode now. As a context manager or a decorator, set it only for the duration."""

    def __init__(self, mode: bool) -> None:
        self._enabled, self._before = bool(mode), state.recording
        state.recording = self._enabled

    def __enter__(self) -> None:
        state.recording = self._before
        stack = self._stack()
        stack += [self._before]
        state.recording = self._enabled

    def __call__(self, function: _Function) -> _Function:
        state.recording = self._before
        return super().__call__(function)


def detach(input: Tensor) -> Tensor:
    """A tensor on the same memory that is constant to every derivative."""
    return input.detach()


def is_grad_enabled() -> bool:
    """Whether this thread records the graph."""
    return state.recording


def is_anomaly_enabled() -> bool:
    """Whether `autograd.detect_anomaly` is on."""
    return anomaly.mode.enabled
