"""In-place writes in general: an operator computes out of place, and its result is assigned."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from opgrad_runtime.arrays import copies
from opgrad_runtime.base.backends import CPU, CUDA, META, Spec
from opgrad_runtime.base.dtypes import can_cast
from opgrad_runtime.base.graph import Edges, Node, Rule, make_node
from opgrad_runtime.base.memory import note_write, note_write_to_part
from opgrad_runtime.base.roles import roles
from opgrad_runtime.base.state import GradMode, quiet, state
from opgrad_runtime.tensor.journal import note_tensor
from opgrad_runtime.tensor.tensor import Tensor, tensors_in, wrap, zeros_like
from opgrad_runtime.tensor.unwrapping import (
    adopt,
    backend,
    base_of,
    bottom,
    current,
    layers,
    outdate_views,
    set_history,
)
from opgrad_runtime.tensor.views import as_pairs, positions_in_base

if TYPE_CHECKING:
    from opgrad_runtime.autograd.tape import Tape


def preserved(target: Tensor, *others: Any) -> Tensor:
    """`target`, or a copy if the call that is about to replace it may save it for backward."""
    if state.recording and isinstance(target, Tensor):
        for tensor in tensors_in((target, *others)):
            if tensor._node is not None or tensor._tag.key:
                return roles.clone(target)
    return target


def update(name: str, target: Tensor, value: Tensor) -> Tensor:
    """Write the result of the operator `name` into `target`."""
    if not isinstance(target, Tensor):
        raise TypeError(f"{name}: writes to a tensor, not to {type(target).__name__}")
    if value is target:
        return target
    have, got = target._data, value._data
    if have.shape != got.shape:
        raise RuntimeError(f"{name}: a result of shape {got.shape} does not fit {have.shape}")
    if have.dtype != got.dtype:
        if not can_cast(got.dtype, have.dtype):
            raise RuntimeError(f"{name}: a result of type {got.dtype} does not fit {have.dtype}")
        value = roles.cast(value, target.dtype)
    return assign(target, value)


def copy(target: Tensor, source: Tensor) -> Tensor:
    """`assign` for a `source` of the same dtype that is in use, and may need to be broadcast."""
    if not (target._tag.key or source._tag.key or state.tracer or state.staging):
        shape = source._data.shape
        fits = shape == target._data.shape
        if not (state.recording and (target._node or source._node or base_of(target)._node)):
            if fits or not shape:
                overwrite(target, source)
                return target
        elif fits and target._view is not None:  # a base would take the source's node as its own
            return assign(target, source)
    # Expanding also gives the written value a node of its own.
    return assign(target, source.to(target.device).expand(target._data.shape))


def write_out(name: str, out: Any, result: Any) -> Any:
    """Serve `out=`. An `out` without elements takes the result's shape."""
    if not isinstance(result, Tensor):
        if not isinstance(out, tuple | list) or len(out) != len(result):
            raise TypeError(f"{name}: out must be {len(result)} tensors")
        written = [write_out(name, *pair) for pair in zip(out, result, strict=True)]
        return getattr(result, "_make", tuple)(written)
    if not isinstance(out, Tensor):
        raise TypeError(f"{name}: `out` must be Tensor, got {type(out).__name__}")
    if not can_cast(result._data.dtype, out._data.dtype):
        got, have = result._data.dtype, out._data.dtype
        raise RuntimeError(f"{name}: a result of type {got} does not fit `out`, of {have}")
    if not out.numel() and out._view is None:
        adopt(out, roles.full(result._data.shape, 0, out.dtype, out.device))
        out._siblings = out._positions = None
    return update(name, out, result)


def assign(target: Tensor, value: Tensor) -> Tensor:
    """Give `target` the elements and derivatives of a fresh `value` of its shape and dtype."""
    if not (target._tag.key or value._tag.key) and not (
        state.recording and (target._node or value._node or base_of(target)._node)
    ):
        overwrite(target, value)
        return target
    if not value.ndim and backend(value) is CPU and backend(target) is CUDA:
        # An operator, so that the copy is differentiated.
        value = roles.transfer(value, target.device)
    base = current(base_of(current(target)))
    if state.recording:
        _refuse_unrecordable(target, base, current(value))
    if target is base:
        _assign_base(base, current(value))
    else:
        _assign_view(target, base, current(value))
    return target


def overwrite(target: Tensor, value: Tensor) -> None:
    """Replace the memory of a tensor outside all levels, and nothing else."""
    data = target._data
    if type(data) is not type(value._data):
        if backend(target) is not META and (value.ndim or backend(value) is not CPU):
            raise RuntimeError(
                f"cannot write a {backend(value).name} tensor into a {backend(target).name} one"
            )
        value = roles.transfer(value, target.device)
    if type(data) is not Spec:
        _refuse_unwritable(data)
        if state.tracer is not None:
            state.tracer.write(target, value)
        if state.checkpointed:
            note_tensor(target, elements=True)
            if state.borrowed is not None and state.borrowed.covers(data):
                quiet().run(copies.assign, data, value._data)
                return  # a checkpoint will undo this write, so the version stays
        quiet().run(copies.assign, data, value._data)
    _note_write(target)


