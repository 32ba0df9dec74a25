"""NumPy's indexing, where it differs from that of plain tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

import opgrad
from opgrad.numpy._memory import mapped, plain_value, saved_value, writable
from opgrad.numpy._operands import as_tensor, holds_tensors, kind
from opgrad_runtime.base.state import state
from opgrad_runtime.tensor.tensor import Tensor
from opgrad_runtime.tensor.views import shares_memory


def plain_key(key: Any, ndim: int) -> tuple[Any, ...]:
    """The key that picks the same elements of a plain tensor, in the same order."""
    items = [_item(item) for item in (key if isinstance(key, tuple) else (key,))]
    if isinstance(key, Tensor | np.ndarray) and key.dtype.name == "bool" and 0 in key.shape:
        return (as_tensor([], np.intp),) * key.ndim  # an empty mask need not have the array's shape
    ranks = [1 if kind(i) == "b" else i.ndim for i in items if isinstance(i, Tensor)]
    if not (rank := max(ranks, default=0)):
        return tuple(items)
    used = sum(i.ndim if isinstance(i, Tensor) and kind(i) == "b" else i is not None for i in items)
    if used == ndim + 1:  # an Ellipsis for no dimension still separates index arrays
        places = [n for n, i in enumerate(items) if isinstance(i, Tensor | int)]
        gap = [items[n] for n in range(places[0], places[-1]) if n not in places]
        if len(gap) == 1 and gap[0] is ...:  # so the indexed dimensions move to the front
            items = [as_tensor(True), *items] if places[0] else items
    # Beside an array, an integer is an index array too, which can move the result's dimensions.
    return tuple(as_tensor(i).reshape((1,) * rank) if _is_integer(i) else i for i in items)


def _item(item: Any) -> Any:
    if type(item) in (int, slice) or item is None or item is ...:
        return item
    if isinstance(item, np.integer):
        return int(item)
    is_empty = isinstance(item, list | tuple) and not holds_tensors(item) and not np.size(item)
    item = mapped(saved_value if state.recording else plain_value, item)
    index = as_tensor(item, np.intp if is_empty else None)
    return index.long() if kind(index) == "u" else index  # for tensors, uint8 is a mask


def _is_integer(item: Any) -> bool:
    return type(item) is int or (isinstance(item, Tensor) and not item.ndim and kind(item) == "i")


def is_view(key: tuple[Any, ...], rank: int) -> bool:
    """Whether a `plain_key` gives a view, and not a copy or a scalar."""
    if any(isinstance(item, Tensor) for item in key):
        return False
    return len(key) != rank or not all(type(item) is int for item in key)


def assign(target: Tensor, key: Any, value: Any) -> None:
    if not isinstance(target, Tensor):
        raise TypeError(f"only a tensor can be written to, not {type(target).__name__}")
    key, value = plain_key(key, target.ndim), mapped(plain_value, value)
    if isinstance(value, Tensor) and value.is_complex() and kind(target) in "uif":
        raise TypeError(f"complex numbers do not fit {target.dtype.name}; take the real part")
    value = as_tensor(value, target.dtype, may_be_saved=False)
    view = writable(target)
    view[key] = opgrad.clone(value) if shares_memory(view, value) else value


def write_out(name: str, out: Tensor, result: Tensor, casting: Any = "same_kind") -> Tensor:
    if not np.can_cast(result.dtype.dtype, out.dtype.dtype, casting):
        raise TypeError(f"{name}: a result of {result.dtype.name} does not fit {out.dtype.name}")
    if np.broadcast_shapes(result.shape, out.shape) != out.shape:
        raise ValueError(f"{name}: shape {tuple(result.shape)} does not fit {tuple(out.shape)}")
    assign(out, ..., result)
    return out
