"""Version counters, kept per block of memory and only for blocks that were written.

So a result needs no counter of its own, a node saves bare arrays, and every alias is covered.
"""

from __future__ import annotations

import ctypes
import weakref
from types import SimpleNamespace
from typing import Any

import numpy as np

from opgrad_runtime.base.backends import Spec
from opgrad_runtime.base.state import tick


class _Version(weakref.ref[Any]):
    __slots__ = ("count", "key", "parts", "time")
    count: int
    parts: _Parts | None
    key: int
    time: int


class _Parts:
    """A block's latest run of writes through `data`, with when each part was written."""

    MOST = 256  # parts; with more, the whole block counts as written

    def __init__(self, start: int) -> None:
        self.start = self.end = start  # the write before the run, and the last in it
        self.times: dict[tuple[Any, ...] | None, int] = {}  # None is the whole block


class _Writes:
    latest = 0  # lets the engine skip the check for nodes newer than every write


writes, _ndarray = _Writes(), np.ndarray
_from_buffer: Any = ctypes.c_char.from_buffer
_addressof = ctypes.addressof
_VERSIONS: dict[int, _Version] = {}


def owner(payload: Any) -> Any:
    """The array that `payload` is a view of, or else `payload`."""
    if type(payload) is _ndarray:
        base = payload.base
        if base is None or (type(base) is _ndarray and base.base is None):
            return payload if base is None else base
    found = payload
    while (payload := getattr(payload, "base", None)) is not None:
        if type(payload) is type(found):
            found = payload
    return found


def address(payload: Any) -> int:
    """Where the first element lies, or 0 if there is none."""
    if type(payload) is _ndarray and payload.flags.carray and payload.size:  # several times quicker
        return _addressof(_from_buffer(payload))
    if type(payload) is Spec or not payload.size:
        return 0
    return int(payload.ctypes.data if isinstance(payload, np.ndarray) else payload.data.ptr)


def footprint(payload: Any) -> tuple[Any, ...]:
    """Equal for two payloads only if they read the same memory in the same way."""
    if not hasattr(payload, "strides"):
        return (id(payload),)
    return id(owner(payload)), address(payload), payload.shape, payload.strides, payload.dtype


def is_view_of(view: Any, source: Any) -> bool:
    """Whether two arrays lie in one block. One without elements counts as doing so."""
    base = view.base
    if base is source or (base is not None and base is source.base):
        return True
    return not view.size or owner(view) is owner(source)


def note_write(payload: Any) -> None:
    block = payload if getattr(payload, "base", None) is None else owner(payload)
    version = _VERSIONS.get(id(block))
    if version is None:
        version = _VERSIONS[id(block)] = _Version(block, _forget)
        version.key, version.count, version.parts = id(block), 0, None
    version.count += 1
    version.time = writes.latest = tick()


def note_write_to_part(payload: Any) -> None:
    """`note_write`, but values that were saved from the rest of the block stay usable."""
    block = owner(payload)
    version = _VERSIONS.get(id(block))
    before = 0 if version is None else version.time
    note_write(payload)
    version = _VERSIONS[id(block)]
    parts = version.parts
    if parts is None or parts.end != before:
        parts = version.parts = _Parts(before)
    is_part = type(payload) is _ndarray and payload.size < block.size
    # A place, not an array, which would keep the block alive.
    place = footprint(payload)[1:] if is_part and len(parts.times) < parts.MOST else None
    parts.times[place] = parts.end = version.time


def _overlaps(payload: Any, place: tuple[Any, ...] | None) -> bool:
    if place is None or type(payload) is not _ndarray:
        return True
    start, shape, strides, dtype = place
    layout = {"data": (start, True), "shape": shape, "strides": strides, "typestr": dtype.str}
    part = SimpleNamespace(__array_interface__={"version": 3, **layout})
    return bool(start) and np.shares_memory(payload, np.asarray(part))


def _forget(version: _Version, versions: dict[int, _Version] = _VERSIONS) -> None:
    versions.pop(version.key, None)  # a default argument still exists at exit, unlike a global


def version_of(payload: Any) -> int:
    version = _VERSIONS.get(id(owner(payload)))
    return 0 if version is None else version.count


def written_since(payload: Any, time: int, through_data: bool = True) -> bool:
    version = _VERSIONS.get(id(owner(payload)))
    if version is None or version.time >= time:
        return False
    parts = version.parts
    if parts is None or parts.end != version.time or parts.start < time:
        return True
    return through_data and any(
        when < time and _overlaps(payload, place) for place, when in parts.times.items()
    )
