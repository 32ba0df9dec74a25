"""The compiled function: its cache of traces, and when it runs eagerly instead."""

from __future__ import annotations

import functools
import types
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opgrad._compile.capture.guards import Check
from opgrad._compile.capture.recorder import users_line
from opgrad._compile.signatures import matcher, no_match, signature
from opgrad._compile.staged_trace import StagedTrace
from opgrad._compile.trace import Trace
from opgrad._trees import flatten
from opgrad_modules.module import Module
from opgrad_runtime.base.state import state
from opgrad_runtime.tensor.tensor import Tensor

MOST_TRACES = 32
# Tracing has a budget, `_credit`. A trace spends this much of it, and a compiled call adds 1.
_TRACE_COST = 8
_MOST_CREDIT = 2 * MOST_TRACES * _TRACE_COST
# After so many calls in a row that gained nothing, the guards are asked only once in so many.
_IDLE_CALLS, _DIRECT_CALLS = 16, 512


class _Entry:
    """The traces for one signature, in the order in which they are tried."""

    __slots__ = ("direct_calls", "idle_calls", "match", "traces")

    def __init__(self, traces: Sequence[Any], match: Check | None = None) -> None:
        self.traces, self.match = traces, match
        self.idle_calls = self.direct_calls = 0

    def note_idle_call(self) -> None:
        self.idle_calls += 1
        if self.idle_calls >= _IDLE_CALLS:
            self.direct_calls = _DIRECT_CALLS


class CompiledFunction:
    """What `opgrad.compile` makes of a function, whose other attributes it has."""

    def __init__(self, function: Callable[..., Any], fullgraph: bool) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._fullgraph = function, fullgraph
        self._entries: dict[Any, _Entry] = {}
        self._recent: tuple[Check, Any, _Entry] = no_match, None, _Entry(())
        self._order: list[tuple[Any, Any]] = []
        self._unsettled: set[Any] = set()  # the keys whose last trace changed Python state
        self._staged: set[Any] = set()  # the keys that need a `StagedTrace`, by what they capture
        self._credit = _MOST_CREDIT
        self._warned = False

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_function"), name)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledFunction, (self._function, self._fullgraph)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        match, key, entry = self._recent
        tensors = match(args, kwargs, ())
        if tensors is None:
            if state.tracer is not None:
                return self._function(*args, **kwargs)
            key, entry, tensors = self._look_up(args, kwargs)
        if entry.direct_calls > 0:  # which is right whatever the guards would say
            entry.direct_calls -= 1
            return self._function(*args, **kwargs)
        if key is None or state.tracer is not None or state.checkpointed:
            return self._function(*args, **kwargs)
        for trace in entry.traces:
            inputs = trace.inputs(args, kwargs, tensors)
            if inputs is None:
                continue
            self._credit += 1
            trace.has_served = True
            if trace.gains:
                entry.idle_calls = 0
            else:
                entry.note_idle_call()
            if trace.failure or (trace.written and trace.writes_to_shared_memory(inputs)):
                return self._function(*args, **kwargs)
            try:
                results = trace.program(inputs)
            except Exception:  # nothing is written yet, so the function can start again
                if not trace.may_suppress:
                    raise
            else:
                return results[0] if trace.gives_its_result else trace.finish(inputs, results)
            return self._function(*args, **kwargs)
        if self._credit >= _TRACE_COST:
            return self._trace(key, entry, args, kwargs, tensors)
        if not self._warned:
            reason = "its arguments, or the Python values that it reads, keep changing"
            self._warn((f"{reason}; keep a number that changes in a tensor", *users_line()))
        if not all(trace.has_served for _, trace in self._order):  # their guards only cost time
            self._keep([pair for pair in self._order if pair[1].has_served])
        entry.note_idle_call()
        return self._function(*args, **kwargs)

    def _look_up(self, args: Any, kwargs: Any) -> tuple[Any, _Entry, list[Tensor]]:
        key, tensors = signature(args, kwargs)
        entry = self._entries.get(key)
        if entry is None:
            return key, _Entry(()), tensors
        entry.match = entry.match or matcher(args, kwargs, tensors)
        self._recent = entry.match, key, entry
        return key, entry, tensors

    def source(self, *args: Any, **kwargs: Any) -> str:
        """The code that a call with these arguments runs. There must have been such a call."""
        _, entry, tensors = self._look_up(args, kwargs)
        for trace in entry.traces:
            if trace.inputs(args, kwargs, tensors) is not None:
                if trace.failure:
                    raise RuntimeError(f"such a call runs eagerly, because {trace.failure[0]}")
                return trace.program.source  # type: ignore[no-any-return]
        raise RuntimeError("call the function with such arguments first, so that it is traced")

    def _trace(
        self, key: Any, entry: _Entry, args: Any, kwargs: Any, tensors: Sequence[Tensor]
    ) -> Any:
        is_staged = key in self._staged or state.observers or any(t._tag.level for t in tensors)
        # An array among the arguments is an input at once, and any other value once it has changed.
        varying = {id(each) for each in flatten((args, kwargs))[0] if type(each) is np.ndarray}
        for earlier in entry.traces:
            varying |= earlier.variables.changed(args, kwargs, tensors)
        kind = StagedTrace if is_staged else Trace
        trace = kind(self._function, args, kwargs, tensors, varying)
        result, trace.result = trace.result, None
        if trace.meets_a_transform:  # in a tensor that it captures
            self._staged.add(key)
            return result
        self._credit = min(self._credit, _MOST_CREDIT) - _TRACE_COST
        if entry.traces:  # large guards that keep failing are given up sooner
            self._credit -= trace.guarded_objects // 100
        is_setting_up = trace.changed_state and key not in self._unsettled  # as a first call may
        if is_setting_up:
            self._unsettled.add(key)
        else:
            self._unsettled.discard(key)
            if trace.changed_state:
                reason = "it changes Python state, or keeps a tensor there"
                trace.refuse(trace.failure or (reason, *users_line()))
        if trace.failure:
            self._warn(trace.failure)
        if not is_setting_up:
            self._keep([*self._order, (key, trace)])
        return result

    def _keep(self, order: list[tuple[Any, Any]]) -> None:
        """Store a trace. Each table is replaced whole, so racing threads lose at most a trace."""
        self._order = order[-MOST_TRACES:]
        ranked = sorted(order[-MOST_TRACES:], key=lambda pair: pair[1].failure is None)[::-1]
        matches = {key: entry.match for key, entry in self._entries.items()}
        self._entries = {
            key: _Entry([t for k, t in ranked if k == key], matches.get(key)) for key, _ in ranked
        }
        self._recent = no_match, None, _Entry(())

    def _warn(self, failure: tuple[str, str, int]) -> None:
        reason, file, line = failure
        name = getattr(self._function, "__name__", type(self._function).__name__)
        if self._fullgraph:
            raise RuntimeError(
                f"compile: {name} cannot be traced, because {reason} ({file}:{line})"
            )
        if not self._warned:
            self._warned = True
            message = f"compile: {name} runs eagerly, because {reason} ({file}:{line})"
            warnings.warn_explicit(message, UserWarning, file, line)


