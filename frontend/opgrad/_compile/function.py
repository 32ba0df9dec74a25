"""The compiled function: its cache of traces, and when it runs eagerly instead."""

from __future__ import annotations

import functools
import threading
import types
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from opgrad._compile.recorder import users_line
from opgrad._compile.trace import Trace, look_of
from opgrad._trees import Structure, flatten
from opgrad_runtime.modules.module import Module
from opgrad_runtime.state import settings, state
from opgrad_runtime.tensor import Tensor

MOST_TRACES = 32


class CompiledFunction:
    """What `opgrad.compile` makes of a function, whose other attributes it has."""

    def __init__(self, function: Callable[..., Any], fullgraph: bool) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._fullgraph = function, fullgraph
        self._traces: dict[Any, tuple[Trace, ...]] = {}
        self._order: list[tuple[Any, Trace]] = []
        self._escapes: set[Any] = set()
        self._warned: set[Any] = set()
        self._lock = threading.Lock()

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_function"), name)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledFunction, (self._function, self._fullgraph)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        key, leaves, tensors = _signature(args, kwargs)
        if key is None or state.tracer is not None or state.observers or state.checkpointed:
            return self._function(*args, **kwargs)
        try:
            traces = self._traces.get(key, ())
        except TypeError as error:
            self._warn(
                (f"an argument cannot be compared with the last call's: {error}", *users_line())
            )
            return self._function(*args, **kwargs)
        for trace in traces:
            inputs = trace.inputs(tensors)
            if inputs is not None:
                if trace.failure or trace.writes_to_shared_memory(inputs):
                    return self._function(*args, **kwargs)
                return trace.run(inputs)
        return self._trace(key, leaves, tensors, lambda: self._function(*args, **kwargs))

    def source(self, *args: Any, **kwargs: Any) -> str:
        """The code that a call with these arguments runs. There must have been such a call."""
        key, _, tensors = _signature(args, kwargs)
        for trace in self._traces.get(key, ()):
            inputs = trace.inputs(tensors)
            if inputs is not None:
                if trace.failure:
                    raise RuntimeError(f"such a call runs eagerly, because {trace.failure[0]}")
                return trace.program.code(inputs).source
        raise RuntimeError("call the function with such arguments first, so that it is traced")

    def _trace(
        self, key: Any, leaves: Sequence[Any], tensors: Sequence[Tensor], call: Callable[[], Any]
    ) -> Any:
        trace = Trace(self._function, call, leaves, tensors)
        result, trace.result = trace.result, None
        if trace.escaped:
            if key not in self._escapes:  # a first call may well set something up
                self._escapes = {key}
                return result
            trace.failure = (
                "it changes a setting, or keeps a tensor, in Python state",
                *users_line(),
            )
        if trace.failure:
            self._warn(trace.failure)
        with self._lock:
            self._order.append((key, trace))
            del self._order[:-MOST_TRACES]
            self._traces = {
                each: tuple(t for k, t in reversed(self._order) if k == each)
                for each, _ in self._order
            }
        return result

    def _warn(self, failure: tuple[str, str, int]) -> None:
        reason, file, line = failure
        name = getattr(self._function, "__name__", type(self._function).__name__)
        if self._fullgraph:
            raise RuntimeError(
                f"compile: {name} cannot be traced, because {reason} ({file}:{line})"
            )
        if failure not in self._warned:
            self._warned.add(failure)
            message = f"compile: {name} runs eagerly, because {reason} ({file}:{line})"
            warnings.warn_explicit(message, UserWarning, file, line)


def _compiled_module(module: Module, fullgraph: bool) -> Module:
    """A twin of `module` on the same attributes, so that both have one state with the same keys."""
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


def _signature(args: Any, kwargs: Any) -> tuple[Any, Sequence[Any], list[Tensor]]:
    """A key for the traces that may serve this call, or None; its leaves; its distinct tensors."""
    leaves, layout = args, None
    if kwargs or not all(isinstance(arg, Tensor) for arg in args):
        leaves, structure = flatten((args, kwargs))
        layout = _frozen(structure)
    key: list[Any] = [state.recording, settings.default_float, layout]
    tensors: list[Tensor] = []
    seen: dict[int, int] = {}
    for leaf in leaves:
        if not isinstance(leaf, Tensor):
            key.append(
                (type(leaf), repr(leaf) if isinstance(leaf, float | complex | slice) else leaf)
            )
        elif id(leaf) in seen:
            key.append(seen[id(leaf)])
        elif (look := look_of(leaf)) is None:
            return None, leaves, tensors
        else:
            seen[id(leaf)] = len(tensors)
            tensors.append(leaf)
            key.append(look)
    return tuple(key), leaves, tensors


def _frozen(structure: Structure) -> Any:
    if structure is None:
        return None
    build, keys, children = structure
    return getattr(build, "func", build), keys, *map(_frozen, children)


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
