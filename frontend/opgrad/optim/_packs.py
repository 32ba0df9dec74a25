"""Small parameters whose state lies side by side, so that one call of a kernel steps them all."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from opgrad_runtime.compiled.policy import FLOATS
from opgrad_runtime.memory import note_write, owner
from opgrad_runtime.tensor import wrap

_SMALL = 4096  # elements; above that, copying a parameter in and out costs more than the calls


class _Member(NamedTuple):
    data: Any
    state: dict[str, Any]
    views: list[Any]  # its part of each of the pack's arrays


class Pack:
    """The state's tensors are views of it, so a member can always be stepped alone instead."""

    def __init__(self, entries: Sequence[Any], starts: Mapping[str, float]) -> None:
        """Give each parameter of `entries` its state, by name, filled with the start values."""
        self.names = list(starts)
        sizes = [data.size for _, data, _, _ in entries]
        dtype = entries[0][1].dtype
        # The parameters, their gradients, and then the state.
        self.arrays = [np.full(sum(sizes), value, dtype) for value in (0, 0, *starts.values())]
        self.members = []
        for (_, data, _, state), end in zip(entries, itertools.accumulate(sizes), strict=True):
            views = [each[end - data.size : end].reshape(data.shape) for each in self.arrays]
            state.update(zip(self.names, map(wrap, views[2:]), strict=True))
            self.members.append(_Member(data, state, views))

    @staticmethod
    def candidates(entries: Sequence[Any]) -> list[Any]:
        """Those of one dtype that are worth packing, if they are several and share no memory."""
        small = [each for each in entries if each[0] is np and 0 < each[1].size <= _SMALL]
        chosen = [each for each in small if each[1].dtype == small[0][1].dtype in FLOATS]
        blocks = {id(owner(each[1])) for each in entries}
        return chosen if len(chosen) > 1 and len(blocks) == len(entries) else []

    def fill(self, entries: Mapping[int, Any]) -> bool:
        """Copy the members in, given entries by their state's id. False if one has changed."""
        for data, state, views in self.members:
            entry = entries.get(id(state))
            if entry is None or entry[1] is not data:
                return False
            for position, name in enumerate(self.names, 2):
                if getattr(state.get(name), "_data", None) is not views[position]:
                    return False
            views[0][...] = data
            views[1][...] = entry[2]
        return True

    def empty(self) -> None:
        """Copy the stepped parameters back."""
        for data, _, views in self.members:
            note_write(data)
            data[...] = views[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # a copy's views would be arrays of their own
