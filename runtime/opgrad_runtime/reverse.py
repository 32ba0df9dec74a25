"""`backward` and `grad`: check the request, find the graph that it means, and run the engine."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from opgrad_runtime.dtypes import DTYPES
from opgrad_runtime.engine import BackwardPass, deposit, unshared
from opgrad_runtime.graph import Node
from opgrad_runtime.roles import roles
from opgrad_runtime.state import Recording, state
from opgrad_runtime.tape import Tape
from opgrad_runtime.tensor import Tensor, describe, layers, taped, wrap
from opgrad_runtime.tracing import untraceable

_Item = TypeVar("_Item")


def listed(values: Tensor | Sequence[_Item]) -> list[_Item | Tensor]:
    if isinstance(values, dict):
        return list(values.values())
    return [values] if isinstance(values, Tensor) else list(values)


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
    if inputs is None:
        _differentiate(tensors, grad_tensors, None, retain_graph, create_graph)
        return
    holders = {_node_of(each, "input"): taped(each) for each in listed(inputs)}
    if not holders:
        raise RuntimeError("backward: inputs is empty")
    found = _differentiate(
        tensors, grad_tensors, list(holders.values()), retain_graph, create_graph
    )
    with Recording(create_graph):
        for node, grad in found.items():
            if holders[node]._retainer is None:
                deposit(holders[node], grad)


def gradients(
    outputs: Tensor | Sequence[Tensor],
    inputs: Tensor | Sequence[Tensor],
    grad_outputs: Tensor | Sequence[Tensor | None] | None,
    retain_graph: bool | None,
    create_graph: bool,
) -> list[Tensor | None]:
    """The gradient for each of `inputs`, or None where the outputs do not depend on it."""
    sources = listed(inputs)
    targets = [_node_of(each, "input") for each in sources]
    seeds = None if grad_outputs is None else listed(grad_outputs)
    found = _differentiate(outputs, seeds, sources, retain_graph, create_graph)
    with Recording(create_graph):
        given = [seed for seed in seeds or () if seed is not None]
        return unshared([found.get(target) for target in targets], given)


def _differentiate(
    outputs: Tensor | Sequence[Tensor],
    seeds: Tensor | Sequence[Tensor | None] | None,
    inputs: Sequence[Tensor] | None,
    retain_graph: bool | None,
    create_graph: bool,
) -> dict[Node, Tensor]:
    untraceable("it runs a backward pass; func.grad can be traced")
    ends = listed(outputs)
    given = [None] * len(ends) if seeds is None else listed(seeds)
    if len(given) != len(ends):
        raise RuntimeError(f"{len(ends)} outputs cannot take {len(given)} gradients")
    roots = [_node_of(each, "output") for each in ends]
    targets = None if inputs is None else {_node_of(each, "input") for each in inputs}
    tape = _tape_of(ends, inputs, create_graph)
    with Recording(create_graph):
        grads = [seed_for(*pair) for pair in zip(ends, given, strict=True)]
        retain = create_graph if retain_graph is None else retain_graph
        return BackwardPass(tape, retain).run(roots, grads, targets)


def _node_of(tensor: Tensor, role: str) -> Node:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"an {role} to differentiate must be a tensor, not {type(tensor).__name__}")
    node = (taped(tensor) if tensor._gate.key else tensor)._node
    if node is None:
        raise RuntimeError(f"an {role}, {describe(tensor)}, does not require grad")
    return node


def _tape_of(
    outputs: Sequence[Tensor], inputs: Sequence[Tensor] | None, create_graph: bool
) -> Tape:
    """The levels above an output's node decide how that node's saved values are read."""
    if not any(output._gate.key for output in outputs):
        return Tape(create_graph)
    # Each func.grad has a graph of its own, from which no pass can reach the tensors outside.
    graphs = {taped(each)._gate.level for each in (*outputs, *(inputs or ()))}
    if len(graphs) > 1:
        raise RuntimeError("these tensors are not all in the graph of one func.grad; nest another")
    if inputs is None and graphs != {None}:
        raise RuntimeError("backward() cannot run inside func.grad; use autograd.grad")
    levels = set()
    for output in outputs:
        for layer in layers(output):
            if layer._gate.level is not None:
                levels.add(layer._gate.level)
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
        if output._gate.key:
            return roles.full(data.shape, 1, output.dtype, output.device)
        return wrap(np.ones(data.shape, data.dtype))
    if not isinstance(given, Tensor):
        raise TypeError(f"an output's gradient must be a tensor, not {type(given).__name__}")
    same_device = not (given._gate.key or output._gate.key) or given.device == output.device
    same_kind = (given._data.dtype.kind == "c") == (data.dtype.kind == "c")
    if not (given._data.shape == data.shape and same_kind and same_device):
        raise RuntimeError(f"{describe(given)} cannot be the gradient of {describe(output)}")
    return given if given._data.dtype == data.dtype else roles.cast(given, DTYPES[data.dtype])
