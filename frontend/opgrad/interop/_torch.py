"""The binding for PyTorch: an `autograd.Function`, over a custom operator for the tracers."""

from __future__ import annotations

import functools
import inspect
import uuid
from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch
from torch.autograd.forward_ad import unpack_dual
from torch.func import debug_unwrap
from torch.fx.experimental.proxy_tensor import get_proxy_mode

from opgrad.interop._flat import KEPT, Array, Bound, Flat, Positions, Pullback, Recording, Specs
from opgrad.interop._framework import Framework
from opgrad_runtime.base.dtypes import DTYPES

_TO_NUMPY = {getattr(torch, each.name): dtype for dtype, each in DTYPES.items()}
_TO_TORCH = {dtype: theirs for theirs, dtype in _TO_NUMPY.items()}
_PLAIN = (torch.Tensor, torch.nn.Parameter)


def _specs(name: str, tensors: Sequence[torch.Tensor]) -> Specs:
    """Also checks the tensors. `int` makes `torch.compile` specialise on a symbolic size."""
    specs = []
    for each in tensors:
        if not (each.is_cpu or each.is_meta):
            raise NotImplementedError(f"{name}: an exported function cannot run on {each.device}")
        if each.layout is not torch.strided or each.is_nested:
            kind = "a nested tensor" if each.is_nested else f"the layout {each.layout}"
            raise NotImplementedError(f"{name}: an exported function cannot take {kind}")
        if (dtype := _TO_NUMPY.get(each.dtype)) is None:
            raise TypeError(f"{name}: opgrad has no dtype for {each.dtype}")
        specs.append((tuple(map(int, each.shape)), dtype))
    return tuple(specs)


def _arrays(tensors: Sequence[torch.Tensor]) -> list[Array] | None:
    """The tensors' memory, or None if the call has to go through PyTorch's dispatcher."""
    if get_proxy_mode() is not None:
        return None
    arrays = []
    for each in tensors:
        if type(each) not in _PLAIN or each.is_meta:
            return None
        try:
            arrays.append(each.numpy(force=True))
        except RuntimeError:  # it has no memory of its own, as under `is_grads_batched`
            return None
    return arrays


# The custom operator. A graph can hold only a string, so it finds its function here. The names are
# unique, lest a graph that was cached or saved by another process reach the wrong one.
_library = torch.library.Library("opgrad", "FRAGMENT")
_flats: dict[str, Flat] = {}


@functools.cache
def _handle(flat: Flat) -> str:
    handle = f"{flat.name} {uuid.uuid4().hex}"
    _flats[handle] = flat
    return handle


def _kernel(handle: str, *tensors: torch.Tensor) -> Any:
    if handle not in _flats:
        raise RuntimeError(f"{handle.split()[0]} was traced in another process; trace it again")
    arrays = _flats[handle].run([each.numpy(force=True) for each in tensors], may_share=False)
    return _returned([torch.from_numpy(each) for each in arrays])


def _fake(handle: str, *tensors: torch.Tensor) -> Any:
    outputs = _flats[handle].outputs(_specs(handle, tensors))
    device = "meta" if any(each.is_meta for each in tensors) else "cpu"
    return _returned([torch.empty(s, dtype=_TO_TORCH[d], device=device) for s, d in outputs])


def _returned(results: list[torch.Tensor]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)


@functools.cache
def _operator(inputs: int, outputs: int) -> Callable[..., Any]:
    """One for each count of tensors, as `is_grads_batched` cannot batch a list."""
    name = f"call_{inputs}_{outputs}"
    arguments = "".join(f", Tensor x{n}" for n in range(inputs))
    _library.define(f"{name}(str function{arguments}) -> ({', '.join(['Tensor'] * outputs)})")
    _library.impl(name, _kernel, "CompositeExplicitAutograd")
    torch.library.register_fake(f"opgrad::{name}", _fake, lib=_library)
    return getattr(torch.ops.opgrad, name).default  # type: ignore[no-any-return]


@functools.lru_cache(KEPT)
def _handling(flat: Flat, specs: Specs) -> tuple[bool, bool]:
    """Whether results go to PyTorch uncopied, and whether it keeps them for backward.

    It notices a write only to a result that it keeps. So results are copied, unless it is known
    which of them a formula reads.
    """
    return flat.operator(specs) is not None, flat.reads_results(specs)


