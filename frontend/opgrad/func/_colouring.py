"""Grouping the columns of a sparse matrix, so that one product reveals each group."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np


def colour_columns(pattern: Any) -> Any:
    """Greedy colours, which differ for any two columns that have an entry in the same row."""
    by_column = pattern.tocsc()
    taken = [0] * pattern.shape[0]  # the colours in each row, as bits
    colours = np.zeros(pattern.shape[1], np.int32)
    for column, (start, stop) in enumerate(pairwise(by_column.indptr)):
        rows, used = by_column.indices[start:stop].tolist(), 0
        for row in rows:
            used |= taken[row]
        lowest_free = ~used & (used + 1)
        for row in rows:
            taken[row] |= lowest_free
        colours[column] = lowest_free.bit_length() - 1
    return colours


def rows_for_reverse_mode(pattern: Any) -> Any:
    """A mask of the rows that are cheaper by reverse mode, as one full row needs n colours.

    Forward mode takes at least as many passes as its fullest row has entries, and reverse mode at
    most one for each row.
    """
    counts = np.diff(pattern.indptr)
    fullest = np.argsort(-counts, kind="stable")
    passes = np.append(counts[fullest], 0) + np.arange(len(counts) + 1)
    chosen = np.zeros(len(counts), bool)
    chosen[fullest[: passes.argmin()]] = True
    return chosen | (np.bincount(pattern.indices, minlength=1).max() < passes.min())
