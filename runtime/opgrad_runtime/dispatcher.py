"""Every call off the fast path: through the levels, onto the tape, to a backend's kernel."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from opgrad_runtime.autograd.prepared import Scope
from opgrad_runtime.base.backends import (
    ACCELERATORS,
    CPU,
    DEVICES,
    META,
    STALE,
    WRAPPED,
    Backend,
    Device,
    Spec,
)
from opgrad_runtime.base.roles import roles
from opgrad_runtime.base.state import GradMode, quiet, state
from opgrad_runtime.base.table import AMBIGUOUS, IMPLICIT, MISSING, NO_DERIVATIVE
from opgrad_runtime.operators.operator import Kernel, Operator, divert_all
from opgrad_runtime.tensor.captures import CaptureGuard, check_reached, is_opaque, items_in
from opgrad_runtime.tensor.tensor import Tensor, tensors_in, wrap
from opgrad_runtime.tensor.unwrapping import backend, current, layers
from opgrad_runtime.tensor.views import link_view, shares_memory
from opgrad_runtime.transforms.level import Level


class _Running(threading.local):
    # Operators inside their own autograd kernel: calling one again reaches its backend.
    autograd_kernels: tuple[Operator, ...] = ()


_running = _Running()
_DENSE = (np.ndarray, Spec)


def dispatch(op: Operator, args: Any, shape: Any, dtype: Any) -> Any:
    """Call `op` on checked arguments. With several results, `shape` and `dtype` are tuples."""
    count = op.leading_tensors
    if count and not op.detour:
        # Quick tier: a call whose first or last tensor is in a level often needs no search for the
        # newest level.
        tag, last = args[0]._tag, args[count - 1]._tag
        level = tag.level or last.level
        if level is not None and not level.finished:
            if op.bare_kernel is not None and level.quick_apply is not None:
                result = level.quick_apply(op, args, shape, dtype)
                if result is not None:
                    return result
            is_alone = count <= 2 and tag.key == WRAPPED and (last is tag or not last.key)
            is_dense = type(args[0]._data) in _DENSE and type(args[count - 1]._data) in _DENSE
            if is_alone and is_dense and op.is_ordinary:
                return (
                    _in_level(level, op, args, shape, dtype)
                    if op.is_view
                    else level.apply(op, args, shape, dtype)
                )
    tensors = args[:count] if count else tensors_in(args)
    if op.detour:
        check_reached(tensors)
    top: Level | None = None
    own_autograd = op.has_own_autograd
    for tensor in tensors:
        tag = tensor._tag
        if tag.key:
            level = tag.level
            if tag.key & STALE or (level is not None and level.finished):
                level = current(tensor)._tag.level
            if level is not None and (top is None or level.depth > top.depth):
                top = level
            if type(tensor._data) not in _DENSE:
                own_autograd = True
    if op.random and state.observers and (top is None or state.observers[-1].depth > top.depth):
        top = state.observers[-1]

    if own_autograd:
        if ACCELERATORS and (joined := _scalars_moved(tensors, args)) is not None:
            return dispatch(op, joined, shape, dtype)
        kernel = _autograd_kernel(op, tensors, args, top is not None)
        if kernel is not None:
            return _run_autograd_kernel(op, kernel, args)
    if op.detour and (stager := state.staging) and (top is None or stager.depth >= top.depth):
        top, args = stager, stager.adopted(args)
    if top is not None:
        return _in_level(top, op, args, shape, dtype)
    owner = _backend_for(op, tensors, args)
    if state.tracer is not None:
        return state.tracer.call(op, args, shape, dtype, partial(_run, op, owner, shape, dtype))
    return _run(op, owner, shape, dtype, args)


def dispatch_in_scope(op: Operator, args: Any, shape: Any, dtype: Any) -> Any:
    """`dispatch` for an operator with `prepare`. Its levels and formulas share one scope."""
    if state.scope is None:
        found = [layer for tensor in tensors_in(args) for layer in layers(tensor)]
        keeps = state.recording and any(layer._node for layer in found)
        keeps = keeps or any(getattr(layer, "_tangent", None) is not None for layer in found)
        if keeps or any(layer._tag.level for layer in found):
            with Scope(None, keeps, sees_writes=True).running():
                return dispatch(op, args, shape, dtype)
    return dispatch(op, args, shape, dtype)


def _in_level(level: Level, op: Operator, args: Any, shape: Any, dtype: Any) -> Any:
    result = level.apply(op, args, shape, dtype)
    if op.is_view:
        # It shares memory if the tensor below it does.
        below, source = result._inner._view, args[0]._inner
        if below is not None and below[0] is (source._view[0] if source._view else source):
            link_view(result, args[0], op, args[1:])
    return result


def _run(op: Operator, owner: Backend, shape: Any, dtype: Any, args: Sequence[Any]) -> Any:
    is_watched = op.untyped and not op.builtin and any(is_opaque(args[i]) for i in op.untyped)
    result = (_run_watched if is_watched else run_backend)(op, owner, args, shape, dtype)
    if op.derivative is not None and state.recording:
        op.derivative.record_on_tape(args, result)
    if op.is_view and shares_memory(result, args[0]):
        link_view(result, args[0], op, tuple(args[1:]))
    return result


def _run_watched(op: Operator, owner: Backend, args: Sequence[Any], shape: Any, dtype: Any) -> Any:
    """Run a user's kernel, refusing tensors with derivatives that reach it through `Any`."""
    opaque = {op.schema.arguments[i].name: args[i] for i in op.untyped if is_opaque(args[i])}
    watch = CaptureGuard(opaque)
    try:
        for item in items_in(opaque):
            if isinstance(item, Tensor):
                watch.check(item)
    except RuntimeError as error:
        raise op.blame(error) from None
    declared = [arg if i in op.untyped else _constant(arg) for i, arg in enumerate(args)]
    divert_all(1)
    try:
        with watch:
            return run_backend(op, owner, declared, shape, dtype)
    finally:
        divert_all(-1)