class _Call:
    """One application of a flat function. Every level of `torch.func` sees the same object."""

    has_started = False
    # Of a call that PyTorch records: the inputs that need gradients, and what the run leaves.
    wanted: Positions = ()
    recording: Recording | None = None
    addresses: Sequence[int] = ()  # of the memory that the recording reads

    def __init__(self, flat: Flat, tensors: Sequence[torch.Tensor]) -> None:
        self.flat, self.keeps_results, self.may_share = flat, False, True
        if flat.is_derivative:
            return
        self.specs = specs = _specs(flat.name, tensors)
        self.may_share, self.keeps_results = _handling(flat, specs)
        if torch.is_grad_enabled():
            self.wanted = tuple([n for n, each in enumerate(tensors) if each.requires_grad])

    def __repr__(self) -> str:
        return self.flat.name  # `torch.jit.trace` compares two traces as text

    def run(self, tensors: Sequence[torch.Tensor]) -> tuple[torch.Tensor, ...]:
        flat, arrays = self.flat, _arrays(tensors)
        if arrays is None:
            count = len(flat.outputs(_specs(flat.name, tensors)))
            found = _operator(len(tensors), count)(_handle(flat), *tensors)
            return (found,) if count == 1 else tuple(found or ())
        if self.wanted:
            # Only in grad mode does PyTorch refuse to give NumPy a captured tensor's elements.
            with torch.set_grad_enabled(True):
                self.recording = Recording(flat, arrays, self.wanted)
            arrays = flat.arrays_of(self.recording.results, self.may_share)
            results = tuple(map(torch.from_numpy, arrays))
            kept = (*tensors, *results) if self.keeps_results else tensors
            self.addresses = [each.data_ptr() for each in kept]
            return results
        if isinstance(flat, Pullback) and (recording := self._usable(flat, tensors)):
            grads = recording.pull(arrays[len(self.addresses) :], flat.live, flat.wanted)
            return tuple(map(torch.from_numpy, flat.arrays_of(grads, True)))
        return tuple(map(torch.from_numpy, flat.run(arrays, self.may_share)))

    def _usable(self, flat: Pullback, tensors: Sequence[torch.Tensor]) -> Recording | None:
        """The forward call's recording, unless a hook has put copies in place of what it saved."""
        recording, self.recording = self.recording, None
        if recording is None or not set(flat.wanted).issubset(recording.wanted):
            return None
        saved = [each.data_ptr() for each in tensors[: len(self.addresses)]]
        return recording if saved == self.addresses else None


def _keep(ctx: Any, call: _Call, inputs: Sequence[Any], results: Sequence[Any]) -> None:
    ctx.call, ctx.count = call, len(inputs)
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*inputs, *(results if call.keeps_results else ()))


