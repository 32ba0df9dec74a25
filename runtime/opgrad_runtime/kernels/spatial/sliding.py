"""Windows that slide over the last dimensions of an array, for convolution and pooling."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from opgrad_runtime.base.backends import Shape

_MOST_TABLE_BYTES = 1 << 24


class Window(NamedTuple):
    """Along each dimension, tap k of output o reads `o * stride - padding + k * dilation`.

    The padding behind the source is whatever `target` needs, so it may differ from that in front.
    """

    source: Shape
    kernel: Shape
    target: Shape
    stride: Shape
    padding: Shape
    dilation: Shape

    def axes(self) -> Iterator[tuple[int, ...]]:
        """The six numbers of each dimension."""
        return zip(*self, strict=True)


def remembered(build: Callable[..., tuple[Any, ...]]) -> Callable[..., tuple[Any, ...]]:
    """Cache a builder of tables. Long signals have large ones, so their bytes are limited too."""
    held = 0

    @functools.lru_cache(256)
    def recall(*args: Any) -> tuple[Any, ...]:
        nonlocal held
        tables = build(*args)
        size = sum(table.nbytes for table in tables)
        held += size
        if held > _MOST_TABLE_BYTES:
            recall.cache_clear()
            held = size
        return tables

    return recall


def per_dimension(name: str, values: Shape, rank: int, least: int) -> Shape:
    if len(values) not in (1, rank):
        raise RuntimeError(f"`{name}` must be one number or {rank}, got {values}")
    if min(values) < least:
        raise RuntimeError(f"`{name}` must be at least {least}, got {values}")
    return tuple(values) * (rank // len(values))


def spatial(shape: Shape, rank: int) -> Shape:
    """The lengths after the channels, which may follow a batch dimension."""
    if len(shape) not in (rank + 1, rank + 2):
        raise RuntimeError(
            f"expected {rank + 1} dimensions, or {rank + 2} with a batch, got shape {tuple(shape)}"
        )
    return tuple(shape[-rank:])


def filled(shape: Shape, rank: int) -> Shape:
    """Like `spatial`, where only the batch may be empty."""
    source = spatial(shape, rank)
    if 0 in shape[-rank - 1 :]:
        raise RuntimeError(f"only the batch dimension may be empty, got shape {tuple(shape)}")
    return source


def resized(shape: Shape, size: Shape) -> Shape:
    """`shape` with its last lengths replaced by `size`."""
    return (*shape[: len(shape) - len(size)], *size)


@functools.lru_cache(1024)
def slide(
    source: Shape,
    kernel: Shape,
    stride: Shape,
    padding: Shape | str,
    dilation: Shape,
    ceil_mode: bool = False,
) -> Window:
    """Every place where the kernel fits the padded source."""
    rank = len(source)
    kernel = per_dimension("kernel_size", kernel, rank, 1)
    stride = per_dimension("stride", stride, rank, 1)
    dilation = per_dimension("dilation", dilation, rank, 1)
    spans = tuple(d * (k - 1) + 1 for k, d in zip(kernel, dilation, strict=True))
    if padding == "same":
        if max(stride) > 1:
            raise RuntimeError(f"padding='same' needs a stride of 1, got {stride}")
        return Window(source, kernel, source, stride, tuple((n - 1) // 2 for n in spans), dilation)
    if isinstance(padding, str):
        if padding != "valid":
            raise RuntimeError(f"`padding` must be numbers, 'valid' or 'same', got {padding!r}")
        padding = (0,)
    padding = per_dimension("padding", padding, rank, 0)
    target = []
    for length, span, step, pad in zip(source, spans, stride, padding, strict=True):
        count = (length + 2 * pad - span + (step - 1) * ceil_mode) // step + 1
        # Rounding up never adds a window that starts behind the source.
        target.append(count - (ceil_mode and (count - 1) * step >= length + pad))
    if min(target) < 1:
        raise RuntimeError(f"a window of {spans} does not fit {source} padded by {padding}")
    return Window(source, kernel, tuple(target), stride, padding, dilation)


@functools.lru_cache(1024)
def _frame(window: Window) -> tuple[Shape, tuple[Any, ...]]:
    """The padded size, and where the source lies in it."""
    size = tuple(
        max(n + p, (count - 1) * s + (k - 1) * d + 1) for n, k, count, s, p, d in window.axes()
    )
    return size, (..., *[slice(p, p + n) for n, _, _, _, p, _ in window.axes()])


def patches(xp: Any, array: Any, window: Window) -> Any:
    """A read-only view of shape (..., *kernel, *target), with zeros outside the source."""
    size, inside = _frame(window)
    if size != window.source:
        padded = xp.zeros(resized(array.shape, size), array.dtype)
        padded[inside] = array
        array = padded
    rank = len(size)
    steps = array.strides[-rank:] * 2
    return xp.lib.stride_tricks.as_strided(
        array,
        (*array.shape[:-rank], *window.kernel, *window.target),
        (*array.strides[:-rank], *map(int.__mul__, steps, window.dilation + window.stride)),
    )


def pieces_shape(shape: Shape, window: Window) -> Shape:
    """Columns of shape (..., channels * taps, windows), taken apart for `overlap_add`."""
    taps, count = math.prod(window.kernel), math.prod(window.target)
    if filled(shape, 1) != (count,) or shape[-2] % taps:
        raise RuntimeError(
            f"expected {count} columns whose length is a multiple of {taps}, got shape {shape}"
        )
    return (*shape[:-2], shape[-2] // taps, *window.kernel, *window.target)


def overlap_add(xp: Any, pieces: Any, window: Window) -> Any:
    """The transpose of `patches`: (..., *kernel, *target) summed into (..., *source)."""
    size, inside = _frame(window)
    rank = len(size)
    total = xp.zeros((*pieces.shape[: -2 * rank], *size), pieces.dtype)
    whole = (slice(None),) * rank
    taps = [
        [(tap, slice(tap * d, tap * d + count * s, s)) for tap in range(k)]
        for _, k, count, s, _, d in window.axes()
    ]
    for choice in itertools.product(*taps):
        tap, places = zip(*choice, strict=True)
        total[(..., *places)] += pieces[(..., *tap, *whole)]
    return xp.ascontiguousarray(total[inside])
