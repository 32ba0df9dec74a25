"""The objects that build arrays from what stands between square brackets."""

from __future__ import annotations

from typing import Any

import numpy as np

import opgrad
from opgrad.numpy._calls import adopted
from opgrad.numpy._operands import NUMBERS


def _spelt_out(item: slice) -> Any:
    start, step = (0 if item.start is None else item.start), (1 if item.step is None else item.step)
    xp: Any = opgrad.numpy
    if isinstance(step, complex):
        return xp.linspace(start, item.stop, int(abs(step)))
    return xp.arange(start, item.stop, step)


class Joiner:
    """`r_` and `c_`. A leading string such as "1,2,0" gives the axis, the rank and a placement."""

    def __init__(self, *settings: int) -> None:
        self._settings = settings

    def __getitem__(self, key: Any) -> Any:
        xp: Any = opgrad.numpy
        settings = self._settings
        items = list(key) if isinstance(key, tuple) else [key]
        if isinstance(items[0], str):
            if items[0] in ("r", "c"):
                raise TypeError(
                    f"r_: the directive {items[0]!r} makes a matrix, which is not served"
                )
            given = [*map(int, items.pop(0).split(","))]
            settings = (*given, *settings[len(given) :])
        axis, rank, start = settings
        items = [_spelt_out(item) if isinstance(item, slice) else item for item in items]
        dtype = xp.result_type(*(i if type(i) in NUMBERS else xp.asarray(i) for i in items))
        parts = []
        for item in items:
            part = xp.asarray(item, dtype)
            missing = max(rank - part.ndim, 0)
            before = min(start % (missing + 1) if start < 0 else start, missing)
            parts.append(part.reshape((1,) * before + part.shape + (1,) * (missing - before)))
        return xp.concatenate(parts, axis)


class Grid:
    """`mgrid` and `ogrid`."""

    def __init__(self, original: Any) -> None:
        self._original = original

    def __getitem__(self, key: Any) -> Any:
        items = key if isinstance(key, tuple) else (key,)
        ends = [end for item in items for end in (item.start, item.stop, item.step)]
        if not any(isinstance(end, opgrad.Tensor) for end in ends):
            return adopted(self._original[key])
        if not isinstance(key, tuple):
            return _spelt_out(key)
        xp: Any = opgrad.numpy
        sparse = self._original.sparse
        grids = xp.meshgrid(*map(_spelt_out, items), indexing="ij", sparse=sparse)
        return (
            tuple(xp.asarray(g, xp.result_type(*grids)) for g in grids)
            if sparse
            else xp.stack(grids)
        )


r_, c_ = Joiner(0, 1, -1), Joiner(-1, 2, 0)
mgrid, ogrid = Grid(np.mgrid), Grid(np.ogrid)
