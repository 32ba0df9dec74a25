"""Compiled loops for cdist, on stacks of C-contiguous matrices. Importing this loads Numba.

They work on the differences themselves, which keeps near points accurate. The second set's points
are copied into panels, one point a column, so that each lane of a vector serves one pair. A task
is one share of the first set's points in one matrix.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from opgrad_loops.backends.llvm import elementary
from opgrad_runtime.arrays import fast
from opgrad_runtime.arrays.jit import lanes

_PANEL = 256  # points; a multiple of every vector's length


def cdist(x1: Any, x2: Any, p: float) -> Any:
    out, shares = fast.empty((*x1.shape[:2], x2.shape[1]), x1.dtype), _shares(x1)
    loop = {1.0: _manhattan, 2.0: _euclidean}.get(p, _minkowski)
    fast.split(loop, len(x1) * shares, shares, x1, x2, p, out, work=_work(x1, x2))
    return out


def cdist_backward(grad: Any, x1: Any, x2: Any, distances: Any, p: float) -> tuple[Any, Any]:
    shares = _shares(x1)
    first, second = (
        fast.empty(x1.shape, x1.dtype),
        fast.empty((shares, *x2.shape), x1.dtype),
    )
    loop = {1.0: _manhattan_backward, 2.0: _euclidean_backward}.get(p, _minkowski_backward)
    args = shares, grad, x1, x2, distances, p, first, second
    fast.split(loop, len(x1) * shares, *args, work=_work(x1, x2))
    return first, second[0] if shares == 1 else second.sum(0)


def _shares(x1: Any) -> int:
    """Into how many tasks to cut each matrix, so that the threads get about the same."""
    threads = fast.get_num_threads()
    even = threads // math.gcd(threads, len(x1))
    return 1 if len(x1) >= 8 * threads else int(min(even, x1.shape[1]))


def _work(x1: Any, x2: Any) -> int:
    return int(x1.size * x2.shape[1] // 4)  # a difference costs less than an element from memory


@fast.inline
def _task(task: int, shares: int, points: int) -> tuple[int, int, int, int]:
    """The matrix, the share, and the range of its points."""
    share = task % shares
    return task // shares, share, points * share // shares, points * (share + 1) // shares


@fast.inline
def _aligned_zeros(rows: int, columns: int, like: Any) -> Any:
    """Zeros that start on a cache line. A vector across two lines takes twice as long to load."""
    flat = np.zeros(rows * columns + lanes.BYTES // like.itemsize, like.dtype)
    skip = -np.int64(flat.ctypes.data) % lanes.BYTES // like.itemsize
    return flat[skip : skip + rows * columns].reshape(rows, columns)


@fast.loop
def _pack(points: Any, panel: Any) -> None:
    for j in range(len(points)):
        for k in range(points.shape[1]):
            panel[k, j] = points[j, k]


@fast.loop
def _unpack(panel: Any, points: Any) -> None:
    for j in range(len(points)):
        for k in range(points.shape[1]):
            points[j, k] = panel[k, j]


def _forward(name: str, term: Any, finish: Any) -> Any:
    """A loop that keeps the sums of four points against two vectors of points in registers."""

    @fast.inline
    def add(left: Any, right: Any, coordinate: Any, low: Any, high: Any) -> Any:
        mine = lanes.spread(coordinate)
        return left + term(mine - low), right + term(mine - high)

    @fast.inline
    def put(out: Any, i: int, j: int, left: Any, right: Any, edge: Any) -> None:
        width = edge.shape[1] // 2
        if j + 2 * width <= out.shape[1]:
            lanes.store(out, i, j, finish(left))
            lanes.store(out, i, j + width, finish(right))
        else:
            lanes.store(edge, 0, 0, finish(left))
            lanes.store(edge, 0, width, finish(right))
            rest = out[i, j:]
            for k in range(len(rest)):
                rest[k] = edge[0, k]

    @fast.loop(name=f"distances_loops.{name}")
    def loop(start: int, stop: int, shares: int, x1: Any, x2: Any, p: float, outs: Any) -> None:
        width, zero = lanes.BYTES // x1.itemsize, lanes.spread(x1.dtype.type(0))
        panel, edge = _aligned_zeros(x1.shape[2], 2 * width, x1), _aligned_zeros(1, 2 * width, x1)
        for task in range(start, stop):
            b, _, first, last = _task(task, shares, x1.shape[1])
            points, out = x1[b, first:last], outs[b, first:last]
            for j in range(0, x2.shape[1], 2 * width):
                _pack(x2[b, j : j + 2 * width], panel)
                for i0 in range(0, len(points), 4):
                    end = len(points) - 1  # past it, the last point is simply repeated
                    i1, i2, i3 = min(i0 + 1, end), min(i0 + 2, end), min(i0 + 3, end)
                    l0 = l1 = l2 = l3 = r0 = r1 = r2 = r3 = zero
                    for k in range(len(panel)):
                        low, high = lanes.load(panel, k, 0), lanes.load(panel, k, width)
                        l0, r0 = add(l0, r0, points[i0, k], low, high)
                        l1, r1 = add(l1, r1, points[i1, k], low, high)
                        l2, r2 = add(l2, r2, points[i2, k], low, high)
                        l3, r3 = add(l3, r3, points[i3, k], low, high)
                    put(out, i0, j, l0, r0, edge)
                    put(out, i1, j, l1, r1, edge)
                    put(out, i2, j, l2, r2, edge)
                    put(out, i3, j, l3, r3, edge)

    return loop


def _backward(name: str, weight: Any, pull: Any) -> Any:
    """A loop that computes each pair's gradient once, and adds it to both of its points."""

    @fast.loop
    def weigh(grad: Any, distances: Any, i: int, j: int, count: int, weights: Any) -> None:
        """The weights of four points from `i` against `count` from `j`, and zeros for padding."""
        for row in range(4):
            known = count if i + row < len(grad) else 0
            line = min(i + row, len(grad) - 1)
            changes, lengths, rest = grad[line, j:], distances[line, j:], weights[row, known:]
            for k in range(known):
                weights[row, k] = weight(changes[k], lengths[k])
            for k in range(min(len(rest), count - known + lanes.BYTES // grad.itemsize)):
                rest[k] = 0

    @fast.loop
    def sweep(
        points: Any, i0: int, count: int, weights: Any, panel: Any, sums: Any, out: Any
    ) -> None:
        end, zero = len(points) - 1, lanes.spread(points.dtype.type(0))
        i1, i2, i3 = min(i0 + 1, end), min(i0 + 2, end), min(i0 + 3, end)
        width = lanes.BYTES // points.itemsize
        vectors = (count + width - 1) // width
        for k in range(len(panel)):
            a0, a1 = lanes.spread(points[i0, k]), lanes.spread(points[i1, k])
            a2, a3 = lanes.spread(points[i2, k]), lanes.spread(points[i3, k])
            s0 = s1 = s2 = s3 = zero
            for vector in range(vectors):
                j = vector * width
                other = lanes.load(panel, k, j)
                t0 = pull(lanes.load(weights, 0, j), a0 - other)
                t1 = pull(lanes.load(weights, 1, j), a1 - other)
                t2 = pull(lanes.load(weights, 2, j), a2 - other)
                t3 = pull(lanes.load(weights, 3, j), a3 - other)
                s0, s1, s2, s3 = s0 + t0, s1 + t1, s2 + t2, s3 + t3
                lanes.store(sums, k, j, lanes.load(sums, k, j) - t0 - t1 - t2 - t3)
            out[i0, k] += lanes.total(s0)
            out[i1, k] += lanes.total(s1)
            out[i2, k] += lanes.total(s2)
            out[i3, k] += lanes.total(s3)

    @fast.loop(name=f"distances_loops.{name}")
    def loop(
        start: int, stop: int, shares: int, grad: Any, x1: Any, x2: Any, distances: Any, p: float,
        by_x1: Any, by_x2: Any,
    ) -> None:  # fmt: skip
        length, columns = x1.shape[2], min(_PANEL, (x2.shape[1] + 15) // 16 * 16)
        panel, sums = _aligned_zeros(length, columns, x1), _aligned_zeros(length, columns, x1)
        weights = _aligned_zeros(4, columns, x1)
        for task in range(start, stop):
            b, share, first, last = _task(task, shares, x1.shape[1])
            points, out = x1[b, first:last], by_x1[b, first:last]
            changes, lengths = grad[b, first:last], distances[b, first:last]
            out.fill(0)
            for j in range(0, x2.shape[1], _PANEL):
                others = x2[b, j : j + _PANEL]
                panel.fill(0)  # an infinite point left over in the padding would spread NaN
                sums.fill(0)
                _pack(others, panel)
                for i in range(0, len(points), 4):
                    weigh(changes, lengths, i, j, len(others), weights)
                    sweep(points, i, len(others), weights, panel, sums, out)
                _unpack(sums, by_x2[share, b, j : j + _PANEL])

    return loop


@fast.inline
def _per_length(change: Any, distance: Any) -> Any:
    return distance if distance == 0 else change / distance


_manhattan = _forward("manhattan", fast.inline(lambda gap: abs(gap)), fast.inline(lambda x: x))
_euclidean = _forward(
    "euclidean", fast.inline(lambda gap: gap * gap), fast.inline(lambda x: lanes.sqrt(x))
)
_manhattan_backward = _backward(
    "manhattan_backward",
    fast.inline(lambda change, distance: distance if np.isnan(distance) else change),
    fast.inline(lambda weight, gap: lanes.times_sign(weight, gap)),
)
_euclidean_backward = _backward(
    "euclidean_backward", _per_length, fast.inline(lambda weight, gap: weight * gap)
)


@fast.loop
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
    panel, sums = _aligned_zeros(x1.shape[2], _PANEL, x1), np.empty(_PANEL, x1.dtype)
    for task in range(start, stop):
        b, _, first, last = _task(task, shares, x1.shape[1])
        for j in range(0, x2.shape[1], _PANEL):
            _pack(x2[b, j : j + _PANEL], panel)
            for i in range(first, last):
                _norms(x1[b, i], panel, x1.dtype.type(p), sums, out[b, i, j : j + _PANEL])


@fast.loop(reassociate=True)
def _pulls(point: Any, panel: Any, p: Any, weights: Any, lengths: Any, sums: Any, out: Any) -> None:
    """Add the gradients of the distances from one point to a panel. It overwrites `weights`."""
    zero, one = point.dtype.type(0), point.dtype.type(1)
    if p == np.inf:  # tied coordinates share equally
        ties = np.zeros_like(lengths)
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


@fast.loop
def _minkowski_backward(
    start: int, stop: int, shares: int, grad: Any, x1: Any, x2: Any, distances: Any, p: float,
    by_x1: Any, by_x2: Any,
) -> None:  # fmt: skip
    panel, sums = _aligned_zeros(x1.shape[2], _PANEL, x1), _aligned_zeros(x1.shape[2], _PANEL, x1)
    for task in range(start, stop):
        b, share, first, last = _task(task, shares, x1.shape[1])
        by_x1[b, first:last].fill(0)
        for j in range(0, x2.shape[1], _PANEL):
            _pack(x2[b, j : j + _PANEL], panel)
            sums.fill(0)
            for i in range(first, last):
                weights, lengths = (
                    grad[b, i, j : j + _PANEL].copy(),
                    distances[b, i, j : j + _PANEL],
                )
                _pulls(x1[b, i], panel, x1.dtype.type(p), weights, lengths, sums, by_x1[b, i])
            _unpack(sums, by_x2[share, b, j : j + _PANEL])
