"""Compiled batch normalisation for channels with few values a sample, as in an (N, C) input.

There a vector runs across the channels of a sample, and the threads share out the samples.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from opgrad_runtime.arrays import fast


def _rows(array: Any, like: Any) -> Any:
    return np.ascontiguousarray(array, like.dtype).reshape(len(like), -1)


def _by_column(values: Any, input: Any) -> Any:
    channels = input.shape[1]
    return np.full(channels, values, input.dtype).repeat(input[0].size // channels)


def _means(input: Any, centre: Any, grad: Any) -> Any:
    """Each channel's mean gap from `centre`, squared gap, gradient, and gradient times gap."""
    args = (
        _rows(input, input),
        _by_column(centre, input),
        None if grad is None else _rows(grad, input),
    )
    sums = fast.summed(_sums, len(input), (4, input[0].size), *args, work=input.size)
    return sums.reshape(4, input.shape[1], -1).sum(2) * (input.shape[1] / input.size)


@fast.loop
def _sums(start: int, stop: int, sums: Any, rows: Any, centres: Any, grad: Any) -> None:
    for i in range(start, stop):
        for j in range(len(centres)):
            gap = np.float64(rows[i, j]) - centres[j]
            sums[0, j] += gap
            sums[1, j] += gap * gap
            if grad is not None:
                sums[2, j] += grad[i, j]
                sums[3, j] += grad[i, j] * gap


def _combined(input: Any, grad: Any, *by_channel: Any) -> Any:
    """(input - centre) * scale + shift, for these by channel; with `grad`, (that + grad) * gain."""
    out, columns = (
        fast.empty(input.shape, input.dtype),
        [_by_column(v, input) for v in by_channel],
    )
    arrays = [None if each is None else _rows(each, input) for each in (input, grad, out)]
    fast.split(_combine, len(input), *arrays, *columns, work=input.size)
    return out


@fast.loop
def _combine(
    start: int, stop: int, rows: Any, grad: Any, out: Any, centre: Any, scale: Any, shift: Any,
    gain: Any,
) -> None:  # fmt: skip
    for i in range(start, stop):
        for j in range(len(centre)):
            value = (rows[i, j] - centre[j]) * scale[j] + shift[j]
            out[i, j] = value if grad is None else (value + grad[i, j]) * gain[j]


def _statistics(input: Any, grad: Any) -> tuple[Any, ...]:
    """The rounded mean and what that lacks, the variance, and the gradient's mean and covariance.

    One pass will do: its sums are in float64, of the gaps from a value of the channel itself.
    """
    first = input[0].reshape(input.shape[1], -1)[:, 0]
    offset, squares, level, products = _means(input, first, grad)
    rough = (first + offset).astype(input.dtype)
    rest = first.astype("float64") - rough + offset
    return rough, rest, np.maximum(squares - offset**2, 0), level, products - offset * level


def batch_norm(input: Any, weight: Any, bias: Any, eps: float) -> tuple[Any, Any, Any]:
    rough, rest, variance, _, _ = _statistics(input, None)
    scale = (1 if weight is None else weight) / np.sqrt(variance + eps)
    shift = (0 if bias is None else bias) - rest * scale
    return _combined(input, None, rough, scale, shift, 0), rough + rest, variance


def batch_norm_backward(grad: Any, input: Any, weight: Any, eps: float) -> tuple[Any, Any, Any]:
    rough, rest, variance, level, covariance = _statistics(input, grad)
    factor, count = (variance + eps) ** -0.5, input.size // input.shape[1]
    gain, slope = factor if weight is None else factor * weight, covariance * factor**2
    out = _combined(input, grad, rough, -slope, rest * slope - level, gain)
    return out, (covariance * factor * count).astype(out.dtype), (level * count).astype(out.dtype)


def channel_affine(input: Any, centre: Any, scale: Any, shift: Any) -> Any:
    return _combined(input, None, centre, scale, 0 if shift is None else shift, 0)


def channel_affine_backward(grad: Any, input: Any, centre: Any, scale: Any) -> tuple[Any, Any, Any]:
    _, _, changes, products = _means(input, centre, grad) * (input.size // input.shape[1])
    out = _combined(grad.astype(input.dtype, copy=False), None, 0, scale, 0, 0)
    return out, products.astype(out.dtype), changes.astype(out.dtype)
