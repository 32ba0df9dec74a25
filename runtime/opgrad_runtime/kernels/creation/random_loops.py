"""A long random permutation: the same one as NumPy's, from the same draws."""

from typing import Any

import numpy as np

from opgrad_runtime.arrays import fast


def permutation(source: np.random.Generator, length: int) -> Any:
    """For a length below 2**31."""
    order, state = np.arange(length, dtype=np.int32), np.array([length - 1])
    while (last := int(state[0])) > 0:
        # Each place takes at least one word, so no more are drawn than get used.
        words = source.integers(0, 2**32, last, np.uint32)
        _swap(0, last, order, state, (1 << last.bit_length()) - 1, words)
    return order


@fast.loop(name="randperm")
def _swap(start: int, stop: int, order: Any, state: Any, mask: int, words: Any) -> None:
    """Fisher and Yates's shuffle, down from the place in `state`. A word beyond is passed over."""
    last = state[0]
    for word in words[start:stop]:
        pick = word & mask
        there = min(pick, last)
        order[last], order[there] = order[there], order[last]
        last -= pick <= last
        mask >>= last <= mask >> 1
    state[0] = last
