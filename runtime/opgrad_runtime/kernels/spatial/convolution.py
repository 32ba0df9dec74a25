"""Convolution in any number of dimensions, and its two transposes, as patches times weights."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from opgrad_runtime.arrays import fast
from opgrad_runtime.base.backends import Shape
from opgrad_runtime.kernels.reductions.reductions import widened
from opgrad_runtime.kernels.spatial import sliding
from opgrad_runtime.kernels.spatial.sliding import Window

# Patches are built for a few samples at a time, to stay in the cache or to bound a GPU's memory.
_CACHED_ELEMENTS, _DEVICE_ELEMENTS = 1 << 18, 1 << 26
_PRODUCTS_PER_ELEMENT = 64  # as many multiplications take as long as a pointwise operator does
_MOST_PHASES = 16  # the compiled transpose reads its input once for each phase of the stride


def _check_layer(
    rank: int, shape: Shape, weight: Shape, bias: Shape | None, groups: int, transposed: bool
) -> Shape:
    source = sliding.spatial(shape, rank)
    if len(weight) != rank + 2:
        raise RuntimeError(f"the weight must have {rank + 2} dimensions, got shape {weight}")
    if groups < 1 or weight[0] < groups or weight[0] % groups:
        raise RuntimeError(f"a weight of shape {weight} cannot be split into {groups} groups")
    takes, gives = (weight[1] * groups, weight[0])[:: -1 if transposed else 1]
    if shape[-rank - 1] != takes:
        raise RuntimeError(
            f"a weight of shape {weight} with groups={groups} takes {takes} channels, "
            f"but the input of shape {shape} has {shape[-rank - 1]}"
        )
    if bias not in (None, (gives,)):
        raise RuntimeError(f"the bias must have shape ({gives},), got {bias}")
    if 0 in source and 0 not in shape[:-rank]:
        raise RuntimeError(f"only the batch and the channels may be empty, got shape {shape}")
    return source


@functools.lru_cache(1024)
def window(
    rank: int,
    shape: Shape,
    weight: Shape,
    bias: Shape | None,
    stride: Shape,
    padding: Shape | str,
    dilation: Shape,
    groups: int,
) -> Window:
    weight = tuple(weight)
    source = _check_layer(rank, tuple(shape), weight, bias, groups, False)
    return sliding.slide(source, weight[2:], stride, padding, dilation)


@functools.lru_cache(1024)
def transposed_window(
    rank: int,
    shape: Shape,
    weight: Shape,
    bias: Shape | None,
    stride: Shape,
    padding: Shape,
    output_padding: Shape,
    dilation: Shape,
    groups: int,
) -> Window:
    """The window of the convolution whose result has the input's size."""
    weight = tuple(weight)
    target = _check_layer(rank, tuple(shape), weight, bias, groups, True)
    kernel = sliding.per_dimension("kernel_size", weight[2:], rank, 1)
    stride = sliding.per_dimension("stride", stride, rank, 1)
    padding = sliding.per_dimension("padding", padding, rank, 0)
    dilation = sliding.per_dimension("dilation", dilation, rank, 1)
    extra = sliding.per_dimension("output_padding", output_padding, rank, 0)
    if any(e >= max(s, d) for e, s, d in zip(extra, stride, dilation, strict=True)):
        raise RuntimeError(
            f"`output_padding` {extra} must be below the stride {stride} or the dilation {dilation}"
        )
    axes = zip(target, kernel, stride, padding, dilation, extra, strict=True)
    source = tuple((n - 1) * s - 2 * p + d * (k - 1) + e + 1 for n, k, s, p, d, e in axes)
    if min(source) < 1:
        raise RuntimeError(f"a padding of {padding} leaves a result of size {source}")
    return Window(source, kernel, target, stride, padding, dilation)


