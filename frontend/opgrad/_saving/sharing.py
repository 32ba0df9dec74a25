"""Describing which saved arrays share memory, and making them share it again."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from opgrad._saving.container import Arrays
from opgrad_runtime.base.memory import address, owner

_ALIGNMENT = 16  # bytes, which suits every dtype
_MOST_COMPARED = 64  # more arrays than this in one stretch of memory are taken to overlap


def without_repeats(arrays: Arrays) -> tuple[Arrays, dict[str, Any]]:
    """The arrays to write, and a description of those whose memory lies in one of them."""
    stored, views = {}, {}
    hosts: dict[Any, str] = {}  # the largest contiguous array of each block of memory
    seen: dict[Any, str] = {}
    for name in sorted(arrays, key=lambda n: (not arrays[n].flags.c_contiguous, -arrays[n].size)):
        array = arrays[name]
        block = id(owner(array)), array.dtype
        same = block, address(array), array.shape, array.strides
        if same in seen:
            views[name] = {"of": seen[same]}
        elif block in hosts and (place := _place_in(arrays[hosts[block]], array)):
            views[name] = {"of": hosts[block], **place}
        else:
            stored[name], seen[same] = array, name
            if array.flags.c_contiguous:
                hosts.setdefault(block, name)
    return stored, views


def _place_in(host: np.ndarray[Any, Any], array: np.ndarray[Any, Any]) -> dict[str, Any] | None:
    (start, end), (low, high) = byte_bounds(host), byte_bounds(array)
    if not array.size or low < start or high > end:
        return None
    return {"offset": address(array) - start, "shape": array.shape, "strides": array.strides}


def overlaps(stored: Arrays) -> list[dict[str, Any]]:
    """The groups of arrays that overlap. Each is still stored whole, for other readers."""
    blocks = []
    for names, start, end in _stretches(stored):
        pairs = itertools.combinations((stored[name] for name in names), 2)
        # NumPy's annotation omits the documented bound on the work.
        shared = (np.may_share_memory(a, b, max_work=1000) for a, b in pairs)  # type: ignore[arg-type]
        if len(names) > _MOST_COMPARED or any(shared):
            start -= start % _ALIGNMENT
            places = {
                name: {"offset": address(stored[name]) - start, "strides": stored[name].strides}
                for name in names
            }
            blocks.append({"size": end - start, "arrays": places})
    return blocks


def _stretches(arrays: Arrays) -> Iterator[tuple[list[str], int, int]]:
    """The names and the bounds of each group of arrays whose bounds overlap."""
    bounds = sorted((*byte_bounds(each), name) for name, each in arrays.items() if each.size)
    names: list[str] = []
    start = end = 0
    for low, high, name in bounds:
        if names and low >= end:
            yield names, start, end
            names = []
        start, end = start if names else low, max(end, high)
        names.append(name)
    yield names, start, end


def share(arrays: Arrays, views: dict[str, Any], blocks: list[dict[str, Any]]) -> None:
    """Move the arrays of each block into one, and add the views."""
    for block in blocks:
        memory = np.zeros(block["size"], np.uint8)
        for name, place in block["arrays"].items():
            array = arrays[name]
            arrays[name] = within(memory, array.dtype, array.shape, place)
            arrays[name][...] = array
    for name, view in views.items():
        host = arrays[view["of"]]
        arrays[name] = within(host, host.dtype, view["shape"], view) if "offset" in view else host


def within(
    host: np.ndarray[Any, Any], dtype: np.dtype[Any], shape: Any, place: dict[str, Any]
) -> np.ndarray[Any, Any]:
    # Python's integers cannot overflow, so the view cannot be made to reach outside its host.
    offset, strides = operator.index(place["offset"]), place["strides"]
    spans = [(length - 1) * stride for length, stride in zip(shape, strides, strict=True)]
    low, high = (offset + sum(pick(span, 0) for span in spans) for pick in (min, max))
    if low < 0 or high + dtype.itemsize > host.nbytes or min(shape, default=1) < 1:
        raise ValueError("a view lies outside its memory")
    return np.ndarray(shape, dtype, host, offset, strides)
