"""The check that a tensor of indices is in range."""

from __future__ import annotations

from typing import Any


class OutOfRangeError(IndexError, RuntimeError):
    """An index is out of range. It has both bases, since PyTorch raises either."""


def check(xp: Any, index: Any, size: int, name: str = "index", wraps: bool = False) -> bool:
    """Raise unless every index is in [0, size), or in [-size, size) if it `wraps`.

    `name` is the caller's word for the argument. Returns whether any index is negative.
    """
    if not index.size:
        return False
    if 0 in index.strides:  # an expanded index repeats itself
        index = index[tuple([slice(None if step else 1) for step in index.strides])]
    # Seen as unsigned, a negative index is huge, so one pass usually settles it.
    if index.view(f"u{index.itemsize}").max() < min(size, 1 << (8 * index.itemsize - 1)):
        return False
    low, high = int(index.min()), int(index.max())
    if high < size and low >= -size * wraps:
        return low < 0
    wrong = high if high >= size else low
    message = f"`{name}` holds {wrong}, which is out of range for a size of {size}"
    raise OutOfRangeError(message) from None