def _constant(arg: Any) -> Any:
    if type(arg) is list:
        return [_constant(item) for item in arg]
    return wrap(arg._data) if isinstance(arg, Tensor) and arg._node is not None else arg


def _backend_for(op: Operator, tensors: list[Tensor], args: Sequence[Any]) -> Backend:
    """The backend of a call: any other wins over the CPU.

    Only 0-d CPU tensors may meet another device.
    """
    if not tensors:
        return next((DEVICES[arg.type] for arg in args if type(arg) is Device), CPU)
    found = CPU
    for tensor in tensors:
        if tensor._tag.key and (own := backend(tensor)) is not CPU:
            found = own
    if found is not CPU:
        for tensor in tensors:
            own = backend(tensor)
            if own.device.type != found.device.type and (tensor.ndim or own is not CPU):
                raise op.refusal(f"the tensors are on both {own.device} and {found.device}")
    return found


def _scalars_moved(tensors: list[Tensor], args: Sequence[Any]) -> list[Any] | None:
    """The arguments, if 0-d CPU tensors with derivatives had to move to an accelerator."""
    scalars = {
        id(tensor)
        for tensor in tensors
        if (tensor._node or tensor._tag.key) and not tensor.ndim and backend(tensor) is CPU
    }
    owners = ACCELERATORS.intersection(map(backend, tensors)) if scalars else None
    if not owners:
        return None
    device = owners.pop().device

    def moved(arg: Any) -> Any:
        if type(arg) is list:
            return [moved(item) for item in arg]
        return roles.transfer(arg, device) if id(arg) in scalars else arg

    return [moved(arg) for arg in args]


def _autograd_kernel(
    op: Operator, tensors: list[Tensor], args: Sequence[Any], in_level: bool
) -> Kernel | None:
    """The kernel that takes over differentiation, if the declared derivative does not."""
    owner = _backend_for(op, tensors, args)
    entry = op.table.entries[owner.autograd_key]
    tracked = in_level or (state.recording and any(tensor._node for tensor in tensors))
    if op.fused:
        if tracked or op.table.entries[owner.name] == IMPLICIT:
            return op.kernels[IMPLICIT]
    elif entry == AMBIGUOUS:
        raise RuntimeError(op.table.ambiguity())
    if entry in op.kernels and (entry == IMPLICIT or op not in _running.autograd_kernels):
        return op.kernels[entry]
    if entry == NO_DERIVATIVE and tracked and not op.schema.is_functional:
        # There is no one result to carry the refusal to the backward pass.
        raise NotImplementedError(f"{op.qualified_name} has no derivative, nor a rule for vmap")
    kernel = op.kernels.get(owner.name)
    return kernel if kernel is not None and kernel.is_composite else None