class Exported(torch.autograd.Function):  # type: ignore[misc]
    """The rules run no operator of PyTorch's, only this function again.

    That is what makes nested forward mode right: PyTorch calls `jvp` with forward mode turned off,
    and turns it on again for the outer levels of an `autograd.Function`, but not of an operator.
    """

    @staticmethod
    def forward(*args: Any) -> tuple[torch.Tensor, ...]:
        return args[0].run(args[1:])  # type: ignore[no-any-return]

    @staticmethod
    def setup_context(ctx: Any, inputs: Sequence[Any], output: Sequence[torch.Tensor]) -> None:
        call, *tensors = inputs
        _keep(ctx, call, tensors, output)
        ctx.save_for_forward(*tensors, *output)

    @staticmethod
    def backward(ctx: Any, *grads: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        call, count, needed = ctx.call, ctx.count, ctx.needs_input_grad
        live = tuple([n for n, each in enumerate(grads) if each is not None])
        wanted = tuple([n for n in range(count) if needed[n + 1] and n not in call.flat.hints])
        found: list[torch.Tensor | None] = [None] * (count + 1)
        if live and wanted:
            saved = ctx.saved_tensors
            tensors = [*saved, *[grads[n] for n in live]]
            pull = _Call(call.flat.pullback(count, len(saved) - count, live, wanted), tensors)
            pull.recording, pull.addresses, call.recording = call.recording, call.addresses, None
            for position, grad in zip(wanted, _apply(pull, *tensors), strict=True):
                found[position + 1] = grad
        return tuple(found)

    @staticmethod
    def jvp(ctx: Any, *given: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        flat, count, saved, tangents = ctx.call.flat, ctx.count, ctx.saved_tensors, given[1:]
        results = saved[count:]
        live = tuple([n for n, x in enumerate(results) if x.is_floating_point() or x.is_complex()])
        wanted = tuple([n for n in range(count) if tangents[n] is not None and n not in flat.hints])
        found: dict[int, torch.Tensor] = {}
        if live and wanted:
            tensors = [*saved, *[tangents[n] for n in wanted]]
            push = _Call(flat.pushforward(count, len(results), live, wanted), tensors)
            found.update(zip(live, _apply(push, *tensors), strict=True))
        return tuple(map(found.get, range(len(results))))

    @staticmethod
    def vmap(info: Any, in_dims: Sequence[int | None], call: _Call, *tensors: Any) -> Any:
        results = _apply(_Call(call.flat.batched(tuple(in_dims[1:])), tensors), *tensors)
        return results, (0,) * len(results)


# `apply` asks for this on every call, and would otherwise work it out each time.
Exported.forward.__signature__ = inspect.signature(Exported.forward)  # type: ignore[attr-defined]


class Recorded(torch.autograd.Function):  # type: ignore[misc]
    """`Exported` for reverse mode alone, in the older form of `Function`, which costs less."""

    @staticmethod
    def forward(ctx: Any, call: _Call, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        call.has_started = True
        results = call.run(tensors)
        _keep(ctx, call, tensors, results)
        return results

    backward = Exported.backward


def _apply(call: _Call, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
    """`Exported.apply`, or a quicker route if no tensor has a tangent or is in a transform."""
    if all(map(_is_plain, tensors)) and not torch.jit.is_tracing():
        if not (torch.is_grad_enabled() and any(each.requires_grad for each in tensors)):
            return call.run(tensors)
        try:
            return Recorded.apply(call, *tensors)  # type: ignore[no-any-return]
        except RuntimeError:
            if call.has_started:  # otherwise a running transform has refused the older form
                raise
    return Exported.apply(call, *tensors)  # type: ignore[no-any-return]


def _is_plain(tensor: torch.Tensor) -> bool:
    try:
        is_wrapped = debug_unwrap(tensor, recurse=False) is not tensor
        return not is_wrapped and unpack_dual(tensor).tangent is None
    except RuntimeError:  # a batch of tangents, from `gradcheck` or `functional.jacobian`
        return False


class _PyTorch(Framework):
    name, array_types = "torch", (torch.Tensor,)

    def call(self, flat: Bound, arrays: Sequence[Any]) -> Any:
        call = _Call(flat, arrays)
        return flat.packed(_apply(call, *arrays), call.specs)

    def constant(self, value: Any) -> Any:
        if isinstance(value, torch.dtype):
            if value not in _TO_NUMPY:
                raise TypeError(f"opgrad has no dtype for {value}")
            return DTYPES[_TO_NUMPY[value]]
        if isinstance(value, torch.SymInt):
            return int(value)
        if isinstance(value, torch.SymFloat):
            return float(value)
        if isinstance(value, torch.Size):
            return tuple(map(int, value))
        return str(value) if isinstance(value, torch.device) else value

    def register(self, function: Callable[..., Any]) -> None:
        torch.compiler.allow_in_graph(function)

    def from_numpy(self, array: Array) -> Any:
        return torch.from_numpy(array.copy())

    def check_gradients(
        self, function: Any, inputs: Sequence[Any], modes: Collection[str], order: int
    ) -> None:
        leaves = tuple([each.requires_grad_() for each in inputs])
        reverse, forward = "reverse" in modes, "forward" in modes
        torch.autograd.gradcheck(
            function, leaves, check_backward_ad=reverse, check_forward_ad=forward
        )
        if order > 1:
            torch.autograd.gradgradcheck(function, leaves, check_fwd_over_rev=True)


FRAMEWORK = _PyTorch()
