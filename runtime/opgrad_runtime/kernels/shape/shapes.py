"""Arithmetic on shapes and dimensions, for declarations in every topic."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

from opgrad_runtime.base.backends import Shape
from opgrad_runtime.base.patterns import broadcast_shapes, broadcasts_to

_WHOLE = (slice(None),)


def checked(size: Shape) -> Shape:
    for length in size:
        if length < 0:
            raise RuntimeError(f"the size {size} has a negative length")
    return size


@functools.lru_cache(maxsize=1024)
def count(shape: Shape, dims: tuple[int, ...]) -> int:
    """The number of elements that a reduction over `dims` takes in."""
    return math.prod([shape[dim] for dim in dims]) if shape else 1


def axes(dim: int | Sequence[int] | None) -> int | tuple[int, ...] | None:
    """A reduction's `dim` as NumPy takes it."""
    return dim if dim is None or isinstance(dim, int) else tuple(dim) or None


@functools.lru_cache(maxsize=1024)
def resolved(size: Shape, source: Shape) -> Shape:
    """`size` with its -1 replaced, to hold as many elements as `source`."""
    total, known = math.prod(source), math.prod([length for length in size if length != -1])
    if min(size, default=0) >= -1:
        if -1 not in size and known == total:
            return size
        if size.count(-1) == 1 and known and not total % known:
            return tuple([total // known if length == -1 else length for length in size])
    raise RuntimeError(f"a tensor of shape {tuple(source)} cannot take the shape {size}")


@functools.lru_cache(maxsize=1024)
def expanded(shape: Shape, size: Shape) -> Shape:
    """`size` with each -1 replaced by the length in `shape`."""
    extra = len(size) - len(shape)
    target = size
    if -1 in size and extra >= 0:
        kept = [
            have if want == -1 else want for have, want in zip(shape, size[extra:], strict=True)
        ]
        target = (*size[:extra], *kept)
    if min(target, default=0) < 0 or not broadcasts_to(shape, target):
        raise RuntimeError(f"the shape {tuple(shape)} cannot be expanded to {size}")
    return target


def stretched(size: Shape, shape: Shape) -> tuple[int, ...]:
    """The dimensions of `shape` along which `size` broadcasts to it."""
    if not broadcasts_to(size, shape):
        raise RuntimeError(f"the size {size} does not broadcast to {tuple(shape)}")
    extra = len(shape) - len(size)
    return (*range(extra), *[axis for axis, n in enumerate(size, extra) if n != shape[axis]])


def moved(rank: int, source: Sequence[int], destination: Sequence[int]) -> list[int]:
    """The order of dimensions that puts each of `source` at its `destination`."""
    order = [dim for dim in range(rank) if dim not in source]
    for place, dim in sorted(zip(destination, source, strict=True)) if rank else ():
        order.insert(place, dim)
    return order


def inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def around(array: Any, dim: int) -> Any:
    """The array as (outer, length, inner). A view, if it is row-major."""
    shape = array.shape
    return array.reshape(math.prod(shape[:dim]), shape[dim], math.prod(shape[dim + 1 :]))


def key_along(dim: int, item: int | slice | None) -> tuple[Any, ...]:
    """The basic index that applies `item` at `dim`."""
    return (*_WHOLE * dim, item, ...)


def any_empty(tensors: Sequence[Any]) -> bool:
    for each in tensors:  # noqa: SIM110  # a loop is quicker
        if not each._data.size:
            return True
    return False


@functools.lru_cache(maxsize=256)
def joined(shapes: tuple[Shape, ...], dim: int) -> Shape:
    first = tuple(shapes[0])
    if not first:
        raise RuntimeError("0-d tensors cannot be joined; use stack")
    for position, shape in enumerate(shapes):
        if len(shape) != len(first) or (shape[:dim], shape[dim + 1 :]) != (
            first[:dim],
            first[dim + 1 :],
        ):
            raise RuntimeError(
                f"tensor {position} has shape {tuple(shape)}, which must match the first one's "
                f"{first} outside dimension {dim}"
            )
    return (*first[:dim], sum(shape[dim] for shape in shapes), *first[dim + 1 :])


def pieces(shapes: Sequence[Shape], dim: int) -> list[tuple[Any, ...]]:
    """Where each of the joined tensors lies in the result."""
    ends = itertools.accumulate((shape[dim] for shape in shapes), initial=0)
    return [key_along(dim, slice(*span)) for span in itertools.pairwise(ends)]


def stacked(tensors: Sequence[Any], dim: int) -> Shape:
    if not tensors:
        raise RuntimeError("there are no tensors to stack")
    first: Shape = tensors[0]._data.shape
    for each in tensors:
        if each._data.shape != first:
            raise RuntimeError(
                f"the tensors must have one shape, got {first} and {each._data.shape}"
            )
    return (*first[:dim], len(tensors), *first[dim:]) if dim else (len(tensors), *first)


def picked(shape: Shape, indices: Sequence[Shape]) -> Shape:
    """The shape that indexing the leading dimensions gives."""
    try:
        return (*broadcast_shapes(*indices), *shape[len(indices) :])
    except RuntimeError as error:
        raise IndexError(f"as indices, {error}") from None


def steps_between(start: Any, end: Any, step: Any) -> int:
    if end is None or not (math.isfinite(start) and math.isfinite(end)):
        raise RuntimeError(f"a range needs finite ends, got {start} and {end}")
    if not step or math.isnan(step) or (end - start) * step < 0:
        raise RuntimeError(f"steps of {step} do not lead from {start} to {end}")
    exact = all(isinstance(number, int) for number in (start, end, step))
    return len(range(start, end, step)) if exact else math.ceil((end - start) / step)
