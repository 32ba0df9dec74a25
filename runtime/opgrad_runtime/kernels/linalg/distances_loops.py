"""Compiled loops for cdist, on stacks of C-contiguous matrices.

They work on the differences themselves, which keeps near points accurate. The second set's points
are copied into panels, one point a column, so that each lane of a vector serves one pair. A task
is one share of the first set's points in one matrix.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from opgrad_loops import lanes
from opgrad_loops.backends.llvm import elementary
from opgrad_runtime.arrays import fast, tiles

_PANEL = 256  # points; a multiple of every vector's length


def cdist(x1: Any, x2: Any, p: float) -> Any:
    out, shares = fast.empty((*x1.shape[:2], x2.shape[1]), x1.dtype), _shares(x1)
    loop, norm = (_common, p == 2) if p in (1, 2) else (_minkowski, float(p))
    fast.split(loop, len(x1) * shares, shares, x1, x2, norm, out, work=_work(x1, x2))
    return out


def cdist_backward(grad: Any, x1: Any, x2: Any, distances: Any, p: float) -> tuple[Any, Any]:
    shares = _shares(x1)
    first, second = (
        fast.empty(x1.shape, x1.dtype),
        fast.empty((shares, *x2.shape), x1.dtype),
    )
    loop, norm = (_common_backward, p == 2) if p in (1, 2) else (_minkowski_backward, float(p))
    args = shares, grad, x1, x2, distances, norm, first, second
    fast.split(loop, len(x1) * shares, *args, work=_work(x1, x2))
    return first, second[0] if shares == 1 else second.sum(0)


def _shares(x1: Any) -> int:
    """Into how many tasks to cut each matrix, so that the threads get about the same."""
    threads = fast.get_num_threads()
    even = threads // math.gcd(threads, len(x1))
    return 1 if len(x1) >= 8 * threads else int(min(even, x1.shape[1]))


def _work(x1: Any, x2: Any) -> int:
    return int(x1.size * x2.shape[1] // 4)  # a difference costs less than an element from memory


def _task(task: int, shares: int, points: int) -> tuple[int, int, int, int]:
    """The matrix, the share, and the range of its points."""
    share = task % shares
    return task // shares, share, points * share // shares, points * (share + 1) // shares


def _pack(points: Any, panel: Any) -> None:
    for j in range(len(points)):
        for k in lanes.few(range(points.shape[1])):
            panel[k, j] = points[j, k]


def _unpack(panel: Any, points: Any) -> None:
    for j in range(len(points)):
        for k in lanes.few(range(points.shape[1])):
            points[j, k] = panel[k, j]


@fast.loop
def _common(
    start: int, stop: int, shares: int, x1: Any, x2: Any, is_euclidean: bool, outs: Any
) -> None:
    """For p of 1 or 2. The sums of four points against two vectors of points stay in registers."""
    width, zero = lanes.count(x1), lanes.spread(x1.dtype.type(0))
    panel, edge = np.zeros((x1.shape[2], 2 * width), x1.dtype), np.empty(2 * width, x1.dtype)
    for task in range(start, stop):
        b, _, first, last = _task(task, shares, x1.shape[1])
        points, out = x1[b, first:last], outs[b, first:last]
        for j in range(0, x2.shape[1], 2 * width):
            _pack(x2[b, j : j + 2 * width], panel)
            for i in range(0, len(points), 4):
                rows, sums = _four_from(i, len(points)), [[zero, zero]] * 4
                for k in range(len(panel)):
                    others = [lanes.load(panel[k], 0), lanes.load(panel[k], width)]
                    sums = [
                        _added(sums[n], points[rows[n], k], others, is_euclidean) for n in range(4)
                    ]
                for n in range(4):
                    found = [np.sqrt(each) if is_euclidean else each for each in sums[n]]
                    _put(out[rows[n]], j, found, edge)


def _four_from(first: int, count: int) -> list[int]:
    """Past the end, the last point is simply repeated."""
    return [min(first + n, count - 1) for n in range(4)]


def _added(sums: Any, coordinate: Any, others: Any, is_euclidean: bool) -> Any:
    gaps = [coordinate - each for each in others]
    return [sums[n] + (gaps[n] * gaps[n] if is_euclidean else abs(gaps[n])) for n in range(2)]


def _put(row: Any, at: int, vectors: Any, edge: Any) -> None:
    is_whole = at + len(edge) <= len(row)
    target = row[at:] if is_whole else edge
    for n in range(2):
        lanes.store(target, n * lanes.count(row), vectors[n])
    if not is_whole:
        for k in lanes.few(range(at, len(row))):
            row[k] = edge[k - at]


@fast.loop
def _common_backward(
    start: int, stop: int, shares: int, grad: Any, x1: Any, x2: Any, distances: Any,
    is_euclidean: bool, by_x1: Any, by_x2: Any,
) -> None:  # fmt: skip
    """Each pair's gradient is computed once, and added to both of its points."""
    shape = x1.shape[2], min(_PANEL, (x2.shape[1] + 15) // 16 * 16)
    panel, sums = np.empty(shape, x1.dtype), np.empty(shape, x1.dtype)
    weights = np.zeros((4, shape[1]), x1.dtype)
    for task in range(start, stop):
        b, share, first, last = _task(task, shares, x1.shape[1])
        points, out = x1[b, first:last], by_x1[b, first:last]
        out.fill(0)
        for j in range(0, x2.shape[1], _PANEL):
            others, span = x2[b, j : j + _PANEL], (b, slice(first, last), slice(j, j + _PANEL))
            panel.fill(0)  # an infinite point left over in the padding would spread NaN
            sums.fill(0)
            _pack(others, panel)
            for i in range(0, len(points), 4):
                _weigh(grad[span][i:], distances[span][i:], is_euclidean, weights)
                _sweep(points, i, len(others), weights, panel, is_euclidean, sums, out)
            _unpack(sums, by_x2[share, b, j : j + _PANEL])


def _weigh(grad: Any, distances: Any, is_euclidean: bool, weights: Any) -> None:
    """The weights of the first few points against a panel, and zeros for padding."""
    known, count = min(len(grad), len(weights)), grad.shape[1]
    for i in range(known):
        for k in range(count):
            change, length = grad[i, k], distances[i, k]
            if is_euclidean:
                weights[i, k] = length if length == 0 else change / length
            else:
                weights[i, k] = length if np.isnan(length) else change
        weights[i, count : count + lanes.count(grad)] = 0
    weights[known:] = 0


def _sweep(
    points: Any, first: int, count: int, weights: Any, panel: Any, is_euclidean: bool, sums: Any,
    out: Any,
) -> None:  # fmt: skip
    rows, zero = _four_from(first, len(points)), lanes.spread(points.dtype.type(0))
    for k in range(len(panel)):
        mine, totals = [lanes.spread(points[row, k]) for row in rows], [zero] * 4
        for j in range(0, count, lanes.count(points)):
            other = lanes.load(panel[k], j)
            pulls = [
                _pull(lanes.load(weights[n], j), mine[n] - other, is_euclidean) for n in range(4)
            ]
            totals = [totals[n] + pulls[n] for n in range(4)]
            earlier = lanes.load(sums[k], j)
            lanes.store(sums[k], j, earlier - pulls[0] - pulls[1] - pulls[2] - pulls[3])
        for n in range(4):
            out[rows[n], k] += tiles.folded(totals[n], np.add)


def _pull(weight: Any, gap: Any, is_euclidean: bool) -> Any:
    return weight * gap if is_euclidean else np.where(gap == 0, 0, weight * np.copysign(1, gap))


def _norms(point: Any, panel: Any, p: Any, sums: Any, out: Any) -> None:
    """The distances from one point to a panel, for p other than 1 and 2."""
    one = point.dtype.type(1)
    out.fill(0)
    for k in range(len(point)):
        mine = point[k]
        for j in range(len(out)):
            size = abs(mine - panel[k, j])
            if p == 0:
                out[j] += one if size > 0 else size
            else:
                out[j] = size if (size > out[j]) | (size != size) else out[j]
    if 0 < p < np.inf:  # relative to the largest difference, powers stay in range
        sums.fill(0)
        for k in range(len(point)):
            mine = point[k]
            for j in range(len(out)):
                sums[j] += elementary.exp(p * elementary.log(abs(mine - panel[k, j]) / out[j]))
        for j in range(len(out)):
            if 0 < out[j] < np.inf:
                out[j] *= elementary.exp(elementary.log(sums[j]) / p)


@fast.loop
def _minkowski(start: int, stop: int, shares: int, x1: Any, x2: Any, p: float, out: Any) -> None:
    panel, sums = np.zeros((x1.shape[2], _PANEL), x1.dtype), np.empty(_PANEL, x1.dtype)
    for task in range(start, stop):
        b, _, first, last = _task(task, shares, x1.shape[1])
        for j in range(0, x2.shape[1], _PANEL):
            _pack(x2[b, j : j + _PANEL], panel)
            for i in range(first, last):
                _norms(x1[b, i], panel, x1.dtype.type(p), sums, out[b, i, j : j + _PANEL])


def _pulls(
    point: Any, panel: Any, p: Any, weights: Any, lengths: Any, ties: Any, sums: Any, out: Any
) -> None:
    """Add the gradients of the distances from one point to a panel. It overwrites `weights`."""
    zero, one = point.dtype.type(0), point.dtype.type(1)
    if p == np.inf:  # tied coordinates share equally
        ties.fill(0)
        for k in range(len(point)):
            mine = point[k]
            for j in range(len(lengths)):
                ties[j] += one if abs(mine - panel[k, j]) == lengths[j] else zero
        for j in range(len(lengths)):
            weights[j] /= ties[j]
    for k in range(len(point)):
        mine, total = point[k], zero
        for j in range(len(lengths)):
            gap = mine - panel[k, j]
            if p == np.inf:
                slope = one if abs(gap) == lengths[j] else zero
            else:
                slope = elementary.exp((p - one) * elementary.log(abs(gap) / lengths[j]))
            pull = slope * weights[j]
            pull = zero if gap == 0 else -pull if gap < 0 else pull
            total += pull
            sums[k, j] -= pull
        out[k] += total


@fast.loop(reassociate=True)
def _minkowski_backward(
    start: int, stop: int, shares: int, grad: Any, x1: Any, x2: Any, distances: Any, p: float,
    by_x1: Any, by_x2: Any,
) -> None:  # fmt: skip
    panel, sums = (
        np.zeros((x1.shape[2], _PANEL), x1.dtype),
        np.zeros((x1.shape[2], _PANEL), x1.dtype),
    )
    weights, ties = np.empty(_PANEL, x1.dtype), np.empty(_PANEL, x1.dtype)
    for task in range(start, stop):
        b, share, first, last = _task(task, shares, x1.shape[1])
        by_x1[b, first:last].fill(0)
        for j in range(0, x2.shape[1], _PANEL):
            _pack(x2[b, j : j + _PANEL], panel)
            sums.fill(0)
            for i in range(first, last):
                lengths = distances[b, i, j : j + _PANEL]
                for k in range(len(lengths)):
                    weights[k] = grad[b, i, j + k]
                _pulls(x1[b, i], panel, x1.dtype.type(p), weights, lengths, ties, sums, by_x1[b, i])
            _unpack(sums, by_x2[share, b, j : j + _PANEL])