def _work(samples: int, channels: Shape, window: Window) -> int:
    """The size of a job in elements, for so many output channels and inputs to each."""
    outputs, inputs = channels
    taps = inputs * math.prod(window.kernel)
    return samples * outputs * math.prod(window.target) * -(-taps // _PRODUCTS_PER_ELEMENT)


def _loops() -> Any:
    from opgrad_runtime.kernels.spatial import convolution_loops

    return convolution_loops


def _batches(xp: Any, samples: int, channels: int, columns: int, window: Window) -> Iterator[slice]:
    each = channels * math.prod(window.kernel) * max(columns, math.prod(window.target))
    step = max(1, (_CACHED_ELEMENTS if xp is np else _DEVICE_ELEMENTS) // max(1, each))
    return (slice(start, start + step) for start in range(0, samples, step))


def _grouped(array: Any, groups: int, window: Window) -> Any:
    """(samples, groups, everything else, positions)."""
    positions = math.prod(window.target)
    return array.reshape(len(array), groups, array[0].size // (groups * positions), positions)


def _matrices(weight: Any, groups: int) -> Any:
    return widened(weight).reshape(groups, len(weight) // groups, math.prod(weight.shape[1:]))


def _add_bias(result: Any, bias: Any) -> Any:
    if bias is not None:
        result += bias.reshape(len(bias), *(1,) * (result.ndim - 2))
    return result


def convolve(xp: Any, input: Any, weight: Any, bias: Any, window: Window, groups: int) -> Any:
    work = _work(len(input), weight.shape[:2], window)
    if fast.worthwhile(work, input, weight, bias):
        return _loops().convolve(input, weight, bias, window, groups, work)
    matrices = _matrices(weight, groups)
    result = xp.empty((len(input), len(weight), *window.target), matrices.dtype)
    for batch in _batches(xp, len(input), input.shape[1], 0, window) if result.size else ():
        columns = _grouped(sliding.patches(xp, widened(input[batch]), window), groups, window)
        xp.matmul(matrices, columns, out=_grouped(result[batch], groups, window))
    return _add_bias(result, bias).astype(input.dtype, copy=False)


def transpose(xp: Any, input: Any, weight: Any, bias: Any, window: Window, groups: int) -> Any:
    work = _work(len(input), weight.shape[:2], window)
    suits = math.prod(window.stride) <= _MOST_PHASES
    # The loops multiply by zeros outside the output, which would spread an infinity as NaN.
    if suits and fast.worthwhile(work, input, weight, bias) and xp.isfinite(weight).all():
        return _loops().transpose(input, weight, bias, window, groups, work)
    matrices = _matrices(weight, groups).swapaxes(1, 2)
    channels = weight.shape[1] * groups
    result = xp.empty((len(input), channels, *window.source), matrices.dtype)
    for batch in _batches(xp, len(input), channels, 0, window) if result.size else ():
        columns = matrices @ _grouped(widened(input[batch]), groups, window)
        pieces = columns.reshape(len(columns), channels, *window.kernel, *window.target)
        result[batch] = sliding.overlap_add(xp, pieces, window)
    return _add_bias(result, bias).astype(input.dtype, copy=False)


def correlate(xp: Any, input: Any, output: Any, window: Window, groups: int) -> Any:
    """The gradient of the weight, where `output` is that of the result."""
    shape = (output.shape[1], input.shape[1] // groups, *window.kernel)
    work = _work(len(input), shape[:2], window)
    if fast.worthwhile(work, input, output):
        total = _loops().correlate(input, output, window, groups, work)
        if xp.isfinite(total).all():  # as above, a NaN may have come from a zero outside
            return total
    total = widened(xp.zeros(shape, input.dtype))
    batches = _batches(xp, len(input), input.shape[1], shape[0] // groups, window)
    for batch in batches if output.size else ():
        columns = _grouped(sliding.patches(xp, widened(input[batch]), window), groups, window)
        products = _grouped(widened(output[batch]), groups, window) @ columns.swapaxes(2, 3)
        total += products.sum(0).reshape(shape)
    return total.astype(input.dtype, copy=False)