def _run_autograd_kernel(op: Operator, kernel: Kernel, args: Sequence[Any]) -> Any:
    assert kernel.function is not None
    outer = _running.autograd_kernels
    _running.autograd_kernels = (*outer, op)
    try:
        result = kernel.function(*args)
    except Exception as error:
        raise op.blame(error) from error.__cause__
    finally:
        _running.autograd_kernels = outer
    return op.pack(result) if len(op.schema.results) > 1 else result


def run_backend(op: Operator, owner: Backend, args: Sequence[Any], shape: Any, dtype: Any) -> Any:
    """Run the kernel that the table gives for `owner`. The results have no history."""
    entry = op.table.entries[owner.name]
    if entry == MISSING:
        having = (", ".join(op.kernels) or "none") + owner.advice(op.kernels)
        raise NotImplementedError(
            f"{op.qualified_name} has no kernel for the {owner.name} backend; it has: {having}"
        )
    kernel, several = op.kernels[entry], len(op.schema.results) > 1
    try:
        if kernel.function is None:
            return _infer(op, args, shape, dtype)
        if not kernel.on_payloads:
            with GradMode(False):
                result = kernel.function(*args)
            if dtype is None:  # an operator defined at run time declares no result to check
                return _without_history(op, result, args)
            result = [_payload(each) for each in result] if several else _payload(result)
        else:
            result = _run_on_payloads(op, kernel, owner, args, shape)
    except Exception as error:
        raise op.blame(error) from error.__cause__
    if several:
        return op.results_of(result, shape, dtype, args)
    return wrap(op.conform(result, shape, dtype, args))


def _run_on_payloads(
    op: Operator, kernel: Kernel, owner: Backend, args: Sequence[Any], shape: Any
) -> Any:
    assert kernel.function is not None
    xp = owner.load()
    if kernel.fusable and (fused := op.run_loop(owner, shape, op.payloads(xp, args))) is not None:
        return fused
    if owner.device.type == CPU.device.type:
        return quiet().run(kernel.function, xp, *op.payloads(xp, args))
    result = quiet().run(kernel.function, xp, *op.payloads(xp, [_moved(a, owner) for a in args]))
    names_device = any(type(arg) is Device for arg in args)  # then the kernel places its result
    return result if names_device else owner.place(result)


def _payload(result: Any) -> Any:
    return result._data if isinstance(result, Tensor) else result


def _moved(arg: Any, owner: Backend) -> Any:
    if type(arg) is list:
        return [_moved(item, owner) for item in arg]
    if isinstance(arg, Tensor) and backend(arg) is CPU:
        return wrap(owner.receive(arg._data))
    return arg


def _without_history(op: Operator, result: Any, args: Sequence[Any]) -> Any:
    if isinstance(result, tuple | list):
        results = [_without_history(op, each, args) for each in result]
        return op.pack(results) if len(op.schema.results) > 1 else results
    if not isinstance(result, Tensor):
        return result
    aliased = any(shares_memory(result, tensor) for tensor in tensors_in(args))
    return roles.clone(result.detach()) if aliased and not result._tag.key else wrap(result._data)


def _infer(op: Operator, args: Sequence[Any], shape: Any, dtype: Any) -> Any:
    """The Meta kernel. A view's shape comes from running it on an array that takes no memory."""
    if op.is_view and shape is None:
        kernel = op.kernels[CPU.name].function
        assert kernel is not None
        hollow = np.broadcast_to(np.empty((), args[0]._data.dtype), args[0]._data.shape)
        shape = kernel(np, hollow, *args[1:]).shape
    if shape is None:
        raise NotImplementedError(f"its shape depends on values, which {META.name} tensors lack")
    if len(op.schema.results) > 1:
        return op.pack([wrap(Spec(tuple(s), d)) for s, d in zip(shape, dtype, strict=True)])
    return wrap(Spec(tuple(shape), dtype))
