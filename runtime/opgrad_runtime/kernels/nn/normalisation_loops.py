"""Compiled loops for layer, group and batch normalisation.

A row or a channel comes from memory once, and its further passes hit the cache. The first finds a
rough mean, and the second sums the gaps from it, so a large mean costs no digits.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from opgrad_runtime.arrays import fast

_RUN = 64  # rows whose sums may stay in float32
_STRETCH = 1024  # elements of a row whose sums may stay in float32, spread over the vector lanes


def _vector(values: Any, default: float, length: int, dtype: Any) -> Any:
    return (
        np.full(length, default, dtype) if values is None else np.ascontiguousarray(values, dtype)
    )


def _stretch(start: int, length: int) -> Any:
    return range(start, min(start + _STRETCH, length))


def _total(row: Any) -> Any:
    total = 0.0
    for start in range(0, len(row), _STRETCH):
        part = row.dtype.type(0)
        for j in _stretch(start, len(row)):
            part += row[j]
        total += part
    return total


def _wide_squares(row: Any, rough: Any) -> float:
    """The sum of squares in float64, for a row whose squares overflow float32."""
    squares = 0.0
    for value in row:
        squares += np.float64(value - rough) ** 2
    return squares


def _gap_sums(row: Any, rough: Any) -> Any:
    sums = 0.0, 0.0
    for start in range(0, len(row), _STRETCH):
        gaps = squares = row.dtype.type(0)
        for j in _stretch(start, len(row)):
            gap = row[j] - rough
            gaps, squares = gaps + gap, squares + gap * gap
        sums = sums[0] + gaps, sums[1] + squares
    return sums[0], _wide_squares(row, rough) if sums[1] == np.inf else sums[1]


def _gradient_sums(row: Any, rough: Any, grad: Any, weight: Any) -> Any:
    """As `_gap_sums`, followed by the sums of the weighted gradient and of that times the gaps."""
    sums = 0.0, 0.0, 0.0, 0.0
    for start in range(0, len(row), _STRETCH):
        gaps = squares = changes = products = row.dtype.type(0)
        for j in _stretch(start, len(row)):
            gap, change = row[j] - rough, grad[j] if weight is None else grad[j] * weight[j]
            gaps, squares = gaps + gap, squares + gap * gap
            changes, products = changes + change, products + change * gap
        sums = sums[0] + gaps, sums[1] + squares, sums[2] + changes, sums[3] + products
    return sums[0], _wide_squares(row, rough) if sums[1] == np.inf else sums[1], sums[2], sums[3]


def _moments(gaps: Any, squares: Any, count: int) -> tuple[float, float]:
    """The correction to the rough mean, and the variance."""
    rest = gaps / count
    variance = squares / count - rest * rest
    return rest, 0.0 if variance < 0 else variance


def layer_norm(input: Any, weight: Any, bias: Any, eps: float, centre: bool) -> Any:
    length, out = input.shape[-1], fast.empty(input.shape, input.dtype)
    rows = np.ascontiguousarray(input).reshape(-1, length)
    affine = _vector(weight, 1, length, out.dtype), _vector(bias, 0, length, out.dtype)
    args = rows, *affine, eps, centre, out.reshape(rows.shape)
    fast.split(_layer_norm, len(rows), *args, work=out.size)
    return out


@fast.loop(reassociate=True)
def _layer_norm(
    start: int, stop: int, rows: Any, weight: Any, bias: Any, eps: float, centre: bool, out: Any
) -> None:
    real, length = rows.dtype.type, rows.shape[1]
    for i in range(start, stop):
        row = rows[i]
        rough = real(_total(row) / length if centre else 0)
        gaps, squares = _gap_sums(row, rough)
        rest, variance = _moments(gaps if centre else 0.0, squares, length)
        shift, factor = real(rest), real(1 / np.sqrt(variance + eps))
        for j in range(length):
            out[i, j] = (row[j] - rough - shift) * factor * weight[j] + bias[j]


def layer_norm_backward(
    grad: Any, input: Any, weight: Any, eps: float, centre: bool
) -> tuple[Any, Any, Any]:
    length, out = input.shape[-1], fast.empty(input.shape, input.dtype)
    views = [
        np.ascontiguousarray(each, out.dtype).reshape(-1, length) for each in (grad, input, out)
    ]
    args = *views, _vector(weight, 1, length, out.dtype), eps, centre
    sums = fast.summed(_layer_norm_backward, len(views[0]), (2, length), *args, work=out.size)
    return out, sums[0].astype(out.dtype), sums[1].astype(out.dtype)


@fast.loop(reassociate=True)
def _layer_norm_backward(
    start: int, stop: int, sums: Any, grad: Any, rows: Any, out: Any, weight: Any, eps: float,
    centre: bool,
) -> None:  # fmt: skip
    """`sums` gets these rows' part of the weight's and the bias's gradients."""
    real, length = rows.dtype.type, rows.shape[1]
    recent = np.zeros((2, length), rows.dtype)
    for i in range(start, stop):
        row, change = rows[i], grad[i]
        rough = real(_total(row) / length if centre else 0)
        gaps, squares, changes, products = _gradient_sums(row, rough, change, weight)
        rest, variance = _moments(gaps if centre else 0.0, squares, length)
        shift, factor = real(rest), real(1 / np.sqrt(variance + eps))
        level = real(changes / length if centre else 0)
        slope = real((products - rest * changes) * factor / length)
        for j in range(length):
            unit, own = (row[j] - rough - shift) * factor, change[j]
            out[i, j] = (own * weight[j] - level - unit * slope) * factor
            recent[0, j] += own * unit
            recent[1, j] += own
        if (stop - 1 - i) % _RUN == 0:
            for j in range(length):
                sums[0, j] += recent[0, j]
                sums[1, j] += recent[1, j]
            recent.fill(0)


