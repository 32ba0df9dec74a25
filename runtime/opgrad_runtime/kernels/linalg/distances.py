"""Distances between all pairs of points, which never hold all their differences at once."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from opgrad_runtime.arrays import fast
from opgrad_runtime.kernels.reductions.reductions import widened

# How many differences to hold at a time: what fits a CPU's cache, or keeps a GPU busy.
_HOST_BLOCK, _DEVICE_BLOCK = 1 << 16, 1 << 24
# Pairs this close, against their distance from the centre, are left out of matrix products.
_NEAR = 1e-3
_LONGEST_POINT = 1 << 14  # coordinates that the compiled loops may add one after another


def stacked(xp: Any, leading: tuple[int, ...], *arrays: Any) -> list[Any]:
    """The arrays with their leading dimensions broadcast and merged into one."""
    merged = []
    for array in map(widened, arrays):
        core = array.shape[-2:]
        if array.shape[:-2] != leading:
            array = xp.broadcast_to(array, leading + core)
        merged.append(xp.ascontiguousarray(array).reshape(math.prod(leading), *core))
    return merged


def _blocks(xp: Any, x1: Any, x2: Any) -> Iterator[tuple[slice, slice, slice]]:
    """Slices of the batch, of the first points and of the second, which cover all pairs."""
    (batch, firsts, length), seconds = x1.shape, x2.shape[1]
    if not x1.size or not x2.size:
        return
    pairs = max(1, (_HOST_BLOCK if xp is np else _DEVICE_BLOCK) // length)
    rows = max(1, pairs // seconds)
    matrices = max(1, rows // firsts)
    for b in range(0, batch, matrices):
        for i in range(0, firsts, rows):
            for j in range(0, seconds, pairs):
                yield slice(b, b + matrices), slice(i, i + rows), slice(j, j + pairs)


def _squares_fit(xp: Any, points: Any) -> bool:
    """Whether squared differences between points of these sizes neither overflow nor vanish."""
    if not points.size:
        return True
    limits, squares = np.finfo(points.dtype), xp.einsum("...m,...m->...", points, points)
    is_small = squares < limits.tiny / limits.eps**2
    return not ((squares > limits.max / 4).any() or (is_small.any() and points[is_small].any()))


def _norms(xp: Any, gaps: Any, p: float, rescale: bool = False) -> Any:
    if p == 2 and not rescale:
        return xp.sqrt(xp.einsum("...m,...m->...", gaps, gaps))
    xp.abs(gaps, gaps)
    if p in (0, 1):
        return xp.einsum("...m->...", gaps if p else xp.sign(gaps))
    largest = gaps.max(-1)
    if p == math.inf:
        return largest
    unit = xp.where((largest > 0) & (largest < math.inf), largest, 1)  # so powers stay in range
    gaps /= unit[..., None]
    gaps **= p
    return unit * gaps.sum(-1) ** (1 / p)


def _slopes(xp: Any, gaps: Any, distances: Any, p: float) -> Any:
    """Each distance's derivative by its differences, for p above 0."""
    if p == 1:
        return xp.sign(gaps)
    distances = xp.where(distances == 0, 1, distances)[..., None]
    if p == 2:
        return xp.divide(gaps, distances, gaps)
    sizes = xp.abs(gaps)
    if p == math.inf:
        largest = (sizes == sizes.max(-1, None, True)).astype(gaps.dtype)
        return xp.sign(gaps) * largest / largest.sum(-1, None, None, True)
    return xp.sign(gaps) * xp.where(gaps == 0, 1, sizes / distances) ** (p - 1)


def _products_pay(xp: Any, x1: Any, x2: Any, p: float) -> bool:
    """Whether to use matrix products.

    They are quicker but cancel digits, so they suit float32 points worked on in float64.
    """
    large = x1.size * x2.shape[1] >= _HOST_BLOCK and min(x1.shape[1], *x2.shape[1:]) >= 8
    suitable = large and p == 2 and x1.dtype == "float32"
    return bool(suitable and xp.isfinite(x1).all() and xp.isfinite(x2).all())


def _centred(x1: Any, x2: Any) -> tuple[Any, Any]:
    centre = x2.mean(1, "float64", None, True)
    return x1 - centre, x2 - centre


