"""Compiled loops for softmax, log-softmax, attention weights and cross entropy.

Each row comes from memory once, and its further passes hit the cache. Along a dimension that is
not the last, a vector runs across neighbouring columns instead.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from opgrad_loops import lanes
from opgrad_loops.backends.llvm import elementary
from opgrad_runtime.arrays import fast, tiles

_TILE = 256  # columns at a time


def _along(on_rows: Any, on_columns: Any, dim: int, arrays: tuple[Any, ...], *options: Any) -> Any:
    """Run the loop that suits `dim` on arrays of one shape, and a result of that shape."""
    shape, out = arrays[-1].shape, fast.empty(arrays[-1].shape, arrays[-1].dtype)
    outer, length, inner = math.prod(shape[:dim]), shape[dim], math.prod(shape[dim:][1:])
    folded = (outer, length) if inner == 1 else (outer, length, inner)
    views = [np.ascontiguousarray(each, out.dtype).reshape(folded) for each in (*arrays, out)]
    loop = on_rows if inner == 1 else on_columns
    fast.split(loop, outer * -(-inner // _TILE), *views, *options, work=out.size)
    return out


def softmax(input: Any, dim: int, log: bool) -> Any:
    return _along(_rows, _columns, dim, (input,), log)


def softmax_backward(grad: Any, output: Any, dim: int, scale: float, log: bool) -> Any:
    return _along(
        _rows_backward, _columns_backward, dim, (grad, output), output.dtype.type(scale), log
    )


def attention_weights(scores: Any, bias: Any, scale: float) -> Any:
    out, length = fast.empty(scores.shape, scores.dtype), scores.shape[-1]
    if bias is None:
        bias = np.broadcast_to(scores.dtype.type(0), scores.shape)
    # A broadcast bias stays small: each row of scores is told which of its rows to add.
    own = bias[tuple([slice(None if stride else 1) for stride in bias.strides[:-1]])]
    order = np.arange(own.size // length).reshape(own.shape[:-1])
    choice = np.broadcast_to(order, scores.shape[:-1]).flatten()
    views = [np.ascontiguousarray(each).reshape(-1, length) for each in (scores, own, out)]
    fast.split(_attention, len(choice), *views, choice, scores.dtype.type(scale), work=out.size)
    return out


def cross_entropy(input: Any, target: Any) -> Any:
    """The loss of each row, for targets that have been checked."""
    out, args = np.empty(len(input), input.dtype), map(np.ascontiguousarray, (input, target))
    fast.split(_cross_entropy, len(input), *args, out, work=input.size)
    return out


def cross_entropy_backward(factors: Any, input: Any, target: Any) -> Any:
    out, args = fast.empty(input.shape, input.dtype), map(np.ascontiguousarray, (input, target))
    factors = np.full(len(input), factors, input.dtype)
    fast.split(_cross_entropy_backward, len(input), factors, *args, out, work=input.size)
    return out


def _peak(rows: Any, i: int) -> Any:
    """A row's largest element. It may pass over a NaN, which the sum of the row then meets."""
    row, width = rows[i], lanes.count(rows)
    if len(row) < width:
        return max(row)
    peaks = lanes.load(row, len(row) - width)
    for j in range(len(row) // width):
        peaks = max(peaks, lanes.load(row, j * width))
    return tiles.folded(peaks, max)


@fast.loop(reassociate=True)
def _rows(start: int, stop: int, rows: Any, out: Any, log: bool) -> None:
    for i in range(start, stop):
        peak, total = _peak(rows, i), rows.dtype.type(0)
        for j in range(rows.shape[1]):
            out[i, j] = term = elementary.exp(rows[i, j] - peak)
            total += term
        if log:
            rest = elementary.log(total)
            for j in range(rows.shape[1]):
                out[i, j] = rows[i, j] - peak - rest
        else:
            share = rows.dtype.type(1) / total
            for j in range(rows.shape[1]):
                out[i, j] *= share


@fast.loop(reassociate=True)
def _rows_backward(
    start: int, stop: int, grad: Any, output: Any, out: Any, scale: Any, log: bool
) -> None:
    for i in range(start, stop):
        total = grad.dtype.type(0)
        if log:
            for j in range(grad.shape[1]):
                total += grad[i, j]
            for j in range(grad.shape[1]):
                out[i, j] = grad[i, j] - elementary.exp(output[i, j]) * total
        else:
            for j in range(grad.shape[1]):
                total += grad[i, j] * output[i, j]
            for j in range(grad.shape[1]):
                out[i, j] = (grad[i, j] - total) * output[i, j] * scale


def _tile(task: int, columns: int) -> tuple[int, slice]:
    b, tile = divmod(task, (columns + _TILE - 1) // _TILE)
    return b, slice(tile * _TILE, (tile + 1) * _TILE)


@fast.loop
def _columns(start: int, stop: int, input: Any, out: Any, log: bool) -> None:
    peaks, ends = np.empty(_TILE, input.dtype), np.empty(_TILE, input.dtype)
    totals = np.empty(_TILE)  # in float64, as each is added one term after another
    for task in range(start, stop):
        b, span = _tile(task, input.shape[2])
        peaks.fill(-np.inf)
        totals.fill(0)
        for i in range(input.shape[1]):
            row = input[b, i, span]
            for j in range(len(row)):
                peaks[j] = row[j] if row[j] > peaks[j] else peaks[j]
        for i in range(input.shape[1]):
            row, result = input[b, i, span], out[b, i, span]
            for j in range(len(row)):
                result[j] = term = elementary.exp(row[j] - peaks[j])
                totals[j] += term
        for j in range(len(input[b, 0, span])):
            ends[j] = elementary.log(totals[j]) if log else 1 / totals[j]
        for i in range(input.shape[1]):
            row, result = input[b, i, span], out[b, i, span]
            for j in range(len(row)):
                result[j] = row[j] - peaks[j] - ends[j] if log else result[j] * ends[j]


@fast.loop
def _columns_backward(
    start: int, stop: int, grad: Any, output: Any, out: Any, scale: Any, log: bool
) -> None:
    totals = np.empty(_TILE)
    for task in range(start, stop):
        b, span = _tile(task, grad.shape[2])
        totals.fill(0)
        for i in range(grad.shape[1]):
            change, row = grad[b, i, span], output[b, i, span]
            for j in range(len(row)):
                totals[j] += change[j] if log else change[j] * row[j]
        for i in range(grad.shape[1]):
            change, row, result = grad[b, i, span], output[b, i, span], out[b, i, span]
            if log:
                for j in range(len(row)):
                    result[j] = change[j] - elementary.exp(row[j]) * grad.dtype.type(totals[j])
            else:
                for j in range(len(row)):
                    result[j] = (change[j] - grad.dtype.type(totals[j])) * row[j] * scale


@fast.loop(reassociate=True)
def _attention(
    start: int, stop: int, scores: Any, bias: Any, out: Any, choice: Any, scale: Any
) -> None:
    zero, one = scores.dtype.type(0), scores.dtype.type(1)
    for i in range(start, stop):
        chosen, total = choice[i], zero
        for j in range(out.shape[1]):
            out[i, j] = scores[i, j] * scale + bias[chosen, j]
        peak = _peak(out, i)
        peak = zero if peak == -np.inf else peak
        for j in range(out.shape[1]):
            out[i, j] = term = elementary.exp(out[i, j] - peak)
            total += term
        share = zero if total == 0 else one / total
        for j in range(out.shape[1]):
            out[i, j] *= share


@fast.loop(reassociate=True)
def _cross_entropy(start: int, stop: int, rows: Any, target: Any, out: Any) -> None:
    for i in range(start, stop):
        peak, total = _peak(rows, i), rows.dtype.type(0)
        for j in range(rows.shape[1]):
            total += elementary.exp(rows[i, j] - peak)
        out[i] = peak - rows[i, target[i]] + elementary.log(total)


@fast.loop(reassociate=True)
def _cross_entropy_backward(
    start: int, stop: int, factors: Any, rows: Any, target: Any, out: Any
) -> None:
    for i in range(start, stop):
        peak, total = _peak(rows, i), rows.dtype.type(0)
        for j in range(rows.shape[1]):
            out[i, j] = term = elementary.exp(rows[i, j] - peak)
            total += term
        share = factors[i] / total
        chosen = (out[i, target[i]] - total) * share
        for j in range(rows.shape[1]):
            out[i, j] *= share
        out[i, target[i]] = chosen