def _note_write(target: Tensor) -> None:
    if (target if target._view is None else target._view[0])._is_data:
        note_write_to_part(target._data)
    else:
        note_write(target._data)


def _refuse_unwritable(data: Any) -> None:
    strides = getattr(data, "strides", ())
    if (
        0 in strides
        and data.size
        and any(n > 1 and not s for n, s in zip(data.shape, strides, strict=True))
    ):
        raise RuntimeError("elements of this expanded tensor share memory; clone() it to write")
    if type(data) is np.ndarray and not data.flags.writeable:
        raise RuntimeError("this tensor's memory is read-only; clone() it to write")


def _refuse_unrecordable(target: Tensor, base: Tensor, value: Tensor) -> None:
    if base._node is not None and not base._node.edges and base._tag.level is None:
        what = "a leaf" if target is base else "a view of a leaf"
        raise RuntimeError(f"cannot write in place to {what} that requires grad, outside no_grad")
    if target._view and not target._view[2] and (base.requires_grad or value.requires_grad):
        raise RuntimeError("a write through a view taken under no_grad cannot be recorded")


def _assign_base(base: Tensor, value: Tensor) -> None:
    level, other = base._tag.level, value._tag.level
    if other is not None and (level is None or other.depth > level.depth):
        level = other
        level.lift(base)
    if level is not None:
        level.write(base, value)
        outdate_views(base)
        return
    overwrite(base, value)
    if state.recording and (base._node or value._node):
        data = base._data
        erased = value._node or make_node(_ERASE, (base._node,), (), data.shape, data.dtype)
        set_history(base, erased)
        outdate_views(base)


def _assign_view(view: Tensor, base: Tensor, value: Tensor) -> None:
    in_level = base._tag.level is not None or value._tag.level is not None
    if not in_level and not (state.recording and (base._node or value._node)):
        overwrite(view, value)
        return
    if not (base._tag.key or value._tag.key or base.is_complex() or value.is_complex()):
        key = _slice_key(view, base)
        rule, saved = (_OVERWRITE_SLICE, key) if key else (_OVERWRITE, positions_in_base(view))
        overwrite(view, value)
        data, edges = base._data, (base._node, value._node)
        set_history(base, make_node(rule, edges, saved, data.shape, data.dtype))
        outdate_views(base)
        return
    positions = positions_in_base(view)
    _refuse_unwritable(bottom(view)._data)
    if backend(base) is not CPU:
        positions = roles.transfer(positions, base.device)
    # Recording is on, or the tangents of the untouched elements would lose their history.
    with GradMode(state.recording or any(each._tangent is not None for each in layers(base))):
        updated = roles.put(as_pairs(base), positions, as_pairs(value))
        if base.is_complex():
            updated = roles.complex_from_pairs(updated)
    _assign_base(base, updated)


def _slice_key(view: Tensor, base: Tensor) -> Any:
    """The basic index that takes `view` from `base`, if that is its only step."""
    assert view._view is not None
    source, (earlier, operator, args), _ = view._view
    if source is not base or earlier is not None or operator is None or state.tracer is not None:
        return None
    return args[0] if operator.function is roles.slice else None


class _Erase(Rule):
    """A constant replaced the whole tensor, so its earlier value gets a zero gradient."""

    name = "EraseBackward"

    def on_tensors(self, node: Node, grad: Any, edges: Edges, tape: Tape) -> Sequence[Any]:
        return (zeros_like(grad),)


class _Overwrite(Rule):
    """A write through a view. Working in place makes filling row by row take linear time."""

    name = "OverwriteBackward"
    consumes = True

    @staticmethod
    def on_arrays(grad: Any, edges: Edges, positions: Tensor) -> Sequence[Any]:
        taken = grad.take(positions._data)
        grad.put(positions._data, 0)
        return grad, taken

    def on_tensors(self, node: Node, grad: Any, edges: Edges, tape: Tape) -> Sequence[Any]:
        positions = self.positions(node)
        taken = roles.take(grad, positions)
        return roles.put(grad, positions, zeros_like(taken)), taken

    def positions(self, node: Node) -> Any:
        return node.saved


class _OverwriteSlice(_Overwrite):
    """A write through one basic index, which it saves in place of the positions."""

    @staticmethod
    def on_arrays(grad: Any, edges: Edges, key: Any) -> Sequence[Any]:
        taken = grad[key].copy()
        grad[key] = 0
        return grad, taken

    def positions(self, node: Node) -> Any:
        numbers = np.arange(math.prod(node.shape), dtype=np.int64).reshape(node.shape)
        positions = wrap(numbers[node.saved].copy())
        positions._is_constant = True
        return positions


_ERASE, _OVERWRITE, _OVERWRITE_SLICE = _Erase(), _Overwrite(), _OverwriteSlice()
