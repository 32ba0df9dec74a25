"""The windows of pooling, and maxima over them."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from opgrad_runtime.arrays import fast
from opgrad_runtime.base.backends import Shape
from opgrad_runtime.kernels.spatial import pooling_loops, sliding
from opgrad_runtime.kernels.spatial.resampling import Taps, resample
from opgrad_runtime.kernels.spatial.sliding import Window


@functools.lru_cache(1024)
def window(
    rank: int,
    shape: Shape,
    kernel: Shape,
    stride: Shape | None,
    padding: Shape,
    dilation: Shape,
    ceil_mode: bool,
) -> Window:
    source = sliding.filled(shape, rank)
    found = sliding.slide(source, kernel, stride or kernel, padding, dilation, ceil_mode)
    if any(p > k // 2 for _, k, _, _, p, _ in found.axes()):
        raise RuntimeError(
            f"`padding` {found.padding} is more than half of `kernel_size` {found.kernel}"
        )
    return found


def _places(window: Window) -> list[Any]:
    """For each dimension, a row of positions for each output."""
    return [np.arange(n)[:, None] * s - p + np.arange(k) * d for _, k, n, s, p, d in window.axes()]


@sliding.remembered
def candidates(window: Window) -> tuple[Any, ...]:
    """The positions in each window. A tap in the padding repeats the nearest one inside."""
    tables = []
    for length, places in zip(window.source, _places(window), strict=True):
        inside = (places >= 0) & (places < length)
        if not inside.any(1).all():
            raise RuntimeError(f"with a dilation of {window.dilation}, a window holds only padding")
        first = places.min(1, keepdims=True, where=inside, initial=length)
        tables.append(places.clip(first, places.max(1, keepdims=True, where=inside, initial=0)))
    return tuple(tables)


@sliding.remembered
def counts(window: Window, include_padding: bool) -> tuple[Any, ...]:
    """For each dimension, how many taps each window averages over."""
    margins = [p * include_padding for p in window.padding]
    axes = zip(_places(window), window.source, margins, strict=True)
    return tuple([((places >= -m) & (places < n + m)).sum(1) for places, n, m in axes])


@sliding.remembered
def averages(window: Window, include_padding: bool, divisor: int | None) -> tuple[Taps, ...]:
    divisors = [each[:, None] for each in counts(window, include_padding)]
    if divisor is not None:
        divisors = [divisor] + [1] * (len(divisors) - 1)
    axes = zip(_places(window), window.source, divisors, strict=True)
    return tuple([Taps.of_table(n, at, ((at >= 0) & (at < n)) / by) for at, n, by in axes])


def truncated_averages(
    xp: Any, input: Any, window: Window, include_padding: bool, divisor: int | None
) -> Any:
    """Averages of integers, rounded towards zero."""
    totals = resample(xp, input, averages(window, include_padding, 1))
    by = xp.asarray(divisor or math.prod(np.ix_(*counts(window, include_padding))))
    return (totals - xp.fmod(totals, by)) // by


@functools.lru_cache(256)
def adaptive_size(rank: int, shape: Shape, size: int | tuple[int | None, ...]) -> Shape:
    if len(shape) <= rank:
        raise ValueError(f"expected at least {rank + 1} dimensions, got shape {tuple(shape)}")
    source = sliding.spatial(shape, rank)
    sizes = size if isinstance(size, tuple) else (size,) * rank
    if len(sizes) != rank or not all(n is None or hasattr(n, "__index__") for n in sizes):
        raise RuntimeError(f"`output_size` must be one integer or {rank}, got {size}")
    if 0 in source:
        raise RuntimeError(f"a pooled dimension is empty in shape {tuple(shape)}")
    target = tuple(
        [n if want is None else int(want) for n, want in zip(source, sizes, strict=True)]
    )
    return sliding.per_dimension("output_size", target, rank, 0)


def _adaptive_places(length: int, count: int) -> tuple[Any, Any]:
    """The positions from each window's start, and each window's end."""
    outputs = np.arange(count)[:, None]
    starts, ends = outputs * length // max(count, 1), -(-(outputs + 1) * length // max(count, 1))
    return starts + np.arange((ends - starts).max(initial=1)), ends


@sliding.remembered
def adaptive_candidates(source: Shape, target: Shape) -> tuple[Any, ...]:
    return tuple([np.minimum(at, ends - 1) for at, ends in map(_adaptive_places, source, target)])


@sliding.remembered
def adaptive_averages(source: Shape, target: Shape) -> tuple[Taps, ...]:
    axes = zip(source, map(_adaptive_places, source, target), strict=True)
    return tuple([Taps.of_table(n, at, (at < end) / (end - at[:, :1])) for n, (at, end) in axes])


def fractional_size(
    source: Shape, kernel: Shape, size: Shape | None, ratio: tuple[float, ...] | None
) -> Shape:
    if size is None:
        if ratio is None or len(ratio) != len(source):
            raise ValueError(f"give `output_size`, or an `output_ratio` of {len(source)} numbers")
        size = tuple([int(n * share) for n, share in zip(source, ratio, strict=True)])
    size = sliding.per_dimension("output_size", size, len(source), 1)
    if any(count + k - 1 > n for count, k, n in zip(size, kernel, source, strict=True)):
        raise RuntimeError(f"{size} different windows of {kernel} do not fit {source}")
    return size


def unpooled_size(
    rank: int, shape: Shape, kernel: Shape, stride: Shape | None, padding: Shape, size: Shape | None
) -> Shape:
    kernel = sliding.per_dimension("kernel_size", kernel, rank, 1)
    stride = sliding.per_dimension("stride", stride or kernel, rank, 1)
    padding = sliding.per_dimension("padding", padding, rank, 0)
    axes = zip(sliding.filled(shape, rank), kernel, stride, padding, strict=True)
    usual = tuple([(n - 1) * s + k - 2 * p for n, k, s, p in axes])
    if size is not None:
        if len(size) not in (rank, rank + 2):
            raise ValueError(f"`output_size` must have {rank} or {rank + 2} lengths, got {size}")
        size = size[-rank:]
        if any(abs(want - n) >= s for want, n, s in zip(size, usual, stride, strict=True)):
            raise ValueError(f"`output_size` {size} is not within a stride {stride} of {usual}")
    return sliding.per_dimension("output_size", size or usual, rank, 0)


def shape_after(shape: Shape, tables: Sequence[Any]) -> Shape:
    return sliding.resized(shape, tuple(map(len, tables)))


def maxima(xp: Any, input: Any, tables: Sequence[Any]) -> tuple[Any, Any]:
    """The first maximum, or the last NaN, of each window, and its flat position."""
    work = math.prod(shape_after(input.shape, tables)) * math.prod([t.shape[1] for t in tables])
    if fast.worthwhile(work, input):
        return pooling_loops.maxima(input, tables, work)
    values, positions, step = input, None, 1
    for axis, table in zip(range(-1, -len(tables) - 1, -1), tables[::-1], strict=True):
        taps = xp.take(values, xp.asarray(table), axis)
        best = taps.argmax(axis)
        if taps.dtype.kind == "f" and (missing := xp.isnan(taps)).any():
            last = table.shape[1] - 1 - xp.flip(missing, axis).argmax(axis)
            best = xp.where(missing.any(axis), last, best)
        outputs = xp.arange(len(table)).reshape(len(table), *(1,) * (-1 - axis))
        chosen = xp.asarray(table)[outputs, best]
        if positions is None:
            positions = chosen
        else:
            positions = xp.take_along_axis(positions, chosen, axis) + chosen * step
        values = xp.take_along_axis(values, chosen, axis)
        step *= input.shape[axis]
    return values, positions
