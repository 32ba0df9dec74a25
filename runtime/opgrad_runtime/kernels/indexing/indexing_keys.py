"""Splitting what stands between square brackets into a view and the indices that follow it."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from opgrad_runtime.base.dtypes import INT64
from opgrad_runtime.tensor.arguments import conversion_hint, from_operand, type_name
from opgrad_runtime.tensor.creation import tensor
from opgrad_runtime.tensor.overrides import Overridden, overriding, plain_types
from opgrad_runtime.tensor.tensor import Tensor, row_key

_WHOLE = slice(None)
_ENDS = frozenset({int, type(None)})


def picks_rows(input: Tensor, key: Any) -> bool:
    """Whether `key` is one plain tensor of positions along the first dimension of a plain one."""
    if type(key) is not Tensor or key._tag.key or input._tag.key:
        return False
    return bool(key._data.dtype is INT64 and key._data.ndim and input._data.ndim)


def split(key: Any, rank: int) -> tuple[tuple[Any, ...], list[Tensor | None]]:
    """A basic index, and then for the view's dimensions: an index tensor, a mask or None."""
    given = key if type(key) is tuple else (key,)
    if type(key) is Tensor and key._data.dtype is INT64 and not (key._data.ndim or key._tag.key):
        return row_key(int(key)), []
    for item in given:  # most keys are canonical as they are
        if type(item) is slice:
            if item.step is not None or not (
                type(item.start) in _ENDS and type(item.stop) in _ENDS
            ):
                break
        elif type(item) not in _ENDS and item is not ...:
            break
    else:
        return given if ... in given else (*given, ...), []
    items = [_canonical(item) for item in given]
    if not any(isinstance(item, Tensor) for item in items):
        return (*items, ...) if ... not in items else tuple(items), []
    consumed = sum(map(_dimensions, items))
    basic: list[Any] = []
    indices: list[Tensor | None] = []
    for item in items:
        if item is ...:
            basic += [_WHOLE] * (rank - consumed)
            indices += [None] * (rank - consumed)
            consumed = rank
        elif not isinstance(item, Tensor):
            basic.append(item)
            indices += [None] * (type(item) is not int)
        elif _dimensions(item):
            basic += [_WHOLE] * _dimensions(item)
            indices.append(item)
        else:  # True or False adds a dimension, and keeps or drops its one position
            basic.append(None)
            indices.append(item.reshape(1))
    while indices[-1] is None:
        indices.pop()
    return (*basic, ...), indices


def _dimensions(item: Any) -> int:
    if isinstance(item, Tensor):
        return item.ndim if item._data.dtype.char in "?B" else 1
    return item is not None and item is not ...


def _canonical(item: Any) -> Any:
    if type(item) is int or item is None or item is ...:
        return item
    if type(item) is slice:
        ends = [
            end if end is None else operator.index(end)
            for end in (item.start, item.stop, item.step)
        ]
        if ends[2] == 0:
            raise ValueError("a slice's step cannot be zero")
        return slice(*ends)
    if isinstance(item, np.integer):
        return int(item)
    if isinstance(item, bool | np.bool_ | list | tuple | range | np.ndarray):
        array = item if item.__class__ is np.ndarray else np.asarray(item)
        item = (
            from_operand(array, may_be_saved=True)
            if array is item
            else tensor(array if array.size else array.astype(int))
        )
    if type(item) not in plain_types and overriding((item,)):
        raise Overridden
    if not isinstance(item, Tensor):
        raise IndexError(f"a {type_name(item)} cannot be an index{conversion_hint([item])}")
    dtype = item._data.dtype
    if dtype.kind not in "bui":
        raise IndexError(f"an index must hold integers or booleans, not {dtype}")
    is_number = not item.ndim and not item._tag.key and _dimensions(item)
    return int(item) if is_number else item
