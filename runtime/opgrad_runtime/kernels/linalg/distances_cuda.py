"""cdist's own CUDA kernels, which hold no differences in memory and use no atomics."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from opgrad_loops.backends.cuda import C_TYPES
from opgrad_runtime.arrays.policy import runs
from opgrad_runtime.kernels.linalg.distances import stacked

_THREADS, _MOST_BLOCKS = 256, 1 << 16

# Points are (batch, count, length). The forward kernels take the second set transposed, so that
# neighbouring threads read neighbouring addresses. A negative p stands for infinity.
_SOURCE = r"""
typedef long long count;

#define FOR_EACH(at, total) \
    for (count at = (count)blockIdx.x * blockDim.x + threadIdx.x; at < (total); \
         at += (count)gridDim.x * blockDim.x)

__device__ inline Real sign_of(Real x) { return x > 0 ? Real(1) : x < 0 ? Real(-1) : fabs(x); }

__device__ inline Real largest_gap(const Real* a, const Real* b, count length, count step) {
    Real largest = 0;
    for (count m = 0; m < length; ++m) {
        const Real size = fabs(a[m] - b[m * step]);
        if (size > largest || size != size) largest = size;
    }
    return largest;
}

__device__ inline Real distance_between(
    const Real* a, const Real* b, count length, count step, Real p
) {
    Real total = 0;
    if (p == 2) {
        for (count m = 0; m < length; ++m) {
            const Real gap = a[m] - b[m * step];
            total += gap * gap;
        }
        return sqrt(total);
    }
    if (p == 0 || p == 1) {
        for (count m = 0; m < length; ++m) {
            const Real size = fabs(a[m] - b[m * step]);
            total += p == 1 ? size : sign_of(size);
        }
        return total;
    }
    const Real largest = largest_gap(a, b, length, step);
    if (p < 0) return largest;
    // Measured in the largest gap, the powers stay in range.
    const Real unit = largest > 0 && largest - largest == 0 ? largest : Real(1);
    for (count m = 0; m < length; ++m) total += pow(fabs(a[m] - b[m * step]) / unit, p);
    return unit * pow(total, 1 / p);
}

extern "C" __global__ void cdist_forward(
    const Real* x1, const Real* x2, Real* out,
    count batch, count firsts, count seconds, count length, Real p
) {
    FOR_EACH(at, batch * firsts * seconds) {
        const count row = at / seconds;
        const Real* other = x2 + row / firsts * length * seconds + at % seconds;
        out[at] = distance_between(x1 + row * length, other, length, seconds, p);
    }
}

// For p = infinity: how many coordinates share each distance.
extern "C" __global__ void cdist_ties(
    const Real* x1, const Real* x2, const Real* distances, Real* out,
    count batch, count firsts, count seconds, count length
) {
    FOR_EACH(at, batch * firsts * seconds) {
        const count row = at / seconds;
        const Real* other = x2 + row / firsts * length * seconds + at % seconds;
        count ties = 0;
        for (count m = 0; m < length; ++m)
            ties += fabs(x1[row * length + m] - other[m * seconds]) == distances[at];
        out[at] = ties;
    }
}

__device__ inline Real slope_of(Real gap, Real distance, Real p) {
    if (p == 1) return sign_of(gap);
    if (p < 0) return fabs(gap) == distance ? sign_of(gap) : Real(0);
    if (gap == 0 && p != 2) return 0;
    if (distance == 0) distance = 1;
    return p == 2 ? gap / distance : sign_of(gap) * pow(fabs(gap) / distance, p - 1);
}

// The gradient of one set of points. A pair's place is own * own_step + other * other_step.
extern "C" __global__ void cdist_backward(
    const Real* grad, const Real* own, const Real* other, const Real* distances, Real* out,
    count batch, count owns, count others, count length, count own_step, count other_step, Real p
) {
    FOR_EACH(at, batch * owns * length) {
        const count row = at / length, matrix = row / owns;
        const count first_pair = matrix * owns * others + row % owns * own_step;
        const Real* column = other + matrix * others * length + at % length;
        double total = 0;  // one thread adds all the terms, which would drift in float
        for (count j = 0; j < others; ++j) {
            const count pair = first_pair + j * other_step;
            total += grad[pair] * slope_of(own[at] - column[j * length], distances[pair], p);
        }
        out[at] = total;
    }
}
"""


def source(dtype: np.dtype[Any]) -> str:
    return f"typedef {C_TYPES[dtype.name]} Real;\n{_SOURCE}"


@functools.cache
def _kernel(xp: Any, name: str, dtype: np.dtype[Any]) -> Any:
    return xp.RawKernel(source(dtype), name)


def _launch(
    xp: Any, name: str, shape: tuple[int, ...], arrays: list[Any], sizes: list[int], *p: float
) -> Any:
    """A new array of `shape`, with a thread for each element. The arrays are row-major."""
    dtype = arrays[0].dtype
    out = xp.empty(shape, dtype)
    if out.size:
        blocks = min(-(-out.size // _THREADS), _MOST_BLOCKS)
        orders = [dtype.type(-1 if each == math.inf else each) for each in p]
        arguments = (*arrays, out, *map(np.int64, sizes), *orders)
        _kernel(xp, name, dtype)((blocks,), (_THREADS,), arguments)
        runs[f"{name.replace('_', ' ')} on cuda"] += 1
    return out


def _over_pairs(xp: Any, name: str, x1: Any, x2: Any, more: list[Any], *p: float) -> Any:
    shape = (*x1.shape[:2], x2.shape[1])
    arrays = [x1, xp.ascontiguousarray(x2.swapaxes(1, 2)), *more]
    return _launch(xp, name, shape, arrays, [*shape, x1.shape[2]], *p)


def cdist(xp: Any, x1: Any, x2: Any, p: float) -> Any:
    leading = x1.shape[:-2]
    x1, x2 = stacked(xp, leading, x1, x2)
    result = _over_pairs(xp, "cdist_forward", x1, x2, [], p)
    return result.reshape(leading + result.shape[1:])


def cdist_backward(
    xp: Any, grad: Any, x1: Any, x2: Any, distances: Any, p: float
) -> tuple[Any, Any]:
    """The gradients of both sets of points, with the leading dimensions of `grad`."""
    leading = grad.shape[:-2]
    shapes = leading + x1.shape[-2:], leading + x2.shape[-2:]
    if not p:
        return xp.zeros(shapes[0], grad.dtype), xp.zeros(shapes[1], grad.dtype)
    grad, x1, x2, distances = stacked(xp, leading, grad, x1, x2, distances)
    if p == math.inf:  # saved float16 distances are too coarse to find the ties by
        distances = _over_pairs(xp, "cdist_forward", x1, x2, [], p)
        grad = grad / _over_pairs(xp, "cdist_ties", x1, x2, [distances])
        grad = xp.ascontiguousarray(grad)

    def gradient(own: Any, other: Any, *steps: int) -> Any:
        sizes = [*own.shape[:2], *other.shape[1:], *steps]
        return _launch(xp, "cdist_backward", own.shape, [grad, own, other, distances], sizes, p)

    row = x2.shape[1]
    return gradient(x1, x2, row, 1).reshape(shapes[0]), gradient(x2, x1, 1, row).reshape(shapes[1])
