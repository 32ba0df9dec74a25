"""Optimisers that update each element independently.

They run on the bare arrays, with no operator calls.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from opgrad.optim._packs import Entry, Pack
from opgrad.optim.optimizer import Optimizer, _Params
from opgrad_runtime.arrays import fast
from opgrad_runtime.arrays.policy import limits
from opgrad_runtime.base.dtypes import FLOAT32, real_of
from opgrad_runtime.base.memory import note_write
from opgrad_runtime.base.state import GradMode, quiet
from opgrad_runtime.base.tracing import untraceable
from opgrad_runtime.tensor.tensor import Tensor, describe, wrap
from opgrad_runtime.tensor.unwrapping import backend, current

_IGNORED = ("foreach", "fused", "capturable")  # PyTorch's choices between implementations


class Elementwise(Optimizer):
    """A subclass names its kernel, state and any fused loop, and computes the coefficients."""

    _kernel: Callable[..., None]
    _loop: Any = None
    _accepts_sparse = False
    # By the position of a group. One is made with the state, so loaded state has none.
    _packs: Mapping[int, Pack | None] = MappingProxyType({})

    def __init__(self, params: _Params, defaults: dict[str, Any], hints: dict[str, Any]) -> None:
        if hints.pop("differentiable", False):
            raise NotImplementedError("a step cannot be differentiated; write it with func.grad")
        if unknown := [name for name in hints if name not in _IGNORED]:
            raise TypeError(f"{type(self).__name__} has no option {unknown[0]!r}")
        for name, value in defaults.items():
            if name == "betas" and (len(value) != 2 or not all(0 <= beta < 1 for beta in value)):
                raise ValueError(f"betas must be two numbers in [0, 1), got {value}")
            if name not in ("betas", "dampening", "etas", "step_sizes") and not value >= 0:
                raise ValueError(f"{name} must not be negative, got {value}")
        super().__init__(params, defaults)

    def _needed(self, group: dict[str, Any]) -> tuple[str | None, ...]:
        """`_buffers`, with None for each that the group's options do without."""
        return self._buffers

    def _start(self, group: dict[str, Any], name: str) -> float:
        return 0.0

    def _count(self, group: dict[str, Any], state: dict[str, Any]) -> Any:
        """Advance a parameter's count of steps. The coefficients follow from what it returns."""
        counter = state.get("step")
        if type(counter) is not Tensor:
            counter = state["step"] = wrap(np.array(counter or 0, np.float64))
        step: float = counter._data.item() + 1
        counter._data[()] = step
        return step

    def _coefficients(self, group: dict[str, Any], step: Any) -> tuple[float, ...]:
        raise NotImplementedError

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update the parameters that have a gradient, after calling `closure` for the loss."""
        loss = None
        if closure is not None:
            with GradMode(True):
                loss = closure()
        untraceable("it uses `grad`")
        work: list[tuple[Any, ...]] = []  # everything is checked before anything is written
        for position, group in enumerate(self.param_groups):
            params, needed, pack = group["params"], self._needed(group), self._packs.get(position)
            if pack is not None and pack.applies(params, self.state, needed):
                work.append((self._step_pack, group, pack))
                params = pack.others
            if params and (entries := self._gather(params, needed)):
                work.append((self._step_entries, position, entries))
        for call in work:
            quiet().run(*call)
        return loss

    def _gather(self, params: list[Tensor], needed: tuple[Any, ...]) -> list[Entry]:
        entries = []
        for param in params:
            grad = param.grad if param._tag.key else param._grad
            if grad is None:
                continue
            xp = np
            if param._tag.key or grad._tag.key:
                xp, grad = self._unusual(param, grad)
                if xp is None:  # a meta tensor has no elements to update
                    continue
            data, slope, state = param._data, grad._data, self.state[param]
            shape, dtype = data.shape, data.dtype
            if slope.shape != shape or slope.dtype != dtype:
                raise RuntimeError(f"{describe(grad)} cannot be the grad of {describe(param)}")
            entries.append(Entry(param, xp, data, slope, state))
            for name in needed:
                held = state.get(name)
                if held is not None and (held._data.shape != shape or held._data.dtype != dtype):
                    raise RuntimeError(
                        f"{name} is {describe(held)}, but its parameter is now {describe(param)}"
                    )
        return entries

    def _unusual(self, param: Tensor, grad: Tensor) -> tuple[Any, Tensor]:
        name = type(self).__name__
        if current(param)._tag.level is not None or current(grad)._tag.level is not None:
            raise RuntimeError(f"{name} cannot step inside a transform")
        if param.is_sparse or (grad.is_sparse and not self._accepts_sparse):
            raise RuntimeError(f"{name} cannot step with this sparse tensor; use to_dense()")
        return backend(param).xp, grad.to_dense() if grad.is_sparse else grad

    def _step_pack(self, group: dict[str, Any], pack: Pack) -> None:
        pack.fill()
        self._apply(group, pack.jobs([self._count(group, state) for state in pack.states]))
        pack.empty()

    def _step_entries(self, position: int, entries: list[Entry]) -> None:
        group = self.param_groups[position]
        needed = self._needed(group)
        steps = [self._count(group, each.state) for each in entries]
        starts = {name: self._start(group, name) for name in needed if name is not None}
        if starts and position not in self._packs:
            members = Pack.candidates([e for e in entries if e.state.keys().isdisjoint(starts)])
            pack = Pack(group["params"], members, needed, starts) if members else None
            self._packs = {**self._packs, position: pack}
        jobs = []
        for step, (_, xp, data, slope, state) in zip(steps, entries, strict=True):
            for name, start in starts.items():
                if state.get(name) is None:
                    state[name] = wrap(xp.zeros_like(data))
                    _reals(state[name]._data)[...] = start
            buffers = [None if name is None else state[name]._data for name in needed]
            jobs.append((step, xp, data, slope, buffers))
        self._apply(group, jobs)

    def _apply(self, group: dict[str, Any], jobs: list[Any]) -> None:
        prepared = None
        for step, xp, data, slope, buffers in jobs:
            if prepared != (step, data.dtype, xp):
                prepared = step, data.dtype, xp
                numbers = tuple(map(float, self._coefficients(group, step)))
                k: tuple[Any, ...] = numbers
                if xp is np:  # NumPy converts a Python number afresh for every call
                    table = np.array(numbers, np.promote_types(real_of(data.dtype), FLOAT32))
                    k = tuple([table[at, ...] for at in range(len(numbers))])
            for written in (data, *buffers):
                if written is not None:
                    note_write(written)
            arrays = [data, -slope if group["maximize"] else slope, *buffers]
            if not data.ndim or data.dtype.kind == "c":
                arrays = [None if each is None else _reals(each) for each in arrays]
            if data.size >= limits.large and type(self)._loop is not None and _fusable(arrays):
                flat = [None if each is None else each.reshape(-1) for each in arrays]
                size, typed = arrays[0].size, tuple(map(arrays[0].dtype.type, numbers))
                fast.split(type(self)._loop, size, typed, *flat, work=size * len(buffers))
            else:
                self._kernel(xp, k, *arrays)


def _reals(array: Any) -> Any:
    """A view with at least one dimension, in which a complex number is two real ones."""
    return array[..., None].view(real_of(array.dtype))


def _fusable(arrays: list[Any]) -> bool:
    written = [each for each in (arrays[0], *arrays[2:]) if each is not None]
    return fast.worthwhile(arrays[0].size, *arrays) and all(
        each.flags.c_contiguous and each.flags.writeable for each in written
    )
