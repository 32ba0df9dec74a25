"""Copies of tensors as Python objects: `copy`, `pickle`, and assignment to `data`."""

from __future__ import annotations

import copy
from typing import Any, TypeVar

import numpy as np

from opgrad_runtime.arrays.coo import Coo
from opgrad_runtime.base.backends import DEVICES, Spec
from opgrad_runtime.base.dtypes import with_own_dtype
from opgrad_runtime.base.graph import make_leaf
from opgrad_runtime.base.memory import address, footprint, owner
from opgrad_runtime.base.tracing import untraceable
from opgrad_runtime.tensor.journal import note_tensor
from opgrad_runtime.tensor.tensor import Tensor, describe, wrap
from opgrad_runtime.tensor.unwrapping import (
    adopt,
    current,
    elements,
    outdate_views,
    redefine,
)

_Kind = TypeVar("_Kind")


def of_class(cls: type[_Kind], fresh: Tensor) -> _Kind:
    """An instance of `cls` in place of a tensor that nothing else refers to."""
    made: Any = object.__new__(cls)
    adopt(made, fresh)
    made._view, made._aliased = fresh._view, fresh._aliased
    return made  # type: ignore[no-any-return]


def replace_elements(tensor: Tensor, value: Tensor) -> None:
    if not isinstance(value, Tensor):
        raise TypeError(f"data must be a tensor, not {type(value).__name__}")
    for each in (tensor, value):
        _refuse_transformed(each, "assigned through `data`")
    if footprint(tensor._data) == footprint(value._data):
        return  # as after `x.data -= step`, which must leave views as views
    node, source = tensor._node, value.detach()
    spec = value._data.shape, value._data.dtype
    outgrown = node if node is not None and (node.shape, node.dtype) != spec else None
    if outgrown is not None:
        if outgrown.edges:
            raise RuntimeError(f"only a leaf's data can become {describe(value)}")
        if value._data.dtype.kind not in "fc":
            raise RuntimeError(f"a tensor that requires grad cannot hold {value.dtype}")
    note_tensor(tensor, elements=False)
    source._node = node
    tensor._view = tensor._positions = None
    tensor._aliased = True
    redefine(tensor, source)
    if outgrown is not None:
        tensor._node = make_leaf(tensor)
        tensor._node.rule = outgrown.rule  # which holds the hooks
    outdate_views(tensor)


def shallow(tensor: Tensor) -> Tensor:
    _refuse_transformed(tensor, "copied")
    made = of_class(type(tensor), tensor.detach()).requires_grad_(tensor.requires_grad)
    vars(made).update(_attributes(tensor))
    return made


def deep(tensor: Tensor, memo: dict[int, Any]) -> Tensor:
    _refuse_transformed(tensor, "copied")
    if not tensor.is_leaf:
        raise RuntimeError("deepcopy would lose this tensor's history; use clone() or detach()")
    made = memo[id(tensor)] = of_class(type(tensor), wrap(_copy_payload(tensor._data, memo)))
    made.requires_grad_(tensor.requires_grad)
    made._grad = copy.deepcopy(tensor._grad, memo)
    vars(made).update(copy.deepcopy(_attributes(tensor), memo))
    return made


def _copy_payload(payload: Any, memo: dict[int, Any]) -> Any:
    """Arrays that share a block of memory share its copy."""
    if type(payload) is not np.ndarray:
        return copy.copy(payload)  # a sparse payload's entries are immutable
    block = owner(payload)
    if not payload.size or block.dtype.hasobject:
        return payload.copy()
    copied = copy.deepcopy(block, memo)
    if copied.strides != block.strides:  # the block has gaps, or runs backwards
        return payload.copy("K")
    start = address(payload) - address(block)
    return np.ndarray(payload.shape, payload.dtype, copied.ravel("K"), start, payload.strides)


def reduce(tensor: Tensor) -> tuple[Any, ...]:
    _refuse_transformed(tensor, "pickled")
    data, parts = tensor._data, {}
    if tensor.is_sparse:
        parts = {"indices": data.indices, "values": data.values, "coalesced": data.coalesced}
    elif not tensor.is_meta:
        parts = {"elements": elements(tensor)}
    spec = tensor.device.type, tuple(data.shape), data.dtype.name
    attributes = _attributes(tensor)
    if tensor._grad is not None:
        attributes["_grad"] = tensor._grad.detach()
    return rebuild, (type(tensor), *spec, parts, tensor.requires_grad), attributes or None


def rebuild(
    cls: type[Tensor],
    device: str,
    shape: tuple[int, ...],
    dtype: str,
    parts: dict[str, Any],
    requires_grad: bool,
) -> Tensor:
    """Make the tensor that `reduce` described."""
    payload: Any
    if "indices" in parts:
        indices, values = with_own_dtype(parts["indices"]), with_own_dtype(parts["values"])
        payload = Coo(indices, values, shape, parts["coalesced"])
    elif not parts:
        payload = Spec(shape, np.dtype(dtype))
    elif device == "cpu":
        payload = with_own_dtype(np.require(parts["elements"], np.dtype(dtype), "W"))
    else:
        payload = DEVICES[device].receive(parts["elements"])
    return of_class(cls, wrap(payload)).requires_grad_(requires_grad)


def _attributes(tensor: Tensor) -> dict[str, Any]:
    """What a user or a subclass has stored on `tensor`."""
    own = Tensor.__annotations__.keys() | vars(Tensor).keys()
    return {name: value for name, value in vars(tensor).items() if name not in own}


def _refuse_transformed(tensor: Tensor, action: str) -> None:
    untraceable(f"a tensor is {action}")
    if current(tensor)._tag.level is not None:
        raise RuntimeError(
            f"a tensor inside a transform cannot be {action}; use clone() or copy_()"
        )
