"""Large arrays in recycled memory. Fresh pages cost more to fault in than most loops take.

There are no locks, since a block can come back in the middle of anything: each step is one
operation on a dict.
"""

from __future__ import annotations

import ctypes
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from opgrad_runtime.arrays.policy import RECYCLED_BYTES

Array: TypeAlias = np.ndarray[Any, Any]
_ndarray: Any = np.ndarray
_MOST_IDLE_BYTES = 1 << 28
_MOST_IDLE_BLOCKS = 128
_HEADROOM = 1.25  # the pool, idle blocks included, stays within this factor of its peak use
_ALIGNMENT = 64

# Arrays outside the pool come from malloc. glibc returns free memory to the system once that is
# twice the largest block freed so far, so a loop over mid-sized arrays would fault its pages in at
# every step. Freeing one untouched block lets it keep 16 MB.
np.empty(1 << 23, np.uint8)


class _Block:
    __slots__ = ("address", "memory", "size")

    def __init__(self, size: int) -> None:
        self.size, self.memory = size, np.empty(size + _ALIGNMENT, np.uint8)
        self.address = -(-self.memory.ctypes.data // _ALIGNMENT) * _ALIGNMENT


class _Pool:
    def __init__(self) -> None:
        self.idle: dict[_Block, int] = {}  # oldest first
        self.busy: dict[_Block, int] = {}
        self.peak = 0

    def take(self, size: int) -> _Block:
        for block in reversed(list(self.idle)):  # the newest is likeliest to be in the cache
            if block.size == size and self.idle.pop(block, 0):
                break
        else:
            needed = sum(self.busy.values()) + size
            self.trim(max(self.peak, needed) * _HEADROOM - needed)
            block = _Block(size)
            self.peak = max(self.peak, needed)
        self.busy[block] = size
        return block

    def give_back(self, block: _Block) -> None:
        self.idle[block] = self.busy.pop(block)
        if self.peak * _HEADROOM > _MOST_IDLE_BYTES or len(self.idle) > _MOST_IDLE_BLOCKS:
            self.trim(_MOST_IDLE_BYTES)

    def trim(self, most_bytes: float) -> None:
        excess = sum(self.idle.values()) - most_bytes
        for block in list(self.idle):
            if excess <= 0 and len(self.idle) <= _MOST_IDLE_BLOCKS:
                break
            excess -= self.idle.pop(block, 0)


_pool = _Pool()


@functools.cache
def _lease_type(size: int) -> Any:
    class Lease(ctypes.c_char * size):  # type: ignore[misc]
        """The base of a recycled array, which dies with the array's last view.

        It is no array itself, so each use of a block has its own `memory.owner` and version.
        """

        __slots__ = ("block",)

        def __del__(self, give_back: Any = _pool.give_back) -> None:  # a global is gone at exit
            give_back(self.block)

    return Lease


def _recycled(shape: tuple[int, ...], dtype: Any, size: int, lease_at: Any) -> Any:
    block = _pool.take(size)
    lease = lease_at(block.address)
    lease.block = block
    return _ndarray(shape, dtype, lease)


@functools.lru_cache(maxsize=1024)
def maker(shape: int | tuple[int, ...], dtype: Any) -> Callable[[], Array]:
    """A function that gives `empty(shape, dtype)`."""
    shape, dtype = shape if isinstance(shape, tuple) else (shape,), np.dtype(dtype)
    size = int(math.prod(shape)) * dtype.itemsize
    if not RECYCLED_BYTES <= size <= _MOST_IDLE_BYTES:
        return functools.partial(np.empty, shape, dtype)
    # Eight sizes per power of 2, so similar arrays reuse blocks.
    step = 1 << (size.bit_length() - 4)
    size = -(-size // step) * step
    return functools.partial(_recycled, shape, dtype, size, _lease_type(size).from_address)


def empty(shape: int | Sequence[int], dtype: Any) -> Array:
    """As `np.empty`, for a numeric dtype."""
    return maker(tuple(shape) if type(shape) is list else shape, dtype)()


def zeros(shape: int | tuple[int, ...], dtype: Any) -> Array:
    """As `np.zeros`, for a numeric dtype."""
    array = empty(shape, dtype)
    array.fill(0)
    return array