def _compiled_module(module: Module, fullgraph: bool) -> Module:
    """A compiled module that shares the attributes of `module`, and so its state and keys."""
    kind, compiled = type(module), CompiledFunction(module, fullgraph)
    members = {
        "__module__": "opgrad._compile",
        "__new__": lambda _, *args, **kwargs: kind(*args, **kwargs),  # as slicing makes others
        "__call__": staticmethod(compiled),
        "__reduce_ex__": lambda _, protocol: (_compiled_module, (module, fullgraph)),
        "source": getattr(kind, "source", staticmethod(compiled.source)),
    }
    twin: Module = object.__new__(type(kind.__name__, (kind,), members))
    object.__setattr__(twin, "__dict__", vars(module))
    return twin


def compile(
    model: Callable[..., Any] | None = None,
    *,
    fullgraph: bool = False,
    dynamic: bool | None = None,
    mode: str | None = None,
) -> Any:
    """`model`, a function or a module, as one that runs generated code for all its operators.

    The first call for each signature runs eagerly and is traced. What cannot be traced runs eagerly
    with one warning; `fullgraph` makes that an error. `dynamic` and `mode` have no effect.
    """
    if model is None:
        return functools.partial(compile, fullgraph=fullgraph)
    if not callable(model):
        raise TypeError(f"compile: expected a function or a module, got {type(model).__name__}")
    if isinstance(model, Module):
        return _compiled_module(model, fullgraph)
    return CompiledFunction(model, fullgraph)
