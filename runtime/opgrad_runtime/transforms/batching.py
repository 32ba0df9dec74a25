"""The batching rules of the families. One returns NotImplemented where only a loop will do."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from opgrad_runtime.base.dtypes import DTYPES
from opgrad_runtime.base.roles import roles
from opgrad_runtime.tensor.tensor import Tensor, tensors_in

if TYPE_CHECKING:
    from opgrad_runtime.operators.operator import Operator
    from opgrad_runtime.transforms.batch import BatchLevel


def _padded(inner: Tensor, rank: int) -> Tensor:
    """`inner` with ones after its batch dimension, until each sample has `rank` dimensions."""
    shape = inner._data.shape
    missing = rank + 1 - len(shape)
    return roles.reshape(inner, (shape[0], *(1,) * missing, *shape[1:])) if missing else inner


def pointwise(level: BatchLevel, op: Operator, args: Sequence[Any], shape: Any) -> Any:
    rank = len(shape[0] if shape and type(shape[0]) is tuple else shape)
    inner, batched = [], False
    for arg in args:
        if isinstance(arg, Tensor) and arg._tag.level is level:
            arg, batched = arg._inner if arg._data.ndim == rank else _padded(arg._inner, rank), True
        inner.append(arg)
    if not batched:  # a random operator, drawing afresh for each sample
        inner = [_padded(level.stacked(a), rank) if isinstance(a, Tensor) else a for a in args]
    return op.call(*inner)


def leading(level: BatchLevel, op: Operator, args: Sequence[Any], shape: Any) -> Any:
    """For a pattern with `...`: the batch becomes one more leading dimension."""
    assert op.pattern is not None
    cores = {op.schema.positions[name]: core for name, core in op.pattern.core.items()}
    given = {i: core for i, core in cores.items() if args[i] is not None}
    batched = [i for i in given if args[i]._tag.level is level]
    if not batched or None in op.pattern.result_core or any(given[i] is None for i in batched):
        return NotImplemented
    if op.prepares and not any(op.schema.positions[name] in batched for name in op.prepares):
        return NotImplemented  # broadcasting would prepare the same value once for each sample
    rank = max(args[i]._data.ndim - core for i, core in given.items() if core is not None)
    inner = list(args)
    for i in batched:
        inner[i] = _padded(args[i]._inner, rank + (given[i] or 0))
    return op.call(*inner)


def along(level: BatchLevel, op: Operator, args: Sequence[Any], shape: Any) -> Any:
    """For an operator that treats alike all dimensions but its `dims`: those move up by one."""
    inner = [*map(level.stacked, args)]
    for name in op.dims:
        position = op.schema.positions[name]
        dim = inner[position]
        if dim is None:
            return NotImplemented
        inner[position] = tuple([each + 1 for each in dim]) if type(dim) is tuple else dim + 1
    return op.call(*inner)


def loop(level: BatchLevel, op: Operator, args: Sequence[Any], shape: Any, dtype: Any) -> Any:
    def sample(arg: Any, row: int) -> Any:
        if type(arg) is list:
            return [sample(item, row) for item in arg]
        return roles.slice(arg._inner, (row, ...)) if level.owns(arg) else arg

    several = len(op.schema.results) > 1
    if not level.size:
        if shape is None:
            raise op.refusal("its shape is not declared, so vmap cannot take an empty batch")
        device = next((tensor.device for tensor in tensors_in(args)), None)
        specs = zip(shape, dtype, strict=True) if several else [(shape, dtype)]
        empty = [roles.full((0, *s), 0, DTYPES[d], device) for s, d in specs]
        return empty if several else empty[0]
    rows = [op.call(*[sample(arg, row) for arg in args]) for row in range(level.size)]
    columns = list(zip(*rows, strict=True)) if several else [tuple(rows)]
    if any(len({each._data.shape for each in column}) > 1 for column in columns):
        raise op.refusal("its shape differs between samples, so vmap cannot stack the results")
    stacked = [roles.stack(column) for column in columns]
    return stacked if several else stacked[0]