def _pairs(xp: Any, chosen: Any, length: int) -> Iterator[tuple[Any, ...]]:
    """The indices of the chosen pairs, a block at a time."""
    places, step = xp.flatnonzero(chosen), max(1, _HOST_BLOCK // length)
    for start in range(0, len(places), step):
        yield xp.unravel_index(places[start : start + step], chosen.shape)


def _by_products(xp: Any, x1: Any, x2: Any) -> Any:
    first, second = _centred(x1, x2)
    sizes = (first * first).sum(2)[:, :, None]
    squares = (-2 * first) @ second.swapaxes(1, 2)
    squares += sizes
    squares += (second * second).sum(2)[:, None]
    result = xp.sqrt(squares.astype(x1.dtype))
    for b, i, j in _pairs(xp, squares <= _NEAR**2 * sizes, x1.shape[2]):
        result[b, i, j] = _norms(xp, x1[b, i] - x2[b, j], 2)
    return result


def _gradients_by_products(xp: Any, grad: Any, x1: Any, x2: Any, distances: Any) -> tuple[Any, Any]:
    first, second = _centred(x1, x2)
    near = distances <= _NEAR * xp.linalg.norm(first, axis=2, keepdims=True)
    weights = xp.where(near, 0, grad / distances).astype("float64")
    by_x1 = first * weights.sum(2)[:, :, None] - weights @ second
    by_x2 = second * weights.sum(1)[:, :, None] - weights.swapaxes(1, 2) @ first
    for b, i, j in _pairs(xp, near, x1.shape[2]):
        pulls = grad[b, i, j, None] * _slopes(xp, x1[b, i] - x2[b, j], distances[b, i, j], 2)
        xp.add.at(by_x1, (b, i), pulls)
        xp.add.at(by_x2, (b, j), -pulls)
    return by_x1.astype(x1.dtype), by_x2.astype(x2.dtype)


def cdist(xp: Any, x1: Any, x2: Any, p: float) -> Any:
    leading = x1.shape[:-2]
    x1, x2 = stacked(xp, leading, x1, x2)
    rescale = p == 2 and not (_squares_fit(xp, x1) and _squares_fit(xp, x2))
    drifts = x1.dtype == "float32" and x1.shape[2] > _LONGEST_POINT
    if not (rescale or drifts) and fast.worthwhile(x1.size * x2.shape[1], x1, x2):
        from opgrad_runtime.kernels.linalg import distances_loops

        result = distances_loops.cdist(x1, x2, p)
    elif not rescale and _products_pay(xp, x1, x2, p):
        result = _by_products(xp, x1, x2)
    else:
        result = xp.zeros((*x1.shape[:2], x2.shape[1]), x1.dtype)
        for b, i, j in _blocks(xp, x1, x2):
            result[b, i, j] = _norms(xp, x1[b, i, None] - x2[b, None, j], p, rescale)
    return result.reshape(leading + result.shape[1:])


def cdist_backward(
    xp: Any, grad: Any, x1: Any, x2: Any, distances: Any, p: float
) -> tuple[Any, Any]:
    """The gradients of both sets of points, with the leading dimensions of `grad`."""
    leading = grad.shape[:-2]
    grad, x1, x2, distances = stacked(xp, leading, grad, x1, x2, distances)
    if p and fast.worthwhile(x1.size * x2.shape[1], grad, x1, x2):
        from opgrad_runtime.kernels.linalg import distances_loops

        first, second = distances_loops.cdist_backward(grad, x1, x2, distances, p)
    elif _products_pay(xp, x1, x2, p):
        first, second = _gradients_by_products(xp, grad, x1, x2, distances)
    else:
        first, second = _gradients(xp, grad, x1, x2, distances, p)
    return first.reshape(leading + x1.shape[1:]), second.reshape(leading + x2.shape[1:])


def _gradients(xp: Any, grad: Any, x1: Any, x2: Any, distances: Any, p: float) -> tuple[Any, Any]:
    first, second = xp.zeros(x1.shape, x1.dtype), xp.zeros(x2.shape, x2.dtype)
    for b, i, j in _blocks(xp, x1, x2) if p else ():
        slopes = _slopes(xp, x1[b, i, None] - x2[b, None, j], distances[b, i, j], p)
        first[b, i] += (grad[b, i, None, j] @ slopes)[:, :, 0]
        second[b, j] -= (grad[b, i, j].swapaxes(1, 2)[:, :, None] @ slopes.swapaxes(1, 2))[:, :, 0]
    return first, second


def cdist_tangent(xp: Any, x1: Any, x2: Any, t1: Any, t2: Any, distances: Any, p: float) -> Any:
    shape = distances.shape
    x1, x2, t1, t2, distances = stacked(xp, shape[:-2], x1, x2, t1, t2, distances)
    result = xp.zeros(distances.shape, distances.dtype)
    for b, i, j in _blocks(xp, x1, x2) if p else ():
        slopes = _slopes(xp, x1[b, i, None] - x2[b, None, j], distances[b, i, j], p)
        result[b, i, j] = xp.einsum("...m,...m->...", slopes, t1[b, i, None] - t2[b, None, j])
    return result.reshape(shape)


def above_diagonal(xp: Any, input: Any) -> Any:
    return input[..., ~xp.tri(input.shape[-1], dtype=bool)]


def place_above_diagonal(xp: Any, input: Any, size: int) -> Any:
    result = xp.zeros((*input.shape[:-1], size, size), input.dtype)
    result[..., ~xp.tri(size, dtype=bool)] = input
    return result
