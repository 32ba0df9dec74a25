"""What a checkpointed function changes in place, so that it can run again without effect."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from opgrad_runtime.base.memory import owner
from opgrad_runtime.base.state import state
from opgrad_runtime.tensor.unwrapping import base_of, outdate_views, set_history

if TYPE_CHECKING:
    from opgrad_runtime.tensor.tensor import Tensor

_Result = TypeVar("_Result")


class _Change(NamedTuple):
    subject: weakref.ref[Any]
    read: Callable[[Any], Any]
    write: Callable[[Any, Any], None]
    before: Any


class Journal:
    """The state of tensors, memory and modules' buffers before their first change after `start`."""

    def __init__(self, start: int) -> None:
        self.start = start
        self._changes: dict[tuple[int, str], _Change] = {}

    def __bool__(self) -> bool:
        return bool(self._changes)

    def note(self, subject: Any, part: str, read: Any, write: Any) -> None:
        known = self._changes.get((id(subject), part))
        if known is None or known.subject() is not subject:
            change = _Change(weakref.ref(subject), read, write, read(subject))
            self._changes[id(subject), part] = change

    def close(self, results: Iterable[Tensor]) -> None:
        """Forget what the function made itself: what is gone, and results with a history."""
        for each in results:
            if each._node is not None and each._node.order < self.start:
                self._changes.pop((id(base_of(each)), ""), None)
                self._changes.pop((id(owner(each._data)), ""), None)
        while gone := [key for key, each in self._changes.items() if each.subject() is None]:
            for key in gone:  # which may free the memory of further entries
                del self._changes[key]

    def covers(self, payload: Any) -> bool:
        block = owner(payload)
        known = self._changes.get((id(block), ""))
        return known is not None and known.subject() is block

    def undone(self, run: Callable[[], _Result], rewind: bool) -> _Result:
        """Call `run`, and undo its changes. With `rewind` it starts from the earlier state."""
        live = [(each, x) for each in self._changes.values() if (x := each.subject()) is not None]
        present = [each.read(subject) for each, subject in live]
        outer = state.journals, state.borrowed
        try:
            state.journals, state.borrowed = (), self
            for each, subject in live if rewind else ():
                each.write(subject, each.before)
            return run()
        finally:
            state.journals, state.borrowed = outer
            for (each, subject), value in zip(live, present, strict=True):
                each.write(subject, value)


def note_tensor(tensor: Tensor, *, elements: bool) -> None:
    """`tensor` is about to get another payload or history, or other `elements`."""
    base = base_of(tensor) if elements else tensor
    for journal in state.journals:
        # Skip results that the checkpointed function made.
        if base._node is None or base._node.order > journal.start:
            journal.note(base, "", _read_tensor, _write_tensor)
            if elements and hasattr(tensor._data, "strides"):
                journal.note(owner(tensor._data), "", _read_block, _write_block)


def note_buffer(module: Any, name: str) -> None:
    """The buffer `name` is about to be replaced."""
    for journal in state.journals:
        journal.note(
            module,
            name,
            lambda module: module._buffers.get(name),
            lambda module, value: module._buffers.__setitem__(name, value),
        )


def _read_tensor(tensor: Tensor) -> tuple[Any, ...]:
    return tensor._data, tensor._node, tensor._tag, tensor._view


def _write_tensor(tensor: Tensor, value: tuple[Any, ...]) -> None:
    data, node, tag, view = value
    if tensor._data is not data or tensor._node is not node:
        tensor._data, tensor._tag, tensor._view, tensor._positions = data, tag, view, None
        set_history(tensor, node)
        outdate_views(tensor)


def _read_block(block: Any) -> Any:
    return block.copy()


def _write_block(block: Any, elements: Any) -> None:
    block[...] = elements
