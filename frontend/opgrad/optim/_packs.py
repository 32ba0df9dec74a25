"""Small parameters whose state lies side by side, so that one call of a kernel steps them all."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from opgrad_runtime.arrays.policy import FLOATS, PACKED_PARAMETER
from opgrad_runtime.base.memory import note_write, owner
from opgrad_runtime.tensor.tensor import Tensor, wrap


class Entry(NamedTuple):
    """A parameter to step."""

    param: Tensor
    xp: Any
    data: Any
    slope: Any
    state: dict[str, Any]


class Pack:
    """Small parameters in one array. Their state is views of it, so each can also step alone."""

    def __init__(
        self,
        params: Sequence[Tensor],
        members: Sequence[Entry],
        needed: tuple[str | None, ...],
        starts: Mapping[str, float],
    ) -> None:
        """Give `members`, which are among a group's `params`, their state at its start values."""
        self.params, self.needed = list(params), needed
        packed = {id(each.param) for each in members}
        self.others = [param for param in params if id(param) not in packed]
        self.states = [each.state for each in members]
        sizes, dtype = [each.data.size for each in members], members[0].data.dtype
        self.data, self.slope = np.empty(sum(sizes), dtype), np.empty(sum(sizes), dtype)
        held = {name: np.full(sum(sizes), start, dtype) for name, start in starts.items()}
        self.buffers = [None if name is None else held[name] for name in needed]
        # Each member with its owner, its parts of `data` and `slope`, and of the state by name.
        self.members: list[Any] = []
        for (param, _, data, _, state), end in zip(
            members, itertools.accumulate(sizes), strict=True
        ):
            flats = self.data, self.slope, *held.values()
            inside, slope, *parts = [a[end - data.size : end].reshape(data.shape) for a in flats]
            named = list(zip(held, parts, strict=True))
            state.update({name: wrap(part) for name, part in named})
            self.members.append((param, data, owner(data), state, inside, slope, named))

    @staticmethod
    def candidates(entries: Sequence[Entry]) -> list[Entry]:
        """Those of one dtype that are worth packing, if they are several and share no memory."""
        small = [
            each for each in entries if each.xp is np and 0 < each.data.size <= PACKED_PARAMETER
        ]
        chosen = [each for each in small if each.data.dtype == small[0].data.dtype in FLOATS]
        blocks = {id(owner(each.data)) for each in entries}
        return chosen if len(chosen) > 1 and len(blocks) == len(entries) else []

    def applies(self, params: Sequence[Tensor], states: Mapping[Tensor, Any], needed: Any) -> bool:
        """Whether everything is as it was packed, and each member has a gradient that fits."""
        if len(params) != len(self.params) or not all(map(operator.is_, params, self.params)):
            return False
        dtype = self.data.dtype
        for param, data, _, state, _, _, named in self.members:
            grad = param._grad
            if grad is None or grad._tag.key or param._tag.key or param._data is not data:
                return False
            if grad._data.shape != data.shape or grad._data.dtype is not dtype:
                return False
            for name, part in named:
                if getattr(state.get(name), "_data", None) is not part:
                    return False
            if states.get(param) is not state:
                return False
        return bool(needed == self.needed)

    def fill(self) -> None:
        """Copy the members and their gradients in."""
        for param, data, _, _, inside, slope, _ in self.members:
            inside[...] = data
            slope[...] = param._grad._data

    def jobs(self, steps: Sequence[Any]) -> list[Any]:
        """The kernel calls to make: a single one if all members are at the same step."""
        if steps.count(steps[0]) == len(steps):
            return [(steps[0], np, self.data, self.slope, self.buffers)]
        return [
            (step, np, inside, slope, [*map(dict(named).get, self.needed)])
            for step, (*_, inside, slope, named) in zip(steps, self.members, strict=True)
        ]

    def empty(self) -> None:
        """Copy the stepped parameters back."""
        for _, data, block, _, inside, _, _ in self.members:
            note_write(block)
            data[...] = inside

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # a copy drops the pack, as its views would no longer share memory