def _planes(array: Any, dtype: Any) -> Any:
    return np.ascontiguousarray(array, dtype).reshape(*array.shape[:2], -1)


def _in_groups(array: Any, groups: int, dtype: Any) -> Any:
    """As (samples times groups, channels in a group, plane)."""
    return np.ascontiguousarray(array, dtype).reshape(
        len(array) * groups, array.shape[1] // groups, -1
    )


def group_norm(input: Any, weight: Any, bias: Any, groups: int, eps: float) -> Any:
    out, channels = fast.empty(input.shape, input.dtype), input.shape[1]
    views = _in_groups(input, groups, out.dtype), _in_groups(out, groups, out.dtype)
    affine = _vector(weight, 1, channels, out.dtype), _vector(bias, 0, channels, out.dtype)
    fast.split(_group_norm, len(views[0]), *views, *affine, eps, work=out.size)
    return out


@fast.loop(reassociate=True)
def _group_norm(
    start: int, stop: int, input: Any, out: Any, weight: Any, bias: Any, eps: float
) -> None:
    real, (_, channels, plane) = input.dtype.type, input.shape
    for i in range(start, stop):
        row, first = input[i].reshape(channels * plane), i * channels % len(weight)
        rough = real(_total(row) / len(row))
        gaps, squares = _gap_sums(row, rough)
        rest, variance = _moments(gaps, squares, len(row))
        shift, factor = real(rest), real(1 / np.sqrt(variance + eps))
        for c in range(channels):
            scale, level = weight[first + c], bias[first + c]
            for j in range(plane):
                out[i, c, j] = (input[i, c, j] - rough - shift) * factor * scale + level


def group_norm_backward(
    grad: Any, input: Any, weight: Any, groups: int, eps: float
) -> tuple[Any, Any, Any]:
    out, channels = fast.empty(input.shape, input.dtype), input.shape[1]
    views = [_in_groups(each, groups, out.dtype) for each in (grad, input, out)]
    totals = np.empty((2, *views[0].shape[:2]))
    args = *views, totals, _vector(weight, 1, channels, out.dtype), eps
    fast.split(_group_norm_backward, len(views[0]), *args, work=out.size)
    by_weight, by_bias = np.add.reduce(totals.reshape(2, -1, channels), 1)
    return out, by_weight.astype(out.dtype), by_bias.astype(out.dtype)


@fast.loop(reassociate=True)
def _group_norm_backward(
    start: int, stop: int, grad: Any, input: Any, out: Any, totals: Any, weight: Any, eps: float
) -> None:
    """`totals` gets each plane's part of the weight's and the bias's gradients."""
    real, (_, channels, plane) = input.dtype.type, input.shape
    for i in range(start, stop):
        first, count = i * channels % len(weight), channels * plane
        rough = real(_total(input[i].reshape(count)) / count)
        gaps = squares = changes = products = 0.0
        for c in range(channels):
            sums = _gradient_sums(input[i, c], rough, grad[i, c], None)
            gaps, squares = gaps + sums[0], squares + sums[1]
            changes += sums[2] * weight[first + c]
            products += sums[3] * weight[first + c]
            totals[0, i, c], totals[1, i, c] = sums[3], sums[2]
        rest, variance = _moments(gaps, squares, count)
        wide = 1 / np.sqrt(variance + eps)
        shift, factor, level = real(rest), real(wide), real(changes / count)
        slope = real((products - rest * changes) * wide / count)
        for c in range(channels):
            totals[0, i, c] = (totals[0, i, c] - rest * totals[1, i, c]) * wide
            scale = weight[first + c]
            for j in range(plane):
                unit = (input[i, c, j] - rough - shift) * factor
                out[i, c, j] = (grad[i, c, j] * scale - level - unit * slope) * factor


def _by_channel(loop: Any, arrays: tuple[Any, ...], vectors: tuple[Any, ...], *options: Any) -> Any:
    """Run a loop that fills a result, and two numbers for each channel."""
    out = fast.empty(arrays[-1].shape, arrays[-1].dtype)
    channels, pairs = out.shape[1], np.empty((2, out.shape[1]))
    vectors = tuple([_vector(values, default, channels, out.dtype) for values, default in vectors])
    planes = [_planes(each, out.dtype) for each in (*arrays, out)]
    fast.split(loop, channels, *planes, pairs, *vectors, *options, work=out.size)
    return out, pairs


