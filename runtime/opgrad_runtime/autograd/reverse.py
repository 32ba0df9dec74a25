"""`backward` and `grad`: check the request, find the level it refers to, and run the engine."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np

from opgrad_runtime.autograd.accumulation import deposit, unshared
from opgrad_runtime.autograd.engine import BackwardPass
from opgrad_runtime.autograd.tape import Tape
from opgrad_runtime.base.backends import CPU
from opgrad_runtime.base.dtypes import DTYPES
from opgrad_runtime.base.graph import Node
from opgrad_runtime.base.roles import roles
from opgrad_runtime.base.state import state
from opgrad_runtime.base.tracing import untraceable
from opgrad_runtime.tensor.tensor import Tensor, describe, wrap
from opgrad_runtime.tensor.unwrapping import backend, layers, taped

_Item = TypeVar("_Item")
_TAPES = Tape(create_graph=False), Tape(create_graph=True)


def listed(values: Tensor | Iterable[_Item]) -> list[_Item | Tensor]:
    if isinstance(values, Tensor) or not np.iterable(values):
        return [values]  # anything else is refused later, by name
    return [*values.values()] if isinstance(values, dict) else [*values]


def backward(
    tensors: Tensor | Sequence[Tensor],
    grad_tensors: Tensor | Sequence[Tensor | None] | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Tensor | Sequence[Tensor] | None = None,
) -> None:
    """Add the gradients of `tensors` to the `grad` of every leaf behind them, or of `inputs`."""
    if state.finishers is not None:  # inside another pass
        _accumulate(tensors, grad_tensors, retain_graph, create_graph, inputs)
        return
    finishers = state.finishers = {}
    try:
        _accumulate(tensors, grad_tensors, retain_graph, create_graph, inputs)
    finally:
        state.finishers = None
    for finish in finishers:
        finish()


def after_backward(finish: Callable[[], None]) -> None:
    """From a hook: call `finish` once when `backward()` is done. `autograd.grad` never calls it."""
    if state.finishers is not None:
        state.finishers[finish] = None


def _accumulate(
    tensors: Tensor | Sequence[Tensor],
    grad_tensors: Tensor | Sequence[Tensor | None] | None,
    retain_graph: bool | None,
    create_graph: bool,
    inputs: Tensor | Sequence[Tensor] | None,
) -> None:
    sources = None if inputs is None else listed(inputs)
    if sources is not None and not sources:
        raise RuntimeError("backward: inputs is empty")
    outer, state.recording = state.recording, create_graph  # as `GradMode`, but quicker
    try:
        found = _differentiate(tensors, grad_tensors, sources, retain_graph, create_graph)[0]
        if sources:  # an input that is given twice counts once
            for holder, grad in dict(zip(map(taped, sources), found, strict=True)).items():
                if grad is not None and holder._retainer is None:
                    deposit(holder, grad)
    finally:
        state.recording = outer


def gradients(
    outputs: Tensor | Sequence[Tensor],
    inputs: list[Tensor],
    grad_outputs: Tensor | Sequence[Tensor | None] | None,
    retain_graph: bool | None,
    create_graph: bool,
) -> list[Tensor | None]:
    """The gradient for each of `inputs`, or None where the outputs do not depend on it."""
    outer, state.recording = state.recording, create_graph
    try:
        return unshared(*_differentiate(outputs, grad_outputs, inputs, retain_graph, create_graph))
    finally:
        state.recording = outer


def _differentiate(
    outputs: Tensor | Sequence[Tensor],
    seeds: Tensor | Sequence[Tensor | None] | None,
    inputs: list[Tensor] | None,
    retain_graph: bool | None,
    create_graph: bool,
) -> tuple[list[Tensor | None], Sequence[Tensor | None]]:
    """The gradients for `inputs`, and the caller's seeds as a list."""
    untraceable("it runs a backward pass; func.grad can be traced")
    ends = listed(outputs)
    given = [None] * len(ends) if seeds is None else listed(seeds)
    if len(given) != len(ends):
        raise RuntimeError(f"{len(ends)} outputs cannot take {len(given)} gradients")
    wanted = _nodes_of(inputs or (), "input")
    roots = _nodes_of(ends, "output")
    retain = create_graph if retain_graph is None else retain_graph
    tape = _tape_of(ends, inputs, create_graph)
    found = BackwardPass(tape, retain, None if inputs is None else set(wanted)).run(
        roots, [*map(seed_for, ends, given)]
    )
    return [*map(found.get, wanted)], given


def _nodes_of(tensors: Sequence[Tensor], role: str) -> list[Node]:
    nodes = []
    for tensor in tensors:
        if not isinstance(tensor, Tensor):
            given = type(tensor).__name__
            raise TypeError(f"an {role} to differentiate must be a tensor, not {given}")
        node = (taped(tensor) if tensor._tag.key else tensor)._node
        if node is None:
            raise RuntimeError(f"an {role}, {describe(tensor)}, does not require grad")
        nodes.append(node)
    return nodes


def _tape_of(
    outputs: Sequence[Tensor], inputs: Sequence[Tensor] | None, create_graph: bool
) -> Tape:
    """The tape for a pass from these outputs. It depends on the levels that wrap their nodes."""
    for output in outputs:
        if output._tag.key:
            break
    else:
        return _TAPES[bool(create_graph)]
    # Each func.grad has a graph of its own, from which no pass can reach the tensors outside.
    graphs = {taped(each)._tag.level for each in (*outputs, *(inputs or ()))}
    if len(graphs) > 1:
        raise RuntimeError("these tensors are not all in the graph of one func.grad; nest another")
    if inputs is None and graphs != {None}:
        raise RuntimeError("backward() cannot run inside func.grad; use autograd.grad")
    levels = set()
    for output in outputs:
        for layer in layers(output):
            if layer._tag.level is not None:
                levels.add(layer._tag.level)
            if layer._node is not None:
                break
    if len(levels) > 1:
        raise RuntimeError(
            "backward() and autograd.grad() cannot cross nested transforms; use func.grad"
        )
    return levels.pop().tape(create_graph) if levels else Tape(create_graph)


def seed_for(output: Tensor, given: Tensor | None) -> Tensor:
    """The gradient that a backward pass starts from: `given`, checked, or else one."""
    data = output._data
    if given is None:
        if data.size != 1 or data.dtype.kind != "f":
            raise RuntimeError(
                f"only a real scalar has an implicit gradient; give one for {describe(output)}"
            )
        if state.tracer is not None or (output._tag.key and backend(output) is not CPU):
            return roles.full(data.shape, 1, output.dtype, output.device)
        return wrap(np.array(1, data.dtype, ndmin=data.ndim))
    if not isinstance(given, Tensor):
        raise TypeError(f"an output's gradient must be a tensor, not {type(given).__name__}")
    is_plain = not (given._tag.key or output._tag.key)
    if is_plain and given._data.dtype is data.dtype and given._data.shape == data.shape:
        return given
    same_device = is_plain or given.device == output.device
    same_kind = (given._data.dtype.kind == "c") == (data.dtype.kind == "c")
    if not (given._data.shape == data.shape and same_kind and same_device):
        raise RuntimeError(f"{describe(given)} cannot be the gradient of {describe(output)}")
    return given if given._data.dtype == data.dtype else roles.cast(given, DTYPES[data.dtype])
