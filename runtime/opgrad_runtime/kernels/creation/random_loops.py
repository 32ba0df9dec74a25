"""A long random permutation: the same one as NumPy's, from the same draws."""

from typing import Any

import numpy as np

from opgrad_runtime.arrays import fast


def permutation(source: np.random.Generator, length: int) -> Any:
    """For a length below 2**31."""
    order, last = np.arange(length, dtype=np.int32), length - 1
    while last > 0:
        # Each place takes at least one word, so no more are drawn than get used.
        words = source.integers(0, 2**32, last, np.uint32)
        last = _swap(order, last, (1 << last.bit_length()) - 1, words)
    return order


@fast.loop(name="randperm")
def _swap(order: Any, last: int, mask: int, words: Any) -> int:
    """Fisher and Yates's shuffle from `last` down. A word that points beyond it is passed over."""
    for word in words:
        pick = word & mask
        here, there = np.uint64(last), np.uint64(min(pick, last))
        order[here], order[there] = order[there], order[here]
        last -= pick <= last
        mask >>= last <= mask >> 1
    return last