def batch_norm(input: Any, weight: Any, bias: Any, eps: float) -> tuple[Any, Any, Any]:
    out, pairs = _by_channel(_batch_norm, (input,), ((weight, 1), (bias, 0)), eps)
    return out, pairs[0].copy(), pairs[1].copy()


def batch_norm_backward(grad: Any, input: Any, weight: Any, eps: float) -> tuple[Any, Any, Any]:
    out, pairs = _by_channel(_batch_norm_backward, (grad, input), ((weight, 1),), eps)
    return out, pairs[0].astype(out.dtype), pairs[1].astype(out.dtype)


def channel_affine(input: Any, centre: Any, scale: Any, shift: Any) -> Any:
    out = fast.empty(input.shape, input.dtype)
    vectors = [_vector(each, 0, out.shape[1], out.dtype) for each in (centre, scale, shift)]
    planes = [_planes(each, out.dtype) for each in (input, out)]
    flat = [each.reshape(-1, each.shape[2]) for each in planes]
    fast.split(_channel_affine, len(flat[0]), *flat, *vectors, work=out.size)
    return out


def channel_affine_backward(grad: Any, input: Any, centre: Any, scale: Any) -> tuple[Any, Any, Any]:
    out, pairs = _by_channel(_channel_affine_backward, (grad, input), ((centre, 0), (scale, 1)))
    return out, pairs[0].astype(out.dtype), pairs[1].astype(out.dtype)


def _rough_mean(input: Any, c: int) -> Any:
    total = 0.0
    for n in range(len(input)):
        total += _total(input[n, c])
    return input.dtype.type(total / (len(input) * input.shape[2]))


@fast.loop(reassociate=True)
def _batch_norm(
    start: int, stop: int, input: Any, out: Any, moments: Any, weight: Any, bias: Any, eps: float
) -> None:
    real, count = input.dtype.type, len(input) * input.shape[2]
    for c in range(start, stop):
        rough, gaps, squares = _rough_mean(input, c), 0.0, 0.0
        for n in range(len(input)):
            sums = _gap_sums(input[n, c], rough)
            gaps, squares = gaps + sums[0], squares + sums[1]
        rest, variance = _moments(gaps, squares, count)
        moments[0, c], moments[1, c] = rough + rest, variance
        scale = real(weight[c] / np.sqrt(variance + eps))
        shift = real(bias[c] - rest * scale)
        for n in range(len(input)):
            for j in range(input.shape[2]):
                out[n, c, j] = (input[n, c, j] - rough) * scale + shift


@fast.loop(reassociate=True)
def _batch_norm_backward(
    start: int, stop: int, grad: Any, input: Any, out: Any, totals: Any, weight: Any, eps: float
) -> None:
    real, count = input.dtype.type, len(input) * input.shape[2]
    for c in range(start, stop):
        rough, gaps, squares, changes, products = _rough_mean(input, c), 0.0, 0.0, 0.0, 0.0
        for n in range(len(input)):
            sums = _gradient_sums(input[n, c], rough, grad[n, c], None)
            gaps, squares = gaps + sums[0], squares + sums[1]
            changes, products = changes + sums[2], products + sums[3]
        rest, variance = _moments(gaps, squares, count)
        factor = 1 / np.sqrt(variance + eps)
        totals[0, c], totals[1, c] = (products - rest * changes) * factor, changes
        scale, slope = real(weight[c] * factor), real(totals[0, c] * factor / count)
        level = real(changes / count - rest * slope)
        for n in range(len(input)):
            for j in range(input.shape[2]):
                out[n, c, j] = (grad[n, c, j] - level - (input[n, c, j] - rough) * slope) * scale


@fast.loop
def _channel_affine(
    start: int, stop: int, planes: Any, out: Any, centres: Any, scales: Any, shifts: Any
) -> None:
    for i in range(start, stop):
        c = i % len(centres)
        centre, scale, shift = centres[c], scales[c], shifts[c]
        for j in range(planes.shape[1]):
            out[i, j] = (planes[i, j] - centre) * scale + shift


@fast.loop(reassociate=True)
def _channel_affine_backward(
    start: int, stop: int, grad: Any, input: Any, out: Any, totals: Any, centres: Any, scales: Any
) -> None:
    totals[:, start:stop] = 0
    for n in range(len(input)):
        for c in range(start, stop):
            centre, scale = centres[c], scales[c]
            for first in range(0, input.shape[2], _STRETCH):
                changes = products = input.dtype.type(0)
                for j in _stretch(first, input.shape[2]):
                    change = grad[n, c, j]
                    changes += change
                    products += change * (input[n, c, j] - centre)
                    out[n, c, j] = change * scale
                totals[0, c] += products
                totals[1, c] += changes
